"""Stacking: score the base learners on held-out rows, blend them, then refit on all rows and add their coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from lextally.classify.base_learners import BaseLearner, base_learners
from lextally.classify.blending import Blend, HeldScores
from lextally.classify.holdout import HoldOut
from lextally.classify.matrix import Fold, TrainingMatrix
from lextally.classify.methods import Stage
from lextally.classify.recipe import AUTO
from lextally.classify.sampling import halves
from lextally.learn.coefficients import Coefficients, sparse_sum
from lextally.runtime.notices import Advance, progress
from lextally.runtime.threads import map_threads

C = TypeVar("C")

_CURVE = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # Shares of the training rows.
_PLAIN_SVM = BaseLearner("svm", "words", (1,))  # Cheap enough for `auto` always to have a learning curve.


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
        halves=halves(holdout.groups[holdout.held], seed),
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

    def curve() -> list[list[float]]:
        if not folds or not (auto or with_curve) or matrix.labels.multi_label:
            return []
        return _learning_curve(_PLAIN_SVM if auto else learners[0], folds[0])

    with progress("Training", (len(folds) + 1) * len(learners)) as advance:
        if matrix.is_sparse:  # Made now, or each learner's thread would make its own.
            map_threads(Fold.shortlists, [final, *folds])

        def score(learner: BaseLearner, fold: Fold) -> np.ndarray:
            scores = learner.score(fold)
            advance(1)
            return scores

        # The curve runs beside the folds. It is among the longest tasks, so it starts first.
        tasks: list[Callable[[], np.ndarray | list[list[float]]]] = [
            partial(score, learner, fold) for learner in learners for fold in folds
        ]
        learning_curve, *scores = map_threads(lambda task: task(), [curve, *tasks])
        if folds:
            by_fold = [np.concatenate(scores[at :: len(folds)]) for at in range(len(folds))]
            held = held_scores(scores=in_row_order(by_fold, folds))
        else:
            strengths = sum(len(learner.strengths) for learner in learners)
            held = held_scores(scores=np.zeros((strengths, 0, matrix.classes)))
        blend = Blend.fit(held)
        coefficients = blended_coefficients(learners, final, blend, advance)
    return Fit(
        learners=learners,
        folds=folds,
        held=held,
        blend=blend,
        final=final,
        coefficients=coefficients,
        learning_curve=list(learning_curve),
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
    factors = np.split(blend.factors, np.cumsum([len(learner.strengths) for learner in learners])[:-1])
    used = [at for at in range(len(learners)) if factors[at].any()]

    def fit_each(fit_learner: Callable[[BaseLearner, Fold, np.ndarray], C]) -> list[C]:
        def fit_one(at: int) -> C:
            coefficients = fit_learner(learners[at], fold, factors[at])
            if advance:
                advance(1)
            return coefficients

        return map_threads(fit_one, used)

    if fold.matrix.is_sparse:
        return blend.scale(sparse_sum(fit_each(BaseLearner.sparse_coefficients)))
    total = np.zeros((fold.matrix.width + 1, fold.matrix.classes), np.float32)
    for at, coefficients in zip(used, fit_each(BaseLearner.coefficients), strict=True):
        total[fold.columns(learners[at].view)] += coefficients
    return blend.scale(total)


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
