"""How familiar a text looks, which tells off-topic texts from those that a classifier was trained for.

Confidence alone cannot: a model of a few classes is often sure of a text that belongs to none. So a text's typicality
is its confidence less the mean squared IDF of its words, and its familiarity is the rank of that among held-out rows
(a conformal p-value). The words have a table of their own, which no limit on the features or shrinking changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lextally.classify.model.blocks import MARKED_WORDS, WORDS
from lextally.classify.training.matrix import TrainingMatrix
from lextally.counts.hashes import word_hashes
from lextally.counts.weighting import idf
from lextally.io.modelfile import SavedModel
from lextally.learn.matrix import Matrix
from lextally.runtime.kernels import bare_kernel
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

UNFAMILIAR, VERY_UNFAMILIAR = 0.05, 0.02
_MOST_WORDS, _BYTES_FOR_A_WORD = 50_000, 5
_QUANTILES = 199
_LOW_BITS = 16
_STEPS = 8  # An IDF is stored in eighths, as one byte.
_CONFIDENCE_WEIGHT = 2.5  # Against one standard deviation of the mean squared IDF.


def _short_hashes(vocabulary: Vocabulary) -> np.ndarray:
    return (word_hashes(vocabulary) >> np.uint64(32)).astype(np.uint32)


def _stepped_idf(frequencies: np.ndarray, rows: int) -> np.ndarray:
    return np.rint(idf(frequencies.clip(0, rows), rows) * _STEPS).astype(np.uint8)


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
            hashes, is_word = _short_hashes(tokens.vocabulary), tokens.vocabulary.is_word
            _look_up(hashes, is_word, self.words, self._buckets, self.idfs, squares)
            _add_by_row(tokens.ids, tokens.offsets, squares, sums, lengths)
        return self.means(sums, lengths)

    def means(self, sums: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return np.where(lengths > 0, sums / np.maximum(lengths, 1), float(self.idfs[-1]) ** 2) / _STEPS**2

    def _ranked(self, mean_squared_idf: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's typicality, and how many of the quantiles it reaches."""
        typicality, ranks = np.empty(len(probabilities), np.float32), np.empty(len(probabilities), np.int32)
        _rank(mean_squared_idf / self.spread, probabilities, self.quantiles, typicality, ranks)
        return typicality, ranks

    def calibrated(self, mean_squared_idf: np.ndarray, probabilities: np.ndarray) -> "Familiarity":
        """With these held-out rows as those that a text is ranked among."""
        if not len(probabilities):
            return replace(self, quantiles=np.empty(0, np.float32))
        scaled = replace(self, spread=float(max(mean_squared_idf.std(), 0.05 * mean_squared_idf.mean())))
        ordered = np.sort(scaled._ranked(mean_squared_idf, probabilities)[0])
        if len(ordered) > _QUANTILES:
            ordered = ordered[np.arange(1, _QUANTILES + 1) * len(ordered) // (_QUANTILES + 1)]
        return replace(scaled, quantiles=ordered)

    def __call__(self, mean_squared_idf: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The text counts as one more held-out row, so a few rows can never make it very unfamiliar."""
        _, ranks = self._ranked(mean_squared_idf, probabilities)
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


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingWords:
    """The words of the training rows, before any is dropped as a feature."""

    hashes: np.ndarray  # In order.
    frequencies: np.ndarray
    rows: int
    counts: list[Matrix]  # For each text column.
    word_numbers: list[np.ndarray]  # For each text column, the word that each feature stands for, or -1.

    @classmethod
    def of(cls, matrix: TrainingMatrix) -> "TrainingWords":
        """If single words are not features, the shortest n-grams stand for their last words."""
        shortest = matrix.recipe.ngrams[0]
        texts = [at for at, block in enumerate(matrix.blocks) if block.kind in (WORDS, MARKED_WORDS)]
        columns, hashes = [], []
        for at in texts:
            features, table = matrix.blocks[at].features, matrix.blocks[at].features.table
            nodes = slice(table.levels[shortest - 1], table.levels[shortest])
            wanted = (features.columns[nodes] >= 0) & table.vocabulary.is_word[table.last[nodes]]
            columns.append(features.columns[nodes][wanted])
            hashes.append(_short_hashes(table.vocabulary)[table.last[nodes][wanted]])
        distinct, numbers = np.unique(np.concatenate(hashes), return_inverse=True)
        frequencies, word_numbers = np.zeros(len(distinct)), []
        for at, own, words in zip(texts, columns, np.split(numbers, np.cumsum(list(map(len, hashes)))), strict=False):
            frequencies += np.bincount(words, matrix.frequencies[at][own], len(distinct))
            word_numbers.append(np.full(matrix.counts[at].width, -1, np.int32))
            word_numbers[-1][own] = words
        return cls(
            hashes=distinct,
            frequencies=frequencies,
            rows=matrix.rows,
            counts=[matrix.counts[at] for at in texts],
            word_numbers=word_numbers,
        )

    def familiarity(self, held: np.ndarray, groups: np.ndarray, size: int | None) -> tuple[Familiarity, np.ndarray]:
        """The measure, not yet calibrated, in a sixteenth of a file of this size; and the held rows' mean squared IDF.

        A held row's words are counted without its own group, as those of a new text would be.
        """
        most = _MOST_WORDS if size is None else min(size // 16 // _BYTES_FOR_A_WORD, _MOST_WORDS)
        least = np.partition(self.frequencies, -most - 1)[-most - 1] + 1 if len(self.hashes) > most else 1
        kept = self.frequencies >= least
        idfs = _stepped_idf(np.append(self.frequencies[kept], 0), self.rows)
        measure = Familiarity(words=self.hashes[kept], idfs=idfs, quantiles=np.empty(0, np.float32))

        parts = [
            counts.take(held).move_columns(numbers, len(self.hashes))
            for counts, numbers in zip(self.counts, self.word_numbers, strict=True)
        ]
        rows = np.concatenate([part.entry_rows() for part in parts])
        words, counts = np.concatenate([p.indices for p in parts]), np.concatenate([p.values for p in parts])
        group = np.unique(groups[held], return_inverse=True)[1]
        _, pair, in_own_group = np.unique(
            group[rows] * len(self.hashes) + words, return_inverse=True, return_counts=True
        )
        elsewhere = self.frequencies[words] - in_own_group[pair]
        squares = np.square(_stepped_idf(np.where(elsewhere >= least, elsewhere, 0), self.rows), dtype=float)
        sums, lengths = np.bincount(rows, squares * counts, len(group)), np.bincount(rows, counts, len(group))
        return measure, measure.means(sums, lengths)
