"""From scores to probabilities that mean what they say."""

import numpy as np


def softmax(scores: np.ndarray) -> np.ndarray:
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def fit_blend(scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Factors of 0 or more on several held-out score tables (members, rows, classes), by the likelihood of their sum.

    Each label is doubted by one part in the number of rows, as Platt's are, so flawless scores give finite factors.
    """
    members, rows, classes = scores.shape
    weights = np.ones(rows) if weights is None else weights * (rows / max(weights.sum(), 1e-300))
    centred = scores - scores.mean(axis=2, keepdims=True)
    spread = np.sqrt(np.square(centred).mean(axis=(1, 2), dtype=np.float64)) + 1e-12
    centred /= spread[:, None, None].astype(centred.dtype)
    flat = centred.reshape(members, -1)
    wanted = centred[:, np.arange(rows), y] @ weights * (rows / (rows + 1))

    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        total = (factors.astype(flat.dtype) @ flat).reshape(rows, classes)
        top = total.max(axis=1, keepdims=True)
        shares = np.exp(total - top)
        sums = shares.sum(axis=1, keepdims=True)
        return float((np.log(sums) + top)[:, 0] @ weights - wanted @ factors), shares / sums

    factors = np.full(members, 1 / members)
    value, shares = loss(factors)
    for _ in range(50):  # Newton's method on the factors that are free to move.
        weighted = centred * (shares * weights[:, None].astype(shares.dtype))
        means = weighted.sum(axis=2, dtype=np.float64)
        slope = means.sum(axis=1) - wanted
        curve = weighted.reshape(members, -1) @ flat.T - means / np.maximum(weights, 1e-300) @ means.T
        free = (factors > 0) | (slope < 0)
        step = np.zeros(members)
        step[free] = np.linalg.solve(curve[np.ix_(free, free)] + 1e-4 * rows * np.eye(free.sum()), slope[free])
        for length in 0.5 ** np.arange(12):
            moved = np.maximum(factors - length * step, 0)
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
