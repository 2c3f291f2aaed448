"""Texts and labels as the library takes them: in any container, and labels of any type."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from lextally.classify.data.asked import answered_rows
from lextally.classify.data.examples import Examples
from lextally.classify.evaluation.scoring import LabelledRows
from lextally.classify.model.columns import Columns, Inputs
from lextally.classify.training.job import Job
from lextally.io.columns.choosing import check_not_vectors
from lextally.io.columns.labels import (
    implied_separator,
    label_cells,
    rejected_rows,
    review_labels,
    split_labels,
    whole_number_spellings,
)
from lextally.io.columns.scores import vector_width
from lextally.io.containers import as_table, as_texts, named_columns
from lextally.io.tables.cells import LIST_SEPARATOR, cell_text, text_series
from lextally.io.tables.table import Table
from lextally.label.rows import Rows, choose_columns, lacks_labels
from lextally.runtime.errors import InputError

_SEVERAL = list, tuple, set, frozenset, np.ndarray, pl.Series
_SPELLINGS = {
    "bool": re.compile("true|false"),
    "int": re.compile(r"-?\d+"),
    "float": re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?"),
}
_MATRIX = "Give each row's labels as a list of names, or name the columns of this matrix of 0 and 1 in a table."


def _label_column(labels: Any) -> Any:
    """Turn the labels into something that can be read twice, with one item for each row."""
    if hasattr(labels, "tocsr") or len(columns := named_columns(labels) or [("", labels)]) > 1:
        raise InputError(_MATRIX)
    values = columns[0][1]
    if not isinstance(values, Iterable):
        raise InputError(f"Expected a list or a column of labels, not {type(labels).__name__}.")
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    elif not hasattr(values, "__len__"):
        values = list(values)
    if isinstance(values, list) and values and isinstance(values[0], str):
        with suppress(TypeError, ValueError):  # Most labels are plain strings, which Polars takes at once.
            return pl.Series(values, dtype=pl.String)
    return values


def _has_lists(values: Any) -> bool:
    may_have = re.search("object|list|array", str(getattr(values, "dtype", "object")).lower())
    return bool(may_have) and any(issubclass(kind, _SEVERAL) for kind in set(map(type, values)))


def _label_type(first: Any, names: Iterable[str]) -> str:
    """Name the type of the first label if all the labels can be read as that, and otherwise "str"."""
    if isinstance(first, bool | np.bool_):
        kinds = ["bool"]
    elif isinstance(first, float | np.floating):
        kinds = ["float"]
    else:
        kinds = ["int", "float"] if isinstance(first, Real) else []
    return next((kind for kind in kinds if all(map(_SPELLINGS[kind].fullmatch, filter(None, names)))), "str")


def label_series(
    labels: Any, rows: int, separator: str | None, positions: Sequence[str] = ()
) -> tuple[pl.Series, str, str | None]:
    """Return the labels as text, the type that they came in, and the separator that joins lists of labels.

    `positions` names the places of labels that are vectors, such as `[0, 1, 0]`.
    """
    if not isinstance(labels, np.ndarray) and not hasattr(labels, "tocsr") and len(named_columns(labels) or ()) > 1:
        flags = as_table(labels)
        labels = label_cells(flags, flags.columns, separator)
        separator = separator or implied_separator(flags, flags.columns)
    cells = values = _label_column(labels)
    if _has_lists(values) and vector_width(vectors := text_series("label", values)):
        cells = values = vectors
    elif _has_lists(values):
        separator, lists = separator or LIST_SEPARATOR, [row if isinstance(row, _SEVERAL) else [row] for row in values]
        names = [list(map(cell_text, row)) for row in lists]
        distinct = {name for row in names for name in row}
        if clash := min((name for name in distinct if separator in name), default=None):
            raise InputError(f"The label {clash!r} holds the separator {separator!r}. Set another label_separator.")
        cells, values = [separator.join(row) for row in names], (value for row in lists for value in row)
    series = text_series("label", as_texts(cells))
    spellings = series.unique(maintain_order=True)  # Each is read once, however many rows have it.
    written = Table(spellings.to_frame())
    review_labels(Table(series.to_frame()), "label")
    found = label_cells(written, "label", separator, positions)
    separator = separator or implied_separator(written, "label")
    if not found.equals(spellings):
        series = series.replace(spellings, found)
    if len(series) != rows:
        raise InputError(f"There are {rows:,} texts and {len(series):,} labels. Give each text its label.")
    only_text = isinstance(values, pl.Series) and values.dtype == pl.String
    first = "" if only_text else next((value for value in values if cell_text(value)), "")
    distinct_labels = split_labels(found, separator).explode() if separator else found
    return series, _label_type(first, distinct_labels.to_list()), separator


def labels_in(data: Any, table: Table, found: Columns) -> Any:
    """Return a table's column of labels as the caller has it, with its numbers or lists not yet made text."""
    if found.flags or found.label in table.nested or rejected_rows(table, found.label) is not None:
        return found.labels(table)
    if whole_number_spellings(table.labels(found.label).unique()):
        return found.labels(table)
    place = table.columns.index(found.label)
    if columns := named_columns(data):
        return columns[place][1]
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        key = list(dict.fromkeys(key for row in data for key in row))[place]
        return [row.get(key) for row in data]
    return found.labels(table)


def row_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (rows,) or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError("sample_weight needs a weight of zero or more for each row, and not all zero.")
    return weights


def is_column(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not (data and isinstance(data[0], Mapping))
    if isinstance(data, str | os.PathLike | Mapping | Table | pl.LazyFrame):
        return False
    return len(getattr(data, "shape", ())) != 2


def is_labelled_file(data: Any, y: Any) -> bool:
    """Tell whether the data is a path and the labels are one of its columns."""
    return isinstance(data, str | os.PathLike) and (y is None or isinstance(y, str))


def read_inputs(data: Any, columns: Columns) -> Inputs:
    """Take from some texts or a table what a model with these columns reads."""
    if (isinstance(data, str) and not columns.embedding) or (is_column(data) and len(columns.names) == 1):
        return Inputs([as_texts(data)])
    table = as_table(data)
    return columns.found_in(table).inputs(table)


def read_labelled(data: Any, y: Any, columns: Columns, classes: list[str]) -> LabelledRows:
    """Read the rows on which to score a model with these columns and classes."""
    table = None
    if y is None or isinstance(y, str):
        table = as_table(data)
        columns = columns.labelled_in(table, classes, label=y)
        inputs, y = columns.inputs(table), labels_in(data, table, columns)
    else:
        inputs = read_inputs(data, columns)
    names = label_series(y, len(inputs), columns.label_separator, columns.positions)[0]
    return LabelledRows(inputs, names, answered_rows(names, columns, table), table)


def read_examples(job: Job, data: Any, y: Any) -> Examples:
    """Read the labelled rows of anything that `fit` takes."""
    return as_rows(job, data, y).examples(job.tokenizer)


def as_rows(job: Job, data: Any, y: Any, sample_weight: Any = None, classes: Collection[str] = ()) -> Rows:
    """Read all the rows of anything that `fit` takes. With `classes` to start from, there need be no labels."""
    data = data.collect() if isinstance(data, pl.LazyFrame) else data
    if y is None and classes:
        data = as_texts(data) if is_column(data) else data
        if is_column(data) or lacks_labels(job, as_table(data), classes):
            y = [None] * len(as_table(data))
    by_name, table, named = y is None or isinstance(y, str), None, job.columns
    if is_column(data):
        inputs, columns = Inputs([as_texts(data)]), Columns()
        check_not_vectors(inputs.texts[0], "The data")
        other_columns = named.category, named.embedding, named.weight, job.validation.group, job.validation.latest
        if by_name or any(other_columns) or len(named.text or ()) > 1:
            raise InputError("A list of texts has no other columns. Pass the labels themselves, or pass a table.")
    else:
        table = as_table(data)
        columns = choose_columns(job, table, None if by_name else str(getattr(y, "name", "") or "label"))
        inputs = columns.inputs(table)
        if by_name:
            if classes and not columns.flags:
                columns = columns.with_positions(table.labels(columns.label), classes)
            y = labels_in(data, table, columns)
    if classes and not by_name and len(named_columns(y) or ()) <= 1:
        y = _label_column(y)
        columns = columns.with_positions(text_series("label", y), classes)
    separator = columns.label_separator or named.label_separator
    names, kind, separator = label_series(y, len(inputs), separator, columns.positions)
    columns = replace(columns, label_type=kind, label_separator=separator or None)
    weights = None if table is None else columns.weights(table)
    if sample_weight is not None:
        weights = row_weights(sample_weight, len(inputs)) * (1 if weights is None else weights)
    return Rows(inputs=inputs, names=names, columns=columns, weights=weights, table=table)
