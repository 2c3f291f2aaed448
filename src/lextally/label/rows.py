"""A classifier's rows as they were read, before those without a label are set apart."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lextally.classify.data.asked import ASKED, CHOSEN, RANDOM, asked_column
from lextally.classify.data.examples import Examples
from lextally.classify.model.columns import Columns, Inputs
from lextally.classify.training.job import Job
from lextally.io.chunks import Chunks
from lextally.io.columns.labels import label_cells
from lextally.io.columns.scores import vector_width
from lextally.io.reading import Reading, Sources, read_table
from lextally.io.tables.table import Table
from lextally.label.sheet.sheet_file import read_with_unsaved, remembered_separator, unescaped
from lextally.text.tokenizer import Tokenizer

RANDOM_ROWS_METHOD = "cross-validation of the rows drawn at random"


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    inputs: Inputs
    names: pl.Series  # A row without a label has "".
    columns: Columns
    weights: np.ndarray | None = None
    table: Table | None = None

    @classmethod
    def of_table(cls, job: Job, table: Table, classes: Collection[str] = ()) -> "Rows":
        """Read a table's rows. With `classes` to start from, it needs no column of labels."""
        if asked_column(table) is not None:
            table = unescaped(table)
        if lacks_labels(job, table, classes):
            columns, names = choose_columns(job, table, "label"), pl.repeat("", len(table), eager=True)
        else:
            columns = choose_columns(job, table)
            if not columns.flags:
                columns = columns.with_positions(table.labels(columns.label), classes)
            names = columns.labels(table)
        weights = columns.weights(table)
        return cls(inputs=columns.inputs(table), names=names, columns=columns, weights=weights, table=table)

    def examples(self, tokenizer: Tokenizer, *, whole: bool = True) -> Examples:
        return Examples.of(
            self.inputs, self.names, self.weights, self.columns, tokenizer, table=self.table, whole=whole
        )

    def unlabelled(self) -> Inputs:
        """Return the rows without a label. With several labels to a row there are none, as none is an answer."""
        return self.inputs.take(np.flatnonzero((self.names == "").to_numpy() & (not self.columns.multi_label)))

    def scorable(self) -> np.ndarray | None:
        """If some rows were chosen for being hard, mark those drawn at random, which alone give a true score."""
        asked = asked_column(self.table)
        if asked is None or not ((asked == CHOSEN) & (self.names != "")).any():
            return None
        return (asked == RANDOM).to_numpy()


def choose_columns(job: Job, table: Table, outside_label: str | None = None) -> Columns:
    """Choose the columns, passing over a sheet's `asked`, which looks like a column of labels."""
    record = None if asked_column(table) is None else ASKED
    return job.columns.choose(table, [job.validation.group, job.validation.latest, record], outside_label)


def lacks_labels(job: Job, table: Table, classes: Collection[str]) -> bool:
    """Say whether classes are named in advance, and no column is made of them."""
    if not classes or job.columns.label or table.has_column("label"):
        return False
    for name in set(table.columns).difference(table.unreadable):
        if vector_width(table.labels(name)):
            return False
        cells = label_cells(table, name)
        if cells.is_in(list(classes)).sum() > (cells != "").sum() / 2:
            return False
    return True


def read_rows(job: Job, source: Sources, reading: Reading, classes: Collection[str] = ()) -> Rows | Chunks:
    """Read a file's rows, in chunks if they can be learned from that way. A label sheet is read whole."""
    table = read_with_unsaved(source, reading)
    if not job.columns.label_separator and (separator := remembered_separator(source)):
        job = replace(job, columns=replace(job.columns, label_separator=separator))
    if table is None and job.streams and not classes:
        chunks = Chunks(source, reading, job.memory, job.scheduler)
        if asked_column(chunks.head) is None:
            return chunks
        table = chunks.table()
    job.check_local()
    return Rows.of_table(job, read_table(source, reading) if table is None else table, classes)
