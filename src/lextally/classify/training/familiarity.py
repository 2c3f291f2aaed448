"""Building a model's measure of familiarity: its table of words, and the held-out rows that a text is ranked among."""

from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.model.blocks import MARKED_WORDS, WORDS
from lextally.classify.model.familiarity import IDF_STEPS, Familiarity, short_hashes
from lextally.classify.training.matrix import TrainingMatrix
from lextally.counts.weighting import idf
from lextally.learn.matrix import Matrix

_MOST_WORDS, _BYTES_FOR_A_WORD = 50_000, 5
_QUANTILES = 199


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingWords:
    """These are the words of the training rows, before any is dropped as a feature."""

    hashes: np.ndarray  # These are sorted.
    frequencies: np.ndarray
    rows: int
    counts: list[Matrix]  # Each text column has a matrix.
    word_numbers: list[np.ndarray]  # These map each text column's features to words, or to -1.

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
            hashes.append(short_hashes(table.vocabulary)[table.last[nodes][wanted]])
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
        """Return the uncalibrated measure and the held rows' mean squared IDF.

        The table takes at most a sixteenth of a file of this `size`. A held row's words are counted without its own
        group, as those of a new text would be.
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


def _stepped_idf(frequencies: np.ndarray, rows: int) -> np.ndarray:
    return np.rint(idf(frequencies.clip(0, rows), rows) * IDF_STEPS).astype(np.uint8)


def calibrated(measure: Familiarity, mean_squared_idf: np.ndarray, probabilities: np.ndarray) -> Familiarity:
    """Make the measure rank a text among these held-out rows."""
    if not len(probabilities):
        return replace(measure, quantiles=np.empty(0, np.float32))
    scaled = replace(measure, spread=float(max(mean_squared_idf.std(), 0.05 * mean_squared_idf.mean())))
    ordered = np.sort(scaled.ranked(mean_squared_idf, probabilities)[0])
    if len(ordered) > _QUANTILES:
        ordered = ordered[np.arange(1, _QUANTILES + 1) * len(ordered) // (_QUANTILES + 1)]
    return replace(scaled, quantiles=ordered)
