"""Formats with one row to a line: plain text and JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from lextally.io.cells import check_keys, records_frame
from lextally.io.stream import LineStream
from lextally.io.table import Table
from lextally.runtime.errors import InputError


def _split(stream: LineStream, block: bytes) -> pl.Series:
    try:
        # A line in front, or Polars would take a text such as `x^2` for the start of a zlib stream.
        return pl.read_lines(b"-\n" + block, name="text").to_series().slice(1)
    except pl.exceptions.PolarsError:
        stream.decode(block)
        raise


def plain_tables(stream: LineStream, chunk_bytes: int) -> Iterator[Table]:
    """Every line is a row, blank lines too, so that predictions line up with the file."""
    yield Table(pl.DataFrame(schema={"text": pl.String}), stream.name, np.arange(0), "line")
    while block := stream.peek(chunk_bytes):
        texts = _split(stream, block)
        table = Table(texts.to_frame(), stream.name, stream.line + np.arange(len(texts)), "line")
        stream.skip(len(block), len(texts))
        yield table


def starts_with_record(head: bytes) -> bool:
    try:
        return isinstance(json.loads(head.lstrip().partition(b"\n")[0].decode(errors="replace")), dict)
    except (ValueError, RecursionError):
        return False


class JsonLinesParser:
    """Every chunk has the keys of the file's first lines, then any that have turned up since."""

    def __init__(self, stream: LineStream, head: bytes) -> None:
        self.names = records_frame([{key: None for record in _records(stream, head)[0] for key in record}]).columns

    def tables(self, stream: LineStream, chunk_bytes: int) -> Iterator[Table]:
        yield Table(pl.DataFrame(schema=dict.fromkeys(self.names, pl.String)), stream.name, np.arange(0), "line")
        while block := stream.peek(chunk_bytes):
            table = self._table(stream, block)
            stream.skip(len(block), block.count(b"\n"))
            yield table

    def _table(self, stream: LineStream, block: bytes) -> Table:
        records, lines = _records(stream, block)
        frame = records_frame(records)
        found = {column.name: column for column in frame}
        self.names = list(dict.fromkeys([*self.names, *found]))
        check_keys(len(self.names))
        empty = pl.repeat("", len(lines), dtype=pl.String, eager=True)
        frame = pl.DataFrame({name: found.get(name, empty) for name in self.names})
        return Table(frame, stream.name, stream.line + lines[: frame.height], "line")


def _records(stream: LineStream, block: bytes) -> tuple[list[Any], np.ndarray]:
    """The objects of a block, and the line of each within it."""
    texts = _split(stream, block)
    filled = texts.str.contains(r"[^\s\x1a]")
    lines = filled.arg_true().to_numpy().astype(np.int64)
    return [_record(text, stream, line) for text, line in zip(texts.filter(filled), lines.tolist(), strict=True)], lines


def _record(text: str, stream: LineStream, line: int) -> Any:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        problem = f"is not valid JSON ({getattr(error, 'msg', 'too large or too deep')})"
    else:
        if isinstance(record, dict):
            return record
        problem = "is not a JSON object"
    raise InputError(f'The text on {stream.place(line)} {problem}. JSON Lines has one {{"name": value}} on each line.')
