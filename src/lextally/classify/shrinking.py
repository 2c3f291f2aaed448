"""Fitting a classifier into a file size: one coarseness rounds all weights, and features left with none go."""

from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.design import Fold
from lextally.classify.model import TextClassifier
from lextally.classify.storage import to_saved
from lextally.io.modelfile import saved_size
from lextally.runtime.errors import InputError
from lextally.runtime.sizes import format_size

_ROOM_FOR_SCORES = 600  # Bytes kept free for the held-out scores, which are only known after shrinking.
_DEAD_ZONE = 0.2  # Rounding leans towards 0 by this much of a step, as zeros are what deflates best.


@dataclass(frozen=True, eq=False)
class Rounded:
    table: np.ndarray
    steps: np.ndarray
    keeps: list[np.ndarray]  # For each block, the features that still have a weight.


class Rounding:
    """A table, and how much an error in each of its rows would move the scores."""

    def __init__(self, fold: Fold, table: np.ndarray) -> None:
        rows = fold.rows("all")
        self._fold = fold
        energy = rows.with_values(np.square(rows.values)).column_totals() / len(rows)
        self._effect = np.sqrt(energy + 1e-30).astype(np.float32)
        # With one label to a row, only differences between classes count, and the median makes most of them 0.
        self._table = table if fold.design.multi_label else table - np.median(table, axis=1, keepdims=True)
        self._largest = np.abs(self._table[:-1]).max(axis=1)
        self.coarsest = float((self._largest * self._effect).max())

    def at(self, coarseness: float) -> Rounded:
        wanted = np.maximum(coarseness / self._effect, self._largest / 127)
        steps = np.exp2(np.ceil(np.log2(wanted.clip(1e-30, 1e30)))).astype(np.float32)
        keep = self._largest * self._effect >= coarseness  # A feature's name costs more than its weights.
        table = np.zeros_like(self._table)
        weights = self._table[:-1][keep] / steps[keep, None]
        table[:-1][keep] = np.trunc(weights + np.copysign(np.float32(0.5 - _DEAD_ZONE), weights)) * steps[keep, None]
        table[-1] = self._table[-1]
        bounds = np.cumsum([counts.width for counts in self._fold.design.counts])
        keeps = [known & part for known, part in zip(self._fold.known, np.split(keep, bounds), strict=False)]
        return Rounded(table + np.float32(0), steps, keeps)


def with_weights(model: TextClassifier, table: np.ndarray, keeps: list[np.ndarray]) -> TextClassifier:
    """A model whose blocks have every counted feature, cut down to those kept."""
    if all(keep.all() for keep in keeps):
        return replace(model, table=table)
    rows = np.concatenate([*keeps, np.ones(len(table) - model.starts[-1], bool)])
    blocks = [block.keep(keep) for block, keep in zip(model.blocks, keeps, strict=True)]
    return replace(
        model, blocks=blocks, table=table[rows], steps=None if model.steps is None else model.steps[rows[:-1]]
    )


def size_of(model: TextClassifier) -> int:
    return saved_size(model.kind, *to_saved(model))


def shrink(model: TextClassifier, rounding: Rounding, size: int) -> tuple[TextClassifier, float]:
    """The most exact version of the model that fits, and its coarseness."""
    count = size // 160  # Fingerprints may take a twentieth of the file.
    if len(model.fingerprints) > count:
        share = max(float(model.fingerprints[count]) / 2.0**64, 1e-12)
        model = replace(model, fingerprints=model.fingerprints[:count], fingerprint_share=share)
    blocks = [replace(block, scale=np.round(np.asarray(block.scale) * 8) / 8) for block in model.blocks]

    def attempt(coarseness: float) -> TextClassifier:
        rounded = rounding.at(coarseness)
        return with_weights(replace(model, blocks=blocks, steps=rounded.steps), rounded.table, rounded.keeps)

    fits, fails = rounding.coarsest / 4, rounding.coarsest / 2**18
    best = attempt(fits)
    if (least := size_of(best) + _ROOM_FOR_SCORES) > size:
        raise InputError(f"This classifier needs at least {format_size(least)}. Raise --max-size.")
    for _ in range(8):
        middle = (fits * fails) ** 0.5
        if size_of(candidate := attempt(middle)) + _ROOM_FOR_SCORES <= size:
            fits, best = middle, candidate
        else:
            fails = middle
    return best, fits
