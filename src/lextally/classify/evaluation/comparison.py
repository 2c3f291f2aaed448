"""Several classifiers on the same rows: where they differ and, given labels, whether one is really better."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl

from lextally.classify.data.asked import answered_rows
from lextally.classify.data.groups import Groups
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import as_learned
from lextally.io.columns.labels import LabelColumns, split_labels
from lextally.io.tables.table import Table
from lextally.learn.metrics import grouped_interval, mcnemar
from lextally.runtime.errors import InputError
from lextally.runtime.results import Result


@dataclass(frozen=True)
class ModelScore:
    model: str
    accuracy: float | None
    accuracy_interval: tuple[float, float] | None


@dataclass(frozen=True)
class ModelPair:
    """How two models differ.

    `p_value` is from McNemar's exact test, and says how often equally good models would share their wins so unevenly.
    Like the intervals, it counts a group of copies or near copies as one row.
    """

    first: str
    second: str
    agreement: float
    only_first_right: int | None = None
    only_second_right: int | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Difference:
    row: int
    place: str
    text: str
    label: str | None
    predictions: list[str]


@dataclass(frozen=True)
class Comparison(Result):
    """Several classifiers' answers to the same rows.

    Attributes
    ----------
    rows, labelled_rows : int
        All the rows, and those that could be scored.
    agreement : float
        The share of rows on which all the models agree.
    models : list of ModelScore
        Each model's `accuracy` and `accuracy_interval`, which are None without labels.
    pairs : list of ModelPair
        The `agreement` of each two models and, given labels, the `p_value` of their difference.
    differences : list of Difference
        The rows on which the models differ, with each one's prediction.
    """

    rows: int
    labelled_rows: int
    agreement: float
    models: list[ModelScore]
    pairs: list[ModelPair]
    differences: list[Difference] = field(repr=False)


def canonical(labels: pl.Series, separator: str | None) -> pl.Series:
    """Rewrite cells so that they are equal if they hold the same labels, in whatever order."""
    return split_labels(labels, separator).list.sort().list.join("|") if separator else labels


def compare(
    models: Mapping[str, TextClassifier], table: Table, labels: pl.Series | LabelColumns | None = None
) -> Comparison:
    """Compare the models. `labels` may name their column, which by default is the first model's, if it is there."""
    if len(models) < 2:
        raise InputError("Comparing takes two models or more, and then the data.")
    if not len(table):
        raise InputError(f"{table.name} has no rows to compare the models on.")
    first = next(iter(models.values()))
    columns = first.columns
    if not isinstance(labels, pl.Series):
        if named := labels or columns.label_columns_in(table):
            columns = columns.with_label(table, named)
        labels = columns.labels(table) if named else None
    predictions = {name: model.predict_table(table)["prediction"] for name, model in models.items()}
    sorted_cells = {name: canonical(predictions[name], model.columns.label_separator) for name, model in models.items()}
    inputs = first.columns.found_in(table).inputs(table)
    right: dict[str, np.ndarray] = {}  # Each model has a mask over the labelled rows.
    groups = np.empty(0, np.uint64)
    if labels is not None:
        truth = canonical(as_learned(labels, first.classes), columns.label_separator)
        if len(scored := np.flatnonzero(answered_rows(labels, columns, table))):
            right = {name: (cells == truth).to_numpy()[scored] for name, cells in sorted_cells.items()}
            groups = Groups.search(first.tokenise(inputs.take(scored))).keys

    def pair(one: str, other: str) -> ModelPair:
        agreement = float((sorted_cells[one] == sorted_cells[other]).to_numpy().mean())
        if not right:
            return ModelPair(one, other, agreement)
        wins = int((right[one] & ~right[other]).sum()), int((right[other] & ~right[one]).sum())
        return ModelPair(one, other, agreement, *wins, p_value=mcnemar(right[one], right[other], groups))

    scores = [ModelScore(name, float(hits.mean()), grouped_interval(hits, groups)) for name, hits in right.items()]
    lead, *others = sorted_cells.values()
    rows = np.flatnonzero(np.any([(lead != other).to_numpy() for other in others], axis=0))
    texts = inputs.take(rows).joined()
    truths = [None] * len(rows) if labels is None else labels.gather(rows).to_list()
    answers = zip(*(cells.gather(rows).to_list() for cells in predictions.values()), strict=True)
    return Comparison(
        rows=len(table),
        labelled_rows=len(groups),
        agreement=1 - len(rows) / len(table),
        models=scores or [ModelScore(name, None, None) for name in models],
        pairs=[pair(*names) for names in combinations(models, 2)],
        differences=[
            Difference(row=row, place=table.row_name(row), text=text, label=label, predictions=list(said))
            for row, text, label, said in zip(rows.tolist(), texts, truths, answers, strict=True)
        ],
    )
