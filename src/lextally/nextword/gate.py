"""How much to trust each list of possible next words.

Every component of a model is a chain of lists, from its shortest context to its longest, and smoothing alone gives each
list a weight. The gate then moves those weights to suit the moment: it is a small network that sees how much evidence
each list holds and the classes of the last two words. Its output is a mixture, so the result is still a distribution.
"""

from typing import Any, NamedTuple

import numpy as np

from lextally.nextword.trie import REST, TOTAL
from lextally.runtime.kernels import bare_kernel

FEATURES = 3  # For each list.

_HIDDEN = 48
_BATCH = 256
_EPOCHS = 4
_RATE = 0.01
_DAMPING = 0.3


class Gate(NamedTuple):
    inward: np.ndarray  # [feature, hidden]
    hints: np.ndarray  # [hint, hidden]: added for each hint that holds. Row 0 always holds.
    outward: np.ndarray  # [list, hidden]


def closed_gate(lists: int, kinds: int) -> Gate:
    """One that only makes the weights add up to 1."""
    return Gate(*(np.zeros(shape, np.float32) for shape in [(FEATURES * lists, 0), (1 + 2 * kinds, 0), (lists, 0)]))


def gate_size(lists: int, kinds: int) -> int:
    return 4 * _HIDDEN * sum(map(len, closed_gate(lists, kinds)))


@bare_kernel
def chain(masses: np.ndarray, priors: np.ndarray, backoff: float, weights: np.ndarray, features: np.ndarray) -> None:
    """The weight that smoothing gives each list, and what the gate sees of it.

    A component's longest list starts with its share. Each list passes on the part that its rest stands for, or the
    fixed part `backoff` if that is not zero.
    """
    for row in range(len(masses)):
        masses[row, 0, TOTAL] = 1  # The floor keeps all that reaches it.
        left = 0.0
        for column in range(masses.shape[1] - 1, -1, -1):
            if priors[column, 0] > 0:
                left = priors[column, 0]
            total, rest = masses[row, column, TOTAL], masses[row, column, REST] + priors[column, 1]
            if total > 0:
                own = total / (total + rest)
                weights[row, column] = left * own
                left *= backoff if backoff > 0 else 1 - own
                features[row, FEATURES * column] = own
                features[row, FEATURES * column + 1] = np.log(np.float32(1 + total)) / 4
                features[row, FEATURES * column + 2] = np.log(np.float32(1 + rest)) / 4


@bare_kernel
def hint(ids: np.ndarray, positions: np.ndarray, start: int, classes: np.ndarray, kinds: int, out: np.ndarray) -> None:
    """The rows of the gate's table that hold at each position: row 0, and one for each of the last two words."""
    for row in range(len(positions)):
        at = positions[row] - 1
        for back in range(2):
            out[row, 1 + back] = 1 + back * kinds + classes[min(ids[at], len(classes) - 1)]
            at -= at > 0 and ids[at] != start


@bare_kernel
def apply_gate(
    inward: np.ndarray,
    table: np.ndarray,
    outward: np.ndarray,
    features: np.ndarray,
    hints: np.ndarray,
    hidden: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Move the weights of the first lists, as many as the gate knows, and make those add up to 1."""
    for row in range(len(weights)):
        for unit in range(len(hidden)):
            hidden[unit] = table[hints[row, 0], unit] + table[hints[row, 1], unit] + table[hints[row, 2], unit]
        for feature in range(len(inward)):
            value = features[row, feature]
            for unit in range(len(hidden)):
                hidden[unit] += value * inward[feature, unit]
        total = 0.0
        for column in range(len(outward)):
            if weights[row, column] > 0:
                shift: Any = np.float32(0)
                for unit in range(len(hidden)):
                    shift += max(hidden[unit], np.float32(0)) * outward[column, unit]
                weights[row, column] *= np.exp(min(max(shift, -30), 30))
                total += weights[row, column]
        for column in range(len(outward)):
            weights[row, column] /= total


def fit_gate(features: np.ndarray, hints: np.ndarray, kinds: int, weights: np.ndarray, chances: np.ndarray) -> Gate:
    """Maximise the likelihood of held-out words, by Adam. `chances` is what each list gave the word that came.

    `features` is overwritten.
    """
    from threadpoolctl import threadpool_limits

    random = np.random.default_rng(0)
    # A feature that never varies here, such as the size of the list of all words, is left out: it may differ later.
    centre, varies = features.mean(axis=0, dtype=np.float64).astype(np.float32), np.ptp(features, axis=0) > 0
    features -= centre
    features *= varies
    inward = (random.normal(0, 0.3, (features.shape[1], _HIDDEN)) * varies[:, None]).astype(np.float32)
    gate = Gate(
        inward, np.zeros((1 + 2 * kinds, _HIDDEN), np.float32), np.zeros((weights.shape[1], _HIDDEN), np.float32)
    )
    means, squares = ([np.zeros_like(part) for part in gate] for _ in range(2))
    order = np.concatenate([random.permutation(len(features)) for _ in range(_EPOCHS)])
    batches = np.array_split(order, len(order) // _BATCH + 1)
    with threadpool_limits(1):  # The sums then have one order, whatever the machine's cores.
        for step, rows in enumerate(batches, 1):
            gradients = _gradients(gate, features[rows], hints[rows], weights[rows], chances[rows])
            rate = _RATE * (1 - step / (len(batches) + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            for part, gradient, mean, square in zip(gate, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                part += rate * mean / (np.sqrt(square) + _DAMPING)
        gate.hints[0] -= centre @ gate.inward
    return gate


def _gradients(gate: Gate, features: np.ndarray, hints: np.ndarray, weights: np.ndarray, chances: np.ndarray) -> Gate:
    hidden = np.maximum(features @ gate.inward + gate.hints[hints].sum(axis=1), 0)
    before = weights * np.exp(np.clip(hidden @ gate.outward.T, -30, 30))
    before /= before.sum(axis=1, keepdims=True)
    after = before * chances
    likelihood = after.sum(axis=1, keepdims=True)
    error = (after - before * likelihood) / (likelihood + 1e-30)  # Zero for a word that no list holds.
    back = error @ gate.outward * (hidden > 0)
    cells = (hints[:, :, None] * _HIDDEN + np.arange(_HIDDEN)).ravel()
    table = np.zeros(gate.hints.size, np.float32)
    np.add.at(table, cells, np.repeat(back, hints.shape[1], axis=0).ravel())
    return Gate(features.T @ back, table.reshape(gate.hints.shape), error.T @ hidden)
