"""The few machine instructions that kernels need and Numba does not expose, as LLVM intrinsics.

Each can be called only from a kernel. None is bounds-checked, even under NUMBA_BOUNDSCHECK. Below its first line, each
is LLVM's plumbing: it returns its signature, and a function that emits its instructions.
"""

from collections.abc import Callable
from typing import Any

import numba.extending
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe import numbers

# Numba's own annotations keep the typing context among the arguments, which callers never pass.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic
trailing_zeros: Any = numbers.trailing_zeros


class _Lanes(types.Type):
    """Numba's type for a vector of so many float32 values, which it then keeps in a register."""

    def __init__(self, count: int) -> None:
        super().__init__(f"{count} lanes")
        self.vector = ir.VectorType(ir.FloatType(), count)


@numba.extending.register_model(_Lanes)
class _LanesModel(numba.extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointee: Any) -> Any:
    """A pointer of the given type to `array.flat[index]`."""
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(element, pointee.as_pointer())


@_intrinsic
def load_eight(typing_context: Any, data: Any, index: Any) -> Any:
    """The eight bytes from `data[index]` on, as one little-endian uint64. Pad the array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, data, args[0], args[1], ir.IntType(64)), align=1)

    return types.uint64(data, types.int64), generate


@_intrinsic
def copy_bytes(typing_context: Any, source: Any, start: Any, size: Any, target: Any, at: Any) -> Any:
    """`target[at : at + size] = source[start : start + size]`, but quick to compile."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        origin = _address(context, builder, source, args[0], args[1], ir.IntType(8))
        destination = _address(context, builder, target, args[3], args[4], ir.IntType(8))
        cgutils.raw_memcpy(builder, destination, origin, args[2], 1)

    return types.void(source, types.int64, types.int64, target, types.int64), generate


@_intrinsic
def equal_bytes(typing_context: Any, data: Any, index: Any, value: Any) -> Any:
    """A bit for each of the 64 bytes from `data[index]` on that equals `value`, which must be a constant."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        loaded = builder.load(_address(context, builder, data, args[0], args[1], vector), align=1)
        equal = builder.icmp_unsigned("==", loaded, vector([value.literal_value] * 64))
        return builder.bitcast(equal, ir.IntType(64))

    return (types.int64(data, types.int64, value), generate) if isinstance(value, types.IntegerLiteral) else None


@_intrinsic
def prefetch(typing_context: Any, data: Any, index: Any) -> Any:
    """Start fetching `data.flat[index]` into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        byte, integer = ir.IntType(8), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), integer, integer, integer])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte.as_pointer()], function_type)
        to_read, keep_in_every_cache, as_data = integer(0), integer(3), integer(1)
        address = _address(context, builder, data, args[0], args[1], byte)
        builder.call(function, [address, to_read, keep_in_every_cache, as_data])

    return types.void(data, types.int64), generate


@_intrinsic
def zero_lanes(typing_context: Any, lanes: Any) -> Any:
    """A vector of zeros as long as the tuple `lanes`. A kernel is compiled for each length of tuple that it gets."""
    kind = _Lanes(len(lanes))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return kind.vector(None)

    return kind(lanes), generate


@_intrinsic
def load_lanes(typing_context: Any, data: Any, index: Any, like: Any) -> Any:
    """The float32 values from `data.flat[index]` on, as a vector as long as the vector `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, data, args[0], args[1], like.vector), align=4)

    return like(data, types.int64, like), generate


@_intrinsic
def store_lanes(typing_context: Any, data: Any, index: Any, vector: Any) -> Any:
    """Write a vector from `data.flat[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, data, args[0], args[1], vector.vector), align=4)

    return types.void(data, types.int64, vector), generate


@_intrinsic
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """The vector `a * b + c`, where `b` is a vector. A number stands for a vector of copies of itself."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = b.vector

        def broadcast(value: Any) -> Any:
            single = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), vector.count)(None))

        function_type = ir.FunctionType(vector, [vector] * 3)
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fmuladd.v{vector.count}f32")
        return builder.call(function, [value if value.type == vector else broadcast(value) for value in args])

    return b(*(kind if kind == b else types.float32 for kind in (a, b, c))), generate
