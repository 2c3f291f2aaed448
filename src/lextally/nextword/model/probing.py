"""Score a great deal of text by a plain model, through a hash table of its n-grams (Heafield, 2011).

The packed trie is small, but each step through it waits for the one before. The place of an n-gram in a hash table
follows from its words alone, so many can be fetched at once. The table takes ten times the memory and a while to build,
so it is built only when the trie has been asked for enough tokens to have paid for it.
"""

# Kernels cast integers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="assignment, arg-type"

import threading

import numpy as np

from lextally.nextword.model.levels import backoff_form, unpack
from lextally.nextword.model.mixture import Mixture
from lextally.runtime.intrinsics import prefetch
from lextally.runtime.kernels import bare_kernel, inline, kernel
from lextally.runtime.memory import memory_budget
from lextally.runtime.threads import map_threads, spans
from lextally.text.hashing import MULTIPLIER, mix

_KEY, _PROBABILITY, _BACKOFF = range(3)  # A slot has these fields. Its key is an integer that is never 0.
_SLOTS_PER_NGRAM = 1.6
_BYTES_PER_NGRAM = 120  # Building the table takes this much.
_NGRAMS_PER_TOKEN = 5  # So many go into the table in the time that the trie takes for one token.
_LEAST_TOKENS = 100_000  # Fewer do not pay for compiling.
_AHEAD = 32  # A slot is fetched this many n-grams before it is needed.
_HALF, _ONE = np.uint64(32), np.uint64(1)


@inline
def _extended(key: np.uint64, word: int) -> np.uint64:
    """Make the key of an n-gram from that of its context. The empty context has the key 0."""
    return mix((key + np.uint64(word) + _ONE) * MULTIPLIER) | _ONE


@inline
def _home(key: np.uint64, slots: int) -> np.uint64:
    return (key >> _HALF) * np.uint64(slots) >> _HALF


@inline
def _slot(keys: np.ndarray, key: np.uint64) -> np.uint64:
    """Find a key's slot. Unlike in `hashing.find_slot`, a slot holds its values too, so that one fetch brings all."""
    slot = _home(key, len(keys))
    while keys[slot, _KEY] != key and keys[slot, _KEY] != 0:
        slot = slot + _ONE if slot + _ONE < len(keys) else np.uint64(0)
    return slot


@bare_kernel
def _insert(
    ngrams: np.ndarray, words: np.ndarray, weights: tuple[np.ndarray, ...], keys: np.ndarray, values: np.ndarray
) -> None:
    """Add the n-grams of one order. `ngrams` has the keys of their contexts, and is left with their own."""
    probabilities, backoffs = weights
    for i in range(len(ngrams)):
        ngrams[i] = _extended(ngrams[i], words[i])
    for i in range(len(ngrams)):
        prefetch(keys, 3 * _home(ngrams[min(i + _AHEAD, len(ngrams) - 1)], len(keys)))
        slot = _slot(keys, ngrams[i])
        keys[slot, _KEY] = ngrams[i]
        values[slot, _PROBABILITY], values[slot, _BACKOFF] = probabilities[i], backoffs[i]


@kernel
def _score(keys: np.ndarray, values: np.ndarray, ids: np.ndarray, order: int) -> np.ndarray:
    """Give the probability of each token of some whole lines, from n-grams of one length after another.

    Place `1 + i` has the key and the back-off weight of the n-gram that ends at token `i`. A missing one weighs 0.
    """
    ngrams, backoffs, probabilities = np.zeros(1 + len(ids), np.uint64), np.ones(1 + len(ids)), np.ones(len(ids))
    for n in range(order):
        for i in range(len(ids) - 1, n - 1, -1):  # Going backwards, each context is read before it is replaced.
            ngrams[1 + i] = _extended(ngrams[i], ids[i]) if backoffs[i] else np.uint64(0)
        for i in range(len(ids) - 1, n - 1, -1):
            prefetch(keys, 3 * _home(ngrams[max(i - _AHEAD, 0)], len(keys)))
            backoffs[1 + i] = 0
            if backoffs[i]:
                slot = _slot(keys, ngrams[1 + i])
                probabilities[i] = values[slot, _PROBABILITY] if keys[slot, _KEY] else probabilities[i] * backoffs[i]
                backoffs[1 + i] = values[slot, _BACKOFF]
    return probabilities


def _build(mixture: Mixture) -> np.ndarray:
    levels = [level for level in unpack(mixture.words) if len(level.words)]
    table = np.zeros((int(_SLOTS_PER_NGRAM * mixture.words.levels[-1]) + 1, 3))
    ngrams = np.zeros(1, np.uint64)
    for level, weights in zip(levels, backoff_form(levels, mixture), strict=True):
        ngrams = ngrams[level.contexts[level.runs]]
        _insert(ngrams, level.words, weights, table.view(np.uint64), table)
    return table


class BulkScorer:
    """This gives what `Mixture.probabilities` does without a cache, by the quicker way once that is worth it."""

    def __init__(self, mixture: Mixture) -> None:
        self._mixture, self._scored, self._lock = mixture, 0, threading.Lock()
        self._table: np.ndarray | None = None

    def __reduce__(self) -> tuple[type, tuple[Mixture]]:
        return BulkScorer, (self._mixture,)

    def _table_for(self, tokens: int, memory: int | str | None) -> np.ndarray | None:
        mixture, ngrams = self._mixture, int(self._mixture.words.levels[-1])
        if mixture.mixed or mixture.personal:
            return None
        with self._lock:
            self._scored += tokens
            due = self._table is None and self._scored >= max(ngrams / _NGRAMS_PER_TOKEN, _LEAST_TOKENS)
            if due and _BYTES_PER_NGRAM * ngrams < memory_budget(memory) / 2:
                self._table = _build(mixture)
        return self._table

    def probabilities(
        self, ids: np.ndarray, positions: np.ndarray, origins: np.ndarray, memory: int | str | None
    ) -> np.ndarray:
        """`positions` are all but the start marks of a stream of lines."""
        mixture, table = self._mixture, self._table_for(len(positions), memory)
        if table is None:
            return mixture.probabilities(ids, positions, origins, cached=False)
        cuts = [origins[span.start] for span in spans(len(positions), _LEAST_TOKENS)[1:]]
        parts = np.split(mixture.as_trained(ids), cuts)
        scored = map_threads(lambda part: _score(table.view(np.uint64), table, part, mixture.words.order), parts)
        return np.concatenate(scored)[positions]
