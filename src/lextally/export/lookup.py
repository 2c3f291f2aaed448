"""Finding keys in a graph, by a minimal perfect hash (Belazzougui, Botelho and Dietzfelbinger, 2009).

The keys are shared among buckets, and each bucket has a number that sends its keys to slots of their own. So a table is
two plain arrays of six bytes a key in all, and a runtime has nothing to build when it loads the file.
"""

from typing import Any

import numpy as np

from lextally.export.graph import Value, where
from lextally.text.hashing import MULTIPLIER

_KEYS_IN_A_BUCKET = 2
_NUMBERS = 1 << 31
_SCRAMBLER = MULTIPLIER.astype(np.int64)  # Keys that differ in a few bits alone could not reach every pair of slots.


class HashTable:
    """Gives each of some distinct int64 keys a slot. A key that it lacks is taken for one of them once in 2**32."""

    def __init__(self, keys: np.ndarray) -> None:
        if len(np.unique(keys)) < len(keys):
            raise ValueError("The keys of a hash table must differ.")
        self.size = len(keys) | 1  # An odd size lets every bit of a key count.
        self._keys = keys = keys.astype(np.int64) * _SCRAMBLER
        self._numbers = np.zeros(len(keys) // _KEYS_IN_A_BUCKET | 1, np.int64)
        buckets = keys % len(self._numbers)
        by_bucket = np.argsort(buckets, kind="stable")
        sizes = np.bincount(buckets)[buckets[by_bucket]]
        free, random = np.ones(self.size, bool), np.random.default_rng(0)
        for size in np.unique(sizes[sizes > 1])[::-1]:  # The largest buckets choose while most slots are free.
            waiting = by_bucket[sizes == size].reshape(-1, size)
            while len(waiting):
                numbers = random.integers(_NUMBERS, size=len(waiting))
                slots = (keys[waiting] ^ numbers[:, None]) % self.size
                fits = free[slots].all(axis=1)
                _, which, claims = np.unique(slots[fits].ravel(), return_inverse=True, return_counts=True)
                fits[fits] = (claims[which] == 1).reshape(-1, size).all(axis=1)
                self._numbers[buckets[waiting[fits, 0]]], free[slots[fits]] = numbers[fits], False
                waiting = waiting[~fits]
        # A lone key can be sent straight to any free slot.
        lone = by_bucket[sizes == 1]
        low = keys[lone] % _NUMBERS
        wanted = np.flatnonzero(free)[: len(lone)] - (keys[lone] - low) % self.size
        self._numbers[buckets[lone]] = low ^ (wanted % self.size)
        self.slots = (keys ^ self._numbers[buckets]) % self.size

    def arrange(self, values: np.ndarray, default: Any = 0) -> np.ndarray:
        """Put each key's value in its slot. A last slot, for every other key, has the default."""
        arranged = np.empty((self.size + 1, *values.shape[1:]), values.dtype)
        arranged[:] = default
        arranged[self.slots] = values
        return arranged

    def find(self, keys: Value) -> Value:
        """Find the slot of each key, in an array of any shape."""
        constant, keys = keys.graph.constant, keys * _SCRAMBLER
        slots = (keys ^ constant(self._numbers)[keys % len(self._numbers)]) % self.size
        found = constant(self.arrange(self._keys.astype(np.int32)))[slots] == keys.astype(np.int32)
        return where(found, slots, self.size)


def lookup(keys: np.ndarray, values: np.ndarray, default: Any, sought: Value) -> Value:
    """Give the value of each sought key, or the default."""
    table = HashTable(keys)
    return sought.graph.constant(table.arrange(values, default))[table.find(sought)]


def is_in(sought: Value, keys: np.ndarray) -> Value:
    return lookup(keys, np.ones(len(keys), bool), False, sought)
