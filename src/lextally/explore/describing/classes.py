"""Which words each class uses, which set it apart, and which it shares."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.explore.scanning.ngrams import TOP, Phrase
from lextally.explore.scanning.tally import RawCounts

_LISTED = 20
_PRIOR_WORDS = 500  # The prior weighs as much as a text of this length, in the whole data's proportions.
_MATRIX_CLASSES = 100
_NO_SIGNAL = 0.05  # A word gives no signal if it removes less than this share of the entropy of the class.


@dataclass(frozen=True)
class ClassVocabulary:
    label: str
    rows: int
    vocabulary: int
    frequent: list[Phrase]  # This list and the next leave out stop words.
    distinctive: list[Phrase]  # The score is the z-score of the log-odds against all other classes.
    exclusive_count: int
    exclusive: list[Phrase]


@dataclass(frozen=True)
class Classes:
    each: list[ClassVocabulary]
    in_all_count: int
    in_all: list[Phrase]
    no_signal: list[Phrase]
    shared_labels: list[str]  # These are the largest classes.
    shared_words: list[list[int]]  # Each cell counts the distinct words that two of them both use.


def describe_classes(tally: RawCounts, label_counts: dict[str, int]) -> Classes:
    labels = list(label_counts)
    ranks = tally.words.select("word", "stop").with_row_index("id")
    numbered = pl.DataFrame({"label": labels}, {"label": pl.String}).with_row_index("class")
    entries = tally.class_words.join(ranks, "word").join(numbered, "label").sort("class", "id")
    label, word, count = (entries[name].to_numpy().astype(np.int64) for name in ("class", "id", "count"))
    names, stop = tally.words["word"], tally.words["stop"].to_numpy()
    totals, spread = np.bincount(word, count, len(names)), np.bincount(word, minlength=len(names))
    sizes = np.bincount(label, count, len(labels))

    def listed(chosen: np.ndarray, scores: np.ndarray, scored: bool = False) -> list[list[Phrase]]:
        at = np.flatnonzero(chosen)
        at = at[np.lexsort([-scores[at], label[at]])]
        at = at[np.arange(len(at)) - np.searchsorted(label[at], label[at]) < _LISTED]
        lists: list[list[Phrase]] = [[] for _ in labels]
        for entry, name in zip(at.tolist(), names.gather(word[at]), strict=True):
            lists[label[entry]].append(Phrase(name, int(count[entry]), float(scores[entry]) if scored else None))
        return lists

    def overall(chosen: np.ndarray) -> list[Phrase]:
        return [Phrase(names[at], int(totals[at])) for at in np.flatnonzero(chosen)[:TOP].tolist()]

    z = _log_odds(count, totals[word], sizes[label], sizes.sum())
    alone = (spread[word] == 1) & (len(labels) > 1)
    columns = (
        label_counts.values(),
        np.bincount(label, minlength=len(labels)).tolist(),
        listed(~stop[word], count),
        listed((z > 0) & ~stop[word] & (len(labels) > 1), z, scored=True),
        np.bincount(label[alone], minlength=len(labels)).tolist(),
        listed(alone, count),
    )
    everywhere = spread == len(labels)
    shares, within = sizes / max(sizes.sum(), 1), count / totals[word]
    surprise = np.bincount(word, within * np.log(within / shares[label]), len(names))
    entropy = -(shares @ np.log(shares.clip(1e-300)))
    return Classes(
        list(map(ClassVocabulary, labels, *columns)),
        int(everywhere.sum()),
        overall(everywhere),
        overall(everywhere & ~stop & (surprise < _NO_SIGNAL * entropy)),
        labels[:_MATRIX_CLASSES],
        _shared(label, word, min(len(labels), _MATRIX_CLASSES), len(names)),
    )


def _log_odds(count: np.ndarray, total: np.ndarray, size: np.ndarray, everything: float) -> np.ndarray:
    """Give the z-score of the log-odds ratio under an informative Dirichlet prior (Monroe et al., 2008)."""
    prior = _PRIOR_WORDS * total / (everything + 1)
    inside, outside = count + prior, total - count + prior
    ratio = np.log(inside / (size + _PRIOR_WORDS - inside) * (everything - size + _PRIOR_WORDS - outside) / outside)
    return (ratio / np.sqrt(1 / inside + 1 / outside)).round(6)


def _shared(label: np.ndarray, word: np.ndarray, classes: int, size: int) -> list[list[int]]:
    used = np.zeros((classes, -(-size // 64)), np.uint64)
    shown = label < classes
    np.bitwise_or.at(used, (label[shown], word[shown] // 64), np.uint64(1) << (word[shown] % 64).astype(np.uint64))
    return [np.bitwise_count(used & row).sum(axis=1).tolist() for row in used]
