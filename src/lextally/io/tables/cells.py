"""Typed values as the text that a person would see in the cell."""

import base64
import json
import math
import os
import signal
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from lextally.io.tables.mixed import MIXED, mixed_values
from lextally.runtime.errors import InputError
from lextally.runtime.forks import check_not_forked

MAX_COLUMNS = 16_384
LIST_SEPARATOR = "|"
_EXACT = 2.0**63  # Whole numbers below this are written without a point or an exponent.
_CAST_BY_POLARS = (pl.Boolean, pl.Categorical, pl.Enum, pl.Null, pl.Date)

# Arrow allows a fixed offset such as +05:30 as a time zone. Polars carries one, but only after this setting.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
# Importing Polars makes a wait for a thread or a pipe go on through Ctrl-C. This restores Python's way.
if hasattr(signal, "siginterrupt"):
    signal.siginterrupt(signal.SIGINT, True)


def cell_text(value: object, encoding: str = "utf-8") -> str:
    """Spell a value as text: None and NaN are empty, 1.0 is `1`, a flat list is `a|b`, and anything deeper is JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # These are pandas' own missing values.
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return _float_text(value)
    if isinstance(value, bytes | bytearray):
        return _decoded(value, encoding)
    if isinstance(value, list | tuple) and not any(isinstance(item, list | tuple | dict) for item in value):
        return LIST_SEPARATOR.join(cell_text(item, encoding) for item in value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    if isinstance(value, timedelta):
        return _duration_text(value)
    return str(value)


def _float_text(value: float | np.floating) -> str:
    if math.isnan(value):
        return ""
    return str(int(value) if value.is_integer() and -_EXACT < value < _EXACT else value)


def _duration_text(value: timedelta) -> str:
    """Spell a duration with hours that go on past 24, as a spreadsheet shows them."""
    hours, rest = divmod(abs(value), timedelta(hours=1))
    sign, fraction = "-" if value < timedelta() else "", f".{rest.microseconds:06}" if rest.microseconds else ""
    return f"{sign}{hours}:{rest.seconds // 60:02}:{rest.seconds % 60:02}{fraction}"


def _decoded(value: bytes | bytearray, encoding: str) -> str:
    try:
        return value.decode(encoding)
    except UnicodeError:
        raise InputError(
            f"The bytes {bytes(value[:40])!r} are not {encoding.upper()} text. "
            "Decode them first, for example with .decode('cp1252')."
        ) from None


def text_series(name: str, values: Iterable[object], encoding: str = "utf-8") -> pl.Series:
    """Make a String column without nulls, from a Polars column or from any Python values."""
    check_not_forked()
    if isinstance(values, list) and any(map(_is_vector, values[:1])) and all(map(_is_vector, values)):
        values = pl.Series([np.asarray(vector, float) for vector in values], dtype=pl.List(pl.Float64))
    if isinstance(values, pl.Series):
        if (cast := _cast_to_text(values)) is not None:
            # Filling is slow even with nothing to fill.
            return (cast.fill_null("") if cast.has_nulls() else cast).alias(name)
        # NumPy prints float32's 0.1 as 0.1.
        values = values.to_numpy() if values.dtype.is_float() else python_values(values)
    texts = [value if type(value) is str else cell_text(value, encoding) for value in values]
    try:
        return pl.Series(name, texts, pl.String)
    except UnicodeEncodeError:  # Half of a surrogate pair, as in a tweet cut short, becomes U+FFFD.
        whole = [text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts]
        return pl.Series(name, whole, pl.String)


def _is_vector(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind == "f"
    return isinstance(value, list) and set(map(type, value)) == {float}


def _cast_to_text(column: pl.Series) -> pl.Series | None:
    """Cast a column to text, if Polars spells its type as `cell_text` does."""
    if column.dtype == pl.String:
        return column
    if column.dtype.is_integer() or column.dtype in _CAST_BY_POLARS:
        return column.cast(pl.String)
    if column.dtype == pl.List(pl.String):
        return column.list.eval(pl.element().fill_null("")).list.join(LIST_SEPARATOR)
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_float():
        items = pl.element().map_batches(lambda numbers: text_series("", numbers), pl.String, is_elementwise=True)
        return column.cast(pl.List(pl.Float64)).list.eval(items).list.join(LIST_SEPARATOR)
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone is None:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.6f").str.strip_suffix(".000000")
    if column.dtype.is_float():
        numbers = column.fill_nan(None)
        if ((numbers == numbers.round()) & (numbers.abs() < _EXACT)).all():
            return numbers.cast(pl.Int64).cast(pl.String)
        # Outside this range, Polars and Python differ on exponents and on the sign of zero.
        odd = (~numbers.abs().is_between(1e-4, 1e12)).arg_true()
        texts = numbers.cast(pl.String).str.strip_suffix(".0")
        return texts.scatter(odd, pl.Series(map(_float_text, numbers.gather(odd).to_numpy()), dtype=pl.String))
    return None


def blank_series(name: str, length: int) -> pl.Series:
    return pl.repeat("", length, dtype=pl.String, eager=True).alias(name)


def python_values(column: pl.Series) -> list[object]:
    if column.dtype == MIXED:
        return mixed_values(column)
    try:
        return column.to_list()
    except (OverflowError, ValueError):  # Python's dates end at the years 1 and 9999, and databases' do not.
        return column.dt.to_string().to_list()


def holds_bytes(dtype: object) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(holds_bytes(field.dtype) for field in dtype.fields)
    return holds_bytes(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype == pl.Binary


def lossless_text(value: object) -> str:
    """Spell a value for a format that has no type for it. Bytes that are not UTF-8 text become Base64."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=lossless_text)
    if not isinstance(value, bytes):
        return cell_text(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return base64.b64encode(value).decode()


def written_text(column: pl.Series) -> pl.Series:
    """Spell a column for a format that has no type for it."""
    return text_series(column.name, map(lossless_text, column.to_list()) if holds_bytes(column.dtype) else column)


def check_keys(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"The records have more than {MAX_COLUMNS:,} columns. Give each record the same few keys.")


def record_columns(records: Sequence[Mapping[Any, object]]) -> dict[str, list[object]]:
    """Make one column for every key of any record, in order of first appearance."""
    keys = dict.fromkeys(chain.from_iterable(records))
    check_keys(len(keys))
    names = distinct_names(text_series("", keys))
    return {name: [record.get(key) for record in records] for name, key in zip(names, keys, strict=True)}


def distinct_names(names: Iterable[str]) -> list[str]:
    """Make names distinct. An unnamed column is named by its position, and a second `text` becomes `text_2`."""
    chosen: dict[str, int] = {}  # Each name maps to the last number that a copy of it took.
    for position, name in enumerate(names, 1):
        stem = candidate = name or str(position)
        while candidate in chosen:
            chosen[stem] += 1
            candidate = f"{stem}_{chosen[stem]}"
        chosen[candidate] = 1
    return list(chosen)
