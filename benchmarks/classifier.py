"""The fixed methods against scikit-learn and fastText: fitting, predicting, and a whole process."""

import os
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table, command, isolated, megabytes, ratio, seconds, timed, with_peak_memory

CONTENDERS = {
    "lextally nb": lambda: lt.Classifier("nb"),
    "scikit-learn NB": peers.naive_bayes,
    "lextally svm": lambda: lt.Classifier("svm"),
    "plain SVM": peers.plain_svm,
    "fastText": peers.FastText,
}
RIVALS = {"scikit-learn NB": "lextally nb", "plain SVM": "lextally svm", "fastText": "lextally svm"}
_SCRIPT = """
import csv, gzip, pickle, sys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
rows = list(csv.DictReader(gzip.open(sys.argv[1], "rt", encoding="utf-8", newline="")))
model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
model.fit([row["text"] for row in rows], [row["label"] for row in rows])
pickle.dump(model, open(sys.argv[2], "wb"))
"""


def file_size(model) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model.save(path) if hasattr(model, "save") else path.write_bytes(pickle.dumps(model))
        return path.stat().st_size


def _measure(contender: str, data: Path, name: str) -> dict[str, float]:
    texts, labels, test, truth = peers.split(data, name)
    make = CONTENDERS[contender]
    make().fit(texts[::5], labels[::5]).predict(test[:5])  # Loads the kernels.
    memory, (fit, model) = with_peak_memory(lambda: timed(lambda: make().fit(texts, labels), 9))
    batch, found = timed(lambda: model.predict(test), 9)
    single = timed(lambda: [model.predict([text]) for text in test[:200]])[0] / 200
    accuracy = np.mean(np.array(found) == np.array(truth))
    return {
        "accuracy": accuracy,
        "fit": fit,
        "batch": batch,
        "single": single,
        "memory": memory,
        "size": file_size(model),
    }


def _whole_process(data: Path) -> Table:
    exams = data / "classify" / "exams" / "train.csv.gz"
    with tempfile.TemporaryDirectory() as folder:
        ours = [sys.executable, "-m", "lextally", "train", "classifier", exams, "-o", Path(folder, "m.lxt")]
        runs = {
            "`lextally --help`": [*ours[:3], "--help"],
            "`train classifier --method svm`": [*ours, "--method", "svm"],
            "a script that fits the plain SVM": [sys.executable, "-c", _SCRIPT, exams, Path(folder, "model")],
            "`train classifier` (auto)": ours,
        }
        rows = []
        for number, (name, arguments) in enumerate(runs.items()):
            time, memory = min(command(*arguments) for _ in range(5))
            cold = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, str(number)))}
            first = seconds(command(*arguments, env=cold)[0]) if "train" in name else ""
            rows.append([name, seconds(time), megabytes(memory), first])
    method = "On exams; the best of five. The first run ever also compiles the kernels."
    return Table("Whole process", method, ["command", "time", "peak memory", "first run"], rows)


def run(data: Path) -> list[Table]:
    rows = []
    for name in ("jobs", "newsgroups"):
        results = {contender: isolated(_measure, contender, data, name) for contender in CONTENDERS}
        for contender, result in results.items():
            ours = results.get(RIVALS.get(contender, ""))
            times = [
                seconds(result[job]) + (f" ({ratio(result[job], ours[job])})" if ours else "")
                for job in ("fit", "batch", "single")
            ]
            sizes = megabytes(result["memory"]), megabytes(result["size"])
            rows.append([name, contender, f"{result['accuracy']:.2%}", *times, *sizes])
    method = (
        "From a Python list of texts, each contender in its own process. Brackets say how many times faster the "
        "lextally row above is. lextally's fit includes its hold-out score and calibration. Memory is the rise "
        "during fitting."
    )
    header = ["data", "model", "accuracy", "fit", "predict the test set", "predict one text", "memory", "file"]
    return [Table("Fixed methods", method, header, rows), _whole_process(data)]
