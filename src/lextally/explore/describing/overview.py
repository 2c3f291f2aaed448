"""The shape of the data: its files, columns, class balance and lengths."""

from dataclasses import dataclass

import polars as pl

from lextally.explore.scanning.distribution import CountedValues, Spread
from lextally.explore.scanning.tally import MEASURES, RawCounts


@dataclass(frozen=True)
class File:
    name: str
    lines: int
    words: int
    longest_line: int
    line_words: Spread
    line_characters: Spread


@dataclass(frozen=True)
class ColumnGaps:
    name: str
    missing: int
    missing_share: float
    html: int


@dataclass(frozen=True)
class Gap:
    """Rows that lack exactly these columns."""

    columns: list[str]
    rows: int


@dataclass(frozen=True)
class Balance:
    majority_share: float  # Always answering the largest class has this accuracy.
    imbalance: float  # The largest class is so many times the size of the smallest.
    accuracy_is_fair: bool


@dataclass(frozen=True)
class Lengths:
    """The lengths of the texts that are not empty. The last bin of a histogram also holds everything longer."""

    spread: Spread
    edges: list[int]
    histogram: list[int]
    class_spreads: dict[str, Spread]
    class_histograms: dict[str, list[int]]


def describe_files(tally: RawCounts, names: list[str]) -> list[File]:
    files, parts = [], tally.lengths.partition_by("file", as_dict=True)
    for file, name in enumerate(names):
        lengths = parts.get((file,), tally.lengths.clear())
        words, characters = (CountedValues.of_lengths(lengths, measure) for measure in ("words", "characters"))
        spread = characters.spread()
        files.append(File(name, words.size, words.sum, spread.most, words.spread(), spread))
    return files


def describe_columns(tally: RawCounts, rows: int) -> list[ColumnGaps]:
    """A column that one of the files lacks is missing in all of that file's rows."""
    counted = [(name, missing + rows - present, html) for name, present, missing, html in tally.columns.iter_rows()]
    return [ColumnGaps(name, missing, missing / max(rows, 1), html) for name, missing, html in counted]


def describe_gaps(tally: RawCounts) -> list[Gap]:
    gaps = tally.gaps.sort("rows", "columns", descending=[True, False])
    return [Gap(names.split("\0"), rows) for names, rows in gaps.iter_rows()]


def count_labels(tally: RawCounts) -> dict[str, int]:
    """Count the texts that are not empty under each label, largest first. Those with no label are under ""."""
    counts = tally.lengths.filter(empty=False, measure="words").group_by("label").agg(pl.col("rows").sum())
    return dict(counts.sort("rows", "label", descending=[True, False]).iter_rows())


def describe_balance(counts: dict[str, int]) -> Balance | None:
    if not counts:
        return None
    largest, even = max(counts.values()), sum(counts.values()) / len(counts)
    share = largest / sum(counts.values())
    # Accuracy misleads when one class dominates, or when a model could ignore a class and hardly lose by it.
    fair = len(counts) > 1 and share <= 0.65 and min(counts.values()) >= even / 5
    return Balance(share, largest / min(counts.values()), fair)


def describe_lengths(tally: RawCounts, by_label: RawCounts, labels: list[str]) -> dict[str, Lengths]:
    filled, described = tally.lengths.filter(empty=False), {}
    for measure in MEASURES:
        overall = CountedValues.of_lengths(filled, measure)
        edges = overall.edges()
        grouped = (
            by_label.lengths.filter(empty=False, measure=measure).sort("length").group_by("label").agg("length", "rows")
        )
        found = {label: CountedValues(v.to_numpy(), n.to_numpy()) for label, v, n in zip(*grouped, strict=True)}
        spreads = {label: found[label].spread() for label in labels}
        histograms = {label: found[label].histogram(edges) for label in labels}
        described[measure] = Lengths(overall.spread(), edges, overall.histogram(edges), spreads, histograms)
    return described
