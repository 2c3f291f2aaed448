"""Near copies: texts whose sets of shingles (runs of words) mostly agree.

MinHash with banding (Broder, 1997) proposes pairs, and their exact Jaccard similarity decides. A text meets only a few
others in each bucket, so the work is linear however many texts look alike.

One search serves two needs. `near_duplicates` is strict, since a report shows its groups as facts. `find_copies` is
generous, since a copy that it misses inflates a held-out score: it ignores numbers, and weighs each shingle by its IDF
so that a shared signature joins no two different texts. A greeting with a name can outweigh a short text, so it asks
less of two texts whose weightiest clause is the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.counts.hashes import row_hashes, word_hashes
from lextally.learn.matrix import row_spans
from lextally.runtime.kernels import bare_kernel, inline
from lextally.runtime.notices import notice
from lextally.runtime.threads import map_threads
from lextally.text.hashing import MULTIPLIER, find_slot, power_of_two
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Search:
    words: int  # A shingle has this many words.
    similarity: float  # Two texts that are at least this similar are near copies.
    bands: int
    per_band: int
    clause_similarity: float | None = None  # This lower bar applies where the weightiest clause is the same.


STRICT = Search(words=3, similarity=0.7, bands=24, per_band=4)  # A pair at 0.7 shares a bucket 99.86% of the time.
# A pair at 0.8 shares a bucket 99.7% of the time.
GENEROUS = Search(words=2, similarity=0.7, bands=8, per_band=3, clause_similarity=0.15)

_NEIGHBOURS = 4  # A text is compared with this many texts before it in its bucket.
_CLAUSE_WORDS = 6
_LEAST_IDF = 0.02
# A group of near copies is a template if it has this many different texts, and either share below.
_TEMPLATE_TEXTS, _TEMPLATE_SHARE, _TEMPLATE_SHARE_OF_STRATUM = 10, 0.05, 0.5
_HALF = np.uint64(32)


@dataclass(frozen=True, eq=False)
class Copies:
    """`keys` has a uint64 hash for each row, which its copies and near copies share. Splits keep such rows together."""

    keys: np.ndarray
    templated_rows: int  # These rows are in groups too large to hold out whole, where only exact copies share a key.

    def warn_of_templates(self) -> None:
        warn_of_templates(self.templated_rows, len(self.keys))


def warn_of_templates(templated_rows: int, rows: int) -> None:
    if templated_rows > rows / 10:
        notice(
            f"{templated_rows:,} of {rows:,} rows are variations of a few templates. The score is for new texts from "
            "those templates, and says little about texts that are worded otherwise."
        )


def find_copies(fields: Sequence[Tokens], strata: np.ndarray | None = None, hashes: np.ndarray | None = None) -> Copies:
    """Find the rows that differ only in a number, a prefix, a greeting, a signature or the like.

    `fields` are the tokens of each text column, and `strata` each row's class number. A caller that has their
    `row_hashes` may pass them.
    """
    distinct, firsts, text_of_row = _distinct_texts(row_hashes(fields) if hashes is None else hashes)
    tokens = Tokens.joined(fields)
    groups = _link(tokens, firsts, _idf_without_numbers(tokens), GENEROUS)
    templated = _in_template(groups, None if strata is None else strata[firsts])
    keys = np.where(templated, distinct, distinct[groups])
    return Copies(keys[text_of_row], int(templated[text_of_row].sum()))


def clause_keys(fields: Sequence[Tokens], hashes: np.ndarray) -> np.ndarray:
    """Hash each row by the longest six consecutive words of its longest clause. A row with none keeps its own hash.

    Most near copies share it. Unlike `find_copies`, it looks at no other row, so it serves rows that come in chunks.
    """
    tokens = Tokens.joined(fields)
    vocabulary, keys = tokens.vocabulary, hashes.copy()
    words = word_hashes(vocabulary)
    # A little of a word's hash is added to its length to break ties. Punctuation and numbers get 0, and end a clause.
    lengths = 1000 * np.diff(vocabulary.bounds).astype(np.int64) + (words % 100).astype(np.int64)
    lengths[~vocabulary.is_word | (_digits(vocabulary) > 0)] = 0
    map_threads(
        lambda rows: _clause_keys(tokens.ids, tokens.offsets[rows.start :], words, lengths, keys[rows]),
        row_spans(tokens.offsets, 200_000),
    )
    return keys


@inline
def _of_token(values: np.ndarray, ids: np.ndarray, position: int) -> Any:
    """Look up `values[ids[position]]` with unsigned indices, which spare the checks for negative ones."""
    return values[np.uint32(ids[np.uint64(position)])]


@bare_kernel
def _clause_keys(
    ids: np.ndarray, offsets: np.ndarray, words: np.ndarray, lengths: np.ndarray, keys: np.ndarray
) -> None:
    for row in range(len(keys)):
        start = stop = opening = offsets[row]
        longest = length = 0
        for position in range(offsets[row], offsets[row + 1]):
            added = _of_token(lengths, ids, position)
            length = length + added if added else 0
            opening = opening if added else position + 1
            if length > longest:
                start, stop, longest = opening, position + 1, length
        end, longest, length = start, 0, 0
        for position in range(start, stop):
            length += _of_token(lengths, ids, position)
            if position - _CLAUSE_WORDS >= start:
                length -= _of_token(lengths, ids, position - _CLAUSE_WORDS)
            if length > longest:
                end, longest = position + 1, length
        if longest:
            key = np.uint64(0)
            for position in range(max(end - _CLAUSE_WORDS, start), end):
                key = ((key ^ (key >> _HALF)) + _of_token(words, ids, position)) * MULTIPLIER
            keys[row] = key ^ (key >> _HALF)


def near_duplicates(tokens: Tokens) -> np.ndarray:
    """Give each row the number of one row of its group, which equal words or similar trigrams link together."""
    _, firsts, text_of_row = _distinct_texts(row_hashes([tokens]))
    groups = _link(tokens, firsts, np.ones(len(tokens.vocabulary), np.float32), STRICT)
    return firsts[groups][text_of_row]


def _distinct_texts(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the different hashes, the first row with each, and each row's place among them."""
    distinct, text_of_row = np.unique(hashes, return_inverse=True)  # `return_index` would take a far slower sort.
    firsts = np.full(len(distinct), len(hashes))
    np.minimum.at(firsts, text_of_row, np.arange(len(hashes)))
    return distinct, firsts, text_of_row


def _idf_without_numbers(tokens: Tokens) -> np.ndarray:
    """Weigh each word by its IDF. Punctuation, numbers, and codes with digits that occur once all weigh 0."""
    vocabulary = tokens.vocabulary
    counts = tokens.counts()
    digits, size = _digits(vocabulary), np.diff(vocabulary.bounds) - 1
    ignored = ~vocabulary.is_word | (digits == size) | ((digits > 0) & (counts == 1))
    idf = np.maximum(np.log((len(tokens) + 1) / np.maximum(counts, 1)), _LEAST_IDF)
    return np.where(ignored, 0, idf).astype(np.float32)


def _digits(vocabulary: Vocabulary) -> np.ndarray:
    """Count the ASCII digits of each word."""
    return vocabulary.count_bytes((vocabulary.data >= ord("0")) & (vocabulary.data <= ord("9")))


def _in_template(groups: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    """Mark the texts whose group is too large a part of the data, or of a class, to be held out whole."""
    sizes = np.bincount(groups)[groups]
    large = sizes > _TEMPLATE_SHARE * len(groups)
    if strata is not None and sizes.max(initial=0) >= _TEMPLATE_TEXTS:
        stratum = np.unique(strata, return_inverse=True)[1][groups]
        large |= sizes > _TEMPLATE_SHARE_OF_STRATUM * np.bincount(stratum)[stratum]
    return large & (sizes >= _TEMPLATE_TEXTS)


def _link(tokens: Tokens, rows: np.ndarray, word_weights: np.ndarray, search: Search) -> np.ndarray:
    """Group these rows by near copies, and give each the position in `rows` of its group's first."""
    words = word_hashes(tokens.vocabulary)  # Ids would not do: they depend on how the text was split among threads.
    starts, stops = tokens.offsets[rows], tokens.offsets[rows + 1]
    shingles, weights = np.empty(len(tokens.ids), np.uint32), np.empty(len(tokens.ids), np.float32)
    factors = np.random.default_rng(0).integers(0, 2**32, search.bands * search.per_band, np.uint32) | np.uint32(1)
    buckets = np.empty((search.bands, len(rows)), np.uint32)
    clauses = np.empty(len(rows), np.uint32)
    in_order = np.argsort(rows)  # Reading the tokens from first to last is kinder to the cache.

    def sign(span: slice) -> None:
        texts, least = in_order[span], np.empty(len(factors), np.float32)
        _shingle(tokens.ids, texts, starts, stops, words, word_weights, search.words == 3, shingles, weights, clauses)
        _sign(shingles, weights, texts, starts, stops, factors, least, buckets)

    map_threads(sign, row_spans(np.append(0, np.cumsum((stops - starts)[in_order])), 100_000))
    parents, texts = np.arange(len(rows)), np.flatnonzero(stops > starts)
    table = np.zeros((2, power_of_two(8 * int((stops - starts).max(initial=0)))), np.int64)
    passes = [(band, search.similarity) for band in buckets]
    if search.clause_similarity is not None:
        passes.append((clauses, search.clause_similarity))
    for band, similarity in passes:
        keys = band[texts].astype(np.int64) << 31 | texts
        keys.sort()
        _join(keys, shingles, weights, starts, stops, similarity, table, parents)
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return parents


@bare_kernel
def _shingle(
    ids: np.ndarray,
    texts: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    words: np.ndarray,
    word_weights: np.ndarray,
    trigrams: bool,
    shingles: np.ndarray,
    weights: np.ndarray,
    clauses: np.ndarray,
) -> None:
    """Write each text's shingles from its start on, and move its stop to their end. Words of no weight are skipped.

    A bigram weighs as its commoner word. The first word is a bigram with the text's start, so that one word has one.
    `clauses` gets a hash of each text's weightiest run of words between skipped ones.
    """
    for text in texts:
        at, seen = starts[text], 0
        second_last = last = clause = weightiest = np.uint64(0)
        clause_weight = heaviest = np.float32(0)
        last_weight = np.float32(np.inf)
        for position in range(starts[text], stops[text]):
            word, weight = _of_token(words, ids, position), _of_token(word_weights, ids, position)
            if weight == 0:
                clause, clause_weight = np.uint64(0), np.float32(0)
                continue
            clause, clause_weight = (clause + word) * MULTIPLIER, clause_weight + weight
            if clause_weight > heaviest:
                weightiest, heaviest = clause, clause_weight
            seen += 1
            if seen >= 3 or not trigrams:
                shingles[np.uint64(at)] = (
                    ((second_last * MULTIPLIER + last) * MULTIPLIER + word) * MULTIPLIER
                ) >> _HALF
                weights[np.uint64(at)] = min(weight, last_weight)
                at += 1
            if trigrams:
                second_last = last
            last, last_weight = word, weight
        stops[text], clauses[text] = at, weightiest >> _HALF


@bare_kernel
def _sign(
    shingles: np.ndarray,
    weights: np.ndarray,
    texts: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    factors: np.ndarray,
    least: np.ndarray,
    buckets: np.ndarray,
) -> None:
    """Compute each text's bucket in each band.

    A hash is divided by its weight, so a heavy shingle is more often the least.
    """
    per_band = len(least) // len(buckets)
    for text in texts:
        for i in range(len(least)):
            least[i] = np.inf
        for position in range(np.uint64(starts[text]), np.uint64(stops[text])):
            shingle, scale = shingles[position], np.float32(1) / weights[position]
            for i in range(len(least)):
                value = np.float32(np.int32(np.uint32(shingle * factors[i]) >> np.uint32(1))) * scale
                least[i] = value if value < least[i] else least[i]
        for band in range(len(buckets)):
            state = np.uint64(0)
            for i in range(band * per_band, (band + 1) * per_band):
                state = (state ^ (state >> _HALF) ^ np.uint64(min(least[i], 1e18))) * MULTIPLIER
            buckets[band, text] = state >> _HALF


@inline
def _root(parents: np.ndarray, text: int) -> int:
    while parents[text] != text:
        parents[text] = parents[parents[text]]
        text = parents[text]
    return text


@inline
def _jaccard(
    shingles: np.ndarray, weights: np.ndarray, starts: np.ndarray, stops: np.ndarray, a: int, b: int, table: np.ndarray
) -> float:
    """Divide the weight of the shingles that both texts have by the weight of those that either has.

    `table` is scratch space for a hash table: a row for the shingles, and one for the last text that had each.
    """
    keys, owners = table[0], table[1]
    size = power_of_two(4 * (stops[a] - starts[a] + stops[b] - starts[b]))
    for place in range(size):
        keys[place] = 0
    both = either = 0.0
    for text in (a, b):
        for position in range(np.uint64(starts[text]), np.uint64(stops[text])):
            key = np.int64(shingles[position]) + 1
            slot = find_slot(keys, key, size)
            if not keys[slot]:
                either += weights[position]
            elif owners[slot] != text:
                both += weights[position]
            keys[slot], owners[slot] = key, text
    return both / either


@bare_kernel
def _join(
    keys: np.ndarray,
    shingles: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    similarity: float,
    table: np.ndarray,
    parents: np.ndarray,
) -> None:
    """Link each text to those just before it in its bucket that are similar. A key is a bucket, then a text."""
    for i in range(1, len(keys)):
        for j in range(i - 1, max(i - _NEIGHBOURS, 0) - 1, -1):
            if keys[j] >> 31 != keys[i] >> 31:
                break
            a, b = keys[i] & 0x7FFFFFFF, keys[j] & 0x7FFFFFFF
            first, second = _root(parents, a), _root(parents, b)
            if first != second and _jaccard(shingles, weights, starts, stops, a, b, table) >= similarity - 1e-9:
                parents[max(first, second)] = min(first, second)
