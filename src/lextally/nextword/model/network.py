"""Run the recurrent network. It is an LSTM with 8-bit weights, and needs no PyTorch.

It reads and predicts symbols. Each common word is a symbol of its own, and the rarer words of each class share one. So
the mixture and the search take it as one more clustering of the words:

p(word | context) = p(its symbol | context) * p(word | its symbol)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.runtime.kernels import kernel

_LAYERS = ("embeddings", "gates", "projection")
_STATES_KEPT, _PREDICTIONS_KEPT = 2000, 32


@partial(kernel, fastmath={"reassoc", "contract"})  # A sum is vectorised only if its terms may be reordered.
def _affine(weights: np.ndarray, scales: np.ndarray, biases: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """Multiply four rows at a time, which share each load of the vector. The last row stands in for any past it."""
    last = len(weights) - 1
    for a in range(0, len(weights), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        sum_a = sum_b = sum_c = sum_d = np.float32(0)
        for column in range(len(vector)):
            sum_a += np.float32(weights[a, column]) * vector[column]
            sum_b += np.float32(weights[b, column]) * vector[column]
            sum_c += np.float32(weights[c, column]) * vector[column]
            sum_d += np.float32(weights[d, column]) * vector[column]
        out[a], out[b], out[c], out[d] = sum_a, sum_b, sum_c, sum_d
    for row in range(len(weights)):
        out[row] = out[row] * scales[row] + biases[row]


class Layer(NamedTuple):
    """A layer is a matrix in 8 bits, with a scale and a bias for each row."""

    weights: np.ndarray
    scales: np.ndarray
    biases: np.ndarray

    @classmethod
    def quantised(cls, matrix: np.ndarray, biases: np.ndarray) -> "Layer":
        scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 127
        return cls(np.rint(matrix / scales[:, None]).astype(np.int8), scales, biases)

    def __call__(self, vector: np.ndarray) -> np.ndarray:
        out = np.empty(len(self.weights), np.float32)
        _affine(self.weights, self.scales, self.biases, vector, out)
        return out


class _LstmState(NamedTuple):
    hidden: np.ndarray
    cell: np.ndarray


class Softmax(NamedTuple):
    """Probabilities are `masses / total`. The likeliest symbol has a mass of 1, so a small total means confidence."""

    masses: np.ndarray
    total: float


def _shapes(symbols: int, width: int, units: int) -> list[tuple[int, int]]:
    return [(symbols, width), (4 * units, width + units), (width, units)]


@dataclass(frozen=True, eq=False)
class RecurrentNetwork:
    symbols: np.ndarray  # Each word has this symbol.
    embeddings: Layer  # The embeddings are also the output layer.
    gates: Layer  # This gives the input, forget, cell and output gates from an embedding and the hidden state.
    projection: Layer  # This maps the hidden state back to the width of an embedding.

    @classmethod
    def of_zeros(cls, symbols: np.ndarray, width: int, units: int) -> "RecurrentNetwork":
        layers = [
            Layer(np.zeros(shape, np.int8), np.zeros(shape[0], np.float32), np.zeros(shape[0], np.float32))
            for shape in _shapes(int(symbols.max()) + 1, width, units)
        ]
        return cls(symbols, *layers)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy leaves the recent contexts behind."""
        return RecurrentNetwork, (self.symbols, self.embeddings, self.gates, self.projection)

    @property
    def size(self) -> int:
        return len(self.embeddings.weights)

    @property
    def width(self) -> int:
        return self.projection.weights.shape[0]

    @property
    def units(self) -> int:
        return self.projection.weights.shape[1]

    @property
    def size_bytes(self) -> int:
        return sum(array.nbytes for array in self.to_arrays().values())

    def predict(self, symbols: np.ndarray, window: int) -> Softmax:
        """Predict the symbol after these, from at most `window` of them.

        A long text is read from the least symbol in the window's first half, a minimiser (Roberts et al., 2004). Unlike
        a fixed distance, that start stays in one place while more words are typed, so their states can be used again.
        """
        if len(symbols) > window:
            symbols = symbols[-window:]
            symbols = symbols[symbols[: window // 2].argmin() :]
        return self._remembering(tuple(symbols.tolist()))

    @cached_property
    def _remembering(self) -> Callable[[tuple[int, ...]], Softmax]:
        """Recent contexts are remembered, so that one more letter costs nothing, and one more word a single step."""

        @lru_cache(_STATES_KEPT)
        def state(context: tuple[int, ...]) -> _LstmState:
            if not context:
                return _LstmState(np.zeros(self.units, np.float32), np.zeros(self.units, np.float32))
            return self._step(state(context[:-1]), context[-1])

        return lru_cache(_PREDICTIONS_KEPT)(lambda context: self._output(state(context)))

    def _step(self, state: _LstmState, symbol: int) -> _LstmState:
        embedding = self.embeddings.weights[symbol] * self.embeddings.scales[symbol]
        gates = self.gates(np.concatenate([embedding, state.hidden])).reshape(4, -1)
        admit, keep, _, emit = 0.5 + 0.5 * np.tanh(0.5 * gates)  # The sigmoid, in a form that cannot overflow.
        cell = keep * state.cell + admit * np.tanh(gates[2])
        return _LstmState(emit * np.tanh(cell), cell)

    def _output(self, state: _LstmState) -> Softmax:
        logits = self.embeddings(self.projection(state.hidden))
        masses = np.exp(logits - logits.max())
        return Softmax(masses, float(masses.sum(dtype=np.float64)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"network.symbols": self.symbols}
        for name in _LAYERS:
            arrays |= {f"network.{name}.{part}": array for part, array in getattr(self, name)._asdict().items()}
        return arrays


def _load_layer(saved: SavedModel, name: str) -> Layer:
    weights = saved.array(f"network.{name}.weights", np.int8, 2)
    scales, biases = (saved.array(f"network.{name}.{part}", np.float32) for part in ("scales", "biases"))
    saved.require(len(weights) == len(scales) == len(biases), f"the size of its network's {name}")
    saved.require(np.all(np.abs(scales) < 1e6) and np.all(np.abs(biases) < 1e6), f"its network's {name}")
    return Layer(weights, scales, biases)


def load_network(saved: SavedModel, words: int) -> RecurrentNetwork:
    layers = [_load_layer(saved, name) for name in _LAYERS]
    network = RecurrentNetwork(saved.array("network.symbols", np.uint16), *layers)
    shapes = _shapes(network.size, network.width, network.units)
    saved.require([layer.weights.shape for layer in layers] == shapes, "the shape of its network")
    saved.require(len(network.symbols) == words and network.symbols.max() < network.size, "its network's symbols")
    return network
