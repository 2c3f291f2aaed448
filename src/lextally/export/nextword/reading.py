"""Read the text typed so far, as `Suggester.read` does."""

from dataclasses import dataclass

import numpy as np

from lextally.export.characters import SPACE, ask, decode, encode, ended
from lextally.export.graph import Value, columns, concatenate, where
from lextally.export.lookup import lookup
from lextally.export.tokens import keys, longest, tokenise
from lextally.nextword.model.suggesting import CURSOR
from lextally.nextword.model.word_model import WordModel
from lextally.text.markup import LINK_STEPS
from lextally.text.words import normalise

UNMARKED_STEPS = (*LINK_STEPS, "identifiers")  # The graph reads links and identifiers as ordinary tokens.
BEFORE_TEXT = 1 << 40  # No token has this id.
_UNKNOWN_IDS = 1 << 30


@dataclass(frozen=True)
class TypedText:
    """The text is parted into finished tokens and the prefix of one more. Characters are code points."""

    ids: Value  # This is the model's stream, after enough of BEFORE_TEXT to fill the cache.
    points: Value  # These are the finished tokens, as in `GraphTokens`.
    hashes: Value  # Each finished token has a hash.
    is_known: Value  # This marks the finished tokens that the model has.
    prefix: Value
    written: Value  # The prefix was typed as these characters.
    before: Value  # These characters were typed before the prefix.


def _normal_length(character: str) -> int:
    return len(normalise(character + CURSOR, lower=True)) - 1


def read(text: Value, model: WordModel, words: list[str]) -> TypedText:
    learned, most = model.learned, model.mixture.constants.characters_read
    start, end, _ = model.lexicon.marks
    typed = decode(ended(text[-4 * most - 1 :])[:-1])[-most:]
    lines = concatenate([where(typed == ord("\n"), 0, typed), [ord(CURSOR), 0]])
    tokens = tokenise(encode(lines), model.lexicon.tokenizer.without(*UNMARKED_STEPS, "profanity"))

    # The last two tokens are the one that holds the cursor and the end of the text.
    spaces = (tokens.points == SPACE).nonzero()
    points, prefix = tokens.points[: spaces[-3] + 1], tokens.points[spaces[-3] + 1 : spaces[-2] - 1]
    hashes, is_end = tokens.hashes(longest(words))[:-2], tokens.is_end[:-2]
    known = np.setdiff1d(np.arange(learned.size), [start, end])
    found = lookup(keys(words)[known], known, learned.size, hashes)
    is_known = found < learned.size
    # Each unknown word has an id of its own, or the cache would take any two for a repeat.
    ids = where(is_end, end, where(is_known, found, found + hashes % _UNKNOWN_IDS))
    kept = ~(is_end & concatenate([[True], is_end])[:-1])  # Empty lines leave no marks.
    stream = columns(ids, ids * 0 + start).reshape(-1)[columns(kept, kept & is_end).reshape(-1)]

    lengths = ask(_normal_length, typed)[::-1].astype(np.int64)
    first_written = typed.size - (lengths.cumsum() - lengths < prefix.size).astype(np.int64).sum()
    return TypedText(
        ids=concatenate([[BEFORE_TEXT] * model.mixture.reach, [start], stream]),
        points=points,
        hashes=hashes,
        is_known=is_known,
        prefix=prefix,
        written=typed[first_written:],
        before=typed[:first_written],
    )
