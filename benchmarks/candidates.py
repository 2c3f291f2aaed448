"""Ordering an engine's own results for new queries, and keeping what was learned when titles change."""

from dataclasses import replace
from pathlib import Path

import ir_measures
import numpy as np
import polars as pl

import lextally as lt
from benchmarks.harness import Table
from benchmarks.relevance import read
from benchmarks.search import FOLDS, Collection, Peer, crowdflower
from lextally.learn.ranking import t_interval


def chorus(data: Path) -> Collection:
    rows = read(data, "chorus").unique(["query", "docid"], keep="first", maintain_order=True)
    catalog = rows.select(id="docid", title="name", text="description").unique("id", keep="first", maintain_order=True)
    queries = rows.select("query").unique().sort("query").with_columns(query_id=pl.int_range(pl.len()).cast(pl.String))
    qrels = rows.join(queries, on="query", maintain_order="left")
    return Collection(
        catalog, queries, qrels.select("query_id", doc_id="docid", grade=pl.col("final_rating").cast(int))
    )


def ndcg(collection: Collection, run: pl.DataFrame) -> np.ndarray:
    """Each query's nDCG@10 by trec_eval, for a run whose rows are in the order of their ranks."""
    qrels = [ir_measures.Qrel(*row) for row in collection.qrels.iter_rows()]
    hits = [ir_measures.ScoredDoc(*row, -at) for at, row in enumerate(run["query_id", "doc_id"].iter_rows())]
    found = {each.query_id: each.value for each in (ir_measures.nDCG @ 10).iter_calc(qrels, hits)}
    return np.array([found[query] for query in collection.queries["query_id"]])


def by_bm25(collection: Collection, listed: pl.DataFrame) -> pl.DataFrame:
    peer, queries = Peer((collection.catalog["title"] + " " + collection.catalog["text"]).to_list()), collection.queries
    found = collection.run_of(queries, peer.search(queries["query"].to_list(), len(collection.catalog)))
    ranked = listed.join(found, on=["query_id", "doc_id"], how="left", maintain_order="left")
    return ranked.sort("position", nulls_last=True, maintain_order=True)


def reordered(name: str, collection: Collection) -> list[object]:
    listed, parts = collection.qrels.drop("grade"), []
    folds = np.random.default_rng(0).permutation(len(collection.queries)) % FOLDS
    for fold in range(FOLDS):
        test, train = collection.queries.filter(folds == fold), collection.queries.filter(folds != fold)
        model = lt.RelevanceModel(text=["title", "text"])
        model.fit(collection.qrels.join(train, on="query_id", how="semi"), queries=train, catalog=collection.catalog)
        parts.append(model.rank_queries(test, model.catalog_, candidates=listed.join(test, on="query_id", how="semi")))
    own, ours = ndcg(collection, listed), ndcg(collection, pl.concat(parts))
    shuffled = np.mean([ndcg(collection, listed.sample(fraction=1, shuffle=True, seed=seed)) for seed in range(10)])
    scores = [shuffled, own.mean(), ndcg(collection, by_bm25(collection, listed)).mean(), ours.mean()]
    gain = "{:+.3f} ({:+.3f} to {:+.3f})".format((ours - own).mean(), *t_interval(ours - own))
    return [name, len(own), *(f"{score:.3f}" for score in scores), gain]


def renamed(name: str, collection: Collection) -> list[object]:
    clicks = collection.qrels.filter(pl.col("grade") > 0).sample(fraction=1, shuffle=True, seed=0)
    clicks = (
        clicks.sort("grade", maintain_order=True).unique("query_id", keep="last", maintain_order=True).drop("grade")
    )
    model = lt.RelevanceModel(text=["title", "text"]).fit(
        clicks, queries=collection.queries, catalog=collection.catalog
    )
    is_clicked = pl.col("id").is_in(clicks["doc_id"].to_list())
    changed = collection.catalog.with_columns(
        title=pl.when(is_clicked).then(pl.col("title") + " New").otherwise("title")
    )
    ranker = model.model_.ranker
    by_words = lt.RelevanceModel.from_model(
        replace(model.model_, ranker=replace(ranker, judged=replace(ranker.judged, ids=None)))
    )
    runs = [
        searcher.rank_queries(collection.queries, products, 3)
        for searcher, products in ((model, model.catalog_), (model, changed), (by_words, changed))
    ]
    return [name, *(f"{len(clicks.join(run, on=clicks.columns, how='semi')) / len(clicks):.0%}" for run in runs)]


def run(data: Path) -> list[Table]:
    sets = {"crowdflower": crowdflower(data), "chorus": chorus(data)}
    return [
        Table(
            "Search: ordering an engine's results",
            f"A query's candidates are its rated products. nDCG@10 by trec_eval, in {FOLDS} folds by query, so each is "
            "new to its model. Neither set records the engine's ranks, so the order of the file stands for them; where "
            "that scores like a random order, bm25s is the fairer engine to compare with. The gain is over the file's "
            "order, with its 95% interval. There is no encoder.",
            ["Data", "Queries", "Random order", "The file's order", "bm25s", "lextally", "Gain"],
            [reordered(*each) for each in sets.items()],
        ),
        Table(
            "Search: products whose titles change",
            "The model learns from one click for each query, on one of its best-rated products. The figure is how "
            'often that product is in the top three of the whole catalogue, before and after " New" joins its title.',
            ["Data", "Before", "After", "After, without ids"],
            [renamed(*each) for each in sets.items()],
        ),
    ]
