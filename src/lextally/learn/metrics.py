"""Counts of right and wrong answers, and how far to trust them."""

import math
from dataclasses import dataclass

import numpy as np

_Z = 1.959964  # A 95% interval reaches this many standard errors to each side.


def confusion(true: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Count the confusion matrix, with true classes down and predicted classes across."""
    cells = true.astype(np.int64) * classes + predicted
    return np.bincount(cells, minlength=classes * classes).reshape(classes, classes)


def precision_recall_f1(hits: float, true: float, predicted: float) -> tuple[float, float, float]:
    """Compute a class's precision, recall and F1 from its counts of rows. An undefined figure is 0."""
    if not hits:
        return 0.0, 0.0, 0.0
    return hits / predicted, hits / true, 2 * hits / (true + predicted)


@dataclass(frozen=True, eq=False)
class PrecisionRecall:
    """A precision-recall curve. Its thresholds fall, and lie between the distinct scores."""

    thresholds: np.ndarray
    answers: np.ndarray  # This counts the rows above each threshold.
    hits: np.ndarray  # This counts the positives among those rows.

    @classmethod
    def of(cls, scores: np.ndarray, truth: np.ndarray) -> "PrecisionRecall":
        order = np.argsort(-scores, kind="stable")
        ordered = scores[order]
        lower = np.append(ordered[1:], ordered[-1] - 1)
        ends = np.flatnonzero(lower < ordered)
        return cls((ordered[ends] + lower[ends]) / 2, ends + 1, np.cumsum(truth[order])[ends])

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.answers

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    @property
    def roc_auc(self) -> float:
        """Give the chance that a positive outscores a negative. There must be both."""
        false_alarms, recall = self.answers - self.hits, np.append(0, self.recall)
        return float(np.diff(false_alarms, prepend=0) @ (recall[1:] + recall[:-1]) / 2 / false_alarms[-1])


def top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Give the columns of each row's k highest scores, best first. Ties go to the earlier column."""
    if not 0 < 20 * k < scores.shape[1]:
        return np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return take_largest(scores.copy(), k)[0]


def take_largest(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the columns of each row's largest values, and those values, which are struck out in `values`.

    For so few, repeated passes of `argmax` are quicker than one of `argpartition`.
    """
    rows = np.arange(len(values))
    columns, largest = np.empty((len(rows), count), np.intp), np.empty((len(rows), count), values.dtype)
    for place in range(count):
        columns[:, place] = best = values.argmax(axis=1)
        largest[:, place] = values[rows, best]
        values[rows, best] = -np.inf
    return columns, largest


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    """Compute the 95% interval of a share. Unlike the normal one, it stays sensible near 0 and 1 and on few rows."""
    if not total:
        return 0.0, 1.0
    centre, reach = right + _Z**2 / 2, _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    return max((centre - reach) / (total + _Z**2), 0.0), min((centre + reach) / (total + _Z**2), 1.0)


def design_effect(residuals: np.ndarray, groups: np.ndarray) -> float:
    """Estimate how many rows tell as much as one independent row, when the rows of a group err together (Kish).

    `residuals` are the rows' distances from their expected value. If all are 0, a group is taken to count as one row.
    """
    if not len(groups):
        return 1.0
    residuals = residuals if residuals.any() else np.ones(len(groups))
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], residuals)
    return max(round(float(np.square(sums).sum() / np.square(residuals).sum()), 9), 1.0)


def refit_effect(scored: int, learned: int) -> float:
    """Estimate how much more a held-out score varies than a test score, when the final model learns from its rows too.

    The folds' models share most of their rows, and none is the final model. With every row scored, the variance about
    doubles on the public data sets.
    """
    return 1 + min(scored / max(learned, 1), 1)


def grouped_interval(right: np.ndarray, groups: np.ndarray, effect: float = 1.0) -> tuple[float, float]:
    """Compute the 95% interval of the share of right rows, where rows with one key in `groups` are not independent."""
    effect *= design_effect(right - right.mean(), groups)
    return wilson_interval(int(right.sum()) / effect, len(right) / effect)


def difference_interval(first: np.ndarray, second: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Compute the 95% interval of the second share of right rows less the first (Bonett and Price), by groups."""
    changes = second.astype(float) - first
    effect = design_effect(changes - changes.mean(), groups)
    rows = len(changes) / effect + 2
    gained, lost = ((np.count_nonzero(changes == sign) / effect + 1) / rows for sign in (1, -1))
    reach = _Z * math.sqrt((gained + lost - (gained - lost) ** 2) / rows)
    return max(gained - lost - reach, -1.0), min(gained - lost + reach, 1.0)


def mcnemar(first: np.ndarray, second: np.ndarray, groups: np.ndarray) -> float:
    """Run McNemar's exact test, by groups: how often would equally good models share their wins so unevenly?

    Given scores in place of masks of right rows, a win counts by its size, and the test is approximate.
    """
    from scipy.special import betainc

    leads = first.astype(float) - second
    wins, losses = leads[leads > 0].sum(), -leads[leads < 0].sum()
    if wins == losses:
        return 1.0
    effect = design_effect(leads, groups) * np.square(leads).sum() / (wins + losses)
    return min(2 * float(betainc(max(wins, losses) / effect, min(wins, losses) / effect + 1, 0.5)), 1.0)


def bonferroni_factor(least: np.ndarray, level: float) -> int:
    """Count the tests to correct for, given the least p-value that each could have had (Tarone, 1990).

    A test on too few rows to reach the corrected level can raise no false alarm, so it need not count.
    """
    return next(tests for tests in range(1, len(least) + 2) if np.count_nonzero(tests * least < level) <= tests)
