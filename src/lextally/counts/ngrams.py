"""A trie of n-grams over tokens, which may be words or characters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from lextally.learn.matrix import renumber, row_spans
from lextally.runtime.intrinsics import copy_bytes
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads
from lextally.text.tokens import Tokens, remap
from lextally.text.vocabulary import PADDING, Vocabulary

SEARCHES = (256, 4)  # A search under way has four numbers: a position, a word, and the start and size of its range.


@bare_kernel
def find_nodes(
    ids: np.ndarray,
    offsets: np.ndarray,
    known: np.ndarray,
    children: np.ndarray,
    last: np.ndarray,
    nodes: np.ndarray,
    searches: np.ndarray,
) -> None:
    """Fill `nodes` with the n-gram of each length that starts at each position, or -1.

    Many binary searches advance together, one step each in turn, so that their cache misses overlap.
    """
    first, end = offsets[0], offsets[-1]
    for position in range(first, end):
        nodes[0, position] = known[ids[position]]
    for depth in range(1, len(nodes)):
        found = nodes[depth]  # At first, this holds the word that each search is for.
        for position in range(first, end - depth):
            found[position] = nodes[0, position + depth]
        for document in range(len(offsets) - 1):
            for position in range(max(offsets[document], offsets[document + 1] - depth), offsets[document + 1]):
                found[position] = -1
        for tile in range(first, end, len(searches)):
            count = np.uint64(0)
            for at in range(np.uint64(tile), np.uint64(min(tile + len(searches), end))):
                parent, word = nodes[depth - 1, at], found[at]
                low, high = children[np.uint64(max(parent, 0))], children[np.uint64(max(parent, 0) + 1)]
                searches[count, 0], searches[count, 1] = at, word
                searches[count, 2], searches[count, 3] = low, high - low
                count += np.uint64((parent | word >= 0) & (high > low))
                found[at] = -1
            while count:
                left = np.uint64(0)
                for search in range(count):
                    place, word = searches[search, 0], searches[search, 1]
                    low, size = searches[search, 2], searches[search, 3]
                    half = size >> 1
                    seen = last[np.uint64(low + half)]
                    found[np.uint64(place)] = low + half if seen == word else -1
                    low, size = (low + half + 1, size - half - 1) if seen < word else (low, half)
                    searches[left, 0], searches[left, 1] = place, word
                    searches[left, 2], searches[left, 3] = low, size
                    left += np.uint64((seen != word) & (size > 0))
                count = left


@bare_kernel
def _number_depth_first(parent: np.ndarray, chosen: np.ndarray, sizes: np.ndarray, columns: np.ndarray) -> None:
    for node in range(len(parent) - 1, -1, -1):
        sizes[node] += chosen[node]
        if parent[node] >= 0:
            sizes[parent[node]] += sizes[node]
    free = 0
    for node in range(len(parent)):  # From here on, `sizes` holds the next free number below each node that is done.
        size = sizes[node]
        if parent[node] < 0:
            number = free
            free += size
        else:
            number = sizes[parent[node]]
            sizes[parent[node]] += size
        columns[node] = number if chosen[node] else -1
        sizes[node] = number + chosen[node]


@bare_kernel
def _spell(
    nodes: np.ndarray,
    parent: np.ndarray,
    last: np.ndarray,
    data: np.ndarray,
    bounds: np.ndarray,
    spaced: bool,
    ends: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each n-gram backwards from its end. With no room to write in, measure it instead."""
    for i in range(len(nodes)):
        node = nodes[i]
        at = ends[i] - 1
        while node >= 0:
            start, stop = bounds[last[node]], bounds[last[node] + 1] - 1
            at -= stop - start
            node = parent[node]
            gap = spaced and node >= 0
            if len(out):
                copy_bytes(data, start, stop - start, out, at)
                if gap:
                    out[at - 1] = 32
            at -= gap
        if not len(out):
            ends[i] = -at


@dataclass(frozen=True, eq=False)
class NgramTable:
    """Nodes are numbered by length, then alphabetically, so the first are the vocabulary's own words.

    A node is its `parent` (-1 for a single word) followed by the word `last`. Those of length `n` start at
    `levels[n - 1]`.
    """

    vocabulary: Vocabulary
    parent: np.ndarray
    last: np.ndarray
    levels: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def order(self) -> int:
        return len(self.levels) - 1

    @classmethod
    def of_words(cls, vocabulary: Vocabulary) -> "NgramTable":
        """Build the table of single words, from a vocabulary in alphabetical order."""
        size = len(vocabulary)
        return cls(vocabulary, np.full(size, -1, np.int32), np.arange(size, dtype=np.int32), (0, size))

    @classmethod
    def fit(cls, tokens: Tokens, order: int) -> tuple["NgramTable", np.ndarray]:
        """Build the table, and give the node of each length that starts at each position (-1 past a document's end)."""
        from lextally.counts.pairs import rank_pairs  # Only training needs it.

        vocabulary, rank = tokens.vocabulary.sorted()
        nodes = np.empty((order, len(tokens.ids)), np.int32)
        remap(tokens.ids, rank, nodes[0])
        words = cls.of_words(vocabulary)
        parents, lasts, levels = [words.parent], [words.last], list(words.levels)
        if order > 1:
            inside = nodes[0].copy()
            inside[tokens.offsets[tokens.offsets < len(inside)]] = -1
        for depth in range(1, order):
            _, parent, last = rank_pairs(nodes[depth - 1], inside[depth:], levels[-1], nodes[depth])
            parents.append(parent)
            lasts.append(last)
            levels.append(levels[-1] + len(last))
        return cls(vocabulary, np.concatenate(parents), np.concatenate(lasts), tuple(levels)), nodes

    @classmethod
    def union(cls, tables: Sequence["NgramTable"]) -> tuple["NgramTable", list[np.ndarray]]:
        """Merge the tables, and tell where each one's nodes went. The order of merging leaves no trace."""
        from lextally.counts.pairs import rank_pairs

        words = [Tokens(t.last[: t.levels[1]], np.array([0, t.levels[1]]), t.vocabulary) for t in tables]
        merged = Tokens.concatenate(words).sorted()
        places = [np.empty(len(table), np.int32) for table in tables]
        for place, (start, stop) in zip(places, pairwise(merged.offsets), strict=True):
            place[: stop - start] = merged.ids[start:stop]
        single = cls.of_words(merged.vocabulary)
        parents, lasts, levels = [single.parent], [single.last], list(single.levels)
        for depth in range(1, tables[0].order):
            parts = [(t, place, slice(*t.levels[depth : depth + 2])) for t, place in zip(tables, places, strict=True)]
            ranks, parent, last = rank_pairs(
                np.concatenate([place[table.parent[level]] for table, place, level in parts]),
                np.concatenate([place[table.last[level]] for table, place, level in parts]),
                levels[-1],
            )
            for _, place, level in parts:
                place[level], ranks = np.split(ranks, [level.stop - level.start])
            parents.append(parent)
            lasts.append(last)
            levels.append(levels[-1] + len(last))
        return cls(merged.vocabulary, np.concatenate(parents), np.concatenate(lasts), tuple(levels)), places

    @cached_property
    def children(self) -> np.ndarray:
        # Parents are sorted, so a node's children are one run.
        return np.cumsum(np.bincount(self.parent + 1, minlength=self.levels[-2] + 2))

    def find(self, tokens: Tokens) -> np.ndarray:
        """Find the nodes at each position of new text, as `fit` gives them. An unknown n-gram is -1."""
        ids, offsets = tokens.ids, tokens.offsets
        nodes = np.empty((len(self.levels) - 1, len(ids)), np.int32)
        rest = self.vocabulary.find(tokens.vocabulary), self.children, self.last, nodes
        shares = [offsets[rows.start : rows.stop + 1] for rows in row_spans(offsets, 20_000)]
        map_threads(lambda share: find_nodes(ids, share, *rest, np.empty(SEARCHES, np.int64)), shares)
        return nodes

    def alphabetical(self, chosen: np.ndarray) -> np.ndarray:
        """Number the chosen nodes in the order of their names; the others get -1."""
        columns = np.empty(len(self), np.int32)
        _number_depth_first(self.parent, chosen, np.zeros(len(self), np.int32), columns)
        return columns

    def prune(self, wanted: np.ndarray) -> tuple["NgramTable", np.ndarray]:
        """Keep the wanted nodes and those that they are spelt with.

        Return the new table, and a mask of the kept nodes.
        """
        kept = wanted.copy()
        for start, stop in reversed(list(pairwise(self.levels[1:]))):
            nodes = start + np.flatnonzero(kept[start:stop])
            kept[self.parent[nodes]] = kept[self.last[nodes]] = True
        place = np.append(renumber(kept), np.int32(-1))
        levels = tuple(int(np.count_nonzero(kept[:level])) for level in self.levels)
        vocabulary = self.vocabulary.take(np.flatnonzero(kept[: self.levels[1]]))
        return NgramTable(vocabulary, place[self.parent[kept]], place[self.last[kept]], levels), kept

    def names(self, nodes: np.ndarray, spaced: bool = True) -> list[str]:
        nodes = nodes.astype(np.int32, copy=False)
        trie = self.parent, self.last, self.vocabulary.padded, self.vocabulary.bounds

        def spell(part: np.ndarray) -> list[str]:
            ends = np.zeros(len(part), np.int64)
            _spell(part, *trie, spaced, ends, np.empty(0, np.uint8))
            np.cumsum(ends, out=ends)
            out = np.zeros(ends[-1] + PADDING, np.uint8)
            _spell(part, *trie, spaced, ends, out)
            return str(out[: ends[-1] - 1].data, "utf-8", "replace").split("\0")

        # The parts are small because one emoji widens a whole Python string.
        parts = [nodes[start : start + 8192] for start in range(0, len(nodes), 8192)]
        names: list[str] = []
        for spelt in map_threads(spell, parts):
            names += spelt
        return names
