"""A label sheet's record of why each row was asked, which says whether the row can give a true score."""

import numpy as np
import polars as pl

from lextally.classify.model.columns import Columns
from lextally.io.columns.labels import rejected_rows
from lextally.io.tables.table import Table

ASKED = "asked"  # This column holds one of the three words below, or nothing.
RANDOM, CHOSEN, SKIPPED = "random", "chosen", "skipped"


def asked_column(table: Table | None) -> pl.Series | None:
    """Return a sheet's record, or None. A column of that name with mostly other values is the user's own."""
    if table is None or not table.has_column(ASKED) or table.resolve(ASKED) in table.unreadable:
        return None
    cells = table.labels(ASKED).str.to_lowercase()  # People type in it, so a typo must not undo the whole record.
    return cells if cells.is_in([RANDOM, CHOSEN, SKIPPED]).sum() >= (cells != "").sum() / 2 else None


def answered_rows(names: pl.Series, columns: Columns, table: Table | None) -> np.ndarray:
    """Return a mask of the rows whose labels, given in `names`, can be scored against.

    If a row may have several labels, an empty cell means that none applies. But in a label sheet it means that nobody
    has answered yet, and in an annotation tool's export it may mean that the row was rejected.
    """
    if not columns.multi_label or asked_column(table) is not None:
        return (names != "").to_numpy()
    rejected = None if table is None else rejected_rows(table, columns.label)
    return np.ones(len(names), bool) if rejected is None else ~rejected.to_numpy()
