"""Choosing thresholds, which say how likely each class must be to be the answer.

The likeliest class is the right answer for accuracy. But when one class holds nearly all rows, a rare class is hardly
ever the likeliest, and some users need a set precision or recall. The probabilities themselves never change.
"""

from dataclasses import dataclass

import numpy as np

from lextally.classify.data.labels import listed
from lextally.classify.model.decision import has_dominant_class, log_odds, positive_class
from lextally.learn.calibration import f1_threshold, trust
from lextally.learn.metrics import PrecisionRecall
from lextally.learn.probabilities import sigmoid
from lextally.runtime.errors import InputError, option

_LEAST_ANSWERS = 10  # A precision on fewer held-out rows says nothing.


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A goal is the precision or recall that the user wants for the `positive` one of two classes, or `macro_f1`."""

    precision: float | None = None
    recall: float | None = None
    positive: str | None = None
    macro_f1: bool = False

    def __post_init__(self) -> None:
        if self.precision is not None and self.recall is not None:
            raise InputError(f"One threshold cannot set both. Give {option('precision')} or {option('recall')}.")
        if self.macro_f1 and self.is_set:
            other = option("recall" if self.precision is None else "precision")
            raise InputError(f"One threshold cannot set both. Give {option('macro_f1')} or {other}.")
        for name, value in (("precision", self.precision), ("recall", self.recall)):
            if value is not None and not 0 < value <= 1:
                raise InputError(f"{option(name)} is a share above 0 and up to 1, such as 0.95, not {value}.")

    @property
    def is_set(self) -> bool:
        return self.precision is not None or self.recall is not None

    def needs_thresholds(self, priors: np.ndarray) -> bool:
        """Tell whether to plan for thresholds. `macro_f1` leaves the plan alone, so plain training can foretell it."""
        return self.is_set or has_dominant_class(priors)

    def check(self, classes: list[str], multi_label: bool) -> None:
        if self.macro_f1 and multi_label:
            raise InputError(f"Several labels always get thresholds for their F1. Leave out {option('macro_f1')}.")
        given = [name for name in ("precision", "recall", "positive") if getattr(self, name) is not None]
        if given and (multi_label or len(classes) != 2):
            found = "several labels to a row" if multi_label else f"{len(classes):,} classes"
            raise InputError(f"{option(given[0])} is for two classes, and the data has {found}. Leave it out.")
        if self.positive is not None and self.positive not in classes:
            raise InputError(f"{option('positive')} is {self.positive!r}, but the classes are {listed(classes)}.")


@dataclass(frozen=True, eq=False)
class ThresholdFitter:
    """This chooses the thresholds of a model with these classes and priors, from held-out rows."""

    goal: Goal
    classes: list[str]
    priors: np.ndarray

    def fit(self, probabilities: np.ndarray, codes: np.ndarray, *, strict: bool = False) -> np.ndarray:
        """Return thresholds that add up to 1. A goal out of reach is refused if `strict`, and otherwise approached."""
        if self.goal.is_set:
            return self._for_goal(probabilities, codes, strict)
        return self._for_macro_f1(probabilities, codes)

    def _for_macro_f1(self, probabilities: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Put the threshold on each rare class's odds against the dominant one where the F1 of both is best."""
        dominant, log_thresholds = int(self.priors.argmax()), np.zeros(len(self.classes))
        others = probabilities.copy()
        others[:, dominant] = -1
        runner_up = others.argmax(axis=1)
        for rare in np.unique(runner_up):
            rows, positives = runner_up == rare, int(np.count_nonzero(codes == rare))
            if (truth := codes[rows] == rare).any():
                odds = log_odds(probabilities[rows], rare, dominant)
                best = f1_threshold(odds, truth, totals=(positives, len(codes) - positives))
                log_thresholds[rare] = trust(10 * positives) * best
        thresholds = np.exp(log_thresholds.clip(-30, 30))
        return thresholds / thresholds.sum()

    def _for_goal(self, probabilities: np.ndarray, codes: np.ndarray, strict: bool) -> np.ndarray:
        goal, positive = self.goal, positive_class(self.classes, self.priors, self.goal.positive)
        name, truth = self.classes[positive], codes == positive
        if not truth.any():
            if strict:
                raise InputError(f"No row of {name!r} could be held out to choose its threshold on. Add more of them.")
            return np.full(2, 0.5)
        curve = PrecisionRecall.of(log_odds(probabilities, positive, 1 - positive), truth)
        if goal.precision is None:
            at = int(np.argmax(curve.recall >= goal.recall))
        else:
            precision = np.where(curve.answers >= _LEAST_ANSWERS, curve.precision, 0)
            if strict and precision.max() < goal.precision:
                raise InputError(
                    f"No threshold gives {name!r} a precision of {goal.precision:g} on {_LEAST_ANSWERS} held-out rows "
                    f"or more. The best is {precision.max():.3f}. Lower {option('precision')}, or add labelled rows."
                )
            reaching = precision >= min(goal.precision, precision.max())
            at = int(np.argmax(np.where(reaching, curve.recall, -1)))  # Ties go to the strictest threshold.
        thresholds = np.empty(2)
        thresholds[positive], thresholds[1 - positive] = sigmoid(
            np.array([curve.thresholds[at], -curve.thresholds[at]])
        )
        return thresholds
