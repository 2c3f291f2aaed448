"""Turning a model's scores into probabilities. `calibration` fits the factors that are applied here."""

from dataclasses import dataclass

import numpy as np

from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads

LEADERS = 24  # Among many classes, only this many of the best have their ranks told apart.
_CACHED_CELLS = 60_000  # This many scores stay in the cache through several passes.


def softmax(scores: np.ndarray) -> np.ndarray:
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, -80)))


@bare_kernel
def _penalty_terms(scores: np.ndarray, knee: float, terms: np.ndarray) -> None:
    for row in range(len(scores)):
        best = second = -np.inf
        for score in scores[row]:
            best, second = max(best, score), max(second, min(best, score))
        margin = best - second
        bent = np.log1p(margin / knee)
        for label in range(scores.shape[1]):
            gap = best - scores[row, label]
            if gap > 0:
                terms[0, row, label], terms[1, row, label] = -margin, -bent
                terms[2, row, label], terms[3, row, label] = margin - gap, bent - np.log1p(gap / knee)


def margin_terms(scores: np.ndarray, knee: float) -> np.ndarray:
    terms = np.zeros((4, *scores.shape), np.float32)
    _penalty_terms(np.ascontiguousarray(scores, np.float32), knee, terms)
    return terms


@dataclass(frozen=True)
class Calibration:
    """A class's log-odds fall with the margin between the two best classes, then with its own gap below them.

    Each of the two has a straight term, as in temperature scaling, and a logarithm that bends at `knee`. The logarithm
    keeps some doubt at wide gaps, as noisy labels and Naive Bayes need. The order of the classes never changes.
    """

    factors: tuple[float, ...] = (0.0, 1.0, 0.0, 1.0)
    knee: float = 1.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        shares = np.exp(np.einsum("t,trc->rc", self.factors, margin_terms(scores, self.knee)))
        return shares / shares.sum(axis=1, keepdims=True)


def crowd_terms(scores: np.ndarray, means: np.ndarray) -> list[np.ndarray]:
    """Compute the penalties that `CrowdCalibration` weighs, each as rows by classes."""
    leaders = np.sort(scores, axis=1)[:, -LEADERS:]
    best = leaders[:, -1:]
    gaps = best - scores
    shares = np.minimum(gaps / np.maximum(best - means[:, None].astype(scores.dtype), 1e-6), 1)
    log_ranks = np.full(scores.shape, np.log(LEADERS), scores.dtype)
    rows, classes = np.divmod(np.flatnonzero(scores > leaders[:, :1]), scores.shape[1])
    log_ranks[rows, classes] = np.log1p((leaders[rows] > scores[rows, classes, None]).sum(axis=1))
    return [gaps, shares, np.square(np.square(shares)), log_ranks]


@dataclass(frozen=True)
class CrowdCalibration:
    """A calibration for many classes, nearly all of which crowd at the average score and are hardly ever right.

    A class's log-odds fall with its gap below the best class; with that gap as a share of the crowd's; with the fourth
    power of the share, which sets the crowd far below the few that stand out; and, as in Zipf's law, with the logarithm
    of its rank among the leaders. The order of the classes never changes.
    """

    crowd_factors: tuple[float, ...] = (2.0, 1.0, 5.0, 0.5)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        probabilities, step = np.empty(scores.shape), _CACHED_CELLS // scores.shape[1] + 1

        def fill(start: int) -> None:
            part, odds = scores[start : start + step], probabilities[start : start + step]
            terms = crowd_terms(part, part.mean(axis=1))
            penalties = np.sum([factor * term for factor, term in zip(self.crowd_factors, terms, strict=True)], axis=0)
            odds[:] = np.exp(penalties.min(axis=1, keepdims=True) - penalties)
            odds *= 1 / odds.sum(axis=1, keepdims=True)

        map_threads(fill, range(0, len(scores), step))
        return probabilities
