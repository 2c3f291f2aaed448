"""Explore takes labels in any of their forms, and gives its rows back as they came."""

import json

import pytest

import lextally as lt

COUNTS = {"a": 2, "b": 1}


@pytest.mark.parametrize(
    ("name", "content", "label"),
    [
        ("lists.csv", "text,label\none thing,\"['a', 'b']\"\nanother thing,['a']\n", None),
        ("fasttext.txt", "__label__a __label__b one thing\n__label__a another thing\n", None),
        ("flags.csv", "text,a,b\none thing,1,1\nanother thing,1,0\n", ["a", "b"]),
    ],
)
def test_several_labels_need_no_separator(tmp_path, name, content, label):
    (tmp_path / name).write_text(content)
    assert lt.Profile(tmp_path / name, label=label).label_counts == COUNTS


def test_the_clean_copy_keeps_types_and_names_rows_by_their_files(tmp_path):
    records = [
        {"text": "one thing", "n": 1, "tags": ["x"], "ok": None},
        {"text": "two", "n": 2.5, "tags": [], "ok": True},
    ]
    (folder := tmp_path / "parts").mkdir()
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    (folder / "b.jsonl").write_text("\n" + json.dumps(records[0]) + "\n" + json.dumps(records[1]))
    changes = lt.Profile(folder, "text", "n").write_clean(clean := tmp_path / "clean.jsonl")
    assert [json.loads(line) for line in clean.read_text().splitlines()] == records
    assert (changes[0].place, changes[0].detail) == ("line 2 of b.jsonl", "Removed: same as line 1 of a.jsonl")
