"""Changing some cells of an Excel workbook, and nothing else in it.

A workbook is a zip of XML parts. Libraries that load one and save it again drop its charts and the stored results of
its formulas, without which no reader has their values. So every part is copied as it is, except for the changed rows.
"""

import re
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from xml.sax.saxutils import escape

import python_calamine as calamine
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name, xl_rowcol_to_cell

from lextally.io.formats.header import HEAD_ROWS, find_header
from lextally.io.formats.workbook import check_cell, check_size, choose_sheet, excel_holds, sheet_part, shown
from lextally.io.tables.cells import cell_text
from lextally.runtime.errors import InputError
from lextally.runtime.notices import collecting_notices

# In XML, a `<` always starts a tag, and neither rows nor cells are nested.
_ROW = re.compile(r'<row\b([^>]*?\br="(\d+)"[^>]*?)(?:/>|>(.*?)</row>)', re.DOTALL)
_CELL = re.compile(r'<c\b[^>]*?\br="([A-Z]+\d+)"[^>]*?(?:/>|>.*?</c>)', re.DOTALL)
_STYLE = re.compile(r'<c\b[^>]*?( s="\d+")')
_FILTER = re.compile(r'(<autoFilter\b[^>]*?\bref="[A-Z]+\d+:)([A-Z]+\d+)')
# The format spells a control character as `_x001B_`, so an underscore that starts such a code needs one too.
_CODED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def edit_workbook(source: Path, target: Path, cells: Mapping[str, Mapping[int, object]]) -> None:
    """Copy a workbook, with new values in its table. They are given by column name and row number, counting from 1.

    A column that the table lacks is added on its right.
    """
    with collecting_notices(), calamine.CalamineWorkbook.from_path(source) as book:
        sheet = choose_sheet(book, source)
        header = find_header([list(map(shown, row)) for row in sheet.to_python(nrows=HEAD_ROWS)], no_header=False)
    top, left = sheet.start or (0, 0)
    # A column without a heading is named by its position.
    known = {str(at + 1): at for at in range(sheet.width)} | {name: at for at, name in enumerate(header.names)}
    free = count(sheet.width)
    rows: dict[int, dict[int, object]] = defaultdict(dict)
    for name, values in cells.items():
        column = left + (known[name] if name in known else next(free))
        for row, value in (values if name in known else {top + header.skip: name, **values}).items():
            check_cell(value, name, row)
            rows[row][column] = value
    check_size(max(rows, default=0), left + next(free))

    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        table = sheet_part(old, sheet.name)
        for name in old.namelist():
            part = old.read(name)
            if name == table:
                part = _edit_rows(part.decode(), rows, source).encode()
            elif name == "xl/workbook.xml" and b"fullCalcOnLoad" not in part:  # Formulas may use the changed cells.
                part = part.replace(b"<calcPr", b'<calcPr fullCalcOnLoad="1"', 1)
            new.writestr(name, part)


def _edit_rows(xml: str, changes: Mapping[int, Mapping[int, object]], source: Path) -> str:
    before, _, rest = xml.partition("<sheetData>")
    body, _, after = rest.partition("</sheetData>")
    rows = {int(row[2]): row[0] for row in _ROW.finditer(body)}
    if not rows or len(rows) != body.count("<row") or body.count("<c ") != len(_CELL.findall(body)) or "<c>" in body:
        raise InputError(f"{source} is laid out in an unusual way. Save it once from Excel or LibreOffice.")
    last = _cells(rows[max(rows)])
    for number, values in changes.items():
        found = _ROW.match(rows.get(number, f'<row r="{number}"/>'))
        assert found is not None
        cells = _cells(found[0])
        for column, value in values.items():
            name = f"{xl_col_to_name(column)}{number}"
            if "<f" in cells.get(column, ""):
                raise InputError(f"The cell {name} of {source} would lose its formula. Replace that with its value.")
            style = _STYLE.match((cells if number in rows else last).get(column, ""))
            cells[column] = _cell(name, style[1] if style else "", value)
        attributes = re.sub(r' spans="[^"]*"', "", found[1])
        rows[number] = f"<row{attributes}>{''.join(cells[column] for column in sorted(cells))}</row>"
    before = re.sub(r"<dimension [^>]*/>", "", before)  # This hint at the table's size is optional, as `spans` is.
    # Sorting moves only the cells within a filter's range, so the range grows with the table.
    if area := _FILTER.search(after):
        bottom, right = xl_cell_to_rowcol(area[2])
        corner = xl_rowcol_to_cell(max(bottom, max(rows) - 1), max([right, *chain.from_iterable(changes.values())]))
        after = after.replace(area[0], area[1] + corner, 1)
    return f"{before}<sheetData>{''.join(rows[number] for number in sorted(rows))}</sheetData>{after}"


def _cells(row: str) -> dict[int, str]:
    return {xl_cell_to_rowcol(cell[1])[1]: cell[0] for cell in _CELL.finditer(row)}


def _cell(name: str, style: str, value: object) -> str:
    if not (text := cell_text(value)):
        return f'<c r="{name}"{style}/>'
    if type(value) in (int, float) and excel_holds(value):
        return f'<c r="{name}"{style}><v>{value}</v></c>'
    text = escape(_CODED.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
    return f'<c r="{name}"{style} t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
