"""A cache language model (Kuhn and De Mori, 1990), in which older tokens count for less.

Recent words, and the words that followed the last one or two, tend to come again.
"""

import numpy as np

from lextally.nextword.model.trie import HIT, TOTAL
from lextally.runtime.kernels import bare_kernel

WINDOW = 200  # Tokens.
LISTS = 3  # Any earlier word; one that came after the last token; one that came after the last two.
BACKOFFS = (20.0, 4.0, 2.0)  # The back-off mass of each.

_DECAY = (1 + np.arange(WINDOW) / 30.0) ** -0.7


@bare_kernel
def recall(
    ids: np.ndarray,
    positions: np.ndarray,
    origins: np.ndarray,
    start: int,
    column: int,
    masses: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill the cache's columns of `masses`, each position looking back no further than its origin.

    `weights[distance - 1, list]` is left holding the weight of each earlier token, as seen from the last position.
    """
    for row in range(len(positions)):
        position, origin = positions[row], origins[row]
        for at in range(position - 1, max(position - 1 - WINDOW, origin), -1):
            if ids[at] == start:
                continue
            distance = position - 1 - at
            for level in range(LISTS):
                if level and (at - level < origin or ids[at - level] != ids[position - level]):
                    break
                weights[distance, level] = _DECAY[distance]
                masses[row, column + level, TOTAL] += _DECAY[distance]
                if ids[at] == ids[position]:
                    masses[row, column + level, HIT] += _DECAY[distance]
