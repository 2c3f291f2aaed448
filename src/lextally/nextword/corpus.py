"""From files or texts to shards of word ids. The shards stay with the workers; only vocabularies come back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lextally.nextword.lexicon import MARKS, Lexicon, cleaner, cutter, fold
from lextally.nextword.sources import FilePart, Files, Source, chunk_size
from lextally.runtime.cluster import Workers
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import progress
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary, WordIndex

# A capital after one of these says little about a word.
_OPENERS = Vocabulary.of('.!?:"“(-–—*…')
_WEAK_VOTE = 2.0**-10

_HELD_TOKENS = 150_000
_HELD_BLOCK = 2000  # Tokens. Neighbouring lines are held out together, so that the cache has a text to remember.
_SHORTEST_COPY = 8  # Shorter lines come again by chance.


class Census(NamedTuple):
    """How often each word occurs, and the votes for each way of writing it."""

    words: Vocabulary
    counts: np.ndarray
    spellings: Vocabulary
    votes: np.ndarray
    lines: int


def take_census(lines: Any, tokenizer: Tokenizer) -> tuple[Tokens, Census]:
    written = cutter(tokenizer).without("case")(lines)
    size = len(written.vocabulary)
    opens = np.zeros(size + 1, bool)
    opens[written.vocabulary.find(_OPENERS)] = True
    first = np.concatenate([[True], opens.take(written.ids)])
    first[written.offsets] = True
    counts = np.bincount(written.ids, minlength=size)
    votes = counts - (1 - _WEAK_VOTE) * np.bincount(written.ids[first[:-1]], minlength=size)
    tokens = replace(written, vocabulary=fold(written.vocabulary, tokenizer))
    if cleaning := cleaner(tokenizer):
        tokens = cleaning.clean_words(tokens)
        counts = np.bincount(tokens.ids, minlength=len(tokens.vocabulary))
    return tokens, Census(tokens.vocabulary, counts, written.vocabulary, votes, int(np.count_nonzero(tokens.lengths)))


class _Tally:
    def __init__(self) -> None:
        self._index, self.totals = WordIndex(1 << 16, 1 << 20), np.zeros(0)

    def add(self, words: Vocabulary, amounts: np.ndarray) -> None:
        totals = np.bincount(self._index.add(*words.spans()), amounts, len(self.totals)).astype(float, copy=False)
        totals[: len(self.totals)] += self.totals
        self.totals = totals

    @property
    def words(self) -> Vocabulary:
        return self._index.vocabulary()


def merge_censuses(censuses: Iterable[Census]) -> Census:
    words, spellings, lines = _Tally(), _Tally(), 0
    words.add(MARKS, np.zeros(len(MARKS)))
    for census in censuses:
        words.add(census.words, census.counts)
        spellings.add(census.spellings, census.votes)
        lines += census.lines
    return Census(words.words, words.totals.astype(np.int64), spellings.words, spellings.totals, lines)


def make_lexicon(census: Census, kept: np.ndarray, tokenizer: Tokenizer) -> Lexicon:
    """The kept words, each in the spelling with most votes. Of equals, the one that came first wins."""
    spelt = census.words.find(fold(census.spellings, tokenizer))
    most = np.zeros(len(census.words) + 1)  # The last is for spellings of words that cleaning removed.
    np.maximum.at(most, spelt, census.votes)
    winners = np.flatnonzero(census.votes == most[spelt])[::-1]
    chosen = len(census.spellings) + np.arange(len(most))
    chosen[spelt[winners]] = winners
    chosen[: len(MARKS)] = len(census.spellings) + np.arange(len(MARKS))
    order = census.words.alphabetical_order()
    both = Vocabulary.from_bytes(np.concatenate([census.spellings.data, census.words.data]))
    return Lexicon(tokenizer, both.take(chosen[order[kept[order]]]))


def _read(item: pl.Series | FilePart, tokenizer: Tokenizer, size: int) -> tuple[None, list[Any]]:
    chunks = item.chunks(size) if isinstance(item, FilePart) else [item]
    return None, [piece for lines in chunks for piece in take_census(lines, tokenizer)]


def read_tokens(
    source: Source, tokenizer: Tokenizer, workers: Workers, budget: int, what: str = "corpus"
) -> tuple[list[Any], Census]:
    """References to the tokens of each chunk, and the census of them all."""
    size = chunk_size(budget, 1 if workers.remote else workers.threads)
    items: Iterable[Any] = source.chunks(size)
    if workers.remote and isinstance(source, Files):
        workers.check_files(source.sources)
        items = source.parts(size)
    with progress("Reading"):
        pieces = [piece for _, held in workers.hold(_read, items, tokenizer, size) for piece in held]
        census = merge_censuses(workers.map(Census._make, pieces[1::2]))
    if not census.words.is_word[len(MARKS) :][census.counts[len(MARKS) :] > 0].any():
        sampled = isinstance(source, Files) and source.reading.sample is not None
        remedy = f"Raise {option('sample')}." if sampled else "Give it some lines of text."
        raise InputError(f"The {what} holds no words. {remedy}")
    return pieces[::2], census


@dataclass(frozen=True)
class Corpus:
    shards: list[Any]  # References to streams of ids.
    sizes: list[int]
    occurrences: np.ndarray  # Of each id.

    @classmethod
    def gather(cls, function: Any, items: Iterable[Any], workers: Workers, lexicon: Lexicon, *shared: Any) -> "Corpus":
        """The streams that `function(item, lexicon, *shared)` makes."""
        held = workers.hold(_shard, items, function, lexicon, *shared)
        occurrences = np.zeros(len(lexicon), np.int64)
        for ids, counts in workers.map(tuple, [pieces[1] for _, pieces in held]):
            occurrences[ids] += counts
        return cls([pieces[0] for _, pieces in held], [size for size, _ in held], occurrences)


def _shard(item: Any, function: Any, *shared: Any) -> tuple[int, list[Any]]:
    stream = function(item, *shared)
    counts = np.bincount(stream)
    present = np.flatnonzero(counts).astype(np.int32)
    return len(stream), [stream, (present, counts[present])]


def number_tokens(tokens: Tokens, lexicon: Lexicon) -> np.ndarray:
    return lexicon.stream(tokens, lexicon.find(tokens.vocabulary))


def _line_bounds(stream: np.ndarray, lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(stream == lexicon.marks[0])
    return starts, np.diff(starts, append=len(stream))


def _fingerprints(stream: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """One number for each line, the same for lines that hold the same words."""
    mixed = (stream.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.add.reduceat((mixed ^ mixed >> np.uint64(29)) * mixed, starts) if len(starts) else mixed


def _chosen(starts: np.ndarray, total: int) -> np.ndarray:
    """Which of the lines that start at these places in the whole corpus are held out."""
    every = max(total // _HELD_TOKENS, 10)
    return starts // min(_HELD_BLOCK, total // 100 + 1) % every == every // 2


def _held_lines(item: tuple[np.ndarray, int], lexicon: Lexicon, total: int) -> np.ndarray:
    starts, lengths = _line_bounds(item[0], lexicon)
    return item[0][np.repeat(_chosen(starts + item[1], total), lengths)]


def _other_lines(item: tuple[np.ndarray, int], lexicon: Lexicon, total: int, held: np.ndarray) -> np.ndarray:
    starts, lengths = _line_bounds(item[0], lexicon)
    copies = (lengths >= _SHORTEST_COPY) & np.isin(_fingerprints(item[0], starts), held)
    return item[0][np.repeat(~(_chosen(starts + item[1], total) | copies), lengths)]


def hold_out(corpus: Corpus, lexicon: Lexicon, workers: Workers) -> tuple[Corpus, np.ndarray]:
    """The corpus without some of its lines and their copies, and the stream of those lines."""
    items, total = list(zip(corpus.shards, accumulate(corpus.sizes, initial=0), strict=False)), sum(corpus.sizes)
    held = np.concatenate(list(workers.map(_held_lines, items, lexicon, total)))
    prints = _fingerprints(held, _line_bounds(held, lexicon)[0])
    return Corpus.gather(_other_lines, items, workers, lexicon, total, prints), held
