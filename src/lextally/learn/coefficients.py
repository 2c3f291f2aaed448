"""A linear model's coefficients: features by classes, and the intercepts as a last row. Sparse if classes are many."""

from collections.abc import Sequence

import numpy as np

from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix, row_spans
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads

Coefficients = np.ndarray | Matrix


@bare_kernel
def _add_products(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    classes: np.ndarray,
    coefficients: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        scores = out[row]
        for entry in range(indptr[row], indptr[row + 1]):
            feature, value = indices[entry], values[entry]
            for at in range(np.uint64(starts[feature]), np.uint64(starts[feature + 1])):
                scores[np.uint32(classes[at])] += value * coefficients[at]


def class_scores(
    rows: Matrix, coefficients: Coefficients, start: np.ndarray | None = None, first: int = 0
) -> np.ndarray:
    """The rows times the coefficients from feature `first` on, added to `start` or else to the intercepts."""
    if isinstance(coefficients, np.ndarray):
        return linear_scores(rows, coefficients[first:], start)
    out = np.empty((len(rows), coefficients.width), np.float32)
    out[:] = intercepts_of(coefficients) if start is None else start
    arrays = rows.indices, rows.values, coefficients.indptr[first:], coefficients.indices, coefficients.values
    map_threads(
        lambda span: _add_products(rows.indptr[span.start :], *arrays, out[span]), row_spans(rows.indptr, 10_000)
    )
    return out


def take_features(coefficients: Coefficients, features: np.ndarray) -> Coefficients:
    """The rows at these positions, or where this mask is true."""
    return coefficients[features] if isinstance(coefficients, np.ndarray) else coefficients.take(features)


def dense_features(coefficients: Coefficients, features: np.ndarray) -> np.ndarray:
    taken = take_features(coefficients, features)
    return taken if isinstance(taken, np.ndarray) else taken.to_dense()


def intercepts_of(coefficients: Coefficients) -> np.ndarray:
    return dense_features(coefficients, np.array([len(coefficients) - 1]))[0]


def with_intercepts(weights: Matrix, intercepts: np.ndarray) -> Matrix:
    return Matrix.stacked([weights, Matrix.from_dense(intercepts[None])])


def without_intercepts(coefficients: Matrix) -> Matrix:
    end = coefficients.indptr[-2]
    return Matrix(coefficients.indptr[:-1], coefficients.indices[:end], coefficients.values[:end], coefficients.width)


def sparse_sum(parts: Sequence[Matrix]) -> Matrix:
    return Matrix.from_scipy(sum((part.to_scipy() for part in parts[1:]), parts[0].to_scipy()))
