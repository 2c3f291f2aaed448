"""The training matrix: the rows, counted once. A `Fold` weighs the counts by what its own training rows may know."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Literal

import numpy as np

from lextally.classify.data.examples import Examples
from lextally.classify.data.labels import Labels, with_class_weights
from lextally.classify.model.blocks import CHARACTERS, FeatureBlock
from lextally.classify.training.blocks import JoinedBlocks, count_blocks
from lextally.classify.training.plan import DataShape, TrainingPlan, for_script
from lextally.classify.training.recipe import Recipe
from lextally.counts.weighting import Limits, idf
from lextally.learn.matrix import Matrix
from lextally.learn.shortlist import shortlists

# A view is the features that a base learner sees. "counts" lacks the embedding, and "words" lacks characters too.
# "embedding" is an encoder's last layer, and "layers" has its middle layers as well.
View = Literal["all", "counts", "words", "embedding", "layers"]

_MOST_REPEATS = 10  # A feature counts at most this many times for each different feature in its row.


@dataclass(frozen=True, eq=False, kw_only=True)
class Sums:
    """These training rows are known only by their sums, which is all that Naive Bayes needs of them."""

    rows: int
    sizes: np.ndarray  # Each class has the sum of its rows' weights.
    frequencies: np.ndarray  # Each feature, of all blocks in turn, has the number of rows that it is in.
    occurrences: np.ndarray
    totals: np.ndarray  # These are the weighted counts, as features by classes.

    @classmethod
    def zeros(cls, width: int, classes: int) -> "Sums":
        frequencies, totals = np.zeros(width, np.int32), np.zeros((width, classes))
        return cls(rows=0, sizes=np.zeros(classes), frequencies=frequencies, occurrences=np.zeros(width), totals=totals)

    def keep(self, features: np.ndarray) -> "Sums":
        frequencies, occurrences = self.frequencies[features], self.occurrences[features]
        return replace(self, frequencies=frequencies, occurrences=occurrences, totals=self.totals[features])


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingMatrix:
    recipe: Recipe
    blocks: list[FeatureBlock]
    counts: list[Matrix]  # Each block has a matrix.
    labels: Labels
    tokens: int = 0
    embedded: Sequence[Matrix] = ()  # Each layer of the embedding has a matrix, the last layer first.
    sums: Sums | None = None  # These are further rows, which were streamed past.
    plan: TrainingPlan = field(default_factory=TrainingPlan)
    # Copies of this matrix with other labels or settings share this cache.
    _joined: dict[tuple[Matrix, ...], JoinedBlocks] = field(default_factory=dict)

    @classmethod
    def of(cls, examples: Examples, recipe: Recipe) -> "TrainingMatrix":
        recipe = for_script(recipe, examples.tokens)
        counted = count_blocks(examples.inputs, examples.tokens, recipe)
        raw_bayes = recipe.method == "nb" and recipe.term_weighting == "counts"
        return cls(
            recipe=recipe,
            blocks=[block for block, _ in counted],
            counts=[_without_repeats(counts) if raw_bayes else counts for _, counts in counted],
            labels=with_class_weights(examples.labels, recipe.class_weight),
            tokens=sum(len(field.ids) for field in examples.tokens),
        )

    @property
    def rows(self) -> int:
        return len(self.labels) + (self.sums.rows if self.sums else 0)

    @property
    def classes(self) -> int:
        return len(self.labels.classes)

    @property
    def width(self) -> int:
        return sum(part.width for part in (*self.counts, *self.embedded))

    @property
    def entries(self) -> int:
        return sum(len(counts.values) for counts in self.counts)

    @property
    def places(self) -> list[slice]:
        """Each block's features lie at these places among all features, and then each layer's."""
        starts = [0, *accumulate(part.width for part in (*self.counts, *self.embedded))]
        return [slice(start, stop) for start, stop in pairwise(starts)]

    @cached_property
    def frequencies(self) -> list[np.ndarray]:
        """Each block has an array of the number of rows that each of its features is in."""
        own = [counts.document_frequency() for counts in self.counts]
        return [part + self.sums.frequencies[self.places[at]] for at, part in enumerate(own)] if self.sums else own

    @property
    def shape(self) -> DataShape:
        return DataShape(
            rows=self.rows,
            tokens=self.tokens,
            priors=self.priors(),
            frequencies=np.concatenate(self.frequencies),
            multi_label=self.labels.multi_label,
            many_classes=self.labels.are_many,
        )

    def joined(self, parts: Sequence[int]) -> JoinedBlocks:
        """Join the blocks that have these numbers."""
        counts = tuple(self.counts[at] for at in parts)
        if counts not in self._joined:
            self._joined[counts] = JoinedBlocks.of([self.blocks[at] for at in parts], counts)
        return self._joined[counts]

    def take(self, keep: np.ndarray) -> "TrainingMatrix":
        """Keep only the rows where this mask is true."""
        return replace(
            self,
            counts=[counts.take(keep) for counts in self.counts],
            labels=self.labels.take(keep),
            embedded=[layer.take(keep) for layer in self.embedded],
            sums=None,
            _joined={},
        )

    def class_sizes(self) -> np.ndarray:
        return self.labels.sizes(self.labels.weights) + (self.sums.sizes if self.sums else 0)

    def priors(self) -> np.ndarray:
        """Return each class's share of the rows, by weight."""
        sizes = self.class_sizes()
        return sizes / (self.labels.weights.sum() if self.labels.multi_label else sizes.sum())

    def planned(self, plan: TrainingPlan) -> "TrainingMatrix":
        """Adopt the plan, and drop the features that are too rare for any fold to keep."""
        min_df = plan.min_df
        if not isinstance(min_df, Integral) or min_df <= 1:
            return replace(self, plan=plan)
        keeps = [
            frequency >= (min_df if block.is_text else 1)
            for block, frequency in zip(self.blocks, self.frequencies, strict=True)
        ]
        if not any(keep.any() for keep in keeps):
            raise self.recipe.limits(min_df).emptied(self.rows, self.width > 0)
        return replace(
            self,
            blocks=[block.keep(keep) for block, keep in zip(self.blocks, keeps, strict=True)],
            counts=[counts.keep_columns(keep) for counts, keep in zip(self.counts, keeps, strict=True)],
            sums=self.sums and self.sums.keep(np.concatenate(keeps)),
            plan=plan,
            _joined={},
        )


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
    """A fold is the rows under a vocabulary and IDF that owe nothing to those `held` out.

    With `warm_start`, features of the held rows alone stay in the training rows, so that a learner can go on to learn
    from those rows after it has been scored on them.
    """

    def __init__(self, matrix: TrainingMatrix, held: np.ndarray, *, warm_start: bool = False) -> None:
        self.matrix, self.held = matrix, held
        self.weights = np.where(held, 0, matrix.labels.weights)
        self._held = matrix.take(held)
        self._shortlists: Matrix | None = None
        self._weighting = matrix.recipe.term_weighting
        self.scales: list[np.ndarray] = []  # Each block has an array of its features' IDF, or of ones.
        self.known: list[np.ndarray] = []  # Each block has a mask of the features in the vocabulary.
        rows = matrix.rows - int(held.sum())
        for at, block in enumerate(matrix.blocks):
            frequency = matrix.frequencies[at] - self._held.counts[at].document_frequency()
            limits = matrix.recipe.limits(matrix.plan.min_df) if block.is_text else Limits()
            known = limits.keep(frequency, rows, self._occurrences(at) if limits.max_features else None)
            scale = idf(frequency, rows) if self._weighting == "tfidf" else np.ones(len(frequency), np.float32)
            self.known.append(known)
            self.scales.append(scale if warm_start else scale * known)

    def _occurrences(self, at: int) -> np.ndarray:
        own = self.matrix.counts[at].column_totals() - self._held.counts[at].column_totals()
        return own + self.matrix.sums.occurrences[self.matrix.places[at]] if self.matrix.sums else own

    def check_vocabulary(self) -> None:
        """Refuse limits that leave no feature of the texts."""
        matrix = self.matrix
        if not any(known.any() for block, known in zip(matrix.blocks, self.known, strict=True) if block.is_text):
            had_features = any(block.is_text and block.features.width for block in matrix.blocks)
            raise matrix.recipe.limits(matrix.plan.min_df).emptied(matrix.rows, had_features)

    def vocabulary_size(self, weights: np.ndarray) -> int:
        """Count the features known to a fit with these row weights. A warm start ends up with the held rows' too."""
        return sum(map(np.count_nonzero, self.scales if weights[self.held].any() else self.known))

    def summed(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the streamed rows' totals, as a new table of features by classes, and their class sizes."""
        if (sums := self.matrix.sums) is None:
            return np.zeros((sum(map(len, self.scales)), self.matrix.classes)), np.zeros(self.matrix.classes)
        return sums.totals * np.concatenate(self.scales)[:, None], sums.sizes

    def shortlists(self) -> Matrix | None:
        """List the rows that each of many classes learns from. All base learners share these lists."""
        if self.matrix.plan.sparse and self._shortlists is None:
            self._shortlists = shortlists(self.rows("words"), self.matrix.labels.sparse_targets(), self.weights)
        return self._shortlists

    def _parts(self, view: View) -> list[int]:
        """Number the blocks in a view. The embedding's layers, if any, are numbered after the last block."""
        blocks = self.matrix.blocks
        layers = list(range(len(blocks), len(blocks) + len(self.matrix.embedded)))
        if view in ("embedding", "layers"):
            return layers[:1] if view == "embedding" else layers
        parts = [at for at, block in enumerate(blocks) if view != "words" or block.kind != CHARACTERS]
        return [*parts, *layers] if view == "all" else parts

    def squared_norm(self, view: View) -> float:
        """Return the squared norm of a TF-IDF row. Other weightings have no fixed norm, and count as 1."""
        layers = self.matrix.embedded
        norms = [*(block.norm for block in self.matrix.blocks), *(len(layers) ** -0.5 for _ in layers)]
        return sum(norms[at] ** 2 for at in self._parts(view)) if self._weighting == "tfidf" else 1.0

    def places(self, view: View) -> list[slice]:
        """Say where a view's coefficients go among all coefficients: each block's, and then the intercepts."""
        return [*(self.matrix.places[at] for at in self._parts(view)), slice(self.matrix.width, self.matrix.width + 1)]

    def rows(self, view: View) -> Matrix:
        return self._weighed(view, self.matrix, self.scales)

    def held_rows(self, view: View, known: Sequence[np.ndarray] | None = None) -> Matrix:
        scales = [scale * keep for scale, keep in zip(self.scales, known or self.known, strict=True)]
        return self._weighed(view, self._held, scales)

    def _weighed(self, view: View, matrix: TrainingMatrix, scales: list[np.ndarray]) -> Matrix:
        parts, weighed = self._parts(view), []
        if blocks := [at for at in parts if at < len(matrix.blocks)]:
            weighed.append(matrix.joined(blocks).weigh(self._weighting, [scales[at] for at in blocks]))
        weighed += [layer for at, layer in enumerate(matrix.embedded, len(matrix.blocks)) if at in parts]
        return Matrix.side_by_side(weighed)
