"""Notices and progress. The library logs notices; the command line also draws the progress.

A `notice` is also kept in the `warnings` of the result that is being made. A `status` is only logged.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]

logger = logging.getLogger("lextally")
_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)
# Each enclosing `keeping_warnings` block has a list here, and the innermost comes last.
kept_warnings: ContextVar[tuple[list[str], ...]] = ContextVar("warnings", default=())


def notice(message: str) -> None:
    """Warn of something that bears on the result, such as input that was left out or a figure that is flattered."""
    for warnings in kept_warnings.get():
        if message not in warnings:
            warnings.append(message)
    status(message)


def status(message: str) -> None:
    """Say what the program is doing, which a later reader of the result has no need to know."""
    if (collected := _collected.get()) is None:
        logger.warning(message)
    else:
        collected.append(message)


@contextmanager
def keeping_warnings() -> Iterator[list[str]]:
    """Inside the block, each different notice is added to the list as well as logged, from a pool's threads too."""
    warnings: list[str] = []
    token = kept_warnings.set((*kept_warnings.get(), warnings))
    try:
        yield warnings
    finally:
        kept_warnings.reset(token)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """Inside the block, this thread's messages go to the list, and not to the log or to an outer result."""
    collected: list[str] = []
    token, kept = _collected.set(collected), kept_warnings.set(())
    try:
        yield collected
    finally:
        kept_warnings.reset(kept)
        _collected.reset(token)


@contextmanager
def _silent(description: str, total: float | None) -> Iterator[Advance]:
    yield lambda amount: None


draw_progress: Callable[[str, float | None], AbstractContextManager[Advance]] = _silent


def progress(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Mark long work: `with progress("Counting", n) as advance: ...; advance(1)`."""
    return draw_progress(description, total)
