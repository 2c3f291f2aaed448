"""How familiar a text looks, which tells off-topic texts from those that a classifier was trained for.

Confidence alone cannot: a model of a few classes is often sure of a text that belongs to none. So a text's typicality
is its confidence less the mean squared IDF of its words, and its familiarity is the rank of that among held-out rows
(a conformal p-value). The words have a table of their own, which no limit on the features or shrinking changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lextally.counts.hashes import word_hashes
from lextally.io.modelfile import SavedModel
from lextally.runtime.kernels import bare_kernel
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

UNFAMILIAR, VERY_UNFAMILIAR = 0.05, 0.02
_LOW_BITS = 16
IDF_STEPS = 8  # An IDF is stored in eighths, as one byte.
_CONFIDENCE_WEIGHT = 2.5  # Against one standard deviation of the mean squared IDF.


def short_hashes(vocabulary: Vocabulary) -> np.ndarray:
    return (word_hashes(vocabulary) >> np.uint64(32)).astype(np.uint32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Familiarity:
    words: np.ndarray  # The hashes of the training words, in order.
    idfs: np.ndarray  # Of each of them, and last of any other word.
    spread: float = 1.0  # Of the held-out rows' mean squared IDF.
    quantiles: np.ndarray  # Of their typicality.

    @cached_property
    def _buckets(self) -> np.ndarray:
        """Where the words with each value of a hash's high bits start."""
        sizes = np.bincount(self.words >> _LOW_BITS, minlength=1 << (32 - _LOW_BITS))
        return np.append(0, np.cumsum(sizes)).astype(np.int32)

    def mean_squared_idf(self, fields: Sequence[Tokens]) -> np.ndarray:
        """Over each row's words. A row without words counts as one of unknown words."""
        sums, lengths = np.zeros(len(fields[0])), np.zeros(len(fields[0]))
        for tokens in fields:
            squares = np.zeros(len(tokens.vocabulary), np.int32)
            hashes, is_word = short_hashes(tokens.vocabulary), tokens.vocabulary.is_word
            _look_up(hashes, is_word, self.words, self._buckets, self.idfs, squares)
            _add_by_row(tokens.ids, tokens.offsets, squares, sums, lengths)
        return self.means(sums, lengths)

    def means(self, sums: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return np.where(lengths > 0, sums / np.maximum(lengths, 1), float(self.idfs[-1]) ** 2) / IDF_STEPS**2

    def ranked(self, mean_squared_idf: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's typicality, and how many of the quantiles it reaches."""
        typicality, ranks = np.empty(len(probabilities), np.float32), np.empty(len(probabilities), np.int32)
        _rank(mean_squared_idf / self.spread, probabilities, self.quantiles, typicality, ranks)
        return typicality, ranks

    def __call__(self, mean_squared_idf: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The text counts as one more held-out row, so a few rows can never make it very unfamiliar."""
        _, ranks = self.ranked(mean_squared_idf, probabilities)
        return (ranks + 1) / (len(self.quantiles) + 1)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"words": self.words, "idfs": self.idfs, "quantiles": self.quantiles}
        return {"familiarity": {"spread": self.spread}}, {f"familiarity.{name}": a for name, a in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Familiarity | None":
        if "familiarity" not in saved.meta:
            return None
        words, idfs = saved.array("familiarity.words", np.uint32), saved.array("familiarity.idfs", np.uint8)
        spread = float(saved.meta["familiarity"]["spread"])
        saved.require(len(idfs) == len(words) + 1 and spread > 0, "its familiar words are inconsistent")
        return cls(words=words, idfs=idfs, spread=spread, quantiles=saved.array("familiarity.quantiles", np.float32))


@bare_kernel
def _look_up(
    hashes: np.ndarray, is_word: np.ndarray, words: np.ndarray, buckets: np.ndarray, idfs: np.ndarray, out: np.ndarray
) -> None:
    """The squared IDF of each of the hashes that is a word."""
    for at in range(len(hashes)):
        if is_word[at]:
            found, bucket = len(words), hashes[at] >> _LOW_BITS
            for place in range(buckets[bucket], buckets[bucket + 1]):
                found = place if words[place] == hashes[at] else found
            out[at] = np.int32(idfs[found]) * np.int32(idfs[found])


@bare_kernel
def _add_by_row(ids: np.ndarray, offsets: np.ndarray, values: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    """Add up the values of each row's tokens, and count those above 0."""
    for row in range(len(sums)):
        total = count = 0
        for position in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            value = values[np.uint32(ids[position])]
            total += value
            count += min(value, 1)
        sums[row] += total
        counts[row] += count


@bare_kernel
def _rank(
    mean_squared_idf: np.ndarray,
    probabilities: np.ndarray,
    quantiles: np.ndarray,
    typicality: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """Comparing with all the quantiles at once is quicker than a binary search, whose branches cannot be predicted."""
    for row in range(len(ranks)):
        confidence = 0.0
        for label in range(probabilities.shape[1]):
            confidence = max(confidence, probabilities[row, label])
        value, rank = np.float32(_CONFIDENCE_WEIGHT * confidence - mean_squared_idf[row]), np.int32(0)
        for at in range(len(quantiles)):
            rank = np.int32(rank + (quantiles[at] <= value))
        typicality[row], ranks[row] = value, rank
