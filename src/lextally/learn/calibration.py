"""From scores to probabilities that mean what they say."""

from dataclasses import dataclass

import numpy as np

from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads

_TRUSTED_ROWS = 10  # With this many held-out rows, what they say counts as much as the default.
LEADERS = 24  # Of many classes, those whose ranks are told apart.
_CACHED_CELLS = 60_000  # Rows times classes that stay in the cache through several passes.


def softmax(scores: np.ndarray) -> np.ndarray:
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def _step_within_bounds(hessian: np.ndarray, gradient: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The step to the least of a quadratic that leaves no factor below 0, by the active-set method."""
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


def fit_blend(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, stands_for: np.ndarray | None = None
) -> np.ndarray:
    """Factors of 0 or more on several held-out score tables (members, rows, classes), by the likelihood of their sum.

    Each label is doubted by one part in the number of rows, as Platt's are, so flawless scores give finite factors.
    If the columns are a sample of the classes, `stands_for` says how many classes each one counts as.
    """
    members, rows, _ = scores.shape
    weights = np.ones(rows) if weights is None else weights * (rows / max(weights.sum(), 1e-300))
    centred = scores.transpose(0, 2, 1).copy()  # NumPy sums over a few classes slowly unless the rows run fastest.
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.square(centred).mean(axis=(1, 2), dtype=np.float64)) + 1e-12
    spread[spread < 1e-9] = np.inf  # A member that tells no class from another gets a factor of 0.
    centred /= spread[:, None, None].astype(centred.dtype)
    wanted = centred[:, y, np.arange(rows)] @ weights * (rows / (rows + 1))

    # The large products are left to einsum. BLAS would start threads of its own, which go on spinning afterwards.
    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        total = np.einsum("m,mcr->cr", factors.astype(centred.dtype), centred)
        if stands_for is not None:
            total += np.log(stands_for, dtype=total.dtype)[:, None]
        top = total.max(axis=0)
        shares = np.exp(total - top)
        sums = shares.sum(axis=0)
        return float((np.log(sums) + top) @ weights - wanted @ factors), shares / sums

    factors = np.full(members, 1 / members)
    value, shares = loss(factors)
    for _ in range(50):  # Newton's method
        weighted = centred * (shares * weights.astype(shares.dtype))
        means = weighted.sum(axis=1).astype(np.float64)
        gradient = means.sum(axis=1) - wanted
        moments = np.einsum("acr,bcr->abc", weighted, centred).sum(axis=2, dtype=np.float64)
        hessian = moments - np.einsum("ar,br->ab", means / np.maximum(weights, 1e-300), means)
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


def fit_temperature(scores: np.ndarray, y: np.ndarray) -> float:
    """The divisor that makes `softmax(scores / temperature)` likeliest for these held-out rows."""
    return float(1 / max(fit_blend(scores[None], y)[0], 1e-12))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, -80)))


def trust(rows: int) -> float:
    """The share that a fit to this many held-out rows should have against a sensible default."""
    return rows / (rows + _TRUSTED_ROWS)


@bare_kernel
def _penalty_terms(scores: np.ndarray, knee: float, terms: np.ndarray) -> None:
    for row in range(len(scores)):
        best = second = -np.inf
        for score in scores[row]:
            best, second = max(best, score), max(second, min(best, score))
        margin = best - second
        bent = np.log1p(margin / knee)
        for label in range(scores.shape[1]):
            gap = best - scores[row, label]
            if gap > 0:
                terms[0, row, label], terms[1, row, label] = -margin, -bent
                terms[2, row, label], terms[3, row, label] = margin - gap, bent - np.log1p(gap / knee)


def _terms(scores: np.ndarray, knee: float) -> np.ndarray:
    terms = np.zeros((4, *scores.shape), np.float32)
    _penalty_terms(np.ascontiguousarray(scores, np.float32), knee, terms)
    return terms


@dataclass(frozen=True)
class Calibration:
    """A class's log-odds fall with the margin between the two best classes, then with its own gap below them.

    Each of the two has a straight term, as in temperature scaling, and a logarithm that bends at `knee`. The logarithm
    keeps some doubt at wide gaps, as noisy labels and Naive Bayes need. The order of the classes never changes.
    """

    factors: tuple[float, ...] = (0.0, 1.0, 0.0, 1.0)
    knee: float = 1.0

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> "Calibration":
        if not len(y):
            return cls()
        knee = float(np.median(np.diff(np.sort(scores, axis=1)[:, -2:]))) / 8 or 1.0
        share = trust(len(y))
        factors = share * fit_blend(_terms(scores, knee), y, weights) + (1 - share) * np.array(cls.factors)
        return cls(tuple(factors.tolist()), knee)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        shares = np.exp(np.einsum("t,trc->rc", self.factors, _terms(scores, self.knee)))
        return shares / shares.sum(axis=1, keepdims=True)


def _crowd_terms(scores: np.ndarray, means: np.ndarray) -> list[np.ndarray]:
    """The penalties that `CrowdCalibration` weighs, each as rows by classes."""
    leaders = np.sort(scores, axis=1)[:, -LEADERS:]
    best = leaders[:, -1:]
    gaps = best - scores
    shares = np.minimum(gaps / np.maximum(best - means[:, None].astype(scores.dtype), 1e-6), 1)
    log_ranks = np.full(scores.shape, np.log(LEADERS), scores.dtype)
    rows, classes = np.divmod(np.flatnonzero(scores > leaders[:, :1]), scores.shape[1])
    log_ranks[rows, classes] = np.log1p((leaders[rows] > scores[rows, classes, None]).sum(axis=1))
    return [gaps, shares, np.square(np.square(shares)), log_ranks]


@dataclass(frozen=True)
class CrowdCalibration:
    """For many classes, nearly all of which lie in a crowd at the average score and are hardly ever right.

    A class's log-odds fall with its gap below the best class; with that gap as a share of the crowd's; with the fourth
    power of the share, which sets the crowd far below the few that stand out; and, as in Zipf's law, with the logarithm
    of its rank among the leaders. The order of the classes never changes.
    """

    crowd_factors: tuple[float, ...] = (2.0, 1.0, 5.0, 0.5)

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, weights: np.ndarray, stands_for: np.ndarray) -> "CrowdCalibration":
        """The columns are the leaders and a sample of the other classes, and each `stands_for` so many."""
        if not len(y):
            return cls()
        terms = _crowd_terms(scores, np.average(scores, axis=1, weights=stands_for))
        fitted, share = fit_blend(-np.stack(terms), y, weights, stands_for), trust(len(y))
        return cls(tuple((share * fitted + (1 - share) * np.array(cls.crowd_factors)).tolist()))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        probabilities, step = np.empty(scores.shape), _CACHED_CELLS // scores.shape[1] + 1

        def fill(start: int) -> None:
            part, odds = scores[start : start + step], probabilities[start : start + step]
            terms = _crowd_terms(part, part.mean(axis=1))
            penalties = np.sum([factor * term for factor, term in zip(self.crowd_factors, terms, strict=True)], axis=0)
            odds[:] = np.exp(penalties.min(axis=1, keepdims=True) - penalties)
            odds *= 1 / odds.sum(axis=1, keepdims=True)

        map_threads(fill, range(0, len(scores), step))
        return probabilities


def fit_sigmoid(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, float]:
    """Factors of 0 or more on held-out scores (members, rows), and an offset, that give the log-odds of `truth`."""
    means = scores.mean(axis=1, keepdims=True)
    pairs = np.zeros((len(scores) + 2, len(truth), 2), np.float32)
    pairs[:-2, :, 1], pairs[-2, :, 1], pairs[-1, :, 1] = scores - means, 1, -1
    *factors, up, down = fit_blend(pairs, truth.astype(np.intp), weights)
    return np.array(factors), float(up - down - means[:, 0] @ factors)


def f1_threshold(scores: np.ndarray, truth: np.ndarray, totals: tuple[int, int] | None = None) -> float:
    """The score from which to say yes, for the best F1: an average of the cuts whose F1 is within chance of the best.

    The single best cut follows the noise of a rare label, and half the best F1 needs better calibration than we have.
    Given the `totals` of positives and negatives, with rows that are never a yes, the F1 of saying no is added in.
    """
    order, ranks = np.argsort(-scores, kind="stable"), np.arange(1, len(truth) + 1)
    hits, positives = np.cumsum(truth[order]), totals[0] if totals else truth.sum()
    f1 = 2 * hits / (positives + ranks)
    if totals:
        refusals = totals[1] - (ranks - hits)
        f1 += 2 * refusals / np.maximum(2 * refusals + (ranks - hits) + (positives - hits), 1)
    cuts = (scores[order] + scores[np.append(order[1:], order[-1])]) / 2
    return float(np.average(cuts, weights=np.exp((f1 - f1.max()) * np.sqrt(positives + 1) / 0.3) / ranks))
