"""Which training rows to hold out. The more rows there are, the smaller the share that a true score needs."""

import math
from dataclasses import dataclass

import numpy as np

from lextally.classify.counting import TrainingSet
from lextally.classify.job import Job
from lextally.classify.matrix import TrainingMatrix
from lextally.classify.recipe import AUTO
from lextally.classify.sampling import FEW_ROWS, MOST_HELD_SCORES, draws, is_drawn
from lextally.learn.folds import ALWAYS_TRAINED
from lextally.runtime.errors import InputError, option

FOLDS = 5
_ENOUGH_ROWS = 4000  # Held-out rows, to fit a blend and to score it within about a point.
_ENOUGH_FOR_RARE_LABELS = 20_000
_MANY_ENTRIES = 8_000_000  # For each 100 classes. Past this, folds cost so much that half the held rows must do.


@dataclass(frozen=True, eq=False, kw_only=True)
class HoldOut:
    folds: np.ndarray  # For each row, the fold in which it is held out, or ALWAYS_TRAINED.
    groups: np.ndarray  # For each row, a key that it shares with the rows that must stay on its side.
    method: str  # In words.
    warm_start: bool = False  # One small hold-out, from which the final fit goes on.

    @property
    def held(self) -> np.ndarray:
        return self.folds != ALWAYS_TRAINED

    def masks(self) -> list[np.ndarray]:
        """The rows that each fold holds out."""
        return [self.folds == number for number in np.unique(self.folds[self.held])]


def split(job: Job, data: TrainingSet, scorable: np.ndarray | None = None) -> HoldOut:
    """Given a mask of `scorable` rows, all of those are cross-validated and no other row is held out."""
    matrix, recipe, validation, groups = data.matrix, job.recipe, job.validation, data.groups
    single = recipe.method != AUTO and matrix.rows > FEW_ROWS and not matrix.labels.multi_label
    single = single and not job.own_split and scorable is None
    if single:
        folds, method = np.where(is_drawn(groups, matrix.rows, validation.seed), 0, ALWAYS_TRAINED), "a random hold-out"
    else:
        table = data.examples.kept_table() if data.examples and job.own_split else None
        strata = matrix.labels.strata()
        if scorable is not None:
            strata = np.where(scorable, strata, -1)
        folds, method = validation.folds(table, strata, groups, FOLDS), _method(job)
        if scorable is not None:
            folds[np.isin(groups, groups[~scorable])] = ALWAYS_TRAINED
        elif not job.out_of_fold:
            _hold_fewer(folds, matrix, draws(groups, validation.seed + 1))
    if not job.out_of_fold:
        _train_on_crowds(folds, groups)
    sizes = np.bincount(folds[folds != ALWAYS_TRAINED])
    if not sizes.any() or sizes.max() == matrix.rows:  # All rows are copies, or of one group.
        if job.own_split:
            remedy = f"Check {option('group')} and {option('holdout')}."
            raise InputError(f"No rows can be held out and leave others to train on. {remedy}")
        return HoldOut(folds=np.full_like(folds, ALWAYS_TRAINED), groups=groups, method="none")
    warm_start = single and recipe.limits().keeps_all and recipe.max_size is None
    return HoldOut(folds=folds, groups=groups, method=method, warm_start=warm_start)


def _method(job: Job) -> str:
    if job.validation.latest:
        return "the newest rows"
    return "a stratified hold-out" if job.validation.holdout else "cross-validation"


def _hold_fewer(folds: np.ndarray, matrix: TrainingMatrix, chances: np.ndarray) -> None:
    """Keep only as many folds as a true score needs, and of those only as many rows as have room for their scores."""
    enough = _ENOUGH_FOR_RARE_LABELS if matrix.labels.multi_label else _ENOUGH_ROWS
    if matrix.entries * max(matrix.classes / 100, 1) > _MANY_ENTRIES:
        enough //= 2
    folds[folds >= math.ceil(enough * FOLDS / len(folds))] = ALWAYS_TRAINED
    share = MOST_HELD_SCORES / matrix.classes / max(np.count_nonzero(folds != ALWAYS_TRAINED), 1)
    folds[chances > share] = ALWAYS_TRAINED


def _train_on_crowds(folds: np.ndarray, groups: np.ndarray) -> None:
    """Train on a text with hundreds of copies. Held out, that one text would decide the score and the calibration."""
    if len(held := np.flatnonzero(folds != ALWAYS_TRAINED)):
        _, group, sizes = np.unique(groups[held], return_inverse=True, return_counts=True)
        folds[held[sizes[group] > max(len(held) / 200, 10 * np.median(sizes))]] = ALWAYS_TRAINED
