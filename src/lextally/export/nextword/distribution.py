"""The mixture as a graph. Where the model searches for its likeliest words, the graph adds up all of them."""

import numpy as np

from lextally.export.graph import Value, columns, concatenate, exp, log, maximum, minimum, scatter_add, where
from lextally.export.nextword.reading import BEFORE_TEXT
from lextally.export.nextword.tries import Continuations, GraphTrie
from lextally.nextword.model import cache
from lextally.nextword.model.gate import LARGEST_SHIFT, Gate
from lextally.nextword.model.mixture import Mixture
from lextally.nextword.model.trie import MAX_ORDER

_TINY = 1e-30  # This stands for the total of an empty list, which has no weight either.


def distribution(ids: Value, mixture: Mixture, size: int) -> Value:
    """Give the probability that each of `size` words follows a stream, as `Mixture.distribution` does."""
    graph, last = ids.graph, ids[-MAX_ORDER:]
    one, zero = (graph.constant(np.full(1, number, np.float32)) for number in (1, 0))
    lists = {0: Continuations(None, one, zero)}  # The first column is the floor.

    def look_up(trie: int, symbols: Value) -> None:
        placed = mixture.tries[trie]
        found = GraphTrie(graph, placed.trie).continuations(where(last == BEFORE_TEXT, -1, symbols))
        lists.update(enumerate(found, placed.columns.start))

    general = where(last < mixture.words.size, last, mixture.unknown)
    look_up(0, general)
    classes = [graph.constant(row.astype(np.int32)) for row in mixture.classes.classes]
    for trie, row in enumerate(classes, 1):
        look_up(trie, row[general].astype(np.int64))
    if mixture.personal:
        look_up(-1, where(last < size, last, mixture.unknown))
    if mixture.mixed:
        recent, weights = _recall(ids, mixture)
        recent = where(recent < size, recent, mixture.unknown)
        lists.update(enumerate((Continuations(recent, each, zero) for each in weights), mixture.columns["cache"].start))

    ordered = [lists[column] for column in sorted(lists)]
    totals = concatenate([each.weights.sum(keepdims=True) for each in ordered])
    backoffs = concatenate([each.backoff for each in ordered]) + mixture.priors[1]
    last_two = where(general[-1:] == mixture.start, mixture.start, general[::-1][:2])
    gate_classes = classes[0][last_two].astype(np.int64) if classes else last_two * 0
    scales = _weigh(totals, backoffs, gate_classes, mixture) / maximum(totals, _TINY)

    def spread(part: slice, onto: Value | None = None) -> Value:
        for column in range(part.start, part.stop):
            words, amounts = ordered[column].words, ordered[column].weights * scales[column]
            if onto is None or words is None:
                onto = amounts if onto is None else onto + amounts
            elif mixture.fixed_backoff and column < mixture.trained_lists:  # Only the longest context counts.
                onto = graph.op("ScatterElements", onto, words, amounts)
            else:
                onto = scatter_add(onto, words, amounts)
        assert onto is not None
        return onto

    total, floor = spread(mixture.tries[0].columns), scales[0] / (mixture.words.size - 1)
    total = where(total > 0, total, floor) if mixture.fixed_backoff else total + floor
    if classes:
        occurrences, by_class = mixture.classes.occurrences, zero
        for placed, row, own in zip(mixture.tries[1:], classes, mixture.classes.classes, strict=False):
            class_sizes = np.maximum(np.bincount(own, occurrences, placed.trie.size), 1)
            by_class += (spread(placed.columns) / class_sizes).take(row)
        total += by_class * occurrences
    if size > mixture.words.size:
        total = graph.op("Pad", total, [0, size - mixture.words.size])
    return spread(mixture.columns["learned"], spread(mixture.columns["cache"], total))


def _recall(ids: Value, mixture: Mixture) -> tuple[Value, list[Value]]:
    """Give the recent tokens and their weights in each list, as `cache.recall` does."""
    window = len(mixture.decay)
    recent = ids[-window:]
    counts = [(recent != mixture.start) & (recent != BEFORE_TEXT)]
    for back in range(1, cache.LISTS):
        counts.append(counts[-1] & (ids[-window - back : -back] == ids[-back]))
    return recent, [each.astype(np.float32) * mixture.decay[::-1] for each in counts]


def _weigh(totals: Value, backoffs: Value, gate_classes: Value, mixture: Mixture) -> Value:
    """Give each list the weight that smoothing leaves it, and let the gates move those, as `Mixture.weigh` does."""
    graph, shares, present = totals.graph, mixture.priors[0], totals > 0
    kept = totals / maximum(totals + backoffs, _TINY)
    passed = where(present, kept * 0 + mixture.fixed_backoff if mixture.fixed_backoff else 1 - kept, 1)
    # A list gets its component's share, times what each longer list of that component passes on.
    places, ends = np.arange(len(shares)), np.flatnonzero(shares)
    longest = ends[np.searchsorted(ends, places)]
    is_longer = graph.constant((places > places[:, None]) & (places <= longest[:, None]))
    weights = kept * shares[longest] * graph.op("ReduceProd", where(is_longer, passed, 1), [1], keepdims=0)
    features = where(present[:, None], columns(kept, log(1 + totals) / 4, log(1 + backoffs) / 4), 0).reshape(-1)
    contexts = concatenate([[0], gate_classes + [1, 1 + mixture.gate_classes]])  # noqa: RUF005
    for gate in mixture.gates:
        weights = _apply_gate(gate, features, contexts, weights)
    return weights


def _apply_gate(gate: Gate, features: Value, contexts: Value, weights: Value) -> Value:
    known, hidden_units = gate.output_weights.shape
    moved = weights[:known]
    if hidden_units:
        hidden = features[: len(gate.input_weights)] @ gate.input_weights
        hidden += features.like(gate.embeddings)[contexts].sum(axis=0)
        moved *= exp(minimum(maximum(maximum(hidden, 0) @ gate.output_weights.T, -LARGEST_SHIFT), LARGEST_SHIFT))
    return concatenate([moved / moved.sum(), weights[known:]])
