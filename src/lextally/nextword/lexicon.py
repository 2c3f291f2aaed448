"""The words of a next-word model: their ids, their usual capitals, and which of them may be suggested.

Ids are alphabetical, so the completions of a prefix are a range of ids. A text is a stream of ids in which each line
stands between a start mark and an end mark.
"""

import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lextally.runtime.errors import check_choice
from lextally.runtime.kernels import bare_kernel
from lextally.text.cleaning import Cleaning
from lextally.text.markup import LINK_STEPS
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import END, START, Tokens
from lextally.text.vocabulary import Vocabulary

UNKNOWN = "<unk>"
MARKS = Vocabulary.of([START, END, UNKNOWN])


def make_tokenizer(cleaning: Cleaning | str | None) -> Tokenizer:
    check_choice("For the next word, tokens", Cleaning.of(cleaning).tokens, ("words", "whitespace"))
    english = Cleaning.of(cleaning).language == "en"  # The only packaged list of profanity.
    return Tokenizer.of(cleaning, (*LINK_STEPS, "case", *["profanity"] * english))


def cutter(tokenizer: Tokenizer) -> Tokenizer:
    """The steps that cut text into tokens. `clean_words` does the others."""
    steps = tuple(step for step in tokenizer.steps if step in ("html", "case", *LINK_STEPS))
    return replace(tokenizer, steps=steps, replacements=())


def cleaner(tokenizer: Tokenizer) -> Tokenizer | None:
    """The steps that change tokens, if any. Profanity stays in the text as context, and is only never suggested."""
    tokenizer = tokenizer.without("profanity")
    return None if tokenizer == cutter(tokenizer) else tokenizer


def fold(spellings: Vocabulary, tokenizer: Tokenizer) -> Vocabulary:
    """Words that were cut with their capitals, as the tokeniser would have given them. Two may then be alike."""
    if "case" not in tokenizer.steps:
        return spellings
    lower = spellings.data.tobytes().decode().lower().replace("i\u0307", "i")
    return Vocabulary.from_bytes(np.frombuffer(unicodedata.normalize("NFC", lower).encode(), np.uint8))


def word_at(vocabulary: Vocabulary, word: int) -> str:
    """One word, without decoding all the others."""
    return vocabulary.padded[vocabulary.bounds[word] : vocabulary.bounds[word + 1] - 1].tobytes().decode()


@bare_kernel
def _mark(
    ids: np.ndarray, offsets: np.ndarray, mapping: np.ndarray, start: int, end: int, least: int, out: np.ndarray
) -> int:
    at = 0
    for line in range(len(offsets) - 1):
        began = at
        out[at] = start
        at += 1
        for position in range(offsets[line], offsets[line + 1]):
            word = mapping[np.uint32(ids[position])]
            out[np.uint64(at)] = word
            at += (word != start) & (word != end)
        out[at] = end
        at = at + 1 if at > began + least else began
    return at


@dataclass(frozen=True, eq=False)
class Lexicon:
    """`spellings` holds each word with its usual capitals, in the alphabetical order of the folded words."""

    tokenizer: Tokenizer
    spellings: Vocabulary

    def __len__(self) -> int:
        return len(self.spellings)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return fold(self.spellings, self.tokenizer)

    @cached_property
    def marks(self) -> list[int]:
        """The ids of the start mark, the end mark and the unknown word."""
        return self.vocabulary.find(MARKS).tolist()

    @cached_property
    def _blocked(self) -> frozenset[str]:
        listed = self.tokenizer.profanity
        return frozenset([UNKNOWN, *listed, *(f"{word}'s" for word in listed)])

    @cached_property
    def allowed(self) -> np.ndarray:
        """True for the words that may be suggested."""
        allowed = self.vocabulary.is_word.copy()
        if "case" in self.tokenizer.steps:
            found = self.vocabulary.find(Vocabulary.of(self._blocked))
            allowed[found[found >= 0]] = False
            return allowed
        return allowed & np.array([not self.blocks(word) for word in self.vocabulary.words], bool)

    def blocks(self, word: str) -> bool:
        return word.lower() in self._blocked

    def find(self, vocabulary: Vocabulary) -> np.ndarray:
        """The id of each word, or that of the unknown word."""
        found = self.vocabulary.find(vocabulary)
        found[found < 0] = self.marks[2]
        return found

    def stream(self, tokens: Tokens, mapping: np.ndarray, least: int = 1) -> np.ndarray:
        """Lines of at least so many tokens, as `mapping[ids]` between marks. Marks in the text itself are left out."""
        out = np.empty(len(tokens.ids) + 2 * len(tokens), np.int32)
        return out[: _mark(tokens.ids, tokens.offsets, mapping, self.marks[0], self.marks[1], least, out)]
