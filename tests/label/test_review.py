"""The library's side of correcting labels, of knowing when to stop, and of several labels to a row."""

import json
from contextlib import closing

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.io.reading import read_table
from lextally.io.tables.table import Table
from lextally.label.session import Session
from lextally.label.sheet.sheet import Sheet
from lextally.runtime.errors import InputError


def rows_of(listed):
    return [each.row for each in listed]


def test_the_list_is_narrowed_by_class_by_words_and_by_person():
    labeller = lt.Labeller(["Late CARD (2)", "card is late", "refund", "lost card", "hello", "unseen"])
    labeller.answer([3, 0], [1, 2], by="ann")
    labeller.answer([1, 2], [2, 1])
    labeller.skip([4])
    labeller.answer([3], [2], by="bo")
    assert rows_of(labeller.review()) == [2, 1, 0, 3]
    assert rows_of(labeller.review(2)) == [1, 0, 3]
    assert rows_of(labeller.review(search="card  late")) == [1, 0]
    assert rows_of(labeller.review(search="(2")) == rows_of(labeller.review(search="ann")) == [0]
    assert rows_of(labeller.review(skipped=True)) == [4]
    assert rows_of(labeller.review(order="suspect")) == [2, 1, 0, 3]
    assert labeller.review(3, "card") == lt.Labeller(["a"]).review(order="suspect") == []
    assert labeller.by == ["ann", None, None, "bo", None, None]
    progress = json.loads(json.dumps(labeller.progress()))
    assert (progress["labelled"], progress["skipped"], progress["people"]) == (4, 1, {"ann": 1, "bo": 1})
    assert progress["few_examples"] == {"1": 1, "2": 3}


@pytest.mark.parametrize("separator", [None, "|"])
def test_wrong_labels_come_first_with_the_right_class(make_texts, separator):
    texts, truth = make_texts(600)
    wrong = range(7, 600, 60)
    labels = [
        ("login" if label == "billing" else "billing") if row in wrong else label for row, label in enumerate(truth)
    ]
    first = lt.Labeller(texts, labels=labels, label_separator=separator).review(order="suspect")[:10]
    assert {each.row: each.suggested for each in first} == {row: truth[row] for row in wrong}


def test_the_count_of_answers_needed_ends_with_the_first_estimate(make_texts):
    texts, truth = make_texts(2000)
    labeller = lt.Labeller(texts)
    for done in range(0, 50, 7):
        assert (labeller.answers_needed(), labeller.estimate()) == (50 - done, None)
        rows = labeller.next(min(7, 50 - done))
        labeller.answer(rows, [truth[row] for row in rows])
    assert (labeller.answers_needed(), labeller.estimate()["gain"]) == (0, None)


@pytest.mark.parametrize("answers", [105, 400])
def test_the_gain_of_the_last_hundred_answers_holds_on_fresh_rows(make_texts, answers):
    texts, truth = make_texts(1500)
    labeller, order = lt.Labeller(texts), []
    for count in (answers - 100, 100):
        order += (rows := labeller.next(count))
        labeller.answer(rows, [truth[row] for row in rows])
    fresh = sorted(set(range(len(texts))) - set(order))

    def accuracy(rows):
        model = lt.Classifier().fit(texts, [truth[row] if row in rows else None for row in range(len(texts))])
        return np.mean(model.predict([texts[row] for row in fresh]) == np.array(truth)[fresh])

    low, high = labeller.estimate()["gain"]["interval"]
    assert low <= accuracy(set(order)) - accuracy(set(order[:-100])) <= high
    assert high < 0.1 or answers == 105


@pytest.fixture
def tagged(make_texts):
    """A text about logging in has no label, and every fourth text has a second one."""
    texts, topics = make_texts(400)
    labels = [[topic] * (topic != "login") + ["urgent"] * (row % 4 == 0) for row, topic in enumerate(topics)]
    return [text + " hurry" * (row % 4 == 0) for row, text in enumerate(texts)], labels


def test_several_labels_and_none_in_the_library(tagged):
    texts, labels = tagged
    labeller = lt.Labeller(texts, ["billing"], label_separator="|")
    for _ in range(3):
        rows = labeller.next(50)
        labeller.answer(rows, [labels[row] for row in rows])
    answered = [row for row, names in enumerate(labeller.labels) if names is not None]
    assert [labeller.labels[row] for row in answered] == [labels[row] for row in answered]
    assert sorted(rows_of(labeller.review(""))) == [row for row in answered if not labels[row]] != []
    assert sorted(labeller.classes) == ["billing", "delivery", "urgent"]
    assert labeller.probabilities([0, 1])[1].shape == (2, 3)
    estimate = labeller.estimate()
    assert (estimate["metric"], estimate["score"] > estimate["baseline"] + 0.2) == ("precision_at_1", True)
    assert labeller.model().model_.info()["rows"] == len(answered) == 150
    resumed = lt.Labeller(texts, ["billing"], labels=labeller.labels, asked=labeller.asked, label_separator="|")
    assert resumed.next(5) == labeller.next(5)
    with pytest.raises(InputError, match="stands between"):
        labeller.answer([0], [["a|b"]])


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.xlsx", "|"), ("a.jsonl", " + ")])
def test_none_of_these_reaches_training_and_an_unanswered_row_does_not(cli, tmp_path, tagged, name, separator):
    (texts, labels), path = tagged, tmp_path / name
    data = Table(pl.DataFrame({"text": texts}))
    with closing(Sheet(data, path, separator=separator)) as sheet:
        session = Session(sheet, None, {})
        for row in range(120):
            session.answer(row, labels[row], "chosen" if row % 3 else "random", new=True, by="ann")
            if row == 100:  # The rest are only in the journal.
                sheet.save()
    for options in ([], ["--label-separator", separator.strip()]):
        cli("train", "classifier", path, *options, "-o", tmp_path / "model.lxt")
        model = lt.load(tmp_path / "model.lxt")
        assert (model.model_.info()["rows"], list(model.classes_)) == (120, ["billing", "delivery", "urgent"])
    with closing(Sheet(data, path)) as sheet:
        assert sheet.log.counts().none_of_these == labels[:120].count([]) > 10
    with pytest.raises(InputError, match="joins its labels by"):
        Sheet(data, path, separator=";")


def test_an_empty_list_in_the_data_is_an_answer(tmp_path):
    data = Table(pl.DataFrame({"text": ["one", "two", "three"], "label": ["['a', 'b']", "[]", ""]}))
    with closing(Sheet(data, tmp_path / "labels.csv")) as sheet:
        sheet.save()
    assert read_table(tmp_path / "labels.csv").column("label").to_list() == ["a|b", "|", ""]
