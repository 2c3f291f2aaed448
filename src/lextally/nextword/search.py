"""The exact k likeliest words of a mixture of lists, without scoring the vocabulary.

This is the threshold algorithm (Fagin, Lotem and Naor, 2001). Each round takes from every list the words to which that
list alone gives at least a cutoff, and scores them in full. No other word can score more than the sum of the largest
value left in each list, so the search ends once k words beat that sum. The vocabulary is alphabetical, which makes the
completions of a prefix a range of ids.
"""

# Kernels cast integers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="arg-type"

from typing import Any, NamedTuple

import numpy as np

from lextally.nextword.bits import find, seek, weight_of, word_of
from lextally.nextword.prefixes import Range
from lextally.nextword.trie import BLOCK, Trie
from lextally.runtime.kernels import bare_kernel, inline

_FIRST_CUTOFF = 0.01
_NARROW = 3000  # Below this many wanted words, it is quicker to look at each than to go through the classes.
_SLOTS = 512  # For the cache's words: a power of two, well above its window.


class Members(NamedTuple):
    """The words of each class. There is a row for each way of classing words, and classes are numbered across rows."""

    classes: np.ndarray  # [row, word]
    shares: np.ndarray  # [row, word]: p(word | its class)
    words: np.ndarray  # By class, likeliest first.
    bounds: np.ndarray  # Of each class in `words`.
    ranked_shares: np.ndarray
    rows: np.ndarray  # The first class of each row, then the number of classes.


class Lists(NamedTuple):
    """The runs of one trie that apply, by length of context. A word gets its weight in a run times that run's scale."""

    trie: Trie
    spans: np.ndarray
    scales: np.ndarray


@bare_kernel
def spread(trie: Trie, spans: np.ndarray, scales: np.ndarray, column: int, first: int, out: np.ndarray) -> None:
    """Add up a trie's whole distribution from `out[first]` on, which is cheap when its words are classes."""
    entries, layout, discounts = trie.entries, trie.layout, trie.discounts
    for level in range(len(discounts)):
        scale = scales[column + level]
        for node in range(spans[column + level, 0], spans[column + level, 1]):
            weight = weight_of(entries, layout, discounts, level, node)
            out[np.uint64(first + word_of(entries, layout, node))] += scale * weight


@inline
def _note(word: int, seen: np.ndarray, found: np.ndarray, count: int) -> int:
    if seen[word >> 3] >> (word & 7) & 1:
        return count
    seen[word >> 3] |= 1 << (word & 7)
    found[count] = word
    return count + 1


@inline
def _wanted(word: int, ranges: np.ndarray) -> bool:
    inside = False
    for i in range(len(ranges)):
        inside |= (ranges[i, 0] <= word) & (word < ranges[i, 1])
    return inside


@bare_kernel
def _collect(
    lists: Lists, ranges: np.ndarray, cutoff: float, seen: np.ndarray, found: np.ndarray, count: int
) -> tuple[int, float, float]:
    """Note the words that reach the cutoff in some run. Gives the count, and the sum and largest of what is left."""
    trie = lists.trie
    entries, layout, discounts, peaks, summits = trie.entries, trie.layout, trie.discounts, trie.peaks, trie.summits
    bound = largest = 0.0
    for level in range(len(lists.scales)):
        scale, start, end = lists.scales[level], lists.spans[level, 0], lists.spans[level, 1]
        left = 0.0
        for i in range(len(ranges)):
            node, stop = (
                seek(entries, layout, start, end, ranges[i, 0]),
                seek(entries, layout, start, end, ranges[i, 1]),
            )
            while node < stop:
                step = BLOCK * BLOCK
                value = scale * summits[node // step]
                if value >= cutoff or node % step or node + step > stop:
                    step = BLOCK
                    value = scale * peaks[node // step]
                    if value >= cutoff or node % step or node + step > stop:
                        step = 1
                        value = scale * weight_of(entries, layout, discounts, level, node)
                if value >= cutoff:
                    count = _note(word_of(entries, layout, node), seen, found, count)
                else:
                    left = max(left, value)
                node += step
        bound, largest = bound + left, max(largest, left)
    return count, bound, largest


@bare_kernel
def _collect_members(
    members: Members,
    chances: np.ndarray,
    cursors: np.ndarray,
    ranges: np.ndarray,
    cutoff: float,
    seen: np.ndarray,
    found: np.ndarray,
    count: int,
) -> tuple[int, float, float]:
    """The same for classes, whose probabilities are `chances`."""
    classes, shares, words, bounds, ranked_shares, rows = members
    width = 0
    for i in range(len(ranges)):
        width += ranges[i, 1] - ranges[i, 0]
    bound = largest = 0.0
    for row in range(len(classes)):
        left = 0.0
        if width < _NARROW:
            for i in range(len(ranges)):
                for word in range(ranges[i, 0], min(ranges[i, 1], classes.shape[1])):
                    value = chances[classes[row, word]] * shares[row, word]
                    if value >= cutoff:
                        count = _note(word, seen, found, count)
                    else:
                        left = max(left, value)
        else:
            for group in range(rows[row], rows[row + 1]):
                while cursors[group] < bounds[group + 1]:
                    value = chances[group] * ranked_shares[cursors[group]]
                    if value < cutoff:
                        left = max(left, value)
                        break
                    if _wanted(words[cursors[group]], ranges):
                        count = _note(words[cursors[group]], seen, found, count)
                    cursors[group] += 1
        bound, largest = bound + left, max(largest, left)
    return count, bound, largest


@bare_kernel
def _score(lists: Lists, longest_only: bool, word: int) -> float:
    entries, layout, discounts = lists.trie.entries, lists.trie.layout, lists.trie.discounts
    score = 0.0
    for level in range(len(lists.scales)):
        node = find(entries, layout, lists.spans[level, 0], lists.spans[level, 1], word)
        if node < 0:
            break  # Nor is it after any longer context.
        value = lists.scales[level] * weight_of(entries, layout, discounts, level, node)
        score = value if longest_only else score + value
    return score


@inline
def _slot(keys: np.ndarray, word: int) -> int:
    slot = word * 0x9E3779B1 >> 12 & _SLOTS - 1
    while keys[slot] != word + 1 and keys[slot] != 0:
        slot = slot + 1 & _SLOTS - 1
    return slot


@bare_kernel
def _search(
    words: Trie,
    learned: Trie,
    members: Members,
    columns: tuple[int, int],
    longest_only: bool,
    spans: np.ndarray,
    scales: np.ndarray,
    chances: np.ndarray,
    ids: np.ndarray,
    recalled: np.ndarray,
    allowed: np.ndarray,
    ranges: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    best: np.ndarray,
    scores: np.ndarray,
) -> int:
    cursors, keys, values, seen, found = scratch
    cache_column, learned_column = columns
    floor, after = scales[0] / (words.levels[1] - 1), 1 + len(words.discounts)
    general = Lists(words, spans[1:after], scales[1:after])
    personal = Lists(learned, spans[learned_column:], scales[learned_column:])
    recent = ids[max(len(ids) - 1 - len(recalled), 0) : len(ids) - 1]
    for i in range(len(recent)):
        slot = _slot(keys, recent[i])
        keys[slot] = recent[i] + 1
        for level in range(learned_column - cache_column):
            values[slot] += recalled[len(recent) - 1 - i, level] * scales[cache_column + level]
    k, filled, cutoff = len(best), 0, _FIRST_CUTOFF
    while True:
        count, bound, largest = _collect(general, ranges, cutoff, seen, found, np.int64(0))
        count, more, large = _collect(personal, ranges, cutoff, seen, found, count)
        bound, largest = bound + more, max(largest, large)
        count, more, large = _collect_members(members, chances, cursors, ranges, cutoff, seen, found, count)
        bound, largest, left = bound + more, max(largest, large), 0.0
        for word in recent:
            if _wanted(word, ranges):
                value = values[_slot(keys, word)]
                if value >= cutoff:
                    count = _note(word, seen, found, count)
                else:
                    left = max(left, value)
        bound, largest = bound + left + floor, max(largest, left)
        for i in range(count):
            word = np.int64(found[i])
            if word < len(allowed) and not allowed[word]:
                continue
            score = _score(general, longest_only, word)
            floored = not longest_only or score == 0
            score += _score(personal, np.bool_(False), word) + values[_slot(keys, word)]
            if word < members.classes.shape[1]:
                score += floor * floored
                for row in range(len(members.classes)):
                    score += chances[members.classes[row, word]] * members.shares[row, word]
            at = filled
            while at > 0 and (score > scores[at - 1] or (score == scores[at - 1] and word < best[at - 1])):
                if at < k:
                    best[at], scores[at] = best[at - 1], scores[at - 1]
                at -= 1
            if at < k:
                best[at], scores[at] = word, score
                filled = min(filled + 1, k)
        if not largest > 0 or (filled == k and scores[k - 1] > bound * (1 + 1e-9)):
            return filled
        needed = 0.7 * scores[k - 1] / bound if filled == k else 0.0
        cutoff = largest * (min(needed, 1.0) if needed > 0.125 else 0.125)


def top_words(parts: tuple[Any, ...], allowed: np.ndarray, ranges: list[Range], k: int) -> list[tuple[int, float]]:
    """The k likeliest allowed ids within the ranges, and their probabilities. Of equals, the lower id comes first.

    `parts` is what `Mixture.parts` gives. Ids past `allowed` are allowed: they can only come from the cache, and
    their ranges stand last, in order.
    """
    if not ranges:
        return []
    size = max(len(allowed), ranges[-1][1])
    cache = np.zeros(_SLOTS, np.int32), np.zeros(_SLOTS)
    scratch = parts[2].bounds.copy(), *cache, np.zeros(size // 8 + 1, np.uint8), np.empty(size, np.int32)
    best, scores = np.empty(min(k, size), np.int64), np.empty(min(k, size))
    filled = _search(*parts, allowed, np.array(ranges, np.int64), scratch, best, scores)  # type: ignore[call-arg]
    return list(zip(best[:filled].tolist(), scores[:filled].tolist(), strict=True))
