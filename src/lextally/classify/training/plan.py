"""The plan: every choice in training that depends on the size of the data. A model keeps it, and `info` shows it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lextally.classify.data.groups import FEW_ROWS, Groups
from lextally.classify.training.job import Job
from lextally.classify.training.recipe import AUTO, Recipe
from lextally.text.tokens import Tokens

_MOST_DRAWN_ROWS = 8000
_MOST_HELD_SCORES = 40_000_000  # Each held-out row has a score for every class.
_MOST_CELLS = 100_000_000  # This limits a dense table of features by classes, or of rows by classes.
_UNSPACED_ALPHABETS = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


@dataclass(frozen=True, eq=False, kw_only=True)
class DataShape:
    """A shape is all that the plan knows about the data."""

    rows: int
    tokens: int
    priors: np.ndarray  # This is each class's share of the rows.
    frequencies: np.ndarray  # This is the number of rows that have each feature.
    multi_label: bool
    many_classes: bool

    def is_sparse(self, job: Job) -> bool:
        return self.many_classes and job.recipe.method != "nb"

    def needs_folds(self, job: Job) -> bool:
        return job.recipe.method == AUTO or job.own_split or self.multi_label or self.is_sparse(job)


@dataclass(frozen=True, kw_only=True)
class TrainingPlan:
    character_ngrams: tuple[int, int] | None = None
    min_df: float = 1
    sparse: bool = False  # Each row is learned against a shortlist of the classes, and the coefficients are sparse.
    blend_omits: str | None = None  # This names a method that `auto` leaves out.
    fine_blend: bool = False  # There are enough rows to weigh two values of C, and a correction for small classes.
    tolerance: float = 0.1  # Solving more exactly than this changes no accuracy.
    held_share: float | None = None  # A share means one random hold-out, and None means folds.
    least_held_rows: int = 0  # Folds are scored in turn until they hold this many rows.
    most_held_rows: int = 0
    blend_folds: int = 2  # Each held-out row is scored under a blend that was fitted to the other folds of these.


def make_plan(job: Job, shape: DataShape, groups: Groups | None = None, *, exact: bool = False) -> TrainingPlan:
    """Decide how to train on data of this shape. `exact` solves closely enough to tell neighbouring Cs apart."""
    recipe, rows, classes, sparse = job.recipe, shape.rows, len(shape.priors), shape.is_sparse(job)
    thresholds = not shape.multi_label and job.goal.needs_thresholds(shape.priors)

    # In a large table, the features of a single row cost more than they give. Commoner ones go only to make room.
    min_df = 1
    if not sparse and len(shape.frequencies) * classes > (_MOST_CELLS if recipe.method == "nb" else 8_000_000):
        features_left = np.cumsum(np.bincount(shape.frequencies)[::-1])
        min_df = max(2, int(np.count_nonzero(features_left * classes > _MOST_CELLS)))

    omitted, few_rows = None, rows < 1000
    if recipe.method == AUTO and not sparse:
        if rows * classes > _MOST_CELLS:  # The logistic learner keeps a state for every row in every class.
            omitted = "logistic"
        elif not (few_rows or shape.multi_label or job.has_embedding):
            omitted = "svm"  # It costs as much as the other learners together, and helps their blend only on few rows.

    # A threshold rests on the level of the scores, so it needs a close fit. Raw counts converge slowly.
    tfidf = recipe.term_weighting == "tfidf"
    tolerance = 0.01 if tfidf else 0.002
    if not thresholds:
        tolerance = 0.1 if tfidf and not exact else min(max(rows / 1e6, tolerance), 0.05)

    # About 4,000 held-out rows give a score to within a point. Rare classes need more, and many classes allow fewer.
    least = 1500 if sparse else 20_000 if shape.multi_label else _MOST_DRAWN_ROWS if thresholds else 4000
    most = 2 * least if sparse and not (job.own_split or thresholds) else _MOST_HELD_SCORES // classes
    share = None
    if groups and not shape.needs_folds(job) and (groups.count > FEW_ROWS or not groups.searched):
        share = held_share(rows, 1 if thresholds else groups.count)

    return TrainingPlan(
        character_ngrams=character_ngrams(recipe, shape.tokens),
        min_df=min_df if recipe.min_df is None else recipe.min_df,
        sparse=sparse,
        blend_omits=omitted,
        fine_blend=recipe.method == AUTO and not (few_rows or sparse or shape.multi_label),
        tolerance=tolerance,
        held_share=share,
        least_held_rows=rows if job.out_of_fold else min(least, rows),
        most_held_rows=rows if job.out_of_fold else min(most, rows),
        # Thresholds for several labels that are fitted to half of a few rows give too few answers.
        blend_folds=10 if shape.multi_label and rows * (job.validation.holdout or 1) <= FEW_ROWS else 2,
    )


# Counting needs the rules below before the whole shape is known.


def for_script(recipe: Recipe, tokens: Sequence[Tokens]) -> Recipe:
    """Lengthen the n-grams of `auto` if most tokens are single letters, as in Thai, where two seldom make a word."""
    total = sum(len(field.ids) for field in tokens)
    if recipe.ngram_range is not None or not character_ngrams(recipe, total):
        return recipe
    letters = sum(
        field.counts() @ pl.Series(field.vocabulary.words).str.contains(_UNSPACED_ALPHABETS).to_numpy()
        for field in tokens
        if not field.vocabulary.is_ascii
    )
    return replace(recipe, ngram_range=(1, 4)) if 2 * letters > total else recipe


def character_ngrams(recipe: Recipe, tokens: int) -> tuple[int, int] | None:
    """Choose the lengths of character n-grams. They help most where there are too few words to learn from."""
    if recipe.method != AUTO or tokens > 8_000_000:
        return None
    return (2, 5) if tokens <= 2_000_000 else (5, 5)


def held_share(rows: int, groups: int = 1) -> float:
    """Choose the share of its rows that a fixed method holds out. More rows only ever make it smaller."""
    return min(0.15, FEW_ROWS / max(groups, 1), _MOST_DRAWN_ROWS / max(rows, 1))
