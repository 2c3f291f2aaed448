"""The distribution of the next word, as a weighted sum of lists of words that may come.

Each list has a column, in this order: the floor that every word gets; the word trie's runs, shortest context first;
those of each class trie; the network's; the cache's; and those of the personal trie. A plain model has only the first
two kinds. Interpolated smoothing gives each list a weight, and a gate then moves those weights to suit the context.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lextally.nextword.model import cache
from lextally.nextword.model.classes import Members, WordClasses
from lextally.nextword.model.gate import Gate, apply_gate, closed_gate, describe, fit_gate, gate_size
from lextally.nextword.model.network import CONTEXT, Network, Prediction
from lextally.nextword.model.search import Distribution, Runs, spread
from lextally.nextword.model.trie import BACKOFF, HIT, TOTAL, Trie, locate
from lextally.nextword.training.smoothing import STUPID_BACKOFF
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads, stop_if_abandoned

# Each component's share before the gate has its say.
_WORDS, _CLASSES, _NETWORK, _CACHE, _PERSONAL = 0.55, 0.35, 1.5, 0.1, 0.7
# Added to the back-off mass of each personal run, so that a few words do not outweigh a whole corpus.
_PERSONAL_BACKOFFS = (5000.0, 4.0, 1.0, 1.0)

_BATCH = 20_000
_FROM_THE_START = np.zeros(1, np.int64)
_TINY = 1e-300  # Stands for the total of an empty list, which has no weight either.


class Personal(NamedTuple):
    """What was learned from one writer. Its trie also holds their own words, which have ids past the vocabulary."""

    trie: Trie
    gate: Gate | None


class Weighed(NamedTuple):
    """Every list at some positions. Arrays are [position, column, ...]."""

    spans: np.ndarray
    masses: np.ndarray
    weights: np.ndarray
    features: np.ndarray  # What the gate saw,
    contexts: np.ndarray  # with these rows of its embeddings.
    recency: np.ndarray  # [distance, list]: the weight of each token in the cache, as seen from the last position.


class _Placed(NamedTuple):
    """A trie, and its place in the mixture."""

    trie: Trie
    symbols: np.ndarray  # What the trie calls each id, and then all ids past those.
    columns: slice
    share: float


@bare_kernel
def _interpolate(
    masses: np.ndarray, shares: np.ndarray, added_backoffs: np.ndarray, fixed_backoff: float, weights: np.ndarray
) -> None:
    """The weight that smoothing gives each list.

    A component's longest list starts with its share. Each list passes on the part that its back-off mass stands for, or
    the part `fixed_backoff` if that is not zero.
    """
    for row in range(len(masses)):
        masses[row, 0, TOTAL] = 1  # The floor keeps all that reaches it.
        left = 0.0
        for column in range(masses.shape[1] - 1, -1, -1):
            if shares[column] > 0:
                left = shares[column]
            masses[row, column, BACKOFF] += added_backoffs[column]
            total = masses[row, column, TOTAL]
            if total > 0:
                kept = total / (total + masses[row, column, BACKOFF])
                weights[row, column] = left * kept
                left *= fixed_backoff if fixed_backoff > 0 else 1 - kept


@dataclass(frozen=True, eq=False)
class Mixture:
    method: str
    start: int
    unknown: int
    words: Trie
    classes: WordClasses
    gate: Gate | None = None
    personal: Personal | None = None
    network: Network | None = None

    @cached_property
    def mixed(self) -> bool:
        """Whether there is more than the word n-grams: a cache, a gate, and classes if the corpus allowed."""
        return self.method not in ("kneser-ney", "stupid-backoff")

    def _identity(self, size: int) -> np.ndarray:
        return np.append(np.arange(size), self.unknown).astype(np.int32)

    @cached_property
    def _word_trie(self) -> _Placed:
        share = _WORDS if self.classes.tries else _WORDS + _CLASSES
        columns = slice(1, 1 + self.words.order)
        return _Placed(self.words, self._identity(self.words.size), columns, share if self.mixed else 1.0)

    @cached_property
    def _class_tries(self) -> list[_Placed]:
        placed, column = [], self._word_trie.columns.stop
        for trie, classes in zip(self.classes.tries, self.classes.classes, strict=True):
            symbols = classes.astype(np.int32)[self._word_trie.symbols]
            placed.append(
                _Placed(trie, symbols, slice(column, column + trie.order), _CLASSES / len(self.classes.tries))
            )
            column += trie.order
        return placed

    @cached_property
    def _members(self) -> Members:
        """The network's symbols are the last clustering."""
        return self.classes.members(self.network.symbols) if self.network else self.classes.members()

    @cached_property
    def _network_column(self) -> int:
        return [self._word_trie, *self._class_tries][-1].columns.stop

    @cached_property
    def _cache_columns(self) -> slice:
        first = self._network_column + 1 if self.network else self._network_column
        return slice(first, first + cache.LISTS if self.mixed else first)

    @cached_property
    def _tries(self) -> list[_Placed]:
        tries = [self._word_trie, *self._class_tries]
        if self.personal:
            trie = self.personal.trie
            tries.append(_Placed(trie, self._identity(trie.size), slice(self.general_columns, self.columns), _PERSONAL))
        return tries

    @cached_property
    def general_columns(self) -> int:
        return self._cache_columns.stop

    @cached_property
    def columns(self) -> int:
        return self.general_columns + (self.personal.trie.order if self.personal else 0)

    @cached_property
    def components(self) -> dict[str, slice]:
        """The columns of each component that is present."""
        ends = {
            "ngrams": self._word_trie.columns.stop,
            "classes": self._network_column,
            "network": self._cache_columns.start,
            "cache": self.general_columns,
            "learned": self.columns,
        }
        named = zip(ends, pairwise([0, *ends.values()]), strict=True)
        return {name: slice(start, stop) for name, (start, stop) in named if start < stop}

    @cached_property
    def gate_classes(self) -> int:
        """How many classes of word the gate tells apart."""
        return self.classes.tries[0].size if self.classes.tries else 1

    @cached_property
    def _gate_symbols(self) -> np.ndarray:
        return self._class_tries[0].symbols if self.classes.tries else np.zeros(1, np.int32)

    @property
    def gate_bytes(self) -> int:
        """What a gate will add to the file, its entries in the header included."""
        return gate_size(self.general_columns, self.gate_classes) + 500

    @cached_property
    def _gates(self) -> list[Gate]:
        gates = []
        if self.mixed:
            gates.append(self.gate or closed_gate(self.general_columns, self.gate_classes))
        if self.personal:
            gates.append(self.personal.gate or closed_gate(self.columns, self.gate_classes))
        return gates

    @cached_property
    def _shares(self) -> np.ndarray:
        """Each component's share, in the column of its longest list."""
        shares = np.zeros(self.columns)
        for placed in self._tries:
            shares[placed.columns.stop - 1] = placed.share
        if self.network:
            shares[self._network_column] = _NETWORK
        if self.mixed:
            shares[self._cache_columns.stop - 1] = _CACHE
        return shares

    @cached_property
    def _added_backoffs(self) -> np.ndarray:
        added = np.zeros(self.columns)
        if self.mixed:
            added[self._cache_columns] = cache.BACKOFFS
        if self.personal:
            added[self.general_columns :] = _PERSONAL_BACKOFFS
        return added

    def _symbols(self, network: Network, ids: np.ndarray) -> np.ndarray:
        return network.symbols[np.where(ids < self.words.size, ids, self.unknown)]

    def _predict(self, network: Network, ids: np.ndarray, position: int, origin: int) -> Prediction:
        return network.predict(self._symbols(network, ids[max(origin, position - CONTEXT - 1) : position]))

    def weigh(self, ids: np.ndarray, positions: np.ndarray, origins: np.ndarray, *, cached: bool = True) -> Weighed:
        """The lists that predict `ids[positions]`, where the cache and the network look back as far as `origins`.

        Unless `cached`, the cache is empty.
        """
        shape = len(positions), self.columns
        spans, masses, weights = np.zeros((*shape, 3), np.int64), np.zeros((*shape, 3)), np.zeros(shape)
        for placed in self._tries:
            locate(placed.trie, placed.symbols, ids, positions, placed.columns.start, spans, masses)
        if self.network:
            own, targets = masses[:, self._network_column], self._symbols(self.network, ids[positions])
            for row, (position, origin) in enumerate(zip(positions.tolist(), origins.tolist(), strict=True)):
                stop_if_abandoned()
                prediction = self._predict(self.network, ids, position, origin)
                own[row, HIT], own[row, TOTAL] = prediction.masses[targets[row]], prediction.total
        recency = np.zeros((min(len(ids) - 1, cache.WINDOW), cache.LISTS))
        if self.mixed and cached:
            cache.recall(ids, positions, origins, self.start, self._cache_columns.start, masses, recency)
        fixed_backoff = STUPID_BACKOFF if self.method == "stupid-backoff" else 0.0
        _interpolate(masses, self._shares, self._added_backoffs, fixed_backoff, weights)
        features = contexts = np.zeros(0)
        if self._gates:
            features, contexts = describe(masses, ids, positions, self.start, self._gate_symbols, self.gate_classes)
        for gate in self._gates:
            apply_gate(gate, features, contexts, weights)
        return Weighed(spans, masses, weights, features=features, contexts=contexts, recency=recency)

    def _likelihoods(self, weighed: Weighed, targets: np.ndarray) -> np.ndarray:
        """The probability that each list, taken alone, gives the word that came."""
        likelihoods = weighed.masses[:, :, HIT] / np.maximum(weighed.masses[:, :, TOTAL], _TINY)
        likelihoods[:, 0] = np.where(targets == self.start, 0, 1 / (self.words.size - 1))
        general = np.where(targets < self.words.size, targets, self.unknown)
        for shares, placed in zip(self._members.shares, self._class_tries, strict=False):
            likelihoods[:, placed.columns] *= shares[general, None]
        if self.network:
            likelihoods[:, self._network_column] *= self._members.shares[-1, general]
        # A trie takes an id that it lacks for the unknown word. That is right only if no other list holds the word.
        in_no_trie = targets >= (self.personal.trie if self.personal else self.words).size
        only_cached = in_no_trie & likelihoods[:, self._cache_columns].any(axis=1)
        only_learned = ~in_no_trie & (general != targets)
        likelihoods[only_cached | only_learned, : self._cache_columns.start] = 0
        likelihoods[only_cached, self.general_columns :] = 0
        return likelihoods

    def terms(self, weighed: Weighed, targets: np.ndarray) -> np.ndarray:
        """What each list adds to the probability of the word that came."""
        terms = weighed.weights * self._likelihoods(weighed, targets)
        if self.method == "stupid-backoff":  # Only the longest context in which the word was seen counts.
            longest_first = terms[:, self.general_columns - 1 :: -1]
            longest_first[np.cumsum(longest_first > 0, axis=1) > 1] = 0
        return terms

    def probabilities(
        self, ids: np.ndarray, positions: np.ndarray, origins: np.ndarray, *, cached: bool = True
    ) -> np.ndarray:
        def batch(at: int) -> np.ndarray:
            some = slice(at, at + _BATCH)
            weighed = self.weigh(ids, positions[some], origins[some], cached=cached)
            return self.terms(weighed, ids[positions[some]]).sum(axis=1)

        return np.concatenate([np.zeros(0), *map_threads(batch, range(0, len(positions), _BATCH))])

    def tune(self, ids: np.ndarray) -> Gate:
        """The gate that this mixture lacks, fitted to a stream it has not counted: line by line, and as one text."""
        positions, origins = predicted(ids, self.start)
        positions, origins = np.tile(positions, 2), np.concatenate([origins, np.zeros_like(origins)])

        def batch(at: int) -> tuple[np.ndarray, ...]:
            some = slice(at, at + _BATCH)
            weighed = self.weigh(ids, positions[some], origins[some])
            likelihoods = self._likelihoods(weighed, ids[positions[some]]).astype(np.float32)
            return weighed.features, weighed.contexts, weighed.weights.astype(np.float32), likelihoods

        features, contexts, weights, likelihoods = map(
            np.concatenate, zip(*map_threads(batch, range(0, len(positions), _BATCH)), strict=True)
        )
        return fit_gate(features, contexts, self.gate_classes, weights, likelihoods)

    def distribution(self, ids: np.ndarray) -> Distribution:
        """The distribution of the last of `ids`, given those before it, as the search takes it."""
        weighed = self.weigh(ids, np.array([len(ids) - 1]), _FROM_THE_START)
        spans, scales = weighed.spans[0], weighed.weights[0] / np.maximum(weighed.masses[0, :, TOTAL], _TINY)

        def runs(trie: Trie, columns: slice) -> Runs:
            return Runs.of(trie, spans[columns], scales[columns])

        first_classes = self._members.first_classes
        class_probabilities = np.zeros(first_classes[-1])
        for placed, first in zip(self._class_tries, first_classes, strict=False):
            spread(runs(placed.trie, placed.columns), class_probabilities[first:])
        if self.network:
            masses = self._predict(self.network, ids, len(ids) - 1, origin=0).masses
            class_probabilities[first_classes[-2] :] = scales[self._network_column] * masses
        recalled = weighed.recency.dot(scales[self._cache_columns]) if self.mixed else np.zeros(0)
        return Distribution(
            floor=scales[0] / (self.words.size - 1),
            ngrams=runs(self.words, self._word_trie.columns),
            personal=runs(self.personal.trie if self.personal else self.words, slice(self.general_columns, None)),
            members=self._members,
            class_probabilities=class_probabilities,
            recent=ids[len(ids) - 1 - len(recalled) : -1],
            recent_probabilities=recalled[::-1].copy(),
            longest_only=self.method == "stupid-backoff",
        )


def predicted(ids: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions that a model predicts, which are all but the start marks, and where their lines start."""
    starts = ids == start
    positions = np.flatnonzero(~starts)
    return positions, np.flatnonzero(starts)[np.cumsum(starts)[positions] - 1]
