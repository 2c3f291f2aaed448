"""Exported classifiers: how closely they follow the model, their size, their start and their speed."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType

import lextally as lt
from benchmarks.harness import Table, command, labelled, megabytes, ratio, seconds
from benchmarks.peers import plain_svm
from lextally.export.writing import as_input, runner

SETS = ("exams", "sst2", "banking77", "news_zh", "reviews_id", "edos", "social_th", "jobs", "newsgroups")
MULTI_LABEL = ("emotions", "cooking")
_TIMED = ("exams", "sst2", "banking77")
_BATCH = 200
_FIRST_ANSWER = """
import sys, numpy, onnxruntime
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"text": numpy.frombuffer(b"some text", numpy.uint8)})
"""


def _speeds(graph: str | bytes, feed, texts: list[str]) -> list[float]:
    """Measure the CPU time for each text, alone and in a batch."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)

    def spent(batches: list[list[str]]) -> float:
        start = time.process_time()
        for batch in batches:
            session.run(None, {"text": feed(batch)})
        return (time.process_time() - start) / len(texts)

    return [min(spent(batches) for _ in range(2)) for batches in ([[text] for text in texts], [texts])]


def measure(data: Path, name: str, folder: Path, max_size: str | None = None) -> tuple[list, list | None]:
    source = data / ("multilabel" if name in MULTI_LABEL else "classify") / name
    train, (texts, _) = labelled(source / "train.csv.gz"), labelled(source / "test.csv.gz")
    model = lt.Classifier(label_separator="|" if name in MULTI_LABEL else None, max_size=max_size).fit(*train)
    model.save(folder / "model.lxt")
    graph = model.export(folder / "model.onnx")
    run = runner(graph.path)
    found = np.vstack([run({"text": texts[at : at + _BATCH]})["probabilities"] for at in range(0, len(texts), _BATCH)])
    gaps = abs(found - model.predict_proba(texts)).max(axis=1)
    wall, peak = command(sys.executable, "-c", _FIRST_ANSWER, graph.path)
    size = f"{megabytes(graph.size)} ({graph.size / (folder / 'model.lxt').stat().st_size:.2f}x)"
    title = f"{name}, --max-size {max_size}" if max_size else name
    fidelity = [title, len(texts), f"{gaps.max():.0e}", int((gaps > 1e-4).sum()), size, seconds(wall), megabytes(peak)]
    if max_size or name not in _TIMED:
        return fidelity, None
    svm = plain_svm().fit(*train)
    options = {id(svm[0]): {"locale": "C.UTF-8"}, id(svm[1]): {"nocl": False}}  # It fails if the SVM has no options.
    peer = to_onnx(svm, initial_types=[("text", StringTensorType([None]))], options=options)
    ours = _speeds(graph.path, as_input, texts[:_BATCH])
    theirs = _speeds(peer.SerializeToString(), np.array, texts[:_BATCH])
    pairs = zip(ours, theirs, strict=True)
    return fidelity, [name, *(cell for a, b in pairs for cell in (seconds(a), seconds(b), ratio(b, a)))]


def run(data: Path) -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(data, name, Path(folder)) for name in SETS + MULTI_LABEL]
        rows += [measure(data, name, Path(folder), "1MB") for name in ("sst2", "banking77")]
    fidelity, speeds = zip(*rows, strict=True)
    return [
        Table(
            "Exported classifiers",
            "The default model against its graph, on every test row. The first answer is from a new process that "
            "imports only onnxruntime and NumPy.",
            ["Set", "Rows", "Largest gap", "Rows over 1e-4", "Size (of the model's)", "First answer", "Memory"],
            list(fidelity),
        ),
        Table(
            "Speed in onnxruntime",
            f"CPU time for each text on one thread, beside skl2onnx's export of the plain SVM. A batch is {_BATCH}.",
            ["Set", "One text", "skl2onnx", "Speed-up", "In a batch", "skl2onnx", "Speed-up"],
            list(filter(None, speeds)),
        ),
    ]
