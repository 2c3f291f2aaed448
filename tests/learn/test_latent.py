import numpy as np
import pytest
from scipy import sparse

from lextally.learn.latent import latent_axes
from lextally.learn.matrix import Matrix
from lextally.runtime.threads import use_threads


def test_the_axes_are_those_of_an_exact_svd():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(200, 6)) * [9, 7, 5, 4, 3, 2]) @ random.normal(size=(6, 90))
    rows += random.normal(size=rows.shape)
    axes = latent_axes(Matrix.from_dense(rows), 6)
    assert np.abs(np.linalg.svd(rows)[2][:6] @ axes) == pytest.approx(np.eye(6), abs=1e-2)


@pytest.mark.parametrize("rank", [0, 1, 3])
def test_axes_beyond_the_rank_are_zeros(rank):
    rows = sparse.csr_matrix(np.vstack([np.diag(np.arange(5) < rank)] * 2))
    lengths = np.linalg.norm(latent_axes(Matrix.from_scipy(rows), 8), axis=0)
    assert lengths == pytest.approx([1] * rank + [0] * (8 - rank), abs=1e-4)


def test_the_axes_are_the_same_on_any_threads():
    rows = Matrix.from_dense(np.random.default_rng(0).random((300, 250)))
    with use_threads(1):
        alone = latent_axes(rows, 200)
    with use_threads(3):
        assert (latent_axes(rows, 200) == alone).all()
