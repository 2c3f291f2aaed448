import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_curve

from lextally.learn.calibration import f1_threshold, fit_blend, fit_calibration, fit_sigmoid
from lextally.learn.metrics import confusion, wilson_interval
from lextally.learn.probabilities import softmax


def drawn(logits, seed=0):
    return (logits + np.random.default_rng(seed).gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_the_blend_is_the_likeliest_with_no_negative_factor(seed):
    random = np.random.default_rng(seed)
    logits = random.normal(size=(800, 4)) * 2
    scores = np.stack([logits * scale + random.normal(size=logits.shape) for scale in (1, 2, -1, 0.3, 0)])
    y = drawn(logits)

    def loss(factors):
        return -log_softmax(np.tensordot(factors, scores, 1), axis=1)[np.arange(800), y].mean()

    found = fit_blend(scores, y)
    assert found.min() >= 0
    assert loss(found) == pytest.approx(minimize(loss, np.ones(5), bounds=[(0, None)] * 5).fun, abs=1e-3)


def test_a_blend_of_one_recovers_a_known_temperature():
    logits = np.random.default_rng(1).normal(size=(20_000, 3)) * 2
    assert 1 / fit_blend(logits[None] * 7, drawn(logits))[0] == pytest.approx(7, rel=0.03)


def test_calibration_recovers_true_probabilities_and_keeps_the_order():
    logits = np.random.default_rng(1).normal(size=(20_000, 5)) * 2
    scores = (logits * 40 - 900).astype(np.float32)
    found = fit_calibration(scores, drawn(logits))(scores)
    assert np.abs(found - softmax(logits)).mean() < 0.005
    assert (np.diff(np.take_along_axis(found, scores.argsort(axis=1), 1)) >= 0).all()


def test_a_flawless_hold_out_leaves_some_doubt():
    scores = np.float32([[1, 0], [0, 1]] * 10)
    assert 0.8 < fit_calibration(scores, scores.argmax(axis=1))(scores).max() < 0.995


def test_sigmoid_equals_logistic_regression():
    random = np.random.default_rng(2)
    scores = random.normal(size=(2, 5000))
    truth = random.logistic(size=5000) < 2 * scores[0] + scores[1] - 1
    factors, offset = fit_sigmoid(scores, truth)
    oracle = LogisticRegression(C=1e6).fit(scores.T, truth)
    assert [*factors, offset] == pytest.approx([*oracle.coef_[0], *oracle.intercept_], abs=0.03)


def test_the_threshold_comes_close_to_the_best_f1():
    random = np.random.default_rng(4)
    truth = random.random(20_000) < 0.05
    scores = random.normal(size=20_000) + 2 * truth
    precision, recall, _ = precision_recall_curve(truth, scores)
    best = (2 * precision * recall / (precision + recall + 1e-12)).max()
    assert f1_score(truth, scores >= f1_threshold(scores, truth)) == pytest.approx(best, abs=0.01)


def test_metrics_equal_their_oracles():
    random = np.random.default_rng(3)
    true, said = random.integers(4, size=(2, 200))
    assert (confusion(true, said, 4) == confusion_matrix(true, said)).all()
    assert wilson_interval(17, 20) == pytest.approx(tuple(binomtest(17, 20).proportion_ci(method="wilson")), abs=1e-6)
