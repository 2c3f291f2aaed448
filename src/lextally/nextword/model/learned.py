"""What a model has learned from one writer or one domain is kept apart from what it was trained on.

The learned text itself is kept, as word ids. That is what makes learning more, and forgetting, exact.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from lextally.nextword.data.codes import NO_SIGHTINGS, rare_codes
from lextally.nextword.model.capitals import WritersCapitals
from lextally.nextword.model.gate import Gate
from lextally.nextword.model.levels import unpack
from lextally.nextword.model.lexicon import Lexicon, word_at
from lextally.nextword.model.prefixes import Range, Typos, one_typo_from
from lextally.nextword.model.trie import Trie
from lextally.text.vocabulary import Vocabulary

MAX_TOKENS = 5_000_000


@dataclass(frozen=True, eq=False)
class Learned:
    """Ids from `len(general)` on stand for `own`: the writer's words that the general lexicon lacks."""

    general: Lexicon
    own: Lexicon
    stream: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    # Each token of the stream was written in this case.
    cases: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))
    forgotten: frozenset[str] = frozenset()
    withheld: frozenset[str] = frozenset()  # An older model has these rare codes in its file, and does not offer them.
    gate: Gate | None = None
    tuned_at: int = 0  # The stream had this length when the gate was fitted.
    # These codes were met, and count in later calls of `learn`.
    sightings: pl.DataFrame = field(default_factory=NO_SIGHTINGS.clone)

    def __getstate__(self) -> dict[str, Any]:
        """A short password could be found again from its hash, so no file holds the sightings."""
        return self.__dict__ | {"sightings": NO_SIGHTINGS}

    @classmethod
    def nothing(cls, general: Lexicon) -> "Learned":
        return cls(general, Lexicon(general.tokenizer, Vocabulary.of([])))

    def __len__(self) -> int:
        return self.size

    @cached_property
    def size(self) -> int:
        return len(self.general) + len(self.own)

    def word(self, word: int) -> str:
        """Give a word as the tokeniser does."""
        own = word - self.general.size
        return word_at(self.general.vocabulary, word) if own < 0 else word_at(self.own.vocabulary, own)

    def spelling(self, word: int) -> str:
        """Give a word with its usual capitals."""
        own = word - self.general.size
        return word_at(self.general.spellings, word) if own < 0 else word_at(self.own.spellings, own)

    def find(self, words: Vocabulary) -> np.ndarray:
        """Find the id of each word, or -1."""
        found = self.general.vocabulary.find(words)
        if self.own.size:
            own = self.own.vocabulary.find(words)
            found[own >= 0] = own[own >= 0] + len(self.general)
        return found

    def starting_with(self, prefix: str) -> list[Range]:
        ranges, shift = self.general.starting_with(prefix), len(self.general)
        if self.own.size:
            ranges += [(shift + low, shift + high) for low, high in self.own.starting_with(prefix)]
        return ranges

    def one_typo_from(self, prefix: str) -> Typos:
        typos = one_typo_from(self.general.vocabulary, prefix)
        if not self.own.size:
            return typos
        both = zip(typos, one_typo_from(self.own.vocabulary, prefix), strict=True)
        return Typos(*(np.concatenate([general, len(self.general) + own]) for general, own in both))

    @cached_property
    def capitals(self) -> WritersCapitals:
        return WritersCapitals(self.stream, self.cases, self.general)

    @cached_property
    def allowed(self) -> np.ndarray:
        if not len(self.own) and not self.forgotten and not self.withheld:
            return self.general.allowed
        allowed = np.concatenate([self.general.allowed, self.own.allowed])
        found = self.find(Vocabulary.of(self.forgotten | self.withheld))
        allowed[found[found >= 0]] = False
        return allowed

    def withholding_codes(self, words: Trie) -> "Learned":
        """Stop offering the rare codes of a model that was made before those were masked. `words` is its trie."""
        counts = np.bincount(self.stream, minlength=len(self))
        counts[: len(self.general)] += unpack(words, 1)[0].counts
        spellings = Vocabulary.from_bytes(np.concatenate([self.general.spellings.data, self.own.spellings.data]))
        return replace(self, withheld=frozenset(map(self.word, rare_codes(spellings, counts).tolist())))
