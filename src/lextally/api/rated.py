"""Grades and weights as the library takes them: in any container, beside a table of pairs."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lextally.io.containers import as_table, as_texts
from lextally.io.tables.table import Table
from lextally.io.writing import with_columns
from lextally.runtime.errors import InputError

_TRUTHS = {"false": "0", "true": "1", "": ""}


def attach_column(table: Table, name: str, values: Any) -> tuple[Table, str | None]:
    """Add the values to the table as a column, and return its name too. A string already names a column."""
    if values is None or isinstance(values, str):
        return table, values
    own_name = getattr(values, "name", None)
    if str(getattr(values, "dtype", "")).lower() in ("bool", "boolean"):
        values = np.asarray(as_table({name: values}).column(name).replace_strict(_TRUTHS))
    column = as_table({name: as_texts(values)})
    if len(column) != len(table):
        raise InputError(f"There are {len(table):,} rows but {len(column):,} {name}s.")
    if name == "grade" and own_name in table.columns and table.column(own_name).equals(column.column(name)):
        return table, own_name  # They came from the table, whose column must not pass for text.
    frame = with_columns(table, {name: column.column(name)})
    return replace(table, frame=frame), frame.columns[-1]


def ordered_names(y: Any) -> list[str] | None:
    """Return the names of an ordered pandas category or a Polars enum."""
    dtype = getattr(y, "dtype", None)
    ordered = getattr(dtype, "ordered", isinstance(dtype, pl.Enum))
    names = list(getattr(dtype, "categories", ())) if ordered else []
    return names if any(isinstance(name, str) for name in names) else None
