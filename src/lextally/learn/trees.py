"""Boosted regression trees: grown by LightGBM, then kept as plain arrays.

Predicting therefore needs neither LightGBM's import nor its model parser, which a damaged file can crash.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.runtime.errors import InputError
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads, spans

_STEADY = {"objective": "l2", "deterministic": True, "force_col_wise": True, "num_threads": 1, "verbosity": -1}
_TOGETHER = 16  # Rows that walk a tree side by side, so that the processor need not wait for each comparison.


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
    """The nodes of all trees in one list. A leaf is its own child, and other children come after their parent."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    value: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, settings: dict[str, Any]) -> "Trees":
        """`rows` is float32. `settings` are LightGBM's parameters."""
        if not (np.isfinite(rows).all() and np.isfinite(targets).all()):  # LightGBM would take NaN for a missing value.
            raise InputError("Training gave numbers that are not finite. Look for extreme grades or weights.")
        try:
            import lightgbm
        except OSError as error:
            remedy = "apt install libgomp1 (Linux) or brew install libomp (macOS)"
            raise InputError(f"LightGBM needs the system's OpenMP library ({error}). Run: {remedy}") from error
        parameters = _STEADY | settings
        dataset = lightgbm.Dataset(rows, targets, weight=weights, params=parameters)
        # Unless it is kept, LightGBM writes the model out and reads it back.
        return cls._parse(lightgbm.train(parameters, dataset, keep_training_booster=True).model_to_string())

    @classmethod
    def _parse(cls, text: str) -> "Trees":
        """From LightGBM's text format. Here each tree has its splits first, and then its leaves."""

        def read(name: str, dtype: Any = float) -> np.ndarray:
            """The numbers of that name, from one tree after another."""
            return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), dtype)

        splits = read("num_leaves", int) - 1
        sizes = 2 * splits + 1
        roots, tree = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
        nodes = np.arange(len(tree))
        is_split = nodes - roots[tree] < splits[tree]

        below, owner = np.column_stack([read("left_child", int), read("right_child", int)]), tree[is_split, None]
        children = np.column_stack([nodes, nodes]).astype(np.int32)
        children[is_split] = roots[owner] + np.where(below < 0, splits[owner] + ~below, below)  # ~n is leaf n.

        exact = read("threshold")
        rounded = exact.astype(np.float32)  # Rounded down, so that every float32 falls on the same side.
        feature, threshold = np.zeros(len(nodes), np.int32), np.zeros(len(nodes), np.float32)
        feature[is_split] = read("split_feature", int)
        threshold[is_split] = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)

        value = np.empty(len(nodes), np.float32)
        value[is_split], value[~is_split] = read("internal_value"), read("leaf_value")
        return cls(roots=roots.astype(np.int32), feature=feature, threshold=threshold, children=children, value=value)

    @classmethod
    def average(cls, parts: Sequence["Trees"]) -> "Trees":
        starts = np.cumsum([0, *(len(part.value) for part in parts[:-1])], dtype=np.int32)
        return cls(
            roots=np.concatenate([part.roots + start for part, start in zip(parts, starts, strict=True)]),
            feature=np.concatenate([part.feature for part in parts]),
            threshold=np.concatenate([part.threshold for part in parts]),
            children=np.concatenate([part.children + start for part, start in zip(parts, starts, strict=True)]),
            value=np.concatenate([part.value for part in parts]) / len(parts),
        )

    def predict(self, rows: np.ndarray) -> np.ndarray:
        out, arrays = np.zeros(len(rows)), (self.roots, self.feature, self.threshold, self.children, self.value)
        rows = np.ascontiguousarray(rows, np.float32)
        map_threads(lambda s: _walk(rows[s], *arrays, np.empty(_TOGETHER, np.uint32), out[s]), spans(len(rows), 200))
        return out

    @property
    def base(self) -> float:
        """The prediction before any question is asked."""
        return float(self.value[self.roots].sum(dtype=float))

    def effects(self, row: np.ndarray) -> np.ndarray:
        """How far each feature moved one row's prediction: every step down a tree is put down to the feature asked."""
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
