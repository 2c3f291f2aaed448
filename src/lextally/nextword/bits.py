"""How numbers are read from a packed trie.

Kernels in other files inline these helpers, and their disk cache would miss an edit here. That is safe only because
this is the saved format, which never changes.
"""

from typing import Any

import numpy as np

from lextally.runtime.kernels import inline, load_eight


@inline
def field(data: np.ndarray, index: int, width: int) -> Any:
    """Number `index` in a row of numbers that take `width` bits each."""
    bit = index * width
    return np.int64(load_eight(data, bit >> 3)) >> (bit & 7) & (1 << width) - 1


@inline
def encode(value: int, precision: int) -> int:
    """A tiny float: an exponent, then `precision` bits. Values below `2 << precision` stand for themselves."""
    shift = 0
    while value >> shift >= 2 << precision:
        shift += 1
    return (shift << precision) + ((value + (1 << shift >> 1)) >> shift)


@inline
def decode(code: int, precision: int) -> int:
    shift = max((code >> precision) - 1, 0)
    return (code - (shift << precision)) << shift


@inline
def word_of(entries: np.ndarray, layout: tuple[int, ...], node: int) -> int:
    return field(entries, node, layout[0] + layout[1]) >> layout[1]


@inline
def count_of(entries: np.ndarray, layout: tuple[int, ...], node: int) -> int:
    return decode(field(entries, node, layout[0] + layout[1]) & (1 << layout[1]) - 1, layout[3])


@inline
def weight_of(entries: np.ndarray, layout: tuple[int, ...], discounts: np.ndarray, level: int, node: int) -> float:
    count = count_of(entries, layout, node)
    return count - discounts[np.uint64(level), np.uint64(min(count, 3))]


@inline
def rest_of(rests: np.ndarray, layout: tuple[int, ...], run: int) -> float:
    return decode(field(rests, run, layout[2]), layout[3]) / (1 << layout[3])


@inline
def seek(entries: np.ndarray, layout: tuple[int, ...], start: int, stop: int, word: int) -> int:
    """The first node of a run whose word is not below `word`."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (word_of(entries, layout, start + half - 1) < word)
        size -= half
    return start + (size > 0 and word_of(entries, layout, start) < word)


@inline
def find(entries: np.ndarray, layout: tuple[int, ...], start: int, stop: int, word: int) -> int:
    """The node of a run that holds `word`, or -1. The run at node 0 holds every word."""
    node = word if start == 0 else seek(entries, layout, start, stop, word)
    return node if node < stop and word_of(entries, layout, node) == word else -1
