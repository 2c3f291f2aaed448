"""Training a grader, and scoring it on rows that it has not seen."""

import time
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from lextally.io.writing import with_columns
from lextally.learn.embedding import Source, open_embedding
from lextally.learn.folds import Validation, assign_folds
from lextally.relevance.evaluation import Evaluation, Outcomes, evaluate_graded
from lextally.relevance.features import Featurizer
from lextally.relevance.model import Grader
from lextally.relevance.overlap import joined
from lextally.relevance.pairs import CLEANING, Pairs, cut_columns, split_words
from lextally.relevance.ratings import Ratings
from lextally.relevance.spelling import Speller
from lextally.relevance.stacking import FOLDS, HeldOut, fit_stack
from lextally.runtime.errors import InputError, check_choice
from lextally.runtime.memory import check_fits, memory_budget
from lextally.runtime.notices import progress
from lextally.runtime.results import NOT_IN_JSON, to_plain
from lextally.runtime.threads import map_threads
from lextally.text.cleaning import Cleaning
from lextally.text.tokenizer import Tokenizer

METHODS = ("auto", "baseline")
# Peak memory: for each row, for each of its fields, for its embeddings, and for each byte of text.
_ROW_BYTES, _FIELD_BYTES, _EMBEDDED_BYTES, _TEXT_BYTES = 8_000, 2_000, 30_000, 25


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
        if self.method == "baseline" and (self.encoder is not None or self.vectors is not None):
            raise InputError("The baseline uses no encoder or vectors. Leave them out, or leave out --method.")


@dataclass(frozen=True)
class Training(Evaluation):
    """Scores on held-out rows. In cross-validation, each row is scored both as a seen query and as a new one."""

    page: ClassVar[str] = "relevance"

    method: str
    held_out: str
    training_rows: int
    seconds: float
    size_bytes: int
    # The held-out rows with their predictions, the most disputed first.
    out_of_fold: pl.DataFrame = field(repr=False, metadata=NOT_IN_JSON)


def _have_neighbours(queries: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The rows whose query has rows in another fold."""
    query = np.unique(queries, return_inverse=True)[1]
    return np.bincount(query)[query] > np.bincount(query * FOLDS + folds)[query * FOLDS + folds]


def _fit(ratings: Ratings, settings: Settings, tokenizer: Tokenizer) -> tuple[Grader, Evaluation, HeldOut]:
    table, validation = ratings.table, settings.validation
    embedding = open_embedding(encoder=settings.encoder, vectors=settings.vectors, tokenizer=tokenizer)
    featurizer, features = Featurizer.fit(table, ratings.columns, tokenizer, embedding, settings.method == "baseline")
    queries, keys = features.batch.pairs.query_keys, features.batch.pairs.keys
    by_row, by_query = validation.groups(table, keys), validation.groups(table, queries)
    if by_row.max() + 1 < FOLDS:
        unit = "groups" if validation.group else "different rated rows"
        raise InputError(f"Training needs at least {FOLDS} {unit}, and {table.name} has {by_row.max() + 1}.")
    row_folds = assign_folds(queries, by_row, FOLDS, validation.seed)
    apart = by_query.max() + 1 >= FOLDS  # With fewer queries, none can be held out.
    query_folds = assign_folds(np.zeros(len(table)), by_query, FOLDS, validation.seed) if apart else row_folds
    known = _have_neighbours(queries, row_folds)
    known &= bool(known.mean() >= 0.1 and len(np.unique(row_folds[known])) > 1)
    cases = [(query_folds, np.ones(len(table), bool), False), (row_folds, known, True)][: 1 + known.any()]
    with progress("Training", FOLDS * len(cases)) as advance:
        fitted = map_threads(lambda case: fit_stack(features, ratings, *case, validation.seed, advance), cases)
    (unseen, cold), (seen, warm) = fitted[0], fitted[-1]
    best = HeldOut(np.where(known, warm.scores, cold.scores), np.where(known, warm.steps, cold.steps))
    overall, new = (Outcomes(ratings.scale, queries, ratings.grades, held.scores, held.steps) for held in (best, cold))
    parts = overall.take(known), new.take(np.full(len(table), apart))
    evaluation = overall.evaluation(*parts, table.column(ratings.columns.query), 0, table.name)
    return (
        Grader(ratings.columns, ratings.scale, featurizer, unseen, seen if known.any() else None, {}),
        evaluation,
        best,
    )


def _hold_out(ratings: Ratings, settings: Settings, tokenizer: Tokenizer) -> tuple[Ratings, Evaluation, HeldOut]:
    """The score of a grader trained without the rows that the user asked to hold out."""
    cells = [ratings.table.column(name) for name in (ratings.columns.query, *ratings.columns.text)]
    words = split_words(tokenizer, cells)
    speller = Speller.fit(joined(cut_columns(words, len(ratings.table), len(cells))[1:]))
    pairs = Pairs.of(tokenizer, speller, words, len(cells))  # Rows are copies if a grader would read them alike.
    held = settings.validation.folds(ratings.table, pairs.query_keys, pairs.keys, FOLDS) == 0
    if held.all() or not held.any():
        raise InputError(f"That would hold out {held.sum():,} of {len(held):,} rows. Change --holdout or --latest.")
    rest = ratings.take(held)
    graded = _fit(ratings.take(~held), settings, tokenizer)[0].grade(rest.table)
    queries = rest.table.column(rest.columns.query)
    evaluation = evaluate_graded(rest.scale, graded, rest.grades, queries, rest.table.name)
    return rest, evaluation, HeldOut(graded.scores, graded.steps)


def _disputes(ratings: Ratings, held: HeldOut) -> pl.DataFrame:
    gaps = held.scores - ratings.grades
    predictions = ratings.scale.predictions(held.scores, held.steps)
    frame = with_columns(
        ratings.table, {"prediction": predictions, "score": held.scores.round(3), "gap": gaps.round(3)}
    )
    return frame[np.argsort(-np.abs(gaps), kind="stable")]


def _check_memory(ratings: Ratings, settings: Settings) -> None:
    table, embedded = ratings.table, settings.encoder is not None or settings.vectors is not None
    text = sum(table.column(name).str.len_bytes().cast(pl.Int64).sum() for name in ratings.columns.text)
    row = _ROW_BYTES + _FIELD_BYTES * len(ratings.columns.text) + _EMBEDDED_BYTES * embedded
    needed = len(table) * row + _TEXT_BYTES * int(text)
    check_fits(needed, memory_budget(settings.memory), f"Training on {len(table):,} rows", "use --sample")


def train(ratings: Ratings, settings: Settings) -> tuple[Grader, Training]:
    """The grader is trained on every row, whatever was held out to score it."""
    start, validation, scored = time.perf_counter(), settings.validation, ratings
    _check_memory(ratings, settings)
    tokenizer = Tokenizer.of(settings.cleaning, CLEANING)
    single = validation.holdout is not None or validation.latest is not None
    with threadpool_limits(1, "blas"):  # Its sums would depend on the number of threads.
        apart = _hold_out(ratings, settings, tokenizer) if single else None
        grader, evaluation, held = _fit(ratings, settings, tokenizer)
    how = f"{FOLDS}-fold cross-validation"
    if apart:
        scored, evaluation, held = apart
        how = f"{len(scored.grades):,} {'newest' if validation.latest else 'held-out'} rows"
    scores = {f"kappa_{name}": to_plain(part.kappa) for name, part in evaluation.cases().items()}
    grader = replace(grader, about={"method": settings.method, "rows": len(ratings.grades), "held_out": how, **scores})
    return grader, Training(
        **vars(evaluation),
        method=settings.method,
        held_out=how,
        training_rows=len(ratings.grades),
        size_bytes=grader.size(),
        out_of_fold=_disputes(scored, held),
        seconds=time.perf_counter() - start,
    )
