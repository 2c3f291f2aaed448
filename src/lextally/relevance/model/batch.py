"""Rows to grade, in the forms that the measures, the terms and the neighbours share."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from lextally.counts.features import word_counts
from lextally.learn.matrix import Matrix
from lextally.relevance.model.alignment import align
from lextally.relevance.model.pairs import Pairs, stack_columns
from lextally.relevance.model.segments import Segments
from lextally.relevance.model.wordstats import BatchWords


class Topic(Enum):
    """What a feature is about. An explanation adds up the effects of each topic's features."""

    QUERY_WORDS = auto()  # Which of the query's words the product has.
    PHRASE = auto()  # Whether it has them in the same order.
    OTHER_WORDS = auto()  # What else it says.
    MEANING = auto()
    RATINGS = auto()  # How rows like this one were rated.


@dataclass(frozen=True, eq=False)
class Embedded:
    """Pretrained vectors. Of the fields only the main one has them: a description would take five times as long."""

    query: np.ndarray
    corrected: np.ndarray
    main: np.ndarray
    words: np.ndarray  # A row for each token of the queries.


@dataclass(frozen=True, eq=False)
class Column:
    """The queries, or one field, as vectors of length 1 or 0."""

    tfidf: Matrix
    training_tfidf: Matrix  # The same, over the training vocabulary.
    trigrams: Matrix
    svd: np.ndarray


def _rows(matrix: Matrix, rows: slice) -> Matrix:
    indptr = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return Matrix(indptr - entries.start, matrix.indices[entries], matrix.values[entries], matrix.width)


class Batch:
    """`columns` are the query's, the main field's and then the others'."""

    def __init__(self, pairs: Pairs, words: BatchWords, embedded: Embedded | None) -> None:
        self.pairs, self.words, self.embedded = pairs, words, embedded
        self.tokens = stack_columns([pairs.query, *pairs.fields])
        self.columns = self._vectorise()
        self.query_segments, self.main_segments = Segments(pairs.query.offsets), Segments(pairs.fields[0].offsets)
        self.query_in_fields = align(pairs.query, pairs.fields, words.bigrams)
        self.main_in_query = align(pairs.fields[0], [pairs.query], words.bigrams)
        self.found_anywhere: np.ndarray = np.logical_or.reduce(self.query_in_fields.found)

    def _vectorise(self) -> list[Column]:
        counts, size = word_counts(self.tokens), len(self.pairs)
        tfidf, trigrams = self.words.tfidf(counts), self.words.trigram_tfidf(counts)
        training_tfidf, svd = self.words.in_training_columns(tfidf), self.words.svd(tfidf)
        return [
            Column(_rows(tfidf, rows), _rows(training_tfidf, rows), _rows(trigrams, rows), svd[rows])
            for rows in (slice(at * size, (at + 1) * size) for at in range(1 + len(self.pairs.fields)))
        ]
