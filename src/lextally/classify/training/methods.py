"""The methods that a user can name, and how each is solved. A new learner is one function and one entry in `METHODS`.

Every learner is linear, so that a blend of them adds up to one table of coefficients.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.classify.data.labels import Labels
from lextally.learn.linear import fit_path
from lextally.learn.matrix import Matrix
from lextally.learn.naive_bayes import add_rows, class_totals, derive, listed_log_ratios, log_ratios
from lextally.learn.one_vs_rest import Scales, fit_sparse_path

_RATIO_ALPHA, _MANY_CLASS_ALPHA, _RARE_LABEL_ALPHA = 0.05, 1.0, 5.0
_MANY_CLASS_RATIO = np.float32(0.4)  # Among many classes the log ratios are larger. This keeps the meaning of C.

# Called with a stage's number, a slice of the classes and their coefficients, which are only valid during the call.
# They are an array, or a sparse `Matrix` of all classes if the problem has shortlists.
Visit = Callable[[int, slice, Any], None]


@dataclass(frozen=True, eq=False)
class Stage:
    """One fit of a regularisation path. Each starts from the last, so neither C nor a row's weight may fall."""

    strength: float  # C or alpha.
    weights: np.ndarray  # Of the rows; 0 leaves a row out.


@dataclass(frozen=True, eq=False)
class Problem:
    """What a learner is given."""

    rows: Matrix
    labels: Labels
    weights: np.ndarray  # Of the rows, with 0 for those that are held out.
    stages: Sequence[Stage]
    squared_norm: float  # Of a row. Dividing by it gives C one meaning, however many blocks of features there are.
    tolerance: float
    alpha: float | None  # The user's.
    vocabulary_size: Callable[[np.ndarray], int]  # The features that rows with these weights may know of.
    summed: Callable[[], tuple[np.ndarray, np.ndarray]]  # Of rows that were streamed past: class totals, class sizes.
    shortlists: Matrix | None  # With many classes, the rows that each one learns from.

    def costs(self) -> list[np.ndarray]:
        """Of the rows, at each stage."""
        return [stage.weights * (stage.strength / self.squared_norm) for stage in self.stages]

    def column_totals(self, weights: np.ndarray) -> np.ndarray:
        return class_totals(self.rows, np.ones((len(self.rows), 1), bool), weights)[:, 0]


def _solve_dual(problem: Problem, visit: Visit, loss: str, scales: Callable[[slice], np.ndarray] | None = None) -> None:
    fit_path(
        problem.rows,
        problem.labels.targets,
        problem.costs(),
        visit,
        loss=loss,
        scales=scales,
        bias=problem.squared_norm**0.5,
        tolerance=problem.tolerance,
    )


def _solve_sparse(problem: Problem, visit: Visit, loss: str, scales: Scales | None = None) -> None:
    assert problem.shortlists is not None
    path = fit_sparse_path(
        problem.rows,
        problem.shortlists,
        problem.costs(),
        weights=problem.weights,
        loss=loss,
        scales=scales,
        tolerance=problem.tolerance,
    )
    for stage, coefficients in enumerate(path):
        visit(stage, slice(0, coefficients.width), coefficients)


def _svm(problem: Problem, visit: Visit) -> None:
    solve = _solve_dual if problem.shortlists is None else _solve_sparse
    solve(problem, visit, "hinge")


def _logistic(problem: Problem, visit: Visit) -> None:
    if problem.shortlists is not None:
        _solve_sparse(problem, visit, "sigmoid")
    else:
        _solve_dual(problem, visit, "sigmoid" if problem.labels.multi_label else "logistic")


def _nbsvm(problem: Problem, visit: Visit) -> None:
    """An SVM on features scaled by their Naive Bayes log ratios (Wang and Manning, "Baselines and Bigrams")."""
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

    if problem.shortlists is None:
        _solve_dual(problem, visit, "hinge", ratios)
    else:
        _solve_sparse(problem, visit, "hinge", listed_ratios)


def _naive_bayes(problem: Problem, visit: Visit) -> None:
    """Multinomial Naive Bayes; with several labels to a row, each label against the rest."""
    labels, counted = problem.labels, np.zeros(len(problem.labels))
    totals, summed_sizes = problem.summed()
    for number, stage in enumerate(problem.stages):
        add_rows(problem.rows, labels.rows, labels.codes, stage.weights - counted, totals)
        counted, sizes = stage.weights, labels.sizes(stage.weights) + summed_sizes
        if labels.multi_label:
            odds = np.log((sizes + 1) / (counted.sum() - sizes + 1), dtype=np.float32)
            coefficients = np.vstack([log_ratios(totals, problem.column_totals(counted), stage.strength), odds])
        else:
            width = problem.vocabulary_size(counted)
            coefficients = derive(totals, sizes, stage.strength, width=width, dtype=np.float32)
            if not sizes.all():  # Smoothing alone would let a class with no rows win on rare words.
                coefficients[:, sizes == 0] = coefficients[:, sizes > 0].min(axis=1, keepdims=True) - 0.1
        visit(number, slice(0, len(sizes)), coefficients)
        del coefficients  # Or two tables would be in memory while the next is derived.


@dataclass(frozen=True, kw_only=True)
class Method:
    """A learner, with the features that suit it."""

    solve: Callable[[Problem, Visit], None]
    parameters: tuple[str, ...] = ("C",)  # Those that it takes. The first is its strength of regularisation.
    default: float  # Of the strength.
    grid: Mapping[str, Any]  # Its table in the default grid of `tune`.
    ngrams: tuple[int, int] = (1, 2)
    weighting: str = "tfidf"
    marks_ends: bool = False  # Whether a text's first and last words are features of their own.
    takes_vectors: bool = True

    @property
    def strength(self) -> str:
        return self.parameters[0]


METHODS = {
    "svm": Method(solve=_svm, default=1.0, grid={"C": [0.03, 0.1, 0.3, 1, 3]}),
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
