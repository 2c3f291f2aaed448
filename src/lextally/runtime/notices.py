"""Notices and progress. The library logs notices; the command line also draws the progress."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]

logger = logging.getLogger("lextally")
_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notice(message: str) -> None:
    """Tell the user about a choice made for them, or about input that was left out."""
    if (collected := _collected.get()) is None:
        logger.warning(message)
    else:
        collected.append(message)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """Inside the block, this thread's notices go to the list and not to the log."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


@contextmanager
def _silent(description: str, total: float | None) -> Iterator[Advance]:
    yield lambda amount: None


draw_progress: Callable[[str, float | None], AbstractContextManager[Advance]] = _silent


def progress(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Mark long work: `with progress("Counting", n) as advance: ...; advance(1)`."""
    return draw_progress(description, total)
