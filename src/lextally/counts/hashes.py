"""Hashes of words and rows. Models store them, so they are the same in every process and release."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lextally.learn.matrix import row_spans
from lextally.runtime.kernels import bare_kernel, inline
from lextally.runtime.threads import map_threads
from lextally.text.hashing import mix
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary


@inline
def _avalanche(value: Any) -> Any:
    """Mix twice, so that each bit of the result depends on every bit of `value`."""
    value = mix(value)
    return (value ^ (value >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@bare_kernel
def _hash_in(
    items: np.ndarray, offsets: np.ndarray, item_hashes: np.ndarray, matters: np.ndarray, hashes: np.ndarray
) -> None:
    """Mix the hashes of each row's items into its own hash, skipping items that `matters` does not mark."""
    for row in range(len(hashes)):
        start = state = _avalanche(hashes[row] + np.uint64(1))
        for attempt in range(2):  # A row with no item that matters, such as one emoji, is hashed by all its items.
            for position in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                item = np.uint32(items[position])
                mixed = mix(state, 29) + item_hashes[item]
                state = mixed if matters[item] | attempt else state
            if state != start:
                break
        hashes[row] = _avalanche(state)


BYTE_HASHES = np.arange(256, dtype=np.uint64) * np.uint64(0xD6E8FEB86659FD93)
_BYTE_MATTERS = BYTE_HASHES > 0
_word_hashes = WeakKeyDictionary[Vocabulary, np.ndarray]()


def word_hashes(vocabulary: Vocabulary) -> np.ndarray:
    """Hash each word's spelling to a uint64. The array is shared among callers."""
    if vocabulary not in _word_hashes:
        hashes = np.zeros(len(vocabulary), np.uint64)
        _hash_in(vocabulary.data.astype(np.int32), vocabulary.bounds, BYTE_HASHES, _BYTE_MATTERS, hashes)
        _word_hashes[vocabulary] = hashes
    return _word_hashes[vocabulary]


def row_hashes(fields: Sequence[Tokens]) -> np.ndarray:
    """Hash each row to a uint64, from the `Tokens` of each of its fields.

    Rows with the same words hash alike, whatever their spacing and punctuation: to a model they are copies.
    """
    hashes = np.zeros(len(fields[0]), np.uint64)
    for tokens in fields:
        _hash_field(tokens, word_hashes(tokens.vocabulary), hashes)
    return hashes


def _hash_field(tokens: Tokens, words: np.ndarray, hashes: np.ndarray) -> None:
    is_word = tokens.vocabulary.is_word
    map_threads(
        lambda rows: _hash_in(tokens.ids, tokens.offsets[rows.start :], words, is_word, hashes[rows]),
        row_spans(tokens.offsets, 200_000),
    )
