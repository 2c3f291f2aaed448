"""Excel and OpenDocument workbooks: read with calamine, and written with XlsxWriter."""

import math
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from operator import itemgetter
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl
import python_calamine as calamine

from lextally.io.formats.header import HEAD_ROWS, find_header
from lextally.io.names import fold
from lextally.io.tables.cells import cell_text, distinct_names, holds_bytes, python_values, text_series, written_text
from lextally.io.tables.mixed import MIXED, typed_series
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice
from lextally.runtime.wording import shorten

SHEET_ID = "lextally_id"  # This column marks a table as a label sheet.

_REVIEW_COLUMNS = {"suggested", "confidence", "place"}  # Explore adds these to a sheet of labels to review.
_UNEDITED = b"Written by lextally"  # A program that saves the workbook again drops this comment from the zip file.
_COVER_ROWS = 5
_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL = 1_048_576, 16_384, 32_767
_REMEDY = "Write to .csv, .jsonl or .parquet instead."
_DIGITS = 15  # Excel keeps no more digits of a number.
_TIME_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
# This matches a formula with nothing after it, or with an empty value in a cell that is not marked as a string.
_UNCOMPUTED = re.compile(rb'<c (?![^>]*t="(?:str|inlineStr)")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def workbook_table(path: Path, no_header: bool, sheet_name: str | None = None) -> Table:
    with _opened(path) as book:
        sheet = choose_sheet(book, path) if sheet_name is None else _named_sheet(book, path, sheet_name)
        rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    header = find_header([list(map(shown, row)) for row in rows[:HEAD_ROWS]], no_header)
    header.announce(str(path))
    body = rows[header.skip :]
    columns: list[list[object]] = [list(map(itemgetter(at), body)) for at in range(sheet.width)]
    # A sheet has no stray separators, so cells to the right of the header are a column without a name.
    unnamed = [at for at in range(len(header.names), sheet.width) if any(shown(cell).strip() for cell in columns[at])]
    names = distinct_names([*header.names, *(str(at + 1) for at in unnamed)])
    table = _table(dict(zip(names, columns[: len(header.names)] + [columns[at] for at in unnamed], strict=True)), path)

    top = sheet.start[0] if sheet.start else 0
    table = replace(table, lines=top + header.skip + 1 + np.arange(len(body)), aliases=header.aliases)
    has_gaps = any(column.has_nulls() or column.dtype == MIXED for column in table.typed.values())
    if has_gaps and (uncomputed := _uncomputed_formulas(path, sheet.name)):
        notice(
            f"Formulas with no stored value in {path}: {uncomputed:,}. They are read as empty. "
            "Open the workbook in a spreadsheet and save it to compute them."
        )
    filled = table.frame.select(pl.any_horizontal(pl.all().str.contains(r"\S"))).to_series()
    return table if filled.all() else table.take(filled)


def sheet_names(path: Path) -> list[str]:
    """List the visible sheets of a workbook."""
    with _opened(path) as book:
        return _visible_names(book)


def is_edited_review(path: Path) -> bool:
    """Tell whether this is a review sheet that another program has saved since it was written."""
    with suppress(zipfile.BadZipFile, InputError), zipfile.ZipFile(path) as archive, _opened(path) as book:
        edited = archive.comment != _UNEDITED
        return edited and any(_has_columns(sheet, _REVIEW_COLUMNS) for sheet in _visible_sheets(book))
    return False


@contextmanager
def _opened(path: Path) -> Iterator[calamine.CalamineWorkbook]:
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            yield book
    except calamine.CalamineError as error:
        raise InputError(f"{path} is damaged or is not an Excel workbook ({str(error).splitlines()[0]}).") from None


def _visible_names(book: calamine.CalamineWorkbook) -> list[str]:
    wanted = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
    return [about.name for about in book.sheets_metadata if (about.visible, about.typ) == wanted]


def _visible_sheets(book: calamine.CalamineWorkbook) -> list[calamine.CalamineSheet]:
    return [book.get_sheet_by_name(name, load_merged_cells=False) for name in _visible_names(book)]


def _has_columns(sheet: calamine.CalamineSheet, names: set[str]) -> bool:
    return any(map(names.issubset, sheet.to_python(nrows=_COVER_ROWS)))


def _named_sheet(book: calamine.CalamineWorkbook, path: Path, name: str) -> calamine.CalamineSheet:
    matches = [other for other in book.sheet_names if fold(other) == fold(str(name))]
    if not matches:
        raise InputError(f"{path} has no sheet {name!r}. Its sheets are: {', '.join(book.sheet_names)}.")
    sheet = book.get_sheet_by_name(name if name in matches else matches[0], load_merged_cells=False)
    if not sheet.height:
        raise InputError(f"The sheet {sheet.name!r} of {path} is empty.")
    return sheet


def choose_sheet(book: calamine.CalamineWorkbook, path: Path) -> calamine.CalamineSheet:
    """Choose among the visible sheets: the label sheet, or else the first table, or else the first cover note."""
    sheets = _visible_sheets(book)
    labelled = [sheet for sheet in sheets if _has_columns(sheet, {SHEET_ID})]
    if len(labelled) > 1:
        names = " and ".join(repr(sheet.name) for sheet in labelled)
        raise InputError(
            f"The tabs {names} of {path} each hold a label sheet, so all but one must be hidden or moved to another "
            f"file. To read just one of them, name it with {option('sheet')}."
        )
    tables = [sheet for sheet in sheets if sheet.height > _COVER_ROWS or (sheet.height > 2 and sheet.width > 1)]
    if not (candidates := labelled or tables or [sheet for sheet in sheets if sheet.height]):
        raise InputError(f"{path} is empty.")
    chosen = candidates[0]
    if len(book.sheet_names) > 1:
        others = ", ".join(name for name in book.sheet_names if name != chosen.name)
        notice(
            f"{path} has {len(book.sheet_names)} sheets. Reading {chosen.name!r}. "
            f"To read another, name it with {option('sheet')}: {shorten(others, 200)}."
        )
    return chosen


def shown(cell: object) -> str:
    return "" if isinstance(cell, calamine.CellError) else cell_text(cell)


def _table(columns: dict[str, list[object]], path: Path) -> Table:
    """Build the table. An error such as #N/A is no text and no label, but it is written back as it was spelt."""
    values: dict[str, pl.Series | list[object]] = {}
    spelt, errors = {}, 0
    for name, cells in columns.items():
        types = set(map(type, cells)) - {type(None)}
        if types == {float}:
            values[name] = _numbers(cells)
            continue
        if float in types:
            cells = [int(cell) if isinstance(cell, float) and _is_whole(cell) else cell for cell in cells]
        if calamine.CellError in types:
            errors += sum(isinstance(cell, calamine.CellError) for cell in cells)
            spelt[name] = typed_series(name, [c.value if isinstance(c, calamine.CellError) else c for c in cells])
            cells = [None if isinstance(cell, calamine.CellError) else cell for cell in cells]
        values[name] = cells
    if errors:
        notice(f"Cells of {path} that hold an error such as #N/A: {errors:,}. They are read as empty.")
    table = Table.of_values(values, str(path))
    return replace(table, typed={**table.typed, **spelt})


def _numbers(cells: list[object]) -> pl.Series:
    """A workbook stores every number as a float. A column with no fraction is one of integers."""
    numbers = pl.Series(cells, dtype=pl.Float64)
    return numbers.cast(pl.Int64) if _is_whole(numbers).all() else numbers


def _is_whole(number: Any) -> Any:
    """Tell whether a float, or each float of a column, is a whole number that Excel keeps exactly."""
    return (number % 1 == 0) & (abs(number) < 10**_DIGITS)


def _uncomputed_formulas(path: Path, sheet: str) -> int:
    """Count the formulas that a script stored without results. calamine cannot tell them from empty cells."""
    try:
        with zipfile.ZipFile(path) as book:
            cells = book.read(sheet_part(book, sheet))
    except (zipfile.BadZipFile, KeyError, StopIteration):  # The other kinds of workbook are saved by spreadsheets.
        return 0
    return len(_UNCOMPUTED.findall(cells)) if b"<f" in cells else 0


def sheet_part(book: zipfile.ZipFile, sheet: str) -> str:
    """Name the member of a .xlsx file that holds this sheet's cells."""
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    attributes = next(element.attrib for element in sheets if element.get("name") == sheet)
    link = next(value for key, value in attributes.items() if key.endswith("}id"))
    target = next(element.attrib["Target"] for element in links if element.get("Id") == link)
    return str(PurePosixPath("/xl", target)).removeprefix("/")


@contextmanager
def sheet_writer(path: Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix=path.name, dir=path.parent) as folder:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet, row = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        as_text = book.add_format({"num_format": "@"})  # Editing a text cell does not turn it into a formula.
        as_time = {kind: book.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()}

        def write_header(frame: pl.DataFrame) -> None:
            bold = book.add_format({"bold": True, "num_format": "@"})
            for at, column in enumerate(frame):
                longest = max(map(len, [column.name, *written_text(column.head(200))]))
                sheet.set_column(at, at, min(longest + 2, 80))
                sheet.write_string(0, at, column.name, bold)

        def write_cell(at: int, value: object) -> None:
            if isinstance(value, str):
                sheet.write_string(row, at, value, as_text)
            elif isinstance(value, bool):
                sheet.write_boolean(row, at, value)
            elif isinstance(value, int | float | Decimal):
                sheet.write_number(row, at, value)
            elif value is not None:
                sheet.write_datetime(row, at, value, as_time[type(value)])

        def write(frame: pl.DataFrame) -> None:
            nonlocal row
            check_size(max(row, 1) + frame.height, frame.width)
            columns = list(map(_sheet_cells, frame))
            for name, cells in zip(frame.columns, columns, strict=True):
                for number, cell in enumerate(cells, max(row, 1)):
                    check_cell(cell, name, number)
            if not row:
                write_header(frame)
                row = 1
            for values in zip(*columns, strict=True):
                for at, value in enumerate(values):
                    write_cell(at, value)
                row += 1

        try:
            yield write
            book.close()
            with zipfile.ZipFile(path, "a") as archive:
                archive.comment = _UNEDITED
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.row_data_fh.close()


def _sheet_cells(column: pl.Series) -> Sequence[object]:
    """Keep each value as it is if Excel has a type for it, and otherwise as text."""
    if holds_bytes(column.dtype):
        return written_text(column).to_list()
    values = python_values(column)
    if column.dtype == pl.String:
        return values
    return [value if excel_holds(value) else text_series("", [value])[0] or None for value in values]


def excel_holds(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return len(cell_text(abs(value)).replace(".", "").lstrip("0")) <= _DIGITS
    if isinstance(value, date):
        return value.year > 1900 and getattr(value, "tzinfo", None) is None
    return value is None or isinstance(value, time) or (isinstance(value, timedelta) and value >= timedelta())


def check_size(rows: int, columns: int) -> None:
    if rows > _MAX_ROWS or columns > _MAX_COLUMNS:
        raise InputError(f"An Excel sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns at most. {_REMEDY}")


def check_cell(cell: object, name: str, row: int) -> None:
    # Excel counts in UTF-16, where an emoji is two characters.
    if isinstance(cell, str) and len(cell) > _MAX_CELL // 2 and len(cell.encode("utf-16-le")) > 2 * _MAX_CELL:
        place = f"Row {row} of column {name!r}"
        raise InputError(f"{place} is longer than the {_MAX_CELL:,} characters of an Excel cell. {_REMEDY}")
