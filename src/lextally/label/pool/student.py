"""Self-training: an ordinary linear classifier, the student, learns from the labels that were spread over the pool."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from lextally.classify.data.examples import Examples
from lextally.classify.data.labels import Labels, with_class_weights
from lextally.classify.training.base_learners import BaseLearner
from lextally.classify.training.fitting import Fit, fit_folds
from lextally.classify.training.holdout import HoldOut
from lextally.classify.training.matrix import Fold, TrainingMatrix
from lextally.label.pool.graph import PoolGraph
from lextally.label.pool.spreading import margins, spread
from lextally.runtime.notices import progress
from lextally.runtime.threads import map_threads

_C = 1.5


def fit_student(matrix: TrainingMatrix, examples: Examples, graph: PoolGraph, holdout: HoldOut, seed: int) -> Fit:
    """Fit to examples of which only some have labels. Each fold spreads only the labels that it does not hold out."""
    given, groups = examples.labels, examples.groups.keys
    student = BaseLearner("svm", "all", (matrix.recipe.C or _C,))

    def guessed(held: np.ndarray) -> Fold:
        shown = ~held[given.rows]
        shares = spread(graph, given.rows[shown], given.codes[shown], matrix.classes)
        codes, weights = shares.argmax(axis=1).astype(np.int32), margins(shares).astype(float)
        # A new text has no copy in the pool to be recognised by, so a held-out one may have none either.
        weights[np.isin(groups, groups[held])] = 0
        codes[given.rows], weights[given.rows] = given.codes, given.weights[given.rows]
        labels = Labels(given.classes, np.arange(len(codes)), codes, weights)
        advance(1)
        return Fold(replace(matrix, labels=with_class_weights(labels, matrix.recipe.class_weight)), held)

    masks = [np.zeros(len(graph), bool), *holdout.masks()]
    # The BLAS limit is global, so a fold that ends early would lift its own for all.
    with progress("Learning from the unlabelled rows", len(masks)) as advance, threadpool_limits(1, "blas"):
        final, *folds = map_threads(guessed, masks)
    return fit_folds([student], final, folds, holdout, seed)
