"""Files as annotation tools, survey tools and spreadsheets export them."""

import codecs

import pytest
import xlsxwriter

import lextally as lt
from lextally.io.reading import Reading, read_table
from lextally.io.writing import write_table
from lextally.runtime.errors import InputError


def test_a_sheet_is_chosen_by_name(tmp_path, caplog):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        for name in ("January", "February"):
            book.add_worksheet(name).write_column(0, 0, ["text", *[f"sent in {name}"] * 6])
        book.add_worksheet("Notes")
    assert lt.read(path)["text"][0] == "sent in January"
    assert "name it with sheet: February, Notes" in caplog.text
    assert lt.read(path, sheet="february")["text"][0] == "sent in February"
    with pytest.raises(InputError, match=r"no sheet 'March'. Its sheets are: January, February, Notes"):
        lt.read(path, sheet="March")
    with pytest.raises(InputError, match=r"sheet 'Notes' .* is empty"):
        lt.read(path, sheet="Notes")


@pytest.mark.parametrize(("name", "header"), [("a.csv", "text\n"), ("a.txt", "")])
def test_text_from_a_code_page_is_written_with_the_mark_that_excel_needs(tmp_path, name, header):
    (tmp_path / name).write_bytes(f"{header}café at 5 €\n".encode("cp1252"))
    table = read_table(tmp_path / name, Reading(encoding="cp1252"))
    write_table(table.original(), tmp_path / "out.csv", like=table)
    assert (tmp_path / "out.csv").read_bytes() == codecs.BOM_UTF8 + "text\ncafé at 5 €\n".encode()
