"""A sheet in Excel's format is changed in place, so that whatever else the person put in the workbook stays."""

import shutil
import subprocess
from contextlib import closing

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment

from lextally.io.reading import read_table
from lextally.io.tables.table import Table
from lextally.label.sheet.merging import Answer
from lextally.label.sheet.sheet import Sheet
from lextally.runtime.errors import InputError

ROWS = [("007", 1, "my card is late"), ("008", 2, "=1+1"), ("009", 3, "two\nlines"), ("010", 4, "<a> & _x0041_ \x1b")]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.xlsx"


def run(path, answers, rows=3):
    data = Table.of_values(pl.DataFrame(ROWS[:rows], ["code", "amount", "text"], orient="row").to_dict(), "data")
    with closing(Sheet(data, path)) as sheet:
        sheet.record(answers)
        sheet.save()
        return sheet.columns()[0], [sheet.place(row) for row in range(rows)]


def annotate(path):
    book = openpyxl.load_workbook(path)
    labels, notes = book.active, book.create_sheet("Notes", 0)
    labels["C2"].comment, labels["D3"], labels["G1"], labels["G2"] = Comment("Ask", "me"), "typed", "size", "=LEN(C2)"
    for row in range(8):
        notes.append([f"class {row}", row])
    chart = BarChart()
    chart.add_data(Reference(notes, range_string="Notes!B1:B8"))
    notes.add_chart(chart)
    book.save(path)


def through_libreoffice(path):
    profile, folder = (path.parent / "profile").as_uri(), path.parent / "saved"
    command = ["soffice", f"-env:UserInstallation={profile}", "--headless", "--convert-to", "xlsx", "--outdir"]
    subprocess.run([*command, folder, path], check=True, capture_output=True)
    (folder / path.name).replace(path)


@pytest.mark.parametrize("libreoffice", [False, True])
def test_a_tab_a_chart_a_comment_and_a_formula_survive(path, missing, libreoffice):
    if libreoffice and not shutil.which("soffice"):
        missing("LibreOffice is not installed")
    run(path, {})
    run(path, {0: Answer("001", "random")})
    annotate(path)
    if libreoffice:
        through_libreoffice(path)
    labels, _ = run(path, {2: Answer("=a", "chosen"), 3: Answer("<b>", "chosen")}, rows=4)
    assert labels == ["001", "typed", "=a", "<b>"]
    assert read_table(path).frame.select("code", "text", "label").rows() == [
        (code, text, label) for (code, _, text), label in zip(ROWS, labels, strict=True)
    ]
    if libreoffice:
        assert read_table(path).column("size")[0] == "15"  # The formula's stored result is there too.
        through_libreoffice(path)
        assert run(path, {}, rows=4)[0] == labels
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["Notes", "Sheet1"]
    assert (book["Notes"]["B8"].value, len(book["Notes"]._charts)) == (7, 1)
    sheet = book["Sheet1"]
    assert (sheet["C2"].comment.text, sheet["G2"].value, sheet["B5"].value) == ("Ask", "=LEN(C2)", 4)
    assert (sheet["D4"].value, sheet["D4"].data_type, sheet["D4"].number_format) == ("=a", "s", "@")


def test_a_sheet_without_ids_gains_them_wherever_its_table_lies(path):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 1, "Our tickets")
        sheet.write_row(2, 1, ["code", "amount", "text", "label", "asked"])
        for line, row in zip((3, 4, 6), ROWS, strict=False):
            sheet.write_row(line, 1, [*row, "old" if line == 4 else None])
    assert run(path, {2: Answer("new")}, rows=4) == (["", "old", "new", ""], ["row 4", "row 5", "row 7", "row 8"])
    sheet = openpyxl.load_workbook(path).active
    assert [sheet[name].value for name in ("B1", "G3", "E7", "B8")] == ["Our tickets", "lextally_id", "new", "010"]


def test_an_answer_waits_rather_than_replace_a_formula(path):
    run(path, {})
    book = openpyxl.load_workbook(path)
    book.active["D2"] = '=IF(B2>5,"big","")'
    book.save(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"D2 .* would lose its formula"):
        run(path, {0: Answer("a")})
    assert path.read_bytes() == before
    book.active["D2"] = None
    book.save(path)
    assert run(path, {})[0] == ["a", "", ""]


def test_more_rows_than_excel_holds_are_refused_before_any_work(path):
    with pytest.raises(InputError, match="1,048,576 rows"):
        Sheet(Table(pl.select(text=pl.repeat("a text", 1_048_576))), path)
    assert not list(path.parent.iterdir())
