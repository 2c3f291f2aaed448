"""The ranker: a weighted sum of a candidate's signals, and the judgements of the queries that it learned from.

Fitting starts from whichever of two sets of untrained weights suits the queries, and minimises ListNet's loss (Cao et
al., 2007) with a pull towards them. The result is kept only if it is clearly better, so a few queries can do no harm.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.learn.ranking import dcg
from lextally.text.vocabulary import Vocabulary

Signals = Mapping[str, np.ndarray]

# retrieval.py says what each signal is. Model files store these names.
# For short queries in a shop, where the grader knows best. A model that was trained without a catalogue has these.
DEFAULT_WEIGHTS = {
    "main_bm25": 0.25,
    "coverage": 1.5,
    "main_coverage": 0.75,
    "phrase": 0.25,
    "latent": 0.25,
    "latent_feedback": 0.25,
    "meaning": 2.0,
    "main_meaning": 1.0,
    "same_query": 2.0,
    "grade": 6.0,
}
# For questions about a topic, whose answers resemble one another more than they do the question.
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
_PULL = 0.2  # The L2 penalty for leaving the starting weights, against a loss that is summed over the queries.
_HEAVIEST = 30  # No weight passes this, so no softmax can underflow.
_SHARPNESS = 3  # ListNet's targets are the gains to this power, as the first places belong to the best grades.


@dataclass(frozen=True, eq=False)
class JudgedQueries:
    """Query `q` has the judgements `offsets[q]:offsets[q + 1]`."""

    texts: list[str]
    offsets: np.ndarray
    products: np.ndarray  # The hash of each product's words, which finds it again in any catalogue.
    gains: np.ndarray  # From 0 for the lowest grade to 1 for the highest.


@dataclass(frozen=True, eq=False)
class Ranker:
    weights: Mapping[str, float] = field(default_factory=DEFAULT_WEIGHTS.copy)
    judged: JudgedQueries | None = None

    def scores(self, signals: Signals) -> np.ndarray:
        """A signal that is absent, such as `meaning` without an encoder, adds nothing."""
        return np.sum([self.weights.get(name, 0.0) * values for name, values in signals.items()], axis=0, dtype=float)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        if (judged := self.judged) is None:
            return {}, {}
        arrays = {
            "ranker.queries": Vocabulary.of(text.replace("\0", " ") for text in judged.texts).data,
            "ranker.offsets": judged.offsets,
            "ranker.products": judged.products,
            "ranker.gains": judged.gains,
        }
        return {"ranker": dict(self.weights)}, arrays

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Ranker":
        """A model that was trained without a catalogue has the default weights."""
        if "ranker" not in saved.meta:
            return cls()
        weights = {str(name): float(weight) for name, weight in saved.meta["ranker"].items()}
        judged = JudgedQueries(
            texts=Vocabulary.from_bytes(saved.array("ranker.queries", np.uint8)).words,
            offsets=saved.array("ranker.offsets", np.int64),
            products=saved.array("ranker.products", np.uint64),
            gains=saved.array("ranker.gains", np.float32),
        )
        saved.require(
            len(judged.offsets) == len(judged.texts) + 1 > 1
            and judged.offsets[0] == 0
            and (np.diff(judged.offsets) >= 0).all()
            and judged.offsets[-1] == len(judged.products) == len(judged.gains)
            and np.isfinite(list(weights.values())).all(),
            "its ranker is inconsistent",
        )
        return cls(weights, judged)


@dataclass(frozen=True, eq=False)
class Example:
    """The candidates of one judged query."""

    signals: Signals
    gains: np.ndarray  # NaN where a candidate is unjudged.
    best_dcg: float  # Of the query's judgements, whether or not they are candidates.


class Lists:
    """Some examples as one table, with a row for each candidate."""

    def __init__(self, examples: Sequence[Example]) -> None:
        found = [example.signals for example in examples if len(example.gains)]
        self.signals = {name: np.concatenate([each[name] for each in found]) for name in (found[0] if found else ())}
        self.owner = np.arange(len(examples)).repeat([len(example.gains) for example in examples])
        gains = np.concatenate([example.gains for example in examples])
        self.gains, self.judged = np.nan_to_num(gains), ~np.isnan(gains)
        self._best_dcg = np.array([example.best_dcg for example in examples])

    def ndcg(self, scores: np.ndarray) -> np.ndarray:
        """Of each example, given a score for each candidate."""
        return dcg(self.owner, self.gains, -scores, len(self._best_dcg)) / self._best_dcg

    def ndcg_under(self, weights: Mapping[str, float]) -> np.ndarray:
        return self.ndcg(Ranker(weights).scores(self.signals) if self.signals else np.zeros(0))


def list_dcg(gains: np.ndarray, scores: np.ndarray) -> float:
    return float(dcg(np.zeros(len(gains), int), gains, -scores, 1)[0]) if len(gains) else 0.0


def untrained_weights(queries: Sequence[str]) -> Mapping[str, float]:
    words = np.median([len(query.split()) for query in queries])
    return TOPICAL_WEIGHTS if words >= _WORDS_OF_A_QUESTION else DEFAULT_WEIGHTS


def fit_weights(examples: Sequence[Example], untrained: Mapping[str, float]) -> Mapping[str, float]:
    lists, start = Lists(examples), untrained
    other = TOPICAL_WEIGHTS if untrained == DEFAULT_WEIGHTS else DEFAULT_WEIGHTS
    to_beat, of_other = lists.ndcg_under(start), lists.ndcg_under(other)
    if _clearly_gains(of_other - to_beat):
        start, to_beat = other, of_other
    fitted = _fit_listnet(lists, start)
    return fitted if _clearly_gains(lists.ndcg_under(fitted) - to_beat) else start


def _clearly_gains(changes: np.ndarray) -> bool:
    """Whether the mean change in nDCG is more than its standard error."""
    return len(changes) > 1 and changes.mean() > changes.std(ddof=1) / np.sqrt(len(changes))


def _fit_listnet(lists: Lists, start: Mapping[str, float]) -> Mapping[str, float]:
    """Every signal speaks for a product, so no weight is negative."""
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
        chances = odds / np.bincount(owner, odds)[owner]
        return _PULL * change @ change / 2 - targets @ np.log(chances), _PULL * change + (chances - targets) @ signals

    best = minimize(loss, initial, jac=True, method="L-BFGS-B", bounds=[(0, _HEAVIEST)] * len(names)).x
    return dict(zip(names, best.round(3).tolist(), strict=True))
