"""Grid search: score every setting on the same folds, score the choosing apart, and refit the best."""

import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lextally.classify import trials
from lextally.classify.examples import Examples
from lextally.classify.grid import AXES, NONE, Grid, Setting, strength
from lextally.classify.job import Job
from lextally.classify.splits import Held, Splits
from lextally.io.reading import Reading, read_table
from lextally.runtime.cluster import Workers, open_workers
from lextally.runtime.errors import InputError
from lextally.runtime.memory import check_fits, memory_budget
from lextally.runtime.notices import progress
from lextally.runtime.results import NOT_IN_JSON, Result
from lextally.text.cleaning import Cleaning


@dataclass(frozen=True)
class Trial:
    """A setting's accuracy on each fold, with their mean and standard deviation; or the `error` that stopped it."""

    setting: dict[str, Any]
    mean: float | None = None
    spread: float | None = None
    scores: list[float] = field(default_factory=list)
    seconds: float = field(default=0.0, compare=False)
    error: str | None = None
    cleaning: Cleaning | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)

    def shown(self, axis: str) -> str:
        value = self.setting.get(axis)
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, list):
            return ",".join(map(str, value))
        return "–" if value is None else repr(float(f"{value:.4g}")) if isinstance(value, float) else str(value)

    @property
    def options(self) -> str:
        """The setting and all its cleaning, as options of `lextally train classifier`."""
        words, values = [], dict(self.setting)
        if self.cleaning:
            plain = vars(Cleaning())
            for name, value in vars(self.cleaning).items():
                if name == "steps":
                    values["clean"] = ",".join(dict.fromkeys(value)) or None
                elif value != plain[name]:  # On the command line, a list of words has to be a file.
                    values[name] = value if isinstance(value, str | Path) else "FILE"
        for axis, value in values.items():
            if value is not None and value is not False and value != NONE:
                words += [f"--{axis.replace('_', '-')}", *[str(value)] * (value is not True)]
        return shlex.join(words)


@dataclass(frozen=True)
class Tuning(Result):
    """`accuracy` is what to expect of `model`: it is from rows that had no say in the choice, unlike `best.mean`."""

    page: ClassVar[str] = "tuning"

    rows: int
    accuracy: float
    held_out: dict[str, Any]
    best: Trial
    seconds: float = field(compare=False)
    axes: list[str]  # Those whose value differs from trial to trial.
    trials: list[Trial] = field(repr=False)  # The best first, and those that failed last.
    folds: np.ndarray = field(repr=False, compare=False, metadata=NOT_IN_JSON)
    model: Any = field(repr=False, compare=False, metadata=NOT_IN_JSON)

    def advice(self) -> str | None:
        """What to try next, if the best C or alpha is at an end of its values."""
        best, axis = self.best.setting, strength(self.best.setting["method"])
        path = [trial for trial in self.trials if trial.setting | {axis: best[axis]} == best and not trial.error]
        values = [trial.setting[axis] for trial in path]
        if len(path) < 3 or path[1].mean == self.best.mean or min(values) < best[axis] < max(values):
            return None
        end, beyond = ("lowest", "lower") if best[axis] == min(values) else ("highest", "higher")
        return f"The best {axis} is the {end} one tried. A grid with {beyond} values may do better."

    def failures(self) -> dict[str, int]:
        """Each error, and how many trials it stopped."""
        errors = [trial.error for trial in self.trials if trial.error]
        return {error: errors.count(error) for error in dict.fromkeys(errors)}


def _read_file(source: str, reading: Reading, job: Job) -> Examples:
    return job.examples(read_table(source, reading))


def tune_file(job: Job, grid: Grid, source: str | Path, reading: Reading) -> Tuning:
    """On a cluster, a worker reads the file."""
    path = str(source if job.scheduler is None or source == "-" else Path(source).absolute())
    return tune(job, grid, partial(_read_file, path, reading), path)


def tune(job: Job, grid: Grid, read: trials.Read, *files: str) -> Tuning:
    started, settings, budget = time.perf_counter(), grid.settings(), memory_budget(job.memory)
    _check_any([setting.error for setting in settings])
    with open_workers(job.scheduler, budget) as workers:
        workers.check_files(files)
        splits, (corpus,) = _run(workers, trials.load, replace(job, scheduler=None), read)
        check_fits(2 * len(settings) * len(splits.parts), budget, "This grid", "give fewer values, or use --sample")
        ledger = _Ledger(settings, splits)
        ledger.fill(workers, corpus, budget if workers.remote else budget // workers.threads)
        _check_any(ledger.errors)
        found = ledger.results(grid)
        order = sorted(range(len(found)), key=lambda at: (found[at].mean is None, -round(found[at].mean or 0, 12)))
        model, _ = _run(workers, trials.refit, corpus, settings[order[0]])
    held_out = splits.nested_score(ledger.hits, ledger.predicted, np.array([not error for error in ledger.errors]))
    # The refit scored itself on rows that helped to choose it, so the model keeps the nested score instead.
    held_out = (model.about["held_out"] or {"min_confidence_for_95": None}) | held_out
    model = replace(model, about=model.about | {"held_out": held_out, "tuned": found[order[0]].setting})
    axes = [axis for axis in AXES if len({trial.shown(axis) for trial in found}) > 1]
    ranked, seconds = [found[at] for at in order], time.perf_counter() - started
    return Tuning(
        len(splits.parts), held_out["accuracy"], held_out, ranked[0], seconds, axes, ranked, splits.folds, model
    )


def _check_any(errors: list[str | None]) -> None:
    if all(errors):
        raise InputError(f"No setting of the grid can run. {errors[0]}")


def _run(workers: Workers, step: Callable[[Any], tuple[Any, Any]], *task: Any) -> tuple[Any, Any]:
    """A step's summary, and its large results: on a cluster they stay there. Here, the step has every thread."""
    return workers.hold(step, [task])[0] if workers.remote else step(task)


def _paths(settings: list[Setting]) -> list[list[list[int]]]:
    """The settings by the counts that they share, then in paths that differ only in a rising C or alpha."""
    countings: dict[Any, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    usable = [at for at, setting in enumerate(settings) if not setting.error]
    for at in sorted(usable, key=lambda at: _value(settings[at])):
        recipe = settings[at].recipe
        path = repr(replace(recipe, **{strength(recipe.method): None}))  # type: ignore[arg-type]
        countings[settings[at].tokenizer, recipe.ngrams, recipe.marks_ends, recipe.length][path].append(at)
    return [list(paths.values()) for paths in countings.values()]


def _value(setting: Setting) -> float:
    return float(setting.values[strength(setting.recipe.method)])


class _Ledger:
    """What each setting predicted, filled in as the fits come back."""

    def __init__(self, settings: list[Setting], splits: Splits) -> None:
        self.settings, self.splits = settings, splits
        self.errors = [setting.error for setting in settings]
        self.seconds = np.zeros(len(settings))
        self.predicted = np.zeros((len(settings), len(splits.parts)), np.min_scalar_type(splits.codes.max()))
        self.hits = {held: np.zeros((len(settings), len(held)), np.int64) for held in splits.fits}

    def fill(self, workers: Workers, corpus: Any, budget: int) -> None:
        settings, countings = self.settings, _paths(self.settings)
        plan = [(path, held) for paths in countings for path in paths for held in self.splits.fits]

        def tasks() -> Iterator[tuple[Any, trials.Fit]]:
            for paths in countings:  # Lazily, so that only the counts in use are in memory.
                _, (matrix,) = _run(workers, trials.count, corpus, settings[paths[0][0]])
                for path in paths:
                    recipe, values = settings[path[0]].recipe, tuple(_value(settings[at]) for at in path)
                    yield from ((matrix, trials.Fit(recipe, values, held)) for held in self.splits.fits)

        with progress("Tuning", len(plan)) as advance:
            outcomes = workers.map(trials.score, tasks(), self.splits.parts, budget)
            for (path, held), outcome in zip(plan, outcomes, strict=True):
                self._enter(path, held, outcome)
                advance(1)

    def _enter(self, path: list[int], held: Held, outcome: trials.Outcome) -> None:
        if held in self.splits.ranking:
            self.predicted[np.ix_(np.array(path), self.splits.fits[held])] = outcome.predicted
            self.seconds[path] += outcome.seconds / len(path)
            for at, error in zip(path, outcome.errors, strict=True):
                self.errors[at] = self.errors[at] or error
        ran = np.array([not error for error in outcome.errors])
        self.hits[held][path] = self.splits.hits(held, outcome.predicted) * ran[:, None]

    def results(self, grid: Grid) -> list[Trial]:
        rows = zip(self.settings, self.splits.accuracies(self.hits), self.seconds.tolist(), self.errors, strict=True)
        return [
            Trial(setting.values, error=error)
            if error
            else Trial(
                setting.values,
                float(row.mean()),
                float(row.std()) if row[1:].size else None,
                row.tolist(),
                took,
                cleaning=grid.cleaning_for(setting.values),
            )
            for setting, row, took, error in rows
        ]
