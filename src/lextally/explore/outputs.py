"""The clean copy that explore writes, and its list of changes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from lextally.explore.checks.damage import Repeat, collapse
from lextally.explore.review import relabelled
from lextally.explore.scanning.roles import joined
from lextally.explore.scanning.rows import KeptRows, first_alike
from lextally.io.names import format_suffix, uncompressed_name
from lextally.io.safety.guard import check_outputs, check_spares_work
from lextally.io.tables.table import Table
from lextally.io.writing import check_table_name, write_lines, write_table
from lextally.runtime.errors import InputError, option
from lextally.runtime.wording import shorten


@dataclass(frozen=True)
class RowChange:
    row: int
    place: str
    change: str  # This is "empty", "duplicate", "fragment" or "label".
    detail: str


def changes_path(clean: Path) -> Path:
    return clean.with_name(f"{uncompressed_name(clean).stem}.changes.csv")


def check_clean(path: Path, sample: float | None, inputs: list[str]) -> None:
    if sample is not None and sample < 1:
        raise InputError(f"A clean copy of a sample would silently lack the other rows. Leave out {option('sample')}.")
    if str(path) == "-":
        raise InputError("A clean copy needs a file name, as the list of changes is written beside it.")
    check_table_name(path)
    check_spares_work(path)
    check_outputs([path], inputs)
    check_outputs([changes_path(path)], inputs)


def write_clean(rows: KeptRows, repeats: list[Repeat], corrections: dict[int, str], path: Path) -> list[RowChange]:
    """Write the clean copy. A duplicate must have the same label too, as a conflict is for a person to settle."""
    changes = [
        RowChange(int(rows.numbers[at]), rows.place(at), "label", f"Changed from {rows.labels[at]!r} to {label!r}")
        for at, label in corrections.items()
    ]
    rows = relabelled(rows, corrections) if corrections else rows
    table = rows.table
    for name in rows.roles.text:
        if damaged := sorted(set(rows.locate(repeat.row for repeat in repeats if repeat.column == name))):
            cells = table.column(name).clone()
            table = table.with_text(cells.scatter(damaged, [collapse(cells[at])[0] for at in damaged]))
    originals = first_alike(joined(table.frame, rows.roles.fields, "\0") + "\0" + rows.labels)
    kept = rows.filled & (originals == np.arange(len(rows)))
    for at in np.flatnonzero(~kept).tolist():
        what = (
            ("duplicate", f"Removed: same as {rows.place(originals[at])}") if rows.filled[at] else ("empty", "Removed")
        )
        changes.append(RowChange(int(rows.numbers[at]), rows.place(at), *what))
    for repeat, at in zip(repeats, rows.locate(repeat.row for repeat in repeats), strict=True):
        if kept[at]:
            detail = f"Kept one of {repeat.times:,} copies of {shorten(repeat.fragment)!r} in {repeat.column}"
            changes.append(RowChange(repeat.row, rows.place(at), "fragment", detail))
    changes.sort(key=lambda change: change.row)
    _write(table.take(kept), path)
    schema = {"row": pl.Int64, "place": pl.String, "change": pl.String, "detail": pl.String}
    write_table(
        pl.DataFrame([tuple(vars(c).values()) for c in changes], schema, orient="row"), changes_path(path), like=table
    )
    return changes


def _write(table: Table, path: Path) -> None:
    """Write a corpus back as plain lines, unless the name asks for a table."""
    if format_suffix(path) not in (".txt", ""):
        return write_table(table.original(), path, like=table)
    frame = table.frame
    if frame.width > 1 or frame.to_series().str.contains("\n", literal=True).any():
        raise InputError(f"{path} cannot hold these rows as plain lines. End its name in .csv, .jsonl or .parquet.")
    write_lines(frame.to_series(), path)
