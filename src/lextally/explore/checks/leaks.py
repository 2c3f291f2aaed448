"""Other columns that give the label away."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.explore.scanning.roles import codes
from lextally.explore.scanning.rows import KeptRows
from lextally.io.tables.table import parse_numbers
from lextally.learn.metrics import wilson_interval

_MOST_ROWS = 20_000
_GAIN = 0.7  # A column must put right this share of the baseline's mistakes.


@dataclass(frozen=True)
class Leak:
    column: str
    through: str
    accuracy: float  # The column alone scores this on rows that it was not learned from.
    baseline: float


def find_leaks(rows: KeptRows, seed: int) -> list[Leak]:
    # Copies are left out: a column that merely follows the text would look as if it knew the label.
    distinct = np.flatnonzero(rows.labelled & rows.distinct)
    chosen = np.random.default_rng(seed).permutation(distinct)[:_MOST_ROWS]
    classes, names = rows.classes[chosen], rows.labels.gather(chosen).unique().sort()
    # The paths in a folder of classes are where its labels came from.
    skipped = [*rows.roles.used, *(["file"] if rows.table.unit == "file" else [])]
    nested = rows.table.nested  # A nested field and the JSON column that holds it have the same values.
    skipped += [*nested.values(), *(name for name, parent in nested.items() if parent in rows.roles.used)]
    others = [name for name in rows.frame.columns if name not in skipped]
    if len(names) < 2:
        return []
    baseline, leaks = float(np.bincount(classes).max() / len(classes)), []
    for name in others:
        views = _views(rows.frame[name].gather(chosen).str.strip_chars().str.head(200), names)
        hits = {through: _hits(codes(view), classes) for through, view in views}
        through = max(hits, key=lambda through: round(hits[through] / len(classes), 2))
        accuracy = hits[through] / len(classes)
        if accuracy >= baseline + _GAIN * (1 - baseline) and wilson_interval(hits[through], len(classes))[0] > baseline:
            leaks.append(Leak(name, through, accuracy, baseline))
    return sorted(leaks, key=lambda leak: -leak.accuracy)


def _views(cells: pl.Series, labels: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """Yield the ways to read a column, plainest first. Values that sort side by side are taken to be alike."""
    numbers = parse_numbers(cells)
    if numbers.null_count() == (cells == "").sum():
        yield "value", numbers.fill_null(-np.inf)
        return
    yield "value" if cells.n_unique() <= len(cells) / 2 else "first characters", cells
    yield "letters", cells.str.replace_all(r"\d+", "")
    yield "last characters", cells.str.reverse()
    mentions = cells.str.extract_many(labels.to_list(), ascii_case_insensitive=True, overlapping=True)
    yield "mention of the label", mentions.list.join(" ").str.to_lowercase()


def _hits(values: np.ndarray, classes: np.ndarray) -> int:
    """Count the rows whose class is the usual one for the nearest value in the other half of the rows."""
    hits, width = 0, classes.max() + 1
    for half in (0, 1):
        pairs, counts = np.unique(values[half::2] * width + classes[half::2], return_counts=True)
        pairs = pairs[np.lexsort([-counts, pairs // width])]
        known, firsts = np.unique(pairs // width, return_index=True)
        nearest = np.searchsorted((known[1:] + known[:-1]) / 2, values[1 - half :: 2])
        hits += int((pairs[firsts][nearest] % width == classes[1 - half :: 2]).sum())
    return hits
