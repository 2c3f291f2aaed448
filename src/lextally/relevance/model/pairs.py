"""From a table's cells to cleaned, spell-corrected and stemmed words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
import polars as pl

from lextally.counts.hashes import row_hashes
from lextally.counts.overlap import count_overlap
from lextally.relevance.model.segments import running_total
from lextally.relevance.model.spelling import Speller
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.words import stem

CLEANING = ("html", "case", "contractions", "punctuation", "accents", "stems")
_DIGIT_EDGE = re.compile(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)")
_FEW_ROWS = 100  # Up to here, a list is quicker to make than a Polars column.


def stack_columns(columns: Sequence[Tokens]) -> Tokens:
    """The documents of one column after another. They must share a vocabulary."""
    offsets = running_total(np.concatenate([column.offsets[1:] - column.offsets[:-1] for column in columns]))
    return Tokens(np.concatenate([column.ids for column in columns]), offsets, columns[0].vocabulary)


def cut_columns(tokens: Tokens, rows: int, count: int) -> list[Tokens]:
    """The first `count` of some stacked columns, apart again."""
    parts = [tokens.offsets[column * rows : (column + 1) * rows + 1] for column in range(count)]
    return [Tokens(tokens.ids[part[0] : part[-1]], part - part[0], tokens.vocabulary) for part in parts]


def split_words(tokenizer: Tokenizer, columns: Sequence[pl.Series]) -> Tokens:
    """Unstemmed words of one column after another. Numbers stand alone: 16GB is 16 GB."""
    if len(columns[0]) <= _FEW_ROWS:
        tokens = _unstemmed(tokenizer)([cell for column in columns for cell in column.to_list()])
    else:
        tokens = _unstemmed(tokenizer)(pl.concat([column.alias("") for column in columns]))
    return tokens.rewrite([word if word.isalpha() else _DIGIT_EDGE.sub(" ", word) for word in tokens.vocabulary.words])


@lru_cache(8)
def _unstemmed(tokenizer: Tokenizer) -> Tokenizer:
    """Kept, because a tokenizer prepares its word lists and replacements at first use."""
    return tokenizer.without("stems")


def stem_words(tokenizer: Tokenizer, tokens: Tokens) -> Tokens:
    """A stem for every token, in the same place."""
    if "stems" not in tokenizer.steps:
        return tokens
    words = tokens.vocabulary.words
    return tokens.rewrite([short or word for short, word in zip(stem(words, tokenizer.language), words, strict=True)])


def correct_queries(speller: Speller, queries: Tokens) -> Tokens:
    """The queries with their spelling corrected; the very same object if none needs it."""
    ids, words = queries.ids.tolist(), queries.vocabulary.words
    numbers: dict[tuple[int, ...], int] = {}
    rows = [numbers.setdefault(tuple(ids[a:b]), len(numbers)) for a, b in pairwise(queries.offsets.tolist())]
    distinct = [[words[word] for word in query] for query in numbers]
    corrected = speller.correct(distinct)
    if corrected == list(map(" ".join, distinct)):
        return queries
    return Tokens.scan("\0".join([*corrected, ""]).encode(), len(corrected), "whitespace").take(np.array(rows))


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows of a query and its fields, over a vocabulary of their own: words new to the model still match each other."""

    query: Tokens
    fields: list[Tokens]
    query_keys: np.ndarray  # Hashes of the corrected queries...
    keys: np.ndarray  # ...of the whole rows...
    typed_keys: np.ndarray  # ...and of the queries as they were typed.
    unstemmed: Tokens  # The query's words, as people would read them.
    respelt: np.ndarray  # The share of the query that the product matches only because letters were changed.

    def __len__(self) -> int:
        return len(self.query)

    def take(self, rows: np.ndarray) -> "Pairs":
        return Pairs(
            query=self.query.take(rows),
            fields=[field.take(rows) for field in self.fields],
            query_keys=self.query_keys[rows],
            keys=self.keys[rows],
            typed_keys=self.typed_keys[rows],
            unstemmed=self.unstemmed.take(rows),
            respelt=self.respelt[rows],
        )

    @classmethod
    def as_typed(cls, query: Tokens, fields: list[Tokens], query_keys: np.ndarray, keys: np.ndarray) -> "Pairs":
        """Pairs in which no spelling was corrected."""
        return cls(query, fields, query_keys, keys, typed_keys=query_keys, unstemmed=query, respelt=np.zeros(len(keys)))

    @classmethod
    def of(cls, tokenizer: Tokenizer, speller: Speller, words: Tokens, columns: int) -> "Pairs":
        """`words` are those of `split_words`, the query's column first."""
        rows = len(words) // columns
        typed = cut_columns(words, rows, 1)[0]
        corrected = correct_queries(speller, typed)
        if corrected is not typed:
            return cls._with_corrections(tokenizer, Tokens.concatenate([words, corrected]), rows)
        query, *fields = cut_columns(stem_words(tokenizer, words), rows, columns)
        return replace(cls.as_typed(query, fields, row_hashes([query]), row_hashes([query, *fields])), unstemmed=typed)

    @classmethod
    def _with_corrections(cls, tokenizer: Tokenizer, words: Tokens, rows: int) -> "Pairs":
        """`words` holds the typed queries, the fields, and last the corrected queries."""
        stems = stem_words(tokenizer, words)
        typed, *fields, corrected = cut_columns(stems, rows, len(words) // rows)
        product = Tokens.joined(fields)
        gain = _share_found(corrected, product) - _share_found(typed, product)
        typed_at, corrected_at = np.arange(rows), np.arange(len(words) - rows, len(words))
        # A word that the training products lack may be right after all: keep it where this row's product has it.
        chosen = np.where(gain < 0, typed_at, corrected_at)
        respelt = np.zeros(rows)
        for row in np.flatnonzero(gain > 0).tolist():
            if "".join(words.document(row)) != "".join(words.document(corrected_at[row])):  # Not just split or joined.
                respelt[row] = gain[row]
        return cls(
            query=stems.take(chosen),
            fields=fields,
            query_keys=row_hashes([corrected]),
            keys=row_hashes([corrected, *fields]),
            typed_keys=row_hashes([typed]),
            unstemmed=words.take(chosen),
            respelt=respelt,
        )


def _share_found(queries: Tokens, products: Tokens) -> np.ndarray:
    rows = np.arange(len(queries))
    words = count_overlap(stack_columns([queries, products]), rows, rows + len(rows))
    return words.first_found / np.maximum(words.first, 1)
