"""Fitting the Gaussian process, which learns from the grades of each query's rated rows."""

import numpy as np

from lextally.relevance.model.gaussian_process import GaussianProcess, prior_mean
from lextally.relevance.model.neighbours import Similarities
from lextally.relevance.model.scale import Scale

_PRIOR_ALPHA = 300


def _pool(own: np.ndarray, values: np.ndarray, weights: np.ndarray, neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """Pool each neighbour's copies among the training rows. Return their weighted mean value and their mean weight."""
    used = (own >= 0) & (weights > 0)
    own, values, weights = own[used], values[used], weights[used]
    totals, copies = np.bincount(own, weights, neighbours), np.bincount(own, minlength=neighbours)
    return np.bincount(own, values * weights, neighbours) / np.maximum(totals, 1e-300), totals / np.maximum(copies, 1)


def neighbour_bands(own: np.ndarray, grades: np.ndarray, weights: np.ndarray, count: int, scale: Scale) -> np.ndarray:
    """Return the band of each of `count` neighbours, or -1 for one whose rows all have weight 0."""
    means, precision = _pool(own, grades, weights, count)
    return np.where(precision > 0, scale.bands(means), -1).astype(np.int8)


def _solve(
    similarities: Similarities, rows: np.ndarray, errors: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each neighbour's coefficient and leave-one-out prediction. Queries of one size are solved together."""
    covariance, used = similarities.covariance, np.flatnonzero(precision > 0)
    _, starts, sizes = np.unique(similarities.firsts[rows[used]], return_index=True, return_counts=True)
    coefficients, leave_one_out = np.zeros((2, len(rows)))
    for size in np.unique(sizes):
        members = used[starts[sizes == size][:, None] + np.arange(size)]  # This has a row for each query.
        lines = similarities.bounds[rows[members]] - similarities.firsts[rows[members]]
        gram = covariance[lines[:, :, None] + members[:, None, :]].astype(float)
        gram[:, np.arange(size), np.arange(size)] += 1 / precision[members].clip(1e-6, 100)
        inverse = np.linalg.inv(gram)
        coefficients[members] = np.einsum("qij,qj->qi", inverse, errors[members])
        leave_one_out[members] = errors[members] - coefficients[members] / np.einsum("qii->qi", inverse)
    return coefficients, leave_one_out


def _fit_prior(standard: np.ndarray, grades: np.ndarray, weights: np.ndarray) -> np.ndarray:
    used = weights > 0
    mean, roots = np.average(grades, weights=weights), np.sqrt(weights[used])
    weighted = standard[used] * roots[:, None]
    gram = weighted.T @ weighted + _PRIOR_ALPHA * np.eye(standard.shape[1])
    return np.append(np.linalg.solve(gram, weighted.T @ ((grades[used] - mean) * roots)), mean)


def fit_process(
    standard: np.ndarray,
    similarities: Similarities,
    rows: np.ndarray,
    grades: np.ndarray,
    weights: np.ndarray,
    scale: Scale,
) -> GaussianProcess:
    """Fit the process. `rows` are the training rows that became neighbours, and a row of weight 0 is ignored."""
    prior = _fit_prior(standard, grades, weights)
    errors, precision = _pool(similarities.own, grades - prior_mean(standard, prior), weights, len(rows))
    coefficients, leave_one_out = _solve(similarities, rows, errors, precision)
    bands = neighbour_bands(similarities.own, grades, weights, len(rows), scale)
    return GaussianProcess(prior=prior, bands=bands, coefficients=coefficients, leave_one_out=leave_one_out)
