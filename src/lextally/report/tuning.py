"""The page for a grid search. Each cell of a heat map is the best mean accuracy among the settings that fit it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Real

from lextally.classify.tuning.grid import path_axis
from lextally.classify.tuning.search import Trial, Tuning
from lextally.report.page import render_template

_PAIRED_AXES = 4


@dataclass(frozen=True)
class HeatMap:
    title: str
    row_title: str
    column_title: str
    rows: list[str]
    columns: list[str]
    values: list[list[float | None]]


def _levels(trials: Sequence[Trial], axis: str) -> list[str]:
    """List the values that an axis takes: numbers in rising order, then the others."""

    def order(trial: Trial) -> tuple[float, bool, str]:
        value = trial.setting.get(axis)
        return float(value) if isinstance(value, Real) else float("inf"), value != "none", trial.shown(axis)

    return sorted(found := {trial.shown(axis): order(trial) for trial in trials}, key=found.__getitem__)


def _best(trials: Iterable[Trial]) -> float | None:
    return max((trial.mean for trial in trials if trial.mean is not None), default=None)


def _map(title: str, trials: Sequence[Trial], down: Sequence[str], across: str) -> HeatMap:
    """Make a map with a row for each value of each axis in `down`."""
    rows, columns = [(axis, level) for axis in down for level in _levels(trials, axis)], _levels(trials, across)
    by_column = [[trial for trial in trials if trial.shown(across) == column] for column in columns]
    values = [[_best(t for t in some if t.shown(axis) == level) for some in by_column] for axis, level in rows]
    names = [f"{axis}: {level}" if len(down) > 1 else level for axis, level in rows]
    return HeatMap(title, "" if len(down) > 1 else down[0], across, names, columns, values)


def _varying(trials: Sequence[Trial], axes: Iterable[str]) -> list[str]:
    return [axis for axis in axes if len(_levels(trials, axis)) > 1]


def _effect(trials: Sequence[Trial], axis: str) -> float:
    """Return what the worst value of an axis costs, with every other axis at its best."""
    bests = [_best(t for t in trials if t.shown(axis) == level) or 0.0 for level in _levels(trials, axis)]
    return max(bests) - min(bests)


def render(result: Tuning) -> str:
    ran = [trial for trial in result.trials if not trial.error]
    features = [axis for axis in _varying(ran, result.axes) if axis not in ("method", "C", "alpha")]
    methods = {trial.setting["method"]: None for trial in ran}
    groups = {method: [trial for trial in ran if trial.setting["method"] == method] for method in methods}
    learners = [
        _map(method, trials, _varying(trials, features) or ["method"], path_axis(method))
        for method, trials in groups.items()
    ]
    winner = groups[result.best.setting["method"]]
    effects = {axis: _effect(winner, axis) for axis in _varying(winner, result.axes)}
    effects |= {"method": _effect(ran, "method")} if len(groups) > 1 else {}
    ranked = sorted(effects, key=lambda axis: -effects[axis])
    telling = [axis for axis in ranked if axis in features][:_PAIRED_AXES]
    return render_template(
        "tuning.html",
        result=result,
        effects=[(axis, effects[axis], f"{100 * effects[axis]:.1f}") for axis in ranked],
        overview=_map("Each choice, for each learner", ran, features, "method")
        if features and len(groups) > 1
        else None,
        learners=learners,
        pairs=[_map(f"{down} and {across}", winner, [down], across) for down, across in combinations(telling, 2)],
    )
