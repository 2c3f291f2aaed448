"""The rows that a grid search holds out: once to rank the settings, and again to score the act of choosing one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from lextally.classify.examples import Examples
from lextally.classify.holdout import FOLDS
from lextally.io.table import Table
from lextally.learn.folds import ALWAYS_TRAINED, Validation, assign_folds
from lextally.learn.metrics import wilson_interval
from lextally.runtime.errors import InputError

Held = tuple[int, ...]  # The parts that one fit leaves out.

_ENOUGH_ROWS = 4000  # To score the choosing within about a point.


@dataclass(frozen=True, eq=False)
class Splits:
    """Rows are cut into `parts`: the folds, or the two halves of a single hold-out.

    The best setting's score is too high, as the same rows chose it. Choosing on the other folds' scores would not mend
    that: their models learned from this fold. So each part is scored under the setting that does best on the other
    parts in fits that left out both. A fit without two parts serves each of them, at half the usual cost of nesting.
    """

    codes: np.ndarray
    parts: np.ndarray
    ranking: list[Held]
    choosing: list[Held]
    folds: np.ndarray  # For each row that came in, the fold that ranks settings by it, or ALWAYS_TRAINED.

    @classmethod
    def of(cls, examples: Examples, validation: Validation, table: Table | None) -> "Splits":
        strata, folds = examples.labels.strata(), np.full(examples.total, ALWAYS_TRAINED)
        folds[examples.kept] = parts = validation.folds(table, strata, examples.hashes, FOLDS)
        ranking: list[Held]
        choosing: list[Held]
        if validation.holdout or validation.latest:
            held, groups = parts == 0, validation.groups(table, examples.hashes)
            parts[held] = assign_folds(strata[held], groups[held], 2, validation.seed)
            ranking, choosing = [(0, 1)], [(0, 1)]
        else:
            used = np.unique(parts).tolist()
            scored = used[: max(2, -(-_ENOUGH_ROWS * len(used) // len(parts)))]
            ranking, choosing = [(part,) for part in used], list(combinations(scored, 2))
        if len(np.unique(parts)) < 3:  # Two to hold out, and one to learn from.
            raise InputError(
                "Too few rows can be held out to compare settings: copies of a text, and rows of one group, stay "
                "together. Add rows, or check --group, --latest and --holdout."
            )
        return cls(examples.labels.codes, parts, ranking, choosing, folds)

    @cached_property
    def fits(self) -> dict[Held, np.ndarray]:
        """The rows that each fit leaves out."""
        return {held: np.flatnonzero(np.isin(self.parts, held)) for held in (*self.ranking, *self.choosing)}

    def hits(self, held: Held, predicted: np.ndarray) -> np.ndarray:
        """Settings by a fit's held parts: how many rows were predicted right."""
        rows = self.fits[held]
        right = predicted == self.codes[rows]
        return np.stack([right[:, self.parts[rows] == part].sum(axis=1) for part in held], axis=1)

    def accuracies(self, hits: Mapping[Held, np.ndarray]) -> np.ndarray:
        """Settings by folds."""
        return np.stack([hits[held].sum(axis=1) / len(self.fits[held]) for held in self.ranking], axis=1)

    def nested_score(
        self, hits: Mapping[Held, np.ndarray], predicted: np.ndarray, usable: np.ndarray
    ) -> dict[str, Any]:
        """The score of choosing among the `usable` settings. `predicted` is settings by rows, from the ranking fits."""
        answers = np.full(len(self.parts), -1)
        for part in {part for pair in self.choosing for part in pair}:
            elsewhere = sum(hits[pair][:, 1 - pair.index(part)] for pair in self.choosing if part in pair)
            rows = self.parts == part
            answers[rows] = predicted[np.argmax(np.where(usable, elsewhere, -1)), rows]
        true, said = self.codes[answers >= 0], answers[answers >= 0]
        right, sizes = true[true == said], np.bincount(np.concatenate([true, said]))
        return {
            "rows": len(true),
            "accuracy": len(right) / len(true),
            "accuracy_interval": list(wilson_interval(len(right), len(true))),
            "baseline": int(np.bincount(true).max()) / len(true),
            "macro_f1": float(np.mean(2 * np.bincount(right, minlength=len(sizes))[sizes > 0] / sizes[sizes > 0])),
        }
