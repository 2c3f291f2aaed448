"""Linear SVM and logistic regression by L-BFGS on the primal, for features of any scale.

Coordinate ascent on the dual (linear.py) needs passes in proportion to the cost times a row's squared length, so one
column of prices stalls it. This solver has the same objectives. It searches in centred and rescaled coordinates, in
which every column is about equally steep.
"""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

_MOST_ITERATIONS = 2000


def fit_primal(rows: Any, targets: np.ndarray, costs: np.ndarray, loss: str, tolerance: float) -> np.ndarray:
    """Fit coefficients as `fit_linear` does, for a SciPy CSR matrix and a cost for each of its rows."""
    rows = rows.astype(np.float64)
    total = costs.sum()
    means = rows.T @ costs / total
    curvature = 1.0 if loss == "hinge" else 0.1  # This is the curvature of a typical row's loss.
    variances = np.maximum(rows.power(2).T @ costs / total - means**2, 0)
    scales = 1 / np.sqrt(1 + curvature * total * np.append(variances, 1))[:, None]

    def coefficients(point: np.ndarray) -> np.ndarray:
        found = point.reshape(len(scales), -1) * scales
        found[-1] -= means @ found[:-1]
        return found

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        found = coefficients(point)
        losses, slopes = _losses(rows @ found[:-1] + found[-1], targets, loss)
        slopes *= costs[:, None]
        if loss != "hinge":  # As in scikit-learn, only the hinge loss penalises the intercept.
            found[-1] = 0
        gradient = found + np.vstack([rows.T @ slopes, slopes.sum(axis=0)])
        gradient[:-1] -= np.outer(means, gradient[-1])
        return costs @ losses + np.square(found).sum() / 2, (gradient * scales).ravel()

    options = {"maxiter": _MOST_ITERATIONS, "gtol": tolerance / 10, "ftol": tolerance * 1e-6}
    start = np.zeros(len(scales) * targets.shape[1])
    return coefficients(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)


def _losses(scores: np.ndarray, targets: np.ndarray, loss: str) -> tuple[np.ndarray, np.ndarray]:
    """Compute each row's loss, and its derivative by each score."""
    signs = np.where(targets, 1.0, -1.0)
    if loss == "hinge":
        shortfalls = np.maximum(1 - signs * scores, 0)
        return np.square(shortfalls).sum(axis=1), -2 * signs * shortfalls
    if targets.shape[1] == 1:
        return np.logaddexp(0, -signs * scores)[:, 0], expit(scores) - targets
    normaliser = logsumexp(scores, axis=1)
    return normaliser - scores[targets], np.exp(scores - normaliser[:, None]) - targets
