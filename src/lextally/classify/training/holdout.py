"""Choosing which training rows to hold out.

A classifier differs from the other jobs in scoring only as many rows as its plan asks for, since each fold costs a fit.
"""

import math
from dataclasses import dataclass

import numpy as np

from lextally.classify.training.counting import TrainingSet
from lextally.classify.training.job import Job
from lextally.classify.training.matrix import TrainingMatrix
from lextally.learn.folds import ALWAYS_TRAINED, FOLDS, draws, fold_masks
from lextally.runtime.errors import InputError, option


@dataclass(frozen=True, eq=False, kw_only=True)
class HoldOut:
    folds: np.ndarray  # Each row has the fold in which it is held out, or ALWAYS_TRAINED.
    groups: np.ndarray  # Rows with the same key stay on one side of every split.
    method: str  # This says in words how the rows were held out.
    warm_start: bool = False  # The final fit goes on from the fit that was scored on one small hold-out.

    @property
    def held(self) -> np.ndarray:
        return self.folds != ALWAYS_TRAINED

    def masks(self) -> list[np.ndarray]:
        return fold_masks(self.folds)


def split(job: Job, data: TrainingSet, scorable: np.ndarray | None = None) -> HoldOut:
    """Hold out rows as planned. Given a mask of `scorable` rows, cross-validate all of those and no others."""
    matrix, validation, groups = data.matrix, job.validation, data.groups.keys
    share = matrix.plan.held_share if scorable is None else None
    if share is not None:
        folds, method = np.where(draws(groups, validation.seed) < share, 0, ALWAYS_TRAINED), "a random hold-out"
    else:
        table, strata = data.examples.kept_table() if data.examples and job.own_split else None, matrix.labels.strata()
        folds = validation.folds(table, strata if scorable is None else np.where(scorable, strata, -1), groups)
        spared = _beyond_plan(folds, data, validation.seed) if scorable is None else np.isin(groups, groups[~scorable])
        folds[spared], method = ALWAYS_TRAINED, _method(job)
        if validation.group:
            groups = validation.groups(table, groups).astype(np.uint64)
    if not job.out_of_fold:
        _train_on_large_groups(folds, data.groups.keys)
    if not _gives_an_estimate(folds, matrix):
        if job.own_split:
            remedy = f"Check {option('group')} and {option('holdout')}."
            raise InputError(f"No rows can be held out and leave others of their classes to train on. {remedy}")
        return HoldOut(folds=np.full_like(folds, ALWAYS_TRAINED), groups=groups, method="none")
    warm_start = share is not None and job.recipe.limits().keeps_all and job.recipe.max_size is None
    return HoldOut(folds=folds, groups=groups, method=method, warm_start=warm_start)


def _method(job: Job) -> str:
    if job.validation.latest:
        return "the newest rows"
    return "a stratified hold-out" if job.validation.holdout else "cross-validation"


def _beyond_plan(folds: np.ndarray, data: TrainingSet, seed: int) -> np.ndarray:
    """Mark the folds that a true score does not need, and the rows of the other folds that there is no room for."""
    plan = data.matrix.plan
    needed = (folds != ALWAYS_TRAINED) & (folds < math.ceil(plan.least_held_rows * FOLDS / len(folds)))
    return ~needed | (draws(data.groups.keys, seed + 1) > plan.most_held_rows / max(needed.sum(), 1))


def _gives_an_estimate(folds: np.ndarray, matrix: TrainingMatrix) -> bool:
    """Tell if most held-out labels have others of their class to be learned from. If not, they score about 0."""
    sizes, learnable, held = matrix.class_sizes(), 0, 0
    for rows in fold_masks(folds):
        if np.count_nonzero(rows) == matrix.rows:
            return False
        fold = matrix.labels.take(rows)
        taught_elsewhere = fold.sizes(fold.weights) < (1 - 1e-9) * sizes
        learnable += int(taught_elsewhere[fold.codes].sum())
        held += len(fold.codes)
    return 2 * learnable > held


def _train_on_large_groups(folds: np.ndarray, groups: np.ndarray) -> None:
    """Train on a text with hundreds of copies. Held out, that one text would decide the score and the calibration."""
    if len(held := np.flatnonzero(folds != ALWAYS_TRAINED)):
        _, group, sizes = np.unique(groups[held], return_inverse=True, return_counts=True)
        folds[held[sizes[group] > max(len(held) / 200, 10 * np.median(sizes))]] = ALWAYS_TRAINED
