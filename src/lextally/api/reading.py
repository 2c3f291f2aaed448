"""`lt.read`."""

from pathlib import Path

import polars as pl

from lextally.io.reading import Reading, read_table


def read(
    source: str | Path,
    *,
    encoding: str | None = None,
    no_header: bool = False,
    sample: float | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Read a table, a text file or a folder per class as the commands do. Every cell is text, and none is null."""
    return read_table(source, Reading(encoding, no_header, sample, seed)).frame
