"""What the grades of a row's neighbours say about it. A row is never its own neighbour, nor is a copy of it.

A ridge regression on the measures gives a prior mean, and a Gaussian process for each query models what that leaves
over. A rated row gets the process's leave-one-out prediction (Rasmussen and Williams, 2006, section 5.4.2).
"""

from dataclasses import dataclass

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.relevance.model.neighbours import Similarities
from lextally.relevance.model.scale import Scale
from lextally.runtime.kernels import bare_kernel

_PRIOR_PENALTY = 300
# The covariance is a constant plus, for each view, a weight times a power of the cosine. Chosen by cross-validation.
_CONSTANT = 0.15
_WEIGHTS = {"words": 0.12, "characters": 0.18, "SVD": 0.1, "matches": 0.25, "other fields": 0.18, "embedding": 0.4}
_SQUARINGS = {"SVD": 1, "matches": 2, "embedding": 2}
# A grade weighted by similarity starts from this grade, on a scale from 0 to 1, with this weight.
_DEFAULT_GRADE, _DEFAULT_WEIGHT = 0.6, 0.1


def covariances(similarities: Similarities) -> np.ndarray:
    """How alike the errors of two rows of one query are expected to be, where the noise in a rating is 1."""
    total = np.full(similarities.values.shape[1], _CONSTANT, np.float32)
    for view, cosines in zip(similarities.views, similarities.values, strict=True):
        for _ in range(_SQUARINGS.get(view, 0)):
            cosines = cosines * cosines
        total += _WEIGHTS[view] * cosines
    return total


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
    """Similarity to the neighbours in each band of grades; -1 where there are none. One in band -1 is left out."""
    rows, count, views = len(similarities.firsts), len(scale.band_names), len(similarities.views)
    counts = np.zeros((rows, count), np.float32)
    greatest, totals = np.full((rows, count, views), -1, np.float32), np.zeros((rows, count, views), np.float32)
    runs = similarities.firsts, similarities.bounds, similarities.values
    _tally_bands(*runs, similarities.own, bands, counts, greatest, totals)
    neighbours = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    means = np.where(counts[..., None] > 0, totals / np.maximum(counts, 1)[..., None], -1)
    weights, heights = np.maximum(totals, 0), (np.arange(count) / (count - 1)).astype(np.float32)[:, None]
    weighted = (weights * heights).sum(axis=1) + _DEFAULT_GRADE * _DEFAULT_WEIGHT
    columns = [
        counts / neighbours,
        greatest.reshape(rows, count * views),
        means.reshape(rows, count * views),
        totals.sum(axis=1) / neighbours,
        weighted / (weights.sum(axis=1) + _DEFAULT_WEIGHT),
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


def _pool(own: np.ndarray, values: np.ndarray, weights: np.ndarray, neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """From training rows to neighbours: the weighted mean of the values of each one's copies, and their mean weight."""
    used = (own >= 0) & (weights > 0)
    own, values, weights = own[used], values[used], weights[used]
    totals, copies = np.bincount(own, weights, neighbours), np.bincount(own, minlength=neighbours)
    return np.bincount(own, values * weights, neighbours) / np.maximum(totals, 1e-300), totals / np.maximum(copies, 1)


def neighbour_bands(own: np.ndarray, grades: np.ndarray, weights: np.ndarray, count: int, scale: Scale) -> np.ndarray:
    """The band of each of `count` neighbours, or -1 for one whose rows all have weight 0."""
    means, precision = _pool(own, grades, weights, count)
    return np.where(precision > 0, scale.bands(means), -1).astype(np.int8)


@bare_kernel
def _sum_runs(
    firsts: np.ndarray, bounds: np.ndarray, covariance: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(firsts)):
        for at in range(bounds[row], bounds[row + 1]):
            out[row] += covariance[at] * coefficients[firsts[row] + at - bounds[row]]


def _solve(
    similarities: Similarities, rows: np.ndarray, errors: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each neighbour's coefficient, and its error as the others predict it. Queries of one size are solved together."""
    covariance, used = covariances(similarities), np.flatnonzero(precision > 0)
    _, starts, sizes = np.unique(similarities.firsts[rows[used]], return_index=True, return_counts=True)
    coefficients, leave_one_out = np.zeros((2, len(rows)))
    for size in np.unique(sizes):
        members = used[starts[sizes == size][:, None] + np.arange(size)]  # A row for each query.
        lines = similarities.bounds[rows[members]] - similarities.firsts[rows[members]]
        gram = covariance[lines[:, :, None] + members[:, None, :]].astype(float)
        gram[:, np.arange(size), np.arange(size)] += 1 / precision[members].clip(1e-6, 100)
        inverse = np.linalg.inv(gram)
        coefficients[members] = np.einsum("qij,qj->qi", inverse, errors[members])
        leave_one_out[members] = errors[members] - coefficients[members] / np.einsum("qii->qi", inverse)
    return coefficients, leave_one_out


def _fit_prior(standard: np.ndarray, grades: np.ndarray, weights: np.ndarray) -> np.ndarray:
    used = weights > 0
    mean, roots = np.average(grades, weights=weights), np.sqrt(weights[used])
    weighted = standard[used] * roots[:, None]
    gram = weighted.T @ weighted + _PRIOR_PENALTY * np.eye(standard.shape[1])
    return np.append(np.linalg.solve(gram, weighted.T @ ((grades[used] - mean) * roots)), mean)


def _prior_mean(standard: np.ndarray, prior: np.ndarray) -> np.ndarray:
    # Not a matrix product, whose rounding depends on the other rows of the batch.
    return (standard * prior[:-1].astype(np.float32)).sum(axis=1) + prior[-1]


@dataclass(frozen=True, eq=False)
class Posterior:
    """For each row."""

    grade: np.ndarray
    shift: np.ndarray  # The part of the grade that is owed to the neighbours.
    by_grade: np.ndarray


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    prior: np.ndarray  # A coefficient for each standardised measure, then the intercept.
    # The rest have a value for each neighbour.
    bands: np.ndarray
    coefficients: np.ndarray
    leave_one_out: np.ndarray

    @classmethod
    def fit(
        cls,
        standard: np.ndarray,
        similarities: Similarities,
        rows: np.ndarray,
        grades: np.ndarray,
        weights: np.ndarray,
        scale: Scale,
    ) -> "GaussianProcess":
        """`rows` are the training rows that became neighbours. A row of weight 0 has no say in anything."""
        prior = _fit_prior(standard, grades, weights)
        errors, precision = _pool(similarities.own, grades - _prior_mean(standard, prior), weights, len(rows))
        coefficients, leave_one_out = _solve(similarities, rows, errors, precision)
        bands = neighbour_bands(similarities.own, grades, weights, len(rows), scale)
        return cls(prior=prior, bands=bands, coefficients=coefficients, leave_one_out=leave_one_out)

    def predict(self, standard: np.ndarray, similarities: Similarities, scale: Scale) -> Posterior:
        shift, own = np.zeros(len(standard)), similarities.own
        _sum_runs(similarities.firsts, similarities.bounds, covariances(similarities), self.coefficients, shift)
        was_rated = (own >= 0) & (self.bands[own] >= 0)
        shift = np.where(was_rated, self.leave_one_out[own], shift)
        return Posterior(
            grade=(_prior_mean(standard, self.prior) + shift).astype(np.float32),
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
