"""Scoring search engines' result lists, and saying which is better only where people's ratings show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from lextally.io.tables.table import Table
from lextally.io.writing import write_table
from lextally.learn.ranking import NDCG_DEPTH, t_interval
from lextally.relevance.data.collection import Queries, join, spells_out
from lextally.relevance.judging.estimation import Basis, NdcgEstimate, ResultPool, estimate
from lextally.relevance.judging.pooling import Pooled, ResultColumns, check_replaceable, pool_results, query_names
from lextally.relevance.model.grader import Grader
from lextally.relevance.search.sources import Collection
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice
from lextally.runtime.results import NOT_IN_JSON, Result

_TIE = 1e-9
_NOTES = {
    Basis.UNCHECKED: "These figures are the model's, and nobody has checked them. It favours engines that match words "
    "as it does, so it can put the worse one ahead.",
    Basis.PARTLY_RATED: "There are ratings for {rated:,} of the {pairs:,} results that count, and the model grades the "
    "rest. They were not drawn at random, so they cannot correct it.",
    Basis.SAMPLE: "There are ratings for a random {rated:,} of the {pairs:,} results that count, and they correct the "
    "model's figures.",
    Basis.RATED: "There are ratings for all {pairs:,} results that count.",
}
_WITHOUT_TEXTS = (
    "There are ratings for {rated:,} of the {pairs:,} results that count. The rest have no text for the model to "
    "grade, so they count as irrelevant, as in trec_eval."
)


@dataclass(frozen=True)
class Engine:
    """These are one search engine's scores.

    Attributes
    ----------
    name : str
        The name of its file.
    rows : int
        How many distinct results it has.
    ndcg : float
        The estimate of its mean nDCG.
    trec_ndcg : float or None
        Its nDCG with unrated results as irrelevant, as in trec_eval, unless there are no ratings or only a sample.
    mean_score, rated_share : float
        The model's mean score of its results within the depth, and the share of those that people rated.
    unanswered : list of str
        The queries for which it has no result. Each scores 0.
    """

    name: str
    rows: int
    ndcg: float
    trec_ndcg: float | None
    mean_score: float
    rated_share: float
    unanswered: list[str]


@dataclass(frozen=True)
class JudgedQuery:
    """These are one query's scores, with a value for each engine in each list."""

    query: str
    seen: bool
    ndcg: list[float]
    mean_score: list[float]


@dataclass(frozen=True)
class Verdict:
    """A verdict compares two engines.

    Attributes
    ----------
    better : str or None
        The better engine's name. It is None without ratings, or if the interval includes 0.
    basis : {"unchecked", "partly rated", "sample", "rated"}
        The evidence that the figures rest on.
    difference : float
        The first engine's mean nDCG less the second's.
    interval, trec_interval : tuple of float
        The 95% interval of that difference, and of the difference in `trec_ndcg` if there is one.
    wins : tuple of int
        How many queries each engine won.
    """

    better: str | None
    basis: Basis
    difference: float
    interval: tuple[float, float]
    wins: tuple[int, int]
    trec_interval: tuple[float, float] | None

    def headline(self) -> str:
        if self.better:
            return f"Better: {self.better}"
        return "No verdict without ratings" if self.basis is Basis.UNCHECKED else "Neither engine is clearly better"

    def evidence(self) -> str:
        """Describe the difference from the side of the engine that is ahead."""
        ahead, sign, (won, lost) = ("second", -1, self.wins[::-1]) if self.difference < 0 else ("first", 1, self.wins)

        def span(interval: tuple[float, float]) -> str:
            return " to ".join(f"{end:z.3f}" for end in sorted(sign * end for end in interval))

        lead = f"{abs(self.difference):.3f} in nDCG"
        if self.basis is Basis.UNCHECKED:
            return f"The model's unchecked estimate has the {ahead} ahead by {lead}."
        sentence = f"The {ahead} leads by {lead} (95% interval {span(self.interval)})."
        if self.basis is Basis.PARTLY_RATED and self.trec_interval:
            return (
                f"{sentence} The interval allows for any grades of the unrated results. "
                f"If they are all irrelevant, it is {span(self.trec_interval)}."
            )
        if self.basis is Basis.SAMPLE:
            return f"{sentence} The interval covers both the choice of queries and the sampling."
        return f"{sentence} Queries won and lost: {won:,} and {lost:,}."


@dataclass(frozen=True)
class Judgement(Result):
    """A judgement holds the scores of one or two search engines.

    Attributes
    ----------
    basis, note : str
        The evidence that the figures rest on, as in `Verdict`, and a sentence that explains it.
    grader, scale : str
        Descriptions of the model and of its grades.
    depth, pairs, rated : int
        How many results of a query count, how many distinct results that makes, and how many of those people rated.
    engines : list of Engine
        The scores of each engine.
    baseline : float
        The nDCG of all their results in a random order.
    verdict : Verdict or None
        The comparison, if there are two engines.
    queries : list of JudgedQuery
        Each has a `query`, whether it was `seen`, and each engine's `ndcg` and `mean_score`. The largest losses, to
        the other engine or else to the ideal order, come first.
    left_out : list of str
        The queries with no rating and no texts, which trec_eval also leaves out.
    """

    page: ClassVar[str] = "judgement"

    basis: Basis
    note: str
    grader: str
    scale: str
    depth: int
    pairs: int
    rated: int
    engines: list[Engine]
    baseline: float
    verdict: Verdict | None
    queries: list[JudgedQuery]
    left_out: list[str]
    pooled: Pooled = field(repr=False, compare=False, metadata=NOT_IN_JSON)

    @property
    def needs_ratings(self) -> bool:
        """Tell whether a sample of ratings, or a larger one, could still change the conclusion."""
        if not self.pooled.has_texts:
            return False
        if self.verdict is None:
            return self.basis in (Basis.UNCHECKED, Basis.PARTLY_RATED)
        return self.basis is not Basis.RATED and self.verdict.better is None

    def to_rate(self, count: int, output: str | Path | None = None, seed: int = 0) -> pl.DataFrame:
        """Draw pairs for people to rate. Hand the filled sheet back to `judge` as `qrels`.

        Parameters
        ----------
        count : int
            How many pairs to draw.
        output : str or Path, optional
            Also write the sheet here. A file that may hold people's grades is never replaced.
        seed : int, default=0
            Seeds the draw.

        Returns
        -------
        polars.DataFrame
            The pairs' texts, an empty `grade` and a `sample_code`.
        """
        sheet = self.pooled.sheet(count, seed)
        if output is not None:
            check_replaceable(Path(output), sheet)
            write_table(sheet, output)
        return sheet


def judge(
    grader: Grader,
    results: Sequence[Table],
    *,
    qrels: Sequence[Table] = (),
    collection: Collection | None = None,
    columns: ResultColumns | None = None,
    depth: int = NDCG_DEPTH,
) -> Judgement:
    """Score the engines. `qrels` hold people's grades: TREC qrels, rated pairs, or filled sheets of `to_rate`."""
    columns, queries = columns or ResultColumns(), None
    _check(results, depth)
    if collection and not collection.is_empty:
        queries = None if collection.queries is None else Queries.of(collection.queries, columns.query)
        results = [_with_texts(table, queries, collection) for table in results]
        columns = replace(columns, query=None) if queries else columns
    for name in filter(None, [columns.query, *(columns.text or ()), columns.grade]):
        if not any(table.has_column(name) for table in [*results, *qrels]):
            results[0].resolve(name)  # This refuses the name, and lists the columns.
    pooled = pool_results(grader, results, qrels, queries, columns, depth)
    if left_out := pooled.left_out:
        notice(f"Queries without any rating are left out: {len(left_out):,}, such as {left_out[0]!r}.")
    pool, estimated = pooled.pool, estimate(pooled.pool)
    names = [table.name for table in results]
    if len(set(names)) < len(names):
        names = ["the first", "the second"]
    scores, texts = _mean_scores(pool, pooled.pairs["score"].to_numpy()), query_names(pooled.pairs)
    trec, answered = _as_trec_eval(pool), pool.reached(np.ones(len(pool.queries))) > 0
    shown = pool.discounts > 0
    engines = [
        Engine(
            name=name,
            rows=pooled.rows[at],
            ndcg=float(estimated.means[at]),
            trec_ndcg=None if trec is None else float(trec[at].mean()),
            mean_score=float(scores[at, answered[at]].mean()) if answered[at].any() else np.nan,
            rated_share=float((shown[at] & ~pool.unrated).sum() / max(shown[at].sum(), 1)),
            unanswered=[texts[query] for query in np.flatnonzero(~answered[at])],
        )
        for at, name in enumerate(names)
    ]
    for engine in engines:
        if missed := engine.unanswered:
            notice(
                f"{engine.name} has no result for {len(missed):,} of {len(texts):,} queries, such as {missed[0]!r}. "
                f"They score 0. If it was never asked them, list those that count with {option('queries')}."
            )
    note = _NOTES[pool.basis] if pooled.has_texts else _WITHOUT_TEXTS
    if pool.basis is Basis.PARTLY_RATED and pooled.has_texts:
        figures = " and ".join(f"{engine.trec_ndcg:.3f}" for engine in engines)
        note += f" With unrated results as irrelevant, as in trec_eval, nDCG is {figures}."
    pairs, rated = int(pool.counts.sum()), int((pool.counts & ~pool.unrated).sum())
    return Judgement(
        basis=pool.basis,
        note=note.format(pairs=pairs, rated=rated),
        grader=grader.describe(),
        scale=", ".join(grader.scale.words or ()) or f"{grader.scale.names[0]} to {grader.scale.names[-1]}",
        depth=depth,
        pairs=pairs,
        rated=rated,
        engines=engines,
        baseline=estimated.baseline,
        verdict=_verdict(names, pool.basis, estimated, trec) if len(names) == 2 else None,
        queries=_queries(pooled, texts, estimated.by_query, scores),
        left_out=left_out,
        pooled=pooled,
    )


def _with_texts(table: Table, queries: Queries | None, collection: Collection) -> Table:
    wanted = None if queries is None or spells_out(table, queries) else queries
    return join(table, wanted, collection.catalog, collection.id_column, ranked=True)


def _check(results: Sequence[Table], depth: int) -> None:
    if len(results) not in (1, 2):
        raise InputError(f"Give the result lists of one or two engines, not {len(results)}.")
    if depth < 1:
        raise InputError(f"{option('depth')} is the number of results that count, at least 1, not {depth}.")
    if empty := [table.name for table in results if not len(table)]:
        raise InputError(f"{empty[0]} has no results.")


def _as_trec_eval(pool: ResultPool) -> np.ndarray | None:
    """Return each engine's nDCG by query. Unrated results are irrelevant, and a wholly unrated query is left out."""
    if pool.basis not in (Basis.RATED, Basis.PARTLY_RATED) or pool.unrated.all():
        return None
    return pool.ndcg(0)[:, np.unique(pool.queries[~pool.unrated])]


def _mean_scores(pool: ResultPool, scores: np.ndarray) -> np.ndarray:
    """Return each engine's mean score by query, over its results within the depth."""
    shown = pool.discounts > 0
    totals = np.array([np.bincount(pool.queries, np.where(rows, scores, 0)) for rows in shown])
    counts = np.array([np.bincount(pool.queries, rows) for rows in shown])
    return totals / np.where(counts > 0, counts, np.nan)


def _verdict(names: list[str], basis: Basis, estimated: NdcgEstimate, trec: np.ndarray | None) -> Verdict:
    (low, high), gaps = estimated.interval, estimated.by_query[0] - estimated.by_query[1]
    better = names[0] if low > _TIE else names[1] if high < -_TIE else None
    return Verdict(
        better=None if basis is Basis.UNCHECKED else better,
        basis=basis,
        difference=estimated.difference,
        interval=(low, high),
        wins=(int((gaps > _TIE).sum()), int((gaps < -_TIE).sum())),
        trec_interval=None if trec is None else t_interval(trec[0] - trec[1]),
    )


def _queries(pooled: Pooled, names: list[str], ndcg: np.ndarray, scores: np.ndarray) -> list[JudgedQuery]:
    seen = (np.bincount(pooled.pool.queries, pooled.pairs["seen"].to_numpy()) > 0).tolist()
    losses = np.ptp(ndcg, axis=0) if len(ndcg) == 2 else 1 - ndcg[0]
    return [
        JudgedQuery(query=names[at], seen=seen[at], ndcg=ndcg[:, at].tolist(), mean_score=scores[:, at].tolist())
        for at in np.argsort(-losses, kind="stable").tolist()
    ]
