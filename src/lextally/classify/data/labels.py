"""The labels of the rows, their weights, and the checks that refuse labels which nothing can be learned from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from lextally.classify.model.columns import LABEL_TYPES, Columns
from lextally.io.columns.labels import advise_on_classes, split_labels, warn_of_alike_labels
from lextally.learn.matrix import Matrix
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice
from lextally.runtime.wording import shorten

MANY_CLASSES, MAX_CLASSES = 200, 10_000
WEIGHT_STEP = 2.0**-20  # Multiples of this add up exactly, in whatever order the chunks of a file are merged.


@dataclass(frozen=True, eq=False)
class Labels:
    """Each label as a row and a class. With one label to a row, `rows` counts up and `codes` is the usual `y`."""

    classes: list[str]
    rows: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    multi_label: bool = False

    @classmethod
    def read(cls, cells: pl.Series, columns: Columns, weights: np.ndarray | None = None) -> "Labels":
        """Read the labels in a column of cells, with their classes in order. An empty cell has no label."""
        weights = np.ones(len(cells)) if weights is None else weights
        rows, labels = np.arange(len(cells)), cells
        if columns.label_separator:
            lists = split_labels(cells, columns.label_separator)
            rows, labels = np.repeat(rows, lists.list.len().to_numpy()), lists.explode(empty_as_null=False)
        names = labels.unique()
        named = names.filter(names != "")
        check_class_limit(columns, len(named))
        try:
            classes = sorted(named, key=LABEL_TYPES[columns.label_type])
        except ValueError:  # A model of numbered classes is being scored on other labels.
            classes = sorted(named)
        codes = labels.cast(pl.Enum([*classes, ""])).to_physical().to_numpy().astype(np.int32)
        if len(named) < len(names):
            rows, codes = rows[codes < len(classes)], codes[codes < len(classes)]
        return cls(classes, rows, codes, weights, columns.multi_label)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def targets(self) -> np.ndarray:
        targets = np.zeros((len(self), len(self.classes)), bool)
        targets[self.rows, self.codes] = True
        return targets

    @property
    def are_many(self) -> bool:
        """True if there are too many classes for work that grows as rows times classes."""
        return len(self.classes) > MANY_CLASSES

    def sparse_targets(self) -> Matrix:
        indptr = np.searchsorted(self.rows, np.arange(len(self) + 1))
        return Matrix(indptr, self.codes, np.ones(len(self.codes), np.float32), len(self.classes))

    def sizes(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.codes, None if weights is None else weights[self.rows], len(self.classes))

    def strata(self) -> np.ndarray:
        """Return each row's rarest class, or -1 if it has none."""
        strata = np.full(len(self), -1)
        order = np.argsort(-self.sizes()[self.codes], kind="stable") if self.multi_label else slice(None)
        strata[self.rows[order]] = self.codes[order]
        return strata

    def take(self, keep: np.ndarray) -> "Labels":
        """Keep the rows where this mask is true, and all the classes."""
        kept, new_numbers = keep[self.rows], np.cumsum(keep) - 1
        return replace(self, rows=new_numbers[self.rows[kept]], codes=self.codes[kept], weights=self.weights[keep])

    def after(self, classes: list[str]) -> "Labels":
        """Renumber the labels so that these classes come first, and any others follow."""
        known = set(classes)
        return self.among([*classes, *(name for name in self.classes if name not in known)])

    def among(self, classes: list[str]) -> "Labels":
        """Renumber the labels within another list of classes that has all those in use."""
        numbers = {name: number for number, name in enumerate(classes)}
        codes = np.array([numbers.get(name, -1) for name in self.classes], np.int32)[self.codes]
        return replace(self, classes=classes, codes=codes)


def with_class_weights(labels: Labels, wanted: str | Mapping[str, float] | None) -> Labels:
    """Multiply each row's weight by that of its rarest class."""
    if wanted is None:
        return labels
    factors = _class_weights(labels.classes, labels.sizes(labels.weights), wanted)
    return replace(labels, weights=labels.weights * np.append(factors, 1)[labels.strata()])


def _class_weights(classes: list[str], sizes: np.ndarray, wanted: str | Mapping[str, float]) -> np.ndarray:
    if isinstance(wanted, str):
        return sizes.sum() / len(classes) / np.maximum(sizes, WEIGHT_STEP)
    for name, weight in wanted.items():
        if name not in classes or not 0 <= weight < np.inf:
            raise InputError(f"class_weight has {name!r}: {weight}. It takes labels of the data, and weights from 0.")
    if not (weights := np.array([wanted.get(name, 1.0) for name in classes])).any():
        raise InputError("class_weight is 0 for every class, which leaves nothing to learn from.")
    return weights


def weight_scale(total: float, rows: int) -> float:
    """Find the power of two that brings a mean weight far below 1 to about 1.

    Weights that add up to 1 would count as a single row, and regularisation would leave only the commonest class.
    """
    return 2.0 ** max(round(math.log2(rows / total)), 0) if rows else 1.0


def check_class_limit(columns: Columns, classes: int) -> None:
    if classes > MAX_CLASSES:
        raise _not_labels(columns.label, classes, f"The limit is {MAX_CLASSES:,} classes")


def check_not_ids(columns: Columns, sizes: np.ndarray) -> None:
    if (sizes == 1).sum() > max(20, 0.8 * sizes.sum()):
        raise _not_labels(columns.label, len(sizes), "Nearly every class would have one row")


def _not_labels(column: str, classes: int, reason: str) -> InputError:
    return InputError(
        f"The column {column!r} has {classes:,} different values, like an id or a text rather than a label. "
        f"{reason}. Name the column of labels with {option('label')}."
    )


def check_classes(
    columns: Columns, classes: list[str], sizes: np.ndarray, rows: int, total: int, reasons: Sequence[str] = ()
) -> None:
    """Refuse labels that nothing can be learned from, and tell of rows left out and of classes too small to score.

    `reasons` say why rows were left out. Without them, the notice gives every possible reason.
    """
    if rows < total:
        reasons = reasons or ["no text", "no label", *(["weight 0"] if columns.weight else [])]
        notice(f"Left out {total - rows:,} of {total:,} rows: {' or '.join(reasons)}.")
    if not rows:
        raise InputError("No row has both a text and a label. The texts are blank, or other columns are meant.")
    if len(classes) < (1 if columns.multi_label else 2):
        found = f"only the class {shorten(classes[0])!r}" if classes else "no labels"
        raise InputError(f"The column {columns.label!r} has {found}. A classifier needs rows of two classes or more.")
    if columns.multi_label:
        warn_of_alike_labels(classes)
    else:
        advise_on_classes(columns.label, classes)
    check_not_ids(columns, sizes)
    if lone := [name for name, size in zip(classes, sizes.tolist(), strict=True) if size == 1]:
        notice(f"Only one row teaches {listed(lone)}. It is learned, but the held-out score cannot show how well.")


def listed(names: list[str]) -> str:
    shown = ", ".join(repr(shorten(name)) for name in names[:5])
    return f"{shown} and {len(names) - 5:,} more" if len(names) > 5 else shown
