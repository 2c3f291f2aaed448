"""A stack of regressors (Wolpert, 1992) for one case: queries that have rated rows, or queries that are new.

    terms and measures -> ridge regression --+--> their mean: the linear guess --+--> blend -> score -> grade
    neighbours' grades -> Gaussian process --+--> trees correct that guess ------+

New queries have no neighbours, and so no process. The baseline is the ridge regression alone.
"""

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.learn.coefficients import linear_scores
from lextally.learn.matrix import Matrix
from lextally.learn.trees import Trees
from lextally.relevance.model.batch import Aspect
from lextally.relevance.model.constants import Constants
from lextally.relevance.model.features import FeatureBatch
from lextally.relevance.model.gaussian_process import GaussianProcess, Posterior, by_grade_names
from lextally.relevance.model.scale import Scale
from lextally.relevance.model.segments import are_indices


@dataclass(frozen=True, eq=False)
class Standardizer:
    """A standardizer turns the measures that a stack uses into z-scores."""

    columns: np.ndarray
    centre: np.ndarray
    spread: np.ndarray  # This is 0 for a measure that never varied, and so has taught nothing.

    def __call__(self, measures: np.ndarray, limit: float) -> np.ndarray:
        """Standardise the measures, which must already be narrowed to `columns`."""
        return ((measures - self.centre) / np.where(self.spread > 0, self.spread, np.inf)).clip(-limit, limit)


def linear_blocks(features: FeatureBatch, standard: np.ndarray) -> list[Matrix]:
    scaled = standard * features.batch.constants.measure_scale
    return [*(block.rows for block in features.blocks), Matrix.from_dense(scaled)]


def ridge_parts(blocks: list[Matrix], coefficients: np.ndarray) -> np.ndarray:
    """Apply the ridge models, which are the columns of `coefficients`.

    The result has shape (rows, models, blocks + 1). It holds what each block adds, and then the whole prediction.
    """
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
    """Gather the features from which the trees correct the linear guess. `_input_aspects` follows the same order."""
    columns = [measures, ridge]
    if posterior is not None:
        columns += [posterior.grade[:, None], posterior.shift[:, None], posterior.by_grade]
    return np.concatenate(columns, axis=1)


def discount_spelling(scores: np.ndarray, shares: np.ndarray, scale: Scale, constants: Constants) -> np.ndarray:
    """Lower each score by the share of its query that was corrected, which is weaker evidence than what was typed."""
    return scores - constants.spelling_discount * shares * (scores - scale.low)


class StackBlend(NamedTuple):
    """The stack's last layer is a weighted sum of the linear guess and the trees' correction."""

    intercept: float
    guess_weight: float
    correction_weight: float

    def __call__(self, guess: np.ndarray, correction: np.ndarray | float, scale: Scale) -> np.ndarray:
        scores = self.intercept + self.guess_weight * guess + self.correction_weight * correction
        return scores.clip(scale.low, scale.high)


@dataclass(frozen=True, eq=False)
class Stack:
    standardizer: Standardizer
    ridge: np.ndarray  # This one column has the terms' coefficients, then the measures', and then the intercept.
    process: GaussianProcess | None
    trees: Trees | None
    blend: StackBlend
    thresholds: np.ndarray  # One grade gives way to the next at each of these scores.

    def _first_layer(
        self, features: FeatureBatch, scale: Scale
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, Posterior | None]:
        """Return the stack's measures, their z-scores, the ridge regression's parts and the process's posterior."""
        measures = features.measures.take(self.standardizer.columns, axis=1)
        standard, posterior = self.standardizer(measures, features.batch.constants.max_z_score), None
        if self.process and features.similarities:
            posterior = self.process.predict(standard, features.similarities, scale)
        return measures, standard, ridge_parts(linear_blocks(features, standard), self.ridge)[:, 0], posterior

    def scores(self, features: FeatureBatch, rows: np.ndarray, scale: Scale) -> np.ndarray:
        """Score these rows of the batch, before any discount for spelling."""
        measures, _, ridge, posterior = self._first_layer(features, scale)
        correction = self.trees.predict(tree_inputs(measures, ridge, posterior)[rows]) if self.trees else 0.0
        return self.blend(linear_guess(ridge, posterior)[rows], correction, scale)

    def base(self, scale: Scale) -> float:
        """Return the score before any feature has had its effect, which is about the mean grade."""
        guess = self.ridge[-1] if self.process is None else (self.ridge[-1] + self.process.prior[-1]) / 2
        return float(self.blend(guess.astype(float), self.trees.base if self.trees else 0.0, scale)[0])

    def effects(self, features: FeatureBatch, scale: Scale) -> dict[Aspect, float]:
        """Tell how far the features of each aspect moved the score of a batch's only row from the base.

        The effects leave out what the trees made of the linear regressors' totals, which mix all the aspects.
        """
        values, standard, ridge, posterior = self._first_layer(features, scale)
        inputs = tree_inputs(values, ridge, posterior)[0]
        measures, blocks = len(self.standardizer.columns), len(features.blocks)
        per_measure = self.ridge[-1 - measures : -1, 0] * features.batch.constants.measure_scale
        linear = np.zeros(len(inputs))
        linear[:measures] = standard[0] * per_measure
        linear[measures : measures + blocks] = ridge[0, :blocks]
        if self.process and posterior:
            linear[:measures] += standard[0] * self.process.prior[:-1]
            linear[-1] = posterior.shift[0]  # Any input of the aspect RATINGS would do.
            linear /= 2
        moves = self.blend.guess_weight * linear
        if self.trees:
            moves += self.blend.correction_weight * self.trees.effects(inputs)
        effects: dict[Aspect, float] = defaultdict(float)
        for aspect, move in zip(self._input_aspects(features, scale), moves.tolist(), strict=True):
            if aspect is not None:
                effects[aspect] += move
        return effects

    def _input_aspects(self, features: FeatureBatch, scale: Scale) -> list[Aspect | None]:
        """Return the aspect of each column of `tree_inputs`, or None for a total."""
        of_measures = [group.aspect for group in features.groups for _ in group.values]
        aspects: list[Aspect | None] = [of_measures[column] for column in self.standardizer.columns]
        aspects += [*(block.aspect for block in features.blocks), None, None]
        if self.process and features.similarities:
            aspects += [None] + [Aspect.RATINGS] * (1 + len(by_grade_names(features.similarities.views, scale)))
        return aspects

    def to_saved(self, name: str) -> dict[str, np.ndarray]:
        parts = asdict(self.standardizer)
        parts |= {"ridge": self.ridge, "blend": np.array(self.blend), "cuts": self.thresholds}
        arrays = {f"{name}.{part}": array for part, array in parts.items()}
        arrays |= self.trees.to_saved(name) if self.trees else {}
        return arrays | (self.process.to_saved() if self.process else {})

    @classmethod
    def from_saved(cls, saved: SavedModel, name: str, layout: FeatureBatch, neighbours: int, scale: Scale) -> "Stack":
        """Load the stack whose `name` is "seen" or "unseen"."""
        columns, ridge = saved.array(f"{name}.columns", np.int64), saved.array(f"{name}.ridge", np.float32, 2)
        centre, spread = (saved.array(f"{name}.{part}", np.float32) for part in ("centre", "spread"))
        blend, thresholds = (saved.array(f"{name}.{part}", np.float64) for part in ("blend", "cuts"))
        saved.require(
            len(columns) == len(centre) == len(spread)
            and are_indices(columns, len(layout.names))
            and ridge.shape == (sum(block.rows.width for block in layout.blocks) + len(columns) + 1, 1)
            and (len(blend), len(thresholds)) == (3, len(scale.steps) - 1),
            "its regressors are inconsistent",
        )
        saved.require(np.isfinite(ridge).all() and np.isfinite(blend).all(), "its training diverged")
        has_process = name == "seen" and layout.similarities is not None
        stack = cls(
            standardizer=Standardizer(columns, centre, np.nan_to_num(spread, posinf=0)),  # Format 1 has inf for 0.
            ridge=ridge,
            process=GaussianProcess.from_saved(saved, len(columns), neighbours, scale) if has_process else None,
            trees=None,
            blend=StackBlend(*blend.tolist()),
            thresholds=thresholds,
        )
        if layout.similarities is None:
            return stack
        return replace(stack, trees=Trees.from_saved(saved, name, len(stack._input_aspects(layout, scale))))
