"""Replace each identifier, such as a key or a phone, card or account number, with one mark.

A word may be one by itself, as `07700900123` and `Tr0ub4dor3` are. Short groups may be one together, as `917 555 1234`
and `AB12-CD34-EF56` are. Years, small or round numbers, and words such as `mp3`, `covid19` and `1990s` are none.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.tokens import Tokens, remap
from lextally.text.vocabulary import Vocabulary, WordIndex

_MARK = Vocabulary.of(["<identifier>"])
_SEPARATORS = Vocabulary.of("-–‑./()")  # The hyphen is first.
_WITHIN_KEYS = Vocabulary.of("/+")  # Base64 has these among its letters.
# These flags say what a word is. The last four are for words with digits.
_HYPHEN, _SEPARATOR, _NUMBER, _MIXED, _YEAR, _IDENTIFIER = 1, 2, 4, 8, 16, 32
_MOST_PIECES = 8  # A key may have this many pieces in a row that are letters alone.
_LEAST_DIGITS = 7  # Two groups need this many digits. Three groups, such as a sort code, need one fewer.
OPENING_DIGITS = 3  # This many digits may be the start of an identifier.

_FROM_A_DIGIT = re.compile(r"\d[^\0]*")
_SUSPECT = re.compile(r"\d(?:(?:\W*+\d){3}|[^\W\d]|(?<=[^\W\d]\d)|-)")
_PIECES = re.compile(r"[^\W_]+")
_IS_YEAR = re.compile(r"1\d\d\d|20\d\d").fullmatch
_IS_PLAIN_NUMBER = re.compile(r"\d{1,3}|1\d\d\d|20\d\d|\d\d00|[1-9]\d?0{3,7}").fullmatch
_IS_PLAIN_MIXTURE = re.compile(r".{1,5}|\d{1,4}\D{1,10}|\D{1,10}\d{1,2}\D?|\D{1,4}\d{3}").fullmatch


def is_identifier(word: str) -> bool:
    """Tell whether one token is an identifier. In text that was split at spaces only, it may hold punctuation."""
    if word.isdecimal():
        return not _IS_PLAIN_NUMBER(word)
    if word.isalpha() or not _FROM_A_DIGIT.search(word):
        return False
    if word.isalnum():
        return not _IS_PLAIN_MIXTURE(word)
    pieces = _PIECES.findall(word)
    digits = sum(sum(map(str.isdecimal, piece)) for piece in pieces if not _IS_YEAR(piece))
    return any(map(is_identifier, pieces)) or (digits >= _LEAST_DIGITS - 1 and "," not in word[:-1])


def may_hold_identifier(text: str) -> bool:
    """Test raw text quickly. Every identifier has four digits in a row, or a digit beside a letter or hyphen."""
    return _SUSPECT.search(text) is not None


def group_digits(word: str) -> int | None:
    """Count the digits that a token adds to the groups of an identifier. Give None if it ends those groups."""
    if word.isdecimal():
        return 0 if _IS_YEAR(word) else len(word)
    return 0 if word in _SEPARATORS.words else None


def starts_identifier(words: Sequence[str]) -> bool:
    """Tell whether these words end in what may be the first groups of an identifier, as `call 917 -` does."""
    groups = takewhile(lambda digits: digits is not None, map(group_digits, reversed(words)))
    return sum(filter(None, groups)) >= OPENING_DIGITS


@inline
def _next_group(ids: np.ndarray, kinds: np.ndarray, at: int, end: int) -> int:
    """Find the group that is joined to the one at `at`, or give -1."""
    after = at + 1
    while after < min(end, at + 3) and kinds[ids[after]] & _SEPARATOR:
        after += 1
    if after < end and kinds[ids[at]] & kinds[ids[after]] & _NUMBER:
        return after
    for after in range(at + 2, min(at + 5, end), 2):  # Hyphens join any groups, even across one of letters alone.
        if not kinds[ids[after - 1]] & _HYPHEN:
            break
        if kinds[ids[after]] & (_NUMBER | _MIXED):
            return after
    return -1


@inline
def _chain(ids: np.ndarray, kinds: np.ndarray, digits: np.ndarray, first: int, end: int) -> tuple[int, bool]:
    """Give the end of the groups that start at `first`, and whether they are an identifier."""
    groups = years = mixed = total = 0
    at, last, by_itself = first, first, False
    while at >= 0:
        kind = kinds[ids[at]]
        groups += 1
        years += 1 if kind & _YEAR else 0
        mixed += 1 if kind & _MIXED else 0
        total += digits[ids[at]]
        by_itself = by_itself or kind & _IDENTIFIER != 0
        last, at = at, _next_group(ids, kinds, at, end)
    if groups < 3:
        together = groups == 2 and total >= _LEAST_DIGITS and not kinds[ids[first]] & _YEAR
    else:
        together = mixed >= 2 or (total >= _LEAST_DIGITS - 1 and years < groups)
    return last + 1, by_itself or together


@bare_kernel
def _mask(
    ids: np.ndarray,
    offsets: np.ndarray,
    kinds: np.ndarray,
    digits: np.ndarray,
    out_ids: np.ndarray,
    out_offsets: np.ndarray,
) -> int:
    """Copy the documents, with the id `len(kinds)` for each identifier. Gives the number of identifiers."""
    count = found = 0
    for document in range(len(offsets) - 1):
        at, end = offsets[document], offsets[document + 1]
        while at < end:
            stop, identifier = at + 1, False
            if kinds[ids[at]] & (_NUMBER | _MIXED):
                stop, identifier = _chain(ids, kinds, digits, at, end)
            if identifier:
                out_ids[count] = len(kinds)
                count, found = count + 1, found + 1
            else:
                for position in range(at, stop):
                    out_ids[count] = ids[position]
                    count += 1
            at = stop
        out_offsets[document + 1] = count
    return found


def _with_digits(vocabulary: Vocabulary) -> dict[int, str]:
    """Find the words that have a digit, by id, in one pass over all of them."""
    joined, found, word, at = vocabulary.data.tobytes().decode(errors="replace"), {}, 0, 0
    for match in _FROM_A_DIGIT.finditer(joined):
        word += joined.count("\0", at, match.start())
        at = match.end()
        found[word] = joined[joined.rfind("\0", 0, at) + 1 : at]
    return found


def _kind(word: str) -> int:
    kind = _NUMBER if word.isdecimal() else _MIXED
    return kind | (_YEAR if _IS_YEAR(word) else 0) | (_IDENTIFIER if is_identifier(word) else 0)


def _without_rest_of_keys(
    ids: np.ndarray, offsets: np.ndarray, vocabulary: Vocabulary
) -> tuple[np.ndarray, np.ndarray]:
    """Leave out the words that a slash or a plus joins to a mark: a piece of a key may have letters alone."""
    joins = np.flatnonzero(np.append(_WITHIN_KEYS.find(vocabulary) >= 0, False)[ids])
    joins = joins[~np.isin(joins, offsets) & ~np.isin(joins + 1, offsets)]  # Those with a token on each side.
    is_piece, in_key = np.append(vocabulary.is_word, True), ids == len(vocabulary)
    joins = joins[is_piece[ids[joins - 1]] & is_piece[ids[joins + 1]]]
    for _ in range(_MOST_PIECES):
        reached = in_key[joins - 1] | in_key[joins + 1]
        for step in (-1, 0, 1):
            in_key[joins[reached] + step] = True
        joins = joins[~reached]
    dropped = np.flatnonzero(in_key & (ids != len(vocabulary)))
    return np.delete(ids, dropped), offsets - np.searchsorted(dropped, offsets)


def mask_identifiers(tokens: Tokens) -> Tokens:
    """Put a mark in place of each identifier. Words that stood only in identifiers leave the vocabulary."""
    vocabulary = tokens.vocabulary
    if not (words := _with_digits(vocabulary)):
        return tokens
    separators = _SEPARATORS.find(vocabulary)
    kinds, digits = np.zeros(len(vocabulary), np.uint8), np.zeros(len(vocabulary), np.int32)
    kinds[separators >= 0] = _SEPARATOR
    kinds[separators == 0] |= _HYPHEN
    for number, word in words.items():
        kinds[number], digits[number] = _kind(word), sum(map(str.isdecimal, word))
    ids, offsets = np.empty_like(tokens.ids), np.zeros_like(tokens.offsets)
    if not _mask(tokens.ids, tokens.offsets, kinds, digits, ids, offsets):
        return tokens
    ids, offsets = _without_rest_of_keys(ids[: offsets[-1]], offsets, vocabulary)
    used = np.zeros(len(vocabulary) + 1, bool)
    used[ids] = True
    kept = Vocabulary.from_bytes(np.concatenate([vocabulary.data, _MARK.data])).take(np.flatnonzero(used))
    # An index merges equal words, since text that was split at spaces only may hold the mark already.
    index, mapping = WordIndex(len(kept), len(kept.data)), np.zeros(len(used), np.int32)
    mapping[used] = index.add(*kept.spans())
    return Tokens(remap(ids, mapping), offsets, index.vocabulary())
