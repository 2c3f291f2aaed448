"""Decide what is never suggested: identifiers, and listed words and phrases, even when stretched or respelt."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, islice, product

from lextally.text.identifiers import is_identifier, starts_identifier
from lextally.text.tokenizer import Tokenizer
from lextally.text.wordlists import load_words, packaged_lines
from lextally.text.words import strip_accents

LETTERS_FOR_SIGNS = dict(zip("01345789$@", ["o", "il", *"eastbgsa"], strict=True))  # These undo sh1t and ki11.
NUMBER_MARKS = (",", ".")  # A group of digits may start with a zero after these, as in 1,000.
_MOST_READINGS = 16
_WORDS_KEPT = 10_000
_REPEATS = re.compile(r"(?<=(.))\1+")
_NUMBER_CONTEXT = 4  # An identifier's earlier groups are looked for this many tokens back.


def skeleton(word: str) -> str:
    """Make a word's repeated letters single."""
    return _REPEATS.sub("", word)


def _stretches(word: str, listed: str) -> bool:
    """Tell whether a word draws out a listed one of the same skeleton. One doubled inner letter makes another word."""
    runs, listed_runs = ([len(list(run)) for _, run in groupby(spelt)] for spelt in (word, listed))
    if any(run < listed_run for run, listed_run in zip(runs, listed_runs, strict=True)):
        return False
    return word == listed or max(runs) > 2 or runs[0] > listed_runs[0] or runs[-1] > listed_runs[-1]


class Blocklist:
    """A model that blocks English profanity also blocks the packaged list of what is never suggested.

    That list is not saved with the model, so a model of any age has its latest form.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.hides_identifiers = "identifiers" in tokenizer.steps
        self._by_skeleton: dict[str, list[str]] = defaultdict(list)
        # Under its last word, each phrase has the choices for the words before.
        self.phrases: dict[str, list[list[set[str]]]] = defaultdict(list)
        self._ordinary: set[str] = set()
        # This maps a skeleton to the words of phrases that have it.
        self._in_phrases: dict[str, set[str]] = defaultdict(set)
        self._phrase_words_of: dict[str, set[str]] = {}
        self._ignores_accents = tokenizer.language == "en"  # Elsewhere an accent makes another word, as in año.
        self._pattern: re.Pattern[str] | None = None
        listed = sorted(tokenizer.profanity)
        for word in listed:
            self._by_skeleton[skeleton(word)].append(word)
        if phrases := [entry for entry in listed if not entry.isalnum()]:
            split = replace(tokenizer, steps=("case",), replacements=())(phrases)
            for row in range(len(split)):
                self._add_phrase([{word} for word in split.document(row)])
        english = load_words("english", "profanity", tokenizer.rule)
        if len(tokenizer.profanity & english) > len(english) / 2:
            self._add_packaged(packaged_lines("never-suggested", "english"))
        lengths = (len(before) for phrases in self.phrases.values() for before in phrases)
        self.context = max(_NUMBER_CONTEXT, max(lengths, default=0))  # `blocks_after` needs this many tokens.

    def _add_phrase(self, choices: list[set[str]]) -> None:
        if len(choices) > 1:
            for last in choices[-1]:
                self.phrases[last].append(choices[:-1])
            for word in set().union(*choices):
                self._in_phrases[skeleton(word)].add(word)

    def _add_packaged(self, lines: list[str]) -> None:
        patterns: list[str] = []
        for line in lines:
            if " " in line:
                self._add_phrase([set(slot.split("|")) for slot in line.split()])
            elif line.startswith("!"):
                self._ordinary.update(word.removeprefix("!") for word in line.split("|"))
            else:
                patterns += map(fnmatch.translate, line.split("|"))
        self._pattern = re.compile("|".join(patterns))

    def blocks(self, word: str) -> bool:
        """Tell whether a word is blocked wherever it stands."""
        if self.hides_identifiers and is_identifier(word):
            return True
        word = word.lower().removesuffix("'s")
        return word not in self._ordinary and any(map(self._is_listed, self._readings(word) - self._ordinary))

    def _readings(self, word: str) -> set[str]:
        """Give a word and what it may stand for without its accents, and with letters for its digits."""
        bare = strip_accents(word) if self._ignores_accents else word
        if bare.isalpha() or bare.isdecimal():
            return {word, bare}
        respelt = product(*(LETTERS_FOR_SIGNS.get(sign, sign) for sign in bare))
        return {word, *map("".join, islice(respelt, _MOST_READINGS))}

    def phrase_words(self, token: str) -> set[str]:
        """Find the words of phrases that a token may stand for."""
        if (words := self._phrase_words_of.get(token)) is None:
            if len(self._phrase_words_of) >= _WORDS_KEPT:
                self._phrase_words_of.clear()
            words = self._phrase_words_of[token] = {
                listed
                for reading in self._readings(token.lower())
                for listed in self._in_phrases.get(skeleton(reading), ())
                if _stretches(reading, listed)
            }
        return words

    def _is_listed(self, word: str) -> bool:
        bare = skeleton(word)
        if any(_stretches(word, listed) for listed in self._by_skeleton.get(bare, ())):
            return True
        return self._pattern is not None and self._pattern.match(bare) is not None

    def depends_on_context(self, word: str) -> bool:
        ends_phrase = any(last in self.phrases for last in self.phrase_words(word))
        return ends_phrase or (self.hides_identifiers and word.isdecimal())

    def blocks_after(self, before: Sequence[str], word: str) -> bool:
        """Tell whether a word is blocked after these tokens."""
        # A model that was saved with identifiers in it has their short groups as ordinary words.
        if self.hides_identifiers and word.isdecimal():
            padded = len(word) > 2 and word.startswith("0") and before[-1] not in NUMBER_MARKS
            if padded or starts_identifier(before):
                return True
        meant = list(map(self.phrase_words, before))
        return any(
            len(choices) <= len(meant) and all(map(set.intersection, meant[-len(choices) :], choices))
            for last in self.phrase_words(word)
            for choices in self.phrases.get(last, ())
        )
