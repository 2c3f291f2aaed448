"""The ranker: a weighted sum of a candidate's signals, and the judgements of the queries that it learned from.

The weights are fitted as in RankNet (Burges et al., 2005), by logistic regression on pairs of a better and a worse
candidate. They are drawn towards the default weights, so that a few judged queries can do little harm.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.text.vocabulary import Vocabulary

Signals = Mapping[str, np.ndarray]

# retrieval.py says what each signal is. Model files store these names.
DEFAULT_WEIGHTS = {
    "bm25": 0.0,
    "main_bm25": 0.0,
    "coverage": 1.5,
    "main_coverage": 1.0,
    "phrase": 0.5,
    "latent": 1.5,
    "feedback": 3.0,
    "latent_feedback": 0.5,
    "meaning": 3.0,
    "main_meaning": 1.0,
    "similar_queries": 1.0,
    "shared_results": 1.0,
    "grade": 4.0,
}
_PAIRS_PER_QUERY = 300
_DOUBT = 1.0  # The pull towards the default weights, in queries.
_UNJUDGED = 0.3  # An unjudged candidate may be relevant after all, so it counts for less than one judged worse.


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


def preferences(signals: Signals, gains: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For a sample of one query's pairs, the better candidate's signals less the worse one's. NaN gains are unjudged.

    As in LambdaRank, a pair is the likelier to be drawn the more its gains differ and the nearer the top it stands.
    """
    known = np.nan_to_num(gains)
    better, worse = np.nonzero(known[:, None] > known)
    if not len(better):
        return np.zeros((0, len(DEFAULT_WEIGHTS)))
    places = np.argsort(np.argsort(-Ranker().scores(signals), kind="stable"))
    discounts = 1 / np.log2(np.minimum(places[better], places[worse]) + 2)
    chances = (known[better] - known[worse]) * discounts**2 * np.where(np.isnan(gains[worse]), _UNJUDGED, 1)
    drawn = random.choice(len(better), _PAIRS_PER_QUERY, p=chances / chances.sum())
    values = np.column_stack([signals.get(name, np.zeros(len(gains))) for name in DEFAULT_WEIGHTS])
    return values[better[drawn]] - values[worse[drawn]]


def fit_weights(queries: Sequence[np.ndarray]) -> dict[str, float]:
    """The weights, from the `preferences` of each query. Every signal speaks for a product, so none is negative."""
    from scipy.optimize import minimize
    from scipy.special import expit

    pairs = np.vstack([np.zeros((0, len(DEFAULT_WEIGHTS))), *queries])
    if not len(pairs):
        return dict(DEFAULT_WEIGHTS)
    default = np.array(list(DEFAULT_WEIGHTS.values()))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins, change = pairs @ weights, weights - default
        value = np.logaddexp(0, -margins).sum() / _PAIRS_PER_QUERY + _DOUBT * change @ change / 2
        return value, _DOUBT * change - expit(-margins) @ pairs / _PAIRS_PER_QUERY

    best = minimize(loss, default, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(default)).x
    return dict(zip(DEFAULT_WEIGHTS, best.round(4).tolist(), strict=True))
