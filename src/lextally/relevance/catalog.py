"""Searching a catalogue: BM25 finds the candidates, and the grader orders them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lextally.counts.features import word_counts
from lextally.counts.weighting import SATURATED, bm25_idf, weigh
from lextally.io.containers import as_table
from lextally.io.table import Table
from lextally.relevance.model import Grader
from lextally.relevance.pairs import correct_queries, cut_columns, split_words, stem_words
from lextally.relevance.spelling import Speller
from lextally.runtime.errors import InputError
from lextally.runtime.results import Result
from lextally.text.tokens import Tokens

_CANDIDATES = 100


@dataclass(frozen=True)
class Hit:
    row: int  # In the catalogue, from 0.
    prediction: Any
    score: float
    bm25: float
    bm25_rank: int
    fields: dict[str, str]


@dataclass(frozen=True)
class Ranking(Result):
    query: str
    mended_query: str
    candidates: int
    hits: list[Hit]


class Catalog:
    """An index of products. Build it once and search it many times, from any number of threads."""

    def __init__(self, grader: Grader, table: Table) -> None:
        self.grader, self.table, self._tokenizer = grader, table, grader.featurizer.tokenizer
        cells = [table.column(name) for name in grader.columns.text]
        if not len(table):
            raise InputError(f"{table.name} has no products.")
        words = Tokens.joined(cut_columns(split_words(self._tokenizer, cells), len(table), len(cells)))
        self._speller = Speller.fit(
            words, self._tokenizer.language
        )  # The catalogue may hold words that the training rows lacked.
        stems = stem_words(self._tokenizer, words)
        counts, self._vocabulary = word_counts(stems), stems.vocabulary
        idf = bm25_idf(counts.document_frequency(), len(table))
        self._postings = weigh(counts, idf, SATURATED, mean_length=stems.lengths.mean()).to_scipy().tocsc()

    def __len__(self) -> int:
        return len(self.table)

    def _retrieve(self, words: Tokens, count: int) -> tuple[np.ndarray, np.ndarray]:
        stems, postings, scores = stem_words(self._tokenizer, words), self._postings, np.zeros(len(self), np.float32)
        for word in sorted(set(self._vocabulary.find(stems.vocabulary)[stems.ids].tolist()) - {-1}):
            entries = slice(*postings.indptr[word : word + 2])
            scores[postings.indices[entries]] += postings.data[entries]
        rows = np.flatnonzero(scores)
        if len(rows) > count:
            rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
        rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
        return rows, scores[rows]

    def search(self, query: str, k: int = 10) -> Ranking:
        """The best `k` products. One that shares no word with the query is never a candidate."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k is the number of results, at least 1, not {k!r}.")
        grader = self.grader
        typed = split_words(self._tokenizer, [asked := as_table({"query": [query]}).column("query")])
        corrected = correct_queries(self._speller, typed)
        rows, bm25 = self._retrieve(Tokens.concatenate([typed, corrected]), max(_CANDIDATES, k))
        found = self.table.take(rows)
        pairs = {grader.columns.query: asked.new_from_index(0, len(rows))}
        graded = grader.predict_table(Table(pl.DataFrame(pairs | {n: found.column(n) for n in grader.columns.text})))
        predictions, scores = graded["prediction"].tolist(), graded["score"].tolist()
        hits = [
            Hit(int(rows[at]), predictions[at], scores[at], float(bm25[at]), at + 1, found.frame.row(at, named=True))
            for at in np.argsort(-graded["score"], kind="stable")[:k].tolist()
        ]
        return Ranking(asked[0], " ".join(corrected.document(0)), len(rows), hits)
