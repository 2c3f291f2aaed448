"""From counts to a packed trie, and back to plain arrays for pruning and export."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lextally.counts.corpus import FIRST, PARENT, Nodes, Plan, count_ngrams
from lextally.nextword.model.bits import Layout, backoff_of, count_of, encode, word_of
from lextally.nextword.model.trie import Trie, index_trie, packed_size
from lextally.nextword.training.smoothing import STUPID_BACKOFF, estimate_discounts
from lextally.runtime.cluster import Workers
from lextally.runtime.errors import option
from lextally.runtime.kernels import bare_kernel, inline
from lextally.runtime.memory import check_fits

# Bits kept of each count. With 4, counts up to 32 are exact and others within 3%. With 24, no loss can be seen.
COARSE, FINE = 4, 24


@inline
def _put(data: np.ndarray, index: int, width: int, value: int | np.int64) -> None:
    bit = index * width
    data[np.uint64(bit >> 6)] |= value << (bit & 63)
    data[np.uint64((bit >> 6) + 1)] |= value >> 1 >> (63 - (bit & 63))


@bare_kernel
def _write(
    nodes: Nodes,
    discounts: np.ndarray,
    layout: Layout,
    node: int,
    run: int,
    entries: np.ndarray,
    backoffs: np.ndarray,
    firsts: np.ndarray,
    parents: np.ndarray,
) -> None:
    """Pack whole runs of one order, as the nodes from `node` on and the runs from `run` on."""
    words, counts, flags, dropped = nodes
    word_bits, count_bits, backoff_bits, precision = layout
    done, mass = 0, 0.0
    for i in range(len(words)):
        count, at = int(counts[i]), node + i
        _put(entries, at, word_bits + count_bits, np.int64(words[i]) << count_bits | encode(count, precision))
        firsts[np.uint64(at >> 6)] |= np.int64(flags[i] & FIRST) << (at & 63)
        parents[np.uint64(at >> 6)] |= np.int64(flags[i] // PARENT) << (at & 63)
        mass += discounts[np.uint64(min(count, 3))]
        if i + 1 == len(words) or flags[i + 1] & FIRST:
            fixed = int((mass + dropped[done]) * (1 << precision) + 0.5)
            if fixed == 0 and mass > 0:
                fixed = 1  # Rounding must not leave unseen words with nothing.
            _put(backoffs, run + done, backoff_bits, min(encode(fixed, precision), (1 << backoff_bits) - 1))
            done, mass = done + 1, 0.0


def _code_bits(largest: int, precision: int) -> int:
    return max(int(encode(largest, precision)).bit_length(), 1)


def trie_bytes(nodes: int, runs: int, layout: Layout) -> int:
    entries = packed_size(nodes, layout.word_bits + layout.count_bits)
    return entries + 2 * packed_size(nodes, 1) + packed_size(runs, layout.backoff_bits)


def pack(levels: Iterable[Iterable[Nodes]], nodes: int, runs: int, discounts: np.ndarray, layout: Layout) -> Trie:
    """Pack each order from its pieces, which are read one at a time."""
    entries = np.zeros(packed_size(nodes, layout.word_bits + layout.count_bits) // 8, np.int64)
    backoffs = np.zeros(packed_size(runs, layout.backoff_bits) // 8, np.int64)
    firsts, parents = (np.zeros(packed_size(nodes, 1) // 8, np.int64) for _ in range(2))
    node, run, bounds = 0, 0, [0]
    for level, pieces in enumerate(levels):
        for piece in pieces:
            types = np.int32, np.int32, np.uint8, np.float64
            typed = Nodes(*(np.require(part, dtype, ["C", "W"]) for part, dtype in zip(piece, types, strict=True)))
            _write(typed, discounts[level], layout, node, run, entries, backoffs, firsts, parents)
            node, run = node + len(piece.words), run + len(piece.dropped)
        bounds.append(node)
    firsts[node // 64] |= np.int64(1) << np.int64(node % 64)
    return index_trie(
        entries=entries.view(np.uint8),
        backoffs=backoffs.view(np.uint8),
        firsts=firsts,
        parents=parents,
        levels=np.array(bounds, np.int64),
        discounts=discounts,
        layout=layout,
    )


def build_trie(
    shards: Sequence[Any],
    occurrences: np.ndarray,
    plan: Plan,
    precision: int,
    workers: Workers,
    budget: int,
    mapping: np.ndarray | None = None,
) -> tuple[Trie, list[int]]:
    """Count, discount and pack. Also gives the orders that needed fallback discounts."""
    counts = count_ngrams(shards, occurrences.astype(np.int64), plan, workers, budget, mapping)
    discounts, fell_back = estimate_discounts(counts.frequencies)
    if not plan.kneser_ney:
        discounts, fell_back = np.zeros_like(discounts), []
    layout = Layout(
        word_bits=(plan.size - 1).bit_length(),
        count_bits=_code_bits(counts.largest, precision),
        backoff_bits=_code_bits(min(counts.total, 2**31) << precision, precision),
        precision=precision,
    )
    nodes, runs = plan.size + int(counts.nodes[1:].sum()), counts.runs + 1
    check_fits(1.5 * trie_bytes(nodes, runs, layout), budget, "The finished model", f"raise {option('min_count')}")
    root = Nodes(np.arange(plan.size), np.zeros(plan.size, np.int32), np.zeros(plan.size, np.uint8), np.zeros(1))
    for piece in counts.level(0, workers):
        root.counts[piece.words], root.flags[piece.words] = piece.counts, piece.flags & PARENT
    root.counts[plan.start] = 0  # It is context only.
    root.flags[0] |= FIRST
    higher = [counts.level(level, workers) for level in range(1, len(discounts))]
    return pack([[root], *higher], nodes, runs, discounts, layout), fell_back


@bare_kernel
def _read(trie: Trie, words: np.ndarray, counts: np.ndarray, backoffs: np.ndarray) -> None:
    for node in range(len(words)):
        words[node], counts[node] = word_of(trie.entries, trie.layout, node), count_of(trie.entries, trie.layout, node)
    for run in range(len(backoffs)):
        backoffs[run] = backoff_of(trie.backoffs, trie.layout, run)


@dataclass(frozen=True)
class Level:
    """The n-grams of one order as plain arrays. Nodes and runs are numbered from 0 within the order."""

    words: np.ndarray
    counts: np.ndarray
    runs: np.ndarray  # The run of each node.
    contexts: np.ndarray  # For each run, its parent among the nodes of the order below.
    backoffs: np.ndarray
    discounts: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.counts - self.discounts[np.minimum(self.counts, 3)]

    @property
    def denominators(self) -> np.ndarray:
        return np.bincount(self.runs, self.weights, len(self.backoffs)) + self.backoffs


def unpack(trie: Trie, order: int | None = None) -> list[Level]:
    """The orders of a trie, up to `order`."""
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
    """For each order's n-grams: their suffixes in the order below, those suffixes' probabilities, and their own."""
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


class BackoffForm(NamedTuple):
    """The n-grams of one order, as an ARPA file has them."""

    probabilities: np.ndarray
    backoffs: np.ndarray  # The weight with which each backs off as a context.


def backoff_form(levels: list[Level], *, stupid: bool) -> Iterator[BackoffForm]:
    for order, (level, (_, _, probabilities)) in enumerate(zip(levels, interpolate(levels), strict=True), 1):
        backoffs = np.ones(len(level.words))
        if order < len(levels):
            above = levels[order]
            backoffs[above.contexts] = STUPID_BACKOFF if stupid else above.backoffs / above.denominators
        if stupid:
            floor = STUPID_BACKOFF / (len(levels[0].words) - 1)
            probabilities = np.where(level.counts, level.counts / level.denominators[level.runs], floor)
        yield BackoffForm(probabilities, backoffs)
