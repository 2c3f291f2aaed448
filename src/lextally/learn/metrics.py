"""Counts of right and wrong answers, and how far to trust them."""

import math

import numpy as np

_Z = 1.959964  # Of a 95% interval.


def confusion(true: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """True classes down, predicted classes across."""
    cells = true.astype(np.int64) * classes + predicted
    return np.bincount(cells, minlength=classes * classes).reshape(classes, classes)


def top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """The columns of each row's k highest scores, best first. Ties go to the earlier column."""
    if not 0 < 20 * k < scores.shape[1]:
        return np.argsort(-scores, axis=1, kind="stable")[:, :k]
    left, ranked = scores.copy(), np.empty((len(scores), k), np.intp)
    for rank in range(k):  # A few passes cost less than sorting thousands of classes.
        ranked[:, rank] = left.argmax(axis=1)
        left[np.arange(len(left)), ranked[:, rank]] = -np.inf
    return ranked


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    """The 95% interval of a share. Unlike the normal one, it stays sensible near 0 and 1 and on few rows."""
    if not total:
        return 0.0, 1.0
    centre, reach = right + _Z**2 / 2, _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    return max((centre - reach) / (total + _Z**2), 0.0), min((centre + reach) / (total + _Z**2), 1.0)
