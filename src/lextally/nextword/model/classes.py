"""Class-based n-grams (Brown et al., 1992).

p(word | context) = p(its class | the classes before it) * p(word | its class)
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lextally.nextword.model.trie import Trie

_STEPS = 8  # The file has this many codes for each doubling of a word's count.


def code_counts(occurrences: np.ndarray) -> np.ndarray:
    """Give each word a byte: zero if it never occurs, and otherwise the logarithm of its count."""
    codes = np.minimum(1.5 + _STEPS * np.log2(np.maximum(occurrences, 1)), 255)
    return np.where(occurrences > 0, codes, 0).astype(np.uint8)


class Members(NamedTuple):
    """These arrays list each class's words. Each clustering has a row, and classes are numbered across rows."""

    classes: np.ndarray  # [row, word]
    shares: np.ndarray  # [row, word]: p(word | its class)
    ranked_words: np.ndarray  # The words are sorted by class, and the likeliest of each comes first.
    ranked_shares: np.ndarray  # These are the shares of the ranked words.
    bounds: np.ndarray  # Each class starts here in the ranked arrays.
    first_classes: np.ndarray  # This has the first class of each row, and then the number of classes.


@dataclass(frozen=True, eq=False)
class WordClasses:
    """The words are clustered any number of times, coarsest first, and each clustering has its own trie."""

    classes: np.ndarray  # [row, word]
    counts: np.ndarray  # The words' counts are stored as `code_counts` gives them.
    tries: tuple[Trie, ...]

    @classmethod
    def none(cls, size: int) -> "WordClasses":
        return cls(np.zeros((0, size), np.uint16), np.zeros(0, np.uint8), ())

    @property
    def occurrences(self) -> np.ndarray:
        return np.where(self.counts > 0, np.exp2(self.counts / _STEPS), 0)

    def members(self, *others: np.ndarray) -> Members:
        """List the members of these clusterings and then of `others`, each of which gives every word a class."""
        rows = np.vstack([self.classes, *others])
        first_classes = np.cumsum([0, *(trie.size for trie in self.tries), *(int(row.max()) + 1 for row in others)])
        classes = (rows + first_classes[:-1, None]).astype(np.int32)
        counts = self.occurrences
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
