"""Training a grader, and scoring it on rows that it has not seen.

The features are made once. Then a stack is fitted for new queries, with whole queries held out, and one for seen
queries, with rows held out. Copies and near copies stay on one side of every split.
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
from lextally.learn.embedding import Source, open_embedding, source_settings
from lextally.learn.folds import Validation, assign_folds
from lextally.relevance.data.ratings import Ratings
from lextally.relevance.evaluation.agreement import Evaluation, Outcomes, evaluate_graded
from lextally.relevance.model.features import Featurizer, read_pairs
from lextally.relevance.model.grader import Grader
from lextally.relevance.model.pairs import CLEANING, Pairs
from lextally.relevance.search.index import Index, index_for
from lextally.relevance.training.ranker_training import RankingScore, train_ranker
from lextally.relevance.training.stacking import FOLDS, Case, HeldOut, fit_stack
from lextally.runtime.errors import InputError, check_choice, option
from lextally.runtime.memory import check_fits, memory_budget
from lextally.runtime.notices import progress
from lextally.runtime.results import NOT_IN_JSON, held_out_score, to_plain
from lextally.runtime.threads import map_threads
from lextally.text.cleaning import Cleaning
from lextally.text.tokenizer import Tokenizer

METHODS = ("auto", "baseline")
_LEAST_SEEN_SHARE = 0.1  # Of rows whose query has other rows, for a stack for seen queries to be worth fitting.
# Peak memory: for each row, for each of its fields, for its embeddings, and for each byte of text.
_ROW_BYTES, _FIELD_BYTES, _EMBEDDED_BYTES, _TEXT_BYTES = 8_000, 2_000, 30_000, 25
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Settings:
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
        """What shapes the model, by the names of the estimator's parameters. The tokenizer keeps the cleaning."""
        sources = source_settings(encoder=self.encoder, vectors=self.vectors)
        return {"method": self.method, **sources, **vars(self.validation)}


@dataclass(frozen=True)
class Training(Evaluation):
    """Scores on held-out rows. In cross-validation, each row is scored both as a seen query and as a new one.

    `rows` are those that the model learned from, and `held_out["rows"]` those that were scored.
    """

    page: ClassVar[str] = "relevance"

    method: str
    held_out: dict[str, Any]
    ranking: RankingScore | None  # If it was trained with a catalogue...
    index: Index | None = field(repr=False, metadata=NOT_IN_JSON)  # ...which is then indexed.
    seconds: float
    size_bytes: int
    # The held-out rows with their predictions, the most disputed first.
    out_of_fold: pl.DataFrame = field(repr=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True, eq=False)
class _Scored:
    """Rows that were held out, and what a grader without them said."""

    ratings: Ratings
    scores: np.ndarray
    steps: np.ndarray
    evaluation: Evaluation
    method: str

    def disputes(self) -> pl.DataFrame:
        gaps = self.scores - self.ratings.grades
        predictions = self.ratings.scale.predictions(self.scores, self.steps)
        added = {"prediction": predictions, "score": self.scores.round(3), "gap": gaps.round(3)}
        return with_columns(self.ratings.table, added)[np.argsort(-np.abs(gaps), kind="stable")]

    def summary(self) -> dict[str, Any]:
        """What the model remembers of its score."""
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


@dataclass(frozen=True, eq=False)
class _Fitted:
    grader: Grader
    scored: _Scored
    as_new_queries: HeldOut  # Every row, with its whole query held out.


@dataclass(frozen=True, eq=False)
class _Groups:
    """Keys that the rows share which must be held out together."""

    queries: np.ndarray  # Near copies of a query.
    rows: np.ndarray  # Those, with near copies of a product.

    @classmethod
    def of(cls, pairs: Pairs) -> "_Groups":
        queries, products = find_copies([pairs.query]), find_copies(pairs.fields)
        products.warn_of_templates()
        # Rows of one corrected query may be spelt differently, so they all take the key of the first.
        _, firsts, query = np.unique(pairs.query_keys, return_index=True, return_inverse=True)
        keys = queries.keys[firsts][query]
        return cls(queries=keys, rows=keys * _MIX + products.keys)


def _seen_case(query_keys: np.ndarray, folds: np.ndarray) -> Case | None:
    """The rows whose query has rows in another fold stand for seen queries, if there are enough of them."""
    query = np.unique(query_keys, return_inverse=True)[1]
    in_fold = query * FOLDS + folds
    typical = np.bincount(query)[query] > np.bincount(in_fold)[in_fold]
    enough = typical.mean() >= _LEAST_SEEN_SHARE and len(np.unique(folds[typical])) > 1
    return Case(seen=True, folds=folds, typical=typical) if enough else None


def _lists(query_keys: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A number for each query and fold. Only rows that share one may be ranked together.

    A row's held-out score rises with the grades of its query's rows in other folds, so across folds the worse row
    tends to come first.
    """
    return np.unique(query_keys, return_inverse=True)[1] * FOLDS + folds


def _cross_validate(ratings: Ratings, settings: Settings, tokenizer: Tokenizer) -> _Fitted:
    table, validation, everything = ratings.table, settings.validation, np.ones(len(ratings.table), bool)
    embedding = open_embedding(encoder=settings.encoder, vectors=settings.vectors, tokenizer=tokenizer)
    featurizer, features = Featurizer.fit(table, ratings.columns, tokenizer, embedding, settings.method == "baseline")
    query_keys, copies = features.batch.pairs.query_keys, _Groups.of(features.batch.pairs)

    by_row, by_query = validation.groups(table, copies.rows), validation.groups(table, copies.queries)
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
        query_groups=copies.queries,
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
    grader = Grader(
        columns=ratings.columns,
        scale=ratings.scale,
        featurizer=featurizer,
        unseen=unseen_stack,
        seen=seen_stack if seen_case else None,
        about={},
    )
    return _Fitted(grader, _Scored(ratings, scores, steps, evaluation, f"{FOLDS}-fold cross-validation"), unseen)


def _hold_out(ratings: Ratings, settings: Settings, tokenizer: Tokenizer) -> _Scored:
    """The score of a grader trained without the rows that the user asked to hold out."""
    validation, pairs = settings.validation, read_pairs(ratings.table, ratings.columns, tokenizer)[1]
    held = validation.folds(ratings.table, pairs.query_keys, _Groups.of(pairs).rows, FOLDS) == 0
    if held.all() or not held.any():
        raise InputError(
            f"That would hold out {held.sum():,} of {len(held):,} rows. "
            f"Change {option('holdout')} or {option('latest')}."
        )
    grader, test = _cross_validate(ratings.take(~held), settings, tokenizer).grader, ratings.take(held)
    graded = grader.grade(test.table)
    queries = test.table.column(test.columns.query)
    evaluation = evaluate_graded(grader, graded, test.grades, queries, test.table.name, test.assumed)
    method = f"{len(test.grades):,} {'newest' if validation.latest else 'held-out'} rows"
    return _Scored(test, graded.scores, graded.steps, evaluation, method)


def _check_memory(ratings: Ratings, settings: Settings) -> None:
    table, fields = ratings.table, ratings.columns.text
    text = sum(int(table.column(name).str.len_bytes().cast(pl.Int64).sum()) for name in fields)
    row = _ROW_BYTES + _FIELD_BYTES * len(fields) + (_EMBEDDED_BYTES if settings.has_embedding else 0)
    needed, remedy = len(table) * row + _TEXT_BYTES * text, f"use {option('sample')}"
    check_fits(needed, memory_budget(settings.memory), f"Training on {len(table):,} rows", remedy)


def train(
    ratings: Ratings, settings: Settings, products: Table | Index | None = None, id_column: str | None = None
) -> tuple[Grader, Training]:
    """The grader is trained on every row, whatever was held out to score it. With products, so is a ranker."""
    start, validation, scored = time.perf_counter(), settings.validation, None
    _check_memory(ratings, settings)
    tokenizer, index, ranking = settings.tokenizer, None, None
    with threadpool_limits(1, "blas"):  # Its sums would depend on the number of threads.
        if validation.holdout is not None or validation.latest is not None:
            scored = _hold_out(ratings, settings, tokenizer)
        fitted = _cross_validate(ratings, settings, tokenizer)
        grader = fitted.grader
        if products is not None:
            index = index_for(products, grader.featurizer, id_column, settings.memory)
            ranker, ranking = train_ranker(grader, ratings, index, fitted.as_new_queries, validation.seed)
            grader = replace(grader, ranker=ranker)
    scored = scored or fitted.scored
    about = {
        "method": settings.method,
        "rows": len(ratings.grades),
        "held_out": scored.summary(),
        "settings": settings.to_saved() | {"variance": ratings.variance},
    }
    grader = replace(grader, about=about | ({"ranking": to_plain(ranking)} if ranking else {}))
    return grader, Training(
        **vars(replace(scored.evaluation, rows=len(ratings.grades), grader=grader.describe())),
        method=settings.method,
        held_out=scored.summary(),
        ranking=ranking,
        index=index,
        size_bytes=grader.size(),
        out_of_fold=scored.disputes(),
        seconds=time.perf_counter() - start,
    )
