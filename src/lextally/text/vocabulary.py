"""Words as one block of bytes, and the exact hash index that numbers them."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from lextally.runtime.intrinsics import copy_bytes, load_eight, prefetch
from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.hashing import MULTIPLIER, mix

PADDING = 16  # Any buffer of words ends in this many spare bytes, because keys are loaded eight bytes at a time.

_INLINE = 12  # A word of up to this many bytes is its own key. A longer one is hashed, then compared in full.
_LONG = np.uint64(0xFFFFFFFF)  # This is never valid UTF-8, so no short word has it as the second half of its key.
_MASKS = np.array([[(1 << 8 * n) - 1 >> skip & 2**64 - 1 for n in range(_INLINE + 1)] for skip in (0, 64)], np.uint64)
_FEW_WORDS = 200
_BATCH = np.uint64(64)
_HALF = np.uint64(32)
_NOT_A_WORD = re.compile(r"<(?:/?s|url|email|hashtag|mention|identifier|number)>$|\W+$")


@inline
def _halves(text: np.ndarray, start: int, length: int) -> tuple[Any, Any]:
    size = np.uint64(length if length < _INLINE else _INLINE)
    return load_eight(text, start) & _MASKS[0, size], load_eight(text, start + 8) & _MASKS[1, size]


@inline
def _slot(low: Any, high: Any) -> Any:
    return mix((low + high * MULTIPLIER) * MULTIPLIER) >> _HALF


@bare_kernel
def number_words(
    slots: np.ndarray,
    data: np.ndarray,
    bounds: np.ndarray,
    count: int,
    room: int,
    text: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    ids: np.ndarray,
    first: int,
) -> tuple[int, int]:
    """Look up each span, adding new words until there are `room` of them. With no room, new words get -1.

    A slot is two integers: the word's first eight bytes, then its next four beside its id plus one.
    """
    mask = np.uint64(len(slots) - 2)
    one = np.uint64(1)
    last = np.uint64(len(ids))
    for i in range(np.uint64(first), last):
        if (i - np.uint64(first)) % _BATCH == 0:  # Fetching a batch of slots together overlaps their cache misses.
            for ahead in range(i, i + _BATCH if i + _BATCH < last else last):
                low, high = _halves(text, starts[ahead], ends[ahead] - starts[ahead])
                slot = _slot(low, high) & mask
                ids[ahead] = slot
                prefetch(slots, slot)
        start = starts[i]
        length = ends[i] - start
        low, high = _halves(text, start, length)
        slot = np.uint64(ids[i])
        if length > _INLINE:
            high = _LONG
            for at in range(start + 8, start + length, 8):
                low *= MULTIPLIER
                low ^= (low >> _HALF) ^ load_eight(text, at if at + 8 < ends[i] else ends[i] - 8)
            slot = _slot(low, high)
        while True:
            slot &= mask
            entry = slots[slot + one]
            word = np.int64(entry >> _HALF) - 1
            if slots[slot] == low and entry & _LONG == high and word >= 0:
                if high != _LONG:
                    break
                same = bounds[word + 1] - bounds[word] == length + 1
                at = 0
                while same and at < length:
                    at = at if at + 8 < length else length - 8
                    same = load_eight(data, bounds[word] + at) == load_eight(text, start + at)
                    at += 8
                if same:
                    break
            elif word < 0:
                if room == 0:
                    break
                end = bounds[count] + length
                if count == room or end + PADDING >= len(data):
                    return np.int64(i), count  # type: ignore[return-value]
                copy_bytes(text, start, length, data, end - length)
                data[end] = 0
                word = np.int64(count)
                count += 1
                bounds[count] = end + 1
                slots[slot] = low
                slots[slot + one] = high | (np.uint64(count) << _HALF)
                break
            slot += one + one
        ids[i] = word
    return len(ids), count


class WordIndex:
    """A hash table that numbers words in the order in which they first appear."""

    def __init__(self, room: int, size: int) -> None:
        self._room = 1 << room.bit_length()
        self._slots = np.zeros(4 * self._room, np.uint64)
        self._data = np.zeros(size + self._room + 2 * PADDING, np.uint8)
        self._bounds = np.zeros(self._room + 1, np.int64)
        self._count = 0

    def add(self, text: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        ids = np.empty(len(starts), np.int32)
        done = 0
        while True:
            done, self._count = number_words(
                self._slots, self._data, self._bounds, self._count, self._room, text, starts, ends, ids, done
            )
            if done == len(ids):
                return ids
            self._grow(int(ends[done] - starts[done]))

    def _grow(self, length: int) -> None:
        if self._count < self._room:
            self._data = np.resize(self._data, 2 * len(self._data) + length)
        else:
            larger = WordIndex(self._room, 4 * int(self._bounds[-1]))
            larger.add(*self.vocabulary().spans())
            self.__dict__ = larger.__dict__

    def find(self, text: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        ids = np.empty(len(starts), np.int32)
        number_words(self._slots, self._data, self._bounds, self._count, 0, text, starts, ends, ids, 0)
        return ids

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the first arguments of `number_words`."""
        return self._slots, self._data, self._bounds

    def vocabulary(self) -> "Vocabulary":
        return Vocabulary(self._data, self._bounds[: self._count + 1])


@bare_kernel
def _gather(data: np.ndarray, bounds: np.ndarray, ids: np.ndarray, out: np.ndarray) -> None:
    at = 0
    for word in ids:
        start, size = bounds[word], bounds[word + 1] - bounds[word]
        copy_bytes(data, start, size, out, at)
        at += size


@bare_kernel
def _break_ties(data: np.ndarray, bounds: np.ndarray, keys: np.ndarray, order: np.ndarray) -> None:
    """Shell-sort each run of words that share their first eight bytes."""
    start = 0
    for stop in range(1, len(order) + 1):
        if stop < len(order) and keys[stop] == keys[start]:
            continue
        gap = stop - start
        while gap > 1:
            gap = max(gap * 5 // 11, 1)
            for i in range(start + gap, stop):
                word = order[i]
                while i - gap >= start:
                    a, b = bounds[order[i - gap]] + 8, bounds[word] + 8
                    while data[a] == data[b] and data[a] != 0:
                        a, b = a + 1, b + 1
                    if data[a] <= data[b]:
                        break
                    order[i] = order[i - gap]
                    i -= gap
                order[i] = word
        start = stop


class Vocabulary:
    """Distinct words. Word `i` is the UTF-8 at `padded[bounds[i]:]`, ended by a NUL."""

    def __init__(self, padded: np.ndarray, bounds: np.ndarray) -> None:
        self.padded = padded
        self.bounds = bounds

    @classmethod
    def from_bytes(cls, data: np.ndarray) -> "Vocabulary":
        """Rebuild a vocabulary from its `.data`."""
        padded = np.concatenate([data, np.zeros(PADDING, np.uint8)])
        return cls(padded, np.concatenate([[0], np.flatnonzero(data == 0) + 1]))

    @classmethod
    def of(cls, words: Iterable[str]) -> "Vocabulary":
        return cls.from_bytes(np.frombuffer("\0".join([*words, ""]).encode(), np.uint8))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary.from_bytes, (self.data,)

    @property
    def data(self) -> np.ndarray:
        return self.padded[: self.bounds[-1]]

    @property
    def is_ascii(self) -> bool:
        return self.data.tobytes().isascii()

    @cached_property
    def words(self) -> list[str]:
        return self.data.tobytes().decode(errors="replace").split("\0")[:-1]

    @cached_property
    def is_word(self) -> np.ndarray:
        """Mark the words, as opposed to punctuation, symbols and marks such as <url>."""
        first = self.padded[self.bounds[:-1]]
        answer = ((first | 32) - np.uint8(ord("a")) < 26) | (first - np.uint8(ord("0")) < 10)
        doubtful = np.flatnonzero(~answer)
        answer[doubtful] = [word[:1].isalnum() or not _NOT_A_WORD.match(word) for word in self.take(doubtful).words]
        return answer

    def count_bytes(self, mask: np.ndarray) -> np.ndarray:
        """Count the bytes of each word that are marked in a mask of `data`."""
        return np.bincount(np.searchsorted(self.bounds[1:], np.flatnonzero(mask), side="right"), minlength=len(self))

    def spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.padded, self.bounds[:-1], self.bounds[1:] - 1

    @cached_property
    def index(self) -> WordIndex:
        index = WordIndex(len(self), len(self.data))
        index.add(*self.spans())
        return index

    def find(self, other: "Vocabulary") -> np.ndarray:
        """Give the id here of each word of `other`, or -1."""
        return self.index.find(*other.spans())

    def take(self, ids: np.ndarray) -> "Vocabulary":
        bounds = np.zeros(len(ids) + 1, np.int64)
        np.cumsum(self.bounds[1:][ids] - self.bounds[:-1][ids], out=bounds[1:])
        padded = np.zeros(bounds[-1] + PADDING, np.uint8)
        _gather(self.padded, self.bounds, ids.astype(np.int64, copy=False), padded)
        return Vocabulary(padded, bounds)

    def respell_unicode(self, spelling: Callable[[str], str]) -> "Vocabulary":
        """Respell the words, in order, by a function that leaves ASCII alone. Two may then be alike."""
        if self.is_ascii:
            return self
        if len(self) <= _FEW_WORDS:  # Picking out the non-ASCII words would take longer.
            return self._respell(spelling)
        ids = np.flatnonzero(self.count_bytes(self.data >= 0x80))
        taken = self.take(ids)
        if (added := taken._respell(spelling)) is taken:
            return self
        order = np.arange(len(self))
        order[ids] = len(self) + np.arange(len(ids))
        bounds = np.concatenate([self.bounds, self.bounds[-1] + added.bounds[1:]])
        return Vocabulary(np.concatenate([self.data, added.padded]), bounds).take(order)

    def _respell(self, spelling: Callable[[str], str]) -> "Vocabulary":
        old = self.data.tobytes().decode(errors="replace")
        if (new := spelling(old)) == old:
            return self
        if "\0\0" in f"\0{new}":  # A word of nothing but invisible characters keeps them.
            new = "".join(f"{word or before}\0" for word, before in zip(new.split("\0"), self.words, strict=False))
        return Vocabulary.from_bytes(np.frombuffer(new.encode(), np.uint8))

    def sorted(self) -> tuple["Vocabulary", np.ndarray]:
        """Give the words in alphabetical order, and the new id of each."""
        order = self.alphabetical_order()
        rank = np.empty(len(order), np.int32)
        rank[order] = np.arange(len(order), dtype=np.int32)
        return self.take(order), rank

    def alphabetical_order(self) -> np.ndarray:
        """Give the ids in the order of `sorted(words)`."""
        eights = np.ndarray(len(self.padded) - 7, "<u8", self.padded, strides=(1,))
        keys = (eights[self.bounds[:-1]] & _MASKS[0, np.minimum(np.diff(self.bounds), 8)]).byteswap()
        order = np.argsort(keys)
        _break_ties(self.padded, self.bounds, keys[order], order)
        return order
