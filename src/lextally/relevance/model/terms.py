"""Sparse features of single words and of pairs of words, for the linear model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lextally.counts.tally import tally
from lextally.learn.matrix import Matrix
from lextally.relevance.model.batch import Aspect, Batch
from lextally.relevance.model.segments import find_keys, running_total
from lextally.text.tokens import Tokens


class TermBlock(NamedTuple):
    aspect: Aspect
    name: str
    rows: Matrix


def _counted(batch: Batch, tokens: Tokens, chosen: np.ndarray, scales: np.ndarray) -> Matrix:
    """Count the chosen tokens, and scale each row. A repeated word is one entry, as `fit_ridge` needs."""
    ids, words = np.where(chosen, tokens.ids, -1), batch.words
    counts = tally([ids], tokens.offsets, words.training_ids, len(words.stats.vocabulary))
    return counts.with_values((counts.values * scales[counts.entry_rows()]).astype(np.float32))


def _one_hot(columns: np.ndarray, width: int, scale: float) -> Matrix:
    """Give each row a single entry, or none where its column is -1."""
    present = columns >= 0
    kept = columns[present].astype(np.int32)
    return Matrix(running_total(present), kept, np.full(len(kept), scale, np.float32), width)


def plain_blocks(batch: Batch, names: Sequence[str], queries: np.ndarray) -> Iterator[TermBlock]:
    """Yield the query as a category, and then the TF-IDF of each text. The baseline has only these blocks."""
    category = _one_hot(find_keys(queries, batch.pairs.query_keys), len(queries), batch.constants.query_scale)
    yield TermBlock(Aspect.RATINGS, f"this {names[0]}", category)
    for name, column in zip(names, batch.columns, strict=True):
        tfidf = column.training_tfidf
        aspect = Aspect.RATINGS if name == names[0] else Aspect.OTHER_WORDS
        yield TermBlock(aspect, f"words of {name}", tfidf.with_values(tfidf.values * batch.constants.tfidf_scale))


def match_blocks(batch: Batch, names: Sequence[str]) -> Iterator[TermBlock]:
    """Yield the words that were found or missed, and those beside the match, where "case for" marks an accessory."""
    query, main, queries, mains = batch.pairs.query, batch.pairs.fields[0], batch.query_segments, batch.main_segments
    found, places = batch.query_in_fields.found[0], batch.query_in_fields.places[0]
    word_scale = batch.constants.word_scale
    missing = _counted(batch, query, ~found, np.full(len(query), batch.constants.missing_scale))
    matched = _counted(batch, query, found, word_scale / np.sqrt(np.maximum(queries.lengths, 1)))
    extra = _counted(batch, main, ~batch.main_in_query.found[0], word_scale / np.sqrt(np.maximum(mains.lengths, 1)))
    yield TermBlock(Aspect.QUERY_WORDS, f"{names[0]} words missing from {names[1]}", missing)
    yield TermBlock(Aspect.QUERY_WORDS, f"{names[0]} words found in {names[1]}", matched)
    yield TermBlock(Aspect.OTHER_WORDS, f"{names[1]} words not in {names[0]}", extra)

    first = queries.min(np.where(found, places, len(main.ids))).astype(int)
    last = queries.max(places, empty=-1).astype(int)
    for side, beside in (("before", first - 1), ("after", last + 1)):
        inside = (last >= 0) & (beside >= 0) & (beside < mains.lengths)
        words = np.full(len(main), -1)
        words[inside] = batch.words.training_ids[main.ids[(main.offsets[:-1] + beside)[inside]]]
        rows = _one_hot(words, len(batch.words.stats.vocabulary), batch.constants.beside_scale)
        yield TermBlock(Aspect.OTHER_WORDS, f"word of {names[1]} {side} the match", rows)


def embedded_blocks(batch: Batch, names: Sequence[str]) -> Iterator[TermBlock]:
    if vectors := batch.embedded:
        width, scale = batch.constants.embedding_dimensions, batch.constants.embedding_scale
        query, main = (rows[:, :width] * scale for rows in (vectors.query, vectors.main))
        gap = Matrix.from_dense(np.abs(query - main))
        yield TermBlock(Aspect.RATINGS, f"meaning of {names[0]}", Matrix.from_dense(query))
        yield TermBlock(Aspect.MEANING, f"gap in meaning between {names[0]} and {names[1]}", gap)


def cross_words(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair each word of the query with each word of the main field.

    Return the rows' offsets, a key for each pair, and the product of its two words' TF-IDF.
    """
    query, main = batch.columns[0].training_tfidf, batch.columns[1].training_tfidf
    down, across = (np.minimum(np.diff(side.indptr), batch.constants.crossed_words) for side in (query, main))
    offsets = running_total(down * across)
    rows = np.arange(len(query)).repeat(down * across)
    first, second = np.divmod(np.arange(offsets[-1]) - offsets[rows], across[rows])
    first, second = first + query.indptr[rows], second + main.indptr[rows]
    keys = query.indices[first].astype(np.int64) << 32 | main.indices[second]
    return offsets, keys, query.values[first] * main.values[second]


def cross_block(batch: Batch, names: Sequence[str], crosses: np.ndarray) -> TermBlock:
    """Make a column for each of the `crosses`, which are sorted keys from `cross_words`."""
    offsets, keys, values = cross_words(batch)
    columns = find_keys(crosses, keys).astype(np.int32)
    kept = columns >= 0
    rows = Matrix(running_total(kept)[offsets], columns[kept], values[kept] * batch.constants.cross_scale, len(crosses))
    return TermBlock(Aspect.RATINGS, f"{names[0]} words with {names[1]} words", rows)
