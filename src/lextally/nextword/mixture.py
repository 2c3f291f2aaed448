"""The distribution of the next word, as a weighted sum of lists.

The lists, or columns, are in this order: the floor that every word gets; the word trie's runs, shortest context first;
those of each class trie; the cache's; and those of the personal trie. A plain model has only the first two kinds.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from lextally.nextword import cache
from lextally.nextword.classes import WordClasses
from lextally.nextword.gate import FEATURES, Gate, apply_gate, chain, closed_gate, fit_gate, gate_size, hint
from lextally.nextword.search import spread
from lextally.nextword.smoothing import STUPID_BACKOFF
from lextally.nextword.trie import HIT, TOTAL, Trie, locate
from lextally.runtime.threads import map_threads

# Each component's share before the gate has its say.
_WORDS, _CLASSES, _CACHE = 0.55, 0.35, 0.1
# A personal run counts as if its rest were this much larger, so that a few words do not outweigh a whole corpus.
_PERSONAL, _PERSONAL_DOUBT = 0.7, (5000.0, 4.0, 1.0, 1.0)

_BATCH = 20_000
_FROM_THE_START = np.zeros(1, np.int64)


class Personal(NamedTuple):
    """What was learned from one writer. Its trie also holds their own words, which have ids past the vocabulary."""

    trie: Trie
    gate: Gate | None


class Weighed(NamedTuple):
    """Every list at some positions. Arrays are [position, column, ...]."""

    spans: np.ndarray
    masses: np.ndarray
    weights: np.ndarray
    features: np.ndarray
    hints: np.ndarray
    recent: np.ndarray  # The cache's weights, as seen from the last position.


@dataclass(frozen=True, eq=False)
class Mixture:
    method: str
    start: int
    unknown: int
    words: Trie
    classes: WordClasses
    gate: Gate | None = None
    personal: Personal | None = None

    @cached_property
    def _tries(self) -> list[tuple[Trie, np.ndarray, int]]:
        """Each trie, the symbol that it has for each id and then for all ids past those, and its first column."""

        def own(size: int) -> np.ndarray:
            return np.append(np.arange(size), self.unknown).astype(np.int32)

        tries = [self.words, *self.classes.tries]
        symbols = [own(self.words.size), *(row.astype(np.int32)[own(len(row))] for row in self.classes.classes)]
        found = list(zip(tries, symbols, accumulate((trie.order for trie in tries), initial=1), strict=False))
        if self.personal:
            found.append((self.personal.trie, own(self.personal.trie.size), self.general_columns))
        return found

    @cached_property
    def _cache_column(self) -> int:
        return 1 + self.words.order + sum(trie.order for trie in self.classes.tries)

    @cached_property
    def general_columns(self) -> int:
        return self._cache_column + cache.LISTS * (self.method == "mixture")

    @cached_property
    def columns(self) -> int:
        return self.general_columns + (self.personal.trie.order if self.personal else 0)

    @cached_property
    def components(self) -> dict[str, slice]:
        """The columns of each component that is present."""
        bounds = 0, 1 + self.words.order, self._cache_column, self.general_columns, self.columns
        named = zip(("ngrams", "classes", "cache", "learned"), pairwise(bounds), strict=True)
        return {name: slice(start, stop) for name, (start, stop) in named if start < stop}

    @cached_property
    def hint_kinds(self) -> int:
        return self.classes.tries[0].size if self.classes.tries else 1

    @property
    def gate_bytes(self) -> int:
        """What a gate will add to the file, its entries in the header included."""
        return gate_size(self.general_columns, self.hint_kinds) + 500

    @cached_property
    def _priors(self) -> np.ndarray:
        """For each column: its component's share if it is the longest list, and what is added to its rest."""
        priors = np.zeros((self.columns, 2))
        mixed, rows = self.method == "mixture", len(self.classes.tries)
        shares = [_WORDS + _CLASSES * (not rows) if mixed else 1, *[_CLASSES / max(rows, 1)] * rows, _PERSONAL]
        for (trie, _, column), share in zip(self._tries, shares, strict=False):
            priors[column + trie.order - 1, 0] = share
        if mixed:
            priors[self.general_columns - 1, 0] = _CACHE
            priors[self._cache_column : self.general_columns, 1] = cache.RESTS
        priors[self.general_columns :, 1] = _PERSONAL_DOUBT[: self.columns - self.general_columns]
        return priors

    @cached_property
    def _gates(self) -> list[Gate]:
        gates = [self.gate or closed_gate(self.general_columns, self.hint_kinds)] * (self.method == "mixture")
        return [*gates, self.personal.gate or closed_gate(self.columns, self.hint_kinds)] if self.personal else gates

    @cached_property
    def _hint_classes(self) -> np.ndarray:
        return self._tries[1][1] if self.classes.tries else np.zeros(1, np.int32)

    def weigh(self, ids: np.ndarray, positions: np.ndarray, origins: np.ndarray) -> Weighed:
        """The lists that predict `ids[positions]`, where the cache looks back no further than `origins`."""
        rows, columns = len(positions), self.columns
        spans, masses = np.zeros((rows, columns, 2), np.int64), np.zeros((rows, columns, 3))
        for trie, symbols, column in self._tries:
            locate(trie, symbols, ids, positions, column, spans, masses)
        recent = np.zeros((min(len(ids), cache.WINDOW), cache.LISTS))
        if self.method == "mixture":
            cache.recall(ids, positions, origins, self.start, self._cache_column, masses, recent)
        weights, features = np.zeros((rows, columns)), np.zeros((rows, FEATURES * columns), np.float32)
        hints = np.zeros((rows, 3), np.int64)
        backoff = STUPID_BACKOFF if self.method == "stupid-backoff" else 0.0
        chain(masses, self._priors, backoff, weights, features)
        hint(ids, positions, self.start, self._hint_classes, self.hint_kinds, hints)
        for gate in self._gates:
            apply_gate(*gate, features, hints, np.empty(gate.hints.shape[1], np.float32), weights)
        return Weighed(spans, masses, weights, features, hints, recent)

    def _chances(self, weighed: Weighed, targets: np.ndarray) -> np.ndarray:
        """What each list gives the word that came."""
        chances = weighed.masses[:, :, HIT] / np.maximum(weighed.masses[:, :, TOTAL], 1e-300)
        chances[:, 0] = (targets != self.start) / (self.words.size - 1)
        general = np.where(targets < self.words.size, targets, self.unknown)
        for shares, (trie, _, column) in zip(self.classes.members.shares, self._tries[1:], strict=False):
            chances[:, column : column + trie.order] *= shares[general, None]
        # A trie takes an id that it lacks for the unknown word. That is right only if no other list holds the word.
        strange = targets >= (self.personal.trie if self.personal else self.words).size
        recalled = strange & chances[:, self._cache_column : self.general_columns].any(axis=1)
        chances[recalled | (~strange & (general != targets)), : self._cache_column] = 0
        chances[recalled, self.general_columns :] = 0
        return chances

    def terms(self, weighed: Weighed, targets: np.ndarray) -> np.ndarray:
        """What each list adds to the probability of the word that came."""
        terms = weighed.weights * self._chances(weighed, targets)
        if self.method == "stupid-backoff":  # Only the longest context in which the word was seen counts.
            own = terms[:, : self.general_columns]
            own *= np.cumsum(own[:, ::-1] > 0, axis=1)[:, ::-1] == 1
        return terms

    def probabilities(self, ids: np.ndarray, positions: np.ndarray, origins: np.ndarray) -> np.ndarray:
        def batch(at: int) -> np.ndarray:
            some = slice(at, at + _BATCH)
            return self.terms(self.weigh(ids, positions[some], origins[some]), ids[positions[some]]).sum(axis=1)

        return np.concatenate([np.zeros(0), *map_threads(batch, range(0, len(positions), _BATCH))])

    def tune(self, ids: np.ndarray) -> Gate:
        """The gate that this mixture lacks, fitted to a stream it has not counted: line by line, and as one text."""
        positions, origins = predicted(ids, self.start)
        positions, origins = np.tile(positions, 2), np.concatenate([origins, np.zeros_like(origins)])

        def batch(at: int) -> tuple[np.ndarray, ...]:
            some = slice(at, at + _BATCH)
            weighed = self.weigh(ids, positions[some], origins[some])
            chances = self._chances(weighed, ids[positions[some]])
            return weighed.features, weighed.hints, weighed.weights.astype(np.float32), chances.astype(np.float32)

        features, hints, weights, chances = map(
            np.concatenate, zip(*map_threads(batch, range(0, len(positions), _BATCH)), strict=True)
        )
        return fit_gate(features, hints, self.hint_kinds, weights, chances)

    def parts(self, ids: np.ndarray) -> tuple[Any, ...]:
        """The distribution of the last of `ids`, given those before it, as the search takes it."""
        weighed = self.weigh(ids, np.array([len(ids) - 1]), _FROM_THE_START)
        spans, scales = weighed.spans[0], weighed.weights[0] / np.maximum(weighed.masses[0, :, TOTAL], 1e-300)
        chances = np.zeros(self.classes.firsts[-1])
        for (trie, _, column), first in zip(self._tries[1:], self.classes.firsts[:-1], strict=False):
            spread(trie, spans, scales, column, first, chances)
        return *self._searched, spans, scales, chances, ids, weighed.recent

    @cached_property
    def _searched(self) -> tuple[Any, ...]:
        tries = self.words, self.personal.trie if self.personal else self.words
        return *tries, self.classes.members, (self._cache_column, self.general_columns), self.method == "stupid-backoff"


def predicted(ids: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions that a model predicts, which are all but the start marks, and where their lines start."""
    starts = ids == start
    positions = np.flatnonzero(~starts)
    return positions, np.flatnonzero(starts)[np.cumsum(starts)[positions] - 1]
