"""Scoring search engines' result lists, and saying which is better only where people's ratings show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from lextally.io.table import Table
from lextally.io.writing import write_table
from lextally.learn.ranking import NDCG_DEPTH
from lextally.relevance.collection import Queries, join
from lextally.relevance.estimation import Basis, Estimate, Pool, estimate
from lextally.relevance.judgements import Collection
from lextally.relevance.model import Grader
from lextally.relevance.pooling import Pooled, ResultColumns, pool_results, query_column, refuse_filled_sheet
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


@dataclass(frozen=True)
class Engine:
    name: str
    rows: int
    ndcg: float
    trec_ndcg: float | None  # With unrated results as irrelevant, as in trec_eval. None where that means nothing.
    mean_score: float  # The model's, of the results within the depth.


@dataclass(frozen=True)
class JudgedQuery:
    """The lists have a value for each engine."""

    query: str
    seen: bool
    ndcg: list[float]
    mean_score: list[float]


@dataclass(frozen=True)
class Verdict:
    better: str | None  # None without ratings, or if the interval includes 0.
    basis: Basis
    difference: float  # The first engine's mean nDCG less the second's.
    interval: tuple[float, float]
    wins: tuple[int, int]

    def headline(self) -> str:
        if self.better:
            return f"Better: {self.better}"
        return "No verdict without ratings" if self.basis is Basis.UNCHECKED else "Neither engine is clearly better"

    def evidence(self) -> str:
        """Told from the side of the engine that is ahead."""
        ahead, (low, high), (won, lost) = "first", self.interval, self.wins
        if self.difference < 0:
            ahead, low, high, won, lost = "second", -high, -low, lost, won
        lead = f"{abs(self.difference):.3f} in nDCG"
        if self.basis is Basis.UNCHECKED:
            return f"The model's unchecked estimate has the {ahead} ahead by {lead}."
        sentence = f"The {ahead} leads by {lead} (95% interval {low:z.3f} to {high:z.3f})."
        if self.basis is Basis.PARTLY_RATED:
            return f"{sentence} The interval allows for any grades of the unrated results."
        if self.basis is Basis.SAMPLE:
            return f"{sentence} The interval covers both the choice of queries and the sampling."
        return f"{sentence} Queries won and lost: {won:,} and {lost:,}."


@dataclass(frozen=True)
class Judgement(Result):
    page: ClassVar[str] = "judgement"

    basis: Basis
    note: str
    grader: str  # In a few words.
    scale: str
    depth: int
    pairs: int  # The distinct results within the depth...
    rated: int  # ...and those that people rated.
    engines: list[Engine]
    baseline: float  # The nDCG of all their results in a random order.
    verdict: Verdict | None
    queries: list[JudgedQuery]  # The largest losses first: to the other engine, or else to the ideal order.
    left_out: list[str]  # Queries that only one of the engines was asked.
    pooled: Pooled = field(repr=False, compare=False, metadata=NOT_IN_JSON)

    @property
    def needs_ratings(self) -> bool:
        """Whether a sample of ratings, or a larger one, could still settle something."""
        if self.verdict is None:
            return self.basis in (Basis.UNCHECKED, Basis.PARTLY_RATED)
        return self.basis is not Basis.RATED and self.verdict.better is None

    def to_rate(self, count: int, output: str | Path | None = None, seed: int = 0) -> pl.DataFrame:
        """Draw pairs for people to rate, and write them if `output` is given. Hand them back to `judge` as `qrels`."""
        sheet = self.pooled.sheet(count, seed)
        if output is not None:
            refuse_filled_sheet(Path(output))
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
    """`qrels` are tables of people's grades: TREC qrels, rated pairs, or filled sheets of `Judgement.to_rate`."""
    columns = columns or ResultColumns()
    _check(results, depth)
    if collection and (collection.queries is not None or collection.catalog is not None):
        queries = None if collection.queries is None else Queries.of(collection.queries, columns.query)
        results = [join(table, queries, collection.catalog, collection.id_column) for table in results]
        columns = replace(columns, query=None) if queries else columns
    for name in filter(None, [columns.query, *(columns.text or ()), columns.grade]):
        if not any(table.has_column(name) for table in [*results, *qrels]):
            results[0].resolve(name)  # Refuses it, and lists the columns.
    pooled = pool_results(grader, results, qrels, columns, depth)
    if left_out := pooled.left_out:
        notice(f"Queries that only one of the engines has are left out: {len(left_out):,}, such as {left_out[0]!r}.")
    pool, estimated = pooled.pool, estimate(pooled.pool)
    names = [table.name for table in results]
    if len(set(names)) < len(names):
        names = ["the first", "the second"]
    scores = _mean_scores(pool, pooled.pairs["score"].to_numpy())
    trec = _as_trec_eval(pool)
    engines = [
        Engine(
            name=name,
            rows=len(results[at]),
            ndcg=float(estimated.means[at]),
            trec_ndcg=trec[at],
            mean_score=float(scores[at].mean()),
        )
        for at, name in enumerate(names)
    ]
    note = _NOTES[pool.basis]
    if pool.basis is Basis.PARTLY_RATED:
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
        verdict=_verdict(names, pool.basis, estimated) if len(names) == 2 else None,
        queries=_queries(pooled, estimated.by_query, scores),
        left_out=left_out,
        pooled=pooled,
    )


def _check(results: Sequence[Table], depth: int) -> None:
    if len(results) not in (1, 2):
        raise InputError(f"Give the result lists of one or two engines, not {len(results)}.")
    if depth < 1:
        raise InputError(f"{option('depth')} is the number of results that count, at least 1, not {depth}.")
    if empty := [table.name for table in results if not len(table)]:
        raise InputError(f"{empty[0]} has no results.")


def _as_trec_eval(pool: Pool) -> list[float | None]:
    """Unrated results are irrelevant, and a query without any rating is left out."""
    if pool.basis not in (Basis.RATED, Basis.PARTLY_RATED):
        return [None for _ in pool.discounts]
    return pool.ndcg(0)[:, np.unique(pool.queries[~pool.unrated])].mean(axis=1).tolist()


def _mean_scores(pool: Pool, scores: np.ndarray) -> np.ndarray:
    """Of the results within the depth, as engines by queries."""
    shown = pool.discounts > 0
    return np.array([np.bincount(pool.queries[rows], scores[rows]) / np.bincount(pool.queries[rows]) for rows in shown])


def _verdict(names: list[str], basis: Basis, estimated: Estimate) -> Verdict:
    (low, high), gaps = estimated.interval, estimated.by_query[0] - estimated.by_query[1]
    better = names[0] if low > _TIE else names[1] if high < -_TIE else None
    return Verdict(
        better=None if basis is Basis.UNCHECKED else better,
        basis=basis,
        difference=estimated.difference,
        interval=(low, high),
        wins=(int((gaps > _TIE).sum()), int((gaps < -_TIE).sum())),
    )


def _queries(pooled: Pooled, ndcg: np.ndarray, scores: np.ndarray) -> list[JudgedQuery]:
    name = pl.col(query_column(pooled.pairs)).drop_nulls().first().fill_null(pl.first("query_key")).alias("name")
    queries = pooled.pairs.group_by("query_key", maintain_order=True).agg(name, pl.col("seen").any())
    names, seen = queries["name"].to_list(), queries["seen"].to_list()
    losses = np.ptp(ndcg, axis=0) if len(ndcg) == 2 else 1 - ndcg[0]
    return [
        JudgedQuery(query=names[at], seen=seen[at], ndcg=ndcg[:, at].tolist(), mean_score=scores[:, at].tolist())
        for at in np.argsort(-losses, kind="stable").tolist()
    ]
