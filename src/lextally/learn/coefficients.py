"""A linear model's coefficients: features by classes, and the intercepts as a last row. Sparse if classes are many."""

from collections.abc import Sequence

import numpy as np

from lextally.learn.matrix import Matrix, row_spans
from lextally.runtime.intrinsics import load_lanes, multiply_add, store_lanes, zero_lanes
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads

Coefficients = np.ndarray | Matrix

LANES = 8  # The scores of this many classes are added as one vector.
_EIGHT = (0,) * LANES


def padded(columns: int, lanes: int = LANES) -> int:
    return -(-columns // lanes) * lanes


@bare_kernel
def multiply(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    """Add the rows times the coefficients to `out`, whose rows are padded to whole vectors. Both are in C order."""
    width, zero = coefficients.shape[1], zero_lanes(_EIGHT)
    safe = coefficients.size - width - LANES  # Loads run past a row's end, and the last rows have no room for that.
    for row in range(len(out)):
        start, stop, any_unsafe = np.uint64(indptr[row]), np.uint64(indptr[row + 1]), False
        for lane in range(0, width, LANES):
            even, odd = load_lanes(out, row * out.shape[1] + lane, zero), zero
            for entry in range(start, stop):
                at = indices[entry] * width
                if at <= safe:
                    even, odd = odd, multiply_add(values[entry], load_lanes(coefficients, at + lane, zero), even)
                else:
                    any_unsafe = True
            store_lanes(out, row * out.shape[1] + lane, multiply_add(1, even, odd))
        if any_unsafe:
            for entry in range(start, stop):
                if indices[entry] * width > safe:
                    for column in range(width):
                        out[row, column] += values[entry] * coefficients[indices[entry], column]


def linear_scores(rows: Matrix, coefficients: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """Multiply rows of float32 by dense coefficients, and add `start` or else the intercepts."""
    out = np.zeros((len(rows), padded(coefficients.shape[1])), np.float32)
    out[:, : coefficients.shape[1]] = coefficients[-1] if start is None else start
    arrays = rows.indices, rows.values, coefficients
    map_threads(lambda span: multiply(rows.indptr[span.start :], *arrays, out[span]), row_spans(rows.indptr))
    return out[:, : coefficients.shape[1]]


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
    """Multiply the rows by the coefficients from feature `first` on, and add `start` or else the intercepts."""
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
    """Take the rows at these positions, or where this mask is true."""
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
