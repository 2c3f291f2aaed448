"""The ranker orders candidates by a weighted sum of their signals, which search/retrieval.py describes.

It also keeps the judgements of the queries that it learned from, because some signals come from those.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.relevance.model.constants import DEFAULT_WEIGHTS
from lextally.relevance.model.segments import are_offsets
from lextally.text.vocabulary import Vocabulary

Signals = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class JudgedQueries:
    """Query `q` has the judgements `offsets[q]:offsets[q + 1]`."""

    texts: list[str]
    offsets: np.ndarray
    products: np.ndarray  # A product is known by the hash of its words, which finds it again in any catalogue.
    gains: np.ndarray  # These run from 0 for the lowest grade to 1 for the highest.
    ids: list[str] | None = None  # A product's id, if it is not empty, finds it again although its words change.


@dataclass(frozen=True, eq=False)
class SearchRanker:
    weights: Mapping[str, float] = field(default_factory=DEFAULT_WEIGHTS.copy)
    judged: JudgedQueries | None = None

    def scores(self, signals: Signals) -> np.ndarray:
        """A signal that is absent, such as `meaning` without an encoder, adds nothing."""
        return np.sum([self.weights.get(name, 0.0) * values for name, values in signals.items()], axis=0, dtype=float)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        if (judged := self.judged) is None:
            return {"ranker": dict(self.weights)}, {}
        arrays = {
            "ranker.queries": Vocabulary.of(text.replace("\0", " ") for text in judged.texts).data,
            "ranker.offsets": judged.offsets,
            "ranker.products": judged.products,
            "ranker.gains": judged.gains,
        }
        if judged.ids:
            arrays["ranker.ids"] = Vocabulary.of(judged.ids).data
        return {"ranker": dict(self.weights)}, arrays

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "SearchRanker":
        """Load the ranker. Earlier formats store none for a model that was trained without a catalogue."""
        weights = {str(name): float(weight) for name, weight in saved.meta.get("ranker", DEFAULT_WEIGHTS).items()}
        saved.require(np.isfinite(list(weights.values())).all(), "its ranker is inconsistent")
        if not saved.has("ranker.queries"):
            return cls(weights)
        texts = Vocabulary.from_bytes(saved.array("ranker.queries", np.uint8)).words
        offsets, products = saved.array("ranker.offsets", np.int64), saved.array("ranker.products", np.uint64)
        gains = saved.array("ranker.gains", np.float32)
        consistent = texts and are_offsets(offsets, len(texts), len(products)) and len(products) == len(gains)
        ids = Vocabulary.from_bytes(saved.array("ranker.ids", np.uint8)).words if saved.has("ranker.ids") else None
        saved.require(consistent and (ids is None or len(ids) == len(gains)), "its ranker is inconsistent")
        return cls(weights, JudgedQueries(texts, offsets, products, gains, ids))
