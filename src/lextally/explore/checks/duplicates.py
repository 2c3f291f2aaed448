"""Copies, near copies, copies under different labels, and overlap with a test file."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from lextally.counts.copies import near_duplicates
from lextally.explore.scanning.roles import codes, joined
from lextally.explore.scanning.rows import KeptRows, QuotedRow, first_alike
from lextally.runtime.wording import shorten
from lextally.text.tokens import Tokens

_FILLER_ROWS, _FILLER_SHARE = 20, 0.005
_FILLER_PURITY = 0.8  # At most this share of a filler's rows have the same label.
_NAMED_ROWS = 5


@dataclass(frozen=True)
class LabelConflict:
    rows: list[int]
    labels: list[str]


@dataclass(frozen=True)
class SharedRows:
    """What a test file shares with the data. Its rows are numbered as in the test file."""

    rows: int
    exact_rows: list[int]
    near_rows: list[int]  # These leave out the exact copies.
    unseen_labels: list[str]
    examples: list[QuotedRow]


def _as_groups(keys: np.ndarray, rows: np.ndarray) -> list[list[int]]:
    """Group the rows that share a key with another, the largest group first."""
    shared = np.flatnonzero(np.bincount(keys)[keys] > 1)
    shared = shared[np.argsort(keys[shared], kind="stable")]
    bounds, members = np.flatnonzero(np.diff(keys[shared], prepend=-1, append=-1)).tolist(), rows[shared].tolist()
    return sorted((members[start:stop] for start, stop in pairwise(bounds)), key=lambda group: (-len(group), group[0]))


def exact_groups(rows: KeptRows) -> list[list[int]]:
    return _as_groups(rows.originals[rows.filled], rows.numbers[rows.filled])


def near_groups(rows: KeptRows) -> list[list[int]]:
    families = _families(rows.tokens, rows.originals, rows.frame, rows.roles.query)
    return _as_groups(families[rows.filled], rows.numbers[rows.filled])


def find_conflicts(rows: KeptRows) -> list[LabelConflict]:
    at = np.flatnonzero(rows.labelled)
    pairs = np.unique(rows.originals[at] * len(rows) + rows.classes[at])
    at = at[np.bincount(pairs // max(len(rows), 1))[rows.originals[at]] > 1]
    labels = dict(zip(rows.numbers[at].tolist(), rows.labels.gather(at), strict=True))
    groups = _as_groups(rows.originals[at], rows.numbers[at])
    return [LabelConflict(group, [labels[row] for row in group]) for group in groups]


def conflict_examples(rows: KeptRows, conflicts: list[LabelConflict]) -> list[QuotedRow]:
    """Quote each conflict's first row and name the others, with every label named before any is repeated."""
    notes = []
    for conflict in conflicts:
        times, others = Counter([conflict.labels[0]]), []
        for at, label in zip(rows.locate(conflict.rows[1:]), conflict.labels[1:], strict=True):
            others.append((times[label], at, label))
            times[label] += 1
        named = [f"{rows.place(at)} ({shorten(label, 60)})" for _, at, label in sorted(others)[:_NAMED_ROWS]]
        more = f" and {len(others) - _NAMED_ROWS:,} more" if len(others) > _NAMED_ROWS else ""
        notes.append(f"Also {', '.join(named)}{more}")
    return rows.examples((conflict.rows[0] for conflict in conflicts), notes, len(conflicts))


def find_fillers(conflicts: list[LabelConflict], rows: int) -> list[LabelConflict]:
    """Find the texts that stand in for missing ones, which are very common and have no one label."""

    def is_filler(conflict: LabelConflict) -> bool:
        _, usual_label_rows = Counter(conflict.labels).most_common(1)[0]
        common = len(conflict.rows) >= max(_FILLER_ROWS, _FILLER_SHARE * rows)
        return common and usual_label_rows <= _FILLER_PURITY * len(conflict.rows)

    return list(filter(is_filler, conflicts))


def _families(tokens: Tokens, originals: np.ndarray, frame: pl.DataFrame, query: str | None) -> np.ndarray:
    """Give each row a number, which its copies and near copies share."""
    families = np.where(tokens.lengths > 0, near_duplicates(tokens), originals)
    # One product under two queries is two different rows.
    return np.unique(families * len(tokens) + codes(frame[query]), return_inverse=True)[1] if query else families


def find_overlap(rows: KeptRows, test: KeptRows, label_counts: dict[str, int]) -> SharedRows:
    both = pl.concat([rows.frame[rows.roles.fields], test.frame[rows.roles.fields]])
    originals = first_alike(joined(both, rows.roles.fields, "\0"))
    families = _families(Tokens.concatenate([rows.tokens, test.tokens]), originals, both, rows.roles.query)
    first = first_alike(pl.Series(families))
    sources = np.where(originals < len(rows), originals, first)[len(rows) :]
    exact = test.filled & (originals[len(rows) :] < len(rows))
    near = test.filled & (sources < len(rows)) & ~exact
    shown = [*np.flatnonzero(exact)[:3].tolist(), *np.flatnonzero(near)[:3].tolist()]
    data = " of the data" if rows.table.origins is None else ""  # With several files, a place names its own.
    notes = [f"{'Same as' if exact[at] else 'Close to'} {rows.place(sources[at])}{data}" for at in shown]
    cells = test.labels.filter(test.labelled).unique()
    unseen = sorted(set().union(*rows.roles.split(cells).to_list()) - set(label_counts)) if rows.roles.label else []
    examples = test.examples(test.numbers[shown].tolist(), notes)
    return SharedRows(len(test), test.numbers[exact].tolist(), test.numbers[near].tolist(), unseen, examples)
