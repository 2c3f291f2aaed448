"""Columns in which every cell has its own type, as in a workbook or in JSON.

A Polars column has one type. So such a column travels as a tagged union: a struct of each cell's kind and its exact
text, which can be sliced, joined and sent to a cluster like any other. The writers turn it back into values.
"""

import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import Any

import polars as pl

_KIND, _TEXT = "mixed.kind", "mixed.text"
MIXED = pl.Struct({_KIND: pl.String, _TEXT: pl.String})

_PLAIN_TYPES: dict[type, pl.DataType] = {
    str: pl.String(),
    bool: pl.Boolean(),
    int: pl.Int64(),
    float: pl.Float64(),
    date: pl.Date(),
    datetime: pl.Datetime(),
    time: pl.Time(),
    timedelta: pl.Duration(),
}
_PARSERS: dict[str, Callable[[str], object]] = {
    "json": json.loads,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
    "duration": lambda seconds: timedelta(seconds=float(seconds)),
}
_LARGEST_EXACT_FLOAT = 2**53
_to_json = json.JSONEncoder(default=str).encode


def typed_series(name: str, values: Sequence[object]) -> pl.Series:
    """Make a column that gives these values back exactly. It has their one plain type, or else is mixed."""
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pl.Series(name, values, pl.Null)
    # A huge integer or half of a surrogate pair raises one of these.
    with suppress(OverflowError, TypeError, UnicodeEncodeError):
        if len(types) == 1 and (dtype := _PLAIN_TYPES.get(next(iter(types)))):
            return pl.Series(name, values, dtype)
        if types == {list} and (lists := _string_lists(name, values)) is not None:
            return lists
    return mixed_series(name, values)


def _string_lists(name: str, values: Sequence[Any]) -> pl.Series | None:
    """Build a column of lists of strings, such as labels. Polars does so far faster from one flat column."""
    items = list(chain.from_iterable(filter(None, values)))
    if set(map(type, items)) != {str}:
        return None
    length = pl.lit(pl.Series([None if row is None else len(row) for row in values], dtype=pl.Int64))
    rows = pl.lit(pl.Series(items, dtype=pl.String)).implode().list.slice(length.cum_sum() - length, length)
    return pl.select(pl.when(length.is_not_null()).then(rows).alias(name)).to_series()


def mixed_series(name: str, values: Sequence[object]) -> pl.Series:
    cells = list(map(_tagged, values))
    fields = {_KIND: [kind for kind, _ in cells], _TEXT: [text for _, text in cells]}
    return pl.DataFrame(fields, MIXED.to_schema()).to_struct(name)


def _tagged(value: object) -> tuple[str, str]:
    if isinstance(value, date | time):
        return type(value).__name__, value.isoformat()
    if isinstance(value, timedelta):
        return "duration", str(value.total_seconds())
    return "json", _to_json(value)


def mixed_values(column: pl.Series) -> list[object]:
    return [_PARSERS[kind](text) if kind else None for kind, text in column.struct.unnest().iter_rows()]


def one_type(column: pl.Series) -> pl.Series | None:
    """Convert a mixed column to the one Polars type that holds all its values unchanged, if there is one."""
    values = mixed_values(column)
    types = set(map(type, values)) - {type(None)}
    if types == {int, float} and all(abs(v) <= _LARGEST_EXACT_FLOAT for v in values if isinstance(v, int)):
        return pl.Series(column.name, values, pl.Float64)
    if types == {date, datetime}:
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
    if types in ({list}, {dict}):
        return _nested(column.name, values)
    plain = typed_series(column.name, values)
    return None if plain.dtype == MIXED else plain


def _nested(name: str, values: list[object]) -> pl.Series | None:
    """Build a column of lists or objects, or give None if Polars would alter a value to fit the type that it infers."""
    lines = "\n".join(_to_json({"value": value}) for value in values)
    try:
        column = pl.read_ndjson(lines.encode(), infer_schema_length=None).to_series()
        column.head(1).to_frame().write_parquet(io.BytesIO())  # Parquet has no type for an object without keys.
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    return column.alias(name) if _without_null_keys(column.to_list()) == _without_null_keys(values) else None


def _without_null_keys(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_null_keys(item) for key, item in value.items() if item is not None}
    return list(map(_without_null_keys, value)) if isinstance(value, list) else value
