"""Correcting a query from the words of the products: typos, and words that were wrongly split or joined.

A typo is a word that no product has and no dictionary knows. It becomes the products' commonest word within one or two
edits (optimal string alignment distance).
"""

import gzip
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from itertools import filterfalse
from typing import Any

import numpy as np

from lextally.counts.pairs import rank_pairs
from lextally.io.modelfile import SavedModel
from lextally.relevance.model.constants import Constants
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary
from lextally.text.words import strip_accents


@cache
def _dictionary(language: str) -> Collection[str]:
    """Return the real words of a language, with and without accents, or none if there is no list of them."""
    from spellchecker import SpellChecker

    if language not in SpellChecker.languages():
        return ()
    # Only its list is wanted. A SpellChecker takes twice as long again to prepare its own corrections.
    words = json.loads(gzip.decompress(files("spellchecker").joinpath(f"resources/{language}.json.gz").read_bytes()))
    words.update({strip_accents(word): words[word] for word in filterfalse(str.isascii, words)})
    return words


def could_be_real(word: str, language: str, is_long: bool) -> bool:
    words = _dictionary(language)
    return word.lower() in words if words else not is_long


@dataclass(frozen=True, eq=False)
class QuerySpeller:
    """A speller knows how often the products use each word, and each pair of neighbouring words."""

    vocabulary: Vocabulary
    counts: np.ndarray
    pairs: np.ndarray  # A pair's key is its first word times the vocabulary's size, plus its second. They are sorted.
    pair_counts: np.ndarray
    language: str | None  # Models of format 1 have no dictionary, and correct any word that products lack.
    constants: Constants

    @classmethod
    def fit(cls, products: Tokens, language: str, constants: Constants) -> "QuerySpeller":
        counts = products.counts().astype(np.int32)
        following = products.ids.copy()
        following[products.offsets[products.offsets < len(following)]] = -1  # No pair spans two products.
        ranks, first, second = rank_pairs(products.ids, following[1:])
        pair_counts = np.bincount(ranks[ranks >= 0], minlength=len(first)).astype(np.int32)
        keys, repeated = first.astype(np.int64) * len(counts) + second, pair_counts > 1
        return cls(products.vocabulary, counts, keys[repeated], pair_counts[repeated], language, constants)

    @cached_property
    def _ids(self) -> dict[str, int]:
        words = self.vocabulary.words
        return {words[word]: word for word in np.flatnonzero(self.counts).tolist()}

    @cached_property
    def _by_initial(self) -> dict[str, list[str]]:
        """Group the words by first letter, which people seldom get wrong. The commonest come first, and so win ties."""
        words, groups = self.vocabulary.words, defaultdict(list)
        candidates = np.count_nonzero(self.counts >= (1 if self.language else 2))
        for word in np.argsort(-self.counts, kind="stable")[:candidates].tolist():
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

    def correct(self, queries: Sequence[list[str]]) -> list[str]:
        """Return each query's words, corrected and joined by spaces."""
        corrections = {word: self._correct_word(word) for word in {word for query in queries for word in query}}
        return [" ".join(self._join(query, corrections)) for query in queries]

    def _correct_word(self, word: str) -> str:
        if not word.isalpha() or not self.constants.shortest_corrected <= len(word) <= self.constants.longest_corrected:
            return word
        count = self._count(word)
        splits = [(word[:at], word[at:]) for at in range(1, len(word) - 1) if word[:at] in self._ids]
        best = max(splits, key=lambda split: self._pair_count(*split), default=None)
        if best and self._pair_count(*best) > count:
            return " ".join(best)
        return word if count else self._nearest(word)

    def _nearest(self, word: str) -> str:
        from rapidfuzz import distance, process

        is_long = len(word) >= self.constants.long_word
        choices = self._by_initial.get(word[0], [])
        nearest = process.extractOne(word, choices, scorer=distance.OSA.distance, score_cutoff=2 if is_long else 1)
        # The dictionary is asked last, because it is slow to load.
        if nearest is None or (self.language and could_be_real(word, self.language, is_long)):
            return word
        return nearest[0]

    def _join(self, query: list[str], corrections: dict[str, str]) -> list[str]:
        """Correct each word, but join two words if the products more often write them as one."""
        words, at = [], 0
        while at < len(query):
            pair = query[at : at + 2]
            whole = "".join(pair)
            if len(pair) == 2 and whole.isalpha() and self._count(whole) > max(self._pair_count(*pair), 1):
                words.append(whole)
                at += 2
            else:
                words.append(corrections[query[at]])
                at += 1
        return words

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"words": self.vocabulary.data, "counts": self.counts, "pairs": self.pairs, "uses": self.pair_counts}
        return {"dictionary": self.language}, {f"spelling.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel, constants: Constants) -> "QuerySpeller":
        vocabulary = Vocabulary.from_bytes(saved.array("spelling.words", np.uint8))
        counts, uses = (saved.array(f"spelling.{name}", np.int32) for name in ("counts", "uses"))
        pairs = saved.array("spelling.pairs", np.int64)
        saved.require(len(counts) == len(vocabulary) and len(uses) == len(pairs), "its spellings are inconsistent")
        return cls(vocabulary, counts, pairs, uses, saved.meta.get("dictionary"), constants)
