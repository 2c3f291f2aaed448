"""Read numbers from a packed trie. This is the saved format, which never changes."""

from typing import NamedTuple

import numpy as np

from lextally.runtime.intrinsics import load_eight
from lextally.runtime.kernels import inline

# A count keeps this many bits. With 4, counts up to 32 are exact and others within 3%. With 24, no loss can be seen.
COARSE, FINE = 4, 24


class BitLayout(NamedTuple):
    """A trie's numbers take this many bits. A node is a word above a count, and a run has a back-off mass."""

    word_bits: int
    count_bits: int
    backoff_bits: int
    precision: int  # Counts and back-off masses are tiny floats with this many bits after the exponent.


@inline
def field(data: np.ndarray, index: int, width: int) -> int:
    """Read number `index` from a row of numbers that take `width` bits each."""
    bit = index * width
    return (np.int64(load_eight(data, bit >> 3)) >> (bit & 7)) & ((1 << width) - 1)  # type: ignore[return-value]


@inline
def encode(value: int, precision: int) -> int:
    """Round a value to a tiny float: an exponent, then `precision` bits. Values below `2 << precision` are exact."""
    shift = 0
    while value >> shift >= 2 << precision:
        shift += 1
    return (shift << precision) + ((value + (1 << shift >> 1)) >> shift)


@inline
def decode(code: int, precision: int) -> int:
    shift = max((code >> precision) - 1, 0)
    return (code - (shift << precision)) << shift


@inline
def word_of(entries: np.ndarray, layout: BitLayout, node: int) -> int:
    return field(entries, node, layout.word_bits + layout.count_bits) >> layout.count_bits


@inline
def count_of(entries: np.ndarray, layout: BitLayout, node: int) -> int:
    entry = field(entries, node, layout.word_bits + layout.count_bits)
    return decode(entry & ((1 << layout.count_bits) - 1), layout.precision)


@inline
def weight_of(entries: np.ndarray, layout: BitLayout, discounts: np.ndarray, level: int, node: int) -> float:
    count = count_of(entries, layout, node)
    return count - discounts[np.uint64(level), np.uint64(min(count, 3))]


@inline
def backoff_of(backoffs: np.ndarray, layout: BitLayout, run: int) -> float:
    return decode(field(backoffs, run, layout.backoff_bits), layout.precision) / (1 << layout.precision)


@inline
def seek(entries: np.ndarray, layout: BitLayout, start: int, stop: int, word: int) -> int:
    """Find the first node of a run whose word is not below `word`."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half if word_of(entries, layout, start + half - 1) < word else 0
        size -= half
    return start + 1 if size > 0 and word_of(entries, layout, start) < word else start


@inline
def find(entries: np.ndarray, layout: BitLayout, start: int, stop: int, word: int) -> int:
    """Find the node of a run that holds `word`, or -1. The run at node 0 holds every word."""
    node = word if start == 0 else seek(entries, layout, start, stop, word)
    return node if node < stop and word_of(entries, layout, node) == word else -1
