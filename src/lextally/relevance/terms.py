"""Sparse features of single words and of pairs of words, for the linear model.

The size of a block's values sets how far ridge regression trusts it. The sizes were chosen by cross-validation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lextally.counts.pairs import rank_pairs
from lextally.learn.matrix import Matrix
from lextally.relevance.matching import Batch
from lextally.relevance.overlap import owners, reduce_rows
from lextally.text.tokens import Tokens

Blocks = Iterator[tuple[str, Matrix]]

_DIMENSIONS = 384  # Of an embedding. Each one costs as much as a word in every row.
_CROSSED_WORDS = 32  # Of each text. Crosses grow with the product of the two lengths.


def _select(tokens: Tokens, known: np.ndarray, chosen: np.ndarray, values: np.ndarray, width: int) -> Matrix:
    columns = known[tokens.ids]
    chosen = chosen & (columns >= 0)
    indptr = np.concatenate([[0], np.cumsum(chosen)])[tokens.offsets]
    return Matrix(indptr, columns[chosen], values[chosen].astype(np.float32), width)


def _one_each(columns: np.ndarray, width: int, value: float) -> Matrix:
    """A single entry for each row, or none where the column is -1."""
    kept = columns[columns >= 0].astype(np.int32)
    return Matrix(np.concatenate([[0], np.cumsum(columns >= 0)]), kept, np.full(len(kept), value, np.float32), width)


def _scaled(rows: Matrix, factor: float) -> Matrix:
    return rows.with_values(rows.values * np.float32(factor))


def plain_blocks(batch: Batch, names: Sequence[str], queries: np.ndarray) -> Blocks:
    """The query as a category, then the TF-IDF of each text."""
    yield f"this {names[0]}", _one_each(find_keys(queries, batch.pairs.query_keys), len(queries), 0.5)
    for name, text in zip(names, [batch.query, *batch.fields], strict=True):
        yield f"words of {name}", _scaled(batch.words.in_training_columns(text.tfidf), 0.3)


def match_blocks(batch: Batch, names: Sequence[str], width: int) -> Blocks:
    """Which words were found or missed, and what stands beside the match: "case for" and "cover" mark accessories."""
    query, main, known = batch.pairs.query, batch.pairs.fields[0], batch.words.known
    forward = batch.alignments[0]
    missing = np.full(len(query.ids), 0.42)
    yield f"{names[0]} words missing from {names[1]}", _select(query, known, ~forward.found, missing, width)
    for name, tokens, chosen in (
        (f"{names[0]} words found in {names[1]}", query, forward.found),
        (f"{names[1]} words not in {names[0]}", main, ~batch.reverse.found),
    ):
        yield name, _select(tokens, known, chosen, 0.35 / np.sqrt(tokens.lengths[owners(tokens.offsets)]), width)
    ids = np.append(known[main.ids], -1)
    first = reduce_rows(np.minimum, np.where(forward.found, forward.places, 2**24), query.offsets).astype(int)
    last = reduce_rows(np.maximum, forward.places, query.offsets, -1).astype(int)
    for side, places in (("before", first - 1), ("after", last + 1)):
        inside = (last >= 0) & (places >= 0) & (places < main.lengths)
        words = ids[np.where(inside, main.offsets[:-1] + places, -1)]
        yield f"word of {names[1]} {side} the match", _one_each(words, width, 0.25)


def embedded_blocks(batch: Batch, names: Sequence[str]) -> Blocks:
    if vectors := batch.embedded:
        query, main = (rows[:, :_DIMENSIONS] * np.float32(0.7) for rows in (vectors.query, vectors.main))
        yield f"meaning of {names[0]}", Matrix.from_dense(query)
        yield f"gap in meaning between {names[0]} and {names[1]}", Matrix.from_dense(np.abs(query - main))


def _cross(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each query word with each word of the main field: row bounds, the two words, and the product of their TF-IDF."""
    left, right = (batch.words.in_training_columns(text.tfidf) for text in (batch.query, batch.fields[0]))
    across = np.diff(right.indptr).clip(max=_CROSSED_WORDS)
    indptr = np.concatenate([[0], np.cumsum(np.diff(left.indptr).clip(max=_CROSSED_WORDS) * across)])
    rows = owners(indptr)
    first, second = np.divmod(np.arange(indptr[-1]) - indptr[rows], across[rows])
    first, second = first + left.indptr[rows], second + right.indptr[rows]
    return (
        indptr,
        left.indices[first],
        right.indices[second],
        left.values[first] * right.values[second] * np.float32(1.2),
    )


def find_keys(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The position of each wanted key among the sorted keys, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, places, -1)


@dataclass(frozen=True, eq=False)
class Crosses:
    """The pairs of a query word and a word of the main field that several training rows hold."""

    keys: np.ndarray

    @classmethod
    def fit(cls, batch: Batch) -> "Crosses":
        _, first, second, _ = _cross(batch)
        ranks, first, second = rank_pairs(first, second)
        return cls((first.astype(np.int64) << 32 | second)[np.bincount(ranks) > 1])

    def __call__(self, batch: Batch) -> Matrix:
        indptr, first, second, values = _cross(batch)
        columns = find_keys(self.keys, first.astype(np.int64) << 32 | second).astype(np.int32)
        kept = columns >= 0
        return Matrix(np.concatenate([[0], np.cumsum(kept)])[indptr], columns[kept], values[kept], len(self.keys))
