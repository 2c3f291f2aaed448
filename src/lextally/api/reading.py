"""Reading a file into a Polars table, as `lt.read`."""

import polars as pl

from lextally.io.columns.choosing import suggests
from lextally.io.names import USUAL_NAMES
from lextally.io.reading import Reading, Sources, read_table
from lextally.runtime.notices import notice


def read(
    source: Sources,
    *,
    encoding: str | None = None,
    no_header: bool = False,
    separator: str | None = None,
    sheet: str | None = None,
    sample: float | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Read a table, a text file or a folder as the commands do. Every cell is text, and none is null.

    Parameters
    ----------
    source : path or list of paths
        A file or a folder, or several whose tables have the same columns.
    encoding : str, optional
        The encoding of text that is not UTF-8 and has no byte-order mark.
    no_header : bool, default False
        If true, the first row is data, and the columns are named 1, 2 and so on.
    separator : str, optional
        The sign between columns. By default it is detected.
    sheet : str, optional
        The sheet of a workbook to read. By default it is the first that holds a table.
    sample : float, optional
        The share of the rows to read, above 0 and at most 1.
    seed : int, default 0
        The seed that picks the sample.

    Returns
    -------
    polars.DataFrame
        The rows, with a String column for each column of the source.
    """
    reading = Reading(
        encoding=encoding, no_header=no_header, separator=separator, sheet=sheet, sample=sample, seed=seed
    )
    table = read_table(source, reading)
    # Pictures and hashes are left out, but a text that cannot be decoded is an error.
    binary = [name for name in table.unreadable if len(table.columns) > 1 and not suggests(name, USUAL_NAMES - {"id"})]
    for name in binary:
        notice(f"{table.unreadable[name]} It is left out.")
    return pl.DataFrame([table.column(name) for name in table.columns if name not in binary])
