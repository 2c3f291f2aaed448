"""Rows of input as JSON gives them: a bare text, or an object of columns."""

from collections.abc import Sequence
from typing import Annotated

import polars as pl
from fastapi import Response
from pydantic import Field, Tag

from lextally.io.names import fold
from lextally.runtime.errors import InputError
from lextally.runtime.wording import shorten
from lextally.web.limits import BATCH_ROWS, Text

Row = Annotated[
    Annotated[Text, Tag("as text")] | Annotated[dict[str, Text], Field(fail_fast=True), Tag("as columns")],
    Field(union_mode="left_to_right"),
    Field(description="A text, or for a model that reads several columns, an object from column name to text."),
]
BATCH = Field(max_length=BATCH_ROWS, fail_fast=True)
# The server warms up with these texts, which have several scripts and shapes.
SAMPLES = ["", "Thanks for teh 2 CAFÉS, I’m at <b>www.example.com</b>!", "你好 हिन्दी 🙂\0", "one more word " * 50]


def cells(row: Row, names: Sequence[str]) -> list[str]:
    """List a row's value in each of the model's columns. A bare text is the first, and those left out are empty."""
    if isinstance(row, str):
        row = {names[0]: row}
    if row.keys() <= set(names):
        return [row.get(name, "") for name in names]
    known = [fold(name) for name in names]
    if unknown := [key for key in row if fold(key) not in known]:
        raise InputError(f"The model has no column {shorten(unknown[0])!r}. It reads: {', '.join(names)}.")
    folded = {fold(key): value for key, value in row.items()}
    return [folded.get(name, "") for name in known]


def columns(rows: Sequence[Row], names: Sequence[str]) -> list[list[str]]:
    """Make a list of cells for each of the model's columns."""
    texts = [row for row in rows if isinstance(row, str)]
    if len(texts) == len(rows):  # This is the usual batch, and it needs no work for each row.
        return [texts] + [[""] * len(rows) for _ in names[1:]]
    return transposed([cells(row, names) for row in rows])


def transposed(rows: list[list[str]]) -> list[list[str]]:
    return [list(column) for column in zip(*rows, strict=True)]


def predictions_response(frame: pl.DataFrame) -> Response:
    """Let Polars write the rows as JSON, without making a Python object of each."""
    return Response(f'{{"predictions":{frame.write_json()}}}', media_type="application/json")
