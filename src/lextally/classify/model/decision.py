"""From a classifier's scores to its answers."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from lextally.classify.model.familiarity import VERY_UNFAMILIAR
from lextally.io.modelfile import SavedModel
from lextally.learn.metrics import top_k
from lextally.learn.probabilities import Calibration, CrowdCalibration, sigmoid
from lextally.runtime.errors import InputError, option

_DOMINANT_SHARE = 0.9
_BALANCED_SHARE = 0.6  # If neither of two classes has a larger share, neither is rare.
_SCALE_POINTS = range(3, 12)  # More numbered classes than 0 to 10 are codes, and not a scale.
_POINT = re.compile(r"([-+]?\d+(?:\.\d+)?)( stars?)?", re.IGNORECASE)


def has_dominant_class(priors: np.ndarray) -> bool:
    return bool(priors.max() >= _DOMINANT_SHARE - 1e-9)


def positive_class(classes: list[str], priors: np.ndarray, named: str | None) -> int:
    """Pick one of two classes: the `named` one, else the rare one, else the later, as in 0 and 1, or no and yes."""
    if named is not None:
        return classes.index(named)
    return 0 if priors[1] > _BALANCED_SHARE else 1


def log_odds(probabilities: np.ndarray, of: int, against: int) -> np.ndarray:
    logs = np.log(probabilities[:, [of, against]].clip(min=1e-300))
    return logs[:, 0] - logs[:, 1]


def ordered_values(classes: list[str]) -> list[float] | None:
    """Return the classes as numbers if they form a scale: a few numbers in even steps, such as 1 to 5 stars."""
    if len(classes) not in _SCALE_POINTS:
        return None
    values = [float(match[1]) for name in classes if (match := _POINT.fullmatch(name))]
    if len(set(values)) < len(classes):
        return None
    steps = np.diff(sorted(values))
    return values if steps.max() <= 2 * steps.min() else None  # One point may be missing from the data.


def check_confidence(least: float) -> None:
    if not 0 <= least <= 1:
        raise InputError(f"{option('min_confidence')} is a probability from 0 to 1, not {least}.")


def class_names(chosen: np.ndarray, classes: list[str], separator: str | None) -> pl.Series:
    """Turn class numbers into names, or a mask of rows by classes into each row's names joined by the separator."""
    if separator is None:
        return pl.Series(classes, dtype=pl.String).gather(chosen)
    names = np.array(classes, object)
    return pl.Series([separator.join(names[row]) for row in chosen], dtype=pl.String)


@dataclass(frozen=True, eq=False)
class Answers:
    """`chosen` is a class number for each row, or with several labels to a row, a mask of rows by classes."""

    probabilities: np.ndarray
    chosen: np.ndarray
    unknown: np.ndarray  # This marks the rows with no known feature, which get the class priors.
    familiarity: np.ndarray | None = None  # It is measured only when it is asked for.
    very_unfamiliar: float = VERY_UNFAMILIAR

    @classmethod
    def concatenate(cls, parts: Sequence["Answers"]) -> "Answers":
        return cls(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.chosen for part in parts]),
            np.concatenate([part.unknown for part in parts]),
        )

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(self.probabilities[rows], self.chosen[rows], self.unknown[rows])

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the least likely chosen class or, if none is chosen, that the likeliest is absent."""
        if self.chosen.ndim == 1:
            return self.probabilities[np.arange(len(self.chosen)), self.chosen]
        least = np.where(self.chosen, self.probabilities, 1).min(axis=1)
        return np.where(self.chosen.any(axis=1), least, 1 - self.probabilities.max(axis=1))

    @property
    def trust(self) -> np.ndarray:
        """The figure that `min_confidence` tests, which is the confidence, or 0 for a very unfamiliar row."""
        if self.familiarity is None:
            return self.confidence
        return np.where(self.familiarity <= self.very_unfamiliar, 0, self.confidence)

    def top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's k likeliest classes, and their probabilities."""
        ranked = top_k(self.probabilities, k)
        return ranked, np.take_along_axis(self.probabilities, ranked, 1)

    def names(self, classes: list[str], separator: str | None) -> pl.Series:
        return class_names(self.chosen, classes, separator)

    def columns(
        self, classes: list[str], separator: str | None, top_k: int = 1, min_confidence: float = 0.0
    ) -> dict[str, pl.Series]:
        """Make the columns that `predict` adds."""
        columns = {
            "prediction": self.names(classes, separator).scatter(np.flatnonzero(self.trust < min_confidence), None),
            "confidence": pl.Series(self.confidence.round(4)),
        }
        if top_k > 1:
            ranked, shares = self.top(top_k)
            for rank, (column, share) in enumerate(zip(ranked.T, shares.T, strict=True), 1):
                columns[f"label_{rank}"] = pl.Series(classes).gather(column)
                columns[f"probability_{rank}"] = pl.Series(share.round(4))
        if separator is None and (values := ordered_values(classes)):
            columns["score"] = pl.Series((self.probabilities @ values).round(4))
        columns["no_known_words"] = pl.Series(self.unknown)
        if self.familiarity is not None:
            columns["familiarity"] = pl.Series(self.familiarity.round(4))
        return columns


@dataclass(frozen=True, eq=False)
class Decision:
    """The rule that turns scores into probabilities and answers.

    With `thresholds`, the scores are log-odds, and a row gets every label whose probability reaches its threshold.
    Otherwise a row gets one class: the likeliest or, with `class_thresholds`, the one that is likeliest in proportion
    to its threshold. A model file stores the latter as "cuts".
    """

    calibration: Calibration | CrowdCalibration = field(default_factory=Calibration)
    thresholds: np.ndarray | None = None
    class_thresholds: np.ndarray | None = None

    @property
    def multi_label(self) -> bool:
        return self.thresholds is not None

    @property
    def takes_likeliest(self) -> bool:
        """True if the answer is always the one class with the highest score."""
        return not self.multi_label and self.class_thresholds is None

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return sigmoid(scores.astype(np.float64)) if self.multi_label else self.calibration(scores)

    def answer(self, probabilities: np.ndarray, unknown: np.ndarray | None = None) -> Answers:
        if self.thresholds is not None:
            chosen = probabilities >= self.thresholds
        else:
            chosen = (probabilities if self.class_thresholds is None else probabilities / self.class_thresholds).argmax(
                axis=1
            )
        return Answers(probabilities, chosen, np.zeros(len(chosen), bool) if unknown is None else unknown)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"thresholds": self.thresholds, "cuts": self.class_thresholds}
        return {"calibration": asdict(self.calibration)}, {name: a for name, a in arrays.items() if a is not None}

    @classmethod
    def from_saved(cls, saved: SavedModel, classes: int, multi_label: bool) -> "Decision":
        thresholds = saved.array("thresholds", np.float64) if multi_label else None
        saved.require(thresholds is None or len(thresholds) == classes, "its weights and classes differ")
        by_class = saved.array("cuts", np.float64) if "cuts" in saved.arrays else None
        usable = by_class is None or (len(by_class) == classes and (by_class > 0).all())
        saved.require(usable, "its thresholds and classes differ")
        return cls(_saved_calibration(saved), thresholds, by_class)


def _saved_calibration(saved: SavedModel) -> Calibration | CrowdCalibration:
    meta = saved.meta["calibration"]
    if "crowd_factors" in meta:
        saved.require(len(meta["crowd_factors"]) == 4 and min(meta["crowd_factors"]) >= 0, "a figure is out of range")
        return CrowdCalibration(tuple(map(float, meta["crowd_factors"])))
    saved.require(len(meta["factors"]) == 4 and meta["knee"] > 0, "a figure is out of range")
    return Calibration(tuple(map(float, meta["factors"])), float(meta["knee"]))
