"""Training the ranker on a catalogue's own candidates, and scoring it on queries that it has not seen.

Rated pairs hold only what some engine once found. Here every candidate that retrieval would hand over takes part, and
one that nobody judged counts as not relevant. A query's signals come from a grader and from judged queries that lack
its fold, so they are those of a new query.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lextally.io.names import name_words
from lextally.learn.ranking import NDCG_DEPTH, t_interval
from lextally.relevance.data.collection import matching_id_column
from lextally.relevance.data.ratings import Ratings
from lextally.relevance.model.grader import Grader
from lextally.relevance.model.ranker import JudgedQueries, SearchRanker
from lextally.relevance.model.segments import Segments, find_first, running_total
from lextally.relevance.model.stack import Stack
from lextally.relevance.search.catalog import graded_candidates
from lextally.relevance.search.index import Index
from lextally.relevance.search.retrieval import Retriever
from lextally.relevance.training.listnet import (
    CandidateLists,
    RankingExample,
    fit_weights,
    ideal_dcg,
    untrained_weights,
)
from lextally.relevance.training.stacking import HeldOut
from lextally.runtime.notices import notice, progress
from lextally.runtime.results import Result

_MAX_QUERIES = 1000  # A dozen weights learn nothing more from a larger sample.


@dataclass(frozen=True)
class RankingScore(Result):
    """This scores search over the whole catalogue, for held-out queries. An unjudged product is not relevant.

    Attributes
    ----------
    metric : str
        The name of the measure, "nDCG@10".
    score, baseline : float
        The mean for the model, and for BM25 alone.
    interval : tuple of float
        The score's 95% interval.
    queries : int
        How many queries were scored.
    """

    metric: str
    score: float
    interval: tuple[float, float]
    baseline: float
    queries: int


def train_ranker(
    grader: Grader, ratings: Ratings, index: Index, held_out: HeldOut, seed: int
) -> tuple[SearchRanker, RankingScore | None]:
    """Fit and score the ranker. `held_out` has the grader's folds by query, and the stack fitted without each."""
    judged, query_folds = _judged_queries(ratings, index, held_out.folds)
    examples = _examples(grader, index, judged, query_folds, held_out.stacks, seed)
    untrained = untrained_weights(judged.texts)
    # With fewer queries than folds, the grader's folds are by row, and no query is new to any of its stacks.
    query_fold_pairs = pl.DataFrame([ratings.table.labels(ratings.columns.query), pl.Series(held_out.folds)]).n_unique()
    if query_fold_pairs > len(judged.texts) or len({example.fold for example in examples}) < 2:
        notice(
            f"Too few queries have a relevant product in {index.table.name} to train the ranker on, "
            "so its weights stay untrained."
        )
        return SearchRanker(untrained, judged), None
    return SearchRanker(fit_weights(examples, untrained), judged), _cross_validate(examples, untrained)


def _judged_queries(ratings: Ratings, index: Index, folds: np.ndarray) -> tuple[JudgedQueries, np.ndarray]:
    """Return the judgements by query, and each query's fold. A pair that was judged repeatedly has its mean gain."""
    low, high = ratings.scale.low, ratings.scale.high
    floor = max(low, 0) if high > 0 else low  # As in trec_eval, a negative grade gains no less than 0 does.
    keys, own = index.keys_of(ratings.table), index.keys()
    column = matching_id_column(ratings.table, index.id_column) if index.id_column else None
    ids = ratings.table.labels(column) if column else None
    if ids is not None and name_words(ids.name) == ["id"]:  # It may only number the ratings, so the words must agree.
        ids = ids.set(pl.Series(own[index.rows_of(ids)] != keys), "")
    found = index.locate(keys, ids)
    rows = pl.DataFrame(
        {
            "query": ratings.table.labels(ratings.columns.query),
            "product": np.where(found >= 0, own[found], keys),  # Its words may have changed since.
            "id": index.ids.gather(found).set(pl.Series(found < 0), ""),
            "gain": ((ratings.grades - floor) / (high - floor)).clip(0),
            "fold": folds,
        }
    ).filter(~ratings.assumed)
    pairs = rows.group_by("query", "product", "id").agg(pl.mean("gain"), pl.min("fold")).sort("query", "product", "id")
    queries = pairs.group_by("query", maintain_order=True).agg(pl.len(), pl.min("fold"))
    judged = JudgedQueries(
        texts=queries["query"].to_list(),
        offsets=running_total(queries["len"].to_numpy()),
        products=pairs["product"].to_numpy(writable=True),
        gains=pairs["gain"].to_numpy().astype(np.float32),
        ids=pairs["id"].to_list() if index.id_column else None,
    )
    return judged, queries["fold"].to_numpy()


def _examples(
    grader: Grader, index: Index, judged: JudgedQueries, folds: np.ndarray, stacks: list[Stack], seed: int
) -> list[RankingExample]:
    """Search the catalogue for each query that has a relevant product in it, as if the query were new."""
    retriever = Retriever(index, judged)
    rows = index.locate(judged.products, pl.Series(judged.ids) if judged.ids else None)
    findable = np.where(rows >= 0, judged.gains, 0)
    # Products without ids are one product if they have the same words.
    products = index.locate(index.keys(), index.ids)
    answerable = np.unique(Segments(judged.offsets).rows[findable > 0])
    chosen = np.sort(np.random.default_rng(seed).permutation(answerable)[:_MAX_QUERIES])
    examples = []
    with progress("Training the ranker", len(chosen)) as advance:
        for fold, stack in enumerate(stacks):
            queries = chosen[folds[chosen] == fold]
            texts = pl.Series([judged.texts[query] for query in queries], dtype=pl.String)
            found = graded_candidates(replace(grader, unseen=stack, seen=None), retriever, texts, hidden=folds == fold)
            for query, graded in zip(queries, found, strict=True):
                own = slice(judged.offsets[query], judged.offsets[query + 1])
                gains = _gains(products[graded.found.rows], rows[own], judged.gains[own])
                best = ideal_dcg(findable[own])
                examples.append(RankingExample(graded.signals, gains, best, graded.found.bm25, fold))
            advance(len(queries))
    return examples


def _gains(candidates: np.ndarray, products: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Look up each candidate's gain. A product that is a candidate twice earns it once."""
    found, first = find_first(products, candidates), find_first(candidates, candidates) == np.arange(len(candidates))
    return np.where((found >= 0) & first, gains[found], np.nan)


def _cross_validate(examples: list[RankingExample], untrained: Mapping[str, float]) -> RankingScore:
    by_fold = []
    for fold in sorted({example.fold for example in examples}):
        weights = fit_weights([example for example in examples if example.fold != fold], untrained)
        by_fold.append(CandidateLists([example for example in examples if example.fold == fold]).ndcg_under(weights))
    trained, bm25 = np.concatenate(by_fold), np.concatenate([example.bm25 for example in examples])
    return RankingScore(
        metric=f"nDCG@{NDCG_DEPTH}",
        score=float(trained.mean()),
        interval=t_interval(trained, lowest=0.0),
        baseline=float(CandidateLists(examples).ndcg(bm25).mean()),
        queries=len(examples),
    )
