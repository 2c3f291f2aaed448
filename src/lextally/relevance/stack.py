"""A stack of regressors for one case: queries that have rated rows, or queries that are new."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix
from lextally.learn.trees import Trees
from lextally.relevance.features import Features
from lextally.relevance.gaussian_process import GaussianProcess, by_grade_names
from lextally.relevance.scale import Scale

_MEASURE_SIZE = np.float32(0.08)  # Beside the sizes in terms.py.


@dataclass(frozen=True, eq=False)
class Standardizer:
    """The measures that an expert uses, brought to a common scale."""

    columns: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, features: Features, seen: bool) -> "Standardizer":
        # The SVD was fitted to the products of the training queries, so its cosines would flatter a new query.
        columns = np.flatnonzero([seen or not name.endswith("SVD cosine") for name in features.names])
        values = features.measures[:, columns]
        spread = values.std(axis=0, dtype=float)
        spread = np.where(spread > 1e-6, spread, np.inf)  # A measure that never varied has taught nothing.
        return cls(columns, values.mean(axis=0, dtype=float).astype(np.float32), spread.astype(np.float32))

    def __call__(self, features: Features) -> np.ndarray:
        return ((features.measures.take(self.columns, axis=1) - self.centre) / self.spread).clip(-4, 4)


def linear_blocks(features: Features, standard: np.ndarray) -> list[Matrix]:
    return [*features.blocks.values(), Matrix.from_dense(standard * _MEASURE_SIZE)]


def ridge_parts(blocks: list[Matrix], table: np.ndarray) -> np.ndarray:
    """Rows, by columns of the table, by what each block adds and then the whole guess."""
    starts, intercept = np.cumsum([0, *(block.width for block in blocks)]), table[-1]
    parts = [linear_scores(block, table[start:]) - intercept for block, start in zip(blocks, starts, strict=False)]
    return np.stack([*parts, sum(parts, intercept)], axis=2)


def tree_rows(ridge: np.ndarray, process: np.ndarray | None, measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The linear regressors' joint guess, and the features from which the trees learn to correct it."""
    if process is None:
        return ridge[:, -1].astype(float), np.hstack([measures, ridge])
    return (ridge[:, -1] + process[:, 0].astype(float)) / 2, np.hstack([measures, ridge, process])


@dataclass(frozen=True, eq=False)
class Blend:
    """The last word: a blend of the linear guess and the trees' correction, and the cuts between grades."""

    weights: np.ndarray  # A constant, then the weights of the two.
    cuts: np.ndarray

    def scores(self, guess: np.ndarray, correction: np.ndarray, scale: Scale) -> np.ndarray:
        return (self.weights[0] + self.weights[1] * guess + self.weights[2] * correction).clip(scale.low, scale.high)

    def steps(self, scores: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, scores)


@dataclass(frozen=True, eq=False)
class Stack:
    standard: Standardizer
    ridge: np.ndarray  # One column: the terms, the measures, the intercept.
    process: GaussianProcess | None
    trees: Trees | None
    blend: Blend

    def _inputs(self, features: Features, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
        standard, similarity = self.standard(features), features.similarity
        ridge = ridge_parts(linear_blocks(features, standard), self.ridge)[:, 0]
        process = self.process(standard, similarity, scale) if self.process and similarity else None
        return tree_rows(ridge, process, features.measures[:, self.standard.columns])

    def scores(self, features: Features, rows: np.ndarray, scale: Scale) -> np.ndarray:
        guess, inputs = self._inputs(features, scale)
        correction = self.trees.predict(inputs[rows]) if self.trees else np.zeros(len(rows))
        return self.blend.scores(guess[rows], correction, scale)

    def base(self) -> float:
        """The score before any feature has had its say."""
        guess = (self.ridge[-1, 0] + self.process.prior[-1]) / 2 if self.process else self.ridge[-1, 0]
        correction = self.trees.value[self.trees.roots].sum(dtype=float) if self.trees else 0
        return float(self.blend.weights @ [1, guess, correction])

    def effects(self, features: Features, scale: Scale) -> list[tuple[str, float | None, float]]:
        """For a batch of one row: each feature or block of terms, its value, and how far it moved the score."""
        _, linear, corrected = self.blend.weights * [1, 0.5 if self.process else 1, 1]
        row, standard = self._inputs(features, scale)[1][0], self.standard(features)[0]
        measures, blocks = slice(len(standard)), slice(len(standard), len(standard) + len(features.blocks))
        moves = corrected * self.trees.effects(row) if self.trees else np.zeros(len(row))
        moves[measures] += linear * standard * self.ridge[-1 - len(standard) : -1, 0] * _MEASURE_SIZE
        moves[blocks] += linear * row[blocks]
        names = [features.names[column] for column in self.standard.columns]
        names += [*features.blocks, "the measures together", "the linear model's guess"]
        if self.process and features.similarity:
            names += ["the guess from rated rows", "same query: grades of similar rows, against expectation"]
            moves[measures] += linear * standard * self.process.prior[:-1]
            moves[len(names) - 1] += linear * row[len(names) - 1]
            names += by_grade_names(features.similarity.views, scale)
        values = [None if name in features.blocks else value for name, value in zip(names, row.tolist(), strict=True)]
        return list(zip(names, values, moves.tolist(), strict=True))

    def to_saved(self, name: str) -> dict[str, np.ndarray]:
        parts: dict[str, Any] = vars(self.standard) | {"blend": self.blend.weights, "cuts": self.blend.cuts}
        parts |= {"ridge": self.ridge, "spread": np.nan_to_num(self.standard.spread, posinf=0)}
        arrays = {f"{name}.{part}": array for part, array in parts.items()}
        return (
            arrays
            | (self.trees.to_saved(name) if self.trees else {})
            | (self.process.to_saved() if self.process else {})
        )

    @classmethod
    def from_saved(cls, saved: SavedModel, name: str, layout: Features, neighbours: int, scale: Scale) -> "Stack":
        columns, ridge = saved.array(f"{name}.columns", np.int64), saved.array(f"{name}.ridge", np.float32, 2)
        centre, spread = (saved.array(f"{name}.{part}", np.float32) for part in ("centre", "spread"))
        blend, cuts = (saved.array(f"{name}.{part}", np.float64) for part in ("blend", "cuts"))
        saved.require(
            len(columns) == len(centre) == len(spread)
            and ((columns >= 0) & (columns < len(layout.names))).all()
            and ridge.shape == (sum(block.width for block in layout.blocks.values()) + len(columns) + 1, 1)
            and (len(blend), len(cuts)) == (3, len(scale.steps) - 1),
            "its regressors are inconsistent",
        )
        process, trees, width = None, None, len(columns) + len(layout.blocks) + 2
        if layout.similarity:
            if name == "seen":
                process = GaussianProcess.from_saved(saved, len(columns), neighbours, scale)
                width += 2 + len(by_grade_names(layout.similarity.views, scale))
            trees = Trees.from_saved(saved, name, width)
        return cls(
            Standardizer(columns, centre, np.where(spread > 0, spread, np.inf)),
            ridge,
            process,
            trees,
            Blend(blend, cuts),
        )
