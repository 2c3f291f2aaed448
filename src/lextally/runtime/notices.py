"""Notices and progress. The library logs notices; the command line also draws the progress."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[float], None]

logger = logging.getLogger("lextally")


def notice(message: str) -> None:
    """Tell the user about a choice made for them, or about input that was left out."""
    logger.warning(message)


@contextmanager
def _silent(description: str, total: float | None) -> Iterator[Advance]:
    yield lambda amount: None


draw_progress: Callable[[str, float | None], AbstractContextManager[Advance]] = _silent


def progress(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Mark long work: `with progress("Counting", n) as advance: ...; advance(1)`."""
    return draw_progress(description, total)
