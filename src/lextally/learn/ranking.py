"""Agreement between ordered grades, thresholds that maximise it, and the quality of a ranking."""

import math
from typing import Any

import numpy as np

from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

NDCG_DEPTH = 10
_MIN_KAPPA = 0.2  # With a lower kappa, the thresholds would crowd together at the mean.


def kappa(true: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Compute quadratic weighted kappa (Cohen, 1968) from the grades' values, so an unused grade is still a step."""
    if not len(true) or np.ptp([true, predicted]) == 0:
        return math.nan
    centre, other = np.average(true, weights=weights), np.average(predicted, weights=weights)
    by_chance = np.average((true - centre) ** 2 + (predicted - other) ** 2, weights=weights) + (centre - other) ** 2
    return float(1 - np.average((true - predicted) ** 2, weights=weights) / by_chance)


def kappa_interval(true: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> tuple[float, float] | None:
    """Return a 95% interval for kappa by the jackknife, leaving out one group at a time, or None if it is undefined."""
    group, centre = np.unique(groups, return_inverse=True)[1], true.mean()
    first, second = true - centre, predicted - centre
    sums = np.array([np.bincount(group, terms) for terms in (first, second, first**2 + second**2, first * second)])
    count = sums.shape[1]
    if count < 2 or not np.ptp(true):
        return None
    mean_first, mean_second, squares, products = (sums.sum(axis=1)[:, None] - sums) / (len(true) - np.bincount(group))
    by_chance = squares - 2 * mean_first * mean_second
    without = 1 - (squares - 2 * products) / np.maximum(by_chance, 1e-12)
    margin, agreement = _student_t(count - 1) * math.sqrt((count - 1) * without.var()), kappa(true, predicted)
    return max(agreement - margin, -1.0), min(agreement + margin, 1.0)


def t_interval(values: np.ndarray, lowest: float = -1.0) -> tuple[float, float]:
    """Return the 95% interval of the mean of values that lie between `lowest` and 1."""
    mean, count = float(values.mean()), len(values)
    margin = _student_t(count - 1) * float(values.std(ddof=1)) / math.sqrt(count) if count > 1 else math.inf
    return max(mean - margin, lowest), min(mean + margin, 1.0)


def _student_t(freedom: float) -> float:
    """Return how many standard errors a 95% interval reaches on each side."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def quadratic_kappa(true: Any, predicted: Any) -> float:
    """Compute quadratic weighted kappa, the agreement between two lists of grades.

    Parameters
    ----------
    true, predicted : array-like of shape (n_rows,)
        Numeric grades, with none missing.

    Returns
    -------
    float
        1 is perfect agreement and 0 is chance. It is NaN if all the grades are equal.
    """
    try:
        first, second = np.asarray(true, float), np.asarray(predicted, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Kappa needs grades as numbers ({error}). Number the names, worst first.") from None
    if first.ndim != 1 or first.shape != second.shape or not len(first) or not np.isfinite([first, second]).all():
        raise InputError("Kappa needs two lists of grades of the same length, with none missing.")
    if math.isnan(agreement := kappa(first, second)):
        notice("Kappa is undefined, because all the grades are equal.")
    return agreement


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if len(first) and np.ptp(first) and np.ptp(second) else math.nan


def midpoints(levels: np.ndarray) -> np.ndarray:
    """Return the thresholds of plain rounding."""
    return (levels[1:] + levels[:-1]) / 2


def fit_thresholds(
    scores: np.ndarray, true: np.ndarray, levels: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Choose the scores at which one level gives way to the next, so as to maximise kappa.

    For scores that estimate the expected grade, the best thresholds are the midpoints drawn in towards the mean by a
    factor of kappa itself. Solving for that one number is far steadier than searching for each threshold.
    """
    centre, thresholds = np.average(true, weights=weights), midpoints(levels)
    for _ in range(6):
        agreement = kappa(true, levels[np.searchsorted(thresholds, scores)], weights)
        thresholds = centre + (midpoints(levels) - centre) * np.fmax(agreement, _MIN_KAPPA)
    return thresholds


def discounts(groups: np.ndarray, order: np.ndarray, depth: int = NDCG_DEPTH) -> np.ndarray:
    """Return nDCG's discount for each row's place in its group, with low `order` first. Ties share their places."""
    rows = np.lexsort((order, groups))
    groups, order = groups[rows], order[rows]
    places = np.arange(len(rows)) - np.searchsorted(groups, groups)
    discount = np.where(places < depth, 1 / np.log2(places + 2), 0)
    ties = np.cumsum((places == 0) | (order != np.roll(order, 1))) - 1
    out = np.empty(len(rows))
    out[rows] = (np.bincount(ties, discount) / np.bincount(ties))[ties]
    return out


def dcg(groups: np.ndarray, gains: np.ndarray, order: np.ndarray, count: int, depth: int = NDCG_DEPTH) -> np.ndarray:
    """Return the discounted cumulative gain (Järvelin and Kekäläinen, 2002) of each of `count` groups."""
    return np.bincount(groups, gains * discounts(groups, order, depth), count)
