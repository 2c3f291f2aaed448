"""From a table's cells to cleaned, mended and stemmed words, and what the training products say about those words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from lextally.counts.features import word_counts
from lextally.counts.tally import product
from lextally.counts.weighting import LOG, bm25_idf, weigh
from lextally.io.modelfile import SavedModel
from lextally.learn.folds import row_hashes
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix, renumber
from lextally.relevance.overlap import count_shared, joined
from lextally.relevance.spelling import Speller
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary
from lextally.text.words import stem

CLEANING = ("html", "case", "contractions", "punctuation", "stems")
_TRIGRAM_BITS = 14
_TOPICS, _TOPIC_ROWS = 48, 20_000
_DIGIT_EDGE = re.compile(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)")
_MIX = np.uint64(0x9E3779B97F4A7C15)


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


def mend_queries(speller: Speller, queries: Tokens) -> Tokens:
    ids, words, distinct = queries.ids.tolist(), queries.vocabulary.words, dict[tuple[int, ...], int]()
    bounds = pairwise(queries.offsets.tolist())
    places = np.array([distinct.setdefault(tuple(ids[start:stop]), len(distinct)) for start, stop in bounds], int)
    mended = speller.mend([[words[word] for word in query] for query in distinct])
    return Tokens.scan("\0".join([*mended, ""]).encode(), len(mended), "whitespace").take(places)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows of a query and its fields, over a vocabulary of their own: words new to the model still match each other."""

    query: Tokens
    fields: list[Tokens]
    query_keys: np.ndarray
    keys: np.ndarray  # Equal for rows with the same query and fields.
    spelt: Tokens  # The query's words before stemming.

    def __len__(self) -> int:
        return len(self.query)

    def take(self, rows: np.ndarray) -> "Pairs":
        fields = [field.take(rows) for field in self.fields]
        return Pairs(self.query.take(rows), fields, self.query_keys[rows], self.keys[rows], self.spelt.take(rows))

    @classmethod
    def of(cls, tokenizer: Tokenizer, speller: Speller, words: Tokens, columns: int) -> "Pairs":
        rows = len(words) // columns
        mended = mend_queries(speller, cut_columns(words, rows, 1)[0])
        words = Tokens.concatenate([words, mended])
        stems = stem_words(tokenizer, words)
        typed, *fields, mended = cut_columns(stems, rows, columns + 1)
        # A word that the training products lack may be right after all: keep it where this row's product has it.
        whole, size = joined(fields), len(stems.vocabulary)
        before, after = (count_shared(q.ids, q.offsets, whole.ids, whole.offsets, size) for q in (typed, mended))
        chosen = np.where(before[4] * after[0] > after[4] * before[0], 0, columns * rows) + np.arange(rows)
        return cls(stems.take(chosen), fields, row_hashes([mended]), row_hashes([mended, *fields]), words.take(chosen))


class Words:
    """A lexicon's knowledge, laid out for the vocabulary of one batch."""

    def __init__(self, lexicon: "Lexicon", vocabulary: Vocabulary) -> None:
        self._lexicon = lexicon
        self.known = lexicon.vocabulary.find(vocabulary)
        self.rarity = lexicon.rarity[self.known]
        self.is_number = vocabulary.padded[vocabulary.bounds[:-1]] - np.uint8(ord("0")) < 10
        self.trigrams, self.shapes = _spell_out(vocabulary)
        self.lengths = np.diff(self.trigrams.indptr)

    def tfidf(self, counts: Matrix) -> Matrix:
        return weigh(counts, self.rarity, LOG, "l2")

    def in_lexicon(self, rows: Matrix) -> Matrix:
        return rows.move_columns(self.known, len(self._lexicon.vocabulary))

    def letters(self, counts: Matrix) -> Matrix:
        return weigh(product(counts, self.trigrams), self._lexicon.trigram_rarity, LOG, "l2")

    def topics(self, tfidf: Matrix) -> np.ndarray:
        table = self._lexicon.topics
        rows = linear_scores(tfidf.move_columns(self._lexicon.topic_rows[self.known], len(table) - 1), table)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-9))


def _spell_out(vocabulary: Vocabulary) -> tuple[Matrix, np.ndarray]:
    """Each word's hashed letter trigrams, and its letter pairs as a set of 128 bits beside the size of that set."""
    letters = np.frombuffer("\0".join(["", *vocabulary.words, ""]).encode("utf-32-le"), np.uint32).astype(np.uint64)
    ends, inside = np.flatnonzero(letters == 0), np.flatnonzero(letters)
    twos = (letters[:-1] << np.uint64(21) | letters[1:]) * _MIX
    twos = (twos ^ twos >> np.uint64(32)) * _MIX
    threes = ((twos[inside - 1] + letters[inside + 1]) * _MIX >> np.uint64(64 - _TRIGRAM_BITS)).astype(np.int32)
    trigrams = Matrix(ends - np.arange(len(ends)), threes, np.ones(len(threes), np.int32), 1 << _TRIGRAM_BITS)
    bits, high = np.uint64(1) << (twos >> np.uint64(57) & np.uint64(63)), twos >> np.uint64(63)
    halves = [np.bitwise_or.reduceat(bits * (high == half), ends[:-1]) for half in (0, 1)]
    return trigrams, np.column_stack([*halves, np.bitwise_count(halves).sum(axis=0, dtype=np.uint64)])


def _find_topics(rows: Matrix) -> np.ndarray:
    """Each column's place along the leading singular vectors, then a row of zeros."""
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    table, count = np.zeros((rows.width + 1, _TOPICS), np.float32), min(_TOPICS, len(rows), rows.width)
    if count:
        with threadpool_limits(1):  # Sums in another order would give another model.
            table[:-1, :count] = randomized_svd(rows.to_scipy(), count, n_oversamples=8, n_iter=1, random_state=0)[2].T
    return table.astype(np.float16).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Lexicon:
    vocabulary: Vocabulary
    products: int
    frequency: np.ndarray  # Of each word, in products.
    trigram_frequency: np.ndarray
    topics: np.ndarray  # A row for each word in several products.

    @classmethod
    def fit(cls, pairs: Pairs) -> "Lexicon":
        vocabulary = pairs.query.vocabulary
        distinct = np.unique(row_hashes(pairs.fields), return_index=True)[1]
        counts = word_counts(joined(pairs.fields).take(distinct))
        if not len(counts.values) or not len(pairs.query.ids):
            raise InputError(
                f"No {'query' if len(counts.values) else 'text'} has a word left. "
                "The column is blank, or the cleaning (stop words, punctuation) leaves nothing of it."
            )
        frequency = counts.document_frequency()
        trigrams = product(counts, _spell_out(vocabulary)[0]).document_frequency()
        sample = counts.take(np.arange(min(len(counts), _TOPIC_ROWS)))  # In the order of their hashes: a fair sample.
        rows = weigh(sample, bm25_idf(frequency, len(counts)), LOG, "l2").keep_columns(frequency > 2)
        return cls(vocabulary, len(counts), frequency, trigrams, _find_topics(rows))

    @cached_property
    def rarity(self) -> np.ndarray:
        """The IDF of each word, and last that of an unknown one."""
        return bm25_idf(np.append(self.frequency, 0), self.products)

    @cached_property
    def trigram_rarity(self) -> np.ndarray:
        return bm25_idf(self.trigram_frequency, self.products)

    @cached_property
    def topic_rows(self) -> np.ndarray:
        return renumber(np.append(self.frequency, 0) > 2)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {
            "words": self.vocabulary.data,
            "frequency": self.frequency,
            "trigrams": self.trigram_frequency,
            "topics": self.topics.astype(np.float16),
        }
        return {"products": self.products}, {f"lexicon.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Lexicon":
        vocabulary = Vocabulary.from_bytes(saved.array("lexicon.words", np.uint8))
        frequency, trigrams = (saved.array(f"lexicon.{name}", np.int32) for name in ("frequency", "trigrams"))
        topics, products = saved.array("lexicon.topics", np.float16, 2), int(saved.meta["products"])
        saved.require(
            len(frequency) == len(vocabulary)
            and len(trigrams) == 1 << _TRIGRAM_BITS
            and all(counts.min() >= 0 and counts.max() <= products for counts in (frequency, trigrams))
            and topics.shape == (np.count_nonzero(frequency > 2) + 1, _TOPICS),
            "its lexicon is inconsistent",
        )
        return cls(vocabulary, products, frequency, trigrams, topics.astype(np.float32))
