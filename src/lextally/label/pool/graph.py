"""The graph holds all the texts, labelled or not, in the three forms that labels spread through."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from lextally.classify.model.blocks import FeatureBlock
from lextally.counts.weighting import Limits, idf
from lextally.learn.coefficients import linear_scores
from lextally.learn.latent import latent_axes
from lextally.learn.matrix import Matrix
from lextally.learn.similarity import nearest_neighbours, unit_rows

_NEIGHBOURS = 10
_ENCODED_NEIGHBOUR_SHARE, _LATENT_NEIGHBOUR_SHARE = 0.5, 0.3  # An encoder's neighbours share a class more often.
_SHARED_FEATURES = Limits(min_df=2, max_features=100_000)  # A feature of one text carries a label nowhere.
# Without an encoder, texts are placed by their leading singular vectors. A few axes find broad topics and many find
# fine ones, so all three sizes are joined.
_LATENT_SIZES = (32, 128, 256)
_LATENT_ROWS = 20_000  # This many rows are enough to find the axes.


@dataclass(frozen=True, eq=False, kw_only=True)
class PoolGraph:
    tfidf: Matrix
    vectors: np.ndarray  # These are centred, and have length 1.
    neighbours: Matrix  # Each row's weights for its nearest neighbours add up to 1.
    neighbour_share: float  # This much of a row's guess comes from its neighbours.

    def __len__(self) -> int:
        return len(self.vectors)

    @classmethod
    def of(cls, counted: Iterable[tuple[FeatureBlock, Matrix]], embedded: np.ndarray | None) -> "PoolGraph":
        """Build it from a classifier's feature blocks and their counts, and the texts' pretrained vectors, if any."""
        tfidf = Matrix.side_by_side(
            [block.weigh(counts, "tfidf", idf(counts.document_frequency(), len(counts))) for block, counts in counted]
        )
        tfidf = tfidf.keep_columns(_SHARED_FEATURES.keep(tfidf.document_frequency(), len(tfidf)))
        with threadpool_limits(1, "blas"):  # Its sums would depend on the number of threads.
            if embedded is None:
                vectors, share = _latent_vectors(tfidf), _LATENT_NEIGHBOUR_SHARE
            else:
                vectors, share = _centred(embedded), _ENCODED_NEIGHBOUR_SHARE
            return cls(tfidf=tfidf, vectors=vectors, neighbours=_neighbour_graph(vectors), neighbour_share=share)


def _centred(vectors: np.ndarray) -> np.ndarray:
    """Take out what all the texts have in common, which says nothing of their class."""
    return unit_rows(vectors - vectors.mean(axis=0))


def _latent_vectors(tfidf: Matrix) -> np.ndarray:
    sample = np.random.default_rng(0).permutation(len(tfidf))[:_LATENT_ROWS]
    size = max(_LATENT_SIZES)
    latent = linear_scores(tfidf, latent_axes(tfidf.take(sample), size), np.zeros(size, np.float32))
    return unit_rows(np.hstack([_centred(latent[:, :axes]) for axes in _LATENT_SIZES]))


def _neighbour_graph(vectors: np.ndarray) -> Matrix:
    """Join each row to its nearest neighbours, and them to it."""
    neighbours, cosines = nearest_neighbours(vectors, _NEIGHBOURS)
    rows, others = np.repeat(np.arange(len(vectors)), neighbours.shape[1]), neighbours.ravel()
    starts, ends = np.append(rows, others), np.append(others, rows)
    weights = np.tile(np.maximum(cosines.ravel(), 1e-3) ** 3, 2)
    weights = weights / np.bincount(starts, weights)[starts]
    order = np.argsort(starts, kind="stable")
    indptr = np.searchsorted(starts[order], np.arange(len(vectors) + 1))
    return Matrix(indptr, ends[order].astype(np.int32), weights[order].astype(np.float32), len(vectors))
