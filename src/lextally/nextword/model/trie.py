"""One compact forward trie, in which the n-grams of each order are the prefixes of the next order's.

Nodes are numbered order by order, and alphabetically within an order. The children of a context make a run, and run 0
holds every word. A node packs its last word and its count. The file has no pointers, only two flags for each
node: one marks the first node of a run, the other a node that has children, and the n-th parent owns run n.

A node's weight is its count less a discount. A run's back-off mass is what discounts and pruning took from it, which
goes to the next shorter context:

    p(word | context) = (weight + mass * p(word | shorter context)) / (all weights of the run + mass)

The denominator is summed from the stored values, so a distribution adds up to 1 however coarsely they were rounded.
"""

# Kernels cast integers to steer Numba, which mypy takes for changes of type.
# mypy: disable-error-code="return-value"

from typing import Any, NamedTuple

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.nextword.model.bits import BitLayout, backoff_of, find, weight_of, word_of
from lextally.runtime.kernels import bare_kernel, inline

MAX_ORDER = 6
BLOCK = 32  # A block has this many nodes.
# At each position, a run has a total weight, a back-off mass, and the weight of the word that came next.
TOTAL, BACKOFF, HIT = range(3)


class Trie(NamedTuple):
    entries: np.ndarray
    backoffs: np.ndarray
    firsts: np.ndarray  # Flags are packed 64 to a number. One more `first` stands after the last node.
    parents: np.ndarray
    levels: np.ndarray  # This has the first node of each order, and then the number of nodes.
    discounts: np.ndarray
    layout: BitLayout
    # The other fields are an index, which is made on loading.
    parent_ranks: np.ndarray  # This many parents stand before each group of 64 nodes.
    starts: np.ndarray  # This has the first node of each run, and then the number of nodes.
    block_totals: np.ndarray  # A run's total weight stands at the first block that starts within it, if any does.
    block_maxima: np.ndarray  # No node of a block weighs more than this.

    @property
    def order(self) -> int:
        return len(self.discounts)

    @property
    def size(self) -> int:
        """This is the number of words."""
        return int(self.levels[1])

    def to_arrays(self, name: str) -> dict[str, np.ndarray]:
        return {
            f"{name}.entries": self.entries,
            f"{name}.rests": self.backoffs,
            f"{name}.firsts": self.firsts,
            f"{name}.parents": self.parents,
            f"{name}.levels": self.levels,
            f"{name}.discounts": self.discounts,
            f"{name}.layout": np.array(self.layout),
        }


def packed_size(count: int, width: int) -> int:
    """Give the bytes for `count` numbers of `width` bits, with room to read or write 64 bits past the last."""
    return (count * width // 64 + 2) * 8


@bare_kernel
def _fill_index(trie: Trie) -> int:
    """Write the starts, the totals and the maxima of the blocks, and give the largest word."""
    run, block, largest, total, peak = 0, 0, 0, 0.0, 0.0
    for level in range(len(trie.discounts)):
        for node in range(trie.levels[level], trie.levels[level + 1]):
            if trie.firsts[node >> 6] >> (node & 63) & 1:
                trie.starts[run] = node
                run, block, total = run + 1, (node + BLOCK - 1) // BLOCK, 0.0
            weight = weight_of(trie.entries, trie.layout, trie.discounts, level, node)
            total, peak = total + weight, max(peak, weight) if node % BLOCK else weight
            trie.block_totals[block] = total  # Of the runs that write here, the last is the one that reaches the block.
            trie.block_maxima[node // BLOCK] = peak
            largest = max(largest, word_of(trie.entries, trie.layout, node))
    return largest


def _flag_counts(flags: np.ndarray) -> np.ndarray:
    return np.bitwise_count(flags.view(np.uint64)).astype(np.int64)


def index_trie(*stored: Any) -> Trie:
    """Make a trie from the fields that a file stores, which are those up to `layout`."""
    _, _, firsts, parents, levels, _, _ = stored
    nodes = int(levels[-1])
    trie = Trie(  # type: ignore[misc]
        *stored,
        parent_ranks=np.append(0, _flag_counts(parents).cumsum()),
        starts=np.full(_flag_counts(firsts).sum(), nodes, np.uint32 if nodes < 2**32 else np.int64),
        block_totals=np.zeros(nodes // BLOCK + 2),
        block_maxima=np.zeros(nodes // BLOCK + 1),
    )
    if _fill_index(trie) >= trie.size:
        raise ValueError("an n-gram holds a word that is not in the vocabulary")
    return trie


def load_trie(saved: SavedModel, name: str, size: int) -> Trie:
    """Open a saved trie over `size` words, and check that no kernel can read outside it."""
    entries, backoffs = (saved.array(f"{name}.{part}", np.uint8) for part in ("entries", "rests"))
    firsts, parents, levels = (saved.array(f"{name}.{part}", np.int64) for part in ("firsts", "parents", "levels"))
    discounts = saved.array(f"{name}.discounts", np.float64, 2)
    layout = BitLayout(*saved.array(f"{name}.layout", np.int64).tolist())
    entry_bits = layout.word_bits + layout.count_bits
    shaped = 1 <= len(discounts) <= MAX_ORDER and discounts.shape == (len(levels) - 1, 4)
    saved.require(shaped and np.all((discounts >= 0) & (discounts <= np.arange(4))), f"the discounts of {name}")
    saved.require(levels[0] == 0 and levels[1] == size and np.all(np.diff(levels) >= 0), f"the orders of {name}")
    saved.require(min(layout) > 0 and entry_bits <= 57 and max(layout) <= 32, f"the layout of {name}")
    largest_exponent = (1 << layout.count_bits) >> layout.precision
    saved.require(layout.precision <= 24 and largest_exponent + layout.precision <= 60, f"the counts of {name}")
    nodes = int(levels[-1])
    saved.require(firsts.nbytes == parents.nbytes == packed_size(nodes, 1), f"the flags of {name}")
    saved.require(len(entries) == packed_size(nodes, entry_bits), f"the size of {name}")
    runs = int(_flag_counts(parents).sum()) + 1
    ends_after_last_node = firsts[nodes // 64].view(np.uint64) >> np.uint64(nodes % 64) == 1 and not firsts[-1]
    flagged = firsts[0] & 1 and ends_after_last_node and _flag_counts(firsts).sum() == runs + 1
    saved.require(flagged, f"the runs of {name}")
    saved.require(len(backoffs) == packed_size(runs, layout.backoff_bits), f"the back-off masses of {name}")
    return index_trie(entries, backoffs, firsts, parents, levels, discounts, layout)


@inline
def _popcount(bits: int) -> int:
    """Count the bits that are set, in the form that the compiler turns into one instruction."""
    x = np.uint64(bits)
    x -= x >> np.uint64(1) & np.uint64(0x5555555555555555)
    x = (x & np.uint64(0x3333333333333333)) + (x >> np.uint64(2) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(x * np.uint64(0x0101010101010101) >> np.uint64(56))


@inline
def _children(trie: Trie, node: int) -> tuple[int, int, int]:
    """Find the run that a node owns, and its bounds. The run is -1 if the node is missing or has no children."""
    if node < 0 or not trie.parents[node >> 6] >> (node & 63) & 1:
        return -1, 0, 0
    run = 1 + trie.parent_ranks[node >> 6] + _popcount(trie.parents[node >> 6] & ((1 << (node & 63)) - 1))
    return run, np.int64(trie.starts[run]), np.int64(trie.starts[run + 1])


@inline
def _total(trie: Trie, level: int, start: int, stop: int) -> float:
    """Give the total weight of a run. Only one that is too short to reach the start of a block has to be added up."""
    block = (start + BLOCK - 1) // BLOCK
    if block * BLOCK < stop:
        return trie.block_totals[block]
    total = 0.0
    for node in range(start, stop):
        total += weight_of(trie.entries, trie.layout, trie.discounts, level, node)
    return total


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
    """Find the run of what may follow each length of context at each position. Both outputs start as zeros.

    The context of length `level` fills `spans[row, column + level]` with the run's bounds and the node in it of the
    word that came, or -1; and `masses[row, column + level]` with TOTAL, BACKOFF and HIT.
    """
    entries, layout, discounts = trie.entries, trie.layout, trie.discounts
    for row in range(len(positions)):
        position = positions[row]
        # In running text, the nodes of the last word are the contexts of this one.
        running = row > 0 and position == positions[row - 1] + 1
        for level in range(min(len(discounts), position + 1)):
            run, start, stop = 0, 0, trie.levels[1]
            for at in range(position - (min(level, 1) if running else level), position):
                if running:
                    node = spans[row - 1, column + level - 1, 2] if spans[row - 1, column + level - 1, 1] else -1
                else:
                    node = find(entries, layout, start, stop, symbols[min(ids[at], len(symbols) - 1)])
                run, start, stop = _children(trie, node)
            if run < 0:
                break  # Pruning keeps the suffixes of what it keeps, so no longer context has a run either.
            node = find(entries, layout, start, stop, symbols[min(ids[position], len(symbols) - 1)])
            spans[row, column + level, 0] = start
            spans[row, column + level, 1] = stop
            spans[row, column + level, 2] = node
            masses[row, column + level, TOTAL] = _total(trie, level, start, stop)
            masses[row, column + level, BACKOFF] = backoff_of(trie.backoffs, layout, run)
            if node >= 0:
                masses[row, column + level, HIT] = weight_of(entries, layout, discounts, level, node)


@bare_kernel
def bigram_share(trie: Trie, first: int, second: int) -> float:
    """Give the share that `second` has of the weight of all that follows `first`."""
    run, start, stop = _children(trie, first if first < trie.levels[1] else -1)
    node = -1 if run < 0 else find(trie.entries, trie.layout, start, stop, second)
    if node < 0:
        return 0.0
    return weight_of(trie.entries, trie.layout, trie.discounts, 1, node) / _total(trie, 1, start, stop)


@bare_kernel
def has_likely_word(trie: Trie, context: np.ndarray, allowed: np.ndarray, least_share: float) -> bool:
    """Tell whether any one run after these words gives an allowed word at least this share."""
    for level in range(1, min(len(trie.discounts), len(context) + 1)):
        run, start, stop = 0, 0, trie.levels[1]
        for at in range(len(context) - level, len(context)):
            run, start, stop = _children(trie, find(trie.entries, trie.layout, start, stop, context[at]))
            if run < 0:
                return False
        least = least_share * (_total(trie, level, start, stop) + backoff_of(trie.backoffs, trie.layout, run))
        for block in range(start // BLOCK, (stop - 1) // BLOCK + 1):
            if trie.block_maxima[block] >= least:
                for node in range(max(block * BLOCK, start), min((block + 1) * BLOCK, stop)):
                    weight = weight_of(trie.entries, trie.layout, trie.discounts, level, node)
                    if weight >= least and allowed[word_of(trie.entries, trie.layout, node)]:
                        return True
    return False
