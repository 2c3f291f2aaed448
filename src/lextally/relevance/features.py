"""Everything that is learned from the training rows' texts alone, and the features that follow from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lextally.io.modelfile import SavedModel
from lextally.io.table import Table
from lextally.learn.embedding import Embedding, load_embedding
from lextally.learn.matrix import Matrix
from lextally.relevance.lexicon import Lexicon, Pairs, Words, cut_columns, split_words
from lextally.relevance.matching import Batch, Embedded, measure
from lextally.relevance.overlap import count_shared, joined
from lextally.relevance.peers import Likeness, Peers, choose_peers
from lextally.relevance.ratings import Columns
from lextally.relevance.spelling import Speller
from lextally.relevance.terms import Crosses, embedded_blocks, match_blocks, plain_blocks
from lextally.runtime.errors import InputError
from lextally.text.markup import strip_html
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens


@dataclass(frozen=True, eq=False)
class Described:
    """A batch of rows as features. The baseline has only the plain blocks."""

    batch: Batch
    names: list[str]
    measures: np.ndarray
    blocks: dict[str, Matrix]
    likeness: Likeness | None


def _agreement(query: Tokens, field: Tokens) -> float:
    counts = count_shared(query.ids, query.offsets, field.ids, field.offsets, len(query.vocabulary))
    return float(np.mean(counts[6] / np.maximum(counts[2] + counts[3], 1)))


def _readable(cells: pl.Series, tokenizer: Tokenizer) -> list[str]:
    return list(map(strip_html, cells.to_list())) if "html" in tokenizer.steps else cells.to_list()


def _embed(embedding: Embedding | None, cells: list[pl.Series], pairs: Pairs, tokenizer: Tokenizer) -> Embedded | None:
    if embedding is None:
        return None
    query, main = (embedding(_readable(column, tokenizer)) for column in cells[:2])
    mended = embedding([" ".join(pairs.spelt.document(row)) for row in range(len(pairs))])
    distinct, places = np.unique(pairs.spelt.ids, return_inverse=True)
    words = embedding(pairs.spelt.vocabulary.take(distinct).words)[places]
    # The main field is rounded as the model file rounds it, so that a reloaded model gives the same scores.
    return Embedded(query, mended, main.astype(np.float16).astype(np.float32), words)


@dataclass(frozen=True, eq=False)
class Featurizer:
    names: tuple[str, ...]  # The query's column, the main field (the one most like the queries), then the others.
    mean_lengths: tuple[float, ...]
    tokenizer: Tokenizer
    speller: Speller
    lexicon: Lexicon
    embedding: Embedding | None
    queries: np.ndarray  # Sorted keys of the training queries...
    trained: np.ndarray  # ...and of the training rows.
    crosses: Crosses | None
    peers: Peers | None

    @classmethod
    def fit(
        cls, table: Table, columns: Columns, tokenizer: Tokenizer, embedding: Embedding | None, plain: bool = False
    ) -> tuple["Featurizer", Described]:
        names = [columns.query, *columns.text]
        words = split_words(tokenizer, [table.column(name) for name in names])
        query, *fields = cut_columns(words, len(table), len(names))
        agreement = {name: _agreement(query, field) for name, field in zip(columns.text, fields, strict=True)}
        if (text := tuple(sorted(agreement, key=lambda name: (-agreement[name], name)))) != columns.text:
            return cls.fit(table, replace(columns, text=text), tokenizer, embedding, plain)  # One order, one model.
        speller = Speller.fit(joined(fields))
        pairs = Pairs.of(tokenizer, speller, words, len(names))
        cells, lexicon = [table.column(name) for name in names], Lexicon.fit(pairs)
        if embedding is not None:
            embedding = embedding.fit(_readable(cells[1], tokenizer))
        batch = Batch(pairs, Words(lexicon, lexicon.vocabulary), _embed(embedding, cells, pairs, tokenizer))
        featurizer = cls(
            tuple(names),
            tuple(float(field.lengths.mean()) for field in pairs.fields),
            tokenizer,
            speller,
            lexicon,
            embedding,
            np.unique(pairs.query_keys),
            np.unique(pairs.keys),
            None if plain else Crosses.fit(batch),
            None if plain else Peers.of(batch, choose_peers(pairs)),
        )
        return featurizer, featurizer._describe(batch)

    def __call__(self, table: Table) -> Described:
        cells = [table.column(name) for name in self.names]
        pairs = Pairs.of(self.tokenizer, self.speller, split_words(self.tokenizer, cells), len(cells))
        words = Words(self.lexicon, pairs.query.vocabulary)
        return self._describe(Batch(pairs, words, _embed(self.embedding, cells, pairs, self.tokenizer)))

    def _describe(self, batch: Batch) -> Described:
        blocks = dict(plain_blocks(batch, self.names, self.queries))
        if self.crosses is None or self.peers is None:
            return Described(batch, [], np.zeros((len(batch.pairs), 0), np.float32), blocks, None)
        if batch.embedded and batch.embedded.main.shape[1] != self.peers.views["embedding"].shape[1]:
            raise InputError("The embedding differs in size from the one that this model was trained with. Retrain.")
        blocks.update(match_blocks(batch, self.names, len(self.lexicon.vocabulary)))
        blocks[f"{self.names[0]} words with {self.names[1]} words"] = self.crosses(batch)
        blocks.update(embedded_blocks(batch, self.names))
        names, values = zip(*measure(batch, self.names, self.mean_lengths), strict=True)
        measures = np.ascontiguousarray(np.array(values, np.float32).T)
        return Described(batch, list(names), measures, blocks, self.peers.compare(batch))

    def layout(self) -> Described:
        """A batch of no rows, for its names and widths. It needs no embedding."""
        empty = Tokens(np.zeros(0, np.int32), np.zeros(1, np.int64), self.lexicon.vocabulary.take(np.arange(1)))
        pairs = Pairs(empty, [empty] * len(self.mean_lengths), self.queries[:0], self.queries[:0], empty)
        embedded = Embedded(*[self.peers.views["embedding"][:0]] * 4) if self.embedding and self.peers else None
        return self._describe(Batch(pairs, Words(self.lexicon, empty.vocabulary), embedded))

    def term_names(self) -> list[str]:
        """A name for each column of the blocks: the queries, single words, the crosses, and any embedding."""
        assert self.peers and self.crosses, "The baseline keeps no names."
        words, pairs = self.lexicon.vocabulary.words, self.peers.pairs
        queries = [" ".join(pairs.query.document(row)) for row in pairs.query_keys.searchsorted(self.queries).tolist()]
        crosses = [f"{words[key >> 32]} x {words[key & 0xFFFFFFFF]}" for key in self.crosses.keys.tolist()]
        blocks = self.layout().blocks
        dense = [range(block.width) for block in blocks.values()][-2:] if self.embedding else []
        columns: list[Any] = [queries, *[words] * (len(blocks) - 2 - len(dense)), crosses, *dense]
        return [f"{block}: {name}" for block, names in zip(blocks, columns, strict=True) for name in names]

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = self.lexicon.to_saved()
        about, vectors = self.embedding.to_saved() if self.embedding else (None, {})
        meta |= {"names": self.names, "mean_lengths": self.mean_lengths, "embedding": about}
        meta["tokenizer"] = self.tokenizer.to_meta()
        arrays |= self.speller.to_saved() | vectors | {"queries": self.queries, "trained": self.trained}
        if self.crosses and self.peers:
            arrays |= self.peers.to_saved() | {"crosses": self.crosses.keys}
        return meta, arrays

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Featurizer":
        meta, lexicon, plain = saved.meta, Lexicon.from_saved(saved), not saved.has("crosses")
        names, lengths = tuple(map(str, meta["names"])), tuple(map(float, meta["mean_lengths"]))
        saved.require(len(set(names)) == len(names) == len(lengths) + 1 > 1, "its columns are inconsistent")
        tokenizer = Tokenizer.from_meta(meta["tokenizer"])
        embedding = load_embedding(meta["embedding"], saved, tokenizer)
        return cls(
            names,
            lengths,
            tokenizer,
            Speller.from_saved(saved),
            lexicon,
            embedding,
            saved.array("queries", np.uint64),
            saved.array("trained", np.uint64),
            None if plain else Crosses(saved.array("crosses", np.int64)),
            None if plain else Peers.from_saved(saved, lexicon, len(names), embedding is not None),
        )
