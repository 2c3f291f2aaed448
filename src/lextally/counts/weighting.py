"""Which features to keep, and what a count is worth."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from lextally.learn.matrix import Matrix, row_spans
from lextally.learn.matrix import idf as idf
from lextally.runtime.errors import InputError
from lextally.runtime.kernels import bare_kernel, inline, subroutine
from lextally.runtime.threads import map_threads

RAW, BINARY, LOG, SATURATED = range(4)
NORMS = {None: 0, "l1": 1, "l2": 2}
BM25_K1, BM25_B = 1.2, 0.75
_LOGS = (1 + np.log(np.arange(256).clip(1))).astype(np.float32)


@dataclass(frozen=True)
class Limits:
    """Bounds on the rows that a feature occurs in. As in scikit-learn, an int is a count and a float is a share."""

    min_df: float = 1
    max_df: float = 1.0
    max_features: int | None = None

    def __post_init__(self) -> None:
        for name, bound in (("min_df", self.min_df), ("max_df", self.max_df)):
            if not (bound >= 0 if isinstance(bound, Integral) else isinstance(bound, Real) and 0 <= bound <= 1):
                raise InputError(f"{name} must be a whole number of rows or a share from 0 to 1, not {bound!r}.")
        if self.max_features is not None and not (isinstance(self.max_features, Integral) and self.max_features > 0):
            raise InputError(f"max_features must be a whole number above 0, not {self.max_features!r}.")

    @property
    def keeps_all(self) -> bool:
        return repr(self) == repr(Limits())  # max_df=1 is one row, but max_df=1.0 is all of them.

    def keep(self, frequency: np.ndarray, rows: int, totals: np.ndarray | None = None) -> np.ndarray:
        """Mark the features within the limits. `max_features` ranks by `totals`, and ties go alphabetically."""
        low, high = (bound if isinstance(bound, Integral) else bound * rows for bound in (self.min_df, self.max_df))
        keep = (frequency >= max(low, 1)) & (frequency <= high)
        if self.max_features is not None and keep.sum() > self.max_features:
            ranked = np.argsort(-((frequency if totals is None else totals) * keep), kind="stable")
            keep[ranked[self.max_features :]] = False
        return keep

    def emptied(self, rows: int, had_features: bool) -> InputError:
        """Make the error for an empty vocabulary, naming the setting that emptied it."""
        if not had_features:
            return InputError(
                "No text has a feature left. The texts are blank, or the cleaning (stop words, punctuation) or the "
                "n-gram range leaves nothing of them."
            )
        default = Limits()
        names = [name for name in ("min_df", "max_df") if repr(getattr(self, name)) != repr(getattr(default, name))]
        settings = " with ".join(f"{name}={getattr(self, name)}" for name in names or ["min_df"])
        return InputError(f"{settings} leaves no feature in {rows:,} rows. Lower min_df or raise max_df.")


def bm25_idf(frequency: np.ndarray, rows: int) -> np.ndarray:
    """Compute BM25's IDF in Lucene's form, which stays above zero for a word in most documents."""
    return np.log1p((rows - frequency + 0.5) / (frequency + 0.5)).astype(np.float32)


def bm25_tf(count: Any, length: Any, mean_length: Any, k1: float = BM25_K1, b: float = BM25_B) -> Any:
    """Compute BM25's worth of a word that a document of this length holds `count` times, for numbers or arrays."""
    return count * (k1 + 1) / (count + k1 * (1 - b + b * length / mean_length))


_bm25_tf = inline(bm25_tf)


@partial(subroutine, fastmath={"reassoc"})  # In float64, the order of the sum does not reach a float32 result.
def _total(values: np.ndarray, start: Any, stop: Any, squared: bool) -> float:
    total = 0.0
    for entry in range(start, stop):
        total += values[entry] * values[entry] if squared else values[entry]
    return total


@bare_kernel
def weigh_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    tf: int,
    mean_length: float,
    scale: np.ndarray,
    norm: int,
    size: float,
    out: np.ndarray,
) -> None:
    for row in range(len(indptr) - 1):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        length = 0.0
        if tf == SATURATED:
            for entry in range(start, stop):
                length += counts[entry]
        for entry in range(start, stop):
            count = counts[entry]
            if tf == LOG:
                value = _LOGS[np.uint32(count)] if count < 256 else np.float32(1 + np.log(count))
            elif tf == SATURATED:
                value = np.float32(_bm25_tf(count, length, mean_length, BM25_K1, BM25_B))
            else:
                value = np.float32(count if tf == RAW else 1)
            out[entry] = value * scale[np.uint32(indices[entry])]
        total = _total(out, start, stop, norm == 2) if norm else 0.0
        if total > 0:
            factor = np.float32(size / (np.sqrt(total) if norm == 2 else total))
            for entry in range(start, stop):
                out[entry] *= factor


def weigh(
    counts: Matrix,
    scale: np.ndarray,
    tf: int = RAW,
    norm: str | None = None,
    size: float = 1.0,
    mean_length: float = 1.0,
) -> Matrix:
    """Transform each count by `tf`, multiply it by its column's `scale`, and scale each row to `size` under `norm`.

    TF-IDF is `weigh(counts, idf(...), LOG, "l2")`, and BM25 is `weigh(counts, bm25_idf(...), SATURATED, mean_length=)`.
    """
    out = np.empty(len(counts.values), np.float32)
    rest: tuple[Any, ...] = counts.indices, counts.values, tf, float(mean_length), scale, NORMS[norm], float(size), out
    map_threads(lambda rows: weigh_rows(counts.indptr[rows.start : rows.stop + 1], *rest), row_spans(counts.indptr))
    return counts.with_values(out)
