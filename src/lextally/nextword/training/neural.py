"""The method "neural": choose a network that suits the corpus and the size limit, and train it."""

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
_BYTES_PER_TOKEN = 4  # Its symbol, twice while the shards are joined.
_NEVER = -1e4  # A bias that rules a symbol out.


class _Shape(NamedTuple):
    least_tokens: int
    words: int  # The most that have symbols of their own.
    width: int  # Of an embedding. The LSTM has twice as many units.


_SHAPES = (_Shape(500_000, 16_000, 192), _Shape(100_000, 8000, 96), _Shape(20_000, 4000, 32))


def check_trainable(order: int) -> None:
    """Refuse, before any text is read, what could only fail later."""
    if order < 2:
        raise InputError(f"{option('method', 'neural')} needs word classes. Give {option('order', 2)} or more.")
    import_extra("torch", "neural")


def untrained_network(occurrences: np.ndarray, classes: np.ndarray, max_size: int | None) -> RecurrentNetwork:
    """The largest that the corpus can train and that keeps to its share of `max_size`, or else the smallest.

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
    """`start` is the mark that opens each line. The training is done on this machine, wherever the shards are."""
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
