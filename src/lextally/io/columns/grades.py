"""Reading a column of relevance grades: numbers, or names that the user lists in order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from lextally.io.names import fold
from lextally.io.tables.cells import cell_text
from lextally.io.tables.table import Table, parse_numbers
from lextally.runtime.errors import InputError, option
from lextally.runtime.wording import shorten

_LARGEST = 1e9
_EXAMPLE = "bad,fair,good"


def parse_names(grades: str | Sequence[Any] | None) -> tuple[str, ...] | None:
    """Parse the names of the grades, worst first, from a list or from one string with commas."""
    if grades is None:
        return None
    names = tuple(cell_text(name).strip() for name in (grades.split(",") if isinstance(grades, str) else grades))
    if len(names) < 2 or len(set(map(fold, names)) - {""}) < len(names):
        raise InputError(
            f"{option('grades')} needs two or more different names, worst first, as in {_EXAMPLE}; not {grades!r}."
        )
    return names


def grade_labels(cells: pl.Series, names: Sequence[str] | None) -> pl.Series:
    """Give each grade one spelling: `2`, `2.0` and `2,0` are one, as are `Good` and `good`. Other cells stay."""
    if names:
        spellings = {fold(name): name for name in names}
        return cells.replace({cell: spellings.get(fold(cell), cell) for cell in ["", *cells.unique()]})
    return parse_numbers(cells).cast(pl.String).str.strip_suffix(".0").fill_null(cells)


def read_grades(table: Table, column: str, names: Sequence[str] | None) -> np.ndarray:
    """Read grades as numbers, with names counted from 1.

    An empty cell is NaN, and any other that is no grade is refused.
    """
    if names is None:
        return _read_numbers(table, column)
    cells = grade_labels(table.labels(column), names)
    if len(wrong := (~cells.is_in([*names, ""])).arg_true()):
        raise InputError(
            f"On {table.place(wrong[0])}, {cells.name} is {shorten(cells[wrong[0]])!r}, "
            f"which is not one of the grades: {', '.join(names)}."
        )
    numbers = {name: float(number) for number, name in enumerate(names, 1)}
    return cells.replace_strict(numbers, default=np.nan, return_dtype=pl.Float64).to_numpy(writable=True)


def _read_numbers(table: Table, column: str) -> np.ndarray:
    try:
        grades = table.numbers(column, allow_empty=True)
    except InputError as error:
        if table.labels(column).str.contains(r"^\p{L}").sum() > len(table) / 2:
            raise InputError(
                f"{error} To train on named grades, list them, worst first: {option('grades', _EXAMPLE)}"
            ) from None
        raise
    if len(huge := np.flatnonzero(np.abs(grades) > _LARGEST)):
        raise InputError(f"On {table.place(huge[0])}, {column} is {grades[huge[0]]:g}, too large for a grade.")
    return grades
