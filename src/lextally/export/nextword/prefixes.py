"""Find the words that fit a typed prefix, as `Lexicon.starting_with` does."""

import string

import numpy as np

from lextally.export.characters import encode, translate
from lextally.export.graph import Value, arange, concatenate, maximum, minimum
from lextally.export.lookup import is_in
from lextally.export.nextword.tries import Packed
from lextally.nextword.model.keys import as_keys, without_final_forms

_BLOCK = 256  # A search compares the first key of each block, and then all keys of one block.


def completions(prefix: Value, words: dict[int, str]) -> Value:
    """Give the ids of those words whose keys start with the prefix's.

    A typed accent rules out the words that have none. So the words with accents are listed twice: among all words,
    whose keys start with the byte 0, and by themselves, with the byte 1.
    """
    graph, alphabet = prefix.graph, {*string.ascii_letters, *as_keys("".join(words.values()))}
    respelt = {chr(point): as_keys(chr(point)) for point in range(0xC0, 0xD7A4)}
    respelt = {letter: key for letter, key in respelt.items() if key != letter and key[0] in alphabet}
    accented = [ord(letter) for letter, key in respelt.items() if key != without_final_forms(letter)]
    table = str.maketrans(respelt)
    keyed = [(b"\0" + word.translate(table).encode(), number) for number, word in words.items()]
    keyed += [(b"\1" + key[1:], number) for key, number in keyed if key[1:] != words[number].encode()]
    keyed = [*sorted(keyed), (b"\2", 0)]
    lengths = np.array([len(key) for key, _ in keyed])
    letters = graph.constant(np.frombuffer(b"".join(key for key, _ in keyed), np.uint8))
    starts = Packed(graph, lengths.cumsum() - lengths)

    has_accent = is_in(prefix, np.array(accented)).any().astype(np.int64).reshape(1)
    sought = concatenate([has_accent, encode(translate(prefix, respelt))])[: int(lengths.max()) + 1]

    def compare(rows: Value) -> Value:
        """Give the first difference between each key and the prefix, or 0 if the key starts with it."""
        places = minimum(starts[rows][:, None] + arange(sought.size), int(lengths.sum()) - 1)
        differences = letters[places].astype(np.int64) - sought
        first = (differences != 0).astype(np.int32).argmax(axis=1)
        return graph.op("GatherElements", differences, first[:, None], axis=1)

    coarse = compare(graph.constant(np.arange(0, len(keyed), _BLOCK)))

    def count_below(difference: int) -> Value:
        first = maximum((coarse < difference).astype(np.int64).sum() - 1, 0) * _BLOCK
        fine = compare(minimum(first + np.arange(_BLOCK), len(keyed) - 1))
        return first + (fine < difference).astype(np.int64).sum()

    ids = graph.constant(np.array([number for _, number in keyed], np.int32))
    return ids[count_below(0) : count_below(1)]
