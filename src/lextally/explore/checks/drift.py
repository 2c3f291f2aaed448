"""Checking whether a test file is worded like the data.

A row's strangeness is the mean squared IDF of its words. Each of the data's rows is measured as if it had been left
out, so a test file from the same source has about `EXPECTED_SHARE` of its rows among the strangest. A classifier's
familiarity differs: it adds the model's confidence and reads rounded IDFs from its file, whereas this needs no model.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.counts.features import word_counts
from lextally.counts.weighting import idf
from lextally.explore.scanning.ngrams import Phrase
from lextally.explore.scanning.rows import KeptRows, QuotedRow
from lextally.learn.matrix import Matrix
from lextally.learn.metrics import wilson_interval

EXPECTED_SHARE = 0.05
_LEAST_ROWS = 40  # In fewer rows of data, the strangest twentieth would mean nothing.
_LISTED = 20


@dataclass(frozen=True)
class Drift:
    rows: int  # Only the test rows that have words are counted.
    unfamiliar_rows: list[int]  # These are stranger than 95% of the data's rows, the strangest first.
    drifted: bool  # It is true if they are surely more than twice as many as chance gives.
    new_words: list[Phrase]  # The data lacks these words, which are counted by the test rows that hold them.
    examples: list[QuotedRow]


def find_drift(rows: KeptRows, test: KeptRows) -> Drift | None:
    known_rows = np.flatnonzero(rows.distinct & (rows.tokens.lengths > 0))
    test_rows = np.flatnonzero(test.tokens.lengths > 0)
    if len(known_rows) < _LEAST_ROWS or not len(test_rows):
        return None
    known, new = word_counts(rows.tokens.take(known_rows)), word_counts(test.tokens.take(test_rows))
    frequency = known.document_frequency()
    ids = rows.tokens.vocabulary.find(test.tokens.vocabulary)
    frequency_of_new = np.where(ids >= 0, frequency[ids], 0)
    usual = _strangeness(known, idf(np.maximum(frequency - 1, 0), len(known)))
    strangeness = _strangeness(new, idf(frequency_of_new, len(known)))
    unfamiliar = np.flatnonzero(strangeness > np.quantile(usual, 1 - EXPECTED_SHARE, method="higher"))
    numbers = test.numbers[test_rows[unfamiliar[np.argsort(-strangeness[unfamiliar], kind="stable")]]].tolist()
    return Drift(
        rows=len(new),
        unfamiliar_rows=numbers,
        drifted=wilson_interval(len(numbers), len(new))[0] > 2 * EXPECTED_SHARE,
        new_words=_commonest(test, np.where(frequency_of_new == 0, new.document_frequency(), 0)),
        examples=test.examples(numbers),
    )


def _strangeness(counts: Matrix, idfs: np.ndarray) -> np.ndarray:
    squares = np.square(idfs, dtype=np.float64)[counts.indices]
    return (np.add.reduceat(squares, counts.indptr[:-1]) / np.diff(counts.indptr)).round(9)


def _commonest(test: KeptRows, counts: np.ndarray) -> list[Phrase]:
    words = pl.DataFrame({"word": test.tokens.vocabulary.words, "rows": counts})
    words = words.filter(pl.col("rows") > 0, ~pl.col("word").str.contains(r"^\d+$"))
    return [Phrase(*row) for row in words.sort("rows", "word", descending=[True, False]).head(_LISTED).iter_rows()]
