"""How similar a row is to its neighbours: the training rows of the same query. Nothing here looks at a grade."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lextally.counts.features import word_counts
from lextally.io.modelfile import SavedModel
from lextally.learn.matrix import Matrix
from lextally.relevance.model.batch import Batch
from lextally.relevance.model.pairs import Pairs
from lextally.relevance.model.segments import Vectors, dot_runs, find_keys, running_total
from lextally.relevance.model.wordstats import BatchWords, WordStats
from lextally.runtime.threads import map_threads
from lextally.text.tokens import Tokens

MAX_NEIGHBOURS = 64  # For one query. With this cap, the work for a row does not grow with the size of its query.
_PATTERN_WORDS = 6
_THREADED_COMPARISONS = 5_000  # Fewer take less time than starting the threads.


def _views(batch: Batch) -> dict[str, Vectors]:
    """The ways of comparing two rows of a query. In each, a row has length 1 or 0."""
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
    """Rows whose dot product is the share of the query's words that both found, or both missed.

    Each word is a unit vector: along one axis if the main field has it, along the other if no field has it, and
    between them if only another field does.
    """
    queries = batch.query_segments
    places = np.arange(len(queries.rows)) - queries.offsets[queries.rows]
    kept = places < _PATTERN_WORDS
    in_main = batch.query_in_fields.similarity[0] > 0.6
    angles = np.where(in_main, 0, np.where(batch.found_anywhere, np.pi / 3, np.pi / 2))[kept]
    rows, axes = queries.rows[kept], 2 * places[kept]
    pattern = np.zeros((len(batch.pairs), 2 * _PATTERN_WORDS), np.float32)
    pattern[rows, axes], pattern[rows, axes + 1] = np.cos(angles), np.sin(angles)
    words = np.maximum(np.minimum(queries.lengths, _PATTERN_WORDS), 1)
    return pattern / np.sqrt(words, dtype=np.float32)[:, None]


@dataclass(frozen=True, eq=False)
class Similarities:
    """Row `r` against the neighbours from `firsts[r]` on is `values[view, bounds[r]:bounds[r + 1]]`."""

    views: list[str]
    firsts: np.ndarray
    bounds: np.ndarray
    values: np.ndarray
    own: np.ndarray  # The neighbour that is the row itself, or -1.

    @property
    def has_neighbours(self) -> np.ndarray:
        """Other than the row itself."""
        counts = self.bounds[1:] - self.bounds[:-1]
        return np.where(self.own >= 0, counts > 1, counts > 0)


def choose_neighbours(pairs: Pairs) -> np.ndarray:
    """Distinct rows, in order of query. A large query keeps those with the lowest hashes, which is a fair sample."""
    rows = np.unique(pairs.keys, return_index=True)[1]
    rows = rows[np.argsort(pairs.query_keys[rows], kind="stable")]
    queries = pairs.query_keys[rows]
    return rows[np.arange(len(rows)) - queries.searchsorted(queries) < MAX_NEIGHBOURS]


def _id_type(words: int) -> type[np.integer]:
    return np.uint16 if words <= 1 << 16 else np.int32


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The training rows that new rows are compared with."""

    pairs: Pairs
    views: dict[str, Vectors]

    def __len__(self) -> int:
        return len(self.pairs)

    @classmethod
    def of(cls, batch: Batch, rows: np.ndarray) -> "Neighbours":
        views = {name: v.take(rows) if isinstance(v, Matrix) else v[rows] for name, v in _views(batch).items()}
        return cls(batch.pairs.take(rows), views)

    @property
    def embeddings(self) -> np.ndarray | None:
        view = self.views.get("embedding")
        return view if isinstance(view, np.ndarray) else None

    @cached_property
    def _by_key(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted keys, and the neighbour that has each. Position -1 gives -1."""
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
        return Similarities(views=list(views), firsts=firsts, bounds=bounds, values=np.array(values), own=own)

    def to_saved(self) -> dict[str, np.ndarray]:
        """The words are saved, and the views made from them again. Embeddings would need the encoder, so they stay."""
        arrays = {"queries": self.pairs.query_keys, "keys": self.pairs.keys}
        for column, tokens in enumerate([self.pairs.query, *self.pairs.fields]):
            arrays[f"{column}.words"] = tokens.ids.astype(_id_type(len(tokens.vocabulary)))
            arrays[f"{column}.offsets"] = tokens.offsets
        if self.embeddings is not None:
            arrays["embedding"] = self.embeddings.astype(np.float16)
        return {f"peers.{name}": array for name, array in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel, stats: WordStats, columns: int, embedded: bool) -> "Neighbours":
        queries, keys = saved.array("peers.queries", np.uint64), saved.array("peers.keys", np.uint64)
        size, texts = len(stats.vocabulary), []
        saved.require(
            len(keys) == len(queries) > 0 and (queries[1:] >= queries[:-1]).all(), "its rows are out of order"
        )
        for column in range(columns):
            ids = saved.array(f"peers.{column}.words", _id_type(size)).astype(np.int32)
            offsets = saved.array(f"peers.{column}.offsets", np.int64)
            saved.require(
                len(offsets) == len(keys) + 1
                and (offsets[0], offsets[-1]) == (0, len(ids))
                and (offsets[1:] >= offsets[:-1]).all()
                and ((ids >= 0) & (ids < size)).all(),
                "its rated rows are inconsistent",
            )
            texts.append(Tokens(ids, offsets, stats.vocabulary))
        pairs = Pairs.as_typed(texts[0], texts[1:], queries, keys)
        views = _views(Batch(pairs, BatchWords(stats, stats.vocabulary), None))
        if embedded:
            views["embedding"] = saved.array("peers.embedding", np.float16, 2).astype(np.float32)
            saved.require(len(views["embedding"]) == len(keys), "its embeddings are inconsistent")
        return cls(pairs, views)
