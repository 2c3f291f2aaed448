"""Comparing a row with its neighbours, which are the training rows of the same query. No grade is used here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lextally.counts.features import word_counts
from lextally.io.modelfile import SavedModel
from lextally.learn.matrix import Matrix
from lextally.relevance.model.batch import Batch
from lextally.relevance.model.constants import Constants
from lextally.relevance.model.pairs import Pairs
from lextally.relevance.model.segments import Vectors, are_indices, are_offsets, dot_runs, find_keys, running_total
from lextally.relevance.model.wordstats import WordStats
from lextally.runtime.threads import map_threads
from lextally.text.tokens import Tokens

_THREADED_COMPARISONS = 5_000  # Fewer comparisons take less time than starting the threads.


def _views(batch: Batch) -> dict[str, Vectors]:
    """Return the vectors by which two rows of a query are compared. In each view, a row has length 1 or 0."""
    main, *others = batch.columns[1:]
    views: dict[str, Vectors] = {
        "words": main.training_tfidf,
        "characters": main.trigrams,
        "SVD": main.svd,
        "matches": _match_pattern(batch),
    }
    if len(others) == 1:
        views["other fields"] = others[0].training_tfidf
    elif others:
        tfidf = batch.words.tfidf(word_counts(Tokens.joined(batch.pairs.fields[1:])))
        views["other fields"] = batch.words.in_training_columns(tfidf)
    if batch.embedded:
        views["embedding"] = batch.embedded.main
    return views


def _match_pattern(batch: Batch) -> np.ndarray:
    """Make vectors whose dot product is the share of the query's words that two rows both found, or both missed.

    Each word is a unit vector: along one axis if the main field has it, along the other if no field has it, and
    between them if only another field does.
    """
    queries, max_words = batch.query_segments, batch.constants.pattern_words
    places = np.arange(len(queries.rows)) - queries.offsets[queries.rows]
    kept = places < max_words
    in_main = batch.query_in_fields.similarity[0] > batch.constants.pattern_similarity
    angles = np.where(in_main, 0, np.where(batch.found_anywhere, np.pi / 3, np.pi / 2))[kept]
    rows, axes = queries.rows[kept], 2 * places[kept]
    pattern = np.zeros((len(batch.pairs), 2 * max_words), np.float32)
    pattern[rows, axes], pattern[rows, axes + 1] = np.cos(angles), np.sin(angles)
    words = np.maximum(np.minimum(queries.lengths, max_words), 1)
    return pattern / np.sqrt(words, dtype=np.float32)[:, None]


@dataclass(frozen=True, eq=False)
class Similarities:
    """The cosines of row `r` with its neighbours, from `firsts[r]` on, are `values[view, bounds[r]:bounds[r + 1]]`."""

    views: list[str]
    firsts: np.ndarray
    bounds: np.ndarray
    values: np.ndarray
    own: np.ndarray  # This is the neighbour that is the row itself, or -1.
    constants: Constants

    @property
    def has_neighbours(self) -> np.ndarray:
        """Tell whether each row has a neighbour other than itself."""
        counts = self.bounds[1:] - self.bounds[:-1]
        return np.where(self.own >= 0, counts > 1, counts > 0)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Return the covariance of each row's error with each neighbour's, where a rating's noise has variance 1."""
        total = np.full(self.values.shape[1], self.constants.base_covariance, np.float32)
        for view, cosines in zip(self.views, self.values, strict=True):
            for _ in range(self.constants.view_squarings.get(view, 0)):
                cosines = cosines * cosines
            total += self.constants.view_weights[view] * cosines
        return total


def _id_type(words: int) -> type[np.integer]:
    return np.uint16 if words <= 1 << 16 else np.int32


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A model keeps these training rows, in order of query, to compare new rows with."""

    pairs: Pairs
    views: dict[str, Vectors]

    def __len__(self) -> int:
        return len(self.pairs)

    @classmethod
    def of(cls, batch: Batch, rows: np.ndarray) -> "Neighbours":
        views = {name: v.take(rows) if isinstance(v, Matrix) else v[rows] for name, v in _views(batch).items()}
        pairs, fields = batch.pairs, [field.take(rows) for field in batch.pairs.fields]
        return cls(Pairs.as_typed(pairs.query.take(rows), fields, pairs.query_keys[rows], pairs.keys[rows]), views)

    @property
    def embeddings(self) -> np.ndarray | None:
        view = self.views.get("embedding")
        return view if isinstance(view, np.ndarray) else None

    @cached_property
    def _by_key(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted keys, and the neighbour that has each. A last entry maps position -1 to -1."""
        order = np.argsort(self.pairs.keys)
        return self.pairs.keys[order], np.append(order, -1)

    def compare(self, batch: Batch) -> Similarities:
        queries, views = self.pairs.query_keys, _views(batch)
        firsts = queries.searchsorted(batch.pairs.query_keys)
        bounds = running_total(queries.searchsorted(batch.pairs.query_keys, "right") - firsts)

        def cosines(view: str) -> np.ndarray:
            return dot_runs(views[view], self.views[view], firsts, bounds)

        values = map_threads(cosines, views) if bounds[-1] > _THREADED_COMPARISONS else list(map(cosines, views))
        keys, order = self._by_key
        own = order[find_keys(keys, batch.pairs.keys)]
        return Similarities(list(views), firsts, bounds, np.array(values), own, batch.constants)

    def to_saved(self) -> dict[str, np.ndarray]:
        """Save the words and any embeddings. Loading makes the other views from the words again."""
        arrays = {"queries": self.pairs.query_keys, "keys": self.pairs.keys}
        for column, tokens in enumerate([self.pairs.query, *self.pairs.fields]):
            arrays[f"{column}.words"] = tokens.ids.astype(_id_type(len(tokens.vocabulary)))
            arrays[f"{column}.offsets"] = tokens.offsets
        if self.embeddings is not None:
            arrays["embedding"] = self.embeddings.astype(np.float16)
        return {f"peers.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel, stats: WordStats, constants: Constants) -> "Neighbours":
        queries, keys = saved.array("peers.queries", np.uint64), saved.array("peers.keys", np.uint64)
        size, texts, in_order = len(stats.vocabulary), [], (queries[1:] >= queries[:-1]).all()
        saved.require(len(keys) == len(queries) > 0 and in_order, "its rows are out of order")
        for column in range(len(saved.meta["names"])):
            ids = saved.array(f"peers.{column}.words", _id_type(size)).astype(np.int32)
            offsets = saved.array(f"peers.{column}.offsets", np.int64)
            consistent = are_offsets(offsets, len(keys), len(ids)) and are_indices(ids, size)
            saved.require(consistent, "its rated rows are inconsistent")
            texts.append(Tokens(ids, offsets, stats.vocabulary))
        pairs = Pairs.as_typed(texts[0], texts[1:], queries, keys)
        views = _views(Batch(pairs, stats, constants))
        if saved.meta["embedding"]:
            views["embedding"] = saved.array("peers.embedding", np.float16, 2).astype(np.float32)
            saved.require(len(views["embedding"]) == len(keys), "its embeddings are inconsistent")
        return cls(pairs, views)
