"""Scoring one short text without leaving compiled code.

A call into NumPy or Numba takes longer than any step of the work on a sentence. So one kernel calls those that batches
use, in the same order, and gives the same scores to the last bit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lextally.classify.model.blocks import CHARACTERS, MARKED_WORDS, FeatureBlock, term_weights
from lextally.counts.ngrams import SEARCHES, find_nodes
from lextally.counts.tally import table_size, tally_positions
from lextally.counts.weighting import NORMS, weigh_rows
from lextally.learn.coefficients import multiply, padded
from lextally.runtime.kernels import inline, kernel
from lextally.text.scanning import SPARE_BYTES, scan_block
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import END, START
from lextally.text.vocabulary import number_words

LONGEST = 4000  # In a text of more characters, it pays to spell each different word only once.

# These follow the text in its buffer, so that they are looked up as any other span is.
_ADDED = np.frombuffer(f" {START}{END}".encode(), np.uint8)
_START_AT, _END_AT = 1, 1 + len(START)


@inline
def _mark_ends(starts: np.ndarray, ends: np.ndarray, count: int, added: int) -> None:
    """Add the marks at both ends of the text, as `Tokens.marked` does."""
    for word in range(count, 0, -1):
        starts[word], ends[word] = starts[word - 1], ends[word - 1]
    starts[0], ends[0] = added + _START_AT, added + _END_AT
    starts[count + 1], ends[count + 1] = added + _END_AT, added + len(_ADDED)


@inline
def _spell(
    text: np.ndarray, starts: np.ndarray, ends: np.ndarray, added: int, spans: np.ndarray, offsets: np.ndarray
) -> None:
    """Put each word's characters between two spaces, as `Tokens.spellings` does, and write their bounds in `spans`."""
    count = 0
    for word in range(len(offsets) - 1):
        for at in range(starts[word] - 1, ends[word] + 1):
            if at < starts[word] or at == ends[word]:
                spans[0, count], spans[1, count] = added, added + 1
                count += 1
            elif text[at] & 0xC0 == 0x80:  # It continues a character.
                spans[1, count - 1] = at + 1
            else:
                spans[0, count], spans[1, count] = at, at + 1
                count += 1
        offsets[word + 1] = count


@kernel
def _add_block(
    source: bytes,
    lower: bool,
    kinds: np.ndarray,
    scores: np.ndarray,
    slots: np.ndarray,
    words: np.ndarray,
    bounds: np.ndarray,
    children: np.ndarray,
    last: np.ndarray,
    columns: np.ndarray,
    scale: np.ndarray,
    coefficients: np.ndarray,
    order: int,
    marked: bool,
    spelt: bool,
    tf: int,
    norm: int,
) -> int:
    """Add one block's part of the scores, and give the number of its features that the text has.

    The first three arguments are from `Tokenizer.scannable`. Those after `scores` are the block's own.
    """
    size = len(source)
    zero = size * 0  # A literal 0 has a type of its own, for which Numba would compile the callees again.
    text, marks = np.empty(size + SPARE_BYTES, np.uint8), np.empty(size + SPARE_BYTES, np.uint8)
    starts, ends, offsets = np.empty(size + 2, np.int64), np.empty(size + 2, np.int64), np.zeros(2, np.int64)
    count, _ = scan_block(np.frombuffer(source, np.uint8), lower, kinds, text, marks, starts, ends, offsets)
    for at in range(len(_ADDED)):
        text[size + at] = _ADDED[at]
    if marked:
        _mark_ends(starts, ends, count, size)
        count += 2
    offsets[1] = count
    if spelt:
        spans, offsets = np.empty((2, size + 2 * count), np.int64), np.zeros(count + 1, np.int64)
        _spell(text, starts, ends, size, spans, offsets)
        starts, ends, count = spans[0], spans[1], offsets[-1]

    known, positions = np.empty(count, np.int32), np.empty(count, np.int32)
    number_words(slots, words, bounds, len(bounds), zero, text, starts, ends, known, zero)
    for at in range(count):
        positions[at] = at
    nodes = np.empty((order, count), np.int32)
    find_nodes(positions, offsets, known, children, last, nodes, np.empty(SEARCHES, np.int64))

    # A batch counts words by the length of the n-gram, and characters by its position. The sums follow that order.
    found = np.empty((1, nodes.size), np.int32)
    for depth in range(order):
        for at in range(count):
            found[0, at * order + depth if spelt else depth * count + at] = nodes[depth, at]
    whole, indptr = np.zeros(2, np.int64), np.zeros(2, np.int64)
    whole[1] = found.size
    indices, counts = np.empty(found.size, np.int32), np.empty(found.size, np.int32)
    seen = np.empty(table_size(found.size), np.int64)
    entries = tally_positions(found, whole, columns, seen, indptr[1:], indices, counts, zero)

    values = np.empty(entries, np.float32)
    weigh_rows(indptr, indices, counts, tf, 1.0, scale, norm, 1.0, values)
    multiply(indptr, indices, values, coefficients, scores)
    return entries


class OneTextScorer:
    """Scores a text for a model with dense coefficients that reads only the words and characters of one column."""

    def __init__(
        self, tokenizer: Tokenizer, blocks: Sequence[FeatureBlock], weighting: str, coefficients: np.ndarray
    ) -> None:
        self._made_of = tokenizer, blocks, weighting, coefficients
        self._scannable = tokenizer.scannable
        # The spare columns, which the kernel needs, can never have the highest score.
        self._intercepts = np.full((1, padded(coefficients.shape[1])), -np.inf, np.float32)
        self._intercepts[0, : coefficients.shape[1]] = coefficients[-1]
        self._blocks: list[tuple[Any, ...]] = []
        for block in blocks:
            features, table = block.features, block.features.table
            tf, norm = term_weights(weighting)
            arrays = *table.vocabulary.index.arrays(), table.children, table.last, features.columns, block.scale
            settings = table.order, block.kind == MARKED_WORDS, block.kind == CHARACTERS, tf, NORMS[norm]
            self._blocks.append((*arrays, coefficients, *settings))
            coefficients = coefficients[features.width :]

    def __reduce__(self) -> tuple[Any, ...]:
        """Each block has a view of the coefficients, which a pickle would otherwise store as a copy."""
        return OneTextScorer, self._made_of

    def __call__(self, text: str) -> tuple[np.ndarray, bool]:
        """Return one row of scores, with spare columns, and whether the text has no known feature."""
        source, lower, kinds = self._scannable(text)
        scores, entries = self._intercepts.copy(), 0
        for block in self._blocks:
            entries += _add_block(source, lower, kinds, scores, *block)
        return scores, not entries
