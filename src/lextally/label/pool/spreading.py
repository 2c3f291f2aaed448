"""Spreading a few labels over the pool, in three steps.

1. Kernel ridge regression on the vectors gives every row a first guess.
2. Label propagation (Zhou et al., 2004) mixes each row's guess with its neighbours'.
3. Naive Bayes, refitted to the guesses by EM (Nigam et al., 2000), learns the words that no labelled row has. The ridge
   scores stay in every round, so that the classes cannot drift off to whatever the words cluster by.

The factors are fixed, unlike those of a classifier's blend, because a few labels leave no rows to fit them on.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from lextally.label.pool.graph import PoolGraph
from lextally.learn.coefficients import linear_scores
from lextally.learn.probabilities import softmax
from lextally.runtime.threads import map_threads, stop_if_abandoned

_KERNEL_SHARPNESS, _RIDGE_PENALTY = 2.0, 0.1
_MOST_CENTRES = 1500  # Past this many labelled rows, the kernel is centred on a sample of them (Nyström's method).
_BLOCK_ROWS = 4000
_BLOCK_CLASSES = 96  # A table of every feature by thousands of classes would take gigabytes.
_EM_ROUNDS, _BAYES_SMOOTHING = 3, 0.03
# These factors turn scores into log-odds: for the first guess, and for the two parts of each later one.
_FIRST_RIDGE_FACTOR, _RIDGE_FACTOR, _BAYES_FACTOR = 15.0, 7.0, 3.0
_FIRST_NEIGHBOUR_SHARE, _PROPAGATION_STEPS = 0.7, 5


def spread(
    graph: PoolGraph, rows: np.ndarray, codes: np.ndarray, classes: int, *, with_words: bool = True
) -> np.ndarray:
    """Give each text a share for each class, from these rows' class numbers. Without words, stop after step 2."""
    if not len(rows):
        return np.full((len(graph), classes), 1 / max(classes, 1), np.float32)
    present, codes = np.unique(codes, return_inverse=True)
    targets = (codes[:, None] == np.arange(len(present))).astype(np.float32)
    with threadpool_limits(1, "blas"):  # Its sums would depend on the number of threads.
        ridge = _kernel_ridge(graph.vectors, rows, targets)

    def propagate(log_odds: np.ndarray, neighbour_share: float) -> np.ndarray:
        own = softmax(log_odds)
        own[rows] = targets
        guesses = own
        for _ in range(_PROPAGATION_STEPS):
            guesses = linear_scores(graph.neighbours, neighbour_share * guesses, (1 - neighbour_share) * own)
            guesses[rows] = targets
        return guesses

    guesses = propagate(_FIRST_RIDGE_FACTOR * ridge, _FIRST_NEIGHBOUR_SHARE)
    if with_words and graph.tfidf.width:
        for _ in range(_EM_ROUNDS):
            stop_if_abandoned()
            guesses = propagate(
                _RIDGE_FACTOR * ridge + _BAYES_FACTOR * _bayes_scores(graph, guesses), graph.neighbour_share
            )
    shares = np.zeros((len(graph), classes), np.float32)
    shares[:, present] = guesses
    return shares


def margins(shares: np.ndarray) -> np.ndarray:
    """Measure how far each row's likeliest class is ahead of the next."""
    second, first = np.partition(shares, -2, axis=1)[:, -2:].T
    return first - second


def kernel(vectors: np.ndarray, centres: np.ndarray, sharpness: float) -> np.ndarray:
    """Apply the Gaussian kernel to unit vectors. It is 1 for equal ones, and falls towards 0 as they part."""
    return np.exp(sharpness * (vectors @ centres.T - 1))


def _kernel_ridge(vectors: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    centres = vectors[np.random.default_rng(0).permutation(rows)[:_MOST_CENTRES]]
    mean = targets.mean(axis=0)
    # The normal equations are summed in blocks. The small diagonal keeps them solvable when two centres are equal.
    gram = _RIDGE_PENALTY * kernel(centres.astype(float), centres, _KERNEL_SHARPNESS) + 1e-5 * np.eye(len(centres))
    moments = np.zeros((len(centres), targets.shape[1]))
    for block in _blocks(len(rows), _BLOCK_ROWS):
        features = kernel(vectors[rows[block]], centres, _KERNEL_SHARPNESS).astype(float)
        gram += features.T @ features
        moments += features.T @ (targets[block] - mean)
    coefficients = np.linalg.solve(gram, moments).astype(np.float32)

    def predict(block: slice) -> np.ndarray:
        return kernel(vectors[block], centres, _KERNEL_SHARPNESS) @ coefficients + mean

    return np.concatenate(map_threads(predict, _blocks(len(vectors), _BLOCK_ROWS)))


def _blocks(length: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, length, size)]


def _bayes_scores(graph: PoolGraph, guesses: np.ndarray) -> np.ndarray:
    """Give each row's standardised log-likelihood in each class, under the word totals of all the other rows."""
    tfidf, scores = graph.tfidf, np.empty_like(guesses)
    rows, squares = tfidf.to_scipy(), tfidf.with_values(np.square(tfidf.values))
    sizes = np.einsum("r,rc->c", rows @ np.ones(tfidf.width, np.float32), guesses, dtype=float) + 1e-6
    # Smoothing is in proportion to a class's size, or an unseen word would favour small classes.
    smoothing = (_BAYES_SMOOTHING * sizes / sizes.mean()).astype(np.float32)

    def score(classes: slice) -> None:
        shares = guesses[:, classes]
        totals, no_intercepts = rows.T @ shares + smoothing[classes], np.zeros(shares.shape[1], np.float32)
        log_likelihoods = linear_scores(tfidf, np.log(totals / totals.sum(axis=0)), no_intercepts)
        # A row's own words would only confirm its guess. To first order, this takes its share of the totals out again.
        scores[:, classes] = log_likelihoods - shares * linear_scores(squares, 1 / totals, no_intercepts)

    map_threads(score, _blocks(guesses.shape[1], _BLOCK_CLASSES))
    scores -= scores.mean(axis=1, keepdims=True)
    return scores / max(float(scores.std()), 1e-6)
