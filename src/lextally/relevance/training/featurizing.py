"""Fitting the featurizer, which learns from the training rows' texts and never sees a grade."""

from dataclasses import replace

import numpy as np

from lextally.counts.features import word_counts
from lextally.counts.hashes import row_hashes
from lextally.counts.overlap import count_overlap
from lextally.counts.tally import product
from lextally.counts.weighting import LOG, bm25_idf, weigh
from lextally.io.tables.table import Table
from lextally.learn.latent import latent_axes
from lextally.learn.pretrained.embedding import Embedding
from lextally.relevance.model.batch import Batch
from lextally.relevance.model.constants import CURRENT
from lextally.relevance.model.features import FeatureBatch, Featurizer, embed
from lextally.relevance.model.neighbours import Neighbours
from lextally.relevance.model.pairs import PairColumns, Pairs, readable, split_columns, split_words
from lextally.relevance.model.spelling import QuerySpeller
from lextally.relevance.model.terms import cross_words
from lextally.relevance.model.wordstats import WordStats, letter_ngrams
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens

MAX_NEIGHBOURS = 64  # With this cap for each query, the work for a row does not grow with the size of its query.
_ORDERING_ROWS = 2000
_SVD_DIMENSIONS, _SVD_ROWS = 48, 20_000


def fit_featurizer(
    table: Table, columns: PairColumns, tokenizer: Tokenizer, embedding: Embedding | None, baseline: bool = False
) -> tuple[Featurizer, FeatureBatch]:
    """Return the featurizer and the features of the training rows."""
    columns = _order_fields(table, columns, tokenizer)
    cells = [table.column(name) for name in columns.names]
    speller, pairs = read_pairs(table, columns, tokenizer)
    stats = _fit_word_stats(pairs)
    if embedding is not None:
        embedding = embedding.fit(readable(cells[1], tokenizer))
    batch = Batch(pairs, stats, CURRENT, embed(embedding, cells, pairs, tokenizer) if embedding else None)
    featurizer = Featurizer(
        names=columns.names,
        constants=CURRENT,
        mean_lengths=tuple(float(field.lengths.mean()) for field in pairs.fields),
        tokenizer=tokenizer,
        speller=speller,
        stats=stats,
        embedding=embedding,
        queries=np.unique(pairs.query_keys),
        typed=np.unique(pairs.typed_keys),
        trained=np.unique(pairs.keys),
        crosses=None if baseline else _repeated(cross_words(batch)[1]),
        neighbours=None if baseline else Neighbours.of(batch, choose_neighbours(pairs)),
    )
    return featurizer, featurizer.features(batch)


def _order_fields(table: Table, columns: PairColumns, tokenizer: Tokenizer) -> PairColumns:
    """Sort the fields by how much they share with the queries, so that their given order does not change the model."""
    sample = table.take(slice(None, None, len(table) // _ORDERING_ROWS + 1))
    words = split_words(tokenizer, [sample.column(name) for name in columns.names])
    rows, closeness = np.arange(len(sample)), {}
    for column, name in enumerate(columns.text, 1):
        overlap = count_overlap(words, rows, rows + column * len(rows))
        closeness[name] = np.mean(overlap.shared / np.maximum(overlap.first_distinct + overlap.second_distinct, 1))
    return replace(columns, text=tuple(sorted(columns.text, key=lambda name: (-closeness[name], name))))


def read_pairs(table: Table, columns: PairColumns, tokenizer: Tokenizer) -> tuple[QuerySpeller, Pairs]:
    """Tokenise the training rows, and correct their queries from the words of their own products."""
    words = split_words(tokenizer, [table.column(name) for name in columns.names])
    fields = split_columns(words, len(table), len(columns.names))[1:]
    speller = QuerySpeller.fit(Tokens.joined(fields), tokenizer.language, CURRENT)
    return speller, Pairs.of(tokenizer, speller, words, len(columns.names))


def _fit_word_stats(pairs: Pairs) -> WordStats:
    vocabulary, distinct = pairs.query.vocabulary, np.unique(row_hashes(pairs.fields), return_index=True)[1]
    counts = word_counts(Tokens.joined(pairs.fields).take(distinct))
    if not len(counts.values) or not len(pairs.query.ids):
        raise InputError(
            f"No {'query' if len(counts.values) else 'text'} has a word left. "
            "The column is blank, or the cleaning (stop words, punctuation) leaves nothing of it."
        )
    frequency, trigrams = counts.document_frequency(), product(counts, letter_ngrams(vocabulary)[0])
    sample = counts.take(np.arange(min(len(counts), _SVD_ROWS)))  # They are sorted by hash, so this is a fair sample.
    tfidf = weigh(sample, bm25_idf(frequency, len(counts)), LOG, "l2")
    axes = latent_axes(tfidf.keep_columns(frequency >= CURRENT.svd_min_df), _SVD_DIMENSIONS)
    svd = np.pad(axes, ((0, 1), (0, 0))).astype(np.float16).astype(np.float32)  # The file rounds it in the same way.
    return WordStats(vocabulary, len(counts), frequency, trigrams.document_frequency(), svd, CURRENT.svd_min_df)


def _repeated(keys: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(keys, return_counts=True)
    return distinct[counts > 1]


def choose_neighbours(pairs: Pairs) -> np.ndarray:
    """Return distinct rows, in order of query. A large query keeps those with the lowest hashes, a fair sample."""
    rows = np.unique(pairs.keys, return_index=True)[1]
    rows = rows[np.argsort(pairs.query_keys[rows], kind="stable")]
    queries = pairs.query_keys[rows]
    return rows[np.arange(len(rows)) - queries.searchsorted(queries) < MAX_NEIGHBOURS]
