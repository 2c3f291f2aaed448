"""Choose the words to offer: the likeliest that fit what was typed, less those that are blocked or misspelt.

A word's score is p(word | context) * p(the typed letters | word), as in a noisy channel.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from lextally.nextword.model.keys import as_keys
from lextally.nextword.model.learned import Learned
from lextally.nextword.model.lexicon import UNKNOWN
from lextally.nextword.model.mixture import Mixture
from lextally.nextword.model.prefixes import Range
from lextally.nextword.model.search import Candidate, Wanted, WordDistribution, top_words
from lextally.nextword.model.spelling import TypoCorrector

K = TypeVar("K")
V = TypeVar("V")

_PREFIXES_KEPT, _LONGEST_KEPT = 3000, 4  # Only short prefixes are remembered, as they recur.
_CONTEXTS_KEPT = 8
_NO_WORDS = np.zeros((0, 2), np.int64)


class Typed(NamedTuple):
    """This is the text so far, as the model reads it."""

    ids: np.ndarray  # The stream ends in one spare place, for the word to come.
    prefix: str  # This much of that word has been typed.
    unknown_words: list[str]  # The model lacks these tokens of the text. Their ids follow its own.

    @property
    def before(self) -> int:
        """This token stands before the word to come."""
        return self.ids.item(-2)

    def then(self, word: int) -> "Typed":
        """Give the text as it is once this word has been taken."""
        ids = np.empty(len(self.ids) + 1, np.int32)
        ids[:-2], ids[-2:] = self.ids[:-1], word
        return Typed(ids, "", self.unknown_words)


class _Doubts(NamedTuple):
    """These are the reasons why a word might not be offered."""

    blocked: bool
    ends_phrase: bool  # The word is blocked after certain others.
    corrections: dict[int, float]


@dataclass(frozen=True, eq=False)
class WordRanker:
    learned: Learned
    mixture: Mixture
    corrector: TypoCorrector
    # These remember results by word, by prefix and by context. A word that is beyond doubt has None.
    _doubts: dict[int, _Doubts | None] = field(default_factory=dict)
    _tiers: dict[str, tuple[np.ndarray, ...]] = field(default_factory=dict)
    _distributions: dict[bytes, WordDistribution] = field(default_factory=dict)

    def word(self, word: int, typed: Typed) -> str:
        """Give a word as the tokeniser does."""
        if word < self.learned.size:
            return self.learned.word(word)
        place = word - self.learned.size
        return typed.unknown_words[place] if place < len(typed.unknown_words) else UNKNOWN

    def probability(self, typed: Typed, word: int) -> float:
        ids = typed.then(word).ids[:-1]
        return float(self.mixture.probabilities(ids, np.array([len(ids) - 1]), np.zeros(1, np.int64))[0])

    def top(self, typed: Typed, k: int, least: float = 0.0) -> list[Candidate]:
        """Find the k words with the highest scores, none below `least`.

        Blocked words and misspellings are rare among the likeliest, so they are looked for only there.
        """
        distribution, asked, constants = self._distribution(typed), k, self.mixture.constants
        tiers = self._fitting(typed)
        wanted = Wanted(self.learned.allowed, tiers, constants.typo_weights, least, constants.least_typo_share)
        while True:
            found = top_words(distribution, wanted, asked)
            kept: dict[int, Candidate] = {}
            for candidate in found:
                if checked := self._checked(candidate, typed, distribution):
                    kept.setdefault(checked.word, checked)
                if len(kept) == k:
                    break
            if len(kept) == k or len(found) < asked:
                return list(kept.values())
            asked *= 3

    def _distribution(self, typed: Typed) -> WordDistribution:
        """The distribution is remembered, because it stays the same while a word is typed."""
        context = typed.ids[:-1].tobytes()
        if (distribution := self._distributions.get(context)) is None:
            distribution = self.mixture.distribution(typed.ids)
            _remember(self._distributions, context, distribution, _CONTEXTS_KEPT)
        return distribution

    def _fitting(self, typed: Typed) -> tuple[np.ndarray, ...]:
        """Give the ranges of the words that start with what was typed, and of those that need each kind of typo."""
        prefix = typed.prefix
        if (tiers := self._tiers.get(prefix)) is None:
            exact = self.learned.starting_with(prefix) if prefix else [(0, self.learned.size)]
            shortest = self.mixture.constants.shortest_typo
            may_be_typo = len(prefix) >= shortest and not self.learned.general.blocklist.blocks(prefix)
            tiers = _as_rows(exact), *(self.learned.one_typo_from(prefix) if may_be_typo else (_NO_WORDS, _NO_WORDS))
            if len(prefix) <= _LONGEST_KEPT:
                _remember(self._tiers, prefix, tiers, _PREFIXES_KEPT)
        if not typed.unknown_words:
            return tiers
        keys, numbered = as_keys(prefix), enumerate(map(as_keys, typed.unknown_words), self.learned.size)
        unknown = [(number, number + 1) for number, word in numbered if word.startswith(keys) and word[:1].isalnum()]
        return np.concatenate([tiers[0], _as_rows(unknown)]), *tiers[1:]

    def _doubts_about(self, word: int, typed: Typed) -> _Doubts | None:
        if word in self._doubts:
            return self._doubts[word]
        blocklist, spelt = self.learned.general.blocklist, self.word(word, typed)
        found = _Doubts(blocklist.blocks(spelt), blocklist.depends_on_context(spelt), self.corrector.corrections(word))
        doubts = found if any(found) else None
        if word < self.learned.size:  # Later ids stand for other words in each text.
            self._doubts[word] = doubts
        return doubts

    def _checked(self, candidate: Candidate, typed: Typed, distribution: WordDistribution) -> Candidate | None:
        """Give the candidate, or the word that it misspells. Give None if that word is blocked."""
        doubts = self._doubts_about(candidate.word, typed)
        if doubts and doubts.corrections and not doubts.blocked:
            candidate = self._corrected(candidate, doubts.corrections, distribution)
            doubts = self._doubts_about(candidate.word, typed)
        if doubts and (doubts.blocked or (doubts.ends_phrase and self._ends_blocked_phrase(candidate.word, typed))):
            return None
        return candidate

    def _corrected(
        self, candidate: Candidate, corrections: dict[int, float], distribution: WordDistribution
    ) -> Candidate:
        tiers = _as_rows([(word, word + 1) for word in sorted(corrections)]), _NO_WORDS, _NO_WORDS
        least = candidate.probability / max(corrections.values())
        wanted = Wanted(self.learned.allowed, tiers, (1.0, 0.0, 0.0), least)
        for meant in top_words(distribution, wanted, len(corrections)):
            if meant.probability * corrections[meant.word] > candidate.probability:
                return meant._replace(score=candidate.score)
        return candidate

    def _ends_blocked_phrase(self, word: int, typed: Typed) -> bool:
        blocklist = self.learned.general.blocklist
        before = [self.word(token, typed) for token in typed.ids[-1 - blocklist.context : -1].tolist()]
        return blocklist.blocks_after(before, self.word(word, typed))


def _remember(known: dict[K, V], key: K, value: V, most: int) -> None:
    """Store a value, and empty the dictionary first if it is full. Unlike evicting the oldest, that needs no lock."""
    if len(known) >= most:
        known.clear()
    known[key] = value


def _as_rows(ranges: list[Range]) -> np.ndarray:
    return np.array(ranges, np.int64).reshape(-1, 2)
