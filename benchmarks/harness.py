"""Timing, peak memory and tables, shared by every benchmark section."""

import csv
import gzip
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lextally import __version__


@dataclass
class Table:
    title: str
    method: str
    header: Sequence[str]
    rows: list[Sequence[object]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
        return f"## {self.title}\n\n{self.method}\n\n{body}\n\nMeasured with lextally {__version__}.\n"


def timed(function: Callable[[], Any], repeats: int = 5, patience: float = 3.0) -> tuple[float, Any]:
    """The best wall time and the last result. Repeats stop once they have used `patience` seconds."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < patience):
        result = None  # Freeing the last result is not part of the job.
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def _status(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def with_peak_memory(function: Callable[[], Any]) -> tuple[int, Any]:
    """How far resident memory rose during the call, in bytes (Linux). Use it inside `isolated`."""
    Path("/proc/self/clear_refs").write_text("5")
    before = _status("VmRSS")
    result = function()
    return _status("VmHWM") - before, result


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a module-level function in a fresh process, so that one contender's heap cannot help or hurt another."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


# A child's peak memory starts at its parent's, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def command(*arguments: object, **options: Any) -> tuple[float, int]:
    """Wall time and peak resident bytes of a whole process."""
    watched = [sys.executable, "-c", _WATCHER, *map(str, arguments)]
    done = subprocess.run(watched, capture_output=True, text=True, errors="replace", check=False, **options)
    if done.returncode:
        raise RuntimeError(done.stderr[-3000:])
    wall, peak = done.stdout.split()
    return float(wall), int(peak)


def labelled(path: Path) -> tuple[list[str], list[str]]:
    """The `text` and `label` columns of a gzipped CSV, as Python lists."""
    csv.field_size_limit(2**30)
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def lines(path: Path) -> list[str]:
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
        return [line.rstrip("\n") for line in file]


def seconds(value: float) -> str:
    if value < 1e-3:
        return f"{value * 1e6:.0f} µs"
    if value >= 999.5:
        return f"{value:,.0f} s"
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def megabytes(value: float) -> str:
    return f"{value / 1e6:,.1f} MB" if value < 1e8 else f"{value / 1e6:,.0f} MB"


def ratio(peer: float, ours: float) -> str:
    return f"{peer / ours:,.1f}x" if peer < 100 * ours else f"{peer / ours:,.0f}x"
