"""Kernels of the linear learners. A feature's weights for all classes lie side by side, and move eight at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from lextally.runtime.kernels import element_address, inline, kernel, prefetch

LANES = 8
HINGE, SIGMOID, SOFTMAX = range(3)
# What a row keeps for each class: its cost, negative outside the class; its squared length; its dual variable.
COST, LENGTH, DUAL = range(3)

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ONE, _ZERO = np.float32(1), np.float32(0)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _LanesType("lanes")


def _address(context: Any, builder: Any, array_type: Any, args: Any) -> Any:
    return builder.bitcast(element_address(context, builder, array_type, *args[:2]), _VECTOR.as_pointer())


@intrinsic
def _load_lanes(typing_context: Any, data: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, data, args), align=4)

    return _lanes(data, types.int64), generate


@intrinsic
def _store_lanes(typing_context: Any, data: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, data, args), align=4)

    return types.void(data, types.int64, value), generate


@intrinsic
def _multiply_add(typing_context: Any, first: Any, second: Any, third: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def spread(value: Any) -> Any:
            single = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))

        function_type = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(function, [value if value.type == _VECTOR else spread(value) for value in args])

    return _lanes(*(kind if kind == _lanes else types.float32 for kind in (first, second, third))), generate


# Eight floats from `array.flat[index]` on, and `a * b + c`, in which a number stands for eight copies of itself.
_load: Callable[..., Any] = _load_lanes
_store: Callable[..., Any] = _store_lanes
_mad: Callable[..., Any] = _multiply_add


@inline
def _hinge_step(state: np.ndarray, row: int, scores: np.ndarray) -> float:
    """Each class's exact best dual variable under the squared hinge."""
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


@inline
def _logistic_step(state: np.ndarray, row: int, scores: np.ndarray, classes: int, jointly: bool) -> float:
    """Move the dual's probabilities towards the model's, as far as the local curvature guarantees a gain."""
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
        entropy += gap * gap / max(old, new, np.float32(1e-20))
        spread += gap * gap * stiffness
        if not jointly:
            gap /= _ONE + stiffness * max(min(np.float32(0.25), max(old, new), _ONE - min(old, new)), _ZERO)
        scores[lane] = gap * abs(cost)
    share = entropy / (entropy + spread) if jointly and entropy > 0 else _ONE
    for lane in range(len(scores)):
        scores[lane] = scores[lane] * share if lane < classes else _ZERO
    return error  # type: ignore[return-value]


@kernel
def sweep(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    loss: int,
    classes: int,
    bias: float,
    scales: np.ndarray,
    state: np.ndarray,
    table: np.ndarray,
    steps: np.ndarray,
    errors: np.ndarray,
) -> None:
    """One pass of dual coordinate ascent over the rows in `order`, noting how far each was from its optimum.

    `scales`, unless empty, is shaped like `table` and holds the square of a factor on each feature in each class.
    """
    width = len(steps)
    intercept = (len(table) - 1) * width
    for turn in range(len(order)):
        row, ahead = order[turn], order[min(turn + 2, len(order) - 1)]
        prefetch(indptr, order[min(turn + 4, len(order) - 1)])
        for line in range(0, 64, 16):
            prefetch(indices, indptr[ahead] + line)
            prefetch(values, indptr[ahead] + line)
            prefetch(state, ahead * 3 * width + line)
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for lane in range(0, width, LANES):
            even, odd = _load(table, intercept + lane), _mad(0, 0, 0)
            for entry in range(start, stop):  # Two sums in turn, so that neither waits for itself.
                even, odd = odd, _mad(values[entry], _load(table, indices[entry] * width + lane), even)
            _store(steps, lane, _mad(1, even, odd))
        if loss == HINGE:
            errors[row] = _hinge_step(state, row, steps)
        else:
            errors[row] = _logistic_step(state, row, steps, classes, loss == SOFTMAX)
        for lane in range(0, width, LANES):
            moved = False
            for offset in range(LANES):
                moved |= steps[np.uint64(lane + offset)] != 0
            if not moved:
                continue
            step, dual = _load(steps, lane), (row * 3 + DUAL) * width + lane
            _store(state, dual, _mad(1, step, _load(state, dual)))
            _store(table, intercept + lane, _mad(bias, step, _load(table, intercept + lane)))
            for entry in range(start, stop):
                at = indices[entry] * width + lane
                scaled = _mad(_load(scales, at), step, 0) if len(scales) else step
                _store(table, at, _mad(values[entry], scaled, _load(table, at)))


@kernel
def multiply(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, power: int, table: np.ndarray, out: np.ndarray
) -> None:
    """Add the rows, their values to the power 1 or 2, times a table. An empty table stands for a column of ones."""
    width = table.shape[1]
    safe = table.size - width - LANES  # Loads run past a row's end, which the table's last rows have no room for.
    for row in range(len(out)):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for lane in range(0, width, LANES):
            even, odd = _load(out, row * out.shape[1] + lane), _mad(0, 0, 0)
            for entry in range(start, stop):
                value, at = values[entry] * (values[entry] if power == 2 else _ONE), indices[entry] * width
                if at <= safe:
                    even, odd = odd, _mad(value, _load(table, at + lane), even)
                    continue
                _store(out, row * out.shape[1] + lane, even)
                for column in range(lane, min(lane + LANES, width)):
                    out[row, column] += value * (table[indices[entry], column] if len(table) else _ONE)
                even = _load(out, row * out.shape[1] + lane)
            _store(out, row * out.shape[1] + lane, _mad(1, even, odd))
