"""How alike a row is to its peers: the training rows of the same query. Nothing here looks at a grade."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from lextally.counts.features import word_counts
from lextally.io.modelfile import SavedModel
from lextally.learn.matrix import Matrix
from lextally.relevance.matching import Batch
from lextally.relevance.overlap import dot_runs, joined, owners
from lextally.relevance.pairs import Pairs
from lextally.relevance.terms import find_keys
from lextally.relevance.wordstats import BatchWords, WordStats
from lextally.runtime.threads import map_threads
from lextally.text.tokens import Tokens

MAX_NEIGHBOURS = 64  # For one query. With this cap, the work for a row does not grow with the size of its query.
_PATTERN_WORDS = 6
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
# Each view's weight in the kernel, and how often it is squared first. Chosen by cross-validation.
_KERNEL = {
    "words": (0.12, 0),
    "characters": (0.18, 0),
    "SVD": (0.1, 1),
    "matches": (0.25, 2),
    "other fields": (0.18, 0),
    "embedding": (0.4, 2),
}
_SAME_QUERY = 0.15


def _views(batch: Batch) -> dict[str, Any]:
    """The ways of comparing two rows of a query. In each, a row has length 1 or 0."""
    words, (main, *others) = batch.words, batch.fields
    views = {"words": words.in_training_columns(main.tfidf), "characters": main.letters, "SVD": main.svd}
    views["matches"] = _pattern(batch)
    if others:
        rest = others[0].tfidf if len(others) == 1 else words.tfidf(word_counts(joined(batch.pairs.fields[1:])))
        views["other fields"] = words.in_training_columns(rest)
    if batch.embedded:
        views["embedding"] = batch.embedded.main
    return views


def _pattern(batch: Batch) -> np.ndarray:
    """Rows whose product is the share of the query's words that both found, or both missed."""
    query = batch.pairs.query
    rows = owners(query.offsets)
    places = np.arange(len(rows)) - query.offsets[rows]
    kept = places < _PATTERN_WORDS
    pattern = np.zeros((len(query), _PATTERN_WORDS, 2), np.float32)
    angles = np.where(batch.alignments[0].similarity > 0.6, 0, np.where(batch.anywhere, np.pi / 3, np.pi / 2))[kept]
    pattern[rows[kept], places[kept]] = np.column_stack([np.cos(angles), np.sin(angles)])
    return (
        pattern.reshape(len(query), 2 * _PATTERN_WORDS)
        / np.sqrt(query.lengths.clip(1, _PATTERN_WORDS), dtype=np.float32)[:, None]
    )


@dataclass(frozen=True, eq=False)
class Similarities:
    """Row `r` against the peers from `firsts[r]` on is `values[:, bounds[r]:bounds[r + 1]]`, a line for each view."""

    views: list[str]
    firsts: np.ndarray
    bounds: np.ndarray
    values: np.ndarray
    own: np.ndarray  # The peer that is the row itself, or -1.

    @property
    def has_neighbours(self) -> np.ndarray:
        return np.diff(self.bounds) > (self.own >= 0)

    @cached_property
    def kernel(self) -> np.ndarray:
        """How alike the errors of two rows of one query are expected to be, against the noise in a rating."""
        total = np.full(self.values.shape[1], _SAME_QUERY, np.float32)
        for name, values in zip(self.views, self.values, strict=True):
            weight, squarings = _KERNEL[name]
            for _ in range(squarings):
                values = values * values
            total += np.float32(weight) * values
        return total


def choose_neighbours(pairs: Pairs) -> np.ndarray:
    """Distinct rows, in order of query. A large query keeps those with the lowest hashes, which is a fair sample."""
    rows = np.unique(pairs.keys, return_index=True)[1]
    rows = rows[np.argsort(pairs.query_keys[rows], kind="stable")]
    queries = pairs.query_keys[rows]
    return rows[np.arange(len(rows)) - queries.searchsorted(queries) < MAX_NEIGHBOURS]


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The training rows that new rows are compared with."""

    pairs: Pairs
    views: dict[str, Any]

    def __len__(self) -> int:
        return len(self.pairs)

    @classmethod
    def of(cls, batch: Batch, rows: np.ndarray) -> "Neighbours":
        views = {name: v.take(rows) if isinstance(v, Matrix) else v[rows] for name, v in _views(batch).items()}
        return cls(batch.pairs.take(rows), views)

    @cached_property
    def _by_key(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.pairs.keys)
        return self.pairs.keys[order], np.append(order, -1)

    def compare(self, batch: Batch) -> Similarities:
        firsts, ends = (self.pairs.query_keys.searchsorted(batch.pairs.query_keys, side) for side in _SIDES)
        bounds, views = np.concatenate([[0], np.cumsum(ends - firsts)]), _views(batch)
        values = np.stack(map_threads(lambda name: dot_runs(views[name], self.views[name], firsts, bounds), views))
        keys, order = self._by_key
        return Similarities(list(views), firsts, bounds, values, order[find_keys(keys, batch.pairs.keys)])

    def to_saved(self) -> dict[str, np.ndarray]:
        arrays = {"queries": self.pairs.query_keys, "keys": self.pairs.keys}
        for column, tokens in enumerate([self.pairs.query, *self.pairs.fields]):
            narrow = np.uint16 if len(tokens.vocabulary) <= 1 << 16 else np.int32
            arrays |= {f"{column}.words": tokens.ids.astype(narrow), f"{column}.offsets": tokens.offsets}
        if "embedding" in self.views:
            arrays["embedding"] = self.views["embedding"].astype(np.float16)
        return {f"peers.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel, stats: WordStats, columns: int, embedded: bool) -> "Neighbours":
        queries, keys = saved.array("peers.queries", np.uint64), saved.array("peers.keys", np.uint64)
        size, texts = len(stats.vocabulary), []
        saved.require(
            len(keys) == len(queries) > 0 and (queries[1:] >= queries[:-1]).all(), "its rows are out of order"
        )
        for column in range(columns):
            ids = saved.array(f"peers.{column}.words", np.uint16 if size <= 1 << 16 else np.int32).astype(np.int32)
            offsets = saved.array(f"peers.{column}.offsets", np.int64)
            saved.require(
                len(offsets) == len(keys) + 1
                and (offsets[0], offsets[-1]) == (0, len(ids))
                and (offsets[1:] >= offsets[:-1]).all()
                and ((ids >= 0) & (ids < size)).all(),
                "its rated rows are inconsistent",
            )
            texts.append(Tokens(ids, offsets, stats.vocabulary))
        pairs = Pairs(texts[0], texts[1:], queries, keys, texts[0])
        views = _views(Batch(pairs, BatchWords(stats, stats.vocabulary), None))
        if embedded:
            views["embedding"] = saved.array("peers.embedding", np.float16, 2).astype(np.float32)
            saved.require(len(views["embedding"]) == len(keys), "its embeddings are inconsistent")
        return cls(pairs, views)
