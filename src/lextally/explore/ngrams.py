"""Bigrams and trigrams, counted exactly whatever the size: they are dealt into partitions by key, and each is sorted.

A key packs three words in a row, so one sort lines up both orders. The partition is the low bits of the sum of the
first two words, which lets the key leave out those bits of the first.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.explore.distribution import Distribution
from lextally.explore.words import WordCutter
from lextally.runtime.cluster import Workers
from lextally.text.tokens import Tokens, remap
from lextally.text.vocabulary import Vocabulary

TOP = 50
_BYTES_PER_WORD = 100  # While a partition is summarised.

Ranked = tuple[np.ndarray, np.ndarray, np.ndarray]  # Word ids, one n-gram to a row; counts; scores.


@dataclass(frozen=True)
class Phrase:
    text: str
    count: int
    score: float | None = None


@dataclass(frozen=True)
class Order:
    order: int
    total: int
    distinct: int
    seen_once: int
    frequency_quartiles: list[float]
    memory_bytes: int  # As a table of 4-byte word ids and counts, with the words' own spelling.
    top: list[Phrase]
    top_content: list[Phrase]  # Those without a stop word.


@dataclass(frozen=True)
class Lexicon:
    """The whole vocabulary, most frequent word first."""

    vocabulary: Vocabulary
    counts: np.ndarray
    is_stop: np.ndarray
    cutter: WordCutter

    @property
    def bits(self) -> int:
        return len(self.vocabulary).bit_length()  # With room for one more id, which stands for no word.

    def phrases(self, parts: Sequence[Ranked], scored: bool = False) -> list[Phrase]:
        ids, counts, scores = _best(*map(np.concatenate, zip(*parts, strict=True)))
        names = [self.cutter.as_written(" ".join(self.vocabulary.take(row).words)) for row in ids]
        return list(map(Phrase, names, counts.tolist(), scores.tolist() if scored else [None] * len(names)))


def count_ngrams(
    workers: Workers, chunks: Sequence[Any], lexicon: Lexicon, budget: int
) -> tuple[list[Order], list[Phrase]]:
    """Orders 1 to 3, and the collocations. `chunks` are held `Tokens`."""
    words = int(lexicon.counts.sum())
    wanted = max(2 * words * _BYTES_PER_WORD * workers.threads // budget, min(words // 500_000, 16))
    shift = min(max(wanted.bit_length(), 3 * lexicon.bits - 63), lexicon.bits)
    dealt = [pieces for _, pieces in workers.hold(_deal, chunks, lexicon, shift)]
    found = list(workers.map(_summarise, [list(pieces) for pieces in zip(*dealt, strict=True)], lexicon, shift))
    singles = _digest(np.arange(len(lexicon.counts))[:, None], lexicon.counts, lexicon)
    orders = []
    for order, digests in enumerate([[singles], [part[0] for part in found], [part[1] for part in found]], 1):
        spectra, top, content = zip(*digests, strict=True)
        frequencies = Distribution.of(sum(spectra, Counter()))
        memory = frequencies.size * 4 * (order + 1) + len(lexicon.vocabulary.data) * (order == 1)
        figures = frequencies.sum, frequencies.size, frequencies.count_of(1), frequencies.quartiles, memory
        orders.append(Order(order, *figures, lexicon.phrases(top), lexicon.phrases(content)))
    return orders, lexicon.phrases([part[2] for part in found], scored=True)


@dataclass(frozen=True, eq=False)
class _Keys:
    partition: int
    keys: np.ndarray


def _deal(tokens: Tokens, lexicon: Lexicon, shift: int) -> tuple[None, list[_Keys]]:
    none, bits = len(lexicon.vocabulary), lexicon.bits
    first = remap(tokens.ids, lexicon.vocabulary.find(tokens.vocabulary)).astype(np.int64)
    last_words = tokens.offsets[1:][tokens.lengths > 0] - 1
    second = np.roll(first, -1)
    second[last_words] = none
    paired = second != none
    keys = ((first >> shift << bits | second) << bits | np.roll(second, -1))[paired]
    partitions = ((first + second)[paired] & ((1 << shift) - 1)).astype(np.min_scalar_type(1 << shift))
    ends = np.cumsum(np.bincount(partitions, minlength=1 << shift))
    pieces = np.split(keys[np.argsort(partitions, kind="stable")], ends[:-1])
    return None, [_Keys(partition, piece) for partition, piece in enumerate(pieces)]


def _summarise(pieces: list[_Keys], lexicon: Lexicon, shift: int) -> tuple[Any, Any, Ranked]:
    bits, mask = lexicon.bits, (1 << lexicon.bits) - 1
    keys = np.concatenate([piece.keys for piece in pieces])
    keys.sort()

    def unpack(pairs: np.ndarray, *rest: np.ndarray) -> np.ndarray:
        second = pairs & mask
        first = pairs >> bits << shift | (pieces[0].partition - second) & ((1 << shift) - 1)
        return np.array([first, second, *rest], np.int32).T

    triples, counts = _runs(keys[keys & mask != len(lexicon.vocabulary)])
    trigrams = _digest(unpack(triples >> bits, triples & mask), counts, lexicon)
    pairs, counts = _runs(keys >> bits)
    bigrams = unpack(pairs)
    return _digest(bigrams, counts, lexicon), trigrams, _collocations(bigrams, counts, lexicon)


def _runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.diff(starts, append=len(keys))


def _digest(ids: np.ndarray, counts: np.ndarray, lexicon: Lexicon) -> tuple[Counter[int], Ranked, Ranked]:
    """How many n-grams have each frequency, the top n-grams, and the top ones without a stop word."""
    spectrum = Counter(dict(zip(*(part.tolist() for part in np.unique(counts, return_counts=True)), strict=True)))
    content = ~np.any([lexicon.is_stop[column] for column in ids.T], axis=0)
    return spectrum, _best(ids, counts, counts), _best(ids[content], counts[content], counts[content])


def _collocations(ids: np.ndarray, counts: np.ndarray, lexicon: Lexicon) -> Ranked:
    """Pointwise mutual information times the log of the count: alone, it would put rare boilerplate first."""
    total = float(lexicon.counts.sum())
    frequent = np.flatnonzero(counts >= 3)
    frequent = frequent[~lexicon.is_stop[ids[frequent]].any(axis=1) & (ids[frequent, 0] != ids[frequent, 1])]
    ids, counts = ids[frequent], counts[frequent]
    chance = (lexicon.counts[ids] / total).prod(axis=1)
    scores = (np.log(counts / total / chance) * np.log(counts)).round(6)
    return _best(ids[scores > 0], counts[scores > 0], scores[scores > 0])


def _best(ids: np.ndarray, counts: np.ndarray, scores: np.ndarray) -> Ranked:
    """Ties go to the more frequent words, so the choice does not depend on the partitions."""
    if len(scores) > TOP:
        contenders = np.flatnonzero(scores >= np.partition(scores, -TOP)[-TOP])
        ids, counts, scores = ids[contenders], counts[contenders], scores[contenders]
    order = np.lexsort([*ids.T[::-1], -counts, -scores])[:TOP]
    return ids[order], counts[order], scores[order]
