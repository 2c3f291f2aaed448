"""Where the lines of a corpus come from: files, which are read in chunks, or texts in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from lextally.io.columns import choose_text
from lextally.io.names import fold
from lextally.io.reading import Part, Reading, read_chunks, split_source
from lextally.io.table import Table

_CHUNK_BYTES = 8_000_000
_MEMORY_PER_BYTE = 40  # Of a chunk, while it is cut into tokens or into n-gram records.
_HEAD_BYTES = 1_000_000  # The text column is chosen from this much, however small a chunk is.


def chunk_size(budget: int, threads: int) -> int:
    return min(_CHUNK_BYTES, budget // (_MEMORY_PER_BYTE * threads))


def text_columns(table: Table, text: Sequence[str] | None, usual: Sequence[str]) -> list[str]:
    """Those that were asked for, or else those that a model was trained on. Plain text has only the one."""
    if table.columns == ["text"]:
        return table.columns
    return choose_text(table, text or (usual if {*map(fold, usual)} <= {*map(fold, table.columns)} else None))


def table_lines(table: Table, columns: Sequence[str]) -> pl.Series:
    """Every line of every text cell, row by row."""
    cells = (
        table.frame.select(pl.concat_str(columns, separator="\n")).to_series()
        if columns[1:]
        else table.column(columns[0])
    )
    return cells.str.split("\n").explode().fill_null("") if cells.str.contains("\n", literal=True).any() else cells


def _cut(lines: pl.Series, size: int) -> Iterator[pl.Series]:
    numbers = (lines.str.len_bytes().to_numpy() + 1).cumsum(dtype=np.int64) // size
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    return (lines[start:stop] for start, stop in pairwise([*starts, len(lines)]))


@dataclass(frozen=True)
class Files:
    sources: Sequence[str]
    reading: Reading = Reading()  # noqa: RUF009
    text: Sequence[str] | None = None
    usual: Sequence[str] = ()

    def chunks(self, size: int) -> Iterator[pl.Series]:
        for source in self.sources:
            columns: list[str] = []
            for table in read_chunks(source, self.reading, max(size, _HEAD_BYTES)):
                columns = columns or text_columns(table, self.text, self.usual)
                lines = table_lines(table, columns)
                yield from _cut(lines, size) if size < _HEAD_BYTES else [lines]

    def parts(self, size: int) -> Iterator[tuple[Part, list[str]]]:
        """Stretches that a worker can read by itself, each with its text columns."""
        for source in self.sources:
            columns = text_columns(next(read_chunks(source, self.reading, _HEAD_BYTES)), self.text, self.usual)
            yield from ((part, columns) for part in split_source(source, self.reading, size))


@dataclass(frozen=True)
class Texts:
    lines: pl.Series
    text: Sequence[str] | None = None  # The columns that they came from.

    def chunks(self, size: int) -> Iterator[pl.Series]:
        return _cut(self.lines, size)


Source = Files | Texts
