"""Reading a table of rated pairs: which columns hold what, and each row's grade and weight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lextally.io.columns.choosing import ROLE_WORDS, choose_column, choose_text, holds_ids, suggested_columns
from lextally.io.columns.grades import parse_names, read_grades
from lextally.io.names import TEXT_WORDS, name_words
from lextally.io.tables.table import Table
from lextally.relevance.model.pairs import PairColumns
from lextally.relevance.model.scale import Scale
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice, status

DRAWN = "drawn_negative"  # This column is "true" for an unjudged pair that was added as a negative.
_OUTLIER_SPANS = 2  # A grade is refused if it lies beyond the scale by this many times the scale's length.
_PRODUCT_WORDS = TEXT_WORDS | {"name", "brand"}
# A column such as grade_name or rater_comment gives the grade away, and new rows lack it.
_OF_THE_RATING = {*ROLE_WORDS["grade"], "rater", "judge", "annotator", "assessor"}


def choose_fields(table: Table, taken: Sequence[str | None]) -> list[str]:
    """Choose the columns whose names say that they describe the product, or else the one that plainly holds text."""
    barred = [*taken, *(name for name in table.columns if _OF_THE_RATING & {*name_words(name)})]
    if fields := [name for name in suggested_columns(table, _PRODUCT_WORDS, barred) if not holds_ids(table, name)]:
        status(f"Using {' and '.join(map(repr, fields))} as the text.")
    return fields or choose_text(table, None, barred)


def choose_pair_columns(
    table: Table,
    query: str | None,
    text: Sequence[str] | str | None,
    taken: Sequence[str | None],
    apart: Sequence[str] = (),
) -> PairColumns:
    """Choose the query and text columns, where the user has not.

    The `taken` columns have another job, such as the grade. Those `apart`, such as the group, are never guessed.
    """
    fields = choose_text(table, text) if text else []
    query = choose_column(table, "query", query, [*taken, *fields])
    fields = fields or choose_fields(table, [*taken, query, *apart])
    named = [*taken, query, *fields]
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"The column {twice[0]!r} was given two jobs. Name a different column for each.")
    return PairColumns(query, tuple(fields))


def refuse_outliers(table: Table, grades: np.ndarray, low: float, high: float) -> None:
    """Refuse a grade far off the scale, such as 44 for 4 or a row of totals, which would swamp every squared error."""
    margin = _OUTLIER_SPANS * (high - low)
    if len(outliers := np.flatnonzero((grades < low - margin) | (grades > high + margin))):
        raise InputError(
            f"The grade on {table.place(outliers[0])} is {grades[outliers[0]]:g}, far outside the scale of {low:g} to "
            f"{high:g}. Correct it, or remove the row."
        )


def human_grades(table: Table, column: str, scale: Scale) -> np.ndarray:
    """Read a table's grades on a model's scale. A row without one gets NaN."""
    grades = read_grades(table, column, scale.words)
    refuse_outliers(table, grades, scale.low, scale.high)
    return grades


@dataclass(frozen=True, kw_only=True)
class RatingColumns:
    """The user says this much about a table of ratings. The query, text and grade are guessed if they are None."""

    query: str | None = None
    text: Sequence[str] | str | None = None
    grade: str | None = None
    grades: str | Sequence[Any] | None = None  # These are the grades' names, worst first.
    weight: str | None = None
    variance: str | None = None
    apart: Sequence[str | None] = ()  # These columns decide the folds, so they are not guessed to be text.

    def weighing(self, table: Table) -> list[str]:
        """Return the table's own names for the columns that weight the rows."""
        return [table.resolve(name) for name in (self.weight, self.variance) if name]


def refuse_blank_queries(table: Table, column: str) -> None:
    """A sheet with merged cells has each query on its first row only, and the rest would pass for one query."""
    blank = (table.labels(column) == "").to_numpy()
    if blank.sum() >= len(blank) / 2 and not blank.all():
        first = table.place(int(blank.argmax()))
        raise InputError(
            f"The query is empty on {blank.sum():,} of {len(blank):,} rows, first on {first}. "
            "Write each row's query in it."
        )


def read_weights(table: Table, column: str, allow_empty: bool = False) -> np.ndarray:
    values = table.numbers(column, allow_empty=allow_empty)
    if len(wrong := np.flatnonzero(values < 0)):
        raise InputError(f"On {table.place(wrong[0])}, {table.resolve(column)} is {values[wrong[0]]:g}, below 0.")
    return values


def _read_variances(table: Table, column: str) -> np.ndarray:
    """Read how far the raters of each row differed. A row with one rater has no variance, and is given the mean."""
    variances = read_weights(table, column, allow_empty=True)
    known = variances[~np.isnan(variances)]
    return np.nan_to_num(variances, nan=known.mean() if len(known) else 0)


@dataclass(frozen=True, eq=False)
class Ratings:
    table: Table
    columns: PairColumns
    grades: np.ndarray
    weights: np.ndarray  # They are above 0, and their mean is 1.
    scale: Scale
    variance: str | None = None  # This column lowered the weights.

    @classmethod
    def of(cls, table: Table, given: RatingColumns) -> "Ratings":
        weighing, fields = given.weighing(table), choose_text(table, given.text) if given.text else []
        named = [table.resolve(name) for name in [given.query, *fields] if name]
        grade, names = choose_column(table, "grade", given.grade, weighing + named), parse_names(given.grades)
        folded_by = [table.resolve(name) for name in given.apart if name]
        columns = choose_pair_columns(table, given.query, given.text, [grade, *weighing], folded_by)
        grades = read_grades(table, grade, names)
        if (unrated := np.isnan(grades)).all():
            raise InputError(f"{table.name} has no row with a grade.")
        if unrated.any():
            first = table.place(int(unrated.argmax()))
            notice(f"Rows without a grade are left out: {unrated.sum():,}, the first on {first}.")
            table, grades = table.take(~unrated), grades[~unrated]
        refuse_blank_queries(table, columns.query)
        weights = np.ones(len(table)) if given.weight is None else read_weights(table, given.weight)
        if not weights.any():
            raise InputError("Every row has a weight of 0.")
        if not weights.all():
            notice(f"Rows with a weight of 0 are left out: {np.count_nonzero(weights == 0):,}.")
            table, grades, weights = table.take(weights > 0), grades[weights > 0], weights[weights > 0]
        # The scale is not known yet, so the grades that occur more than once stand for it, if nearly all rows have one.
        values, counts = np.unique(grades, return_counts=True)
        usual = values[counts > 1]
        if names is None and len(usual) > 1 and np.count_nonzero(counts == 1) <= min(len(grades) // 20, 3):
            refuse_outliers(table, grades, usual[0], usual[-1])
        scale, weights = Scale.of(grades, names), weights / weights.max()
        variance = None if given.variance is None else table.resolve(given.variance)
        if variance is not None:
            weights = weights / (1 + _read_variances(table, variance) / grades.var())
        weights = (weights / weights.mean()).clip(1e-9)
        return cls(table, replace(columns, grade=grade), grades=grades, weights=weights, scale=scale, variance=variance)

    @property
    def assumed(self) -> np.ndarray:
        """Mark the rows that were drawn as negatives, whose grade no rater gave."""
        if not self.table.has_column(DRAWN):
            return np.zeros(len(self.table), bool)
        return (self.table.column(DRAWN) == "true").to_numpy()

    def take(self, rows: np.ndarray) -> "Ratings":
        return replace(self, table=self.table.take(rows), grades=self.grades[rows], weights=self.weights[rows])
