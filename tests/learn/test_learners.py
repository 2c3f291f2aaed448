import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, naive_bayes, svm
from sklearn.utils.estimator_checks import parametrize_with_checks

import lextally as lt


def counts(classes, rows=300, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    return sparse.csr_matrix(random.poisson(random.gamma(0.3, 1, (classes, 60))[labels])), labels


def unit_rows(classes):
    X, y = counts(classes)
    return sparse.csr_matrix(X / np.sqrt(X.multiply(X).sum(axis=1))), y


@pytest.mark.parametrize("alpha", [1.0, 0.01])
@pytest.mark.parametrize(
    ("variant", "oracle"),
    [
        ("multinomial", naive_bayes.MultinomialNB),
        ("complement", naive_bayes.ComplementNB),
        ("bernoulli", naive_bayes.BernoulliNB),
    ],
)
def test_naive_bayes_has_scikit_learns_log_probabilities(variant, oracle, alpha):
    (X, y), weights = counts(5), np.random.default_rng(1).random(300)
    ours = lt.NaiveBayes(alpha, variant=variant).fit(X, y, weights).predict_log_proba(X)
    assert np.abs(ours - oracle(alpha=alpha).fit(X, y, weights).predict_log_proba(X)).max() < 1e-6


def test_naive_bayes_matches_a_sum_worked_on_paper():
    model = lt.NaiveBayes().fit([[2, 0], [0, 1]], ["a", "b"])
    # The first word has (2 + 1) / (2 + 2) in a, and (0 + 1) / (1 + 2) in b.
    assert model.predict_proba([[1, 0]])[0] == pytest.approx([9 / 13, 4 / 13])


@pytest.mark.parametrize("variant", ["multinomial", "complement", "bernoulli"])
def test_alpha_zero_is_the_limit_of_small_alphas(variant):
    (X, y), new = counts(4, rows=12), counts(4, rows=50, seed=5)[0]
    exact, small = (lt.NaiveBayes(alpha, variant=variant).fit(X, y) for alpha in (0, 1e-60))
    assert np.isfinite(exact.predict_log_proba(new)).all()
    assert (exact.predict(new) == small.predict(new)).all()


def test_partial_fit_takes_new_classes_and_equals_one_fit():
    X, y = counts(4)
    model = lt.NaiveBayes()
    for label in (2, 0, 3, 1):
        model.partial_fit(X[y == label], y[y == label])
    assert (model.predict_log_proba(X) == lt.NaiveBayes().fit(X, y).predict_log_proba(X)).all()


@pytest.mark.parametrize("classes", [2, 5, 19])
def test_svm_reaches_liblinears_weights(classes):
    (X, y), weights = unit_rows(classes), np.random.default_rng(1).random(300) + 0.5
    ours, oracle = lt.LinearSVM(tol=1e-5).fit(X, y, weights), svm.LinearSVC(tol=1e-8).fit(X, y, weights)
    assert np.abs(ours.decision_function(X) - oracle.decision_function(X)).max() < 2e-3


@pytest.mark.parametrize("classes", [2, 5, 19])
def test_logistic_regression_reaches_scikit_learns_probabilities(classes):
    X, y = unit_rows(classes)
    oracle = linear_model.LogisticRegression(C=5, tol=1e-8, class_weight={0: 3}).fit(X, y)
    ours = lt.LogisticRegression(5, tol=1e-5, class_weight={0: 3}).fit(X, y)
    assert np.abs(ours.predict_proba(X) - oracle.predict_proba(X)).max() < 2e-3


PEERS = [(lt.LinearSVM, svm.LinearSVC), (lt.LogisticRegression, linear_model.LogisticRegression)]


@pytest.mark.parametrize(("learner", "peer"), PEERS)
@pytest.mark.parametrize("classes", [2, 5])
def test_an_unscaled_column_does_not_keep_a_learner_from_the_optimum(learner, peer, classes):
    X, y = unit_rows(classes)
    X = sparse.hstack([X, np.random.default_rng(2).uniform(0, 1000, (300, 1))], "csr")
    exact = {"solver": "newton-cholesky"} if learner is lt.LogisticRegression else {"dual": False}
    oracle = peer(tol=1e-10, max_iter=10_000, **exact).fit(X, y)
    assert np.abs(learner().fit(X, y).decision_function(X) - oracle.decision_function(X)).max() < 0.02


def test_a_column_stored_many_times_in_a_row_counts_as_their_sum():
    X, y = unit_rows(2)
    split = sparse.csr_matrix((np.repeat(X.data / 20, 20), np.repeat(X.indices, 20), X.indptr * 20), X.shape)
    assert lt.LinearSVM().fit(split, y).coef_ == pytest.approx(lt.LinearSVM().fit(X, y).coef_, abs=1e-3)


def inexact(learner):
    reason = "The solver stops near the optimum, so weights and repeated rows agree less closely than 1e-7."
    if isinstance(learner, lt.NaiveBayes):
        return {"check_class_weight_classifiers": "The check passes negative counts."}
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks([lt.NaiveBayes(), lt.LinearSVM(), lt.LogisticRegression()], expected_failed_checks=inexact)
def test_scikit_learns_protocol(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it, one check skips itself.
    check(estimator)
