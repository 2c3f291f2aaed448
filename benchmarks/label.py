"""Accuracy from few labels, and whether the printed score can be trusted."""

from pathlib import Path

import numpy as np
import polars as pl

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table
from benchmarks.memo import ENCODER, Memo

SEEDS, COVERAGE_SEEDS, BATCH = 3, 10, 10
# The data, the labels to ask for, and whether the encoder knows the language.
BUDGETS = [
    ("banking77", 616, True),
    ("exams", 100, True),
    ("news_zh", 300, False),
    ("sst2", 300, True),
    ("jobs", 300, True),
]
SAMPLES = {"sst2": (4000, 1000), "jobs": (5000, 1500)}  # Training and test rows, to keep encoding short.


def split(data: Path, name: str) -> list[list[str]]:
    texts, labels, test, truth = peers.split(data, name)
    if name not in SAMPLES:
        return [texts, labels, test, truth]
    files = pl.DataFrame([texts, labels]), pl.DataFrame([test, truth])
    samples = [file.sample(rows, seed=0, shuffle=True) for file, rows in zip(files, SAMPLES[name], strict=True)]
    return [column.to_list() for sample in samples for column in sample]


def ask(texts, labels, budget, encoder, seed) -> lt.Labeller:
    """A labelling session in which the public labels answer."""
    labeller = lt.Labeller(texts, encoder=encoder, seed=seed)
    for asked in range(0, budget, BATCH):
        rows = labeller.next(min(BATCH, budget - asked))
        labeller.answer(rows, [labels[row] for row in rows])
    return labeller


def some_of_each(labels, each, seed) -> list[int]:
    order = np.random.default_rng(seed).permutation(len(labels))
    return [row for name in sorted(set(labels)) for row in order[np.array(labels)[order] == name][:each].tolist()]


def with_pool(texts, labels, rows, encoder, seed) -> lt.Classifier:
    given = set(rows)
    partial = [label if row in given else None for row, label in enumerate(labels)]
    return lt.Classifier(encoder=encoder, seed=seed).fit(texts, partial)


def without_pool(texts, labels, rows, encoder, seed) -> lt.Classifier:
    return lt.Classifier(encoder=encoder, seed=seed).fit([texts[row] for row in rows], [labels[row] for row in rows])


def mean_score(models, test, truth) -> str:
    return f"{100 * np.mean([model.score(test, truth) for model in models]):.1f}"


def asking(data: Path, name: str, budget: int, encoder: Memo | None) -> tuple[list, list]:
    """One row of the table of accuracy, and one of the table of intervals."""
    texts, labels, test, truth = split(data, name)
    features = "with the encoder" if encoder else "counts only"
    drawn = [np.random.default_rng(seed).permutation(len(texts))[:budget].tolist() for seed in range(SEEDS)]
    labellers = (ask(texts, labels, budget, encoder, seed) for seed in range(COVERAGE_SEEDS))
    runs = [(labeller.model(), labeller.estimate()) for labeller in labellers]
    scores = np.array([model.score(test, truth) for model, _ in runs])
    accuracy = [
        mean_score((train(texts, labels, rows, encoder, seed) for seed, rows in enumerate(drawn)), test, truth)
        for train in (without_pool, with_pool)
    ]
    printed = [model.model_.info()["held_out"] for model, _ in runs]
    coverage = [f"{100 * scores.mean():.1f}"]
    for estimates in ([estimate for _, estimate in runs], printed):
        low, high = np.array([estimate["interval"] for estimate in estimates]).T
        held = np.count_nonzero((low <= scores) & (scores <= high))
        coverage += [f"{100 * np.mean([estimate['score'] for estimate in estimates]):.1f}", f"{held} of {len(runs)}"]
    return [name, budget, features, *accuracy, f"{100 * scores[:SEEDS].mean():.1f}"], [name, features, *coverage]


def other_starts(data: Path, encoder: Memo) -> list[list]:
    texts, labels, test, truth = split(data, "banking77")
    given = [some_of_each(labels, 8, seed) for seed in range(SEEDS)]
    rows = []
    for start, train in (("8 rows to a class", without_pool), ("8 rows to a class, and the pool", with_pool)):
        scores = [
            mean_score((train(texts, labels, some, each, seed) for seed, some in enumerate(given)), test, truth)
            for each in (None, encoder)
        ]
        rows.append([start, 616, *scores])
    named = lt.Classifier(encoder=encoder, classes=sorted(set(labels))).fit(texts)
    distilled = (ask(texts, labels, 616, encoder, seed).model(distil=True) for seed in range(SEEDS))
    rows.append(["the names of the classes, and the pool", 0, "", mean_score([named], test, truth)])
    rows.append(["`Labeller` with the encoder, distilled", 616, mean_score(distilled, test, truth), ""])
    return rows


def run(data: Path) -> list[Table]:
    results = [
        asking(data, name, budget, encoder)
        for name, budget, english in BUDGETS
        for encoder in ([None, Memo(name)] if english else [None])
    ]
    return [
        Table(
            "Accuracy from few labels",
            f"Test accuracy in percent, as a mean of {SEEDS} seeds. The training file is the pool, and its public "
            f"labels answer the `Labeller`, {BATCH} rows at a time. Its random draws count as labels. sst2 and jobs "
            f"are samples of 4,000 and 5,000 rows, with 1,000 and 1,500 test rows. The encoder is `{ENCODER}`.",
            ["data", "labels", "features", "random labels", "random labels and the pool", "`Labeller`"],
            [accuracy for accuracy, _ in results],
        ),
        Table(
            "Other ways to start",
            "Test accuracy on banking77, measured in the same way. The columns say what the saved model needs.",
            ["start", "labels", "counts only", "with the encoder"],
            other_starts(data, Memo("banking77")),
        ),
        Table(
            "The estimate against the test file",
            f"Means of {COVERAGE_SEEDS} seeded `Labeller` runs with the labels above, and the runs in which the 95% "
            "interval held the test accuracy: for the estimate shown while labelling, and for the trained model's.",
            ["data", "features", "test", "estimate", "held", "model's score", "held"],
            [coverage for _, coverage in results],
        ),
    ]
