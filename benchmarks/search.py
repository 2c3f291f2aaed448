"""The quality of search over a whole catalogue, on queries that the model has not seen, beside bm25s."""

from dataclasses import dataclass, replace
from pathlib import Path

import bm25s
import ir_measures
import numpy as np
import polars as pl
import Stemmer

import lextally as lt
from benchmarks.harness import Table
from benchmarks.memo import ENCODER, Memo
from benchmarks.relevance import read
from lextally.io.trec import read_trec_or_table
from lextally.relevance.model.constants import CURRENT
from lextally.relevance.model.ranker import SearchRanker
from lextally.relevance.search.retrieval import Retriever
from lextally.relevance.training.listnet import TOPICAL_WEIGHTS

FOLDS, FEW, DEPTH = 5, 40, CURRENT.depth
MEASURES = [ir_measures.nDCG @ 10, ir_measures.nDCG(judged_only=True) @ 10]


@dataclass
class Collection:
    catalog: pl.DataFrame  # id, title, text
    queries: pl.DataFrame  # query_id, query
    qrels: pl.DataFrame  # query_id, doc_id, grade

    def scores(self, run: pl.DataFrame) -> list[float]:
        """nDCG@10 by trec_eval, over all products and over judged ones. A query that finds nothing scores 0."""
        qrels = [ir_measures.Qrel(*row) for row in self.qrels.iter_rows()]
        hits = run.select("query_id", "doc_id", -pl.col("position").cast(float))
        found = ir_measures.calc_aggregate(MEASURES, qrels, [ir_measures.ScoredDoc(*row) for row in hits.iter_rows()])
        return [found[measure] for measure in MEASURES]

    def run_of(self, queries: pl.DataFrame, found: list[np.ndarray]) -> pl.DataFrame:
        """A run, from the catalogue's rows for each query."""
        rows = [
            (query, product, position)
            for query, best in zip(queries["query_id"], found, strict=True)
            for position, product in enumerate(self.catalog["id"].gather(best), 1)
        ]
        return pl.DataFrame(rows, ["query_id", "doc_id", "position"], orient="row")


def cranfield(data: Path) -> Collection:
    folder = data / "search" / "cranfield"
    return Collection(
        pl.read_ndjson(folder / "corpus.jsonl.gz").rename({"_id": "id"}),
        pl.read_ndjson(folder / "queries.jsonl.gz").select(query_id="_id", query="text"),
        read_trec_or_table(folder / "qrels.txt").frame.with_columns(pl.col("grade").cast(int)),
    )


def crowdflower(data: Path) -> Collection:
    rows = read(data, "crowdflower").select(
        "query",
        title="product_title",
        text=pl.col("product_description").fill_null(""),
        grade=pl.col("median_relevance").cast(int) - 1,
    )
    number = pl.int_range(pl.len()).cast(pl.String)
    catalog = rows.select("title", "text").unique().sort("title", "text").with_columns(id=number)
    queries = rows.select("query").unique().sort("query").with_columns(query_id=number)
    qrels = rows.join(catalog, on=["title", "text"], maintain_order="left").join(
        queries, on="query", maintain_order="left"
    )
    qrels = qrels.select("query_id", doc_id="id", grade="grade").unique(
        ["query_id", "doc_id"], keep="first", maintain_order=True
    )
    return Collection(catalog, queries, qrels)


class Peer:
    """bm25s with its defaults, English stop words and stems."""

    def __init__(self, texts: list[str]) -> None:
        self._stemmer, self._index = Stemmer.Stemmer("english"), bm25s.BM25()
        self._index.index(self._tokenize(texts), show_progress=False)

    def _tokenize(self, texts: list[str]) -> object:
        return bm25s.tokenize(texts, stopwords="en", stemmer=self._stemmer, show_progress=False)

    def search(self, queries: list[str], k: int) -> list[np.ndarray]:
        rows, scores = self._index.retrieve(self._tokenize(queries), k=k, show_progress=False)
        return [found[score > 0] for found, score in zip(rows, scores, strict=True)]


def peer_run(collection: Collection) -> pl.DataFrame:
    peer = Peer((collection.catalog["title"] + " " + collection.catalog["text"]).to_list())
    return collection.run_of(collection.queries, peer.search(collection.queries["query"].to_list(), DEPTH))


def own_bm25_run(collection: Collection, model: lt.RelevanceModel, queries: pl.DataFrame) -> pl.DataFrame:
    retriever = Retriever(model.catalog_.index)
    found = map(retriever.candidates, retriever.parse(queries["query"]))
    return collection.run_of(queries, [each.rows[: each.found_by_bm25] for each in found])


def runs(collection: Collection, encoder: Memo | None) -> dict[str, pl.DataFrame]:
    """Each query's results, from models that were trained without its fold."""
    random, products = np.random.default_rng(0), collection.catalog
    folds = random.permutation(len(collection.queries)) % FOLDS
    parts: dict[str, list[pl.DataFrame]] = {}
    for fold in range(FOLDS):
        test, train = collection.queries.filter(folds == fold), collection.queries.filter(folds != fold)
        for size, queries in ((f"{FEW} queries", train.sample(FEW, seed=fold)), ("all training queries", train)):
            model = lt.RelevanceModel(text=["title", "text"], encoder=encoder)
            model.fit(collection.qrels.join(queries, on="query_id", how="semi"), queries=queries, catalog=products)
            products = model.catalog_  # So the catalogue is encoded once.
            untrained = lt.RelevanceModel.from_model(replace(model.model_, ranker=SearchRanker()))
            for name, searcher in ((f"default weights, {size}", untrained), (f"trained, {size}", model)):
                parts.setdefault(name, []).append(searcher.rank_queries(test, products, DEPTH))
        fusion = lt.RelevanceModel.from_model(replace(model.model_, ranker=SearchRanker(TOPICAL_WEIGHTS)))
        parts.setdefault("untrained fusion", []).append(fusion.rank_queries(test, products, DEPTH))
        if encoder is None:
            parts.setdefault("its own BM25", []).append(own_bm25_run(collection, model, test))
    names = sorted(parts, key=lambda name: ("queries" in name, "fusion" in name))  # Those that learn nothing first.
    return {name: pl.concat(parts[name], how="vertical_relaxed") for name in names}


def run(data: Path) -> list[Table]:
    columns: dict[str, list[float]] = {}
    for collection in (cranfield(data), crowdflower(data)):
        found = {"bm25s": peer_run(collection)}
        found |= {f"lextally, {name}": results for name, results in runs(collection, None).items()}
        found |= {f"with the encoder, {name}": results for name, results in runs(collection, Memo("search")).items()}
        for name, results in found.items():
            columns.setdefault(name, []).extend(collection.scores(results))
    method = (
        f"nDCG@10 by trec_eval over the whole catalogue, in {FOLDS} folds by query, so each is new to its model. "
        "An unjudged product counts as not relevant; under *judged*, unjudged ones are first dropped from the top "
        f"{DEPTH}. The catalogue of crowdflower is its distinct products, and the gain is the grade less 1. bm25s has "
        "its defaults, English stop words and stems. lextally's own BM25 also corrects spelling. The untrained fusion "
        "has the topical weights, and uses no judgements. With default weights, as after training without "
        f"`--catalog`, only the grader has learned from the queries. The encoder is {ENCODER}. The signals and the "
        "untrained weights were chosen with these two collections and homedepot in view. Many of cranfield's queries "
        "share relevant documents, which is where training gains most."
    )
    header = ["", "cranfield", "cranfield, judged", "crowdflower", "crowdflower, judged"]
    rows = [[name, *(f"{score:.3f}" for score in scores)] for name, scores in columns.items()]
    return [Table("Search: quality", method, header, rows)]
