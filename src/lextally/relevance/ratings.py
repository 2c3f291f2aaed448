"""A table of rated pairs: which columns hold what, and each row's grade and weight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lextally.io.columns import choose_text
from lextally.io.names import ID_NAMES, TEXT_NAMES, name_words
from lextally.io.table import Table
from lextally.relevance.scale import Scale, parse_names, read_grades, refuse_lone_strays
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

_NAMES = {
    "query": {"query", "queries", "search", "keyword", "keywords"},
    "grade": {"grade", "relevance", "rating", "score", "label", "judgment", "judgement"},
    "position": {"position", "rank", "pos"},
    "text": {"name", "brand"}.union(*TEXT_NAMES),
}
_BY_PRODUCTS = ID_NAMES | {"variance", "var", "std", "weight", "count"}


def _hinted(table: Table, role: str, taken: Sequence[str | None]) -> list[str]:
    words = {name: name_words(name) for name in table.columns if name not in taken}
    return [name for name, parts in words.items() if _NAMES[role] & {*parts} and _BY_PRODUCTS.isdisjoint(parts[-1:])]


def choose_column(table: Table, role: str, given: str | None, taken: Sequence[str | None] = ()) -> str:
    """The real name of the given column, or else the one whose name makes its role plain."""
    if given:
        return table.resolve(given)
    found = _hinted(table, role, taken)
    found = [name for name in found if name_words(name) == [role]] or found
    if len(found) != 1:
        doubt = f"could be {' or '.join(found[:5])}" if found else "is not plain to see"
        raise InputError(
            f"The {role} column of {table.name} {doubt}. Name it with --{role}. "
            f"The columns are: {table.list_columns()}."
        )
    notice(f"Using column {found[0]!r} as the {role}.")
    return found[0]


@dataclass(frozen=True)
class Columns:
    query: str
    text: tuple[str, ...]
    grade: str | None = None

    @classmethod
    def choose(
        cls, table: Table, query: str | None, text: Sequence[str] | str | None, taken: Sequence[str | None] = ()
    ) -> "Columns":
        """The query and text columns. `taken` are the real names of those with another job, such as the grade."""
        fields = choose_text(table, text) if text else []
        query = choose_column(table, "query", query, [*taken, *fields])
        if not fields and (fields := _hinted(table, "text", [*taken, query])):
            notice(f"Using {' and '.join(map(repr, fields))} as the text.")
        fields = fields or choose_text(table, None, [*taken, query])
        named = [*taken, query, *fields]
        if twice := [name for name in named if named.count(name) > 1]:
            raise InputError(f"The column {twice[0]!r} was given two jobs. Name a different column for each.")
        return cls(query, tuple(fields))


def _not_negative(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column)
    if len(wrong := np.flatnonzero(values < 0)):
        raise InputError(f"On {table.place(wrong[0])}, {table.resolve(column)} is {values[wrong[0]]:g}, below 0.")
    return values


@dataclass(frozen=True, eq=False)
class Ratings:
    table: Table
    columns: Columns
    grades: np.ndarray
    weights: np.ndarray  # Above 0, with a mean of 1.
    scale: Scale

    @classmethod
    def of(
        cls,
        table: Table,
        query: str | None = None,
        text: Sequence[str] | str | None = None,
        grade: str | None = None,
        names: str | Sequence[Any] | None = None,
        weight: str | None = None,
        variance: str | None = None,
    ) -> "Ratings":
        """`names` are those of the grades, worst first. The other arguments name columns."""
        others = [table.resolve(name) for name in (weight, variance) if name]
        named = [table.resolve(name) for name in [query, *(choose_text(table, text) if text else [])] if name]
        grade, names = choose_column(table, "grade", grade, others + named), parse_names(names)
        columns = replace(Columns.choose(table, query, text, [grade, *others]), grade=grade)
        grades = read_grades(table, grade, names)
        if (unrated := np.isnan(grades)).all():
            raise InputError(f"{table.name} has no row with a grade.")
        if unrated.any():
            notice(
                f"Rows without a grade are left out: {unrated.sum():,}, the first on {table.place(unrated.argmax())}."
            )
            table, grades = table.take(~unrated), grades[~unrated]
        weights = np.ones(len(table)) if weight is None else _not_negative(table, weight)
        if not weights.any():
            raise InputError("Every row has a weight of 0.")
        if not weights.all():
            notice(f"Rows with a weight of 0 are left out: {np.count_nonzero(weights == 0):,}.")
            table, grades, weights = table.take(weights > 0), grades[weights > 0], weights[weights > 0]
        if names is None:
            refuse_lone_strays(table, grades)
        scale, weights = Scale.of(grades, names), weights / weights.max()
        if variance is not None:  # A rating on which the raters differed counts for less.
            weights = weights / (1 + _not_negative(table, variance) / grades.var())
        return cls(table, columns, grades, (weights / weights.mean()).clip(1e-9), scale)

    def take(self, rows: np.ndarray) -> "Ratings":
        return Ratings(self.table.take(rows), self.columns, self.grades[rows], self.weights[rows], self.scale)
