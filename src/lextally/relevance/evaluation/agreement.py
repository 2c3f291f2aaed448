"""How well a grader agrees with the raters, for queries that it has seen and those that it has not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import polars as pl

from lextally.counts.copies import find_copies
from lextally.io.columns.grades import read_grades
from lextally.io.tables.table import Table
from lextally.learn.metrics import confusion
from lextally.learn.ranking import correlation, dcg, kappa, kappa_interval
from lextally.relevance.model.grader import Graded, Grader
from lextally.relevance.model.pairs import split_words
from lextally.relevance.model.scale import Scale, refuse_strays
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.runtime.results import Result

_WORST_QUERIES, _FEWEST_ROWS = 10, 3
_FEWEST_QUERIES = 5  # For an interval that counts queries. With fewer, it counts rows.


@dataclass(frozen=True)
class Baseline:
    """The scores of knowing nothing about a pair."""

    grade: str  # The commonest.
    kappa: float  # Of always answering that grade...
    accuracy: float
    rmse: float  # ...of always answering the mean...
    ndcg: float  # ...and of a random order.


@dataclass(frozen=True)
class Agreement(Result):
    rows: int
    queries: int
    kappa: float  # With the model's cut points.
    interval: tuple[float, float] | None  # Of kappa, at 95%.
    kappa_rounded: float
    accuracy: float
    rmse: float
    correlation: float
    ndcg: float
    baseline: Baseline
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
    rows_in_training: int  # Rows that the model was trained on, and so flatter it.
    source: str
    sample: float | None = field(default=None, kw_only=True)  # The share of the source's rows that was read.
    grader: str = field(default="", kw_only=True)  # In a few words.
    assumed_rows: int = field(default=0, kw_only=True)  # Scored rows that nobody rated, which have the lowest grade.
    rated_only: Agreement | None = field(default=None, kw_only=True)  # The figures without those, if there are any.

    def cases(self) -> dict[str, Agreement]:
        """Those of the two kinds of query that there were rows for."""
        return {name: part for name, part in (("seen", self.seen), ("unseen", self.unseen)) if part}

    def kind_of_queries(self) -> str:
        """The queries that the headline figures are for."""
        if self.seen is None:
            return "new queries"
        if self.seen.rows == self.scored_rows:
            return "seen queries"
        return f"seen queries ({self.seen.rows / self.scored_rows:.0%} of the rows) and new ones"

    @property
    def scored_rows(self) -> int:
        return int(self.confusion.sum())


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Rows with their true grades and the model's answers."""

    scale: Scale
    query_keys: np.ndarray
    query_groups: np.ndarray  # Shared by a query's near copies...
    row_groups: np.ndarray  # ...and by a row's.
    grades: np.ndarray
    scores: np.ndarray
    steps: np.ndarray
    lists: np.ndarray  # Rows share a key if they have one query and one model scored them, so that they can be ranked.
    order: np.ndarray  # The scores that rank them.

    def take(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.scale, **{name: values[rows] for name, values in vars(self).items() if name != "scale"})

    def _ndcg(self, scores: np.ndarray) -> np.ndarray:
        """Each query's mean over its lists, or NaN. A list needs two rows and a relevant one, or any order would do."""
        _, first, owner, sizes = np.unique(self.lists, return_index=True, return_inverse=True, return_counts=True)
        gains = np.maximum(self.grades - self.scale.low, 0)
        reached, ideal = dcg(owner, gains, -scores, len(sizes)), dcg(owner, gains, -gains, len(sizes))
        query, counted = np.unique(self.query_keys[first], return_inverse=True)[1], (ideal > 0) & (sizes > 1)
        counts = np.bincount(query, counted)
        return np.bincount(query, reached / np.where(counted, ideal, np.inf)) / np.where(counts > 0, counts, np.nan)

    def _baseline(self, true: np.ndarray) -> Baseline:
        commonest = int(np.bincount(self.scale.nearest(true)).argmax())
        always = np.full(len(true), self.scale.levels[commonest])
        return Baseline(
            grade=self.scale.names[commonest],
            kappa=0.0 if np.ptp(true) else np.nan,
            accuracy=float(np.mean(true == always)),
            rmse=float(self.grades.std()),
            ndcg=_mean(self._ndcg(always)),  # Rows that tie share their places, which is the mean over all orders.
        )

    def agreement(self) -> Agreement | None:
        if not len(self.grades):
            return None
        scale, ndcg = self.scale, self._ndcg(self.order)
        true, predicted = scale.on_steps(self.grades), scale.levels[self.steps]
        # The rows of one query rise and fall together, so they count as one observation.
        enough = len(np.unique(self.query_groups)) >= _FEWEST_QUERIES
        return Agreement(
            rows=len(true),
            queries=len(ndcg),
            kappa=kappa(true, predicted),
            interval=kappa_interval(true, predicted, self.query_groups if enough else self.row_groups),
            kappa_rounded=kappa(true, scale.levels[scale.nearest(self.scores)]),
            accuracy=float(np.mean(true == predicted)),
            rmse=float(np.sqrt(np.mean((self.grades - self.scores) ** 2))),
            correlation=correlation(self.grades, self.scores),
            ndcg=_mean(ndcg),
            baseline=self._baseline(true),
            confusion=confusion(scale.nearest(true), self.steps, len(scale.steps)),
        )

    def worst_queries(self, texts: pl.Series) -> list[QueryScore]:
        _, first, query, sizes = np.unique(self.query_keys, return_index=True, return_inverse=True, return_counts=True)
        rmse, ndcg = np.sqrt(np.bincount(query, (self.grades - self.scores) ** 2) / sizes), self._ndcg(self.order)
        grades, scores = np.bincount(query, self.grades) / sizes, np.bincount(query, self.scores) / sizes
        large = np.flatnonzero(sizes >= min(_FEWEST_ROWS, sizes.max()))
        return [
            QueryScore(
                query=texts[int(first[at])],
                rows=int(sizes[at]),
                rmse=float(rmse[at]),
                ndcg=float(ndcg[at]),
                mean_grade=float(grades[at]),
                mean_score=float(scores[at]),
            )
            for at in large[np.argsort(-rmse[large], kind="stable")[:_WORST_QUERIES]]
        ]

    def evaluation(
        self,
        *,
        seen: "Outcomes",
        unseen: "Outcomes",
        texts: pl.Series,
        source: str,
        rows_in_training: int = 0,
        assumed: np.ndarray | None = None,
    ) -> Evaluation:
        """`texts` are the rows' queries, and `assumed` marks the rows whose grade no rater gave."""
        assumed = np.zeros(len(texts), bool) if assumed is None else assumed
        return Evaluation(
            **vars(self.agreement()),
            grades=self.scale.names,
            seen=seen.agreement(),
            unseen=unseen.agreement(),
            worst_queries=self.worst_queries(texts),
            rows_in_training=rows_in_training,
            source=source,
            assumed_rows=int(assumed.sum()),
            rated_only=self.take(~assumed).agreement() if assumed.any() else None,
        )


def _mean(values: np.ndarray) -> float:
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))


def evaluate_graded(
    grader: Grader,
    graded: Graded,
    grades: np.ndarray,
    queries: pl.Series,
    source: str,
    assumed: np.ndarray | None = None,
) -> Evaluation:
    outcomes = Outcomes(
        scale=grader.scale,
        query_keys=graded.query_keys,
        query_groups=find_copies([split_words(grader.featurizer.tokenizer, [queries])]).keys,
        row_groups=graded.keys,
        grades=grades,
        scores=graded.scores,
        steps=graded.steps,
        lists=graded.query_keys,
        order=graded.scores,
    )
    return outcomes.evaluation(
        seen=outcomes.take(graded.seen),
        unseen=outcomes.take(~graded.seen),
        texts=queries,
        source=source,
        rows_in_training=int(graded.trained.sum()),
        assumed=assumed,
    )


def human_grades(grader: Grader, table: Table, column: str | None) -> np.ndarray:
    """A table's grades on the model's scale, and NaN for a row without one."""
    grades = read_grades(table, column or grader.columns.grade or "grade", grader.scale.words)
    refuse_strays(table, grades, grader.scale.low, grader.scale.high)
    return grades


def evaluate(
    grader: Grader,
    tables: Iterable[Table],
    *,
    query: str | None = None,
    text: Sequence[str] | None = None,
    grade: str | None = None,
) -> Evaluation:
    """Score a table, or its chunks. The keywords name its columns, where they differ from the model's."""
    parts, grades, queries, unrated = [], [], [], 0
    for table in tables:
        values = human_grades(grader, table, grade)
        rated = grader.renamed(table, query, text).take(~np.isnan(values))
        parts.append(grader.grade(rated))
        grades.append(values[~np.isnan(values)])
        queries.append(rated.column(grader.columns.query))
        unrated += len(table) - len(rated)
    true, scale = np.concatenate(grades), grader.scale
    if not len(true):
        raise InputError(f"{table.name} has no row with a grade.")
    result = evaluate_graded(grader, Graded.concatenate(parts), true, pl.concat(queries), table.name)
    result = replace(result, grader=grader.describe())
    if unrated:
        notice(f"Rows without a grade are left out: {unrated:,}.")
    if trained := result.rows_in_training:
        notice(f"The model was trained on {trained:,} of these {len(true):,} rows, which flatters its score.")
    counted = scale.on_steps(true)
    if not scale.continuous and (outside := np.count_nonzero((counted < scale.low) | (counted > scale.high))):
        notice(f"Grades outside the model's scale of {scale.names[0]} to {scale.names[-1]}: {outside:,}.")
    if np.isnan(result.kappa):
        notice("Kappa is undefined, because all the grades are equal.")
    return result


def weighted_kappa(grader: Grader, table: Table, grade: str | None, weights: np.ndarray) -> float:
    """Kappa, with each row counted as often as its weight says."""
    grades, scale = human_grades(grader, table, grade), grader.scale
    counted = ~np.isnan(grades) & (weights > 0)
    if not counted.any():
        raise InputError(f"{table.name} has no row with both a grade and a weight above 0.")
    predicted = scale.levels[grader.grade(table.take(counted)).steps]
    return kappa(scale.on_steps(grades[counted]), predicted, weights[counted])
