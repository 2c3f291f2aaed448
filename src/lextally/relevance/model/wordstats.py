"""What the training products say about each word: its IDF, that of its letter trigrams, and its place in an SVD.

The SVD of the products' TF-IDF is latent semantic analysis (Deerwester et al., 1990).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lextally.counts.tally import product
from lextally.counts.weighting import LOG, bm25_idf, weigh
from lextally.io.modelfile import SavedModel
from lextally.learn.coefficients import linear_scores
from lextally.learn.matrix import Matrix, renumber
from lextally.learn.similarity import unit_rows
from lextally.text.hashing import MULTIPLIER, mix
from lextally.text.vocabulary import Vocabulary

_TRIGRAM_BITS = 14  # This is part of the file format: a model has one count for each hashed trigram.


def letter_ngrams(vocabulary: Vocabulary) -> tuple[Matrix, np.ndarray]:
    """Return each word's hashed letter trigrams, and its bigrams as `align` takes them. A NUL marks a word's ends."""
    letters = np.frombuffer("\0".join(["", *vocabulary.words, ""]).encode("utf-32-le"), np.uint32).astype(np.uint64)
    ends, inside = (letters == 0).nonzero()[0], letters.nonzero()[0]
    bigrams = mix((letters[:-1] << 21 | letters[1:]) * MULTIPLIER)
    trigrams = ((bigrams[inside - 1] + letters[inside + 1]) * MULTIPLIER >> (64 - _TRIGRAM_BITS)).astype(np.int32)
    counts = Matrix(ends - np.arange(len(ends)), trigrams, np.ones(len(trigrams), np.int32), 1 << _TRIGRAM_BITS)

    bits = np.zeros((len(bigrams), 3), np.uint64)  # The top seven bits of a hash choose one of 128.
    bits[np.arange(len(bigrams)), bigrams >> 63] = np.uint64(1) << (bigrams >> 57 & 63)
    sets = np.bitwise_or.reduceat(bits, ends[:-1])
    sets[:, -1] = np.bitwise_count(sets).sum(axis=1)
    return counts, sets


@dataclass(frozen=True, eq=False)
class WordStats:
    vocabulary: Vocabulary
    products: int
    frequency: np.ndarray  # This many products hold each word.
    trigram_frequency: np.ndarray  # This many hold each hashed trigram.
    svd: np.ndarray  # This has a row for each word that `svd_min_df` products hold, and then a row of zeros.
    svd_min_df: int

    @cached_property
    def idf(self) -> np.ndarray:
        """Return the IDF of each word. The last value is for an unknown word, whose id is -1."""
        return bm25_idf(np.append(self.frequency, 0), self.products)

    @cached_property
    def trigram_idf(self) -> np.ndarray:
        return bm25_idf(self.trigram_frequency, self.products)

    @cached_property
    def svd_rows(self) -> np.ndarray:
        """Return each word's row of `svd`, or -1."""
        return renumber(np.append(self.frequency, 0) >= self.svd_min_df)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {
            "words": self.vocabulary.data,
            "frequency": self.frequency,
            "trigrams": self.trigram_frequency,
            "topics": self.svd.astype(np.float16),
        }
        return {"products": self.products}, {f"lexicon.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel, svd_min_df: int) -> "WordStats":
        vocabulary = Vocabulary.from_bytes(saved.array("lexicon.words", np.uint8))
        frequency, trigrams = (saved.array(f"lexicon.{name}", np.int32) for name in ("frequency", "trigrams"))
        svd, products = saved.array("lexicon.topics", np.float16, 2), int(saved.meta["products"])
        saved.require(
            len(frequency) == len(vocabulary)
            and len(trigrams) == 1 << _TRIGRAM_BITS
            and all(counts.min() >= 0 and counts.max() <= products for counts in (frequency, trigrams))
            and len(svd) == np.count_nonzero(frequency >= svd_min_df) + 1
            and svd.size,
            "its word statistics are inconsistent",
        )
        return cls(vocabulary, products, frequency, trigrams, svd.astype(np.float32), svd_min_df)


class BatchWords:
    """This lays out the training statistics for the vocabulary of one batch."""

    def __init__(self, stats: WordStats, vocabulary: Vocabulary) -> None:
        self.stats = stats
        self.training_ids = stats.vocabulary.find(vocabulary)  # A new word gets -1.
        self.idf = stats.idf[self.training_ids]
        self.is_number = vocabulary.padded[vocabulary.bounds[:-1]] - np.uint8(ord("0")) < 10
        self.trigrams, self.bigrams = letter_ngrams(vocabulary)
        self.lengths = self.trigrams.indptr[1:] - self.trigrams.indptr[:-1]

    def tfidf(self, counts: Matrix) -> Matrix:
        return weigh(counts, self.idf, LOG, "l2")

    def in_training_columns(self, rows: Matrix) -> Matrix:
        return rows.move_columns(self.training_ids, len(self.stats.vocabulary))

    def trigram_tfidf(self, counts: Matrix) -> Matrix:
        return weigh(product(counts, self.trigrams), self.stats.trigram_idf, LOG, "l2")

    def svd(self, tfidf: Matrix) -> np.ndarray:
        """Project the rows into the latent space, where each has length 1 or 0."""
        vectors = self.stats.svd
        rows = linear_scores(tfidf.move_columns(self.stats.svd_rows[self.training_ids], len(vectors) - 1), vectors)
        return unit_rows(rows)
