"""The distribution of the next word is a weighted sum of lists of words that may come.

Each list has a column, in this order: the floor that every word gets; the word trie's runs, shortest context first;
those of each class trie; the network's; the cache's; and those of the personal trie. A plain model has only the first
two kinds. Interpolated smoothing gives each list a weight, and a gate then moves those weights to suit the context.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from lextally.nextword.model import cache
from lextally.nextword.model.classes import Members, WordClasses
from lextally.nextword.model.constants import NextWordConstants
from lextally.nextword.model.gate import Gate, apply_gate, closed_gate, describe
from lextally.nextword.model.network import RecurrentNetwork, Softmax
from lextally.nextword.model.search import Runs, WordDistribution, spread
from lextally.nextword.model.trie import BACKOFF, HIT, TOTAL, Trie, locate
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads, stop_if_abandoned

METHODS = ("mixture", "neural", "kneser-ney", "stupid-backoff")

_BATCH = 20_000
_TINY = 1e-300  # This stands for the total of an empty list, which has no weight either.


class Personal(NamedTuple):
    """One writer's n-grams have a trie of their own. It also holds their own words, with ids past the vocabulary."""

    trie: Trie
    gate: Gate | None


class Weighed(NamedTuple):
    """This describes every list at some positions. Arrays are [position, column, ...]."""

    spans: np.ndarray
    masses: np.ndarray
    weights: np.ndarray
    features: np.ndarray  # The gate saw these features,
    contexts: np.ndarray  # and these rows of its embeddings.
    recency: np.ndarray  # [distance, list]: the weight of each token in the cache, as seen from the last position.


class Placed(NamedTuple):
    """A trie has these columns of the mixture."""

    trie: Trie
    symbols: np.ndarray  # The trie has this symbol for each id. The last also stands for all higher ids.
    columns: slice


@bare_kernel
def _interpolate(
    masses: np.ndarray, shares: np.ndarray, added_backoffs: np.ndarray, fixed_backoff: float, weights: np.ndarray
) -> None:
    """Write the weight that smoothing gives each list.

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
    network: RecurrentNetwork | None = None
    constants: NextWordConstants = NextWordConstants()  # noqa: RUF009

    @cached_property
    def mixed(self) -> bool:
        """This is true if there is more than the word n-grams: a cache, a gate, and classes if the corpus allowed."""
        return self.method not in ("kneser-ney", "stupid-backoff")

    @cached_property
    def fixed_backoff(self) -> float:
        """Stupid back-off passes on this share to each shorter context. It is 0 for the methods that interpolate."""
        return self.constants.stupid_backoff if self.method == "stupid-backoff" else 0.0

    @property
    def reach(self) -> int:
        """No token further back than this bears on a prediction."""
        return max(self.constants.cache_window + cache.LISTS, self.constants.network_window + 1, self.words.order)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Each component has these columns. One that is absent has none."""
        widths = {
            "ngrams": 1 + self.words.order,
            "classes": sum(trie.order for trie in self.classes.tries),
            "network": 1 if self.network else 0,
            "cache": cache.LISTS if self.mixed else 0,
            "learned": self.personal.trie.order if self.personal else 0,
        }
        bounds = pairwise(accumulate(widths.values(), initial=0))
        return {name: slice(*bound) for name, bound in zip(widths, bounds, strict=True)}

    @cached_property
    def trained_lists(self) -> int:
        return self.columns["learned"].start

    def _place_words(self, trie: Trie, first: int) -> Placed:
        symbols = np.append(np.arange(trie.size), self.unknown).astype(np.int32)
        return Placed(trie, symbols, slice(first, first + trie.order))

    @cached_property
    def tries(self) -> list[Placed]:
        """The word trie comes first, then the class tries, and then the personal trie if there is one."""
        tries = [self._place_words(self.words, 1)]
        for trie, classes in zip(self.classes.tries, self.classes.classes, strict=True):
            first = tries[-1].columns.stop
            tries.append(Placed(trie, classes.astype(np.int32)[tries[0].symbols], slice(first, first + trie.order)))
        return [*tries, self._place_words(self.personal.trie, self.trained_lists)] if self.personal else tries

    @cached_property
    def _class_tries(self) -> list[Placed]:
        return self.tries[1 : 1 + len(self.classes.tries)]

    @cached_property
    def _members(self) -> Members:
        """The network's symbols are the last clustering."""
        return self.classes.members(self.network.symbols) if self.network else self.classes.members()

    @cached_property
    def gate_classes(self) -> int:
        """The gate tells apart this many classes of word."""
        return self.classes.tries[0].size if self.classes.tries else 1

    @cached_property
    def gate_symbols(self) -> np.ndarray:
        return self._class_tries[0].symbols if self.classes.tries else np.zeros(1, np.int32)

    @cached_property
    def gates(self) -> list[Gate]:
        gates = [self.gate or closed_gate(self.trained_lists, self.gate_classes)] if self.mixed else []
        if self.personal:
            gates.append(self.personal.gate or closed_gate(self.columns["learned"].stop, self.gate_classes))
        return gates

    @cached_property
    def priors(self) -> tuple[np.ndarray, np.ndarray]:
        """Give each component's share, in the column of its longest list, and the back-off mass added to each list."""
        constants, columns = self.constants, self.columns
        shares, backoffs = np.zeros((2, columns["learned"].stop))
        ngrams_share = constants.ngrams_share + (0 if self.classes.tries else constants.classes_share)
        shares[columns["ngrams"].stop - 1] = ngrams_share if self.mixed else 1
        for placed in self._class_tries:
            shares[placed.columns.stop - 1] = constants.classes_share / len(self._class_tries)
        shares[columns["network"]] = constants.network_share
        if self.mixed:
            shares[columns["cache"].stop - 1] = constants.cache_share
            backoffs[columns["cache"]] = constants.cache_backoffs
        if self.personal:
            shares[-1] = constants.learned_share
            backoffs[columns["learned"]] = constants.learned_backoffs
        return shares, backoffs

    @cached_property
    def decay(self) -> np.ndarray:
        scale, power = self.constants.cache_decay
        return (1 + np.arange(self.constants.cache_window) / scale) ** -power

    def as_trained(self, ids: np.ndarray) -> np.ndarray:
        """Put the unknown word in the place of each id that the word trie lacks."""
        return np.where(ids < self.words.size, ids, np.int32(self.unknown))

    def _predict(self, network: RecurrentNetwork, ids: np.ndarray, position: int, origin: int) -> Softmax:
        window = self.constants.network_window
        context = self.as_trained(ids[max(origin, position - window - 1) : position])
        return network.predict(network.symbols[context], window)

    def weigh(self, ids: np.ndarray, positions: np.ndarray, origins: np.ndarray, *, cached: bool = True) -> Weighed:
        """Weigh the lists that predict `ids[positions]`. The cache and the network look back as far as `origins`.

        Unless `cached`, the cache is empty.
        """
        shape = len(positions), self.columns["learned"].stop
        spans, masses, weights = np.zeros((*shape, 3), np.int64), np.zeros((*shape, 3)), np.zeros(shape)
        for placed in self.tries:
            locate(placed.trie, placed.symbols, ids, positions, placed.columns.start, spans, masses)
        if self.network:
            own, targets = (
                masses[:, self.columns["network"].start],
                self.network.symbols[self.as_trained(ids[positions])],
            )
            for row, (position, origin) in enumerate(zip(positions.tolist(), origins.tolist(), strict=True)):
                stop_if_abandoned()
                prediction = self._predict(self.network, ids, position, origin)
                own[row, HIT], own[row, TOTAL] = prediction.masses[targets[row]], prediction.total
        recency = np.zeros((min(len(ids) - 1, len(self.decay)), cache.LISTS))
        if self.mixed and cached:
            cache.recall(ids, positions, origins, self.start, self.decay, self.columns["cache"].start, masses, recency)
        _interpolate(masses, *self.priors, self.fixed_backoff, weights)
        features = contexts = np.zeros(0)
        if self.gates:
            features, contexts = describe(masses, ids, positions, self.start, self.gate_symbols, self.gate_classes)
        for gate in self.gates:
            apply_gate(gate, features, contexts, weights)
        return Weighed(spans, masses, weights, features=features, contexts=contexts, recency=recency)

    def _likelihoods(self, weighed: Weighed, targets: np.ndarray) -> np.ndarray:
        """Give the probability that each list, taken alone, gives the word that came."""
        likelihoods = weighed.masses[:, :, HIT] / np.maximum(weighed.masses[:, :, TOTAL], _TINY)
        likelihoods[:, 0] = np.where(targets == self.start, 0, 1 / (self.words.size - 1))
        general = self.as_trained(targets)
        for shares, placed in zip(self._members.shares, self._class_tries, strict=False):
            likelihoods[:, placed.columns] *= shares[general, None]
        if self.network:
            likelihoods[:, self.columns["network"].start] *= self._members.shares[-1, general]
        # A trie takes an id that it lacks for the unknown word. That is right only if no other list holds the word.
        new = np.flatnonzero(general != targets)
        in_no_trie = targets[new] >= (self.personal.trie if self.personal else self.words).size
        only_cached = in_no_trie & likelihoods[new, self.columns["cache"]].any(axis=1)
        likelihoods[new[only_cached | ~in_no_trie], : self.columns["cache"].start] = 0
        likelihoods[new[only_cached], self.trained_lists :] = 0
        return likelihoods

    def terms(self, weighed: Weighed, targets: np.ndarray) -> np.ndarray:
        """Give what each list adds to the probability of the word that came."""
        terms = weighed.weights * self._likelihoods(weighed, targets)
        if self.fixed_backoff:  # Only the longest context in which the word was seen counts.
            longest_first = terms[:, self.trained_lists - 1 :: -1]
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

    def gate_examples(self, ids: np.ndarray) -> list[np.ndarray]:
        """Give what a gate is fitted on: its two inputs, the weights that it moves and each list's likelihood.

        The stream is read twice, line by line and as one text, so that the gate learns to trust the cache in both.
        """
        positions, origins = predicted(ids, self.start)
        positions, origins = np.tile(positions, 2), np.concatenate([origins, np.zeros_like(origins)])

        def batch(at: int) -> tuple[np.ndarray, ...]:
            some = slice(at, at + _BATCH)
            weighed = self.weigh(ids, positions[some], origins[some])
            likelihoods = self._likelihoods(weighed, ids[positions[some]]).astype(np.float32)
            return weighed.features, weighed.contexts, weighed.weights.astype(np.float32), likelihoods

        return list(map(np.concatenate, zip(*map_threads(batch, range(0, len(positions), _BATCH)), strict=True)))

    def distribution(self, ids: np.ndarray) -> WordDistribution:
        """Give the distribution of the last of `ids` after those before it, in the form that the search takes."""
        weighed = self.weigh(ids, np.array([len(ids) - 1]), np.zeros(1, np.int64))
        spans, scales = weighed.spans[0], weighed.weights[0] / np.maximum(weighed.masses[0, :, TOTAL], _TINY)

        def runs(trie: Trie, columns: slice) -> Runs:
            return Runs(trie.entries, trie.layout, trie.discounts, trie.block_maxima, spans[columns], scales[columns])

        first_classes = self._members.first_classes
        class_probabilities = np.zeros(first_classes[-1])
        for placed, first in zip(self._class_tries, first_classes, strict=False):
            spread(runs(placed.trie, placed.columns), class_probabilities[first:])
        if self.network:
            masses = self._predict(self.network, ids, len(ids) - 1, origin=0).masses
            class_probabilities[first_classes[-2] :] = scales[self.columns["network"].start] * masses
        recalled = weighed.recency.dot(scales[self.columns["cache"]]) if self.mixed else np.zeros(0)
        return WordDistribution(
            floor=scales[0] / (self.words.size - 1),
            ngrams=runs(self.words, self.tries[0].columns),
            personal=runs(self.personal.trie if self.personal else self.words, self.columns["learned"]),
            members=self._members,
            class_probabilities=class_probabilities,
            recent=ids[len(ids) - 1 - len(recalled) : -1],
            recent_probabilities=recalled[::-1].copy(),
            longest_only=self.fixed_backoff > 0,
        )


def predicted(ids: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the positions that a model predicts, which are all but the start marks, and where their lines start."""
    starts = ids == start
    positions = np.flatnonzero(~starts)
    return positions, np.flatnonzero(starts)[np.cumsum(starts)[positions] - 1]
