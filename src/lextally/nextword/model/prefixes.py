"""Find the words that start with a prefix, or with one a typo away, as ranges of an alphabetical vocabulary.

A typo is one edit of the Damerau-Levenshtein distance: a letter left out, added or changed, or two letters swapped.
"""

# Kernels cast integers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="arg-type, assignment"

from typing import NamedTuple

import numpy as np

from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.vocabulary import Vocabulary

Range = tuple[int, int]

_LIKELY, _UNLIKELY = range(2)


class Typos(NamedTuple):
    """These words may have been meant. Ranges are rows of (first, stop), and may overlap."""

    likely: np.ndarray  # A letter was left out or typed twice, or two were swapped. Each can happen in only one way.
    unlikely: np.ndarray  # A letter was added or changed, which might as well have been any other letter.


@inline
def _byte(data: np.ndarray, bounds: np.ndarray, word: int, depth: int) -> int:
    """Read one byte of a word. Past its end, that is the NUL."""
    return data[min(bounds[word] + depth, bounds[word + 1] - 1)]


@inline
def _first_from(data: np.ndarray, bounds: np.ndarray, low: int, high: int, depth: int, byte: int) -> int:
    """Find the first of these words whose byte at `depth` is not below `byte`."""
    if low >= high or _byte(data, bounds, low, depth) >= byte:
        return low
    while low < high:
        middle = (low + high) >> 1
        if _byte(data, bounds, middle, depth) < byte:
            low = middle + 1
        else:
            high = middle
    return low


@bare_kernel
def _narrow(data: np.ndarray, bounds: np.ndarray, low: int, high: int, depth: int, more: np.ndarray) -> Range:
    """Narrow a range of words that share their first `depth` bytes to those that go on with `more`."""
    for at in range(len(more)):
        low = _first_from(data, bounds, low, high, depth + at, more[at])
        high = _first_from(data, bounds, low, high, depth + at, more[at] + 1)
    return low, high


@inline
def _width(first_byte: int) -> int:
    """Give the number of bytes in a UTF-8 character."""
    return 1 if first_byte < 0xC0 else 2 if first_byte < 0xE0 else 3 if first_byte < 0xF0 else 4


@inline
def _add(found: Range, kind: int, out: np.ndarray, counts: np.ndarray) -> None:
    if found[0] < found[1]:
        if counts[kind] < out.shape[1]:
            out[kind, counts[kind], 0], out[kind, counts[kind], 1] = found
        counts[kind] += 1


@bare_kernel
def _typos(
    data: np.ndarray, bounds: np.ndarray, typed: np.ndarray, sure: int, out: np.ndarray, counts: np.ndarray
) -> None:
    """Write the ranges of each kind, and count them even if `out` has no room. The first `sure` bytes are right."""
    low, high = _narrow(data, bounds, np.int64(0), len(bounds) - 1, np.int64(0), typed[:sure])
    at = sure
    while at < len(typed) and low < high:  # The words from `low` to `high` start with what was typed before `at`.
        after = at + _width(typed[at])
        last = after >= len(typed)
        # This letter is one too many. If it is the last, that covers any change to it as well.
        doubled = at > 0 and after == at + 1 and typed[at] == typed[at - 1]
        found = _narrow(data, bounds, low, high, at, typed[after:])
        _add(found, _LIKELY if doubled else _UNLIKELY, out, counts)
        if not last:  # This letter is swapped with the next.
            beyond = after + _width(typed[after])
            left, right = _narrow(data, bounds, low, high, at, typed[after:beyond])
            left, right = _narrow(data, bounds, left, right, at + beyond - after, typed[at:after])
            _add(_narrow(data, bounds, left, right, beyond, typed[beyond:]), _LIKELY, out, counts)
        word = low
        while word < high:  # Each letter that occurs here may have been left out, or mistyped.
            place = min(bounds[word] + at, bounds[word + 1] - 1)
            letter = data[place : place + _width(data[place])]
            if len(letter) > 2 and len(letter) > after - at:
                break  # The rest are symbols and other scripts, of which there may be thousands.
            left, right = _narrow(data, bounds, word, high, at, letter)
            if letter[0]:
                _add(_narrow(data, bounds, left, right, at + len(letter), typed[at:]), _LIKELY, out, counts)
                if not last:
                    found = _narrow(data, bounds, left, right, at + len(letter), typed[after:])
                    _add(found, _UNLIKELY, out, counts)
            word = max(right, word + 1)
        low, high = _narrow(data, bounds, low, high, at, typed[at:after])
        at = after


def _bytes(text: str) -> np.ndarray:
    return np.frombuffer(bytearray(text.encode()), np.uint8)


def starting_with(vocabulary: Vocabulary, prefix: str) -> list[Range]:
    low, high = _narrow(vocabulary.padded, vocabulary.bounds, 0, len(vocabulary), 0, _bytes(prefix))
    return [(low, high)] if low < high else []


def one_typo_from(vocabulary: Vocabulary, typed: str, sure: str = "") -> Typos:
    """Find the words that start one typo away from `typed`. The start of it that is `sure` has no typo."""
    room = 96
    while True:
        out, counts = np.empty((2, room, 2), np.int64), np.zeros(2, np.int64)
        _typos(vocabulary.padded, vocabulary.bounds, _bytes(typed), len(sure.encode()), out, counts)
        likely, unlikely = counts.tolist()
        if max(likely, unlikely) <= room:
            return Typos(out[_LIKELY, :likely], out[_UNLIKELY, :unlikely])
        room = max(likely, unlikely)
