"""N-grams of word classes: p(word | context) = p(its class | the classes before it) * p(word | its class)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from lextally.nextword.search import Members
from lextally.nextword.trie import Trie

_STEPS = 8  # Codes for each doubling of a word's count.


def code_counts(occurrences: np.ndarray) -> np.ndarray:
    """A byte for each word: zero if it never occurs, and otherwise the logarithm of its count."""
    return np.where(occurrences > 0, np.minimum(1.5 + _STEPS * np.log2(np.maximum(occurrences, 1)), 255), 0).astype(
        np.uint8
    )


@dataclass(frozen=True, eq=False)
class WordClasses:
    """Several ways of classing the same words, coarsest first, each with its trie. There may be none."""

    classes: np.ndarray  # [row, word]
    counts: np.ndarray  # Coded.
    tries: tuple[Trie, ...]

    @classmethod
    def none(cls, size: int) -> "WordClasses":
        return cls(np.zeros((0, size), np.uint16), np.zeros(0, np.uint8), ())

    @cached_property
    def firsts(self) -> list[int]:
        """Where each row's classes start when all are numbered together, then their number."""
        return list(accumulate((trie.size for trie in self.tries), initial=0))

    @cached_property
    def members(self) -> Members:
        rows = np.array(self.firsts)
        classes = (self.classes + rows[:-1, None]).astype(np.int32)
        shares, words = np.zeros(classes.shape), np.zeros(classes.shape, np.int32)
        counts, likeliest = np.exp2(self.counts / _STEPS) * (self.counts > 0), np.argsort(~self.counts, kind="stable")
        for row, own in enumerate(self.classes):
            shares[row] = counts / np.maximum(np.bincount(own, counts), 1)[own]
            words[row] = likeliest[np.argsort(own[likeliest], kind="stable")]
        bounds = np.concatenate([[0], np.bincount(classes.ravel(), minlength=rows[-1]).cumsum()])
        return Members(classes, shares, words.ravel(), bounds, np.take_along_axis(shares, words, 1).ravel(), rows)
