"""Latent semantic analysis: the leading singular vectors of a document-term matrix.

The method is the randomised SVD of Halko, Martinsson and Tropp (2011). scikit-learn has one too, but importing it takes
longer than indexing a catalogue. Here every decomposition is of a small square matrix, and the rest is products.
"""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lextally.learn.matrix import Matrix
from lextally.runtime.threads import map_threads, spans

_OVERSAMPLING = 8
_COLUMNS_FOR_A_THREAD = 64
_NEGLIGIBLE = 1e-6  # A squared singular value below this share of the greatest is rounding error.


def latent_axes(rows: Matrix, size: int, iterations: int = 1) -> np.ndarray:
    """Compute the right singular vectors as a float32 table of `rows.width` by `size`, the leading one first.

    A row's place in the latent space is the row times this table. Axes beyond the matrix's rank are zeros.
    """
    axes, matrix = np.zeros((rows.width, size), np.float32), rows.to_scipy()
    if not rows.values.any():
        return axes
    basis = np.random.default_rng(0).random((rows.width, size + _OVERSAMPLING), np.float32) - np.float32(0.5)
    with threadpool_limits(1, "blas"):  # Its sums would depend on the number of threads.
        for _ in range(iterations + 1):
            basis = _times(matrix.T, _left_singular_vectors(_times(matrix, basis)))
        found = _left_singular_vectors(basis)[:, :size]
    axes[:, : found.shape[1]] = found
    return axes


def _times(sparse: Any, dense: np.ndarray) -> np.ndarray:
    """Multiply on threads. SciPy uses one core, so each thread takes some of the columns."""
    parts = map_threads(lambda columns: sparse @ dense[:, columns], spans(dense.shape[1], _COLUMNS_FOR_A_THREAD))
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _left_singular_vectors(tall: np.ndarray) -> np.ndarray:
    """Find an orthonormal basis of the columns, from the eigenvectors of their Gram matrix."""
    squares, directions = np.linalg.eigh((tall.T @ tall).astype(float))
    kept = np.flatnonzero(squares > squares[-1] * _NEGLIGIBLE)[::-1]
    return tall @ (directions[:, kept] / np.sqrt(squares[kept])).astype(np.float32)
