"""Count the n-grams of a corpus of any size by sorting, one range of first words at a time.

Each position of the text becomes a record: the next `order` words and, for Kneser-Ney, the word before them. Sorted by
those next words, the records of one first word give every n-gram that starts with it, of every order, with its raw
count or its Kneser-Ney count (the number of distinct words seen before it). So ranges of first words are independent:
they can be counted on any thread or worker, and their results only need joining end to end. Records that do not fit
in memory wait on disk.

This is the corpus counter. The counts of each document, which the learners need, are another job: see `features`.
"""

# Kernels cast integers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="assignment, operator"

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lextally.runtime.cluster import Held, Workers
from lextally.runtime.errors import option
from lextally.runtime.intrinsics import prefetch
from lextally.runtime.kernels import bare_kernel, inline
from lextally.runtime.memory import check_fits
from lextally.text.tokens import Tokens, remap
from lextally.text.vocabulary import Vocabulary

R = TypeVar("R")

FIRST, PARENT = 1, 2

_CACHED_RECORDS = 150_000  # A range this small is sorted inside the processor's cache.
_MOST_RANGES = 400
_LARGE_RANGE = threading.Lock()


class Nodes(NamedTuple):
    """These are n-grams of one order, sorted. Those that share a context make a run."""

    words: np.ndarray  # Each n-gram ends in this word.
    counts: np.ndarray
    flags: np.ndarray  # An n-gram may be the FIRST of its run, and the PARENT of a run of the next order.
    dropped: np.ndarray  # The n-grams that were pruned from each run had this total count.


class Ngrams(NamedTuple):
    ids: np.ndarray  # Each row is an n-gram.
    counts: np.ndarray


class CountingPlan(NamedTuple):
    """This says what to count in a stream of ids below `size`, where each line is `start ... end`."""

    size: int
    start: int
    end: int
    min_counts: tuple[int, ...]  # Each order has a least count, and they never decrease.
    kneser_ney: bool = True

    @property
    def order(self) -> int:
        return len(self.min_counts)

    @property
    def record_bytes(self) -> int:
        """A record needs this much memory while it is counted: itself, a copy or its n-grams, and the sort keys."""
        return 8 * (self.order + 1) + 17


class NgramTotals(NamedTuple):
    """These totals are all that comes back from counting. The n-grams themselves stay with the workers."""

    frequencies: np.ndarray  # [order, c]: this many n-grams had the count c before pruning, for c up to 4.
    nodes: np.ndarray  # Each order kept this many n-grams.
    runs: int
    largest: int  # No count is higher than this.


@bare_kernel
def _scatter(
    ids: np.ndarray, order: int, start: int, end: int, ranges: np.ndarray, cursors: np.ndarray, records: np.ndarray
) -> None:
    """Write each position's record at the cursor of its range."""
    width = records.shape[1]
    for i in range(len(ids)):
        where = np.uint32(ranges[i])
        row = np.uint64(cursors[where])
        cursors[where] += 1
        prefetch(records, np.int64(row) * width + 32)
        if width > order:
            records[row, order] = -1 if ids[i] == start else ids[i - 1]
        at = i
        for column in range(order):
            word = ids[np.uint64(at)]
            records[row, column] = word
            at += word != end  # The end mark repeats to fill the record.


@inline
def _insertion_sort(keys: np.ndarray, start: int, stop: int) -> None:
    for i in range(start + 1, stop):
        key, at = keys[i], i
        while at > start and keys[np.uint64(at - 1)] > key:
            keys[np.uint64(at)] = keys[np.uint64(at - 1)]
            at -= 1
        keys[at] = key


@inline
def _radix_sort(
    keys: np.ndarray, start: int, stop: int, low: int, high: int, spare: np.ndarray, bins: np.ndarray
) -> None:
    """Sort by the high halves of the keys, which lie from `low` to `high`. A longer run pays for wider digits."""
    bits = 6 if stop - start < 200 else 9 if stop - start < 4000 else 11
    mask, shift = (1 << bits) - 1, 0
    while (high - low) >> shift:
        for digit in range(mask + 1):
            bins[digit] = 0
        for i in range(np.uint64(start), np.uint64(stop)):
            spare[i] = keys[i]
            bins[np.uint64(((keys[i] >> 32) - low) >> shift & mask)] += 1
        at = start
        for digit in range(mask + 1):
            bins[digit], at = at, at + bins[digit]
        for i in range(np.uint64(start), np.uint64(stop)):
            place = np.uint64(((spare[i] >> 32) - low) >> shift & mask)
            keys[np.uint64(bins[place])] = spare[i]
            bins[place] += 1
        shift += bits


@bare_kernel
def _sort(
    records: np.ndarray, order: int, keys: np.ndarray, spare: np.ndarray, bins: np.ndarray, shared: np.ndarray
) -> None:
    """Leave the sorted rows in the low halves of `keys`, and in `shared` how many words each has like the one before.

    Column by column, each run of rows that agree so far is sorted by its next word. Most runs soon hold one row.
    """
    size = len(records)
    for i in range(size):
        keys[i] = i
    for column in range(order):
        stop = 0
        while stop < size:
            start = stop
            stop += 1
            while stop < size and shared[stop] == column:
                stop += 1
            if stop - start == 1:
                continue
            low, high = 1 << 31, 0
            for i in range(np.uint64(start), np.uint64(stop)):
                row = keys[i] & 0xFFFFFFFF
                word = np.int64(records[np.uint64(row), column])
                keys[i] = word << 32 | row
                low, high = min(low, word), max(high, word)
            if stop - start <= 40:
                _insertion_sort(keys, start, stop)
            else:
                _radix_sort(keys, start, stop, low, high, spare, bins)
            for i in range(start + 1, stop):
                shared[np.uint64(i)] += keys[np.uint64(i)] >> 32 == keys[np.uint64(i - 1)] >> 32


# `_tally` keeps these for the open n-gram of each order: the record at which it began, the distinct words before it,
# whether it has kept a child, and its children's pruned counts. It also counts the next order's nodes and runs.
_BEGAN, _DISTINCT, _HAS_CHILD, _DROPPED, _NODES, _RUNS = range(6)
_WORDS, _COUNTS, _RUN_DROPPED = range(3)  # It writes these rows for each order.


@bare_kernel
def _tally(
    records: np.ndarray,
    keys: np.ndarray,
    shared: np.ndarray,
    end: int,
    kneser_ney: bool,
    min_counts: np.ndarray,
    last_seen: np.ndarray,
    state: np.ndarray,
    frequencies: np.ndarray,
    out: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Write the fields of each order's Nodes to `out` and `flags`, in one pass over the sorted records."""
    order, size = len(min_counts), len(records)
    depth, row = 0, np.uint64(0)
    for i in range(size + 1):
        if i + 8 < size:
            prefetch(records, (keys[i + 8] & 0xFFFFFFFF) * records.shape[1])
        same = min(np.int64(shared[i]), depth) if i < size else 0
        for closing in range(depth - 1, same - 1, -1):  # These n-grams of the last record end here.
            level, above = np.uint64(closing), np.uint64(closing + 1)  # State row 0 is the root.
            raw = i - state[above, _BEGAN]
            count = state[above, _DISTINCT] if kneser_ney and closing < order - 1 else raw
            frequencies[level, np.uint64(min(count, 5))] += 1
            if raw < min_counts[level]:
                state[level, _DROPPED] += count
                continue
            node = np.uint64(state[level, _NODES])
            state[level, _NODES] += 1
            out[level, _WORDS, node], out[level, _COUNTS, node] = records[row, level], count
            flags[level, node] = 0 if state[level, _HAS_CHILD] else FIRST
            state[level, _HAS_CHILD] = 1
            if state[above, _HAS_CHILD]:
                flags[level, node] |= PARENT
                out[above, _RUN_DROPPED, state[above, _RUNS]] = state[above, _DROPPED]
                state[above, _RUNS] += 1
        if i == size:
            break
        row = np.uint64(keys[i] & 0xFFFFFFFF)
        depth = 1
        while depth < order and records[row, np.uint64(depth - 1)] != end:
            depth += 1
        before = records[row, order] if kneser_ney else -1
        seen = size  # Nothing precedes the start mark, so n-grams that begin with it keep their raw counts.
        if before >= 0:
            seen = last_seen[before]
            last_seen[before] = i
        for level in range(np.uint64(1), np.uint64(same + 1)):
            state[level, _DISTINCT] += (seen < state[level, _BEGAN]) | (before < 0)
        for level in range(np.uint64(same + 1), np.uint64(depth + 1)):
            state[level, _BEGAN], state[level, _DISTINCT] = i, 1
            state[level, _HAS_CHILD] = state[level, _DROPPED] = 0


def _records(ids: np.ndarray, ranges: np.ndarray, count: int, plan: CountingPlan) -> list[np.ndarray]:
    """Make the records of one shard in `count` pieces, given the range of each position."""
    bounds = np.concatenate([[0], np.bincount(ranges, minlength=count).cumsum()])
    records = np.empty((len(ids), plan.order + 1 if plan.kneser_ney else plan.order), np.int32)
    _scatter(ids, plan.order, plan.start, plan.end, ranges, bounds[:-1].copy(), records)
    return [records[start:stop] for start, stop in pairwise(bounds)]


def _by_range(held: Held[None]) -> Iterator[list[Any]]:
    """Yield each range's pieces from every shard, and let go of them so that counting frees memory."""
    ranges = [list(pieces) for pieces in zip(*(pieces for _, pieces in held), strict=True)]
    held.clear()
    while ranges:
        yield ranges.pop(0)


def _count(pieces: list[np.ndarray], plan: CountingPlan) -> tuple[NgramTotals, list[Nodes]]:
    """Count the n-grams of one range, from its records in every shard."""
    records = np.concatenate(pieces)
    pieces.clear()
    size, order = len(records), plan.order
    keys, shared = np.empty(size, np.int64), np.zeros(size, np.uint8)
    _sort(records, order, keys, np.empty(size, np.int64), np.empty(2048, np.int64), shared)
    state, frequencies = np.zeros((order + 1, 6), np.int64), np.zeros((order, 6), np.int64)
    out, flags = np.empty((order, 3, size), np.int32), np.empty((order, size), np.uint8)
    least, last_seen = np.array(plan.min_counts, np.int64), np.full(plan.size, -1, np.int32)
    _tally(records, keys, shared, plan.end, plan.kneser_ney, least, last_seen, state, frequencies, out, flags)
    del records, keys
    nodes, runs = state[:order, _NODES], state[:order, _RUNS]
    levels = [
        Nodes(
            words=out[level, _WORDS, : nodes[level]].copy(),
            counts=out[level, _COUNTS, : nodes[level]].copy(),
            flags=flags[level, : nodes[level]].copy(),
            dropped=out[level, _RUN_DROPPED, : runs[level]].copy(),
        )
        for level in range(order)
    ]
    largest = max(int(level.counts.max(initial=0)) for level in levels)
    return NgramTotals(frequencies[:, :5], nodes, int(runs.sum()), largest), levels


def _count_in_turn(pieces: list[np.ndarray], plan: CountingPlan, share: int) -> tuple[NgramTotals, list[Nodes]]:
    """A common word makes a range larger than a thread's share of memory. A process counts one such at a time."""
    with _LARGE_RANGE if sum(map(len, pieces)) > share else nullcontext():
        return _count(pieces, plan)


def _range_size(total: int, record_bytes: int, workers: Workers, budget: int) -> int:
    # Half of the budget is for counting. On a cluster it is each worker's, and few ranges mean few tasks.
    room = budget // 2 // record_bytes
    wanted = total // (8 * workers.threads) if workers.remote else max(total // _MOST_RANGES, _CACHED_RECORDS)
    return max(min(wanted, room // (4 * workers.threads)), 1000)


def _split_by_word(
    ids: np.ndarray, mapping: np.ndarray | None, plan: CountingPlan, range_of: np.ndarray
) -> tuple[None, list]:
    ids = np.require(ids if mapping is None else mapping[ids], np.int32, ["C", "W"])
    return None, _records(ids, range_of.take(ids), int(range_of[-1]) + 1, plan)


def count_ngrams(
    shards: Sequence[Any],
    occurrences: np.ndarray,
    plan: CountingPlan,
    workers: Workers,
    budget: int,
    mapping: np.ndarray | None = None,
) -> tuple[NgramTotals, list[Iterator[Nodes]]]:
    """Count the n-grams of `shards`, or of `mapping[shard]`. `occurrences` says how often each id occurs in those.

    Each order's n-grams come as an iterator, which fetches them from the workers one range at a time.
    """
    total, needed = int(occurrences.sum()), 2 * plan.record_bytes * int(occurrences.max())
    remedy = f"use part of the text with {option('sample')}"
    check_fits(needed, budget, "Counting what follows the commonest word", remedy)
    # Ranges hold about equal numbers of records, but a word is never split.
    step = _range_size(total, plan.record_bytes, workers, budget)
    changes = (np.diff(np.cumsum(occurrences) // step) > 0) | (occurrences[:-1] > step)
    range_of = np.concatenate([[0], np.cumsum(changes)]).astype(np.int32)
    ranges = _by_range(workers.hold(_split_by_word, shards, mapping, plan, range_of))
    share = budget // (2 * plan.record_bytes * workers.threads)
    summaries, pieces = zip(*workers.hold(_count_in_turn, ranges, plan, share), strict=True)
    frequencies, nodes, runs, largest = zip(*summaries, strict=True)
    totals = NgramTotals(np.sum(frequencies, axis=0), np.sum(nodes, axis=0), sum(runs), max(largest))
    return totals, [workers.map(Nodes._make, level) for level in zip(*pieces, strict=True)]


def _split_by_pair(
    tokens: Tokens, vocabulary: Vocabulary, plan: CountingPlan, count: int
) -> tuple[None, list[np.ndarray]]:
    ids = np.insert(remap(tokens.ids, vocabulary.find(tokens.vocabulary)), tokens.offsets[1:], plan.end)
    following = np.roll(ids, -1)
    # Where no pair starts, the record goes to a spare range, which is not counted.
    ranges = np.where((ids == plan.end) | (following == plan.end), count, (ids + following) % count)
    return None, _records(ids, ranges.astype(np.int32, copy=False), count + 1, plan)[:count]


def _summarise(pieces: list[np.ndarray], plan: CountingPlan, summarise: Callable[..., R], *shared: Any) -> R:
    _, levels = _count(pieces, plan)
    ids, orders = levels[0].words[None], []
    for shorter, level in pairwise(levels):
        runs = np.cumsum(level.flags & FIRST, dtype=np.int32) - 1
        ids = np.vstack([ids.take(np.flatnonzero(shorter.flags & PARENT).take(runs), axis=1), level.words])
        whole = np.flatnonzero(level.words != plan.end)
        orders.append(Ngrams(ids.take(whole, axis=1).T, level.counts.take(whole)))
    return summarise(orders, *shared)


def summarise_ngrams(
    summarise: Callable[..., R],
    chunks: Sequence[Any],
    *shared: Any,
    vocabulary: Vocabulary,
    words: int,
    order: int,
    workers: Workers,
    budget: int,
) -> list[R]:
    """Call `summarise([bigrams, trigrams, ...], *shared)` on each range of the n-grams of held `Tokens`.

    The chunks have `words` words in all. This is for a caller that needs only a summary, and no sorted order. A range
    then goes by the first two words, so that the commonest word is spread over them all and need not fit in memory.
    """
    end = len(vocabulary)
    plan = CountingPlan(size=end + 1, start=-1, end=end, min_counts=(1,) * order, kneser_ney=False)
    count = words // _range_size(words, plan.record_bytes, workers, budget) + 1
    ranges = _by_range(workers.hold(_split_by_pair, chunks, vocabulary, plan, count))
    return list(workers.map(_summarise, ranges, plan, summarise, *shared))
