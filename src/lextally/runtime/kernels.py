"""The decorators for compiled hot loops."""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from lextally.runtime.compiler import HelperCompiler, KernelCompiler, load_compiler
from lextally.runtime.kernel_cache import KernelCache
from lextally.runtime.notices import notice

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compile on first use: serial, free of the GIL, and cached on disk wherever a folder is writable."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    with suppress(OSError):  # With no source to compare, nothing is cached.
        compiled._cache = KernelCache(function)
    return cast(F, compiled)


def bare_kernel(function: F) -> F:
    """A kernel that makes no arrays. It compiles much sooner, and without reference counts its calls cost less."""
    return kernel(function, _nrt=False, pipeline_class=KernelCompiler)


def subroutine(function: F, **options: Any) -> F:
    """A function that only kernels call, and that makes no arrays."""
    options |= {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": HelperCompiler}
    return cast(F, register_jitable(**options)(function))


def inline(function: F) -> F:
    """A subroutine whose code always takes the place of the call."""
    return subroutine(function, forceinline=True)


@cache
def _announce() -> None:
    notice("Compiling for this machine. This happens once for each kind of job; later runs start at once.")


class _WhileCompiling(event.Listener):
    """Says so, and pauses the garbage collector, whose walks over the compiler's objects take a sixth of the time."""

    def __init__(self) -> None:
        self._paused_for: Any = None  # The outermost function. Numba compiles on one thread at a time.

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""  # A user's function from `exec` has none.
        if module.startswith("lextally."):
            _announce()
            if gc.isenabled():
                self._paused_for = started.data
                gc.disable()
            load_compiler()

    def on_end(self, ended: Any) -> None:
        if ended.data is self._paused_for:
            self._paused_for = None
            if not gc.get_freeze_count():  # Move the new objects to the oldest generation, which is seldom walked.
                gc.freeze()
                gc.unfreeze()
            gc.enable()


event.register("numba:compile", _WhileCompiling())
