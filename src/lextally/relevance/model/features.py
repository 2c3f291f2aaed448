"""Everything that is learned from the training rows' texts alone, and the features that follow from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lextally.counts.overlap import count_overlap
from lextally.io.modelfile import SavedModel
from lextally.io.tables.table import Table
from lextally.learn.embedding import Embedding, load_embedding
from lextally.relevance.data.ratings import Columns
from lextally.relevance.model.batch import Batch, Embedded, Topic
from lextally.relevance.model.matching import Measures, measure
from lextally.relevance.model.neighbours import Neighbours, Similarities, choose_neighbours
from lextally.relevance.model.pairs import Pairs, cut_columns, split_words
from lextally.relevance.model.segments import find_keys
from lextally.relevance.model.spelling import Speller
from lextally.relevance.model.terms import Block, Crosses, embedded_blocks, match_blocks, plain_blocks
from lextally.relevance.model.wordstats import BatchWords, WordStats
from lextally.runtime.errors import InputError
from lextally.text.markup import strip_html
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens

_ORDERING_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Features:
    """A batch of rows as features. The baseline has only the plain blocks."""

    batch: Batch
    groups: list[Measures]
    measures: np.ndarray  # The groups' values, with a column for each measure.
    blocks: list[Block]
    similarities: Similarities | None
    doubt: np.ndarray  # The share of each query whose match rests on a correction that no rating has confirmed.

    @property
    def names(self) -> list[str]:
        return [f"{group.subject}: {name}" for group in self.groups for name in group.values]

    @property
    def topics(self) -> list[Topic]:
        return [group.topic for group in self.groups for _ in group.values]


def _order_fields(table: Table, columns: Columns, tokenizer: Tokenizer) -> Columns:
    """The fields that share most with the queries first, so that their given order does not change the model."""
    if len(columns.text) == 1:
        return columns
    sample = table.take(slice(None, None, len(table) // _ORDERING_ROWS + 1))
    words = split_words(tokenizer, [sample.column(name) for name in columns.names])
    rows, closeness = np.arange(len(sample)), {}
    for column, name in enumerate(columns.text, 1):
        overlap = count_overlap(words, rows, rows + column * len(rows))
        closeness[name] = np.mean(overlap.shared / np.maximum(overlap.first_distinct + overlap.second_distinct, 1))
    return replace(columns, text=tuple(sorted(columns.text, key=lambda name: (-closeness[name], name))))


def read_pairs(table: Table, columns: Columns, tokenizer: Tokenizer) -> tuple[Speller, Pairs]:
    """Training rows as words, with their queries corrected from their own products."""
    words = split_words(tokenizer, [table.column(name) for name in columns.names])
    fields = cut_columns(words, len(table), len(columns.names))[1:]
    speller = Speller.fit(Tokens.joined(fields), tokenizer.language)
    return speller, Pairs.of(tokenizer, speller, words, len(columns.names))


def readable(cells: pl.Series, tokenizer: Tokenizer) -> list[str]:
    """Texts as an encoder should see them."""
    return list(map(strip_html, cells.to_list())) if "html" in tokenizer.steps else cells.to_list()


def _embed(embedding: Embedding | None, cells: list[pl.Series], pairs: Pairs, tokenizer: Tokenizer) -> Embedded | None:
    if embedding is None:
        return None
    query, main = (embedding(readable(column, tokenizer)) for column in cells[:2])
    distinct, places = np.unique(pairs.unstemmed.ids, return_inverse=True)
    return Embedded(
        query=query,
        corrected=embedding([" ".join(pairs.unstemmed.document(row)) for row in range(len(pairs))]),
        main=main.astype(np.float16).astype(np.float32),  # As in the model file, so that a reloaded model is the same.
        words=embedding(pairs.unstemmed.vocabulary.take(distinct).words)[places],
    )


@dataclass(frozen=True, eq=False)
class Featurizer:
    names: tuple[str, ...]  # The query's column, the main field (the one most like the queries), then the others.
    mean_lengths: tuple[float, ...]
    tokenizer: Tokenizer
    speller: Speller
    stats: WordStats
    embedding: Embedding | None
    queries: np.ndarray  # Sorted keys of the training queries...
    typed: np.ndarray | None  # ...of the same before correction (models of format 1 lack them)...
    trained: np.ndarray  # ...and of the training rows.
    crosses: Crosses | None  # The baseline has neither of these.
    neighbours: Neighbours | None

    @classmethod
    def fit(
        cls, table: Table, columns: Columns, tokenizer: Tokenizer, embedding: Embedding | None, baseline: bool = False
    ) -> tuple["Featurizer", Features]:
        """Also gives the features of the training rows."""
        columns = _order_fields(table, columns, tokenizer)
        cells = [table.column(name) for name in columns.names]
        speller, pairs = read_pairs(table, columns, tokenizer)
        stats = WordStats.fit(pairs)
        if embedding is not None:
            embedding = embedding.fit(readable(cells[1], tokenizer))
        batch = Batch(pairs, BatchWords(stats, stats.vocabulary), _embed(embedding, cells, pairs, tokenizer))
        featurizer = cls(
            names=columns.names,
            mean_lengths=tuple(float(field.lengths.mean()) for field in pairs.fields),
            tokenizer=tokenizer,
            speller=speller,
            stats=stats,
            embedding=embedding,
            queries=np.unique(pairs.query_keys),
            typed=np.unique(pairs.typed_keys),
            trained=np.unique(pairs.keys),
            crosses=None if baseline else Crosses.fit(batch),
            neighbours=None if baseline else Neighbours.of(batch, choose_neighbours(pairs)),
        )
        return featurizer, featurizer._features(batch)

    def __call__(self, table: Table) -> Features:
        cells = [table.column(name) for name in self.names]
        pairs = Pairs.of(self.tokenizer, self.speller, split_words(self.tokenizer, cells), len(cells))
        words = BatchWords(self.stats, pairs.query.vocabulary)
        return self._features(Batch(pairs, words, _embed(self.embedding, cells, pairs, self.tokenizer)))

    def _features(self, batch: Batch) -> Features:
        pairs, blocks = batch.pairs, list(plain_blocks(batch, self.names, self.queries))
        doubt = np.zeros(len(pairs))
        if self.typed is not None and pairs.respelt.any():
            doubt = np.where(find_keys(self.typed, pairs.typed_keys) < 0, pairs.respelt, 0)
        if self.crosses is None or self.neighbours is None:
            no_measures = np.zeros((len(pairs), 0), np.float32)
            return Features(batch, groups=[], measures=no_measures, blocks=blocks, similarities=None, doubt=doubt)
        stored = self.neighbours.embeddings
        if batch.embedded and stored is not None and batch.embedded.main.shape[1] != stored.shape[1]:
            raise InputError("The embedding differs in size from the one that this model was trained with. Retrain.")
        blocks += match_blocks(batch, self.names)
        blocks += [self.crosses.block(batch, self.names), *embedded_blocks(batch, self.names)]
        groups = list(measure(batch, self.names, self.mean_lengths))
        measures = np.array([values for group in groups for values in group.values.values()], np.float32).T.copy()
        similarities = self.neighbours.compare(batch)
        return Features(batch, groups=groups, measures=measures, blocks=blocks, similarities=similarities, doubt=doubt)

    def layout(self) -> Features:
        """A batch of no rows, for its names and widths. It needs no embedding."""
        empty = Tokens(np.zeros(0, np.int32), np.zeros(1, np.int64), self.stats.vocabulary.take(np.arange(1)))
        pairs = Pairs.as_typed(empty, [empty] * len(self.mean_lengths), self.queries[:0], self.queries[:0])
        embedded = None
        if self.neighbours and self.neighbours.embeddings is not None:
            none = self.neighbours.embeddings[:0]
            embedded = Embedded(query=none, corrected=none, main=none, words=none)
        return self._features(Batch(pairs, BatchWords(self.stats, empty.vocabulary), embedded))

    def term_names(self) -> list[str]:
        """A name for each column of the blocks: the queries, single words, the crosses, and any embedding."""
        assert self.neighbours and self.crosses, "The baseline keeps no names."
        words, pairs, layout = self.stats.vocabulary.words, self.neighbours.pairs, self.layout()
        queries = [" ".join(pairs.query.document(row)) for row in pairs.query_keys.searchsorted(self.queries).tolist()]
        columns: dict[str, Iterable[str | int]] = {
            layout.blocks[0].name: queries,
            self.crosses.block(layout.batch, self.names).name: self.crosses.names(words),
            **{block.name: range(block.rows.width) for block in embedded_blocks(layout.batch, self.names)},
        }
        return [f"{block.name}: {name}" for block in layout.blocks for name in columns.get(block.name, words)]

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta: dict[str, Any] = {"names": self.names, "mean_lengths": self.mean_lengths, "embedding": None}
        meta["tokenizer"] = self.tokenizer.to_meta()
        arrays = {"queries": self.queries, "trained": self.trained}
        for part_meta, part_arrays in (self.stats.to_saved(), self.speller.to_saved()):
            meta |= part_meta
            arrays |= part_arrays
        if self.typed is not None:
            arrays["typed"] = self.typed
        if self.embedding:
            meta["embedding"], vectors = self.embedding.to_saved()
            arrays |= vectors
        if self.crosses and self.neighbours:
            arrays |= self.neighbours.to_saved() | {"crosses": self.crosses.keys}
        return meta, arrays

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Featurizer":
        meta, stats, baseline = saved.meta, WordStats.from_saved(saved), not saved.has("crosses")
        names, lengths = tuple(map(str, meta["names"])), tuple(map(float, meta["mean_lengths"]))
        saved.require(len(set(names)) == len(names) == len(lengths) + 1 > 1, "its columns are inconsistent")
        tokenizer = Tokenizer.from_meta(meta["tokenizer"])
        embedding = load_embedding(meta["embedding"], saved, tokenizer)
        return cls(
            names=names,
            mean_lengths=lengths,
            tokenizer=tokenizer,
            speller=Speller.from_saved(saved),
            stats=stats,
            embedding=embedding,
            queries=saved.array("queries", np.uint64),
            typed=saved.array("typed", np.uint64) if saved.has("typed") else None,
            trained=saved.array("trained", np.uint64),
            crosses=None if baseline else Crosses(saved.array("crosses", np.int64)),
            neighbours=None if baseline else Neighbours.from_saved(saved, stats, len(names), embedding is not None),
        )
