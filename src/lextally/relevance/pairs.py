"""From a table's cells to cleaned, spell-corrected and stemmed words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from lextally.learn.folds import row_hashes
from lextally.relevance.overlap import count_shared, joined
from lextally.relevance.spelling import Speller
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.words import stem

CLEANING = ("html", "case", "contractions", "punctuation", "stems")
_DIGIT_EDGE = re.compile(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)")


def cut_columns(tokens: Tokens, rows: int, count: int) -> list[Tokens]:
    """Columns that were tokenised one after another, apart again."""
    parts = [tokens.offsets[column * rows : (column + 1) * rows + 1] for column in range(count)]
    return [Tokens(tokens.ids[part[0] : part[-1]], part - part[0], tokens.vocabulary) for part in parts]


def split_words(tokenizer: Tokenizer, columns: Sequence[pl.Series]) -> Tokens:
    """Unstemmed words of one column after another. Numbers stand alone: 16GB is 16 GB."""
    tokens = tokenizer.without("stems")(pl.concat([column.alias("") for column in columns]))
    return tokens.rewrite([word if word.isalpha() else _DIGIT_EDGE.sub(" ", word) for word in tokens.vocabulary.words])


def stem_words(tokenizer: Tokenizer, tokens: Tokens) -> Tokens:
    """A stem for every token, in the same place."""
    if "stems" not in tokenizer.steps:
        return tokens
    words = tokens.vocabulary.words
    return tokens.rewrite([short or word for short, word in zip(stem(words, tokenizer.language), words, strict=True)])


def correct_queries(speller: Speller, queries: Tokens) -> Tokens:
    ids, words, distinct = queries.ids.tolist(), queries.vocabulary.words, dict[tuple[int, ...], int]()
    bounds = pairwise(queries.offsets.tolist())
    places = np.array([distinct.setdefault(tuple(ids[start:stop]), len(distinct)) for start, stop in bounds], int)
    corrected = speller.correct([[words[word] for word in query] for query in distinct])
    return Tokens.scan("\0".join([*corrected, ""]).encode(), len(corrected), "whitespace").take(places)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows of a query and its fields, over a vocabulary of their own: words new to the model still match each other."""

    query: Tokens
    fields: list[Tokens]
    query_keys: np.ndarray
    keys: np.ndarray  # Equal for rows with the same query and fields.
    unstemmed: Tokens  # The query's words before stemming.

    def __len__(self) -> int:
        return len(self.query)

    def take(self, rows: np.ndarray) -> "Pairs":
        fields = [field.take(rows) for field in self.fields]
        return Pairs(self.query.take(rows), fields, self.query_keys[rows], self.keys[rows], self.unstemmed.take(rows))

    @classmethod
    def of(cls, tokenizer: Tokenizer, speller: Speller, words: Tokens, columns: int) -> "Pairs":
        rows = len(words) // columns
        corrected = correct_queries(speller, cut_columns(words, rows, 1)[0])
        words = Tokens.concatenate([words, corrected])
        stems = stem_words(tokenizer, words)
        typed, *fields, corrected = cut_columns(stems, rows, columns + 1)
        # A word that the training products lack may be right after all: keep it where this row's product has it.
        whole, size = joined(fields), len(stems.vocabulary)
        before, after = (count_shared(q.ids, q.offsets, whole.ids, whole.offsets, size) for q in (typed, corrected))
        chosen = np.where(before[4] * after[0] > after[4] * before[0], 0, columns * rows) + np.arange(rows)
        return cls(
            stems.take(chosen), fields, row_hashes([corrected]), row_hashes([corrected, *fields]), words.take(chosen)
        )
