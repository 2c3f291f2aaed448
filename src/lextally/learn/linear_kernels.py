"""Kernels of the linear learners. A feature's coefficients for all classes lie side by side, and move as vectors.

A lane is one class's place in such a vector.
"""

from functools import partial
from typing import Any

import numpy as np

from lextally.runtime.intrinsics import load_lanes, multiply_add, prefetch, store_lanes, zero_lanes
from lextally.runtime.kernels import bare_kernel, inline, subroutine

HINGE, SIGMOID, SOFTMAX = range(3)
# A row keeps three numbers for each class: its cost (negative outside the class), squared length and dual variable.
COST, LENGTH, DUAL = range(3)

_ONE, _ZERO = np.float32(1), np.float32(0)
# A loop over the classes is vectorised only if its sums may be reordered.
_vectorised = partial(subroutine, forceinline=True, fastmath={"reassoc", "nsz", "nnan", "arcp"})


@_vectorised
def _hinge_step(state: np.ndarray, row: int, scores: np.ndarray) -> float:
    """Find each class's exact best dual variable under the squared hinge. `scores` become the steps to it."""
    error = _ZERO
    for lane in range(len(scores)):
        cost, dual = state[row, COST, lane], state[row, DUAL, lane]
        sign = _ONE if cost > 0 else -_ONE
        doubled = abs(cost + cost)
        curvature = state[row, LENGTH, lane] * doubled + _ONE
        best = dual + (doubled * (sign - scores[lane]) - dual) / curvature
        step = (best if best * sign > 0 else _ZERO) - dual
        scores[lane] = step
        error += abs(step) * curvature / max(doubled, np.float32(1e-30))
    return error  # type: ignore[return-value]


@_vectorised
def _logistic_step(
    state: np.ndarray, row: int, scores: np.ndarray, classes: int, jointly: bool, negligible: float
) -> float:
    """Move the dual's probabilities towards the model's, as far as the local curvature guarantees a gain.

    A probability that is only a `negligible` way off stays, so most rows that are right cost no update.
    """
    top, total = -np.float32(np.inf), _ZERO
    for lane in range(classes):
        top = max(top, scores[lane])
    for lane in range(classes):
        scores[lane] = np.exp(scores[lane] - top if jointly else -max(scores[lane], np.float32(-60)))
        total += scores[lane]
    error = entropy = spread = _ZERO
    for lane in range(classes):
        cost = state[row, COST, lane]
        new = scores[lane] / total if jointly else _ONE / (_ONE + scores[lane])
        old = np.float32(cost > 0) - state[row, DUAL, lane] / abs(cost)
        gap, stiffness = old - new, abs(cost) * state[row, LENGTH, lane]
        error += abs(gap)
        gap = gap if abs(gap) > negligible else _ZERO
        entropy += gap * gap / max(old, new, np.float32(1e-20))
        spread += gap * gap * stiffness
        if not jointly:
            gap /= _ONE + stiffness * max(min(np.float32(0.25), max(old, new), _ONE - min(old, new)), _ZERO)
        scores[lane] = gap * abs(cost)
    share = entropy / (entropy + spread) if jointly and entropy > 0 else _ONE
    for lane in range(len(scores)):
        scores[lane] = scores[lane] * share if lane < classes else _ZERO
    return error  # type: ignore[return-value]


@inline
def _measure(values: np.ndarray, start: Any, stop: Any, bias: float, state: np.ndarray, row: int) -> None:
    """Note the row's squared length, which is the same for every class."""
    length = np.float32(bias)
    for entry in range(start, stop):
        length += values[entry] * values[entry]
    for lane in range(state.shape[2]):
        state[row, LENGTH, lane] = length


@inline
def _measure_scaled(
    indices: np.ndarray,
    values: np.ndarray,
    start: Any,
    stop: Any,
    bias: float,
    scales: np.ndarray,
    lanes: tuple[int, ...],
    state: np.ndarray,
    row: int,
) -> None:
    """Note the row's squared length under each class's own `scales`."""
    width, zero = state.shape[2], zero_lanes(lanes)
    for lane in range(0, width, len(lanes)):
        lengths = multiply_add(0, zero, bias)
        for entry in range(start, stop):
            scale = load_lanes(scales, indices[entry] * width + lane, zero)
            lengths = multiply_add(values[entry] * values[entry], scale, lengths)
        store_lanes(state, (row * 3 + LENGTH) * width + lane, lengths)


@inline
def _add_lanes(data: np.ndarray, index: int, factor: Any, vector: Any) -> None:
    store_lanes(data, index, multiply_add(factor, vector, load_lanes(data, index, vector)))


@bare_kernel
def dual_ascent_pass(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    lanes: tuple[int, ...],
    loss: int,
    classes: int,
    bias: float,
    scales: np.ndarray,
    state: np.ndarray,
    coefficients: np.ndarray,
    steps: np.ndarray,
    errors: np.ndarray,
    negligible: float,
) -> None:
    """Make one pass of dual coordinate ascent over the rows in `order`, noting how far each was from its optimum.

    Only the length of the tuple `lanes` matters: it is part of the type, and so fixes that of the vectors.
    `scales`, unless empty, is shaped like `coefficients`, and holds the square of a factor on each of them.
    """
    width, zero = len(steps), zero_lanes(lanes)
    intercept = (len(coefficients) - 1) * width
    for turn in range(len(order)):
        row, ahead = order[turn], order[min(turn + 2, len(order) - 1)]
        prefetch(indptr, order[min(turn + 4, len(order) - 1)])
        for entry_ahead in range(indptr[ahead], min(indptr[ahead + 1], indptr[ahead] + 512), 16):
            prefetch(indices, entry_ahead)
            prefetch(values, entry_ahead)
        for line in range(0, 64, 16):
            prefetch(state, ahead * 3 * width + line)
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        if state[row, LENGTH, 0] == 0:  # A row is measured at its first visit, which then finds it in the cache.
            if len(scales):
                _measure_scaled(indices, values, start, stop, bias, scales, lanes, state, row)
            else:
                _measure(values, start, stop, bias, state, row)
        for lane in range(0, width, len(lanes)):
            even, odd = load_lanes(coefficients, intercept + lane, zero), zero
            for entry in range(start, stop):  # Two sums take turns, so that no addition waits for the one before.
                at = indices[entry] * width + lane
                even, odd = odd, multiply_add(values[entry], load_lanes(coefficients, at, zero), even)
            store_lanes(steps, lane, multiply_add(1, even, odd))
        if loss == HINGE:
            errors[row] = _hinge_step(state, row, steps)
        else:
            errors[row] = _logistic_step(state, row, steps, classes, loss == SOFTMAX, negligible)
        for lane in range(0, width, len(lanes)):
            moved = False
            for offset in range(len(lanes)):
                moved |= steps[np.uint64(lane + offset)] != 0
            if not moved:
                continue
            step = load_lanes(steps, lane, zero)
            _add_lanes(state, (row * 3 + DUAL) * width + lane, _ONE, step)
            _add_lanes(coefficients, intercept + lane, np.float32(bias), step)
            for entry in range(start, stop):
                at = indices[entry] * width + lane
                scaled = multiply_add(load_lanes(scales, at, zero), step, 0) if len(scales) else step
                _add_lanes(coefficients, at, values[entry], scaled)
