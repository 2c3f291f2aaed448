"""A classifier's scores as a graph. Features are found for all texts at once, then weighed a text at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lextally.classify.model.blocks import CATEGORY, CHARACTERS, LENGTH, MARKED_WORDS, FeatureBlock, term_weights
from lextally.classify.model.classifier import TextClassifier
from lextally.counts.features import MAX_NGRAM
from lextally.counts.weighting import LOG, RAW
from lextally.export.characters import decode, encode, ended, strip
from lextally.export.graph import Graph, Value, arange, concatenate, full, log, maximum, scatter_add, spans, where
from lextally.export.lookup import HashTable
from lextally.export.tokens import GraphTokens, hash_words, keys, longest, tokenise
from lextally.learn.coefficients import without_intercepts
from lextally.text.tokens import END, START

# An n-gram's key is the sum of its symbols, each times the odd multiplier of its place.
_MULTIPLIERS = keys(map(str, range(MAX_NGRAM))) | 1
_LONGEST_FAMILIAR = 200  # A word of more bytes is unfamiliar, unless the model has a feature as long.
_POWERS = 2 ** np.arange(40)

Multiply = Callable[[Value, Value], Value]


@dataclass(frozen=True)
class Field:
    """The tokens of one text column."""

    tokens: GraphTokens
    hashes: Value
    ends: Value  # These are the positions of the tokens that end texts.

    @classmethod
    def of(cls, text: Value, model: TextClassifier) -> "Field":
        tokens = tokenise(text, model.tokenizer)
        most = max(longest(block.features.table.vocabulary.words) for block in model.blocks)
        return cls(tokens, tokens.hashes(max(most, _LONGEST_FAMILIAR)), tokens.is_end.nonzero())

    def totals(self, values: Value) -> Value:
        """Add up a value of each token, text by text."""
        sums = values.cumsum()[self.ends]
        return sums - sums.shifted(1)


def _bounds(is_end: Value) -> Value:
    return concatenate([[0], is_end.nonzero() + 1])


def _symbols(block: FeatureBlock, fields: Sequence[Field], cells: Sequence[Value]) -> tuple[np.ndarray, Value, Value]:
    """Give the symbol of each of a block's words, the symbols of the input, and where each text starts in those."""
    words = block.features.table.vocabulary.words
    if block.kind == CATEGORY:
        names = [word.removeprefix("=") for word in words]
        data = concatenate([[0], encode(strip(decode(ended(cells[block.column]))))])
        zeros = (data == 0).nonzero()
        found = where(zeros[1:] - zeros[:-1] == 1, keys([""])[0], hash_words(data, zeros, 0, longest(names)))
        return keys(names), found, arange(zeros.size)
    field = fields[block.column]
    if block.kind == LENGTH:  # A band such as "=4-7" goes by the number of powers of two that it reaches.
        lengths = field.ends - field.ends.shifted(1, -1) - 1
        bands = (lengths[:, None] >= _POWERS).astype(np.int64).sum(axis=1)
        known = np.array([int(word.partition("-")[2]).bit_length() for word in words], np.int64)
        return known, bands, arange(bands.size + 1)
    if block.kind == CHARACTERS:  # A symbol of 0 would give an n-gram the key of its prefix.
        points = field.tokens.points
        return np.array(list(map(ord, words)), np.int64) + 1, points + 1, _bounds(points == 0)
    if block.kind != MARKED_WORDS:
        return keys(words), field.hashes, _bounds(field.tokens.is_end)
    start, end = keys([START, END])
    is_end = field.tokens.is_end[:, None]
    marked = where(is_end, [end, 1, start], field.hashes[:, None]).reshape(-1)
    symbols = concatenate([[start], marked[(is_end | [True, False, False]).reshape(-1)]])
    return keys(words), symbols, _bounds(symbols == 1)


def _find(block: FeatureBlock, known: np.ndarray, symbols: Value) -> tuple[HashTable, Value]:
    """Make the table of a block's features, and find the slot of each n-gram that starts at each symbol."""
    features, trie = block.features, block.features.table
    node_keys, depths = np.zeros(len(trie) + 1, np.int64), []  # The spare key is the parent of single words.
    for depth, (start, stop) in enumerate(pairwise(trie.levels)):
        nodes = slice(start, stop)
        node_keys[nodes] = node_keys[trie.parent[nodes]] + known[trie.last[nodes]] * _MULTIPLIERS[depth]
        if features.chosen[nodes].any():
            depths.append(depth)
    table, places = HashTable(node_keys[features.nodes]), np.arange(trie.order)
    windows = concatenate([symbols, [1] * trie.order])[arange(symbols.size)[:, None] + places]
    return table, table.find(windows @ (_MULTIPLIERS[places, None] * (places[:, None] <= (depths or [0]))))


def _multiplier(model: TextClassifier, rows: slice, table: HashTable, graph: Graph) -> Multiply:
    """Store these rows of the coefficients, and give the function that multiplies a text's weights by them."""
    coefficients, steps = model.coefficients, None if model.steps is None else table.arrange(model.steps[rows], 1)

    def stored(values: np.ndarray, owners: np.ndarray) -> Value:
        if steps is None:
            return graph.constant(values)
        return graph.constant(np.rint(values / steps[owners]).astype(np.int8)).astype(np.float32)

    if isinstance(coefficients, np.ndarray):
        dense = stored(table.arrange(coefficients[rows]), np.arange(table.size + 1)[:, None])

        def multiply(slots: Value, weights: Value) -> Value:
            return weights @ dense[slots]
    else:
        sparse = without_intercepts(coefficients).take(np.arange(rows.start, rows.stop)[np.argsort(table.slots)])
        lengths = graph.constant(table.arrange(np.diff(coefficients.indptr)[rows]))
        starts, classes = lengths.cumsum() - lengths, graph.constant(sparse.indices)
        values = stored(sparse.values, np.sort(table.slots)[sparse.entry_rows()])

        def multiply(slots: Value, weights: Value) -> Value:
            entries, owners = spans(starts[slots], lengths[slots])
            zeros = full(graph.constant(len(model.classes)), np.float32(0))
            return scatter_add(zeros, classes.take(entries), values.take(entries) * weights.take(owners))

    if steps is None:
        return multiply
    sizes = graph.constant(steps)
    return lambda slots, weights: multiply(slots, weights * sizes[slots])


def _tally(slots: Value) -> tuple[Value, Value]:
    """Count each distinct slot. Sorting them is faster than the Unique operator."""
    slots, _ = slots.graph.op("TopK", slots, slots.graph.op("Shape", slots), dtype=(np.int64, np.int64))
    lasts = (slots > slots.shifted(-1, -1)).nonzero()
    return slots.take(lasts), lasts - lasts.shifted(1, -1)


def score(model: TextClassifier, fields: Sequence[Field], cells: Sequence[Value]) -> tuple[Value, Value]:
    """Give the scores as texts by classes, and a column that marks the texts with no known feature."""
    graph, (term_weight, norm) = fields[0].hashes.graph, term_weights(model.weighting)
    parts, all_bounds = [], []
    for block, rows in zip(model.blocks, pairwise(model.starts), strict=True):
        known, symbols, bounds = _symbols(block, fields, cells)
        table, found = _find(block, known, symbols)
        scale = graph.constant(table.arrange(np.asarray(block.scale)))
        parts.append((block, found, scale, _multiplier(model, slice(*rows), table, graph)))
        all_bounds.append(bounds[:, None])
    bounds = concatenate(all_bounds, axis=1)  # Columns of different lengths are an error here.

    def score_text(text: Value) -> list[Value]:
        scores, lengths = graph.constant(model.intercepts), []
        starts, stops = bounds[text], bounds[text + 1]
        for number, (block, found, scale, multiply) in enumerate(parts):
            slots, counts = _tally(found[starts[[number]] : stops[[number]]].reshape(-1))
            weights = scale.take(slots)
            if term_weight in (LOG, RAW):
                counts = counts.astype(np.float32)
                weights *= 1 + log(counts) if term_weight == LOG else counts
            length = weights.norm(keepdims=True)
            scores += multiply(slots, weights / maximum(length / block.norm, 1e-30) if norm else weights)
            if block.kind != LENGTH:
                lengths.append(length)
        return [scores, concatenate(lengths)]

    scores, lengths = graph.loop(fields[0].ends.size, score_text)
    texts = sum(block.kind != LENGTH for block in model.blocks)
    return scores.reshape(-1, len(model.classes)), lengths.reshape(-1, texts).sum(axis=1, keepdims=True) <= 0
