"""A classifier's features: blocks of columns, each drawn from one input column in one way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np
import polars as pl

from lextally.classify.model.columns import Columns, Inputs
from lextally.classify.training.recipe import Recipe
from lextally.counts.features import Features
from lextally.counts.weighting import BINARY, LOG, RAW, weigh
from lextally.io.modelfile import SavedModel
from lextally.learn.matrix import Matrix
from lextally.runtime.threads import map_threads
from lextally.text.tokens import END, START, Tokens
from lextally.text.vocabulary import Vocabulary

WORDS, MARKED_WORDS, CHARACTERS, CATEGORY, LENGTH = "words", "marked", "characters", "category", "length"
_TERM_WEIGHTS = {"counts": RAW, "binary": BINARY, "tfidf": LOG}
# Character n-grams help most where words are too few to go round, so the more tokens there are, the fewer are used.
_CHARACTERS_UP_TO = {2_000_000: (2, 5), 8_000_000: (5, 5)}
_TOKENS_FOR_THREADS = 400_000  # With more, each block shares out its own work. With fewer, each takes a thread.
_UNSPACED = 1.5  # Characters to a token. With fewer, the script is one whose letters are tokens.
_MARKS = Tokens(np.arange(2, dtype=np.int32), np.array([0, 2]), Vocabulary.of([START, END]))


def term_weights(weighting: str) -> tuple[int, str | None]:
    """What a count is worth, and the norm of a row."""
    return _TERM_WEIGHTS[weighting], "l2" if weighting == "tfidf" else None


def _one_token_each(cells: Sequence[str]) -> Tokens:
    column = pl.Series(cells, dtype=pl.String).str.replace_all("\0", " ", literal=True)
    names = column.unique()
    ids = column.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32)
    return Tokens(ids, np.arange(len(ids) + 1), Vocabulary.of([f"={name}" for name in names]))


def _length_bands(tokens: Tokens) -> Tokens:
    """One token for each text, which names its length to the power of two: "=4-7"."""
    bands = np.frexp(tokens.lengths)[1].astype(np.int32)
    names = [f"={2**band // 2}-{2**band - 1}" for band in range(bands.max(initial=0) + 1)]
    return Tokens(bands, np.arange(len(bands) + 1), Vocabulary.of(names))


def _source(kind: str, column: int, inputs: Inputs, tokens: Sequence[Tokens]) -> Tokens:
    if kind == CATEGORY:
        return _one_token_each(inputs.categories[column])
    if kind == LENGTH:
        return _length_bands(tokens[column])
    return tokens[column].marked() if kind == MARKED_WORDS else tokens[column]


@dataclass(frozen=True, eq=False)
class Block:
    """`column` is a place among the text columns, or for a category among the category columns."""

    kind: str
    column: int
    features: Features
    scale: np.ndarray | None = None  # Each feature's IDF, or 1. Set once training has seen the counts.

    @classmethod
    def fit(
        cls, kind: str, column: int, inputs: Inputs, tokens: Sequence[Tokens], ngrams: tuple[int, int]
    ) -> tuple["Block", Matrix]:
        source = _source(kind, column, inputs, tokens)
        features, counts = Features.fit(source, ngrams, "char_wb" if kind == CHARACTERS else "word")
        if kind == MARKED_WORDS:  # The bare marks are in every text, and would make an unknown text look known.
            keep = np.ones(features.width, bool)
            keep[features.count(_MARKS).indices] = False
            features, counts = features.keep(keep), counts.keep_columns(keep)
        return cls(kind, column, features), counts

    @property
    def is_text(self) -> bool:
        return self.kind not in (CATEGORY, LENGTH)

    @property
    def norm(self) -> float:
        """The length of this block's part of a TF-IDF row."""
        return 1.0 if self.is_text else 0.5

    def source(self, inputs: Inputs, tokens: Sequence[Tokens]) -> Tokens:
        return _source(self.kind, self.column, inputs, tokens)

    def weigh(self, counts: Matrix, weighting: str, scale: np.ndarray | None = None) -> Matrix:
        scale = self.scale if scale is None else scale
        assert scale is not None
        return weigh(counts, scale, *term_weights(weighting), self.norm)

    def keep(self, columns: np.ndarray) -> "Block":
        scale = None if self.scale is None else self.scale[columns]
        return replace(self, features=self.features.keep(columns), scale=scale)

    def to_saved(self, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = self.features.to_saved(name)
        return {"kind": self.kind, "column": self.column, **meta}, arrays | {f"{name}.scale": np.asarray(self.scale)}

    @classmethod
    def from_saved(cls, saved: SavedModel, name: str, meta: dict[str, Any], columns: Columns) -> "Block":
        features, scale = Features.from_saved(saved, name, meta), saved.array(f"{name}.scale", np.float32)
        kind, column = meta["kind"], meta["column"]
        saved.require(
            kind in (WORDS, MARKED_WORDS, CHARACTERS, CATEGORY, LENGTH)
            and column in range(len(columns.category if kind == CATEGORY else columns.text))
            and features.unit == ("char_wb" if kind == CHARACTERS else "word")
            and len(scale) == features.width,
            f"its {name} is inconsistent",
        )
        return cls(kind, int(column), features, scale)


@dataclass(frozen=True, eq=False)
class JoinedBlocks:
    """The counts of some blocks side by side, so that each fold and learner has only to write new values."""

    parts: Matrix  # Each block's part of a row is a row of its own here, as it has a length of its own.
    norms: list[float]

    @classmethod
    def of(cls, blocks: Sequence[Block], counts: Sequence[Matrix]) -> "JoinedBlocks":
        joined = Matrix.side_by_side(counts)
        if len(counts) > 1:
            lengths = np.column_stack([np.diff(part.indptr) for part in counts])
            joined = replace(joined, indptr=np.append(0, np.cumsum(lengths)))
        return cls(joined, [block.norm for block in blocks])

    def weigh(self, weighting: str, scales: Sequence[np.ndarray]) -> Matrix:
        """What `Block.weigh` gives for each block, side by side."""
        tf, norm = term_weights(weighting)
        parts = weigh(self.parts, np.concatenate(scales), tf, norm)
        if norm and min(self.norms) < 1:
            parts.values[:] *= np.repeat(np.resize(self.norms, len(parts)), np.diff(parts.indptr))
        return replace(parts, indptr=np.ascontiguousarray(parts.indptr[:: len(self.norms)]))


def _characters(fields: Sequence[Tokens]) -> int:
    """In all the tokens."""
    total = 0
    for tokens in fields:
        data = tokens.vocabulary.data
        continuations = tokens.vocabulary.count_bytes((data >= 0x80) & (data < 0xC0))  # Of UTF-8.
        total += int(tokens.counts() @ (np.diff(tokens.vocabulary.bounds) - 1 - continuations))
    return total


def count_blocks(
    inputs: Inputs, tokens: Sequence[Tokens], recipe: Recipe, meanwhile: Callable[[], object] | None = None
) -> list[tuple[Block, Matrix]]:
    """The blocks that the recipe calls for, with their counts. A thread that would be idle may call `meanwhile`."""
    kinds = [MARKED_WORDS if recipe.marks_ends else WORDS]
    size = sum(len(field.ids) for field in tokens)
    lengths = next((lengths for most, lengths in _CHARACTERS_UP_TO.items() if size <= most), None)
    if recipe.method == "auto" and lengths:
        kinds.append(CHARACTERS)
        if _characters(tokens) < _UNSPACED * size:  # Both 2-grams of a token of one letter only repeat its 3-gram.
            lengths = max(lengths[0], 3), lengths[1]
    if recipe.length:
        kinds.append(LENGTH)
    places = [(kind, column) for kind in kinds for column in range(len(tokens))]
    places += [(CATEGORY, column) for column in range(len(inputs.categories))]
    ngrams = {WORDS: recipe.ngrams, MARKED_WORDS: recipe.ngrams, CHARACTERS: lengths}
    fits = [partial(Block.fit, kind, column, inputs, tokens, ngrams.get(kind) or (1, 1)) for kind, column in places]
    if len(fits) == 1 or size > _TOKENS_FOR_THREADS:
        return [fit() for fit in fits]
    tasks: list[Callable[[], Any]] = [*fits, meanwhile] if meanwhile else [*fits]
    return map_threads(call, tasks)[: len(fits)]
