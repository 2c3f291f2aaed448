"""Reading any source as tables of text: whole, in chunks, or in parts for a cluster. All three give the same rows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from lextally.io.delimited import DelimitedParser
from lextally.io.folder import folder_tables
from lextally.io.layout import Layout, find_layout
from lextally.io.lines import JsonLinesParser, plain_tables, starts_with_record
from lextally.io.names import format_suffix
from lextally.io.stream import MAX_CELL_BYTES, LineStream, too_long
from lextally.io.table import Table
from lextally.io.typed import parquet_spans, parquet_table, workbook_table
from lextally.runtime.errors import InputError

_HEAD_BYTES = 1 << 16
_BLOCK_BYTES = 8_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

Parser = Callable[[LineStream, int], Iterator[Table]]


@dataclass(frozen=True)
class Reading:
    encoding: str | None = None
    no_header: bool = False
    sample: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.sample is not None and not 0 < self.sample <= 1:
            raise InputError(f"--sample is a share above 0 and at most 1, such as 0.01, not {self.sample}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding} is unknown. Try cp1252, latin-1 or utf-16.") from None


_PLAIN = Reading()


@dataclass(frozen=True)
class Part:
    """A source, or a stretch of one, that a worker can read by itself."""

    source: str
    reading: Reading
    span: tuple[int, int] | None = None  # Bytes of a text file, or rows of a Parquet file.
    first_row: int = 0
    first_line: int | None = 1  # None where the file was cut without counting its lines.

    def read_chunks(self, chunk_bytes: int = 32_000_000) -> Iterator[Table]:
        """Tables of about `chunk_bytes` of the source each. None is empty, unless it is the only one."""
        row, any_rows = self.first_row, False
        for table in self._tables(max(chunk_bytes, 1)):
            _check_cells(table)
            kept = table if self.reading.sample is None else table.take(drawn(row, len(table), self.reading))
            row += len(table)
            if len(kept):
                any_rows = True
                yield kept
        if not any_rows:
            yield kept

    def _tables(self, chunk_bytes: int) -> Iterator[Table]:
        """At least one table, so that a source without rows still has columns."""
        path, suffix = Path(self.source), format_suffix(self.source)
        if self.source != "-" and not (self.source and path.exists()):
            raise InputError(f"{self.source or 'The file'} does not exist. Check the name and the folder.")
        if self.source != "-" and path.is_dir():
            yield from folder_tables(path, self.reading.encoding, chunk_bytes)
        elif suffix == ".parquet":
            for start, stop in parquet_spans(path, chunk_bytes, *self.span or ()):
                yield parquet_table(path, start, stop)
        elif suffix in _WORKBOOKS:
            yield workbook_table(path, self.reading.no_header)
        else:
            with _open_text(self.source, self.reading, quiet=self.span is not None) as (stream, parse):
                if self.span:
                    stream.restrict(*self.span, self.first_line or 1)
                    if self.first_line is None:
                        stream.name += f" (counting from byte {self.span[0]:,})"
                yield from parse(stream, chunk_bytes)


def read_chunks(source: str | Path, reading: Reading = _PLAIN, chunk_bytes: int = 32_000_000) -> Iterator[Table]:
    return Part(str(source), reading).read_chunks(chunk_bytes)


def read_table(source: str | Path, reading: Reading = _PLAIN) -> Table:
    chunks = list(read_chunks(source, reading, _BLOCK_BYTES))
    if len(chunks) == 1:
        return chunks[0]
    frame = pl.concat([chunk.frame for chunk in chunks], how="diagonal", rechunk=True).fill_null("")
    return replace(chunks[0], frame=frame, lines=np.concatenate([np.asarray(chunk.lines) for chunk in chunks]))


def split_source(source: str | Path, reading: Reading, part_bytes: int) -> list[Part]:
    """Cut a source into parts of about `part_bytes`. One that can only be read from its start stays whole."""
    path, suffix = Path(source).absolute(), format_suffix(source)
    whole = Part("-" if str(source) == "-" else str(path), reading)
    if whole.source == "-" or not path.is_file() or suffix in _WORKBOOKS:
        return [whole]
    if suffix == ".parquet":
        return [replace(whole, span=span, first_row=span[0]) for span in parquet_spans(path, part_bytes)]
    if (size := path.stat().st_size) <= part_bytes:
        return [whole]
    with _open_text(whole.source, reading, quiet=False) as (stream, parse):
        if not stream.seekable:
            return [whole]
        cuts: list[tuple[int, int, int | None]] = [(stream.offset, 0, stream.line)]  # Byte, row and line.
        if reading.sample is None and not isinstance(getattr(parse, "__self__", None), DelimitedParser):
            while cuts[-1][0] < size:
                stream.restrict(min(cuts[-1][0] + max(part_bytes, 1), size) - 1, size, 1)
                cuts.append((min(stream.offset + len(stream.peek(1)), size), 0, None))
        else:  # Only a pass from the start can tell a row's number, or whether a line break is inside a cell.
            row = 0
            for table in parse(stream, min(max(part_bytes, 1), _BLOCK_BYTES)):
                row += len(table)
                if stream.offset - cuts[-1][0] >= part_bytes or cuts[-1][0] < stream.offset == size:
                    cuts.append((stream.offset, row, stream.line))
    parts = [Part(whole.source, reading, (start, stop), row, line) for (start, row, line), (stop, *_) in pairwise(cuts)]
    return parts or [whole]


@contextmanager
def _open_text(source: str, reading: Reading, quiet: bool) -> Iterator[tuple[LineStream, Parser]]:
    """A stream that stands at the first row of data, and the parser for its format."""
    with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
        stream = LineStream(file, "standard input" if source == "-" else source, reading.encoding)
        head, suffix = stream.peek(_HEAD_BYTES), format_suffix(source)
        if head.count(b'"') % 2:  # It may end inside a long cell.
            head = stream.peek(8 * _HEAD_BYTES)
        stream.decode(head)
        delimited = suffix in (".csv", ".tsv", ".tab")
        records = suffix in (".jsonl", ".ndjson", ".json")
        if (delimited or records) and not head.strip() and stream.ends_within(len(head)):
            raise InputError(f"{stream.name} is empty.")
        if records or (not delimited and suffix != ".txt" and starts_with_record(head)):
            yield stream, JsonLinesParser(stream, head).tables
            return
        layout = find_layout(head, stream.ends_within(len(head)), reading.no_header, "," if suffix == ".csv" else "\t")
        if not delimited and not _plainly_a_table(layout, suffix == ".txt", reading.no_header):
            yield stream, plain_tables
            return
        if not quiet:
            layout.header.announce(stream.name)
        for _ in range(layout.skip_lines):
            stream.skip(len(stream.peek(1)), 1)
        yield stream, DelimitedParser(layout).tables


def _plainly_a_table(layout: Layout, named_txt: bool, no_header: bool) -> bool:
    """Whether a source whose name does not promise a table holds one. Prose has commas, but not so regularly."""
    header = layout.header
    if len(header.names) == 1:
        return header.usual and not header.titles and not named_txt
    if layout.regularity < 0.8:
        return False
    if header.usual or no_header:
        return True
    return not named_txt and ((layout.separator == "\t" and layout.rows > 1) or (header.found and header.sure))


def _check_cells(table: Table) -> None:
    for column in table.frame:
        if (over := column.str.len_bytes() > MAX_CELL_BYTES).any():
            raise too_long(table.place(over.arg_true()[0]))


def drawn(first_row: int, count: int, reading: Reading) -> np.ndarray:
    """Row n is in the sample if the seed's nth random number is low, so it does not matter where a chunk starts."""
    generator = np.random.PCG64(reading.seed).advance(first_row)
    return (generator.random_raw(count) >> np.uint64(11)) < (reading.sample or 1) * 2.0**53
