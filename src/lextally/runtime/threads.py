"""One way to spread work over cores. Results come back in order, so they never depend on the thread count."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from threading import Event
from typing import TypeVar

import proclimits

from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import kept_warnings

T = TypeVar("T")
R = TypeVar("R")


def _cores() -> int:
    """Count the cores that this process may run on, within its container's quota."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(visible, math.ceil(proclimits.get_cpu_limit() or visible))


_CORES = _cores()
_limit: ContextVar[int] = ContextVar("threads", default=_CORES)
# Each pool above this thread has an event, which is set once nobody waits for its results.
_abandoned: ContextVar[tuple[Event, ...]] = ContextVar("abandoned", default=())


def thread_count() -> int:
    return _limit.get()


@contextmanager
def use_threads(threads: int | None) -> Iterator[None]:
    """Cap the threads that work inside the block may use. None keeps the present cap, at first every core."""
    if threads is not None and threads < 1:
        raise InputError(f"{option('threads')} must be at least 1, not {threads}.")
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def abandon_when(stopped: Event) -> None:
    """Let this event end the long tasks of the present thread, and of the pools that it starts."""
    _abandoned.set((*_abandoned.get(), stopped))


def stop_if_abandoned() -> None:
    """End this thread's task if its caller has failed or been interrupted. Long loops call it on each turn."""
    for abandoned in _abandoned.get():
        if abandoned.is_set():
            raise CancelledError


@contextmanager
def thread_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose threads share out the cap, instead of multiplying it. Ctrl-C does not wait for their tasks."""
    abandoned, above, share = Event(), _abandoned.get(), max(thread_count() // workers, 1)
    warnings = kept_warnings.get()

    def start_thread() -> None:
        _limit.set(share)
        kept_warnings.set(warnings)
        _abandoned.set((*above, abandoned))

    pool = ThreadPoolExecutor(workers, initializer=start_thread)
    interrupted = False
    try:
        yield pool
    except (KeyboardInterrupt, SystemExit, GeneratorExit):  # An interrupted caller closes our generator.
        interrupted = True
        raise
    finally:
        abandoned.set()
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def map_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]` on a pool."""
    stop_if_abandoned()
    tasks = list(items)
    workers = min(thread_count(), len(tasks))
    if workers <= 1:
        return [function(task) for task in tasks]
    with thread_pool(workers) as pool:
        return list(pool.map(function, tasks))


def spans(length: int, smallest: int) -> list[slice]:
    """Split `range(length)` into one slice per thread, or fewer if a slice would be too small to pay for one."""
    parts = min(thread_count(), length // max(smallest, 1))
    if parts <= 1:
        return [slice(0, length)]
    return [slice(start, stop) for start, stop in pairwise(length * part // parts for part in range(parts + 1))]
