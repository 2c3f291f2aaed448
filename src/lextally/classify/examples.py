"""From a table's columns to the tokenised, labelled rows that a classifier learns from."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from lextally.io.cells import LIST_SEPARATOR
from lextally.io.columns import choose_label, choose_text
from lextally.io.names import fold
from lextally.io.table import Table, excerpt
from lextally.learn.folds import row_hashes
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.text.tokenizer import Texts, Tokenizer
from lextally.text.tokens import Tokens

MAX_CLASSES = 10_000
# The library gives labels back as the type they came in.
LABEL_TYPES: dict[str, Any] = {"str": str, "int": int, "float": float, "bool": "true".__eq__}
_WEIGHT_STEP = 2.0**-20  # Multiples of this add up exactly, in whatever order the chunks of a file are merged.
_HEAVIEST = 1e12


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a classifier reads: a list or Polars column of strings for each text column and each category column."""

    texts: Sequence[Texts]
    categories: Sequence[Texts] = ()

    def __len__(self) -> int:
        return len(self.texts[0])

    def take(self, rows: slice | np.ndarray) -> "Inputs":
        def taken(column: Texts) -> Texts:
            listed = isinstance(column, list) and not isinstance(rows, slice)
            return [column[row] for row in rows.tolist()] if listed else column[rows]  # type: ignore[union-attr]

        return Inputs(list(map(taken, self.texts)), list(map(taken, self.categories)))

    def joined(self) -> list[str]:
        """Each row's texts as one."""
        return ["\n".join(filter(None, texts)) for texts in zip(*self.texts, strict=True)]


@dataclass(frozen=True)
class Columns:
    """The names of a classifier's columns, and how its labels are written."""

    text: Sequence[str] = ("text",)
    category: Sequence[str] = ()
    label: str = "label"
    weight: str | None = None
    label_separator: str | None = None
    label_type: str = "str"

    @classmethod
    def choose(
        cls,
        table: Table,
        text: Sequence[str] | str | None = None,
        label: str | None = None,
        category: Sequence[str] | None = None,
        weight: str | None = None,
        label_separator: str | None = None,
        others: Sequence[str | None] = (),
        given: str | None = None,
    ) -> "Columns":
        """The columns that the user named, and for those left out, the ones that the table makes plain.

        `given` is the name of labels that come apart from the table.
        """
        categories = list(dict.fromkeys(map(table.resolve, category or ())))
        # Grouping the rows by their text or label does not make some other column the text or the label.
        taken = [*categories, weight, *(name for name in others if name and fold(name) not in ("text", "label"))]
        texts = choose_text(table, text, [*taken, label, given])
        label = given or choose_label(table, label, [*taken, *texts])
        if label in (*texts, *categories) and not given:
            raise InputError(f"{label!r} is the label, so the classifier may not read it too. Name another column.")
        return cls(texts, categories, label, weight and table.resolve(weight), label_separator or None)

    def found_in(self, table: Table, text: Sequence[str] | None = None, label: str | None = None) -> "Columns":
        """These columns in another table. A lone text column may have another name there, if that is plain."""
        named = text or (self.text if len(self.text) > 1 or has_column(table, self.text[0]) else None)
        texts = choose_text(table, named, [label or self.label, *self.category], sure=True)
        if len(texts) != len(self.text):
            raise InputError(
                f"The model reads {len(self.text)} text columns ({', '.join(self.text)}), not {len(texts)}."
            )
        return replace(self, text=texts, category=[table.resolve(name) for name in self.category])

    def labelled_in(
        self, table: Table, classes: list[str], text: Sequence[str] | None = None, label: str | None = None
    ) -> "Columns":
        """The label column may have another name too, if it holds any of the `classes`."""
        found = self.found_in(table, text, label)
        if label or has_column(table, self.label):
            return replace(found, label=table.resolve(label or self.label))

        def has_classes(name: str) -> bool:
            cells = as_learned(table.labels(name), classes).unique()
            if self.label_separator:
                cells = cells.str.split(self.label_separator).explode().str.strip_chars()
            return cells.is_in(classes).any()

        others = [name for name in table.columns if not has_classes(name)]
        return replace(found, label=choose_label(table, None, [*found.text, *found.category, *others]))

    def inputs(self, table: Table) -> Inputs:
        return Inputs([table.column(name) for name in self.text], [table.labels(name) for name in self.category])

    def weights(self, table: Table) -> np.ndarray | None:
        if self.weight is None:
            return None
        # A row with no label is left out, so it needs no weight.
        unlabelled = has_column(table, self.label) and not self.label_separator and table.labels(self.label) == ""
        cells = table.labels(self.weight)
        filled = cells.scatter(np.flatnonzero((cells == "") & unlabelled), "0")
        weights = replace(table, frame=filled.to_frame()).numbers(self.weight)
        if (weights < 0).any():
            raise InputError(f"The weight on {table.place(int(weights.argmin()))} is below 0. Weights are 0 or more.")
        return weights


def has_column(table: Table, name: str) -> bool:
    try:
        return bool(table.resolve(name))
    except InputError:
        return False


def as_learned(labels: pl.Series, classes: list[str]) -> pl.Series:
    """Labels in the spelling of the classes, where tools differ in how they write a value: True or true, 1.0 or 1."""

    def value(name: str) -> str:
        return name.lower() if name.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0$", r"\1", name)

    names = labels.unique()
    if not len(unknown := names.filter(~names.is_in([*classes, ""]))):
        return labels
    spellings = {value(name): name for name in classes}
    changes = {name: spellings[value(name)] for name in unknown if value(name) in spellings}
    return labels.replace(changes) if changes else labels


def read_labels(labels: pl.Series, columns: Columns) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The classes in order, and each label as a row number and a class number. An empty cell has no label."""
    rows = np.arange(len(labels))
    if columns.label_separator:
        lists = labels.str.split(columns.label_separator).list.eval(pl.element().str.strip_chars())
        lists = lists.list.unique(maintain_order=True)
        rows, labels = np.repeat(rows, lists.list.len().to_numpy()), lists.explode()
    names = labels.unique()
    check_class_limit(columns, len(names) - ("" in names))
    try:
        classes = sorted(filter(None, names), key=LABEL_TYPES[columns.label_type])
    except ValueError:  # A model of numbered classes, scored on other labels.
        classes = sorted(filter(None, names))
    codes = labels.cast(pl.Enum([*classes, ""])).to_physical().to_numpy().astype(np.int32)
    if len(classes) == len(names):
        return classes, rows, codes
    return classes, rows[codes < len(classes)], codes[codes < len(classes)]


def check_class_limit(columns: Columns, classes: int) -> None:
    if classes > MAX_CLASSES:
        raise _not_labels(columns.label, classes, f"The limit is {MAX_CLASSES:,} classes")


def check_not_ids(columns: Columns, sizes: np.ndarray) -> None:
    if (sizes == 1).sum() > max(20, 0.8 * sizes.sum()):
        raise _not_labels(columns.label, len(sizes), "Nearly every class would have one row")


def _not_labels(column: str, classes: int, reason: str) -> InputError:
    return InputError(
        f"The column {column!r} has {classes:,} different values, like an id or a text rather than a label. "
        f"{reason}. Name the column of labels with --label."
    )


@dataclass(frozen=True, eq=False)
class Labels:
    """Each label as a row and a class. With one label to a row, `rows` counts up and `codes` is the usual `y`."""

    classes: list[str]
    rows: np.ndarray
    codes: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def targets(self) -> np.ndarray:
        targets = np.zeros((len(self), len(self.classes)), bool)
        targets[self.rows, self.codes] = True
        return targets

    def sizes(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.codes, None if weights is None else weights[self.rows], len(self.classes))

    def strata(self) -> np.ndarray:
        """Each row's rarest class, or -1."""
        strata = np.full(len(self), -1)
        order = np.argsort(-self.sizes()[self.codes], kind="stable")
        strata[self.rows[order]] = self.codes[order]
        return strata

    def take(self, keep: np.ndarray) -> "Labels":
        """The rows where this mask is true, with the same classes."""
        pairs = keep[self.rows]
        return Labels(self.classes, (np.cumsum(keep) - 1)[self.rows[pairs]], self.codes[pairs], self.weights[keep])

    def among(self, classes: list[str]) -> "Labels":
        """The same labels, numbered within another list of classes that has all those in use."""
        numbers = {name: number for number, name in enumerate(classes)}
        codes = np.array([numbers.get(name, -1) for name in self.classes], np.int32)[self.codes]
        return replace(self, classes=classes, codes=codes)


def class_weights(classes: list[str], sizes: np.ndarray, wanted: str | Mapping[str, float] | None) -> np.ndarray:
    if wanted is None:
        return np.ones(len(classes))
    if isinstance(wanted, str):
        return sizes.sum() / len(classes) / np.maximum(sizes, _WEIGHT_STEP)
    for name, weight in wanted.items():
        if name not in classes or not 0 <= weight < np.inf:
            raise InputError(f"class_weight has {name!r}: {weight}. It takes labels of the data, and weights from 0.")
    if not (weights := np.array([wanted.get(name, 1.0) for name in classes])).any():
        raise InputError("class_weight is 0 for every class, which leaves nothing to learn from.")
    return weights


def weight_lift(total: float, rows: int) -> float:
    """The power of two that brings a mean weight far below 1 to about 1.

    Weights that add up to 1 would count as a single row, and regularisation would leave only the commonest class.
    """
    return 2.0 ** max(round(math.log2(rows / total)), 0) if rows else 1.0


@dataclass(frozen=True, eq=False)
class Examples:
    """The rows that can teach. `kept` gives their places among the `total` rows that came in."""

    columns: Columns
    tokenizer: Tokenizer
    inputs: Inputs
    tokens: list[Tokens]
    labels: Labels
    kept: np.ndarray
    total: int

    @classmethod
    def of_table(cls, table: Table, columns: Columns, tokenizer: Tokenizer, *, whole: bool = True) -> "Examples":
        names, weights = table.labels(columns.label), columns.weights(table)
        return cls.of(columns.inputs(table), names, weights, columns, tokenizer, whole=whole)

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        names: pl.Series,
        weights: np.ndarray | None,
        columns: Columns,
        tokenizer: Tokenizer,
        *,
        whole: bool = True,
    ) -> "Examples":
        """Unless these rows are the `whole` data, their weights still await `weight_lift`."""
        total = len(inputs)
        if weights is not None and (weights > _HEAVIEST).any():
            raise InputError(f"A row's weight is {weights.max():g}, over the limit of {_HEAVIEST:g}. Scale them down.")
        exact = np.ones(total) if weights is None else np.ceil(weights / _WEIGHT_STEP) * _WEIGHT_STEP
        labels = Labels(*read_labels(names, columns), exact)
        tokens = [tokenizer(texts) for texts in inputs.texts]
        keep = np.zeros(total, bool)
        keep[labels.rows] = True
        keep |= bool(columns.label_separator)  # With several labels to a row, having none is an answer too.
        keep &= exact > 0
        if len(wordless := np.flatnonzero(sum(field.lengths for field in tokens) == 0)):
            keep[wordless] &= np.array([bool(text.strip()) for text in inputs.take(wordless).joined()])
        kept = np.flatnonzero(keep)
        if len(kept) < total:
            inputs, tokens, labels = inputs.take(kept), [field.take(kept) for field in tokens], labels.take(keep)
            labels = labels.among([name for name, size in zip(labels.classes, labels.sizes(), strict=True) if size])
        if whole and weights is not None:
            labels = replace(labels, weights=labels.weights * weight_lift(labels.weights.sum(), len(labels)))
        return cls(columns, tokenizer, inputs, tokens, labels, kept, total)

    @cached_property
    def hashes(self) -> np.ndarray:
        return row_hashes(self.tokens)


def check_classes(columns: Columns, classes: list[str], sizes: np.ndarray, rows: int, total: int) -> None:
    """Refuse labels that nothing can be learned from, and tell of rows left out and of classes too small to score."""
    if rows < total:
        reasons = "text" if columns.label_separator else "text or no label"
        notice(f"Left out {total - rows:,} of {total:,} rows: no {reasons}{', or weight 0' * bool(columns.weight)}.")
    if not rows:
        raise InputError("No row has both a text and a label. The texts are blank, or other columns are meant.")
    if len(classes) < (1 if columns.label_separator else 2):
        found = f"only the class {excerpt(classes[0])!r}" if classes else "no labels"
        raise InputError(f"The column {columns.label!r} has {found}. A classifier needs rows of two classes or more.")
    check_not_ids(columns, sizes)
    if lone := [name for name, size in zip(classes, sizes.tolist(), strict=True) if size == 1]:
        notice(f"Only one row teaches {listed(lone)}. It is learned, but the held-out score cannot show how well.")
    if separator := _unnamed_separator(classes):
        joined = [name for name in classes if separator in name][:1]
        notice(
            f"{listed(joined)} is learned as one class. If it is several labels, use --label-separator '{separator}'."
        )


def _unnamed_separator(classes: list[str]) -> str | None:
    """A mark that joins labels: some part comes both after the mark and without it, or lists were read as cells."""
    for mark in "|;,":
        parts = [[part.strip() for part in name.split(mark)] for name in classes]
        first, later = {row[0] for row in parts}, {part for row in parts for part in row[1:]}
        if later and (mark == LIST_SEPARATOR or first & later):
            return mark
    return None


def listed(names: list[str]) -> str:
    return ", ".join(repr(excerpt(name)) for name in names[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)
