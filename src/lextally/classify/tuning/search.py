"""Grid search: score each setting and plain training on the same folds, score the choosing, and refit the winner."""

import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lextally.classify.data.examples import Examples
from lextally.classify.model.decision import has_dominant_class
from lextally.classify.training.job import Job
from lextally.classify.tuning import trials
from lextally.classify.tuning.grid import AXES, NONE, Grid, Setting, path_axis
from lextally.classify.tuning.splits import NO_ANSWER, Held, Splits
from lextally.io.names import name_source
from lextally.io.reading import Reading, read_table
from lextally.runtime.cluster import Workers, open_workers
from lextally.runtime.errors import InputError, option
from lextally.runtime.memory import check_fits, memory_budget
from lextally.runtime.notices import keeping_warnings, notice, progress
from lextally.runtime.results import NOT_IN_JSON, Result
from lextally.text.cleaning import Cleaning


@dataclass(frozen=True)
class Trial:
    """A trial is one setting's result in a grid search.

    Attributes
    ----------
    setting : dict
        The value on each axis.
    mean, spread : float or None
        The mean and standard deviation of `scores`. A single hold-out has no spread.
    scores : list of float
        The accuracy on each fold.
    seconds : float
        The time that its fits took.
    error : str or None
        The reason why the setting could not run.
    """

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
        if isinstance(value, float):
            return repr(float(f"{value:.4g}"))
        return "–" if value is None else str(value)

    def describe(self, axes: list[str]) -> str:
        """Describe the setting by its values on these axes."""
        return ", ".join(f"{axis} {self.shown(axis)}" for axis in axes if axis in self.setting) or self.shown("method")

    @property
    def options(self) -> str:
        """These options of `lextally train classifier` give the setting and all its cleaning."""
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
                words += _flag(axis, value)
        return shlex.join(words)


@dataclass(frozen=True, kw_only=True)
class Tuning(Result):
    """This is the result of a grid search.

    Attributes
    ----------
    model : Classifier
        The winner, refitted on all `rows`: the grid's `best`, unless the `default` scored higher.
    accuracy : float
        The accuracy to expect. Unlike `best.mean`, it is from rows that had no say in the choice of a setting.
    held_out : dict
        That accuracy with its interval, its baseline and the macro-F1.
    best, default : Trial
        The grid's best setting, and plain training with the same options. `default_won` says which won.
    grid_held_out, default_held_out : dict
        The two scores that were compared, on the same rows. The second is None if plain training failed.
    compared_by : {"accuracy", "macro_f1"}
        Macro-F1 decides if one class holds nearly all rows.
    command : str
        A command that trains the same model.
    trials : list of Trial
        Every setting, with the best first and those that failed last. They differ on the `axes`.
    folds : ndarray of shape (n_rows,)
        The fold in which each row was held out, or -1.
    """

    page: ClassVar[str] = "tuning"

    rows: int
    accuracy: float
    held_out: dict[str, Any]
    best: Trial
    default: Trial
    default_won: bool
    grid_held_out: dict[str, Any]
    default_held_out: dict[str, Any] | None
    compared_by: str
    command: str = field(compare=False)
    seconds: float = field(compare=False)
    axes: list[str]
    trials: list[Trial] = field(repr=False)
    source: str | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)  # The report names it.
    folds: np.ndarray = field(repr=False, compare=False, metadata=NOT_IN_JSON)
    model: Any = field(repr=False, compare=False, metadata=NOT_IN_JSON)  # The library puts its estimator here.

    @property
    def winner(self) -> Trial:
        return self.default if self.default_won else self.best

    def ranking(self) -> list[Trial]:
        """Rank plain training and the trials that ran by their mean accuracy. The winner leads its equals."""
        ran = [trial for trial in (*self.trials, self.default) if not trial.error]
        return sorted(ran, key=lambda trial: (-round(trial.mean or 0, 12), trial is not self.winner))

    def leaders(self, count: int) -> list[tuple[int, Trial]]:
        """Return the first `count` trials with their ranks, and plain training wherever it came."""
        return [(rank, trial) for rank, trial in enumerate(self.ranking(), 1) if rank <= count or trial is self.default]

    def verdict(self) -> str:
        """Say how the grid did against plain training."""
        if self.default_held_out is None:
            return f"Plain training could not run beside the grid. {self.default.error}"
        grid, default = (score[self.compared_by] for score in (self.grid_held_out, self.default_held_out))
        if self.compared_by == "accuracy":
            scores = f"the grid's choice is right on {grid:.2%} and plain training on {default:.2%}"
        else:
            scores = f"the grid's choice has a macro-F1 of {grid:.3f} and plain training {default:.3f}"
        return f"On held-out rows, {scores}, so {'plain training' if self.default_won else 'the grid'} wins."

    def advice(self) -> str | None:
        """Say what to try next, if the grid won with a C or alpha at an end of its values."""
        if self.default_won:
            return None
        best, axis = self.best.setting, path_axis(self.best.setting["method"])
        path = [trial for trial in self.trials if trial.setting | {axis: best[axis]} == best and not trial.error]
        values = [trial.setting[axis] for trial in path]
        if len(path) < 3 or path[1].mean == self.best.mean or min(values) < best[axis] < max(values):
            return None
        end, beyond = ("lowest", "lower") if best[axis] == min(values) else ("highest", "higher")
        return f"The best {axis} is the {end} one tried. A grid with {beyond} values may do better."

    def failures(self) -> dict[str, int]:
        """Count the trials that each error stopped."""
        return dict(Counter(trial.error for trial in self.trials if trial.error))


def _read_file(source: str, reading: Reading, job: Job) -> Examples:
    return job.examples(read_table(source, reading))


def tune_file(job: Job, grid: Grid, source: str | Path, reading: Reading) -> Tuning:
    """Tune on a file. On a cluster, a worker reads it."""
    path = str(source if job.scheduler is None or source == "-" else Path(source).absolute())
    result = tune(job, grid, partial(_read_file, path, reading), path)
    command = _command(job, result.winner, str(source), reading)
    return replace(result, command=command, source=name_source([path], reading.sample))


def tune(job: Job, grid: Grid, read: trials.Read, *files: str) -> Tuning:
    started, settings, budget = time.perf_counter(), grid.settings(), memory_budget(job.memory)
    _check_any([setting.error for setting in settings])
    with open_workers(job.scheduler, budget) as workers:
        workers.check_files(files)
        splits, (corpus,) = _run(workers, trials.load, replace(job, scheduler=None), read)
        remedy = f"give fewer values, or use {option('sample')}"
        check_fits(2 * len(settings) * len(splits.parts), budget, "This grid", remedy)
        results = _Results(settings, splits)
        results.fill(workers, corpus, budget if workers.remote else budget // workers.threads)
        _check_any(results.errors)
        found = results.as_trials(grid)
        order = sorted(range(len(found)), key=lambda at: (found[at].mean is None, -round(found[at].mean or 0, 12)))

        default, plain_answers = _try_default(workers, corpus, grid, splits)
        nested = results.nested_answers()
        grid_score, default_score = splits.score(nested, "nested cross-validation"), None
        if plain_answers is not None:
            default_score = splits.score(np.where(nested == NO_ANSWER, NO_ANSWER, plain_answers), "cross-validation")
        metric = "macro_f1" if has_dominant_class(splits.labels.sizes() / len(splits.labels)) else "accuracy"
        default_won = default_score is not None and default_score[metric] > grid_score[metric]
        model, _ = _run(workers, trials.refit, corpus, grid.default() if default_won else settings[order[0]])

    # The refit scored itself on rows that helped to choose it, so the model keeps the score from here instead. The
    # exception is a model with thresholds, since only its own score is for the answers that they give.
    winner, held_out = (default, default_score) if default_score and default_won else (found[order[0]], grid_score)
    own = model.about["held_out"] or {}
    if model.decision.class_thresholds is not None and own:
        held_out = own
    held_out = held_out | {"min_confidence_for_95": own.get("min_confidence_for_95")}
    return Tuning(
        rows=len(splits.parts),
        accuracy=held_out["accuracy"],
        held_out=held_out,
        best=found[order[0]],
        default=default,
        default_won=default_won,
        grid_held_out=grid_score,
        default_held_out=default_score,
        compared_by=metric,
        command=_command(job, winner, "DATA", Reading()),
        seconds=time.perf_counter() - started,
        axes=[axis for axis in AXES if len({trial.shown(axis) for trial in found}) > 1],
        trials=[found[at] for at in order],
        folds=splits.folds,
        model=model.noting(held_out=held_out, tuned=winner.setting),
    )


def _try_default(workers: Workers, corpus: Any, grid: Grid, splits: Splits) -> tuple[Trial, np.ndarray | None]:
    """Return plain training's trial and answers. It may fail where the grid does not, as it takes more memory."""
    plain, started = grid.default(), time.perf_counter()
    try:
        answers, _ = _run(workers, trials.cross_validate, corpus, plain)
    except InputError as error:
        return Trial(plain.values, error=str(error)), None
    return _trial(grid, plain, splits.accuracies(answers), time.perf_counter() - started), answers


def _trial(grid: Grid, setting: Setting, accuracies: np.ndarray, seconds: float) -> Trial:
    return Trial(
        setting.values,
        mean=float(accuracies.mean()),
        spread=float(accuracies.std()) if len(accuracies) > 1 else None,
        scores=accuracies.tolist(),
        seconds=seconds,
        cleaning=grid.cleaning_for(setting.values),
    )


def _command(job: Job, winner: Trial, source: str, reading: Reading) -> str:
    """Write the whole `lextally train classifier` that trains the winner."""
    given: dict[str, Any] = {}
    for group in (job.columns, reading, job.validation):
        given |= {f.name: getattr(group, f.name) for f in fields(group) if getattr(group, f.name) != f.default}
    words = ["lextally", "train", "classifier", source]
    for name, value in given.items():
        for item in value if isinstance(value, list) else [value]:
            words += _flag(name, item)
    return f"{shlex.join(words)} {winner.options} -o best.lxt"


def _flag(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if value is True:
        return [flag]
    return [flag, "-".join(map(str, value)) if isinstance(value, list | tuple) else str(value)]


def _check_any(errors: list[str | None]) -> None:
    if all(errors):
        raise InputError(f"No setting of the grid can run. {errors[0]}")


def _run(workers: Workers, step: Callable[[Any], tuple[Any, Any]], *task: Any) -> tuple[Any, Any]:
    """Return a step's summary and its large results, which stay on a cluster. Locally, the step has every thread."""
    if not workers.remote:
        return step(task)
    (summary, warnings), held = workers.hold(partial(_with_warnings, step), [task])[0]
    for warning in warnings:
        notice(warning)
    return summary, held


def _with_warnings(step: Callable[[Any], tuple[Any, Any]], task: Any) -> tuple[Any, Any]:
    """Run a step on a worker, and send its warnings back with its summary, since the user never sees that log."""
    with keeping_warnings() as warnings:
        summary, held = step(task)
    return (summary, warnings), held


def _paths(settings: list[Setting]) -> list[list[list[int]]]:
    """Group the settings by the counts that they share, and then into paths that differ only in a rising C or alpha."""
    countings: dict[Any, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    usable = [at for at, setting in enumerate(settings) if not setting.error]
    for at in sorted(usable, key=lambda at: _value(settings[at])):
        recipe = settings[at].recipe
        path = repr(replace(recipe, **{path_axis(recipe.method): None}))  # type: ignore[arg-type]
        countings[settings[at].tokenizer, recipe.ngrams, recipe.marks_ends, recipe.length][path].append(at)
    return [list(paths.values()) for paths in countings.values()]


def _value(setting: Setting) -> float:
    return float(setting.values[path_axis(setting.recipe.method)])


class _Results:
    """This collects what each setting predicted, as the fits come back."""

    def __init__(self, settings: list[Setting], splits: Splits) -> None:
        self.settings, self.splits = settings, splits
        self.errors = [setting.error for setting in settings]
        self.seconds = np.zeros(len(settings))
        self.predicted = np.zeros((len(settings), len(splits.parts)), np.min_scalar_type(len(splits.labels.classes)))
        self.hits = {held: np.zeros((len(settings), len(held)), np.int64) for held in splits.fits}

    def fill(self, workers: Workers, corpus: Any, budget: int) -> None:
        settings, countings = self.settings, _paths(self.settings)
        fits = [(path, held) for paths in countings for path in paths for held in self.splits.fits]

        def tasks() -> Iterator[tuple[Any, trials.Path]]:
            for paths in countings:  # Counting lazily keeps only the counts in use in memory.
                _, (matrix,) = _run(workers, trials.count, corpus, settings[paths[0][0]])
                for path in paths:
                    recipe, values = settings[path[0]].recipe, tuple(_value(settings[at]) for at in path)
                    yield from ((matrix, trials.Path(recipe, values, held)) for held in self.splits.fits)

        with progress("Tuning", len(fits)) as advance:
            outcomes = workers.map(trials.score, tasks(), self.splits.parts, budget)
            for (path, held), outcome in zip(fits, outcomes, strict=True):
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

    def nested_answers(self) -> np.ndarray:
        return self.splits.nested_answers(self.hits, self.predicted, np.array([not error for error in self.errors]))

    def as_trials(self, grid: Grid) -> list[Trial]:
        return [
            Trial(setting.values, error=error)
            if error
            else _trial(grid, setting, self.splits.accuracies(answers), seconds)
            for setting, answers, seconds, error in zip(
                self.settings, self.predicted, self.seconds.tolist(), self.errors, strict=True
            )
        ]
