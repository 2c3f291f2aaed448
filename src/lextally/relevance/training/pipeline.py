"""Training a grader, and scoring it on rows that it has not seen.

The features are made once. Then a stack is fitted for new queries, with whole queries held out, and one for seen
queries, with rows held out. Copies and near copies stay on one side of every split. This policy is the job's own
because no other job has to score both cases.
"""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from lextally.counts.copies import find_copies
from lextally.io.tables.table import Table
from lextally.io.writing import with_columns
from lextally.learn.folds import FOLDS, Validation, assign_folds
from lextally.learn.pretrained.embedding import Source, open_embedding, source_settings
from lextally.relevance.data.ratings import Ratings
from lextally.relevance.evaluation.agreement import GraderEvaluation, Outcomes, evaluate_graded
from lextally.relevance.model.grader import Grader
from lextally.relevance.model.pairs import CLEANING, Pairs
from lextally.relevance.search.index import Index, index_for, text_bytes
from lextally.relevance.training.featurizing import fit_featurizer, read_pairs
from lextally.relevance.training.ranker_training import RankingScore, train_ranker
from lextally.relevance.training.stacking import Case, HeldOut, fit_stack
from lextally.runtime.errors import InputError, check_choice, option
from lextally.runtime.memory import check_fits, memory_budget
from lextally.runtime.notices import progress
from lextally.runtime.results import NOT_IN_JSON, held_out_score, to_plain
from lextally.runtime.threads import map_threads
from lextally.text.cleaning import Cleaning
from lextally.text.hashing import MULTIPLIER
from lextally.text.tokenizer import Tokenizer

METHODS = ("auto", "baseline")
_MIN_SEEN_SHARE = 0.1  # A stack for seen queries needs this share of the rows to have a query with other rows.
# Training needs this much memory for each row, each of its fields, its embeddings, and each byte of text.
_ROW_BYTES, _FIELD_BYTES, _EMBEDDED_BYTES, _TEXT_BYTES = 8_000, 2_000, 30_000, 25


@dataclass(frozen=True)
class GraderSettings:
    method: str = "auto"
    cleaning: Cleaning | str | None = None
    encoder: Source = None
    vectors: Source = None
    validation: Validation = field(default_factory=Validation)
    memory: str | int | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        if self.method == "baseline" and self.has_embedding:
            raise InputError(
                f"{option('method', 'baseline')} uses no {option('encoder')} or {option('vectors')}. Leave one out."
            )

    @property
    def has_embedding(self) -> bool:
        return self.encoder is not None or self.vectors is not None

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.of(self.cleaning, CLEANING)

    def to_saved(self) -> dict[str, Any]:
        """Return the settings by the names of the estimator's parameters. The tokenizer saves the cleaning."""
        sources = source_settings(encoder=self.encoder, vectors=self.vectors)
        return {"method": self.method, **sources, **vars(self.validation)}


@dataclass(frozen=True)
class GraderTraining(GraderEvaluation):
    """Training scores a grader on held-out rows. The result has every attribute of `GraderEvaluation` too.

    In cross-validation, each row is scored both as a seen query and as a new one. `rows` counts all the training rows.

    Attributes
    ----------
    method : str
        "auto" or "baseline".
    held_out : dict
        The summary that the model keeps, with the `method` of holding out and the number of `rows` scored.
    ranking : RankingScore or None
        The quality of search, if the model was trained with a catalogue.
    seconds : float
        How long training took.
    size_bytes : int
        The size of the model's file.
    out_of_fold : polars.DataFrame
        The held-out rows with their `prediction`, `score` and `gap`, the most disputed first.
    """

    page: ClassVar[str] = "relevance"

    method: str
    held_out: dict[str, Any]
    ranking: RankingScore | None
    index: Index | None = field(repr=False, metadata=NOT_IN_JSON)  # Training indexes any catalogue.
    seconds: float
    size_bytes: int
    out_of_fold: pl.DataFrame = field(repr=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True, eq=False)
class _HeldOutRows:
    """These rows were held out, and graded by a model that never saw them."""

    ratings: Ratings
    scores: np.ndarray
    steps: np.ndarray
    evaluation: GraderEvaluation
    method: str

    def disputes(self) -> pl.DataFrame:
        gaps = self.scores - self.ratings.grades
        predictions = self.ratings.scale.predictions(self.scores, self.steps)
        added = {"prediction": predictions, "score": self.scores.round(3), "gap": gaps.round(3)}
        return with_columns(self.ratings.table, added)[np.argsort(-np.abs(gaps), kind="stable")]

    def summary(self) -> dict[str, Any]:
        """Return what the model remembers of its score."""
        result = self.evaluation
        caveat = f", with {result.assumed_rows:,} unrated rows assumed irrelevant" if result.assumed_rows else ""
        return held_out_score(
            metric="kappa",
            score=result.kappa,
            interval=result.interval,
            baseline=result.baseline.kappa,
            rows=result.rows,
            method=self.method + caveat,
            **{f"kappa_{name}": part.kappa for name, part in result.cases().items()},
        )


def _copy_keys(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Return a key that the near copies of a query share, and one that the near copies of a whole row share."""
    queries, products = find_copies([pairs.query]), find_copies(pairs.fields)
    products.warn_of_templates()
    # Rows of one corrected query may be spelt differently, so they all take the key of the first.
    _, firsts, query = np.unique(pairs.query_keys, return_index=True, return_inverse=True)
    keys = queries.keys[firsts][query]
    return keys, keys * MULTIPLIER + products.keys


def _seen_case(query_keys: np.ndarray, folds: np.ndarray) -> Case | None:
    """The rows whose query has rows in another fold stand for seen queries, if there are enough of them."""
    query, in_fold = np.unique(query_keys, return_inverse=True)[1], _lists(query_keys, folds)
    typical = np.bincount(query)[query] > np.bincount(in_fold)[in_fold]
    enough = typical.mean() >= _MIN_SEEN_SHARE and len(np.unique(folds[typical])) > 1
    return Case(seen=True, folds=folds, typical=typical) if enough else None


def _lists(query_keys: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Number each pair of a query and a fold. Only rows that share one may be ranked together.

    A row's held-out score rises with the grades of its query's rows in other folds, so across folds the worse row
    tends to come first.
    """
    return np.unique(query_keys, return_inverse=True)[1] * FOLDS + folds


def _cross_validate(ratings: Ratings, settings: GraderSettings) -> tuple[Grader, _HeldOutRows, HeldOut]:
    """Return the grader, its held-out scores, and each row's score with its whole query held out."""
    tokenizer = settings.tokenizer
    table, validation, everything = ratings.table, settings.validation, np.ones(len(ratings.table), bool)
    embedding = open_embedding(encoder=settings.encoder, vectors=settings.vectors, tokenizer=tokenizer)
    featurizer, features = fit_featurizer(table, ratings.columns, tokenizer, embedding, settings.method == "baseline")
    query_keys, (query_copies, row_copies) = features.batch.pairs.query_keys, _copy_keys(features.batch.pairs)

    by_row, by_query = validation.groups(table, row_copies), validation.groups(table, query_copies)
    if by_row.max() + 1 < FOLDS:
        unit = "groups" if validation.group else "different rated rows"
        raise InputError(f"Training needs at least {FOLDS} {unit}, and {table.name} has {by_row.max() + 1}.")
    row_folds = query_folds = assign_folds(query_keys, by_row, FOLDS, validation.seed)
    if can_hold_queries := by_query.max() + 1 >= FOLDS:
        query_folds = assign_folds(np.zeros(len(table)), by_query, FOLDS, validation.seed)
    cases = [Case(seen=False, folds=query_folds, typical=everything)]
    if seen_case := _seen_case(query_keys, row_folds):
        cases.append(seen_case)

    with progress("Training", FOLDS * len(cases)) as advance:
        stacks = map_threads(lambda case: fit_stack(features, ratings, case, validation.seed, advance), cases)
    (unseen_stack, unseen), (seen_stack, seen) = stacks[0], stacks[-1]

    as_new = Outcomes(
        scale=ratings.scale,
        query_keys=query_keys,
        query_groups=query_copies,
        row_groups=by_row,
        grades=ratings.grades,
        scores=unseen.scores,
        steps=unseen.steps,
        lists=_lists(query_keys, unseen.folds),
        order=unseen.scores,
    )
    is_seen = seen_case.typical if seen_case else ~everything
    scores, steps = np.where(is_seen, seen.scores, unseen.scores), np.where(is_seen, seen.steps, unseen.steps)
    lists = _lists(query_keys, np.where(is_seen, seen.folds, unseen.folds))
    # A small query has no two rows in one fold, so it is ranked by the model that went without all of it.
    paired = np.isin(query_keys, query_keys[np.bincount(lists)[lists] > 1])
    lists, order = np.where(paired, lists, as_new.lists), np.where(paired, scores, as_new.order)
    overall = replace(as_new, scores=scores, steps=steps, lists=lists, order=order)
    evaluation = overall.evaluation(
        seen=overall.take(is_seen),
        unseen=as_new.take(everything if can_hold_queries else ~everything),
        texts=table.column(ratings.columns.query),
        source=table.name,
        assumed=ratings.assumed,
    )
    for_seen = seen_stack if seen_case else None
    grader = Grader(ratings.columns, ratings.scale, featurizer, unseen_stack, for_seen, about={})
    return grader, _HeldOutRows(ratings, scores, steps, evaluation, f"{FOLDS}-fold cross-validation"), unseen


def _hold_out(ratings: Ratings, settings: GraderSettings) -> _HeldOutRows:
    """Score a grader that was trained without the rows that the user asked to hold out."""
    validation, pairs = settings.validation, read_pairs(ratings.table, ratings.columns, settings.tokenizer)[1]
    held = validation.folds(ratings.table, pairs.query_keys, _copy_keys(pairs)[1]) == 0
    if held.all() or not held.any():
        raise InputError(
            f"That would hold out {held.sum():,} of {len(held):,} rows. "
            f"Change {option('holdout')} or {option('latest')}."
        )
    grader, test = _cross_validate(ratings.take(~held), settings)[0], ratings.take(held)
    graded = grader.grade(test.table)
    queries = test.table.column(test.columns.query)
    evaluation = evaluate_graded(grader, graded, test.grades, queries, test.table.name, test.assumed)
    method = f"{len(test.grades):,} {'newest' if validation.latest else 'held-out'} rows"
    return _HeldOutRows(test, graded.scores, graded.steps, evaluation, method)


def _check_memory(ratings: Ratings, settings: GraderSettings) -> None:
    table, fields = ratings.table, ratings.columns.text
    row = _ROW_BYTES + _FIELD_BYTES * len(fields) + (_EMBEDDED_BYTES if settings.has_embedding else 0)
    needed, remedy = len(table) * row + _TEXT_BYTES * text_bytes(table, fields), f"use {option('sample')}"
    check_fits(needed, memory_budget(settings.memory), f"Training on {len(table):,} rows", remedy)


def train(
    ratings: Ratings, settings: GraderSettings, products: Table | Index | None = None, id_column: str | None = None
) -> tuple[Grader, GraderTraining]:
    """Train a grader on every row, whatever was held out to score it. With products, train a ranker too."""
    start, validation, scored = time.perf_counter(), settings.validation, None
    _check_memory(ratings, settings)
    index, ranking = None, None
    with threadpool_limits(1, "blas"):  # Its sums would depend on the number of threads.
        if validation.holdout is not None or validation.latest is not None:
            scored = _hold_out(ratings, settings)
        grader, cross_validated, as_new_queries = _cross_validate(ratings, settings)
        if products is not None:
            index = index_for(products, grader.featurizer, id_column, settings.memory)
            ranker, ranking = train_ranker(grader, ratings, index, as_new_queries, validation.seed)
            grader = replace(grader, ranker=ranker)
    scored = scored or cross_validated
    about = {
        "method": settings.method,
        "rows": len(ratings.grades),
        "held_out": scored.summary(),
        "settings": settings.to_saved() | {"variance": ratings.variance},
    }
    grader = replace(grader, about=about | ({"ranking": to_plain(ranking)} if ranking else {}))
    return grader, GraderTraining(
        **vars(replace(scored.evaluation, rows=len(ratings.grades), grader=grader.describe())),
        method=settings.method,
        held_out=scored.summary(),
        ranking=ranking,
        index=index,
        size_bytes=grader.size(),
        out_of_fold=scored.disputes(),
        seconds=time.perf_counter() - start,
    )
