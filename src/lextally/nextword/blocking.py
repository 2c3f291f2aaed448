"""What is never suggested: listed words, also stretched or respelt; the ends of listed phrases; and identifiers."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from lextally.text.identifiers import is_identifier, starts_identifier
from lextally.text.tokenizer import Tokenizer
from lextally.text.wordlists import load_words, packaged_lines

_LETTERS_FOR_SIGNS = str.maketrans("013457$@", "oieastsa")  # As in sh1t.
_REPEATS = re.compile(r"(?<=(.))\1+")
_NUMBER_CONTEXT = 4  # Tokens.


def _skeleton(word: str) -> str:
    """A word with its repeated letters made single."""
    return _REPEATS.sub("", word)


def _stretches(word: str, listed: str) -> bool:
    """Whether a word is a listed one of the same skeleton, drawn out. One doubled inner letter makes another word."""
    runs, listed_runs = ([len(list(run)) for _, run in groupby(spelt)] for spelt in (word, listed))
    if any(run < listed_run for run, listed_run in zip(runs, listed_runs, strict=True)):
        return False
    return word == listed or max(runs) > 2 or runs[0] > listed_runs[0] or runs[-1] > listed_runs[-1]


class Blocklist:
    """A model that blocks English profanity also blocks the packaged list of what is never suggested.

    That list is not saved with the model, so a model of any age has its latest form.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._hides_identifiers = "identifiers" in tokenizer.steps
        self._by_skeleton: dict[str, list[str]] = defaultdict(list)
        self._phrases: dict[str, list[list[set[str]]]] = defaultdict(list)  # By last word: the choices before it.
        self._ordinary: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        listed = sorted(tokenizer.profanity)
        for word in listed:
            self._by_skeleton[_skeleton(word)].append(word)
        if phrases := [entry for entry in listed if not entry.isalnum()]:
            cut = replace(tokenizer, steps=("case",), replacements=())(phrases)
            for row in range(len(cut)):
                self._add_phrase([{word} for word in cut.document(row)])
        english = load_words("english", "profanity", tokenizer.rule)
        if len(tokenizer.profanity & english) > len(english) / 2:
            self._add_packaged(packaged_lines("never-suggested", "english"))
        lengths = (len(before) for phrases in self._phrases.values() for before in phrases)
        self.context = max(_NUMBER_CONTEXT, max(lengths, default=0))  # How many tokens `blocks_after` needs.

    def _add_phrase(self, choices: list[set[str]]) -> None:
        if len(choices) > 1:
            for last in choices[-1]:
                self._phrases[last].append(choices[:-1])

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
        """Whether a word is blocked wherever it stands."""
        if self._hides_identifiers and is_identifier(word):
            return True
        word = word.lower().removesuffix("'s")
        if not word.isalpha() and not word.isdecimal() and word not in self._by_skeleton.get(_skeleton(word), ()):
            word = word.translate(_LETTERS_FOR_SIGNS)
        if word in self._ordinary:
            return False
        skeleton = _skeleton(word)
        if any(_stretches(word, listed) for listed in self._by_skeleton.get(skeleton, ())):
            return True
        return self._pattern is not None and self._pattern.match(skeleton) is not None

    def depends_on_context(self, word: str) -> bool:
        return word.lower() in self._phrases or (self._hides_identifiers and word.isdecimal())

    def blocks_after(self, before: Sequence[str], word: str) -> bool:
        """Whether a word is blocked after these tokens."""
        # A model that was saved with identifiers in it has their short groups as ordinary words.
        if self._hides_identifiers and word.isdecimal():
            padded = len(word) > 2 and word.startswith("0") and before[-1] not in (",", ".")
            if padded or starts_identifier(before):
                return True
        return any(
            len(choices) <= len(before)
            and all(token.lower() in choice for token, choice in zip(before[-len(choices) :], choices, strict=True))
            for choices in self._phrases.get(word.lower(), ())
        )
