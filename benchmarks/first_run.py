"""A command's first run beside its later ones, and what it costs to start predicting or serving."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

import psutil

from benchmarks.harness import Table, command, megabytes, ratio, seconds
from lextally.samples import FOLDER

LEXTALLY = [sys.executable, "-m", "lextally"]
COMMANDS = {
    "train_classifier": ["train", "classifier", FOLDER / "tickets.csv", "-o", "classifier.lxt"],
    "train_relevance": ["train", "relevance", FOLDER / "ratings.csv", "-o", "relevance.lxt"],
    "train_nextword": ["train", "nextword", FOLDER / "messages.txt", "-o", "nextword.lxt"],
    "explore": ["explore", FOLDER / "tickets.csv"],
    "suggest": ["suggest", "nextword.lxt", "thanks for the "],
    "predict classifier": ["predict", "classifier.lxt", FOLDER / "new_tickets.csv"],
    "predict relevance": ["predict", "relevance.lxt", FOLDER / "results_a.csv"],
    "demo": ["demo"],
}


def _first_runs(folder: Path) -> Table:
    rows = []
    for job, arguments in COMMANDS.items():
        settings = os.environ | {"NUMBA_CACHE_DIR": str(folder / job), "TMPDIR": str(folder)}
        first, _ = command(*LEXTALLY, *arguments, cwd=folder, env=settings)
        later, memory = min(command(*LEXTALLY, *arguments, cwd=folder, env=settings) for _ in range(2))
        rows.append([job.replace("_", " "), seconds(first), seconds(later), ratio(first, later), megabytes(memory)])
    method = (
        "Whole processes, on the bundled samples, so a later run is nearly all start-up. Each first run starts from an "
        "empty cache of its own. A later run is the better of two."
    )
    return Table("The first run", method, ["command", "first run", "later run", "ratio", "later peak memory"], rows)


def _serve(model: Path) -> tuple[float, int]:
    """The time until the first answer, and the resident memory then."""
    start = time.perf_counter()
    with subprocess.Popen([*LEXTALLY, "serve", model, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            urlopen(f"{url.rstrip('/')}/api/models").close()
            return time.perf_counter() - start, psutil.Process(server.pid).memory_info().rss
        finally:
            server.terminate()


def _serving(folder: Path) -> Table:
    rows = []
    for kind in ("classifier", "relevance", "nextword"):
        ready, memory = min(_serve(folder / f"{kind}.lxt") for _ in range(2))
        rows.append([kind, seconds(ready), megabytes(memory)])
    method = "`serve` with one model from the samples, and its kernels already compiled; the better of two."
    return Table("Starting a server", method, ["model", "until the first answer", "resident memory"], rows)


def run(data: Path) -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        return [_first_runs(Path(folder)), _serving(Path(folder))]
