"""Choosing a classifier's blocks of features, and counting them in the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.model.blocks import (
    CATEGORY,
    CHARACTERS,
    LENGTH,
    MARKED_WORDS,
    WORDS,
    FeatureBlock,
    block_tokens,
    term_weights,
)
from lextally.classify.model.columns import Inputs
from lextally.classify.training.plan import character_ngrams
from lextally.classify.training.recipe import Recipe
from lextally.counts.features import Features
from lextally.counts.weighting import weigh
from lextally.learn.matrix import Matrix
from lextally.text.tokens import END, START, Tokens
from lextally.text.vocabulary import Vocabulary

_MARKS = Tokens(np.arange(2, dtype=np.int32), np.array([0, 2]), Vocabulary.of([START, END]))


@dataclass(frozen=True, eq=False)
class JoinedBlocks:
    """Some blocks' counts are joined once, so that each fold and learner has only to write new values."""

    parts: Matrix  # Each block's part of a row is a row of its own here, as it has a length of its own.
    norms: list[float]

    @classmethod
    def of(cls, blocks: Sequence[FeatureBlock], counts: Sequence[Matrix]) -> "JoinedBlocks":
        joined = Matrix.side_by_side(counts)
        if len(counts) > 1:
            lengths = np.column_stack([np.diff(part.indptr) for part in counts])
            joined = replace(joined, indptr=np.append(0, np.cumsum(lengths)))
        return cls(joined, [block.norm for block in blocks])

    def weigh(self, weighting: str, scales: Sequence[np.ndarray]) -> Matrix:
        """Return what `FeatureBlock.weigh` gives for each block, side by side."""
        tf, norm = term_weights(weighting)
        parts = weigh(self.parts, np.concatenate(scales), tf, norm)
        if norm and min(self.norms) < 1:
            parts.values[:] *= np.repeat(np.resize(self.norms, len(parts)), np.diff(parts.indptr))
        return replace(parts, indptr=np.ascontiguousarray(parts.indptr[:: len(self.norms)]))


def count_blocks(inputs: Inputs, tokens: Sequence[Tokens], recipe: Recipe) -> list[tuple[FeatureBlock, Matrix]]:
    """Count the blocks that the recipe calls for."""
    kinds = {MARKED_WORDS if recipe.marks_ends else WORDS: recipe.ngrams}
    if lengths := character_ngrams(recipe, sum(len(field.ids) for field in tokens)):
        kinds[CHARACTERS] = lengths
    if recipe.length:
        kinds[LENGTH] = (1, 1)
    texts = [_fit_block(kind, at, inputs, tokens, kinds[kind]) for kind in kinds for at in range(len(tokens))]
    return texts + [_fit_block(CATEGORY, at, inputs, tokens, (1, 1)) for at in range(len(inputs.categories))]


def _fit_block(
    kind: str, column: int, inputs: Inputs, tokens: Sequence[Tokens], ngrams: tuple[int, int]
) -> tuple[FeatureBlock, Matrix]:
    source = block_tokens(kind, column, inputs, tokens)
    features, counts = Features.fit(source, ngrams, "char_wb" if kind == CHARACTERS else "word")
    if kind == MARKED_WORDS:  # The bare marks are in every text, and would make an unknown text look known.
        keep = np.ones(features.width, bool)
        keep[features.count(_MARKS).indices] = False
        features, counts = features.keep(keep), counts.keep_columns(keep)
    return FeatureBlock(kind, column, features), counts
