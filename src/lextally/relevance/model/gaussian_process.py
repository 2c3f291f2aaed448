"""Predicting a row's grade from its neighbours' grades. A row is never its own neighbour, nor is its copy.

A ridge regression on the measures gives a prior mean, and a Gaussian process for each query models what that leaves
over. A rated row gets the process's leave-one-out prediction (Rasmussen and Williams, 2006, section 5.4.2).
"""

from dataclasses import dataclass

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.relevance.model.neighbours import Similarities
from lextally.relevance.model.scale import Scale
from lextally.runtime.kernels import bare_kernel


@bare_kernel
def _tally_bands(
    firsts: np.ndarray,
    bounds: np.ndarray,
    values: np.ndarray,
    own: np.ndarray,
    bands: np.ndarray,
    counts: np.ndarray,
    greatest: np.ndarray,
    totals: np.ndarray,
) -> None:
    for row in range(len(firsts)):
        for at in range(bounds[row], bounds[row + 1]):
            neighbour = firsts[row] + at - bounds[row]
            band = bands[neighbour]
            if band >= 0 and neighbour != own[row]:
                counts[row, band] += 1
                for view in range(len(values)):
                    greatest[row, band, view] = max(greatest[row, band, view], values[view, at])
                    totals[row, band, view] += values[view, at]


def by_grade(similarities: Similarities, bands: np.ndarray, scale: Scale) -> np.ndarray:
    """Summarise each row's similarity to its neighbours in each band of grades.

    A band without neighbours gives -1, and a neighbour in band -1 is left out. `by_grade_names` names the columns.
    """
    rows, count, views = len(similarities.firsts), len(scale.band_names), len(similarities.views)
    counts = np.zeros((rows, count), np.float32)
    greatest, totals = np.full((rows, count, views), -1, np.float32), np.zeros((rows, count, views), np.float32)
    runs = similarities.firsts, similarities.bounds, similarities.values
    _tally_bands(*runs, similarities.own, bands, counts, greatest, totals)
    neighbours = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    means = np.where(counts[..., None] > 0, totals / np.maximum(counts, 1)[..., None], -1)
    weights, heights = np.maximum(totals, 0), (np.arange(count) / (count - 1)).astype(np.float32)[:, None]
    smoothing = similarities.constants.smoothing_weight
    weighted = (weights * heights).sum(axis=1) + similarities.constants.smoothing_grade * smoothing
    columns = [
        counts / neighbours,
        greatest.reshape(rows, count * views),
        means.reshape(rows, count * views),
        totals.sum(axis=1) / neighbours,
        weighted / (weights.sum(axis=1) + smoothing),
    ]
    return np.concatenate(columns, axis=1)


def by_grade_names(views: list[str], scale: Scale) -> list[str]:
    bands = scale.band_names
    return [
        *(f"same query: share graded {band}" for band in bands),
        *(f"same query, graded {band}: greatest likeness of {view}" for band in bands for view in views),
        *(f"same query, graded {band}: mean likeness of {view}" for band in bands for view in views),
        *(f"same query: mean likeness of {view}" for view in views),
        *(f"same query: grade weighted by likeness of {view}" for view in views),
    ]


@bare_kernel
def _sum_runs(
    firsts: np.ndarray, bounds: np.ndarray, covariance: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(firsts)):
        for at in range(bounds[row], bounds[row + 1]):
            out[row] += covariance[at] * coefficients[firsts[row] + at - bounds[row]]


def prior_mean(standard: np.ndarray, prior: np.ndarray) -> np.ndarray:
    # A matrix product would round differently, depending on the other rows of the batch.
    return (standard * prior[:-1].astype(np.float32)).sum(axis=1) + prior[-1]


@dataclass(frozen=True, eq=False)
class Posterior:
    """The process gives these values for each row."""

    grade: np.ndarray
    shift: np.ndarray  # The neighbours account for this part of the grade.
    by_grade: np.ndarray


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    prior: np.ndarray  # This has a coefficient for each standardised measure, and then the intercept.
    # The other arrays have a value for each neighbour.
    bands: np.ndarray
    coefficients: np.ndarray
    leave_one_out: np.ndarray

    def predict(self, standard: np.ndarray, similarities: Similarities, scale: Scale) -> Posterior:
        shift, own = np.zeros(len(standard)), similarities.own
        _sum_runs(similarities.firsts, similarities.bounds, similarities.covariance, self.coefficients, shift)
        was_rated = (own >= 0) & (self.bands[own] >= 0)
        shift = np.where(was_rated, self.leave_one_out[own], shift)
        return Posterior(
            grade=(prior_mean(standard, self.prior) + shift).astype(np.float32),
            shift=shift.astype(np.float32),
            by_grade=by_grade(similarities, self.bands, scale),
        )

    def to_saved(self) -> dict[str, np.ndarray]:
        arrays = {"prior": self.prior, "bands": self.bands, "pulls": self.coefficients, "foretold": self.leave_one_out}
        return {f"opinions.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel, measures: int, neighbours: int, scale: Scale) -> "GaussianProcess":
        process = cls(
            prior=saved.array("opinions.prior", np.float64),
            bands=saved.array("opinions.bands", np.int8),
            coefficients=saved.array("opinions.pulls", np.float64),
            leave_one_out=saved.array("opinions.foretold", np.float64),
        )
        saved.require(
            len(process.prior) == measures + 1
            and len(process.bands) == len(process.coefficients) == len(process.leave_one_out) == neighbours
            and (process.bands < len(scale.band_names)).all(),
            "the grades of its rated rows are inconsistent",
        )
        return process
