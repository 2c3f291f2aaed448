"""Seeded synthetic text whose vocabulary and distinct n-grams keep growing, as those of real text do.

Each word continues a context of up to three words. Every context has its own endless list of continuations, drawn from
a Zipf law by hashing, and picks from it by a heavy-tailed rank. Run `python -m benchmarks.synthetic WORDS OUT.txt`.
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

LINES, LONGEST = 20_000, 120  # In a block.
CONTEXTS = np.cumsum([0.06, 0.52, 0.22])  # How often a word depends on none, one or two words; otherwise on three.
TAILS = np.array([1.0, 0.33, 0.65, 1.2])  # The lower, the more continuations a context of that length has.
KNEE, COMMON, RANKS = 6000, 0.86, 8_000_000  # Zipf's law bends at this rank, and this share of words lies before it.
SYLLABLES = ["".join(letters).encode() for letters in product("bdfhlmpstw", "aeio", "nr")]


def _mix(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return (values ^ values >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)


def _zipf(uniform: np.ndarray) -> np.ndarray:
    common = 1.6 * (KNEE / 1.6) ** (uniform / COMMON) - 1.6
    rare = KNEE * ((1 - uniform) / (1 - COMMON)) ** -1.15
    return (np.where(uniform < COMMON, common, rare) % RANKS).astype(np.uint64)


def _spelt(ranks: np.ndarray) -> np.ndarray:
    """A row of bytes for each word, padded with zeros, and with room for what follows it."""
    table = np.array([b"", *SYLLABLES], "S4").view(np.uint32)
    rows, left = np.zeros((len(ranks), 4), np.uint32), ranks.astype(np.int32) + 1
    for place in range(4):
        rows[:, place] = table[np.where(left > 0, (left - 1) % len(SYLLABLES) + 1, 0)]
        left = np.maximum(left - 1, 0) // len(SYLLABLES)
    return rows.view(np.uint8)


def blocks(words: int, seed: int = 0) -> Iterator[bytes]:
    """Lines of lower-case words, `words` in all."""
    random = np.random.default_rng(seed)
    while words > 0:
        lengths = np.minimum(1 + random.gamma(1.6, 13.5, LINES).astype(int), LONGEST)
        ends = np.cumsum(lengths)
        ranks, lines, history = np.empty(ends[-1], np.uint64), np.arange(LINES), np.zeros((4, LINES), np.uint64)
        for place in range(LONGEST):
            going = lengths[lines] > place
            lines, history = lines[going], history[:, going]
            depth = np.minimum(CONTEXTS.searchsorted(random.random(len(lines))), place + 1)
            choice = np.minimum((1 - random.random(len(lines))) ** (-1 / TAILS[depth]), 1e18).astype(np.uint64)
            hashed = _mix(history[depth, np.arange(len(lines))] + _mix(choice) + depth.astype(np.uint64))
            word = _zipf(np.where(depth > 0, (hashed >> np.uint64(11)) * 2.0**-53, random.random(len(lines))))
            ranks[ends[lines] - lengths[lines] + place] = word
            history[1:] = _mix(history[:-1] + word + np.uint64(1))
        rows = _spelt(ranks[:words])
        rows[:, -1] = ord(" ")
        rows[np.minimum(ends, len(rows)) - 1, -1] = ord("\n")
        words -= len(rows)
        yield rows.tobytes().translate(None, b"\0")


def write_corpus(path: Path, words: int, seed: int = 0) -> Path:
    with path.open("wb") as file:
        file.writelines(blocks(words, seed))
    return path


if __name__ == "__main__":
    write_corpus(Path(sys.argv[2]), int(float(sys.argv[1])))
