"""Measuring how well a grader agrees with the raters, on queries that it has seen and on those that it has not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import polars as pl

from lextally.counts.copies import find_copies
from lextally.io.tables.table import Table
from lextally.learn.metrics import confusion
from lextally.learn.ranking import correlation, dcg, kappa, kappa_interval
from lextally.relevance.data.ratings import human_grades
from lextally.relevance.model.grader import Graded, Grader
from lextally.relevance.model.pairs import split_words
from lextally.relevance.model.scale import Scale
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.runtime.results import Result

_WORST_QUERIES, _MIN_ROWS = 10, 3
_MIN_QUERIES = 5  # With fewer queries than this, the interval counts rows instead.


@dataclass(frozen=True)
class Baseline:
    """The baseline has the scores of knowing nothing about a pair.

    Attributes
    ----------
    grade : str
        The commonest grade.
    kappa, accuracy : float
        The scores of always answering that grade.
    rmse, ndcg : float
        The error of always answering the mean, and the nDCG@10 of a random order.
    """

    grade: str
    kappa: float
    accuracy: float
    rmse: float
    ndcg: float


@dataclass(frozen=True)
class Agreement(Result):
    """These figures tell how well a grader agrees with the raters on some rows.

    Attributes
    ----------
    rows, queries : int
        How many were scored.
    kappa, kappa_rounded : float
        Quadratic weighted kappa with the model's thresholds, and with each score rounded to the nearest grade.
    interval : tuple of float or None
        The 95% interval of `kappa`.
    accuracy, rmse, correlation, ndcg : float
        The accuracy of the predictions, and the error, correlation and mean nDCG@10 of the scores.
    baseline : Baseline
        The same figures for knowing nothing.
    confusion : ndarray of shape (n_grades, n_grades)
        The counts of rows, with true grades down and predictions across.
    """

    rows: int
    queries: int
    kappa: float
    interval: tuple[float, float] | None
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
class GraderEvaluation(Agreement):
    """An evaluation scores a grader on a table, and has every attribute of `Agreement` for all its rows.

    Attributes
    ----------
    grades : list of str
        The names of the grades, worst first.
    seen, unseen : Agreement or None
        The figures for queries that the training rows had, and for new ones.
    worst_queries : list of QueryScore
        The queries with the highest RMSE, each with its `query`, `rows`, `rmse`, `ndcg`, `mean_grade` and `mean_score`.
    rows_in_training : int
        How many of the rows the model was trained on, which flatters it.
    source, grader : str
        The name of the table, and a description of the model.
    sample : float or None
        The share of the table that was read, if it was sampled.
    assumed_rows : int
        How many rows nobody rated, which were given the lowest grade.
    rated_only : Agreement or None
        The figures without those rows, if there are any.
    """

    page: ClassVar[str] = "relevance"

    grades: list[str]
    seen: Agreement | None
    unseen: Agreement | None
    worst_queries: list[QueryScore]
    rows_in_training: int
    source: str
    sample: float | None = field(default=None, kw_only=True)
    grader: str = field(default="", kw_only=True)
    assumed_rows: int = field(default=0, kw_only=True)
    rated_only: Agreement | None = field(default=None, kw_only=True)

    def cases(self) -> dict[str, Agreement]:
        """Return the figures for seen and for unseen queries, where there were rows for them."""
        return {name: part for name, part in (("seen", self.seen), ("unseen", self.unseen)) if part}

    def kind_of_queries(self) -> str:
        """Say in words which queries the headline figures are for."""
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
    """Each array has a value for each scored row: its true grade, the model's answer, or a key that groups it."""

    scale: Scale
    query_keys: np.ndarray
    query_groups: np.ndarray  # The near copies of a query share a group.
    row_groups: np.ndarray  # So do the near copies of a row.
    grades: np.ndarray
    scores: np.ndarray
    steps: np.ndarray
    lists: np.ndarray  # Rows share a key if they have one query and one model scored them, so that they can be ranked.
    order: np.ndarray  # These scores rank the rows of a list.

    def take(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.scale, **{name: values[rows] for name, values in vars(self).items() if name != "scale"})

    def _ndcg(self, scores: np.ndarray) -> np.ndarray:
        """Return each query's mean over its lists, or NaN. A list counts if it has two rows and a relevant one."""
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
        enough = len(np.unique(self.query_groups)) >= _MIN_QUERIES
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

    def worst_queries(self, texts: pl.Series, ndcg: np.ndarray) -> list[QueryScore]:
        _, first, query, sizes = np.unique(self.query_keys, return_index=True, return_inverse=True, return_counts=True)
        rmse = np.sqrt(np.bincount(query, (self.grades - self.scores) ** 2) / sizes)
        grades, scores = np.bincount(query, self.grades) / sizes, np.bincount(query, self.scores) / sizes
        large = np.flatnonzero(sizes >= min(_MIN_ROWS, sizes.max()))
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
        self, seen: "Outcomes", unseen: "Outcomes", texts: pl.Series, source: str, assumed: np.ndarray
    ) -> GraderEvaluation:
        """Summarise the outcomes. `texts` are the rows' queries, and `assumed` marks the grades that no rater gave."""
        # Cross-validation splits a seen query into tiny lists, so one query's own nDCG is that of it held out whole.
        whole = unseen if len(unseen.grades) == len(self.grades) else self
        return GraderEvaluation(
            **vars(self.agreement()),
            grades=self.scale.names,
            seen=seen.agreement(),
            unseen=unseen.agreement(),
            worst_queries=self.worst_queries(texts, whole._ndcg(whole.order)),
            rows_in_training=0,
            source=source,
            assumed_rows=int(assumed.sum()),
            rated_only=self.take(~assumed).agreement() if assumed.any() else None,
        )


def _mean(values: np.ndarray) -> float:
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))


def evaluate_graded(
    grader: Grader, graded: Graded, grades: np.ndarray, queries: pl.Series, source: str, assumed: np.ndarray
) -> GraderEvaluation:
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
    result = outcomes.evaluation(outcomes.take(graded.seen), outcomes.take(~graded.seen), queries, source, assumed)
    return replace(result, rows_in_training=int(graded.trained.sum()))


def evaluate(
    grader: Grader,
    tables: Iterable[Table],
    *,
    query: str | None = None,
    text: Sequence[str] | None = None,
    grade: str | None = None,
) -> GraderEvaluation:
    """Score a table, or its chunks. The keywords name its columns, where they differ from the model's."""
    parts, grades, queries, unrated = [], [], [], 0
    for table in tables:
        values = human_grades(table, grade or grader.columns.grade or "grade", grader.scale)
        rated = grader.renamed(table, query, text).take(~np.isnan(values))
        parts.append(grader.grade(rated))
        grades.append(values[~np.isnan(values)])
        queries.append(rated.column(grader.columns.query))
        unrated += len(table) - len(rated)
    true, scale = np.concatenate(grades), grader.scale
    if not len(true):
        raise InputError(f"{table.name} has no row with a grade.")
    assumed = np.zeros(len(true), bool)
    result = evaluate_graded(grader, Graded.concatenate(parts), true, pl.concat(queries), table.name, assumed)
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
    """Return kappa, with each row counted as often as its weight says."""
    grades, scale = human_grades(table, grade or grader.columns.grade or "grade", grader.scale), grader.scale
    counted = ~np.isnan(grades) & (weights > 0)
    if not counted.any():
        raise InputError(f"{table.name} has no row with both a grade and a weight above 0.")
    predicted = scale.levels[grader.grade(table.take(counted)).steps]
    return kappa(scale.on_steps(grades[counted]), predicted, weights[counted])
