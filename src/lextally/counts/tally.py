"""From n-grams at positions to counts per document."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lextally.learn.matrix import Matrix
from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.hashing import hash32, power_of_two


@inline
def _add(
    column: int, count: int, start: int, at: int, seen: np.ndarray, mask: Any, indices: np.ndarray, values: np.ndarray
) -> int:
    """Add to the row that began at `start`. `seen` hashes columns to entries; older rows' entries count as empty."""
    slot = hash32(column)
    while True:
        slot &= mask
        entry = seen[slot]
        new = entry < start
        # The CPU cannot predict if a column is new to its row, so only a collision, which is rare, takes a branch.
        place = np.uint64(at if new else entry)
        indices[np.uint64(at)], values[np.uint64(at)] = column, 0
        if indices[place] == column:
            seen[slot] = place
            values[place] += count
            return at + new
        slot += np.uint64(1)


@inline
def _mask(items: int, seen: np.ndarray) -> Any:
    # Short rows keep to a corner of the table, which then stays in the fastest cache.
    return np.uint64(min(power_of_two(max(8 * items, 2048)), len(seen)) - 1)


@bare_kernel
def tally_positions(
    nodes: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    seen: np.ndarray,
    ends: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    at: int,
) -> int:
    for slot in range(len(seen)):
        seen[slot] = -1
    for row in range(len(ends)):
        # Looking the columns up in a loop of their own lets the cache misses overlap.
        start = stop = at
        for depth in range(len(nodes)):
            for position in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                node = nodes[depth, position]
                column = columns[np.uint32(node)] if node >= 0 else -1
                indices[np.uint64(stop)] = column
                stop += column >= 0
        mask = _mask(stop - start, seen)
        for entry in range(start, stop):
            at = _add(indices[np.uint64(entry)], 1, start, at, seen, mask, indices, values)
        ends[row] = at
    return at


@bare_kernel
def _tally_parts(
    indptr: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    part_indptr: np.ndarray,
    part_indices: np.ndarray,
    part_counts: np.ndarray,
    room: np.ndarray,
    seen: np.ndarray,
    ends: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    for slot in range(len(seen)):
        seen[slot] = -1
    at = room[0]
    for row in range(len(ends)):
        start, mask = at, _mask(room[row + 1] - room[row], seen)
        for entry in range(indptr[row], indptr[row + 1]):
            word, count = words[entry], counts[entry]
            for part in range(np.uint64(part_indptr[word]), np.uint64(part_indptr[word + 1])):
                at = _add(part_indices[part], count * part_counts[part], start, at, seen, mask, indices, values)
        ends[row] = at


@inline
def table_size(items: int) -> int:
    """Give the length of `seen` for rows of up to `items` different columns."""
    return power_of_two(8 * items + 1)


def _table(items: int, width: int) -> np.ndarray:
    return np.empty(table_size(min(items, width)), np.int64)


def _longest(offsets: np.ndarray) -> int:
    return int(np.diff(offsets).max(initial=0))


def tally(
    nodes: Sequence[np.ndarray] | np.ndarray, offsets: np.ndarray, columns: np.ndarray, width: int, spend: bool = False
) -> Matrix:
    """Count each document's nodes (a row of them for each n-gram length) under their columns. Column -1 is skipped.

    With `spend`, a single row of nodes is overwritten by the result, which saves a third of the memory.
    """
    stacked = nodes if isinstance(nodes, np.ndarray) else nodes[0][None] if len(nodes) == 1 else np.stack(nodes)
    if len(offsets) == 2:  # Sharing out the work would take longer than counting one text.
        size = stacked.size
        indptr, indices, values = np.zeros(2, np.int64), np.empty(size, np.int32), np.empty(size, np.int32)
        end = tally_positions(stacked, offsets, columns, _table(size, width), indptr[1:], indices, values, 0)
        return Matrix(indptr, indices[:end], values[:end], width)
    room = offsets * len(stacked) if len(stacked) > 1 else offsets
    longest = _longest(room)

    def fill(rows: slice, ends: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
        seen, start = _table(longest, width), int(room[rows.start])
        tally_positions(stacked, offsets[rows.start :], columns, seen, ends, indices, values, start)

    return Matrix.build(room, width, np.int32, fill, stacked[0] if spend and len(stacked) == 1 else None)


def product(words: Matrix, parts: Matrix) -> Matrix:
    """Multiply documents-by-words by words-by-parts, so that a word's character n-grams are found only once."""
    sizes = np.diff(parts.indptr).astype(np.int32)[words.indices]
    room = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])[words.indptr]
    longest = _longest(room)
    del sizes

    def fill(rows: slice, *out: np.ndarray) -> None:
        left, right = (
            (words.indptr[rows.start :], words.indices, words.values),
            (parts.indptr, parts.indices, parts.values),
        )
        _tally_parts(*left, *right, room[rows.start :], _table(longest, parts.width), *out)

    return Matrix.build(room, parts.width, np.int32, fill)
