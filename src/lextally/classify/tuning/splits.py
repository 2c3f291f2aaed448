"""Nested cross-validation: rows are held out once to rank a grid's settings, and again to score the choice of one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from lextally.classify.data.examples import Examples
from lextally.classify.data.labels import Labels
from lextally.classify.evaluation.figures import class_scores, held_out_summary, macro_f1
from lextally.classify.evaluation.tally import count_pairs
from lextally.learn.folds import ALWAYS_TRAINED, Validation, assign_folds
from lextally.learn.metrics import grouped_interval, refit_effect
from lextally.runtime.errors import InputError, option

Held = tuple[int, ...]  # These are the parts that one fit leaves out.

NO_ANSWER = -1
_ENOUGH_ROWS = 4000  # This many rows score the choice of a setting to within about a point.


@dataclass(frozen=True, eq=False, kw_only=True)
class Splits:
    """Rows are split into `parts`: the folds, or the two halves of a single hold-out.

    The best setting's score is too high, as the same rows chose it. Choosing on the other folds' scores would not mend
    that: their models learned from this fold. So each part is scored under the setting that does best on the other
    parts in fits that left out both. A fit without two parts serves each of them, at half the usual cost of nesting.
    This differs from the hold-out of plain training, which fits a few factors and so needs no nesting.
    """

    labels: Labels
    groups: np.ndarray
    parts: np.ndarray
    ranking: list[Held]
    choosing: list[Held]
    folds: np.ndarray  # Each row that came in has the fold that ranks settings by it, or ALWAYS_TRAINED.

    @classmethod
    def of(cls, examples: Examples, validation: Validation) -> "Splits":
        strata, table, copies = examples.labels.strata(), examples.kept_table(), examples.groups.keys
        parts, groups = validation.folds(table, strata, copies), validation.groups(table, copies)
        folds = np.full(examples.total, ALWAYS_TRAINED)
        folds[examples.kept] = parts
        ranking: list[Held]
        choosing: list[Held]
        if validation.holdout or validation.latest:
            held = parts == 0
            parts[held] = assign_folds(strata[held], groups[held], 2, validation.seed)
            ranking, choosing = [(0, 1)], [(0, 1)]
        else:
            used = np.unique(parts).tolist()
            scored = used[: max(2, math.ceil(_ENOUGH_ROWS * len(used) / len(parts)))]
            ranking, choosing = [(part,) for part in used], list(combinations(scored, 2))
        if len(np.unique(parts)) < 3:  # Two parts are held out, and a third is learned from.
            raise InputError(
                "Too few rows can be held out to compare settings: copies of a text, and rows of one group, stay "
                f"together. Add rows, or check {option('group')}, {option('latest')} and {option('holdout')}."
            )
        return cls(labels=examples.labels, groups=groups, parts=parts, ranking=ranking, choosing=choosing, folds=folds)

    @cached_property
    def fits(self) -> dict[Held, np.ndarray]:
        """Each fit leaves out these rows."""
        return {held: np.flatnonzero(np.isin(self.parts, held)) for held in (*self.ranking, *self.choosing)}

    def hits(self, held: Held, predicted: np.ndarray) -> np.ndarray:
        """Count the rows that were predicted right, as settings by the parts that a fit left out."""
        rows = self.fits[held]
        right = predicted == self.labels.codes[rows]
        return np.stack([right[:, self.parts[rows] == part].sum(axis=1) for part in held], axis=1)

    def accuracies(self, answers: np.ndarray) -> np.ndarray:
        """Return the accuracy of these answers on each fold."""
        right = answers == self.labels.codes
        return np.array([right[self.fits[held]].mean() for held in self.ranking])

    def nested_answers(self, hits: Mapping[Held, np.ndarray], predicted: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """Answer each row under the `usable` setting that won without it. `predicted` is settings by rows."""
        answers = np.full(len(self.parts), NO_ANSWER)
        for part in {part for pair in self.choosing for part in pair}:
            elsewhere = sum(hits[pair][:, 1 - pair.index(part)] for pair in self.choosing if part in pair)
            rows = self.parts == part
            answers[rows] = predicted[np.argmax(np.where(usable, elsewhere, -1)), rows]
        return answers

    def score(self, answers: np.ndarray, method: str) -> dict[str, Any]:
        """Score the rows that have an answer."""
        rows = answers != NO_ANSWER
        labels = self.labels.take(rows)
        right = answers[rows] == labels.codes
        return held_out_summary(
            accuracy=float(right.mean()),
            interval=grouped_interval(right, self.groups[rows], refit_effect(len(labels), len(self.labels))),
            baseline=int(labels.sizes().max()) / len(labels),
            rows=len(labels),
            method=method,
            macro_f1=macro_f1(class_scores(count_pairs(labels, answers[rows]), labels.classes)),
        )
