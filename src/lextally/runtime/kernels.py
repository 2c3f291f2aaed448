"""The decorators for compiled hot loops."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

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
    """A kernel that makes no arrays. Without reference counts it compiles sooner, and calls and loops cost less."""
    return kernel(function, _nrt=False)


def inline(function: F) -> F:
    """A helper that becomes part of each kernel that calls it."""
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
