"""The tokenised, labelled rows that a classifier learns from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from lextally.classify.data.asked import answered_rows
from lextally.classify.data.groups import Groups
from lextally.classify.data.labels import WEIGHT_STEP, Labels, check_classes, weight_scale
from lextally.classify.model.columns import Columns, Inputs
from lextally.counts.hashes import row_hashes
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens

_HEAVIEST = 1e12


@dataclass(frozen=True, eq=False, kw_only=True)
class Examples:
    """The rows that can teach. `kept` gives their places among the `total` rows that came in, as in `table`."""

    columns: Columns
    tokenizer: Tokenizer
    inputs: Inputs
    tokens: list[Tokens]
    labels: Labels
    kept: np.ndarray
    total: int
    table: Table | None = None

    @classmethod
    def of_table(cls, table: Table, columns: Columns, tokenizer: Tokenizer, *, whole: bool = True) -> "Examples":
        names, weights = columns.labels(table), columns.weights(table)
        return cls.of(columns.inputs(table), names, weights, columns, tokenizer, table=table, whole=whole)

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        names: pl.Series,
        weights: np.ndarray | None,
        columns: Columns,
        tokenizer: Tokenizer,
        *,
        table: Table | None = None,
        whole: bool = True,
    ) -> "Examples":
        """Keep the rows that can teach. Only if they are the `whole` data are classes checked and weights scaled."""
        # With several labels to a row, an empty cell is an answer, so an unanswered row is left out by its weight.
        if columns.multi_label and not (answered := answered_rows(names, columns, table)).all():
            weights = np.where(answered, 1.0 if weights is None else weights, 0.0)
        if weights is not None:
            if (weights > _HEAVIEST).any():
                raise InputError(
                    f"A row's weight is {weights.max():g}, over the limit of {_HEAVIEST:g}. Scale them down."
                )
            weights = np.ceil(weights / WEIGHT_STEP) * WEIGHT_STEP
        labels, total = Labels.read(names, columns, weights), len(inputs)
        tokens = [tokenizer(texts) for texts in inputs.texts]
        unfit = _unfit(inputs, tokens, labels)
        keep = ~np.any([np.zeros(total, bool), *unfit.values()], axis=0)
        kept = np.flatnonzero(keep)
        if len(kept) < total:
            inputs, tokens, labels = inputs.take(kept), [field.take(kept) for field in tokens], labels.take(keep)
            labels = labels.among([name for name, size in zip(labels.classes, labels.sizes(), strict=True) if size])
        if whole:
            check_classes(columns, labels.classes, labels.sizes(), len(labels), total, list(unfit))
            if weights is not None:
                labels = replace(labels, weights=labels.weights * weight_scale(labels.weights.sum(), len(labels)))
        return cls(
            columns=columns,
            tokenizer=tokenizer,
            inputs=inputs,
            tokens=tokens,
            labels=labels,
            kept=kept,
            total=total,
            table=table,
        )

    @cached_property
    def hashes(self) -> np.ndarray:
        return row_hashes(self.tokens)

    @cached_property
    def groups(self) -> Groups:
        return Groups.search(self.tokens, self.labels.strata(), self.hashes)

    def kept_table(self) -> Table | None:
        """Return the rows of the table that became examples."""
        return self.table if self.table is None or len(self.kept) == self.total else self.table.take(self.kept)


def _unfit(inputs: Inputs, tokens: list[Tokens], labels: Labels) -> dict[str, np.ndarray]:
    """Map each reason why some rows cannot teach to a mask of those rows."""
    blank, bare, weightless = np.zeros(len(labels), bool), np.ones(len(labels), bool), labels.weights <= 0
    if len(wordless := np.flatnonzero(sum(field.lengths for field in tokens) == 0)):
        blank[wordless] = [not text.strip() for text in inputs.take(wordless).joined()]
    bare[labels.rows] = False
    if labels.multi_label:  # Having no label is an answer too, except in a sheet's unanswered rows, which weigh 0.
        bare &= weightless
    masks = {"no text": blank, "no label": bare & ~blank, "weight 0": weightless & ~bare & ~blank}
    return {reason: mask for reason, mask in masks.items() if mask.any()}
