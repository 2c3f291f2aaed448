"""Self-training: an ordinary linear classifier, the student, learns from the labels that were spread over the pool."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from lextally.classify.data.examples import Examples
from lextally.classify.data.labels import Labels, with_class_weights
from lextally.classify.data.sampling import tenths
from lextally.classify.training.base_learners import BaseLearner
from lextally.classify.training.blending import Blend, HeldScores
from lextally.classify.training.fitting import Fit, blended_coefficients, in_row_order
from lextally.classify.training.holdout import HoldOut
from lextally.classify.training.matrix import Fold, TrainingMatrix
from lextally.label.pool.graph import PoolGraph
from lextally.label.pool.spreading import Known, margins, spread
from lextally.runtime.notices import progress
from lextally.runtime.threads import map_threads

_COST = 1.5


def fit_student(matrix: TrainingMatrix, examples: Examples, graph: PoolGraph, holdout: HoldOut, seed: int) -> Fit:
    """Fit to examples of which only some have labels. Each fold spreads only the labels that it does not hold out."""
    given, groups = examples.labels, examples.groups.keys
    known = Known(given.rows, given.codes)
    student = BaseLearner("svm", "all", (matrix.recipe.C or _COST,))

    def guessed(held: np.ndarray) -> Fold:
        shares = spread(graph, known.take(~held[known.rows]), matrix.classes)
        codes, weights = shares.argmax(axis=1).astype(np.int32), margins(shares).astype(float)
        # A new text has no copy in the pool to be recognised by, so a held-out one may have none either.
        weights[np.isin(groups, groups[held])] = 0
        codes[known.rows], weights[known.rows] = known.codes, given.weights[known.rows]
        labels = with_class_weights(
            Labels(given.classes, np.arange(len(codes)), codes, weights), matrix.recipe.class_weight
        )
        advance(1)
        return Fold(replace(matrix, labels=labels), held)

    masks = [np.zeros(len(graph), bool), *holdout.masks()]
    with progress("Learning from the unlabelled rows", 2 * len(masks)) as advance:
        with threadpool_limits(1, "blas"):  # The limit is global, so a fold that ends early would lift its own for all.
            final, *folds = map_threads(guessed, masks)
        final.check_vocabulary()
        scores = map_threads(student.score, folds)
        advance(len(folds))
        held = HeldScores(
            scores=in_row_order(scores, folds) if folds else np.zeros((1, 0, matrix.classes), np.float32),
            labels=final.matrix.labels.take(holdout.held),
            tenths=tenths(holdout.groups[holdout.held], seed),
        )
        blend = Blend.fit(held)
        coefficients = blended_coefficients([student], final, blend, advance)
    return Fit(
        learners=[student],
        folds=folds,
        held=held,
        blend=blend,
        final=final,
        coefficients=coefficients,
        learning_curve=[],
    )
