"""The lines of a corpus come from files, which are read in chunks, or from texts in memory.

Either gives its text without its layout, in chunks of about as many bytes as are asked for.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from lextally.io.columns.choosing import choose_text
from lextally.io.names import fold
from lextally.io.reading import Part, Reading, drawn, read_chunks, split_source
from lextally.io.tables.table import Table
from lextally.nextword.data.layout import LineLayout
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice

Rows = TypeVar("Rows", Table, pl.Series)

_CHUNK_BYTES = 8_000_000
_MEMORY_PER_BYTE = 40  # Each byte of a chunk needs this much memory while it is tokenised or counted.
_HEAD_BYTES = 1_000_000  # The text column is chosen from this much, however small a chunk is.


def chunk_size(budget: int, threads: int) -> int:
    return min(_CHUNK_BYTES, budget // (_MEMORY_PER_BYTE * threads))


def text_columns(table: Table, text: Sequence[str] | None, usual: Sequence[str]) -> list[str]:
    """Choose the columns that were asked for, or else those that a model was trained on. Plain text has only one."""
    if table.columns == ["text"]:
        return table.columns
    return choose_text(table, text or (usual if {*map(fold, usual)} <= {*map(fold, table.columns)} else None))


def joined_cells(table: Table, columns: Sequence[str]) -> pl.Series:
    """Join each row's text cells, with a line break between them."""
    if len(columns) == 1:
        return table.column(columns[0])
    return table.frame.select(pl.concat_str(columns, separator="\n")).to_series()


def table_lines(table: Table, columns: Sequence[str]) -> pl.Series:
    """Give every line of every text cell, row by row."""
    cells = joined_cells(table, columns)
    return cells.str.split("\n").explode().fill_null("") if cells.str.contains("\n", literal=True).any() else cells


def _in_chunks(lines: pl.Series, size: int) -> Iterator[pl.Series]:
    numbers = (lines.str.len_bytes().to_numpy() + 1).cumsum(dtype=np.int64) // size
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    return (lines[start:stop] for start, stop in pairwise([*starts, len(lines)]))


def _find_layout(lines: pl.Series, told: set[str]) -> LineLayout:
    """`told` holds the rules that have had their notice, so that many like files give only one."""
    layout = LineLayout.of(lines)
    for rule, message in layout.notices.items():
        if rule not in told:
            told.add(rule)
            notice(message)
    return layout


def _sampled(chunks: Iterable[Rows], reading: Reading, first_row: int) -> Iterator[Rows]:
    for rows in chunks:
        if reading.sample is None:
            yield rows
        else:
            chosen = drawn(first_row, len(rows), reading)
            yield rows.take(chosen) if isinstance(rows, Table) else rows.filter(chosen)
        first_row += len(rows)


@dataclass(frozen=True)
class FilePart:
    """A worker can read this part of a file by itself, given what the file's first rows showed."""

    part: Part
    columns: list[str]
    layout: LineLayout

    def chunks(self, size: int) -> Iterator[pl.Series]:
        every_row = replace(self.part, reading=replace(self.part.reading, sample=None))
        return self.lines_of(every_row.read_chunks(size))

    def lines_of(self, tables: Iterable[Table]) -> Iterator[pl.Series]:
        """`tables` hold every row. A sample of wrapped text is drawn from its paragraphs, once they are whole."""
        reading, first_row = self.part.reading, self.part.first_row
        if not self.layout.width:
            tables = _sampled(tables, reading, first_row)
        chunks = self.layout.text_of(table_lines(table, self.columns) for table in tables)
        return _sampled(chunks, reading, first_row) if self.layout.width else chunks


@dataclass(frozen=True)
class Files:
    sources: Sequence[str]
    reading: Reading = Reading()  # noqa: RUF009
    text: Sequence[str] | None = None
    usual: Sequence[str] = ()  # These text columns are taken if none are given and a file has them.
    strict: bool = False  # If this is true, a `text` that applies to none of the files is refused.

    def _opened(self, size: int) -> Iterator[tuple[FilePart, Iterator[Table]]]:
        """Yield each file with its tables. A file is opened only once, as it may be standard input."""
        told: set[str] = set()
        plain = 0
        for source in self.sources:
            tables = read_chunks(source, replace(self.reading, sample=None), max(size, _HEAD_BYTES))
            head = next(tables)
            columns = text_columns(head, self.text, self.usual)
            if head.columns == ["text"] and any(fold(name) != "text" for name in self.text or ()):
                plain += 1
                if self.strict and plain == len(self.sources):
                    raise InputError(f"{option('text')} names a column, and {head.name} is plain text. Leave it out.")
                notice(f"{option('text')} does not apply to {head.name}, which is plain text.")
            layout = _find_layout(table_lines(head, columns), told)
            yield FilePart(Part(source, self.reading), columns, layout), chain([head], tables)

    def chunks(self, size: int) -> Iterator[pl.Series]:
        for file, tables in self._opened(size):
            for lines in file.lines_of(tables):
                if len(lines):
                    yield from _in_chunks(lines, size) if size < _HEAD_BYTES else [lines]

    def parts(self, size: int) -> Iterator[FilePart]:
        for file, _ in self._opened(_HEAD_BYTES):
            part_bytes = sys.maxsize if file.layout.width else size  # A split might fall inside a paragraph.
            yield from (replace(file, part=part) for part in split_source(file.part.source, self.reading, part_bytes))


@dataclass(frozen=True)
class Texts:
    lines: pl.Series
    text: Sequence[str] | None = None  # The lines came from these columns.

    def chunks(self, size: int) -> Iterator[pl.Series]:
        return _find_layout(self.lines, set()).text_of(_in_chunks(self.lines, size))


Source = Files | Texts
