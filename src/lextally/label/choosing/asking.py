"""Picking the rows that are worth asking about.

Rows are picked by greedy facility location: each pick is the row most like the candidates that nothing labelled is yet
like. At first the candidates are a sample of the pool, which covers the data. Later they are the rows with the smallest
margins, each weighed by its doubt, which gives questions that are both uncertain and varied.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from lextally.label.pool.spreading import kernel

ONE_RANDOM_IN = 5

_SHARPNESS = 3.0
_COVER_CANDIDATES, _DOUBTFUL_CANDIDATES = 2000, 600
_DOUBTFUL_SHARE = 1 / 8  # At most this share of a small pool are candidates.
_PICKS_AT_ONCE = 200
_LEAST_TO_COVER, _COVER_PER_CLASS = 20, 2.5


def still_covering(answers: int, classes: int) -> bool:
    """Say whether new classes may still turn up, in which case doubt between the known ones is a poor guide."""
    return classes < 2 or answers < max(_LEAST_TO_COVER, _COVER_PER_CLASS * classes)


def choose(
    vectors: np.ndarray, open_rows: np.ndarray, taken: np.ndarray, count: int, doubt: np.ndarray | None
) -> list[int]:
    """Pick up to `count` of the shuffled `open_rows`, best first, unlike each other and the `taken` rows."""
    if doubt is None:
        weights, candidates = np.ones(len(vectors), np.float32), _COVER_CANDIDATES
    else:
        open_rows = open_rows[np.argsort(-doubt[open_rows], kind="stable")]
        weights, candidates = doubt**2, min(_DOUBTFUL_CANDIDATES, int(len(open_rows) * _DOUBTFUL_SHARE))
    picks: list[int] = []
    with threadpool_limits(1, "blas"):  # Its sums would depend on the number of threads.
        while len(picks) < count and len(open_rows):
            wanted = min(count - len(picks), _PICKS_AT_ONCE, len(open_rows))
            rows = open_rows[: max(candidates, 2 * wanted)]
            places = _facility_location(vectors[rows], weights[rows], vectors[[*taken, *picks]], wanted)
            picks += rows[places].tolist()
            open_rows = np.delete(open_rows, places)
    return picks


def _facility_location(candidates: np.ndarray, weights: np.ndarray, taken: np.ndarray, count: int) -> list[int]:
    similarity = kernel(candidates, candidates, _SHARPNESS)
    covered = kernel(candidates, taken, _SHARPNESS).max(axis=1, initial=0)
    gains = np.maximum(similarity - covered, 0) @ weights
    picks = []
    for _ in range(count):
        picks.append(best := int(gains.argmax()))
        # Only the candidates that this pick covers better change anyone's gain.
        nearer = np.flatnonzero(similarity[best] > covered)
        before, after = covered[nearer], similarity[best, nearer]
        gains -= (np.clip(similarity[:, nearer], before, after) - before) @ weights[nearer]
        covered[nearer], gains[best] = after, -np.inf
    return picks
