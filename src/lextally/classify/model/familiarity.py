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
IDF_STEPS = 8  # An IDF is stored in eighths, as one byte.
_LOW_BITS = 16
# Files of format 2 do not store these settings, so the values here must never change.
_OLD_SETTINGS = {"idf_steps": 8, "confidence_weight": 2.5, "very_unfamiliar": 0.02}


def short_hashes(vocabulary: Vocabulary) -> np.ndarray:
    return (word_hashes(vocabulary) >> np.uint64(32)).astype(np.uint32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Familiarity:
    words: np.ndarray  # These are the sorted hashes of the training words.
    idfs: np.ndarray  # Each word has an IDF, and the last one is for any other word.
    quantiles: np.ndarray  # These summarise the typicality of the held-out rows.
    spread: float = 1.0  # This is the standard deviation of the held-out rows' mean squared IDF.
    idf_steps: float = IDF_STEPS
    confidence_weight: float = 2.5  # A whole unit of confidence is worth so many times the spread.
    very_unfamiliar: float = VERY_UNFAMILIAR  # Up to this familiarity, `min_confidence` withholds the answer.

    @cached_property
    def _buckets(self) -> np.ndarray:
        """Find where the words start for each value of a hash's high bits."""
        sizes = np.bincount(self.words >> _LOW_BITS, minlength=1 << (32 - _LOW_BITS))
        return np.append(0, np.cumsum(sizes)).astype(np.int32)

    def mean_squared_idf(self, fields: Sequence[Tokens]) -> np.ndarray:
        """Average the squared IDF over each row's words. A row without words counts as one of unknown words."""
        sums, lengths = np.zeros(len(fields[0])), np.zeros(len(fields[0]))
        for tokens in fields:
            squares = np.zeros(len(tokens.vocabulary), np.int32)
            hashes, is_word = short_hashes(tokens.vocabulary), tokens.vocabulary.is_word
            _look_up(hashes, is_word, self.words, self._buckets, self.idfs, squares)
            _add_by_row(tokens.ids, tokens.offsets, squares, sums, lengths)
        return self.means(sums, lengths)

    def means(self, sums: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return np.where(lengths > 0, sums / np.maximum(lengths, 1), float(self.idfs[-1]) ** 2) / self.idf_steps**2

    def ranked(self, mean_squared_idf: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's typicality, and how many of the quantiles it reaches."""
        typicality, ranks = np.empty(len(probabilities), np.float32), np.empty(len(probabilities), np.int32)
        _rank(mean_squared_idf / self.spread, probabilities, self.confidence_weight, self.quantiles, typicality, ranks)
        return typicality, ranks

    def __call__(self, mean_squared_idf: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Rank each text as one more held-out row, so that a few rows can never make it very unfamiliar."""
        _, ranks = self.ranked(mean_squared_idf, probabilities)
        return (ranks + 1) / (len(self.quantiles) + 1)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"words": self.words, "idfs": self.idfs, "quantiles": self.quantiles}
        settings = {name: float(getattr(self, name)) for name in ("spread", *_OLD_SETTINGS)}
        return {"familiarity": settings}, {f"familiarity.{name}": a for name, a in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Familiarity | None":
        if "familiarity" not in saved.meta:
            return None
        words, idfs = saved.array("familiarity.words", np.uint32), saved.array("familiarity.idfs", np.uint8)
        stored = _OLD_SETTINGS | saved.meta["familiarity"]
        settings = {name: float(stored[name]) for name in ("spread", *_OLD_SETTINGS)}
        saved.require(len(idfs) == len(words) + 1 and min(settings.values()) > 0, "its familiar words are inconsistent")
        return cls(words=words, idfs=idfs, quantiles=saved.array("familiarity.quantiles", np.float32), **settings)


@bare_kernel
def _look_up(
    hashes: np.ndarray, is_word: np.ndarray, words: np.ndarray, buckets: np.ndarray, idfs: np.ndarray, out: np.ndarray
) -> None:
    """Write the squared IDF of each of the hashes that is a word."""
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
    weight: float,
    quantiles: np.ndarray,
    typicality: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """Count the quantiles that each row reaches. That is quicker than a binary search, whose branches are erratic."""
    for row in range(len(ranks)):
        confidence = 0.0
        for label in range(probabilities.shape[1]):
            confidence = max(confidence, probabilities[row, label])
        value, rank = np.float32(weight * confidence - mean_squared_idf[row]), np.int32(0)
        for at in range(len(quantiles)):
            rank = np.int32(rank + (quantiles[at] <= value))
        typicality[row], ranks[row] = value, rank
