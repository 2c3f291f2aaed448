"""The tokeniser as a graph. It follows `text/scanning.py` rule for rule, but on all characters at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lextally.counts.hashes import BYTE_HASHES, word_hashes
from lextally.export import characters
from lextally.export.characters import JOINER, SPACE, ask, between
from lextally.export.graph import Value, arange, columns, concatenate, full, latest, maximum, minimum, spans, where
from lextally.export.lookup import is_in
from lextally.runtime.errors import InputError, option
from lextally.text import scanning
from lextally.text.hashing import MULTIPLIER
from lextally.text.tokenizer import Tokenizer
from lextally.text.vocabulary import Vocabulary

STEPS = ("dashes", "case", "numbers", "punctuation", "stop-words")


def keys(words: Iterable[str]) -> np.ndarray:
    """Hash words as `hash_words` does."""
    return word_hashes(Vocabulary.of(words)).view(np.int64)


def longest(words: Iterable[str]) -> int:
    return max((len(word.encode()) for word in words), default=0)


def _mix(value: Value, shift: int) -> Value:
    return (value ^ (value >> shift)) * MULTIPLIER


def hash_words(data: Value, bounds: Value, separator: int, most: int) -> Value:
    """Compute `word_hashes` of the words between the separators at `bounds`, for words of up to `most` bytes.

    All words take a byte at each step, and end together. Until its turn, a word rereads the separator before it, whose
    hash is chosen to leave the first state as it is.
    """
    last_multiplier, wrap = 0xBF58476D1CE4E5B9, 1 << 64
    first = int(MULTIPLIER) ^ int(MULTIPLIER) >> 29
    first = first * last_multiplier % wrap
    byte_hashes = BYTE_HASHES.copy()
    byte_hashes[separator] = (first - (first ^ first >> 29) * int(MULTIPLIER)) % wrap
    hashes, befores, ends = data.graph.constant(byte_hashes)[data], bounds[:-1], bounds[1:]
    steps = minimum(concatenate([[1], ends - befores]).max() - 1, most + 1)
    origins = ends - steps

    def step(number: Value, state: Value) -> list[Value]:
        return [_mix(state, 29) + hashes.take(maximum(origins + number, befores))]

    (state,) = data.graph.loop(steps, step, full(ends.size, np.int64(np.uint64(first))).astype(np.uint64))
    state = _mix(state, 32)
    return ((state ^ (state >> 29)) * last_multiplier).astype(np.int64)


@dataclass(frozen=True)
class GraphTokens:
    """Texts as " one two \\0 three \\0 ": every token has a space on each side, and a NUL token ends each text."""

    points: Value
    data: Value  # This is the same in UTF-8.
    has_letter: Value  # This marks the tokens that have a letter, a digit or an underscore.

    @classmethod
    def of(cls, points: Value, is_ascii: bool = False) -> "GraphTokens":
        has_letter = _count(ask(characters.is_word_character, points, is_ascii), points) > 0
        return cls(points, points if is_ascii else characters.encode(points), has_letter)

    @cached_property
    def spaces(self) -> Value:
        """The positions of the spaces in `data`."""
        return (self.data == SPACE).nonzero()

    @cached_property
    def is_end(self) -> Value:
        return self.data[self.spaces[:-1] + 1] == 0

    def hashes(self, most: int) -> Value:
        """Hash each token. One of more than `most` bytes gets a hash that no shorter word has."""
        return hash_words(self.data, self.spaces, SPACE, most)

    def is_among(self, words: Iterable[str]) -> Value:
        words = sorted(words)
        return is_in(self.hashes(longest(words)), keys(words))


def tokenise(text: Value, tokenizer: Tokenizer) -> GraphTokens:
    """Tokenise an input: texts in UTF-8 and NFC, each ended by a zero byte."""
    steps = STEPS if "case" in tokenizer.steps else STEPS[:-1]  # Stop words are matched in small letters.
    refused = [step for step in tokenizer.steps if step not in steps] + ["replace"] * bool(tokenizer.replacements)
    if refused:
        raise InputError(
            f"An ONNX graph cannot run this model's cleaning: {', '.join(refused)}. Train it again with only these "
            f"steps in {option('cleaning')}: {', '.join(STEPS)} (the last needs case). Do any other cleaning in your "
            "own code, both before training and before each call."
        )
    data = characters.ended(text)

    def parts(is_ascii: bool) -> list[Value]:
        points = _tokens(data if is_ascii else characters.decode(data), tokenizer, is_ascii)
        tokens = GraphTokens.of(_cleaned(points, tokenizer, is_ascii), is_ascii)
        return [tokens.points, tokens.data, tokens.has_letter]

    if tokenizer.has_dotless_i or "dashes" in tokenizer.steps:  # These turn ASCII into other characters.
        return GraphTokens(*parts(False))
    # A short text costs by the number of operators, and ASCII needs few.
    return GraphTokens(*text.graph.branch((data > 127).any(), lambda: parts(False), lambda: parts(True)))


def _tokens(points: Value, tokenizer: Tokenizer, is_ascii: bool) -> Value:
    fold_case, as_sklearn = "case" in tokenizer.steps, tokenizer.rule == "sklearn"
    if "dashes" in tokenizer.steps:
        is_dash = (points == ord("-")) & ((points.shifted(1) == SPACE) | (points.shifted(-1) == SPACE))
        points = where(is_dash, ord("–"), points)
    if fold_case and tokenizer.has_dotless_i:
        points = where(points == ord("I"), ord("ı"), points)
    if fold_case and is_ascii:
        points = points.like([ord(chr(point).lower()) for point in range(128)])[points]
    elif fold_case and as_sklearn:
        points = characters.lower(points)
    opens, inside = _scan(points, tokenizer.scan_rule, is_ascii)
    spaced = columns(points * 0 + SPACE, points).reshape(-1)[columns(opens, inside).reshape(-1)]
    points = concatenate([spaced, [SPACE]])
    if as_sklearn:
        return _without(points, _count(points > 0, points) == 2)  # A token of one letter counts it and a space.
    return points if is_ascii else characters.normalise(points, fold_case)


def _scan(points: Value, rule: str, is_ascii: bool) -> tuple[Value, Value]:
    """Mark the characters that open a token, and all that are inside one."""
    kind_of = scanning.RULES[rule]
    kinds = ask(kind_of, points, is_ascii)
    before, after = points.shifted(1), points.shifted(-1)
    is_end = points == 0
    is_letter = (kinds == scanning.LETTER) & ~is_end

    # These characters are letters if they follow one.
    followed, is_plus = is_letter.shifted(-1), points == ord("+")
    is_suffix = (kinds == scanning.SUFFIX) & (before > ord("9")) & (~followed | is_plus & (after == ord("+")))
    joins = (kinds == scanning.INNER) & followed | is_suffix | is_plus & (is_suffix & is_plus).shifted(1)
    if not is_ascii:
        in_hebrew = between(before, 0x5C0, 0x5FF) & between(after, 0x5D0, 0x5F2)
        is_accent = kinds == scanning.ATTACHED
        joins |= is_accent | (kinds == scanning.HEBREW_QUOTE) & in_hebrew
    is_letter = latest(is_letter, ~joins)

    symbols = [scanning.ALONE, scanning.EMOJI, scanning.MODIFIER, scanning.HALF_FLAG]
    if kind_of("!") == scanning.ALONE:
        symbols += [scanning.INNER, scanning.SUFFIX, scanning.HEBREW_QUOTE]
    is_symbol = alone = points.graph.constant(np.isin(np.arange(16), symbols))[kinds] & ~is_letter
    if not is_ascii:
        is_symbol = latest(is_symbol, ~is_accent)
        extends = (kinds == scanning.MODIFIER) | (kinds == scanning.EMOJI) & (before == JOINER)
        attached = extends & is_symbol.shifted(1)
        # In a row of half flags, every second one is attached.
        places, in_row = arange(points.size), (kinds == scanning.HALF_FLAG) & between(before, 0x1F1C0, 0x1F1FF)
        alone &= (places - latest(places - attached.astype(np.int64), ~in_row)) % 2 == 0
    return alone | is_end | is_letter & ~is_letter.shifted(1), is_letter | is_symbol | is_end


def _count(marked: Value, points: Value) -> Value:
    """Count the marked characters of each token, with the space after it."""
    totals = marked.cumsum()[points == SPACE]
    return totals[1:] - totals[:-1]


def _without(points: Value, dropped: Value) -> Value:
    return points[~concatenate([[False], dropped, [False]])[(points == SPACE).cumsum()]]


def _cleaned(points: Value, tokenizer: Tokenizer, is_ascii: bool) -> Value:
    """Do as `Tokenizer.clean_words` does."""
    if not tokenizer.cleans_words:
        return points
    if "numbers" in tokenizer.steps:
        spaces = (points == SPACE).nonzero()
        starts, lengths, mark = spaces[:-1], spaces[1:] - spaces[:-1], list(b" <number>")
        is_number = _count(ask(str.isdecimal, points, is_ascii), points) == lengths - 1
        positions, _ = spans(where(is_number, points.size, starts), where(is_number, len(mark), lengths))
        points = concatenate([concatenate([points, mark])[positions], [SPACE]])
    if "punctuation" in tokenizer.steps:
        tokens, spaces = GraphTokens.of(points, is_ascii), (points == SPACE).nonzero()
        in_brackets = (points[spaces[:-1] + 1] == ord("<")) & (points[spaces[1:] - 1] == ord(">"))
        points = _without(points, ~(tokens.has_letter | tokens.is_end | in_brackets))
    if "stop-words" in tokenizer.steps:
        points = _without(points, GraphTokens.of(points, is_ascii).is_among(tokenizer.stop_words))
    return points
