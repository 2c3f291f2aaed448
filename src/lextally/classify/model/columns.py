"""Which columns of a table a classifier reads, and their cells."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lextally.io.columns.choosing import choose_label, choose_text
from lextally.io.columns.labels import (
    LabelColumns,
    column_list,
    implied_separator,
    label_cells,
    plain_labels,
    review_labels,
    split_labels,
)
from lextally.io.columns.scores import vector_width
from lextally.io.names import fold
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Texts

# The library gives labels back as the type they came in.
LABEL_TYPES: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": lambda name: name == "true",
}


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a classifier reads: a list or Polars column of strings for each text column and each category column."""

    texts: Sequence[Texts]
    categories: Sequence[Texts] = ()
    vectors: np.ndarray | None = None  # If the data has an embedding column, this has a unit vector for each row.

    def __len__(self) -> int:
        return len(self.texts[0])

    def take(self, rows: slice | np.ndarray) -> "Inputs":
        def taken(column: Texts) -> Texts:
            listed = isinstance(column, list) and not isinstance(rows, slice)
            return [column[row] for row in rows.tolist()] if listed else column[rows]  # type: ignore[union-attr]

        vectors = None if self.vectors is None else self.vectors[rows]
        return Inputs(list(map(taken, self.texts)), list(map(taken, self.categories)), vectors)

    def row(self, at: int) -> "Inputs":
        """Copy one row as plain strings, which keep no column alive."""
        vectors = None if self.vectors is None else self.vectors[[at]]
        return Inputs([[texts[at]] for texts in self.texts], [[cells[at]] for cells in self.categories], vectors)

    def joined(self) -> list[str]:
        """Join each row's texts into one."""
        return ["\n".join(filter(None, texts)) for texts in zip(*self.texts, strict=True)]


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The names of a classifier's columns, and how its labels are written."""

    text: Sequence[str] = ("text",)
    category: Sequence[str] = ()
    embedding: str | None = None  # This column has a vector of `embedding_length` numbers for each row.
    embedding_length: int = 0
    label: str = "label"
    weight: str | None = None
    label_separator: str | None = None
    label_type: str = "str"
    flags: Sequence[str] = ()  # Each label may have a column of 0 and 1. `label` then only describes them.
    positions: Sequence[str] = ()  # If labels are vectors, such as [0, 1, 0], these classes name their places.

    @property
    def multi_label(self) -> bool:
        return bool(self.label_separator)

    @property
    def names(self) -> list[str]:
        """The columns that the model reads: the texts, then the categories, then any embedding."""
        return [*self.text, *self.category, *filter(None, [self.embedding])]

    def found_in(self, table: Table, text: Sequence[str] | None = None, label: LabelColumns | None = None) -> "Columns":
        """Find these columns in another table. A lone text column may have another name there, if that is plain."""
        named = text or (self.text if len(self.text) > 1 or table.has_column(self.text[0]) else None)
        taken = [*column_list(label or self.label), *self.flags, *self.category, self.embedding]
        texts = choose_text(table, named, taken, sure=True)
        if len(texts) != len(self.text):
            raise InputError(
                f"The model reads {len(self.text)} text columns ({', '.join(self.text)}), not {len(texts)}."
            )
        if self.embedding and not table.has_column(self.embedding):
            raise InputError(f"The model reads vectors from a column {self.embedding!r}, which {table.name} lacks.")
        embedding = self.embedding and table.resolve(self.embedding)
        return replace(self, text=texts, category=[table.resolve(name) for name in self.category], embedding=embedding)

    def labelled_in(
        self, table: Table, classes: list[str], text: Sequence[str] | None = None, label: LabelColumns | None = None
    ) -> "Columns":
        """Find the label column as well. It may have another name if it holds any of the `classes`."""
        found = self.found_in(table, text, label)
        if named := label or self.label_columns_in(table):
            review_labels(table, named)
            return found.with_label(table, named)

        def has_classes(name: str) -> bool:
            cells = as_learned(label_cells(table, name, self.label_separator), classes).unique()
            if self.label_separator:
                cells = split_labels(cells, self.label_separator).explode()
            return cells.is_in(classes).any()

        others = [name for name in table.columns if name in table.unreadable or not has_classes(name)]
        return found.with_label(table, choose_label(table, None, [*found.names, *others]))

    def label_columns_in(self, table: Table) -> list[str]:
        """List the columns that these labels came from, if the table has them."""
        names = list(self.flags or [self.label])
        return names if all(map(table.has_column, names)) else []

    def with_label(self, table: Table, label: LabelColumns) -> "Columns":
        names = [table.column(name).name for name in column_list(label)]
        return replace(self, label=", ".join(names), flags=names if len(names) > 1 else ())

    def with_positions(self, cells: pl.Series, classes: Collection[str]) -> "Columns":
        """If the labels in these cells are vectors, the given classes name their positions."""
        if not classes or not vector_width(cells):
            return self
        return replace(self, positions=list(classes))

    def labels(self, table: Table) -> pl.Series:
        """Read each row's label, or its labels joined by the separator."""
        return label_cells(table, self.flags or self.label, self.label_separator, self.positions)

    def inputs(self, table: Table) -> Inputs:
        inputs = Inputs([table.column(name) for name in self.text], [table.labels(name) for name in self.category])
        if self.embedding is None:
            return inputs
        from lextally.io.columns.embeddings import read_vectors

        return replace(inputs, vectors=read_vectors(table, self.embedding, self.text, self.embedding_length))

    def typed_inputs(self, cells: list[list[str]]) -> Inputs:
        """Make inputs of what a person typed, given as a list of cells for each of `names`."""
        if self.embedding:
            return self.inputs(Table.of_texts(dict(zip(self.names, cells, strict=True)), "the input"))
        texts, categories = cells[: len(self.text)], cells[len(self.text) :]
        return Inputs(texts, [[cell.strip() for cell in column] for column in categories])

    def weights(self, table: Table) -> np.ndarray | None:
        if (column := self.weight) is None:
            return None
        # A row with no label is left out, so it needs no weight.
        cells = table.labels(column)
        if self.label_columns_in(table) and not self.multi_label:
            cells = cells.scatter(np.flatnonzero((cells == "") & (self.labels(table) == "")), "0")
        weights = replace(table, frame=cells.to_frame()).numbers(column)
        if (weights < 0).any():
            raise InputError(f"The weight on {table.place(int(weights.argmin()))} is below 0. Weights are 0 or more.")
        return weights


@dataclass(frozen=True, kw_only=True)
class ColumnNames:
    """The columns that the user named. None leaves the choice to what the table makes plain."""

    text: Sequence[str] | None = None
    label: LabelColumns | None = None
    category: Sequence[str] | None = None
    embedding: str | None = None
    weight: str | None = None
    label_separator: str | None = None

    def choose(self, table: Table, others: Sequence[str | None] = (), outside_label: str | None = None) -> Columns:
        """Choose the columns, avoiding `others`. `outside_label` names labels that are given apart from the table."""
        categories = list(dict.fromkeys(map(table.resolve, self.category or ())))
        # Grouping the rows by their text or label does not make some other column the text or the label.
        others = [name for name in others if name and fold(name) not in ("text", "label")]
        taken = [*categories, self.embedding, self.weight, *others]
        labels = column_list(self.label)
        texts = choose_text(table, self.text, [*taken, *labels, outside_label])
        columns = Columns(
            text=texts,
            category=categories,
            label=outside_label or "label",
            weight=self.weight and table.resolve(self.weight),
            label_separator=self.label_separator or None,
        )
        if self.embedding:
            from lextally.io.columns.embeddings import usual_length

            length = usual_length(table, self.embedding)
            columns = replace(columns, embedding=table.resolve(self.embedding), embedding_length=length)
        if outside_label:
            return columns
        labels = list(map(table.resolve, labels)) or [choose_label(table, None, [*taken, *texts])]
        if read := [name for name in labels if name in columns.names]:
            raise InputError(f"{read[0]!r} is the label, so the classifier may not read it too. Name another column.")
        review_labels(table, labels)
        separator = columns.label_separator or implied_separator(table, labels)
        return replace(columns.with_label(table, labels), label_separator=separator)


def as_learned(labels: pl.Series, classes: list[str]) -> pl.Series:
    """Spell labels as the classes are spelt, where tools differ in how they write a value: True or true, 1.0 or 1."""

    def value(name: str) -> str:
        return name.lower() if name.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0$", r"\1", name)

    names = labels.unique()
    if not len(unknown := names.filter(~names.is_in([*classes, ""]))):
        return labels
    # An older model may have classes as the cells spelt them, such as `['a']`.
    spellings = dict(zip(map(value, plain_labels(pl.Series(classes, dtype=pl.String))), classes, strict=True))
    changes = {name: spellings[value(name)] for name in unknown if value(name) in spellings}
    return labels.replace(changes) if changes else labels
