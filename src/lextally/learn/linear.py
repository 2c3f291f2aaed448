"""Linear SVM and logistic regression, by coordinate ascent on the dual, for many classes in one pass over a row.

The method is LIBLINEAR's (Hsieh et al., 2008). Coefficients are an array of features by classes, with the intercepts as
a last row.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lextally.learn.coefficients import LANES, padded
from lextally.learn.linear_kernels import COST, HINGE, SIGMOID, SOFTMAX, dual_ascent_pass
from lextally.learn.matrix import Matrix
from lextally.runtime.threads import map_threads, stop_if_abandoned

# "logistic" is multinomial where the targets have several columns; "sigmoid" keeps each column a problem of its own.
LOSSES = {"hinge": HINGE, "logistic": SOFTMAX, "sigmoid": SIGMOID}
TOLERANCE = 0.02  # Rows may be this far from their optimum, in margin or probability, in total per positive row.
_TILE = 2 * LANES  # This many classes are solved together, which makes one cache line for each feature.
_NO_SCALES = np.empty((0, 1), np.float32)


def _lanes_for(classes: int) -> int:
    """Choose the vector length that wastes least. With few classes, short ones keep the coefficients in the cache."""
    if classes <= 4:
        return 2 if classes <= 2 else 4
    return _TILE if padded(classes) % _TILE == 0 else LANES


def _aligned_zeros(rows: int, columns: int) -> np.ndarray:
    flat = np.zeros(rows * columns + 16, np.float32)
    start = -flat.ctypes.data % 64 // 4
    return flat[start : start + rows * columns].reshape(rows, columns)


class _Tile:
    """The dual problem of a few classes. It keeps its state, so a run with new costs starts from the last answer."""

    def __init__(self, rows: Matrix, targets: np.ndarray, loss: int, scales: np.ndarray | None, bias: float) -> None:
        self.rows, self.targets, self.loss = rows, targets, loss
        # With an unpenalised intercept, the bias only sets the step size.
        self.bias = float(bias if loss == HINGE else bias / 2) ** 2
        self.classes = targets.shape[1]
        self.lanes = _lanes_for(self.classes)
        width = padded(self.classes, self.lanes)
        self.coefficients = _aligned_zeros(rows.width + 1, width)
        self.state = _aligned_zeros(len(rows), 3 * width).reshape(len(rows), 3, width)
        self.scales = _NO_SCALES
        if scales is not None:
            self.scales = _aligned_zeros(rows.width + 1, width)
            np.square(scales, out=self.scales[:-1, : self.classes])
        self.centre = np.zeros(width, np.float32)  # The penalty pulls the intercepts towards this.
        self.random = np.random.default_rng(0)

    def run(self, costs: np.ndarray, tolerance: float, max_passes: int) -> np.ndarray:
        self.state[:, COST, : self.classes] = np.where(self.targets, costs, -costs)
        order = np.flatnonzero(costs[:, 0] > 0)
        errors, steps = np.zeros(len(self.rows), np.float32), np.empty(self.coefficients.shape[1], np.float32)
        # The tolerance counts only positive rows, so that a tile of rare classes is solved as well as any other.
        allowed = tolerance * max(int(np.count_nonzero(self.targets[order])), 1)
        negligible = allowed / 2 / max(len(order) * self.classes, 1)  # All such gaps together are half of that at most.
        free = self.loss != HINGE and self.bias > 0 and len(order) > 0
        # A free intercept's distance from its centre, over this, is by how many rows its class is mispredicted.
        per_row = self.bias * float(costs[order].mean()) if free else 0.0
        for _ in range(max_passes):
            self.random.shuffle(order)
            stop_if_abandoned()
            dual_ascent_pass(
                indptr=self.rows.indptr,
                indices=self.rows.indices,
                values=self.rows.values,
                order=order,
                lanes=(0,) * self.lanes,
                loss=self.loss,
                classes=self.classes,
                bias=self.bias,
                scales=self.scales,
                state=self.state,
                coefficients=self.coefficients,
                steps=steps,
                errors=errors,
                negligible=negligible,
            )
            solved = errors.sum(dtype=np.float64) <= allowed
            if solved and not (free and np.abs(self.coefficients[-1] - self.centre).sum() > allowed * per_row):
                break
            if free:  # By the method of multipliers, a centre that follows the intercepts ends up not pulling at all.
                intercepts = self.coefficients[-1].copy()
                self.coefficients[-1] = 2 * intercepts - self.centre
                self.centre = intercepts
        return self.coefficients


def fit_path(
    rows: Matrix,
    targets: np.ndarray,
    stages: Sequence[np.ndarray],
    visit: Callable[[int, slice, np.ndarray], Any],
    *,
    loss: str = "hinge",
    scales: Callable[[slice], np.ndarray] | None = None,
    bias: float = 1.0,
    tolerance: float = TOLERANCE,
    max_passes: int = 200,
) -> None:
    """Solve for each stage's costs in turn, each from the last answer, and call `visit(stage, classes, coefficients)`.

    A stage has a cost for each row, or for each row and class. No cost may fall, and 0 leaves a row out. `visit` gets
    the coefficients of the slice `classes`, then spare columns, valid only during the call. `scales(classes)` gives a
    factor on each feature in each class; the coefficients apply to the rows as they are.
    `bias` is the constant feature.
    As in scikit-learn, the hinge loss penalises the intercept and the logistic losses do not.
    """
    count = targets.shape[1]
    code = SIGMOID if loss == "logistic" and count == 1 else LOSSES[loss]
    size = count if code == SOFTMAX else _TILE

    def solve(start: int) -> None:
        classes = slice(start, min(start + size, count))
        tile = _Tile(rows, targets[:, classes], code, scales(classes) if scales else None, bias)
        for stage, costs in enumerate(stages):
            costs = costs[:, classes] if costs.ndim == 2 else costs[:, None]
            visit(stage, classes, tile.run(costs.astype(np.float32), tolerance, max_passes))

    map_threads(solve, range(0, count, size))


def fit_linear(
    rows: Matrix, targets: np.ndarray, cost: float, *, weights: np.ndarray | None = None, **options: Any
) -> np.ndarray:
    """Fit the coefficients for each column of the boolean `targets`."""
    result = np.empty((rows.width + 1, targets.shape[1]), np.float32)

    def keep(stage: int, classes: slice, coefficients: np.ndarray) -> None:
        result[:, classes] = coefficients[:, : classes.stop - classes.start]

    fit_path(rows, targets, [cost * (np.ones(len(rows)) if weights is None else weights)], keep, **options)
    return result
