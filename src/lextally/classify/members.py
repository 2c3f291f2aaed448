"""The linear learners that a method blends, each run along a path of settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lextally.classify.design import Design, Fold
from lextally.learn.linear import fit_path, linear_scores
from lextally.learn.matrix import Matrix
from lextally.learn.naive_bayes import add_rows, class_totals, derive, log_ratios

Stage = tuple[float, np.ndarray]  # C or alpha, and each row's weight. From stage to stage, no cost may fall.
Visit = Callable[[int, slice, np.ndarray], None]

_DEFAULTS = {"svm": 1.0, "logistic": 20.0, "nbsvm": 0.3, "nb": 0.1}
_RATIO_ALPHA, _RARE_LABEL_ALPHA = 0.05, 5.0
_MOST_JOINT_CELLS = 100_000_000  # Rows times classes. The logistic learner alone keeps a state for them all at once.
_TOLERANCE = 0.1  # Solving more exactly than this changes no accuracy.


@dataclass(frozen=True)
class Member:
    """`view` is "all", "counts" (no embedding), "words" (nor characters) or "embedding". `values` are Cs or alphas."""

    learner: str
    view: str
    values: tuple[float, ...]
    exact: bool = False  # Along close values, a loose fit would stay at the answer to the value before.

    def names(self) -> list[str]:
        return [f"{self.learner} on {self.view}, {'alpha' if self.learner == 'nb' else 'C'}={v:g}" for v in self.values]

    def solve(self, fold: Fold, stages: Sequence[Stage], visit: Visit) -> None:
        """Call `visit(stage, classes, table)` with the weights of each stage, a slice of classes at a time."""
        design, rows, energy = fold.design, fold.rows(self.view), fold.energy(self.view)
        if self.learner == "nb":
            return self._solve_bayes(fold, rows, stages, visit)
        targets = design.labels.targets

        def ratios(classes: slice) -> np.ndarray:
            usual = _RARE_LABEL_ALPHA if design.multi_label else _RATIO_ALPHA
            alpha = usual if design.recipe.alpha is None else design.recipe.alpha
            inside = class_totals(rows, targets[:, classes], fold.weights)
            return log_ratios(inside, _everywhere(rows, fold.weights), alpha, by_size=design.multi_label)

        logistic = "sigmoid" if design.multi_label else "logistic"
        fit_path(
            rows,
            targets,
            [weights * (cost / energy) for cost, weights in stages],
            visit,
            loss=logistic if self.learner == "logistic" else "hinge",
            scales=ratios if self.learner == "nbsvm" else None,
            bias=energy**0.5,
            tolerance=self._tolerance(design),
        )

    def _tolerance(self, design: Design) -> float:
        """Unnormalised counts converge slowly. On few rows, one changed answer shows, and exactness costs little."""
        tfidf = design.recipe.weighting == "tfidf"
        tight = min(max(design.rows / 1e6, 0.01 if tfidf else 0.002), _TOLERANCE / 2)
        return _TOLERANCE if tfidf and not self.exact else tight

    def _solve_bayes(self, fold: Fold, rows: Matrix, stages: Sequence[Stage], visit: Visit) -> None:
        labels, summed = fold.design.labels, fold.design.summed
        totals = np.zeros((rows.width, len(labels.classes)))
        if summed:
            np.multiply(np.concatenate(summed.totals), np.concatenate(fold.scales)[:, None], out=totals)
        counted = np.zeros(len(labels))
        for stage, (alpha, weights) in enumerate(stages):
            add_rows(rows, labels.rows, labels.codes, weights - counted, totals)
            counted, sizes = weights, labels.sizes(weights) + (summed.sizes if summed else 0)
            if fold.design.multi_label:
                odds = np.log((sizes + 1) / (weights.sum() - sizes + 1), dtype=np.float32)
                table = np.vstack([log_ratios(totals, _everywhere(rows, weights), alpha), odds])
            else:
                vocabulary = fold.scales if weights[fold.held].any() else fold.known
                table = derive(totals, sizes, alpha, width=sum(map(np.count_nonzero, vocabulary)), dtype=np.float32)
                if not sizes.all():  # Smoothing alone would let a class with no rows win on rare words.
                    table[:, sizes == 0] = table[:, sizes > 0].min(axis=1, keepdims=True) - 0.1
            visit(stage, slice(0, len(sizes)), table)

    def score(self, fold: Fold, stages: Sequence[Stage] | None = None) -> np.ndarray:
        """Stages by held-out rows by classes. By default there is a stage for each of the member's values."""
        stages = stages or [(value, fold.weights) for value in self.values]
        held = fold.held_rows(self.view)
        scores = np.empty((len(stages), len(held), len(fold.design.labels.classes)), np.float32)

        def visit(stage: int, classes: slice, table: np.ndarray) -> None:
            scores[stage, :, classes] = linear_scores(held, table)[:, : classes.stop - classes.start]

        self.solve(fold, stages, visit)
        return scores

    def weights(self, fold: Fold, factors: np.ndarray) -> np.ndarray:
        """The sum of the tables of its values, each times its factor."""
        stages = [(value, fold.weights) for value, factor in zip(self.values, factors, strict=True) if factor]
        used, total = factors[factors != 0].astype(np.float32), self._empty_table(fold)

        def visit(stage: int, classes: slice, table: np.ndarray) -> None:
            total[:, classes] += used[stage] * table[:, : classes.stop - classes.start]

        self.solve(fold, stages, visit)
        return total

    def score_then_finish(self, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        """Held-out scores, and the table after also learning from the held rows: two fits for little over one."""
        held, total = fold.held_rows(self.view), [self._empty_table(fold)]
        scores = np.empty((len(held), total[0].shape[1]), np.float32)

        def visit(stage: int, classes: slice, table: np.ndarray) -> None:
            if not stage:
                scores[:, classes] = linear_scores(held, table)[:, : classes.stop - classes.start]
            elif self.learner == "nb":
                total[0] = table
            else:
                total[0][:, classes] = table[:, : classes.stop - classes.start]

        self.solve(fold, [(self.values[0], fold.weights), (self.values[0], fold.design.labels.weights)], visit)
        return scores, total[0]

    def _empty_table(self, fold: Fold) -> np.ndarray:
        columns = fold.columns(self.view)
        height = fold.design.width + 1 if isinstance(columns, slice) else len(columns)
        return np.zeros((height, len(fold.design.labels.classes)), np.float32)


def _everywhere(rows: Matrix, weights: np.ndarray) -> np.ndarray:
    return class_totals(rows, np.ones((len(rows), 1), bool), weights)[:, 0]


def members_for(design: Design) -> list[Member]:
    """The first member is the one to rely on when too few rows can be held out to choose."""
    recipe = design.recipe

    def member(learner: str, view: str, *values: float) -> Member:
        given = recipe.alpha if learner == "nb" else recipe.C
        return Member(learner, view, (values or (_DEFAULTS[learner],)) if given is None else (given,))

    if recipe.method != "auto":
        return [member(recipe.method, "all")]
    if design.multi_label:  # Each label is rare, and hangs on a few words.
        members = [member("svm", "counts", 0.3, 3), member("nbsvm", "counts", 0.1, 0.3)]
    else:
        members = [member("svm", "counts", 0.3, 3), member("logistic", "counts"), member("nbsvm", "words")]
        members.append(member("nb", "counts", 0.005, 0.05))
    if design.embedded:
        members += [member("svm", "all", 0.3, 3), member("logistic", "embedding", 5, 50)]
    if design.rows * len(design.labels.classes) > _MOST_JOINT_CELLS:
        members = [member for member in members if member.learner != "logistic"]
    return members
