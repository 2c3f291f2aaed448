"""Writing tables, in the format that the file name asks for."""

import gzip
import io
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import polars as pl

from lextally.io.atomic import atomic_path
from lextally.io.cells import cell_text, text_series
from lextally.io.names import fold, format_suffix
from lextally.io.table import Table
from lextally.runtime.errors import InputError

Write = Callable[[pl.DataFrame], None]

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
_ROWS_AT_ONCE = 100_000


def with_columns(table: Table, new: Mapping[str, Any]) -> pl.DataFrame:
    """The table's columns, then the new ones. A name that is taken becomes `prediction_2`."""
    columns, taken = table.frame.get_columns(), set(map(fold, table.columns))
    for stem, values in new.items():
        name = next(
            n for copy in range(1, len(taken) + 2) if fold(n := f"{stem}_{copy}" if copy > 1 else stem) not in taken
        )
        taken.add(fold(name))
        column = pl.Series(name, values)
        columns.append(text_series(name, column) if column.dtype == pl.Object else column)
    return pl.DataFrame(columns)


def write_table(frame: pl.DataFrame, target: str | Path | None) -> None:
    with table_writer(target) as write:
        write(frame)


@contextmanager
def table_writer(target: str | Path | None) -> Iterator[Write]:
    """Give a function that appends rows. The file appears when the block ends; None is CSV on standard output."""
    names: list[str] = []

    def append(frame: pl.DataFrame) -> None:
        names.extend(() if names else frame.columns)
        if late := [name for name in frame.columns if name not in names]:
            raise InputError(
                f"The column {late[0]!r} first appears late in the input. Give the first row that key too."
            )
        write(frame if frame.columns == names else pl.DataFrame([frame.get_column(name) for name in names]))

    with _writer(target) as write:
        yield append


def check_table_name(target: str | Path) -> tuple[str, bool]:
    """The suffix of a format that can be written, and whether the file is to be gzipped."""
    suffix, zipped = format_suffix(target), str(target).lower().endswith(".gz")
    if suffix in (".xls", ".xlsm", ".xlsb", ".ods", ".json") or (zipped and suffix in (".xlsx", ".parquet")):
        raise InputError(
            f"Cannot write {target}. End the name in .csv, .tsv, .jsonl (or their .gz), .parquet or .xlsx."
        )
    return suffix, zipped


@contextmanager
def _writer(target: str | Path | None) -> Iterator[Write]:
    if target is None or str(target) == "-":
        sys.stdout.flush()
        yield _TextWriter(_print, ".csv")
        sys.stdout.flush()
        return
    suffix, zipped = check_table_name(target)
    with atomic_path(target) as path:
        if suffix in (".xlsx", ".parquet"):
            with (_sheet_writer if suffix == ".xlsx" else _parquet_writer)(path) as write:
                yield write
        else:
            with path.open("wb") as file, _compressed(file) if zipped else nullcontext(file) as sink:
                yield _TextWriter(sink.write, suffix)


def _compressed(file: IO[bytes]) -> AbstractContextManager[Any]:
    return gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0)  # No name or time: equal rows, equal bytes.


def _print(data: bytes) -> None:
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(data)
    else:  # A notebook.
        sys.stdout.write(data.decode())


class _TextWriter:
    """Polars formats the rows and Python writes them, so that a full disk or a closed pipe is an ordinary OSError."""

    def __init__(self, write: Callable[[bytes], object], suffix: str) -> None:
        self._write, self._suffix, self._header = write, suffix, True

    def __call__(self, frame: pl.DataFrame) -> None:
        for start in range(0, max(frame.height, 1), _ROWS_AT_ONCE):
            rows, buffer = frame.slice(start, _ROWS_AT_ONCE), io.BytesIO()
            if self._suffix in (".jsonl", ".ndjson"):
                rows.write_ndjson(buffer)
            else:
                separator = "\t" if self._suffix in (".tsv", ".tab") else ","
                # A lone null would be a blank line, which readers skip.
                null = '""' if rows.width == 1 else ""
                _flat(rows).write_csv(buffer, include_header=self._header, separator=separator, null_value=null)
            self._header = False
            self._write(buffer.getvalue())


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([text_series(c.name, c) if c.dtype.is_nested() else c for c in frame])


@contextmanager
def _parquet_writer(path: Path) -> Iterator[Write]:
    """Polars cannot append to a Parquet file, so chunks wait on disk and are streamed into one at the end."""
    with tempfile.TemporaryDirectory(prefix=path.name, dir=path.parent) as folder:
        chunks: list[Path] = []

        def write(frame: pl.DataFrame) -> None:
            chunks.append(Path(folder, f"{len(chunks)}.parquet"))
            buffer = io.BytesIO()
            frame.write_parquet(buffer, row_group_size=_ROWS_AT_ONCE)
            chunks[-1].write_bytes(buffer.getbuffer())

        yield write
        if not chunks:
            write(pl.DataFrame())
        if len(chunks) == 1:
            chunks[0].replace(path)
            return
        try:
            scans = [pl.scan_parquet(chunk, glob=False, hive_partitioning=False) for chunk in chunks]
            with path.open("wb") as file:
                pl.concat(scans, how="vertical_relaxed").sink_parquet(file, row_group_size=_ROWS_AT_ONCE)
        except pl.exceptions.ComputeError as error:  # How Polars reports a full disk.
            raise OSError(f"The Parquet file could not be written: {error}") from error


@contextmanager
def _sheet_writer(path: Path) -> Iterator[Write]:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix=path.name, dir=path.parent) as folder:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet, row = book.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        as_text = book.add_format({"num_format": "@"})  # So that editing a cell does not turn it into a formula.

        def write(frame: pl.DataFrame) -> None:
            nonlocal row
            frame = _flat(frame)
            _check_fits_sheet(frame, max(row, 1))
            if not row:
                for at, column in enumerate(frame):
                    longest = max(map(len, map(cell_text, [column.name, *column.head(200)])))
                    sheet.set_column(at, at, min(longest + 2, 80))
                    sheet.write_string(0, at, column.name, book.add_format({"bold": True, "num_format": "@"}))
                row = 1
            for values in frame.iter_rows():
                for at, value in enumerate(values):
                    if type(value) in (int, float) and abs(value) < 1e15:
                        sheet.write_number(row, at, value)
                    else:
                        sheet.write_string(row, at, cell_text(value), as_text)
                row += 1

        try:
            yield write
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.row_data_fh.close()


def _check_fits_sheet(frame: pl.DataFrame, rows_above: int) -> None:
    remedy = "Write to .csv, .jsonl or .parquet instead."
    if rows_above + frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise InputError(f"An Excel sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns at most. {remedy}")
    for column in frame:
        if column.dtype == pl.String:
            # Excel counts in UTF-16, where an emoji is two characters.
            over = column.str.len_chars() + column.str.count_matches(r"[^\x00-\x{ffff}]") > _SHEET_CELL
            if over.any():
                place = f"Row {rows_above + over.arg_true()[0]} of column {column.name!r}"
                raise InputError(f"{place} is longer than the {_SHEET_CELL:,} characters of an Excel cell. {remedy}")
