"""A column that holds a vector in each cell: a typed list, or numbers as JSON, Python or NumPy prints them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError, option
from lextally.runtime.wording import counted, shorten

_ROWS_SEEN = 200


def _items(cells: pl.Series) -> pl.Series:
    """Split each cell into its numbers' texts. A typed list was read as `0.1||0.3`, with nothing for a NaN."""
    return cells.str.strip_chars("[]{}() \t\r\n").str.replace_all(r"\s*[,;]\s*|\s+", "|").str.split("|")


def usual_length(table: Table, name: str) -> int:
    """Find the length of most of the first vectors, so that the odd one out is the one that is refused."""
    cells = table.column(name)
    length = _items(cells.filter(cells != "").head(_ROWS_SEEN)).list.len().mode().max()
    if not isinstance(length, int) or length < 2:
        raise InputError(
            f"The column {cells.name!r} of {table.name} does not hold vectors. "
            "Each cell needs a list of numbers, such as [0.12, -0.5, 0.33]."
        )
    return length


def read_vectors(table: Table, name: str, texts: Sequence[str], length: int) -> np.ndarray:
    """Read a column's vectors, scaled to unit length. Only a row whose `texts` columns are blank may have none."""
    cells = table.labels(name)
    blank = np.all([(column == "").to_numpy() for column in (cells, *map(table.labels, texts))], axis=0)
    rows = np.flatnonzero(~blank)
    items = _items(cells.gather(rows))

    def refusal(at: int, problem: str) -> InputError:
        return InputError(f"On {table.place(rows[at])}, {cells.name} {problem}. It needs {length:,} finite numbers.")

    if len(empty := (cells.gather(rows) == "").arg_true()):
        raise refusal(empty[0], "is empty")
    if len(odd := (items.list.len() != length).arg_true()):
        raise refusal(odd[0], f"has {counted(len(items[odd[0]]), 'value', 'values')}")
    numbers = items.cast(pl.List(pl.Float32), strict=False).list.to_array(length).to_numpy().reshape(-1, length)
    if len(wrong := np.argwhere(~np.isfinite(numbers))):
        at, place = wrong[0].tolist()
        raise refusal(at, f"has {shorten(items[at][place] or 'NaN')!r} as value {place + 1:,}")
    vectors = np.zeros((len(table), length), np.float32)
    vectors[rows] = numbers / np.linalg.norm(numbers.astype(float), axis=1, keepdims=True).clip(1e-100)
    return vectors


def check_one_source(**sources: Any) -> None:
    """Refuse these other sources of vectors beside an embedding column."""
    for name, source in sources.items():
        if source is not None:
            raise InputError(f"The vectors come from {option('embedding')} or from {option(name)}. Leave out one.")


def given_vectors(texts: Sequence[str], vectors: Any, encoder: Any) -> np.ndarray:
    """Read the vectors that go with a list of texts, from any container."""
    check_one_source(encoder=encoder)
    if isinstance(vectors, str):
        raise InputError(f"A list of texts has no other columns. Give {option('embedding')} the vectors themselves.")
    if len(vectors) != len(texts):
        raise InputError(f"The texts and vectors differ in length: {len(texts):,} and {len(vectors):,}.")
    if len(getattr(vectors, "shape", ())) == 2:  # A data frame would otherwise be read by its columns.
        vectors = list(np.asarray(vectors))
    table = Table.of_texts({"text": texts, "embedding": vectors})
    return read_vectors(table, "embedding", ["text"], usual_length(table, "embedding"))
