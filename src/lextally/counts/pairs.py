"""Numbering pairs of integers by sorting. Every n-gram is a pair: its prefix and its last token."""

from itertools import pairwise

import numpy as np

from lextally.learn.matrix import row_spans
from lextally.runtime.intrinsics import prefetch
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads, spans


@bare_kernel
def _deal(
    first: np.ndarray,
    second: np.ndarray,
    start: int,
    stop: int,
    bits: tuple[int, int, int],
    places: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Deal keys (low bits of first, second, position) into buckets by the high bits of first. With no keys, count."""
    low_bits, second_bits, position_bits = bits
    low_mask = (1 << low_bits) - 1
    for position in range(np.uint64(start), np.uint64(stop)):
        a, b = first[position], second[position]
        if a | b >= 0:
            bucket = np.uint64(a >> low_bits)
            if len(keys):
                pair = (a & low_mask) << second_bits | b
                keys[np.uint64(places[bucket])] = pair << position_bits | np.int64(position)
            places[bucket] += 1


@bare_kernel
def _count_distinct(keys: np.ndarray, position_bits: int) -> int:
    distinct = min(len(keys), 1)
    for i in range(1, len(keys)):
        distinct += (keys[i] ^ keys[i - 1]) >> position_bits != 0
    return distinct


@bare_kernel
def _assign(
    keys: np.ndarray,
    bucket: int,
    bits: tuple[int, int, int],
    rank: int,
    base: int,
    ranks: np.ndarray,
    firsts: np.ndarray,
    seconds: np.ndarray,
) -> None:
    low_bits, second_bits, position_bits = bits
    position_mask, second_mask = (1 << position_bits) - 1, (1 << second_bits) - 1
    rank -= 1
    previous = -1
    for i in range(len(keys)):
        prefetch(ranks, keys[min(i + 24, len(keys) - 1)] & position_mask)
        pair = keys[i] >> position_bits
        rank += pair != previous
        previous = pair
        ranks[np.uint64(keys[i] & position_mask)] = base + rank
        firsts[np.uint64(rank)] = bucket << low_bits | pair >> second_bits
        seconds[np.uint64(rank)] = pair & second_mask


def rank_pairs(
    first: np.ndarray, second: np.ndarray, base: int = 0, out: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rank each pair among the distinct pairs, from `base` on.

    Return the ranks and the distinct pairs' sorted halves, as int32.

    A pair with a negative half is skipped and gets -1, as do positions past the end of `second`.
    """
    size = len(second)
    first_bits, second_bits = int(first.max(initial=0)).bit_length(), int(second.max(initial=0)).bit_length()
    # Buckets keep a key within 63 bits, each sort within the cache, and the threads apart.
    bucket_bits = max(first_bits + second_bits + size.bit_length() - 63, min((size >> 16).bit_length(), 6, first_bits))
    bits = first_bits - bucket_bits, second_bits, size.bit_length()

    parts = spans(size, 200_000)
    places = np.zeros((len(parts), max(1 << bucket_bits, 16)), np.int64)

    def deal(keys: np.ndarray) -> None:
        map_threads(
            lambda i: _deal(first, second, parts[i].start, parts[i].stop, bits, places[i], keys), range(len(parts))
        )

    deal(np.empty(0, np.int64))
    bounds = np.concatenate([[0], np.cumsum(places.sum(axis=0))])[: (1 << bucket_bits) + 1]
    places[:] = np.cumsum(places.T).reshape(-1, len(parts)).T - places
    keys = np.empty(bounds[-1], np.int64)
    deal(keys)
    buckets = [keys[start:stop] for start, stop in pairwise(bounds)]
    shares = [range(len(buckets))[share] for share in row_spans(bounds)]

    def sort(bucket: int) -> int:
        buckets[bucket].sort()
        return _count_distinct(buckets[bucket], bits[2])

    distinct = map_threads(lambda share: [sort(bucket) for bucket in share], shares)
    starts = np.cumsum([0, *(count for share in distinct for count in share)]).tolist()
    ranks = np.empty(len(first), np.int32) if out is None else out
    ranks.fill(-1)
    firsts, seconds = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int32)

    def assign(share: range) -> None:
        for bucket in share:
            _assign(buckets[bucket], bucket, bits, starts[bucket], base, ranks, firsts, seconds)

    map_threads(assign, shares)
    return ranks, firsts, seconds
