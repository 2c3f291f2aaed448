"""Typed values as the text that a person would see in the cell."""

import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from lextally.runtime.errors import InputError

MAX_COLUMNS = 16_384
LIST_SEPARATOR = "|"
_EXACT = 2.0**63  # Whole numbers below this are written without a point or an exponent.


def cell_text(value: Any) -> str:
    """None and NaN are empty, 1.0 is `1`, a flat list is `a|b`, and anything deeper is JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' own missing values
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return (
            "" if math.isnan(value) else str(int(value) if value.is_integer() and -_EXACT < value < _EXACT else value)
        )
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | tuple) and not any(isinstance(item, list | tuple | dict) for item in value):
        return LIST_SEPARATOR.join(map(cell_text, value))
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def text_series(name: str, values: Iterable[Any]) -> pl.Series:
    """A String column without nulls, from a Polars column or from any Python values."""
    if isinstance(values, pl.Series):
        column, kind = values.alias(name), values.dtype
        if kind.is_float() and ((column == column.round()) & (column.abs() < _EXACT)).all():
            column = column.cast(pl.Int64)
        elif kind == pl.List(pl.String):
            column = column.list.eval(pl.element().fill_null("")).list.join(LIST_SEPARATOR)
        if column.dtype.is_integer() or column.dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum, pl.Null):
            return column.cast(pl.String).fill_null("")
        values = column.to_numpy() if kind.is_float() else column.to_list()  # NumPy prints float32's 0.1 as 0.1.
    texts = [value if type(value) is str else cell_text(value) for value in values]
    try:
        return pl.Series(name, texts, pl.String)
    except UnicodeEncodeError:  # Half of a surrogate pair, as in a tweet cut short, becomes U+FFFD.
        whole = [text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts]
        return pl.Series(name, whole, pl.String)


def text_frame(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([text_series(column.name, column) for column in frame])


def check_keys(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"The records have more than {MAX_COLUMNS:,} columns. Give each record the same few keys.")


def records_frame(records: list[Any]) -> pl.DataFrame:
    """One column for every key of any record, in order of first appearance."""
    keys = dict.fromkeys(key for record in records for key in record)
    check_keys(len(keys))
    names = distinct_names(text_series("", keys))
    return pl.DataFrame(
        [text_series(name, [record.get(key) for record in records]) for name, key in zip(names, keys, strict=True)]
    )


def distinct_names(names: Iterable[str]) -> list[str]:
    """An unnamed column is named by its position, and a second `text` becomes `text_2`."""
    chosen: dict[str, int] = {}  # With the last number that a copy of each name took.
    for position, name in enumerate(names, 1):
        stem = candidate = name or str(position)
        while candidate in chosen:
            chosen[stem] += 1
            candidate = f"{stem}_{chosen[stem]}"
        chosen[candidate] = 1
    return list(chosen)
