"""Cosine similarity among dense vectors.

Nearest neighbours come from a forest of two-means trees, as in Annoy: each tree halves the rows again and again, and
only rows that share a leaf are compared. The work per row hardly grows with the number of rows.
"""

from collections.abc import Iterator

import numpy as np

from lextally.learn.metrics import take_largest
from lextally.runtime.threads import map_threads

_LEAF_ROWS, _TREES = 1000, 5
_SPLIT_SAMPLE, _SPLIT_ROUNDS = 200, 3


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1. A row of zeros stays as it is."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def nearest_neighbours(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the `count` unit vectors most like each one, and their cosines. With few rows the search is exact."""
    rows = np.arange(len(vectors))
    count = min(count, len(rows) - 1)
    if len(rows) <= _LEAF_ROWS * _TREES:
        return _nearest_among(vectors, rows, count)

    def search_tree(seed: int) -> tuple[np.ndarray, np.ndarray]:
        found, cosines = np.empty((len(rows), count), np.intp), np.empty((len(rows), count), np.float32)
        for leaf in _leaves(vectors, rows, np.random.default_rng(seed)):
            found[leaf], cosines[leaf] = _nearest_among(vectors, leaf, count)
        return found, cosines

    found, cosines = map(np.hstack, zip(*map_threads(search_tree, range(_TREES)), strict=True))
    order = np.argsort(found, axis=1)
    found, cosines = np.take_along_axis(found, order, 1), np.take_along_axis(cosines, order, 1)
    cosines[:, 1:][found[:, 1:] == found[:, :-1]] = -np.inf  # Several trees find the same neighbour.
    columns, largest = take_largest(cosines, count)
    return np.take_along_axis(found, columns, 1), largest


def _nearest_among(vectors: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    members = vectors[rows]
    cosines = members @ members.T  # Given one array twice, NumPy works out only half of the symmetric result.
    np.fill_diagonal(cosines, -np.inf)
    columns, largest = take_largest(cosines, count)
    return rows[columns], largest


def _leaves(vectors: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    if len(rows) <= _LEAF_ROWS:
        yield rows
        return
    sample = vectors[random.choice(rows, _SPLIT_SAMPLE, replace=False)]
    direction = sample[0] - sample[1]
    for _ in range(_SPLIT_ROUNDS):
        lower, upper = np.array_split(np.argsort(sample @ direction), 2)
        direction = sample[upper].mean(axis=0) - sample[lower].mean(axis=0)
    # Splitting at the median keeps the tree balanced, however many rows are alike.
    for half in np.array_split(rows[np.argsort(vectors[rows] @ direction, kind="stable")], 2):
        yield from _leaves(vectors, half, random)
