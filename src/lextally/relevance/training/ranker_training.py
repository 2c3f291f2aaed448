"""Training the ranker on a catalogue's own candidates, and scoring it on queries that it has not seen.

Rated pairs hold only what some engine once found. Here every candidate that retrieval would hand over takes part, and
one that nobody judged counts as not relevant. A query's signals come from a grader and from judged queries that lack
its fold, so they are those of a new query.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lextally.learn.ranking import NDCG_DEPTH, t_interval
from lextally.relevance.data.ratings import Ratings
from lextally.relevance.model.grader import Grader
from lextally.relevance.model.ranker import (
    Example,
    JudgedQueries,
    Lists,
    Ranker,
    fit_weights,
    list_dcg,
    untrained_weights,
)
from lextally.relevance.model.segments import Segments, find_keys, running_total
from lextally.relevance.model.stack import Stack
from lextally.relevance.search.catalog import graded_candidates
from lextally.relevance.search.index import Index
from lextally.relevance.search.retrieval import Retriever
from lextally.relevance.training.stacking import HeldOut
from lextally.runtime.notices import notice, progress
from lextally.runtime.results import Result

_MOST_QUERIES = 1000  # A dozen weights learn nothing more from a larger sample.


@dataclass(frozen=True)
class RankingScore(Result):
    """Of search over the whole catalogue, by queries held out. An unjudged product counts as not relevant."""

    metric: str
    score: float
    interval: tuple[float, float]  # At 95%.
    baseline: float  # Of BM25 alone.
    queries: int


@dataclass(frozen=True, eq=False)
class _HeldOutQuery(Example):
    fold: int
    bm25: np.ndarray


def train_ranker(
    grader: Grader, ratings: Ratings, index: Index, held_out: HeldOut, seed: int
) -> tuple[Ranker, RankingScore | None]:
    """`held_out` has the grader's folds by query, and the stack that it fitted without each."""
    judged, query_folds = _judged_queries(ratings, index, held_out.folds)
    examples = _examples(grader, index, judged, query_folds, held_out.stacks, np.random.default_rng(seed))
    untrained = untrained_weights(judged.texts)
    # With fewer queries than folds, the grader's folds are by row, and no query is new to any of its stacks.
    query_fold_pairs = pl.DataFrame([ratings.table.labels(ratings.columns.query), pl.Series(held_out.folds)]).n_unique()
    if query_fold_pairs > len(judged.texts) or len({example.fold for example in examples}) < 2:
        notice(
            f"Too few queries have a relevant product in {index.table.name} to train the ranker on, "
            "so its weights stay untrained."
        )
        return Ranker(untrained, judged), None
    return Ranker(fit_weights(examples, untrained), judged), _cross_validate(examples, untrained)


def _judged_queries(ratings: Ratings, index: Index, folds: np.ndarray) -> tuple[JudgedQueries, np.ndarray]:
    """The judgements by query, and each query's fold. A pair that was judged several times has its mean gain."""
    low, high = ratings.scale.low, ratings.scale.high
    floor = max(low, 0) if high > 0 else low  # As in trec_eval, a negative grade gains no less than 0 does.
    rows = pl.DataFrame(
        {
            "query": ratings.table.labels(ratings.columns.query),
            "product": index.keys_of(ratings.table),
            "gain": ((ratings.grades - floor) / (high - floor)).clip(0),
            "fold": folds,
        }
    ).filter(~ratings.assumed)
    pairs = rows.group_by("query", "product").agg(pl.mean("gain"), pl.min("fold")).sort("query", "product")
    queries = pairs.group_by("query", maintain_order=True).agg(pl.len(), pl.min("fold"))
    judged = JudgedQueries(
        texts=queries["query"].to_list(),
        offsets=running_total(queries["len"].to_numpy()),
        products=pairs["product"].to_numpy(writable=True),
        gains=pairs["gain"].to_numpy().astype(np.float32),
    )
    return judged, queries["fold"].to_numpy()


def _examples(
    grader: Grader,
    index: Index,
    judged: JudgedQueries,
    folds: np.ndarray,
    stacks: list[Stack],
    random: np.random.Generator,
) -> list[_HeldOutQuery]:
    retriever, keys = Retriever(index, judged), index.keys()
    findable = np.where(np.isin(judged.products, keys), judged.gains, 0)
    answerable = np.unique(Segments(judged.offsets).rows[findable > 0])
    chosen = np.sort(random.permutation(answerable)[:_MOST_QUERIES])
    examples = []
    with progress("Training the ranker", len(chosen)) as advance:
        for fold, stack in enumerate(stacks):
            queries = chosen[folds[chosen] == fold]
            texts = pl.Series([judged.texts[query] for query in queries], dtype=pl.String)
            found = graded_candidates(replace(grader, unseen=stack, seen=None), retriever, texts, hidden=folds == fold)
            for query, candidates in zip(queries, found, strict=True):
                own = slice(judged.offsets[query], judged.offsets[query + 1])
                gains = _gains(keys[candidates.found.rows], judged.products[own], judged.gains[own])
                example = _HeldOutQuery(
                    signals=candidates.signals,
                    gains=gains,
                    best_dcg=list_dcg(findable[own], findable[own]),
                    fold=fold,
                    bm25=candidates.found.bm25,
                )
                examples.append(example)
            advance(len(queries))
    return examples


def _gains(candidates: np.ndarray, products: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each candidate's gain, by its key. Products with the same words are one product, and earn it once."""
    found = find_keys(products, candidates)
    first = np.isin(np.arange(len(candidates)), np.unique(candidates, return_index=True)[1])
    return np.where((found >= 0) & first, gains[found], np.nan)


def _cross_validate(examples: list[_HeldOutQuery], untrained: Mapping[str, float]) -> RankingScore:
    by_fold = []
    for fold in sorted({example.fold for example in examples}):
        weights = fit_weights([example for example in examples if example.fold != fold], untrained)
        by_fold.append(Lists([example for example in examples if example.fold == fold]).ndcg_under(weights))
    trained, bm25 = np.concatenate(by_fold), np.concatenate([example.bm25 for example in examples])
    return RankingScore(
        metric=f"nDCG@{NDCG_DEPTH}",
        score=float(trained.mean()),
        interval=t_interval(trained, lowest=0.0),
        baseline=float(Lists(examples).ndcg(bm25).mean()),
        queries=len(examples),
    )
