"""Texts and labels as the library takes them: in any container, and labels of any type."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lextally.classify.examples import Columns, Examples, Inputs
from lextally.classify.job import Job
from lextally.io.cells import LIST_SEPARATOR, cell_text, text_series
from lextally.io.table import Table, as_table, as_texts
from lextally.runtime.errors import InputError

_SEVERAL = list, tuple, set, frozenset, np.ndarray, pl.Series


def _as_text(labels: Any) -> pl.Series:
    if isinstance(labels, list):
        with suppress(TypeError, ValueError):  # Most labels are plain strings, which Polars takes at once.
            return pl.Series(labels, dtype=pl.String).fill_null("")
    texts = as_texts(labels)
    return texts if isinstance(texts, pl.Series) else text_series("label", texts)


def label_series(labels: Any, rows: int, separator: str | None) -> tuple[pl.Series, str, str | None]:
    """Labels as text, the type they came in, and the separator, which lists of labels are joined by."""
    if isinstance(labels, np.ndarray) and labels.ndim == 2 and labels.shape[1] > 1:
        raise InputError("Give each row's labels as a list of names, rather than as a matrix of 0 and 1.")
    labels = labels.ravel() if isinstance(labels, np.ndarray) else labels
    values = labels.to_pylist() if hasattr(labels, "to_pylist") else labels
    first = next((value for value in values if isinstance(value, _SEVERAL) or cell_text(value)), "")
    if isinstance(first, _SEVERAL):
        separator, lists = separator or LIST_SEPARATOR, [() if row is None else row for row in values]
        names = [list(map(cell_text, row)) for row in lists]
        if clash := next((name for row in names for name in row if separator in name), None):
            raise InputError(f"The label {clash!r} holds the separator {separator!r}. Set another label_separator.")
        first, values = next((value for row in lists for value in row), ""), [separator.join(row) for row in names]
    series = _as_text(values).str.strip_chars()
    if len(series) != rows:
        raise InputError(f"There are {rows:,} texts and {len(series):,} labels. Give each text its label.")
    kinds = {"bool": (bool, np.bool_), "int": (int, np.integer), "float": (float, np.floating)}
    kind = next((name for name, types in kinds.items() if isinstance(first, types)), "str")
    pattern = {"bool": "true|false", "int": r"-?\d+", "float": r"-?[\d.]+(e[-+]\d+)?"}.get(kind)
    mixed = pattern and not separator and not series.unique().str.contains(f"^({pattern})?$").all()
    return series, "str" if mixed else kind, separator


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


def read_examples(job: Job, data: Any, y: Any, sample_weight: Any = None) -> tuple[Examples, Table | None]:
    """The labelled rows of anything that `fit` takes, and their table if they came as one."""
    by_name, table, named = y is None or isinstance(y, str), None, job.named
    if is_column(data):
        inputs, columns = Inputs([as_texts(data)]), Columns()
        if by_name or named["category"] or named["weight"] or job.validation.group or job.validation.latest:
            raise InputError("A list of texts has no other columns. Pass the labels themselves, or pass a table.")
    else:
        table = as_table(data)
        columns = job.columns(table) if by_name else job.columns(table, given=str(getattr(y, "name", "") or "label"))
        inputs = columns.inputs(table)
    if by_name and table is not None:
        names = table.labels(columns.label)
    else:
        names, kind, separator = label_series(y, len(inputs), named["label_separator"])
        columns = replace(columns, label_type=kind, label_separator=separator)
    weights = None if table is None else columns.weights(table)
    if sample_weight is not None:
        weights = row_weights(sample_weight, len(inputs)) * (1 if weights is None else weights)
    return Examples.of(inputs, names, weights, columns, job.tokenizer), table
