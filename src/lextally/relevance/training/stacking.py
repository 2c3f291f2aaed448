"""Fitting a stack by nested cross-validation. Whatever is derived from grades is derived again inside each fold."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from lextally.learn.matrix import Matrix
from lextally.learn.ranking import fit_cuts
from lextally.learn.ridge import fit_ridge
from lextally.learn.trees import Trees
from lextally.relevance.data.ratings import Ratings
from lextally.relevance.model.features import Features
from lextally.relevance.model.gaussian_process import GaussianProcess
from lextally.relevance.model.neighbours import choose_neighbours
from lextally.relevance.model.stack import (
    Blend,
    Stack,
    Standardizer,
    discount_spelling,
    linear_blocks,
    linear_guess,
    ridge_parts,
    tree_inputs,
)
from lextally.runtime.notices import Advance
from lextally.runtime.threads import map_threads

FOLDS = 5  # Which makes sixteen ridge models: one cache line for each feature.
_ALPHA, _BASELINE_ALPHA = 3.5, 0.3
_BLEND_PRIOR_ROWS = 100  # The blend stays near a plain sum until about this many rows say otherwise.
# The folds that each ridge model goes without: none, each one, and each two.
_LEFT_OUT = [subset for size in range(3) for subset in combinations(range(FOLDS), size)]
# The trees of fold f learn from a row of fold g by the ridge model that went without both: `_WITHOUT[f, g]`.
_WITHOUT = np.array([[_LEFT_OUT.index(tuple(sorted({f, g}))) for g in range(FOLDS)] for f in range(FOLDS)])


@dataclass(frozen=True, eq=False)
class Case:
    """The kind of query that a stack is for, and how rows are held out to stand for it."""

    seen: bool
    folds: np.ndarray
    typical: np.ndarray  # The rows that are of this kind when their fold is held out. They lie in several folds.


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each row's score and step, from regressors, a blend and cuts that never saw the row's fold."""

    scores: np.ndarray
    steps: np.ndarray
    folds: np.ndarray
    stacks: list[Stack]  # For each fold, the stack that went without it.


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


def _fit_last_layer(
    guess: np.ndarray, correction: np.ndarray, ratings: Ratings, rows: np.ndarray
) -> tuple[Blend, np.ndarray]:
    """The blend, by ridge regression towards the plain sum of guess and correction, and then the cuts."""
    grades, weights, scale = ratings.grades[rows], ratings.weights[rows], ratings.scale
    guess, correction = guess[rows], correction[rows]
    design = np.column_stack([np.ones(len(grades)), guess - guess.mean(), correction])
    gram = design.T @ (design * weights[:, None])
    gram += np.diag(np.diag(gram) * _BLEND_PRIOR_ROWS / len(grades) + 1e-12)
    shift, more_guess, more_correction = np.linalg.solve(gram, design.T @ (weights * (grades - guess - correction)))
    blend = Blend(
        intercept=shift - more_guess * guess.mean(), guess_weight=1 + more_guess, correction_weight=1 + more_correction
    )
    return blend, fit_cuts(blend(guess, correction, scale), scale.on_steps(grades), scale.levels, weights)


def fit_stack(features: Features, ratings: Ratings, case: Case, seed: int, advance: Advance) -> tuple[Stack, HeldOut]:
    grades, weights, scale, folds = ratings.grades, ratings.weights, ratings.scale, case.folds
    similarities, baseline = features.similarities, features.similarities is None
    standardizer = Standardizer.fit(features, case.seen)
    measures = features.measures[:, standardizer.columns]
    standard, neighbour_rows = standardizer(measures), choose_neighbours(features.batch.pairs)

    blocks = linear_blocks(features, standard)
    subsets = np.column_stack([np.where(np.isin(folds, left_out), 0, weights) for left_out in _LEFT_OUT])
    coefficients = fit_ridge(Matrix.side_by_side(blocks), grades, subsets, _BASELINE_ALPHA if baseline else _ALPHA)
    ridges = ridge_parts(blocks, coefficients)
    guess, correction = np.zeros((2, len(grades)))

    def fit_process(weights: np.ndarray) -> GaussianProcess | None:
        if case.seen and similarities:
            return GaussianProcess.fit(standard, similarities, neighbour_rows, grades, weights, scale)
        return None

    def fit_fold(fold: int) -> tuple[GaussianProcess | None, Trees | None]:
        held, trees = folds == fold, None
        process = fit_process(np.where(held, 0, weights))
        posterior = process.predict(standard, similarities, scale) if process and similarities else None
        ridge = ridges[np.arange(len(grades)), _WITHOUT[fold, folds]]
        # The guess for a freak row can be far off the scale, and its squared error would then steer the later layers.
        margin = (scale.high - scale.low) / 2
        linear = linear_guess(ridge, posterior).clip(scale.low - margin, scale.high + margin)
        guess[held] = linear[held]
        if not baseline:
            inputs, settings = tree_inputs(measures, ridge, posterior), _tree_settings(len(grades), seed + fold)
            trees = Trees.fit(inputs[~held], (grades - linear)[~held], weights[~held], settings)
            correction[held] = trees.predict(inputs[held])
        advance(1)
        return process, trees

    def assemble(model: int, process: GaussianProcess | None, trees: Trees | None, rows: np.ndarray) -> Stack:
        blend, cuts = _fit_last_layer(guess, correction, ratings, rows)
        ridge = coefficients[:, model : model + 1].copy()
        return Stack(standardizer=standardizer, ridge=ridge, process=process, trees=trees, blend=blend, cuts=cuts)

    stacks = [
        assemble(_WITHOUT[fold, fold], process, trees, case.typical & (folds != fold))
        for fold, (process, trees) in enumerate(map_threads(fit_fold, range(FOLDS)))
    ]
    held_out = HeldOut(scores=np.zeros(len(grades)), steps=np.zeros(len(grades), int), folds=folds, stacks=stacks)
    doubt = features.doubt if case.seen else features.batch.pairs.respelt  # No rating confirms a new query's spelling.
    for fold, stack in enumerate(stacks):
        held = folds == fold
        held_out.scores[held] = discount_spelling(stack.blend(guess[held], correction[held], scale), doubt[held], scale)
        held_out.steps[held] = stack.cuts.searchsorted(held_out.scores[held])
    trees = None if baseline else Trees.average([stack.trees for stack in stacks if stack.trees])
    return assemble(_LEFT_OUT.index(()), fit_process(weights), trees, case.typical), held_out
