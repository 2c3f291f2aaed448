"""Fitting a stack by nested cross-validation. Whatever is derived from grades is derived again inside each fold."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from lextally.learn.boosting import average_trees, fit_trees
from lextally.learn.folds import FOLDS
from lextally.learn.matrix import Matrix
from lextally.learn.ranking import fit_thresholds
from lextally.learn.ridge import fit_ridge
from lextally.learn.trees import Trees
from lextally.relevance.data.ratings import Ratings
from lextally.relevance.model.features import FeatureBatch
from lextally.relevance.model.gaussian_process import GaussianProcess
from lextally.relevance.model.stack import (
    Stack,
    StackBlend,
    Standardizer,
    discount_spelling,
    linear_blocks,
    linear_guess,
    ridge_parts,
    tree_inputs,
)
from lextally.relevance.training.featurizing import choose_neighbours
from lextally.relevance.training.gaussian_process import fit_process
from lextally.runtime.notices import Advance
from lextally.runtime.threads import map_threads

_ALPHA, _BASELINE_ALPHA = 3.5, 0.3
_BLEND_PRIOR_ROWS = 100  # The blend stays near a plain sum until about this many rows say otherwise.
# Each ridge model goes without some folds: none, one or two. That makes sixteen, which fill one cache line.
_LEFT_OUT = [subset for size in range(3) for subset in combinations(range(FOLDS), size)]
# The trees of fold f learn from a row of fold g by the ridge model that went without both: `_WITHOUT[f, g]`.
_WITHOUT = np.array([[_LEFT_OUT.index(tuple(sorted({f, g}))) for g in range(FOLDS)] for f in range(FOLDS)])


@dataclass(frozen=True, eq=False)
class Case:
    """A stack serves either seen or new queries, and its folds hold rows out so as to imitate that case."""

    seen: bool
    folds: np.ndarray
    typical: np.ndarray  # These rows fit the case when their fold is held out. They lie in several folds.


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each row has a score and a step from regressors, a blend and thresholds that never saw its fold."""

    scores: np.ndarray
    steps: np.ndarray
    folds: np.ndarray
    stacks: list[Stack]  # Stack `f` was fitted without fold `f`.


def _tree_settings(rows: int, seed: int) -> dict[str, Any]:
    growth = float(np.clip(rows / 8000, 1, 4))
    return {
        "num_iterations": round(100 * growth**0.5),
        "learning_rate": 0.06,
        "num_leaves": round(15 * growth),
        "min_data_in_leaf": min(10, rows // 20 + 2),
        "feature_fraction": 0.25,
        "extra_trees": True,
        "lambda_l2": 30,
        "max_bin": 31,
        "bin_construct_sample_cnt": 2000,
        "seed": seed % 2**31,
    }


def _fit_standardizer(features: FeatureBatch, seen: bool) -> Standardizer:
    # The SVD was fitted to the products of the training queries, so its cosines would flatter a new query.
    columns = np.flatnonzero([seen or not name.endswith("SVD cosine") for name in features.names])
    values = features.measures[:, columns]
    # One huge row would set the spread by itself, so the greatest value of each measure counts as the runner-up.
    greatest = values.argmax(axis=0), np.arange(len(columns))
    values[greatest] = values.min(axis=0)
    values[greatest] = values.max(axis=0)
    centre, spread = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    return Standardizer(columns, centre.astype(np.float32), np.where(spread > 1e-6, spread, 0).astype(np.float32))


def _fit_last_layer(
    guess: np.ndarray, correction: np.ndarray, ratings: Ratings, rows: np.ndarray
) -> tuple[StackBlend, np.ndarray]:
    """Fit the blend by ridge regression towards the plain sum of guess and correction, and then the thresholds.

    Unlike a classifier's blend, which maximises the likelihood of classes, this is least squares on grades.
    """
    grades, weights, scale = ratings.grades[rows], ratings.weights[rows], ratings.scale
    guess, correction = guess[rows], correction[rows]
    design = np.column_stack([np.ones(len(grades)), guess - guess.mean(), correction])
    gram = design.T @ (design * weights[:, None])
    gram += np.diag(np.diag(gram) * _BLEND_PRIOR_ROWS / len(grades) + 1e-12)
    shift, more_guess, more_correction = np.linalg.solve(gram, design.T @ (weights * (grades - guess - correction)))
    blend = StackBlend(shift - more_guess * guess.mean(), 1 + more_guess, 1 + more_correction)
    return blend, fit_thresholds(blend(guess, correction, scale), scale.on_steps(grades), scale.levels, weights)


def fit_stack(
    features: FeatureBatch, ratings: Ratings, case: Case, seed: int, advance: Advance
) -> tuple[Stack, HeldOut]:
    grades, weights, scale, folds = ratings.grades, ratings.weights, ratings.scale, case.folds
    similarities, baseline = features.similarities, features.similarities is None
    standardizer, constants = _fit_standardizer(features, case.seen), features.batch.constants
    measures = features.measures[:, standardizer.columns]
    standard, neighbour_rows = standardizer(measures, constants.max_z_score), choose_neighbours(features.batch.pairs)

    blocks = linear_blocks(features, standard)
    subsets = np.column_stack([np.where(np.isin(folds, left_out), 0, weights) for left_out in _LEFT_OUT])
    coefficients = fit_ridge(Matrix.side_by_side(blocks), grades, subsets, _BASELINE_ALPHA if baseline else _ALPHA)
    ridges = ridge_parts(blocks, coefficients)
    guess, correction = np.zeros((2, len(grades)))

    def process_for(weights: np.ndarray) -> GaussianProcess | None:
        if case.seen and similarities:
            return fit_process(standard, similarities, neighbour_rows, grades, weights, scale)
        return None

    def fit_fold(fold: int) -> tuple[GaussianProcess | None, Trees | None]:
        held, trees = folds == fold, None
        process = process_for(np.where(held, 0, weights))
        posterior = process.predict(standard, similarities, scale) if process and similarities else None
        ridge = ridges[np.arange(len(grades)), _WITHOUT[fold, folds]]
        # The guess for a freak row can be far off the scale, and its squared error would then steer the later layers.
        margin = (scale.high - scale.low) / 2
        linear = linear_guess(ridge, posterior).clip(scale.low - margin, scale.high + margin)
        guess[held] = linear[held]
        if not baseline:
            inputs, settings = tree_inputs(measures, ridge, posterior), _tree_settings(len(grades), seed + fold)
            trees = fit_trees(inputs[~held], (grades - linear)[~held], weights[~held], settings)
            correction[held] = trees.predict(inputs[held])
        advance(1)
        return process, trees

    def assemble(model: int, process: GaussianProcess | None, trees: Trees | None, rows: np.ndarray) -> Stack:
        blend, thresholds = _fit_last_layer(guess, correction, ratings, rows)
        ridge = coefficients[:, model : model + 1].copy()
        return Stack(standardizer, ridge, process, trees, blend, thresholds)

    stacks = [
        assemble(_WITHOUT[fold, fold], process, trees, case.typical & (folds != fold))
        for fold, (process, trees) in enumerate(map_threads(fit_fold, range(FOLDS)))
    ]
    held_out = HeldOut(scores=np.zeros(len(grades)), steps=np.zeros(len(grades), int), folds=folds, stacks=stacks)
    # No rating confirms the spelling of a new query.
    unconfirmed = features.unconfirmed if case.seen else features.batch.pairs.corrected_share
    for fold, stack in enumerate(stacks):
        held = folds == fold
        scores = stack.blend(guess[held], correction[held], scale)
        held_out.scores[held] = discount_spelling(scores, unconfirmed[held], scale, constants)
        held_out.steps[held] = stack.thresholds.searchsorted(held_out.scores[held])
    trees = None if baseline else average_trees([stack.trees for stack in stacks if stack.trees])
    return assemble(_LEFT_OUT.index(()), process_for(weights), trees, case.typical), held_out
