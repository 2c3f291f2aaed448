"""Stacking: score the base learners on held-out rows, blend them, then refit on all rows and add their coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import call, iadd
from typing import Any

import numpy as np

from lextally.classify.model.decision import Answers
from lextally.classify.training.base_learners import BaseLearner, base_learners
from lextally.classify.training.blending import Blend, HeldScores, cross_fitted
from lextally.classify.training.holdout import HoldOut
from lextally.classify.training.matrix import Fold, TrainingMatrix
from lextally.classify.training.methods import Stage
from lextally.classify.training.recipe import AUTO
from lextally.learn.coefficients import Coefficients, sparse_sum
from lextally.learn.folds import draw_folds, row_order
from lextally.runtime.notices import Advance, progress
from lextally.runtime.threads import map_threads

_CURVE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_ROUGH_SVM = BaseLearner("svm", "words", (1,), slack=4)  # This is so cheap that `auto` always has a learning curve.


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    learners: list[BaseLearner]
    folds: list[Fold]  # These were cross-validated. A warm start has none.
    held: HeldScores
    blend: Blend
    final: Fold  # This has the vocabulary and IDF of the coefficients.
    coefficients: Coefficients
    learning_curve: list[list[float]]

    def factors(self) -> dict[str, float]:
        """Name each member of the blend, with its factor."""
        names = [name for learner in self.learners for name in learner.names()]
        return {name: round(factor, 3) for name, factor in zip(names, self.blend.factors.tolist(), strict=True)}

    def answers(self) -> Answers:
        """Answer each held-out row under a blend that it had no say in. A calibration alone changes no row's class."""
        return self.blend.answers(self.held) if self.blend.only_calibrates else cross_fitted(self.held)


def fit(matrix: TrainingMatrix, holdout: HoldOut, seed: int, with_curve: bool) -> Fit:
    """Fit the recipe's learners. `auto` measures a learning curve even without `with_curve`."""
    learners = base_learners(matrix)
    curve = _ROUGH_SVM if matrix.recipe.method == AUTO else learners[0] if with_curve else None
    if not holdout.warm_start:
        final, *folds = map_threads(partial(Fold, matrix), [np.zeros(len(matrix.labels), bool), *holdout.masks()])
        return fit_folds(learners, final, folds, holdout, seed, None if matrix.labels.multi_label else curve)
    final = Fold(matrix, holdout.held, warm_start=True)
    final.check_vocabulary()
    with progress("Training"):
        scores, coefficients = learners[0].score_then_finish(final)
    held = _held_scores(scores[None], matrix, holdout, seed)
    return Fit(
        learners=learners,
        folds=[],
        held=held,
        blend=Blend.fit(held),
        final=final,
        coefficients=coefficients,
        learning_curve=_learning_curve(curve, Fold(matrix, holdout.held)) if curve else [],
    )


def fit_folds(
    learners: list[BaseLearner],
    final: Fold,
    folds: list[Fold],
    holdout: HoldOut,
    seed: int,
    curve: BaseLearner | None = None,
) -> Fit:
    """Blend the learners by their scores on the `folds`, and refit them on `final`. `curve` gives a learning curve."""
    final.check_vocabulary()
    with progress("Training", (len(folds) + 1) * len(learners)) as advance:
        if final.matrix.plan.sparse:  # Otherwise each learner's thread would make its own shortlists.
            map_threads(Fold.shortlists, [final, *folds])

        def score(learner: BaseLearner, fold: Fold) -> np.ndarray:
            scores = learner.score(fold)
            advance(1)
            return scores

        tasks: list[Callable[[], Any]] = [partial(score, learner, fold) for learner in learners for fold in folds]
        if curve and folds:
            tasks.append(partial(_learning_curve, curve, folds[0]))
        done = map_threads(call, tasks)
        learning_curve = done.pop() if curve and folds else []
        scores = np.zeros((sum(len(learner.path) for learner in learners), 0, final.matrix.classes), np.float32)
        if folds:
            scores = in_row_order([np.concatenate(done[at :: len(folds)]) for at in range(len(folds))], folds)
        held = _held_scores(scores, final.matrix, holdout, seed)
        blend = Blend.fit(held)
        return Fit(
            learners=learners,
            folds=folds,
            held=held,
            blend=blend,
            final=final,
            coefficients=blended_coefficients(learners, final, blend, advance),
            learning_curve=learning_curve,
        )


def _held_scores(scores: np.ndarray, matrix: TrainingMatrix, holdout: HoldOut, seed: int) -> HeldScores:
    folds = draw_folds(holdout.groups[holdout.held], matrix.plan.blend_folds, seed)
    return HeldScores(scores=scores, labels=matrix.labels.take(holdout.held), folds=folds)


def in_row_order(scores: list[np.ndarray], folds: list[Fold]) -> np.ndarray:
    """Join the folds' scores (members by rows by classes) into one array, with its rows in the order of the data."""
    return scores[0] if len(folds) == 1 else np.concatenate(scores, axis=1)[:, row_order([f.held for f in folds])]


def blended_coefficients(
    learners: list[BaseLearner], fold: Fold, blend: Blend, advance: Advance = lambda _: None
) -> Coefficients:
    """Fit each base learner that has a part in the blend, and add them up."""

    def fit_one(learner: BaseLearner, factors: np.ndarray) -> Any:
        coefficients = learner.coefficients(fold, factors)
        advance(1)
        return coefficients

    factors = np.split(blend.factors, np.cumsum([len(learner.path) for learner in learners])[:-1])
    parts = map_threads(
        call, [partial(fit_one, *pair) for pair in zip(learners, factors, strict=True) if pair[1].any()]
    )
    return blend.scale(sparse_sum(parts) if fold.matrix.plan.sparse else reduce(iadd, parts))


def _learning_curve(learner: BaseLearner, fold: Fold) -> list[list[float]]:
    """Give one learner ever more of the rows, and return pairs of training rows and held-out accuracy."""
    chances = np.random.default_rng(0).random(len(fold.weights))
    samples = [np.where(chances < share, fold.weights, 0) for share in _CURVE_SHARES]
    stages = [Stage(learner.path[0], weights) for weights in samples if weights.any()]
    if not stages:
        return []
    right = learner.score(fold, stages).argmax(axis=2) == fold.matrix.labels.codes[fold.held]
    return [
        [int(np.count_nonzero(stage.weights)), round(float(row.mean()), 4)]
        for stage, row in zip(stages, right, strict=True)
    ]
