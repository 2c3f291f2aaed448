"""Sparse features of single words and of pairs of words, for the linear model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lextally.counts.pairs import rank_pairs
from lextally.counts.tally import tally
from lextally.learn.matrix import Matrix
from lextally.relevance.model.batch import Batch, Topic
from lextally.relevance.model.segments import find_keys, running_total
from lextally.text.tokens import Tokens

# The size of a block's values sets how far ridge regression trusts it. They were chosen by cross-validation.
_QUERY_SIZE, _TFIDF_SIZE, _MISSING_SIZE, _WORD_SIZE, _BESIDE_SIZE = 0.5, 0.3, 0.42, 0.35, 0.25
_CROSS_SIZE, _EMBEDDING_SIZE = 1.2, 0.7

_DIMENSIONS = 384  # Of an embedding. Each one costs as much as a word in every row.
_CROSSED_WORDS = 32  # Of each text. Crosses grow with the product of the two lengths.


class Block(NamedTuple):
    topic: Topic
    name: str
    rows: Matrix


def _counted(batch: Batch, tokens: Tokens, chosen: np.ndarray, sizes: np.ndarray) -> Matrix:
    """The counts of the chosen tokens, times each row's size. A repeated word is one entry, as `fit_ridge` needs."""
    ids, words = np.where(chosen, tokens.ids, -1), batch.words
    counts = tally([ids], tokens.offsets, words.training_ids, len(words.stats.vocabulary))
    return counts.with_values((counts.values * sizes.repeat(counts.indptr[1:] - counts.indptr[:-1])).astype(np.float32))


def _one_hot(columns: np.ndarray, width: int, size: float) -> Matrix:
    """A single entry for each row, or none where the column is -1."""
    present = columns >= 0
    kept = columns[present].astype(np.int32)
    return Matrix(running_total(present), kept, np.full(len(kept), size, np.float32), width)


def plain_blocks(batch: Batch, names: Sequence[str], queries: np.ndarray) -> Iterator[Block]:
    """The query as a category, then the TF-IDF of each text."""
    category = _one_hot(find_keys(queries, batch.pairs.query_keys), len(queries), _QUERY_SIZE)
    yield Block(Topic.RATINGS, f"this {names[0]}", category)
    for name, column in zip(names, batch.columns, strict=True):
        tfidf = column.training_tfidf
        topic = Topic.RATINGS if name == names[0] else Topic.OTHER_WORDS
        yield Block(topic, f"words of {name}", tfidf.with_values(tfidf.values * _TFIDF_SIZE))


def match_blocks(batch: Batch, names: Sequence[str]) -> Iterator[Block]:
    """Which words were found or missed, and what stands beside the match: "case for" and "cover" mark accessories."""
    query, main, queries, mains = batch.pairs.query, batch.pairs.fields[0], batch.query_segments, batch.main_segments
    found, places = batch.query_in_fields.found[0], batch.query_in_fields.places[0]
    missing = _counted(batch, query, ~found, np.full(len(query), _MISSING_SIZE))
    matched = _counted(batch, query, found, _WORD_SIZE / np.sqrt(np.maximum(queries.lengths, 1)))
    extra = _counted(batch, main, ~batch.main_in_query.found[0], _WORD_SIZE / np.sqrt(np.maximum(mains.lengths, 1)))
    yield Block(Topic.QUERY_WORDS, f"{names[0]} words missing from {names[1]}", missing)
    yield Block(Topic.QUERY_WORDS, f"{names[0]} words found in {names[1]}", matched)
    yield Block(Topic.OTHER_WORDS, f"{names[1]} words not in {names[0]}", extra)

    first = queries.min(np.where(found, places, len(main.ids))).astype(int)
    last = queries.max(places, empty=-1).astype(int)
    for side, beside in (("before", first - 1), ("after", last + 1)):
        inside = (last >= 0) & (beside >= 0) & (beside < mains.lengths)
        words = np.full(len(main), -1)
        words[inside] = batch.words.training_ids[main.ids[(main.offsets[:-1] + beside)[inside]]]
        rows = _one_hot(words, len(batch.words.stats.vocabulary), _BESIDE_SIZE)
        yield Block(Topic.OTHER_WORDS, f"word of {names[1]} {side} the match", rows)


def embedded_blocks(batch: Batch, names: Sequence[str]) -> Iterator[Block]:
    if vectors := batch.embedded:
        query, main = (rows[:, :_DIMENSIONS] * _EMBEDDING_SIZE for rows in (vectors.query, vectors.main))
        gap = Matrix.from_dense(np.abs(query - main))
        yield Block(Topic.RATINGS, f"meaning of {names[0]}", Matrix.from_dense(query))
        yield Block(Topic.MEANING, f"gap in meaning between {names[0]} and {names[1]}", gap)


class _Crossed(NamedTuple):
    """Each query word with each word of the main field, as ragged rows."""

    offsets: np.ndarray
    query_words: np.ndarray
    main_words: np.ndarray
    values: np.ndarray  # The product of the two words' TF-IDF.


def _cross(batch: Batch) -> _Crossed:
    query, main = batch.columns[0].training_tfidf, batch.columns[1].training_tfidf
    down, across = (np.minimum(side.indptr[1:] - side.indptr[:-1], _CROSSED_WORDS) for side in (query, main))
    offsets = running_total(down * across)
    rows = np.arange(len(query)).repeat(down * across)
    first, second = np.divmod(np.arange(offsets[-1]) - offsets[rows], across[rows])
    first, second = first + query.indptr[rows], second + main.indptr[rows]
    return _Crossed(offsets, query.indices[first], main.indices[second], query.values[first] * main.values[second])


def _keys(query_words: np.ndarray, main_words: np.ndarray) -> np.ndarray:
    return query_words.astype(np.int64) << 32 | main_words


@dataclass(frozen=True, eq=False)
class Crosses:
    """The pairs of a query word and a word of the main field that several training rows hold."""

    keys: np.ndarray

    @classmethod
    def fit(cls, batch: Batch) -> "Crosses":
        crossed = _cross(batch)
        ranks, query_words, main_words = rank_pairs(crossed.query_words, crossed.main_words)
        return cls(_keys(query_words, main_words)[np.bincount(ranks) > 1])

    def block(self, batch: Batch, names: Sequence[str]) -> Block:
        crossed = _cross(batch)
        columns = find_keys(self.keys, _keys(crossed.query_words, crossed.main_words)).astype(np.int32)
        kept = columns >= 0
        indptr, values = running_total(kept)[crossed.offsets], crossed.values[kept] * _CROSS_SIZE
        rows = Matrix(indptr, columns[kept], values, len(self.keys))
        return Block(Topic.RATINGS, f"{names[0]} words with {names[1]} words", rows)

    def names(self, words: list[str]) -> list[str]:
        return [f"{words[key >> 32]} x {words[key & 0xFFFFFFFF]}" for key in self.keys.tolist()]
