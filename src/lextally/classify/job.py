"""Training from a file or a table, as the command line and the library both ask for it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lextally.classify.examples import Columns, Examples
from lextally.classify.recipe import Recipe
from lextally.classify.streaming import can_stream, train_streaming
from lextally.classify.training import Trained, train
from lextally.io.chunks import Chunks
from lextally.io.reading import Reading, read_table
from lextally.io.table import Table
from lextally.io.writing import with_columns
from lextally.learn.embedding import Source, open_embedding
from lextally.learn.folds import Validation
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Tokenizer


@dataclass(frozen=True, eq=False)
class Job:
    """`named` holds the column options of `Columns.choose`. `every_row` asks for a held-out answer to each row."""

    recipe: Recipe
    tokenizer: Tokenizer
    validation: Validation = field(default_factory=Validation)
    named: dict[str, Any] = field(default_factory=dict)
    encoder: Source = None
    vectors: Source = None
    every_row: bool = False
    report: bool = False
    memory: str | int | None = None
    scheduler: Any = None

    def columns(self, table: Table, given: str | None = None) -> Columns:
        return Columns.choose(table, **self.named, others=[self.validation.group, self.validation.latest], given=given)

    def train_file(self, source: str | Path, reading: Reading) -> tuple[Trained, pl.DataFrame | None]:
        """The result and, with `every_row`, the rows with their held-out predictions."""
        whole = self.every_row or self.report or self.encoder or self.vectors
        if not whole and can_stream(self.recipe, self.validation, self.named.get("label_separator")):
            chunks = Chunks(source, reading, self.memory, self.scheduler)
            columns = self.columns(chunks.head)
            return train_streaming(chunks, columns, self.tokenizer, self.recipe, self.validation.seed), None
        table = read_table(source, reading)
        examples = Examples.of_table(table, self.columns(table), self.tokenizer)
        trained = self.train(examples, table)
        return trained, with_columns(table, out_of_fold(trained, examples)) if self.every_row else None

    def train(self, examples: Examples, table: Table | None = None) -> Trained:
        if self.scheduler is not None:
            raise InputError(
                "Only plain Naive Bayes (--method nb), from a file, trains on a cluster. Leave out --scheduler."
            )
        embedding = open_embedding(encoder=self.encoder, vectors=self.vectors, tokenizer=self.tokenizer)
        options: dict[str, Any] = {"every_row": self.every_row, "report": self.report, "memory": self.memory}
        return train(examples, self.recipe, self.validation, table, embedding=embedding, **options)


def out_of_fold(trained: Trained, examples: Examples) -> dict[str, pl.Series]:
    """For each row that came in, its held-out prediction; empty for a row that was left out or never held out."""
    columns = trained.answers.columns(trained.model.classes, examples.columns.label_separator)
    rows = examples.kept[np.flatnonzero(trained.held)]
    return {
        name: columns[name].clear(examples.total).scatter(rows, columns[name]) for name in ("prediction", "confidence")
    }
