"""The base learners that a classifier blends. Each is a method on some features, along a path of Cs or alphas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lextally.classify.training.matrix import Fold, TrainingMatrix, View
from lextally.classify.training.methods import METHODS, LearningProblem, Stage, Visit
from lextally.classify.training.recipe import AUTO
from lextally.learn.coefficients import Coefficients, class_scores, linear_scores, sparse_sum
from lextally.learn.matrix import Matrix

_UNEVEN = 1.5  # Classes are uneven if the largest is this many times the smallest.


@dataclass(frozen=True)
class BaseLearner:
    method: str
    view: View
    path: tuple[float, ...]  # These are rising values of C or alpha. Each is a member of the blend.
    slack: float = 1.0  # This multiplies the plan's tolerance, where a rough fit will do.

    def names(self) -> list[str]:
        return [f"{self.method} on {self.view}, {METHODS[self.method].parameter}={value:g}" for value in self.path]

    def score(self, fold: Fold, stages: Sequence[Stage] | None = None) -> np.ndarray:
        """Return the scores as stages by held-out rows by classes. By default, the stages follow the path."""
        stages = stages or [Stage(value, fold.weights) for value in self.path]
        held = fold.held_rows(self.view)
        scores = np.empty((len(stages), len(held), fold.matrix.classes), np.float32)

        def visit(stage: int, classes: slice, coefficients: Coefficients) -> None:
            scores[stage, :, classes] = _unpadded(class_scores(held, coefficients), classes)

        self._solve(fold, stages, visit)
        return scores

    def coefficients(self, fold: Fold, factors: np.ndarray) -> Coefficients:
        """Add up the coefficients along the path, each times its factor, with a row for every feature of the fold."""
        stages = [Stage(self.path[at], fold.weights) for at in np.flatnonzero(factors)]
        factors, places = factors[factors != 0].astype(np.float32), fold.places(self.view)
        if fold.matrix.plan.sparse:
            parts: list[Matrix] = []
            self._solve(fold, stages, lambda at, _, part: parts.append(part.with_values(factors[at] * part.values)))
            return sparse_sum(parts).move_rows(np.r_[*places], fold.matrix.width + 1)
        total, ends = _zeros(fold.matrix), np.cumsum([place.stop - place.start for place in places])

        def visit(stage: int, classes: slice, coefficients: np.ndarray) -> None:
            for place, block in zip(places, np.split(coefficients, ends[:-1]), strict=True):
                total[place, classes] += factors[stage] * _unpadded(block, classes)

        self._solve(fold, stages, visit)
        return total

    def score_then_finish(self, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        """Return the held-out scores, and the coefficients after going on to learn from the held rows too."""
        held, final = fold.held_rows(self.view), _zeros(fold.matrix)
        scores = np.empty((len(held), fold.matrix.classes), np.float32)

        def visit(stage: int, classes: slice, coefficients: np.ndarray) -> None:
            nonlocal final
            if stage == 0:
                scores[:, classes] = _unpadded(linear_scores(held, coefficients), classes)
            elif self.method == "nb":  # Naive Bayes derives all classes at once into a new table, which needs no copy.
                final = coefficients
            else:
                final[:, classes] = _unpadded(coefficients, classes)

        self._solve(fold, [Stage(self.path[0], fold.weights), Stage(self.path[0], fold.matrix.labels.weights)], visit)
        return scores, final

    def _solve(self, fold: Fold, stages: Sequence[Stage], visit: Visit) -> None:
        problem = LearningProblem(
            rows=fold.rows(self.view),
            labels=fold.matrix.labels,
            weights=fold.weights,
            stages=stages,
            squared_norm=fold.squared_norm(self.view),
            tolerance=self.slack * fold.matrix.plan.tolerance,
            alpha=fold.matrix.recipe.alpha,
            vocabulary_size=fold.vocabulary_size,
            summed=fold.summed,
            shortlists=fold.shortlists(),
        )
        METHODS[self.method].solve(problem, visit)


class _Rarity(BaseLearner):
    """This member raises the scores of small classes. The sum of the learners favours large ones too much."""

    def names(self) -> list[str]:
        return [self.method]

    def score(self, fold: Fold, stages: Sequence[Stage] | None = None) -> np.ndarray:
        return np.tile(self._intercepts(fold), (1, int(fold.held.sum()), 1))

    def coefficients(self, fold: Fold, factors: np.ndarray) -> Coefficients:
        total = _zeros(fold.matrix)
        total[-1] = factors[0] * self._intercepts(fold)
        return total

    def _intercepts(self, fold: Fold) -> np.ndarray:
        logs = np.log1p(fold.matrix.class_sizes(), dtype=np.float32)
        return logs.mean() - logs


def _zeros(matrix: TrainingMatrix) -> np.ndarray:
    return np.zeros((matrix.width + 1, matrix.classes), np.float32)


def _unpadded(padded: np.ndarray, classes: slice) -> np.ndarray:
    """Drop the spare columns with which the solver pads a slice of classes."""
    return padded[:, : classes.stop - classes.start]


def base_learners(matrix: TrainingMatrix) -> list[BaseLearner]:
    """List the learners to blend. The blend relies on the first when too few rows can be held out to choose."""
    recipe = matrix.recipe

    def learner(method: str, view: View, *path: float) -> BaseLearner:
        given = getattr(recipe, METHODS[method].parameter)
        return BaseLearner(method, view, (path or (METHODS[method].default,)) if given is None else (given,))

    if recipe.method != AUTO:
        return [learner(recipe.method, "all")]
    learners = [learner("svm", "counts", 0.3, 3)]
    if matrix.plan.sparse:
        learners = [learner("svm", "counts"), learner("nbsvm", "counts")]
        if not matrix.labels.multi_label:
            learners += [learner("logistic", "counts")]
    elif matrix.labels.multi_label:  # Each label is rare, and depends on a few words.
        learners += [learner("nbsvm", "counts", 0.1, 0.3)]
    elif not matrix.plan.fine_blend:
        learners += [learner("logistic", "counts"), learner("nbsvm", "words"), learner("nb", "counts", 0.005, 0.05)]
    else:
        learners += [learner("logistic", "counts", 3, 20), learner("nbsvm", "words", 0.1, 1)]
        learners += [learner("nb", "counts", 0.005, 0.05)]
        if (sizes := matrix.class_sizes()).max() > _UNEVEN * sizes.min():
            learners += [_Rarity("rarity", "counts", (1,))]
    if matrix.embedded:
        learners += [learner("svm", "all", 0.3, 3), learner("logistic", "embedding", 3, 30)]
    if len(matrix.embedded) > 1:
        learners += [learner("logistic", "layers", 3, 30)]
    return [learner for learner in learners if learner.method != matrix.plan.blend_omits]
