"""A trie in a graph. It is nearly all of the file, so it stays packed, and a call unpacks only the runs it needs."""

from typing import NamedTuple

import numpy as np

from lextally.export.graph import Graph, Value, concatenate
from lextally.nextword.model.levels import unpack
from lextally.nextword.model.trie import Trie


class Packed:
    """Holds whole numbers in as few bytes each as the largest needs, which is often three."""

    def __init__(self, graph: Graph, numbers: np.ndarray) -> None:
        width = max(int(numbers.max(initial=0)).bit_length() + 7, 8) // 8
        self._bytes = graph.constant(numbers.astype("<i8")[:, None].view(np.uint8)[:, :width])
        self._place_values = graph.constant(256 ** np.arange(width)[:, None])

    def __getitem__(self, index: Value | slice) -> Value:
        return (self._bytes[index].astype(np.int64) @ self._place_values).reshape(-1)


class Continuations(NamedTuple):
    """These words followed one context. `words` is None for the empty context, which has a weight for every word."""

    words: Value | None
    weights: Value
    backoff: Value


class GraphTrie:
    """Runs are numbered from the bigrams' on, and one more, empty run stands for every context that the trie lacks.

    In each run, the nodes that have children come first. So the n-th node of a run owns the n-th of its child runs.
    """

    def __init__(self, graph: Graph, trie: Trie) -> None:
        root, *levels = unpack(trie)
        self._order = trie.order
        weights, backoff = (graph.constant(part.astype(np.float32)) for part in (root.weights, root.backoffs))
        self._root = Continuations(None, weights, backoff)
        if not levels:
            return
        words, counts = [], []
        sizes, children = [np.array([0])], [np.array([len(levels[0].contexts)])]  # Their running sums start here.
        for level, above in zip(levels, [*levels[1:], None], strict=True):
            is_leaf = np.ones(len(level.words), bool)
            if above:
                is_leaf[above.contexts] = False
            order = np.argsort(2 * level.runs.astype(np.int64) + is_leaf, kind="stable")
            words.append(level.words[order])
            counts.append(level.counts[order])
            sizes.append(np.bincount(level.runs, minlength=len(level.contexts)))
            children.append(np.bincount(level.runs[~is_leaf], minlength=len(level.contexts)))
        self._missing = sum(len(level.contexts) for level in levels)
        first_runs = np.full(trie.size + 1, self._missing)
        first_runs[levels[0].contexts] = np.arange(len(levels[0].contexts))
        self._first_runs, self._words = Packed(graph, first_runs), Packed(graph, np.concatenate(words))
        self._starts, self._children = (
            Packed(graph, np.concatenate([*part, [0]]).cumsum()) for part in (sizes, children)
        )

        distinct, codes = np.unique(np.concatenate(counts), return_inverse=True)
        self._count_codes = Packed(graph, codes)
        weights_by_level = distinct - trie.discounts[:, np.minimum(distinct, 3)]
        self._weights = [graph.constant(row.astype(np.float32)) for row in weights_by_level[1:]]
        distinct, codes = np.unique(np.concatenate([*(level.backoffs for level in levels), [0]]), return_inverse=True)
        self._backoff_codes, self._backoffs = Packed(graph, codes), graph.constant(distinct.astype(np.float32))

    def _child(self, run: Value, symbol: Value) -> Value:
        start, children = self._starts[run], self._children[concatenate([run, run + 1])]
        first = children[:1]
        found = (self._words[start : start + children[1:] - first] == symbol).nonzero()
        return concatenate([first + found, [self._missing]])[:1]

    def continuations(self, symbols: Value) -> list[Continuations]:
        """Find what may follow each length of context. A symbol of -1 stands before the text, and is in no context."""
        found = [self._root]
        for length in range(1, self._order):
            run = self._first_runs[symbols[[-length]]]
            for back in range(length - 1, 0, -1):
                run = self._child(run, symbols[[-back]])
            bounds = self._starts[concatenate([run, run + 1])]
            nodes = slice(bounds[:1], bounds[1:])
            weights = self._weights[length - 1][self._count_codes[nodes]]
            found.append(Continuations(self._words[nodes], weights, self._backoffs[self._backoff_codes[run]]))
        return found
