"""The words that start with a prefix, or with one a typo away from it, as ranges of an alphabetical vocabulary."""

# Kernels cast integers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="arg-type, assignment"

import numpy as np

from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.vocabulary import Vocabulary

Range = tuple[int, int]


@bare_kernel
def _narrow(data: np.ndarray, bounds: np.ndarray, low: int, high: int, depth: int, more: np.ndarray) -> Range:
    """Of some words that share their first `depth` bytes, those that go on with `more`."""
    for at in range(len(more)):
        if low >= high:
            break
        for upper in range(2):
            left, right = low, high
            while left < right:
                middle = (left + right) >> 1
                if data[min(bounds[middle] + depth + at, bounds[middle + 1] - 1)] < more[at] + upper:
                    left = middle + 1
                else:
                    right = middle
            low, high = (low, left) if upper else (left, high)
    return low, high


@inline
def _width(first_byte: int) -> int:
    return 1 + (first_byte >= 0xC0) + (first_byte >= 0xE0) + (first_byte >= 0xF0)


@inline
def _add(found: Range, out: np.ndarray, count: int) -> int:
    if count < len(out):
        out[count, 0], out[count, 1] = found
    return count + (found[0] < found[1])


@bare_kernel
def _typos(data: np.ndarray, bounds: np.ndarray, typed: np.ndarray, out: np.ndarray) -> int:
    """Gives the number of ranges, even if `out` has no room for them all."""
    low, high, at, count = np.int64(0), len(bounds) - 1, np.int64(0), 0
    while at < len(typed) and low < high:
        after = at + _width(typed[at])
        count = _add(_narrow(data, bounds, low, high, at, typed[after:]), out, count)  # This letter is one too many.
        if after >= len(typed):
            break  # That covers every other change to the last letter.
        beyond = after + _width(typed[after])
        left, right = _narrow(data, bounds, low, high, at, typed[after:beyond])  # It is swapped with the next.
        left, right = _narrow(data, bounds, left, right, at + beyond - after, typed[at:after])
        count = _add(_narrow(data, bounds, left, right, beyond, typed[beyond:]), out, count)
        word = low
        while word < high:  # Each letter that occurs here may have been mistyped, or left out.
            place = min(bounds[word] + at, bounds[word + 1] - 1)
            letter = data[place : place + _width(data[place])]
            left, right = _narrow(data, bounds, word, high, at, letter)
            if letter[0]:
                count = _add(_narrow(data, bounds, left, right, at + len(letter), typed[after:]), out, count)
                count = _add(_narrow(data, bounds, left, right, at + len(letter), typed[at:]), out, count)
            word = max(right, word + 1)
        low, high = _narrow(data, bounds, low, high, at, typed[at:after])
        at = after
    return count


def _bytes(text: str) -> np.ndarray:
    return np.frombuffer(bytearray(text.encode()), np.uint8)


def starting_with(vocabulary: Vocabulary, prefix: str) -> list[Range]:
    low, high = _narrow(vocabulary.padded, vocabulary.bounds, 0, len(vocabulary), 0, _bytes(prefix))
    return [(low, high)] if low < high else []


def one_typo_from(vocabulary: Vocabulary, typed: str) -> list[Range]:
    """A typo is a letter added, left out or changed, or two letters swapped. Ranges may overlap."""
    out = np.empty((64, 2), np.int64)
    while (count := _typos(vocabulary.padded, vocabulary.bounds, _bytes(typed), out)) > len(out):
        out = np.empty((count, 2), np.int64)
    return [(low, high) for low, high in out[:count].tolist()]
