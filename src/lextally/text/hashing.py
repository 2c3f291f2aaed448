"""Multiplicative hashing (Knuth, volume 3, section 6.4), for kernels and for NumPy arrays of uint64 alike.

Models store hashes that are made with `MULTIPLIER` and `mix`, so neither may ever change.

`find_slot` is the hash table for integer keys. Two tables probe in a way of their own: the vocabulary compares the
bytes of long words, and the tally is never cleared between rows.
"""

from typing import Any

import numpy as np

from lextally.runtime.kernels import inline

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # This is 2**64 divided by the golden ratio.


@inline
def mix(value: Any, shift: int = 32) -> Any:
    """Scramble a uint64. Multiplying only carries bits upwards, so the high bits are first folded into the low ones."""
    return (value ^ (value >> np.uint64(shift))) * MULTIPLIER


@inline
def hash32(key: Any) -> Any:
    """Hash an integer to 32 bits. The low bits of the result choose its first slot in a table."""
    return np.uint64(key) * MULTIPLIER >> np.uint64(32)


@inline
def power_of_two(least: int) -> int:
    """Round a number of slots up to a power of two."""
    size = 1
    while size < least:
        size *= 2
    return size


@inline
def find_slot(keys: np.ndarray, key: Any, size: int) -> np.int64:
    """Find the slot that holds `key`, or the empty one where it belongs, among the first `size` of `keys`.

    An empty slot holds 0, so no key may be 0. `size` is a power of two, and larger than the number of keys.
    """
    slot = np.int64(hash32(key)) & (size - 1)
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + 1) & (size - 1)
    return slot
