"""Every command and HTTP endpoint, on inputs that grow tenfold."""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import httpx

from benchmarks.harness import Table, command
from benchmarks.shapes_sample import CANDIDATES, QUERY, SIZES, TEXT, TITLE, TYPED, Sample, header, quickly, row

COMMANDS = {
    "explore": "labelled.csv --report out.html",
    "explore, with corrections": "labelled.csv --corrections reviewed.xlsx --write-clean clean.csv",
    "label": "pool.csv --next 20 -o sheet.xlsx",
    "train classifier": "labelled.csv -o out.lxt",
    "train classifier, with a pool": "pool.csv -o out.lxt",
    "train classifier, with an embedding": "embedded.parquet --embedding vector -o out.lxt",
    "train relevance": "rated.csv --query query --text title --grade grade -o out.lxt",
    "train nextword": "lines.txt -o out.lxt",
    "tune": "labelled.csv --method svm",
    "evaluate": "classifier.lxt labelled.csv",
    "predict": "classifier.lxt labelled.csv -o out.csv",
    "predict, next word": "keyboard.lxt lines.txt -o out.csv",
    "compare": "classifier.lxt svm.lxt labelled.csv",
    "explain †": f"classifier.lxt '{TEXT}'",
    "explain, with similar rows": f"classifier.lxt '{TEXT}' --data labelled.csv",
    "info": "classifier.lxt",
    "index": "grader.lxt rated.csv -o out.lxi",
    "rank †": f"grader.lxt catalog.lxi '{QUERY}'",
    "rank, a file of queries": "grader.lxt catalog.lxi --queries queries.csv -o out.trec",
    "rank, an engine's candidates": "grader.lxt shop.lxi --candidates run.csv -o out.csv",
    "judge": "grader.lxt engine_a.csv engine_b.csv --position position --qrels rated.csv",
    "suggest †": f"keyboard.lxt '{TYPED}'",
    "adapt": "keyboard.lxt lines.txt -o out.lxt",
    "export, classifier": "classifier.lxt -o out.onnx",
    "export, next word": "keyboard.lxt -o out.onnx",
    "export, ARPA": "keyboard.lxt -o out.arpa",
}

# Each endpoint's model, and its body: JSON, or a file's bytes.
ENDPOINTS: dict[str, tuple[str, Callable[[Sample], Any]]] = {
    "classify †": ("classifier", lambda s: {"text": TEXT}),
    "classify/explain †": ("classifier", lambda s: {"text": TEXT}),
    "classify/batch": ("classifier", lambda s: {"texts": s.texts}),
    "predict": ("classifier", lambda s: (s.folder / "labelled.csv").read_bytes()),
    "predict, relevance": ("grader", lambda s: (s.folder / "rated.csv").read_bytes()),
    "grade †": ("grader", lambda s: {"query": QUERY, "text": TITLE}),
    "grade/explain †": ("grader", lambda s: {"query": QUERY, "text": TITLE}),
    "grade/batch": ("grader", lambda s: {"pairs": s.rated.select("query", text="title").to_dicts()}),
    "rank †": ("grader", lambda s: {"query": QUERY}),
    "rank, 100 candidates †": ("grader", lambda s: {"query": QUERY, "candidates": CANDIDATES}),
    "suggest †": ("keyboard", lambda s: {"text": TYPED}),
    "suggest, with learned text †": ("keyboard", lambda s: {"text": TYPED, "learned": "\n".join(s.texts[:20])}),
    "suggest/batch": ("keyboard", lambda s: {"texts": s.texts[::2]}),
}


def _bare(name: str) -> str:
    """A row's name without its remarks."""
    return name.removesuffix(" †").partition(",")[0]


def _lextally(line: str) -> list[str]:
    return [sys.executable, "-m", "lextally", *shlex.split(line)]


def commands(samples: Sequence[Sample]) -> Table:
    rows = []
    for name, rest in COMMANDS.items():
        words = _lextally(f"{_bare(name)} {rest}")
        rows.append(row(name, [command(*words, cwd=sample.folder)[0] for sample in samples[1:]]))
    return Table("The commands", "One run of the whole process.", ["Command", *header(SIZES[1:])], rows)


def _call_times(client: httpx.Client, sample: Sample) -> list[float]:
    def post(path: str, body: bytes | str) -> None:
        client.post(path, content=body).raise_for_status()

    times = []
    for name, (model, make_body) in ENDPOINTS.items():
        body = make_body(sample)
        times.append(
            quickly(partial(post, f"{model}/{_bare(name)}", body if type(body) is bytes else json.dumps(body)))
        )
    return [*times, quickly(lambda: client.get("classifier").raise_for_status())]


def _served(sample: Sample) -> list[float]:
    """The time until the port opens, then that of each endpoint."""
    words = _lextally("serve classifier.lxt grader.lxt keyboard.lxt --catalog shop.lxi --port 0")
    start = time.perf_counter()
    with subprocess.Popen(words, cwd=sample.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url = next(word for word in server.stdout.readline().decode().split() if word.startswith("http://"))
            opening = time.perf_counter() - start
            with httpx.Client(base_url=f"{url}api/models", timeout=120, trust_env=False) as client:
                return [opening, *_call_times(client, sample)]
        finally:
            server.kill()


def endpoints(samples: Sequence[Sample]) -> Table:
    names = "lextally serve", *ENDPOINTS, "GET /api/models/NAME"
    rows = list(map(row, names, zip(*map(_served, samples), strict=True)))
    method = "One client on loopback. `serve` is the time until the port opens. `suggest/batch` takes half the rows."
    return Table("The HTTP API", method, ["Call", *header(SIZES)], rows)
