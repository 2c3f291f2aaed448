"""Several classifiers on the same rows: where they differ and, given labels, whether one is really better."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl

from lextally.classify.columns import as_learned, has_column
from lextally.classify.model import TextClassifier
from lextally.io.table import Table
from lextally.learn.metrics import wilson_interval
from lextally.runtime.errors import InputError
from lextally.runtime.results import Result


@dataclass(frozen=True)
class ModelScore:
    model: str
    accuracy: float | None
    accuracy_interval: tuple[float, float] | None


@dataclass(frozen=True)
class Pair:
    """`p_value` is McNemar's exact test: how often equally good models would share their wins so unevenly."""

    first: str
    second: str
    agreement: float
    only_first_right: int | None = None
    only_second_right: int | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Difference:
    row: int
    text: str
    label: str | None
    predictions: list[str]


@dataclass(frozen=True)
class Comparison(Result):
    rows: int
    labelled_rows: int
    agreement: float  # The share of rows on which all the models agree.
    models: list[ModelScore]
    pairs: list[Pair]
    differences: list[Difference] = field(repr=False)


def canonical(labels: pl.Series, separator: str | None) -> pl.Series:
    """Cells that are equal if they hold the same labels, in whatever order."""
    if not separator:
        return labels
    parts = labels.str.split(separator).list.eval(pl.element().str.strip_chars())
    return parts.list.eval(pl.element().filter(pl.element() != "")).list.unique().list.sort().list.join("|")


def _mcnemar(wins: int, losses: int) -> float:
    from scipy.special import bdtr

    return min(2 * float(bdtr(min(wins, losses), wins + losses, 0.5)), 1.0) if wins + losses else 1.0


def compare(models: Mapping[str, TextClassifier], table: Table, labels: pl.Series | str | None = None) -> Comparison:
    """`labels` may name their column. Without them, the first model's label column is used if the table has it."""
    if len(models) < 2:
        raise InputError("Comparing takes two models or more, and then the data.")
    if not len(table):
        raise InputError(f"{table.name} has no rows to compare the models on.")
    first = next(iter(models.values()))
    if isinstance(labels, str) or (labels is None and has_column(table, first.columns.label)):
        labels = table.labels(labels or first.columns.label)
    said = {name: model.predict_table(table)["prediction"] for name, model in models.items()}
    alike = {name: canonical(said[name], model.columns.label_separator) for name, model in models.items()}
    right: dict[str, np.ndarray] = {}
    if labels is not None:
        truth = canonical(as_learned(labels, first.classes), first.columns.label_separator)
        scored = (truth != "").to_numpy() | bool(first.columns.label_separator)
        right = {name: (column == truth).to_numpy()[scored] for name, column in alike.items() if scored.any()}

    def score(name: str) -> ModelScore:
        if not right:
            return ModelScore(name, None, None)
        return ModelScore(name, float(right[name].mean()), wilson_interval(int(right[name].sum()), len(right[name])))

    def pair(one: str, other: str) -> Pair:
        agreement = float((alike[one] == alike[other]).to_numpy().mean())
        if not right:
            return Pair(one, other, agreement)
        wins, losses = int((right[one] & ~right[other]).sum()), int((right[other] & ~right[one]).sum())
        return Pair(one, other, agreement, wins, losses, _mcnemar(wins, losses))

    lead, *others = alike.values()
    rows = np.flatnonzero(np.any([(lead != other).to_numpy() for other in others], axis=0))
    texts = first.columns.found_in(table).inputs(table).take(rows).joined()
    truths = [None] * len(rows) if labels is None else labels.gather(rows).to_list()
    answers = zip(*(column.gather(rows).to_list() for column in said.values()), strict=True)
    return Comparison(
        len(table),
        len(next(iter(right.values()), ())),
        1 - len(rows) / len(table),
        list(map(score, models)),
        [pair(*names) for names in combinations(models, 2)],
        list(map(Difference, rows.tolist(), texts, truths, map(list, answers))),
    )
