"""What a sentence encoder adds to the default classifier."""

from pathlib import Path

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table
from benchmarks.memo import ENCODER, Memo


def run(data: Path) -> list[Table]:
    rows = []
    for name in peers.SETS:
        texts, labels, test, truth = peers.split(data, name)
        models = lt.Classifier(), lt.Classifier(encoder=Memo(name))
        rows.append([name, *(f"{model.fit(texts, labels).score(test, truth):.2%}" for model in models)])
    method = f"Test accuracy of the default classifier, without and with `--encoder {ENCODER}`, an English model."
    return [Table("The classifier with an encoder", method, ["data", "counts only", "with the encoder"], rows)]
