"""From the base learners' held-out scores to their blend, and to one rule for deciding."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.data.labels import Labels
from lextally.classify.data.sampling import FEW_ROWS
from lextally.classify.model.decision import Answers, Decision
from lextally.learn.calibration import (
    LEADERS,
    Calibration,
    CrowdCalibration,
    f1_threshold,
    fit_blend,
    fit_sigmoid,
    sigmoid,
    trust,
)
from lextally.learn.coefficients import Coefficients
from lextally.learn.matrix import Matrix
from lextally.runtime.threads import map_threads, use_threads

_MOST_CELLS = 1_500_000  # Rows times classes. A few factors need no more.
_CELLS_FOR_THREADS = 100_000  # With fewer, the work is mostly Python's, and threads would only wait for each other.
_SAMPLED_RANKS = 24
_FIRST = np.float32(-1e30)  # A key that sorts before any other.


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldScores:
    """What the base learners said of rows that they had not learned from."""

    scores: np.ndarray  # Base learners by rows by classes.
    labels: Labels
    tenths: np.ndarray  # Each row's part in cross-fitting, which it shares with its group.
    errors: np.ndarray | None = None  # What shrinking adds to the blended scores. Only the calibration allows for it.
    stands_for: np.ndarray | None = None  # In a sample of the classes, how many of them each column stands for.

    def take(self, keep: np.ndarray) -> "HeldScores":
        errors = None if self.errors is None else self.errors[keep]
        return replace(
            self, scores=self.scores[:, keep], labels=self.labels.take(keep), tenths=self.tenths[keep], errors=errors
        )

    def sample(self) -> "HeldScores":
        """Enough of the rows to fit a few factors to."""
        held = self._by_rank() if self.labels.are_many else self
        _, rows, classes = held.scores.shape
        step = math.ceil(rows * classes / _MOST_CELLS)
        return held if step <= 1 else held.take(np.arange(rows) % step == 0)

    def _by_rank(self) -> "HeldScores":
        """Each row's own classes and its likeliest others; then one from each of some ever wider bands of ranks."""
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
            tenths=self.tenths,
            errors=None if self.errors is None else np.take_along_axis(self.errors, columns, 1),
            stands_for=np.diff(edges),
        )

    def cell_weights(self) -> np.ndarray:
        """Of each row in each class, flattened."""
        columns = np.ones(self.scores.shape[2]) if self.stands_for is None else self.stands_for
        return np.outer(self.labels.weights, columns).ravel()


def _columns_at(keys: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """About `keys.argsort()[:, ranks]`, in a tenth of the time: each key's last bits give way to its column."""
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
        if held.labels.multi_label and held.labels.are_many:
            return blend._with_one_threshold(replace(sample, errors=None))
        if held.labels.multi_label:
            return blend._with_thresholds(blend.scores(replace(held, errors=None)), held.labels)
        scores, codes, weights = blend.scores(sample), sample.labels.codes, sample.labels.weights
        if sample.stands_for is None:
            return replace(blend, decision=Decision(Calibration.fit(scores, codes, weights)))
        return replace(blend, decision=Decision(CrowdCalibration.fit(scores, codes, weights, sample.stands_for)))

    def _with_thresholds(self, scores: np.ndarray, labels: Labels) -> "Blend":
        """Platt scaling and an F1 threshold for each label, drawn towards a default when it has few rows."""
        classes = len(self.gains)
        gains, offsets, thresholds = np.full(classes, 2.0), np.zeros(classes), np.full(classes, 0.5)
        for label in np.flatnonzero(labels.sizes()):
            column, truth = scores[:, label], labels.targets[:, label]
            (gain,), offset = fit_sigmoid(column[None], truth, labels.weights)
            share = trust(10 * int(min(truth.sum(), (~truth).sum())))
            gains[label] += share * (gain - gains[label])
            offsets[label] = share * offset
            thresholds[label] = sigmoid(share * f1_threshold(column, truth) * gains[label] + offsets[label])
        return Blend(self.factors, gains, offsets, Decision(thresholds=thresholds))

    def _with_one_threshold(self, sample: HeldScores) -> "Blend":
        """The same for all labels together. Of many labels, most have too few held-out rows for a fit of their own."""
        scores, truth = self.scores(sample).ravel(), sample.labels.targets.ravel()
        gain, offset, cut = 2.0, 0.0, 0.0
        if truth.any():
            (fitted_gain,), fitted_offset = fit_sigmoid(scores[None], truth, sample.cell_weights())
            share = trust(10 * int(truth.sum()))
            gain += share * (fitted_gain - gain)
            offset, cut = share * fitted_offset, share * f1_threshold(scores, truth)
        ones = np.ones(len(self.gains))
        thresholds = sigmoid((cut * gain + offset) * ones)
        return Blend(self.factors, gain * ones, offset * ones, Decision(thresholds=thresholds))

    @property
    def only_calibrates(self) -> bool:
        return len(self.factors) == 1 and not self.decision.multi_label

    def scores(self, held: HeldScores) -> np.ndarray:
        """Rows by classes."""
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


def _factors(sample: HeldScores, rows: int) -> np.ndarray:
    """Factors of 0 or more by maximum likelihood, drawn towards the first base learner when few rows were held out."""
    scores, labels = sample.scores, sample.labels
    first_only = np.eye(len(scores))[0]
    if len(scores) == 1 or not rows:
        return first_only
    if labels.multi_label:
        fitted = fit_sigmoid(scores.reshape(len(scores), -1), labels.targets.ravel(), sample.cell_weights())[0]
    else:
        fitted = fit_blend(scores, labels.codes, labels.weights, sample.stands_for)
    # On many rows, a sliver of the first learner would change no answer and cost a whole fit.
    share = 1.0 if rows >= 1000 and fitted.any() else trust(rows)
    return share * fitted + (1 - share) * first_only


def cross_fitted(held: HeldScores) -> Answers:
    """Each fold's answers under a blend that was fitted to the other folds, so that fitting cannot flatter them."""
    # Two folds are enough for a few factors. Thresholds for several labels, from half of few rows, answer too seldom.
    folds = held.tenths if held.labels.multi_label and len(held.labels) <= FEW_ROWS else held.tenths // 5
    masks = [folds == fold for fold in np.unique(folds)] or [folds == 0]
    with use_threads(1 if held.scores.size < _CELLS_FOR_THREADS else None):
        parts = map_threads(lambda rows: Blend.fit(held.take(~rows)).answers(held.take(rows)), masks)
    return Answers.concatenate(parts).take(np.argsort(np.concatenate([np.flatnonzero(rows) for rows in masks])))
