"""A packed trie as plain arrays, one order at a time, for work that reads all of it, such as export and pruning."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lextally.nextword.model.bits import backoff_of, count_of, word_of
from lextally.nextword.model.mixture import Mixture
from lextally.nextword.model.trie import Trie
from lextally.runtime.kernels import bare_kernel

_NEVER = 1e-99


@bare_kernel
def _read(trie: Trie, words: np.ndarray, counts: np.ndarray, backoffs: np.ndarray) -> None:
    for node in range(len(words)):
        words[node], counts[node] = word_of(trie.entries, trie.layout, node), count_of(trie.entries, trie.layout, node)
    for run in range(len(backoffs)):
        backoffs[run] = backoff_of(trie.backoffs, trie.layout, run)


@dataclass(frozen=True)
class Level:
    """A level holds the n-grams of one order. Nodes and runs are numbered from 0 within the order."""

    words: np.ndarray
    counts: np.ndarray
    runs: np.ndarray  # Each node belongs to this run.
    contexts: np.ndarray  # Each run has this parent among the nodes of the order below.
    backoffs: np.ndarray
    discounts: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.counts - self.discounts[np.minimum(self.counts, 3)]

    @property
    def denominators(self) -> np.ndarray:
        return np.bincount(self.runs, self.weights, len(self.backoffs)) + self.backoffs


def unpack(trie: Trie, order: int | None = None) -> list[Level]:
    """Unpack the orders of a trie, up to `order`."""
    bounds = trie.levels[: (order or trie.order) + 1].tolist()
    firsts, parents = (
        np.unpackbits(flags.view(np.uint8), count=bounds[-1], bitorder="little")
        for flags in (trie.firsts, trie.parents)
    )
    words, counts, backoffs = np.empty(bounds[-1], np.int32), np.empty(bounds[-1], np.int32), np.empty(firsts.sum())
    _read(trie, words, counts, backoffs)
    levels, contexts, run = [], np.zeros(1, np.int64), 0
    for level, (start, stop) in enumerate(pairwise(bounds)):
        runs = np.cumsum(firsts[start:stop], dtype=np.int32) - 1
        levels.append(
            Level(
                words=words[start:stop],
                counts=counts[start:stop],
                runs=runs,
                contexts=contexts,
                backoffs=backoffs[run : run + len(contexts)],
                discounts=trie.discounts[level],
            )
        )
        contexts, run = np.flatnonzero(parents[start:stop]), run + len(contexts)
    return levels


def interpolate(levels: list[Level]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield for each order its n-grams' suffixes in the order below, the suffixes' probabilities, and their own."""
    size = len(levels[0].words)
    keys, suffixes, probabilities = np.zeros(1, np.int64), np.zeros(1, np.int64), np.array([1 / (size - 1)])
    for order, level in enumerate(levels, 1):
        contexts = level.contexts[level.runs]
        if order <= 2:
            suffixes = level.words if order == 2 else np.zeros(size, np.int32)
        else:
            suffixes = np.searchsorted(keys, suffixes[contexts].astype(np.int64) * size + level.words).astype(np.int32)
        keys = contexts * size + level.words
        shorter = probabilities[suffixes]
        probabilities = (level.weights + level.backoffs[level.runs] * shorter) / level.denominators[level.runs]
        yield suffixes, shorter, probabilities


def backoff_form(levels: list[Level], mixture: Mixture) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the probabilities of each order's n-grams, and the weights with which they back off as contexts."""
    fixed = mixture.fixed_backoff
    for order, (level, (_, _, probabilities)) in enumerate(zip(levels, interpolate(levels), strict=True), 1):
        backoffs = np.ones(len(level.words))
        if order < len(levels):
            above = levels[order]
            backoffs[above.contexts] = fixed or above.backoffs / above.denominators
        if fixed:
            floor = fixed / (mixture.words.size - 1)
            probabilities = np.where(level.counts, level.counts / level.denominators[level.runs], floor)
        if order == 1:
            probabilities = np.where(level.words == mixture.start, _NEVER, probabilities)
        yield probabilities, backoffs
