"""Fitting the ranker's weights to the candidates of judged queries.

Fitting starts from whichever of two sets of untrained weights suits the queries, and minimises ListNet's loss (Cao et
al., 2007) with a penalty for leaving them. The result is kept only if it is clearly better.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lextally.learn.ranking import dcg
from lextally.relevance.model.constants import DEFAULT_WEIGHTS
from lextally.relevance.model.ranker import SearchRanker, Signals

# These weights suit questions about a topic, whose answers resemble one another more than they do the question.
TOPICAL_WEIGHTS = {
    "coverage": 1.0,
    "main_coverage": 0.5,
    "phrase": 0.25,
    "latent": 1.5,
    "feedback": 4.0,
    "latent_feedback": 0.5,
    "meaning": 3.0,
    "main_meaning": 0.5,
    "similar_queries": 1.0,
    "shared_results": 1.0,
    "same_query": 2.0,
}
_WORDS_OF_A_QUESTION = 7
_L2_PENALTY = 0.2  # The loss is summed over the queries, so this penalty matters less as they grow.
_MAX_WEIGHT = 30  # No weight passes this, so no softmax can underflow.
_SHARPNESS = 3  # ListNet's targets are the gains to this power, as the first places belong to the best grades.


@dataclass(frozen=True, eq=False)
class RankingExample:
    """An example holds the candidates of one judged query."""

    signals: Signals
    gains: np.ndarray  # An unjudged candidate has NaN.
    best_dcg: float  # This counts all the query's judged products, whether or not they are candidates.
    bm25: np.ndarray
    fold: int


class CandidateLists:
    """Several examples are joined into one table, with a row for each candidate."""

    def __init__(self, examples: Sequence[RankingExample]) -> None:
        found = [example.signals for example in examples if len(example.gains)]
        self.signals = {name: np.concatenate([each[name] for each in found]) for name in (found[0] if found else ())}
        self.owner = np.arange(len(examples)).repeat([len(example.gains) for example in examples])
        gains = np.concatenate([example.gains for example in examples])
        self.gains, self.judged = np.nan_to_num(gains), ~np.isnan(gains)
        self._best_dcg = np.array([example.best_dcg for example in examples])

    def ndcg(self, scores: np.ndarray) -> np.ndarray:
        """Return each example's nDCG, given a score for each candidate."""
        return dcg(self.owner, self.gains, -scores, len(self._best_dcg)) / self._best_dcg

    def ndcg_under(self, weights: Mapping[str, float]) -> np.ndarray:
        return self.ndcg(SearchRanker(weights).scores(self.signals) if self.signals else np.zeros(0))


def ideal_dcg(gains: np.ndarray) -> float:
    return float(dcg(np.zeros(len(gains), int), gains, -gains, 1)[0])


def untrained_weights(queries: Sequence[str]) -> Mapping[str, float]:
    words = np.median([len(query.split()) for query in queries])
    return TOPICAL_WEIGHTS if words >= _WORDS_OF_A_QUESTION else DEFAULT_WEIGHTS


def fit_weights(examples: Sequence[RankingExample], untrained: Mapping[str, float]) -> Mapping[str, float]:
    lists, start = CandidateLists(examples), untrained
    other = TOPICAL_WEIGHTS if untrained == DEFAULT_WEIGHTS else DEFAULT_WEIGHTS
    to_beat, of_other = lists.ndcg_under(start), lists.ndcg_under(other)
    if _clearly_gains(of_other - to_beat):
        start, to_beat = other, of_other
    fitted = _fit_listnet(lists, start)
    return fitted if _clearly_gains(lists.ndcg_under(fitted) - to_beat) else start


def _clearly_gains(changes: np.ndarray) -> bool:
    """Tell whether the mean change in nDCG is more than its standard error."""
    return len(changes) > 1 and changes.mean() > changes.std(ddof=1) / np.sqrt(len(changes))


def _fit_listnet(lists: CandidateLists, start: Mapping[str, float]) -> Mapping[str, float]:
    """Minimise ListNet's loss. Every signal is evidence for a product, so no weight may be negative."""
    from scipy.optimize import minimize

    shares = lists.gains**_SHARPNESS
    totals = np.bincount(lists.owner, shares)[lists.owner]
    if not totals.any():
        return start
    # An unjudged candidate may be relevant after all, so each query counts twice: with those, and without them.
    answered, judged = np.flatnonzero(totals > 0), np.flatnonzero((totals > 0) & lists.judged)
    rows, owner = np.append(answered, judged), np.append(2 * lists.owner[answered], 2 * lists.owner[judged] + 1)
    names = sorted(lists.signals)
    signals, targets = np.column_stack([lists.signals[name][rows] for name in names]), shares[rows] / totals[rows]
    initial = np.array([start.get(name, 0.0) for name in names])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, change = signals @ weights, weights - initial
        odds = np.exp(scores - scores.max())
        probabilities = odds / np.bincount(owner, odds)[owner]
        value = _L2_PENALTY * change @ change / 2 - targets @ np.log(probabilities)
        return value, _L2_PENALTY * change + (probabilities - targets) @ signals

    best = minimize(loss, initial, jac=True, method="L-BFGS-B", bounds=[(0, _MAX_WEIGHT)] * len(names)).x
    return dict(zip(names, best.round(3).tolist(), strict=True))
