"""Predicting with boosted regression trees that are kept as plain arrays. boosting.py grows them.

Predicting therefore needs neither LightGBM's import nor its model parser, which a damaged file can crash.
"""

from dataclasses import dataclass, fields

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads, spans

_BATCH_ROWS = 16  # These rows walk a tree side by side, so the processor need not wait for each comparison.


@bare_kernel
def _walk(
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    value: np.ndarray,
    nodes: np.ndarray,
    out: np.ndarray,
) -> None:
    for start in range(0, len(rows), len(nodes)):
        count = min(len(nodes), len(rows) - start)
        for root in roots:
            for i in range(count):
                nodes[i] = root
            moved = 1
            while moved:
                moved = 0
                for i in range(count):
                    node = nodes[i]
                    right = rows[np.uint64(start + i), np.uint32(feature[node])] > threshold[node]
                    nodes[i] = children[node, np.uint32(right)]
                    moved |= nodes[i] != node
            for i in range(count):
                out[start + i] += value[nodes[i]]


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all trees are in one list. A leaf is its own child, and other children come after their parent."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    value: np.ndarray

    def predict(self, rows: np.ndarray) -> np.ndarray:
        out, arrays = np.zeros(len(rows)), (self.roots, self.feature, self.threshold, self.children, self.value)
        rows = np.ascontiguousarray(rows, np.float32)
        map_threads(lambda s: _walk(rows[s], *arrays, np.empty(_BATCH_ROWS, np.uint32), out[s]), spans(len(rows), 200))
        return out

    @property
    def base(self) -> float:
        """Return the prediction before any feature is tested."""
        return float(self.value[self.roots].sum(dtype=float))

    def effects(self, row: np.ndarray) -> np.ndarray:
        """Tell how far each feature moved one row's prediction. Each step is credited to the feature tested."""
        effects, nodes = np.zeros(len(row)), self.roots
        while len(nodes):
            asked = self.feature[nodes]
            below = self.children[nodes, (row[asked] > self.threshold[nodes]).astype(int)]
            effects += np.bincount(asked, self.value[below] - self.value[nodes], len(row))
            nodes = below[below != nodes]
        return effects

    def to_saved(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_saved(cls, saved: SavedModel, name: str, width: int) -> "Trees":
        roots, feature = (saved.array(f"{name}.{part}", np.int32) for part in ("roots", "feature"))
        threshold, value = (saved.array(f"{name}.{part}", np.float32) for part in ("threshold", "value"))
        children, size = saved.array(f"{name}.children", np.int32, 2), len(value)
        saved.require(
            len(feature) == len(threshold) == size
            and children.shape == (size, 2)
            and ((roots >= 0) & (roots < size)).all()
            and ((feature >= 0) & (feature < width)).all()
            and ((children >= np.arange(size)[:, None]) & (children < size)).all()
            and np.isfinite(value).all(),
            "its trees are inconsistent",
        )
        return cls(roots, feature, threshold, children, value)
