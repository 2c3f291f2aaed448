"""Refusing to hang in a forked process.

Polars and OpenMP each keep a pool of threads. A fork copies the pools without their threads, so the child's first call
waits for ever. Work that needs neither, such as classifying a list of texts or suggesting a word, runs there as usual.
"""

import os

_first_process: int | None = None


def check_not_forked() -> None:
    """Call it on the way into Polars: where a file is read, and where a column is made."""
    global _first_process
    if _first_process is None:
        _first_process = os.getpid()
    elif _first_process != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had used lextally's tables, and would hang. Start processes with "
            'multiprocessing.get_context("spawn"), or use threads: lextally already uses every core.'
        )
