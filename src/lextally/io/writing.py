"""Writing tables, in the format that the file name asks for."""

import codecs
import io
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from lextally.io.names import COLUMNAR, DELIMITED, JSON, compression, fold, format_suffix
from lextally.io.safety.atomic import atomic_path, for_terminal
from lextally.io.safety.formulas import escape_formulas
from lextally.io.safety.guard import check_spares_work
from lextally.io.tables.cells import text_series, written_text
from lextally.io.tables.table import Dialect, Table
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

Write = Callable[[pl.DataFrame], None]
WriteBytes = Callable[[bytes], object]

_ROWS_AT_ONCE = 100_000


def with_columns(table: Table, new: Mapping[str, Any]) -> pl.DataFrame:
    """Give the table's columns as they came in, then the new ones. A name that is taken becomes `prediction_2`."""
    columns, taken = table.original().get_columns(), set(map(fold, table.columns))
    for stem, values in new.items():
        name, copies = stem, count(2)
        while fold(name) in taken:
            name = f"{stem}_{next(copies)}"
        taken.add(fold(name))
        column = pl.Series(name, values)
        columns.append(text_series(name, column) if column.dtype == pl.Object else column)
    return pl.DataFrame(columns)


def check_table_name(target: str | Path) -> None:
    """Refuse a name that asks for a format that cannot be written. With .txt or no suffix, it is CSV."""
    suffix = format_suffix(target)
    if suffix not in ("", ".txt", *DELIMITED, *JSON) and (compression(target) or suffix not in (*COLUMNAR, ".xlsx")):
        raise InputError(
            f"Cannot write a table as {target}. End the name in .csv, .tsv, .jsonl or .json (each also with .gz, "
            ".bz2, .xz or .zst), .parquet, .arrow or .xlsx."
        )


def write_table(frame: pl.DataFrame, target: str | Path | None, like: Table | None = None) -> None:
    with table_writer(target, like) as write:
        write(frame)


@contextmanager
def table_writer(target: str | Path | None, like: Table | None = None) -> Iterator[Write]:
    """Give a function that appends rows. The file appears when the block ends; None is CSV on standard output.

    `like` is the table that the rows came from. A CSV file takes its separator and byte-order mark.
    """
    dialect = like.dialect if like is not None else Dialect()
    if target is None or str(target) == "-":
        sys.stdout.flush()
        mark = "utf-8" if dialect.mark and not sys.stdout.isatty() else None
        with _delimited_writer(_print, Dialect(dialect.separator, mark, dialect.declared)) as write:
            yield _same_columns(write)
        sys.stdout.flush()
        return
    check_table_name(target)
    check_spares_work(target)
    suffix = format_suffix(target)
    if suffix in COLUMNAR:
        from lextally.io.formats.columnar import columnar_writer

        with atomic_path(target) as path, columnar_writer(path, suffix) as write:
            yield write
    elif suffix == ".xlsx":
        from lextally.io.formats.workbook import sheet_writer

        with atomic_path(target) as path, sheet_writer(path) as write:
            yield _same_columns(write)
    elif suffix in JSON:
        with open_text_output(target) as sink, _json_writer(sink, as_array=suffix == ".json") as write:
            yield write
    else:
        if suffix in (".tsv", ".tab"):
            dialect = Dialect("\t", dialect.mark)
        with open_text_output(target) as sink, _delimited_writer(sink, dialect) as write:
            yield _same_columns(write)


def write_lines(texts: pl.Series, target: str | Path) -> None:
    """Write plain text, with each of the texts on its own line."""
    check_spares_work(target)
    with open_text_output(target) as sink:
        for rows in _slices(texts.to_frame()):
            sink(rows.write_csv(include_header=False, quote_style="never").encode())


@contextmanager
def open_text_output(target: str | Path) -> Iterator[WriteBytes]:
    """Polars formats the rows and Python writes them, so that a full disk or a closed pipe is an ordinary OSError."""
    from xopen import xopen

    with atomic_path(target) as path, xopen(path, "wb", threads=0, format=compression(target)) as file:
        yield file.write


def _print(data: bytes) -> None:
    if sys.stdout.isatty():
        data = for_terminal(data)
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(data)
    else:  # A notebook's output takes only text.
        sys.stdout.write(data.decode())


def _slices(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield at least one slice, so that a table without rows still has its header."""
    return (frame.slice(start, _ROWS_AT_ONCE) for start in range(0, max(frame.height, 1), _ROWS_AT_ONCE))


def _same_columns(write: Write) -> Write:
    """Give every chunk the columns of the first, as formats with a header need."""
    names: list[str] = []

    def append(frame: pl.DataFrame) -> None:
        if not names:
            names.extend(frame.columns)
        if frame.columns != names:
            if late := [name for name in frame.columns if name not in names]:
                raise InputError(
                    f"The column {late[0]!r} first appears late in the input, after the header was written. "
                    "Name it in the input's first row, or write to .jsonl or .parquet."
                )
            absent = pl.repeat(None, frame.height, eager=True)
            frame = pl.DataFrame({name: frame.get_column(name, default=absent) for name in names})
        write(frame)

    return append


@contextmanager
def _json_writer(sink: WriteBytes, as_array: bool) -> Iterator[Write]:
    from lextally.io.formats.records import json_lines

    started = False

    def write(frame: pl.DataFrame) -> None:
        nonlocal started
        for lines in filter(None, map(json_lines, _slices(frame))):
            if as_array:
                lines = (b",\n" if started else b"[\n") + lines.rstrip().replace(b"\n", b",\n")
            sink(lines)
            started = True

    yield write
    if as_array:
        sink(b"\n]\n" if started else b"[]\n")


@contextmanager
def _delimited_writer(sink: WriteBytes, dialect: Dialect) -> Iterator[Write]:
    started, escaped = False, 0

    def escape(cells: pl.Series) -> pl.Series:
        nonlocal escaped
        cells, formulas = escape_formulas(cells)
        escaped += formulas
        return cells

    def put(data: bytes) -> None:
        sink(data if dialect.mark in (None, "utf-8") else data.decode().encode(dialect.mark or "utf-8"))

    def write(frame: pl.DataFrame) -> None:
        nonlocal started
        if not started:
            put(codecs.BOM_UTF8 if dialect.mark else b"")
            put(f"sep={dialect.separator}\n".encode() if dialect.declared else b"")
            header = escape(pl.Series(frame.columns, dtype=pl.String))
            put(_delimited(pl.DataFrame([header.to_list()], orient="row"), dialect.separator))
            started = True
        for rows in _slices(frame):
            columns = [column if _is_number(column) else escape(written_text(column)) for column in rows]
            put(_delimited(pl.DataFrame(columns).fill_nan(None), dialect.separator))

    yield write
    if escaped:
        notice(
            f"Cells that a spreadsheet would run as formulas were given a leading apostrophe: {escaped:,}. "
            "A .xlsx, .jsonl or .parquet file keeps the exact text."
        )


def _is_number(column: pl.Series) -> bool:
    return column.dtype.is_integer() or column.dtype.is_float()


def _delimited(rows: pl.DataFrame, separator: str) -> bytes:
    """An empty cell is written as nothing, unless it is alone: readers skip a blank line."""
    buffer = io.BytesIO()
    rows = rows.with_columns(pl.col(pl.String).replace("", None))
    rows.write_csv(buffer, include_header=False, separator=separator, null_value='""' if rows.width == 1 else "")
    return buffer.getvalue()
