"""Naive Bayes in three steps: count features by class, derive coefficients from the counts, and score with them."""

import math

import numpy as np

from lextally.learn.matrix import Matrix
from lextally.runtime.errors import InputError
from lextally.runtime.intrinsics import prefetch
from lextally.runtime.kernels import bare_kernel

VARIANTS = ("multinomial", "complement", "bernoulli")
# alpha=0 is taken as the limit of ever smaller alphas: the class that has seen most of a text's words wins, and the
# frequencies break ties. Taken literally, it gives every class a probability of 0 for most texts.
_LEAST_ALPHA = 1e-100


def check_alpha(alpha: float) -> None:
    if not 0 <= alpha <= 1e12:
        raise InputError(f"alpha must be from 0 to 1e12, not {alpha}. Most texts want between 0.01 and 1.")


@bare_kernel
def _add_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
) -> None:
    last, width = len(indices) - 1, totals.shape[1]
    for pair in range(len(rows)):
        row, label = rows[pair], np.uint64(classes[pair])
        if weights[row] == 0:
            continue
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch(totals, indices[np.uint64(min(entry + 12, last))] * width + classes[pair])
            totals[np.uint32(indices[np.uint64(entry)]), label] += values[np.uint64(entry)] * weights[row]


def add_rows(counts: Matrix, rows: np.ndarray, classes: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Add each of `rows`, weighted, to the column of its class. This needs no array of rows by classes."""
    pairs = rows.astype(np.int64), classes.astype(np.int64)
    _add_rows(counts.indptr, counts.indices, counts.values, *pairs, weights.astype(np.float64, copy=False), totals)


def class_totals(
    counts: Matrix, targets: np.ndarray, weights: np.ndarray | None = None, totals: np.ndarray | None = None
) -> np.ndarray:
    """Sum each feature, with weights, over the rows that the boolean `targets` put in each class: features by classes.

    Given `totals`, it adds to them.
    """
    totals = np.zeros((counts.width, targets.shape[1])) if totals is None else totals
    rows, classes = np.divmod(np.flatnonzero(targets), targets.shape[1])
    add_rows(counts, rows, classes, np.ones(len(counts)) if weights is None else weights, totals)
    return totals


def _column_sums(table: np.ndarray) -> np.ndarray:
    """`sum(axis=0)` is several times slower on a table of few columns."""
    return np.einsum("ij->j", table, dtype=np.float64)


def derive(
    totals: np.ndarray,
    sizes: np.ndarray,
    alpha: float,
    variant: str = "multinomial",
    *,
    width: int | None = None,
    dtype: type = np.float64,
) -> np.ndarray:
    """Derive the weights of each feature in each class, and in a last row the intercepts.

    `sizes` counts each class's rows. `width` is the number of features, if some rows of `totals` are only padding.
    """
    alpha = max(float(alpha), _LEAST_ALPHA)
    coefficients: np.ndarray = np.empty((len(totals) + 1, len(sizes)), dtype)
    weights, intercepts = coefficients[:-1], coefficients[-1]
    intercepts[:] = np.log(np.maximum(sizes / sizes.sum(), _LEAST_ALPHA))
    if variant == "bernoulli":
        absent = np.log(np.maximum(sizes - totals, 0) + alpha)
        weights[:] = np.log(totals + alpha) - absent
        intercepts += (absent - np.log(sizes + 2 * alpha)).sum(axis=0)
        return coefficients
    if variant == "complement":
        totals = np.maximum(totals.sum(axis=1, keepdims=True) - totals, 0)
    log_sums = np.log(_column_sums(totals) + alpha * (width or len(totals)))
    np.add(totals, alpha, out=weights)
    with np.errstate(divide="ignore"):  # The least alphas are 0 in float32, but their logarithms fit.
        np.maximum(np.log(weights, out=weights), math.log(alpha), out=weights)
    weights -= log_sums.astype(dtype)
    if variant == "complement":
        weights *= -1
        intercepts[:] = 0
    return coefficients


def log_ratios(inside: np.ndarray, everywhere: np.ndarray, alpha: float, *, by_size: bool = False) -> np.ndarray:
    """Compute the log of how much likelier each feature is in a class than outside it.

    `inside` comes from `class_totals`, and `everywhere` has the totals of all rows.

    `by_size` splits alpha between the class and the rest in proportion to their sizes. Added evenly, it would make
    every rare feature look like a sign of a small class.
    """
    ratios, alpha = inside.astype(np.float32), max(alpha, 1e-10)
    outside = everywhere.astype(np.float32)[:, None] - ratios
    np.maximum(outside, 0, out=outside)
    share = (inside.sum(axis=0) + 1) / (everywhere.sum() + 2) if by_size else None
    ratios += np.float32(alpha if share is None else alpha * share)
    outside += np.float32(alpha if share is None else alpha * (1 - share))
    sizes = _column_sums(outside) / _column_sums(ratios)
    ratios /= outside
    ratios *= sizes.astype(np.float32)
    return np.log(ratios, out=ratios)


def listed_log_ratios(
    inside: np.ndarray, everywhere: np.ndarray, class_sums: np.ndarray, whole_sum: float, alpha: float
) -> np.ndarray:
    """Compute `log_ratios` by size for a list of features, each in one class whose totals add up to `class_sums`."""
    alpha, share = max(alpha, 1e-10), (class_sums + 1) / (whole_sum + 2)
    ratios = (inside / share + alpha) / (np.maximum(everywhere - inside, 0) / (1 - share) + alpha)
    return np.log(ratios, dtype=np.float32)
