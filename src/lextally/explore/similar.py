"""Near copies: texts whose sets of word trigrams mostly agree.

MinHash proposes pairs and the exact Jaccard similarity decides. A text meets only a few others in each bucket, so the
work is linear however many texts look alike.
"""

import numpy as np

from lextally.learn.folds import row_hashes
from lextally.runtime.kernels import bare_kernel, inline
from lextally.runtime.threads import map_threads, spans
from lextally.text.tokens import Tokens

SIMILARITY = 0.7
_BANDS, _PER_BAND = 24, 4  # A pair at 0.8 shares a bucket 999,997 times in a million, and one at 0.7 998,600 times.
_NEIGHBOURS = 4
_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_FACTORS = np.random.default_rng(0).integers(0, 2**32, _BANDS * _PER_BAND, np.uint32) | np.uint32(1)


@bare_kernel
def _shingle(ids: np.ndarray, offsets: np.ndarray, words: np.ndarray, out: np.ndarray) -> None:
    """A key for each trigram: its row, then its hash."""
    at = 0
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1] - 2):
            state = np.uint64(0)
            for word in range(position, position + 3):
                state = (state ^ state >> _HALF ^ words[ids[word]]) * _MIX
            out[at] = row << 32 | np.int64(state >> _HALF)
            at += 1


@bare_kernel
def _sign(shingles: np.ndarray, bounds: np.ndarray, factors: np.ndarray, least: np.ndarray, bands: np.ndarray) -> None:
    for row in range(len(bands)):
        for i in range(len(least)):
            least[i] = 0xFFFFFFFF
        for position in range(bounds[row], bounds[row + 1]):
            shingle = shingles[position]
            for i in range(len(least)):
                least[i] = min(least[i], np.uint32(shingle * factors[i]))
        for band in range(_BANDS):
            state = np.uint64(0)
            for i in range(band * _PER_BAND, (band + 1) * _PER_BAND):
                state = (state ^ state >> _HALF ^ np.uint64(least[i])) * _MIX
            bands[row, band] = state >> _HALF


@inline
def _root(parents: np.ndarray, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@inline
def _alike(shingles: np.ndarray, a: int, a_end: int, b: int, b_end: int) -> bool:
    sizes, shared = a_end - a + b_end - b, 0
    needed = sizes * SIMILARITY / (1 + SIMILARITY) - 1e-9
    while a < a_end and b < b_end and shared + min(a_end - a, b_end - b) >= needed:
        left, right = shingles[a], shingles[b]
        shared += left == right
        a += left <= right
        b += right <= left
    return shared >= needed


@bare_kernel
def _join(keys: np.ndarray, shingles: np.ndarray, bounds: np.ndarray, parents: np.ndarray) -> None:
    """Link each row to those just before it in its bucket that are alike. A key is a bucket, then a row."""
    for i in range(1, len(keys)):
        for j in range(i - 1, max(i - _NEIGHBOURS, 0) - 1, -1):
            if keys[j] >> 31 != keys[i] >> 31:
                break
            a, b = keys[i] & 0x7FFFFFFF, keys[j] & 0x7FFFFFFF
            first, second = _root(parents, a), _root(parents, b)
            if first != second and _alike(shingles, bounds[a], bounds[a + 1], bounds[b], bounds[b + 1]):
                parents[max(first, second)] = min(first, second)


def similar_rows(tokens: Tokens) -> np.ndarray:
    """For each row, one row of its family: those linked to it by equal words or by similar trigrams."""
    _, firsts, kinds = np.unique(row_hashes([tokens]), return_index=True, return_inverse=True)
    shingles, bounds = _trigram_sets(tokens.take(firsts))
    bands = np.empty((len(firsts), _BANDS), np.uint32)
    map_threads(
        lambda rows: _sign(shingles, bounds[rows.start :], _FACTORS, _FACTORS.copy(), bands[rows]),
        spans(len(bands), 20_000),
    )
    parents, long_enough = np.arange(len(firsts)), np.flatnonzero(np.diff(bounds))
    for band in range(_BANDS):
        keys = bands[long_enough, band].astype(np.int64) << 31 | long_enough
        keys.sort()
        _join(keys, shingles, bounds, parents)
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return firsts[parents][kinds]


def _trigram_sets(tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """Each row's distinct trigram hashes in rising order, and where each row's begin."""
    size = len(tokens.vocabulary)
    # Hashes of the spellings, since ids depend on how the text was split among threads.
    words = row_hashes([Tokens(np.arange(size, dtype=np.int32), np.arange(size + 1), tokens.vocabulary)])
    keys = np.empty(np.maximum(tokens.lengths - 2, 0).sum(), np.int64)
    _shingle(tokens.ids, tokens.offsets, words, keys)
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
    return keys.astype(np.uint32), np.searchsorted(keys, np.arange(len(tokens) + 1) << 32)
