"""Stacking: score the base learners on held-out rows, blend them, then refit on all rows and add their coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

import numpy as np

from lextally.classify.data.sampling import tenths
from lextally.classify.training.base_learners import BaseLearner, base_learners
from lextally.classify.training.blending import Blend, HeldScores
from lextally.classify.training.holdout import HoldOut
from lextally.classify.training.matrix import Fold, TrainingMatrix, View
from lextally.classify.training.methods import Stage
from lextally.classify.training.recipe import AUTO
from lextally.learn.coefficients import Coefficients, sparse_sum
from lextally.learn.matrix import Matrix
from lextally.runtime.notices import Advance, progress
from lextally.runtime.threads import map_threads

Part = tuple[View, Coefficients]  # One base learner's share of the model.

_CURVE = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # Shares of the training rows.
_PLAIN_SVM = BaseLearner("svm", "words", (1,), rough=True)  # Cheap enough for `auto` always to have a learning curve.


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    learners: list[BaseLearner]
    folds: list[Fold]  # Those that were cross-validated.
    held: HeldScores
    blend: Blend
    final: Fold  # The vocabulary and IDF of the coefficients.
    coefficients: Coefficients
    learning_curve: list[list[float]]

    def factors(self) -> dict[str, float]:
        """Each base learner's part in the blend."""
        names = [name for learner in self.learners for name in learner.names()]
        return {name: round(factor, 3) for name, factor in zip(names, self.blend.factors.tolist(), strict=True)}


def fit(matrix: TrainingMatrix, holdout: HoldOut, seed: int, with_curve: bool) -> Fit:
    held = partial(
        HeldScores,
        labels=matrix.labels.take(holdout.held),
        tenths=tenths(holdout.groups[holdout.held], seed),
    )
    if holdout.warm_start:
        return _fit_warm(matrix, holdout, held, with_curve)
    return _fit_folds(matrix, holdout, held, with_curve)


def _fit_warm(
    matrix: TrainingMatrix, holdout: HoldOut, held_scores: Callable[..., HeldScores], with_curve: bool
) -> Fit:
    (learner,) = base_learners(matrix)
    final = Fold(matrix, holdout.held, warm_start=True)
    final.check_vocabulary()
    with progress("Training"):
        scores, coefficients = learner.score_then_finish(final)
    held = held_scores(scores=scores[None])
    return Fit(
        learners=[learner],
        folds=[],
        held=held,
        blend=Blend.fit(held),
        final=final,
        coefficients=coefficients,
        learning_curve=_learning_curve(learner, Fold(matrix, holdout.held)) if with_curve else [],
    )


def _fit_folds(
    matrix: TrainingMatrix, holdout: HoldOut, held_scores: Callable[..., HeldScores], with_curve: bool
) -> Fit:
    learners, final = base_learners(matrix), Fold(matrix, np.zeros(len(matrix.labels), bool))
    final.check_vocabulary()
    folds = map_threads(partial(Fold, matrix), holdout.masks())
    auto = matrix.recipe.method == AUTO
    curves = []
    if folds and (auto or with_curve) and not matrix.labels.multi_label:
        curves = [partial(_learning_curve, _PLAIN_SVM if auto else learners[0], folds[0])]

    with progress("Training", (len(folds) + 1) * len(learners)) as advance:
        if matrix.is_sparse:  # Made now, or each learner's thread would make its own.
            map_threads(Fold.shortlists, [final, *folds])

        def score(learner: BaseLearner, fold: Fold) -> np.ndarray:
            scores = learner.score(fold)
            advance(1)
            return scores

        scores = map_threads(call, [partial(score, learner, fold) for learner in learners for fold in folds])
        if folds:
            by_fold = [np.concatenate(scores[at :: len(folds)]) for at in range(len(folds))]
            held = held_scores(scores=in_row_order(by_fold, folds))
        else:
            strengths = sum(len(learner.strengths) for learner in learners)
            held = held_scores(scores=np.zeros((strengths, 0, matrix.classes)))
        blend = Blend.fit(held)
        # One final fit is much the longest, so the curve fills the time of the other threads.
        tasks: list[Callable[[], Any]] = [*curves, *_final_fits(learners, final, blend, advance)]
        done = map_threads(call, tasks)
        coefficients = blend.scale(_add_up(done[len(curves) :], final))
    return Fit(
        learners=learners,
        folds=folds,
        held=held,
        blend=blend,
        final=final,
        coefficients=coefficients,
        learning_curve=done[0] if curves else [],
    )


def in_row_order(scores: list[np.ndarray], folds: list[Fold]) -> np.ndarray:
    """Each fold's scores (learners by rows by classes) as one array, with its rows in the order of the data."""
    if len(folds) == 1:
        return scores[0]
    order = np.argsort(np.concatenate([np.flatnonzero(fold.held) for fold in folds]))
    return np.concatenate(scores, axis=1)[:, order]


def blended_coefficients(
    learners: list[BaseLearner], fold: Fold, blend: Blend, advance: Advance | None = None
) -> Coefficients:
    """Fit each base learner that has a part in the blend, and add them up."""
    return blend.scale(_add_up(map_threads(call, _final_fits(learners, fold, blend, advance)), fold))


def _final_fits(
    learners: list[BaseLearner], fold: Fold, blend: Blend, advance: Advance | None
) -> list[Callable[[], Part]]:
    def fit_one(learner: BaseLearner, factors: np.ndarray) -> Part:
        fit_learner = learner.sparse_coefficients if fold.matrix.is_sparse else learner.coefficients
        coefficients = fit_learner(fold, factors)
        if advance:
            advance(1)
        return learner.view, coefficients

    factors = np.split(blend.factors, np.cumsum([len(learner.strengths) for learner in learners])[:-1])
    return [partial(fit_one, learner, own) for learner, own in zip(learners, factors, strict=True) if own.any()]


def _add_up(parts: list[Part], fold: Fold) -> Coefficients:
    if fold.matrix.is_sparse:
        return sparse_sum([part for _, part in parts if isinstance(part, Matrix)])
    total = np.zeros((fold.matrix.width + 1, fold.matrix.classes), np.float32)
    for view, coefficients in parts:
        assert isinstance(coefficients, np.ndarray)
        for place in fold.places(view):
            own, coefficients = np.split(coefficients, [place.stop - place.start])
            total[place] += own
    return total


def _learning_curve(learner: BaseLearner, fold: Fold) -> list[list[float]]:
    """Training rows and held-out accuracy, as one learner is given ever more of the rows."""
    chances = np.random.default_rng(0).random(len(fold.weights))
    samples = [np.where(chances < share, fold.weights, 0) for share in _CURVE]
    stages = [Stage(learner.strengths[0], weights) for weights in samples if weights.any()]
    if not stages:
        return []
    right = learner.score(fold, stages).argmax(axis=2) == fold.matrix.labels.codes[fold.held]
    return [
        [int(np.count_nonzero(stage.weights)), round(float(row.mean()), 4)]
        for stage, row in zip(stages, right, strict=True)
    ]
