"""Named measures of how well the texts of a row match. None of them looks at a grade.

A saved model knows the measures by their order, so a new one goes at the very end.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lextally.counts.overlap import count_overlap
from lextally.counts.weighting import bm25_tf
from lextally.relevance.model.batch import Aspect, Batch, Embedded
from lextally.relevance.model.segments import Segments, dot_rows, dot_runs

Values = dict[str, np.ndarray]
ColumnPair = tuple[int, int]  # The query is column 0.


class Measures(NamedTuple):
    """These measures describe one column, or compare two. Each has a value for each row."""

    aspect: Aspect
    subject: str
    values: Values


def measure(batch: Batch, names: Sequence[str], mean_lengths: Sequence[float]) -> Iterator[Measures]:
    """Yield all the measures of a batch. `names` has the query's column and then the fields."""
    fields = range(1, len(names))
    compared = [(0, field) for field in fields] + list(combinations(fields[: batch.constants.paired_fields], 2))
    yield from _sizes(batch, names)
    yield from _ngram_overlap(batch, names, compared)
    yield from _cosines(batch, names, compared)
    yield from _word_matches(batch, names, mean_lengths)
    if batch.embedded:
        yield from _meaning(batch, batch.embedded, names)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1e-9)


def _pick(values: Values, at: int) -> Values:
    """Take one column's values from measures that were computed for all columns at once."""
    return {name: value[at] for name, value in values.items()}


def _sizes(batch: Batch, names: Sequence[str]) -> Iterator[Measures]:
    ids, texts, words = batch.tokens.ids, Segments(batch.tokens.offsets), batch.words
    sizes = {
        "words": texts.lengths,
        "length": texts.sum(words.lengths[ids]),
        "numbers": texts.sum(words.is_number[ids]),
    }
    sizes = {name: value.reshape(len(names), len(batch.pairs)) for name, value in sizes.items()}
    for at, name in enumerate(names):
        yield Measures(Aspect.QUERY_WORDS if at == 0 else Aspect.OTHER_WORDS, name, _pick(sizes, at))
    rarest = batch.query_segments.max(words.idf[batch.pairs.query.ids])
    yield Measures(Aspect.QUERY_WORDS, names[0], {"rarest word": rarest})


def _ngram_overlap(batch: Batch, names: Sequence[str], compared: list[ColumnPair]) -> Iterator[Measures]:
    units, rows = ("words", "bigrams", "trigrams"), len(batch.pairs)
    firsts, seconds = np.array(compared).T[:, :, None] * rows + np.arange(rows)
    grams = count_overlap(batch.tokens, firsts, seconds, np.arange(1, len(units) + 1)[:, None, None])
    first_found, second_found = _share(grams.first_found, grams.first), _share(grams.second_found, grams.second)
    jaccard = _share(grams.shared, grams.union)
    dice = _share(2 * grams.shared, grams.first_distinct + grams.second_distinct)
    for order, unit in enumerate(units):
        with_query = Aspect.QUERY_WORDS if unit == "words" else Aspect.PHRASE
        for pair, (a, b) in enumerate(compared):
            at = order, pair
            values = {
                f"shared {unit}": grams.second_found[at],
                f"distinct shared {unit}": grams.shared[at],
                f"share of {names[a]} {unit} found": first_found[at],
                f"share of {names[b]} {unit} found": second_found[at],
                f"Jaccard of {unit}": jaccard[at],
                f"Dice of {unit}": dice[at],
            }
            yield Measures(with_query if a == 0 else Aspect.OTHER_WORDS, f"{names[a]} and {names[b]}", values)


def _cosines(batch: Batch, names: Sequence[str], compared: list[ColumnPair]) -> Iterator[Measures]:
    for a, b in compared:
        first, second, subject = batch.columns[a], batch.columns[b], f"{names[a]} and {names[b]}"
        spelling = {
            "word cosine": dot_rows(first.tfidf, second.tfidf),
            "character cosine": dot_rows(first.trigrams, second.trigrams),
        }
        latent = {"SVD cosine": dot_rows(first.svd, second.svd)}
        yield Measures(Aspect.QUERY_WORDS if a == 0 else Aspect.OTHER_WORDS, subject, spelling)
        yield Measures(Aspect.MEANING if a == 0 else Aspect.OTHER_WORDS, subject, latent)


def _word_matches(batch: Batch, names: Sequence[str], mean_lengths: Sequence[float]) -> Iterator[Measures]:
    """Measure the query's words in each field, the main field's words in the query, and the query's in any field."""
    query, main, aligned = batch.pairs.query, batch.pairs.fields[0], batch.query_in_fields
    found = np.concatenate([aligned.found, batch.found_anywhere[None]])
    similarity = np.concatenate([aligned.similarity, aligned.similarity.max(axis=0, keepdims=True)])
    coverage = _coverage(batch, query.ids, batch.query_segments, found, similarity)
    lengths = batch.tokens.lengths.reshape(len(names), len(query))[1:]
    bm25, placement = _bm25(batch, lengths, mean_lengths), _placement(batch, lengths)
    for at, name in enumerate(names[1:]):
        yield Measures(Aspect.QUERY_WORDS, f"{names[0]} in {name}", _pick(coverage, at) | {"BM25": bm25[at]})
        yield Measures(Aspect.OTHER_WORDS, f"{names[0]} in {name}", _pick(placement, at))
    reverse = batch.main_in_query
    extra = _coverage(batch, main.ids, batch.main_segments, reverse.found[0], reverse.similarity[0])
    yield Measures(Aspect.OTHER_WORDS, f"{names[1]} in {names[0]}", extra)
    if len(batch.pairs.fields) > 1:
        yield Measures(Aspect.QUERY_WORDS, f"{names[0]} in any field", _pick(coverage, -1))


def _coverage(batch: Batch, ids: np.ndarray, texts: Segments, found: np.ndarray, similarity: np.ndarray) -> Values:
    """Measure how much of each text was found or nearly found, by count and by IDF."""
    idf, missing, near = batch.words.idf[ids], ~found, similarity > batch.constants.near_similarity
    missing_idf = np.where(missing, idf, 0)
    missed, total = texts.sum(missing_idf), texts.sum(idf)
    return {
        "missing words": texts.sum(missing),
        "missing numbers": texts.sum(batch.words.is_number[ids] & missing),
        "rarity of missing words": missed,
        "share of rarity missing": _share(missed, total),
        "rarest missing word": texts.max(missing_idf),
        "rarest shared word": texts.max(idf - missing_idf),
        "mean likeness of words": _share(texts.sum(similarity), texts.lengths),
        "worst likeness of a word": texts.min(similarity),
        "share of rarity nearly found": _share(texts.sum(np.where(near, idf * similarity, 0)), total),
        "likeness of the first word": texts.first(similarity),
        "likeness of the last word": texts.last(similarity),
    }


def _bm25(batch: Batch, lengths: np.ndarray, mean_lengths: Sequence[float]) -> np.ndarray:
    queries, means = batch.query_segments, np.maximum(mean_lengths, 1e-9)[:, None]
    k1, b = batch.constants.measure_k1, batch.constants.measure_b
    tf = bm25_tf(batch.query_in_fields.uses, lengths.take(queries.rows, axis=1), means, k1, b)
    return queries.sum(batch.words.idf[batch.pairs.query.ids] * tf)


def _placement(batch: Batch, lengths: np.ndarray) -> Values:
    """Measure where the query's words fall in each field. An accessory's title tends to name the product late."""
    queries, places, found = batch.query_segments, batch.query_in_fields.places, batch.query_in_fields.found
    positions, matches = places + 1, queries.sum(found)  # A missing word has position 0.
    first = queries.min(np.where(found, places, lengths.take(queries.rows, axis=1)))
    last = queries.max(places, empty=-1)
    return {
        "first match": first,
        "words after the last match": lengths - 1 - last,
        "spread of matches": _share(np.maximum(last + 1 - first, 0), matches),
        "mean match position": _share(queries.sum(positions), matches * lengths),
        "position of the last word": _share(queries.last(positions), lengths),
    }


def _meaning(batch: Batch, vectors: Embedded, names: Sequence[str]) -> Iterator[Measures]:
    cosines = {
        "embedding cosine": dot_rows(vectors.query, vectors.main),
        "embedding cosine, as mended": dot_rows(vectors.corrected, vectors.main),
    }
    yield Measures(Aspect.MEANING, f"{names[0]} and {names[1]}", cosines)
    # Each query word's cosine with the main field is weighted by how much of the query's meaning the word holds.
    queries, offsets = batch.query_segments, batch.pairs.query.offsets
    near = dot_runs(vectors.main, vectors.words, offsets[:-1], offsets)
    weight = np.maximum(dot_runs(vectors.query, vectors.words, offsets[:-1], offsets), 0) ** 2
    missing_weight, total = np.where(batch.query_in_fields.found[0], 0, weight), queries.sum(weight)
    words = {
        "least cosine of a word": queries.min(near),
        "greatest cosine of a word": queries.max(near),
        "mean cosine of a word": _share(queries.sum(near * weight), total),
        "cosine of the last word": queries.last(near),
        "share of meaning missing": _share(queries.sum(missing_weight), total),
        "distance of missing words": queries.sum(missing_weight * (1 - near)),
    }
    yield Measures(Aspect.MEANING, f"{names[0]} in {names[1]}, embedded", words)
