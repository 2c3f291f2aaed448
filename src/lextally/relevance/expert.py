"""A stack of regressors for one case: queries that have rated rows, or queries that are new."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix
from lextally.learn.trees import Trees
from lextally.relevance.features import Described
from lextally.relevance.opinions import Opinions, by_grade_names
from lextally.relevance.scale import Scale

_MEASURE_SIZE = np.float32(0.08)  # Beside the sizes in terms.py.


@dataclass(frozen=True, eq=False)
class Standard:
    """The measures that an expert uses, brought to a common scale."""

    columns: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, described: Described, seen: bool) -> "Standard":
        # The SVD was fitted to the products of the training queries, so its cosines would flatter a new query.
        columns = np.flatnonzero([seen or not name.endswith("SVD cosine") for name in described.names])
        values = described.measures[:, columns]
        spread = values.std(axis=0, dtype=float)
        spread = np.where(spread > 1e-6, spread, np.inf)  # A measure that never varied has taught nothing.
        return cls(columns, values.mean(axis=0, dtype=float).astype(np.float32), spread.astype(np.float32))

    def __call__(self, described: Described) -> np.ndarray:
        return ((described.measures.take(self.columns, axis=1) - self.centre) / self.spread).clip(-4, 4)


def linear_rows(described: Described, standard: np.ndarray) -> Matrix:
    return Matrix.side_by_side([described.terms, Matrix.from_dense(standard * _MEASURE_SIZE)])


def tree_rows(ridge: np.ndarray, opinions: np.ndarray | None, measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The linear regressors' joint guess, and the features from which the trees learn to correct it."""
    if opinions is None:
        return ridge.astype(float), np.hstack([measures, ridge[:, None]])
    return (ridge + opinions[:, 0].astype(float)) / 2, np.hstack([measures, ridge[:, None], opinions])


@dataclass(frozen=True, eq=False)
class Stacker:
    """The last word: a blend of the linear guess and the trees' correction, and the cuts between grades."""

    blend: np.ndarray  # A constant, then the weights of the two.
    cuts: np.ndarray

    def scores(self, guess: np.ndarray, correction: np.ndarray, scale: Scale) -> np.ndarray:
        return (self.blend[0] + self.blend[1] * guess + self.blend[2] * correction).clip(scale.low, scale.high)

    def steps(self, scores: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, scores)


@dataclass(frozen=True, eq=False)
class Expert:
    standard: Standard
    ridge: np.ndarray  # One column: the terms, the measures, the intercept.
    opinions: Opinions | None
    trees: Trees | None
    stacker: Stacker

    def _inputs(self, described: Described, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
        standard, likeness = self.standard(described), described.likeness
        ridge = linear_scores(linear_rows(described, standard), self.ridge)[:, 0]
        opinions = self.opinions(standard, likeness, scale) if self.opinions and likeness else None
        return tree_rows(ridge, opinions, described.measures[:, self.standard.columns])

    def scores(self, described: Described, rows: np.ndarray, scale: Scale) -> np.ndarray:
        guess, features = self._inputs(described, scale)
        correction = self.trees.predict(features[rows]) if self.trees else np.zeros(len(rows))
        return self.stacker.scores(guess[rows], correction, scale)

    def base(self) -> float:
        """The score before any feature has had its say."""
        guess = (self.ridge[-1, 0] + self.opinions.prior[-1]) / 2 if self.opinions else self.ridge[-1, 0]
        correction = self.trees.value[self.trees.roots].sum(dtype=float) if self.trees else 0
        return float(self.stacker.blend @ [1, guess, correction])

    def effects(self, described: Described, scale: Scale) -> list[tuple[str, float | None, float]]:
        """For a batch of one row: each feature or group of terms, its value, and how far it moved the score."""
        _, linear, corrected = self.stacker.blend * [1, 0.5 if self.opinions else 1, 1]
        weights, effects, start = self.ridge[:, 0], list[tuple[str, float | None, float]](), 0
        for name, block in described.blocks.items():
            effects.append((name, None, linear * float(block.values @ weights[start + block.indices])))
            start += block.width
        row, standard = self._inputs(described, scale)[1][0], self.standard(described)[0]
        moves = corrected * self.trees.effects(row) if self.trees else np.zeros(len(row))
        moves[: len(standard)] += linear * standard * weights[start:-1] * _MEASURE_SIZE
        names = [*(described.names[column] for column in self.standard.columns), "the linear model's guess"]
        if self.opinions and described.likeness:
            names += ["the guess from rated rows", "same query: grades of similar rows, against expectation"]
            names += by_grade_names(described.likeness.views, scale)
            moves[: len(standard)] += linear * standard * self.opinions.prior[:-1]
            moves[len(standard) + 2] += linear * row[len(standard) + 2]
        return effects + list(zip(names, row.tolist(), moves.tolist(), strict=True))

    def to_saved(self, name: str) -> dict[str, np.ndarray]:
        parts: dict[str, Any] = vars(self.standard) | vars(self.stacker) | {"ridge": self.ridge}
        arrays = {f"{name}.{part}": array for part, array in parts.items()}
        return (
            arrays
            | (self.trees.to_saved(name) if self.trees else {})
            | (self.opinions.to_saved() if self.opinions else {})
        )

    @classmethod
    def from_saved(cls, saved: SavedModel, name: str, layout: Described, peers: int, scale: Scale) -> "Expert":
        columns, ridge = saved.array(f"{name}.columns", np.int64), saved.array(f"{name}.ridge", np.float32, 2)
        centre, spread = (saved.array(f"{name}.{part}", np.float32) for part in ("centre", "spread"))
        blend, cuts = (saved.array(f"{name}.{part}", np.float64) for part in ("blend", "cuts"))
        saved.require(
            len(columns) == len(centre) == len(spread)
            and ((columns >= 0) & (columns < len(layout.names))).all()
            and ridge.shape == (layout.terms.width + len(columns) + 1, 1)
            and (len(blend), len(cuts)) == (3, len(scale.steps) - 1),
            "its regressors are inconsistent",
        )
        opinions, trees, width = None, None, len(columns) + 1
        if layout.likeness:
            if name == "seen":
                opinions = Opinions.from_saved(saved, len(columns), peers, scale)
                width += 2 + len(by_grade_names(layout.likeness.views, scale))
            trees = Trees.from_saved(saved, name, width)
        return cls(Standard(columns, centre, spread), ridge, opinions, trees, Stacker(blend, cuts))
