"""Fit the gate that weighs a mixture's lists, by maximising the likelihood of held-out words with Adam."""

import numpy as np
from threadpoolctl import threadpool_limits

from lextally.nextword.model.gate import LARGEST_SHIFT, Gate, closed_gate
from lextally.nextword.model.mixture import Mixture

_HIDDEN = 48
_BATCH = 256
_EPOCHS = 4
_RATE = 0.01
_EPSILON = 0.3  # Adam's epsilon is this large to keep rare classes from taking full steps.


def gate_bytes(mixture: Mixture) -> int:
    """Give the size that a gate will add to the file, with its entries in the header."""
    return sum(part.nbytes for part in closed_gate(mixture.trained_lists, mixture.gate_classes, _HIDDEN)) + 500


def fit_gate(mixture: Mixture, stream: np.ndarray) -> Gate:
    """Fit the gate that a mixture lacks, on lines that it has not counted."""
    features, contexts, weights, likelihoods = mixture.gate_examples(stream)
    random = np.random.default_rng(0)
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    gate = closed_gate(weights.shape[1], mixture.gate_classes, _HIDDEN)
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
    prior = weights * np.exp(np.clip(hidden @ gate.output_weights.T, -LARGEST_SHIFT, LARGEST_SHIFT))
    prior /= prior.sum(axis=1, keepdims=True)
    joint = prior * likelihoods
    marginal = joint.sum(axis=1, keepdims=True)
    error = (joint - prior * marginal) / (marginal + 1e-30)  # Posterior less prior; zero for a word that no list holds.
    hidden_error = np.where(hidden > 0, error @ gate.output_weights, 0)
    cells = (contexts[:, :, None] * _HIDDEN + np.arange(_HIDDEN)).ravel()
    embeddings = np.zeros(gate.embeddings.size, np.float32)
    np.add.at(embeddings, cells, np.repeat(hidden_error, contexts.shape[1], axis=0).ravel())
    return Gate(features.T @ hidden_error, embeddings.reshape(gate.embeddings.shape), error.T @ hidden)
