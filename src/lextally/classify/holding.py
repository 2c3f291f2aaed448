"""Which training rows to hold out. The more rows there are, the smaller the share that a true score needs."""

from dataclasses import replace

import numpy as np

from lextally.classify.design import Design
from lextally.io.table import Table
from lextally.learn.folds import ALWAYS_TRAINED, Validation
from lextally.runtime.errors import InputError

FOLDS = 5
MOST_HELD_SCORES = 40_000_000  # Rows times classes.
_FEW_ROWS = 2000  # Up to here, even a fixed method is cross-validated. Past it, about this many rows are held out.
_ENOUGH_ROWS = 4000  # Held-out rows, to fit a blend and to score it within about a point.
_ENOUGH_FOR_RARE_LABELS = 20_000
_MANY_ENTRIES = 8_000_000  # For each 100 classes. Past this, folds cost so much that half the held rows must do.


def draws(hashes: np.ndarray, seed: int) -> np.ndarray:
    """A seeded number from 0 to 1 for each row, the same for copies, and the same whichever other rows there are."""
    return (hashes ^ np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)) * np.uint64(0xD6E8FEB86659FD93) / 2.0**64


def calibration_share(rows: int) -> float:
    return 1.0 if rows <= _FEW_ROWS else min(0.15, _FEW_ROWS / rows)


def choose_folds(
    design: Design, hashes: np.ndarray, validation: Validation, table: Table | None, every_row: bool
) -> tuple[np.ndarray, bool]:
    """Each row's fold, and whether that is one small hold-out which the final fit can go on from."""
    recipe, asked = design.recipe, every_row or replace(validation, seed=0) != Validation()
    small = recipe.method != "auto" and design.rows > _FEW_ROWS and not asked and not design.multi_label
    if small:
        folds = np.where(draws(hashes, validation.seed) < calibration_share(design.rows), 0, ALWAYS_TRAINED)
    else:
        folds = validation.folds(table, design.labels.strata(), hashes, FOLDS)
    if not every_row and not small:
        enough = _ENOUGH_FOR_RARE_LABELS if design.multi_label else _ENOUGH_ROWS
        enough //= 2 if design.entries * max(len(design.labels.classes) / 100, 1) > _MANY_ENTRIES else 1
        folds[folds >= -(-enough * FOLDS // len(folds))] = ALWAYS_TRAINED
        share = MOST_HELD_SCORES / len(design.labels.classes) / max((folds != ALWAYS_TRAINED).sum(), 1)
        folds[draws(hashes, validation.seed + 1) > share] = ALWAYS_TRAINED
    if not every_row:
        _keep_crowds(folds, hashes)
    held = int((folds != ALWAYS_TRAINED).sum())
    if not held or np.bincount(folds + 1)[1:].max() == design.rows:  # All rows are copies, or of one group.
        if asked:
            raise InputError("No rows can be held out and leave others to train on. Check --group and --holdout.")
        return np.full_like(folds, ALWAYS_TRAINED), False
    return folds, small and recipe.limits().keeps_all and recipe.max_size is None


def _keep_crowds(folds: np.ndarray, hashes: np.ndarray) -> None:
    """Train on a text with hundreds of copies. Held out, that one text would decide the score and the calibration."""
    if len(held := np.flatnonzero(folds != ALWAYS_TRAINED)):
        _, text, copies = np.unique(hashes[held], return_inverse=True, return_counts=True)
        folds[held[copies[text] > max(len(held) / 200, 10 * np.median(copies))]] = ALWAYS_TRAINED
