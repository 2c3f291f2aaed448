"""An output never replaces work that a person has done."""

import openpyxl
import polars as pl
import pytest

from lextally.io.reading import read_table
from lextally.io.writing import write_lines, write_table
from lextally.runtime.errors import InputError

REVIEW = pl.DataFrame(
    {"text": ["late"], "label": ["login"], "suggested": ["post"], "confidence": [0.9], "place": ["2"]}
)


@pytest.mark.parametrize("name", ["labels.csv", "link.csv"])
def test_a_label_sheet_is_not_replaced(tmp_path, name):
    (sheet := tmp_path / "labels.csv").write_text("text,label\nlate,post\n")
    (tmp_path / "labels.csv.lextally").mkdir()
    (tmp_path / "link.csv").symlink_to(sheet)
    with pytest.raises(InputError, match="label sheet"):
        write_table(REVIEW, tmp_path / name)
    with pytest.raises(InputError, match="label sheet"):
        write_lines(REVIEW["text"], tmp_path / name)
    assert sheet.read_text() == "text,label\nlate,post\n"


def correct(path):
    book = openpyxl.load_workbook(path)
    book.active["B2"] = "post"
    book.save(path)


def test_a_review_sheet_is_replaced_only_until_someone_saves_it(tmp_path):
    write_table(REVIEW, path := tmp_path / "review.xlsx")
    write_table(REVIEW, path)
    correct(path)
    with pytest.raises(InputError, match="review sheet"):
        write_table(REVIEW, path)
    assert read_table(path).column("label").to_list() == ["post"]


def test_other_workbooks_and_damaged_ones_are_replaced(tmp_path):
    (path := tmp_path / "out.xlsx").write_text("damaged")
    write_table(REVIEW.drop("suggested"), path)
    correct(path)
    write_table(REVIEW, path)
    assert read_table(path).column("label").to_list() == ["login"]
