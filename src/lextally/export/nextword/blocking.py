"""Block the words that may not follow the last few tokens, as `Blocklist.blocks_after` does."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from lextally.export.characters import SPACE, encode
from lextally.export.graph import Value, concatenate, full, scatter_add, where
from lextally.export.lookup import is_in, lookup
from lextally.export.nextword.reading import TypedText
from lextally.export.tokens import hash_words, keys, longest
from lextally.nextword.model.blocking import LETTERS_FOR_SIGNS, NUMBER_MARKS, Blocklist, skeleton
from lextally.text.identifiers import OPENING_DIGITS, group_digits, is_identifier
from lextally.text.words import strip_accents

_COMMON_CHARACTERS = [chr(point) for point in range(33, 0x2100)]


def _plain_letter(character: str) -> str:
    """Undo an accent, or a sign for a letter. Since 1 may stand for i or l, those two become one."""
    return strip_accents(LETTERS_FOR_SIGNS.get(character, character)).lower()[0].replace("l", "i")


def _last(values: Value, count: int) -> Value:
    """Give the values of the last few tokens, latest first."""
    return concatenate([[0] * count, values])[::-1][:count]


def _skeleton_hashes(points: Value, most: int) -> Value:
    changed = [character for character in _COMMON_CHARACTERS if _plain_letter(character) != character]
    plain = lookup(np.array([*map(ord, changed)]), np.array([ord(_plain_letter(each)) for each in changed]), 0, points)
    plain = where(plain > 0, plain, points)
    data = encode(plain[plain != plain.shifted(1)])
    return hash_words(data, (data == SPACE).nonzero(), SPACE, most)


def _ends_of_phrases(reading: TypedText, blocklist: Blocklist, words: list[str]) -> Value:
    """The blocklist has judged each word of the model. Any other token is taken for a listed word of its skeleton."""
    graph, spelt_as = reading.ids.graph, defaultdict(list)
    for number, word in enumerate(words):
        for listed in blocklist.phrase_words(word):
            spelt_as[listed].append(number)
    phrases = [(before, last) for last, choices in blocklist.phrases.items() for before in choices]
    opening = {listed for before, _ in phrases for slot in before for listed in slot}
    skeletons = {listed: skeleton("".join(map(_plain_letter, listed))) for listed in opening}
    word_keys = keys(words)

    def slot_keys(slot: Iterable[str]) -> list[int]:
        known = [word_keys[number] for listed in slot for number in spelt_as[listed]]
        # A skeleton's key has its bits flipped, to tell it from a word's key.
        return sorted({*known, *~keys(skeletons[listed] for listed in slot)})

    rows = [
        (phrase, back, key)
        for phrase, (before, _) in enumerate(phrases)
        for back, slot in enumerate(reversed(before))
        for key in slot_keys(slot)
    ]
    owners, backs, wanted = map(graph.constant, np.array(rows, np.int64).T)
    unknown_keys = -1 - _skeleton_hashes(reading.points, longest(skeletons.values()))
    seen = _last(where(reading.is_known, reading.hashes, unknown_keys), blocklist.context)
    matches = scatter_add(full(graph.constant(len(phrases)), 0), owners, (seen[backs] == wanted).astype(np.int64))
    is_open = matches == [len(before) for before, _ in phrases]
    ends = [(phrase, number) for phrase, (_, last) in enumerate(phrases) for number in spelt_as[last]]
    owners, numbers = map(graph.constant, np.array(ends, np.int64).reshape(-1, 2).T)
    return numbers[is_open[owners]]


def _groups_of_identifiers(reading: TypedText, blocklist: Blocklist, words: list[str]) -> Value:
    numbers = [number for number, word in enumerate(words) if word.isdecimal()]
    is_padded = np.array([blocklist.blocks_after([""], words[number]) for number in numbers], bool)
    short = (f"{number:0{width}}" for width in range(1, 5) for number in range(10**width))
    tokens = sorted({*(words[number] for number in numbers), *short, *_COMMON_CHARACTERS})
    groups = {
        token: count for token in tokens if (count := group_digits(token)) is not None and not is_identifier(token)
    }
    seen = _last(reading.hashes, blocklist.context)
    digits = lookup(keys(groups), np.array([*groups.values()]), -1, seen)
    is_open = digits[(digits < 0).cumsum() == 0].sum() >= OPENING_DIGITS
    is_blocked = is_open | ~is_in(seen[:1], keys(NUMBER_MARKS)) & is_padded
    return seen.like(numbers)[is_blocked]


def without_blocked(probabilities: Value, reading: TypedText, blocklist: Blocklist, words: list[str]) -> Value:
    """Give no probability to the words that would end a blocked phrase or go on with an identifier."""
    for applies, find in ((blocklist.phrases, _ends_of_phrases), (blocklist.hides_identifiers, _groups_of_identifiers)):
        if applies:
            blocked = find(reading, blocklist, words)
            zeros = full(blocked.size, np.float32(0))
            probabilities = blocked.graph.op("ScatterElements", probabilities, blocked, zeros)
    return probabilities
