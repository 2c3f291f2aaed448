"""Samples of rows that are drawn by their hashes, and so are the same however a file is cut into chunks."""

import numpy as np

FEW_ROWS = 2000  # Up to so many different rows, even a fixed method is cross-validated. Past it, as many are held out.
MOST_DRAWN_ROWS = 8000  # With their copies; or for a rare class, whose cut needs more rows than a score does.
MOST_HELD_SCORES = 40_000_000  # Rows times classes.


def draws(keys: np.ndarray, seed: int) -> np.ndarray:
    """A seeded number from 0 to 1 for each row, the same for equal keys, whichever other rows there are."""
    return (keys ^ np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)) * np.uint64(0xD6E8FEB86659FD93) / 2.0**64


def tenths(keys: np.ndarray, seed: int) -> np.ndarray:
    """Split held-out rows into parts numbered 0 to 9, keeping each group together."""
    return (10 * draws(keys, seed + 2)).astype(np.intp)


def held_share(rows: int, groups: int = 1) -> float:
    """The share of its rows that a fixed method holds out. More rows only ever make it smaller."""
    return min(0.15, FEW_ROWS / max(groups, 1), MOST_DRAWN_ROWS / max(rows, 1))
