"""Where each word of one text falls in another, exactly or nearly.

Nearness is the Dice coefficient of the two words' letter bigrams, which are held as sets of 128 bits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.tokens import Tokens

NEAR = 0.5  # The similarity above which a word counts as nearly found.
_MAX_NEAR_WORDS = 40  # Words of a text that are compared with every word of the other. Later ones only match exactly.


@inline
def _bit_count(bits: Any) -> Any:
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))


@bare_kernel
def _align(
    query: np.ndarray,
    query_offsets: np.ndarray,
    field: np.ndarray,
    field_offsets: np.ndarray,
    bigrams: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
    places: np.ndarray,
    uses: np.ndarray,
    similarity: np.ndarray,
) -> None:
    for row in range(len(query_offsets) - 1):
        words = field[field_offsets[row] : field_offsets[row + 1]]
        for place in range(len(words) - 1, -1, -1):
            firsts[words[place]] = place
            counts[words[place]] += 1
        for at in range(query_offsets[row], query_offsets[row + 1]):
            word = query[at]
            uses[at] = counts[word]
            places[at] = firsts[word] if counts[word] else -1
            best = np.float32(counts[word] > 0)
            if not counts[word] and at - query_offsets[row] < _MAX_NEAR_WORDS:
                low, high, size = bigrams[word, 0], bigrams[word, 1], bigrams[word, 2]
                for other in words:
                    shared = _bit_count(low & bigrams[other, 0]) + _bit_count(high & bigrams[other, 1])
                    best = max(best, np.float32(2 * shared) / np.float32(size + bigrams[other, 2] + np.uint64(1)))
            similarity[at] = best
        for word in words:
            counts[word] = 0


@dataclass(frozen=True, eq=False)
class Alignment:
    """Each array has a row for each field, and a column for each token of the texts that were sought."""

    places: np.ndarray  # The word's first place in the field, or -1.
    uses: np.ndarray
    found: np.ndarray
    similarity: np.ndarray  # To the nearest word of the field.


def align(sought: Tokens, fields: list[Tokens], bigrams: np.ndarray) -> Alignment:
    """`bigrams` has a row for each word: the two halves of its set of letter bigrams, and the size of that set."""
    shape = len(fields), len(sought.ids)
    places, uses, similarity = np.empty(shape, np.int32), np.empty(shape, np.int32), np.empty(shape, np.float32)
    firsts, counts = np.zeros((2, len(bigrams)), np.int32)
    for at, field in enumerate(fields):
        texts = sought.ids, sought.offsets, field.ids, field.offsets
        _align(*texts, bigrams, firsts, counts, places[at], uses[at], similarity[at])
    return Alignment(places=places, uses=uses, found=uses > 0, similarity=similarity)
