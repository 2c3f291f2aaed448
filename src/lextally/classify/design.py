"""The training rows, counted once, and what a fold may know of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np

from lextally.classify.blocks import CHARACTERS, Block, count_blocks
from lextally.classify.examples import Examples, Labels
from lextally.classify.recipe import Recipe
from lextally.counts.weighting import Limits, idf
from lextally.learn.matrix import Matrix

# Weights in the table. Past the first figure, features seen in one row cost more than they give, and are dropped.
# Ever more common ones are dropped to stay within the second.
_MANY_WEIGHTS, _MOST_WEIGHTS = 8_000_000, 100_000_000


@dataclass(frozen=True, eq=False)
class Summed:
    """Training rows that are known only by their sums, which is all that Naive Bayes needs of them."""

    rows: int
    sizes: np.ndarray  # Each class's summed row weights.
    frequencies: list[np.ndarray]  # For each block, the rows that each feature is in.
    occurrences: list[np.ndarray]  # For each block, each feature's count.
    totals: list[np.ndarray]  # For each block, features by classes.


@dataclass(frozen=True, eq=False)
class Design:
    recipe: Recipe
    blocks: list[Block]
    counts: list[Matrix]
    labels: Labels
    multi_label: bool
    embedded: Matrix | None = None
    summed: Summed | None = None
    min_df: int = 1

    @classmethod
    def of(cls, examples: Examples, recipe: Recipe, embedded: Matrix | None = None) -> "Design":
        blocks, counts = map(list, zip(*count_blocks(examples.inputs, examples.tokens, recipe), strict=True))
        return cls(recipe, blocks, counts, examples.labels, bool(examples.columns.label_separator), embedded)

    @property
    def rows(self) -> int:
        return len(self.labels) + (self.summed.rows if self.summed else 0)

    @property
    def width(self) -> int:
        return sum(counts.width for counts in self.counts) + (self.embedded.width if self.embedded else 0)

    @property
    def entries(self) -> int:
        return sum(len(counts.values) for counts in self.counts)

    @cached_property
    def frequencies(self) -> list[np.ndarray]:
        own = [counts.document_frequency() for counts in self.counts]
        return [a + b for a, b in zip(own, self.summed.frequencies, strict=True)] if self.summed else own

    def trimmed(self) -> "Design":
        """Without the features that are too rare for any fold to keep."""
        least = self.recipe.min_df
        if least is None:
            least, classes = 1, len(self.labels.classes)
            if self.width * classes > (_MOST_WEIGHTS if self.recipe.method == "nb" else _MANY_WEIGHTS):
                at_least = np.cumsum(np.bincount(np.concatenate(self.frequencies))[::-1])[::-1]
                least = max(2, int(np.count_nonzero(at_least * classes > _MOST_WEIGHTS)))
            kept = [at for at, block in enumerate(self.blocks) if block.kind != CHARACTERS]
            if len(kept) < len(self.blocks) and least > max(2, np.median(self.labels.sizes()) / 2):
                # Character n-grams would crowd out the rare words by which small classes are known.
                blocks, counts = [self.blocks[at] for at in kept], [self.counts[at] for at in kept]
                return replace(self, blocks=blocks, counts=counts).trimmed()
        if not isinstance(least, Integral) or least <= 1:
            return self
        keeps = [frequency >= least if block.is_text else frequency > 0 for block, frequency in self._with_frequency()]
        summed = self.summed and replace(
            self.summed,
            **{
                name: [array[keep] for array, keep in zip(getattr(self.summed, name), keeps, strict=True)]
                for name in ("frequencies", "occurrences", "totals")
            },
        )
        blocks = [block.keep(keep) for block, keep in zip(self.blocks, keeps, strict=True)]
        counts = [counts.keep_columns(keep) for counts, keep in zip(self.counts, keeps, strict=True)]
        if not any(counts.width for counts in counts):
            raise self.recipe.limits(int(least)).emptied(self.rows, self.width > 0)
        return replace(self, blocks=blocks, counts=counts, summed=summed, min_df=int(least))

    def _with_frequency(self) -> zip:
        return zip(self.blocks, self.frequencies, strict=True)


class Fold:
    """The rows under a vocabulary and IDF that owe nothing to those `held` out.

    With `lenient`, features of the held rows alone stay in the training rows, so that a learner can go on to learn
    from those rows after it has been scored on them.
    """

    def __init__(self, design: Design, held: np.ndarray, *, lenient: bool = False) -> None:
        self.design, self.held = design, held
        self.weights = design.labels.weights * ~held
        self._held_counts = [counts.take(held) for counts in design.counts]
        rows = design.rows - int(held.sum())
        self.scales, self.known = [], []
        for at, block in enumerate(design.blocks):
            frequency = design.frequencies[at] - self._held_counts[at].document_frequency()
            limits = design.recipe.limits(design.min_df) if block.is_text else Limits()
            self.known.append(limits.keep(frequency, rows, self._occurrences(at) if limits.max_features else None))
            tfidf = design.recipe.weighting == "tfidf"
            scale = idf(frequency, rows) if tfidf else np.ones(len(frequency), np.float32)
            self.scales.append(scale if lenient else scale * self.known[at])

    def check_vocabulary(self) -> None:
        """Refuse limits that leave no feature of the texts."""
        design = self.design
        if not any(known.any() for block, known in zip(design.blocks, self.known, strict=True) if block.is_text):
            had_features = any(block.is_text and block.features.width for block in design.blocks)
            raise design.recipe.limits(design.min_df).emptied(design.rows, had_features)

    def _occurrences(self, at: int) -> np.ndarray:
        own = self.design.counts[at].column_totals() - self._held_counts[at].column_totals()
        return own + self.design.summed.occurrences[at] if self.design.summed else own

    def parts(self, view: str) -> list[int]:
        """The blocks that a learner sees. The embedding, if any, is numbered after the last block."""
        blocks = self.design.blocks
        parts = [at for at, block in enumerate(blocks) if view != "words" or block.kind != CHARACTERS]
        if view == "embedding":
            return [len(blocks)]
        return [*parts, len(blocks)] if view == "all" and self.design.embedded else parts

    def energy(self, view: str) -> float:
        """The squared length of a TF-IDF row. Dividing by it gives C one meaning, however many blocks there are."""
        sizes = [*(block.size for block in self.design.blocks), 1.0]
        return sum(sizes[at] ** 2 for at in self.parts(view)) if self.design.recipe.weighting == "tfidf" else 1.0

    def columns(self, view: str) -> np.ndarray | slice:
        """Where the rows of a view's table, the intercept included, go in the table of all blocks."""
        design, parts = self.design, self.parts(view)
        if len(parts) == len(design.blocks) + bool(design.embedded):
            return slice(None)
        starts = np.cumsum([0, *(counts.width for counts in design.counts)]).tolist() + [design.width]  # noqa: RUF005
        return np.concatenate([*(np.arange(starts[at], starts[at + 1]) for at in parts), [design.width]])

    def rows(self, view: str) -> Matrix:
        return self._weighed(view, self.design.counts, self.scales, self.design.embedded)

    def held_rows(self, view: str, known: Sequence[np.ndarray] | None = None) -> Matrix:
        scales = [scale * keep for scale, keep in zip(self.scales, known or self.known, strict=True)]
        embedded = self.design.embedded
        return self._weighed(view, self._held_counts, scales, embedded and embedded.take(self.held))

    def _weighed(self, view: str, counts: list[Matrix], scales: list[np.ndarray], embedded: Matrix | None) -> Matrix:
        blocks, weighting = self.design.blocks, str(self.design.recipe.weighting)
        parts = [
            blocks[at].weigh(counts[at], weighting, scales[at]) if at < len(blocks) else embedded
            for at in self.parts(view)
        ]
        return Matrix.side_by_side([part for part in parts if part is not None])
