"""What the grades of a row's peers say about it. A row is never its own peer, nor is a copy of it."""

from dataclasses import dataclass

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.relevance.peers import Likeness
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
            peer = firsts[row] + at - bounds[row]
            band = bands[peer]
            if band >= 0 and peer != own[row]:
                counts[row, band] += 1
                for view in range(len(values)):
                    greatest[row, band, view] = max(greatest[row, band, view], values[view, at])
                    totals[row, band, view] += values[view, at]


def by_grade(likeness: Likeness, bands: np.ndarray, count: int) -> np.ndarray:
    """Likeness to the peers in each band of grades; -1 where there are none. A peer in band -1 is left out."""
    rows, views = len(likeness.firsts), len(likeness.views)
    counts = np.zeros((rows, count), np.float32)
    greatest, totals = np.full((rows, count, views), -1, np.float32), np.zeros((rows, count, views), np.float32)
    _tally_bands(likeness.firsts, likeness.bounds, likeness.values, likeness.own, bands, counts, greatest, totals)
    peers = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    means = np.where(counts[..., None] > 0, totals / np.maximum(counts, 1)[..., None], -1)
    pulls = np.maximum(totals, 0)
    grades = ((pulls * np.linspace(0, 1, count, dtype=np.float32)[:, None]).sum(axis=1) + 0.06) / (
        pulls.sum(axis=1) + 0.1
    )
    wide = [block.reshape(rows, count * views) for block in (greatest, means)]
    return np.hstack([counts / peers, *wide, totals.sum(axis=1) / peers, grades])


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


def pool(likeness: Likeness, values: np.ndarray, weights: np.ndarray, peers: int) -> tuple[np.ndarray, np.ndarray]:
    """From training rows to peers: the weighted mean of the values of each peer's copies, and their mean weight."""
    own = likeness.own + 1
    sums, totals, copies = (np.bincount(own, x, peers + 1)[1:] for x in (values * weights, weights, weights > 0))
    return sums / np.maximum(totals, 1e-300), totals / np.maximum(copies, 1)


def peer_bands(likeness: Likeness, grades: np.ndarray, weights: np.ndarray, peers: int, scale: Scale) -> np.ndarray:
    means, trust = pool(likeness, grades, weights, peers)
    return np.where(trust > 0, scale.bands(means), -1).astype(np.int8)


@bare_kernel
def _sum_pulls(firsts: np.ndarray, bounds: np.ndarray, alike: np.ndarray, pulls: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(firsts)):
        for at in range(bounds[row], bounds[row + 1]):
            out[row] += alike[at] * pulls[firsts[row] + at - bounds[row]]


def _solve(likeness: Likeness, rows: np.ndarray, errors: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Each peer's coefficient, and its error as foretold by the others. Queries of one size are solved together."""
    used = np.flatnonzero(trust > 0)
    _, starts, sizes = np.unique(likeness.firsts[rows[used]], return_index=True, return_counts=True)
    out = np.zeros((2, len(rows)))
    for size in np.unique(sizes):
        peers = used[starts[sizes == size][:, None] + np.arange(size)]
        lines = likeness.bounds[rows[peers]] - likeness.firsts[rows[peers]]
        square = likeness.kernel[lines[:, :, None] + peers[:, None, :]].astype(float)
        square[:, np.arange(size), np.arange(size)] += 1 / trust[peers].clip(1e-6, 100)
        inverse = np.linalg.inv(square)
        out[0, peers] = np.einsum("qij,qj->qi", inverse, errors[peers])
        out[1, peers] = errors[peers] - out[0, peers] / np.einsum("qii->qi", inverse)
    return out


@dataclass(frozen=True, eq=False)
class Opinions:
    """A linear guess from the measures, put right by a Gaussian process over each query's peers."""

    prior: np.ndarray  # A weight for each standardised measure, then the intercept.
    bands: np.ndarray
    pulls: np.ndarray
    foretold: np.ndarray  # For a row that is itself a peer: what the process gives without it.

    @classmethod
    def fit(
        cls,
        standard: np.ndarray,
        likeness: Likeness,
        rows: np.ndarray,
        grades: np.ndarray,
        weights: np.ndarray,
        scale: Scale,
    ) -> "Opinions":
        """`rows` are the training rows that became peers. A row of weight 0 has no say in anything."""
        mean, roots = np.average(grades, weights=weights), np.sqrt(weights[weights > 0])
        weighted = standard[weights > 0] * roots[:, None]
        square = weighted.T @ weighted + _PRIOR_PENALTY * np.eye(standard.shape[1])
        prior = np.append(np.linalg.solve(square, weighted.T @ ((grades[weights > 0] - mean) * roots)), mean)
        errors, trust = pool(likeness, grades - _guess(standard, prior), weights, len(rows))
        bands = peer_bands(likeness, grades, weights, len(rows), scale)
        return cls(prior, bands, *_solve(likeness, rows, errors, trust))

    def __call__(self, standard: np.ndarray, likeness: Likeness, scale: Scale) -> np.ndarray:
        """Columns: the grade expected, the part of it that is owed to the peers, then `by_grade`."""
        shift = np.zeros(len(standard))
        _sum_pulls(likeness.firsts, likeness.bounds, likeness.kernel, self.pulls, shift)
        shift = np.where((likeness.own >= 0) & (self.bands[likeness.own] >= 0), self.foretold[likeness.own], shift)
        expected = np.column_stack([_guess(standard, self.prior) + shift, shift]).astype(np.float32)
        return np.hstack([expected, by_grade(likeness, self.bands, len(scale.band_names))])

    def to_saved(self) -> dict[str, np.ndarray]:
        return {f"opinions.{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_saved(cls, saved: SavedModel, measures: int, peers: int, scale: Scale) -> "Opinions":
        prior, pulls, foretold = (
            saved.array(f"opinions.{name}", np.float64) for name in ("prior", "pulls", "foretold")
        )
        bands = saved.array("opinions.bands", np.int8)
        saved.require(
            len(prior) == measures + 1
            and len(bands) == len(pulls) == len(foretold) == peers
            and (bands < len(scale.band_names)).all(),
            "the grades of its rated rows are inconsistent",
        )
        return cls(prior, bands, pulls, foretold)


def _guess(standard: np.ndarray, prior: np.ndarray) -> np.ndarray:
    # Not a matrix product, whose rounding depends on the other rows of the batch.
    return (standard * prior[:-1].astype(np.float32)).sum(axis=1) + prior[-1]
