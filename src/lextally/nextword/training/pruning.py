"""Entropy pruning (Stolcke, 1998) keeps the n-grams without which the text would be least likely."""

from collections.abc import Sequence

import numpy as np

from lextally.counts.corpus import FIRST, PARENT, Nodes
from lextally.nextword.model.levels import Level, interpolate, unpack
from lextally.nextword.model.trie import Trie
from lextally.nextword.training.packing import pack, trie_bytes

BYTES_PER_NODE = 60  # A node takes this much memory while it is unpacked and weighed.

_PER_WORD = 0.6  # A gain is multiplied by this for each word of context.
_LEAST_GAIN = 0.01


def _gains(levels: list[Level]) -> list[np.ndarray]:
    """Estimate the log-likelihood that each n-gram adds. It is never less than for a longer n-gram that needs it.

    Measured on the training counts, the gain flatters n-grams that are rare or long. It is scaled down for both.
    """
    gains, links = [], []
    for order, (level, (suffixes, shorter, own)) in enumerate(zip(levels, interpolate(levels), strict=True)):
        weights = level.weights
        without = (level.backoffs[level.runs] + weights) / level.denominators[level.runs] * shorter
        with np.errstate(invalid="ignore"):  # A mark may have no count, but single words all stay.
            gain = weights * np.maximum(np.log(own / without), _LEAST_GAIN)
            gains.append((gain * weights / level.counts * _PER_WORD**order).astype(np.float32))
        links.append(suffixes)
    for order in range(len(levels) - 1, 1, -1):
        level = levels[order]
        np.maximum.at(gains[order - 1], links[order], gains[order])
        np.maximum.at(gains[order - 1], level.contexts[level.runs], gains[order])
    gains[0][:] = np.inf
    return gains


class Pruner:
    def __init__(self, trie: Trie, worth: float = 1.0) -> None:
        """`worth` scales the gains, so that one threshold can serve tries that matter unequally."""
        self._trie, self._levels = trie, unpack(trie)
        self._gains = [gains * np.float32(worth) for gains in _gains(self._levels)]
        best = [
            np.maximum.reduceat(gains, np.flatnonzero(np.diff(level.runs, prepend=-1)))
            for level, gains in zip(self._levels, self._gains, strict=True)
        ]
        self._node_gains, self._run_gains = np.sort(np.concatenate(self._gains)), np.sort(np.concatenate(best))

    def _kept(self, threshold: float) -> tuple[int, int]:
        nodes, runs, least = self._node_gains, self._run_gains, np.float32(threshold)
        return len(nodes) - int(nodes.searchsorted(least)), len(runs) - int(runs.searchsorted(least))

    def size(self, threshold: float) -> int:
        return trie_bytes(*self._kept(threshold), self._trie.layout)

    def prune(self, threshold: float) -> Trie:
        pieces, parents = [], np.zeros(0, np.int64)
        for level, gains in zip(self._levels[::-1], self._gains[::-1], strict=True):
            kept = gains >= np.float32(threshold)
            flags = np.zeros(len(kept), np.uint8)
            flags[parents] = PARENT
            runs = level.runs[kept]
            first = np.diff(runs, prepend=-1) > 0
            kept_counts = np.where(kept, level.counts, 0)
            # Packing adds the discounts of what is kept to this, which makes the new back-off mass.
            dropped = level.backoffs + np.bincount(level.runs, level.weights - kept_counts, len(level.backoffs))
            flags = flags[kept]
            flags[first] |= FIRST
            pieces.append([Nodes(level.words[kept], level.counts[kept], flags, dropped[runs[first]])])
            parents = level.contexts[runs[first]]
        return pack(pieces[::-1], *self._kept(threshold), self._trie.discounts, self._trie.layout)


def threshold_for(pruners: Sequence[Pruner], room: int) -> float:
    """Find the lowest threshold at which the tries fit in `room` bytes together."""
    low, high = -30.0, 30.0
    for _ in range(30):
        middle = (low + high) / 2
        if sum(pruner.size(np.exp(middle)) for pruner in pruners) <= room:
            high = middle
        else:
            low = middle
    return float(np.exp(high))
