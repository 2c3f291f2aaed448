"""Parquet and Arrow files, read a run of rows at a time and written from chunks."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from lextally.io.names import PARQUET, format_suffix
from lextally.io.tables.cells import blank_series, lossless_text, python_values, text_series
from lextally.io.tables.mixed import MIXED, one_type
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError
from lextally.runtime.wording import shorten

_ROWS_JUDGED = 1000
_ROW_GROUP = 100_000
# Polars reports a value that it cannot hold in any of these ways.
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, RuntimeError)

Span = tuple[int, int]


@contextmanager
def _scan(path: Path) -> Iterator[pl.LazyFrame]:
    parquet = format_suffix(path) in PARQUET
    try:
        if parquet:
            yield pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
            return
        with path.open("rb") as file:
            indexed = file.read(6) == b"ARROW1"
        if indexed:
            yield pl.scan_ipc(path.absolute(), glob=False, hive_partitioning=False)
        else:  # Arrow's stream format, which Hugging Face's datasets use, can only be read whole.
            yield pl.read_ipc_stream(path.read_bytes()).lazy()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        kind = "a Parquet" if parquet else "an Arrow"
        raise InputError(f"{path} is damaged or is not {kind} file ({str(error).splitlines()[0]}).") from None


def row_spans(path: Path, size: int) -> list[Span]:
    """Split a file into runs of rows of about `size` bytes each, judging by its size and by its first rows."""
    with _scan(path) as scan:
        return _spans(scan, path, size, None)


def _spans(scan: pl.LazyFrame, path: Path, size: int, within: Span | None) -> list[Span]:
    rows = _height(scan)
    try:
        head = scan.head(_ROWS_JUDGED).collect()
    except _FAILURES:
        head = _table(scan.head(_ROWS_JUDGED), path, "utf-8").frame
    row_bytes = max(path.stat().st_size / max(rows, 1), head.estimated_size() / max(head.height, 1), 1)
    step = max(int(size / row_bytes), 1)
    start, stop = within or (0, rows)
    return [(first, min(first + step, stop)) for first in range(start, stop, step)] or [(start, start)]


def columnar_tables(path: Path, encoding: str | None, chunk_bytes: int, within: Span | None) -> Iterator[Table]:
    with _scan(path) as scan:
        for start, stop in _spans(scan, path, chunk_bytes, within):
            rows = scan.slice(start, stop - start)  # Polars reads only the row groups that this touches.
            yield replace(_table(rows, path, encoding or "utf-8"), lines=np.arange(start, stop) + 1)


def _height(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.len()).collect().item())


def _table(rows: pl.LazyFrame, path: Path, encoding: str) -> Table:
    """Read these rows.

    A column that Polars cannot hold, such as a decimal of 39 digits, stops only a job that uses it.
    """
    with suppress(*_FAILURES):
        return Table.of_values(rows.collect().to_dict(), str(path), encoding)
    columns, lost = {}, {}
    for name in rows.collect_schema():
        try:
            columns[name] = rows.select(pl.selectors.by_name(name)).collect().to_series()
            Table.of_values({name: columns[name]}, str(path), encoding)
        except _FAILURES as error:
            columns[name] = blank_series(name, _height(rows))
            lost[name] = f"The column {name!r} of {path} cannot be read ({shorten(str(error), 80)})."
    table = Table.of_values(columns, str(path), encoding)
    return replace(table, unreadable={**table.unreadable, **lost})


@contextmanager
def columnar_writer(path: Path, suffix: str) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Give a function that appends rows. Polars cannot append to these files, so chunks wait on disk until the end."""
    with tempfile.TemporaryDirectory(prefix=path.name, dir=path.parent) as folder:
        chunks: list[Path] = []

        def write(frame: pl.DataFrame) -> None:
            buffer = io.BytesIO()
            without_mixed(frame).write_parquet(buffer, row_group_size=_ROW_GROUP)
            chunks.append(Path(folder, f"{len(chunks)}.parquet"))
            chunks[-1].write_bytes(buffer.getbuffer())

        yield write
        if not chunks:
            write(pl.DataFrame())
        if len(chunks) == 1 and suffix in PARQUET:
            chunks[0].replace(path)
            return
        rows = _joined([pl.scan_parquet(chunk, glob=False, hive_partitioning=False) for chunk in chunks])
        try:
            with path.open("wb") as file:
                if suffix in PARQUET:
                    rows.sink_parquet(file, row_group_size=_ROW_GROUP)
                else:
                    rows.sink_ipc(file, compression="zstd", compat_level=pl.CompatLevel.oldest())
        except pl.exceptions.ComputeError as error:  # Polars reports a full disk in this way.
            raise OSError(f"The file could not be written: {error}") from error


def without_mixed(frame: pl.DataFrame) -> pl.DataFrame:
    """Convert each mixed column to the one type that holds its values, or else to text."""
    return pl.DataFrame(list(map(_storable, frame)))


def _storable(column: pl.Series) -> pl.Series:
    if column.dtype != MIXED:
        return column
    plain = one_type(column)
    return _as_text(column) if plain is None else plain


def _as_text(column: pl.Series) -> pl.Series:
    values = python_values(column)
    texts = text_series(column.name, map(lossless_text, values))
    return texts.scatter([row for row, value in enumerate(values) if value is None], None)


def _joined(chunks: list[pl.LazyFrame]) -> pl.LazyFrame:
    """Concatenate the chunks. A column whose type changes takes one that holds them all, or else becomes text."""
    schemas = [chunk.collect_schema() for chunk in chunks]
    for name in {name for schema in schemas for name in schema}:
        if not _compatible({schema[name] for schema in schemas if name in schema} - {pl.Null()}):
            as_text = pl.selectors.by_name(name, require_all=False).map_batches(_as_text, pl.String)
            chunks = [chunk.with_columns(as_text) for chunk in chunks]
    return pl.concat(chunks, how="diagonal_relaxed")


def _compatible(types: set[pl.DataType]) -> bool:
    if len(types) < 2 or all(dtype.is_numeric() for dtype in types):
        return True
    if len({dtype.base_type() for dtype in types}) == 1:
        with suppress(pl.exceptions.PolarsError):
            pl.concat([pl.DataFrame(schema={"column": dtype}) for dtype in types], how="vertical_relaxed")
            return True
    return False
