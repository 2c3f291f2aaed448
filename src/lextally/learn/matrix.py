"""Sparse rows as three plain arrays. Kernels take them as they are, and nothing has to import SciPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from lextally.runtime.intrinsics import prefetch
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads, spans

Fill = Callable[[slice, np.ndarray, np.ndarray, np.ndarray], None]


def row_spans(indptr: np.ndarray, smallest: int = 100_000) -> list[slice]:
    """Give each thread a slice of rows, with about the same number of entries in each."""
    if len(indptr) <= 2:
        return [slice(0, len(indptr) - 1)]
    parts = spans(int(indptr[-1]), smallest)
    inner = [int(np.searchsorted(indptr, part.start)) for part in parts[1:]]
    return [slice(start, stop) for start, stop in pairwise([0, *inner, len(indptr) - 1])]


@bare_kernel
def _copy_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    shift: int,
    out_indices: np.ndarray,
    out_values: np.ndarray,
) -> None:
    for i in range(len(rows)):
        prefetch(indptr, rows[min(i + 16, len(rows) - 1)])
        ahead = indptr[rows[min(i + 8, len(rows) - 1)]]
        for line in (0, 16):  # Fetch the row's first two cache lines.
            prefetch(indices, ahead + line)
            prefetch(values, ahead + line)
        source, target = np.uint64(indptr[rows[i]]), np.uint64(places[i])
        for step in range(np.uint64(indptr[rows[i] + 1]) - source):
            out_indices[target + step] = indices[source + step] + shift
            out_values[target + step] = values[source + step]


@bare_kernel
def _move_columns(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
    out_indices: np.ndarray,
    out_values: np.ndarray,
    at: int,
) -> None:
    for row in range(len(ends)):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = columns[np.uint32(indices[entry])]
            out_indices[np.uint64(at)] = column
            out_values[np.uint64(at)] = values[entry]
            at += column >= 0
        ends[row] = at


@bare_kernel
def _add_by_column(indices: np.ndarray, values: np.ndarray, each_once: bool, totals: np.ndarray) -> None:
    for entry in range(len(indices)):
        totals[np.uint32(indices[entry])] += 1 if each_once else values[entry]


@dataclass(frozen=True, eq=False)
class Matrix:
    """Compressed rows: int64 `indptr`, int32 `indices` in no particular order, int32 counts or float32 weights."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    width: int

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @classmethod
    def build(cls, room: np.ndarray, width: int, dtype: Any, fill: Fill, spare: np.ndarray | None = None) -> "Matrix":
        """Make a matrix of unknown size on threads, given a running total of the most that each row can need.

        `fill(rows, ends, indices, values)` packs those rows from `room[rows.start]` on, and notes where each ends.
        Pages of the arrays that are never written are never paid for. `spare` is an array to keep the indices in.
        """
        indptr = np.zeros(len(room), np.int64)
        indices, values = np.empty(room[-1], np.int32) if spare is None else spare, np.empty(room[-1], dtype)
        parts = row_spans(room)
        map_threads(lambda rows: fill(rows, indptr[1:][rows], indices, values), parts)
        for rows in parts[1:]:
            if rows.stop > rows.start:
                source, target = slice(room[rows.start], indptr[rows.stop]), indptr[rows.start]
                indptr[1:][rows] -= source.start - target
                for array in (indices, values):
                    array[target : indptr[rows.stop]] = array[source]
        return cls(indptr, indices[: indptr[-1]], values[: indptr[-1]], width)

    @classmethod
    def from_scipy(cls, matrix: Any, dtype: Any = np.float32, *, canonical: bool = True) -> "Matrix":
        """Convert a SciPy matrix.

        `canonical` merges a row's repeated columns, which solvers need and plain sums do not.
        """
        csr = matrix.tocsr()
        if canonical and not csr.has_canonical_format:
            csr = csr.copy()
            csr.sum_duplicates()
        arrays: list[Any] = [(csr.indptr, np.int64), (csr.indices, np.int32), (csr.data, dtype)]
        indptr, indices, values = (np.require(array, kind, ["C", "W"]) for array, kind in arrays)
        return cls(indptr, indices, values, csr.shape[1])

    @classmethod
    def from_dense(cls, rows: np.ndarray) -> "Matrix":
        count, width = rows.shape
        indices = np.tile(np.arange(width, dtype=np.int32), count)
        return cls(np.arange(count + 1) * width, indices, rows.astype(np.float32).ravel(), width)

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_matrix

        # Given the arrays, the constructor would copy those that are views of roomier ones.
        matrix, index = csr_matrix((len(self), self.width)), np.int32 if len(self.indices) < 2**31 else np.int64
        matrix.indptr, matrix.indices = self.indptr.astype(index), self.indices.astype(index, copy=False)
        matrix.data = self.values
        return matrix

    def to_dense(self) -> np.ndarray:
        dense = np.zeros(self.shape, self.values.dtype)
        dense[self.entry_rows(), self.indices] = self.values
        return dense

    def transposed(self) -> "Matrix":
        """Transpose the matrix. Where a row has a column twice, the two entries are added up."""
        return self.from_scipy(self.to_scipy().T, self.values.dtype)

    def entry_rows(self) -> np.ndarray:
        """Give the row of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.indptr))

    def keep_entries(self, keep: np.ndarray) -> "Matrix":
        kept = np.flatnonzero(keep)
        return Matrix(np.searchsorted(kept, self.indptr), self.indices[kept], self.values[kept], self.width)

    def with_values(self, values: np.ndarray) -> "Matrix":
        return Matrix(self.indptr, self.indices, values, self.width)

    def _copy_to(self, out: "Matrix", rows: np.ndarray, places: np.ndarray, shift: int) -> None:
        arrays = self.indptr, self.indices, self.values
        map_threads(
            lambda span: _copy_rows(*arrays, rows[span], places[span], shift, out.indices, out.values),
            row_spans(out.indptr, 500_000),
        )

    @classmethod
    def _empty(cls, indptr: np.ndarray, dtype: Any, width: int) -> "Matrix":
        return cls(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], dtype), width)

    def take(self, rows: np.ndarray) -> "Matrix":
        """Take the rows at these positions, or where this mask is true."""
        picked = np.arange(len(self))[rows]
        indptr = np.concatenate([[0], np.cumsum(np.diff(self.indptr)[picked])])
        out = self._empty(indptr, self.values.dtype, self.width)
        self._copy_to(out, picked, indptr, 0)
        return out

    @classmethod
    def side_by_side(cls, blocks: Sequence["Matrix"]) -> "Matrix":
        if len(blocks) == 1:
            return blocks[0]
        indptr = np.sum([block.indptr for block in blocks], axis=0)
        out = cls._empty(indptr, blocks[0].values.dtype, sum(block.width for block in blocks))
        places, shift = indptr[:-1], 0
        for block in blocks:
            block._copy_to(out, np.arange(len(out)), places, shift)
            places, shift = places + np.diff(block.indptr), shift + block.width
        return out

    @classmethod
    def stacked(cls, blocks: Sequence["Matrix"]) -> "Matrix":
        return cls(
            np.cumsum(np.concatenate([[0], *(np.diff(block.indptr) for block in blocks)])),
            np.concatenate([block.indices for block in blocks]),
            np.concatenate([block.values for block in blocks]),
            blocks[0].width,
        )

    def move_rows(self, rows: np.ndarray, height: int) -> "Matrix":
        """Row `r` becomes `rows[r]`, which must rise, and the other rows are empty."""
        lengths = np.zeros(height, np.int64)
        lengths[rows] = np.diff(self.indptr)
        return Matrix(np.append(0, np.cumsum(lengths)), self.indices, self.values, self.width)

    def move_columns(self, columns: np.ndarray, width: int) -> "Matrix":
        """Column `c` becomes `columns[c]`, or is dropped where that is -1."""

        def fill(rows: slice, ends: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
            source = self.indptr[rows.start :], self.indices, self.values
            _move_columns(*source, columns, ends, indices, values, int(self.indptr[rows.start]))

        return self.build(self.indptr, width, self.values.dtype, fill)

    def keep_columns(self, keep: np.ndarray) -> "Matrix":
        return self if keep.all() else self.move_columns(renumber(keep), int(keep.sum()))

    def _by_column(self, each_once: bool, dtype: Any) -> np.ndarray:
        totals = np.zeros(self.width, dtype)
        _add_by_column(self.indices, self.values, each_once, totals)
        return totals

    def document_frequency(self) -> np.ndarray:
        return self._by_column(True, np.int32)

    def column_totals(self) -> np.ndarray:
        return self._by_column(False, np.float64)


def renumber(keep: np.ndarray) -> np.ndarray:
    """Give each kept item its position among those kept, and the others -1."""
    return np.where(keep, np.cumsum(keep, dtype=np.int32) - 1, -1).astype(np.int32, copy=False)


def idf(frequency: np.ndarray, rows: int) -> np.ndarray:
    """Compute the smoothed inverse document frequency, as scikit-learn does."""
    return np.log(np.float32(1 + rows) / (1 + frequency.astype(np.float32))) + np.float32(1)
