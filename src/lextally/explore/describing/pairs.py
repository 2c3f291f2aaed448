"""Relevance tables: how the query and the fields overlap, grade by grade."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
import polars as pl

from lextally.counts.overlap import Overlap, count_overlap
from lextally.explore.scanning.distribution import CountedValues, Spread
from lextally.explore.scanning.rows import KeptRows
from lextally.explore.scanning.tally import RawCounts
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.words import has_stemmer

_MOST_GRADES, _BANDS = 8, 5  # More grades than this are put in bands.

ByGrade = dict[str, float | None]


@dataclass(frozen=True)
class FieldPair:
    """The mean overlap of two fields, over the rows in which both have words."""

    first: str
    second: str
    found: ByGrade  # The second field has this share of the first one's distinct words.
    jaccard: ByGrade


@dataclass(frozen=True)
class FullMatch:
    """The share of rows in which the field has every word of the query."""

    field: str
    before_cleaning: float
    after_cleaning: float
    before_by_grade: ByGrade
    after_by_grade: ByGrade


@dataclass(frozen=True)
class Relevance:
    queries: int
    rows_per_query: Spread
    rows_per_query_edges: list[int]
    rows_per_query_histogram: list[int]
    grades: list[str]  # These are the keys of the figures by grade, lowest first.
    grade_rows: list[int]
    field_words: dict[str, ByGrade]
    overlap: list[FieldPair]
    full_matches: list[FullMatch]


def in_grade_order(counts: dict[str, int], names: Sequence[str] | None) -> dict[str, int]:
    """Order the named grades as listed, then numbers from the lowest, then any other words."""
    grades = pl.Series(list(counts), dtype=pl.String)
    order = pl.DataFrame({"value": grades.cast(pl.Float64, strict=False), "name": grades}).sort(pl.all())
    return {grade: counts[grade] for grade in [*(names or ()), *order["name"]] if grade in counts}


def describe_pairs(rows: KeptRows, tally: RawCounts, grade_counts: dict[str, int]) -> Relevance:
    names = rows.roles.fields
    grades, band = _bands(rows, list(grade_counts))

    def by_grade(values: np.ndarray, known: np.ndarray) -> ByGrade:
        groups = (values[known & (band == at)] for at in range(len(grades)))
        return {grade: float(group.mean()) if len(group) else None for grade, group in zip(grades, groups, strict=True)}

    cells = pl.concat([rows.frame[name] for name in names])
    lengths = rows.tokenizer(cells).lengths.reshape(len(names), -1)
    typed = Tokenizer((), "whitespace")(cells)
    cleaned = _stemmed(rows.tokenizer.cleaner(cells), rows.tokenizer.cleaner)
    overlap = []
    for a, b in combinations(range(len(names)), 2):
        counts = _overlap(cleaned, len(rows), a, b)
        both = (counts.first > 0) & (counts.second > 0)
        found = by_grade(counts.shared / np.maximum(counts.first_distinct, 1), both)
        jaccard = by_grade(counts.shared / np.maximum(counts.union, 1), both)
        overlap.append(FieldPair(names[a], names[b], found, jaccard))
    matches, everywhere = [], np.ones(len(rows), bool)
    for field in range(1, len(names)):
        before, after = (_holds_query(_overlap(tokens, len(rows), 0, field)) for tokens in (typed, cleaned))
        after |= before  # A query of stop words alone has nothing left to match.
        overall = before.sum() / max(len(rows), 1), after.sum() / max(len(rows), 1)
        matches.append(FullMatch(names[field], *overall, by_grade(before, everywhere), by_grade(after, everywhere)))
    sizes = CountedValues.of(Counter(tally.queries.filter(pl.col("query") != "")["rows"]))
    words = {name: by_grade(length, length > 0) for name, length in zip(names, lengths, strict=True)}
    edges = sizes.edges()
    graded = np.bincount(band[band >= 0], minlength=len(grades)).tolist()
    return Relevance(
        queries=sizes.size,
        rows_per_query=sizes.spread(),
        rows_per_query_edges=edges,
        rows_per_query_histogram=sizes.histogram(edges),
        grades=grades,
        grade_rows=graded,
        field_words=words,
        overlap=overlap,
        full_matches=matches,
    )


def _stemmed(tokens: Tokens, cleaner: Tokenizer) -> Tokens:
    if not {"stems", "lemmas"}.isdisjoint(cleaner.steps) or not has_stemmer(cleaner.language):
        return tokens
    return replace(cleaner, steps=("stems",), replacements=()).clean_words(tokens)


def _bands(rows: KeptRows, grades: list[str]) -> tuple[list[str], np.ndarray]:
    """Name the grades or their bands, and say which one each row has, with -1 for none."""
    if not grades:
        return ["all rows"], np.zeros(len(rows), np.int64)
    values = rows.labels.cast(pl.Float64, strict=False).to_numpy()
    known = np.isfinite(values)
    if len(grades) > _MOST_GRADES and len(np.unique(values[known])) > _BANDS:
        edges = np.linspace(values[known].min(), values[known].max(), _BANDS + 1)
        names = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
        return names, np.where(known, np.searchsorted(edges[1:-1], values, "right"), -1)
    grades = grades[: 4 * _MOST_GRADES]
    return grades, rows.labels.replace_strict(grades, range(len(grades)), default=-1, return_dtype=pl.Int64).to_numpy()


def _overlap(tokens: Tokens, rows: int, first: int, second: int) -> Overlap:
    """Count the words that two fields share in each row, from tokens that hold one whole field after another."""
    return count_overlap(tokens, first * rows + np.arange(rows), second * rows + np.arange(rows))


def _holds_query(words: Overlap) -> np.ndarray:
    return (words.shared == words.first_distinct) & (words.first > 0)
