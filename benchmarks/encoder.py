"""What a text encoder adds to the default classifier."""

from pathlib import Path

import numpy as np

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table
from benchmarks.memo import E5, MINILM, MULTILINGUAL, Memo, short_name

RUNS = [
    *((name, MINILM) for name in ("jobs", "exams", "banking77", "sst2")),
    ("sst2", E5),
    ("reviews_id", MULTILINGUAL),
]


def sample(data: Path, name: str, rows: int) -> list[list[str]]:
    """The four lists of `peers.split`, with at most so many seeded training rows, and as many test rows."""
    columns = peers.split(data, name)
    kept = [np.sort(np.random.default_rng(0).permutation(len(column))[:rows]) for column in columns]
    return [[column[row] for row in places] for column, places in zip(columns, kept, strict=True)]


def run(data: Path) -> list[Table]:
    rows = []
    for name, encoder in RUNS:
        texts, labels, test, truth = peers.split(data, name)
        models = lt.Classifier(), lt.Classifier(encoder=Memo(name, encoder))
        scores = [f"{model.fit(texts, labels).score(test, truth):.2%}" for model in models]
        rows.append([name, short_name(encoder), *scores])
    method = "Test accuracy of the default classifier, without and with `--encoder`."
    header = ["data", "encoder", "counts only", "with the encoder"]
    return [Table("The classifier with an encoder", method, header, rows)]
