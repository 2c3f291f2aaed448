"""Counts of right and wrong answers, and how far to trust them."""

import math

import numpy as np

_Z = 1.959964  # Of a 95% interval.


def confusion(true: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """True classes down, predicted classes across."""
    cells = true.astype(np.int64) * classes + predicted
    return np.bincount(cells, minlength=classes * classes).reshape(classes, classes)


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    """The 95% interval of a share. Unlike the normal one, it stays sensible near 0 and 1 and on few rows."""
    if not total:
        return 0.0, 1.0
    centre, reach = right + _Z**2 / 2, _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    return max((centre - reach) / (total + _Z**2), 0.0), min((centre + reach) / (total + _Z**2), 1.0)
