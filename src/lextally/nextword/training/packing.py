"""Count n-grams and pack them into a trie."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lextally.counts.corpus import FIRST, PARENT, CountingPlan, Nodes, count_ngrams
from lextally.nextword.model.bits import BitLayout, encode
from lextally.nextword.model.trie import Trie, index_trie, packed_size
from lextally.nextword.training.smoothing import estimate_discounts
from lextally.runtime.cluster import Workers
from lextally.runtime.errors import option
from lextally.runtime.kernels import bare_kernel, inline
from lextally.runtime.memory import check_fits


@inline
def _put(data: np.ndarray, index: int, width: int, value: int | np.int64) -> None:
    bit = index * width
    data[np.uint64(bit >> 6)] |= value << (bit & 63)
    data[np.uint64((bit >> 6) + 1)] |= value >> 1 >> (63 - (bit & 63))


@bare_kernel
def _write(
    nodes: Nodes, discounts: np.ndarray, layout: BitLayout, node: int, run: int, out: tuple[np.ndarray, ...]
) -> None:
    """Pack whole runs of one order, as the nodes from `node` on and the runs from `run` on."""
    (words, counts, flags, dropped), (entries, backoffs, firsts, parents) = nodes, out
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


def trie_bytes(nodes: int, runs: int, layout: BitLayout) -> int:
    entries = packed_size(nodes, layout.word_bits + layout.count_bits)
    return entries + 2 * packed_size(nodes, 1) + packed_size(runs, layout.backoff_bits)


def pack(levels: Iterable[Iterable[Nodes]], nodes: int, runs: int, discounts: np.ndarray, layout: BitLayout) -> Trie:
    """Pack each order from its pieces, which are read one at a time."""
    entries = np.zeros(packed_size(nodes, layout.word_bits + layout.count_bits) // 8, np.int64)
    backoffs = np.zeros(packed_size(runs, layout.backoff_bits) // 8, np.int64)
    firsts, parents = (np.zeros(packed_size(nodes, 1) // 8, np.int64) for _ in range(2))
    node, run, bounds = 0, 0, [0]
    for level, pieces in enumerate(levels):
        for piece in pieces:
            types = np.int32, np.int32, np.uint8, np.float64
            typed = Nodes(*(np.require(part, dtype, ["C", "W"]) for part, dtype in zip(piece, types, strict=True)))
            _write(typed, discounts[level], layout, node, run, (entries, backoffs, firsts, parents))
            node, run = node + len(piece.words), run + len(piece.dropped)
        bounds.append(node)
    firsts[node // 64] |= np.int64(1) << np.int64(node % 64)
    stored = entries.view(np.uint8), backoffs.view(np.uint8), firsts, parents, np.array(bounds, np.int64)
    return index_trie(*stored, discounts, layout)


def build_trie(
    shards: Sequence[Any],
    occurrences: np.ndarray,
    plan: CountingPlan,
    precision: int,
    workers: Workers,
    budget: int,
    mapping: np.ndarray | None = None,
) -> tuple[Trie, list[int]]:
    """Count, discount and pack. Also gives the orders that needed fallback discounts."""
    counts, (unigrams, *higher) = count_ngrams(shards, occurrences.astype(np.int64), plan, workers, budget, mapping)
    discounts, fell_back = estimate_discounts(counts.frequencies)
    if not plan.kneser_ney:
        discounts, fell_back = np.zeros_like(discounts), []
    layout = BitLayout(
        word_bits=(plan.size - 1).bit_length(),
        count_bits=_code_bits(counts.largest, precision),
        backoff_bits=_code_bits(min(int(occurrences.sum()), 2**31) << precision, precision),
        precision=precision,
    )
    nodes, runs = plan.size + int(counts.nodes[1:].sum()), counts.runs + 1
    with_index = 1.25 * trie_bytes(nodes, runs, layout) + 4 * runs
    check_fits(with_index, budget, "The finished model", f"raise {option('min_count')}")
    root = Nodes(np.arange(plan.size), np.zeros(plan.size, np.int32), np.zeros(plan.size, np.uint8), np.zeros(1))
    for piece in unigrams:
        root.counts[piece.words], root.flags[piece.words] = piece.counts, piece.flags & PARENT
    root.counts[plan.start] = 0  # The start mark is context only.
    root.flags[0] |= FIRST
    return pack([[root], *higher], nodes, runs, discounts, layout), fell_back
