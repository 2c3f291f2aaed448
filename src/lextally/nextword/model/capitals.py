"""Choose the capitals that depend on the word before, or on the start of a sentence.

The lexicon has each word's usual spelling. This has the exceptions, such as `zu leben` beside the usual `das Leben`.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lextally.nextword.model.lexicon import Lexicon
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

# A token has one of these cases. It is unclear for a number, and for a word that is all capitals.
SMALL, UNCLEAR, CAPITAL = -1, 0, 1
OPENERS = Vocabulary.of('.!?:"“(-–—*…')  # A capital after one of these says little about a word.

# An exported graph matches these two patterns as well, so they use only what RE2 has.
# A full stop ends no sentence after another one, or after an initial.
SENTENCE_START = r"""(?:\n|(?:[!?]|(?:[^.\w]|\d|[^\s.][^\W\d])\.)["'”’»)]*\s)[\s"“‘«„(¿¡]*"""
ABBREVIATION = r"\b(?i:vs|etc|approx|inc|ltd|co|jr|sr|bzw|usw|ca)\.\s+"
LOOKBACK = 24  # The end of a sentence is looked for this many characters back.
_ENDS_SENTENCE, _ENDS_ABBREVIATION = (re.compile(rf"{pattern}\Z").search for pattern in (SENTENCE_START, ABBREVIATION))


class Votes(NamedTuple):
    """A pair's margin is how many more times its second word was written with a capital than without."""

    pairs: np.ndarray
    margins: np.ndarray

    @classmethod
    def add_up(cls, pairs: np.ndarray, margins: np.ndarray) -> "Votes":
        distinct, places = np.unique(pairs, return_inverse=True)
        return cls(distinct, np.bincount(places, margins, len(distinct)))

    @classmethod
    def of(cls, stream: np.ndarray, cases: np.ndarray, positions: np.ndarray, lexicon: Lexicon) -> "Votes":
        """Count the cases at these positions, but not where a line or a sentence opens."""
        openers = [lexicon.marks[0], *lexicon.vocabulary.find(OPENERS)]
        positions = positions[~np.isin(stream[positions - 1], openers)]
        return cls.add_up(stream[positions - 1].astype(np.int64) << 32 | stream[positions], cases[positions])


def _find_pair(pairs: np.ndarray, before: int, word: int) -> int:
    """Find two words among sorted pairs, or give -1."""
    key = before << 32 | word
    place = int(pairs.searchsorted(key))
    return place if place < len(pairs) and pairs[place] == key else -1


def second_of(pairs: np.ndarray) -> np.ndarray:
    return pairs & 0xFFFFFFFF


def cases_of(words: Vocabulary) -> np.ndarray:
    def case(word: str) -> int:
        if word[0].isupper():
            return UNCLEAR if len(word) > 1 and word.isupper() else CAPITAL
        return SMALL if word[0].islower() else UNCLEAR

    return np.fromiter(map(case, words.words), np.int8, len(words))


def cased_stream(
    tokens: Tokens, written: Vocabulary, ids: np.ndarray, lexicon: Lexicon
) -> tuple[np.ndarray, np.ndarray]:
    """Give `lexicon.stream(tokens, ids)` and the case of each of its tokens. `written` has the words as written."""
    stream = lexicon.stream(tokens, ids)
    cases = np.zeros(len(stream), np.int8)
    if lexicon.keeps_capitals_aside:
        start, end, _ = lexicon.marks
        is_mark = (ids == start) | (ids == end)
        kept = tokens.ids[~is_mark[tokens.ids]] if is_mark.any() else tokens.ids
        cases[(stream != start) & (stream != end)] = cases_of(written)[kept]
    return stream, cases


def starts_sentence(text: str, stop: int) -> bool:
    """Tell whether a word at this place in a text would be the first of a sentence."""
    before = text[stop - LOOKBACK : stop] if stop > LOOKBACK else f"\n{text[:stop]}"
    if before[-2:-1].isalpha() and before[-1] == " ":
        return False
    return bool(_ENDS_SENTENCE(before)) and not _ENDS_ABBREVIATION(before)


def upper(word: str, tokenizer: Tokenizer) -> str:
    """Put a word in capitals. In Turkish, the capital of i has a dot."""
    return (word if tokenizer.fold_case("I") == "i" else word.replace("i", "İ")).upper()


def with_case(word: str, case: int, tokenizer: Tokenizer) -> str:
    """Set the case of a plain word's first letter. Words such as iPhone and NASA stay as they are."""
    if case == CAPITAL and word.islower():
        return upper(word[0], tokenizer).title() + word[1:]
    return tokenizer.fold_case(word[0]) + word[1:] if case == SMALL and word[1:].islower() else word


@dataclass(frozen=True, eq=False)
class Capitals:
    sentences: bool = False  # This is true if most of the corpus's lines start with a capital.
    # In these sorted pairs of words, the second is mostly written otherwise than usual.
    exceptions: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    def is_exception(self, before: int, word: int) -> bool:
        return _find_pair(self.exceptions, before, word) >= 0


class WritersCapitals:
    """This counts how one writer capitalises each word, after a given word and on the whole."""

    def __init__(self, stream: np.ndarray, cases: np.ndarray, lexicon: Lexicon) -> None:
        self._pairs, self._margins = Votes.of(stream, cases, np.flatnonzero(cases), lexicon)
        self._word_margins = np.bincount(second_of(self._pairs), self._margins)

    def after(self, before: int, word: int) -> int:
        place = _find_pair(self._pairs, before, word)
        return int(np.sign(self._margins[place])) if place >= 0 else UNCLEAR

    def usually(self, word: int) -> int:
        return int(np.sign(self._word_margins[word])) if word < len(self._word_margins) else UNCLEAR
