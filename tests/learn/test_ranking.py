import math
from itertools import combinations

import lightgbm
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import cohen_kappa_score, dcg_score

import lextally as lt
from lextally.learn.boosting import average_trees, fit_trees
from lextally.learn.coefficients import linear_scores
from lextally.learn.matrix import Matrix
from lextally.learn.ranking import dcg, fit_thresholds, kappa, midpoints
from lextally.learn.ridge import fit_ridge


def test_an_absent_grade_is_not_collapsed():
    assert lt.quadratic_kappa([1, 2, 4, 4], [2, 1, 4, 2]) == pytest.approx(0.52)


@pytest.mark.parametrize("seed", range(5))
def test_kappa_equals_scikit_learns(seed):
    true, predicted = np.random.default_rng(seed).integers(6, size=(2, 12))
    expected = cohen_kappa_score(true, predicted, labels=range(6), weights="quadratic")
    assert lt.quadratic_kappa(true, predicted) == pytest.approx(expected)


def test_equal_grades_have_no_kappa_and_it_is_said(caplog):
    assert math.isnan(lt.quadratic_kappa([0.1] * 3, [0.1] * 3))
    assert "undefined" in caplog.text
    assert lt.quadratic_kappa([1, 1], [2, 2]) == 0


@pytest.mark.parametrize(("true", "predicted"), [([1, 2], [1]), ([], []), (["good"], ["bad"]), ([1, None], [1, 2])])
def test_kappa_refuses_what_is_not_two_lists_of_numbers(true, predicted):
    with pytest.raises(lt.InputError):
        lt.quadratic_kappa(true, predicted)


def test_thresholds_beat_rounding_and_match_a_full_search():
    random, levels = np.random.default_rng(0), np.arange(1.0, 5)
    scores = 1 + 3 * random.beta(4, 2, 5000)
    true = 1.0 + random.binomial(3, (scores - 1) / 3)

    def agreement(thresholds):
        return kappa(true, levels[np.searchsorted(thresholds, scores)])

    fitted = agreement(fit_thresholds(scores, true, levels))
    assert fitted > agreement(midpoints(levels)) + 0.03
    assert fitted > max(map(agreement, combinations(np.arange(2, 3.6, 0.1), 3))) - 0.005


def test_dcg_with_ties_equals_scikit_learns():
    groups, gains, scores = np.random.default_rng(0).integers(5, size=(3, 100))
    expected = [dcg_score([gains[groups == group]], [scores[groups == group]], k=10) for group in range(5)]
    assert dcg(groups, gains, -scores, 5) == pytest.approx(expected)


def test_ridge_equals_scikit_learns_on_each_weighted_subset():
    random = np.random.default_rng(0)
    rows, targets = sparse.random(200, 50, 0.1, "csr", rng=random), random.normal(3, 1, 200)
    weights = random.integers(3, size=(200, 3)).astype(float)
    scores = linear_scores(Matrix.from_scipy(rows), fit_ridge(Matrix.from_scipy(rows), targets, weights, 2, passes=60))
    for lane, weight in enumerate(weights.T):
        mean = np.average(targets, weights=weight)
        oracle = Ridge(2, fit_intercept=False).fit(rows.toarray(), targets - mean, weight)
        assert scores[:, lane] == pytest.approx(oracle.predict(rows.toarray()) + mean, abs=1e-3)


@pytest.mark.parametrize("fewest", [5, 500])
def test_trees_equal_lightgbms_and_their_effects_add_up(fewest):
    rows = np.random.default_rng(0).normal(size=(300, 4)).round(1).astype(np.float32)
    targets, weights = rows[:, 0] * rows[:, 1] + 2, np.ones(300)
    settings = {"num_iterations": 20, "min_data_in_leaf": fewest, "verbosity": -1, "num_threads": 1}
    trees = fit_trees(rows, targets, weights, settings)
    expected = lightgbm.train(settings, lightgbm.Dataset(rows, targets, weight=weights)).predict(rows)
    assert trees.predict(rows) == pytest.approx(expected, abs=1e-5)
    assert average_trees([trees, trees]).predict(rows) == pytest.approx(expected, abs=1e-5)
    assert trees.value[trees.roots].sum() + trees.effects(rows[0]).sum() == pytest.approx(expected[0], abs=1e-5)
