"""Several classifiers on the same rows: where they differ and, given labels, whether one is really better."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl

from lextally.classify.data.asked import answered_rows
from lextally.classify.data.groups import Groups
from lextally.classify.data.labels import listed
from lextally.classify.evaluation.regressions import (
    MarkedAnswers,
    WorseClass,
    is_worse_overall,
    one_row_per_label,
    worse_classes,
)
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import as_learned
from lextally.counts.hashes import row_hashes
from lextally.io.columns.labels import LabelColumns, split_labels
from lextally.io.tables.table import Table
from lextally.learn.metrics import difference_interval, grouped_interval, mcnemar
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice
from lextally.runtime.results import Result


@dataclass(frozen=True)
class ModelScore:
    model: str
    accuracy: float | None = None
    accuracy_interval: tuple[float, float] | None = None
    micro_f1: float | None = None  # It is given only if a row may have several labels.


@dataclass(frozen=True)
class ModelPair:
    """How two models differ.

    `difference` is the second model's accuracy less the first's. `p_value` is from McNemar's exact test, and says how
    often equally good models would share their wins so unevenly. Like the intervals, it counts a group of copies or
    near copies as one row. `worse_overall` and `worse_classes` say what the second does worse, beyond chance.
    """

    first: str
    second: str
    agreement: float
    only_first_right: int | None = None
    only_second_right: int | None = None
    p_value: float | None = None
    difference: float | None = None
    difference_interval: tuple[float, float] | None = None
    worse_overall: bool | None = None
    worse_classes: list[WorseClass] = field(default_factory=list)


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
    worse : bool or None
        True if the last model is worse than the first, overall or for any class. It is None without labels.
    models : list of ModelScore
        Each model's `accuracy` and `accuracy_interval`, which are None without labels.
    pairs : list of ModelPair
        The `agreement` of each two models and, given labels, their `difference` and the second's `worse_classes`.
    differences : list of Difference
        The rows on which the models differ, with each one's prediction.
    """

    rows: int
    labelled_rows: int
    agreement: float
    worse: bool | None
    models: list[ModelScore]
    pairs: list[ModelPair]
    differences: list[Difference] = field(repr=False)


def canonical(labels: pl.Series, separator: str | None) -> pl.Series:
    """Rewrite cells so that they are equal if they hold the same labels, in whatever order."""
    return split_labels(labels, separator).list.sort().list.join("|") if separator else labels


def _warn_of_seen_rows(name: str, model: TextClassifier, table: Table) -> None:
    hashes = row_hashes(model.tokenise(model.columns.found_in(table).inputs(table)))
    if seen := min(round(model.fingerprints.count_in(hashes) / model.fingerprints.share), len(table)):
        about = "about " if model.fingerprints.share < 1 else ""
        notice(f"{name} was trained on {about}{seen:,} of these rows, which may flatter its score.")


def _check_labels(true_labels: pl.Series, marks: Mapping[str, MarkedAnswers], source: str) -> None:
    """Every model is wrong on a label that none has, so such rows can never show one to be worse."""
    given = set(true_labels.unique())
    unknown = sorted(given.difference(*(each.classes for each in marks.values())))
    if unknown and len(unknown) == len(given):
        raise InputError(
            f"No model learned any label of {source}: {listed(unknown)}. "
            f"Spell them as in training, or name the right column with {option('label')}."
        )
    if unknown:
        notice(f"No model learned {listed(unknown)}. Those rows count as mistakes, and cannot tell the models apart.")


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
    respelt = {name: as_learned(cells, first.classes) for name, cells in predictions.items()}
    sorted_cells = {name: canonical(respelt[name], model.columns.label_separator) for name, model in models.items()}
    multi_label = any(model.columns.multi_label for model in models.values())
    separator = "|" if multi_label else None  # This is the one that `canonical` writes.
    inputs = first.columns.found_in(table).inputs(table)
    right: dict[str, np.ndarray] = {}  # Each model has a mask over the labelled rows.
    marks: dict[str, MarkedAnswers] = {}
    groups = np.empty(0, np.uint64)
    if labels is not None:
        truth = canonical(as_learned(labels, first.classes), columns.label_separator)
        if len(scored := np.flatnonzero(answered_rows(labels, columns, table))):
            right = {name: (cells == truth).to_numpy()[scored] for name, cells in sorted_cells.items()}
            groups = Groups.search(first.tokenise(inputs.take(scored))).keys
            true_labels = one_row_per_label(truth.gather(scored), separator)
            for name, model in models.items():
                classes = as_learned(pl.Series(model.classes), first.classes).to_list()
                said = one_row_per_label(sorted_cells[name].gather(scored), separator)
                marks[name] = MarkedAnswers.of(classes, said, true_labels)
                _warn_of_seen_rows(name, model, table.take(scored))
            _check_labels(true_labels["label"], marks, table.name)

    def pair(one: str, other: str) -> ModelPair:
        agreement = float((sorted_cells[one] == sorted_cells[other]).to_numpy().mean())
        if not right:
            return ModelPair(one, other, agreement)
        if lacked := sorted(set(marks[one].classes) - set(marks[other].classes)):
            notice(f"{other} lacks {listed(lacked)}, which {one} has.")
        wins = int((right[one] & ~right[other]).sum()), int((right[other] & ~right[one]).sum())
        return ModelPair(
            one,
            other,
            agreement,
            *wins,
            p_value=mcnemar(right[one], right[other], groups),
            difference=(wins[1] - wins[0]) / len(groups),
            difference_interval=difference_interval(right[one], right[other], groups),
            worse_overall=is_worse_overall(marks[one], marks[other], groups, multi_label),
            worse_classes=worse_classes(marks[one], marks[other], groups, multi_label),
        )

    def score(name: str) -> ModelScore:
        if not right:
            return ModelScore(name)
        micro_f1 = marks[name].micro_f1 if multi_label else None
        return ModelScore(name, float(right[name].mean()), grouped_interval(right[name], groups), micro_f1)

    pairs = [pair(*names) for names in combinations(models, 2)]
    first_and_last = pairs[len(models) - 2]
    lead, *others = sorted_cells.values()
    rows = np.flatnonzero(np.any([(lead != other).to_numpy() for other in others], axis=0))
    texts = inputs.take(rows).joined()
    truths = [None] * len(rows) if labels is None else labels.gather(rows).to_list()
    answers = zip(*(cells.gather(rows).to_list() for cells in predictions.values()), strict=True)
    return Comparison(
        rows=len(table),
        labelled_rows=len(groups),
        agreement=1 - len(rows) / len(table),
        worse=bool(first_and_last.worse_overall or first_and_last.worse_classes) if right else None,
        models=list(map(score, models)),
        pairs=pairs,
        differences=[
            Difference(row=row, place=table.row_name(row), text=text, label=label, predictions=list(said))
            for row, text, label, said in zip(rows.tolist(), texts, truths, answers, strict=True)
        ],
    )
