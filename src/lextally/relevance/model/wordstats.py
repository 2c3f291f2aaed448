"""What the training products say about each word: its IDF, that of its letter trigrams, and its place in an SVD.

The SVD of the products' TF-IDF is latent semantic analysis (Deerwester et al., 1990).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lextally.counts.features import word_counts
from lextally.counts.hashes import row_hashes
from lextally.counts.tally import product
from lextally.counts.weighting import LOG, bm25_idf, weigh
from lextally.io.modelfile import SavedModel
from lextally.learn.latent import latent_axes
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix, renumber
from lextally.relevance.model.pairs import Pairs
from lextally.runtime.errors import InputError
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

_TRIGRAM_BITS = 14
_SVD_DIMENSIONS, _SVD_ROWS = 48, 20_000
_SVD_MIN_DF = 3
_MIX = np.uint64(0x9E3779B97F4A7C15)


def _letter_ngrams(vocabulary: Vocabulary) -> tuple[Matrix, np.ndarray]:
    """Each word's hashed letter trigrams, and its letter bigrams as `align` takes them. A NUL marks a word's ends."""
    letters = np.frombuffer("\0".join(["", *vocabulary.words, ""]).encode("utf-32-le"), np.uint32).astype(np.uint64)
    ends, inside = (letters == 0).nonzero()[0], letters.nonzero()[0]
    bigrams = (letters[:-1] << 21 | letters[1:]) * _MIX
    bigrams = (bigrams ^ bigrams >> 32) * _MIX
    trigrams = ((bigrams[inside - 1] + letters[inside + 1]) * _MIX >> (64 - _TRIGRAM_BITS)).astype(np.int32)
    counts = Matrix(ends - np.arange(len(ends)), trigrams, np.ones(len(trigrams), np.int32), 1 << _TRIGRAM_BITS)

    bits = np.zeros((len(bigrams), 3), np.uint64)  # The top seven bits of a hash choose one of 128.
    bits[np.arange(len(bigrams)), bigrams >> 63] = np.uint64(1) << (bigrams >> 57 & 63)
    sets = np.bitwise_or.reduceat(bits, ends[:-1])
    sets[:, -1] = np.bitwise_count(sets).sum(axis=1)
    return counts, sets


def _fit_svd(rows: Matrix) -> np.ndarray:
    """Each column's place along the leading singular vectors, then a row of zeros. Rounded as the model file will."""
    vectors, axes = np.zeros((rows.width + 1, _SVD_DIMENSIONS), np.float32), latent_axes(rows, _SVD_DIMENSIONS)
    vectors[:-1, : axes.shape[1]] = axes
    return vectors.astype(np.float16).astype(np.float32)


@dataclass(frozen=True, eq=False)
class WordStats:
    vocabulary: Vocabulary
    products: int
    frequency: np.ndarray  # The number of products that hold each word...
    trigram_frequency: np.ndarray  # ...and each hashed trigram.
    svd: np.ndarray  # A row for each word that enough products hold.

    @classmethod
    def fit(cls, pairs: Pairs) -> "WordStats":
        vocabulary = pairs.query.vocabulary
        distinct = np.unique(row_hashes(pairs.fields), return_index=True)[1]
        counts = word_counts(Tokens.joined(pairs.fields).take(distinct))
        if not len(counts.values) or not len(pairs.query.ids):
            raise InputError(
                f"No {'query' if len(counts.values) else 'text'} has a word left. "
                "The column is blank, or the cleaning (stop words, punctuation) leaves nothing of it."
            )
        frequency = counts.document_frequency()
        sample = counts.take(np.arange(min(len(counts), _SVD_ROWS)))  # In the order of their hashes: a fair sample.
        tfidf = weigh(sample, bm25_idf(frequency, len(counts)), LOG, "l2")
        return cls(
            vocabulary=vocabulary,
            products=len(counts),
            frequency=frequency,
            trigram_frequency=product(counts, _letter_ngrams(vocabulary)[0]).document_frequency(),
            svd=_fit_svd(tfidf.keep_columns(frequency >= _SVD_MIN_DF)),
        )

    @cached_property
    def idf(self) -> np.ndarray:
        """Of each word, and last of an unknown one, whose id is -1."""
        return bm25_idf(np.append(self.frequency, 0), self.products)

    @cached_property
    def trigram_idf(self) -> np.ndarray:
        return bm25_idf(self.trigram_frequency, self.products)

    @cached_property
    def svd_rows(self) -> np.ndarray:
        """Each word's row of `svd`, or -1."""
        return renumber(np.append(self.frequency, 0) >= _SVD_MIN_DF)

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
            and svd.shape == (np.count_nonzero(frequency >= _SVD_MIN_DF) + 1, _SVD_DIMENSIONS),
            "its word statistics are inconsistent",
        )
        return cls(vocabulary, products, frequency, trigrams, svd.astype(np.float32))


class BatchWords:
    """The training statistics, laid out for the vocabulary of one batch."""

    def __init__(self, stats: WordStats, vocabulary: Vocabulary) -> None:
        self.stats = stats
        self.training_ids = stats.vocabulary.find(vocabulary)  # -1 for a new word.
        self.idf = stats.idf[self.training_ids]
        self.is_number = vocabulary.padded[vocabulary.bounds[:-1]] - np.uint8(ord("0")) < 10
        self.trigrams, self.bigrams = _letter_ngrams(vocabulary)
        self.lengths = self.trigrams.indptr[1:] - self.trigrams.indptr[:-1]

    def tfidf(self, counts: Matrix) -> Matrix:
        return weigh(counts, self.idf, LOG, "l2")

    def in_training_columns(self, rows: Matrix) -> Matrix:
        return rows.move_columns(self.training_ids, len(self.stats.vocabulary))

    def trigram_tfidf(self, counts: Matrix) -> Matrix:
        return weigh(product(counts, self.trigrams), self.stats.trigram_idf, LOG, "l2")

    def svd(self, tfidf: Matrix) -> np.ndarray:
        """Rows of length 1, or 0, in the latent space."""
        vectors = self.stats.svd
        rows = linear_scores(tfidf.move_columns(self.stats.svd_rows[self.training_ids], len(vectors) - 1), vectors)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-9))
