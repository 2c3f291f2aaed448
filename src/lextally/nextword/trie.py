"""One compact forward trie, in which the n-grams of each order are the prefixes of the next order's.

Nodes are numbered order by order, and alphabetically within an order. The children of a context make a run, and run 0
holds every word. A node packs its last word and its count. There are no pointers, only two flags for each node: one
marks the first node of a run, the other a node that has children, and the n-th parent owns run n.

A node's weight is its count less a discount. A run's rest is what discounts and pruning took from it, which goes to
the next shorter context:

    p(word | context) = (weight + rest * p(word | shorter context)) / (all weights of the run + rest)

The divisor is summed from the stored values, so a distribution adds up to 1 however coarsely they were rounded.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lextally.nextword.bits import find, rest_of, weight_of, word_of
from lextally.runtime.kernels import bare_kernel, inline

if TYPE_CHECKING:
    from lextally.io.modelfile import SavedModel

MAX_ORDER = 6
BLOCK = 32  # Nodes under one peak, and peaks under one summit.
# What is known of a run at a position: its total weight, its rest, and the weight of the word that came next.
TOTAL, REST, HIT = range(3)

_STORED = {"entries": np.uint8, "rests": np.uint8, "firsts": np.int64, "parents": np.int64, "levels": np.int64}


class Trie(NamedTuple):
    entries: np.ndarray
    rests: np.ndarray
    firsts: np.ndarray  # Flags, 64 to a number. One more `first` stands after the last node.
    parents: np.ndarray
    levels: np.ndarray  # The first node of each order, then the number of nodes.
    discounts: np.ndarray
    layout: tuple[int, ...]  # Bits for a word, a count and a rest; then the precision of the last two.
    # The index, which is made on loading.
    first_ranks: np.ndarray  # How many flags come before each 64.
    parent_ranks: np.ndarray
    signposts: np.ndarray  # Where in `firsts` every 64th run starts.
    sums: np.ndarray  # The weight before each block of nodes.
    peaks: np.ndarray  # The largest weight in each block.
    summits: np.ndarray

    @property
    def order(self) -> int:
        return len(self.discounts)

    @property
    def size(self) -> int:
        """The number of words."""
        return int(self.levels[1])

    def to_arrays(self, name: str) -> dict[str, np.ndarray]:
        arrays = {part: getattr(self, part) for part in [*_STORED, "discounts"]} | {"layout": np.array(self.layout)}
        return {f"{name}.{part}": array for part, array in arrays.items()}


def packed_size(count: int, width: int) -> int:
    """Bytes for `count` numbers of `width` bits, with room to read or write whole 64-bit words past the last."""
    return (count * width // 64 + 2) * 8


@bare_kernel
def _survey(
    entries: np.ndarray,
    layout: tuple[int, ...],
    levels: np.ndarray,
    discounts: np.ndarray,
    sums: np.ndarray,
    peaks: np.ndarray,
) -> int:
    """Total each block and find its peak. Gives the largest word."""
    largest = 0
    for level in range(len(discounts)):
        node = levels[level]
        while node < levels[level + 1]:
            block = node // BLOCK
            stop = min((block + 1) * BLOCK, levels[level + 1])
            total = peak = 0.0
            for at in range(node, stop):
                weight = weight_of(entries, layout, discounts, level, at)
                total += weight
                peak = max(peak, weight)
                largest = max(largest, word_of(entries, layout, at))
            sums[block + 1] += total
            peaks[block] = max(peaks[block], peak)
            node = stop
    return largest


def _ranks(flags: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(np.bitwise_count(flags.view(np.uint64)), dtype=np.int64)])


def index_trie(stored: dict[str, np.ndarray], discounts: np.ndarray, layout: tuple[int, ...]) -> Trie:
    blocks = int(stored["levels"][-1]) // BLOCK + 1
    sums, peaks = np.zeros(blocks + 1), np.zeros((blocks // BLOCK + 1) * BLOCK)
    if _survey(stored["entries"], layout, stored["levels"], discounts, sums, peaks) >= stored["levels"][1]:
        raise ValueError("an n-gram holds a word that is not in the vocabulary")
    ranks = _ranks(stored["firsts"]), _ranks(stored["parents"])
    signposts = np.minimum(ranks[0].searchsorted(np.arange(0, ranks[0][-1] + 64, 64), "right"), len(ranks[0]) - 1) - 1
    index = *ranks, signposts, sums.cumsum(), peaks, peaks.reshape(-1, BLOCK).max(axis=1)
    return Trie._make([*(stored[part] for part in _STORED), discounts, layout, *index])


def load_trie(saved: "SavedModel", name: str, size: int) -> Trie:
    """A saved trie over `size` words, checked so that no kernel can read outside it."""
    stored = {part: saved.array(f"{name}.{part}", dtype) for part, dtype in _STORED.items()}
    discounts, levels = saved.array(f"{name}.discounts", np.float64, 2), stored["levels"]
    layout = word_bits, count_bits, rest_bits, precision = tuple(saved.array(f"{name}.layout", np.int64).tolist())
    shaped = 1 <= len(discounts) <= MAX_ORDER and discounts.shape == (len(levels) - 1, 4)
    saved.require(shaped and np.all((discounts >= 0) & (discounts <= np.arange(4))), f"the discounts of {name}")
    saved.require(levels[0] == 0 and levels[1] == size and np.all(np.diff(levels) >= 0), f"the orders of {name}")
    saved.require(min(layout) > 0 and word_bits + count_bits <= 57 and max(layout) <= 32, f"the layout of {name}")
    saved.require((1 << count_bits >> precision) + precision <= 60, f"the counts of {name}")
    nodes = int(levels[-1])
    flags = stored["firsts"].nbytes == stored["parents"].nbytes == packed_size(nodes, 1)
    saved.require(flags and len(stored["entries"]) == packed_size(nodes, word_bits + count_bits), f"the size of {name}")
    trie = index_trie(stored, discounts, layout)
    runs = int(trie.parent_ranks[-1]) + 1
    ends = trie.firsts[0] & 1 and trie.firsts[nodes // 64].view(np.uint64) >> np.uint64(nodes % 64) == 1
    saved.require(ends and not trie.firsts[-1] and trie.first_ranks[-1] == runs + 1, f"the runs of {name}")
    saved.require(len(trie.rests) == packed_size(runs, rest_bits) and precision <= 24, f"the rests of {name}")
    return trie


@inline
def _ones(bits: Any) -> Any:
    """Population count, in the form that the compiler turns into one instruction."""
    x = np.uint64(bits)
    x -= x >> np.uint64(1) & np.uint64(0x5555555555555555)
    x = (x & np.uint64(0x3333333333333333)) + (x >> np.uint64(2) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(x * np.uint64(0x0101010101010101) >> np.uint64(56))


@bare_kernel
def _run_start(firsts: np.ndarray, ranks: np.ndarray, signposts: np.ndarray, run: int) -> int:
    """Where flag number `run` stands."""
    at = signposts[run >> 6]
    size = signposts[(run >> 6) + 1] - at + 1
    while size > 1:
        half = size >> 1
        at += half * (ranks[np.uint64(at + half)] <= run)
        size -= half
    bits = firsts[at]
    for _ in range(run - ranks[at]):
        bits &= bits - 1
    return at * 64 + _ones(~bits & bits - 1)


@bare_kernel
def locate(
    trie: Trie,
    symbols: np.ndarray,
    ids: np.ndarray,
    positions: np.ndarray,
    column: int,
    spans: np.ndarray,
    masses: np.ndarray,
) -> None:
    """For each position and each length of context before it, the run of what may follow. Both outputs start as zeros.

    The context of length `level` fills `spans[row, column + level]` with the run's bounds, and likewise `masses`.
    """
    entries, layout, discounts = trie.entries, trie.layout, trie.discounts
    firsts, first_ranks, parents = trie.firsts, trie.first_ranks, trie.parents
    for row in range(len(positions)):
        position = positions[row]
        for level in range(min(len(discounts), position + 1)):
            run, start, stop = 0, 0, trie.levels[1]
            for at in range(position - level, position):
                node = find(entries, layout, start, stop, symbols[min(ids[at], len(symbols) - 1)])
                if node < 0 or not parents[node >> 6] >> (node & 63) & 1:
                    run = -1
                    break
                run = 1 + trie.parent_ranks[node >> 6] + _ones(parents[node >> 6] & (1 << (node & 63)) - 1)
                start = _run_start(firsts, first_ranks, trie.signposts, run)
                stop = _run_start(firsts, first_ranks, trie.signposts, run + 1)
            if run < 0:
                break  # Pruning keeps the suffixes of what it keeps, so no longer context has a run either.
            left = min(-(-start // BLOCK) * BLOCK, stop)
            right = max(stop // BLOCK * BLOCK, left)
            total = trie.sums[right // BLOCK] - trie.sums[left // BLOCK]
            for step in range(left - start + stop - right):
                node = start + step if start + step < left else right + start + step - left
                total += weight_of(entries, layout, discounts, level, node)
            spans[row, column + level, 0], spans[row, column + level, 1] = start, stop
            masses[row, column + level, TOTAL] = total
            masses[row, column + level, REST] = rest_of(trie.rests, layout, run)
            node = find(entries, layout, start, stop, symbols[min(ids[position], len(symbols) - 1)])
            if node >= 0:
                masses[row, column + level, HIT] = weight_of(entries, layout, discounts, level, node)
