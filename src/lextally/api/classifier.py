"""The classifier estimator."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin

from lextally.api.base import ModelEstimator
from lextally.api.labelled import is_column, label_series, labels_in, read_examples, row_weights
from lextally.api.models import write_predictions
from lextally.classify import evaluation, explanation
from lextally.classify.comparison import canonical
from lextally.classify.examples import LABEL_TYPES, Inputs, as_learned
from lextally.classify.job import Job, out_of_fold
from lextally.classify.model import TextClassifier, check_confidence
from lextally.classify.recipe import Recipe
from lextally.classify.training import Trained
from lextally.io.cells import cell_text
from lextally.io.chunks import Chunks
from lextally.io.containers import as_table, as_texts
from lextally.io.reading import Reading
from lextally.learn.folds import Validation
from lextally.runtime.errors import InputError
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning
from lextally.text.tokenizer import Tokenizer


class Classifier(ClassifierMixin, ModelEstimator[TextClassifier]):
    """Labels texts, with calibrated probabilities and a reason for each answer.

    `method` is "auto", "nb", "svm", "logistic" or "nbsvm"; settings left as None are chosen by it. The data is a list
    or column of texts, a table whose `text` and `category` columns are read, or a file's `Path`. Labels are values,
    a list of values for each row, or the name of their column. After `fit`, `held_out_` is the held-out evaluation.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        ngram_range: tuple[int, int] | None = None,
        min_df: float | None = None,
        max_df: float = 1.0,
        max_features: int | None = None,
        weighting: str | None = None,
        alpha: float | None = None,
        C: float | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        length: bool = False,
        cleaning: Cleaning | str | None = None,
        encoder: Any = None,
        vectors: Any = None,
        max_size: int | str | None = None,
        text: str | Sequence[str] | None = None,
        category: str | Sequence[str] | None = None,
        weight: str | None = None,
        label_separator: str | None = None,
        holdout: float | None = None,
        group: str | None = None,
        latest: str | None = None,
        out_of_fold: bool = False,
        seed: int = 0,
        threads: int | None = None,
        memory: int | str | None = None,
        scheduler: Any = None,
    ) -> None:
        self.method = method
        self.ngram_range = ngram_range
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features
        self.weighting = weighting
        self.alpha = alpha
        self.C = C
        self.class_weight = class_weight
        self.length = length
        self.cleaning = cleaning
        self.encoder = encoder
        self.vectors = vectors
        self.max_size = max_size
        self.text = text
        self.category = category
        self.weight = weight
        self.label_separator = label_separator
        self.holdout = holdout
        self.group = group
        self.latest = latest
        self.out_of_fold = out_of_fold
        self.seed = seed
        self.threads = threads
        self.memory = memory
        self.scheduler = scheduler

    @classmethod
    def from_model(cls, model: TextClassifier) -> Self:
        estimator = cls(model.about.get("method", "auto"), label_separator=model.columns.label_separator)
        estimator._adopt(model)
        return estimator

    def _adopt(self, model: TextClassifier) -> None:
        self.model_, kind = model, model.columns.label_type
        self.classes_ = np.array(list(map(LABEL_TYPES[kind], model.classes)), object if kind == "str" else None)

    def _job(self, label: str | None) -> Job:
        weights = self.class_weight
        weights = {cell_text(name): w for name, w in weights.items()} if isinstance(weights, Mapping) else weights
        limits = self.min_df, self.max_df, self.max_features
        learner: tuple[Any, ...] = self.weighting, self.alpha, self.C, weights, self.length, self.max_size
        category = [self.category] if isinstance(self.category, str) else self.category
        named = {"text": self.text, "label": label, "category": category, "weight": self.weight}
        return Job(
            Recipe(self.method, self.ngram_range, *limits, *learner),
            Tokenizer.of(self.cleaning),
            Validation(self.holdout, self.group, self.latest, self.seed),
            named | {"label_separator": self.label_separator},
            self.encoder,
            self.vectors,
            self.out_of_fold,
            memory=self.memory,
            scheduler=self.scheduler,
        )

    def fit(self, data: Any, y: Any = None, sample_weight: Any = None) -> Self:
        by_name = y is None or isinstance(y, str)
        job = self._job(y if by_name else None)
        with use_threads(self.threads):
            if isinstance(data, str | os.PathLike) and by_name and sample_weight is None and not self.out_of_fold:
                return self._keep(job.train_file(os.fspath(data), Reading())[0])
            examples, table = read_examples(job, data, y, sample_weight)
            self._keep(trained := job.train(examples, table))
        if self.out_of_fold:
            found = out_of_fold(trained, examples)
            if examples.columns.label_type != "str" and not examples.columns.label_separator:
                found["prediction"] = found["prediction"].replace_strict(trained.model.classes, self.classes_.tolist())
            self.out_of_fold_ = pl.DataFrame(found)
        return self

    def _keep(self, trained: Trained) -> Self:
        self._adopt(trained.model)
        self.held_out_ = trained.evaluation
        self.__dict__.pop("out_of_fold_", None)
        return self

    def _inputs(self, data: Any) -> Inputs:
        columns = self.fitted.columns
        if isinstance(data, str) or (is_column(data) and len(columns.text) == 1 and not columns.category):
            return Inputs([as_texts(data)])
        table = as_table(data)
        return columns.found_in(table).inputs(table)

    def predict(self, data: Any, *, min_confidence: float = 0.0) -> np.ndarray:
        """Each row's label, or its list of labels. None where the confidence is below `min_confidence`."""
        model, inputs = self.fitted, self._inputs(data)
        with use_threads(self.threads):
            if not min_confidence and model.decision.thresholds is None:
                return self.classes_[model.best(inputs)]
            check_confidence(min_confidence)
            parts = [(a.chosen, a.confidence) for a in map(model.answer, model.batches(inputs))]
        chosen, confidence = map(np.concatenate, zip(*parts, strict=True))
        found = (
            np.fromiter((self.classes_[row].tolist() for row in chosen), object)
            if chosen.ndim == 2
            else self.classes_[chosen]
        )
        return np.where(confidence >= min_confidence, found, np.array(None))

    def predict_proba(self, data: Any) -> np.ndarray:
        """Rows by `classes_`."""
        model = self.fitted
        with use_threads(self.threads):
            return np.concatenate([model.answer(batch).probabilities for batch in model.batches(self._inputs(data))])

    def predict_top(self, data: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """Each row's k likeliest labels, with their probabilities."""
        if k < 1:
            raise InputError(f"k is the number of labels for each row, 1 or more, not {k}.")
        model = self.fitted
        with use_threads(self.threads):
            parts = [model.answer(batch).top(k) for batch in model.batches(self._inputs(data))]
        ranked, shares = map(np.concatenate, zip(*parts, strict=True))
        rows = zip(self.classes_[ranked].tolist(), shares.tolist(), strict=True)
        return [list(zip(*row, strict=True)) for row in rows]

    def predict_file(
        self, source: str | Path, output: str | Path, *, top_k: int = 1, min_confidence: float = 0.0
    ) -> int:
        """Write a file's rows with their predictions, in chunks, as `lextally predict` does. Returns the row count."""
        with use_threads(self.threads):
            chunks = Chunks(source, Reading(), self.memory, self.scheduler)
            predict = partial(
                self.fitted.reading(chunks.head).predict_table, top_k=top_k, min_confidence=min_confidence
            )
            return write_predictions(predict, chunks, output)

    def _labelled(self, data: Any, y: Any) -> tuple[Inputs, pl.Series]:
        model = self.fitted
        if y is None or isinstance(y, str):
            columns = model.columns.labelled_in(table := as_table(data), model.classes, label=y)
            inputs, y = columns.inputs(table), labels_in(data, table, columns.label)
        else:
            inputs = self._inputs(data)
        return inputs, label_series(y, len(inputs), model.columns.label_separator)[0]

    def evaluate(self, data: Any, y: Any = None) -> evaluation.Evaluation:
        model = self.fitted
        with use_threads(self.threads):
            if isinstance(data, str | os.PathLike) and (y is None or isinstance(y, str)):
                chunks = Chunks(os.fspath(data), Reading(), self.memory, self.scheduler)
                return evaluation.evaluate_chunks(model, chunks, label=y)
            return evaluation.evaluate(model, [evaluation.tally_rows(model, *self._labelled(data, y))])

    def score(self, data: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy."""
        if sample_weight is None:
            return self.evaluate(data, y).accuracy
        model, (inputs, names) = self.fitted, self._labelled(data, y)
        separator = model.columns.label_separator
        with use_threads(self.threads):
            said = pl.concat(model.answer(batch).names(model.classes, separator) for batch in model.batches(inputs))
        right = canonical(said, separator) == canonical(as_learned(names, model.classes), separator)
        weights = row_weights(sample_weight, len(inputs)) * ((names != "").to_numpy() | bool(separator))
        return float(np.average(right.to_numpy(), weights=row_weights(weights, len(inputs))))

    def explain(self, text: Any, label: Any = None) -> explanation.Explanation:
        """The words behind one text's or row's score, for its predicted class or for `label`."""
        if hasattr(text, "iloc") and text.ndim == 1 and len(text) > 1 and isinstance(text.index[0], str):
            text = text.to_dict()  # A row of a pandas table.
        lone = isinstance(text, str | bytes | Mapping) or not hasattr(text, "__len__")
        inputs = self._inputs([text] if lone else text)
        if len(inputs) != 1:
            raise InputError(f"explain takes one text or row, not {len(inputs):,}.")
        return explanation.explain(self.fitted, inputs, None if label is None else cell_text(label))

    def strongest_words(self, count: int = 10) -> explanation.StrongestWords:
        return explanation.strongest_words(self.fitted, count)
