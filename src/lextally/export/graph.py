"""Write an ONNX graph as if it were NumPy. Each operation on a `Value` adds a node to its `Graph`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from lextally.runtime.errors import import_extra

onnx = import_extra("onnx", "onnx")

_OPSET, _IR_VERSION = 20, 9  # Nothing newer is needed, so runtimes from 2024 on will do.
_SMALL = 256  # An array of up to this many items is not worth packing.
_END = np.iinfo(np.int64).max


def _type(dtype: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _operator(name: str, dtype: Any = None, *, swapped: bool = False, **attributes: Any) -> Callable[..., "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        operands = [self, self.like(other)]
        kind = name.removeprefix("Bitwise") if self.dtype == bool else name
        return self.graph.op(kind, *(operands[::-1] if swapped else operands), dtype=dtype, **attributes)

    return apply


def _reduction(name: str) -> Callable[..., "Value"]:
    def apply(self: "Value", axis: int | None = None, keepdims: bool = False) -> "Value":
        return self.graph.op(name, self, *([] if axis is None else [[axis]]), keepdims=int(keepdims))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """An array that the graph computes. Unlike in NumPy, types are never promoted, and `//` rounds towards zero."""

    graph: "Graph"
    name: str
    dtype: np.dtype

    __array_ufunc__ = None  # An array on the left of an operator then leaves the work to this class.
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __truediv__ = __floordiv__ = _operator("Div")
    __rtruediv__ = _operator("Div", swapped=True)
    __mod__, __matmul__ = _operator("Mod"), _operator("MatMul")
    __and__, __or__, __xor__ = _operator("BitwiseAnd"), _operator("BitwiseOr"), _operator("BitwiseXor")
    __rshift__ = _operator("BitShift", direction="RIGHT")
    __lt__, __le__ = _operator("Less", bool), _operator("LessOrEqual", bool)
    __gt__, __ge__ = _operator("Greater", bool), _operator("GreaterOrEqual", bool)
    __eq__ = _operator("Equal", bool)  # type: ignore[assignment]
    sum, max, mean, norm = map(_reduction, ("ReduceSum", "ReduceMax", "ReduceMean", "ReduceL2"))

    def __ne__(self, other: Any) -> "Value":  # type: ignore[override]
        return ~(self == other)

    def __invert__(self) -> "Value":
        return self.graph.op("Not", self)

    def __neg__(self) -> "Value":
        return self.graph.op("Neg", self)

    def __bool__(self) -> bool:
        raise TypeError("A value is not known until the graph runs. Use `where` or `Graph.branch`.")

    def __getitem__(self, index: Any) -> "Value":
        """Index one axis by a slice, positions, a mask or None. Any axes before it are given as `:`."""
        axis, index = (len(index) - 1, index[-1]) if isinstance(index, tuple) else (0, index)
        if index is None:
            return self.graph.op("Unsqueeze", self, [axis])
        if isinstance(index, slice):
            bounds = (0 if index.start is None else index.start, _END if index.stop is None else index.stop)
            vectors = [bound.reshape(1) if isinstance(bound, Value) else [bound] for bound in bounds]
            if index.step == -1:
                return self.graph.op("Slice", self, [-1], [-_END], [axis], [-1])
            return self.graph.op("Slice", self, *vectors, [axis])
        is_mask = isinstance(index, Value) and index.dtype == bool
        return self.graph.op("Compress" if is_mask else "Gather", self, index, axis=axis)

    def take(self, positions: "Value") -> "Value":
        """Index a vector by a vector of positions. If there are many, this is several times as fast as `[]`."""
        return self.graph.op("GatherElements", self, positions)

    def like(self, other: Any) -> "Value":
        """Make a constant of this value's type, unless `other` is a value already."""
        return other if isinstance(other, Value) else self.graph.constant(np.asarray(other, self.dtype))

    @property
    def size(self) -> "Value":
        return self.graph.op("Size", self, dtype=np.int64)

    def astype(self, dtype: Any) -> "Value":
        return self if self.dtype == dtype else self.graph.op("Cast", self, dtype=dtype, to=_type(dtype))

    def reshape(self, *shape: int) -> "Value":
        return self.graph.op("Reshape", self, shape)

    def cumsum(self) -> "Value":
        return self.graph.op("CumSum", self.astype(np.int64) if self.dtype == bool else self, 0)

    def any(self) -> "Value":
        return self.astype(np.int32).sum() > 0

    def argmax(self, axis: int = 0) -> "Value":
        return self.graph.op("ArgMax", self, dtype=np.int64, axis=axis, keepdims=0)

    def nonzero(self) -> "Value":
        """Find the positions at which a vector is true."""
        return self.graph.op("NonZero", self, dtype=np.int64).reshape(-1)

    def shifted(self, by: int, fill: Any = 0) -> "Value":
        """Move a vector's items `by` places later, so that `shifted(1)` gives each item's predecessor."""
        filler = [fill] * abs(by)
        return concatenate([filler, self])[:-by] if by > 0 else concatenate([self, filler])[-by:]


@dataclass
class _Scope:
    """The main graph, or the body of a branch or a loop."""

    nodes: list[Any] = field(default_factory=list)
    constants: dict[bytes, Any] = field(default_factory=dict)


class Graph:
    def __init__(self) -> None:
        self._scopes = [_Scope()]
        names = (f"_{number:x}" for number in count())
        self._names = (name for name in names if all(name != column.name for column in self.inputs))
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def _value(self, dtype: Any) -> Value:
        return Value(self, next(self._names), np.dtype(dtype))

    def input(self, name: str) -> Value:
        """Add an input of bytes."""
        self.inputs.append(onnx.helper.make_tensor_value_info(name, _type(np.uint8), [None]))
        return Value(self, name, np.dtype(np.uint8))

    def output(self, name: str, value: Value, shape: Sequence[int | str | None]) -> None:
        self._scopes[0].nodes.append(onnx.helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(onnx.helper.make_tensor_value_info(name, _type(value.dtype), shape))

    def constant(self, data: Any) -> Value:
        """Store an array in as few bytes as loses nothing. A runtime unpacks it once, as it loads the file."""
        array = np.asarray(data)
        if array.size > _SMALL and array.dtype.kind in "iu":
            for narrow in (np.uint8, np.int8, np.uint16, np.int16, np.int32):
                if np.dtype(narrow).itemsize < array.itemsize and np.array_equal(array.astype(narrow), array):
                    return self._stored(array.astype(narrow)).astype(array.dtype)
        if array.size > _SMALL and array.dtype.kind == "f" and array.ndim == 1:
            distinct, codes = np.unique(array, return_inverse=True)
            if len(distinct) < min(array.size // 4, 1 << 16):
                return self._stored(distinct)[self.constant(codes.astype(np.int32))]
        return self._stored(array.astype(object) if array.dtype.kind == "U" else array)

    def _stored(self, array: np.ndarray) -> Value:
        tensor = onnx.numpy_helper.from_array(array)
        tensor = self._scopes[-1].constants.setdefault(tensor.SerializeToString(), tensor)  # Equal arrays are shared.
        tensor.name = tensor.name or next(self._names)
        return Value(self, tensor.name, array.dtype)

    def op(self, kind: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> Any:
        """Add any operator. Its result has the first input's type, or `dtype`. A tuple of types gives a list."""
        values = [item if isinstance(item, Value) else self.constant(item) for item in inputs]
        dtypes = dtype if isinstance(dtype, tuple) else [values[0].dtype if dtype is None else dtype]
        results = [self._value(each) for each in dtypes]
        names = [value.name for value in values], [result.name for result in results]
        self._scopes[-1].nodes.append(onnx.helper.make_node(kind, *names, **attributes))
        return results if isinstance(dtype, tuple) else results[0]

    def _body(self, function: Callable[..., Sequence[Value]], inputs: Sequence[Value] = ()) -> tuple[Any, tuple]:
        """Record what a function does as a graph of its own, and give that with the types of its results."""
        self._scopes.append(scope := _Scope())
        results = [self.op("Identity", result) for result in function(*inputs)]
        self._scopes.pop()
        ends = [
            [onnx.helper.make_tensor_value_info(value.name, _type(value.dtype), None) for value in values]
            for values in (inputs, results)
        ]
        body = onnx.helper.make_graph(scope.nodes, next(self._names), *ends, scope.constants.values())
        return body, tuple(result.dtype for result in results)

    def branch(
        self, condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
    ) -> list[Value]:
        """Run only one of two functions, and give its results."""
        (first, dtypes), (second, _) = self._body(then), self._body(otherwise)
        return self.op("If", condition, dtype=dtypes, then_branch=first, else_branch=second)

    def loop(self, times: Value, step: Callable[..., Sequence[Value]], *state: Value) -> list[Value]:
        """Repeat `step(number, *state)`, which gives the next state and then any results to stack."""
        inputs = [self._value(dtype) for dtype in (np.int64, bool, *(value.dtype for value in state))]
        body, dtypes = self._body(lambda number, going, *rest: [going, *step(number, *rest)], inputs)
        for scalar in body.input[:2]:
            scalar.type.tensor_type.shape.SetInParent()
        return self.op("Loop", times, True, *state, dtype=dtypes[1:], body=body)

    def to_bytes(self, metadata: dict[str, str]) -> bytes:
        (scope,) = self._scopes
        graph = onnx.helper.make_graph(scope.nodes, "lextally", self.inputs, self.outputs, scope.constants.values())
        operators = [onnx.helper.make_opsetid("", _OPSET)]
        model = onnx.helper.make_model(graph, opset_imports=operators, ir_version=_IR_VERSION, producer_name="lextally")
        onnx.helper.set_model_props(model, metadata)
        return model.SerializeToString()


def _alike(*items: Any) -> list[Value]:
    """Give plain numbers and arrays the type of the first value among them."""
    first = next(item for item in items if isinstance(item, Value))
    return [first.like(item) for item in items]


def _function(name: str) -> Callable[..., Value]:
    def apply(*items: Any) -> Value:
        values = _alike(*items)
        return values[0].graph.op(name, *values)

    return apply


maximum, minimum, log, exp = map(_function, ("Max", "Min", "Log", "Exp"))


def where(condition: Value, chosen: Any, other: Any) -> Value:
    values = _alike(chosen, other)
    return condition.graph.op("Where", condition, *values, dtype=values[0].dtype)


def concatenate(parts: Sequence[Any], axis: int = 0) -> Value:
    values = _alike(*parts)
    return values[0].graph.op("Concat", *values, axis=axis)


def columns(*vectors: Value) -> Value:
    """Set vectors side by side."""
    return concatenate([vector[:, None] for vector in vectors], axis=1)


def arange(stop: Value) -> Value:
    return stop.graph.op("Range", 0, stop, 1)


def full(size: Value, fill: Any) -> Value:
    return size.graph.op("Expand", fill, size.reshape(1))


def scatter_add(target: Value, positions: Value, amounts: Value) -> Value:
    """Add amounts to a copy of a vector, as `np.add.at` does."""
    return target.graph.op("ScatterElements", target, positions, amounts, reduction="add")


def spans(starts: Value, lengths: Value) -> tuple[Value, Value]:
    """List the positions in each span, end to end, and the number of the span that each belongs to."""
    ends, total = lengths.cumsum(), lengths.sum()
    owners = scatter_add(full(total + 1, 0), ends, full(ends.size, 1)).cumsum()[:-1]
    return arange(total) + (starts + lengths - ends).take(owners), owners


def latest(values: Value, marked: Value) -> Value:
    """Give each item the value at the last marked position up to its own, or else 0."""
    return concatenate([[0], values[marked]]).take(marked.cumsum())
