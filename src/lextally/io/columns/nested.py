"""Fields inside a cell's JSON, as columns with dotted names such as `data.text`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from lextally.io.tables.cells import cell_text
from lextally.io.tables.table import Table

_OPENS_OBJECT = re.compile(r'(?:\[\s*)?\{\s*"')
_MOST_FIELDS = 500  # An object with more keys than this is a lookup table, and its keys are data.
_DEEPEST = 8
_EMPTY = ("", "[]", "{}")


def with_nested_fields(tables: Iterable[Table]) -> Iterator[Table]:
    """Give each chunk of one source its own nested fields, and those that earlier chunks had."""
    parents: dict[str, str] = {}
    holds_json: dict[str, bool] = {}  # A column's first value decides, so it does not matter where a chunk starts.
    for table in tables:
        found: dict[str, list[object]] = {}
        for column in table.frame:
            if column.name not in holds_json and (first := _first_value(column)):
                # The lines of a log may be JSON, and are still text.
                is_text = column.name == "text" and "text" not in table.typed
                holds_json[column.name] = bool(_OPENS_OBJECT.match(first)) and not is_text
            if holds_json.get(column.name):
                fields = _fields(column)
                found |= fields
                parents |= dict.fromkeys(fields, column.name)
        nested = {name: parent for name, parent in parents.items() if name not in table.columns}
        if nested:
            added = Table.of_values({name: found.get(name, [None] * len(table)) for name in nested}, table.name)
            frame, typed = table.frame.hstack(added.frame), {**table.typed, **added.typed}
            table = replace(table, frame=frame, typed=typed, nested={**table.nested, **nested})
        yield table


def _first_value(column: pl.Series) -> str | None:
    if len(column) and column[0] not in _EMPTY:
        return str(column[0])
    return next(iter(column.filter(~column.is_in(_EMPTY)).head(1)), None)


def _fields(column: pl.Series) -> dict[str, list[object]]:
    """Collect each field's value in every row."""
    fields: dict[str, list[object]] = defaultdict(lambda: [None] * len(column))
    for row, cell in enumerate(column.to_list()):
        values: dict[str, list[Any]] = defaultdict(list)
        with suppress(ValueError, RecursionError):
            _collect(json.loads(cell), column.name, values, _DEEPEST)
        values.pop(column.name, None)
        if max(len(fields), len(values)) > _MOST_FIELDS:
            return {}
        for name, found in values.items():
            fields[name][row] = found[0] if len(found) == 1 else _distinct(found)
    return fields


def _collect(value: Any, name: str, values: dict[str, list[Any]], depth: int) -> None:
    """Gather a value's fields. The objects of a list share them, so that no name depends on a position."""
    if depth and isinstance(value, dict):
        if value.get("was_cancelled") is not True:  # Label Studio keeps the annotations that were withdrawn.
            for key, inner in value.items():
                _collect(inner, f"{name}.{key}", values, depth - 1)
    elif depth and isinstance(value, list) and all(isinstance(item, dict) for item in value):
        for item in value:
            _collect(item, name, values, depth)
    elif value is not None:
        values[name.encode(errors="replace").decode()].append(value)


def _distinct(values: list[Any]) -> list[Any]:
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return list({cell_text(item): item for item in items}.values())
