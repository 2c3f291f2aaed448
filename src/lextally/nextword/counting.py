"""Count n-grams by sorting, one range of first words at a time.

Each position of the text becomes a record: the next `order` words, then the word before them. Sorted by those next
words, the records of one first word give every n-gram that starts with it, of every order, with both its raw count and
its Kneser-Ney count (the number of distinct words seen before it). So ranges of first words are independent: they can
be counted on any thread or worker, and their results only need joining end to end.
"""

# Kernels cast integers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="assignment, operator"

import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lextally.runtime.cluster import Workers
from lextally.runtime.kernels import bare_kernel, prefetch
from lextally.runtime.memory import check_fits

FIRST, PARENT = 1, 2

_CACHED_RECORDS = 150_000  # A range this small is sorted inside the processor's cache.
_MOST_RANGES = 400
_LARGE_RANGE = threading.Lock()


class Nodes(NamedTuple):
    """N-grams of one order, in sorted order. Those that share a context make a run."""

    words: np.ndarray  # The last word of each.
    counts: np.ndarray
    flags: np.ndarray  # FIRST of its run; PARENT of a run of the next order.
    dropped: np.ndarray  # For each run, the counts of the n-grams that were pruned from it.


class Plan(NamedTuple):
    """What to count, in a stream of ids below `size` where each line is `start ... end`."""

    size: int
    start: int
    end: int
    min_counts: tuple[int, ...]  # One for each order, never decreasing.
    kneser_ney: bool = True


@dataclass(frozen=True)
class Counts:
    pieces: list[Sequence[Any]]  # For each range, a reference to its Nodes of each order.
    frequencies: np.ndarray  # [order, c]: n-grams of count c before pruning, for c up to 4.
    nodes: np.ndarray  # N-grams kept, for each order.
    runs: int
    largest: int
    total: int

    def level(self, level: int, workers: Workers) -> Iterator[Nodes]:
        return workers.map(Nodes._make, [piece[level] for piece in self.pieces])


@bare_kernel
def _scatter(
    ids: np.ndarray, start: int, end: int, range_of: np.ndarray, cursors: np.ndarray, records: np.ndarray
) -> None:
    """Write each position's record at its range's cursor. With no room for records, only count them."""
    order = records.shape[1] - 1
    for i in range(len(ids)):
        word = ids[i]
        where = range_of[np.uint32(word)]
        row = np.uint64(cursors[where])
        cursors[where] += 1
        if len(records):
            prefetch(records, np.int64(row) * (order + 1) + 32)
            records[row, order] = -1 if word == start else ids[i - 1]
            at = i
            for column in range(order):
                word = ids[np.uint64(at)]
                records[row, column] = word
                at += word != end  # The end mark repeats to fill the record.


@bare_kernel
def _sort(records: np.ndarray, keys: np.ndarray, spare: np.ndarray, bins: np.ndarray, shared: np.ndarray) -> None:
    """Leave the sorted rows in the low halves of `keys`, and in `shared` how many words each has like the one before.

    Column by column, each run of rows that agree so far is sorted by its next word. Most runs soon hold one row.
    """
    size = len(records)
    for i in range(size):
        keys[i] = i
    for column in range(records.shape[1] - 1):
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
                for i in range(start + 1, stop):
                    key = keys[i]
                    while i > start and keys[np.uint64(i - 1)] > key:
                        keys[np.uint64(i)] = keys[np.uint64(i - 1)]
                        i -= 1
                    keys[i] = key
            else:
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
            for i in range(start + 1, stop):
                shared[np.uint64(i)] += keys[np.uint64(i)] >> 32 == keys[np.uint64(i - 1)] >> 32


# Columns of the state that `_tally` keeps for each order.
_BEGAN, _DISTINCT, _HAS_CHILD, _DROPPED, _NODES, _RUNS = range(6)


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
    """One pass over the sorted records. `out[level]` gets rows of words, counts, and each run's dropped count."""
    order, size = len(min_counts), len(records)
    depth, row = 0, np.uint64(0)
    for i in range(size + 1):
        if i + 8 < size:
            prefetch(records, (keys[i + 8] & 0xFFFFFFFF) * (order + 1))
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
            out[level, 0, node], out[level, 1, node] = records[row, level], count
            flags[level, node] = FIRST * (1 - state[level, _HAS_CHILD]) + PARENT * state[above, _HAS_CHILD]
            state[level, _HAS_CHILD] = 1
            if state[above, _HAS_CHILD]:
                out[above, 2, state[above, _RUNS]] = state[above, _DROPPED]
                state[above, _RUNS] += 1
        if i == size:
            break
        row = np.uint64(keys[i] & 0xFFFFFFFF)
        depth = 1
        while depth < order and records[row, np.uint64(depth - 1)] != end:
            depth += 1
        before = records[row, order]
        seen = size  # Nothing precedes the start mark, so n-grams that begin with it keep their raw counts.
        if before >= 0:
            seen = last_seen[before]
            last_seen[before] = i
        for level in range(np.uint64(1), np.uint64(same + 1)):
            state[level, _DISTINCT] += (seen < state[level, _BEGAN]) | (before < 0)
        for level in range(np.uint64(same + 1), np.uint64(depth + 1)):
            state[level, _BEGAN], state[level, _DISTINCT] = i, 1
            state[level, _HAS_CHILD] = state[level, _DROPPED] = 0


def _split(ids: np.ndarray, mapping: np.ndarray | None, plan: Plan, range_of: np.ndarray) -> tuple[None, list[Any]]:
    """The records of one shard, by range."""
    ids = np.require(ids if mapping is None else mapping[ids], np.int32, ["C", "W"])
    range_of = np.require(range_of, requirements="W")
    width = len(plan.min_counts) + 1
    sizes = np.zeros(range_of[-1] + 1, np.int64)
    _scatter(ids, plan.start, plan.end, range_of, sizes, np.empty((0, width), np.int32))
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    records = np.empty((len(ids), width), np.int32)
    _scatter(ids, plan.start, plan.end, range_of, bounds[:-1].copy(), records)
    return None, [records[start:stop] for start, stop in pairwise(bounds)]


def _count(pieces: list[np.ndarray], plan: Plan) -> tuple[Any, list[Nodes]]:
    """The n-grams of one range, from its records in every shard."""
    records = np.concatenate(pieces)
    pieces.clear()
    size, order = len(records), len(plan.min_counts)
    keys, shared = np.empty(size, np.int64), np.zeros(size, np.uint8)
    _sort(records, keys, np.empty(size, np.int64), np.empty(2048, np.int64), shared)
    state, frequencies = np.zeros((order + 1, 6), np.int64), np.zeros((order, 6), np.int64)
    out, flags = np.empty((order, 3, size), np.int32), np.empty((order, size), np.uint8)
    least, last_seen = np.array(plan.min_counts, np.int64), np.full(plan.size, -1, np.int32)
    _tally(records, keys, shared, plan.end, plan.kneser_ney, least, last_seen, state, frequencies, out, flags)
    del records, keys
    levels = [
        Nodes(*(part.copy() for part in (*out[level, :2, :nodes], flags[level, :nodes], out[level, 2, :runs])))
        for level, (nodes, runs) in enumerate(state[:order, _NODES:])
    ]
    largest = max(int(level.counts.max(initial=0)) for level in levels)
    return (frequencies[:, :5], state[:order, _NODES:], largest), levels


def _count_in_turn(pieces: list[np.ndarray], plan: Plan, share: int) -> tuple[Any, list[Nodes]]:
    """A common word makes a range larger than a thread's share of memory. A process counts one such at a time."""
    with _LARGE_RANGE if sum(map(len, pieces)) > share else nullcontext():
        return _count(pieces, plan)


def record_bytes(order: int) -> int:
    """Memory for each record while a range is counted: the record, a copy or its n-grams, and the sort keys."""
    return 8 * (order + 1) + 17


def _ranges(occurrences: np.ndarray, order: int, workers: Workers, budget: int) -> np.ndarray:
    """The range of each word. Ranges hold about equal numbers of records, but a word is never split."""
    # Half of the budget is for counting. On a cluster it is each worker's, and few ranges mean few tasks.
    room = budget // 2 // record_bytes(order)
    needed = 2 * record_bytes(order) * int(occurrences.max())
    check_fits(needed, budget, "Counting what follows the commonest word", "use part of the text with --sample")
    total = int(occurrences.sum())
    wanted = total // (8 * workers.threads) if workers.remote else max(total // _MOST_RANGES, _CACHED_RECORDS)
    step = max(min(wanted, room // (4 * workers.threads)), 1000)
    ends = np.cumsum(occurrences)
    changes = (np.diff(ends // step) > 0) | (occurrences[:-1] > step)
    return np.concatenate([[0], np.cumsum(changes)]).astype(np.int32)


def count_ngrams(
    shards: Sequence[Any],
    occurrences: np.ndarray,
    plan: Plan,
    workers: Workers,
    budget: int,
    mapping: np.ndarray | None = None,
) -> Counts:
    """Count the n-grams of `shards`, or of `mapping[shard]`. `occurrences` says how often each id occurs in those."""
    range_of = _ranges(occurrences, len(plan.min_counts), workers, budget)
    split = [pieces for _, pieces in workers.hold(_split, shards, mapping, plan, range_of)]
    ranges = [list(pieces) for pieces in zip(*split, strict=True)]
    del split
    share = budget // (2 * record_bytes(len(plan.min_counts)) * workers.threads)
    counted = workers.hold(_count_in_turn, (ranges.pop(0) for _ in range(len(ranges))), plan, share)
    frequencies, sizes, largest = zip(*(summary for summary, _ in counted), strict=True)
    nodes, runs = np.sum(sizes, axis=0).T
    pieces = [levels for _, levels in counted]
    return Counts(pieces, np.sum(frequencies, axis=0), nodes, int(runs.sum()), max(largest), int(occurrences.sum()))
