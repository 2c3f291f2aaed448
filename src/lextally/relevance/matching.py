"""Named measures of how well the texts of a row match. None of them looks at a grade."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from lextally.counts.features import word_counts
from lextally.counts.ngrams import NgramTable
from lextally.counts.weighting import BM25_B, BM25_K1
from lextally.relevance.overlap import align, count_shared, dot_rows, dot_runs, owners, reduce_rows
from lextally.relevance.pairs import Pairs
from lextally.relevance.wordstats import BatchWords
from lextally.text.tokens import Tokens

Measures = Iterator[tuple[str, np.ndarray]]

_PAIRED_FIELDS = 4  # Every field meets the query, but pairs of fields grow with the square of their number.


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1e-9)


class Text:
    """One column of a batch, in every form that the measures need."""

    def __init__(self, tokens: Tokens, words: BatchWords) -> None:
        counts = word_counts(tokens)
        self.tokens, self.tfidf, self.letters = tokens, words.tfidf(counts), words.letters(counts)
        self.svd = words.svd(self.tfidf)


class Alignment:
    """Where the words of one text fall in another."""

    def __init__(self, query: Tokens, field: Tokens, words: BatchWords) -> None:
        self.places, self.uses, self.similarity = align(query, field, words.shapes)
        self.found = self.uses > 0


@dataclass(frozen=True, eq=False)
class Embedded:
    """Pretrained vectors. Of the fields only the main one has them: a description would take five times as long."""

    query: np.ndarray
    corrected: np.ndarray
    main: np.ndarray
    words: np.ndarray  # A row for each token of the queries.


class Batch:
    """Rows to grade, with the work that several kinds of feature share. The main field comes first."""

    def __init__(self, pairs: Pairs, words: BatchWords, embedded: Embedded | None) -> None:
        self.pairs, self.words, self.embedded = pairs, words, embedded
        self.query, *self.fields = (Text(tokens, words) for tokens in [pairs.query, *pairs.fields])
        self.alignments = [Alignment(pairs.query, field, words) for field in pairs.fields]
        self.reverse = Alignment(pairs.fields[0], pairs.query, words)
        self.anywhere = np.any([alignment.found for alignment in self.alignments], axis=0)


def _ngram_overlap(batch: Batch, names: Sequence[str], couples: list[tuple[int, int]]) -> Measures:
    columns = [batch.pairs.query, *batch.pairs.fields]
    table, nodes = NgramTable.fit(Tokens.concatenate(columns), 3)
    starts = np.cumsum([len(column.ids) for column in columns[:-1]])
    for unit, items in zip(("words", "bigrams", "trigrams"), nodes, strict=True):
        parts = np.split(items, starts)
        for a, b in couples:
            counts = count_shared(parts[a], columns[a].offsets, parts[b], columns[b].offsets, len(table))
            ours, theirs, our_kinds, their_kinds, ours_found, theirs_found, shared = counts
            both = f"{names[a]} and {names[b]}"
            yield f"{both}: shared {unit}", theirs_found
            yield f"{both}: distinct shared {unit}", shared
            yield f"{both}: share of {names[a]} {unit} found", _share(ours_found, ours)
            yield f"{both}: share of {names[b]} {unit} found", _share(theirs_found, theirs)
            yield f"{both}: Jaccard of {unit}", _share(shared, our_kinds + their_kinds - shared)
            yield f"{both}: Dice of {unit}", _share(2 * shared, our_kinds + their_kinds)


def _coverage(tokens: Tokens, words: BatchWords, found: np.ndarray) -> Measures:
    """How much of a text was found, by rarity and by kind of word."""
    idf, numbers, offsets = words.idf[tokens.ids], words.is_number[tokens.ids], tokens.offsets
    missed = reduce_rows(np.add, idf * ~found, offsets)
    yield "missing words", reduce_rows(np.add, ~found, offsets)
    yield "missing numbers", reduce_rows(np.add, numbers & ~found, offsets)
    yield "rarity of missing words", missed
    yield "share of rarity missing", _share(missed, reduce_rows(np.add, idf, offsets))
    yield "rarest missing word", reduce_rows(np.maximum, idf * ~found, offsets)
    yield "rarest shared word", reduce_rows(np.maximum, idf * found, offsets)


def _nearness(tokens: Tokens, words: BatchWords, similarity: np.ndarray) -> Measures:
    idf, offsets, close = words.idf[tokens.ids], tokens.offsets, similarity * (similarity > 0.5)
    yield "mean likeness of words", _share(reduce_rows(np.add, similarity, offsets), tokens.lengths)
    yield "worst likeness of a word", reduce_rows(np.minimum, similarity, offsets)
    yield "share of rarity nearly found", _share(*(reduce_rows(np.add, x, offsets) for x in (idf * close, idf)))
    for name, places in (("first", offsets[:-1]), ("last", offsets[1:] - 1)):
        yield f"likeness of the {name} word", np.append(similarity, 0)[places] * (tokens.lengths > 0)


def _placement(query: Tokens, field: Tokens, words: BatchWords, alignment: Alignment, mean_length: float) -> Measures:
    offsets, places, found, uses = query.offsets, alignment.places, alignment.found, alignment.uses
    lengths, matches = field.lengths, reduce_rows(np.add, found, offsets)
    damping = BM25_K1 * (1 - BM25_B + BM25_B * lengths / max(mean_length, 1e-9))[owners(offsets)]
    yield "BM25", reduce_rows(np.add, words.idf[query.ids] * uses * (BM25_K1 + 1) / (uses + damping), offsets)
    first = reduce_rows(np.minimum, np.where(found, places, lengths[owners(offsets)]), offsets)
    last = reduce_rows(np.maximum, places, offsets, -1)
    yield "first match", first
    yield "words after the last match", lengths - 1 - last
    yield "spread of matches", _share(np.maximum(last + 1 - first, 0), matches)
    yield "mean match position", _share(reduce_rows(np.add, (places + 1) * found, offsets), matches * lengths)
    yield "position of the last word", _share(np.append(places, -1)[offsets[1:] - 1] + 1, lengths) * (query.lengths > 0)


def _meaning(batch: Batch, vectors: Embedded) -> Measures:
    """How near in meaning each word of the query is to the main field, and how much of the query's meaning it holds."""
    offsets, lengths, missing = batch.pairs.query.offsets, batch.pairs.query.lengths, ~batch.alignments[0].found
    near, weight = (dot_runs(rows, vectors.words, offsets[:-1], offsets) for rows in (vectors.main, vectors.query))
    weight = np.maximum(weight, 0) ** 2
    total = reduce_rows(np.add, weight, offsets)
    yield "least cosine of a word", reduce_rows(np.minimum, near, offsets)
    yield "greatest cosine of a word", reduce_rows(np.maximum, near, offsets)
    yield "mean cosine of a word", _share(reduce_rows(np.add, near * weight, offsets), total)
    yield "cosine of the last word", np.append(near, 0)[offsets[1:] - 1] * (lengths > 0)
    yield "share of meaning missing", _share(reduce_rows(np.add, weight * missing, offsets), total)
    yield "distance of missing words", reduce_rows(np.add, weight * missing * (1 - near), offsets)


def measure(batch: Batch, names: Sequence[str], mean_lengths: Sequence[float]) -> Measures:
    """`names` are those of the query's column and then of the fields."""
    texts, words, query = [batch.query, *batch.fields], batch.words, batch.pairs.query
    couples = [(0, b) for b in range(1, len(texts))] + list(combinations(range(1, len(texts))[:_PAIRED_FIELDS], 2))
    for name, text in zip(names, texts, strict=True):
        yield f"{name}: words", text.tokens.lengths
        yield f"{name}: length", reduce_rows(np.add, words.lengths[text.tokens.ids], text.tokens.offsets)
        yield f"{name}: numbers", reduce_rows(np.add, words.is_number[text.tokens.ids], text.tokens.offsets)
    yield f"{names[0]}: rarest word", reduce_rows(np.maximum, words.idf[query.ids], query.offsets)
    yield from _ngram_overlap(batch, names, couples)
    for a, b in couples:
        yield f"{names[a]} and {names[b]}: word cosine", dot_rows(texts[a].tfidf, texts[b].tfidf)
        yield f"{names[a]} and {names[b]}: character cosine", dot_rows(texts[a].letters, texts[b].letters)
        yield f"{names[a]} and {names[b]}: SVD cosine", dot_rows(texts[a].svd, texts[b].svd)
    for name, field, alignment, mean in zip(names[1:], batch.pairs.fields, batch.alignments, mean_lengths, strict=True):
        for measures in (
            _coverage(query, words, alignment.found),
            _nearness(query, words, alignment.similarity),
            _placement(query, field, words, alignment, mean),
        ):
            yield from ((f"{names[0]} in {name}: {what}", values) for what, values in measures)
    main = batch.pairs.fields[0]
    for measures in (_coverage(main, words, batch.reverse.found), _nearness(main, words, batch.reverse.similarity)):
        yield from ((f"{names[1]} in {names[0]}: {what}", values) for what, values in measures)
    if len(texts) > 2:
        similarity = np.max([alignment.similarity for alignment in batch.alignments], axis=0)
        for measures in (_coverage(query, words, batch.anywhere), _nearness(query, words, similarity)):
            yield from ((f"{names[0]} in any field: {what}", values) for what, values in measures)
    if vectors := batch.embedded:
        yield f"{names[0]} and {names[1]}: embedding cosine", dot_rows(vectors.query, vectors.main)
        yield f"{names[0]} and {names[1]}: embedding cosine, as mended", dot_rows(vectors.corrected, vectors.main)
        for what, values in _meaning(batch, vectors):
            yield f"{names[0]} in {names[1]}, embedded: {what}", values
