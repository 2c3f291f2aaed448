"""From the base learners' held-out scores to their blend, and to one rule for deciding."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.decision import Answers, Decision
from lextally.classify.labels import Labels
from lextally.learn.calibration import Calibration, f1_threshold, fit_blend, fit_sigmoid, sigmoid, trust

_MOST_CELLS = 1_500_000  # Rows times classes. A few factors need no more.


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldScores:
    """What the base learners said of rows that they had not learned from."""

    scores: np.ndarray  # Base learners by rows by classes.
    labels: Labels
    halves: np.ndarray  # A mask that cuts the rows in two, and parts no group.
    errors: np.ndarray | None = None  # What shrinking adds to the blended scores. Only the calibration allows for it.

    def take(self, keep: np.ndarray) -> "HeldScores":
        errors = None if self.errors is None else self.errors[keep]
        return replace(
            self, scores=self.scores[:, keep], labels=self.labels.take(keep), halves=self.halves[keep], errors=errors
        )

    def sample(self) -> "HeldScores":
        """Enough of the rows to fit a few factors to."""
        _, rows, classes = self.scores.shape
        step = math.ceil(rows * classes / _MOST_CELLS)
        return self if step <= 1 else self.take(np.arange(rows) % step == 0)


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
            return blend._with_thresholds(blend.scores(replace(held, errors=None)), held.labels)
        calibration = Calibration.fit(blend.scores(sample), sample.labels.codes, sample.labels.weights)
        return replace(blend, decision=Decision(calibration))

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

    @property
    def only_calibrates(self) -> bool:
        return len(self.factors) == 1 and not self.decision.multi_label

    def scores(self, held: HeldScores) -> np.ndarray:
        """Rows by classes."""
        total = held.scores[0] if len(self.factors) == 1 else np.tensordot(self.factors, held.scores, 1)
        if held.errors is not None:
            total = total + held.errors
        if self.decision.multi_label:
            total = total * self.gains + self.offsets
        return total.astype(np.float32, copy=False)

    def scale(self, coefficients: np.ndarray) -> np.ndarray:
        """Apply the gains and offsets, in place, to coefficients that have the factors already."""
        if self.decision.multi_label:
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
        weights = np.repeat(labels.weights, scores.shape[2])
        fitted = fit_sigmoid(scores.reshape(len(scores), -1), labels.targets.ravel(), weights)[0]
    else:
        fitted = fit_blend(scores, labels.codes, labels.weights)
    # On many rows, a sliver of the first learner would change no answer and cost a whole fit.
    share = 1.0 if rows >= 1000 and fitted.any() else trust(rows)
    return share * fitted + (1 - share) * first_only


def cross_fitted(held: HeldScores) -> Answers:
    """Each half's answers under a blend that was fitted to the other half, so that fitting cannot flatter them."""
    halves = held.halves, ~held.halves
    answers = Answers.concatenate([Blend.fit(held.take(~half)).answers(held.take(half)) for half in halves])
    return answers.take(np.argsort(np.concatenate([np.flatnonzero(half) for half in halves])))
