"""Agreement between ordered grades, cut points that maximise it, and the quality of a ranking."""

import math
from typing import Any

import numpy as np

from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

NDCG_DEPTH = 10
_LEAST_KAPPA = 0.2  # Below it, the cuts would crowd together at the mean.


def kappa(true: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Quadratic weighted kappa (Cohen, 1968), from the grades' values: one that nobody gave is still a step."""
    if not len(true) or np.ptp([true, predicted]) == 0:
        return math.nan
    centre, other = np.average(true, weights=weights), np.average(predicted, weights=weights)
    by_chance = np.average((true - centre) ** 2 + (predicted - other) ** 2, weights=weights) + (centre - other) ** 2
    return float(1 - np.average((true - predicted) ** 2, weights=weights) / by_chance)


def kappa_interval(true: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> tuple[float, float] | None:
    """A 95% interval for kappa by the jackknife, leaving out a group of rows at a time. None if there is none."""
    group, centre = np.unique(groups, return_inverse=True)[1], true.mean()
    first, second = true - centre, predicted - centre
    sums = np.array([np.bincount(group, terms) for terms in (first, second, first**2 + second**2, first * second)])
    count = sums.shape[1]
    if count < 2 or not np.ptp(true):
        return None
    mean_first, mean_second, squares, products = (sums.sum(axis=1)[:, None] - sums) / (len(true) - np.bincount(group))
    by_chance = squares - 2 * mean_first * mean_second
    without = 1 - (squares - 2 * products) / np.maximum(by_chance, 1e-12)
    reach, agreement = _student_t(count - 1) * math.sqrt((count - 1) * without.var()), kappa(true, predicted)
    return max(agreement - reach, -1.0), min(agreement + reach, 1.0)


def t_interval(values: np.ndarray, lowest: float = -1.0) -> tuple[float, float]:
    """The 95% interval of a mean over queries, of figures that lie between `lowest` and 1."""
    mean, count = float(values.mean()), len(values)
    reach = _student_t(count - 1) * float(values.std(ddof=1)) / math.sqrt(count) if count > 1 else math.inf
    return max(mean - reach, lowest), min(mean + reach, 1.0)


def _student_t(freedom: float) -> float:
    """How many standard errors a 95% interval reaches on each side."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def quadratic_kappa(true: Any, predicted: Any) -> float:
    """Agreement of two lists of numeric grades: 1 is perfect and 0 is chance. NaN if all the grades are equal."""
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
    """The cut points of plain rounding."""
    return (levels[1:] + levels[:-1]) / 2


def fit_cuts(scores: np.ndarray, true: np.ndarray, levels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Scores at which one level gives way to the next, chosen for kappa.

    For scores that estimate the expected grade, the best cuts are the midpoints drawn in towards the mean by a factor
    of kappa itself. Solving for that one number is far steadier than searching for each cut.
    """
    centre, cuts = np.average(true, weights=weights), midpoints(levels)
    for _ in range(6):
        agreement = kappa(true, levels[np.searchsorted(cuts, scores)], weights)
        cuts = centre + (midpoints(levels) - centre) * np.fmax(agreement, _LEAST_KAPPA)
    return cuts


def discounts(groups: np.ndarray, order: np.ndarray, depth: int = NDCG_DEPTH) -> np.ndarray:
    """What each row's place in its group is worth, with low `order` first. Rows that tie share their places evenly."""
    rows = np.lexsort((order, groups))
    groups, order = groups[rows], order[rows]
    places = np.arange(len(rows)) - np.searchsorted(groups, groups)
    worth = np.where(places < depth, 1 / np.log2(places + 2), 0)
    ties = np.cumsum((places == 0) | (order != np.roll(order, 1))) - 1
    out = np.empty(len(rows))
    out[rows] = (np.bincount(ties, worth) / np.bincount(ties))[ties]
    return out


def dcg(groups: np.ndarray, gains: np.ndarray, order: np.ndarray, count: int, depth: int = NDCG_DEPTH) -> np.ndarray:
    """The discounted cumulative gain (Järvelin and Kekäläinen, 2002) of each of `count` groups."""
    return np.bincount(groups, gains * discounts(groups, order, depth), count)
