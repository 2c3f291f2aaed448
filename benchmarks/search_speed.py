"""The speed of indexing a catalogue and of one query, beside bm25s."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import lextally as lt
from benchmarks.harness import Table, ratio, seconds, timed
from benchmarks.relevance import read
from benchmarks.search import Peer
from lextally.relevance.search.retrieval import Retriever

SIZES = (10_000, 1_000_000)
QUERIES = 30


def _titles(titles: pl.Series, count: int) -> pl.Series:
    """Distinct titles first. Each further one is the first half of one title and the second half of another."""
    words, random = titles.str.split(" "), np.random.default_rng(0)
    pairs = pl.DataFrame({name: words.gather(random.integers(len(titles), size=count)) for name in ("first", "second")})
    first, second = pl.col("first").list, pl.col("second").list
    halves = pl.concat_list(first.head(first.len() // 2), second.slice(second.len() // 2)).list.join(" ")
    return pl.concat([titles, pairs.select(halves.alias(titles.name)).to_series()])[:count]


def _median(search: Callable[[str], object], queries: list[str]) -> float:
    return float(np.median([timed(partial(search, query), 2)[0] for query in queries]))


def _measure(model: lt.RelevanceModel, titles: pl.Series, queries: list[str]) -> list[list[object]]:
    peer_indexing, peer = timed(partial(Peer, titles.to_list()))
    indexing, catalog = timed(partial(model.index, titles.to_frame()))
    retriever, size = Retriever(catalog.index), f"{len(titles):,}"

    def retrieve(query: str) -> object:
        return retriever.candidates(retriever.parse(pl.Series([query]))[0])

    peer_query = _median(lambda query: peer.search([query], 10), queries)
    ours = [_median(retrieve, queries), _median(lambda query: model.rank(query, catalog), queries)]
    return [
        [size, "bm25s", seconds(peer_indexing), seconds(peer_query), ""],
        [size, "lextally", seconds(indexing), *map(seconds, ours)],
        [size, "times faster", ratio(peer_indexing, indexing), *(f"{peer_query / time:.2g}x" for time in ours)],
    ]


def run(data: Path) -> list[Table]:
    train, test = read(data, "homedepot/train"), read(data, "homedepot/test")
    model = lt.RelevanceModel("search_term", "product_title").fit(train[:5000], "relevance")
    titles, queries = train["product_title"].unique(maintain_order=True), test["search_term"][:QUERIES].to_list()
    model.rank(queries[0], train[:500])  # Kernels load once.
    rows = [row for size in SIZES for row in _measure(model, _titles(titles, size), queries)]
    method = (
        "homedepot's product titles, and beyond them halves of two titles joined, from memory and with no encoder. "
        f"A query's time is the median of {QUERIES} test queries, from text to results. bm25s has its default NumPy "
        "back end, and gives ten rows by BM25. lextally's index also holds a speller and a latent space; it finds and "
        "measures over a hundred candidates, and the whole query then grades and orders them."
    )
    return [Table("Search: speed", method, ["products", "", "index", "find candidates", "whole query"], rows)]
