"""Fitting a classifier into a file size, by quantising its coefficients and dropping the features left with none.

One coarseness sets every feature's step: the less an error in a feature moves the scores, the larger its step.
"""

from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.model.classifier import TextClassifier
from lextally.classify.training.blending import Blend
from lextally.classify.training.fitting import Fit, blended_coefficients, in_row_order
from lextally.classify.training.matrix import Fold
from lextally.io.modelfile import saved_size
from lextally.learn.coefficients import (
    Coefficients,
    class_scores,
    intercepts_of,
    take_features,
    with_intercepts,
    without_intercepts,
)
from lextally.learn.matrix import Matrix
from lextally.runtime.errors import InputError, option
from lextally.runtime.sizes import format_size

_ROOM_FOR_SCORES = 1800  # These bytes are kept free for the score and the calibration, which come after shrinking.
_ROOM_FOR_A_THRESHOLD = 8
_DEAD_ZONE = 0.2  # Rounding leans towards 0 by this much of a step, as zeros are what deflates best.
_BISECTIONS = 8


@dataclass(frozen=True, eq=False)
class Quantised:
    coefficients: Coefficients
    steps: np.ndarray
    keeps: list[np.ndarray]  # Each block has a mask of the features that still have a coefficient.


class Quantiser:
    """A quantiser rounds each feature's coefficients by how much an error in them would move the scores."""

    def __init__(self, fold: Fold, coefficients: Coefficients) -> None:
        rows = fold.rows("all")
        mean_squares = rows.with_values(np.square(rows.values)).column_totals() / len(rows)
        if isinstance(coefficients, Matrix):
            self._largest = abs(coefficients.to_scipy()).max(axis=1).toarray()[:-1, 0]
        else:
            if not fold.matrix.labels.multi_label:  # Only differences between classes count: the median makes most 0.
                coefficients = coefficients - np.median(coefficients, axis=1, keepdims=True)
            self._largest = np.abs(coefficients[:-1]).max(axis=1)
        self._fold, self._coefficients = fold, coefficients
        self._effect = np.sqrt(mean_squares + 1e-30).astype(np.float32)
        self.coarsest = float((self._largest * self._effect).max())

    def at(self, coarseness: float) -> Quantised:
        wanted = np.maximum(coarseness / self._effect, self._largest / 127)
        steps = np.exp2(np.ceil(np.log2(wanted.clip(1e-30, 1e30)))).astype(np.float32)
        keep = self._largest * self._effect >= coarseness  # A feature's name costs more than its coefficients.
        keeps = [known & keep[place] for known, place in zip(self._fold.known, self._fold.matrix.places, strict=False)]
        return Quantised(_quantised(self._coefficients, steps, keep), steps, keeps)


def _quantised(coefficients: Coefficients, steps: np.ndarray, keep: np.ndarray) -> Coefficients:
    """Round to whole multiples of each feature's step, or to 0 for a feature that is not kept."""
    if isinstance(coefficients, Matrix):
        weights = without_intercepts(coefficients)
        features = weights.entry_rows()
        weights = weights.with_values(_rounded(weights.values, steps[features]))
        weights = weights.keep_entries(keep[features] & (weights.values != 0))
        return with_intercepts(weights, intercepts_of(coefficients))
    quantised = np.zeros_like(coefficients)
    # Adding turns -0.0 into the 0.0 of a loaded file.
    quantised[:-1][keep] += _rounded(coefficients[:-1][keep], steps[keep, None])
    quantised[-1] += coefficients[-1]
    return quantised


def _rounded(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    exact = values / steps
    return np.trunc(exact + np.copysign(np.float32(0.5 - _DEAD_ZONE), exact)) * steps


def keep_features(model: TextClassifier, keeps: list[np.ndarray]) -> TextClassifier:
    """Keep only the features where each block's mask is true."""
    if all(keep.all() for keep in keeps):
        return model
    rows = np.concatenate([*keeps, np.ones(len(model.coefficients) - model.starts[-1], bool)])
    return replace(
        model,
        blocks=[block.keep(keep) for block, keep in zip(model.blocks, keeps, strict=True)],
        coefficients=take_features(model.coefficients, rows),
        steps=None if model.steps is None else model.steps[rows[:-1]],
    )


def shrink(whole: TextClassifier, fit: Fit, size: int | None) -> tuple[TextClassifier, Fit]:
    """Reduce a model with every counted feature to the one to save. Return it, and the fit with its held-out scores."""
    model = keep_features(whole, [scale > 0 for scale in fit.final.scales])
    if size is None or _size_of(model) <= size:
        return model, fit
    model, coarseness = _most_exact(whole, Quantiser(fit.final, fit.coefficients), size)
    if not fit.folds:
        return model, fit
    # Shrinking changes the scores, so each fold's model is shrunk alike, then scored and calibrated afresh.
    (scores,) = in_row_order([_shrunk_scores(fit, fold, coarseness)[None] for fold in fit.folds], fit.folds)
    held = replace(fit.held, errors=((scores - fit.blend.scores(fit.held)) / fit.blend.gains).astype(np.float32))
    blend = Blend.fit(held)
    return replace(model, decision=blend.decision), replace(fit, held=held, blend=blend)


def _size_of(model: TextClassifier) -> int:
    return saved_size(model.kind, *model.to_saved()) + _ROOM_FOR_SCORES + _ROOM_FOR_A_THRESHOLD * len(model.classes)


def _shrunk_scores(fit: Fit, fold: Fold, coarseness: float) -> np.ndarray:
    quantised = Quantiser(fold, blended_coefficients(fit.learners, fold, fit.blend)).at(coarseness)
    return class_scores(fold.held_rows("all", quantised.keeps), quantised.coefficients)


def _most_exact(model: TextClassifier, quantiser: Quantiser, size: int) -> tuple[TextClassifier, float]:
    """Find the most exact version of the model that fits, and its coarseness."""
    model = replace(
        model,
        fingerprints=model.fingerprints.lowest(size // 160),  # They may fill a twentieth of the file.
        blocks=[replace(block, scale=np.round(np.asarray(block.scale) * 8) / 8) for block in model.blocks],
    )

    def attempt(coarseness: float) -> TextClassifier:
        quantised = quantiser.at(coarseness)
        return keep_features(
            replace(model, coefficients=quantised.coefficients, steps=quantised.steps), quantised.keeps
        )

    fits, fails = quantiser.coarsest / 4, quantiser.coarsest / 2**18
    best = attempt(fits)
    if (least := _size_of(best)) > size:
        raise InputError(f"This classifier needs at least {format_size(least)}. Raise {option('max_size')}.")
    for _ in range(_BISECTIONS):
        middle = (fits * fails) ** 0.5
        if _size_of(candidate := attempt(middle)) <= size:
            fits, best = middle, candidate
        else:
            fails = middle
    return best, fits
