"""The decorators for compiled hot loops."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from lextally.runtime.kernel_cache import KernelCache
from lextally.runtime.notices import status

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compile on first use: serial, free of the GIL, and cached on disk wherever a folder is writable."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    with suppress(OSError):  # With no source to compare, nothing is cached.
        compiled._cache = KernelCache(function)
    return cast(F, compiled)


def bare_kernel(function: F) -> F:
    """A kernel that makes no arrays. It needs no reference counts, so its calls cost less."""
    return kernel(function, _nrt=False)


def subroutine(function: F, **options: Any) -> F:
    """A function that only kernels call, and that makes no arrays."""
    options |= {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, register_jitable(**options)(function))


def inline(function: F) -> F:
    """A subroutine whose code always takes the place of the call."""
    return subroutine(function, forceinline=True)


@cache
def _announce() -> None:
    status("Compiling for this machine. This happens once for each kind of job; later runs start at once.")


@contextmanager
def _interrupts_kept() -> Iterator[None]:
    """Ctrl-C often lands in a callback from LLVM, where Python can only print and drop it. Raise it afterwards."""
    usual, interrupts = sys.unraisablehook, []

    def keep(dropped: "sys.UnraisableHookArgs") -> None:
        if isinstance(dropped.exc_value, KeyboardInterrupt | SystemExit):
            interrupts.append(dropped.exc_value)
        else:
            usual(dropped)

    sys.unraisablehook = keep
    try:
        yield
    finally:
        sys.unraisablehook = usual
        if interrupts:
            raise interrupts[0]


class _WhileCompiling(event.Listener):
    """Announces our compiling and keeps it interruptible.

    Numba reports every function in the process, a user's too, and compiles on one thread at a time.
    """

    def __init__(self) -> None:
        self._outermost: Any = None
        self._until_done = ExitStack()

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""  # A function from `exec` has none.
        if module.startswith("lextally.") and self._outermost is None:
            _announce()
            self._outermost = started.data
            self._until_done.enter_context(_interrupts_kept())

    def on_end(self, ended: Any) -> None:
        if ended.data is self._outermost:
            self._outermost = None
            self._until_done.close()


event.register("numba:compile", _WhileCompiling())
