"""Everything that explore finds, as one result."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from lextally.explore.checks.damage import Repeat
from lextally.explore.checks.drift import Drift
from lextally.explore.checks.duplicates import LabelConflict, SharedRows
from lextally.explore.checks.leaks import Leak
from lextally.explore.checks.new_topics import NewTopic
from lextally.explore.checks.suspects import LabelCheck, Suspect
from lextally.explore.describing import overview
from lextally.explore.describing.classes import Classes
from lextally.explore.describing.pairs import Relevance
from lextally.explore.describing.topics import FoundTopic
from lextally.explore.describing.vocabulary import VocabularySummary
from lextally.explore.scanning.ngrams import Order, Phrase
from lextally.explore.scanning.roles import Roles
from lextally.explore.scanning.rows import KeptRows, QuotedRow
from lextally.explore.scanning.words import Trace
from lextally.runtime.results import NOT_IN_JSON, Result


@dataclass(frozen=True)
class Finding:
    kind: str
    level: str
    rows: int  # It touches so many rows.
    title: str
    detail: str
    advice: str
    examples: list[QuotedRow] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class DataSummary(Result):
    """The figures that docs/explore.md describes. Rows are numbered from 0, through all the files in turn."""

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
    columns: list[overview.ColumnGaps]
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
    conflicts: list[LabelConflict]
    fillers: list[LabelConflict]
    test_overlap: SharedRows | None
    test_drift: Drift | None
    new_topics: list[NewTopic]
    label_check: LabelCheck | None
    suspect_labels: list[Suspect]
    leaky_columns: list[str]
    leaks: list[Leak]
    garbled_rows: list[int]
    html_rows: list[int]
    topics: list[FoundTopic] | None
    relevance: Relevance | None
    kept: KeptRows = field(metadata=NOT_IN_JSON)
    test: KeptRows | None = field(metadata=NOT_IN_JSON)
    topic_of_row: np.ndarray | None = field(metadata=NOT_IN_JSON)  # It has a value for each kept row.

    @property
    def labelled_rows(self) -> int:
        return self.rows - self.empty_texts - self.unlabelled_rows if self.roles.target else 0

    def __repr__(self) -> str:
        findings = "".join(f"\n  {finding.level}: {finding.title}" for finding in self.findings)
        return f"Profile of {self.rows:,} rows and {self.vocabulary.words:,} words{findings}"
