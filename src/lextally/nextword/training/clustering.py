"""Find word classes by the exchange algorithm, which moves each word to the class that best explains its neighbours.

The aim is the likelihood of a bigram model over classes (Kneser and Ney, 1993).
"""

from collections.abc import Sequence

import numpy as np

from lextally.nextword.model.levels import Level
from lextally.runtime.kernels import bare_kernel, inline
from lextally.runtime.threads import map_threads

# The marks have a class each. Words too rare to place share one: a class fitted to one sighting only memorises it.
START_CLASS, END_CLASS, RARE_CLASS, _FIRST_FREE = range(4)

_LEAST_COUNT = 4
_MOST_WORDS = 100_000
_MOST_BIGRAMS = 4_000_000
_ROUNDS = 8


@inline
def _growth(total: np.float32, added: np.float32) -> np.float32:
    """Estimate how much x log x grows from `total` to `total + added`, for each unit added, but for a constant.

    It is the logarithm of a point between the two, read from the bits of a float so that loops over it vectorise.
    """
    point = np.float32(total + added * (np.float32(0.368) + np.float32(0.132) * total / (total + added)))
    bits = np.int32(point.view(np.int32))
    part = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
    bend = part * (np.float32(1) - part) * (np.float32(0.4228) - np.float32(0.1565) * part)
    return np.float32(np.int32(bits >> 23)) - np.float32(127) + part + bend


@bare_kernel
def _exchange(
    words: np.ndarray,
    bounds: np.ndarray,
    neighbours: np.ndarray,
    counts: np.ndarray,
    classes: np.ndarray,
    pairs: np.ndarray,
    sums: np.ndarray,
    found: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Move each of `words` to its best class, once.

    A word has two lists of neighbours, before it and after it. Row `c` of `pairs` counts the classes that follow class
    `c`, row `size + c` those that precede it, and the last two rows hold the totals of each kind. `sums` gathers one
    word's counts by those rows, `found` lists the rows that it touched, and `scores` is its gain in each class.
    """
    size = len(scores)
    for word in words:
        used = 0
        for side in range(2):
            total = 0.0
            for at in range(bounds[side, word], bounds[side, word + 1]):
                row = np.uint64(side * size + classes[neighbours[side, at]])
                found[used] = row
                used += 1 if sums[row] == 0 else 0
                sums[row] += counts[side, at]
                total += counts[side, at]
            found[used] = 2 * size + side
            sums[2 * size + side] = total
            used += 1 if total > 0 else 0
        for sign in (-1, 1):  # Take the word out of its class, then put it into the best.
            own = classes[word]
            for i in range(used):
                row = found[i]
                pairs[row, own] = max(pairs[row, own] + sign * sums[row], 0)
                if row < 2 * size:
                    mirrored = own + size if row < size else own
                    pairs[mirrored, row % size] = pairs[row, own]
            if sign == 1:
                break
            for c in range(size):
                scores[c] = 0
            for i in range(used):
                row, added = np.uint64(found[i]), sums[found[i]]
                weight = added if row < 2 * size else -added
                for c in range(np.uint64(size)):
                    scores[c] += weight * _growth(pairs[row, c], added)
            for c in range(_FIRST_FREE, size):
                if scores[c] > scores[own]:
                    own = c
            classes[word] = own
        for i in range(used):
            sums[found[i]] = 0


def _neighbours(bigrams: Level, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List the words before and after each word. Gives the bounds of the lists, their words, and their counts."""
    at_least = np.bincount(np.minimum(bigrams.counts, 1000))[::-1].cumsum()[::-1]
    used = np.flatnonzero(bigrams.counts >= np.count_nonzero(at_least > _MOST_BIGRAMS))
    first, second = bigrams.contexts[bigrams.runs[used]].astype(np.int32), bigrams.words[used]
    apart = first != second  # A word beside itself would count twice, and says little.
    first, second, counts = first[apart], second[apart], bigrams.counts[used[apart]].astype(np.float32)
    by_second = np.argsort(second.astype(np.int64) * size + first)
    bounds = np.stack([np.r_[0, np.bincount(side, minlength=size).cumsum()] for side in (second, first)])
    return bounds, np.stack([first[by_second], second]), np.stack([counts[by_second], counts])


def cluster(bigrams: Level, occurrences: np.ndarray, start: int, end: int, sizes: Sequence[int]) -> list[np.ndarray]:
    """Cluster the words once for each number of classes in `sizes`, and give each word's class."""
    by_count = np.argsort(-occurrences, kind="stable")[:_MOST_WORDS]
    words = by_count[(occurrences[by_count] >= _LEAST_COUNT) & (by_count != start) & (by_count != end)]
    bounds, neighbours, counts = _neighbours(bigrams, len(occurrences))

    def classify(size: int) -> np.ndarray:
        classes = np.full(len(occurrences), RARE_CLASS, np.int32)
        classes[[start, end]] = START_CLASS, END_CLASS
        # The commonest words start alone, and all others together.
        classes[words] = np.minimum(_FIRST_FREE + np.arange(len(words)), size - 1)
        cells = np.repeat(classes, np.diff(bounds[1])) * size + classes[neighbours[1]]
        follows = np.bincount(cells, counts[1], size * size).reshape(size, size)
        pairs = np.vstack([follows, follows.T, follows.sum(axis=0), follows.sum(axis=1)]).astype(np.float32, order="C")
        sums, scores = np.zeros(len(pairs), np.float32), np.zeros(size, np.float32)
        found = np.zeros(len(pairs) + 1, np.int64)
        for done in range(_ROUNDS):
            # Common words shape the classes, and they are cheap to move, so the early rounds are theirs alone.
            moved = words[: max(len(words) >> max(_ROUNDS - 3 - done, 0), 4 * size)]
            _exchange(moved, bounds, neighbours, counts, classes, pairs, sums, found, scores)
        return classes

    return map_threads(classify, sizes)
