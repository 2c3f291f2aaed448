"""What two texts of the same row share: the kernels, over flat token ids."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lextally.learn.matrix import Matrix
from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.tokens import Tokens

LONGEST_ALIGNED = 40  # Query words that are compared with every word of a field. Later ones only match exactly.


@bare_kernel
def _count_shared(
    first: np.ndarray,
    first_offsets: np.ndarray,
    second: np.ndarray,
    second_offsets: np.ndarray,
    tallies: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        ours, theirs = (
            first[first_offsets[row] : first_offsets[row + 1]],
            second[second_offsets[row] : second_offsets[row + 1]],
        )
        for item in ours:
            if item >= 0:
                out[row, 0] += 1
                out[row, 2] += tallies[item] == 0
                tallies[item] = 1
        for item in theirs:
            if item >= 0:
                state = tallies[item]
                out[row, 1] += 1
                out[row, 3] += state < 2
                out[row, 5] += state & 1
                out[row, 6] += state == 1
                tallies[item] = state | 2
        for item in ours:
            out[row, 4] += item >= 0 and tallies[item] == 3
        for item in ours:
            tallies[item] = 0
        for item in theirs:
            tallies[item] = 0


def count_shared(
    first: np.ndarray, offsets: np.ndarray, second: np.ndarray, others: np.ndarray, size: int
) -> np.ndarray:
    """Seven counts for each row, skipping items of -1.

    The items on each side; the distinct ones on each side; those on each side that the other has; the distinct shared.
    """
    out = np.zeros((len(offsets) - 1, 7), np.int32)
    _count_shared(first, offsets, second, others, np.zeros(size + 1, np.uint8), out)
    return out.T


@inline
def _ones(bits: Any) -> Any:
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))


@bare_kernel
def _align(
    query: np.ndarray,
    query_offsets: np.ndarray,
    field: np.ndarray,
    field_offsets: np.ndarray,
    shapes: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
    places: np.ndarray,
    uses: np.ndarray,
    similarity: np.ndarray,
) -> None:
    for row in range(len(query_offsets) - 1):
        words = field[field_offsets[row] : field_offsets[row + 1]]
        for place in range(len(words) - 1, -1, -1):
            firsts[words[place]] = place
            counts[words[place]] += 1
        for at in range(query_offsets[row], query_offsets[row + 1]):
            word = query[at]
            uses[at] = counts[word]
            places[at] = firsts[word] if counts[word] else -1
            best = np.float32(counts[word] > 0)
            if not counts[word] and at - query_offsets[row] < LONGEST_ALIGNED:
                low, high, size = shapes[word, 0], shapes[word, 1], shapes[word, 2]
                for other in words:
                    shared = _ones(low & shapes[other, 0]) + _ones(high & shapes[other, 1])
                    best = max(best, np.float32(2 * shared) / np.float32(size + shapes[other, 2] + np.uint64(1)))
            similarity[at] = best
        for word in words:
            counts[word] = 0


def align(query: Tokens, field: Tokens, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each query word: its first place in the field or -1, its uses there, and its likeness to the nearest word.

    `shapes` has a row for each word: a 128-bit set of its letter pairs, and the size of that set.
    """
    scratch = np.zeros((2, len(shapes)), np.int32)
    out = np.empty(len(query.ids), np.int32), np.empty(len(query.ids), np.int32), np.empty(len(query.ids), np.float32)
    _align(query.ids, query.offsets, field.ids, field.offsets, shapes, scratch[0], scratch[1], *out)
    return out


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
            a = b = c = d = np.float32(0)  # Four sums at once, as each addition waits for the one before.
            for i in range(np.uint64(size // 4)):
                j = np.uint64(4) * i
                a += ours[j] * theirs[j]
                b += ours[j + np.uint64(1)] * theirs[j + np.uint64(1)]
                c += ours[j + np.uint64(2)] * theirs[j + np.uint64(2)]
                d += ours[j + np.uint64(3)] * theirs[j + np.uint64(3)]
            for k in range(size - size % 4, size):
                a += ours[k] * theirs[k]
            out[at] = a + b + c + d


def dot_runs(rows: Any, others: Any, firsts: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Row `r` times a run of other rows, from `firsts[r]` on, as `out[bounds[r]:bounds[r + 1]]`; dense or not."""
    out = np.empty(bounds[-1], np.float32)
    if isinstance(rows, Matrix):
        ours, theirs = ((matrix.indptr, matrix.indices, matrix.values) for matrix in (rows, others))
        _dot_runs(*ours, *theirs, firsts, bounds, np.zeros(rows.width, np.float32), out)
    else:
        _dot_dense_runs(rows, others, firsts, bounds, out)
    return out


def dot_rows(rows: Any, others: Any) -> np.ndarray:
    return dot_runs(rows, others, np.arange(len(rows)), np.arange(len(rows) + 1))


def owners(offsets: np.ndarray) -> np.ndarray:
    """The row of each item."""
    return np.arange(len(offsets) - 1).repeat(np.diff(offsets))


def reduce_rows(ufunc: np.ufunc, values: np.ndarray, offsets: np.ndarray, empty: float = 0) -> np.ndarray:
    out, filled = np.full(len(offsets) - 1, empty, np.float32), offsets[1:] > offsets[:-1]
    out[filled] = ufunc.reduceat(values, offsets[:-1][filled], dtype=np.float32)
    return out


def joined(fields: Sequence[Tokens]) -> Tokens:
    """Each row's fields as one document."""
    blocks = [Matrix(field.offsets, field.ids, field.ids, 0) for field in fields]
    whole = Matrix.side_by_side(blocks)
    return Tokens(whole.indices, whole.indptr, fields[0].vocabulary)
