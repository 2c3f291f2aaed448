"""Blending: the base learners' held-out scores give each learner a factor, and the blend a calibration.

The factors are fitted to the likelihood of classes, and add linear learners up into one table. That sets this blend
apart from relevance's, which is least squares on grades, and from labelling's, whose factors are fixed.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.data.labels import Labels
from lextally.classify.model.decision import Answers, Decision
from lextally.learn.calibration import (
    f1_threshold,
    fit_blend,
    fit_calibration,
    fit_crowd_calibration,
    fit_sigmoid,
    trust,
)
from lextally.learn.coefficients import Coefficients
from lextally.learn.folds import fold_masks, row_order
from lextally.learn.matrix import Matrix
from lextally.learn.probabilities import LEADERS, sigmoid
from lextally.runtime.threads import map_threads, use_threads

_MOST_CELLS = 1_500_000  # Fitting a few factors needs no more rows times classes than this.
_CELLS_FOR_THREADS = 100_000  # With fewer, the work is mostly Python's, and threads would only wait for each other.
_SAMPLED_RANKS = 24
_USUAL_GAIN = 2.0
_FIRST = np.float32(-1e30)  # This key sorts before any other.


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldScores:
    """These are the base learners' scores for rows that they had not learned from."""

    scores: np.ndarray  # The axes are members of the blend, rows and classes.
    labels: Labels
    folds: np.ndarray  # Each row has a fold for cross-fitting the blend, which it shares with its group.
    errors: np.ndarray | None = None  # Shrinking adds these to the blended scores, and the calibration allows for them.
    stands_for: np.ndarray | None = None  # In a sample of the classes, each column stands for this many of them.

    def take(self, keep: np.ndarray) -> "HeldScores":
        errors = None if self.errors is None else self.errors[keep]
        return replace(
            self, scores=self.scores[:, keep], labels=self.labels.take(keep), folds=self.folds[keep], errors=errors
        )

    def sample(self) -> "HeldScores":
        """Take enough of the scores to fit a few factors to."""
        held = self._by_rank() if self.labels.are_many else self
        _, rows, classes = held.scores.shape
        step = math.ceil(rows * classes / _MOST_CELLS)
        return held if step <= 1 else held.take(np.arange(rows) % step == 0)

    def _by_rank(self) -> "HeldScores":
        """Keep each row's own classes and its likeliest others, then one from each ever wider band of ranks."""
        labels, classes = self.labels, self.scores.shape[2]
        bands = np.geomspace(LEADERS, classes, _SAMPLED_RANKS + 1).round().astype(int)
        edges = np.union1d(np.arange(LEADERS), bands)
        keys = -self.scores.sum(axis=0)
        keys[labels.rows, labels.codes] = _FIRST
        columns = _columns_at(keys, (edges[:-1] + edges[1:]) // 2)
        rows, ranks = np.nonzero(np.take_along_axis(keys, columns, 1) == _FIRST)
        return HeldScores(
            scores=np.take_along_axis(self.scores, columns[None], 2),
            labels=replace(labels, classes=list(map(str, edges[:-1])), rows=rows, codes=ranks),
            folds=self.folds,
            errors=None if self.errors is None else np.take_along_axis(self.errors, columns, 1),
            stands_for=np.diff(edges),
        )

    def cell_weights(self) -> np.ndarray:
        """Return the weight of each row in each class, flattened."""
        columns = np.ones(self.scores.shape[2]) if self.stands_for is None else self.stands_for
        return np.outer(self.labels.weights, columns).ravel()


def _columns_at(keys: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Approximate `keys.argsort()[:, ranks]` in a tenth of the time, by writing each key's column in its last bits."""
    last_bits = np.uint32(2 ** keys.shape[1].bit_length() - 1)
    tagged = keys.astype(np.float32, copy=False).view(np.uint32) & ~last_bits
    tagged |= np.arange(keys.shape[1], dtype=np.uint32)
    tagged.view(np.float32).sort(axis=1)
    return tagged[:, ranks] & last_bits


@dataclass(frozen=True, eq=False)
class Blend:
    """The scores are the sum of the base learners' times `factors`, then each class's times `gains` plus `offsets`."""

    factors: np.ndarray
    gains: np.ndarray
    offsets: np.ndarray
    decision: Decision

    @classmethod
    def fit(cls, held: HeldScores) -> "Blend":
        sample, classes = held.sample(), held.scores.shape[2]
        blend = cls(_factors(sample, len(held.labels)), np.ones(classes), np.zeros(classes), Decision())
        if held.labels.multi_label:
            if held.labels.are_many:  # Most labels have too few held-out rows for a fit of their own, so all share one.
                scores = blend.scores(replace(sample, errors=None)).ravel()
                fits = [_fit_label(scores, sample.labels.targets.ravel(), sample.cell_weights())] * classes
            else:
                scores, labels = blend.scores(replace(held, errors=None)), held.labels
                fits = [_fit_label(scores[:, at], labels.targets[:, at], labels.weights) for at in range(classes)]
            gains, offsets, thresholds = np.array(fits, float).T.copy()
            return cls(blend.factors, gains, offsets, Decision(thresholds=thresholds))
        scores, codes, weights = blend.scores(sample), sample.labels.codes, sample.labels.weights
        if sample.stands_for is None:
            return replace(blend, decision=Decision(fit_calibration(scores, codes, weights)))
        return replace(blend, decision=Decision(fit_crowd_calibration(scores, codes, weights, sample.stands_for)))

    @property
    def only_calibrates(self) -> bool:
        return len(self.factors) == 1 and not self.decision.multi_label

    def scores(self, held: HeldScores) -> np.ndarray:
        """Return the blended scores, as rows by classes."""
        total = held.scores[0] if len(self.factors) == 1 else np.einsum("m,mrc->rc", self.factors, held.scores)
        if held.errors is not None:
            total = total + held.errors
        if self.decision.multi_label:
            total = total * self.gains + self.offsets
        return total.astype(np.float32, copy=False)

    def scale(self, coefficients: Coefficients) -> Coefficients:
        """Apply the gains and offsets, in place, to coefficients that have the factors already."""
        if not self.decision.multi_label:
            return coefficients
        if isinstance(coefficients, Matrix):
            intercepts = slice(coefficients.indptr[-2], None)
            coefficients.values[:] *= self.gains[coefficients.indices]
            coefficients.values[intercepts] += self.offsets[coefficients.indices[intercepts]]
        else:
            coefficients *= self.gains.astype(np.float32)
            coefficients[-1] += self.offsets
        return coefficients

    def answers(self, held: HeldScores) -> Answers:
        return self.decision.answer(self.decision.probabilities(self.scores(held)))


def _fit_label(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Return the gain and offset of Platt scaling and an F1 threshold, drawn towards defaults if the label is rare."""
    if not truth.any():
        return _USUAL_GAIN, 0.0, 0.5
    (gain,), offset = fit_sigmoid(scores[None], truth, weights)
    share = trust(10 * int(min(truth.sum(), (~truth).sum())))
    gain, offset = _USUAL_GAIN + share * (gain - _USUAL_GAIN), share * offset
    return gain, offset, float(sigmoid(share * f1_threshold(scores, truth) * gain + offset))


def _factors(sample: HeldScores, rows: int) -> np.ndarray:
    """Fit factors of 0 or more by maximum likelihood, drawn towards the first member if few rows were held out."""
    scores, labels = sample.scores, sample.labels
    first_only = np.eye(len(scores))[0]
    if len(scores) == 1 or not rows:
        return first_only
    if labels.multi_label:
        fitted = fit_sigmoid(scores.reshape(len(scores), -1), labels.targets.ravel(), sample.cell_weights())[0]
    else:
        fitted = fit_blend(scores, labels.codes, labels.weights, sample.stands_for)
    factors = trust(rows) * fitted + (1 - trust(rows)) * first_only
    return np.where(factors < 0.01 * factors.sum(), 0, factors)  # So small a part is not worth a fit of its own.


def cross_fitted(held: HeldScores) -> Answers:
    """Answer each fold under a blend that was fitted to the other folds, so that fitting cannot flatter them."""
    masks = fold_masks(held.folds) or [held.folds == 0]
    with use_threads(1 if held.scores.size < _CELLS_FOR_THREADS else None):
        parts = map_threads(lambda rows: Blend.fit(held.take(~rows)).answers(held.take(rows)), masks)
    return Answers.concatenate(parts).take(row_order(masks))
