"""Which words to offer: the likeliest that fit what was typed, less those that are blocked or misspelt.

A word's score is p(word | context) * p(the typed letters | word), as in a noisy channel.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lextally.nextword.learned import Learned
from lextally.nextword.mixture import Mixture
from lextally.nextword.prefixes import Range
from lextally.nextword.search import Candidate, Distribution, top_words
from lextally.nextword.spelling import Speller

_SHORTEST_SLIP = 3  # Letters typed.
_SLIP_PROBABILITIES = 0.01, 0.0005  # Of one slip of each kind in `Slips`.
_WORTH_SHOWING = 0.01  # The least score of a word that needs a slip, beside that of the best word that needs none.


class Typed(NamedTuple):
    """A text as the model reads it."""

    ids: np.ndarray  # The stream so far, then one place for the word to come.
    prefix: str  # What has been typed of that word.
    unknown_words: list[str]  # The text's tokens that the model lacks. Their ids follow the model's own.

    def then(self, word: int) -> "Typed":
        """The text once this word has been taken."""
        ids = np.empty(len(self.ids) + 1, np.int32)
        ids[:-2], ids[-2:] = self.ids[:-1], word
        return Typed(ids, "", self.unknown_words)


class Ranked(NamedTuple):
    word: int
    probability: float
    score: float


@dataclass(frozen=True, eq=False)
class Ranker:
    learned: Learned
    mixture: Mixture
    speller: Speller

    def word(self, word: int, typed: Typed) -> str:
        """A word as the tokeniser gives it."""
        if word < len(self.learned):
            return self.learned.word(word)
        place = word - len(self.learned)
        return typed.unknown_words[place] if place < len(typed.unknown_words) else "?"

    def top(self, typed: Typed, k: int, least: float = 0.0) -> list[Ranked]:
        """The k words with the highest scores, none below `least`."""
        distribution = self.mixture.distribution(typed.ids)
        best = self._search(distribution, typed, self._completions(typed), k, least)
        if best:
            least = max(least, _WORTH_SHOWING * best[0].score)
        if len(typed.prefix) < _SHORTEST_SLIP or (len(best) == k and best[-1].score > max(_SLIP_PROBABILITIES)):
            return best
        if self.learned.general.blocklist.blocks(typed.prefix):
            return best  # It was no slip.
        for ranges, chance in zip(self.learned.one_slip_from(typed.prefix), _SLIP_PROBABILITIES, strict=True):
            to_beat = max(best[-1].score, least) if len(best) == k else least
            if to_beat < chance:
                found = self._search(distribution, typed, ranges, k, to_beat / chance)
                best = _best_of(best + [word._replace(score=chance * word.score) for word in found], k)
        return best

    def _completions(self, typed: Typed) -> list[Range]:
        ranges = self.learned.starting_with(typed.prefix) if typed.prefix else [(0, len(self.learned))]
        for number, word in enumerate(typed.unknown_words, len(self.learned)):
            if word.startswith(typed.prefix) and word[0].isalnum():
                ranges.append((number, number + 1))
        return ranges

    def probability(self, typed: Typed, word: int) -> float:
        ids = typed.then(word).ids[:-1]
        return float(self.mixture.probabilities(ids, np.array([len(ids) - 1]), np.zeros(1, np.int64))[0])

    def _search(
        self, distribution: Distribution, typed: Typed, ranges: list[Range], k: int, least: float
    ) -> list[Ranked]:
        """Blocked words and misspellings are rare among the likeliest, so they are looked for only there."""
        wanted = k
        while True:
            found = top_words(distribution, self.learned.allowed, ranges, wanted, least)
            corrected = (self._corrected(distribution, candidate) for candidate in found)
            kept = _best_of([word for word in corrected if not self._blocks(typed, word.word)], k)
            if len(kept) == k or len(found) < wanted:
                return kept
            wanted *= 3

    def _corrected(self, distribution: Distribution, candidate: Candidate) -> Ranked:
        """A misspelling gives its place to the word that was meant."""
        if corrections := self.speller.corrections(candidate.word):
            ranges = [(word, word + 1) for word in corrections]
            least = candidate.probability / max(corrections.values())
            for word, probability in top_words(distribution, self.learned.allowed, ranges, len(ranges), least):
                if probability * corrections[word] > candidate.probability:
                    return Ranked(word, probability, candidate.probability)
        return Ranked(candidate.word, candidate.probability, candidate.probability)

    def _blocks(self, typed: Typed, word: int) -> bool:
        blocklist, spelt = self.learned.general.blocklist, self.word(word, typed)
        if blocklist.blocks(spelt):
            return True
        if not blocklist.depends_on_context(spelt):
            return False
        before = [self.word(token, typed) for token in typed.ids[-1 - blocklist.context : -1].tolist()]
        return blocklist.blocks_after(before, spelt)


def _best_of(words: list[Ranked], k: int) -> list[Ranked]:
    """The k best, each once. Of equals, the earlier leads."""
    best: dict[int, Ranked] = {}
    for word in sorted(words, key=lambda word: -word.score):
        best.setdefault(word.word, word)
    return list(best.values())[:k]
