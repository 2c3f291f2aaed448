"""Tables and columns from the containers that the library takes: lists, NumPy, pandas, Polars, Arrow, or a path."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from lextally.io.columns.nested import with_nested_fields
from lextally.io.reading import read_table
from lextally.io.tables.cells import cell_text, distinct_names, record_columns, text_series
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError


def as_table(data: Any) -> Table:
    """Take a pandas, Polars or Arrow table, a dict of columns, a list of dicts, a list of texts, or a path."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(os.fspath(data))
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    columns = named_columns(data)
    if columns is None:
        if not isinstance(data, pl.Series) and not hasattr(data, "dtype") and not hasattr(data, "type"):
            data = _as_list(data)
        is_records = isinstance(data, list) and data and all(isinstance(item, Mapping) for item in data)
        columns = list(record_columns(data).items()) if is_records else [("text", data)]
    names = distinct_names(str(name) for name, _ in columns)
    values = {name: _values(column) for name, (_, column) in zip(names, columns, strict=True)}
    if len(set(map(len, values.values()))) > 1:
        lengths = ", ".join(f"{name} has {len(column):,}" for name, column in values.items())
        raise InputError(f"The columns differ in length: {lengths}.")
    return next(with_nested_fields([Table.of_texts(values)]))


def as_texts(data: Any) -> list[str] | pl.Series:
    """Take one column of texts from any container. None and NaN are empty, and a list of str is returned as it is."""
    if not isinstance(data, list) and (columns := named_columns(data)) is not None:
        if len(columns) != 1:
            raise InputError(f"Expected one column of texts, not a table of {len(columns)}. Pass just that column.")
        data = columns[0][1]
    values = _values(data)
    if isinstance(values, pl.Series):
        return text_series(values.name, values)
    return values if set(map(type, values)) <= {str} else [str(cell_text(value)) for value in values]


def named_columns(data: Any) -> list[tuple[Any, Any]] | None:
    """List the named columns of anything with two dimensions. A single column gives None."""
    if isinstance(data, Table):
        data = data.frame
    if isinstance(data, pl.DataFrame):
        return [(column.name, column) for column in data]
    if isinstance(data, Mapping) or (hasattr(data, "iloc") and data.ndim == 2):
        return list(data.items())
    if hasattr(data, "column_names") and hasattr(data, "columns"):
        return list(zip(data.column_names, data.columns, strict=True))
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return list(enumerate(np.asarray(data).T, 1))
    if hasattr(data, "tocsr"):
        raise InputError("Expected texts, not a sparse matrix. Pass the texts themselves.")
    return None


def _values(column: Any) -> list[Any] | pl.Series:
    """Columns that already lie in Arrow's layout are shared with Polars; others become Python values."""
    if isinstance(column, list | pl.Series):
        return column
    if "decimal256" in str(getattr(column, "type", "")):  # Polars has no decimal so wide.
        return list(column.to_pylist())
    if hasattr(column, "to_pylist") or getattr(getattr(column, "dtype", None), "storage", None) == "pyarrow":
        return pl.Series(column)
    if isinstance(getattr(column, "dtype", None), np.dtype) and column.dtype.kind in "biuf" and column.ndim == 1:
        return pl.Series(np.asarray(column))
    return _as_list(column)


def _as_list(data: Any) -> list[Any]:
    if isinstance(data, str | bytes):
        raise InputError("Expected several texts, not a single string. Put it in a list.")
    if not isinstance(data, Iterable):
        raise InputError(f"Expected a list or a column of texts, not {type(data).__name__}.")
    return data.tolist() if hasattr(data, "tolist") else list(data)
