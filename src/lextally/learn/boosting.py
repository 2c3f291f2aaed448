"""Growing boosted regression trees with LightGBM, and converting them to the plain arrays of `Trees`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lextally.learn.trees import Trees
from lextally.runtime.errors import InputError

_DETERMINISTIC = {"objective": "l2", "deterministic": True, "force_col_wise": True, "num_threads": 1, "verbosity": -1}


def fit_trees(rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, settings: dict[str, Any]) -> Trees:
    """Fit trees to float32 rows. `settings` are LightGBM's parameters."""
    if not (np.isfinite(rows).all() and np.isfinite(targets).all()):  # LightGBM would take NaN for a missing value.
        raise InputError("Training gave numbers that are not finite. Look for extreme grades or weights.")
    try:
        import lightgbm
    except OSError as error:
        remedy = "apt install libgomp1 (Linux) or brew install libomp (macOS)"
        raise InputError(f"LightGBM needs the system's OpenMP library ({error}). Run: {remedy}") from error
    parameters = _DETERMINISTIC | settings
    dataset = lightgbm.Dataset(rows, targets, weight=weights, params=parameters)
    # Unless the booster is kept, LightGBM writes the model out and reads it back.
    return _parse(lightgbm.train(parameters, dataset, keep_training_booster=True).model_to_string())


def _parse(text: str) -> Trees:
    """Read LightGBM's text format. In the result, each tree has its splits first, and then its leaves."""

    def read(name: str, dtype: Any = float) -> np.ndarray:
        """Return the numbers that have this name, from one tree after another."""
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
    rounded = exact.astype(np.float32)  # It is rounded down below, so that every float32 falls on the same side.
    feature, threshold = np.zeros(len(nodes), np.int32), np.zeros(len(nodes), np.float32)
    feature[is_split] = read("split_feature", int)
    threshold[is_split] = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)

    value = np.empty(len(nodes), np.float32)
    value[is_split], value[~is_split] = read("internal_value"), read("leaf_value")
    return Trees(roots=roots.astype(np.int32), feature=feature, threshold=threshold, children=children, value=value)


def average_trees(parts: Sequence[Trees]) -> Trees:
    starts = np.cumsum([0, *(len(part.value) for part in parts[:-1])], dtype=np.int32)
    return Trees(
        roots=np.concatenate([part.roots + start for part, start in zip(parts, starts, strict=True)]),
        feature=np.concatenate([part.feature for part in parts]),
        threshold=np.concatenate([part.threshold for part in parts]),
        children=np.concatenate([part.children + start for part, start in zip(parts, starts, strict=True)]),
        value=np.concatenate([part.value for part in parts]) / len(parts),
    )
