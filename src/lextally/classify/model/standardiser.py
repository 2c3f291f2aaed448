"""Standardising a classifier's vectors, which may join several layers of an encoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lextally.io.modelfile import SavedModel

_VARIANCE_FLOOR = 0.01  # This share of the mean variance is added to each, since some dimensions are all but constant.
_PRIOR_ROWS = 10  # The variances of a few rows are noisy, so they are drawn together as if by this many more rows.


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Each dimension gets mean 0 and equal variance. The layers share a row's mean squared length of 1 evenly."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, layers: Sequence[np.ndarray]) -> "Standardiser":
        centres, scales = [], []
        for layer in layers:
            rows = layer[layer.any(axis=1)]
            if len(rows) < 2 or (variances := rows.var(axis=0, dtype=float)).sum() < 1e-9:
                rows, variances = np.zeros_like(layer[:1]), np.full(layer.shape[1], 1 / layer.shape[1])
            precisions = 1 / (variances + (_VARIANCE_FLOOR + _PRIOR_ROWS / len(rows)) * variances.mean())
            centres.append(rows.mean(axis=0, dtype=float))
            scales.append(np.sqrt(precisions / (len(layers) * np.sum(precisions * variances))))
        return cls(np.concatenate(centres, dtype=np.float32), np.concatenate(scales, dtype=np.float32))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """A row of zeros had nothing to embed, and stays as it is."""
        return (vectors - self.centre) * self.scale * vectors.any(axis=1, keepdims=True)

    def to_saved(self) -> dict[str, np.ndarray]:
        return {"standardiser.centre": self.centre, "standardiser.scale": self.scale}

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Standardiser":
        centre, scale = (saved.array(f"standardiser.{name}", np.float32) for name in ("centre", "scale"))
        saved.require(centre.shape == scale.shape, "its standardiser is inconsistent")
        return cls(centre, scale)
