"""A table of text cells that knows where each row came from, and ways to make one from data in memory."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lextally.io.cells import cell_text, distinct_names, records_frame, text_frame, text_series
from lextally.io.names import fold
from lextally.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Table:
    """Every column of `frame` is String, and a missing value is the empty string."""

    frame: pl.DataFrame
    name: str = "the data"
    lines: np.ndarray | None = None  # Where each row starts in the source. None: row i is number i + 1.
    unit: str = "row"

    def __len__(self) -> int:
        return self.frame.height

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def list_columns(self) -> str:
        """The names, for a message."""
        more = f" and {len(self.columns) - 30:,} more" if len(self.columns) > 30 else ""
        return ", ".join(excerpt(name) for name in self.columns[:30]) + more

    def resolve(self, name: str) -> str:
        """The real name of a column, given without regard to case or outer spaces."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if fold(column) == fold(str(name))]
        if len(matches) != 1:
            problem = "several columns like" if matches else "no column"
            raise InputError(f"{self.name} has {problem} {name!r}. Its columns are: {self.list_columns()}.")
        return matches[0]

    def column(self, name: str) -> pl.Series:
        return self.frame.get_column(self.resolve(name))

    def labels(self, name: str) -> pl.Series:
        """A column of labels, groups or categories, in which outer spaces mean nothing."""
        return self.column(name).str.strip_chars()

    def numbers(self, name: str, *, allow_empty: bool = False) -> np.ndarray:
        """A column of finite numbers, with a decimal point or comma. An empty cell is NaN if allowed."""
        cells = self.labels(name)
        values = cells.str.replace(",", ".", literal=True).str.replace("−", "-").cast(pl.Float64, strict=False)
        wrong = ~values.is_finite().fill_null(False) & ((cells != "") | (not allow_empty))
        if wrong.any():
            row = wrong.arg_true()[0]
            found = repr(excerpt(cells[row])) if cells[row] else "empty"
            raise InputError(f"On {self.place(row)}, {cells.name} is {found}, which is not a number.")
        # 1,250 may be one and a quarter or over a thousand, unless another cell shows what the comma means.
        unclear = cells.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")
        if unclear.any() and unclear.sum() == cells.str.contains(",", literal=True).sum():
            row = unclear.arg_true()[0]
            raise InputError(
                f"On {self.place(row)}, {cells.name} is {cells[row]!r}, where the comma may mark decimals or "
                "thousands. Write it with a decimal point, or without the comma."
            )
        return values.to_numpy(writable=True)

    def place(self, row: int) -> str:
        return f"{self.unit} {row + 1 if self.lines is None else self.lines[row]} of {self.name}"

    def take(self, rows: Sequence[int] | np.ndarray | pl.Series | slice) -> "Table":
        """The rows with these numbers, or those where a mask is true."""
        positions = np.arange(len(self))
        chosen = positions[rows] if isinstance(rows, slice) else positions[np.asarray(rows) if len(rows) else []]
        return replace(self, frame=self.frame[chosen], lines=chosen + 1 if self.lines is None else self.lines[chosen])


def excerpt(text: str) -> str:
    return text if len(text) <= 40 else text[:39] + "…"


def as_table(data: Any) -> Table:
    """Take a pandas, Polars or Arrow table, a dict of columns, a list of dicts, a list of texts, or a path."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        from lextally.io.reading import read_table

        return read_table(os.fspath(data))
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return Table(text_frame(data))
    if (columns := named_columns(data)) is None:
        if not isinstance(data, pl.Series) and not hasattr(data, "dtype") and not hasattr(data, "type"):
            data = _as_list(data)
            if data and all(isinstance(item, Mapping) for item in data):
                return Table(records_frame(data))
        columns = [("text", data)]
    names = distinct_names(str(name) for name, _ in columns)
    series = [text_series(name, _values(values)) for name, (_, values) in zip(names, columns, strict=True)]
    if len({len(column) for column in series}) > 1:
        raise InputError(f"The columns differ in length: {', '.join(f'{c.name} has {len(c):,}' for c in series)}.")
    return Table(pl.DataFrame(series))


def as_texts(data: Any) -> list[str] | pl.Series:
    """One column of texts from any container. None and NaN are empty, and a list of str is returned as it is."""
    if (columns := named_columns(data)) is not None:
        if len(columns) != 1:
            raise InputError(f"Expected one column of texts, not a table of {len(columns)}. Pass just that column.")
        data = columns[0][1]
    values = _values(data)
    if isinstance(values, pl.Series):
        return text_series(values.name, values)
    return values if set(map(type, values)) <= {str} else [str(cell_text(value)) for value in values]


def named_columns(data: Any) -> list[tuple[Any, Any]] | None:
    """The named columns of anything with two dimensions; None for a single column."""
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
    if isinstance(column, pl.Series):
        return column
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
    return data if isinstance(data, list) else data.tolist() if hasattr(data, "tolist") else list(data)
