"""How long learning from a pool takes, how that grows with the pool, and SetFit beside it if $SETFIT_PYTHON has it."""

import json
import os
import subprocess
import time
from pathlib import Path
from tempfile import gettempdir

import numpy as np

import lextally as lt
from benchmarks.harness import Table, isolated, megabytes, ratio, seconds, timed, with_peak_memory
from benchmarks.label import BATCH, some_of_each, split, with_pool
from benchmarks.memo import Memo

POOLS = (10_000, 30_000, 100_000)
ANSWERS = 616


def setfit(python: str, *data: list[str]) -> tuple[float, float]:
    """Seconds to fit, and test accuracy."""
    script = [python, "-P", Path(__file__).with_name("setfit_peer.py")]
    done = subprocess.run(
        script, input=json.dumps(data), stdout=subprocess.PIPE, text=True, check=True, cwd=gettempdir()
    )
    elapsed, accuracy = done.stdout.split()[-2:]
    return float(elapsed), float(accuracy)


def fitting(data: Path) -> Table:
    texts, labels, test, truth = split(data, "banking77")
    encoder, given = Memo("banking77"), some_of_each(labels, 8, seed=0)
    encoding, _ = timed(lambda: encoder(texts), repeats=1)
    ours, model = timed(lambda: with_pool(texts, labels, given, encoder, seed=0), patience=10)
    rows = [["lextally", seconds(ours), f"{model.score(test, truth):.1%}", ""]]
    if python := os.environ.get("SETFIT_PYTHON"):
        theirs, accuracy = setfit(python, [texts[row] for row in given], [labels[row] for row in given], test, truth)
        rows.append(["SetFit", seconds(theirs), f"{accuracy:.1%}", ratio(theirs, ours)])
    method = (
        f"banking77 with 8 labels to a class and the MiniLM encoder, after the {seconds(encoding)} that encoding the "
        "pool took. lextally's fit includes its cross-validation."
    )
    return Table("Fitting with a pool", method, ["", "fit", "test accuracy", "lextally is faster by"], rows)


def session(data: Path, size: int) -> list[str]:
    """Each text of the pool is one of banking77's, with the first words of another after it."""
    texts, labels, _, _ = split(data, "banking77")
    pairs = np.random.default_rng(0).integers(len(texts), size=(size, 2)).tolist()
    pool = [" ".join([texts[first], *texts[second].split()[:4]]) for first, second in pairs]
    lt.Labeller(pool[:100]).next()  # Loads the compiled code.

    def label() -> list[float]:
        marks = [time.perf_counter()]
        labeller = lt.Labeller(pool)
        labeller.next(BATCH)
        marks.append(time.perf_counter())
        rows = labeller.next(ANSWERS)
        marks.append(time.perf_counter())
        labeller.answer(rows, [labels[pairs[row][0]] for row in rows])
        labeller.next(BATCH)
        marks.append(time.perf_counter())
        labeller.model()
        first_questions, _, retraining, model = np.diff([*marks, time.perf_counter()])
        return [first_questions, retraining, model]

    peak, times = with_peak_memory(label)
    return [f"{size:,}", *map(seconds, times), megabytes(peak)]


def run(data: Path) -> list[Table]:
    growth = Table(
        "Growth with the pool",
        f"A `Labeller` with no encoder, on texts recombined from banking77, with {ANSWERS} of its questions answered "
        "in 77 classes.",
        ["pool", "first questions", "retraining", "`model()`", "memory"],
        [isolated(session, data, size) for size in POOLS],
    )
    return [fitting(data), growth]
