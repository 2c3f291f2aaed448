"""Which encoder to recommend: each one's worth in classifying, labelling and search, on samples."""

from pathlib import Path

import polars as pl

import lextally as lt
from benchmarks.encoder import sample
from benchmarks.harness import Table
from benchmarks.label import with_pool
from benchmarks.memo import E5, MINILM, MULTILINGUAL, Memo, short_name
from benchmarks.search import DEPTH, cranfield

ROWS, POOL, LABELS, QUERIES, DOCUMENTS = 1000, 2000, 400, 40, 400


def scores(data: Path, encoder: str | None) -> list[str]:
    def memo(name: str) -> Memo | None:
        return Memo(name, encoder) if encoder else None

    found = []
    for name in ("sst2", "reviews_id"):
        texts, labels, test, truth = sample(data, name, ROWS)
        found.append(lt.Classifier(encoder=memo(name)).fit(texts, labels).score(test, truth))
    texts, labels = sample(data, "banking77", POOL)[:2]
    model = with_pool(texts, labels, range(0, POOL, POOL // LABELS), memo("banking77"), seed=0)
    found.append(model.score(*sample(data, "banking77", ROWS)[2:]))

    collection = cranfield(data)
    collection.catalog = collection.catalog.sample(DOCUMENTS, seed=0)
    collection.qrels = collection.qrels.join(collection.catalog, left_on="doc_id", right_on="id", how="semi")
    answerable = collection.queries.join(collection.qrels.filter(pl.col("grade") > 0), on="query_id", how="semi")
    queries = answerable.sort("query_id").sample(fraction=1, shuffle=True, seed=0)
    train, test = queries[:QUERIES], queries[QUERIES:]
    searcher = lt.RelevanceModel(text=["title", "text"], encoder=memo("search"))
    searcher.fit(collection.qrels.join(train, on="query_id", how="semi"), queries=train, catalog=collection.catalog)
    collection.qrels = collection.qrels.join(test, on="query_id", how="semi")
    ndcg = collection.scores(searcher.rank_queries(test, searcher.catalog_, DEPTH))[0]
    return [*(f"{accuracy:.1%}" for accuracy in found), f"{ndcg:.3f}"]


def run(data: Path) -> list[Table]:
    rows = [[short_name(each) if each else "none", *scores(data, each)] for each in (None, MINILM, E5, MULTILINGUAL)]
    method = (
        f"Classifying is test accuracy from {ROWS:,} training rows. Labelling is that from {LABELS} labels in a pool "
        f"of {POOL:,}. Each is scored on at most {ROWS:,} rows, so gaps under 2 points may be chance. Search is "
        f"nDCG@10 over {DOCUMENTS} of the abstracts, after training on {QUERIES} other queries. e5 is given no prompts."
    )
    header = ["encoder", "classify sst2", "classify reviews_id (Indonesian)", "label banking77", "search cranfield"]
    return [Table("Choosing an encoder", method, header, rows)]
