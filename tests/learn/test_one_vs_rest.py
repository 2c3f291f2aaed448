"""The sparse learners and their shortlists, against dense arithmetic and a general optimiser."""

import numpy as np
import pytest
from scipy import optimize, sparse

from lextally.learn import one_vs_rest
from lextally.learn.coefficients import class_scores
from lextally.learn.matrix import Matrix
from lextally.learn.one_vs_rest import fit_sparse_path
from lextally.learn.shortlist import best_products, shortlists


def random_rows(shape, density, seed=0):
    return sparse.random_array(shape, density=density, rng=seed, dtype=np.float32).toarray()


def packed(dense):
    return Matrix.from_scipy(sparse.csr_array(dense))


@pytest.mark.parametrize("loss", ["hinge", "sigmoid"])
def test_each_class_reaches_the_optimum_on_its_own_list(loss, monkeypatch):
    monkeypatch.setattr(one_vs_rest, "_LEAST_SHARE", 0)
    monkeypatch.setattr(one_vs_rest, "_TILE_ENTRIES", 300)
    random, rows = np.random.default_rng(0), random_rows((60, 20), 0.2)
    lists, weights = random.choice([-0.5, 0, 2], (5, 60)), random.choice([0, 0.5, 1], 60)
    lists[3] = 0
    path = fit_sparse_path(
        packed(rows), packed(lists), [weights, 3 * weights], weights=weights, loss=loss, tolerance=1e-6
    )
    found = path[1].to_dense()
    for label, factors in enumerate(lists):

        def objective(coefficients, factors=factors, intercept=found[-1, label]):
            margins = np.sign(factors) * (rows @ coefficients + intercept)
            losses = np.maximum(1 - margins, 0) ** 2 if loss == "hinge" else np.logaddexp(0, -margins)
            return coefficients @ coefficients / 2 + (3 * weights * np.abs(factors)) @ losses

        assert found[:-1, label] == pytest.approx(optimize.minimize(objective, np.zeros(20)).x, abs=2e-3)
    assert class_scores(packed(rows), path[1]) == pytest.approx(rows @ found[:-1] + found[-1], abs=1e-5)


def test_the_best_products_are_the_highest_of_the_dense_product():
    rows, index = random_rows((50, 30), 0.1), random_rows((30, 40), 0.1, seed=1)
    product = rows @ index
    wanted = np.where(product >= np.sort(product, axis=1)[:, [-5]], product, 0)
    assert best_products(packed(rows), packed(index), 5).to_dense() == pytest.approx(wanted, abs=1e-6)


def test_rows_of_no_weight_have_no_say_in_the_shortlists():
    random, rows = np.random.default_rng(0), packed(random_rows((300, 100), 0.05))
    codes, weights = random.integers(60, size=300), random.integers(2, size=300).astype(float)
    lists = shortlists(rows, packed(np.eye(60)[codes]), weights).to_dense()
    assert np.array_equal(lists.T > 0, np.eye(60)[codes] * weights[:, None] > 0)
    assert not lists[:, weights == 0].any()
    relabelled = packed(np.eye(60)[np.where(weights > 0, codes, 0)])
    assert np.array_equal(shortlists(rows, relabelled, weights).to_dense(), lists)
