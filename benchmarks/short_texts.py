"""The default classifier against the tuned SVM on the four sets of short texts, where it gains least."""

from functools import partial
from pathlib import Path

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table, ratio, seconds, timed

SETS = ("exams", "banking77", "sst2", "news_zh")


def run(data: Path) -> list[Table]:
    rows = []
    for name in SETS:
        texts, labels, test, truth = peers.split(data, name)
        lt.Classifier().fit(texts[::5], labels[::5])  # Loads the kernels.
        ours, model = timed(partial(lt.Classifier().fit, texts, labels), 5)
        theirs, tuned = timed(partial(peers.tuned_svm(name == "news_zh").fit, texts, labels), 2, patience=10)
        accuracies = [f"{each.score(test, truth):.2%}" for each in (model, tuned)]
        rows.append([name, *accuracies, seconds(ours), seconds(theirs), ratio(theirs, ours)])
    method = (
        "Test accuracy, and the best time from texts to a fitted model. The peer's worker processes are already "
        "running."
    )
    header = ["data", "lextally", "tuned SVM", "lextally fit", "tuned SVM fit", "faster"]
    return [Table("The default classifier on short texts", method, header, rows)]
