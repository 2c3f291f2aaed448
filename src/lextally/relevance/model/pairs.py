"""Turning a table's cells into cleaned, spell-corrected and stemmed words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
import polars as pl

from lextally.counts.hashes import row_hashes
from lextally.counts.overlap import count_overlap
from lextally.relevance.model.spelling import QuerySpeller
from lextally.runtime.errors import InputError, option
from lextally.text.markup import strip_html
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.words import stem

CLEANING = ("html", "case", "contractions", "punctuation", "accents", "stems")
_DIGIT_EDGE = re.compile(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)")


@dataclass(frozen=True)
class PairColumns:
    query: str
    text: tuple[str, ...]
    grade: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.query, *self.text

    def renamed(self, query: str | None, text: Sequence[str] | None) -> "PairColumns":
        """Return a model's columns under the names that another file gives them."""
        if text and len(text) != len(self.text):
            raise InputError(f"This model needs a {option('text')} for each of: {', '.join(self.text)}.")
        return replace(self, query=query or self.query, text=tuple(text or self.text))


def split_columns(tokens: Tokens, rows: int, count: int) -> list[Tokens]:
    """Return the first `count` columns of tokens that hold one column after another."""
    parts = [tokens.offsets[column * rows : (column + 1) * rows + 1] for column in range(count)]
    return [Tokens(tokens.ids[part[0] : part[-1]], part - part[0], tokens.vocabulary) for part in parts]


def split_words(tokenizer: Tokenizer, columns: Sequence[pl.Series]) -> Tokens:
    """Tokenise one column after another, without stemming. Numbers stand alone, so 16GB becomes 16 GB."""
    tokens = _unstemmed(tokenizer)(pl.concat([column.alias("") for column in columns]))
    return tokens.rewrite([word if word.isalpha() else _DIGIT_EDGE.sub(" ", word) for word in tokens.vocabulary.words])


@lru_cache(8)
def _unstemmed(tokenizer: Tokenizer) -> Tokenizer:
    """The result is cached, because a tokenizer prepares its word lists and replacements at first use."""
    return tokenizer.without("stems")


def stem_words(tokenizer: Tokenizer, tokens: Tokens) -> Tokens:
    """Replace every token by its stem. No token is dropped or moved."""
    if "stems" not in tokenizer.steps:
        return tokens
    words = tokens.vocabulary.words
    return tokens.rewrite([short or word for short, word in zip(stem(words, tokenizer.language), words, strict=True)])


def correct_queries(speller: QuerySpeller, queries: Tokens) -> Tokens:
    """Correct the queries' spelling. If none needs it, the very same object is returned."""
    ids, words = queries.ids.tolist(), queries.vocabulary.words
    numbers: dict[tuple[int, ...], int] = {}
    rows = [numbers.setdefault(tuple(ids[a:b]), len(numbers)) for a, b in pairwise(queries.offsets.tolist())]
    distinct = [[words[word] for word in query] for query in numbers]
    corrected = speller.correct(distinct)
    if corrected == list(map(" ".join, distinct)):
        return queries
    return Tokens.scan("\0".join([*corrected, ""]).encode(), len(corrected), "whitespace").take(np.array(rows))


def readable(cells: pl.Series, tokenizer: Tokenizer) -> list[str]:
    """Return the texts as an encoder should see them, which is as they were written but without markup."""
    return list(map(strip_html, cells.to_list())) if "html" in tokenizer.steps else cells.to_list()


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each row has a query and its fields. The vocabulary is the batch's own, so new words still match each other."""

    query: Tokens
    fields: list[Tokens]
    query_keys: np.ndarray  # These are hashes of the corrected queries.
    keys: np.ndarray  # These are hashes of the whole rows.
    typed_keys: np.ndarray  # These are hashes of the queries as they were typed.
    unstemmed: Tokens  # Explanations show the query in these words.
    corrected_share: np.ndarray  # The product matches this share of the query only because letters were changed.

    def __len__(self) -> int:
        return len(self.query)

    @classmethod
    def as_typed(cls, query: Tokens, fields: list[Tokens], query_keys: np.ndarray, keys: np.ndarray) -> "Pairs":
        """Make pairs in which no spelling was corrected."""
        return cls(query, fields, query_keys, keys, query_keys, unstemmed=query, corrected_share=np.zeros(len(keys)))

    @classmethod
    def of(cls, tokenizer: Tokenizer, speller: QuerySpeller, words: Tokens, columns: int) -> "Pairs":
        """Make pairs from the result of `split_words`, whose first column must be the query's."""
        rows = len(words) // columns
        typed = split_columns(words, rows, 1)[0]
        corrected = correct_queries(speller, typed)
        if corrected is not typed:
            return cls._with_corrections(tokenizer, Tokens.concatenate([words, corrected]), rows)
        query, *fields = split_columns(stem_words(tokenizer, words), rows, columns)
        return replace(cls.as_typed(query, fields, row_hashes([query]), row_hashes([query, *fields])), unstemmed=typed)

    @classmethod
    def _with_corrections(cls, tokenizer: Tokenizer, words: Tokens, rows: int) -> "Pairs":
        """`words` holds the typed queries, the fields, and last the corrected queries."""
        stems = stem_words(tokenizer, words)
        typed, *fields, corrected = split_columns(stems, rows, len(words) // rows)
        product = Tokens.joined(fields)
        gain = _share_found(corrected, product) - _share_found(typed, product)
        typed_at, corrected_at = np.arange(rows), np.arange(len(words) - rows, len(words))
        # A word that the training products lack may be right after all: keep it where this row's product has it.
        chosen = np.where(gain < 0, typed_at, corrected_at)
        corrected_share = np.zeros(rows)
        for row in np.flatnonzero(gain > 0).tolist():
            if "".join(words.document(row)) != "".join(words.document(corrected_at[row])):  # Not just split or joined.
                corrected_share[row] = gain[row]
        return cls(
            query=stems.take(chosen),
            fields=fields,
            query_keys=row_hashes([corrected]),
            keys=row_hashes([corrected, *fields]),
            typed_keys=row_hashes([typed]),
            unstemmed=words.take(chosen),
            corrected_share=corrected_share,
        )


def _share_found(queries: Tokens, products: Tokens) -> np.ndarray:
    rows = np.arange(len(queries))
    words = count_overlap(Tokens.concatenate([queries, products]), rows, rows + len(rows))
    return words.first_found / np.maximum(words.first, 1)
