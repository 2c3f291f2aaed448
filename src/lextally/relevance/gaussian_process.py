"""What the grades of a row's peers say about it. A row is never its own peer, nor is a copy of it."""

from dataclasses import dataclass

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.relevance.neighbours import Similarities
from lextally.relevance.scale import Scale
from lextally.runtime.kernels import bare_kernel

_PRIOR_PENALTY = 300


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


def by_grade(similarity: Similarities, bands: np.ndarray, count: int) -> np.ndarray:
    """Likeness to the peers in each band of grades; -1 where there are none. A peer in band -1 is left out."""
    rows, views = len(similarity.firsts), len(similarity.views)
    counts = np.zeros((rows, count), np.float32)
    greatest, totals = np.full((rows, count, views), -1, np.float32), np.zeros((rows, count, views), np.float32)
    _tally_bands(
        similarity.firsts, similarity.bounds, similarity.values, similarity.own, bands, counts, greatest, totals
    )
    neighbours = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    means = np.where(counts[..., None] > 0, totals / np.maximum(counts, 1)[..., None], -1)
    coefficients = np.maximum(totals, 0)
    grades = ((coefficients * np.linspace(0, 1, count, dtype=np.float32)[:, None]).sum(axis=1) + 0.06) / (
        coefficients.sum(axis=1) + 0.1
    )
    wide = [block.reshape(rows, count * views) for block in (greatest, means)]
    return np.hstack([counts / neighbours, *wide, totals.sum(axis=1) / neighbours, grades])


def by_grade_names(views: list[str], scale: Scale) -> list[str]:
    bands = scale.band_names
    return [
        *(f"same query: share graded {band}" for band in bands),
        *(
            f"same query, graded {b}: {how} likeness of {v}"
            for how in ("greatest", "mean")
            for b in bands
            for v in views
        ),
        *(f"same query: mean likeness of {view}" for view in views),
        *(f"same query: grade weighted by likeness of {view}" for view in views),
    ]


def pool(
    similarity: Similarities, values: np.ndarray, weights: np.ndarray, neighbours: int
) -> tuple[np.ndarray, np.ndarray]:
    """From training rows to peers: the weighted mean of the values of each peer's copies, and their mean weight."""
    own = similarity.own + 1
    sums, totals, copies = (np.bincount(own, x, neighbours + 1)[1:] for x in (values * weights, weights, weights > 0))
    return sums / np.maximum(totals, 1e-300), totals / np.maximum(copies, 1)


def neighbour_bands(
    similarity: Similarities, grades: np.ndarray, weights: np.ndarray, neighbours: int, scale: Scale
) -> np.ndarray:
    means, trust = pool(similarity, grades, weights, neighbours)
    return np.where(trust > 0, scale.bands(means), -1).astype(np.int8)


@bare_kernel
def _sum_pulls(
    firsts: np.ndarray, bounds: np.ndarray, alike: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(firsts)):
        for at in range(bounds[row], bounds[row + 1]):
            out[row] += alike[at] * coefficients[firsts[row] + at - bounds[row]]


def _solve(similarity: Similarities, rows: np.ndarray, errors: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Each peer's coefficient, and its error as foretold by the others. Queries of one size are solved together."""
    used = np.flatnonzero(trust > 0)
    _, starts, sizes = np.unique(similarity.firsts[rows[used]], return_index=True, return_counts=True)
    out = np.zeros((2, len(rows)))
    for size in np.unique(sizes):
        neighbours = used[starts[sizes == size][:, None] + np.arange(size)]
        lines = similarity.bounds[rows[neighbours]] - similarity.firsts[rows[neighbours]]
        square = similarity.kernel[lines[:, :, None] + neighbours[:, None, :]].astype(float)
        square[:, np.arange(size), np.arange(size)] += 1 / trust[neighbours].clip(1e-6, 100)
        inverse = np.linalg.inv(square)
        out[0, neighbours] = np.einsum("qij,qj->qi", inverse, errors[neighbours])
        out[1, neighbours] = errors[neighbours] - out[0, neighbours] / np.einsum("qii->qi", inverse)
    return out


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A linear guess from the measures, put right by a Gaussian process over each query's peers."""

    prior: np.ndarray  # A weight for each standardised measure, then the intercept.
    bands: np.ndarray
    coefficients: np.ndarray
    leave_one_out: np.ndarray  # For a row that is itself a peer: what the process gives without it.

    @classmethod
    def fit(
        cls,
        standard: np.ndarray,
        similarity: Similarities,
        rows: np.ndarray,
        grades: np.ndarray,
        weights: np.ndarray,
        scale: Scale,
    ) -> "GaussianProcess":
        """`rows` are the training rows that became peers. A row of weight 0 has no say in anything."""
        mean, roots = np.average(grades, weights=weights), np.sqrt(weights[weights > 0])
        weighted = standard[weights > 0] * roots[:, None]
        square = weighted.T @ weighted + _PRIOR_PENALTY * np.eye(standard.shape[1])
        prior = np.append(np.linalg.solve(square, weighted.T @ ((grades[weights > 0] - mean) * roots)), mean)
        errors, trust = pool(similarity, grades - _guess(standard, prior), weights, len(rows))
        bands = neighbour_bands(similarity, grades, weights, len(rows), scale)
        return cls(prior, bands, *_solve(similarity, rows, errors, trust))

    def __call__(self, standard: np.ndarray, similarity: Similarities, scale: Scale) -> np.ndarray:
        """Columns: the grade expected, the part of it that is owed to the peers, then `by_grade`."""
        shift = np.zeros(len(standard))
        _sum_pulls(similarity.firsts, similarity.bounds, similarity.kernel, self.coefficients, shift)
        shift = np.where(
            (similarity.own >= 0) & (self.bands[similarity.own] >= 0), self.leave_one_out[similarity.own], shift
        )
        expected = np.column_stack([_guess(standard, self.prior) + shift, shift]).astype(np.float32)
        return np.hstack([expected, by_grade(similarity, self.bands, len(scale.band_names))])

    def to_saved(self) -> dict[str, np.ndarray]:
        arrays = {"prior": self.prior, "bands": self.bands, "pulls": self.coefficients, "foretold": self.leave_one_out}
        return {f"opinions.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel, measures: int, neighbours: int, scale: Scale) -> "GaussianProcess":
        prior, coefficients, leave_one_out = (
            saved.array(f"opinions.{name}", np.float64) for name in ("prior", "pulls", "foretold")
        )
        bands = saved.array("opinions.bands", np.int8)
        saved.require(
            len(prior) == measures + 1
            and len(bands) == len(coefficients) == len(leave_one_out) == neighbours
            and (bands < len(scale.band_names)).all(),
            "the grades of its rated rows are inconsistent",
        )
        return cls(prior, bands, coefficients, leave_one_out)


def _guess(standard: np.ndarray, prior: np.ndarray) -> np.ndarray:
    # Not a matrix product, whose rounding depends on the other rows of the batch.
    return (standard * prior[:-1].astype(np.float32)).sum(axis=1) + prior[-1]
