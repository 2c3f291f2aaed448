"""The words and n-grams that two documents share, for many pairs of documents at once."""

from typing import NamedTuple

import numpy as np

from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.hashing import find_slot, mix, power_of_two
from lextally.text.tokens import Tokens

_EMPTY, _IN_FIRST, _IN_SECOND, _IN_BOTH = range(4)


class Overlap(NamedTuple):
    """Counts of n-grams, with a value for each pair."""

    first: np.ndarray
    second: np.ndarray
    first_distinct: np.ndarray
    second_distinct: np.ndarray
    first_found: np.ndarray  # This counts the first document's n-grams that the second has, repeats included.
    second_found: np.ndarray
    shared: np.ndarray  # This counts each shared n-gram once.

    @property
    def union(self) -> np.ndarray:
        return self.first_distinct + self.second_distinct - self.shared


@inline
def _slot(ids: np.ndarray, start: int, order: int, size: int, keys: np.ndarray) -> np.int64:
    """Enter the n-gram at `start` in a table of 64-bit hashes, and return its slot."""
    key = np.uint64(0)
    for position in range(start, start + order):
        key = mix(key + np.uint64(ids[position] + 1))
    slot = find_slot(keys, key, size)
    keys[slot] = key
    return slot


@bare_kernel
def _count(
    ids: np.ndarray,
    offsets: np.ndarray,
    firsts: np.ndarray,
    seconds: np.ndarray,
    orders: np.ndarray,
    keys: np.ndarray,
    states: np.ndarray,
    out: np.ndarray,
) -> None:
    for pair in range(len(firsts)):
        order = orders[pair]
        first = range(offsets[firsts[pair]], offsets[firsts[pair] + 1] - order + 1)
        second = range(offsets[seconds[pair]], offsets[seconds[pair] + 1] - order + 1)
        # Short documents keep to a corner of the table, which is quick to clear.
        size = power_of_two(2 * (len(first) + len(second)))
        for place in range(size):
            keys[place], states[place] = 0, _EMPTY
        first_distinct = second_distinct = first_found = second_found = shared = 0
        for start in first:
            slot = _slot(ids, start, order, size, keys)
            first_distinct += states[slot] == _EMPTY
            states[slot] = _IN_FIRST
        for start in second:
            slot = _slot(ids, start, order, size, keys)
            second_distinct += states[slot] < _IN_SECOND
            shared += states[slot] == _IN_FIRST
            states[slot] |= _IN_SECOND
            second_found += states[slot] == _IN_BOTH
        for start in first:
            first_found += states[_slot(ids, start, order, size, keys)] == _IN_BOTH
        counts = len(first), len(second), first_distinct, second_distinct, first_found, second_found, shared
        for field in range(len(counts)):
            out[field, pair] = counts[field]


def count_overlap(tokens: Tokens, firsts: np.ndarray, seconds: np.ndarray, order: int | np.ndarray = 1) -> Overlap:
    """Compare the n-grams of `order` words in each document of `firsts` with those in its partner in `seconds`.

    The three broadcast against one another, and the counts have the shape of the result.
    """
    shape = np.broadcast(firsts, seconds, order).shape
    pairs, out = np.empty((3, *shape), np.int64), np.empty((len(Overlap._fields), *shape), np.int32)
    pairs[0], pairs[1], pairs[2] = firsts, seconds, order
    size = 8 * int(tokens.lengths.max(initial=1)) + 2
    keys, states = np.empty(size, np.uint64), np.empty(size, np.uint8)
    firsts, seconds, orders = pairs.reshape(3, -1)
    _count(tokens.ids, tokens.offsets, firsts, seconds, orders, keys, states, out.reshape(len(out), -1))
    return Overlap(*out)
