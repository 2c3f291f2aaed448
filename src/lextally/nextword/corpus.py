"""From files or texts to shards of word ids. The shards stay with the workers; only vocabularies come back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lextally.nextword.capitals import OPENERS
from lextally.nextword.lexicon import MARKS, Lexicon, cleaner, cutter, fold
from lextally.nextword.sources import FilePart, Files, Source, chunk_size
from lextally.runtime.cluster import Workers
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import progress
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary, WordIndex

_WEAK_VOTE = 2.0**-10  # For a spelling after one of the OPENERS.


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
    opens[written.vocabulary.find(OPENERS)] = True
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
) -> tuple[list[tuple[Any, Any]], Census]:
    """References to the tokens and the census of each chunk, and the census of them all."""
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
    return list(zip(pieces[::2], pieces[1::2], strict=True)), census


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
