"""Honest folds: stratified, seeded, and never parting copies of a text or rows of one group."""

from dataclasses import dataclass

import numpy as np

from lextally.io.columns.times import DATE_ORDERS, read_times
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError, check_choice, option

ALWAYS_TRAINED = -1  # The fold of a row that is never held out.


def link(*keys: np.ndarray) -> np.ndarray:
    """A group number per row, such that rows sharing any of the keys, directly or through other rows, share it."""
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
    """Each row's group, each group's size and stratum, and the groups shuffled and then lined up by stratum."""
    _, first, group, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    return group, sizes, strata[first], shuffled[np.argsort(strata[first[shuffled]], kind="stable")]


def assign_folds(strata: np.ndarray, groups: np.ndarray, n_folds: int, seed: int = 0) -> np.ndarray:
    """A fold for each row. Groups are dealt out in turn by stratum; a large one goes where most is lacking."""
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
        # The fold's share of the stratum plus its share of all rows: neither may run away.
        folds[index] = fold = np.argmin(own / max(own.sum(), 1) + filled / max(filled.sum(), 1))
        filled[fold] += sizes[index]
        own[fold] += sizes[index]
    return folds[group]


def hold_out(strata: np.ndarray, groups: np.ndarray, share: float, seed: int = 0) -> np.ndarray:
    """Fold 0 for about this share of each stratum's groups, and ALWAYS_TRAINED for the rest."""
    group, sizes, _, order = _positions(strata, groups, seed)
    held = np.empty(len(sizes), bool)
    held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
    return np.where(held[group], 0, ALWAYS_TRAINED)


def hold_out_latest(times: np.ndarray, groups: np.ndarray, share: float) -> np.ndarray:
    """Fold 0 for the newest rows. One whose copy or group is among the older rows stays with it, in training."""
    cut = np.sort(times)[min(int(len(times) * (1 - share)), len(times) - 1)]
    old = times < cut if cut > times.min() else times <= cut
    return np.where(np.isin(groups, groups[old]), ALWAYS_TRAINED, 0)


@dataclass(frozen=True)
class Validation:
    """How the user wants rows held out. `group` and `latest` name columns."""

    holdout: float | None = None
    group: str | None = None
    latest: str | None = None
    seed: int = 0
    dates: str | None = None  # How `latest` writes 01/02/2024: day-first or month-first.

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
        """Rows that must stay together: copies, and those that share a value of the group column."""
        if self.group is None:
            return link(hashes)
        assert table is not None  # Rows come without a table only where no column was named.
        cells = table.column(self.group).str.strip_chars()
        codes = cells.rank("dense").to_numpy().astype(np.int64)
        return link(hashes, np.where((cells == "").to_numpy(), -1 - np.arange(len(codes)), codes))

    def folds(self, table: Table | None, strata: np.ndarray, hashes: np.ndarray, n_folds: int) -> np.ndarray:
        """The fold in which each row is held out: one of `n_folds`, unless the user asked for a single hold-out."""
        groups = self.groups(table, hashes)
        if self.latest is not None:
            assert table is not None
            return hold_out_latest(read_times(table, self.latest, self.dates), groups, self.holdout or 0.2)
        if self.holdout is not None:
            return hold_out(strata, groups, self.holdout, self.seed)
        return assign_folds(strata, groups, n_folds, self.seed)
