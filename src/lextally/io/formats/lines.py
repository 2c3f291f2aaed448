"""Formats with one text to a line: plain text, and fastText's labelled lines."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from lextally.io.formats.stream import LineStream
from lextally.io.tables.cells import LIST_SEPARATOR
from lextally.io.tables.table import Table

_PREFIX = "__label__"
_LABEL = rf"(?:^|\s+){_PREFIX}\S+"


def split_lines(stream: LineStream, block: bytes) -> pl.Series:
    try:
        # We add a line in front, or Polars would take a text such as `x^2` for the start of a zlib stream.
        return pl.read_lines(b"-\n" + block, name="text").to_series().slice(1)
    except pl.exceptions.PolarsError:
        stream.decode(block)
        raise


def plain_tables(stream: LineStream, chunk_bytes: int) -> Iterator[Table]:
    """Read every line as a row, blank lines too, so that predictions line up with the file."""
    yield Table(pl.DataFrame(schema={"text": pl.String}), stream.name, np.arange(0), "line")
    while block := stream.peek(chunk_bytes):
        texts = split_lines(stream, block)
        table = Table(texts.to_frame(), stream.name, stream.line + np.arange(len(texts)), "line")
        stream.skip(len(block), len(texts))
        yield table


def is_fasttext(head: bytes) -> bool:
    """Tell whether most lines hold a label, including the first, which in a table would be the header."""
    if _PREFIX.encode() not in head:
        return False
    labelled = [bool(re.search(_LABEL.encode(), line)) for line in head.splitlines() if line.strip()]
    return labelled[0] and sum(labelled) > len(labelled) / 2


def fasttext_tables(stream: LineStream, chunk_bytes: int) -> Iterator[Table]:
    """Read the columns `text` and `label`. A word that starts with `__label__` is a label, wherever it stands."""
    for table in plain_tables(stream, chunk_bytes):
        lines = table.column("text")
        names = pl.element().str.strip_chars().str.strip_prefix(_PREFIX)
        labels = lines.str.extract_all(_LABEL).list.eval(names)
        columns = {"text": lines.str.replace_all(_LABEL, "").str.strip_chars(), "label": labels}
        frame = pl.DataFrame(columns | {"label": labels.list.join(LIST_SEPARATOR)})
        yield Table(frame, table.name, table.lines, table.unit, typed={"label": labels})
