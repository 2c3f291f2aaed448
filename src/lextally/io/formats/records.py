"""JSON: one object on each line, or one document that holds a table. Both are read and written here."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lextally.io.formats.lines import split_lines
from lextally.io.formats.stream import MAX_CELL_BYTES, LineStream
from lextally.io.names import JSON, JSON_LINES, USUAL_NAMES, fold
from lextally.io.tables.cells import check_keys, holds_bytes, lossless_text, python_values, record_columns, text_series
from lextally.io.tables.mixed import MIXED
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.runtime.sizes import format_size
from lextally.runtime.wording import shorten

MAX_DOCUMENT_BYTES = 500_000_000
_START_BYTES = 1 << 16
_OPENS_AN_OBJECT = re.compile(rb'\s*(\[\s*)?\{\s*"')
_decode_start = json.JSONDecoder().raw_decode  # This is nearly twice as fast as json.loads on a short line.

Record = dict[Any, Any]


def starts_with_record(head: bytes) -> bool:
    try:
        return isinstance(json.loads(head.lstrip().partition(b"\n")[0].decode(errors="replace")), dict)
    except (ValueError, RecursionError):
        return False


class JsonLines:
    """Every chunk has the keys of the file's first lines, then any that have turned up since."""

    def __init__(self, stream: LineStream, head: bytes) -> None:
        records, _ = _parse_lines(stream, head)
        self.names = list(record_columns([{key: None for record in records for key in record}]))

    def tables(self, stream: LineStream, chunk_bytes: int) -> Iterator[Table]:
        yield Table(pl.DataFrame(schema=dict.fromkeys(self.names, pl.String)), stream.name, np.arange(0), "line")
        while block := stream.peek(chunk_bytes):
            table = self._table(stream, block)
            stream.skip(len(block), block.count(b"\n"))
            yield table

    def _table(self, stream: LineStream, block: bytes) -> Table:
        records, lines = _parse_lines(stream, block)
        found = record_columns(records)
        self.names = list(dict.fromkeys([*self.names, *found]))
        check_keys(len(self.names))
        absent = pl.repeat(None, len(records), eager=True)
        table = Table.of_values({name: found.get(name, absent) for name in self.names}, stream.name)
        return replace(table, lines=stream.line + lines[: len(table)], unit="line")  # Without keys there are no rows.


def _parse_lines(stream: LineStream, block: bytes) -> tuple[list[Record], np.ndarray]:
    """Parse the lines of a block that are not blank, and give the number of each within it."""
    texts = split_lines(stream, block)
    filled = texts.str.contains(r"[^\s\x1a]")
    texts, lines = texts.filter(filled).str.strip_chars(" \t\r"), filled.arg_true().to_numpy().astype(np.int64)
    return [_line_record(text, stream, line) for text, line in zip(texts.to_list(), lines.tolist(), strict=True)], lines


def _line_record(text: str, stream: LineStream, line: int) -> Record:
    try:
        record, end = _decode_start(text)
    except (ValueError, RecursionError) as error:
        problem = _not_json(error)
    else:
        if isinstance(record, dict) and end == len(text):
            return record
        problem = "is not a JSON object"
    raise InputError(f'The text on {stream.place(line)} {problem}. JSON Lines has one {{"name": value}} on each line.')


def _not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"is not valid JSON ({error.msg}, at character {error.colno:,})"
    return "is not valid JSON (too large or too deep)"


def is_document(stream: LineStream, suffix: str) -> bool:
    """Tell whether the source is a single JSON value: an array, an object over several lines, or one line in all."""
    start = stream.start(_START_BYTES)
    if not (start.lstrip().startswith((b"[", b"{")) if suffix in JSON else _OPENS_AN_OBJECT.match(start)):
        return False
    if b"\n" not in start.lstrip():
        start = stream.start(MAX_CELL_BYTES)
    first, line_feed, rest = start.lstrip().partition(b"\n")
    if not rest.strip() and stream.ends_within(len(start)):
        return True
    if not line_feed:  # The first line is longer than a line may be.
        return suffix not in JSON_LINES
    if suffix in JSON_LINES:  # Here a first line that is not whole is more likely a broken record.
        return first.strip() == b"{" or first.startswith(b"[")
    return not starts_with_record(first)


def document_tables(stream: LineStream, suffix: str) -> Iterator[Table]:
    if not stream.ends_within(MAX_DOCUMENT_BYTES):
        limit = format_size(MAX_DOCUMENT_BYTES)
        raise InputError(f"{stream.name} is over the limit of {limit} for one JSON document. Save it as JSON Lines.")
    text = stream.decode(stream.start(MAX_DOCUMENT_BYTES))
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        place = stream.place(getattr(error, "lineno", 1) - 1)
        raise InputError(f"The text on {place} {_not_json(error)}.") from None
    rows = document if isinstance(document, list) else _object_rows(document, stream.name, suffix in JSON_LINES)
    columns = record_columns(_array_records(rows, stream.name))
    if not columns:
        raise InputError(f"{stream.name} is empty.")
    one_line = suffix in JSON_LINES and len(rows) == 1 and rows[0] is document
    yield replace(Table.of_values(columns, stream.name), unit="line" if one_line else "record")


def _array_records(rows: list[Any], name: str) -> list[Record]:
    if all(isinstance(row, str) for row in rows):
        return [{"text": row} for row in rows]
    if all(isinstance(row, list) for row in rows):
        return [dict(enumerate(row, 1)) for row in rows]
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise InputError(f'Record {number} of {name} is not a JSON object such as {{"text": "..."}}.')
    return rows


def _object_rows(document: Record, name: str, named_lines: bool) -> list[Any]:
    """Find the rows of an object, in any layout of pandas' `to_json` or under one key. Otherwise it is one row."""
    values = list(document.values())
    wrappers = [value for value in values if isinstance(value, dict) and _wraps_records(value)]
    is_row = named_lines or "text" in document
    if len(wrappers) == 1 and not is_row and not _wraps_records(document) and not next(iter(document)).isdigit():
        return _object_rows(wrappers[0], name, named_lines)  # An API may answer {"result": {"items": [...]}}.
    inner = {key: None for value in values if isinstance(value, dict) for key in value}
    nested = bool(inner) and all(isinstance(value, dict) for value in values)
    numbered = all(key.isdigit() for key in inner)
    if nested and (numbered or not named_lines):
        if not numbered and (all(key.isdigit() for key in document) or _usual(inner) > _usual(document)):
            return values
        return [{column: cells.get(key) for column, cells in document.items()} for key in inner]
    if named_lines or isinstance(document.get("text"), str):
        return [document]

    arrays = {key: value for key, value in document.items() if isinstance(value, list) and value}
    if {"columns", "data"} <= arrays.keys() and all(isinstance(row, list) for row in arrays["data"]):
        return [dict(zip(map(str, arrays["columns"]), row, strict=False)) for row in arrays["data"]]
    tables = [key for key, array in arrays.items() if isinstance(array[0], dict)]
    if not tables and len(arrays) == len(document) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    tables = tables or [key for key, array in arrays.items() if isinstance(array[0], list)]
    if len(tables) > 1:
        keys = ", ".join(map(shorten, tables[:5]))
        raise InputError(f"{name} holds several arrays of records ({keys}). Save the one to read as a file of its own.")
    if tables:
        notice(f"Reading the records under {shorten(tables[0])!r} in {name}.")
        return document[tables[0]]
    return [document]


def _wraps_records(document: Record) -> bool:
    """Tell whether an object has an array of objects under a name. Under a number, it is a cell of pandas'."""
    arrays = (value for key, value in document.items() if isinstance(value, list) and value and not key.isdigit())
    return "text" not in document and any(isinstance(array[0], dict) for array in arrays)


def _usual(keys: Record) -> int:
    return sum(fold(key) in USUAL_NAMES for key in keys)


def json_lines(frame: pl.DataFrame) -> bytes:
    """Encode each row as an object on its own line."""
    if not any(map(_needs_own_spelling, frame.dtypes)):
        frame.write_ndjson(buffer := io.BytesIO())
        return buffer.getvalue()
    members = [pl.lit(json.dumps(column.name, ensure_ascii=False) + ":") + _json_cells(column) for column in frame]
    lines = pl.select("{" + pl.concat_str(members, separator=",") + "}\n").to_series()
    return "".join(lines.to_list()).encode()


def _needs_own_spelling(dtype: pl.DataType) -> bool:
    """Polars cannot write bytes as JSON, and writes a decimal as a string."""
    return dtype == MIXED or dtype.is_decimal() or holds_bytes(dtype)


def _json_cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_decimal():
        return text_series(column.name, column).replace("", "null")
    if _needs_own_spelling(column.dtype):
        encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=lossless_text).encode
        return text_series(column.name, map(encode, python_values(column)))
    objects = column.alias("v").to_frame().to_struct().struct.json_encode()
    return objects.str.strip_prefix('{"v":').str.strip_suffix("}")
