"""Where tokens start and end. One loop serves every rule; a rule is only a table of character kinds."""

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np

from lextally.runtime.kernels import inline, kernel
from lextally.text.vocabulary import PADDING

# The first three kinds need no look at their neighbours, so ASCII of those kinds is scanned without a branch.
_SPACE, _ALONE, _LETTER, _ATTACHED, _APOSTROPHE, _SUFFIX, _END, _UNKNOWN = range(8)

# Links are swapped for these characters before scanning. Unicode reserves them for such internal use.
LINK_MARKS = {"\ufdd0": "<url>", "\ufdd1": "<email>", "\ufdd2": "<hashtag>", "\ufdd3": "<mention>"}

# Scripts written without spaces. Each letter is a token, so that n-grams of tokens find the words.
UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_JOINERS = "\u00ad\u200c\u200d\u2060" + "ะาำະາຳ"  # Invisible joiners; Thai and Lao vowels that follow their consonant.


def _words(character: str, symbol: int = _SPACE) -> int:
    category = unicodedata.category(character)
    if category[0] == "M" or character in _JOINERS:
        return _ATTACHED
    if character.isalnum() or character == "_":
        return _ALONE if category != "Nd" and unicodedata.name(character, "").startswith(UNSPACED) else _LETTER
    if character in LINK_MARKS:
        return _ALONE
    if character in "'’":
        return _APOSTROPHE
    if character in "+#":
        return _SUFFIX
    return _SPACE if category[0] == "Z" or category in ("Cc", "Cf") else symbol


def _whitespace(character: str) -> int:
    if character in LINK_MARKS:
        return _ALONE
    return _SPACE if character.isspace() or character < " " else _LETTER


_RULES: dict[str, Callable[[str], int]] = {
    "words": _words,
    "words and punctuation": lambda character: _words(character, _ALONE),
    "whitespace": _whitespace,
    "sklearn": lambda character: _LETTER if character.isalnum() or character == "_" else _SPACE,
    "sklearn whitespace": lambda character: _SPACE if character.isspace() else _LETTER,
    "characters": lambda character: _ALONE,
}


@inline
def _decode(text: np.ndarray, at: int) -> tuple[int, int]:
    point = np.int64(text[at])
    width = 1 + (point >= 0xC0) + (point >= 0xE0) + (point >= 0xF0)
    if width > 1:
        point &= 0x7F >> width
        for following in range(at + 1, at + width):
            point = point << 6 | text[following] & 0x3F
    return point, width  # type: ignore[return-value]


@kernel
def _scan(
    source: np.ndarray,
    lower: bool,
    kinds: np.ndarray,
    text: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray,
) -> tuple[int, int]:
    """Token `t` is `text[starts[t]:ends[t + 1]]`. Gives (tokens, documents), or (-1, a code point of unknown kind)."""
    size = len(source)
    shift = 32 if lower else 0
    for i in range(size):
        text[i] = source[i] + (shift if np.uint8(source[i] - 65) < 26 else 0)
    text[size] = 0
    symbol = kinds[33]
    tokens = documents = at = previous = 0
    while at < size:
        byte = text[np.uint64(at)]
        kind = np.int64(kinds[byte])
        width = 1
        if (byte >= 128) | (kind > _LETTER):
            point, width = _decode(text, at)
            kind = kinds[point]
            if kind == _UNKNOWN:
                return -1, point
            if kind == _END:
                if documents < len(offsets):
                    offsets[documents] = tokens
                documents += 1
                kind = _SPACE
            elif kind == _ATTACHED:
                at += width
                ends[tokens if previous != _SPACE else 0] = at
                continue
            elif kind > _ATTACHED:
                after, _ = _decode(text, at + width)
                doubled = kind == _SUFFIX and point == 43 and after == 43
                if doubled:
                    after, _ = _decode(text, at + 2)
                if kinds[after] == _UNKNOWN:
                    return -1, after
                if kind == _APOSTROPHE:  # I'm
                    inner = kinds[after] == _LETTER
                else:  # C++, C#, A+; but not 5+ or a+b
                    inner = (doubled or kinds[after] != _LETTER) and previous == _LETTER and text[at - 1] > 57
                kind = _LETTER if inner and previous == _LETTER else symbol
                width += doubled and kind == _LETTER
        starts[np.uint64(tokens)] = at
        tokens += (kind != _SPACE) & (kind + previous != 2 * _LETTER)
        at += width
        ends[np.uint64(tokens * (kind != _SPACE))] = at
        previous = kind
    return tokens, documents


class Scanner:
    def __init__(self, rule: str) -> None:
        self._kind_of = _RULES[rule]
        self._kinds = np.full(0x110000, _UNKNOWN, np.uint8)
        self._learn(0)
        self._kinds[0] = _END

    def _learn(self, point: int) -> None:
        # Classifying all of Unicode would take a second, so the table fills a page at a time, as pages are met.
        page = range(point & ~255, (point | 255) + 1)
        self._kinds[page.start : page.stop] = [self._kind_of(chr(code)) for code in page]

    def __call__(
        self, block: bytes, documents: int, lower: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Scan valid UTF-8 that has a NUL after each document: (text, token starts, token ends, documents' ends)."""
        source = np.frombuffer(block, np.uint8)
        text = np.empty(len(block) + PADDING, np.uint8)
        starts, ends = np.empty(len(block) + 1, np.int64), np.empty(len(block) + 1, np.int64)
        offsets = np.empty(documents, np.int64)
        while True:
            tokens, found = _scan(source, lower, self._kinds, text, starts, ends, offsets)
            if tokens >= 0:
                if found != documents:
                    raise StrayNulError
                return text, starts[:tokens], ends[1 : tokens + 1], offsets
            self._learn(found)


class StrayNulError(Exception):
    """A document holds the character that separates documents."""


scanner = cache(Scanner)
