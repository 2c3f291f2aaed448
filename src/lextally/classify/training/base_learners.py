"""The base learners that a classifier blends. Each is a method on some features, along a path of Cs or alphas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lextally.classify.training.matrix import Fold, TrainingMatrix, View
from lextally.classify.training.methods import METHODS, Problem, Stage, Visit
from lextally.classify.training.recipe import AUTO
from lextally.learn.coefficients import Coefficients, class_scores, sparse_sum
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix

_MOST_JOINT_CELLS = 100_000_000  # Rows times classes. The logistic learner alone keeps a state for them all at once.
_ROWS_FOR_A_BLEND = 1000  # With fewer, the blend leans on the first learner.
_FEW_ENTRIES = 4_000_000
_SHORT_TEXT = 800  # Features in a row: about a hundred words.
_TOLERANCE = 0.1  # Solving more exactly than this changes no accuracy.
_ROUGH_TOLERANCE = 0.4


@dataclass(frozen=True)
class BaseLearner:
    method: str
    view: View
    strengths: tuple[float, ...]
    exact: bool = False  # Along close strengths, a loose fit would stay at the answer to the one before.
    rough: bool = False  # Only its accuracy is wanted, to within the noise of a fold.

    def names(self) -> list[str]:
        return [f"{self.method} on {self.view}, {METHODS[self.method].strength}={value:g}" for value in self.strengths]

    def score(self, fold: Fold, stages: Sequence[Stage] | None = None) -> np.ndarray:
        """Stages by held-out rows by classes. By default there is a stage for each strength."""
        stages = stages or [Stage(strength, fold.weights) for strength in self.strengths]
        held = fold.held_rows(self.view)
        scores = np.empty((len(stages), len(held), fold.matrix.classes), np.float32)

        def visit(stage: int, classes: slice, coefficients: Coefficients) -> None:
            scores[stage, :, classes] = _in_use(class_scores(held, coefficients), classes)

        self._solve(fold, stages, visit)
        return scores

    def coefficients(self, fold: Fold, factors: np.ndarray) -> np.ndarray:
        """The sum of the coefficients at each strength, times its factor."""
        used = np.flatnonzero(factors)
        total = self._zeros(fold)

        def visit(stage: int, classes: slice, coefficients: np.ndarray) -> None:
            total[:, classes] += np.float32(factors[used[stage]]) * _in_use(coefficients, classes)

        self._solve(fold, [Stage(self.strengths[at], fold.weights) for at in used], visit)
        return total

    def sparse_coefficients(self, fold: Fold, factors: np.ndarray) -> Matrix:
        """The same for many classes, but with a row for every feature of the fold."""
        used, parts = np.flatnonzero(factors), []

        def visit(stage: int, classes: slice, coefficients: Matrix) -> None:
            parts.append(coefficients.with_values(np.float32(factors[used[stage]]) * coefficients.values))

        self._solve(fold, [Stage(self.strengths[at], fold.weights) for at in used], visit)
        return sparse_sum(parts).move_rows(np.r_[*fold.places(self.view)], fold.matrix.width + 1)

    def score_then_finish(self, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        """Held-out scores, and the coefficients after also learning from the held rows: two fits for about one."""
        held, final = fold.held_rows(self.view), self._zeros(fold)
        scores = np.empty((len(held), fold.matrix.classes), np.float32)

        def visit(stage: int, classes: slice, coefficients: np.ndarray) -> None:
            nonlocal final
            if stage == 0:
                scores[:, classes] = _in_use(linear_scores(held, coefficients), classes)
            elif self.method == "nb":  # It derives all classes at once into a new table, which needs no copy.
                final = coefficients
            else:
                final[:, classes] = _in_use(coefficients, classes)

        stages = [Stage(self.strengths[0], weights) for weights in (fold.weights, fold.matrix.labels.weights)]
        self._solve(fold, stages, visit)
        return scores, final

    def _solve(self, fold: Fold, stages: Sequence[Stage], visit: Visit) -> None:
        problem = Problem(
            rows=fold.rows(self.view),
            labels=fold.matrix.labels,
            weights=fold.weights,
            stages=stages,
            squared_norm=fold.squared_norm(self.view),
            tolerance=self._tolerance(fold.matrix),
            alpha=fold.matrix.recipe.alpha,
            vocabulary_size=fold.vocabulary_size,
            summed=fold.summed,
            shortlists=fold.shortlists(),
        )
        METHODS[self.method].solve(problem, visit)

    def _tolerance(self, matrix: TrainingMatrix) -> float:
        """Unnormalised counts converge slowly. On few rows, one changed answer shows, and exactness costs little."""
        tfidf = matrix.recipe.term_weighting == "tfidf"
        tightest = 0.01 if tfidf else 0.002
        if matrix.has_cuts:
            return tightest
        if tfidf and not self.exact:
            return _ROUGH_TOLERANCE if self.rough else _TOLERANCE
        return min(max(matrix.rows / 1e6, tightest), _TOLERANCE / 2)

    def _zeros(self, fold: Fold) -> np.ndarray:
        height = sum(place.stop - place.start for place in fold.places(self.view))
        return np.zeros((height, fold.matrix.classes), np.float32)


def _in_use(padded: np.ndarray, classes: slice) -> np.ndarray:
    """Without the spare columns that the solver pads a slice of classes with."""
    return padded[:, : classes.stop - classes.start]


def _needs_svm(matrix: TrainingMatrix) -> bool:
    """It costs as much as the other learners together, and adds nothing to their blend on a few thousand sentences."""
    large, long_texts = matrix.entries > _FEW_ENTRIES, matrix.entries > _SHORT_TEXT * matrix.rows
    return matrix.rows < _ROWS_FOR_A_BLEND or large or long_texts or matrix.embedded is not None


def base_learners(matrix: TrainingMatrix) -> list[BaseLearner]:
    """The first is the one to rely on when too few rows can be held out to choose."""
    recipe = matrix.recipe

    def learner(method: str, view: View, *strengths: float) -> BaseLearner:
        given = getattr(recipe, METHODS[method].strength)
        return BaseLearner(method, view, (strengths or (METHODS[method].default,)) if given is None else (given,))

    if recipe.method != AUTO:
        return [learner(recipe.method, "all")]
    learners = [learner("svm", "counts", 0.3, 3)]
    if matrix.is_sparse:
        learners = [learner("svm", "counts"), learner("nbsvm", "counts")]
        if not matrix.labels.multi_label:
            learners += [learner("logistic", "counts")]
    elif matrix.labels.multi_label:  # Each label is rare, and hangs on a few words.
        learners += [learner("nbsvm", "counts", 0.1, 0.3)]
    else:
        if not _needs_svm(matrix):
            learners = []
        learners += [learner("logistic", "counts"), learner("nbsvm", "words"), learner("nb", "counts", 0.005, 0.05)]
    if matrix.embedded:
        learners += [learner("svm", "all", 0.3, 3), learner("logistic", "embedding", 5, 50)]
    if not matrix.is_sparse and matrix.rows * matrix.classes > _MOST_JOINT_CELLS:
        learners = [learner for learner in learners if learner.method != "logistic"]
    return learners
