"""What the report says of words, bigrams and trigrams: how many there are, the commonest, and the collocations.

They are counted exactly, whatever the size. Each range of the corpus counter is summarised where it was counted.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lextally.counts.corpus import Ngrams, summarise_ngrams
from lextally.explore.scanning.distribution import CountedValues
from lextally.explore.scanning.words import ContentTokenizer
from lextally.runtime.cluster import Workers
from lextally.text.vocabulary import Vocabulary

TOP = 50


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
    memory_bytes: int  # This is the size of a table of 4-byte word ids and counts, with the words' spelling.
    top: list[Phrase]
    top_content: list[Phrase]  # These have no stop word.


class _Ranked(NamedTuple):
    ids: np.ndarray  # Each row is one n-gram.
    counts: np.ndarray
    scores: np.ndarray


class _NgramDigest(NamedTuple):
    """What the report needs of a range of the n-grams of one order."""

    spectrum: Counter[int]  # This says how many n-grams have each count.
    top: _Ranked
    top_content: _Ranked


@dataclass(frozen=True)
class WordCounts:
    """The whole vocabulary, most frequent word first."""

    vocabulary: Vocabulary
    counts: np.ndarray
    is_stop: np.ndarray
    tokenizer: ContentTokenizer

    def phrases(self, parts: Sequence[_Ranked], scored: bool = False) -> list[Phrase]:
        """Spell out the best n-grams of all the parts."""
        best = _best(*map(np.concatenate, zip(*parts, strict=True)))
        names = [self.tokenizer.as_written(" ".join(self.vocabulary.take(row).words)) for row in best.ids]
        return list(map(Phrase, names, best.counts.tolist(), best.scores.tolist() if scored else [None] * len(names)))


def count_ngrams(
    workers: Workers, chunks: Sequence[Any], words: WordCounts, budget: int
) -> tuple[list[Order], list[Phrase]]:
    """Describe orders 1 to 3 and the collocations. `chunks` are `Tokens` that the workers hold."""
    total = int(words.counts.sum())
    ranges = summarise_ngrams(
        _summarise, chunks, words, vocabulary=words.vocabulary, words=total, order=3, workers=workers, budget=budget
    )
    bigrams, trigrams, collocations = zip(*ranges, strict=True)
    unigrams = [_digest(Ngrams(np.arange(len(words.counts))[:, None], words.counts), words)]
    orders = [_order(order, digests, words) for order, digests in enumerate([unigrams, bigrams, trigrams], 1)]
    return orders, words.phrases(collocations, scored=True)


def _order(order: int, digests: Sequence[_NgramDigest], words: WordCounts) -> Order:
    frequencies = CountedValues.of(sum((digest.spectrum for digest in digests), Counter()))
    spelling_bytes = len(words.vocabulary.data) if order == 1 else 0
    return Order(
        order=order,
        total=frequencies.sum,
        distinct=frequencies.size,
        seen_once=frequencies.count_of(1),
        frequency_quartiles=frequencies.quartiles,
        memory_bytes=frequencies.size * 4 * (order + 1) + spelling_bytes,
        top=words.phrases([digest.top for digest in digests]),
        top_content=words.phrases([digest.top_content for digest in digests]),
    )


def _summarise(orders: list[Ngrams], words: WordCounts) -> tuple[_NgramDigest, _NgramDigest, _Ranked]:
    bigrams, trigrams = orders
    return _digest(bigrams, words), _digest(trigrams, words), _collocations(bigrams, words)


def _digest(ngrams: Ngrams, words: WordCounts) -> _NgramDigest:
    ids, counts = ngrams
    values, times = np.unique(counts, return_counts=True)
    # Most n-grams occur once. They are ranked only where too few others are free of stop words.
    for least in (2, 1):
        rows = np.flatnonzero(counts >= least)
        content = rows[~np.any([words.is_stop.take(column.take(rows)) for column in ids.T], axis=0)]
        if len(content) >= TOP:
            break
    return _NgramDigest(
        spectrum=Counter(dict(zip(values.tolist(), times.tolist(), strict=True))),
        top=_best(ids[rows], counts[rows], counts[rows]),
        top_content=_best(ids[content], counts[content], counts[content]),
    )


def _collocations(bigrams: Ngrams, words: WordCounts) -> _Ranked:
    """Rank by pointwise mutual information times the log of the count, which keeps rare boilerplate down."""
    ids, counts = bigrams
    total = float(words.counts.sum())
    frequent = np.flatnonzero(counts >= 3)
    frequent = frequent[~words.is_stop[ids[frequent]].any(axis=1) & (ids[frequent, 0] != ids[frequent, 1])]
    ids, counts = ids[frequent], counts[frequent]
    chance = (words.counts[ids] / total).prod(axis=1)
    scores = (np.log(counts / total / chance) * np.log(counts)).round(6)
    return _best(ids[scores > 0], counts[scores > 0], scores[scores > 0])


def _best(ids: np.ndarray, counts: np.ndarray, scores: np.ndarray) -> _Ranked:
    """Keep the best n-grams. Ties go to the more frequent words, so the choice does not depend on the ranges."""
    if len(scores) > TOP:
        contenders = np.flatnonzero(scores >= np.partition(scores, -TOP)[-TOP])
        ids, counts, scores = ids[contenders], counts[contenders], scores[contenders]
    order = np.lexsort([*ids.T[::-1], -counts, -scores])[:TOP]
    return _Ranked(ids[order], counts[order], scores[order])
