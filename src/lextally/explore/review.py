"""The sheet of suspect labels: writing it for a person to correct, and taking the corrections back.

The sheet may come back sorted, shortened or saved in another format, and the data may have grown. So a row is known by
its text and the label that it had. Its number only tells which row is meant when those do not.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from rapidfuzz.fuzz import ratio

from lextally.explore.checks.suspects import Suspect
from lextally.explore.scanning.roles import Roles
from lextally.explore.scanning.rows import KeptRows
from lextally.io.names import fold
from lextally.io.safety.guard import check_spares_work
from lextally.io.tables.cells import blank_series
from lextally.io.tables.table import Table, concat_tables, parse_numbers
from lextally.io.writing import with_columns, write_table
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice
from lextally.runtime.wording import shorten

_SHEET_CELL = 16_000  # So many characters always fit a cell of Excel's, which counts an emoji as two.
_TYPO_SIMILARITY = 80  # A text whose typos were corrected is still this similar to the data's, in per cent.


def check_review(path: str | Path, label_separator: str | None) -> None:
    if label_separator:
        raise InputError("Suspect labels are found only where each row has one label, so there is no review sheet.")
    if Path(path).suffix.lower() != ".xlsx":
        raise InputError(f"A review sheet is an Excel file, so that no text can run as a formula. End {path} in .xlsx.")
    check_spares_work(path)


def write_review(rows: KeptRows, suspects: list[Suspect], path: str | Path) -> None:
    check_review(path, rows.roles.label_separator)
    numbers = [suspect.row for suspect in suspects]
    positions = rows.locate(numbers)
    table = rows.table.take(positions)
    if too_long := [column for column in table.frame if (column.str.len_chars() > _SHEET_CELL).any()]:
        notice(f"The review sheet shows only the first {_SHEET_CELL:,} characters of longer cells.")
    for column in too_long:
        table = table.with_text(column.str.head(_SHEET_CELL))
    added = {
        "suggested": [suspect.suggested for suspect in suspects],
        "confidence": [round(suspect.confidence, 3) for suspect in suspects],
        "row": numbers,
        "place": list(map(rows.place, positions)),
        "was": [suspect.label for suspect in suspects],
    }
    write_table(with_columns(table, added), path)


def read_corrections(rows: KeptRows, sheet: Table) -> dict[int, str]:
    """Map the position of each row that the sheet corrects to its new label. Exact copies share a correction."""
    roles = rows.roles
    if not roles.label or roles.label_separator:
        raise InputError(f"Corrections need one label to a row. Name its column with {option('label')}.")
    if nested := [name for name in roles.used if name in rows.table.nested]:
        raise InputError(f"{nested[0]!r} is inside another column, so it cannot be corrected. Give it its own.")
    sheet = roles.align(sheet)
    if (empty := (roles.labels(sheet) == "").to_numpy()).any():
        notice(f"Rows of {sheet.name} without a label change nothing: {empty.sum():,}.")
        sheet = sheet.take(~empty)
    numbers, was = (_added_column(sheet, rows.table, name) for name in ("row", "was"))
    labels, classes = rows.labels.to_list(), rows.labels.filter(rows.labelled).unique()
    answers, before = _as_classes(roles.labels(sheet), classes), _as_classes(was, classes)
    corrections: dict[int, str] = {}
    source: dict[int, int] = {}
    for line, (holders, numbered) in enumerate(_find(rows, sheet, parse_numbers(numbers).to_list())):
        answer, found = answers[line], {labels[at] for at in holders}
        old = before[line] or (labels[numbered] if numbered in holders else labels[holders[0]])
        if not before[line] and numbered not in holders and len(found) > 1:
            raise InputError(f"The text on {sheet.place(line)} has several labels in the data. Restore its `row`.")
        if old not in found and answer not in found:
            raise InputError(
                f"{sheet.name} was made from other data: the text on its {sheet.row_name(line)} had the label {old!r}, "
                f"and on {rows.table.place(holders[0])} it has {labels[holders[0]]!r}. Delete that row of the sheet."
            )
        for at in holders:
            if labels[at] == old and answer != old:
                if corrections.setdefault(at, answer) != answer:
                    raise InputError(
                        f"{sheet.name} gives one text the label {corrections[at]!r} on {sheet.row_name(source[at])} "
                        f"and {answer!r} on {sheet.row_name(line)}. Choose one."
                    )
                source[at] = line
    if new := sorted(set(corrections.values()) - set(classes)):
        notice(f"{sheet.name} adds classes that the data lacks: {shorten(', '.join(map(repr, new)), 200)}.")
    if not corrections:
        notice(
            f"{sheet.name} changes no label. Type the right ones under {roles.label!r}: a suggestion is only advice."
        )
    return corrections


def _added_column(sheet: Table, data: Table, name: str) -> pl.Series:
    """Read a column that `write_review` added. It has another name if the data had taken this, and may be deleted."""
    name = with_columns(data.take([]), {name: []}).columns[-1]
    return sheet.labels(name) if sheet.has_column(name) else blank_series(name, len(sheet))


def _plain_texts(table: Table, roles: Roles) -> list[str]:
    """Give each row's text without what saving a sheet may change: control characters, spacing and outer quotes."""
    cells = [table.column(name).str.head(_SHEET_CELL).str.replace_all(r"[\p{Cc}--\s]", "") for name in roles.text]
    cells = [column.str.replace_all(r"\s+", " ").str.strip_chars(" '") for column in cells]
    return pl.select(pl.concat_str(cells, separator="\n").str.normalize("NFC")).to_series().to_list()


def _find(rows: KeptRows, sheet: Table, numbers: list[float | None]) -> list[tuple[list[int], int]]:
    """For each row of the sheet, give the positions of the data's rows with its text, and the one that it names."""
    texts, holders = _plain_texts(rows.table, rows.roles), defaultdict(list)
    for at, text in enumerate(texts):
        holders[text].append(at)
    wanted, positions = _plain_texts(sheet, rows.roles), dict(zip(rows.numbers.tolist(), range(len(rows)), strict=True))
    if (lacking := sum(text not in holders for text in wanted)) > len(wanted) / 2:
        raise InputError(
            f"{sheet.name} was made from other data: {rows.table.name} lacks {lacking:,} of its {len(wanted):,} texts. "
            f"Give the data that {option('review')} was given."
        )
    found = []
    for line, (text, number) in enumerate(zip(wanted, numbers, strict=True)):
        numbered = positions.get(number, -1)
        if text not in holders and (numbered < 0 or ratio(text, texts[numbered]) < _TYPO_SIMILARITY):
            raise InputError(
                f"The text on {sheet.place(line)} is not in {rows.table.name}, so the sheet was made from other data "
                "or the text was rewritten. Restore the text, or delete that row of the sheet."
            )
        found.append((holders.get(text) or holders[texts[numbered]], numbered))
    return found


def _as_classes(cells: pl.Series, classes: pl.Series) -> list[str]:
    """Undo what a spreadsheet does to a class's name, such as Billing for billing, or 7 for 007."""

    def loosely(names: pl.Series) -> list[float | str]:
        return [
            fold(name) if number is None or np.isnan(number) else number
            for name, number in zip(names, parse_numbers(names), strict=True)
        ]

    spellings = defaultdict(list)
    for name, loose in zip(classes, loosely(classes), strict=True):
        spellings[loose].append(name)
    return [
        spellings[loose][0] if len(spellings[loose]) == 1 else cell
        for cell, loose in zip(cells, loosely(cells), strict=True)
    ]


def relabelled(rows: KeptRows, corrections: dict[int, str]) -> KeptRows:
    """Put in the new labels. Each cell is copied from a row of its class, so that it has the column's type and form."""
    table, roles = rows.table, rows.roles
    donors = {label: at for at, label in enumerate(rows.labels)}
    new = sorted(set(corrections.values()) - set(donors))
    if new and roles.flags:
        raise InputError(f"The sheet gives a row the labels {new[0]!r}. Mark one of the columns in each row.")
    cells = concat_tables([table, Table(pl.DataFrame({roles.label: new}))]) if new else table
    donors |= {label: at for at, label in enumerate(new, len(table))}
    source = np.arange(len(table))
    source[list(corrections)] = [donors[label] for label in corrections.values()]
    cells, names = cells.take(source), roles.flags or [str(roles.label)]
    typed = {**table.typed, **{name: cells.typed[name] for name in names if name in cells.typed}}
    return replace(rows, table=replace(table, frame=table.frame.with_columns(cells.frame.select(names)), typed=typed))
