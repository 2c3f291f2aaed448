"""The pool: all the texts, labelled or not, in the three forms that labels spread through."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from lextally.counts.weighting import Limits
from lextally.learn.latent import latent_axes
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix
from lextally.learn.similarity import nearest_neighbours, unit_rows

_NEIGHBOURS = 10
_SHARED_FEATURES = Limits(min_df=2, max_features=100_000)  # A feature of one text carries a label nowhere.
# Without an encoder, texts are placed by their leading singular vectors. A few axes find broad topics and many find
# fine ones, so all three sizes are joined.
_LATENT_SIZES = (32, 128, 256)
_LATENT_ROWS = 20_000  # Enough to find the axes from.


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool:
    tfidf: Matrix
    vectors: np.ndarray  # Centred, and of length 1.
    graph: sparse.csr_array  # Each row's nearest neighbours, with weights that add up to 1.

    def __len__(self) -> int:
        return len(self.vectors)

    @classmethod
    def of(cls, tfidf: Matrix, embedded: np.ndarray | None) -> "Pool":
        tfidf = tfidf.keep_columns(_SHARED_FEATURES.keep(tfidf.document_frequency(), len(tfidf)))
        with threadpool_limits(1, "blas"):  # Its sums would depend on the number of threads.
            vectors = _latent_vectors(tfidf) if embedded is None else _centred(embedded)
            return cls(tfidf=tfidf, vectors=vectors, graph=_neighbour_graph(vectors))


def _centred(vectors: np.ndarray) -> np.ndarray:
    """What all the texts have in common says nothing of their class."""
    return unit_rows(vectors - vectors.mean(axis=0))


def _latent_vectors(tfidf: Matrix) -> np.ndarray:
    sample = np.random.default_rng(0).permutation(len(tfidf))[:_LATENT_ROWS]
    size = max(_LATENT_SIZES)
    latent = linear_scores(tfidf, latent_axes(tfidf.take(sample), size), np.zeros(size, np.float32))
    return unit_rows(np.hstack([_centred(latent[:, :axes]) for axes in _LATENT_SIZES]))


def _neighbour_graph(vectors: np.ndarray) -> sparse.csr_array:
    neighbours, cosines = nearest_neighbours(vectors, _NEIGHBOURS)
    rows = np.repeat(np.arange(len(vectors)), neighbours.shape[1])
    weights = np.maximum(cosines.ravel(), 1e-3) ** 3
    graph = sparse.csr_array((weights, (rows, neighbours.ravel())), shape=(len(vectors), len(vectors)))
    graph = graph + graph.T
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(graph.sum(axis=1), 1e-12)) @ graph)
