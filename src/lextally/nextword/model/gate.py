"""How much to trust each list of possible next words: the gating network of a mixture of experts.

Every component of a model is a chain of lists, from its shortest context to its longest, and smoothing alone gives each
list a weight. The gate then moves those weights to suit the moment: it is a small network that sees how much evidence
each list holds and the classes of the last two words. Its output is a mixture, so the result is still a distribution.
"""

# Kernels cast numbers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="arg-type, assignment, call-overload"

from typing import NamedTuple

import numpy as np

from lextally.nextword.model.trie import BACKOFF, TOTAL
from lextally.runtime.kernels import bare_kernel

_FEATURES = 3  # For each list.
_HIDDEN = 48
_LARGEST_SHIFT = 30  # Of a weight's logarithm.

_BATCH = 256
_EPOCHS = 4
_RATE = 0.01
_EPSILON = 0.3  # Adam's. So large a one keeps rare classes from taking full steps.


class Gate(NamedTuple):
    input_weights: np.ndarray  # [feature, hidden]
    embeddings: np.ndarray  # [context, hidden]: the bias, then each class as the last word's, then as the one before.
    output_weights: np.ndarray  # [list, hidden]


def closed_gate(lists: int, classes: int, hidden: int = 0) -> Gate:
    """One that only makes the weights add up to 1."""
    return Gate(
        input_weights=np.zeros((_FEATURES * lists, hidden), np.float32),
        embeddings=np.zeros((1 + 2 * classes, hidden), np.float32),
        output_weights=np.zeros((lists, hidden), np.float32),
    )


def gate_size(lists: int, classes: int) -> int:
    return sum(part.nbytes for part in closed_gate(lists, classes, _HIDDEN))


@bare_kernel
def _describe(
    masses: np.ndarray,
    ids: np.ndarray,
    positions: np.ndarray,
    start: int,
    class_of: np.ndarray,
    classes: int,
    features: np.ndarray,
    contexts: np.ndarray,
) -> None:
    for row in range(len(positions)):
        for column in range(masses.shape[1]):
            total, backoff = masses[row, column, TOTAL], masses[row, column, BACKOFF]
            if total > 0:
                features[row, _FEATURES * column] = total / (total + backoff)
                features[row, _FEATURES * column + 1] = np.log(np.float32(1 + total)) / 4
                features[row, _FEATURES * column + 2] = np.log(np.float32(1 + backoff)) / 4
        at = positions[row] - 1
        for back in range(2):
            contexts[row, 1 + back] = 1 + back * classes + class_of[min(ids[at], len(class_of) - 1)]
            if at > 0 and ids[at] != start:
                at -= 1


def describe(
    masses: np.ndarray, ids: np.ndarray, positions: np.ndarray, start: int, class_of: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The gate's input at each position: the evidence in each list, and the three rows of its embeddings that apply."""
    features = np.zeros((len(positions), _FEATURES * masses.shape[1]), np.float32)
    contexts = np.zeros((len(positions), 3), np.int64)
    _describe(masses, ids, positions, start, class_of, classes, features, contexts)
    return features, contexts


@bare_kernel
def _forward(gate: Gate, features: np.ndarray, contexts: np.ndarray, hidden: np.ndarray, weights: np.ndarray) -> None:
    input_weights, embeddings, output_weights = gate
    for row in range(len(weights)):
        bias, last, before = contexts[row, 0], contexts[row, 1], contexts[row, 2]
        for unit in range(len(hidden)):
            hidden[unit] = embeddings[bias, unit] + embeddings[last, unit] + embeddings[before, unit]
        for feature in range(len(input_weights)):
            value = features[row, feature]
            for unit in range(len(hidden)):
                hidden[unit] += value * input_weights[feature, unit]
        total = 0.0
        for column in range(len(output_weights)):
            if weights[row, column] > 0:
                shift = np.float32(0)
                for unit in range(len(hidden)):
                    shift += max(hidden[unit], np.float32(0)) * output_weights[column, unit]
                weights[row, column] *= np.exp(min(max(shift, -_LARGEST_SHIFT), _LARGEST_SHIFT))
                total += weights[row, column]
        for column in range(len(output_weights)):
            weights[row, column] /= total


def apply_gate(gate: Gate, features: np.ndarray, contexts: np.ndarray, weights: np.ndarray) -> None:
    """Move the weights of the first lists, as many as the gate knows, and make those add up to 1."""
    _forward(gate, features, contexts, np.empty(gate.embeddings.shape[1], np.float32), weights)


def fit_gate(
    features: np.ndarray, contexts: np.ndarray, classes: int, weights: np.ndarray, likelihoods: np.ndarray
) -> Gate:
    """Maximise the likelihood of held-out words, by Adam. `likelihoods` is what each list gave the word that came.

    `features` is overwritten.
    """
    from threadpoolctl import threadpool_limits

    random = np.random.default_rng(0)
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    gate = closed_gate(weights.shape[1], classes, _HIDDEN)
    gate.input_weights[:] = random.normal(0, 0.3, gate.input_weights.shape)
    # A feature that never varies here, such as the size of the list of all words, is left out: it may differ later.
    constant = np.ptp(features, axis=0) == 0
    features -= centre
    features[:, constant] = gate.input_weights[constant] = 0
    means, squares = [np.zeros_like(part) for part in gate], [np.zeros_like(part) for part in gate]
    order = np.concatenate([random.permutation(len(features)) for _ in range(_EPOCHS)])
    batches = np.array_split(order, len(order) // _BATCH + 1)
    with threadpool_limits(1):  # The sums then have one order, whatever the machine's cores.
        for step, rows in enumerate(batches, 1):
            gradients = _gradients(gate, features[rows], contexts[rows], weights[rows], likelihoods[rows])
            decay, bias_correction = 1 - step / (len(batches) + 1), (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            for part, gradient, mean, square in zip(gate, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                part += _RATE * decay * bias_correction * mean / (np.sqrt(square) + _EPSILON)
        gate.embeddings[0] -= centre @ gate.input_weights
    return gate


def _gradients(
    gate: Gate, features: np.ndarray, contexts: np.ndarray, weights: np.ndarray, likelihoods: np.ndarray
) -> Gate:
    hidden = np.maximum(features @ gate.input_weights + gate.embeddings[contexts].sum(axis=1), 0)
    prior = weights * np.exp(np.clip(hidden @ gate.output_weights.T, -_LARGEST_SHIFT, _LARGEST_SHIFT))
    prior /= prior.sum(axis=1, keepdims=True)
    joint = prior * likelihoods
    marginal = joint.sum(axis=1, keepdims=True)
    error = (joint - prior * marginal) / (marginal + 1e-30)  # Posterior less prior; zero for a word that no list holds.
    hidden_error = np.where(hidden > 0, error @ gate.output_weights, 0)
    cells = (contexts[:, :, None] * _HIDDEN + np.arange(_HIDDEN)).ravel()
    embeddings = np.zeros(gate.embeddings.size, np.float32)
    np.add.at(embeddings, cells, np.repeat(hidden_error, contexts.shape[1], axis=0).ravel())
    return Gate(features.T @ hidden_error, embeddings.reshape(gate.embeddings.shape), error.T @ hidden)
