"""The method `neural` beside the default mixture. It needs the neural extra, and up to 100 minutes of CPU."""

import random
import time
from pathlib import Path

import numpy as np

import lextally as lt
from benchmarks.harness import Table, lines, megabytes, seconds, timed
from benchmarks.nextword import accuracy, targets

METHODS = ("mixture", "neural")


def _fitted(model: lt.NextWordModel, train: Path, tune_on: Path | None = None) -> str:
    """Fit the model, and give the processor time that it took."""
    started = time.process_time()
    model.fit(train, tune_on=tune_on)
    return seconds(time.process_time() - started)


def _median_latency(model: lt.NextWordModel, texts: list[str]) -> str:
    model.suggest("a")
    return seconds(np.median([timed(lambda text=text: model.suggest(text), repeats=1)[0] for text in texts]))


def _keyboard(data: Path) -> Table:
    train, test = data / "text" / "hc" / "train.txt.gz", lines(data / "text" / "hc" / "valid.txt.gz")
    contexts, rows = [before for before, _ in targets(test)], []
    for method in METHODS:
        model = lt.NextWordModel(method=method, max_size="12MB", threads=1)
        cost = _fitted(model, train)
        latencies = [
            _median_latency(model, texts) for texts in (contexts[:2000], random.Random(0).sample(contexts, 500))
        ]
        rows.append((f"`--method {method}`", *accuracy(model, test), cost, *latencies))
    method = (
        "`--max-size 12MB` on `hc`, by the protocol of [Next word](../../docs/benchmarks.md#next-word), trained on "
        "one thread. The last columns are the median time of `suggest`: word after word, as in typing, and at random "
        "places in new lines."
    )
    header = ["Model", "Top-1 %", "Top-3 %", "Size", "Training, CPU", "Typing", "A new line"]
    return Table("The neural method", method, header, rows)


def _perplexity(data: Path) -> Table:
    train, valid, test = (data / "text" / "ptb" / f"{part}.txt.gz" for part in ("train", "valid", "test"))
    rows = []
    for method in METHODS:
        model = lt.NextWordModel(method=method, cleaning=lt.Cleaning(tokens="whitespace"), threads=1)
        cost = _fitted(model, train, tune_on=valid)
        alone, spanning = model.evaluate(test), model.evaluate(test, across_lines=True)
        perplexities = f"{alone.perplexity:.2f}", f"{spanning.perplexity:.2f}"
        rows.append((f"`--method {method}`", *perplexities, megabytes(alone.size_bytes), cost))
    method = "Test perplexity, with the gate fitted on the validation file. The settings are the defaults."
    header = ["Model", "Each line alone", "Context spanning lines", "Size", "Training, CPU"]
    return Table("The neural method on the Penn Treebank", method, header, rows)


def run(data: Path) -> list[Table]:
    return [_keyboard(data), _perplexity(data)]
