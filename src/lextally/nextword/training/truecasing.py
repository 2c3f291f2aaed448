"""Learn from a corpus where a word is written otherwise than usual, and whether its lines start with capitals."""

from itertools import accumulate, takewhile
from typing import Any

import numpy as np

from lextally.nextword.model.capitals import CAPITAL, SMALL, Capitals, Votes, cased_stream, cases_of, second_of
from lextally.nextword.model.lexicon import Lexicon, fold
from lextally.nextword.training.corpus import Census
from lextally.runtime.cluster import Workers
from lextally.text.tokens import Tokens

_MOST_TOKENS = 20_000_000  # Only this many are looked at.
_LEAST_SHARE = 0.05  # A way of writing a word counts once it has this share of the word's occurrences.
_TOKENS_PER_EXCEPTION = 200  # In a large corpus, only the clearest are kept.
_LEAST_ROOM = 2000


def _usual_cases(census: Census, lexicon: Lexicon) -> np.ndarray:
    """Give the usual case of each word that is written both ways. Any other word is UNCLEAR."""
    words, cases = lexicon.find(fold(census.spellings, lexicon.tokenizer)), cases_of(census.spellings)
    small, capital = (np.bincount(words[cases == c], census.votes[cases == c], len(lexicon)) for c in (SMALL, CAPITAL))
    both_ways = np.flatnonzero(np.minimum(small, capital) >= np.maximum(_LEAST_SHARE * (small + capital), 1))
    usual = np.zeros(len(lexicon), np.int8)
    usual[both_ways] = cases_of(lexicon.spellings.take(both_ways))
    return usual


def _tally(item: tuple[Tokens, Census, int], lexicon: Lexicon, usual: np.ndarray) -> tuple[Votes, int]:
    """Give a chunk's votes, and how many more of its lines start with a capital than with a small letter."""
    tokens, census, offset = item
    stream, cases = cased_stream(tokens, census.spellings, lexicon.find(tokens.vocabulary), lexicon)
    stream, cases = stream[: _MOST_TOKENS - offset], cases[: _MOST_TOKENS - offset]
    votes = Votes.of(stream, cases, np.flatnonzero(usual.take(stream)), lexicon)
    return votes, int(cases[1:][stream[:-1] == lexicon.marks[0]].sum())


def learn_capitals(
    chunks: list[tuple[Any, Any]],
    sizes: list[int],
    census: Census,
    lexicon: Lexicon,
    workers: Workers,
    room: int | None,
) -> Capitals:
    """`chunks` are references to each chunk's tokens and census. `room` is the most exceptions that may be kept."""
    if not lexicon.keeps_capitals_aside:
        return Capitals()
    usual = _usual_cases(census, lexicon)
    offsets = takewhile(lambda offset: offset < _MOST_TOKENS, accumulate(sizes, initial=0))
    items = [(*chunk, offset) for chunk, offset in zip(chunks, offsets, strict=False)]
    votes, line_margins = zip(*workers.map(_tally, items, lexicon, usual), strict=True)
    pairs, margins = Votes.add_up(*map(np.concatenate, zip(*votes, strict=True)))
    against = -margins * usual[second_of(pairs)]
    most = max(min(sum(sizes), _MOST_TOKENS) // _TOKENS_PER_EXCEPTION, _LEAST_ROOM)
    clearest = np.argsort(-against, kind="stable")[: most if room is None else min(most, room)]
    exceptions = np.sort(pairs[clearest[against[clearest] > 0]])
    return Capitals(sentences=sum(line_margins) > 0, exceptions=exceptions)
