"""Class-based n-grams (Brown et al., 1992).

p(word | context) = p(its class | the classes before it) * p(word | its class)
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lextally.nextword.model.trie import Trie

_STEPS = 8  # Codes for each doubling of a word's count.


def code_counts(occurrences: np.ndarray) -> np.ndarray:
    """A byte for each word: zero if it never occurs, and otherwise the logarithm of its count."""
    codes = np.minimum(1.5 + _STEPS * np.log2(np.maximum(occurrences, 1)), 255)
    return np.where(occurrences > 0, codes, 0).astype(np.uint8)


class Members(NamedTuple):
    """The words of each class. There is a row for each clustering, and classes are numbered across rows."""

    classes: np.ndarray  # [row, word]
    shares: np.ndarray  # [row, word]: p(word | its class)
    ranked_words: np.ndarray  # By class, likeliest first,
    ranked_shares: np.ndarray  # with their shares.
    bounds: np.ndarray  # Of each class in those two.
    first_classes: np.ndarray  # The first class of each row, then the number of classes.


@dataclass(frozen=True, eq=False)
class WordClasses:
    """Several clusterings of the same words, coarsest first, each with its trie. There may be none."""

    classes: np.ndarray  # [row, word]
    counts: np.ndarray  # As `code_counts` gives them.
    tries: tuple[Trie, ...]

    @classmethod
    def none(cls, size: int) -> "WordClasses":
        return cls(np.zeros((0, size), np.uint16), np.zeros(0, np.uint8), ())

    def members(self, *others: np.ndarray) -> Members:
        """Of these clusterings and then of `others`, each of which gives a class to every word."""
        rows = np.vstack([self.classes, *others])
        first_classes = np.cumsum([0, *(trie.size for trie in self.tries), *(int(row.max()) + 1 for row in others)])
        classes = (rows + first_classes[:-1, None]).astype(np.int32)
        counts = np.where(self.counts > 0, np.exp2(self.counts / _STEPS), 0)
        commonest_first = np.argsort(255 - self.counts, kind="stable")
        shares, ranked = np.zeros(classes.shape), np.zeros(classes.shape, np.int32)
        for row, own in enumerate(rows):
            shares[row] = counts / np.maximum(np.bincount(own, counts), 1)[own]
            ranked[row] = commonest_first[np.argsort(own[commonest_first], kind="stable")]
        return Members(
            classes=classes,
            shares=shares,
            ranked_words=ranked.ravel(),
            ranked_shares=np.take_along_axis(shares, ranked, 1).ravel(),
            bounds=np.concatenate([[0], np.bincount(classes.ravel(), minlength=first_classes[-1]).cumsum()]),
            first_classes=first_classes,
        )
