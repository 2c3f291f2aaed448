"""A label sheet's record of why each row was asked, which says whether the row can give a true score."""

import polars as pl

from lextally.io.tables.table import Table

ASKED = "asked"  # The sheet's column, which holds one of the three words below, or nothing.
RANDOM, CHOSEN, SKIPPED = "random", "chosen", "skipped"


def asked_column(table: Table | None) -> pl.Series | None:
    """A sheet's record of why each row was asked. A column of that name with mostly other values is the user's own."""
    if table is None or not table.has_column(ASKED) or table.resolve(ASKED) in table.unreadable:
        return None
    cells = table.labels(ASKED).str.to_lowercase()  # People type in it, so a slip must not undo the whole record.
    return cells if cells.is_in([RANDOM, CHOSEN, SKIPPED]).sum() >= (cells != "").sum() / 2 else None
