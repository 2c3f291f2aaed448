"""The HTTP API on loopback: the server's CPU time per request, its memory, and its answers."""

import asyncio
import json
import logging
import multiprocessing
import pickle
import random
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

import lextally as lt
from benchmarks.harness import Table, labelled, lines, megabytes, ratio, seconds

CLIENTS = 32
ROUNDS = 3
REQUESTS = 2500  # Of each kind, in each round.
BATCH = 1000
LARGE_BATCH = 100_000
PEERS = {"plain": "scikit-learn SVM on words", "tuned": "scikit-learn SVM on words and characters"}


def train(data: Path, folder: Path) -> None:
    from benchmarks.peers import plain_svm, tuned_svm

    texts, labels = labelled(data / "classify/jobs/train.csv.gz")
    lt.Classifier().fit(texts, labels).save(folder / "auto.lxt")
    lt.Classifier(method="svm").fit(texts, labels).save(folder / "svm.lxt")
    lt.NextWordModel().fit(lines(data / "text/hc/train.txt.gz")).save(folder / "keyboard.lxt")
    tuned = tuned_svm()
    tuned.steps[-1] = "svm", tuned[-1].estimator.set_params(C=0.2)  # The search would change no prediction's cost.
    peers = {"plain": plain_svm().fit(texts, labels), "tuned": tuned.fit(texts, labels)}
    (folder / "peers.pickle").write_bytes(pickle.dumps(peers))


def _serve(folder: Path, pipe) -> None:
    """The app as `lextally serve` runs it, with the baselines as its first routes."""
    from fastapi import APIRouter
    from pydantic import BaseModel

    from lextally.web import create_app
    from lextally.web.server import Server

    logging.getLogger("lextally").setLevel(logging.ERROR)
    peers, baselines = pickle.loads((folder / "peers.pickle").read_bytes()), APIRouter()

    class Texts(BaseModel):
        texts: list[str]

    @baselines.post("/empty")
    async def empty() -> None:
        pass

    @baselines.post("/peer/{name}")
    def peer_batch(name: str, body: Texts) -> list[str]:
        return peers[name].predict(body.texts).tolist()

    @baselines.post("/clock")
    async def clock() -> float:
        return time.process_time()

    with closing(Server("127.0.0.1", 0)) as server:
        app = create_app(sorted(folder.glob("*.lxt")))
        app.router.routes[:0] = baselines.routes
        server.listen()
        pipe.send(int(server.url.strip("/").rpartition(":")[2]))
        server.run(app)


def _request(path: str, body: object) -> bytes:
    content = json.dumps(body).encode()
    head = (
        f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: {len(content)}"
    )
    return head.encode() + b"\r\n\r\n" + content


async def _send(port: int, requests: Sequence[bytes], clients: int) -> list[bytes]:
    """Each client keeps one connection and one request open. Anything but status 200 stops the benchmark."""
    answers, waiting = [b""] * len(requests), iter(enumerate(requests))

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            for number, request in waiting:
                writer.write(request)
                head = await reader.readuntil(b"\r\n\r\n")
                answers[number] = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                assert head.startswith(b"HTTP/1.1 200"), answers[number]

    await asyncio.gather(*(client() for _ in range(clients)))
    return answers


async def _cost(port: int, requests: Sequence[bytes], clients: int) -> tuple[float, list[bytes]]:
    clock = [_request("/clock", None)]
    before = float(*await _send(port, clock, 1))
    answers = await _send(port, requests, clients)
    return (float(*await _send(port, clock, 1)) - before) / len(requests), answers


async def _rounds(port: int, loads: dict[str, list[bytes]], clients: int, after=lambda: None) -> tuple[dict, dict]:
    """The median cost of each load, and its answers. Loads take turns, so that a busy moment is shared among them."""
    costs, answers = {name: [] for name in loads}, {name: [] for name in loads}
    for turn in range(ROUNDS):
        for name, requests in loads.items():
            size = len(requests) // ROUNDS
            cost, replies = await _cost(port, requests[turn * size : (turn + 1) * size], clients)
            costs[name].append(cost)
            answers[name] += map(json.loads, replies)
        after()
    return {name: float(np.median(cost)) for name, cost in costs.items()}, answers


def _equal(answers: Sequence, expected: Sequence) -> str:
    return f"{sum(a == b for a, b in zip(answers, expected, strict=True)):,} of {len(answers):,}"


async def _measure(data: Path, folder: Path, port: int, server: psutil.Process) -> list[Table]:
    texts, labels = labelled(data / "classify/jobs/test.csv.gz")
    models = {name: lt.load(folder / f"{name}.lxt") for name in ("auto", "svm", "keyboard")}
    models |= pickle.loads((folder / "peers.pickle").read_bytes())
    expected = {name: list(model.predict(texts)) for name, model in models.items() if name != "keyboard"}
    chance, count = random.Random(0), ROUNDS * REQUESTS
    typed = [
        line[: chance.randint(0, len(line))] for line in islice(cycle(lines(data / "text/hc/valid.txt.gz")), count)
    ]

    loads = {
        "empty endpoint": [_request("/empty", {"text": text}) for text in typed],
        "suggest": [_request("/api/models/keyboard/suggest", {"text": text}) for text in typed],
    } | {
        f"classify, {name}": [_request(f"/api/models/{name}/classify", {"text": text}) for text in texts[:count]]
        for name in ("auto", "svm")
    }
    memory = []
    costs, answers = await _rounds(port, loads, CLIENTS, lambda: memory.append(server.memory_info().rss))
    alone, _ = await _rounds(port, {name: requests[:REQUESTS] for name, requests in loads.items()}, 1)
    offered = [[asdict(suggestion) for suggestion in models["keyboard"].suggest(text)] for text in typed]
    equal = {"empty endpoint": "", "suggest": _equal([answer["suggestions"] for answer in answers["suggest"]], offered)}
    for name in ("auto", "svm"):
        predictions = [answer["prediction"] for answer in answers[f"classify, {name}"]]
        equal[f"classify, {name}"] = _equal(predictions, expected[name][:count])

    def against_empty(costs: dict[str, float], name: str) -> tuple[str, str]:
        return seconds(costs[name]), f"{costs[name] / costs['empty endpoint']:.2f}x"

    singles = Table(
        "Single requests over HTTP",
        f"The server's CPU time per request: the median of {ROUNDS} rounds of {REQUESTS:,} requests on loopback, under "
        f"uvicorn with {'httptools' if find_spec('httptools') else 'h11'}. The empty endpoint is a FastAPI route "
        "of the same app. `suggest` gets lines of `hc` cut at random places, and `classify` the `jobs` test "
        f"rows. No request failed. Resident memory was {megabytes(memory[0])} after the first round and "
        f"{megabytes(memory[-1])} after the last.",
        ["Call", f"{CLIENTS} clients", "Against empty", "1 client", "Against empty", "Answers equal to the library's"],
        [[name, *against_empty(costs, name), *against_empty(alone, name), equal[name]] for name in costs],
    )

    starts = list(islice(cycle(range(0, len(texts) - BATCH, BATCH)), ROUNDS * CLIENTS))
    paths = {name: f"/peer/{name}" for name in PEERS}
    paths |= {name: f"/api/models/{name}/classify/batch" for name in ("auto", "svm")}
    loads = {name: [_request(path, {"texts": texts[at : at + BATCH]}) for at in starts] for name, path in paths.items()}
    costs, answers = await _rounds(port, loads, CLIENTS)
    rows = []
    for name, cost in costs.items():
        got = [row["prediction"] for part in answers[name] for row in part["predictions"]] if name not in PEERS else []
        wanted = [label for at in starts for label in expected[name][at : at + BATCH]]
        accuracy = f"{np.mean(np.array(expected[name]) == labels):.2%}"
        gains = [ratio(costs[peer], cost) for peer in PEERS]
        rows.append(
            [PEERS.get(name, f"lextally, {name}"), accuracy, seconds(cost), *gains, _equal(got, wanted) if got else ""]
        )
    waits, duration = await _typing_beside_a_batch(port, texts, typed)
    batches = Table(
        "Batches over HTTP",
        f"The server's CPU time for {BATCH:,} `jobs` rows, with {CLIENTS} clients. scikit-learn's pipelines run in "
        f"the same app, and return labels alone. While one batch of {LARGE_BATCH:,} rows took {seconds(duration)}, a "
        f"typist waited {seconds(np.median(waits))} for suggestions at the median and {seconds(max(waits))} at worst.",
        [
            "Model",
            "Accuracy",
            "CPU time",
            "Speed-up on words",
            "On words and characters",
            "Answers equal to the library's",
        ],
        rows,
    )
    return [singles, batches]


async def _typing_beside_a_batch(port: int, texts: list[str], typed: list[str]) -> tuple[list[float], float]:
    large = _request("/api/models/auto/classify/batch", {"texts": list(islice(cycle(texts), LARGE_BATCH))})
    waits, keystrokes, began = [], cycle(typed), time.perf_counter()
    batch = asyncio.create_task(_send(port, [large], 1))
    while not batch.done():
        start = time.perf_counter()
        await _send(port, [_request("/api/models/keyboard/suggest", {"text": next(keystrokes)})], 1)
        waits.append(time.perf_counter() - start)
        await asyncio.sleep(0.005)
    await batch
    return waits, time.perf_counter() - began


def measure(data: Path, folder: Path) -> list[Table]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(folder, theirs))
    process.start()
    theirs.close()
    try:
        return asyncio.run(_measure(data, folder, ours.recv(), psutil.Process(process.pid)))
    finally:
        process.kill()
        process.join()


def run(data: Path) -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        train(data, Path(folder))
        return measure(data, Path(folder))
