"""Finding each word of one text in another, exactly or nearly.

The similarity of two words is the Dice coefficient of their letter bigrams, which are held as sets of 128 bits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.tokens import Tokens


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
    near_words: int,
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
            if not counts[word] and at - query_offsets[row] < near_words:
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

    places: np.ndarray  # This is the word's first place in the field, or -1.
    uses: np.ndarray  # The field has the word this many times.
    found: np.ndarray
    similarity: np.ndarray  # The field's nearest word is this similar.


def align(sought: Tokens, fields: list[Tokens], bigrams: np.ndarray, near_words: int) -> Alignment:
    """Find the words of each sought text in the same row of each field.

    `bigrams` has a row for each word: the two halves of its set of letter bigrams, and the size of that set.
    """
    shape = len(fields), len(sought.ids)
    places, uses, similarity = np.empty(shape, np.int32), np.empty(shape, np.int32), np.empty(shape, np.float32)
    firsts, counts = np.zeros((2, len(bigrams)), np.int32)
    for at, field in enumerate(fields):
        texts = sought.ids, sought.offsets, field.ids, field.offsets
        _align(*texts, bigrams, near_words, firsts, counts, places[at], uses[at], similarity[at])
    return Alignment(places=places, uses=uses, found=uses > 0, similarity=similarity)
