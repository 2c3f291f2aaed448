"""From the members' held-out scores to one rule for deciding."""

from dataclasses import dataclass, field, replace

import numpy as np

from lextally.classify.examples import Labels
from lextally.learn.calibration import Calibration, f1_threshold, fit_blend, fit_sigmoid, sigmoid, trust

_MOST_CELLS = 1_500_000  # Rows times classes. A few factors need no more.


@dataclass(frozen=True, eq=False)
class Decision:
    """How scores become answers. With `thresholds`, a row may have several labels, and the scores are log-odds."""

    calibration: Calibration = field(default_factory=Calibration)
    thresholds: np.ndarray | None = None

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.calibration(scores) if self.thresholds is None else sigmoid(scores.astype(np.float64))


@dataclass(frozen=True, eq=False)
class Blend:
    """The scores are the sum of the members' times `factors`, then each class's times `gains` plus `offsets`."""

    factors: np.ndarray
    gains: np.ndarray
    offsets: np.ndarray
    decision: Decision

    def scores(self, member_scores: np.ndarray) -> np.ndarray:
        return (np.tensordot(self.factors, member_scores, 1) * self.gains + self.offsets).astype(np.float32)

    def fold_into(self, table: np.ndarray) -> np.ndarray:
        """Apply the gains and offsets to a table that has the factors already."""
        if self.decision.thresholds is not None:
            table *= self.gains.astype(np.float32)
            table[-1] += self.offsets
        return table

    @classmethod
    def fit(cls, scores: np.ndarray, labels: Labels, multi_label: bool, errors: np.ndarray | None = None) -> "Blend":
        """`scores` is members by held-out rows by classes, and `labels` are those rows'.

        `errors` is what shrinking adds to the blended scores. A calibration allows for it; thresholds stay.
        """
        members, rows, classes = scores.shape
        some = np.arange(rows) % -(-max(rows * classes, 1) // _MOST_CELLS) == 0
        factors = np.eye(members)[0]
        if members > 1 and rows:
            fitted = _factors(scores[:, some], labels.take(some), multi_label)
            # On many rows, a sliver of the first member would change no answer and cost a whole fit.
            share = 1.0 if rows >= 1000 and fitted.any() else trust(rows)
            factors = share * fitted + (1 - share) * factors
        blend = cls(factors, np.ones(classes), np.zeros(classes), Decision())
        blended = scores[0] if members == 1 else blend.scores(scores)
        if multi_label:
            return blend._with_thresholds(blended, labels)
        if errors is not None:
            blended = blended + errors
        return replace(
            blend, decision=Decision(Calibration.fit(blended[some], labels.codes[some], labels.weights[some]))
        )

    def _with_thresholds(self, scores: np.ndarray, labels: Labels) -> "Blend":
        gains, offsets, thresholds = np.full(len(self.gains), 2.0), self.offsets.copy(), np.full(len(self.gains), 0.5)
        for label in np.flatnonzero(labels.sizes()):
            column, truth = scores[:, label], labels.targets[:, label]
            (gain,), offset = fit_sigmoid(column[None], truth, labels.weights)
            share = trust(10 * int(min(truth.sum(), (~truth).sum())))
            gains[label] += share * (gain - gains[label])
            offsets[label] = share * offset
            thresholds[label] = sigmoid(share * f1_threshold(column, truth) * gains[label] + offsets[label])
        return Blend(self.factors, gains, offsets, Decision(thresholds=thresholds))


def _factors(scores: np.ndarray, labels: Labels, multi_label: bool) -> np.ndarray:
    if not multi_label:
        return fit_blend(scores, labels.codes, labels.weights)
    weights = np.repeat(labels.weights, scores.shape[2])
    return fit_sigmoid(scores.reshape(len(scores), -1), labels.targets.ravel(), weights)[0]


def cross_fitted(
    scores: np.ndarray, labels: Labels, halves: np.ndarray, multi_label: bool, errors: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each half's probabilities and thresholds under a blend fitted to the other, so choosing cannot flatter them."""
    probabilities, thresholds = np.zeros(scores.shape[1:]), np.zeros(scores.shape[1:] if multi_label else 0)
    for half in (halves, ~halves):
        blend = Blend.fit(scores[:, ~half], labels.take(~half), multi_label, None if errors is None else errors[~half])
        blended = blend.scores(scores[:, half])
        if errors is not None:
            blended += errors[half] * blend.gains
        probabilities[half] = blend.decision.probabilities(blended)
        if multi_label:
            thresholds[half] = blend.decision.thresholds
    return probabilities, thresholds
