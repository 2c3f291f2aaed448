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

    def ndcg(self, scores: np.ndarray) -> float:
        return list_dcg(np.nan_to_num(self.gains), scores) / self.best_dcg


def list_dcg(gains: np.ndarray, scores: np.ndarray) -> float:
    return float(dcg(np.zeros(len(gains), int), gains, -scores, 1)[0]) if len(gains) else 0.0


def untrained_weights(queries: Sequence[str]) -> Mapping[str, float]:
    words = np.median([len(query.split()) for query in queries])
    return TOPICAL_WEIGHTS if words >= _WORDS_OF_A_QUESTION else DEFAULT_WEIGHTS


def fit_weights(examples: Sequence[Example], untrained: Mapping[str, float]) -> Mapping[str, float]:
    start = _unless_beaten(untrained, TOPICAL_WEIGHTS if untrained == DEFAULT_WEIGHTS else DEFAULT_WEIGHTS, examples)
    fitted = _fit_listnet([example for example in examples if (example.gains > 0).any()], start)
    return _unless_beaten(start, fitted, examples)


def _unless_beaten(
    weights: Mapping[str, float], rival: Mapping[str, float], examples: Sequence[Example]
) -> Mapping[str, float]:
    """The rival must gain more than a standard error of nDCG."""
    ours, theirs = Ranker(weights), Ranker(rival)
    gains = np.array([e.ndcg(theirs.scores(e.signals)) - e.ndcg(ours.scores(e.signals)) for e in examples])
    return rival if len(gains) > 1 and gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)) else weights


def _fit_listnet(examples: Sequence[Example], start: Mapping[str, float]) -> Mapping[str, float]:
    """Every signal speaks for a product, so no weight is negative."""
    from scipy.optimize import minimize

    if not examples:
        return start
    # An unjudged candidate may be relevant after all, so each query counts twice: with those, and without them.
    names, lists, shares = sorted(examples[0].signals), [], []
    for example in examples:
        values = np.column_stack([example.signals[name] for name in names])
        share, judged = np.nan_to_num(example.gains) ** _SHARPNESS, ~np.isnan(example.gains)
        lists += [values, values[judged]]
        shares += [share / share.sum(), share[judged] / share.sum()]
    signals, targets = np.vstack(lists), np.concatenate(shares)
    owner = np.arange(len(lists)).repeat([len(values) for values in lists])
    initial = np.array([start.get(name, 0.0) for name in names])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, change = signals @ weights, weights - initial
        odds = np.exp(scores - scores.max())
        chances = odds / np.bincount(owner, odds)[owner]
        return _PULL * change @ change / 2 - targets @ np.log(chances), _PULL * change + (chances - targets) @ signals

    best = minimize(loss, initial, jac=True, method="L-BFGS-B", bounds=[(0, _HEAVIEST)] * len(names)).x
    return dict(zip(names, best.round(3).tolist(), strict=True))
