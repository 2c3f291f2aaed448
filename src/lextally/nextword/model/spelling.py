"""The corpus's own misspellings: rare words that are one slip from a far likelier one.

This is the noisy channel model (Kernighan, Church and Gale, 1990). A word is taken for a misspelling where slips of its
neighbour would explain it: where p(neighbour | context) * p(that slip) is more than p(word | context).
"""

import numpy as np

from lextally.nextword.model.lexicon import Lexicon, word_at
from lextally.nextword.model.prefixes import one_slip_from
from lextally.nextword.model.trie import Trie
from lextally.nextword.training.packing import unpack

_SHORTEST = 5  # Most short words are one slip from another.
_RARE_SHARE, _RARE_COUNT = 3e-5, 5  # A word is rare below either.
# How often the words that people find hard are misspelt in the ways in which people misspell, and in any other way.
_USUAL_SLIP, _OTHER_SLIP = 0.2, 0.01
_LONG, _SLIP_IN_LONG_WORD = 8, 0.05  # Few long words are one slip from another.
_VOWELS = frozenset("aeiouy")


def _shared(first: str, second: str) -> int:
    """How many letters two words start with alike."""
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def slip_probability(written: str, meant: str) -> float:
    """Zero unless the two differ by one slip. A different last letter mostly makes another word."""
    start = _shared(written, meant)
    end = _shared(written[start:][::-1], meant[start:][::-1])
    wrong, right = written[start : len(written) - end], meant[start : len(meant) - end]
    if len(wrong) == len(right) == 2 and wrong == right[::-1]:
        return _USUAL_SLIP
    if max(len(wrong), len(right)) != 1 or not (wrong + right).isalpha():
        return 0.0
    if wrong + right == written[start - 1 : start]:  # A letter is doubled, or is not.
        return _USUAL_SLIP
    if end == 0:
        return 0.0
    if _VOWELS.issuperset(wrong + right):
        return _USUAL_SLIP
    return _SLIP_IN_LONG_WORD if len(written) >= _LONG else _OTHER_SLIP


class Speller:
    """Finds the words of which a word may be a misspelling. Whether it is one depends on the context."""

    def __init__(self, lexicon: Lexicon, words: Trie) -> None:
        self._lexicon, self._counts = lexicon, unpack(words, 1)[0].counts
        self._rare = max(_RARE_SHARE * self._counts.sum(dtype=np.int64), _RARE_COUNT)

    def corrections(self, word: int) -> dict[int, float]:
        """Words that are at least as common, each with the weight that its probability has against this word's.

        That is the probability of the slip. Where the counts alone say that slips explain a long word several times
        over, it is that many times more, so the context must speak the louder for that word.
        """
        if word >= len(self._counts) or self._counts[word] > self._rare:
            return {}
        near = self._neighbours(word)
        for step in [other for other in near if near[other] == _USUAL_SLIP and self._counts[other] <= self._rare]:
            further = self._neighbours(step)  # Tommorow leads to tomorrow by way of tomorow.
            near = {other: _USUAL_SLIP * probability for other, probability in further.items()} | near
        near.pop(word, None)
        near = {other: near[other] for other in near if self._counts[other] >= self._counts[word]}
        if not near or len(word_at(self._lexicon.vocabulary, word)) < _LONG:
            return near
        count = max(self._counts.item(word), 1)
        return {other: slip * max(slip * self._counts.item(other) / count, 1) for other, slip in near.items()}

    def _neighbours(self, word: int) -> dict[int, float]:
        vocabulary = self._lexicon.vocabulary
        written = word_at(vocabulary, word)
        if len(written) < _SHORTEST or not written.isalpha():
            return {}
        is_name = word_at(self._lexicon.spellings, word)[0].isupper()
        # Each word ends in a NUL, so these are whole words. One with another first letter is mostly another word.
        slips, found = one_slip_from(vocabulary, written + "\0", sure=written[0]), {}
        for other in {*slips.likely[:, 0].tolist(), *slips.unlikely[:, 0].tolist()} - {word}:
            if probability := slip_probability(written, word_at(vocabulary, other)):
                found[other] = _OTHER_SLIP if is_name else probability  # Names are spelt in many ways.
        return found
