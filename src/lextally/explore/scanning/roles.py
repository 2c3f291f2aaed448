"""Which column plays which part, and the texts and labels that follow from that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lextally.io.columns.choosing import choose_label, choose_text
from lextally.io.columns.grades import grade_labels
from lextally.io.columns.labels import implied_separator, label_cells, review_labels, split_labels
from lextally.io.tables.cells import blank_series
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice


@dataclass(frozen=True)
class Roles:
    text: tuple[str, ...] = ()
    label: str | None = None
    query: str | None = None
    grade: str | None = None
    label_separator: str | None = None
    grades: tuple[str, ...] | None = None  # These are the names of the grades, worst first.
    flags: tuple[str, ...] = ()  # Each label may have a column of 0 and 1. `label` then only describes them.

    def __post_init__(self) -> None:
        if self.label and (self.query or self.grade):
            raise InputError(
                f"Give {option('label')} for a labelled table, or {option('query')} and {option('grade')} for a "
                "relevance one, not both."
            )
        if self.grade and not self.query:
            raise InputError(
                f"{option('grade')} needs {option('query')}: name the column of queries that the grades refer to."
            )
        if self.grades and not self.grade:
            raise InputError(f"{option('grades')} needs {option('grade')}: name the column that holds them.")

    @property
    def target(self) -> str | None:
        return self.label or self.grade

    @property
    def fields(self) -> list[str]:
        """The columns that make one row a copy of another."""
        return [self.query, *self.text] if self.query else list(self.text)

    @property
    def used(self) -> list[str]:
        return [*self.fields, *self._target_columns]

    @property
    def _target_columns(self) -> list[str]:
        return list(self.flags or filter(None, [self.target]))

    def chosen_in(self, table: Table) -> "Roles":
        """Resolve the names of the given columns, and choose those that were left out."""
        flags = tuple(map(table.resolve, self.flags))
        label = ", ".join(flags) or (self.label and table.resolve(self.label))
        query, grade = (name and table.resolve(name) for name in (self.query, self.grade))
        text = choose_text(table, self.text, [label, *flags, query, grade])
        if not label and not query and len(table.columns) > len(text):
            try:
                label = choose_label(table, None, text)
            except InputError:
                notice(
                    f"No column is plainly the label, so the texts are explored alone. Name one with {option('label')}."
                )
        if self.label_separator and not label:
            raise InputError(
                f"{option('label_separator')} needs {option('label')}: name the column that holds the labels."
            )
        if label:
            review_labels(table, flags or label)
        separator = self.label_separator or (implied_separator(table, flags or label) if label else None)
        roles = replace(
            self, text=tuple(text), label=label, flags=flags, label_separator=separator, query=query, grade=grade
        )
        if twice := [name for name in roles.used if roles.used.count(name) > 1]:
            raise InputError(f"The column {twice[0]!r} is given two roles. Give each role its own column.")
        return roles

    def align(self, table: Table) -> Table:
        """Rename the columns in use of another file's table as the first file spells them."""
        return table.rename({table.column(name).name: name for name in self.used})

    def texts(self, frame: pl.DataFrame) -> pl.Series:
        return joined(frame, self.text, "\n")

    def characters(self, frame: pl.DataFrame) -> np.ndarray:
        return np.array([frame[name].str.len_chars().to_numpy() for name in self.text], np.int64).sum(axis=0)

    def labels(self, table: Table) -> pl.Series:
        """Return each row's label or grade, or the empty string. The grades `2`, `2.0` and `2,0` are one.

        Several labels are sorted, so that `a|b` and `b | a` are one as well.
        """
        if not self.target:
            return blank_series("label", len(table))
        cells = label_cells(table, self._target_columns, self.label_separator).alias("label")
        if self.label_separator:
            return self.split(cells).list.join(self.label_separator)
        return grade_labels(cells, self.grades) if self.grade else cells

    def split(self, labels: pl.Series) -> pl.Series:
        """List each row's distinct labels."""
        if not self.label_separator:
            return labels.to_frame().select(pl.concat_list(pl.all())).to_series()
        return split_labels(labels, self.label_separator).list.sort()


def joined(frame: pl.DataFrame, names: Sequence[str], separator: str) -> pl.Series:
    cells = frame[names[0]]
    for name in names[1:]:
        cells = cells + separator + frame[name]
    return cells


def is_blank(cells: pl.Series) -> np.ndarray:
    return ~cells.str.contains(r"\S").to_numpy()


def codes(cells: pl.Series) -> np.ndarray:
    """Number the distinct cells from 0, in their sort order."""
    return cells.rank("dense").to_numpy().astype(np.int64) - 1
