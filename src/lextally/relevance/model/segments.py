"""Arithmetic on ragged rows, which are held as one flat array and the offsets of each row's segment of it."""

from typing import cast

import numpy as np

from lextally.learn.matrix import Matrix
from lextally.runtime.kernels import bare_kernel

Vectors = Matrix | np.ndarray  # The rows may be sparse or dense.


class Segments:
    """Each method reduces a row's items to one float32, along the last axis. An empty row gives 0."""

    def __init__(self, offsets: np.ndarray) -> None:
        self.offsets, self.lengths = offsets, offsets[1:] - offsets[:-1]
        self.rows = np.arange(len(self.lengths)).repeat(self.lengths)  # This is the row of each item.
        self._filled = self.lengths.nonzero()[0]
        self._starts, self._lasts = offsets[self._filled], offsets[self._filled + 1] - 1

    def sum(self, values: np.ndarray) -> np.ndarray:
        return self._reduce(np.add, values)

    def min(self, values: np.ndarray) -> np.ndarray:
        return self._reduce(np.minimum, values)

    def max(self, values: np.ndarray, empty: float = 0) -> np.ndarray:
        return self._reduce(np.maximum, values, empty)

    def first(self, values: np.ndarray) -> np.ndarray:
        return self._for_all_rows(values.take(self._starts, axis=-1))

    def last(self, values: np.ndarray) -> np.ndarray:
        return self._for_all_rows(values.take(self._lasts, axis=-1))

    def _reduce(self, ufunc: np.ufunc, values: np.ndarray, empty: float = 0) -> np.ndarray:
        return self._for_all_rows(ufunc.reduceat(values, self._starts, axis=-1, dtype=np.float32), empty)

    def _for_all_rows(self, of_filled: np.ndarray, empty: float = 0) -> np.ndarray:
        if len(self._filled) == len(self.lengths):
            return of_filled
        out = np.full((*of_filled.shape[:-1], len(self.lengths)), empty, np.float32)
        out[..., self._filled] = of_filled
        return out


def running_total(counts: np.ndarray) -> np.ndarray:
    """Return the offsets of segments that have these lengths."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=offsets[1:])
    return offsets


def are_offsets(offsets: np.ndarray, rows: int, items: int) -> bool:
    """Tell whether offsets from a file divide that many items among that many rows."""
    return len(offsets) == rows + 1 and offsets[0] == 0 and offsets[-1] == items and bool((np.diff(offsets) >= 0).all())


def are_indices(ids: np.ndarray, size: int) -> bool:
    return not len(ids) or bool(ids.min() >= 0 and ids.max() < size)


def find_keys(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the position of each wanted key among the sorted keys, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places, -1)


def find_first(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the first position of each wanted key among keys in any order, or -1."""
    distinct, firsts = np.unique(keys, return_index=True)
    return np.append(firsts, -1)[find_keys(distinct, wanted)]


@bare_kernel
def _dot_runs(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    other_indptr: np.ndarray,
    other_indices: np.ndarray,
    other_values: np.ndarray,
    firsts: np.ndarray,
    bounds: np.ndarray,
    spread: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(firsts)):
        if bounds[row] == bounds[row + 1]:
            continue
        for entry in range(indptr[row], indptr[row + 1]):
            spread[indices[entry]] = values[entry]
        for at in range(bounds[row], bounds[row + 1]):
            other, total = firsts[row] + at - bounds[row], np.float32(0)
            for entry in range(np.uint64(other_indptr[other]), np.uint64(other_indptr[other + 1])):
                total += spread[np.uint32(other_indices[entry])] * other_values[entry]
            out[at] = total
        for entry in range(indptr[row], indptr[row + 1]):
            spread[indices[entry]] = 0


@bare_kernel
def _dot_dense_runs(
    rows: np.ndarray, others: np.ndarray, firsts: np.ndarray, bounds: np.ndarray, out: np.ndarray
) -> None:
    size = rows.shape[1]
    for row in range(len(firsts)):
        for at in range(bounds[row], bounds[row + 1]):
            ours, theirs = rows[row], others[firsts[row] + at - bounds[row]]
            a = b = c = d = np.float32(0)  # One sum would make each addition wait for the one before.
            for i in range(np.uint64(size // 4)):
                j = np.uint64(4) * i
                a += ours[j] * theirs[j]
                b += ours[j + np.uint64(1)] * theirs[j + np.uint64(1)]
                c += ours[j + np.uint64(2)] * theirs[j + np.uint64(2)]
                d += ours[j + np.uint64(3)] * theirs[j + np.uint64(3)]
            for k in range(size - size % 4, size):
                a += ours[k] * theirs[k]
            out[at] = a + b + c + d


def dot_runs(rows: Vectors, others: Vectors, firsts: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Multiply each row by a run of consecutive other rows.

    The run of row `r` starts at `others[firsts[r]]`, and its dot products are `out[bounds[r]:bounds[r + 1]]`.
    """
    out = np.empty(bounds[-1], np.float32)
    if isinstance(rows, Matrix) and isinstance(others, Matrix):
        ours, theirs = (rows.indptr, rows.indices, rows.values), (others.indptr, others.indices, others.values)
        _dot_runs(*ours, *theirs, firsts, bounds, np.zeros(rows.width, np.float32), out)
    else:
        _dot_dense_runs(cast(np.ndarray, rows), cast(np.ndarray, others), firsts, bounds, out)
    return out


def dot_rows(rows: Vectors, others: Vectors) -> np.ndarray:
    """Return the dot product of each row with the other row in the same place."""
    bounds = np.arange(len(rows) + 1)
    return dot_runs(rows, others, bounds[:-1], bounds)
