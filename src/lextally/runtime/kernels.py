"""The decorator for compiled hot loops, and the few machine instructions that Numba does not expose."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numba.extending
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from lextally.runtime.notices import notice

F = TypeVar("F", bound=Callable[..., Any])

# Numba's own annotation keeps the typing context among the arguments, which callers never pass.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic


class _QuickCache(FunctionCache):
    """Loads machine code without first importing the whole compiler, which would add half a second to each command."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):
            try:
                return self._load_overload(sig, target_context)
            except (ImportError, AttributeError):  # An earlier version left it, and it names a class that has moved.
                self.flush()


def kernel(function: F, **options: Any) -> F:
    """Compile on first use: serial, free of the GIL, and cached on disk wherever a folder is writable."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):
        compiled._cache = _QuickCache(function)
    return cast(F, compiled)


def bare_kernel(function: F) -> F:
    """A kernel that makes no arrays. Without reference counts it compiles sooner, and calls and loops cost less."""
    return kernel(function, _nrt=False)


def inline(function: F) -> F:
    """A helper for kernels in the same file; the disk cache would miss an edit to a helper in another."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


@cache
def _announce() -> None:
    notice("Compiling for this machine. This happens once for each kind of job; later runs start at once.")


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("lextally."):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def element_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """LLVM pointer to `array.flat[index]`, for intrinsics."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def load_eight(typing_context: Any, data: Any, index: Any) -> Any:
    """The eight bytes from `data[index]` on, as one little-endian uint64. Never bounds-checked: pad the array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = element_address(context, builder, data, *args)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def copy_bytes(typing_context: Any, source: Any, start: Any, size: Any, target: Any, at: Any) -> Any:
    """`target[at : at + size] = source[start : start + size]`, but quick to compile. Never bounds-checked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        origin = element_address(context, builder, source, *args[:2])
        cgutils.raw_memcpy(builder, element_address(context, builder, target, *args[3:]), origin, args[2], 1)

    return types.void(source, types.int64, types.int64, target, types.int64), generate


@intrinsic
def prefetch(typing_context: Any, data: Any, index: Any) -> Any:
    """Start fetching `data.flat[index]` into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        byte_pointer, integer = ir.IntType(8).as_pointer(), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [byte_pointer, integer, integer, integer])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], function_type)
        address = builder.bitcast(element_address(context, builder, data, *args), byte_pointer)
        builder.call(function, [address, integer(0), integer(3), integer(1)])

    return types.void(data, types.int64), generate
