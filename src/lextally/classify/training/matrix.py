"""The training matrix: the rows, counted once. A `Fold` weighs the counts by what its own training rows may know."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from numbers import Integral
from typing import Literal

import numpy as np

from lextally.classify.data.examples import Examples
from lextally.classify.data.labels import Labels, with_class_weights
from lextally.classify.model.blocks import CHARACTERS, FeatureBlock
from lextally.classify.training.blocks import JoinedBlocks, count_blocks
from lextally.classify.training.recipe import AUTO, Recipe
from lextally.counts.weighting import Limits, idf
from lextally.learn.matrix import Matrix
from lextally.learn.shortlist import shortlists

# The features that a base learner sees: all, all but the embedding, those but character n-grams, or the embedding.
View = Literal["all", "counts", "words", "embedding"]

_MANY_COEFFICIENTS = 8_000_000  # Past this, features seen in one row cost more than they give, and are dropped.
_MOST_COEFFICIENTS = 100_000_000  # Ever more common features are dropped to stay within this.
_MOST_REPEATS = 10  # Of one feature in a row, for each different feature in it.


@dataclass(frozen=True, eq=False, kw_only=True)
class Sums:
    """Training rows that are known only by their sums, which is all that Naive Bayes needs of them."""

    rows: int
    sizes: np.ndarray  # Each class's summed row weights.
    frequencies: list[np.ndarray]  # For each block, the rows that each feature is in.
    occurrences: list[np.ndarray]  # For each block, each feature's count.
    totals: list[np.ndarray]  # For each block, features by classes.

    @classmethod
    def zeros(cls, widths: Sequence[int], classes: int) -> "Sums":
        return cls(
            rows=0,
            sizes=np.zeros(classes),
            frequencies=[np.zeros(width, np.int32) for width in widths],
            occurrences=[np.zeros(width) for width in widths],
            totals=[np.zeros((width, classes)) for width in widths],
        )

    def keep(self, keeps: Sequence[np.ndarray]) -> "Sums":
        """Only the features where each block's mask is true."""

        def kept(arrays: list[np.ndarray]) -> list[np.ndarray]:
            return [array[keep] for array, keep in zip(arrays, keeps, strict=True)]

        return replace(
            self, frequencies=kept(self.frequencies), occurrences=kept(self.occurrences), totals=kept(self.totals)
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingMatrix:
    recipe: Recipe
    blocks: list[FeatureBlock]
    counts: list[Matrix]  # For each block.
    labels: Labels
    embedded: Matrix | None = None
    sums: Sums | None = None  # Further rows, which were streamed past.
    min_df: int = 1
    has_cuts: bool = False  # Cuts rest on the level of the scores, and need more held-out rows and a closer fit.
    # By the counts that were joined. Copies of this matrix with other labels or settings share it.
    _joined: dict[tuple[Matrix, ...], JoinedBlocks] = field(default_factory=dict)

    @classmethod
    def of(cls, examples: Examples, recipe: Recipe) -> "TrainingMatrix":
        find_groups = (lambda: examples.groups) if recipe.method == AUTO else None  # It keeps them for the folds.
        counted = count_blocks(examples.inputs, examples.tokens, recipe, meanwhile=find_groups)
        raw_bayes = recipe.method == "nb" and recipe.term_weighting == "counts"
        return cls(
            recipe=recipe,
            blocks=[block for block, _ in counted],
            counts=[_without_repeats(counts) if raw_bayes else counts for _, counts in counted],
            labels=with_class_weights(examples.labels, recipe.class_weight),
        )

    @property
    def rows(self) -> int:
        return len(self.labels) + (self.sums.rows if self.sums else 0)

    @property
    def classes(self) -> int:
        return len(self.labels.classes)

    @property
    def is_sparse(self) -> bool:
        """Whether each row is learned against a shortlist of the classes, which gives sparse coefficients."""
        return self.labels.are_many and self.recipe.method != "nb"

    @property
    def width(self) -> int:
        return sum(counts.width for counts in self.counts) + (self.embedded.width if self.embedded else 0)

    @property
    def entries(self) -> int:
        return sum(len(counts.values) for counts in self.counts)

    @cached_property
    def frequencies(self) -> list[np.ndarray]:
        """For each block, the rows that each feature is in."""
        own = [counts.document_frequency() for counts in self.counts]
        return [a + b for a, b in zip(own, self.sums.frequencies, strict=True)] if self.sums else own

    def joined(self, parts: Sequence[int]) -> JoinedBlocks:
        """The blocks with these numbers."""
        counts = tuple(self.counts[at] for at in parts)
        if counts not in self._joined:
            self._joined[counts] = JoinedBlocks.of([self.blocks[at] for at in parts], counts)
        return self._joined[counts]

    def take(self, keep: np.ndarray) -> "TrainingMatrix":
        """Only the rows where this mask is true."""
        return replace(
            self,
            counts=[counts.take(keep) for counts in self.counts],
            labels=self.labels.take(keep),
            embedded=self.embedded and self.embedded.take(keep),
            sums=None,
            _joined={},
        )

    def priors(self) -> np.ndarray:
        """Each class's share of the rows, by weight."""
        labels = self.labels
        sizes = labels.sizes(labels.weights) + (self.sums.sizes if self.sums else 0)
        return sizes / (labels.weights.sum() if labels.multi_label else sizes.sum())

    def pruned(self) -> "TrainingMatrix":
        """Without the features that are too rare for any fold to keep."""
        min_df = self._affordable_min_df() if self.recipe.min_df is None else self.recipe.min_df
        if not isinstance(min_df, Integral) or min_df <= 1:
            return self
        keeps = [
            frequency >= (min_df if block.is_text else 1)
            for block, frequency in zip(self.blocks, self.frequencies, strict=True)
        ]
        if not any(keep.any() for keep in keeps):
            raise self.recipe.limits(int(min_df)).emptied(self.rows, self.width > 0)
        return replace(
            self,
            blocks=[block.keep(keep) for block, keep in zip(self.blocks, keeps, strict=True)],
            counts=[counts.keep_columns(keep) for counts, keep in zip(self.counts, keeps, strict=True)],
            sums=self.sums and self.sums.keep(keeps),
            min_df=int(min_df),
            _joined={},
        )

    def _affordable_min_df(self) -> int:
        affordable = _MOST_COEFFICIENTS if self.recipe.method == "nb" else _MANY_COEFFICIENTS
        if self.is_sparse or self.width * self.classes <= affordable:
            return 1
        features_left = np.cumsum(np.bincount(np.concatenate(self.frequencies))[::-1])[::-1]  # At each min_df.
        return max(2, int(np.count_nonzero(features_left * self.classes > _MOST_COEFFICIENTS)))


def _without_repeats(counts: Matrix) -> Matrix:
    """Cap a count far beyond the variety of its text. One word a thousand times would swamp its class's totals."""
    if counts.values.max(initial=0) <= _MOST_REPEATS:
        return counts
    features = np.diff(counts.indptr)
    large = np.flatnonzero(counts.values > _MOST_REPEATS)
    caps = _MOST_REPEATS * features[np.searchsorted(counts.indptr, large, side="right") - 1]
    counts.values[large] = np.minimum(counts.values[large], caps)
    return counts


class Fold:
    """The rows under a vocabulary and IDF that owe nothing to those `held` out.

    With `warm_start`, features of the held rows alone stay in the training rows, so that a learner can go on to learn
    from those rows after it has been scored on them.
    """

    def __init__(self, matrix: TrainingMatrix, held: np.ndarray, *, warm_start: bool = False) -> None:
        self.matrix, self.held = matrix, held
        self.weights = np.where(held, 0, matrix.labels.weights)
        self._held = matrix.take(held)
        self._shortlists: Matrix | None = None
        self._weighting = matrix.recipe.term_weighting
        self.scales: list[np.ndarray] = []  # For each block, each feature's IDF, or 1.
        self.known: list[np.ndarray] = []  # For each block, the features in the vocabulary.
        rows = matrix.rows - int(held.sum())
        for at, block in enumerate(matrix.blocks):
            frequency = matrix.frequencies[at] - self._held.counts[at].document_frequency()
            limits = matrix.recipe.limits(matrix.min_df) if block.is_text else Limits()
            known = limits.keep(frequency, rows, self._occurrences(at) if limits.max_features else None)
            scale = idf(frequency, rows) if self._weighting == "tfidf" else np.ones(len(frequency), np.float32)
            self.known.append(known)
            self.scales.append(scale if warm_start else scale * known)

    def _occurrences(self, at: int) -> np.ndarray:
        own = self.matrix.counts[at].column_totals() - self._held.counts[at].column_totals()
        return own + self.matrix.sums.occurrences[at] if self.matrix.sums else own

    def check_vocabulary(self) -> None:
        """Refuse limits that leave no feature of the texts."""
        matrix = self.matrix
        if not any(known.any() for block, known in zip(matrix.blocks, self.known, strict=True) if block.is_text):
            had_features = any(block.is_text and block.features.width for block in matrix.blocks)
            raise matrix.recipe.limits(matrix.min_df).emptied(matrix.rows, had_features)

    def vocabulary_size(self, weights: np.ndarray) -> int:
        """The features known to a fit with these row weights: after a warm start, those of the held rows too."""
        return sum(map(np.count_nonzero, self.scales if weights[self.held].any() else self.known))

    def summed(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the rows that were streamed past: a new table of each feature's total in each class, and class sizes."""
        matrix = self.matrix
        totals = np.zeros((sum(map(len, self.scales)), matrix.classes))
        if matrix.sums is None:
            return totals, np.zeros(matrix.classes)
        np.concatenate(matrix.sums.totals, out=totals)
        totals *= np.concatenate(self.scales)[:, None]
        return totals, matrix.sums.sizes

    def shortlists(self) -> Matrix | None:
        """With many classes, the rows that each one learns from. All base learners share them."""
        if self.matrix.is_sparse and self._shortlists is None:
            self._shortlists = shortlists(self.rows("words"), self.matrix.labels.sparse_targets(), self.weights)
        return self._shortlists

    def _parts(self, view: View) -> list[int]:
        """The blocks in a view. The embedding, if any, is numbered after the last block."""
        blocks = self.matrix.blocks
        if view == "embedding":
            return [len(blocks)]
        parts = [at for at, block in enumerate(blocks) if view != "words" or block.kind != CHARACTERS]
        return [*parts, len(blocks)] if view == "all" and self.matrix.embedded else parts

    def squared_norm(self, view: View) -> float:
        """Of a TF-IDF row. Other weightings have no fixed norm, and count as 1."""
        norms = [*(block.norm for block in self.matrix.blocks), 1.0]
        return sum(norms[at] ** 2 for at in self._parts(view)) if self._weighting == "tfidf" else 1.0

    def places(self, view: View) -> list[slice]:
        """Where a view's coefficients go among those of all blocks: each of its blocks', and then the intercepts."""
        matrix = self.matrix
        starts = [0, *accumulate(counts.width for counts in matrix.counts), matrix.width]
        return [*(slice(starts[at], starts[at + 1]) for at in self._parts(view)), slice(starts[-1], starts[-1] + 1)]

    def rows(self, view: View) -> Matrix:
        return self._weighed(view, self.matrix, self.scales)

    def held_rows(self, view: View, known: Sequence[np.ndarray] | None = None) -> Matrix:
        scales = [scale * keep for scale, keep in zip(self.scales, known or self.known, strict=True)]
        return self._weighed(view, self._held, scales)

    def _weighed(self, view: View, matrix: TrainingMatrix, scales: list[np.ndarray]) -> Matrix:
        parts, weighed = self._parts(view), []
        if blocks := [at for at in parts if at < len(matrix.blocks)]:
            weighed.append(matrix.joined(blocks).weigh(self._weighting, [scales[at] for at in blocks]))
        if matrix.embedded is not None and len(matrix.blocks) in parts:
            weighed.append(matrix.embedded)
        return Matrix.side_by_side(weighed)
