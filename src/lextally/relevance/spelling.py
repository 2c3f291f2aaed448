"""Mending a query from the words of the products: typing mistakes, and words wrongly split or joined."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lextally.counts.pairs import rank_pairs
from lextally.io.modelfile import SavedModel
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

_SHORTEST_CORRECTED, _LONG_WORD, _LONGEST_CORRECTED = 4, 8, 30


@dataclass(frozen=True, eq=False)
class Speller:
    """Words, and neighbouring pairs of words, with how often products use them."""

    vocabulary: Vocabulary
    counts: np.ndarray
    pairs: np.ndarray  # Sorted keys: first word times the size of the vocabulary, plus second word.
    pair_counts: np.ndarray

    @classmethod
    def fit(cls, products: Tokens) -> "Speller":
        counts = np.bincount(products.ids, minlength=len(products.vocabulary)).astype(np.int32)
        following = products.ids.copy()
        following[products.offsets[products.offsets < len(following)]] = -1
        ranks, first, second = rank_pairs(products.ids, following[1:])
        pair_counts = np.bincount(ranks[ranks >= 0], minlength=len(first)).astype(np.int32)
        kept = pair_counts > 1
        return cls(
            products.vocabulary, counts, (first.astype(np.int64) * len(counts) + second)[kept], pair_counts[kept]
        )

    @cached_property
    def _ids(self) -> dict[str, int]:
        words = self.vocabulary.words
        return {words[word]: word for word in np.flatnonzero(self.counts).tolist()}

    @cached_property
    def _by_initial(self) -> dict[str, list[str]]:
        """Commonest first, so that the commonest wins a tie. People seldom get the first letter wrong."""
        words, groups = self.vocabulary.words, defaultdict(list)
        for word in np.argsort(-self.counts, kind="stable")[: np.count_nonzero(self.counts > 1)].tolist():
            groups[words[word][:1]].append(words[word])
        return dict(groups)

    def _count(self, word: str) -> int:
        return int(self.counts[self._ids[word]]) if word in self._ids else 0

    def _pair_count(self, first: str, second: str) -> int:
        if first not in self._ids or second not in self._ids:
            return 0
        key = self._ids[first] * len(self.counts) + self._ids[second]
        at = self.pairs.searchsorted(key)
        return int(self.pair_counts[at]) if at < len(self.pairs) and self.pairs[at] == key else 0

    def _respell(self, word: str) -> str:
        if not word.isalpha() or not _SHORTEST_CORRECTED <= len(word) <= _LONGEST_CORRECTED:
            return word
        count = self._count(word)
        splits = [(word[:at], word[at:]) for at in range(1, len(word) - 1) if word[:at] in self._ids]
        best = max(splits, key=lambda split: self._pair_count(*split), default=None)
        if best and self._pair_count(*best) > count:
            return " ".join(best)
        if count:
            return word
        from rapidfuzz import distance, process

        edits = 1 if len(word) < _LONG_WORD else 2
        choices = self._by_initial.get(word[0], [])
        nearest = process.extractOne(word, choices, scorer=distance.OSA.distance, score_cutoff=edits)
        return nearest[0] if nearest else word

    def correct(self, queries: Sequence[list[str]]) -> list[str]:
        spelt = {word: self._respell(word) for word in {word for query in queries for word in query}}
        return [" ".join(self._join(query, spelt)) for query in queries]

    def _join(self, query: list[str], spelt: dict[str, str]) -> list[str]:
        words, at = [], 0
        while at < len(query):
            whole = "".join(pair := query[at : at + 2])
            joined = len(pair) == 2 and whole in self._ids and self._count(whole) > max(self._pair_count(*pair), 1)
            words.append(whole if joined and whole.isalpha() else spelt[query[at]])
            at += 2 if joined and whole.isalpha() else 1
        return words

    def to_saved(self) -> dict[str, np.ndarray]:
        arrays = {"words": self.vocabulary.data, "counts": self.counts, "pairs": self.pairs, "uses": self.pair_counts}
        return {f"spelling.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Speller":
        vocabulary = Vocabulary.from_bytes(saved.array("spelling.words", np.uint8))
        counts, uses = (saved.array(f"spelling.{name}", np.int32) for name in ("counts", "uses"))
        pairs = saved.array("spelling.pairs", np.int64)
        saved.require(len(counts) == len(vocabulary) and len(uses) == len(pairs), "its spellings are inconsistent")
        return cls(vocabulary, counts, pairs, uses)
