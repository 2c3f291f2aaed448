"""Linear learners for many classes: each class against the rest, on its own rows and those that shortlist it.

The solver is LIBLINEAR's dual coordinate ascent, and small coefficients are pruned as in DiSMEC (Babbar and Schölkopf,
2017). Every intercept is fixed at a clear no. A row that shares nothing with a class is then right without being
learned from, so a few negative rows are enough, and the coefficients are sparse.

A class is solved on a copy of its rows that fits in the cache. A slot is a feature's place in that copy.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from lextally.learn.coefficients import with_intercepts
from lextally.learn.matrix import Matrix
from lextally.runtime.intrinsics import prefetch
from lextally.runtime.kernels import kernel
from lextally.runtime.threads import map_threads, stop_if_abandoned

# This gives each slot a factor, from its feature, its total in its class's own rows, and that class's sum of totals.
Scales = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_TILE_ENTRIES = 400_000  # Classes are copied and solved together until their rows have this many entries.
_MOST_PASSES = 200
_LEAST_SHARE = 0.03  # A coefficient below this share of its class's largest is dropped.


@kernel
def _number_slots(
    bounds: np.ndarray, indices: np.ndarray, slots: np.ndarray, starts: np.ndarray, features: np.ndarray
) -> None:
    """Turn the features of each class's entries, which lie within `bounds`, into slots. `slots` comes full of -1."""
    count = 0
    for label in range(len(bounds) - 1):
        first = count
        for entry in range(bounds[label], bounds[label + 1]):
            prefetch(slots, indices[min(entry + 32, len(indices) - 1)])
            feature = np.uint32(indices[np.uint64(entry)])
            is_new = slots[feature] < first
            slot = count if is_new else slots[feature]
            features[np.uint64(count)] = feature
            slots[feature] = indices[np.uint64(entry)] = slot
            count += is_new
        starts[label + 1] = count


@partial(kernel, fastmath={"reassoc"})
def _solve_classes(
    indptr: np.ndarray,
    slots: np.ndarray,
    values: np.ndarray,
    bounds: np.ndarray,
    costs: np.ndarray,
    hinge: bool,
    intercept: float,
    tolerance: float,
    duals: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Solve each class on its rows, which lie within `bounds`. A row's cost is negative if it is outside the class."""
    lengths, order = np.empty(len(costs), np.float32), np.empty(len(costs), np.int64)
    for label in range(len(bounds) - 1):
        count = positives = 0
        for row in range(bounds[label], bounds[label + 1]):
            length = np.float32(0)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                length += values[entry] * values[entry]
            lengths[row], order[count] = length, row
            count += costs[row] != 0
            positives += costs[row] > 0
        random = np.uint64(1)
        for _ in range(_MOST_PASSES):
            error = 0.0
            for turn in range(count):
                # A Fisher-Yates shuffle as it goes, by Knuth's linear congruential generator.
                random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                drawn = turn + np.int64((random >> np.uint64(32)) * np.uint64(count - turn) >> np.uint64(32))
                row = order[drawn]
                order[drawn], order[turn] = order[turn], row
                start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
                score = np.float32(intercept)
                for entry in range(start, stop):
                    score += values[entry] * coefficients[np.uint32(slots[entry])]
                cost, sign, dual = abs(costs[row]), np.sign(costs[row]), duals[row]
                if hinge:
                    curvature = lengths[row] + 0.5 / cost
                    best = dual + (sign - score - dual * 0.5 / cost) / curvature
                    step = (best if best * sign > 0 else 0.0) - dual
                    error += abs(step) * curvature
                else:
                    old, new = max(sign, 0) - dual / cost, 1 / (1 + np.exp(min(-float(score), 60.0)))
                    curvature = max(min(0.25, max(old, new), 1 - min(old, new)), 0.0)
                    step = cost * (old - new) / (1 + cost * lengths[row] * curvature)
                    error += abs(old - new)
                if step != 0:
                    duals[row] += step
                    for entry in range(start, stop):
                        coefficients[np.uint32(slots[entry])] += np.float32(step) * values[entry]
            if error <= tolerance * max(positives, 1):
                break


class _SparseTile:
    """The dual problems of a few classes. It keeps its state, so a run with new costs starts from the last answer."""

    def __init__(self, rows: Matrix, lists: Matrix, weights: np.ndarray, scales: Scales | None) -> None:
        self.lists, self.width = lists, rows.width
        copies = rows.take(lists.indices)
        self.starts, features = np.zeros(len(lists) + 1, np.int64), np.empty(len(copies.indices) + 1, np.int32)
        unseen = np.full(rows.width, -1, np.int32)
        _number_slots(copies.indptr[lists.indptr], copies.indices, unseen, self.starts, features)
        self.features = features[: self.starts[-1]]
        self.rows = Matrix(copies.indptr, copies.indices, copies.values, len(self.features))
        self.scales = np.ones(1, np.float32)
        if scales is not None:
            own = self.rows.take(lists.values > 0)
            own_weights = np.repeat(weights[lists.indices[lists.values > 0]], np.diff(own.indptr))
            inside = np.bincount(own.indices, own.values * own_weights, own.width)
            self.scales = scales(self.features, inside, self._over_class(np.add, inside))
            self.rows.values[:] *= self.scales.take(self.rows.indices)
        self.duals = np.zeros(len(self.rows), np.float32)
        self.coefficients = np.zeros(len(self.features), np.float32)

    def _over_class(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce the values of each class's slots, and give every slot its class's result."""
        sizes = np.diff(self.starts)
        return np.repeat(reduction.reduceat(values, self.starts[:-1][sizes > 0]), sizes[sizes > 0])

    def run(self, costs: np.ndarray, hinge: bool, intercept: float, tolerance: float) -> None:
        _solve_classes(
            indptr=self.rows.indptr,
            slots=self.rows.indices,
            values=self.rows.values,
            bounds=self.lists.indptr,
            costs=(costs[self.lists.indices] * self.lists.values).astype(np.float32),
            hinge=hinge,
            intercept=intercept,
            tolerance=tolerance,
            duals=self.duals,
            coefficients=self.coefficients,
        )

    def pruned(self, protected: np.ndarray) -> Matrix:
        """Give the coefficients as classes by features, without the small ones of features that are not `protected`."""
        coefficients = self.coefficients * self.scales
        sizes = np.abs(coefficients)
        keep = sizes > _LEAST_SHARE * self._over_class(np.maximum, sizes)
        if protected.any():
            keep |= protected[self.features]
        return Matrix(self.starts, self.features, coefficients, self.width).keep_entries(keep)


def fit_sparse_path(
    rows: Matrix,
    lists: Matrix,
    stages: Sequence[np.ndarray],
    *,
    weights: np.ndarray,
    loss: str = "hinge",
    scales: Scales | None = None,
    tolerance: float,
) -> list[Matrix]:
    """Fit sparse coefficients for each stage's row costs in turn: features by classes, then a row of intercepts.

    `lists` is classes by rows: a factor on each cost, negative outside the class. The loss is "hinge", or else
    logistic. No cost may fall, and 0 leaves a row out. The row `weights` are those of the totals given to `scales`.
    """
    hinge, classes = loss == "hinge", len(lists)
    intercept = -1.0 if hinge else -math.log(classes)
    # Small coefficients add up where most rows have their features, as in an embedding.
    protected = rows.document_frequency() > len(rows) / 2
    entries_before = np.append(0, np.cumsum(np.diff(rows.indptr)[lists.indices]))[lists.indptr[:-1]]
    tile_entries = max(_TILE_ENTRIES, rows.width // 8)  # Each tile also pays a little for every feature.
    tiles = np.split(np.arange(classes), np.flatnonzero(np.diff(entries_before // tile_entries)) + 1)

    def solve(tile_classes: np.ndarray) -> list[Matrix]:
        tile, answers = _SparseTile(rows, lists.take(tile_classes), weights, scales), []
        for costs in stages:
            stop_if_abandoned()
            tile.run(costs, hinge, intercept, tolerance)
            answers.append(tile.pruned(protected))
        return answers

    intercepts = np.full(classes, intercept)
    by_stage = zip(*map_threads(solve, tiles), strict=True)
    return [with_intercepts(Matrix.stacked(parts).transposed(), intercepts) for parts in by_stage]
