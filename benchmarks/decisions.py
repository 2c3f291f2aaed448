"""The classifier on data as people have it: near copies, a rare class, a wanted precision, and off-topic texts."""

from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, precision_recall_curve

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table

VARIANTS = {
    "a reference number": ["{text} ref {number}"] * 3,
    "a greeting or a signature": ["{text}", "Hello team, {text}", "{text} Kind regards, Sam"],
}


def _near_copies(data: Path) -> Table:
    texts, labels, test, truth = peers.split(data, "sst2")
    chosen = np.random.default_rng(0).permutation(len(texts))[:1500]
    rows = []
    for name, patterns in VARIANTS.items():
        originals = [(pattern, at) for pattern in patterns for at in chosen]
        copies = [pattern.format(text=texts[at], number=100_000 + n) for n, (pattern, at) in enumerate(originals)]
        for method in ("auto", "svm", "nb"):
            model = lt.Classifier(method).fit(copies, [labels[at] for _, at in originals])
            low, high = model.held_out_.accuracy_interval
            scores = f"{model.held_out_.accuracy:.1%}", f"{low:.1%} to {high:.1%}", f"{model.score(test, truth):.1%}"
            rows.append([name, method, *scores])
    header = ["copies differ in", "method", "held-out", "its interval", "test"]
    return Table("Near copies", "1,500 texts of sst2, three times each.", header, rows)


def _rare_classes(data: Path) -> Table:
    texts, labels, test, truth = peers.split(data, "emotions")
    rows = []
    for emotion in ("anger", "joy", "fear"):
        y, wanted = (np.array([emotion in cell.split("|") for cell in cells]) for cells in (labels, truth))
        model = lt.Classifier().fit(texts, y)
        probability, result = model.predict_proba(test)[:, 1], model.evaluate(test, wanted)
        precision, recall, _ = precision_recall_curve(wanted, probability)
        best = (2 * precision * recall / np.maximum(precision + recall, 1e-9)).max()
        figures = (
            model.held_out_.rare_classes[0].f1,
            result.rare_classes[0].f1,
            f1_score(wanted, probability > 0.5),
            best,
        )
        rows.append([emotion, f"{y.mean():.1%}", *(f"{x:.3f}" for x in (*figures, result.calibration_error))])
    return Table(
        "A rare class",
        "One label of emotions against the rest, and its F1. The best cut is a bound, chosen on the test file.",
        ["label", "share", "held-out", "test", "test, likeliest class", "test, best cut", "calibration error"],
        rows,
    )


def _goals(data: Path) -> Table:
    texts, labels, test, truth = peers.split(data, "sst2")
    rows = []
    for goal in ({}, {"precision": 0.95}, {"recall": 0.95}):
        result = lt.Classifier(**goal).fit(texts, labels).evaluate(test, truth)
        score = result.score_of(result.positive)
        option = " ".join(f"`--{name} {value}`" for name, value in goal.items()) or "none"
        rows.append([option, f"{score.precision:.1%}", f"{score.recall:.1%}"])
    return Table("A wanted precision or recall", "On sst2's test file.", ["option", "precision", "recall"], rows)


def _off_topic(data: Path) -> Table:
    texts, labels, test, _ = peers.split(data, "banking77")
    off_topic = lt.read(data / "classify/banking77/off_topic.csv.gz")["text"]
    numbers, rows = np.unique(labels, return_inverse=True)[1], []
    for classes, size in ((77, None), (8, None), (8, "100KB")):
        model = lt.Classifier(max_size=size).fit(texts, numbers % classes)
        doubtful = np.quantile(model.predict_proba(test).max(axis=1), 0.05)
        shares = [
            model.familiarity(test) < 0.05,
            model.familiarity(off_topic) < 0.05,
            model.predict_proba(off_topic).max(axis=1) < doubtful,
        ]
        rows.append([classes, size or "", *(f"{share.mean():.1%}" for share in shares)])
    return Table(
        "Off-topic texts",
        "The share of banking77's test rows, and of 200 questions on other subjects, whose familiarity is below 0.05. "
        "The baseline flags the confidence that 5% of the test rows fall below. Classes are merged by their number.",
        ["classes", "`--max-size`", "test rows", "off-topic", "off-topic, by confidence alone"],
        rows,
    )


def run(data: Path) -> list[Table]:
    return [_near_copies(data), _rare_classes(data), _goals(data), _off_topic(data)]
