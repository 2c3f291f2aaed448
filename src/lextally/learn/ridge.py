"""Ridge regression by dual coordinate ascent (Shalev-Shwartz and Zhang, 2013).

Models for many subsets of the rows lie side by side, in lanes, and one pass over a row updates them all.
"""

import numpy as np

from lextally.learn.coefficients import padded
from lextally.learn.matrix import Matrix
from lextally.runtime.kernels import bare_kernel


@bare_kernel
def _sweep(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    gaps: np.ndarray,
    costs: np.ndarray,
    coefficients: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Update all the models once for each row. `gaps` holds each target less what the row's dual variable explains."""
    lanes = np.uint64(len(steps))
    for row in order:
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        length = np.float32(0)
        for lane in range(lanes):
            steps[lane] = gaps[row, lane]
        for entry in range(start, stop):
            column, value = np.uint64(indices[entry]), values[entry]
            length += value * value
            for lane in range(lanes):
                steps[lane] -= value * coefficients[column, lane]
        for lane in range(lanes):
            cost = costs[row, lane]
            error = steps[lane] / (1 + cost * length) if cost > 0 else 0.0
            gaps[row, lane] -= error
            steps[lane] = error * cost
        for entry in range(start, stop):
            column, value = np.uint64(indices[entry]), values[entry]
            for lane in range(lanes):
                coefficients[column, lane] += value * steps[lane]


def fit_ridge(rows: Matrix, targets: np.ndarray, weights: np.ndarray, alpha: float, passes: int = 6) -> np.ndarray:
    """Fit a model for each column of `weights`, as coefficients for `linear_scores`. A weight of 0 leaves a row out.

    The intercept is the weighted mean of the targets. No row may hold a column twice: its squared length would come
    out too small, and the steps would overshoot further on every pass.
    """
    costs = np.zeros((len(rows), padded(weights.shape[1])), np.float32)
    costs[:, : weights.shape[1]] = weights / alpha
    means = (costs * targets[:, None]).sum(axis=0) / np.maximum(costs.sum(axis=0, dtype=float), 1e-30)
    gaps = (targets[:, None] - means).astype(np.float32)
    coefficients, steps = np.zeros((rows.width + 1, costs.shape[1]), np.float32), np.empty(costs.shape[1], np.float32)
    random = np.random.default_rng(0)
    for _ in range(passes):
        _sweep(rows.indptr, rows.indices, rows.values, random.permutation(len(rows)), gaps, costs, coefficients, steps)
    coefficients[-1] = means
    return coefficients
