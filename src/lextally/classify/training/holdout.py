"""Which training rows to hold out. The more rows there are, the smaller the share that a true score needs."""

import math
from dataclasses import dataclass

import numpy as np

from lextally.classify.data.sampling import MOST_DRAWN_ROWS, MOST_HELD_SCORES, draws
from lextally.classify.training.counting import TrainingSet
from lextally.classify.training.job import Job
from lextally.classify.training.matrix import TrainingMatrix
from lextally.io.tables.table import Table
from lextally.learn.folds import ALWAYS_TRAINED
from lextally.runtime.errors import InputError, option

FOLDS = 5
_ENOUGH_ROWS = 4000  # Held-out rows, to fit a blend and to score it within about a point.
_ENOUGH_FOR_RARE_LABELS = 20_000
_ENOUGH_AMONG_MANY_CLASSES = 1500  # Each held-out row has a score for every class.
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
    matrix, recipe, groups = data.matrix, job.recipe, data.groups.keys
    share = data.single_share(job) if scorable is None else None
    if share is not None:
        folds, method = np.where(draws(groups, job.validation.seed) < share, 0, ALWAYS_TRAINED), "a random hold-out"
    else:
        table = data.examples.kept_table() if data.examples and job.own_split else None
        folds, method = _folds(job, data, table, scorable), _method(job)
        if job.validation.group:
            groups = job.validation.groups(table, groups).astype(np.uint64)
    if not job.out_of_fold:
        _train_on_crowds(folds, data.groups.keys)
    if not _gives_an_estimate(folds, matrix):
        if job.own_split:
            remedy = f"Check {option('group')} and {option('holdout')}."
            raise InputError(f"No rows can be held out and leave others of their classes to train on. {remedy}")
        return HoldOut(folds=np.full_like(folds, ALWAYS_TRAINED), groups=groups, method="none")
    warm_start = share is not None and recipe.limits().keeps_all and recipe.max_size is None
    return HoldOut(folds=folds, groups=groups, method=method, warm_start=warm_start)


def _method(job: Job) -> str:
    if job.validation.latest:
        return "the newest rows"
    return "a stratified hold-out" if job.validation.holdout else "cross-validation"


def _folds(job: Job, data: TrainingSet, table: Table | None, scorable: np.ndarray | None) -> np.ndarray:
    matrix, keys = data.matrix, data.groups.keys
    if scorable is not None:
        folds = job.validation.folds(table, np.where(scorable, matrix.labels.strata(), -1), keys, FOLDS)
        return np.where(np.isin(keys, keys[~scorable]), ALWAYS_TRAINED, folds)
    folds = job.validation.folds(table, matrix.labels.strata(), keys, FOLDS)
    if job.out_of_fold:
        return folds
    # Only as many folds as a true score needs, and of those only as many rows as there is room to score.
    enough = MOST_DRAWN_ROWS if matrix.has_cuts else _ENOUGH_ROWS
    if matrix.labels.multi_label:
        enough = _ENOUGH_FOR_RARE_LABELS
    if matrix.is_sparse:
        enough = _ENOUGH_AMONG_MANY_CLASSES
    elif matrix.entries * max(matrix.classes / 100, 1) > _MANY_ENTRIES:
        enough //= 2
    folds[folds >= math.ceil(enough * FOLDS / len(folds))] = ALWAYS_TRAINED
    most_rows = MOST_HELD_SCORES / matrix.classes
    if matrix.is_sparse and not (job.own_split or matrix.has_cuts):
        most_rows = 2 * enough
    share = most_rows / max(int(np.count_nonzero(folds != ALWAYS_TRAINED)), 1)
    folds[draws(keys, job.validation.seed + 1) > share] = ALWAYS_TRAINED
    return folds


def _gives_an_estimate(folds: np.ndarray, matrix: TrainingMatrix) -> bool:
    """Whether most held-out labels have others of their class to be learned from. If not, they score about 0."""
    labels = matrix.labels
    sizes = labels.sizes(labels.weights) + (matrix.sums.sizes if matrix.sums else 0)
    learnable = held = 0
    for number in np.unique(folds[folds != ALWAYS_TRAINED]):
        if np.count_nonzero(folds == number) == matrix.rows:
            return False
        fold = labels.take(folds == number)
        taught_elsewhere = fold.sizes(fold.weights) < (1 - 1e-9) * sizes
        learnable += int(taught_elsewhere[fold.codes].sum())
        held += len(fold.codes)
    return 2 * learnable > held


def _train_on_crowds(folds: np.ndarray, groups: np.ndarray) -> None:
    """Train on a text with hundreds of copies. Held out, that one text would decide the score and the calibration."""
    if len(held := np.flatnonzero(folds != ALWAYS_TRAINED)):
        _, group, sizes = np.unique(groups[held], return_inverse=True, return_counts=True)
        folds[held[sizes[group] > max(len(held) / 200, 10 * np.median(sizes))]] = ALWAYS_TRAINED
