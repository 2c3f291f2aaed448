"""Scoring search engines' result lists with a grader in the place of raters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lextally.io.columns import choose_column
from lextally.io.names import fold
from lextally.io.table import Table
from lextally.learn.ranking import NDCG_DEPTH, dcg
from lextally.relevance.model import Grader
from lextally.relevance.ratings import refuse_blank_queries
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.runtime.results import Result

NOTE = "These grades are the model's, not people's. Have people rate the queries that decide a close call."


@dataclass(frozen=True)
class Engine:
    name: str
    rows: int
    ndcg: float
    mean_score: float  # Of the results within the depth.


@dataclass(frozen=True)
class JudgedQuery:
    """The lists have a value for each engine."""

    query: str
    seen: bool
    ndcg: list[float]
    mean_score: list[float]


@dataclass(frozen=True)
class Verdict:
    better: str | None  # None if the interval includes 0.
    difference: float  # The first engine's mean nDCG less the second's.
    interval: tuple[float, float]
    wins: tuple[int, int]

    def headline(self) -> str:
        return f"Better: {self.better}" if self.better else "Neither engine is clearly better"

    def evidence(self) -> str:
        """Told from the side of the engine that is ahead."""
        ahead, sign = ("second", -1) if self.difference < 0 else ("first", 1)
        (low, high), (won, lost) = sorted(sign * end for end in self.interval), self.wins[::sign]
        return (
            f"The {ahead} leads by {abs(self.difference):.3f} in nDCG (95% interval {low:z.3f} to {high:z.3f}). "
            f"Queries won and lost: {won:,} and {lost:,}."
        )


@dataclass(frozen=True)
class Judgement(Result):
    page: ClassVar[str] = "judgement"

    note: str
    depth: int
    engines: list[Engine]
    verdict: Verdict | None
    queries: list[JudgedQuery]  # The worst first.
    left_out: list[str]  # Queries that only one of the engines was asked.


def _verdict(engines: list[Engine], gaps: np.ndarray) -> Verdict:
    """A paired t interval over the queries, at 95%."""
    from scipy.special import stdtrit

    mean, count = float(gaps.mean()), len(gaps)
    reach = float(stdtrit(count - 1, 0.975) * gaps.std(ddof=1) / count**0.5) if count > 1 else np.inf
    better = engines[mean < 0].name if abs(mean) > reach + 1e-9 else None
    wins = int((gaps > 1e-9).sum()), int((gaps < -1e-9).sum())
    return Verdict(better, mean, (max(mean - reach, -1.0), min(mean + reach, 1.0)), wins)


def judge(
    grader: Grader,
    results: Sequence[Table],
    position: str | None = None,
    query: str | None = None,
    text: Sequence[str] | None = None,
    depth: int = NDCG_DEPTH,
) -> Judgement:
    """The ideal list for a query is made of what either engine found, so finding better products counts too."""
    if len(results) not in (1, 2):
        raise InputError(f"Give the result lists of one or two engines, not {len(results)}.")
    if depth < 1:
        raise InputError(f"depth is the number of results that count, at least 1, not {depth}.")
    if empty := [table.name for table in results if not len(table)]:
        raise InputError(f"{empty[0]} has no results.")
    positions = [table.numbers(choose_column(table, "position", position)) for table in results]
    tables = [grader.renamed(table, query, text) for table in results]
    for table in tables:
        refuse_blank_queries(table, grader.columns.query)
    typed = [table.column(grader.columns.query) for table in tables]
    folded = [{cell: fold(cell) for cell in column.unique(maintain_order=True)} for column in typed]
    spelling = {key: cell for names in folded[::-1] for cell, key in reversed(names.items())}
    shared = sorted(set.intersection(*(set(names.values()) for names in folded)))
    if not shared:
        raise InputError(f"{results[0].name} and {results[1].name} have no query in common.")
    if left_out := sorted(spelling[key] for key in spelling.keys() - shared):
        notice(f"Queries that only one of the engines has are left out: {len(left_out):,}, such as {left_out[0]!r}.")
    numbers, count = {key: number for number, key in enumerate(shared)}, len(shared)

    engines, reached, means, pool, seen = [], [], [], [], np.zeros(count, bool)
    for table, column, names, places in zip(tables, typed, folded, positions, strict=True):
        groups = column.replace_strict({cell: numbers.get(key, -1) for cell, key in names.items()}).to_numpy()
        rows = np.lexsort((places, groups))[np.count_nonzero(groups < 0) :]
        graded, groups, places = grader.grade(table.take(rows)), groups[rows], places[rows]
        keys = graded.keys + groups.astype(np.uint64)
        firsts = np.unique(keys, return_index=True)[1]  # A product listed again earns nothing more.
        gains = np.zeros(len(rows))
        gains[firsts] = graded.scores[firsts] - grader.scale.low
        top = np.arange(len(rows)) - groups.searchsorted(groups) < depth
        reached.append(dcg(groups, gains, places, count, depth))
        means.append(np.bincount(groups[top], graded.scores[top]) / np.bincount(groups[top]))
        pool.append((keys[firsts], groups[firsts], gains[firsts]))
        seen[groups] = graded.seen
    keys, groups, gains = map(np.concatenate, zip(*pool, strict=True))
    distinct = np.unique(keys, return_index=True)[1]
    ideal = dcg(groups[distinct], gains[distinct], -gains[distinct], count, depth)
    ndcg, scores = np.array(reached) / np.maximum(ideal, 1e-12), np.array(means)

    titles = [table.name for table in results]
    titles = titles if len(set(titles)) == len(titles) else ["the first", "the second"]
    for title, table, values, mean in zip(titles, results, ndcg, scores, strict=True):
        engines.append(Engine(title, len(table), float(values.mean()), float(mean.mean())))
    queries = [
        JudgedQuery(spelling[shared[q]], bool(seen[q]), ndcg[:, q].tolist(), scores[:, q].tolist())
        for q in np.argsort(ndcg.min(axis=0), kind="stable").tolist()
    ]
    verdict = _verdict(engines, ndcg[0] - ndcg[1]) if len(engines) == 2 else None
    return Judgement(NOTE, depth, engines, verdict, queries, left_out)
