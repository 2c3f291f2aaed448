"""The classifier estimator."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin

from lextally.api.base import ModelEstimator, carries_warnings
from lextally.api.labelled import as_rows, is_labelled_file, read_inputs, read_labelled, row_weights
from lextally.api.models import write_predictions
from lextally.classify.data.examples import Examples
from lextally.classify.evaluation.comparison import canonical
from lextally.classify.evaluation.figures import Evaluation
from lextally.classify.evaluation.scoring import evaluate_chunks, evaluate_rows
from lextally.classify.evaluation.similar import explain_with_rows
from lextally.classify.model import explanation
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import LABEL_TYPES, ColumnNames, Inputs, as_learned
from lextally.classify.model.decision import check_confidence
from lextally.classify.model.predictor import TablePredictor
from lextally.classify.training.goal import Goal
from lextally.classify.training.job import Job
from lextally.classify.training.pipeline import train
from lextally.classify.training.recipe import Recipe
from lextally.io.chunks import Chunks
from lextally.io.containers import as_table
from lextally.io.reading import Reading
from lextally.io.tables.cells import cell_text
from lextally.label.classes import Classes, as_classes
from lextally.label.pool.step import PoolOptions, set_pool_apart
from lextally.label.rows import read_rows
from lextally.learn.folds import Validation
from lextally.learn.pretrained.embedding import Source
from lextally.runtime.errors import InputError
from lextally.runtime.results import HeldOutScore
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning
from lextally.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from lextally.export.writing import OnnxExport

R = TypeVar("R")


class Classifier(ClassifierMixin, ModelEstimator[TextClassifier]):
    """Labels texts, with calibrated probabilities and a reason for each answer.

    Parameters
    ----------
    method : {"auto", "svm", "logistic", "nbsvm", "nb"}, default="auto"
        "auto" blends the others. The method sets each of the next seven parameters that is left as None.
    ngram_range : (int, int), optional
        The shortest and longest word n-grams.
    min_df, max_df : int or float, default=None and 1.0
        Drop the features in fewer, or in more, rows than this. An int is a count and a float a share.
    max_features : int, optional
        Keep only so many of the most frequent features.
    weighting : {"tfidf", "counts", "binary"}, optional
        What a feature's count is worth.
    alpha : float, optional
        Naive Bayes smoothing, for "nb", "nbsvm" and "auto".
    C : float, optional
        Inverse regularisation, for every method but "nb".
    class_weight : "balanced" or dict, optional
        A dict maps each label to the weight of its rows.
    precision, recall : float, optional
        With two classes, choose the threshold that reaches this precision, or this recall, on held-out rows.
    positive : label, optional
        The class that they are for. By default it is the rare one, or the later of two that are about as common.
    macro_f1 : bool, default=False
        Choose thresholds for macro-F1, which trades accuracy for the recall of the smaller classes.
    length : bool, default=False
        Add each text's length as a feature.
    cleaning : Cleaning or str, optional
        A string lists the steps, such as "html,stems". By default, text is only lower-cased.
    encoder : str, Path or object, optional
        A text encoder by hub name or folder, or any object with `encode(texts)`.
    embedding : str, optional
        A column that holds a vector for each row, to use in place of an encoder.
    vectors : str or Path, optional
        A file of word vectors, as GloVe or word2vec text.
    classes : list, dict or path, optional
        Classes named in advance. A dict gives their descriptions. With an encoder, they are enough to start from.
    distil : bool, default=False
        Use the encoder only to label the pool, and keep a model that needs none.
    max_size : int or str, optional
        Shrink the model until its file fits, for example in "2MB".
    text : str or list of str, optional
        The text columns of a table. By default, the one that the table makes plain.
    category : str or list of str, optional
        Columns whose whole value is a feature.
    weight : str, optional
        A column of row weights.
    label_separator : str, optional
        What joins several labels in one cell.
    holdout : float, optional
        Score on this share of the rows, instead of by cross-validation.
    group : str, optional
        Rows that share a value in this column are held out together.
    latest : str, optional
        The rows with the newest dates or highest numbers in this column are held out.
    dates : {"day-first", "month-first"}, optional
        How to read dates such as 01/02/2024 in `latest`.
    out_of_fold : bool, default=False
        Hold out every row in turn, and keep its prediction in `out_of_fold_`.
    seed : int, default=0
        Seeds the folds.
    threads : int, optional
        The most threads to use. By default, every core.
    memory : int or str, optional
        A budget such as "4GB". By default, most of what is free.
    scheduler : Dask client or str, optional
        The cluster on which "nb" learns from a file, and files are predicted and scored.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of `predict_proba`'s columns.
    feature_names_in_ : ndarray of str
        The text columns, then the category columns, then any embedding column.
    held_out_ : Evaluation or None
        The evaluation on held-out rows, or None if none could be held out. A loaded or tuned model has only the
        `accuracy`, with its `interval`, `baseline` and a few other figures.
    out_of_fold_ : polars.DataFrame
        With `out_of_fold`, each training row's held-out `prediction` and `confidence`.
    model_ : TextClassifier
        The plain model. Its `info()` describes it.
    """

    held_out_: Evaluation | HeldOutScore | None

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
        precision: float | None = None,
        recall: float | None = None,
        positive: Any = None,
        macro_f1: bool = False,
        length: bool = False,
        cleaning: Cleaning | str | None = None,
        encoder: Source = None,
        embedding: str | None = None,
        vectors: Source = None,
        classes: Classes = None,
        distil: bool = False,
        max_size: int | str | None = None,
        text: str | Sequence[str] | None = None,
        category: str | Sequence[str] | None = None,
        weight: str | None = None,
        label_separator: str | None = None,
        holdout: float | None = None,
        group: str | None = None,
        latest: str | None = None,
        dates: str | None = None,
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
        self.precision = precision
        self.recall = recall
        self.positive = positive
        self.macro_f1 = macro_f1
        self.length = length
        self.cleaning = cleaning
        self.encoder = encoder
        self.embedding = embedding
        self.vectors = vectors
        self.classes = classes
        self.distil = distil
        self.max_size = max_size
        self.text = text
        self.category = category
        self.weight = weight
        self.label_separator = label_separator
        self.holdout = holdout
        self.group = group
        self.latest = latest
        self.dates = dates
        self.out_of_fold = out_of_fold
        self.seed = seed
        self.threads = threads
        self.memory = memory
        self.scheduler = scheduler

    @classmethod
    def from_model(cls, model: TextClassifier) -> Self:
        """Wrap a plain model in a fitted estimator, whose parameters train the same model again.

        Parameters
        ----------
        model : TextClassifier
            The `model_` of a fitted classifier.

        Returns
        -------
        Classifier
        """
        settings = {"label_separator": model.columns.label_separator} | model.about["settings"]
        if "ngram_range" in settings:
            settings["ngram_range"] = tuple(settings["ngram_range"])
        if model.tokenizer != Tokenizer():
            settings["cleaning"] = model.tokenizer.cleaning()
        estimator = cls(**settings)
        estimator._adopt(model)
        return estimator

    def _adopt(self, model: TextClassifier) -> None:
        columns = model.columns
        labels = [LABEL_TYPES[columns.label_type](name) for name in model.classes]
        super()._adopt(model)
        self.classes_ = np.array(labels, object if columns.label_type == "str" else None)
        self.feature_names_in_ = np.array(columns.names, object)

    def _settings(self, kind: Any, **changed: Any) -> Any:
        """Fill a dataclass of settings from the parameters that share its fields' names."""
        return kind(
            **{field.name: vars(self)[field.name] for field in fields(kind) if field.name in vars(self)} | changed
        )

    def _job(self, label: str | None) -> Job:
        class_weight = self.class_weight
        if isinstance(class_weight, Mapping):
            class_weight = {cell_text(name): weight for name, weight in class_weight.items()}
        return self._settings(
            Job,
            recipe=self._settings(Recipe, class_weight=class_weight),
            tokenizer=Tokenizer.of(self.cleaning),
            validation=self._settings(Validation),
            columns=self._settings(ColumnNames, text=_names(self.text), label=label, category=_names(self.category)),
            goal=self._settings(Goal, positive=None if self.positive is None else cell_text(self.positive)),
        )

    @carries_warnings
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, test: Any = None, unlabelled: Any = None
    ) -> Self:
        """Learn from labelled texts, and score the model on held-out rows.

        Parameters
        ----------
        X : list of str, table or path
            The texts, or a table or file whose `text` and `category` columns are read.
        y : array-like of shape (n_rows,), table or str, optional
            The labels, a list of labels for each row, a table with a column of 0 and 1 for each label, or the name of
            the label column. With "auto", rows whose label is None form a pool, which the labels are spread over.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight. By default, all rows count alike.
        test : table, path or (X, y), optional
            Rows to score and calibrate on, which are never learned.
        unlabelled : list of str, table or path, optional
            More rows for the pool.

        Returns
        -------
        self
            The fitted estimator.
        """
        job = self._job(y if isinstance(y, str) else None)
        if test is not None:
            job = replace(job, test=partial(read_labelled, *(test if isinstance(test, tuple) else (test, None))))
        options = PoolOptions(
            unlabelled=None if unlabelled is None else as_table(unlabelled),
            classes={cell_text(name): description for name, description in as_classes(self.classes).items()},
            distil=self.distil,
        )
        with use_threads(self.threads):
            if is_labelled_file(X, y) and sample_weight is None:
                read = read_rows(job, os.fspath(X), Reading(), options.classes)
            else:
                read = as_rows(job, X, y, sample_weight, options.classes)
            job, rows, pool = set_pool_apart(job, read, options)
            trained = train(job, rows, pool)
        self._adopt(trained.model)
        self.held_out_ = trained.evaluation
        self.__dict__.pop("out_of_fold_", None)
        if self.out_of_fold and isinstance(rows, Examples):
            found = trained.out_of_fold(rows)
            if rows.columns.label_type != "str" and not rows.columns.multi_label:
                found["prediction"] = found["prediction"].replace_strict(trained.model.classes, self.classes_.tolist())
            self.out_of_fold_ = pl.DataFrame(found)
        return self

    def _map(self, function: Callable[[Inputs], R], X: Any) -> list[R]:
        with use_threads(self.threads):
            return self.fitted.map_batches(function, read_inputs(X, self.fitted.columns))

    def predict(self, X: Any, *, min_confidence: float = 0.0) -> np.ndarray:
        """Predict each row's label.

        Parameters
        ----------
        X : list of str, table or path
            The texts. A table or file has the model's columns.
        min_confidence : float, default=0.0
            A row that is less confident than this, or very unfamiliar, gets no label.

        Returns
        -------
        ndarray of shape (n_rows,)
            Each row's label, or its list of labels. A row that gets no label has None.
        """
        model = self.fitted
        if not min_confidence:
            is_one_text = isinstance(X, list) and len(X) == 1 and isinstance(X[0], str)
            if is_one_text and (choice := model.quick_choice(X[0])) is not None:
                return self.classes_[choice : choice + 1].copy()
            return self._labels(np.concatenate(self._map(model.chosen, X)))
        check_confidence(min_confidence)

        def confident_labels(batch: Inputs) -> np.ndarray:
            answers = model.answer(batch, with_familiarity=True)
            return np.where(answers.trust >= min_confidence, self._labels(answers.chosen), np.array(None))

        return np.concatenate(self._map(confident_labels, X))

    def _labels(self, chosen: np.ndarray) -> np.ndarray:
        if chosen.ndim == 1:
            return self.classes_[chosen]
        return np.fromiter((self.classes_[row].tolist() for row in chosen), object)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the calibrated probability of each class.

        Parameters
        ----------
        X : list of str, table or path
            The texts. A table or file has the model's columns.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`. A row adds up to 1, unless it may have several labels.
        """
        model = self.fitted
        return np.concatenate(self._map(lambda batch: model.answer(batch).probabilities, X))

    def familiarity(self, X: Any) -> np.ndarray:
        """Measure how much each text is like those that the model was trained on.

        Parameters
        ----------
        X : list of str, table or path
            The texts. A table or file has the model's columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            The share of held-out training rows that look less familiar. Off-topic texts are near 0.
        """
        model = self.fitted
        if model.familiarity is None:
            raise InputError("This model was saved before lextally measured familiarity. Train it again.")
        return np.concatenate(self._map(lambda batch: model.answer(batch, with_familiarity=True).familiarity, X))

    def predict_top(self, X: Any, k: int = 3) -> list[list[tuple[Any, float]]]:
        """List each row's likeliest labels.

        Parameters
        ----------
        X : list of str, table or path
            The texts. A table or file has the model's columns.
        k : int, default=3
            How many labels to list.

        Returns
        -------
        list of list of (label, float)
            Each row's labels with their probabilities, the likeliest first.
        """
        if k < 1:
            raise InputError(f"k is the number of labels for each row, 1 or more, not {k}.")
        model = self.fitted
        return [
            list(zip(labels, probabilities, strict=True))
            for ranked, shares in self._map(lambda batch: model.answer(batch).top(k), X)
            for labels, probabilities in zip(self.classes_[ranked].tolist(), shares.tolist(), strict=True)
        ]

    def predict_file(
        self, source: str | Path, output: str | Path, *, top_k: int = 1, min_confidence: float = 0.0
    ) -> int:
        """Write a file's rows with their predictions, in chunks, as `lextally predict` does.

        Parameters
        ----------
        source, output : str or Path
            The file to read and the file to write.
        top_k : int, default=1
            Above 1, so many of the likeliest labels get columns of their own.
        min_confidence : float, default=0.0
            A row that is less confident than this, or very unfamiliar, gets no label.

        Returns
        -------
        int
            The number of rows written.
        """
        with use_threads(self.threads):
            chunks = Chunks(source, Reading(), self.memory, self.scheduler)
            predict = TablePredictor(self.fitted.reading(chunks.head), top_k, min_confidence)
            return write_predictions(predict, chunks, output)

    @carries_warnings
    def evaluate(self, X: Any, y: Any = None) -> Evaluation:
        """Score the model on labelled rows.

        Parameters
        ----------
        X : list of str, table or path
            The texts. A table or file has the model's columns.
        y : array-like of shape (n_rows,) or str, optional
            The true labels, or their column's name. By default, the model's label column is read.

        Returns
        -------
        Evaluation
            The accuracy with its interval, each class's scores, the calibration and the worst mistakes.
        """
        model = self.fitted
        with use_threads(self.threads):
            if is_labelled_file(X, y):
                chunks = Chunks(os.fspath(X), Reading(), self.memory, self.scheduler)
                return evaluate_chunks(model, chunks, label=y)
            return evaluate_rows(model, read_labelled(X, y, model.columns, model.classes))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure the accuracy on labelled rows.

        Parameters
        ----------
        X : list of str, table or path
            The texts. A table or file has the model's columns.
        y : array-like of shape (n_rows,) or str, optional
            The true labels, or their column's name. By default, the model's label column is read.
        sample_weight : array-like of shape (n_rows,), optional
            Each row's weight. By default, all rows count alike.

        Returns
        -------
        float
            The share of rows with exactly the right label or labels.
        """
        if sample_weight is None:
            return self.evaluate(X, y).accuracy
        model = self.fitted
        rows = read_labelled(X, y, model.columns, model.classes)
        names, separator = rows.names, model.columns.label_separator
        with use_threads(self.threads):
            said = model.predict(rows.inputs)["prediction"]
        right = canonical(said, separator) == canonical(as_learned(names, model.classes), separator)
        weights = row_weights(sample_weight, len(names)) * rows.answered
        return float(np.average(right.to_numpy(), weights=row_weights(weights, len(names))))

    def export(self, path: str | Path) -> "OnnxExport":
        """Write the model as one ONNX file that takes raw text. It needs the `onnx` extra.

        Parameters
        ----------
        path : str or Path
            A name that ends in .onnx. Nothing is written if the graph's answers differ from the model's.

        Returns
        -------
        OnnxExport
            The file's size, inputs and outputs.
        """
        from lextally.export.classifier import export_classifier

        return export_classifier(self.fitted, path)

    def explain(self, text: Any, label: Any = None, *, data: Any = None) -> explanation.Explanation:
        """Show the words behind one prediction.

        Parameters
        ----------
        text : str or mapping
            One text, or one row of a table.
        label : label, optional
            The class whose score to explain. By default, the predicted one.
        data : table, path or (X, y), optional
            The training rows, among which to find those that are most like the text.

        Returns
        -------
        Explanation
            The prediction, and each word's part of the score. With `data`, it also has `similar_rows`.
        """
        if hasattr(text, "iloc") and text.ndim == 1 and len(text) > 1 and isinstance(text.index[0], str):
            text = text.to_dict()  # A row of a pandas table.
        lone = isinstance(text, str | bytes | Mapping) or not hasattr(text, "__len__")
        inputs = read_inputs([text] if lone else text, self.fitted.columns)
        if len(inputs) != 1:
            raise InputError(f"explain takes one text or row, not {len(inputs):,}.")
        model, label = self.fitted, None if label is None else cell_text(label)
        if data is None:
            return explanation.explain(model, inputs, label)
        X, y = data if isinstance(data, tuple) else (data, None)
        with use_threads(self.threads):
            return explain_with_rows(model, inputs, label, read_labelled(X, y, model.columns, model.classes))

    def strongest_words(self, count: int = 10) -> explanation.StrongestWords:
        """List the words that speak most for and against each class.

        Parameters
        ----------
        count : int, default=10
            How many words to list on each side.

        Returns
        -------
        StrongestWords
            Its `classes` has the words of each class.
        """
        return explanation.strongest_words(self.fitted, count)


def _names(columns: str | Sequence[str] | None) -> list[str] | None:
    if columns is None:
        return None
    return [columns] if isinstance(columns, str) else list(columns)
