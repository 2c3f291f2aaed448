"""Predicting a file, a chunk at a time."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.familiarity import UNFAMILIAR
from lextally.io.tables.table import Table
from lextally.learn.metrics import wilson_interval
from lextally.runtime.notices import notice


@dataclass(frozen=True)
class TablePredictor:
    model: TextClassifier
    top_k: int = 1
    min_confidence: float = 0.0

    def __call__(self, table: Table) -> dict[str, pl.Series]:
        return self.model.predict_table(table, self.top_k, self.min_confidence)

    def count(self, columns: Mapping[str, pl.Series]) -> Counter[str]:
        if "familiarity" not in columns:
            return Counter()
        familiarity = columns["familiarity"]
        return Counter(rows=len(familiarity), unfamiliar=int((familiarity < UNFAMILIAR).sum()))

    def review(self, counts: Counter[str]) -> None:
        """Warn if clearly more than twice the usual share of the rows is unfamiliar."""
        if wilson_interval(counts["unfamiliar"], counts["rows"])[0] > 2 * UNFAMILIAR:
            notice(
                f"{counts['unfamiliar'] / counts['rows']:.0%} of the rows have a familiarity below {UNFAMILIAR}, where "
                f"{UNFAMILIAR:.0%} is usual. They are unlike the training texts, so the held-out score may not hold."
            )
