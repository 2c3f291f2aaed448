"""Rows of input as JSON gives them: a bare text, or an object of columns."""

from collections.abc import Sequence
from typing import Annotated, Any

import polars as pl
from fastapi import Response
from pydantic import Field, Tag

from lextally.io.names import fold
from lextally.io.table import excerpt
from lextally.runtime.errors import InputError
from lextally.web.limits import BATCH_ROWS, Text

Row = Annotated[
    Annotated[Text, Tag("as text")] | Annotated[dict[str, Text], Field(fail_fast=True), Tag("as columns")],
    Field(union_mode="left_to_right"),
    Field(description="A text, or for a model that reads several columns, an object from column name to text."),
]
BATCH = Field(max_length=BATCH_ROWS, fail_fast=True)
# Texts in several scripts and shapes, to warm up with.
SAMPLES = ["", "Thanks for teh 2 CAFÉS, I’m at <b>www.example.com</b>!", "你好 हिन्दी 🙂\0", "one more word " * 50]


def cells(row: str | dict[str, str], names: Sequence[str]) -> list[str]:
    """The row's value for each of the model's columns. A bare text is the first column; those left out are empty."""
    if isinstance(row, str):
        return [row, *[""] * (len(names) - 1)]
    if row.keys() <= set(names):
        return [row.get(name, "") for name in names]
    folded, known = {fold(key): value for key, value in row.items()}, list(map(fold, names))
    if unknown := [key for key in row if fold(key) not in known]:
        raise InputError(f"The model has no column {excerpt(unknown[0])!r}. It reads: {', '.join(names)}.")
    return [folded.get(name, "") for name in known]


def columns(rows: list[Any], names: Sequence[str]) -> list[list[str]]:
    if set(map(type, rows)) <= {str}:
        return [rows, *([""] * len(rows) for _ in names[1:])]
    return [list(column) for column in zip(*(cells(row, names) for row in rows), strict=True)]


def predictions_response(frame: pl.DataFrame) -> Response:
    """Polars writes the rows without making a Python object of each."""
    return Response(f'{{"predictions":{frame.write_json()}}}', media_type="application/json")
