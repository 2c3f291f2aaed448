"""How well a grader agrees with the raters, for queries that it has seen and those that it has not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from lextally.io.grades import read_grades
from lextally.io.table import Table
from lextally.learn.metrics import confusion
from lextally.learn.ranking import correlation, dcg, kappa
from lextally.relevance.model import Graded, Grader
from lextally.relevance.scale import Scale, refuse_strays
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.runtime.results import Result

_WORST, _FEWEST_ROWS = 10, 3


@dataclass(frozen=True)
class Agreement(Result):
    rows: int
    queries: int
    kappa: float  # With the model's cut points.
    kappa_rounded: float
    accuracy: float
    rmse: float
    correlation: float
    ndcg: float
    confusion: np.ndarray


@dataclass(frozen=True)
class QueryScore:
    query: str
    rows: int
    rmse: float
    ndcg: float
    mean_grade: float
    mean_score: float


@dataclass(frozen=True)
class Evaluation(Agreement):
    page: ClassVar[str] = "relevance"

    grades: list[str]
    seen: Agreement | None
    unseen: Agreement | None
    worst_queries: list[QueryScore]
    trained_rows: int  # Rows that the model was trained on, and so flatter it.
    source: str

    def cases(self) -> dict[str, Agreement]:
        """Those of the two kinds of query that there were rows for."""
        return {name: part for name, part in (("seen", self.seen), ("unseen", self.unseen)) if part}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Rows with their true grades and the model's answers."""

    scale: Scale
    query_keys: np.ndarray
    grades: np.ndarray
    scores: np.ndarray
    steps: np.ndarray

    def take(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.scale, self.query_keys[rows], self.grades[rows], self.scores[rows], self.steps[rows])

    def _ndcg(self, query: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """NaN for a query with one row or no relevant one: any order of it is as good as another."""
        gains = np.maximum(self.grades - self.scale.low, 0)
        reached, ideal = (dcg(query, gains, -order, len(sizes)) for order in (self.scores, gains))
        return reached / np.where((ideal > 0) & (sizes > 1), ideal, np.nan)

    def agreement(self) -> Agreement | None:
        if not len(self.grades):
            return None
        scale, true = self.scale, self.scale.on_steps(self.grades)
        ndcg = self._ndcg(*np.unique(self.query_keys, return_inverse=True, return_counts=True)[1:])
        return Agreement(
            len(true),
            len(ndcg),
            kappa(true, scale.levels[self.steps]),
            kappa(true, scale.levels[scale.nearest(self.scores)]),
            float(np.mean(true == scale.levels[self.steps])),
            float(np.sqrt(np.mean((self.grades - self.scores) ** 2))),
            correlation(self.grades, self.scores),
            np.nan if np.isnan(ndcg).all() else float(np.nanmean(ndcg)),
            confusion(scale.nearest(true), self.steps, len(scale.steps)),
        )

    def worst_queries(self, texts: pl.Series) -> list[QueryScore]:
        _, first, query, sizes = np.unique(self.query_keys, return_index=True, return_inverse=True, return_counts=True)
        errors, grades, scores = (
            np.bincount(query, values) / sizes
            for values in ((self.grades - self.scores) ** 2, self.grades, self.scores)
        )
        ndcg, able = self._ndcg(query, sizes), np.flatnonzero(sizes >= min(_FEWEST_ROWS, sizes.max()))
        return [
            QueryScore(
                texts[int(first[q])], int(sizes[q]), *map(float, (errors[q] ** 0.5, ndcg[q], grades[q], scores[q]))
            )
            for q in able[np.argsort(-errors[able], kind="stable")[:_WORST]]
        ]

    def evaluation(
        self, seen: "Outcomes", unseen: "Outcomes", texts: pl.Series, trained_rows: int, source: str
    ) -> Evaluation:
        return Evaluation(
            **vars(self.agreement()),
            grades=self.scale.names,
            seen=seen.agreement(),
            unseen=unseen.agreement(),
            worst_queries=self.worst_queries(texts),
            trained_rows=trained_rows,
            source=source,
        )


def evaluate_graded(scale: Scale, graded: Graded, grades: np.ndarray, queries: pl.Series, source: str) -> Evaluation:
    outcomes = Outcomes(scale, graded.query_keys, grades, graded.scores, graded.steps)
    parts = outcomes.take(graded.seen), outcomes.take(~graded.seen)
    return outcomes.evaluation(*parts, queries, int(graded.trained.sum()), source)


def evaluate(grader: Grader, tables: Iterable[Table], columns: Mapping[str, Any]) -> Evaluation:
    """Score a table, or its chunks. `columns` may give other names for the query, text and grade."""
    parts, grades, queries, unrated = [], [], [], 0
    for table in tables:
        values = read_grades(table, columns.get("grade") or grader.columns.grade or "grade", grader.scale.words)
        refuse_strays(table, values, grader.scale.low, grader.scale.high)
        rated = grader.renamed(table, columns.get("query"), columns.get("text")).take(~np.isnan(values))
        parts.append(grader.grade(rated))
        grades.append(values[~np.isnan(values)])
        queries.append(rated.column(grader.columns.query))
        unrated += len(table) - len(rated)
    true, scale = np.concatenate(grades), grader.scale
    if not len(true):
        raise InputError(f"{table.name} has no row with a grade.")
    result = evaluate_graded(scale, Graded.concatenate(parts), true, pl.concat(queries), table.name)
    if unrated:
        notice(f"Rows without a grade are left out: {unrated:,}.")
    if result.trained_rows:
        notice(
            f"The model was trained on {result.trained_rows:,} of these {len(true):,} rows, which flatters its score."
        )
    counted = scale.on_steps(true)
    if not scale.continuous and (outside := np.count_nonzero((counted < scale.low) | (counted > scale.high))):
        notice(f"Grades outside the model's scale of {scale.names[0]} to {scale.names[-1]}: {outside:,}.")
    if np.isnan(result.kappa):
        notice("Kappa is undefined, because all the grades are equal.")
    return result
