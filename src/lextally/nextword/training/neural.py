"""Choose a network that suits the corpus and the size limit, and train it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lextally.nextword.model.network import RecurrentNetwork
from lextally.nextword.training.corpus import ShardedCorpus
from lextally.runtime.cluster import Workers
from lextally.runtime.errors import InputError, import_extra, option
from lextally.runtime.memory import check_fits

_LEAST_COUNT = 10  # A rarer word shares its class's symbol.
_SHARE_OF_SIZE = 0.4
_TOKENS_READ = 22_000_000  # A smaller corpus is read several times, to make up about this many.
_MOST_PASSES = 16
_BYTES_PER_TOKEN = 4  # A token's symbol takes two bytes, and is held twice while the shards are joined.
_NEVER = -1e4  # This bias rules a symbol out.


class _NetworkShape(NamedTuple):
    least_tokens: int
    words: int  # At most this many words have symbols of their own.
    width: int  # An embedding is this wide. The LSTM has twice as many units.


_SHAPES = (_NetworkShape(500_000, 16_000, 192), _NetworkShape(100_000, 8000, 96), _NetworkShape(20_000, 4000, 32))


def check_trainable(order: int) -> None:
    """Refuse, before any text is read, what could only fail later."""
    if order < 2:
        raise InputError(f"{option('method', 'neural')} needs word classes. Give {option('order', 2)} or more.")
    import_extra("torch", "neural")


def untrained_network(occurrences: np.ndarray, classes: np.ndarray, max_size: int | None) -> RecurrentNetwork:
    """Choose the largest network that the corpus can train and that keeps to its share of `max_size`, if any does.

    It has its final size, so a limit that cannot be met is refused before the training and not after it.
    """
    tokens, least = int(occurrences.sum()), _SHAPES[-1].least_tokens
    if tokens < least:
        raise InputError(
            f"A network needs at least {least:,} tokens to learn from, and has {tokens:,}. "
            f"Give more text, or leave out {option('method', 'neural')}."
        )
    commonest_first = np.argsort(-occurrences, kind="stable")
    for shape in _SHAPES:
        common = commonest_first[: min(shape.words, np.count_nonzero(occurrences >= _LEAST_COUNT))]
        groups = len(occurrences) + classes.astype(np.int64)
        groups[common] = common
        symbols = np.unique(groups, return_inverse=True)[1].astype(np.uint16)
        network = RecurrentNetwork.of_zeros(symbols, shape.width, units=2 * shape.width)
        fits = max_size is None or network.size_bytes <= _SHARE_OF_SIZE * max_size
        if fits and tokens >= shape.least_tokens:
            break
    return network


def train_network(
    untrained: RecurrentNetwork, corpus: ShardedCorpus, start: int, workers: Workers, budget: int
) -> RecurrentNetwork:
    """Train the network on this machine, wherever the shards are. `start` is the mark that opens each line."""
    from lextally.nextword.training import lstm

    tokens, symbols = sum(corpus.sizes), untrained.symbols
    check_fits(_BYTES_PER_TOKEN * tokens, budget, "The network's text", f"use part of it with {option('sample')}")
    stream = np.concatenate(list(workers.map(_as_symbols, corpus.shards, symbols)))
    counts, opener = np.bincount(symbols, corpus.occurrences), int(symbols[start])
    passes = min(max(round(_TOKENS_READ / tokens), 1), _MOST_PASSES)
    network = lstm.fit(stream, counts, opener, untrained.width, untrained.units, passes).quantised(symbols)
    # No word could take a share of these symbols, so their probability would be lost.
    biases = np.where(counts > 0, network.embeddings.biases, _NEVER)
    biases[opener] = _NEVER
    return replace(network, embeddings=network.embeddings._replace(biases=biases))


def _as_symbols(ids: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    return symbols[ids]
