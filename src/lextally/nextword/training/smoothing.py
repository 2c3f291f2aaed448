"""Estimate the discounts of modified Kneser-Ney smoothing (Chen and Goodman, 1998)."""

import numpy as np

_FALLBACK = (0.5, 1.0, 1.5)


def estimate_discounts(frequencies: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Give each order's discounts for counts of 0, 1, 2 and more, and the orders that needed fallback values.

    `frequencies[order - 1, c]` is the number of n-grams whose count is c.
    """
    discounts, fell_back = np.zeros((len(frequencies), 4)), []
    counts = np.arange(1, 4)
    for level, n in enumerate(frequencies):
        with np.errstate(divide="ignore", invalid="ignore"):
            found = counts - (counts + 1) * n[1] / (n[1] + 2 * n[2]) * n[2:5] / n[1:4]
        usable = np.all((found > 0) & (found < counts))
        discounts[level, 1:] = found if usable else _FALLBACK
        if not usable:
            fell_back.append(level + 1)
    return discounts, fell_back
