"""A stack of regressors (Wolpert, 1992) for one case: queries that have rated rows, or queries that are new.

    terms and measures -> ridge regression --+--> their mean: the linear guess --+--> blend -> score -> cuts -> grade
    neighbours' grades -> Gaussian process --+--> trees correct that guess ------+

New queries have no neighbours, and so no process. The baseline is the ridge regression alone.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix
from lextally.learn.trees import Trees
from lextally.relevance.model.batch import Topic
from lextally.relevance.model.features import Features
from lextally.relevance.model.gaussian_process import GaussianProcess, Posterior, by_grade_names
from lextally.relevance.model.scale import Scale

_MEASURE_SIZE = 0.08  # Beside the sizes in terms.py.
_MAX_DEVIATIONS = 4
_SPELLING_DISCOUNT = 0.25  # What a match loses of its worth when all of it rests on corrected spelling.


@dataclass(frozen=True, eq=False)
class Standardizer:
    """The measures that a stack uses, as z-scores."""

    columns: np.ndarray
    centre: np.ndarray
    spread: np.ndarray  # 0 for a measure that never varied, and so has taught nothing.

    @classmethod
    def fit(cls, features: Features, seen: bool) -> "Standardizer":
        # The SVD was fitted to the products of the training queries, so its cosines would flatter a new query.
        columns = np.flatnonzero([seen or not name.endswith("SVD cosine") for name in features.names])
        values = features.measures[:, columns]
        # One huge row would set the spread by itself, so the greatest value of each measure counts as the runner-up.
        greatest = values.argmax(axis=0), np.arange(len(columns))
        values[greatest] = values.min(axis=0)
        values[greatest] = values.max(axis=0)
        centre, spread = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
        return cls(columns, centre.astype(np.float32), np.where(spread > 1e-6, spread, 0).astype(np.float32))

    @cached_property
    def _divisor(self) -> np.ndarray:
        return np.where(self.spread > 0, self.spread, np.inf)

    def __call__(self, measures: np.ndarray) -> np.ndarray:
        """`measures` are the `columns` of the features' measures."""
        return ((measures - self.centre) / self._divisor).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


def linear_blocks(features: Features, standard: np.ndarray) -> list[Matrix]:
    return [*(block.rows for block in features.blocks), Matrix.from_dense(standard * _MEASURE_SIZE)]


def ridge_parts(blocks: list[Matrix], coefficients: np.ndarray) -> np.ndarray:
    """Rows, by models (the columns of `coefficients`), by what each block adds and then the whole prediction."""
    intercepts, start = coefficients[-1], 0
    parts = np.empty((len(blocks) + 1, len(blocks[0]), len(intercepts)), np.float32)
    parts[-1] = intercepts
    for at, block in enumerate(blocks):
        parts[at] = linear_scores(block, coefficients[start:]) - intercepts
        parts[-1] += parts[at]
        start += block.width
    return parts.transpose(1, 2, 0)


def linear_guess(ridge: np.ndarray, posterior: Posterior | None) -> np.ndarray:
    guess = ridge[:, -1].astype(float)
    return guess if posterior is None else (guess + posterior.grade) / 2


def tree_inputs(measures: np.ndarray, ridge: np.ndarray, posterior: Posterior | None) -> np.ndarray:
    """The features from which the trees learn to correct the linear guess. `_input_topics` follows this order."""
    columns = [measures, ridge]
    if posterior is not None:
        columns += [posterior.grade[:, None], posterior.shift[:, None], posterior.by_grade]
    return np.concatenate(columns, axis=1)


def discount_spelling(scores: np.ndarray, doubt: np.ndarray, scale: Scale) -> np.ndarray:
    """A corrected word is weaker evidence than a typed one."""
    return scores - _SPELLING_DISCOUNT * doubt * (scores - scale.low)


@dataclass(frozen=True, eq=False)
class Blend:
    """The stack's last layer: a weighted sum of the linear guess and the trees' correction."""

    intercept: float
    guess_weight: float
    correction_weight: float

    def __call__(self, guess: np.ndarray, correction: np.ndarray, scale: Scale) -> np.ndarray:
        scores = self.intercept + self.guess_weight * guess + self.correction_weight * correction
        return scores.clip(scale.low, scale.high)


@dataclass(frozen=True, eq=False)
class _FirstLayer:
    """What the linear regressors make of a batch."""

    measures: np.ndarray
    standard: np.ndarray
    ridge: np.ndarray
    posterior: Posterior | None


@dataclass(frozen=True, eq=False)
class Stack:
    standardizer: Standardizer
    ridge: np.ndarray  # One column of coefficients: the terms', the measures', and the intercept.
    process: GaussianProcess | None
    trees: Trees | None
    blend: Blend
    cuts: np.ndarray  # The scores at which one grade gives way to the next.

    def _first_layer(self, features: Features, scale: Scale) -> _FirstLayer:
        measures = features.measures.take(self.standardizer.columns, axis=1)
        standard, posterior = self.standardizer(measures), None
        if self.process and features.similarities:
            posterior = self.process.predict(standard, features.similarities, scale)
        ridge = ridge_parts(linear_blocks(features, standard), self.ridge)[:, 0]
        return _FirstLayer(measures, standard, ridge, posterior)

    def scores(self, features: Features, rows: np.ndarray, scale: Scale) -> np.ndarray:
        """Of these rows, before any discount for spelling."""
        layer, correction = self._first_layer(features, scale), np.zeros(len(rows))
        if self.trees:
            correction = self.trees.predict(tree_inputs(layer.measures, layer.ridge, layer.posterior)[rows])
        return self.blend(linear_guess(layer.ridge, layer.posterior)[rows], correction, scale)

    def base(self, scale: Scale) -> float:
        """The score before any feature has had its say: about the mean grade."""
        guess = self.ridge[-1] if self.process is None else (self.ridge[-1] + self.process.prior[-1]) / 2
        return float(self.blend(guess.astype(float), np.array(self.trees.base if self.trees else 0), scale)[0])

    def effects(self, features: Features, scale: Scale) -> dict[Topic, float]:
        """For a batch of one row: how far the features of each topic moved its score from the base.

        They leave out what the trees made of the linear regressors' totals, which mix all the topics.
        """
        layer = self._first_layer(features, scale)
        inputs = tree_inputs(layer.measures, layer.ridge, layer.posterior)[0]
        measures, blocks = len(self.standardizer.columns), len(features.blocks)
        per_measure = self.ridge[-1 - measures : -1, 0] * _MEASURE_SIZE
        linear = np.zeros(len(inputs))
        linear[:measures] = layer.standard[0] * per_measure
        linear[measures : measures + blocks] = layer.ridge[0, :blocks]
        if self.process and layer.posterior:
            linear[:measures] += layer.standard[0] * self.process.prior[:-1]
            linear[-1] = layer.posterior.shift[0]  # Any input of the topic RATINGS would do.
            linear /= 2
        moves = self.blend.guess_weight * linear
        if self.trees:
            moves += self.blend.correction_weight * self.trees.effects(inputs)
        effects: dict[Topic, float] = defaultdict(float)
        for topic, move in zip(self._input_topics(features, scale), moves.tolist(), strict=True):
            if topic is not None:
                effects[topic] += move
        return effects

    def _input_topics(self, features: Features, scale: Scale) -> list[Topic | None]:
        """The topic of each of `tree_inputs`, or None for a total."""
        of_measures = features.topics
        topics: list[Topic | None] = [of_measures[column] for column in self.standardizer.columns]
        topics += [*(block.topic for block in features.blocks), None, None]
        if self.process and features.similarities:
            topics += [None, Topic.RATINGS] + [
                Topic.RATINGS for _ in by_grade_names(features.similarities.views, scale)
            ]
        return topics

    def to_saved(self, name: str) -> dict[str, np.ndarray]:
        parts = {
            "columns": self.standardizer.columns,
            "centre": self.standardizer.centre,
            "spread": self.standardizer.spread,
            "ridge": self.ridge,
            "blend": np.array([self.blend.intercept, self.blend.guess_weight, self.blend.correction_weight]),
            "cuts": self.cuts,
        }
        arrays = {f"{name}.{part}": array for part, array in parts.items()}
        if self.trees:
            arrays |= self.trees.to_saved(name)
        if self.process:
            arrays |= self.process.to_saved()
        return arrays

    @classmethod
    def from_saved(cls, saved: SavedModel, name: str, layout: Features, neighbours: int, scale: Scale) -> "Stack":
        """`name` is "seen" or "unseen"."""
        columns, ridge = saved.array(f"{name}.columns", np.int64), saved.array(f"{name}.ridge", np.float32, 2)
        centre, spread = (saved.array(f"{name}.{part}", np.float32) for part in ("centre", "spread"))
        blend, cuts = (saved.array(f"{name}.{part}", np.float64) for part in ("blend", "cuts"))
        saved.require(
            len(columns) == len(centre) == len(spread)
            and ((columns >= 0) & (columns < len(layout.names))).all()
            and ridge.shape == (sum(block.rows.width for block in layout.blocks) + len(columns) + 1, 1)
            and (len(blend), len(cuts)) == (3, len(scale.steps) - 1),
            "its regressors are inconsistent",
        )
        saved.require(np.isfinite(ridge).all() and np.isfinite(blend).all(), "its training diverged")
        has_process = name == "seen" and layout.similarities is not None
        stack = cls(
            standardizer=Standardizer(columns, centre, np.nan_to_num(spread, posinf=0)),  # Format 1 has inf for 0.
            ridge=ridge,
            process=GaussianProcess.from_saved(saved, len(columns), neighbours, scale) if has_process else None,
            trees=None,
            blend=Blend(*blend.tolist()),
            cuts=cuts,
        )
        if layout.similarities is None:
            return stack
        return replace(stack, trees=Trees.from_saved(saved, name, len(stack._input_topics(layout, scale))))
