"""Where tokens start and end. One loop serves every rule; a rule is only a table of character kinds."""

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np

from lextally.io.columns.scripts import is_unspaced
from lextally.runtime.intrinsics import equal_bytes, trailing_zeros
from lextally.runtime.kernels import bare_kernel, inline

# A scan gives the text, token starts, token ends and document offsets.
Scanned = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

SPARE_BYTES = 64  # The text and its marks are read this many bytes at a time, so they end in spare room.

# A letter joins the letters beside it; a symbol stands alone; an accent is attached to whatever it follows.
SPACE, ALONE, LETTER, ATTACHED, INNER, SUFFIX, _END, _UNKNOWN = range(8)
# An emoji is attached to a joiner before it, a skin tone or tag to any symbol, and a flag's second half to its first.
EMOJI, MODIFIER, HALF_FLAG = range(8, 11)
HEBREW_QUOTE = 11  # This quote joins two Hebrew letters, as an inner mark joins any two.

# Links are swapped for these characters before scanning. Unicode reserves them for such internal use.
LINK_MARKS = {"\ufdd0": "<url>", "\ufdd1": "<email>", "\ufdd2": "<hashtag>", "\ufdd3": "<mention>"}

# These are invisible joiners, and Thai and Lao vowels that follow their consonant.
_JOINERS = "\u00ad\u200c\u200d\u2060" + "ะาำະາຳ"

# Unicode's word rules (UAX 29) keep these marks inside a word, besides the apostrophe. Full stops and colons are
# left out, as people often put no space after them.
_WORD_MARKS = {
    **dict.fromkeys("\u00b7\u0387\u2027\u2018\uff07\u055f\u05f4", INNER),  # Catalan's middle dot is one of these.
    # These are Armenian's marks and Hebrew's geresh.
    **dict.fromkeys("\u055a\u055b\u055c\u055e\u058a\u05f3", ATTACHED),
    '"': HEBREW_QUOTE,
}


def _words(character: str, symbol: int = SPACE) -> int:
    category = unicodedata.category(character)
    if category[0] == "M" or character in _JOINERS:
        return ATTACHED
    if character.isalnum() or character == "_":
        # In a script without spaces each letter is a token, so that n-grams of tokens find the words.
        return ALONE if is_unspaced(character) else LETTER
    if character in LINK_MARKS:
        return ALONE
    if character in "'’":
        return INNER
    if character in "+#":
        return SUFFIX
    return SPACE if category[0] == "Z" or category in ("Cc", "Cf") else symbol


def _words_and_emoji(character: str) -> int:
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return HALF_FLAG
    if "\U0001f3fb" <= character <= "\U0001f3ff" or "\U000e0020" <= character <= "\U000e007f":
        return MODIFIER
    kind = _words(character, ALONE)
    is_pictograph = "\u2190" <= character <= "\u2bff" or "\U0001f000" <= character <= "\U0001faff"
    return EMOJI if kind == ALONE and is_pictograph else kind


def _whitespace(character: str) -> int:
    if character in LINK_MARKS:
        return ALONE
    return SPACE if character.isspace() or character < " " else LETTER


RULES: dict[str, Callable[[str], int]] = {
    "words": lambda character: _WORD_MARKS.get(character) or _words(character),
    "words and punctuation": lambda character: _WORD_MARKS.get(character) or _words_and_emoji(character),
    # Saved models keep the rules of their tokeniser's version.
    "words 1": _words,
    "words 2": _words,
    "words and punctuation 1": lambda character: _words(character, ALONE),
    "words and punctuation 2": _words_and_emoji,
    "whitespace": _whitespace,
    "sklearn": lambda character: LETTER if character.isalnum() or character == "_" else SPACE,
    "sklearn whitespace": lambda character: SPACE if character.isspace() else LETTER,
    "characters": lambda character: ALONE,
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


@inline
def _mark_character(text: np.ndarray, at: int, kinds: np.ndarray, marks: np.ndarray) -> int:
    """Mark the bytes of a character that needs a closer look. Return its code point if its kind is unknown, else 0."""
    point, width = _decode(text, at)
    kind = kinds[point]
    previous = marks[at - 1] if at else SPACE
    after_symbol = (previous == ALONE) | (previous == ATTACHED)  # `in` would be slow to compile.
    if kind == _UNKNOWN:
        return point
    if kind == ATTACHED:
        kind = LETTER if previous == LETTER else ATTACHED if after_symbol else SPACE
    elif kind == EMOJI:
        after_joiner = previous == ATTACHED and text[at - 3] == 0xE2 and text[at - 2] == 0x80 and text[at - 1] == 0x8D
        kind = ATTACHED if after_joiner else ALONE
    elif kind == MODIFIER:
        kind = ATTACHED if after_symbol else ALONE
    elif kind == HALF_FLAG:
        second = at >= 4 and marks[at - 4] == ALONE and text[at - 4] == 0xF0 and text[at - 2] == 0x87
        kind = ATTACHED if second and text[at - 3] == 0x9F else ALONE
    elif kind == HEBREW_QUOTE:
        in_hebrew = at >= 2 and text[at - 2] == 0xD7 and text[at + 1] == 0xD7 and 0x90 <= text[at + 2] <= 0xB2
        kind = LETTER if in_hebrew and previous == LETTER else kinds[33]
    elif (kind == INNER) | (kind == SUFFIX):
        doubled = point == 43 and text[at + 1] == 43
        after, _ = _decode(text, at + width + doubled)
        if kinds[after] == _UNKNOWN:
            return after
        # The sign stays in I'm, C++, C# and A+, but not in 5+ or a+b.
        followed = kinds[after] == LETTER
        inner = followed if kind == INNER else (doubled or not followed) and text[at - 1] > 57
        kind = LETTER if inner and previous == LETTER else kinds[33]
        width += doubled and kind == LETTER
    marks[at] = kind
    for following in range(at + 1, at + width):
        marks[following] = ATTACHED if kind == ALONE else kind
    return 0


@bare_kernel
def scan_block(
    source: np.ndarray,
    lower: bool,
    kinds: np.ndarray,
    text: np.ndarray,
    marks: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray,
) -> tuple[int, int]:
    """Find the tokens of a block. Return (tokens, documents), or (-1, a code point of unknown kind)."""
    size = len(source)
    shift = np.uint8(32 if lower else 0)
    blank, symbol, letter = kinds[32], kinds[33], kinds[97]
    for i in range(size):  # Plain ASCII is marked by comparisons alone, which the compiler vectorises.
        byte = source[i]
        text[i] = byte + (shift if np.uint8(byte - 65) < 26 else np.uint8(0))
        is_letter = (np.uint8((byte | 32) - 97) < 26) | (np.uint8(byte - 48) < 10) | (byte == 95)
        is_symbol = (np.uint8(byte - 33) < 94) & (byte != 39) & (byte != 43) & (byte != 35) & (byte != 34)
        other = blank if (byte == 32) | (byte == 10) else np.uint8(_UNKNOWN)
        marks[i] = letter if is_letter else symbol if is_symbol else other
    for i in range(size, size + SPARE_BYTES):
        text[i] = marks[i] = 0
    tokens = ended = documents = after_letter = after_token = 0
    for base in range(0, size, 64):
        pending = equal_bytes(marks, base, _UNKNOWN)
        while pending:
            at = base + trailing_zeros(pending)
            pending &= pending - 1
            lead = np.uint64(text[np.uint64(at)]) ^ np.uint64(0xC0)
            if lead < 32 and kinds[lead << np.uint64(6) | text[np.uint64(at + 1)] & np.uint64(63)] == LETTER:
                # This covers most of Cyrillic, Greek and Arabic.
                marks[np.uint64(at)] = marks[np.uint64(at + 1)] = LETTER
                pending &= pending - 1
            elif marks[at] == _UNKNOWN:
                unknown = _mark_character(text, at, kinds, marks)
                if unknown:
                    return -1, unknown
        letters, alone = equal_bytes(marks, base, LETTER), equal_bytes(marks, base, ALONE)
        inside = letters | alone | equal_bytes(marks, base, ATTACHED)
        opens = alone | letters & ~(letters << 1 | after_letter)
        closes = (inside << 1 | after_token) & (~inside | opens)
        after_letter, after_token = letters >> 63 & 1, inside >> 63 & 1
        first, pending = tokens, equal_bytes(marks, base, _END)
        while opens:
            starts[np.uint64(tokens)] = base + trailing_zeros(opens)
            tokens += 1
            opens &= opens - 1
        while closes:
            ends[np.uint64(ended)] = base + trailing_zeros(closes)
            ended += 1
            closes &= closes - 1
        while pending:
            at, before = base + trailing_zeros(pending), first
            for token in range(first, tokens):
                before += starts[np.uint64(token)] < at
            documents += 1
            if documents < len(offsets):
                offsets[documents] = before
            pending &= pending - 1
    return tokens, documents


class Scanner:
    def __init__(self, rule: str) -> None:
        self._kind_of = RULES[rule]
        self.kinds = np.full(0x110000, _UNKNOWN, np.uint8)
        self.kinds[:128] = [_END, *(self._kind_of(chr(point)) for point in range(1, 128))]

    def _learn(self, block: bytes) -> None:
        # Classifying all of Unicode would take a second, so the table fills a page at a time, as pages are met.
        points = np.frombuffer(block.translate(None, bytes(range(128))).decode().encode("utf-32-le"), "<u4")
        for page in set((points[self.kinds[points] == _UNKNOWN] & 0xFFFFC0).tolist()):
            self.kinds[page : page + 64] = [self._kind_of(chr(point)) for point in range(page, page + 64)]

    def __call__(self, block: bytes, documents: int, lower: bool) -> Scanned:
        """Scan valid UTF-8 that has a NUL after each document."""
        source = np.frombuffer(block, np.uint8)
        text, marks = np.empty(len(block) + SPARE_BYTES, np.uint8), np.empty(len(block) + SPARE_BYTES, np.uint8)
        starts, ends = np.empty(len(block), np.int64), np.empty(len(block), np.int64)
        offsets = np.zeros(documents + 1, np.int64)
        while True:
            tokens, found = scan_block(source, lower, self.kinds, text, marks, starts, ends, offsets)
            if tokens >= 0:
                if found != documents:
                    raise StrayNulError
                return text, starts[:tokens], ends[:tokens], offsets
            self._learn(block)


class StrayNulError(Exception):
    """A document holds the character that separates documents."""


scanner = cache(Scanner)


@cache
def unsplit_kinds() -> np.ndarray:
    """Give the kinds under which each document is one token."""
    kinds = np.full(0x110000, LETTER, np.uint8)
    kinds[0] = _END
    return kinds
