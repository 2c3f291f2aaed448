import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from lextally.learn import similarity
from lextally.learn.similarity import nearest_neighbours, unit_rows


def clustered(rows):
    random = np.random.default_rng(0)
    return unit_rows(random.normal(size=(40, 16))[random.integers(40, size=rows)] + random.normal(0, 0.4, (rows, 16)))


@pytest.mark.parametrize(("rows", "least"), [(300, 1.0), (6000, 0.95)])
def test_neighbours_are_those_of_an_exact_search(rows, least):
    vectors = clustered(rows)
    found, cosines = nearest_neighbours(vectors, 5)
    exact = NearestNeighbors(n_neighbors=5).fit(vectors).kneighbors(return_distance=False)
    assert (exact[:, :, None] == found[:, None]).any(axis=2).mean() >= least
    assert cosines == pytest.approx((vectors[:, None] * vectors[found]).sum(axis=2), abs=1e-5)


def test_equal_rows_do_not_bring_all_pairs_together(monkeypatch):
    sizes, compare = [], similarity._nearest_among
    monkeypatch.setattr(similarity, "_nearest_among", lambda *given: sizes.append(len(given[1])) or compare(*given))
    nearest_neighbours(np.ones((6000, 4), np.float32) / 2, 5)
    assert max(sizes) <= 1000


def test_a_lone_row_has_no_neighbours():
    assert nearest_neighbours(np.ones((1, 1)), 5)[0].shape == (1, 0)
