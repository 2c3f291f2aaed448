"""Fitting to held-out scores: the weights of a blend, the calibration of probabilities, and thresholds."""

from functools import partial

import numpy as np

from lextally.learn.probabilities import Calibration, CrowdCalibration, crowd_terms, margin_terms
from lextally.runtime.kernels import kernel

_TRUSTED_ROWS = 10  # With this many held-out rows, what they say counts as much as the default.


def _step_within_bounds(hessian: np.ndarray, gradient: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Find the step to the minimum of a quadratic that leaves no factor below 0, by the active-set method."""
    step, free = np.zeros(len(factors)), factors > 0
    for _ in range(4 * len(factors)):
        move = np.zeros(len(factors))
        move[free] = np.linalg.solve(hessian[free][:, free], -(gradient + hessian @ step)[free])
        room = np.where(move < 0, (factors + step) / np.maximum(-move, 1e-100), np.inf)
        step += min(room.min(), 1) * move
        if room.min() < 1:
            free[room.argmin()] = False
        elif (pull := np.where(free, 0, gradient + hessian @ step)).min() < -1e-9:
            free[pull.argmin()] = True
        else:
            break
    return step


@partial(kernel, fastmath={"reassoc", "contract"})  # A sum is vectorised only if its terms may be reordered.
def _moments(scores: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each member's expected score in each row, and the weighted sum of each two members' expected product."""
    members, classes, rows = scores.shape
    means, products = np.zeros((members, rows), np.float32), np.zeros((members, members))
    for label in range(classes):
        for one in range(members):
            for row in range(rows):
                means[one, row] += shares[label, row] * scores[one, label, row]
            for other in range(one + 1):
                total = np.float32(0)
                for row in range(rows):
                    total += weights[row] * shares[label, row] * scores[one, label, row] * scores[other, label, row]
                products[one, other] = products[other, one] = products[one, other] + total
    return means, products


def fit_blend(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, stands_for: np.ndarray | None = None
) -> np.ndarray:
    """Fit a factor of 0 or more to each held-out score table (members, rows, classes), by the likelihood of the sum.

    Each label is doubted by one part in the number of rows, as Platt's are, so flawless scores give finite factors.
    If the columns are a sample of the classes, `stands_for` says how many classes each one counts as.
    """
    members, rows, _ = scores.shape
    weights = np.ones(rows) if weights is None else weights * (rows / max(weights.sum(), 1e-300))
    # Sums over a few classes are slow unless the rows run fastest.
    centred = scores.transpose(0, 2, 1).astype(np.float32, order="C")
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.square(centred).mean(axis=(1, 2), dtype=np.float64)) + 1e-12
    spread[spread < 1e-9] = np.inf  # A member that tells no class from another gets a factor of 0.
    centred /= spread[:, None, None].astype(np.float32)
    wanted = centred[:, y, np.arange(rows)] @ weights * (rows / (rows + 1))

    # The large products are left to einsum. BLAS would start threads of its own, which go on spinning afterwards.
    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        total = np.einsum("m,mcr->cr", factors.astype(np.float32), centred)
        if stands_for is not None:
            total += np.log(stands_for, dtype=total.dtype)[:, None]
        top = total.max(axis=0)
        shares = np.exp(total - top)
        sums = shares.sum(axis=0)
        return float((np.log(sums) + top) @ weights - wanted @ factors), shares / sums

    factors = np.full(members, 1 / members)
    value, shares = loss(factors)
    for _ in range(50):  # This is Newton's method, with a backtracking line search.
        means, products = _moments(centred, shares, weights.astype(np.float32))
        weighted = means * weights
        gradient, hessian = weighted.sum(axis=1) - wanted, products - np.einsum("ar,br->ab", weighted, means)
        step = _step_within_bounds(hessian + 1e-4 * rows * np.eye(members), gradient, factors)
        for length in 0.5 ** np.arange(12):
            moved = np.maximum(factors + length * step, 0)
            new_value, new_shares = loss(moved)
            if new_value < value:
                break
        if new_value >= value:
            break
        gain, factors, value, shares = value - new_value, moved, new_value, new_shares
        if gain < 1e-5 * rows:
            break
    return factors / spread


def trust(rows: int) -> float:
    """Give the share that a fit to this many held-out rows should have against a sensible default."""
    return rows / (rows + _TRUSTED_ROWS)


def fit_calibration(scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Calibration:
    """Fit a `Calibration` to held-out scores. With few rows it stays near the default."""
    if not len(y):
        return Calibration()
    knee = float(np.median(np.diff(np.sort(scores, axis=1)[:, -2:]))) / 8 or 1.0
    fitted = fit_blend(margin_terms(scores, knee), y, weights)
    return Calibration(_shrunk(fitted, Calibration.factors, len(y)), knee)


def fit_crowd_calibration(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray, stands_for: np.ndarray
) -> CrowdCalibration:
    """Fit to the scores of the leading classes and a sample of the others. `stands_for` is as in `fit_blend`."""
    if not len(y):
        return CrowdCalibration()
    terms = crowd_terms(scores, np.average(scores, axis=1, weights=stands_for))
    fitted = fit_blend(-np.stack(terms), y, weights, stands_for)
    return CrowdCalibration(_shrunk(fitted, CrowdCalibration.crowd_factors, len(y)))


def _shrunk(fitted: np.ndarray, default: tuple[float, ...], rows: int) -> tuple[float, ...]:
    share = trust(rows)
    return tuple((share * fitted + (1 - share) * np.array(default)).tolist())


def fit_sigmoid(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, float]:
    """Fit factors of 0 or more on held-out scores (members, rows), and an offset, that give the log-odds of `truth`."""
    means = scores.mean(axis=1, keepdims=True)
    pairs = np.zeros((len(scores) + 2, len(truth), 2), np.float32)
    pairs[:-2, :, 1], pairs[-2, :, 1], pairs[-1, :, 1] = scores - means, 1, -1
    *factors, up, down = fit_blend(pairs, truth.astype(np.intp), weights)
    return np.array(factors), float(up - down - means[:, 0] @ factors)


def f1_threshold(scores: np.ndarray, truth: np.ndarray, totals: tuple[int, int] | None = None) -> float:
    """Choose the threshold for the best F1, by averaging those whose F1 is within chance of the best.

    The single best one follows the noise of a rare label, and half the best F1 needs better calibration than we have.
    Given the `totals` of positives and negatives, with rows that are never a yes, the F1 of saying no is added in.
    """
    order, ranks = np.argsort(-scores, kind="stable"), np.arange(1, len(truth) + 1)
    hits, positives = np.cumsum(truth[order]), totals[0] if totals else truth.sum()
    f1 = 2 * hits / (positives + ranks)
    if totals:
        refusals = totals[1] - (ranks - hits)
        f1 += 2 * refusals / np.maximum(2 * refusals + (ranks - hits) + (positives - hits), 1)
    thresholds = (scores[order] + scores[np.append(order[1:], order[-1])]) / 2
    return float(np.average(thresholds, weights=np.exp((f1 - f1.max()) * np.sqrt(positives + 1) / 0.3) / ranks))
