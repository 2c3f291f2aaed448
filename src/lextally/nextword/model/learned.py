"""What a model has learned from one writer or one domain, kept apart from what it was trained on.

The learned text itself is kept, as word ids. That is what makes learning more, and forgetting, exact.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from lextally.counts.corpus import Plan
from lextally.nextword.data.codes import NO_SIGHTINGS, CodedText, common_codes, merge_sightings, rare_codes
from lextally.nextword.model.capitals import WritersCapitals, cased_stream
from lextally.nextword.model.gate import Gate
from lextally.nextword.model.lexicon import Lexicon, fold, word_at
from lextally.nextword.model.mixture import Mixture, Personal
from lextally.nextword.model.prefixes import Range, Slips, one_slip_from
from lextally.nextword.model.trie import Trie
from lextally.nextword.training.corpus import Census, make_lexicon, masked_census, merge_censuses, take_census
from lextally.nextword.training.packing import COARSE, build_trie, unpack
from lextally.runtime.cluster import LocalWorkers
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Texts
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

MAX_TOKENS = 5_000_000
ORDER = 4

_LEAST_TUNING = 5000  # Tokens of learned text, of which the last tenth is held out.
_MOST_HELD = 20_000
_BUDGET = 10**10  # The limit on tokens is what bounds memory.


@dataclass(frozen=True, eq=False)
class Learned:
    """Ids from `len(general)` on stand for `own`: the writer's words that the general lexicon lacks."""

    general: Lexicon
    own: Lexicon
    stream: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    cases: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))  # How each token was written.
    forgotten: frozenset[str] = frozenset()
    withheld: frozenset[str] = frozenset()  # The rare codes of an older model, which are in its file.
    gate: Gate | None = None
    tuned_at: int = 0  # The length of the stream when the gate was fitted.
    sightings: pl.DataFrame = field(default_factory=NO_SIGHTINGS.clone)  # The codes that were met, for later calls.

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
        """A word as the tokeniser gives it."""
        own = word - self.general.size
        return word_at(self.general.vocabulary, word) if own < 0 else word_at(self.own.vocabulary, own)

    def spelling(self, word: int) -> str:
        """A word with its usual capitals."""
        own = word - self.general.size
        return word_at(self.general.spellings, word) if own < 0 else word_at(self.own.spellings, own)

    def find(self, words: Vocabulary) -> np.ndarray:
        """The id of each word, or -1."""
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

    def one_slip_from(self, prefix: str) -> Slips:
        slips = one_slip_from(self.general.vocabulary, prefix)
        if not self.own.size:
            return slips
        both = zip(slips, one_slip_from(self.own.vocabulary, prefix), strict=True)
        return Slips(*(np.concatenate([general, len(self.general) + own]) for general, own in both))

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
        """For a model that was made before rare codes were masked. `words` are the n-grams that it was trained on."""
        counts = np.bincount(self.stream, minlength=len(self))
        counts[: len(self.general)] += unpack(words, 1)[0].counts
        spellings = Vocabulary.from_bytes(np.concatenate([self.general.spellings.data, self.own.spellings.data]))
        return replace(self, withheld=frozenset(map(self.word, rare_codes(spellings, counts).tolist())))

    def learn(self, lines: Texts) -> "Learned":
        """A code is learned once enough lines have had it, or if it is a word that the model knows."""
        tokenizer = self.general.tokenizer
        if "identifiers" not in tokenizer.steps:
            return self._with_text(*take_census(lines, tokenizer))
        text = CodedText.of(lines, tokenizer)
        sightings = merge_sightings([self.sightings, text.sightings()])
        known = self.find(fold(Vocabulary.of(text.codes), tokenizer)) >= 0
        learned = self._with_text(*masked_census(text, tokenizer, common_codes(sightings), known))
        return replace(learned, sightings=sightings)

    def _with_text(self, tokens: Tokens, census: Census) -> "Learned":
        if len(self.stream) + len(tokens.ids) > MAX_TOKENS:
            raise InputError(
                f"A model can learn up to {MAX_TOKENS:,} tokens. For more, train a new one on all of the text."
            )
        written, ones = census.spellings, np.ones(len(self.own))
        earlier = Census(words=self.own.vocabulary, counts=ones, spellings=self.own.spellings, votes=ones, lines=0)
        census = merge_censuses([earlier, census])
        new = (self.general.vocabulary.find(census.words) < 0) & (census.counts > 0)
        learned = self._with_own(make_lexicon(census, new, self.general.tokenizer))
        stream, cases = cased_stream(tokens, written, learned.find(tokens.vocabulary), self.general)
        return replace(
            learned,
            stream=np.concatenate([learned.stream, stream]),
            cases=np.concatenate([learned.cases, cases]),
            forgotten=self.forgotten - set(tokens.vocabulary.words),  # Writing a word again brings it back.
        )

    def forget(self, word: str) -> "Learned":
        """One of the writer's own words leaves no trace. A general one can only be blocked."""
        gone = int(self.find(Vocabulary.of([word]))[0])
        stream, cases = self.stream.copy(), self.cases.copy()
        stream[self.stream == gone], cases[self.stream == gone] = self.general.marks[2], 0
        learned = replace(self, stream=stream, cases=cases, sightings=NO_SIGHTINGS)
        if 0 <= gone < len(self.general):
            return replace(learned, forgotten=self.forgotten | {word})
        kept = np.flatnonzero(np.arange(len(self.general), len(self)) != gone)
        return learned._with_own(Lexicon(self.own.tokenizer, self.own.spellings.take(kept)))

    def _with_own(self, own: Lexicon) -> "Learned":
        moved = len(self.general) + own.vocabulary.find(self.own.vocabulary)
        stream, mine = self.stream.copy(), self.stream >= len(self.general)
        stream[mine] = moved[stream[mine] - len(self.general)]
        return replace(self, own=own, stream=stream)

    def _count(self, stream: np.ndarray) -> Trie:
        plan = Plan(size=len(self), start=self.general.marks[0], end=self.general.marks[1], min_counts=(1,) * ORDER)
        occurrences = np.bincount(stream, minlength=len(self))
        return build_trie([stream], occurrences, plan, COARSE, LocalWorkers(_BUDGET), _BUDGET)[0]

    def tuned(self, mixture: Mixture) -> "Learned":
        """With a gate fitted on the latest lines, whenever the text has grown by half since the last was."""
        size = len(self.stream)
        if size < max(_LEAST_TUNING, 1.5 * self.tuned_at) or mixture.method == "stupid-backoff":
            return self
        starts = np.flatnonzero(self.stream[: size - min(size // 10, _MOST_HELD)] == self.general.marks[0])
        if (cut := starts[-1]) < size // 2:
            return self
        trial = replace(mixture, personal=Personal(self._count(self.stream[:cut]), None))
        return replace(self, gate=trial.tune(self.stream[cut : cut + 2 * _MOST_HELD]), tuned_at=size)

    def added_to(self, mixture: Mixture) -> Mixture:
        return replace(mixture, personal=Personal(self._count(self.stream), self.gate)) if len(self.stream) else mixture
