"""Our learners for a matrix of features, with scikit-learn's protocol."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from lextally.api.labelled import row_weights
from lextally.classify.training.recipe import check_cost
from lextally.learn.coefficients import linear_scores
from lextally.learn.linear import fit_linear
from lextally.learn.matrix import Matrix
from lextally.learn.naive_bayes import VARIANTS, check_alpha, class_totals, derive
from lextally.learn.primal import fit_primal
from lextally.learn.probabilities import softmax
from lextally.runtime.errors import InputError, check_choice
from lextally.runtime.threads import use_threads

_STIFF = 20  # If the cost times a row's squared length is higher, the dual solver needs too many passes.


class _Learner(ClassifierMixin, BaseEstimator):
    class_weight: Any
    classes_: np.ndarray
    _class_scores: Any  # Each learner has this method, which gives scores of shape (n_rows, n_classes).

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training_data(self, X: Any, y: Any, sample_weight: Any, reset: bool = True) -> tuple[Any, Any, np.ndarray]:
        X, y = validate_data(self, X, y, accept_sparse="csr", reset=reset)
        check_classification_targets(y)
        weights = row_weights(sample_weight, len(y))
        return csr_matrix(X), y, weights * compute_sample_weight(self.class_weight, y) if self.class_weight else weights

    def _new_data(self, X: Any) -> Any:
        check_is_fitted(self)
        return csr_matrix(validate_data(self, X, accept_sparse="csr", reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's label.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows,)
            The labels with the highest scores.
        """
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]


class _Probabilistic(_Learner):
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Estimate the logarithm of each class's probability.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`.
        """
        return log_softmax(self._class_scores(X), axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`.
        """
        return softmax(self._class_scores(X))


class NaiveBayes(_Probabilistic):
    """Naive Bayes with raw, uncalibrated probabilities.

    Parameters
    ----------
    alpha : float, default=1.0
        1 is Laplace smoothing, and less is Lidstone's. At 0, the class that has seen most of a text's words wins.
    variant : {"multinomial", "complement", "bernoulli"}, default="multinomial"
        The model of a class's words.
    class_weight : "balanced" or dict, optional
        A dict maps each label to the weight of its rows.
    """

    feature_count_: np.ndarray
    class_count_: np.ndarray

    def __init__(self, alpha: float = 1.0, *, variant: str = "multinomial", class_weight: Any = None) -> None:
        self.alpha = alpha
        self.variant = variant
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            The labels.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight. By default, all rows count alike.

        Returns
        -------
        self
            The fitted estimator.
        """
        self.__dict__.pop("classes_", None)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows as well as from earlier ones.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            The labels.
        classes : array-like, optional
            Classes to expect. It is never required, since any call may bring new classes.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight. By default, all rows count alike.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_alpha(self.alpha)
        check_choice("variant", self.variant, VARIANTS)
        first = not hasattr(self, "classes_")
        X, y, weights = self._training_data(X, y, sample_weight, reset=first)
        known = np.unique(y if classes is None else np.concatenate([list(classes), y]))
        known = known if first else np.union1d(self.classes_, known)
        totals, sizes = np.zeros((X.shape[1], len(known))), np.zeros(len(known))
        if not first:
            places = np.searchsorted(known, self.classes_)
            totals[:, places], sizes[places] = self.feature_count_.T, self.class_count_
        targets = np.searchsorted(known, y)[:, None] == np.arange(len(known))
        class_totals(Matrix.from_scipy(self._counts(X), np.float64, canonical=False), targets, weights, totals)
        self.classes_, self.feature_count_, self.class_count_ = known, totals.T, sizes + weights @ targets
        self._coefficients = derive(totals, self.class_count_, self.alpha, self.variant)
        self.coef_, self.intercept_ = self._coefficients[:-1].T, self._coefficients[-1]
        return self

    @property
    def feature_log_prob_(self) -> np.ndarray:
        """The log probabilities, of shape (n_classes, n_features), as scikit-learn has them for this variant."""
        return self.coef_ - np.logaddexp(0, self.coef_) if self.variant == "bernoulli" else self.coef_

    def _counts(self, X: Any) -> Any:
        check_non_negative(X, "NaiveBayes (input X)")
        return (X > 0).astype(np.float64) if self.variant == "bernoulli" else X

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """Estimate the logarithm of the joint probability of each row and class.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`.
        """
        scores = self._counts(self._new_data(X)) @ self._coefficients[:-1]
        scores += np.where(self.class_count_ > 0, self._coefficients[-1], -np.inf)
        return scores

    _class_scores = predict_joint_log_proba


class _Linear(_Learner):
    _loss: str

    def __init__(
        self, C: float = 1.0, *, class_weight: Any = None, tol: float = 0.01, threads: int | None = None
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the coefficients to these rows.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            The labels.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight. By default, all rows count alike.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_cost(self.C)
        X, y, weights = self._training_data(X, y, sample_weight)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The labels have one class only. A classifier needs rows of two classes or more.")
        targets = codes[:, None] == np.arange(len(self.classes_))
        if len(self.classes_) == 2:
            targets = targets[:, 1:]
        with use_threads(self.threads):
            self._coefficients = self._solve(X, targets, weights)
        self.coef_, self.intercept_ = self._coefficients[:-1].T, self._coefficients[-1]
        return self

    def _solve(self, X: Any, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        rows, costs = Matrix.from_scipy(X), self.C * weights
        squared_lengths = np.asarray(rows.to_scipy().power(2).sum(axis=1)).ravel()
        if np.mean(costs * squared_lengths) > _STIFF:
            return np.ascontiguousarray(fit_primal(X, targets, costs, self._loss, self.tol), np.float32)
        return fit_linear(rows, targets, self.C, weights=weights, loss=self._loss, tolerance=self.tol, max_passes=1000)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each class.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows,)
            With two classes, there is only the score of the second.
        """
        rows = Matrix.from_scipy(self._new_data(X), canonical=False)
        with use_threads(self.threads):
            scores = linear_scores(rows, self._coefficients).astype(np.float64)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _class_scores(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores


class LinearSVM(_Linear):
    """A one-against-the-rest SVM with the squared hinge loss, which is the objective of scikit-learn's LinearSVC.

    Parameters
    ----------
    C : float, default=1.0
        Inverse L2 regularisation.
    class_weight : "balanced" or dict, optional
        A dict maps each label to the weight of its rows.
    tol : float, default=0.01
        How near the optimum the solver stops. Smaller is nearer and slower.
    threads : int, optional
        The most threads to use. By default, every core.
    """

    _loss = "hinge"


class LogisticRegression(_Linear, _Probabilistic):
    """Multinomial logistic regression, with the objective of scikit-learn's LogisticRegression.

    Parameters
    ----------
    C : float, default=1.0
        Inverse L2 regularisation.
    class_weight : "balanced" or dict, optional
        A dict maps each label to the weight of its rows.
    tol : float, default=0.01
        How near the optimum the solver stops. Smaller is nearer and slower.
    threads : int, optional
        The most threads to use. By default, every core.
    """

    _loss = "logistic"
