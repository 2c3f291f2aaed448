"""Formats whose cells have types: Parquet and Excel workbooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from lextally.io.cells import distinct_names, text_frame
from lextally.io.layout import HEAD_ROWS, find_header
from lextally.io.table import Table
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

_COVER_ROWS = 5


@contextmanager
def _parquet(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} is damaged or is not a Parquet file ({str(error).splitlines()[0]}).") from None


def parquet_spans(path: Path, size: int, start: int = 0, stop: int | None = None) -> list[tuple[int, int]]:
    """Runs of rows that hold about `size` bytes each, judging by the file's size and by its first rows."""
    with _parquet(path) as scan:
        rows = scan.select(pl.len()).collect().item()
        head = scan.head(HEAD_ROWS).collect()
    row_bytes = max(path.stat().st_size / max(rows, 1), head.estimated_size() / max(head.height, 1), 1)
    step, stop = max(int(size / row_bytes), 1), rows if stop is None else stop
    return [(first, min(first + step, stop)) for first in range(start, stop, step)] or [(start, start)]


def parquet_table(path: Path, start: int, stop: int) -> Table:
    with _parquet(path) as scan:  # Polars reads only the row groups that the slice touches.
        frame = text_frame(scan.slice(start, stop - start).collect())
    return Table(frame, str(path), np.arange(start, stop) + 1)


def workbook_table(path: Path, no_header: bool) -> Table:
    """The first visible sheet that holds a table rather than a cover note, or else the first that holds anything."""
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names)
        sheet = None
        for other in sheets:
            if other.visible == "visible" and other.height and other.width:
                if other.height > _COVER_ROWS or (other.height > 2 and other.width > 1):
                    sheet = other
                    break
                sheet = sheet or other
        if sheet is None:
            raise InputError(f"{path} is empty.")
        frame = sheet.to_polars()
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} is damaged or is not an Excel workbook ({str(error).splitlines()[0]}).") from None
    if len(book.sheet_names) > 1:
        notice(f"{path} has {len(book.sheet_names)} sheets. Reading {sheet.name!r}.")
    frame = frame.fill_null("")
    header = find_header([list(row) for row in frame.head(HEAD_ROWS).rows()], no_header)
    header.announce(str(path))
    frame = frame.slice(header.skip)
    filled = frame.select(pl.all().str.contains(r"\S"))
    # A sheet has no stray separators, so cells to the right of the header are a column without a name.
    extra = [at for at in range(len(header.names), frame.width) if filled.to_series(at).any()]
    frame = frame[:, [*range(len(header.names)), *extra]]
    frame.columns = distinct_names([*header.names, *(str(at + 1) for at in extra)])
    table = Table(frame, str(path), header.skip + 1 + np.arange(frame.height))
    return table.take(filled.select(pl.any_horizontal(pl.all())).to_series())
