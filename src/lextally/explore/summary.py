"""Everything that explore finds, as one result."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from lextally.explore import overview
from lextally.explore.classes import Classes
from lextally.explore.damage import Repeat
from lextally.explore.drift import Drift
from lextally.explore.duplicates import (
    Conflict,
    Overlap,
)
from lextally.explore.leaks import Leak
from lextally.explore.ngrams import Order, Phrase
from lextally.explore.pairs import Relevance
from lextally.explore.roles import Roles
from lextally.explore.rows import Example, Rows
from lextally.explore.suspects import LabelCheck, Suspect
from lextally.explore.topics import Topic
from lextally.explore.vocabulary import VocabularySummary
from lextally.explore.words import Trace
from lextally.runtime.results import NOT_IN_JSON, Result


@dataclass(frozen=True)
class Finding:
    kind: str
    level: str
    rows: int  # Those that it touches.
    title: str
    detail: str
    advice: str
    examples: list[Example] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Summary(Result):
    """Rows are numbered from 0, through all the files in turn. docs/explore.md describes each field."""

    page: ClassVar[str] = "explore"

    rows: int
    checked_rows: int
    sampled: list[str]
    roles: Roles
    cleaning: list[str]
    findings: list[Finding]
    empty_texts: int
    empty_rows: list[int]
    unlabelled_rows: int
    rows_without_label: list[int]
    label_counts: dict[str, int]
    balance: overview.Balance | None
    files: list[overview.File]
    columns: list[overview.Column]
    missing_together: list[overview.Gap]
    vocabulary: VocabularySummary
    ngrams: list[Order]
    collocations: list[Phrase]
    classes: Classes | None
    lengths: dict[str, overview.Lengths]
    outliers: list[int]
    repeated_fragments: list[Repeat]
    traces: list[Trace]
    repeated_rows: int
    exact_duplicates: list[list[int]]
    near_duplicates: list[list[int]]
    conflicts: list[Conflict]
    fillers: list[Conflict]
    test_overlap: Overlap | None
    test_drift: Drift | None
    label_check: LabelCheck | None
    suspect_labels: list[Suspect]
    leaky_columns: list[str]
    leaks: list[Leak]
    garbled_rows: list[int]
    html_rows: list[int]
    topics: list[Topic] | None
    relevance: Relevance | None
    kept: Rows = field(metadata=NOT_IN_JSON)
    test: Rows | None = field(metadata=NOT_IN_JSON)
    topic_of_row: np.ndarray | None = field(metadata=NOT_IN_JSON)  # For each kept row.

    @property
    def labelled_rows(self) -> int:
        return self.rows - self.empty_texts - self.unlabelled_rows if self.roles.target else 0

    def __repr__(self) -> str:
        findings = "".join(f"\n  {finding.level}: {finding.title}" for finding in self.findings)
        return f"Profile of {self.rows:,} rows and {self.vocabulary.words:,} words{findings}"
