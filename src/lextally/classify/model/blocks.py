"""A classifier's features: blocks of columns, each drawn from one input column in one way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lextally.classify.model.columns import Columns, Inputs
from lextally.counts.features import Features
from lextally.counts.weighting import BINARY, LOG, RAW, weigh
from lextally.io.modelfile import SavedModel
from lextally.learn.matrix import Matrix
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

WORDS, MARKED_WORDS, CHARACTERS, CATEGORY, LENGTH = "words", "marked", "characters", "category", "length"
_TERM_WEIGHTS = {"counts": RAW, "binary": BINARY, "tfidf": LOG}
WEIGHTINGS = tuple(_TERM_WEIGHTS)


def term_weights(weighting: str) -> tuple[int, str | None]:
    """Return what a count is worth under this weighting, and the norm of a row."""
    return _TERM_WEIGHTS[weighting], "l2" if weighting == "tfidf" else None


def _one_token_each(cells: Sequence[str]) -> Tokens:
    column = pl.Series(cells, dtype=pl.String).str.replace_all("\0", " ", literal=True)
    names = column.unique()
    ids = column.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32)
    return Tokens(ids, np.arange(len(ids) + 1), Vocabulary.of([f"={name}" for name in names]))


def _length_bands(tokens: Tokens) -> Tokens:
    """Make one token for each text, which names its length to the power of two: "=4-7"."""
    bands = np.frexp(tokens.lengths)[1].astype(np.int32)
    names = [f"={2**band // 2}-{2**band - 1}" for band in range(bands.max(initial=0) + 1)]
    return Tokens(bands, np.arange(len(bands) + 1), Vocabulary.of(names))


def block_tokens(kind: str, column: int, inputs: Inputs, tokens: Sequence[Tokens]) -> Tokens:
    if kind == CATEGORY:
        return _one_token_each(inputs.categories[column])
    if kind == LENGTH:
        return _length_bands(tokens[column])
    return tokens[column].marked() if kind == MARKED_WORDS else tokens[column]


@dataclass(frozen=True, eq=False)
class FeatureBlock:
    """Features of one kind from one input. `column` counts among the text columns, or among the category columns."""

    kind: str
    column: int
    features: Features
    scale: np.ndarray | None = None  # Training sets this to each feature's IDF, or to 1.
    non_text_norm: float = 0.5

    @property
    def is_text(self) -> bool:
        return self.kind not in (CATEGORY, LENGTH)

    @property
    def norm(self) -> float:
        """The length of this block's part of a TF-IDF row."""
        return 1.0 if self.is_text else self.non_text_norm

    def source(self, inputs: Inputs, tokens: Sequence[Tokens]) -> Tokens:
        return block_tokens(self.kind, self.column, inputs, tokens)

    def weigh(self, counts: Matrix, weighting: str, scale: np.ndarray | None = None) -> Matrix:
        scale = self.scale if scale is None else scale
        assert scale is not None
        return weigh(counts, scale, *term_weights(weighting), self.norm)

    def keep(self, columns: np.ndarray) -> "FeatureBlock":
        scale = None if self.scale is None else self.scale[columns]
        return replace(self, features=self.features.keep(columns), scale=scale)

    def to_saved(self, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = self.features.to_saved(name)
        meta = {"kind": self.kind, "column": self.column, "non_text_norm": self.non_text_norm, **meta}
        return meta, arrays | {f"{name}.scale": np.asarray(self.scale)}

    @classmethod
    def from_saved(cls, saved: SavedModel, name: str, meta: dict[str, Any], columns: Columns) -> "FeatureBlock":
        features, scale = Features.from_saved(saved, name, meta), saved.array(f"{name}.scale", np.float32)
        kind, column = meta["kind"], meta["column"]
        saved.require(
            kind in (WORDS, MARKED_WORDS, CHARACTERS, CATEGORY, LENGTH)
            and column in range(len(columns.category if kind == CATEGORY else columns.text))
            and features.unit == ("char_wb" if kind == CHARACTERS else "word")
            and len(scale) == features.width,
            f"its {name} is inconsistent",
        )
        return cls(kind, int(column), features, scale, float(meta.get("non_text_norm", 0.5)))  # Format 3 added it.
