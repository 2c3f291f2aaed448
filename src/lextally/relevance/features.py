"""Everything that is learned from the training rows' texts alone, and the features that follow from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lextally.io.modelfile import SavedModel
from lextally.io.table import Table
from lextally.learn.embedding import Embedding, load_embedding
from lextally.learn.matrix import Matrix
from lextally.relevance.matching import Batch, Embedded, measure
from lextally.relevance.neighbours import Neighbours, Similarities, choose_neighbours
from lextally.relevance.overlap import count_shared, joined
from lextally.relevance.pairs import Pairs, cut_columns, split_words
from lextally.relevance.ratings import Columns
from lextally.relevance.spelling import Speller
from lextally.relevance.terms import Crosses, embedded_blocks, match_blocks, plain_blocks
from lextally.relevance.wordstats import BatchWords, WordStats
from lextally.runtime.errors import InputError
from lextally.text.markup import strip_html
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens


@dataclass(frozen=True, eq=False)
class Features:
    """A batch of rows as features. The baseline has only the plain blocks."""

    batch: Batch
    names: list[str]
    measures: np.ndarray
    blocks: dict[str, Matrix]
    similarity: Similarities | None


def _agreement(query: Tokens, field: Tokens) -> float:
    counts = count_shared(query.ids, query.offsets, field.ids, field.offsets, len(query.vocabulary))
    return float(np.mean(counts[6] / np.maximum(counts[2] + counts[3], 1)))


def _readable(cells: pl.Series, tokenizer: Tokenizer) -> list[str]:
    return list(map(strip_html, cells.to_list())) if "html" in tokenizer.steps else cells.to_list()


def _embed(embedding: Embedding | None, cells: list[pl.Series], pairs: Pairs, tokenizer: Tokenizer) -> Embedded | None:
    if embedding is None:
        return None
    query, main = (embedding(_readable(column, tokenizer)) for column in cells[:2])
    corrected = embedding([" ".join(pairs.unstemmed.document(row)) for row in range(len(pairs))])
    distinct, places = np.unique(pairs.unstemmed.ids, return_inverse=True)
    words = embedding(pairs.unstemmed.vocabulary.take(distinct).words)[places]
    # The main field is rounded as the model file rounds it, so that a reloaded model gives the same scores.
    return Embedded(query, corrected, main.astype(np.float16).astype(np.float32), words)


@dataclass(frozen=True, eq=False)
class Featurizer:
    names: tuple[str, ...]  # The query's column, the main field (the one most like the queries), then the others.
    mean_lengths: tuple[float, ...]
    tokenizer: Tokenizer
    speller: Speller
    stats: WordStats
    embedding: Embedding | None
    queries: np.ndarray  # Sorted keys of the training queries...
    trained: np.ndarray  # ...and of the training rows.
    crosses: Crosses | None
    neighbours: Neighbours | None

    @classmethod
    def fit(
        cls, table: Table, columns: Columns, tokenizer: Tokenizer, embedding: Embedding | None, plain: bool = False
    ) -> tuple["Featurizer", Features]:
        names = [columns.query, *columns.text]
        words = split_words(tokenizer, [table.column(name) for name in names])
        query, *fields = cut_columns(words, len(table), len(names))
        agreement = {name: _agreement(query, field) for name, field in zip(columns.text, fields, strict=True)}
        if (text := tuple(sorted(agreement, key=lambda name: (-agreement[name], name)))) != columns.text:
            return cls.fit(table, replace(columns, text=text), tokenizer, embedding, plain)  # One order, one model.
        speller = Speller.fit(joined(fields))
        pairs = Pairs.of(tokenizer, speller, words, len(names))
        cells, stats = [table.column(name) for name in names], WordStats.fit(pairs)
        if embedding is not None:
            embedding = embedding.fit(_readable(cells[1], tokenizer))
        batch = Batch(pairs, BatchWords(stats, stats.vocabulary), _embed(embedding, cells, pairs, tokenizer))
        featurizer = cls(
            tuple(names),
            tuple(float(field.lengths.mean()) for field in pairs.fields),
            tokenizer,
            speller,
            stats,
            embedding,
            np.unique(pairs.query_keys),
            np.unique(pairs.keys),
            None if plain else Crosses.fit(batch),
            None if plain else Neighbours.of(batch, choose_neighbours(pairs)),
        )
        return featurizer, featurizer._features(batch)

    def __call__(self, table: Table) -> Features:
        cells = [table.column(name) for name in self.names]
        pairs = Pairs.of(self.tokenizer, self.speller, split_words(self.tokenizer, cells), len(cells))
        words = BatchWords(self.stats, pairs.query.vocabulary)
        return self._features(Batch(pairs, words, _embed(self.embedding, cells, pairs, self.tokenizer)))

    def _features(self, batch: Batch) -> Features:
        blocks = dict(plain_blocks(batch, self.names, self.queries))
        if self.crosses is None or self.neighbours is None:
            return Features(batch, [], np.zeros((len(batch.pairs), 0), np.float32), blocks, None)
        if batch.embedded and batch.embedded.main.shape[1] != self.neighbours.views["embedding"].shape[1]:
            raise InputError("The embedding differs in size from the one that this model was trained with. Retrain.")
        blocks.update(match_blocks(batch, self.names, len(self.stats.vocabulary)))
        blocks[f"{self.names[0]} words with {self.names[1]} words"] = self.crosses(batch)
        blocks.update(embedded_blocks(batch, self.names))
        names, values = zip(*measure(batch, self.names, self.mean_lengths), strict=True)
        measures = np.ascontiguousarray(np.array(values, np.float32).T)
        return Features(batch, list(names), measures, blocks, self.neighbours.compare(batch))

    def layout(self) -> Features:
        """A batch of no rows, for its names and widths. It needs no embedding."""
        empty = Tokens(np.zeros(0, np.int32), np.zeros(1, np.int64), self.stats.vocabulary.take(np.arange(1)))
        pairs = Pairs(empty, [empty] * len(self.mean_lengths), self.queries[:0], self.queries[:0], empty)
        embedded = (
            Embedded(*[self.neighbours.views["embedding"][:0]] * 4) if self.embedding and self.neighbours else None
        )
        return self._features(Batch(pairs, BatchWords(self.stats, empty.vocabulary), embedded))

    def term_names(self) -> list[str]:
        """A name for each column of the blocks: the queries, single words, the crosses, and any embedding."""
        assert self.neighbours and self.crosses, "The baseline keeps no names."
        words, pairs = self.stats.vocabulary.words, self.neighbours.pairs
        queries = [" ".join(pairs.query.document(row)) for row in pairs.query_keys.searchsorted(self.queries).tolist()]
        crosses = [f"{words[key >> 32]} x {words[key & 0xFFFFFFFF]}" for key in self.crosses.keys.tolist()]
        blocks = self.layout().blocks
        dense = [range(block.width) for block in blocks.values()][-2:] if self.embedding else []
        columns: list[Any] = [queries, *[words] * (len(blocks) - 2 - len(dense)), crosses, *dense]
        return [f"{block}: {name}" for block, names in zip(blocks, columns, strict=True) for name in names]

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = self.stats.to_saved()
        about, vectors = self.embedding.to_saved() if self.embedding else (None, {})
        meta |= {"names": self.names, "mean_lengths": self.mean_lengths, "embedding": about}
        meta["tokenizer"] = self.tokenizer.to_meta()
        arrays |= self.speller.to_saved() | vectors | {"queries": self.queries, "trained": self.trained}
        if self.crosses and self.neighbours:
            arrays |= self.neighbours.to_saved() | {"crosses": self.crosses.keys}
        return meta, arrays

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Featurizer":
        meta, stats, plain = saved.meta, WordStats.from_saved(saved), not saved.has("crosses")
        names, lengths = tuple(map(str, meta["names"])), tuple(map(float, meta["mean_lengths"]))
        saved.require(len(set(names)) == len(names) == len(lengths) + 1 > 1, "its columns are inconsistent")
        tokenizer = Tokenizer.from_meta(meta["tokenizer"])
        embedding = load_embedding(meta["embedding"], saved, tokenizer)
        return cls(
            names,
            lengths,
            tokenizer,
            Speller.from_saved(saved),
            stats,
            embedding,
            saved.array("queries", np.uint64),
            saved.array("trained", np.uint64),
            None if plain else Crosses(saved.array("crosses", np.int64)),
            None if plain else Neighbours.from_saved(saved, stats, len(names), embedding is not None),
        )
