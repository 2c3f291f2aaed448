"""The scale of grades: whole numbers, fractions or ordered names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lextally.io.tables.table import Table
from lextally.learn.ranking import midpoints
from lextally.runtime.errors import InputError

_MOST_WHOLE, _MOST_FRACTIONS = 11, 7  # With more different grades than these, the scale is continuous.
_MOST_BANDS = 5
_STRAY_SPANS = 2  # How many times its own length a grade must lie beyond the scale to be refused.


def refuse_strays(table: Table, grades: np.ndarray, low: float, high: float) -> None:
    """A grade far off the scale, such as 44 for 4 or a row of totals, would swamp every squared error."""
    margin = _STRAY_SPANS * (high - low)
    if len(strays := np.flatnonzero((grades < low - margin) | (grades > high + margin))):
        raise InputError(
            f"The grade on {table.place(strays[0])} is {grades[strays[0]]:g}, far outside the scale of {low:g} to "
            f"{high:g}. Correct it, or remove the row."
        )


def refuse_lone_strays(table: Table, grades: np.ndarray) -> None:
    """Before the scale is known, it is that of the grades used more than once, if nearly all rows have one."""
    values, counts = np.unique(grades, return_counts=True)
    usual = values[counts > 1]
    if len(usual) > 1 and np.count_nonzero(counts == 1) <= min(len(grades) // 20, 3):
        refuse_strays(table, grades, usual[0], usual[-1])


@dataclass(frozen=True)
class Scale:
    """Kappa and the confusion matrix count in `steps`. On a continuous scale, a prediction may fall between them."""

    steps: tuple[float, ...]
    low: float
    high: float
    continuous: bool = False
    words: tuple[str, ...] | None = None  # The steps' names, if they are not numbers.

    @classmethod
    def of(cls, grades: np.ndarray, names: tuple[str, ...] | None) -> "Scale":
        values = np.unique(grades)
        if len(values) < 2:
            raise InputError("All the grades are equal, so there is nothing to learn and kappa is undefined.")
        low, high = float(values[0]), float(values[-1])
        if names:
            return cls(tuple(np.arange(1.0, len(names) + 1).tolist()), low=1.0, high=float(len(names)), words=names)
        if len(values) <= (_MOST_FRACTIONS if (values % 1).any() else _MOST_WHOLE):
            return cls(tuple(values.tolist()), low, high)
        whole = 2 <= round(high) - round(low) < _MOST_WHOLE
        steps = np.arange(round(low), round(high) + 1.0) if whole else np.linspace(low, high, 5)
        return cls(tuple(steps.tolist()), low, high, continuous=True)

    @cached_property
    def levels(self) -> np.ndarray:
        return np.array(self.steps)

    @cached_property
    def names(self) -> list[str]:
        return list(self.words or (f"{step:g}" for step in self.steps))

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The number of the nearest step."""
        return np.searchsorted(midpoints(self.levels), values, "right")

    def on_steps(self, grades: np.ndarray) -> np.ndarray:
        """Grades as kappa counts them. A step written with other digits, like 2.33 for 2.333, is still that step."""
        steps = self.levels[self.nearest(grades)]
        if self.continuous:
            return steps
        return np.where(np.abs(grades - steps) < np.diff(self.levels).min() / 50, steps, grades)

    def predictions(self, scores: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Grades as the training file wrote them."""
        if self.continuous:
            return scores.round(3 - int(np.log10(self.high - self.low)))  # About a thousandth of the scale.
        return self._written[steps]

    @cached_property
    def _written(self) -> np.ndarray:
        if self.words is None:
            return self.levels if (self.levels % 1).any() else self.levels.astype(int)
        are_numbers = all(word.isdecimal() and str(int(word)) == word for word in self.words)  # As in 3,2,1.
        return np.array([int(word) for word in self.words] if are_numbers else self.words)

    @cached_property
    def _band_of_step(self) -> np.ndarray:
        return np.arange(len(self.steps)) * min(len(self.steps), _MOST_BANDS) // len(self.steps)

    def bands(self, grades: np.ndarray) -> np.ndarray:
        """A long scale's steps in a few groups, so that each group has rows enough."""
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
        )
        if not (len(steps) == len(scale.names) > 1 and (np.diff(steps) > 0).all() and scale.low < scale.high):
            raise ValueError("its grades are out of order")
        return scale
