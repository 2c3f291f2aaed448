"""The scale of grades: whole numbers, fractions or ordered names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lextally.learn.ranking import midpoints
from lextally.runtime.errors import InputError

_MAX_WHOLE, _MAX_FRACTIONS = 11, 7  # A scale with more different grades than these is continuous.


@dataclass(frozen=True)
class Scale:
    """Kappa and the confusion matrix count in `steps`. On a continuous scale, a prediction may fall between them."""

    steps: tuple[float, ...]
    low: float
    high: float
    continuous: bool = False
    words: tuple[str, ...] | None = None  # The steps have these names, if they are not numbers.
    max_bands: int = 5  # The neighbours' grades are summarised in this many bands, at most.

    @classmethod
    def of(cls, grades: np.ndarray, names: tuple[str, ...] | None) -> "Scale":
        values = np.unique(grades)
        if len(values) < 2:
            raise InputError("All the grades are equal, so there is nothing to learn and kappa is undefined.")
        low, high = float(values[0]), float(values[-1])
        if names:
            return cls(tuple(np.arange(1.0, len(names) + 1).tolist()), low=1.0, high=float(len(names)), words=names)
        if len(values) <= (_MAX_FRACTIONS if (values % 1).any() else _MAX_WHOLE):
            return cls(tuple(values.tolist()), low, high)
        whole = 2 <= round(high) - round(low) < _MAX_WHOLE
        steps = np.arange(round(low), round(high) + 1.0) if whole else np.linspace(low, high, 5)
        return cls(tuple(steps.tolist()), low, high, continuous=True)

    @cached_property
    def levels(self) -> np.ndarray:
        return np.array(self.steps)

    @cached_property
    def names(self) -> list[str]:
        return list(self.words or (f"{step:g}" for step in self.steps))

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """Return the number of the step that is nearest to each value."""
        return np.searchsorted(midpoints(self.levels), values, "right")

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """Rescale scores to run from 0 for the lowest grade to 1 for the highest."""
        return (scores - self.low) / (self.high - self.low)

    def on_steps(self, grades: np.ndarray) -> np.ndarray:
        """Return grades as kappa counts them. A step written with fewer digits, like 2.33 for 2.333, is that step."""
        steps = self.levels[self.nearest(grades)]
        if self.continuous:
            return steps
        return np.where(np.abs(grades - steps) < np.diff(self.levels).min() / 50, steps, grades)

    def predictions(self, scores: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return grades as the training file wrote them."""
        if self.continuous:
            return scores.round(3 - int(np.log10(self.high - self.low)))  # This keeps a thousandth of the scale.
        return self._written[steps]

    @cached_property
    def _written(self) -> np.ndarray:
        if self.words is None:
            return self.levels if (self.levels % 1).any() else self.levels.astype(int)
        # Names may be numbers in another order, as in 3,2,1.
        are_numbers = all(word.isdecimal() and str(int(word)) == word for word in self.words)
        return np.array([int(word) for word in self.words] if are_numbers else self.words)

    @cached_property
    def _band_of_step(self) -> np.ndarray:
        return np.arange(len(self.steps)) * min(len(self.steps), self.max_bands) // len(self.steps)

    def bands(self, grades: np.ndarray) -> np.ndarray:
        """Return each grade's band. A long scale's steps are grouped into bands, so that each has enough rows."""
        return self._band_of_step[self.nearest(grades)]

    @cached_property
    def band_names(self) -> list[str]:
        groups = [np.flatnonzero(self._band_of_step == band) for band in np.unique(self._band_of_step)]
        return [" to ".join(dict.fromkeys([self.names[group[0]], self.names[group[-1]]])) for group in groups]

    @classmethod
    def from_meta(cls, meta: dict[str, Any]) -> "Scale":
        steps = tuple(map(float, meta["steps"]))
        scale = cls(
            steps=steps,
            low=float(meta["low"]),
            high=float(meta["high"]),
            continuous=bool(meta["continuous"]),
            words=tuple(map(str, meta["words"])) if meta["words"] else None,
            max_bands=int(meta.get("max_bands", 5)),
        )
        in_order = (np.diff(steps) > 0).all() and scale.low < scale.high
        if not (in_order and len(steps) == len(scale.names) > 1 and scale.max_bands > 1):
            raise ValueError("its grades are out of order")
        return scale
