"""The memory budget of a job."""

import proclimits

from lextally.runtime.errors import InputError, option
from lextally.runtime.sizes import format_size, parse_size

_SMALLEST = 10**6


def _free() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    limited = proclimits.get_memory_budget()  # Inside a container, the system reports the host's memory.
    return free if limited is None else min(free, limited.available)


def memory_budget(memory: str | int | None) -> int:
    """Bytes that a job's data may take: what the user set, or most of what is free."""
    if memory is None:
        return _free() * 3 // 4
    budget = parse_size(memory)
    if budget < _SMALLEST:
        raise InputError(
            f"{option('memory', memory)} is only {format_size(budget)}. Give it a unit, as in 500MB or 4GB."
        )
    return budget


def check_fits(needed: float, budget: int, work: str, remedy: str) -> None:
    """Refuse work that cannot fit, before it starts. `remedy` completes "Raise memory, or ..."."""
    if needed > budget:
        raise InputError(
            f"{work} needs about {format_size(needed)}, and the memory budget is {format_size(budget)}. "
            f"Raise {option('memory')}, or {remedy}."
        )
