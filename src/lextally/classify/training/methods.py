"""The methods that a user can name, and how each is solved. A new learner is one function and one entry in `METHODS`.

Every learner is linear, so that a blend of them adds up to one table of coefficients.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lextally.classify.data.labels import Labels
from lextally.learn.linear import fit_path
from lextally.learn.matrix import Matrix
from lextally.learn.naive_bayes import add_rows, class_totals, derive, listed_log_ratios, log_ratios
from lextally.learn.one_vs_rest import fit_sparse_path

_RATIO_ALPHA, _MANY_CLASS_ALPHA, _RARE_LABEL_ALPHA = 0.05, 1.0, 5.0
_MANY_CLASS_RATIO = np.float32(0.4)  # Among many classes the log ratios are larger. This keeps the meaning of C.

# A solver calls this with a stage's number, a slice of the classes and their coefficients. Those are valid only during
# the call. They are an array, or a sparse `Matrix` of all classes if the problem has shortlists.
Visit = Callable[[int, slice, Any], None]


@dataclass(frozen=True, eq=False)
class Stage:
    """A stage is one fit on a path. Each starts from the last, so neither C nor a row's weight may fall."""

    regularisation: float  # This is C or alpha.
    weights: np.ndarray  # A weight of 0 leaves a row out.


@dataclass(frozen=True, eq=False)
class LearningProblem:
    """This is all that a learner is given."""

    rows: Matrix
    labels: Labels
    weights: np.ndarray  # Held-out rows weigh 0.
    stages: Sequence[Stage]
    squared_norm: float  # Dividing by a row's squared norm gives C one meaning, however many blocks there are.
    tolerance: float
    alpha: float | None  # This is None unless the user set it.
    vocabulary_size: Callable[[np.ndarray], int]  # This counts the features of rows with these weights.
    summed: Callable[[], tuple[np.ndarray, np.ndarray]]  # This gives the totals and class sizes of streamed rows.
    shortlists: Matrix | None  # These list the rows that each of many classes learns from.

    def costs(self) -> list[np.ndarray]:
        """Return the cost of an error on each row, at each stage."""
        return [stage.weights * (stage.regularisation / self.squared_norm) for stage in self.stages]

    def column_totals(self, weights: np.ndarray) -> np.ndarray:
        return class_totals(self.rows, np.ones((len(self.rows), 1), bool), weights)[:, 0]


def _solve(problem: LearningProblem, visit: Visit, loss: str, scales: Callable[..., np.ndarray] | None = None) -> None:
    rows, costs = problem.rows, problem.costs()
    shared: dict[str, Any] = {"loss": loss, "scales": scales, "tolerance": problem.tolerance}
    if problem.shortlists is None:
        fit_path(rows, problem.labels.targets, costs, visit, bias=problem.squared_norm**0.5, **shared)
        return
    path = fit_sparse_path(rows, problem.shortlists, costs, weights=problem.weights, **shared)
    for stage, coefficients in enumerate(path):
        visit(stage, slice(0, coefficients.width), coefficients)


def _logistic(problem: LearningProblem, visit: Visit) -> None:
    one_against_rest = problem.shortlists is not None or problem.labels.multi_label
    _solve(problem, visit, "sigmoid" if one_against_rest else "logistic")


def _nbsvm(problem: LearningProblem, visit: Visit) -> None:
    """Fit an SVM on features scaled by their Naive Bayes log ratios (Wang and Manning, "Baselines and Bigrams")."""
    labels, weights, alpha = problem.labels, problem.weights, problem.alpha
    if alpha is None and labels.multi_label:
        alpha = _RARE_LABEL_ALPHA
    elif alpha is None:
        alpha = _RATIO_ALPHA if problem.shortlists is None else _MANY_CLASS_ALPHA
    everywhere = problem.column_totals(weights)
    whole_sum = everywhere.sum()

    def ratios(classes: slice) -> np.ndarray:
        inside = class_totals(problem.rows, labels.targets[:, classes], weights)
        return log_ratios(inside, everywhere, alpha, by_size=labels.multi_label)

    def listed_ratios(features: np.ndarray, inside: np.ndarray, class_sums: np.ndarray) -> np.ndarray:
        return _MANY_CLASS_RATIO * listed_log_ratios(inside, everywhere[features], class_sums, whole_sum, alpha)

    _solve(problem, visit, "hinge", ratios if problem.shortlists is None else listed_ratios)


def _naive_bayes(problem: LearningProblem, visit: Visit) -> None:
    """Fit multinomial Naive Bayes. With several labels to a row, each label is fitted against the rest."""
    labels, counted = problem.labels, np.zeros(len(problem.labels))
    totals, summed_sizes = problem.summed()
    for number, stage in enumerate(problem.stages):
        add_rows(problem.rows, labels.rows, labels.codes, stage.weights - counted, totals)
        counted, sizes = stage.weights, labels.sizes(stage.weights) + summed_sizes
        if labels.multi_label:
            odds = np.log((sizes + 1) / (counted.sum() - sizes + 1), dtype=np.float32)
            coefficients = np.vstack([log_ratios(totals, problem.column_totals(counted), stage.regularisation), odds])
        else:
            width = problem.vocabulary_size(counted)
            coefficients = derive(totals, sizes, stage.regularisation, width=width, dtype=np.float32)
            if not sizes.all():  # Smoothing alone would let a class with no rows win on rare words.
                coefficients[:, sizes == 0] = coefficients[:, sizes > 0].min(axis=1, keepdims=True) - 0.1
        visit(number, slice(0, len(sizes)), coefficients)
        del coefficients  # Otherwise two tables would be in memory while the next is derived.


@dataclass(frozen=True, kw_only=True)
class Method:
    """A method is a learner with the features that suit it."""

    solve: Callable[[LearningProblem, Visit], None]
    parameters: tuple[str, ...] = ("C",)  # The first of these sets the regularisation.
    default: float  # This is the default of the first parameter.
    grid: Mapping[str, Any]  # This is its table in the default grid of `tune`.
    ngrams: tuple[int, int] = (1, 2)
    weighting: str = "tfidf"
    marks_ends: bool = False  # If true, a text's first and last words are features of their own.
    takes_vectors: bool = True

    @property
    def parameter(self) -> str:
        return self.parameters[0]


METHODS = {
    "svm": Method(solve=partial(_solve, loss="hinge"), default=1.0, grid={"C": [0.03, 0.1, 0.3, 1, 3]}),
    "logistic": Method(solve=_logistic, default=20.0, grid={"C": [1, 3, 10, 30]}),
    "nbsvm": Method(
        solve=_nbsvm,
        parameters=("C", "alpha"),
        default=0.3,
        grid={"C": [0.03, 0.1, 0.3, 1]},
        marks_ends=True,
        takes_vectors=False,
    ),
    "nb": Method(
        solve=_naive_bayes,
        parameters=("alpha",),
        default=0.1,
        grid={"weighting": ["counts", "tfidf"], "alpha": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]},
        ngrams=(1, 1),
        weighting="counts",
        takes_vectors=False,
    ),
}
