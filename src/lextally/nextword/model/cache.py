"""A cache language model (Kuhn and De Mori, 1990), in which older tokens count for less.

Recent words, and the words that followed the last one or two, tend to come again.
"""

import numpy as np

from lextally.nextword.model.trie import HIT, TOTAL
from lextally.runtime.kernels import bare_kernel

LISTS = 3  # They hold every recent word, those that followed the last token, and those that followed the last two.


@bare_kernel
def recall(
    ids: np.ndarray,
    positions: np.ndarray,
    origins: np.ndarray,
    start: int,
    decay: np.ndarray,
    column: int,
    masses: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill the cache's columns of `masses`, each position looking back no further than its origin.

    `decay[distance - 1]` is the weight of a token at that distance. `weights[distance - 1, list]` is left holding the
    weight of each earlier token in each list, as seen from the last position.
    """
    for row in range(len(positions)):
        position, origin = positions[row], origins[row]
        for at in range(position - 1, max(position - 1 - len(decay), origin), -1):
            if ids[at] == start:
                continue
            distance = position - 1 - at
            for level in range(LISTS):
                if level and (at - level < origin or ids[at - level] != ids[position - level]):
                    break
                weights[distance, level] = decay[distance]
                masses[row, column + level, TOTAL] += decay[distance]
                if ids[at] == ids[position]:
                    masses[row, column + level, HIT] += decay[distance]
