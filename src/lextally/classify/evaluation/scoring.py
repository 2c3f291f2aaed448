"""Scoring a classifier on labelled rows, from memory or from a file of any size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from lextally.classify.data.asked import answered_rows
from lextally.classify.data.groups import GroupSketch
from lextally.classify.data.labels import Labels, listed
from lextally.classify.evaluation.figures import Evaluation
from lextally.classify.evaluation.tally import AnswerTally, Quotable
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import Columns, Inputs, as_learned
from lextally.counts.hashes import row_hashes
from lextally.io.chunks import Chunks
from lextally.io.columns.labels import LabelColumns
from lextally.io.names import name_source
from lextally.io.reading import Reading, read_table
from lextally.io.tables.table import Table
from lextally.learn.folds import draws
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

_SAMPLED_ROWS = 100_000  # Past this, a sample of the groups shows how alike their rows are, and gives the curves.
_SEED = 0


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Rows to score a model on. `names` are their labels as text, and `table` is where they came from, if anywhere."""

    inputs: Inputs
    names: pl.Series
    answered: np.ndarray  # This marks the rows that can be scored.
    table: Table | None = None

    @classmethod
    def of_table(cls, table: Table, columns: Columns) -> "LabelledRows":
        names = columns.labels(table)
        return cls(columns.inputs(table), names, answered_rows(names, columns, table), table)

    @classmethod
    def of_file(cls, source: str, reading: Reading, columns: Columns, classes: list[str]) -> "LabelledRows":
        table = read_table(source, reading)
        return cls.of_table(table, columns.labelled_in(table, classes))

    def for_model(self, model: TextClassifier) -> tuple[Quotable, Labels]:
        """Return the rows that can be scored, and their labels."""
        inputs, labels = self.inputs, Labels.read(as_learned(self.names, model.classes), model.columns)
        rows = np.flatnonzero(self.answered)
        if len(rows) < len(inputs):
            inputs, labels = inputs.take(rows), labels.take(self.answered)
        return Quotable(inputs, rows, None if self.table is None else self.table.row_name), labels


@dataclass(frozen=True, eq=False)
class _GroupedTally:
    """A tally, with the groups of the rows whose outcomes it keeps."""

    tally: AnswerTally
    sketch: GroupSketch

    @property
    def share(self) -> float:
        return _SAMPLED_ROWS / max(self.sketch.rows, _SAMPLED_ROWS)

    def __add__(self, other: "_GroupedTally") -> "_GroupedTally":
        both = _GroupedTally(self.tally + other.tally, GroupSketch.concatenate([self.sketch, other.sketch]))
        keep = both.sketch.needed(both.share, _SEED)
        return _GroupedTally(replace(both.tally, outcomes=both.tally.outcomes[keep]), both.sketch.take(keep))


def evaluate_rows(model: TextClassifier, rows: LabelledRows) -> Evaluation:
    return _evaluate(model, [_score_rows(model, rows)])


def evaluate_chunks(
    model: TextClassifier, chunks: Chunks, text: Sequence[str] | None = None, label: LabelColumns | None = None
) -> Evaluation:
    columns = model.columns.labelled_in(chunks.head, model.classes, text, label)
    result = _evaluate(model, chunks.map("Scoring", _score_table, model, columns))
    return replace(result, source=name_source(chunks.sources, chunks.reading.sample))


def _score_table(table: Table, model: TextClassifier, columns: Columns) -> _GroupedTally:
    return _score_rows(model, LabelledRows.of_table(table, columns))


def _score_rows(model: TextClassifier, rows: LabelledRows) -> _GroupedTally:
    quotable, labels = rows.for_model(model)
    parts = []
    for batch in model.batches(0, len(labels)):
        inside = np.zeros(len(labels), bool)
        inside[batch] = True
        part = replace(quotable, inputs=quotable.inputs.take(batch), rows=quotable.rows[batch])
        tokens = model.tokenise(part.inputs)
        answers, hashes = model.answer(part.inputs, tokens, with_familiarity=True), row_hashes(tokens)
        tally = AnswerTally.of(model, answers, labels.take(inside), part)
        tally.counts["seen"] = model.fingerprints.count_in(hashes)
        parts.append(_GroupedTally(tally, GroupSketch.of(tokens, hashes)))
    scored = reduce(_GroupedTally.__add__, parts)
    scored.tally.counts["read"] = len(rows.inputs)
    return scored


def _evaluate(model: TextClassifier, parts: Iterable[_GroupedTally]) -> Evaluation:
    scored = reduce(_GroupedTally.__add__, parts)
    tally = scored.tally
    check_labelled(model, sorted({true for true, _ in +tally.pairs if true}), tally.rows, tally.counts["read"])
    keys = scored.sketch.groups(scored.share, _SEED).keys
    drawn = draws(keys, _SEED) <= scored.share
    return Evaluation.of(model, replace(tally, outcomes=tally.outcomes[drawn]), keys[drawn])


def check_labelled(model: TextClassifier, classes: list[str], rows: int, total: int) -> None:
    """Refuse rows of which none has a label, and tell of those left out and of classes that the model lacks."""
    if not classes:
        raise InputError("No row has a label to score against. To label rows, use `lextally predict`.")
    if rows < total:
        notice(f"Left out {total - rows:,} of {total:,} rows: no label.")
    if new := sorted(set(classes) - set(model.classes)):
        notice(f"The model never learned {listed(new)}. Those rows count as mistakes.")
