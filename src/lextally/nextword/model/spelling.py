"""Find the corpus's own misspellings, which are rare words that are one typo from a far likelier one.

This is the noisy channel model (Kernighan, Church and Gale, 1990). A word is taken for a misspelling where typos of its
neighbour would explain it: where p(neighbour | context) * p(that typo) is more than p(word | context).
"""

import numpy as np

from lextally.nextword.model.constants import NextWordConstants
from lextally.nextword.model.levels import unpack
from lextally.nextword.model.lexicon import Lexicon, word_at
from lextally.nextword.model.mixture import Mixture
from lextally.nextword.model.prefixes import one_typo_from

_VOWELS = frozenset("aeiouy")


def _shared(first: str, second: str) -> int:
    """Count the letters that two words share at their start."""
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def typo_probability(written: str, meant: str, constants: NextWordConstants) -> float:
    """Give the probability of the one typo between two words, or 0. A changed last letter mostly makes a new word."""
    start = _shared(written, meant)
    end = _shared(written[start:][::-1], meant[start:][::-1])
    wrong, right = written[start : len(written) - end], meant[start : len(meant) - end]
    if len(wrong) == len(right) == 2 and wrong == right[::-1]:
        return constants.usual_typo
    if max(len(wrong), len(right)) != 1 or not (wrong + right).isalpha():
        return 0.0
    if wrong + right == written[start - 1 : start]:  # A letter is doubled, or is not.
        return constants.usual_typo
    if end == 0:
        return 0.0
    if _VOWELS.issuperset(wrong + right):
        return constants.usual_typo
    return constants.long_word_typo if len(written) >= constants.long_word else constants.other_typo


class TypoCorrector:
    """This finds the words that a word may misspell. Whether it does so depends on the context."""

    def __init__(self, lexicon: Lexicon, mixture: Mixture) -> None:
        self._lexicon, self._constants, self._counts = lexicon, mixture.constants, unpack(mixture.words, 1)[0].counts
        self._rare = max(self._constants.rare_share * self._counts.sum(dtype=np.int64), self._constants.rare_count)

    def corrections(self, word: int) -> dict[int, float]:
        """Find the words that may have been meant, each with the weight that its probability has against this word's.

        They are at least as common, and the weight is the probability of the typo. If the counts alone say that typos
        explain a long word several times over, the weight is that many times more, so its context must argue for it.
        """
        if word >= len(self._counts) or self._counts[word] > self._rare:
            return {}
        near, usual = self._neighbours(word), self._constants.usual_typo
        for step in [other for other in near if near[other] == usual and self._counts[other] <= self._rare]:
            further = self._neighbours(step)  # Tommorow leads to tomorrow by way of tomorow.
            near = {other: usual * probability for other, probability in further.items()} | near
        near.pop(word, None)
        near = {other: near[other] for other in near if self._counts[other] >= self._counts[word]}
        if not near or len(word_at(self._lexicon.vocabulary, word)) < self._constants.long_word:
            return near
        count = max(self._counts.item(word), 1)
        return {other: typo * max(typo * self._counts.item(other) / count, 1) for other, typo in near.items()}

    def _neighbours(self, word: int) -> dict[int, float]:
        vocabulary = self._lexicon.vocabulary
        written = word_at(vocabulary, word)
        if len(written) < self._constants.shortest_misspelling or not written.isalpha():
            return {}
        is_name = word_at(self._lexicon.spellings, word)[0].isupper()
        # Each word ends in a NUL, so these are whole words. One with another first letter is mostly another word.
        typos, found = one_typo_from(vocabulary, written + "\0", sure=written[0]), {}
        for other in {*typos.likely[:, 0].tolist(), *typos.unlikely[:, 0].tolist()} - {word}:
            if probability := typo_probability(written, word_at(vocabulary, other), self._constants):
                found[other] = self._constants.other_typo if is_name else probability  # Names are spelt in many ways.
        return found
