"""Statistics of whole numbers that are held as a count of each value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

_BARS = 30


@dataclass(frozen=True)
class Spread:
    mean: float
    quartiles: list[float]
    top_percentiles: dict[str, float]
    least: int
    most: int


@dataclass(frozen=True)
class CountedValues:
    values: np.ndarray  # These are sorted, and may repeat.
    counts: np.ndarray

    @classmethod
    def of(cls, counts: Mapping[int, int]) -> "CountedValues":
        return cls(*np.array(sorted(counts.items()), np.int64).reshape(-1, 2).T)

    @classmethod
    def of_lengths(cls, lengths: pl.DataFrame, measure: str) -> "CountedValues":
        """Take one measure from rows of `RawCounts.lengths`."""
        chosen = lengths.filter(measure=measure).sort("length")
        return cls(chosen["length"].to_numpy(), chosen["rows"].to_numpy())

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @property
    def sum(self) -> int:
        return int(self.values @ self.counts)

    @property
    def quartiles(self) -> list[float]:
        return self.percentiles([25, 50, 75])

    def count_of(self, value: int) -> int:
        return int(self.counts[self.values == value].sum())

    def percentiles(self, ranks: Sequence[float]) -> list[float]:
        """Give percentiles as `np.percentile` does, or zeros when there are no values."""
        if not self.size:
            return [0.0] * len(ranks)
        places, ends = np.array(ranks) / 100 * (self.size - 1), np.cumsum(self.counts)
        low, high = (self.values[np.searchsorted(ends, side(places), "right")] for side in (np.floor, np.ceil))
        return (low + (high - low) * (places % 1)).round(6).tolist()

    def spread(self) -> Spread:
        least, *figures, most = self.percentiles([0, 25, 50, 75, 90, 95, 99, 99.9, 100])
        top = dict(zip(("90", "95", "99", "99.9"), figures[3:], strict=True))
        return Spread(self.sum / max(self.size, 1), figures[:3], top, round(least), round(most))

    def edges(self) -> list[int]:
        """Choose round bins for the bulk of the values. The last takes the rest, so no outlier stretches the axis."""
        low, high, tail = self.percentiles([25, 75, 99])
        reach = min(tail, high + 5 * max(high - low, high / 4, 1)) + 1
        steps = (step * 10**power for power in range(10) for step in (1, 2, 5))
        step = next(step for step in steps if step * _BARS * 1.4 >= reach)
        return list(range(0, int(reach) + 2 * step, step))

    def histogram(self, edges: Sequence[int]) -> list[int]:
        bins = np.minimum(self.values // edges[1], len(edges) - 2)
        return np.bincount(bins, self.counts, len(edges) - 1).astype(np.int64).tolist()
