"""Hold out lines to fit the gate on and lines to score, and keep their near copies from the rest.

Unlike the other jobs' hold-outs, this one takes blocks of lines from a stream of ids that may not fit in memory. Which
lines it takes depends only on the corpus, never on how that was split into shards.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from lextally.counts.copies import find_copies
from lextally.learn.folds import draws
from lextally.nextword.model.lexicon import Lexicon
from lextally.nextword.training.corpus import ShardedCorpus
from lextally.runtime.cluster import Workers
from lextally.text.hashing import MULTIPLIER
from lextally.text.tokens import Tokens

_TUNING_TOKENS = 150_000  # The gate is fitted on this many tokens, or on a tenth of a smaller corpus.
_TUNING_BLOCK = 2000  # Tuning lines come in blocks of this many tokens, so that the cache has a text to remember.
_TEST_TOKENS = 7000  # This many tokens are scored, up to a tenth of the corpus, or a twentieth if there is tuning too.
_SHORTEST_COPY = 8  # Lines of fewer tokens come again by chance, which the gate should expect.
_WINDOW = 1_000_000  # This many tokens are searched for copies at a time.
_MANY_DOCUMENTS = 100_000  # From this many tokens on, a line's own document adds under a point to its score.
# Two lines are near if they are within this share of the corpus. By chance, twice that share of pairs are.
_NEAR, _OFTEN_NEAR, _LEAST_PAIRS = 0.05, 0.2, 50
_OPENING = 4  # Neighbours in a sorted list share this many first tokens without sharing a topic.

Shard = tuple[np.ndarray, int]  # A shard is a stream of lines, with its place in the whole corpus.


@dataclass(frozen=True)
class CorpusSplit:
    rest: ShardedCorpus
    tuning: np.ndarray  # This and `test` are streams of lines. Either may be empty.
    test: np.ndarray
    templated: bool = False  # Many lines are variations of a few, which could not be held out whole.


class _Held(NamedTuple):
    tuning: np.ndarray
    test: np.ndarray
    places: np.ndarray  # The lines of both streams start at these places in the corpus.


def _lines(stream: np.ndarray, lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
    """Give the start and the length of each line."""
    starts = np.flatnonzero(stream == lexicon.marks[0])
    return starts, np.diff(starts, append=len(stream))


def _fingerprints(stream: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Hash each line to a number, which is equal for lines that hold the same words."""
    mixed = (stream.astype(np.uint64) + np.uint64(1)) * MULTIPLIER
    return np.add.reduceat((mixed ^ mixed >> np.uint64(29)) * mixed, starts) if len(starts) else mixed


def _shards(corpus: ShardedCorpus) -> list[tuple[Any, int]]:
    return list(zip(corpus.shards, accumulate(corpus.sizes, initial=0), strict=False))


def _held_lines(shard: Shard, lexicon: Lexicon, total: int, test_share: float, with_tuning: bool) -> _Held:
    """Test lines are chosen by their words, so that a corpus of many copies still gives up only its share."""
    stream, offset = shard
    starts, lengths = _lines(stream, lexicon)
    test = draws(_fingerprints(stream, starts)) < test_share
    every, block = max(total // _TUNING_TOKENS, 10), min(_TUNING_BLOCK, total // 100 + 1)
    tuning = ((starts + offset) // block % every == every // 2) & ~test & with_tuning
    return _Held(stream[np.repeat(tuning, lengths)], stream[np.repeat(test, lengths)], starts[tuning | test] + offset)


def _windows(corpus: ShardedCorpus) -> list[tuple[Any, ...]]:
    """Give each window's place, the place of the first shard that reaches into it, and all the shards that do."""
    bounds, windows = np.cumsum([0, *corpus.sizes]), []
    for place in range(0, bounds[-1], _WINDOW):
        first, stop = bounds.searchsorted(place, "right") - 1, bounds.searchsorted(place + _WINDOW)
        windows.append((place, int(bounds[first]), *corpus.shards[first:stop]))
    return windows


def _copies_in(window: tuple[Any, ...], lexicon: Lexicon, held: np.ndarray) -> tuple[np.ndarray, float]:
    """Give the places of a window's near copies of held lines, and the share of its lines that are in templates."""
    place, offset, *shards = window
    stream = np.concatenate(shards)
    bounds = np.append(_lines(stream, lexicon)[0], len(stream))
    first, stop = bounds[:-1].searchsorted([place - offset, place - offset + _WINDOW])
    both = np.concatenate([held, stream[bounds[first] : bounds[stop]]])
    copies = find_copies([Tokens(both, np.append(_lines(both, lexicon)[0], len(both)), lexicon.vocabulary)])
    held_keys, keys = np.split(copies.keys, [len(copies.keys) - (stop - first)])
    return bounds[first:stop][np.isin(keys, held_keys)] + offset, copies.templated_rows / max(len(copies.keys), 1)


def _other_lines(shard: Shard, lexicon: Lexicon, places: np.ndarray) -> np.ndarray:
    stream, offset = shard
    starts, lengths = _lines(stream, lexicon)
    low, high = places.searchsorted([offset, offset + len(stream)])
    return stream[np.repeat(~np.isin(starts + offset, places[low:high]), lengths)]


def _distinct(stream: np.ndarray, lexicon: Lexicon) -> np.ndarray:
    """Keep the first of each set of equal lines."""
    starts, lengths = _lines(stream, lexicon)
    first = np.zeros(len(starts), bool)
    first[np.unique(_fingerprints(stream, starts), return_index=True)[1]] = True
    return stream[np.repeat(first, lengths)]


def _choose(corpus: ShardedCorpus, lexicon: Lexicon, workers: Workers, test_share: float, tuning: bool) -> _Held:
    parts = workers.map(_held_lines, _shards(corpus), lexicon, sum(corpus.sizes), test_share, tuning)
    return _Held(*map(np.concatenate, zip(*parts, strict=True)))


def _split(corpus: ShardedCorpus, lexicon: Lexicon, workers: Workers, held: _Held) -> CorpusSplit:
    test, lengths = _distinct(held.test, lexicon), _lines(held.tuning, lexicon)[1]
    guarded = np.concatenate([test, held.tuning[np.repeat(lengths >= _SHORTEST_COPY, lengths)]])
    found = list(workers.map(_copies_in, _windows(corpus), lexicon, guarded))
    places = np.unique(np.concatenate([held.places, *(copies for copies, _ in found)]))
    rest = ShardedCorpus.gather(_other_lines, _shards(corpus), workers, lexicon, places)
    return CorpusSplit(rest, held.tuning, test, templated=bool(np.mean([share for _, share in found]) > 0.1))


def hold_out(corpus: ShardedCorpus, lexicon: Lexicon, workers: Workers, *, tuning: bool) -> CorpusSplit:
    """Split a corpus. If copies would take half of it with them, less is held out, and at worst nothing."""
    total, most = sum(corpus.sizes), 0.05 if tuning else 0.1
    share = min(_TEST_TOKENS / total, most)
    held = _choose(corpus, lexicon, workers, share, tuning)
    if (copies := len(held.test) / max(len(_distinct(held.test, lexicon)), 1)) > 1.5:
        share = min(share * copies, most)  # Each line is scored once, so more are needed.
        held = _choose(corpus, lexicon, workers, share, tuning)
    for smaller in share / 2, share / 16, 0:
        split = _split(corpus, lexicon, workers, held)
        if sum(split.rest.sizes) >= total / 2:
            return split
        held = _choose(corpus, lexicon, workers, smaller, tuning=False)
    return CorpusSplit(corpus, held.tuning, held.test)


def has_few_documents(corpus: ShardedCorpus, lexicon: Lexicon, workers: Workers) -> bool:
    """Tell whether a small corpus is made of documents, whose lines are easier to predict than a new document's.

    In documents, the two uses of a rare word mostly stand near each other.
    """
    if sum(corpus.sizes) > _MANY_DOCUMENTS:
        return False
    stream = np.concatenate(list(workers.map(np.asarray, corpus.shards)))
    starts, lengths = _lines(stream, lexicon)
    lines = np.repeat(np.arange(len(starts)), lengths)
    places = np.flatnonzero(corpus.occurrences[stream] == 2)
    first, second = places[np.argsort(stream[places], kind="stable")].reshape(-1, 2).T
    opens = np.arange(len(stream)) - starts[lines] <= _OPENING
    gaps = (lines[second] - lines[first])[(lines[first] < lines[second]) & ~(opens[first] & opens[second])]
    return len(gaps) >= _LEAST_PAIRS and bool(np.mean(gaps <= _NEAR * len(starts)) > _OFTEN_NEAR)


def _some_lines(shard: Shard, lexicon: Lexicon, share: float) -> np.ndarray:
    stream, offset = shard
    starts, lengths = _lines(stream, lexicon)
    return stream[np.repeat(draws(starts + offset) < share, lengths)]


def thin(corpus: ShardedCorpus, lexicon: Lexicon, workers: Workers, share: float) -> ShardedCorpus:
    """Keep a random share of the lines."""
    return corpus if share >= 1 else ShardedCorpus.gather(_some_lines, _shards(corpus), workers, lexicon, share)
