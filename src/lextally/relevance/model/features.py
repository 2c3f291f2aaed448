"""The featurizer holds all that was learned from the training texts alone, and turns new rows into features."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from lextally.io.modelfile import SavedModel
from lextally.io.tables.table import Table
from lextally.learn.pretrained.embedding import Embedding, load_embedding
from lextally.relevance.model.batch import Batch, Embedded
from lextally.relevance.model.constants import Constants
from lextally.relevance.model.matching import Measures, measure
from lextally.relevance.model.neighbours import Neighbours, Similarities
from lextally.relevance.model.pairs import Pairs, readable, split_words
from lextally.relevance.model.segments import find_keys
from lextally.relevance.model.spelling import QuerySpeller
from lextally.relevance.model.terms import TermBlock, cross_block, embedded_blocks, match_blocks, plain_blocks
from lextally.relevance.model.wordstats import WordStats
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens


@dataclass(frozen=True, eq=False)
class FeatureBatch:
    """These are the features of a batch of rows. The baseline has no measures and no similarities."""

    batch: Batch
    groups: list[Measures]
    measures: np.ndarray  # This holds the groups' values, with a column for each measure.
    blocks: list[TermBlock]
    similarities: Similarities | None
    unconfirmed: np.ndarray  # This share of each query matches only by a correction that no rating has confirmed.

    @property
    def names(self) -> list[str]:
        return [f"{group.subject}: {name}" for group in self.groups for name in group.values]


def embed(
    embedding: Embedding, cells: list[pl.Series], pairs: Pairs, tokenizer: Tokenizer, main: np.ndarray | None = None
) -> Embedded:
    if main is None:  # Models and indexes store these in half precision, so new ones are rounded in the same way.
        main = embedding(readable(cells[1], tokenizer), "document").astype(np.float16)
    distinct, places = np.unique(pairs.unstemmed.ids, return_inverse=True)
    return Embedded(
        query=embedding(readable(cells[0], tokenizer), "query"),
        corrected=embedding([" ".join(pairs.unstemmed.document(row)) for row in range(len(pairs))], "query"),
        main=main.astype(np.float32),
        words=embedding(pairs.unstemmed.vocabulary.take(distinct).words, "query")[places],
    )


@dataclass(frozen=True, eq=False)
class Featurizer:
    names: tuple[str, ...]  # The query comes first, then the main field, which is the one most like the queries.
    constants: Constants
    mean_lengths: tuple[float, ...]
    tokenizer: Tokenizer
    speller: QuerySpeller
    stats: WordStats
    embedding: Embedding | None
    queries: np.ndarray  # These are the sorted keys of the training queries.
    typed: np.ndarray | None  # These are their keys before spelling correction, which format 1 lacks.
    trained: np.ndarray  # These are the keys of the whole training rows.
    crosses: np.ndarray | None  # The baseline has neither crosses nor neighbours.
    neighbours: Neighbours | None

    def __call__(self, table: Table, main: np.ndarray | None = None) -> FeatureBatch:
        """`main` has the vectors of the main fields, if an index holds them already."""
        cells = [table.column(name) for name in self.names]
        pairs = Pairs.of(self.tokenizer, self.speller, split_words(self.tokenizer, cells), len(cells))
        embedded = embed(self.embedding, cells, pairs, self.tokenizer, main) if self.embedding else None
        return self.features(Batch(pairs, self.stats, self.constants, embedded))

    @property
    def embedding_source(self) -> str | None:
        return self.embedding.to_saved()[0]["source"] if self.embedding else None

    def features(self, batch: Batch) -> FeatureBatch:
        pairs, blocks = batch.pairs, list(plain_blocks(batch, self.names, self.queries))
        unconfirmed = np.zeros(len(pairs))
        if self.typed is not None and pairs.corrected_share.any():
            unconfirmed = np.where(find_keys(self.typed, pairs.typed_keys) < 0, pairs.corrected_share, 0)
        if self.crosses is None or self.neighbours is None:
            no_measures = np.zeros((len(pairs), 0), np.float32)
            return FeatureBatch(batch, [], no_measures, blocks, None, unconfirmed)
        stored = self.neighbours.embeddings
        if batch.embedded and stored is not None and batch.embedded.main.shape[1] != stored.shape[1]:
            raise InputError("The embedding differs in size from the one that this model was trained with. Retrain.")
        blocks += match_blocks(batch, self.names)
        blocks += [cross_block(batch, self.names, self.crosses), *embedded_blocks(batch, self.names)]
        groups = list(measure(batch, self.names, self.mean_lengths))
        measures = np.array([values for group in groups for values in group.values.values()], np.float32).T.copy()
        return FeatureBatch(batch, groups, measures, blocks, self.neighbours.compare(batch), unconfirmed)

    def layout(self) -> FeatureBatch:
        """Return the features of no rows, which still have their names and widths. No encoder is needed."""
        empty = Tokens(np.zeros(0, np.int32), np.zeros(1, np.int64), self.stats.vocabulary.take(np.arange(1)))
        pairs = Pairs.as_typed(empty, [empty] * len(self.mean_lengths), self.queries[:0], self.queries[:0])
        embedded = None
        if self.neighbours and self.neighbours.embeddings is not None:
            none = self.neighbours.embeddings[:0]
            embedded = Embedded(query=none, corrected=none, main=none, words=none)
        return self.features(Batch(pairs, self.stats, self.constants, embedded))

    def term_names(self) -> list[str]:
        """Name each column of the blocks: the queries, single words, the crosses, and any embedding's dimensions."""
        assert self.neighbours and self.crosses is not None, "The baseline keeps no names."
        words, pairs, layout = self.stats.vocabulary.words, self.neighbours.pairs, self.layout()
        queries = [" ".join(pairs.query.document(row)) for row in pairs.query_keys.searchsorted(self.queries).tolist()]
        crosses = [f"{words[key >> 32]} x {words[key & 0xFFFFFFFF]}" for key in self.crosses.tolist()]
        columns: dict[str, Iterable[str | int]] = {
            layout.blocks[0].name: queries,
            cross_block(layout.batch, self.names, self.crosses).name: crosses,
            **{block.name: range(block.rows.width) for block in embedded_blocks(layout.batch, self.names)},
        }
        return [f"{block.name}: {name}" for block in layout.blocks for name in columns.get(block.name, words)]

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta: dict[str, Any] = {"names": self.names, "mean_lengths": self.mean_lengths, "embedding": None}
        meta |= {"tokenizer": self.tokenizer.to_meta(), "constants": asdict(self.constants)}
        arrays = {"queries": self.queries, "trained": self.trained}
        for part_meta, part_arrays in (self.stats.to_saved(), self.speller.to_saved()):
            meta |= part_meta
            arrays |= part_arrays
        if self.typed is not None:
            arrays["typed"] = self.typed
        if self.embedding:
            meta["embedding"], vectors = self.embedding.to_saved()
            arrays |= vectors
        if self.crosses is not None and self.neighbours:
            arrays |= self.neighbours.to_saved() | {"crosses": self.crosses}
        return meta, arrays

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Featurizer":
        meta, constants, baseline = saved.meta, Constants.from_saved(saved), not saved.has("crosses")
        names, lengths = tuple(map(str, meta["names"])), tuple(map(float, meta["mean_lengths"]))
        saved.require(len(set(names)) == len(names) == len(lengths) + 1 > 1, "its columns are inconsistent")
        tokenizer, stats = Tokenizer.from_meta(meta["tokenizer"]), WordStats.from_saved(saved, constants.svd_min_df)
        return cls(
            names=names,
            constants=constants,
            mean_lengths=lengths,
            tokenizer=tokenizer,
            speller=QuerySpeller.from_saved(saved, constants),
            stats=stats,
            embedding=load_embedding(meta["embedding"], saved, tokenizer) if meta["embedding"] else None,
            queries=saved.array("queries", np.uint64),
            typed=saved.array("typed", np.uint64) if saved.has("typed") else None,
            trained=saved.array("trained", np.uint64),
            crosses=None if baseline else saved.array("crosses", np.int64),
            neighbours=None if baseline else Neighbours.from_saved(saved, stats, constants),
        )
