"""How often `compare --gate` fails a retraining that is as good, and how often it catches a lost class."""

from collections import Counter
from pathlib import Path

import numpy as np

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table

LOST_ROWS = 20
OUTCOMES = ("as good", "class gone", "two rows left")


def _without(cells: list[str], lost: str, instead: str, spared: int) -> list[str]:
    """Relabel all but the first few rows of a class."""
    changed = set([row for row, cell in enumerate(cells) if lost in cell.split("|")][spared:])
    return [
        "|".join(instead if label == lost else label for label in cell.split("|")) if row in changed else cell
        for row, cell in enumerate(cells)
    ]


def gate_rates(texts, labels, test, truth, pairs: int) -> dict[str, float]:
    """Give the share of seeded pairs in which the gate fails a retraining, or names the class that it lost."""
    separator = "|" if any("|" in cell for cell in labels) else None
    sizes = Counter(label for cell in truth for label in cell.split("|"))
    large = sorted(label for label, rows in sizes.items() if rows >= LOST_ROWS)

    def train(cells, seed):
        rows = np.flatnonzero(np.random.default_rng(seed).random(len(texts)) < 0.9)
        model = lt.Classifier("svm", label_separator=separator, seed=seed)
        return model.fit([texts[row] for row in rows], [cells[row] for row in rows])

    failed, new = Counter(), train(labels, 100)
    for seed in range(101, 101 + pairs):
        old, new = new, train(labels, seed)
        failed["as good"] += lt.compare([old, new], test, truth).worse
        random = np.random.default_rng([seed, 1])
        lost, instead = random.choice(large, 2, replace=False).tolist()
        own = [row for row, cell in enumerate(truth) if lost in cell.split("|")]
        rows = np.delete(np.arange(len(test)), random.permutation(own)[LOST_ROWS:])
        for outcome, spared in (("class gone", 0), ("two rows left", 2)):
            damaged = train(_without(labels, lost, instead, spared), seed)
            result = lt.compare([old, damaged], [test[row] for row in rows], [truth[row] for row in rows])
            failed[outcome] += result.worse and lost in [each.label for each in result.pairs[0].worse_classes]
    return {outcome: failed[outcome] / pairs for outcome in OUTCOMES}


def _gate(data: Path) -> Table:
    rows = []
    for name, size in (("banking77", 10_003), ("emotions", 8000)):
        texts, labels, test, truth = peers.split(data, name)
        rates = gate_rates(texts[:size], labels[:size], test, truth, 50)
        rows.append([name, f"{size:,}", *(f"{rate:.0%}" for rate in rates.values())])
    return Table(
        "The gate",
        "The share of 50 seeded pairs that `compare --gate` fails on the test file. Each model is an `svm` on its own "
        "random 90% of the rows, and is the old model of the next pair. In the last two columns, a random class is "
        f"relabelled as another, it keeps {LOST_ROWS} test rows, and the gate must name it.",
        ["data", "rows", *OUTCOMES],
        rows,
    )


def _trade_off(data: Path) -> Table:
    rows = []
    for name in ("edos", "social_th"):
        texts, labels, test, truth = peers.split(data, name)
        options = {"none": {}, "`--macro-f1`": {"macro_f1": True}, "`--class-weight`": {"class_weight": "balanced"}}
        models = {option: lt.Classifier(**settings).fit(texts, labels) for option, settings in options.items()}
        plain = models["none"].held_out_
        for (option, model), printed in zip(models.items(), (plain, plain.trade_off, None), strict=True):
            scores = printed, model.held_out_, model.evaluate(test, truth)
            rows.append([name, option, *(f"{s.accuracy:.1%}, {s.macro_f1:.3f}" if s else "" for s in scores)])
    return Table(
        "Trading accuracy for missed classes",
        "Each cell has the accuracy and the macro-F1.",
        ["data", "option", "printed by plain training", "held-out", "test"],
        rows,
    )


def run(data: Path) -> list[Table]:
    return [_gate(data), _trade_off(data)]
