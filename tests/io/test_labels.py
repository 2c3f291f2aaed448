import json

import polars as pl
import pytest

from lextally.io.columns.labels import advise_on_classes, implied_separator, label_cells, split_labels
from lextally.io.containers import as_table
from lextally.io.reading import read_table
from lextally.runtime.errors import InputError


def test_labels_are_split_trimmed_and_told_apart():
    assert split_labels(pl.Series(["b | a|b", "", "|c"]), "|").to_list() == [["b", "a"], [], ["c"]]


@pytest.mark.parametrize(
    "cell",
    ["['a', 'it\\'s']", """['a', "it's"]""", '["a","it\'s"]', """['a' "it's"]""", """{"choices": ["a", "it's"]}"""],
)
def test_a_list_in_a_cell_is_several_labels(cell):
    table = as_table({"label": [cell, "['c']", "[]", "plain", "[red]", "[1, 2]"]})
    assert label_cells(table, "label").to_list() == ["a|it's", "c", "", "plain", "[red]", "1|2"]
    assert (implied_separator(table, "label"), label_cells(table, "label", ";")[0]) == ("|", "a;it's")


def test_lists_of_one_and_a_bar_in_a_text_do_not_mean_several_labels():
    assert implied_separator(as_table({"label": ["['a']", "['b']", "a|b"]}), "label") is None


@pytest.mark.parametrize(("labels", "separator"), [([["a", "b"], ["c"]], "|"), ([["a"], "c"], None)])
def test_a_format_with_lists_says_whether_there_are_several(tmp_path, labels, separator):
    (tmp_path / "a.json").write_text(json.dumps([{"label": label} for label in labels]))
    assert implied_separator(read_table(tmp_path / "a.json"), "label") == separator


def test_an_accent_is_one_label_however_it_is_encoded():
    assert label_cells(as_table({"label": ["caf\u00e9", "cafe\u0301"]}), "label").n_unique() == 1


def test_a_column_for_each_label():
    table = as_table({"a": ["1", "TRUE", "0"], "B": ["0", "1.0", ""]})
    assert (label_cells(table, ["a", "b"]).to_list(), implied_separator(table, ["a", "b"])) == (["a", "a|B", ""], "|")
    assert implied_separator(as_table({"a": [1, 0], "b": [0, 1]}), ["a", "b"]) is None
    with pytest.raises(InputError, match="row 2 of the data, b is 'red', not 0 or 1"):
        label_cells(as_table({"a": [1, 0], "b": ["0", "red"]}), ["a", "b"])


@pytest.mark.parametrize(
    ("classes", "advice"),
    [
        *(
            ([f"a{sign}b", "a", "b"], f'label_separator="{sign.strip() or " "}"')
            for sign in ("|", "; ", " + ", "/", " ")
        ),
        (["positive", "very positive", "negative", "very negative"], None),
        (["card_arrival", "lost_card", "sci/tech", "sport"], None),
        (["BILLING", "billing.", "login"], "'BILLING' and 'billing.' are learned as different"),
        (["1", "1.5", "5"], None),
        ([str(number) for number in range(77)], None),
        ([str(age) for age in range(18, 60)], "42 different numbers"),
        ([str(number / 10) for number in range(30)], "30 different numbers"),
    ],
)
def test_classes_that_look_like_something_else_get_a_hint(caplog, classes, advice):
    advise_on_classes("label", classes)
    assert advice in caplog.text if advice else not caplog.text


def test_a_tuple_or_a_set_in_a_cell_is_several_labels_and_a_range_is_not():
    cells = ["('a', 'b')", "('c',)", "{'a', 'c'}", "(1, 2]", "(1, 2)", "(other)", '{"a": "b"}']
    assert label_cells(as_table({"label": cells}), "label").to_list() == ["a|b", "c", "a|c", *cells[3:]]


def test_an_array_as_postgresql_writes_it_is_several_labels():
    assert label_cells(as_table({"label": ["{a,b c}", "{a}"]}), "label", "|").to_list() == ["a|b c", "a"]
