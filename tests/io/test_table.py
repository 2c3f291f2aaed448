import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lextally.io.columns.choosing import choose_label, choose_text
from lextally.io.containers import as_table
from lextally.io.reading import read_table
from lextally.io.tables.cells import cell_text, text_series
from lextally.runtime.errors import InputError

COLUMNS = {"text": ["NA", None, "b"], "label": [1, 2, None]}


@pytest.mark.parametrize(
    "make", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, lambda columns: pl.DataFrame(columns).to_dicts()]
)
def test_tables_in_memory_give_the_same_cells(make):
    assert as_table(make(COLUMNS)).frame.rows() == [("NA", "1"), ("", "2"), ("b", "")]


@given(st.lists(st.lists(st.floats() | st.floats(-2, 2), max_size=4), max_size=4))
def test_a_column_of_numbers_or_vectors_is_spelled_as_its_cells_are(vectors):
    expected = list(map(cell_text, vectors))
    for column in vectors, list(map(np.array, vectors)):
        assert text_series("", column).to_list() == expected
    assert text_series("", pl.Series([None, *vectors], dtype=pl.List(pl.Float64))).to_list() == ["", *expected]
    for numbers in vectors:
        assert text_series("", pl.Series(numbers, dtype=pl.Float64)).to_list() == list(map(cell_text, numbers))


def test_names_match_without_regard_to_case_or_outer_spaces():
    table = as_table({" Review Text ": ["a"]})
    assert table.column("review text").to_list() == ["a"]
    with pytest.raises(InputError, match=r"no column 'body'.*Review Text"):
        table.column("body")


def test_numbers_take_a_decimal_point_or_comma():
    assert as_table({"n": ["2,5", " 3 ", "1.25", "−1"]}).numbers("n").tolist() == [2.5, 3, 1.25, -1]
    assert np.isnan(as_table({"n": [""]}).numbers("n", allow_empty=True)).all()


@pytest.mark.parametrize(
    ("cell", "message"), [("high", "not a number"), ("nan", "not a"), ("", "empty"), ("1,250", "thousands")]
)
def test_a_cell_that_is_no_plain_number_is_placed(cell, message):
    with pytest.raises(InputError, match=f"row 2 of the data.*{message}"):
        as_table({"n": ["1", cell]}).numbers("n")


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(InputError, match="a has 1, b has 2"):
        as_table({"a": ["x"], "b": ["x", "y"]})


SENTENCES, CLASSES = [f"question number {n} is here" for n in range(40)], ["physics", "maths"] * 20


def test_plain_columns_are_chosen_and_announced(caplog):
    table = as_table({"id": range(40), "eng": SENTENCES, "Subject": CLASSES})
    assert (choose_text(table, None), choose_label(table, None, ["eng"])) == (["eng"], "Subject")
    assert "Using column 'eng' as the text" in caplog.text


def test_doubtful_columns_are_asked_for():
    table = as_table({"a": SENTENCES, "b": SENTENCES, "c": CLASSES, "d": CLASSES})
    with pytest.raises(InputError, match=r"could be a or b\. Name it with text"):
        choose_text(table, None)
    with pytest.raises(InputError, match=r"could be c or d\. Name it with label"):
        choose_label(table, None)


def test_the_columns_of_the_published_job_sentences_are_plain(data):
    table = read_table(data / "original/job_sentences.csv.gz")
    assert (len(table), choose_text(table, None), choose_label(table, None)) == (60_115, ["New_Sentence"], "Type")


def test_the_label_is_told_from_the_columns_that_are_about_it():
    gold = ["physics", "maths", *[""] * 38]
    columns = {"text": SENTENCES, "topic_confidence": ["1", "0"] * 20, "topic": CLASSES, "topic_gold": gold}
    assert choose_label(as_table(columns), None, ["text"]) == "topic"


def test_a_title_is_used_beside_a_body_or_said_to_be_unused(caplog):
    assert choose_text(as_table({"title": SENTENCES, "body": SENTENCES, "label": CLASSES}), None) == ["title", "body"]
    assert "not used" not in caplog.text
    assert choose_text(as_table({"title": SENTENCES, "text": SENTENCES, "label": CLASSES}), None) == ["text"]
    assert "The text in 'title' is not used" in caplog.text


@pytest.mark.parametrize("column", [{"docid": ["SKU-12", "SKU-7"]}, {"product_id": ["blue-lamp", "red-lamp"]}])
def test_an_id_is_never_taken_for_the_text(column):
    with pytest.raises(InputError, match="holds ids"):
        choose_text(as_table({"query": ["a", "b"], **column}), None, ["query"])


def test_columns_of_0_and_1_get_a_hint():
    with pytest.raises(InputError, match="a, b of the data each hold 0 and 1"):
        choose_label(as_table({"text": SENTENCES, "a": [0, 1] * 20, "b": [1, 0] * 20}), None, ["text"])
