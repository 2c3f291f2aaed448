"""A batch of rows to grade, in the forms that the measures, the terms and the neighbours all need."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from lextally.counts.features import word_counts
from lextally.learn.matrix import Matrix
from lextally.relevance.model.alignment import align
from lextally.relevance.model.constants import Constants
from lextally.relevance.model.pairs import Pairs
from lextally.relevance.model.segments import Segments
from lextally.relevance.model.wordstats import BatchWords, WordStats
from lextally.text.tokens import Tokens


class Aspect(Enum):
    """Every feature describes one aspect of a pair. An explanation adds up the effects of each aspect's features."""

    QUERY_WORDS = auto()  # The product has or lacks the query's words.
    PHRASE = auto()  # The product has those words in the same order, or not.
    OTHER_WORDS = auto()  # The product says other things too.
    MEANING = auto()
    RATINGS = auto()  # People rated rows like this one.


@dataclass(frozen=True, eq=False)
class Embedded:
    """These are a batch's pretrained vectors. Only the main field has any, since descriptions are slow to encode."""

    query: np.ndarray
    corrected: np.ndarray
    main: np.ndarray
    words: np.ndarray  # This has a row for each token of the queries.


@dataclass(frozen=True, eq=False)
class TextVectors:
    """The texts of one column are held here as several kinds of vector, each of length 1 or 0."""

    tfidf: Matrix
    training_tfidf: Matrix  # Its columns are the training vocabulary's, not the batch's.
    trigrams: Matrix
    svd: np.ndarray


def _rows(matrix: Matrix, rows: slice) -> Matrix:
    indptr = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return Matrix(indptr - entries.start, matrix.indices[entries], matrix.values[entries], matrix.width)


class Batch:
    """The pairs are vectorised and aligned once. `columns` has the query, the main field and then the others."""

    def __init__(self, pairs: Pairs, stats: WordStats, constants: Constants, embedded: Embedded | None = None) -> None:
        self.pairs, self.constants, self.embedded = pairs, constants, embedded
        self.words = BatchWords(stats, pairs.query.vocabulary)
        self.tokens = Tokens.concatenate([pairs.query, *pairs.fields])
        self.columns = self._vectorise()
        self.query_segments, self.main_segments = Segments(pairs.query.offsets), Segments(pairs.fields[0].offsets)
        self.query_in_fields = align(pairs.query, pairs.fields, self.words.bigrams, constants.near_words)
        self.main_in_query = align(pairs.fields[0], [pairs.query], self.words.bigrams, constants.near_words)
        self.found_anywhere: np.ndarray = np.logical_or.reduce(self.query_in_fields.found)

    def _vectorise(self) -> list[TextVectors]:
        counts, size = word_counts(self.tokens), len(self.pairs)
        tfidf, trigrams = self.words.tfidf(counts), self.words.trigram_tfidf(counts)
        training_tfidf, svd = self.words.in_training_columns(tfidf), self.words.svd(tfidf)
        return [
            TextVectors(_rows(tfidf, rows), _rows(training_tfidf, rows), _rows(trigrams, rows), svd[rows])
            for rows in (slice(at * size, (at + 1) * size) for at in range(1 + len(self.pairs.fields)))
        ]
