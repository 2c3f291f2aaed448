"""Unicode in a graph: UTF-8, the properties of characters, small letters and the spelling of words.

Each table is filled by asking the tokeniser's own functions about every character.
"""

import unicodedata
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from lextally.export.graph import Graph, Value, arange, concatenate, latest, spans, where
from lextally.export.lookup import HashTable, lookup
from lextally.text.words import LONGEST_PILE, PLAIN

SPACE, JOINER = ord(" "), 0x200D
_POINTS, _PLANE, _PAGE = 0x110000, 0x10000, 128
_USED_PLANES = (0, 1, 2, 3, 14)  # Every character of the other planes is unassigned or private.
_LEAST_POINTS = (0, 0x80, 0x800, 0x10000)  # UTF-8 takes one more byte from each of these on.
_LEADS = (0, 0xC0, 0xE0, 0xF0)  # The first byte of a character says how many follow.

Property = Callable[[str], int]


@cache
def _used_characters() -> str:
    return "".join(chr(point) for plane in _USED_PLANES for point in range(plane * _PLANE, (plane + 1) * _PLANE))


@cache
def _table(function: Property) -> np.ndarray:
    table = np.full((_POINTS // _PLANE, _PLANE), function(chr(_POINTS - 1)))
    table[list(_USED_PLANES)] = np.reshape(list(map(function, _used_characters())), (-1, _PLANE))
    return table.ravel()


def ask(function: Property, points: Value, is_ascii: bool = False) -> Value:
    """Apply a function to each character. Its table is stored in pages, and most pages are alike."""
    table, graph = _table(function), points.graph
    if is_ascii:
        return graph.constant(table[:_PAGE])[points]
    pages = table.reshape(-1, _PAGE)
    _, firsts, numbers = np.unique(pages.view(f"V{pages[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return _in_runs(pages[firsts].ravel(), graph)[_in_runs(numbers * _PAGE, graph)[points // _PAGE] + points % _PAGE]


def _in_runs(array: np.ndarray, graph: Graph) -> Value:
    """Store an array as runs of equal items."""
    starts = np.flatnonzero(np.append(True, array[1:] != array[:-1]))
    lengths = graph.constant(np.diff(starts, append=len(array)))
    _, runs = spans(graph.constant(0), lengths)
    return graph.constant(array[starts])[runs]


def is_word_character(character: str) -> bool:
    return character.isalnum() or character == "_"


def between(points: Value, first: int, last: int) -> Value:
    return (points >= first) & (points <= last)


def ended(text: Value) -> Value:
    """Widen an input's bytes, and end its last text if the caller did not."""
    data = text.astype(np.int64)
    last = data[-1:]
    return concatenate([data, (last * 0)[last > 0]])


def decode(data: Value) -> Value:
    """Decode UTF-8 to code points. Bytes that are not valid are dropped, as by Python's `errors="ignore"`."""
    constant, firsts = data.graph.constant, np.arange(256)
    following = np.searchsorted(_LEADS, firsts, side="right") - 1
    extra, points = constant(following)[data], constant(firsts - np.take(_LEADS, following))[data]
    valid = (data < 0x80) | (data >= 0xC0)
    for distance in (1, 2, 3):
        byte, needed = data.shifted(-distance), extra >= distance
        points = where(needed, points * 64 + byte - 0x80, points)
        valid &= ~needed | between(byte, 0x80, 0xBF)
    valid &= (points >= constant(_LEAST_POINTS)[extra]) & (points < _POINTS) & ~between(points, 0xD800, 0xDFFF)
    return points[valid]


def encode(points: Value) -> Value:
    """Encode code points as UTF-8."""
    used = points[:, None] >= _LEAST_POINTS[::-1]  # Each character has four places, and uses the last few.
    extra = used.astype(np.int64).sum(axis=1, keepdims=True) - 1
    digits = points[:, None] // [64**3, 64**2, 64, 1]
    data = where(extra == [3, 2, 1, 0], digits + points.like(_LEADS)[extra], digits % 64 + 0x80)
    return data.reshape(-1)[used.reshape(-1)]


def strip(points: Value) -> Value:
    """Do as `str.strip` does, to each text."""
    solid = ~ask(str.isspace, points)
    return points[solid | (latest(points, solid) > 0) & (latest(points[::-1], solid[::-1])[::-1] > 0)]


def translate(points: Value, spellings: Mapping[str, str]) -> Value:
    """Replace characters by strings of any length."""
    constant, table = points.graph.constant, HashTable(np.array(list(map(ord, spellings))))
    ordered = table.arrange(np.array(list(spellings.values()), object), "\0")  # A NUL stands for "no change".
    slots, lengths = table.find(points), constant([len(spelling) for spelling in ordered])
    positions, owners = spans((lengths.cumsum() - lengths)[slots], lengths[slots])
    new = constant(list(map(ord, "".join(ordered))))[positions]
    return where(new == 0, points[owners], new)


def _casing(character: str) -> int:
    """Tell how a character bears on a sigma after it: 1 if it is cased, 2 if it is passed over, and otherwise 0."""
    return 1 if f"{character}Σ".lower()[-1] == "ς" else 2 * (f"a{character}Σ".lower()[-1] == "ς")


@cache
def _small_letters() -> dict[str, str]:
    return {letter: letter.lower() for letter in _used_characters() if letter.lower() != letter}


def lower(points: Value) -> Value:
    """Do as `str.lower` does, which writes a sigma differently at the end of a word."""

    def with_final_sigmas() -> list[Value]:
        casing = ask(_casing, points)
        before, after = (latest(side, side != 2).shifted(1) for side in (casing, casing[::-1]))
        return [where((points == ord("Σ")) & (before == 1) & (after[::-1] == 0), ord("ς"), points)]

    (marked,) = points.graph.branch((points == ord("Σ")).any(), with_final_sigmas, lambda: [points])
    return translate(marked, _small_letters())


def _may_pile_up(character: str) -> bool:
    return not (character.isascii() or is_word_character(character))


def normalise(points: Value, fold_case: bool) -> Value:
    """Do as `words.normalise` does, to words that have a space on each side."""
    places = arange(points.size)
    points = points[places - latest(places, ~ask(_may_pile_up, points)) <= LONGEST_PILE]
    is_joiner = between(points, JOINER - 1, JOINER)
    vanishes = is_joiner
    for character in (character for character, plain in PLAIN.items() if not plain):
        vanishes |= points == ord(character)
    at_end = vanishes & (latest(points[::-1], ~vanishes[::-1])[::-1] == SPACE)
    # A word of nothing but invisible characters keeps them, so they are hidden from the table as negative numbers.
    is_whole_word = at_end & (latest(points, ~vanishes) == SPACE)
    points = translate(where(is_whole_word, -points, points)[is_whole_word | ~at_end], PLAIN)
    points = points.graph.op("Abs", points)
    if fold_case:
        points = lower(points)
        points = points[~((points == 0x307) & (points.shifted(1) == ord("i")))]
    return points.graph.branch(ask(_may_combine, points).any(), lambda: [_compose(points)], lambda: [points])[0]


@cache
def _compositions() -> dict[str, str]:
    """Map each pair of characters that NFC joins to the one that they make."""
    pairs = {}
    for character in _used_characters():
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and parts[0][0] != "<" and unicodedata.is_normalized("NFC", character):
            pairs["".join(chr(int(part, 16)) for part in parts)] = character
    return pairs


@cache
def _second_halves() -> frozenset[str]:
    return frozenset(pair[1] for pair in _compositions())


def _may_combine(character: str) -> bool:
    return character in _second_halves()


def _compose(points: Value) -> Value:
    """Join letters and the accents after them. A small letter may join one that its capital cannot."""
    pairs = _compositions()
    keys = np.array([ord(pair[0]) * _POINTS + ord(pair[1]) for pair in pairs])

    def join(_: Value, points: Value) -> list[Value]:
        joined = lookup(keys, np.array(list(map(ord, pairs.values()))), 0, points * _POINTS + points.shifted(-1))
        return [where(joined > 0, joined, points)[joined.shifted(1) == 0]]

    return points.graph.loop(points.like(3), join, points)[0]
