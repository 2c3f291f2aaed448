"""How long people wait in `lextally label`, on a large pool, while retraining runs behind the page."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.harness import Table, labelled, seconds

POOL = 100_000
ANSWERS = 100  # Each person gives so many.
PEOPLE = ["ann", "bo", "cy"]
PAUSE = 0.15  # Seconds between answers: several times as fast as anyone reads.
REPEATS = 10

Call = Callable[..., dict]


def _pool(data: Path) -> tuple[list[str], list[str]]:
    """No public set here is so large, so each text is two `banking77` texts of one class."""
    texts, labels = map(np.array, labelled(data / "classify/banking77/train.csv.gz"))
    chance = np.random.default_rng(0)
    members = {label: np.flatnonzero(labels == label) for label in set(labels)}
    firsts = chance.integers(len(texts), size=POOL)
    return [f"{texts[row]} {texts[chance.choice(members[labels[row]])]}" for row in firsts], labels[firsts].tolist()


@contextmanager
def _serving(**columns: list[str]) -> Iterator[tuple[Call, float]]:
    """Start to label these columns. Give a function that calls the server, and the seconds that it took to start."""
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame(columns).write_csv(Path(folder, "pool.csv"))
        command = [sys.executable, "-m", "lextally", "label", "pool.csv", "-o", "labels.csv", "--port", "0"]
        began = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://\S+", server.stdout.readline())[0]
                ready = time.perf_counter() - began
                with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                    pool = re.search(r'data-pool="(\w+)"', client.get("/").text)[1]

                    def call(name: str, **body: object) -> dict:
                        return client.post(f"/api/{name}", json={"pool": pool} | body).raise_for_status().json()

                    yield call, ready
            finally:
                server.kill()


def _waits(call: Call, labels: list[str]) -> list[float]:
    """From sending each answer to holding the next text. An answer that is refused raises an error."""
    waits, question = [], call("state")["question"]
    for _ in range(ANSWERS):
        time.sleep(PAUSE)
        began, row = time.perf_counter(), question["row"]
        question = call("answer", row=row, asked=question["asked"], label=labels[row], new=True)["question"]
        while question is None:
            time.sleep(0.01)
            question = call("state")["question"]
        waits.append(time.perf_counter() - began)
    return waits


def _next_text(texts: list[str], labels: list[str]) -> Table:
    with _serving(text=texts) as (call, ready), ThreadPoolExecutor(len(PEOPLE)) as people:
        waits = np.concatenate(list(people.map(lambda name: _waits(partial(call, page=name, by=name), labels), PEOPLE)))
    return Table(
        "The wait for the next text",
        f"`lextally label` with no encoder, on {POOL:,} texts that each join two `banking77` texts of one class. "
        f"{len(PEOPLE)} clients on loopback each give {ANSWERS} answers, {seconds(PAUSE)} apart, and none is refused. "
        "A wait runs from sending an answer to holding the next text. It includes the journal's flush to disk, and not "
        "the browser's drawing.",
        ["Start to first text", "Median wait", "99th percentile", "Longest"],
        [list(map(seconds, [ready, np.median(waits), np.percentile(waits, 99), waits.max()]))],
    )


def _review(texts: list[str], labels: list[str]) -> Table:
    with _serving(text=texts, label=labels) as (call, ready):
        began = time.perf_counter()
        call("review", order="suspect", check=True)
        while call("review", order="suspect")["checking"]:
            time.sleep(0.3)
        checked = time.perf_counter() - began
        listed = call("review")["rows"]

        def correct() -> None:
            rows = [{"row": each["row"], "was": each["labels"], "label": labels[0]} for each in listed]
            call("undo", change=call("correct", rows=rows)["change"])

        actions = {
            "List the newest": partial(call, "review"),
            "List one class": partial(call, "review", label=labels[0]),
            "Search for two words": partial(call, "review", search="card payment"),
            "List the likely wrong": partial(call, "review", order="suspect"),
            f"Correct {len(listed)} rows, and undo it": correct,
        }
        rows = []
        for name, action in actions.items():
            waits = []
            for _ in range(REPEATS):
                began = time.perf_counter()
                action()
                waits.append(time.perf_counter() - began)
            rows.append([name, seconds(np.median(waits)), seconds(max(waits))])
    return Table(
        "The review list",
        f"The same {POOL:,} texts, all labelled, while the accuracy is estimated behind the page. Each call is made "
        f"{REPEATS} times. The server took {seconds(ready)} to start, and {seconds(checked)} to check every label for "
        "the order of the likely wrong.",
        ["Action", "Median wait", "Longest"],
        rows,
    )


def run(data: Path) -> list[Table]:
    texts, labels = _pool(data)
    return [_next_text(texts, labels), _review(texts, labels)]
