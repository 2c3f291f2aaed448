"""How large the vocabulary is, and how its words share out the text."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.explore.scanning.ngrams import TOP, Phrase
from lextally.explore.scanning.tally import RawCounts
from lextally.io.columns.scripts import UNSPACED_LETTER

_MIN_DFS = (1, 2, 3, 5, 10, 20)
_SAMPLE = 15


@dataclass(frozen=True)
class VocabularyAtMinDf:
    min_df: int
    size: int
    size_without_stop_words: int
    coverage: float  # The words that are kept make up this share of the running text.


@dataclass(frozen=True)
class VocabularySummary:
    words: int
    size: int
    seen_once: int
    stop_word_share: float
    unspaced_share: float  # This share of the words are single letters of a script without spaces.
    cover_50: int
    cover_90: int
    cuts: list[VocabularyAtMinDf]
    ranks: list[int]
    frequencies: list[int]
    coverage: list[float]
    samples: dict[str, list[str]]
    markup_count: int
    markup: list[Phrase]


def describe_vocabulary(tally: RawCounts) -> VocabularySummary:
    names, counts, rows, stop = tally.words["word"], *(tally.words[c].to_numpy() for c in ("count", "rows", "stop"))
    size, total = len(counts), max(int(counts.sum()), 1)
    covered = np.cumsum(counts) / total
    ranks = np.unique(np.geomspace(1, size, 80).round().astype(int)) if size else np.arange(0)
    at_min_df = []
    for least in _MIN_DFS:
        kept = rows >= least
        at_min_df.append(
            VocabularyAtMinDf(least, int(kept.sum()), int((kept & ~stop).sum()), float(counts[kept].sum() / total))
        )
    ordered = names.sort()
    starts = {"start": 0, "middle": (size - _SAMPLE) // 2, "end": size - _SAMPLE}
    markup = tally.markup.filter(pl.col("count") > 0).sort("count", "word", descending=[True, False])
    return VocabularySummary(
        words=int(counts.sum()),
        size=size,
        seen_once=int((counts == 1).sum()),
        stop_word_share=float(counts[stop].sum() / total),
        unspaced_share=float(counts[names.str.contains(UNSPACED_LETTER).to_numpy()].sum() / total),
        cover_50=min(int(np.searchsorted(covered, 0.5)) + 1, size),
        cover_90=min(int(np.searchsorted(covered, 0.9)) + 1, size),
        cuts=at_min_df,
        ranks=ranks.tolist(),
        frequencies=counts[ranks - 1].tolist(),
        coverage=covered[ranks - 1].tolist(),
        samples={place: ordered.slice(max(start, 0), _SAMPLE).to_list() for place, start in starts.items()},
        markup_count=int(markup["count"].sum()),
        markup=[Phrase(*row) for row in markup.head(TOP).iter_rows()],
    )
