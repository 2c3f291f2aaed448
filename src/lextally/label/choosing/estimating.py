"""How good the answers so far are, and what the latest of them added. Both are measured on the random rows alone."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lextally.label.rows import RANDOM_ROWS_METHOD
from lextally.learn.folds import assign_folds, cross_predict
from lextally.learn.metrics import difference_interval, refit_effect, wilson_interval
from lextally.runtime.results import held_out_score


def cross_validate(
    guess: Callable[[np.ndarray, set[int]], np.ndarray],
    rows: np.ndarray,
    truth: Sequence[Sequence[int]],
    groups: np.ndarray,
    *,
    latest: Collection[int],
    labelled: int,
    metric: str,
    seed: int,
) -> dict[str, Any]:
    """Score `guess`, which gives some rows their likeliest class without the labels of the rows in a set.

    The gain compares two models on the same rows and folds, one of which lacks the `latest` answers. Two estimates
    that were made at different times have different rows, so their difference would be mostly chance.
    """
    folds = assign_folds(np.array([codes[0] for codes in truth]), groups, seed=seed)

    def right_without(unseen: Collection[int]) -> np.ndarray:
        # The limit is global. If each fold set it, the first to end would lift it for the others.
        with threadpool_limits(1, "blas"):
            guesses = cross_predict(lambda held: guess(rows[held], {*unseen, *rows[held].tolist()}), folds)
        return np.array([code in codes for code, codes in zip(guesses.tolist(), truth, strict=True)])

    right, gain = right_without(()), None
    if latest:
        before = right_without(latest)
        interval = difference_interval(before, right, groups)
        gain = {"answers": len(latest), "score": right.mean() - before.mean(), "interval": interval}
    worth = len(np.unique(groups)) / refit_effect(len(rows), labelled)
    return held_out_score(
        metric=metric,
        score=right.mean(),
        interval=wilson_interval(right.mean() * worth, worth),
        baseline=np.bincount(np.concatenate(truth)).max() / len(rows),
        rows=len(rows),
        method=RANDOM_ROWS_METHOD,
        gain=gain,
    )
