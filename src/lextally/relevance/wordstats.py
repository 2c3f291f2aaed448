"""What the training products say about each word: its IDF, its letter trigrams and its place in an SVD."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lextally.counts.features import word_counts
from lextally.counts.tally import product
from lextally.counts.weighting import LOG, bm25_idf, weigh
from lextally.io.modelfile import SavedModel
from lextally.learn.folds import row_hashes
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix, renumber
from lextally.relevance.overlap import joined
from lextally.relevance.pairs import Pairs
from lextally.runtime.errors import InputError
from lextally.text.vocabulary import Vocabulary

_TRIGRAM_BITS = 14
_SVD_DIMENSIONS, _SVD_ROWS = 48, 20_000
_MIX = np.uint64(0x9E3779B97F4A7C15)


class BatchWords:
    """A lexicon's knowledge, laid out for the vocabulary of one batch."""

    def __init__(self, stats: "WordStats", vocabulary: Vocabulary) -> None:
        self._stats = stats
        self.known = stats.vocabulary.find(vocabulary)
        self.idf = stats.idf[self.known]
        self.is_number = vocabulary.padded[vocabulary.bounds[:-1]] - np.uint8(ord("0")) < 10
        self.trigrams, self.shapes = _spell_out(vocabulary)
        self.lengths = np.diff(self.trigrams.indptr)

    def tfidf(self, counts: Matrix) -> Matrix:
        return weigh(counts, self.idf, LOG, "l2")

    def in_training_columns(self, rows: Matrix) -> Matrix:
        return rows.move_columns(self.known, len(self._stats.vocabulary))

    def letters(self, counts: Matrix) -> Matrix:
        return weigh(product(counts, self.trigrams), self._stats.trigram_idf, LOG, "l2")

    def svd(self, tfidf: Matrix) -> np.ndarray:
        table = self._stats.svd
        rows = linear_scores(tfidf.move_columns(self._stats.svd_rows[self.known], len(table) - 1), table)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-9))


def _spell_out(vocabulary: Vocabulary) -> tuple[Matrix, np.ndarray]:
    """Each word's hashed letter trigrams, and its letter pairs as a set of 128 bits beside the size of that set."""
    letters = np.frombuffer("\0".join(["", *vocabulary.words, ""]).encode("utf-32-le"), np.uint32).astype(np.uint64)
    ends, inside = np.flatnonzero(letters == 0), np.flatnonzero(letters)
    twos = (letters[:-1] << np.uint64(21) | letters[1:]) * _MIX
    twos = (twos ^ twos >> np.uint64(32)) * _MIX
    threes = ((twos[inside - 1] + letters[inside + 1]) * _MIX >> np.uint64(64 - _TRIGRAM_BITS)).astype(np.int32)
    trigrams = Matrix(ends - np.arange(len(ends)), threes, np.ones(len(threes), np.int32), 1 << _TRIGRAM_BITS)
    bits, high = np.uint64(1) << (twos >> np.uint64(57) & np.uint64(63)), twos >> np.uint64(63)
    halves = [np.bitwise_or.reduceat(bits * (high == half), ends[:-1]) for half in (0, 1)]
    return trigrams, np.column_stack([*halves, np.bitwise_count(halves).sum(axis=0, dtype=np.uint64)])


def _fit_svd(rows: Matrix) -> np.ndarray:
    """Each column's place along the leading singular vectors, then a row of zeros."""
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    table, count = np.zeros((rows.width + 1, _SVD_DIMENSIONS), np.float32), min(_SVD_DIMENSIONS, len(rows), rows.width)
    if count:
        with threadpool_limits(1):  # Sums in another order would give another model.
            table[:-1, :count] = randomized_svd(rows.to_scipy(), count, n_oversamples=8, n_iter=1, random_state=0)[2].T
    return table.astype(np.float16).astype(np.float32)


@dataclass(frozen=True, eq=False)
class WordStats:
    vocabulary: Vocabulary
    products: int
    frequency: np.ndarray  # Of each word, in products.
    trigram_frequency: np.ndarray
    svd: np.ndarray  # A row for each word in several products.

    @classmethod
    def fit(cls, pairs: Pairs) -> "WordStats":
        vocabulary = pairs.query.vocabulary
        distinct = np.unique(row_hashes(pairs.fields), return_index=True)[1]
        counts = word_counts(joined(pairs.fields).take(distinct))
        if not len(counts.values) or not len(pairs.query.ids):
            raise InputError(
                f"No {'query' if len(counts.values) else 'text'} has a word left. "
                "The column is blank, or the cleaning (stop words, punctuation) leaves nothing of it."
            )
        frequency = counts.document_frequency()
        trigrams = product(counts, _spell_out(vocabulary)[0]).document_frequency()
        sample = counts.take(np.arange(min(len(counts), _SVD_ROWS)))  # In the order of their hashes: a fair sample.
        rows = weigh(sample, bm25_idf(frequency, len(counts)), LOG, "l2").keep_columns(frequency > 2)
        return cls(vocabulary, len(counts), frequency, trigrams, _fit_svd(rows))

    @cached_property
    def idf(self) -> np.ndarray:
        """The IDF of each word, and last that of an unknown one."""
        return bm25_idf(np.append(self.frequency, 0), self.products)

    @cached_property
    def trigram_idf(self) -> np.ndarray:
        return bm25_idf(self.trigram_frequency, self.products)

    @cached_property
    def svd_rows(self) -> np.ndarray:
        return renumber(np.append(self.frequency, 0) > 2)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {
            "words": self.vocabulary.data,
            "frequency": self.frequency,
            "trigrams": self.trigram_frequency,
            "topics": self.svd.astype(np.float16),
        }
        return {"products": self.products}, {f"lexicon.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "WordStats":
        vocabulary = Vocabulary.from_bytes(saved.array("lexicon.words", np.uint8))
        frequency, trigrams = (saved.array(f"lexicon.{name}", np.int32) for name in ("frequency", "trigrams"))
        svd, products = saved.array("lexicon.topics", np.float16, 2), int(saved.meta["products"])
        saved.require(
            len(frequency) == len(vocabulary)
            and len(trigrams) == 1 << _TRIGRAM_BITS
            and all(counts.min() >= 0 and counts.max() <= products for counts in (frequency, trigrams))
            and svd.shape == (np.count_nonzero(frequency > 2) + 1, _SVD_DIMENSIONS),
            "its lexicon is inconsistent",
        )
        return cls(vocabulary, products, frequency, trigrams, svd.astype(np.float32))
