"""Whether a test file is worded like the data.

A row's strangeness is the mean squared IDF of its words. Each of the data's rows is measured as if it had been left
out, so a test file from the same source has about `EXPECTED_SHARE` of its rows among the strangest.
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
from lextally.text.tokens import Tokens

EXPECTED_SHARE = 0.05
_LEAST_ROWS = 40  # Of the data, for a twentieth of them to mean something.
_LISTED = 20


@dataclass(frozen=True)
class Drift:
    rows: int  # The test rows that have words.
    unfamiliar_rows: list[int]  # Stranger than 95% of the data's rows, the strangest first.
    drifted: bool  # Whether those are surely more than twice as many as chance gives.
    new_words: list[Phrase]  # The words that the data lacks, by the number of test rows that hold them.
    examples: list[QuotedRow]


def find_drift(rows: KeptRows, test: KeptRows) -> Drift | None:
    known_rows = np.flatnonzero(rows.distinct & (rows.tokens.lengths > 0))
    test_rows = np.flatnonzero(test.tokens.lengths > 0)
    if len(known_rows) < _LEAST_ROWS or not len(test_rows):
        return None
    known, new = word_counts(rows.tokens.take(known_rows)), word_counts(test.tokens.take(test_rows))
    frequency = known.document_frequency()
    frequency_of_new = _frequency_in_data(test.tokens, rows.tokens, frequency)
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


def _frequency_in_data(test: Tokens, data: Tokens, frequency: np.ndarray) -> np.ndarray:
    ids = data.vocabulary.find(test.vocabulary)
    return np.where(ids >= 0, frequency[ids], 0)


def _strangeness(counts: Matrix, idfs: np.ndarray) -> np.ndarray:
    squares = np.square(idfs, dtype=np.float64)[counts.indices]
    return (np.add.reduceat(squares, counts.indptr[:-1]) / np.diff(counts.indptr)).round(9)


def _commonest(test: KeptRows, counts: np.ndarray) -> list[Phrase]:
    words = pl.DataFrame({"word": test.tokens.vocabulary.words, "rows": counts})
    words = words.filter(pl.col("rows") > 0, ~pl.col("word").str.contains(r"^\d+$"))
    return [Phrase(*row) for row in words.sort("rows", "word", descending=[True, False]).head(_LISTED).iter_rows()]
