"""A trained classifier: blocks of features, and one table of coefficients whatever was blended into it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from lextally.classify.model.blocks import LENGTH, WEIGHTINGS, FeatureBlock
from lextally.classify.model.columns import LABEL_TYPES, Columns, Inputs
from lextally.classify.model.decision import Answers, Decision, check_confidence, positive_class
from lextally.classify.model.familiarity import Familiarity
from lextally.classify.model.fingerprints import Fingerprints
from lextally.classify.model.one_text import LONGEST, OneTextScorer
from lextally.classify.model.storage import deflated, inflated, load_coefficients, saved_coefficients
from lextally.io.modelfile import SavedModel, save_model
from lextally.io.tables.table import Table
from lextally.learn.coefficients import Coefficients, class_scores, intercepts_of
from lextally.learn.matrix import Matrix
from lextally.runtime.errors import InputError
from lextally.runtime.threads import map_threads, spans
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens

if TYPE_CHECKING:
    from lextally.classify.model.standardiser import Standardiser
    from lextally.learn.pretrained.embedding import Embedding

R = TypeVar("R")

_MOST_ROWS, _MOST_CELLS = 100_000, 4_000_000  # These limit a batch's rows, and its rows times classes.
_ROWS_FOR_A_THREAD = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class TextClassifier:
    kind: ClassVar[str] = "classifier"

    columns: Columns
    tokenizer: Tokenizer
    weighting: str
    blocks: list[FeatureBlock]
    embedding: "Embedding | None"
    standardiser: "Standardiser | None" = None  # Before format 3, vectors were used as they came.
    coefficients: Coefficients  # Its rows are each block's features in turn, the embedding and the intercepts.
    classes: list[str]
    priors: np.ndarray
    decision: Decision
    familiarity: Familiarity | None  # A file of format 1 has none.
    fingerprints: Fingerprints
    steps: np.ndarray | None = None  # In a shrunk model, each feature's coefficients are whole multiples of its step.
    about: dict[str, Any] = field(default_factory=dict)  # This says how it was trained and how it scored.

    @cached_property
    def starts(self) -> list[int]:
        """The row of the coefficients at which each block starts, and after them the embedding."""
        return np.cumsum([0, *(block.features.width for block in self.blocks)]).tolist()

    @cached_property
    def intercepts(self) -> np.ndarray:
        return intercepts_of(self.coefficients)

    @property
    def positive(self) -> int | None:
        """The class that precision and recall are given for, if there are two classes."""
        if len(self.classes) != 2 or self.columns.multi_label:
            return None
        return positive_class(self.classes, self.priors, self.about["settings"].get("positive"))

    @property
    def positive_threshold(self) -> float | None:
        """The probability from which the positive class is the answer, if that is not a half."""
        thresholds = self.decision.class_thresholds
        return None if thresholds is None or self.positive is None else float(thresholds[self.positive])

    def noting(self, **about: Any) -> "TextClassifier":
        return replace(self, about=self.about | about)

    def tokenise(self, inputs: Inputs) -> list[Tokens]:
        return [self.tokenizer(texts) for texts in inputs.texts]

    @property
    def has_vectors(self) -> bool:
        """This is true if the model reads an encoder, word vectors or an embedding column."""
        return self.embedding is not None or self.columns.embedding is not None

    def embed(self, inputs: Inputs) -> np.ndarray:
        """Make the features that follow the counts. There are middle layers if the coefficients have room for them."""
        vectors, width = inputs.vectors, len(self.coefficients) - 1 - self.starts[-1]
        if self.embedding:
            from lextally.learn.pretrained.embedding import embed_layers

            last, *middle = embed_layers(self.embedding, inputs.joined())
            vectors = np.hstack([last, *middle]) if last.shape[1] < width else last
        assert vectors is not None
        if vectors.shape[1] != width:
            raise InputError("The vectors are not the size that this model was trained with. Train it again.")
        return self.standardiser(vectors) if self.standardiser else vectors

    @cached_property
    def _one_text(self) -> OneTextScorer | None:
        plain = all(block.is_text and block.column == 0 for block in self.blocks) and not self.has_vectors
        if not plain or not isinstance(self.coefficients, np.ndarray):
            return None
        return OneTextScorer(self.tokenizer, self.blocks, self.weighting, self.coefficients)

    def scores(self, inputs: Inputs, tokens: Sequence[Tokens] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's score for each class, and a mask of the rows with no known feature."""
        if not tokens and len(inputs) == 1 and self._one_text and len(text := inputs.texts[0][0] or "") <= LONGEST:
            row, is_unknown = self._one_text(text)
            return row[:, : len(self.classes)], np.array([is_unknown])
        tokens = tokens or self.tokenise(inputs)
        scores, entries = self.intercepts, np.zeros(len(inputs) + 1, np.int64)
        for block, start in zip(self.blocks, self.starts, strict=False):
            counts = block.features.count(block.source(inputs, tokens))
            scores = class_scores(block.weigh(counts, self.weighting), self.coefficients, scores, start)
            if block.kind != LENGTH:
                entries += counts.indptr
        unknown = entries[1:] == entries[:-1]
        if self.has_vectors:
            vectors = self.embed(inputs)
            scores = class_scores(Matrix.from_dense(vectors), self.coefficients, scores, self.starts[-1])
            unknown &= ~vectors.any(axis=1)
        return scores, unknown

    def answer(
        self, inputs: Inputs, tokens: Sequence[Tokens] | None = None, *, with_familiarity: bool = False
    ) -> Answers:
        if with_familiarity:
            tokens = tokens or self.tokenise(inputs)
        scores, unknown = self.scores(inputs, tokens)
        probabilities = self.decision.probabilities(scores)
        probabilities[unknown] = self.priors
        answers = self.decision.answer(probabilities, unknown)
        if not (with_familiarity and tokens and (measure := self.familiarity)):
            return answers
        familiarity = measure(measure.mean_squared_idf(tokens), probabilities)
        return replace(answers, familiarity=familiarity, very_unfamiliar=measure.very_unfamiliar)

    def chosen(self, inputs: Inputs) -> np.ndarray:
        """Choose each row's class as `answer` does, but skip the probabilities where the scores alone decide."""
        if not self.decision.takes_likeliest:
            return self.answer(inputs).chosen
        scores, unknown = self.scores(inputs)
        return np.where(unknown, self._commonest, scores.argmax(axis=1))

    def quick_choice(self, text: str) -> int | None:
        """Choose one text's class without making a batch, or return None if this model or text needs `chosen`."""
        if self._one_text is None or len(text) > LONGEST or not self.decision.takes_likeliest:
            return None
        scores, is_unknown = self._one_text(text)
        return self._commonest if is_unknown else int(scores.argmax())

    @cached_property
    def _commonest(self) -> int:
        return int(self.priors.argmax())

    def batches(self, start: int, stop: int) -> list[slice]:
        """Split these rows into one or more batches whose scores fit in memory, however many classes there are."""
        size = min(_MOST_CELLS // len(self.classes), _MOST_ROWS)
        return [slice(at, min(at + size, stop)) for at in range(start, stop or 1, size)]

    def map_batches(self, function: Callable[[Inputs], R], inputs: Inputs) -> list[R]:
        """Apply `function` to each batch, in order. Each thread takes its rows from text to answer, so none waits."""
        if len(inputs) <= 1:
            return [function(inputs)]
        shares = spans(len(inputs), _ROWS_FOR_A_THREAD)
        return map_threads(function, [inputs.take(rows) for s in shares for rows in self.batches(s.start, s.stop)])

    def reading(self, table: Table, text: Sequence[str] | None = None) -> "TextClassifier":
        """Fix the model's columns to those found in this table, so that every chunk of it is read alike."""
        return replace(self, columns=self.columns.found_in(table, text))

    def predict(self, inputs: Inputs, top_k: int = 1, min_confidence: float = 0.0) -> dict[str, pl.Series]:
        """Make the columns that `lextally predict` adds."""
        check_confidence(min_confidence)

        def columns(batch: Inputs) -> dict[str, pl.Series]:
            answers = self.answer(batch, with_familiarity=True)
            return answers.columns(self.classes, self.columns.label_separator, top_k, min_confidence)

        parts = self.map_batches(columns, inputs)
        return {name: pl.concat([part[name] for part in parts]) for name in parts[0]}

    def predict_table(self, table: Table, top_k: int = 1, min_confidence: float = 0.0) -> dict[str, pl.Series]:
        return self.predict(self.columns.found_in(table).inputs(table), top_k, min_confidence)

    def info(self) -> dict[str, Any]:
        columns, thresholds = self.columns, self.decision.class_thresholds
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
            "embedding": self.embedding.to_saved()[0]["source"] if self.embedding else columns.embedding,
            "cuts": None if thresholds is None else dict(zip(self.classes, thresholds.tolist(), strict=True)),
            **self.about,
        }

    def save(self, path: str | Path) -> None:
        save_model(path, self.kind, *self.to_saved())

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return the JSON and the arrays of the model's file."""
        blocks = [block.to_saved(f"block{number}") for number, block in enumerate(self.blocks)]
        embedding, embedding_arrays = self.embedding.to_saved() if self.embedding else (None, {})
        decision, decision_arrays = self.decision.to_saved()
        familiarity, familiarity_arrays = self.familiarity.to_saved() if self.familiarity else ({}, {})
        meta = {
            "columns": asdict(self.columns),
            "tokenizer": self.tokenizer.to_meta(),
            "weighting": self.weighting,
            "blocks": [block_meta for block_meta, _ in blocks],
            "embedding": embedding,
            "classes": self.classes,
            **decision,
            **familiarity,
            "fingerprint_share": self.fingerprints.share,
            "about": self.about,
        }
        arrays = {"priors": self.priors, "fingerprints": self.fingerprints.hashes}
        arrays |= embedding_arrays | decision_arrays | familiarity_arrays
        arrays |= self.standardiser.to_saved() if self.standardiser else {}
        for _, block_arrays in blocks:
            arrays |= block_arrays
        arrays |= saved_coefficients(self.coefficients, self.steps)
        return (meta, arrays) if self.steps is None else deflated(meta, arrays)

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "TextClassifier":
        with saved.checking():
            meta = saved.meta
            if "deflated" in meta:
                saved = inflated(saved)
            coefficients, steps = load_coefficients(saved)
            columns, tokenizer = Columns(**meta["columns"]), Tokenizer.from_meta(meta["tokenizer"])
            model = cls(
                columns=columns,
                tokenizer=tokenizer,
                weighting=meta["weighting"],
                blocks=[
                    FeatureBlock.from_saved(saved, f"block{n}", block, columns)
                    for n, block in enumerate(meta["blocks"])
                ],
                embedding=_load_embedding(saved, tokenizer),
                standardiser=_load_standardiser(saved),
                coefficients=coefficients,
                classes=meta["classes"],
                priors=saved.array("priors", np.float64),
                decision=Decision.from_saved(saved, coefficients.shape[1], columns.multi_label),
                familiarity=Familiarity.from_saved(saved),
                fingerprints=Fingerprints(saved.array("fingerprints", np.uint64), float(meta["fingerprint_share"])),
                steps=steps,
                about=_up_to_date(meta),
            )
            model._check(saved)
            return model

    def _check(self, saved: SavedModel) -> None:
        columns, classes = self.columns, self.classes
        spare = len(self.coefficients) - 1 - self.starts[-1]
        saved.require(
            self.blocks and (spare > 0 if self.embedding else spare == columns.embedding_length),
            "its weights and features differ",
        )
        saved.require(not self.standardiser or self.standardiser.centre.shape == (spare,), "its vectors differ in size")
        saved.require((columns.embedding is None) == (columns.embedding_length == 0), "its embedding has no length")
        saved.require(
            isinstance(classes, list)
            and all(isinstance(name, str) for name in (*classes, *columns.names, columns.label))
            and 0 < len(classes) == self.coefficients.shape[1] == len(self.priors),
            "its weights and classes differ",
        )
        saved.require(self.weighting in WEIGHTINGS and columns.label_type in LABEL_TYPES, "it names an unknown setting")
        saved.require(0 < self.fingerprints.share <= 1, "a figure is out of range")
        saved.require(self.about["settings"].get("positive") in (None, *classes), "its positive class is unknown")


def _load_embedding(saved: SavedModel, tokenizer: Tokenizer) -> "Embedding | None":
    if saved.meta["embedding"] is None:
        return None
    from lextally.learn.pretrained.embedding import load_embedding

    return load_embedding(saved.meta["embedding"], saved, tokenizer)


def _load_standardiser(saved: SavedModel) -> "Standardiser | None":
    if not saved.has("standardiser.centre"):
        return None
    from lextally.classify.model.standardiser import Standardiser

    return Standardiser.from_saved(saved)


def _up_to_date(meta: dict[str, Any]) -> dict[str, Any]:
    """Complete a file's `about`. Format 1 kept only some settings, and its held-out score lacks the common keys."""
    about = dict(meta["about"])
    if "settings" not in about:
        columns = {name: meta["columns"][name] for name in ("text", "category", "weight") if meta["columns"][name]}
        features = {"ngram_range": about["ngrams"], "weighting": meta["weighting"]}
        about["settings"] = {"method": about["method"], **features, **columns}
    if (held := about.get("held_out")) and "metric" not in held:
        common = {"metric": "accuracy", "score": held["accuracy"], "interval": held["accuracy_interval"]}
        about["held_out"] = common | {"method": "held-out rows"} | held
    return about
