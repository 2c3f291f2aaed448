"""Holding out rows: seeded, stratified, and never parting the copies of a text or the rows of one group.

Every job shares these mechanisms. Each job decides for itself which rows it holds out, and how many.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lextally.io.columns.times import DATE_ORDERS, read_times
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError, check_choice, option
from lextally.runtime.threads import map_threads
from lextally.text.hashing import MULTIPLIER

FOLDS = 5
ALWAYS_TRAINED = -1  # The fold of a row that is never held out.


def draws(keys: np.ndarray, seed: int = 0) -> np.ndarray:
    """Draw a number from 0 to 1 for each 64-bit key. It depends on that key alone, so chunks and shards agree."""
    salted = keys.astype(np.uint64, copy=False) ^ np.uint64(seed * int(MULTIPLIER) % 2**64)
    return salted * np.uint64(0xD6E8FEB86659FD93) / 2.0**64


def draw_folds(keys: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Give each key a random fold. The draws differ from those that held rows out, so that those rows can be split."""
    return (n_folds * draws(keys, seed + 2)).astype(np.intp)


def fold_masks(folds: np.ndarray) -> list[np.ndarray]:
    """Return a mask of the rows that each fold holds out."""
    return [folds == number for number in np.unique(folds[folds != ALWAYS_TRAINED])]


def row_order(masks: Sequence[np.ndarray]) -> np.ndarray:
    """Return the indices that put the folds' results, joined end to end, back in the order of their rows."""
    return np.argsort(np.concatenate([np.flatnonzero(mask) for mask in masks]))


def cross_predict(predict: Callable[[np.ndarray], np.ndarray], folds: np.ndarray) -> np.ndarray:
    """Call `predict` with each fold's mask, on threads, and join its results for those rows in row order."""
    masks = fold_masks(folds)
    return np.concatenate(map_threads(predict, masks))[row_order(masks)] if masks else np.zeros(0, np.intp)


def link(*keys: np.ndarray) -> np.ndarray:
    """Number the groups of rows that share any of the keys, directly or through other rows."""
    codes = [np.unique(key, return_inverse=True)[1] for key in keys]
    if len(codes) == 1 or not len(codes[0]):
        return codes[0]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    starts = np.cumsum([0, *(code.max() + 1 for code in codes)])
    others = np.concatenate([code + start for code, start in zip(codes[1:], starts[1:], strict=False)])
    edges = np.ones(len(others), bool), (np.tile(codes[0], len(codes) - 1), others)
    components = connected_components(coo_array(edges, shape=(starts[-1],) * 2), directed=False)[1]
    return np.unique(components[codes[0]], return_inverse=True)[1]


def _positions(strata: np.ndarray, groups: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
    """Return each row's group, each group's size and stratum, and the groups shuffled, then sorted by stratum."""
    _, first, group, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    return group, sizes, strata[first], shuffled[np.argsort(strata[first[shuffled]], kind="stable")]


def assign_folds(strata: np.ndarray, groups: np.ndarray, n_folds: int = FOLDS, seed: int = 0) -> np.ndarray:
    """Give each row a fold. Small groups are dealt out in turn by stratum, and each large one joins the emptiest."""
    group, sizes, stratum, order = _positions(strata, groups, seed)
    large = sizes > max(len(groups) // (50 * n_folds), 5)
    folds = np.empty(len(sizes), np.int64)
    small = order[~large[order]]
    folds[small] = np.arange(len(small)) % n_folds
    filled = np.bincount(folds[small], sizes[small], n_folds)
    of_stratum: dict[int, np.ndarray] = {}
    for index in sorted(order[large[order]], key=lambda index: -sizes[index]):
        if stratum[index] not in of_stratum:
            alike = small[stratum[small] == stratum[index]]
            of_stratum[stratum[index]] = np.bincount(folds[alike], sizes[alike], n_folds).astype(float)
        own = of_stratum[stratum[index]]
        # A fold's share of this stratum and its share of all rows both count, so that both stay balanced.
        folds[index] = fold = np.argmin(own / max(own.sum(), 1) + filled / max(filled.sum(), 1))
        filled[fold] += sizes[index]
        own[fold] += sizes[index]
    return folds[group]


def hold_out(strata: np.ndarray, groups: np.ndarray, share: float, seed: int = 0) -> np.ndarray:
    """Put about this share of each stratum's groups in fold 0. The rest are ALWAYS_TRAINED."""
    group, sizes, _, order = _positions(strata, groups, seed)
    held = np.empty(len(sizes), bool)
    held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
    return np.where(held[group], 0, ALWAYS_TRAINED)


def hold_out_latest(times: np.ndarray, groups: np.ndarray, share: float) -> np.ndarray:
    """Put the newest rows in fold 0, except those that share a group with an older row."""
    start = np.sort(times)[min(int(len(times) * (1 - share)), len(times) - 1)]
    old = times < start if start > times.min() else times <= start
    return np.where(np.isin(groups, groups[old]), ALWAYS_TRAINED, 0)


@dataclass(frozen=True)
class Validation:
    """These settings say how the user wants rows held out. `group` and `latest` name columns."""

    holdout: float | None = None
    group: str | None = None
    latest: str | None = None
    seed: int = 0
    dates: str | None = None  # This says if `latest` writes 01/02/2024 day-first or month-first.

    def __post_init__(self) -> None:
        if self.dates is not None:
            check_choice(option("dates"), self.dates, DATE_ORDERS)
            if self.latest is None:
                raise InputError(f"{option('dates')} says how to read the column of {option('latest')}. Add that too.")
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise InputError(f"holdout is the share of rows to hold out, between 0 and 1, not {self.holdout}.")
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"seed is a whole number from 0, not {self.seed!r}.")
        object.__setattr__(self, "seed", int(self.seed))

    def groups(self, table: Table | None, hashes: np.ndarray) -> np.ndarray:
        """Number the groups that must stay together: copies, and rows that share a value of the group column."""
        if self.group is None:
            return link(hashes)
        assert table is not None  # Rows come without a table only where no column was named.
        cells = table.column(self.group).str.strip_chars()
        codes = cells.rank("dense").to_numpy().astype(np.int64)
        return link(hashes, np.where((cells == "").to_numpy(), -1 - np.arange(len(codes)), codes))

    def folds(self, table: Table | None, strata: np.ndarray, hashes: np.ndarray, n_folds: int = FOLDS) -> np.ndarray:
        """Give each row the fold in which it is held out. There is one fold if the user asked for a hold-out."""
        groups = self.groups(table, hashes)
        if self.latest is not None:
            assert table is not None
            return hold_out_latest(read_times(table, self.latest, self.dates), groups, self.holdout or 0.2)
        if self.holdout is not None:
            return hold_out(strata, groups, self.holdout, self.seed)
        return assign_folds(strata, groups, n_folds, self.seed)
