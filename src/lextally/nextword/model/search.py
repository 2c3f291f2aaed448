"""The exact k likeliest words of a mixture of lists, without scoring the vocabulary.

This is the threshold algorithm (Fagin, Lotem and Naor, 2001). Each round takes from every list the words to which that
list alone gives at least a cutoff, and scores them in full. No other word can score more than the sum of the largest
value left in each list, so the search ends once k words beat that sum. The vocabulary is alphabetical, which makes the
completions of a prefix a range of ids.

Words may be wanted in tiers, such as those that fit what was typed and those that need a typo. A word's score is its
probability times the weight of its tier.
"""

# Kernels cast integers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="arg-type"

from typing import NamedTuple

import numpy as np

from lextally.nextword.model.bits import BitLayout, find, seek, weight_of, word_of
from lextally.nextword.model.classes import Members
from lextally.nextword.model.constants import LONGEST_WINDOW
from lextally.nextword.model.trie import BLOCK
from lextally.runtime.kernels import bare_kernel, inline, subroutine
from lextally.text.hashing import find_slot

_WORD, _PROBABILITY, _SCORE = range(3)
_FIRST_CUTOFF = 0.01
_LISTS_THAT_COUNT = 6  # The first cutoff guesses that this many lists share the score to beat.
_NARROW = 3000  # Below this many wanted words, it is quicker to look at each than to go through the classes.
_SLOTS = 2 * LONGEST_WINDOW  # The hash table of the cache's words has this many slots, which is a power of two.


class Runs(NamedTuple):
    """One run of a trie applies for each length of context. A word gets its weight there times the run's scale.

    It holds no more of the trie than the search reads, as every array in it adds to the cost of every call.
    """

    entries: np.ndarray
    layout: BitLayout
    discounts: np.ndarray
    block_maxima: np.ndarray
    spans: np.ndarray
    scales: np.ndarray


class WordDistribution(NamedTuple):
    """The probability of the next word is the sum of what each of these parts gives it."""

    floor: float  # Every word of the trained vocabulary gets this much.
    ngrams: Runs
    personal: Runs  # The personal trie has no runs unless something has been learned.
    members: Members
    class_probabilities: np.ndarray
    recent: np.ndarray  # These tokens are in the cache,
    recent_probabilities: np.ndarray  # and each occurrence adds this much.
    longest_only: bool  # In stupid back-off, only the longest n-gram that has the word counts, or else the floor.


class Wanted(NamedTuple):
    """The search chooses among these words. Ids past `allowed` can only come from the cache, and are allowed."""

    allowed: np.ndarray
    tiers: tuple[np.ndarray, ...]  # Each tier has ranges of ids, as rows of (first, stop).
    weights: tuple[float, ...]  # No tier weighs more than the one before.
    least: float = 0.0  # No lower score is worth having.
    least_share: float = 0.0  # Later tiers must also reach this share of the first tier's best score.


class Candidate(NamedTuple):
    word: int
    probability: float
    score: float


class _Scratch(NamedTuple):
    cursors: np.ndarray  # Each class has a cursor at its likeliest word that has not been taken yet.
    keys: np.ndarray  # This hash table holds the id, plus one, of each word in the cache,
    cached: np.ndarray  # and this holds their probabilities.
    seen: np.ndarray  # A word's bit is set once some round has taken it.
    found: np.ndarray  # This round took these words.
    best: np.ndarray  # Each row has the fields of a Candidate, and the best comes first.


@bare_kernel
def spread(runs: Runs, out: np.ndarray) -> None:
    """Add a trie's whole distribution to `out`, which is cheap when its words are classes."""
    entries, layout, discounts = runs.entries, runs.layout, runs.discounts
    for level in range(len(runs.scales)):
        scale = runs.scales[level]
        for node in range(runs.spans[level, 0], runs.spans[level, 1]):
            out[np.uint64(word_of(entries, layout, node))] += scale * weight_of(entries, layout, discounts, level, node)


@inline
def _take(word: int, scratch: _Scratch, count: int) -> int:
    """Add a word to those found, unless it has been seen. Gives their new count."""
    if scratch.seen[word >> 3] >> (word & 7) & 1:
        return count
    scratch.seen[word >> 3] |= 1 << (word & 7)
    scratch.found[count] = word
    return count + 1


@inline
def _wanted(word: int, ranges: np.ndarray) -> bool:
    inside = False
    for i in range(len(ranges)):
        inside |= (ranges[i, 0] <= word) & (word < ranges[i, 1])
    return inside


@inline
def _nodes_within(entries: np.ndarray, layout: BitLayout, start: int, end: int, low: int, high: int) -> tuple[int, int]:
    """Find the nodes of a run whose words are from `low` up to `high`."""
    if start == 0:  # This run holds every word.
        return min(low, end), min(high, end)
    node = seek(entries, layout, start, end, low)
    if node == end or word_of(entries, layout, node) >= high:
        return node, node
    return node, seek(entries, layout, node, min(node + high - low, end), high)


@subroutine
def _collect(runs: Runs, ranges: np.ndarray, cutoff: float, scratch: _Scratch, count: int) -> tuple[int, float, float]:
    """Take the words that reach the cutoff in some run. Gives the count, and the sum and largest of what is left."""
    entries, layout, discounts = runs.entries, runs.layout, runs.discounts
    bound = largest = 0.0
    for level in range(len(runs.scales)):
        scale, start, end = runs.scales[level], runs.spans[level, 0], runs.spans[level, 1]
        left = 0.0
        for i in range(len(ranges)):
            node, stop = _nodes_within(entries, layout, start, end, ranges[i, 0], ranges[i, 1])
            while node < stop:  # Step over a whole block where even its maximum falls short.
                step, value = BLOCK, scale * runs.block_maxima[node // BLOCK]
                if value >= cutoff or node % BLOCK or node + BLOCK > stop:
                    step, value = 1, scale * weight_of(entries, layout, discounts, level, node)
                if value >= cutoff:
                    count = _take(word_of(entries, layout, node), scratch, count)
                else:
                    left = max(left, value)
                node += step
        bound, largest = bound + left, max(largest, left)
    return count, bound, largest


@subroutine
def _collect_members(
    members: Members, probabilities: np.ndarray, ranges: np.ndarray, cutoff: float, scratch: _Scratch, count: int
) -> tuple[int, float, float]:
    """Take the words that reach the cutoff through their class's probability. The results are as in `_collect`."""
    classes, cursors = members.classes, scratch.cursors
    width = 0
    for i in range(len(ranges)):
        width += ranges[i, 1] - ranges[i, 0]
    bound = largest = 0.0
    for row in range(len(classes)):
        left = 0.0
        if width < _NARROW:
            for i in range(len(ranges)):
                for word in range(ranges[i, 0], min(ranges[i, 1], classes.shape[1])):
                    value = probabilities[classes[row, word]] * members.shares[row, word]
                    if value >= cutoff:
                        count = _take(word, scratch, count)
                    else:
                        left = max(left, value)
        else:
            for group in range(members.first_classes[row], members.first_classes[row + 1]):
                while cursors[group] < members.bounds[group + 1]:
                    value = probabilities[group] * members.ranked_shares[cursors[group]]
                    if value < cutoff:
                        left = max(left, value)
                        break
                    if _wanted(members.ranked_words[cursors[group]], ranges):
                        count = _take(members.ranked_words[cursors[group]], scratch, count)
                    cursors[group] += 1
        bound, largest = bound + left, max(largest, left)
    return count, bound, largest


@subroutine
def _collect_recent(
    recent: np.ndarray, ranges: np.ndarray, cutoff: float, scratch: _Scratch, count: int
) -> tuple[int, float]:
    """Take the words that reach the cutoff in the cache. Gives the count, and the largest value left."""
    left = 0.0
    for word in recent:
        if _wanted(word, ranges):
            value = scratch.cached[find_slot(scratch.keys, word + 1, _SLOTS)]
            if value >= cutoff:
                count = _take(word, scratch, count)
            else:
                left = max(left, value)
    return count, left


@subroutine
def _from_runs(runs: Runs, longest_only: bool, word: int) -> float:
    entries, layout, discounts = runs.entries, runs.layout, runs.discounts
    total = 0.0
    for level in range(len(runs.scales)):
        node = find(entries, layout, runs.spans[level, 0], runs.spans[level, 1], word)
        if node < 0:
            break  # Nor is it after any longer context.
        value = runs.scales[level] * weight_of(entries, layout, discounts, level, node)
        total = value if longest_only else total + value
    return total


@inline
def _probability(distribution: WordDistribution, scratch: _Scratch, word: int) -> float:
    members = distribution.members
    total = _from_runs(distribution.ngrams, distribution.longest_only, word)
    if word < members.classes.shape[1]:
        if total == 0 or not distribution.longest_only:
            total += distribution.floor
        for row in range(len(members.classes)):
            total += distribution.class_probabilities[members.classes[row, word]] * members.shares[row, word]
    total += _from_runs(distribution.personal, np.bool_(False), word)
    return total + scratch.cached[find_slot(scratch.keys, word + 1, _SLOTS)]


@inline
def _insert(word: int, probability: float, score: float, best: np.ndarray, filled: int) -> int:
    """Put a word in its place among the best so far, if it has one. Gives their new count."""
    at = filled
    while at > 0 and (score > best[at - 1, _SCORE] or (score == best[at - 1, _SCORE] and word < best[at - 1, _WORD])):
        if at < len(best):
            for field in range(3):
                best[at, field] = best[at - 1, field]
        at -= 1
    if at < len(best):
        best[at, _WORD], best[at, _PROBABILITY], best[at, _SCORE] = word, probability, score
    return min(filled + 1, len(best))


@inline
def _collect_all(
    distribution: WordDistribution, ranges: np.ndarray, cutoff: float, scratch: _Scratch
) -> tuple[int, float, float]:
    """Run one round. Gives how many words it took, the most that any other can have, and the largest value left."""
    count, bound, largest = _collect(distribution.ngrams, ranges, cutoff, scratch, np.int64(0))
    count, left, peak = _collect(distribution.personal, ranges, cutoff, scratch, count)
    bound, largest = bound + left, max(largest, peak)
    count, left, peak = _collect_members(
        distribution.members, distribution.class_probabilities, ranges, cutoff, scratch, count
    )
    bound, largest = bound + left, max(largest, peak)
    count, left = _collect_recent(distribution.recent, ranges, cutoff, scratch, count)
    return count, bound + left + distribution.floor, max(largest, left)


@bare_kernel
def _search(distribution: WordDistribution, wanted: Wanted, scratch: _Scratch) -> int:
    for i, token in enumerate(distribution.recent):
        slot = find_slot(scratch.keys, token + 1, _SLOTS)
        scratch.keys[slot] = token + 1
        scratch.cached[slot] += distribution.recent_probabilities[i]
    best, filled, least = scratch.best, 0, wanted.least
    for tier in range(len(wanted.tiers)):
        ranges, weight = wanted.tiers[tier], wanted.weights[tier]
        if tier == 1 and filled:
            least = max(least, wanted.least_share * best[0, _SCORE])
        to_beat = max(best[filled - 1, _SCORE], least) if filled == len(best) else least
        if not len(ranges) or to_beat > weight:
            continue
        for group in range(len(scratch.cursors)):
            scratch.cursors[group] = distribution.members.bounds[group]
        cutoff = to_beat / weight / _LISTS_THAT_COUNT if to_beat > 0 else _FIRST_CUTOFF
        while True:
            count, bound, largest = _collect_all(distribution, ranges, cutoff, scratch)
            for i in range(count):
                word = np.int64(scratch.found[i])
                if word >= len(wanted.allowed) or wanted.allowed[word]:
                    probability = _probability(distribution, scratch, word)
                    if weight * probability >= least:
                        filled = _insert(word, probability, weight * probability, best, filled)
            to_beat = max(best[filled - 1, _SCORE], least) if filled == len(best) else least
            if not largest > 0 or to_beat > weight * bound * (1 + 1e-9):
                break
            # Lower the cutoff about as far as the bound must fall, and at most eight times.
            needed = 0.7 * to_beat / (weight * bound)
            cutoff = largest * (min(needed, 1.0) if needed > 0.125 else 0.125)
    return filled


def top_words(distribution: WordDistribution, wanted: Wanted, k: int) -> list[Candidate]:
    """Find the k wanted words with the highest scores. The lower id wins a tie.

    Any ranges past `allowed` stand last in the first tier, in order.
    """
    first = wanted.tiers[0]
    size = max(len(wanted.allowed), int(first[-1, 1]) if len(first) else 0)
    scratch = _Scratch(
        cursors=np.empty(len(distribution.members.bounds), np.int64),
        keys=np.zeros(_SLOTS, np.int32),
        cached=np.zeros(_SLOTS),
        seen=np.zeros(size // 8 + 1, np.uint8),
        found=np.empty(size, np.int32),
        best=np.empty((min(k, size), 3)),
    )
    filled = _search(distribution, wanted, scratch)
    return [Candidate(int(word), probability, score) for word, probability, score in scratch.best[:filled].tolist()]
