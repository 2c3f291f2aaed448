"""How long a person waits for the next text in `lextally label`, on a large pool, while retraining runs behind it."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.harness import Table, labelled, seconds

POOL = 100_000
ANSWERS = 200
PAUSE = 0.15  # Seconds between answers: several times as fast as anyone reads.


def _pool(data: Path) -> tuple[list[str], list[str]]:
    """No public set here is so large, so each text is two `banking77` texts of one class."""
    texts, labels = map(np.array, labelled(data / "classify/banking77/train.csv.gz"))
    chance = np.random.default_rng(0)
    members = {label: np.flatnonzero(labels == label) for label in set(labels)}
    firsts = chance.integers(len(texts), size=POOL)
    return [f"{texts[row]} {texts[chance.choice(members[labels[row]])]}" for row in firsts], labels[firsts].tolist()


def _waits(url: str, labels: list[str]) -> list[float]:
    """From sending each answer to holding the next text."""
    waits = []
    with httpx.Client(base_url=url, trust_env=False) as client:
        pool = re.search(r'data-pool="(\w+)"', client.get("/").text)[1]

        def call(name: str, **body: object) -> dict | None:
            return client.post(f"/api/{name}", json={"pool": pool} | body).raise_for_status().json()["question"]

        question = call("state")
        for _ in range(ANSWERS):
            time.sleep(PAUSE)
            began, row = time.perf_counter(), question["row"]
            question = call("answer", row=row, asked=question["asked"], label=labels[row], new=True)
            while question is None:
                time.sleep(0.01)
                question = call("state")
            waits.append(time.perf_counter() - began)
    return waits


def run(data: Path) -> list[Table]:
    texts, labels = _pool(data)
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame({"text": texts}).write_csv(Path(folder, "pool.csv"))
        command = [sys.executable, "-m", "lextally", "label", "pool.csv", "-o", "labels.csv", "--port", "0"]
        began = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://\S+", server.stdout.readline())[0]
                ready = time.perf_counter() - began
                waits = _waits(url, labels)
            finally:
                server.terminate()
    figures = [ready, np.median(waits), np.percentile(waits, 99), max(waits)]
    return [
        Table(
            "The wait for the next text",
            f"`lextally label` with no encoder, on {POOL:,} texts that each join two `banking77` texts of one class. A "
            f"client on loopback gives {ANSWERS} answers, {seconds(PAUSE)} apart. A wait runs from sending an answer "
            "to holding the next text. It includes the journal's flush to disk, and not the browser's drawing.",
            ["Start to first text", "Median wait", "99th percentile", "Longest"],
            [list(map(seconds, figures))],
        )
    ]
