"""A table of text cells that knows where each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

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
        values = parse_numbers(cells)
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

    def row_name(self, row: int) -> str:
        """How a person finds a row in an editor or a spreadsheet: `line 12`, or `row 12`. Results show this."""
        return f"{self.unit} {row + 1 if self.lines is None else self.lines[row]}"

    def place(self, row: int) -> str:
        """The row's name with its file, for a message: `line 12 of tickets.csv`."""
        return f"{self.row_name(row)} of {self.name}"

    def take(self, rows: Sequence[int] | np.ndarray | pl.Series | slice) -> "Table":
        """The rows with these numbers, or those where a mask is true."""
        positions = np.arange(len(self))
        chosen = positions[rows] if isinstance(rows, slice) else positions[np.asarray(rows) if len(rows) else []]
        return replace(self, frame=self.frame[chosen], lines=chosen + 1 if self.lines is None else self.lines[chosen])


def parse_numbers(cells: pl.Series) -> pl.Series:
    """Numbers with a decimal point or comma, and null for any other cell."""
    return cells.str.replace(",", ".", literal=True).str.replace("−", "-").cast(pl.Float64, strict=False)


def excerpt(text: str) -> str:
    return text if len(text) <= 40 else text[:39] + "…"
