"""The gate decides how much to trust each list of possible next words, as in a mixture of experts.

Every component of a model is a chain of lists, from its shortest context to its longest, and smoothing alone gives each
list a weight. The gate then moves those weights to suit the moment: it is a small network that sees how much evidence
each list holds and the classes of the last two words. Its output is a mixture, so the result is still a distribution.
"""

# Kernels cast numbers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="arg-type, assignment, call-overload"

from functools import partial
from typing import NamedTuple

import numpy as np

from lextally.nextword.model.trie import BACKOFF, TOTAL
from lextally.runtime.kernels import kernel

_FEATURES = 3  # The gate sees this many numbers about each list.
LARGEST_SHIFT = 30  # The logarithm of a weight moves no further than this, so that nothing overflows.


class Gate(NamedTuple):
    input_weights: np.ndarray  # [feature, hidden]
    embeddings: np.ndarray  # [context, hidden]: the bias, then each class as the last word's, then as the one before.
    output_weights: np.ndarray  # [list, hidden]


def closed_gate(lists: int, classes: int, hidden: int = 0) -> Gate:
    """Make a gate of zeros, which only makes the weights add up to 1."""
    return Gate(
        input_weights=np.zeros((_FEATURES * lists, hidden), np.float32),
        embeddings=np.zeros((1 + 2 * classes, hidden), np.float32),
        output_weights=np.zeros((lists, hidden), np.float32),
    )


@kernel
def describe(
    masses: np.ndarray, ids: np.ndarray, positions: np.ndarray, start: int, class_of: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give the gate's input at each position: the evidence in each list, and three rows of its embeddings."""
    features = np.zeros((len(positions), _FEATURES * masses.shape[1]), np.float32)
    contexts = np.zeros((len(positions), 3), np.int64)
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
    return features, contexts


@partial(kernel, _nrt=False, fastmath={"reassoc", "contract"})  # A sum is vectorised only if it may be reordered.
def _forward(gate: Gate, features: np.ndarray, contexts: np.ndarray, hidden: np.ndarray, weights: np.ndarray) -> None:
    input_weights, embeddings, output_weights = gate
    for row in range(len(weights)):
        bias, last, before = contexts[row, 0], contexts[row, 1], contexts[row, 2]
        for unit in range(len(hidden)):
            hidden[unit] = embeddings[bias, unit] + embeddings[last, unit] + embeddings[before, unit]
        for at in range(0, len(input_weights), _FEATURES):
            a, b, c = features[row, at], features[row, at + 1], features[row, at + 2]
            if a > 0:  # An empty list has only zeros.
                for_a, for_b, for_c = input_weights[at], input_weights[at + 1], input_weights[at + 2]
                for unit in range(len(hidden)):
                    hidden[unit] += a * for_a[unit] + b * for_b[unit] + c * for_c[unit]
        total = 0.0
        for column in range(len(output_weights)):
            if weights[row, column] > 0:
                shift = np.float32(0)
                for unit in range(len(hidden)):
                    shift += max(hidden[unit], np.float32(0)) * output_weights[column, unit]
                weights[row, column] *= np.exp(min(max(shift, -LARGEST_SHIFT), LARGEST_SHIFT))
                total += weights[row, column]
        for column in range(len(output_weights)):
            weights[row, column] /= total


def apply_gate(gate: Gate, features: np.ndarray, contexts: np.ndarray, weights: np.ndarray) -> None:
    """Move the weights of the first lists, as many as the gate knows, and make those add up to 1."""
    _forward(gate, features, contexts, np.empty(gate.embeddings.shape[1], np.float32), weights)
