"""The quick way through JSON Lines whose records all have the same keys, each with values of one plain type.

Polars parses JSON many times faster than Python, but it silently converts a value that does not fit its column. So a
regular expression first proves that every line has the shape of the first.
"""

import json
from collections.abc import Mapping

import polars as pl

from lextally.runtime.threads import map_threads, spans

# Half of a surrogate pair does not match, and so is left to Python.
_CODE_POINT = r"(?i:[0-9a-ce-f][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab][0-9a-f]{2}(?-i:\\u)d[c-f][0-9a-f]{2})"
_ESCAPE = rf'\\(?:["\\/bfnrt]|u{_CODE_POINT})'
_STRING = rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"'
_INTEGER = r"(?:0|-?[1-9][0-9]{0,17})"
_GAP = "[ \t]*"
_MOST_KEYS = 50  # Beyond this, the expression takes long to compile.
_LINES_FOR_A_THREAD = 2000  # Polars matches and decodes a column on a single thread.

_SHAPES: dict[type, tuple[str, pl.DataType]] = {
    str: (_STRING, pl.String()),
    bool: ("true|false", pl.Boolean()),
    int: (_INTEGER, pl.Int64()),
    float: (rf"{_INTEGER}\.[0-9]{{1,17}}", pl.Float64()),
    list: (rf"\[{_GAP}(?:{_STRING}(?:{_GAP},{_GAP}{_STRING})*{_GAP})?\]", pl.List(pl.String)),
}


def read_uniform(lines: pl.Series, first: Mapping[str, object]) -> pl.DataFrame | None:
    """The records on these lines, or None unless each has the keys of `first`, in order, with like values or null."""
    if not 0 < len(first) <= _MOST_KEYS or not all(key.isprintable() and key for key in first):
        return None
    members, schema = [], {}
    for key, value in first.items():
        pattern, schema[key] = _SHAPES.get(type(value), _SHAPES[str])
        name = pl.escape_regex(json.dumps(key, ensure_ascii=False))
        members.append(f"{_GAP}{name}{_GAP}:{_GAP}(?:{pattern}|null){_GAP}")
    shape = rf"^\{{{','.join(members)}\}}$"

    def parse(span: slice) -> pl.Series | None:
        return lines[span].str.json_decode(pl.Struct(schema)) if lines[span].str.contains(shape).all() else None

    pieces = map_threads(parse, spans(len(lines), _LINES_FOR_A_THREAD))
    parsed = [piece for piece in pieces if piece is not None]
    return pl.concat(parsed).struct.unnest() if len(parsed) == len(pieces) else None
