"""Fitting an expert. Whatever is derived from grades is derived again inside each fold."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from lextally.learn.matrix import Matrix
from lextally.learn.ranking import fit_cuts
from lextally.learn.ridge import fit_ridge
from lextally.learn.trees import Trees
from lextally.relevance.features import Features
from lextally.relevance.gaussian_process import GaussianProcess
from lextally.relevance.neighbours import choose_neighbours
from lextally.relevance.ratings import Ratings
from lextally.relevance.stack import Blend, Stack, Standardizer, linear_blocks, ridge_parts, tree_rows
from lextally.runtime.notices import Advance
from lextally.runtime.threads import map_threads

FOLDS = 5  # Which makes sixteen ridge models: one cache line for each feature.
_ALPHA, _PLAIN_ALPHA = 3.5, 0.3
_BLEND_DOUBT = 100  # The blend stays near a plain sum until about this many rows say otherwise.
# The folds that each ridge model goes without. The trees of fold f learn from guesses made without f and the row's own.
_LEFT_OUT = [subset for size in range(3) for subset in combinations(range(FOLDS), size)]
_LANES = np.array([[_LEFT_OUT.index(tuple(sorted({f, g}))) for g in range(FOLDS)] for f in range(FOLDS)])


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


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each row's score and step, from regressors, a blend and cuts that never saw the row's fold."""

    scores: np.ndarray
    steps: np.ndarray


def _fit_blend(guess: np.ndarray, correction: np.ndarray, ratings: Ratings, rows: np.ndarray) -> Blend:
    grades, weights, scale = ratings.grades[rows], ratings.weights[rows], ratings.scale
    centre = guess[rows].mean()
    parts = np.column_stack([np.ones(len(grades)), guess[rows] - centre, correction[rows]])
    square = parts.T @ (parts * weights[:, None])
    square += np.diag(np.diag(square) * _BLEND_DOUBT / len(grades) + 1e-12)
    shift, first, second = np.linalg.solve(square, parts.T @ (weights * (grades - guess[rows] - correction[rows])))
    blend = np.array([shift - first * centre, 1 + first, 1 + second])
    scores = Blend(blend, blend[:0]).scores(guess[rows], correction[rows], scale)
    return Blend(blend, fit_cuts(scores, scale.on_steps(grades), scale.levels, weights))


def fit_stack(
    features: Features,
    ratings: Ratings,
    folds: np.ndarray,
    counted: np.ndarray,
    seen: bool,
    seed: int,
    advance: Advance,
) -> tuple[Stack, HeldOut]:
    """`counted` marks the rows that stand for this expert's case when they are held out. They lie in several folds."""
    grades, weights, similarity = ratings.grades, ratings.weights, features.similarity
    standardise = Standardizer.fit(features, seen)
    standard, measures = standardise(features), features.measures[:, standardise.columns]
    blocks, neighbour_rows = linear_blocks(features, standard), choose_neighbours(features.batch.pairs)
    subsets = np.column_stack([weights * ~np.isin(folds, left_out) for left_out in _LEFT_OUT])
    table = fit_ridge(Matrix.side_by_side(blocks), grades, subsets, _ALPHA if similarity else _PLAIN_ALPHA)
    ridges = ridge_parts(blocks, table[:, : len(_LEFT_OUT)].copy())
    guess, correction = np.zeros((2, len(grades)))

    def fit_process(trusted: np.ndarray) -> GaussianProcess | None:
        return (
            GaussianProcess.fit(standard, similarity, neighbour_rows, grades, trusted, ratings.scale)
            if seen and similarity
            else None
        )

    def fit_fold(fold: int) -> Trees | None:
        held, trees = folds == fold, None
        process = fit_process(weights * ~held)
        said = process(standard, similarity, ratings.scale) if process and similarity else None
        linear, inputs = tree_rows(ridges[np.arange(len(grades)), _LANES[fold, folds]], said, measures)
        guess[held] = linear[held]
        if similarity:
            settings = _tree_settings(len(grades), seed + fold)
            trees = Trees.fit(inputs[~held], (grades - linear)[~held], weights[~held], settings)
            correction[held] = trees.predict(inputs[held])
        advance(1)
        return trees

    forests = [trees for trees in map_threads(fit_fold, range(FOLDS)) if trees]
    held_out = HeldOut(np.zeros(len(grades)), np.zeros(len(grades), int))
    for held in (folds == fold for fold in range(FOLDS)):
        blend = _fit_blend(guess, correction, ratings, counted & ~held)
        held_out.scores[held] = blend.scores(guess[held], correction[held], ratings.scale)
        held_out.steps[held] = blend.steps(held_out.scores[held])
    blend = _fit_blend(guess, correction, ratings, counted)
    trees = Trees.average(forests) if forests else None
    return Stack(standardise, table[:, :1].copy(), fit_process(weights), trees, blend), held_out
