"""Read files or texts into shards of word ids. The shards stay with the workers, and only vocabularies come back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lextally.nextword.data.codes import CodedText, common_codes, merge_sightings
from lextally.nextword.data.sources import FilePart, Files, Source, chunk_size
from lextally.nextword.model.capitals import OPENERS
from lextally.nextword.model.lexicon import MARKS, Lexicon, cleaner, fold, splitter
from lextally.runtime.cluster import Held, Workers
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import progress
from lextally.text.cleaning import TOKENISING_STEPS
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary, WordIndex

# A capital that opens a line or a sentence says little about its word, so such a spelling only breaks a tie.
_WEAK_VOTE = 2.0**-10


class Census(NamedTuple):
    """A census says how often each word occurs, and has the votes for each way of writing it."""

    words: Vocabulary
    counts: np.ndarray
    spellings: Vocabulary
    votes: np.ndarray
    lines: int


def _opening(written: Tokens) -> np.ndarray:
    """Mark the tokens that open a line or follow one of the OPENERS."""
    is_opener = np.zeros(len(written.vocabulary), bool)
    found = written.vocabulary.find(OPENERS)
    is_opener[found[found >= 0]] = True
    opening = np.concatenate([[True], is_opener.take(written.ids)])
    opening[written.offsets] = True
    return opening[:-1]


def take_census(lines: pl.Series | list[str], tokenizer: Tokenizer) -> tuple[Tokens, Census]:
    """Tokenise lines and take their census. They are split with their capitals, so that those can vote."""
    written = splitter(tokenizer).without("case")(lines)
    size = len(written.vocabulary)
    counts = np.bincount(written.ids, minlength=size)
    votes = counts - (1 - _WEAK_VOTE) * np.bincount(written.ids[_opening(written)], minlength=size)
    tokens = replace(written, vocabulary=fold(written.vocabulary, tokenizer))
    if cleaning := cleaner(tokenizer):
        tokens = cleaning.clean_words(tokens)
        counts = np.bincount(tokens.ids, minlength=len(tokens.vocabulary))
    filled = int(np.count_nonzero(tokens.lengths))
    return tokens, Census(tokens.vocabulary, counts, spellings=written.vocabulary, votes=votes, lines=filled)


def masked_census(
    text: CodedText, tokenizer: Tokenizer, common: pl.Series, known: np.ndarray | bool = False
) -> tuple[Tokens, Census]:
    """Do as `take_census` does, without the rare codes. The text has been through the steps before `identifiers`."""
    done = TOKENISING_STEPS[: TOKENISING_STEPS.index("identifiers")]
    return take_census(text.masked(common, known), tokenizer.without(*done))


class _WordTotals:
    """This keeps running sums by word, over vocabularies that number their words differently."""

    def __init__(self) -> None:
        self.index, self.totals = WordIndex(1 << 16, 1 << 20), np.zeros(0)

    def add(self, words: Vocabulary, amounts: np.ndarray) -> None:
        totals = np.bincount(self.index.add(*words.spans()), amounts, len(self.totals)).astype(float, copy=False)
        totals[: len(self.totals)] += self.totals
        self.totals = totals


def merge_censuses(censuses: Iterable[Census]) -> Census:
    words, spellings, lines = _WordTotals(), _WordTotals(), 0
    words.add(MARKS, np.zeros(len(MARKS)))
    for census in censuses:
        words.add(census.words, census.counts)
        spellings.add(census.spellings, census.votes)
        lines += census.lines
    counts = words.totals.astype(np.int64)
    return Census(words.index.vocabulary(), counts, spellings.index.vocabulary(), spellings.totals, lines)


def make_lexicon(census: Census, kept: np.ndarray, tokenizer: Tokenizer) -> Lexicon:
    """Make a lexicon of the kept words, each in the spelling with most votes. The earliest spelling wins a tie."""
    word_of = census.words.find(fold(census.spellings, tokenizer))
    contenders = np.flatnonzero(word_of >= len(MARKS))  # This leaves out marks, and words that cleaning removed.
    most = np.zeros(len(census.words))
    np.maximum.at(most, word_of[contenders], census.votes[contenders])
    winners = contenders[census.votes[contenders] == most[word_of[contenders]]]
    # A word that was never written as such, like a stem, is its own spelling.
    forms = Vocabulary.from_bytes(np.concatenate([census.spellings.data, census.words.data]))
    form_of = len(census.spellings) + np.arange(len(census.words))
    np.minimum.at(form_of, word_of[winners], winners)
    order = census.words.alphabetical_order()
    return Lexicon(tokenizer, forms.take(form_of[order[kept[order]]]))


def _chunks(item: pl.Series | FilePart, size: int) -> Iterable[pl.Series]:
    return item.chunks(size) if isinstance(item, FilePart) else [item]


def _read(item: pl.Series | FilePart, tokenizer: Tokenizer, size: int) -> tuple[None, list[Tokens | Census]]:
    """Give two pieces for each chunk: its tokens, then its census."""
    return None, [piece for lines in _chunks(item, size) for piece in take_census(lines, tokenizer)]


def _find_codes(
    item: pl.Series | FilePart, tokenizer: Tokenizer, size: int
) -> tuple[list[pl.DataFrame], list[CodedText]]:
    texts = [CodedText.of(lines, tokenizer) for lines in _chunks(item, size)]
    return [text.sightings() for text in texts], texts


def _read_masked(text: CodedText, tokenizer: Tokenizer, common: pl.Series) -> tuple[None, tuple[Tokens, Census]]:
    return None, masked_census(text, tokenizer, common)


def _hold_tokens(
    items: Iterable[pl.Series | FilePart], tokenizer: Tokenizer, workers: Workers, size: int
) -> Held[None]:
    """Which codes are rare is known only at the end, so the workers hold the text until then."""
    if "identifiers" not in tokenizer.steps:
        return workers.hold(_read, items, tokenizer, size)
    held = workers.hold(_find_codes, items, tokenizer, size)
    common = common_codes(merge_sightings(part for sightings, _ in held for part in sightings))
    return workers.hold(_read_masked, [text for _, texts in held for text in texts], tokenizer, common)


def read_tokens(
    source: Source, tokenizer: Tokenizer, workers: Workers, budget: int, what: str = "corpus"
) -> tuple[list[tuple[Any, Any]], Census]:
    """Give references to the tokens and the census of each chunk, and the census of them all."""
    size = chunk_size(budget, 1 if workers.remote else workers.threads)
    items: Iterable[pl.Series | FilePart] = source.chunks(size)
    if workers.remote and isinstance(source, Files):
        workers.check_files(source.sources)
        items = source.parts(size)
    with progress("Reading"):
        pieces = [piece for _, held in _hold_tokens(items, tokenizer, workers, size) for piece in held]
        tokens, censuses = pieces[::2], pieces[1::2]
        census = merge_censuses(workers.map(Census._make, censuses))
    used = census.words.is_word & (census.counts > 0)
    if not used[len(MARKS) :].any():
        sampled = isinstance(source, Files) and source.reading.sample is not None
        remedy = f"Raise {option('sample')}." if sampled else "Give it some lines of text."
        raise InputError(f"The {what} holds no words. {remedy}")
    return list(zip(tokens, censuses, strict=True)), census


@dataclass(frozen=True)
class ShardedCorpus:
    """The workers hold the corpus in shards. Each line is word ids between a start mark and an end mark."""

    shards: list[Any]  # Each is a reference to a stream of ids.
    sizes: list[int]
    occurrences: np.ndarray  # Each id occurs this often.

    @classmethod
    def gather(
        cls, function: Callable[..., np.ndarray], items: Iterable[Any], workers: Workers, lexicon: Lexicon, *shared: Any
    ) -> "ShardedCorpus":
        """Make a corpus of the streams that `function(item, lexicon, *shared)` gives."""
        held = workers.hold(_shard, items, function, lexicon, *shared)
        occurrences = np.zeros(len(lexicon), np.int64)
        for ids, counts in workers.map(tuple, [pieces[1] for _, pieces in held]):
            occurrences[ids] += counts
        return cls([pieces[0] for _, pieces in held], [size for size, _ in held], occurrences)


def _shard(item: Any, function: Callable[..., np.ndarray], *shared: Any) -> tuple[int, list[Any]]:
    """Give the size of a stream, and two pieces: the stream, and the counts of the ids in it."""
    stream = function(item, *shared)
    counts = np.bincount(stream)
    present = np.flatnonzero(counts).astype(np.int32)
    return len(stream), [stream, (present, counts[present])]


def number_tokens(tokens: Tokens, lexicon: Lexicon) -> np.ndarray:
    return lexicon.stream(tokens, lexicon.find(tokens.vocabulary))
