"""One way to spread work over cores. Results come back in order, so they never depend on the thread count."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import TypeVar

from lextally.runtime.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_limit: ContextVar[int] = ContextVar("threads", default=_CORES)


def thread_count() -> int:
    return _limit.get()


@contextmanager
def use_threads(threads: int | None) -> Iterator[None]:
    """Cap the threads that work inside the block may use. None keeps the present cap, at first every core."""
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}.")
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def map_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]` on a pool. Nested calls share out the cap instead of multiplying it."""
    tasks = list(items)
    workers = min(thread_count(), len(tasks))
    if workers <= 1:
        return [function(task) for task in tasks]
    pool = ThreadPoolExecutor(workers, initializer=_limit.set, initargs=(thread_count() // workers,))
    try:
        return list(pool.map(function, tasks))
    finally:
        pool.shutdown(cancel_futures=True)


def spans(length: int, smallest: int) -> list[slice]:
    """Cut `range(length)` into one slice per thread, or fewer when a slice would be too small to pay for its thread."""
    parts = min(thread_count(), length // max(smallest, 1))
    if parts <= 1:
        return [slice(0, length)]
    return [slice(start, stop) for start, stop in pairwise(length * part // parts for part in range(parts + 1))]
