"""A trained classifier: blocks of features, and one table of weights whatever was blended into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from lextally.classify.blending import Decision
from lextally.classify.blocks import LENGTH, Block
from lextally.classify.examples import Columns, Inputs
from lextally.io.modelfile import SavedModel, save_model
from lextally.io.table import Table
from lextally.learn.embedding import Embedding
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix
from lextally.runtime.errors import InputError
from lextally.runtime.threads import map_threads, spans
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens

_MOST_CELLS = 4_000_000  # Rows times classes in one batch.


def check_confidence(least: float) -> None:
    if not 0 <= least <= 1:
        raise InputError(f"min_confidence is a probability from 0 to 1, not {least}.")


@dataclass(frozen=True, eq=False)
class Answers:
    """`chosen` is a class number for each row, or with several labels to a row, a mask of rows by classes."""

    probabilities: np.ndarray
    chosen: np.ndarray
    unknown: np.ndarray  # The rows in which no feature was known. They get the class priors.

    @classmethod
    def of(cls, probabilities: np.ndarray, thresholds: np.ndarray | None, unknown: np.ndarray) -> "Answers":
        return cls(
            probabilities, probabilities.argmax(axis=1) if thresholds is None else probabilities >= thresholds, unknown
        )

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the chosen class; of several, the least; of none, that the likeliest is absent."""
        top = self.probabilities.max(axis=1)
        if self.chosen.ndim == 1:
            return top
        return np.where(self.chosen.any(axis=1), np.where(self.chosen, self.probabilities, 1).min(axis=1), 1 - top)

    def top(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's k likeliest classes, and their probabilities."""
        doubts = -self.probabilities
        if not 0 < 20 * k < doubts.shape[1]:
            ranked = np.argsort(doubts, axis=1, kind="stable")[:, :k]
        else:  # A few passes cost less than sorting thousands of classes.
            ranked = np.empty((len(doubts), k), np.intp)
            for rank in range(k):
                ranked[:, rank] = doubts.argmin(axis=1)
                doubts[np.arange(len(doubts)), ranked[:, rank]] = np.inf
        return ranked, np.take_along_axis(self.probabilities, ranked, 1)

    def names(self, classes: list[str], separator: str | None) -> pl.Series:
        if self.chosen.ndim == 1:
            return pl.Series(classes, dtype=pl.String).gather(self.chosen)
        names = np.array(classes, object)
        return pl.Series([str(separator).join(names[row]) for row in self.chosen], dtype=pl.String)

    def columns(
        self, classes: list[str], separator: str | None, top_k: int = 1, min_confidence: float = 0.0
    ) -> dict[str, pl.Series]:
        """The columns that `predict` adds."""
        confidence = self.confidence
        columns = {
            "prediction": self.names(classes, separator).scatter(np.flatnonzero(confidence < min_confidence), None),
            "confidence": pl.Series(confidence.round(4)),
        }
        if top_k > 1:
            ranked, shares = self.top(top_k)
            for rank, (column, share) in enumerate(zip(ranked.T, shares.T, strict=True), 1):
                columns[f"label_{rank}"] = pl.Series(classes).gather(column)
                columns[f"probability_{rank}"] = pl.Series(share.round(4))
        return columns | {"no_known_words": pl.Series(self.unknown)}


@dataclass(frozen=True, eq=False)
class TextClassifier:
    kind: ClassVar[str] = "classifier"

    columns: Columns
    tokenizer: Tokenizer
    weighting: str
    blocks: list[Block]
    embedding: Embedding | None
    table: np.ndarray  # The features of each block in turn, then the embedding, then the intercepts; by classes.
    classes: list[str]
    priors: np.ndarray
    decision: Decision
    fingerprints: np.ndarray  # The lowest hashes of the training rows, sorted.
    fingerprint_share: float = 1.0  # The share of all possible hashes that they cover.
    steps: np.ndarray | None = None  # In a shrunk model, each row of the table is whole multiples of its step.
    about: dict[str, Any] = field(default_factory=dict)  # How it was trained and how it scored.

    @cached_property
    def starts(self) -> list[int]:
        """The row of the table at which each block starts, and after them the embedding."""
        return np.cumsum([0, *(block.features.width for block in self.blocks)]).tolist()

    def tokenise(self, inputs: Inputs) -> list[Tokens]:
        return [self.tokenizer(texts) for texts in inputs.texts]

    def embed(self, inputs: Inputs) -> np.ndarray:
        assert self.embedding is not None
        vectors = self.embedding(inputs.joined())
        if vectors.shape[1] != len(self.table) - 1 - self.starts[-1]:
            raise InputError("The vectors are not the size that this model was trained with. Train it again.")
        return vectors

    def scores(self, inputs: Inputs, tokens: Sequence[Tokens] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score for each class, and which rows have no known feature."""
        tokens = tokens or self.tokenise(inputs)
        scores: Any = None
        known: Any = 0
        for block, start in zip(self.blocks, self.starts, strict=False):
            counts = block.features.count(block.source(inputs, tokens))
            scores = linear_scores(block.weigh(counts, self.weighting), self.table[start:], scores)
            if block.kind != LENGTH:
                known = counts.indptr + known
        unknown = known[1:] == known[:-1]
        if self.embedding is not None:
            vectors = self.embed(inputs)
            scores = linear_scores(Matrix.from_dense(vectors), self.table[self.starts[-1] :], scores)
            unknown &= ~vectors.any(axis=1)
        return scores, unknown

    def best(self, inputs: Inputs) -> np.ndarray:
        """Each row's class number, with no time spent on probabilities."""
        if len(inputs) == 1:
            return self._best(inputs)
        # A thread that takes its rows from text to answer never waits for another's words to be merged with its own.
        batches = [batch for rows in spans(len(inputs), 2000) for batch in self.batches(inputs.take(rows))]
        return np.concatenate(map_threads(self._best, batches))

    def _best(self, inputs: Inputs) -> np.ndarray:
        scores, unknown = self.scores(inputs)
        return np.where(unknown, self._commonest, scores.argmax(axis=1))

    @cached_property
    def _commonest(self) -> int:
        return int(self.priors.argmax())

    def answer(self, inputs: Inputs, tokens: Sequence[Tokens] | None = None) -> Answers:
        scores, unknown = self.scores(inputs, tokens)
        probabilities = self.decision.probabilities(scores)
        probabilities[unknown] = self.priors
        return Answers.of(probabilities, self.decision.thresholds, unknown)

    def batches(self, inputs: Inputs) -> Iterator[Inputs]:
        """The rows in parts whose scores fit in memory, however many classes there are."""
        size = min(_MOST_CELLS // len(self.classes), 100_000)
        if len(inputs) <= size:
            yield inputs
        else:
            yield from (inputs.take(slice(start, start + size)) for start in range(0, len(inputs), size))

    def reading(self, table: Table, text: Sequence[str] | None = None) -> "TextClassifier":
        """The same model with its columns settled for this table, so that every chunk of it is read alike."""
        return replace(self, columns=self.columns.found_in(table, text))

    def predict_table(self, table: Table, top_k: int = 1, min_confidence: float = 0.0) -> dict[str, pl.Series]:
        check_confidence(min_confidence)
        options = self.classes, self.columns.label_separator, top_k, min_confidence
        batches = self.batches(self.columns.found_in(table).inputs(table))
        parts = [self.answer(batch).columns(*options) for batch in batches]
        return {name: pl.concat([part[name] for part in parts]) for name in parts[0]}

    def trained_on(self, hashes: np.ndarray) -> int:
        """How many of these rows have a fingerprint in the model."""
        if not len(self.fingerprints):
            return 0
        places = np.searchsorted(self.fingerprints, hashes).clip(max=len(self.fingerprints) - 1)
        return int(np.count_nonzero(self.fingerprints[places] == hashes))

    def info(self) -> dict[str, Any]:
        columns = self.columns
        return {
            "kind": self.kind,
            "text": list(columns.text),
            "category": list(columns.category),
            "label": columns.label,
            "label_separator": columns.label_separator,
            "classes": self.classes,
            "cleaning": list(self.tokenizer.steps),
            "weighting": self.weighting,
            "features": self.starts[-1],
            "embedding": self.embedding and self.embedding.to_saved()[0]["source"],
            **self.about,
        }

    def save(self, path: str | Path) -> None:
        from lextally.classify.storage import to_saved

        save_model(path, self.kind, *to_saved(self))

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "TextClassifier":
        from lextally.classify.storage import from_saved

        with saved.checking():
            return from_saved(saved)
