"""The next-word estimator."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lextally.api.base import ModelEstimator, carries_warnings
from lextally.api.models import write_predictions
from lextally.io.chunks import Chunks
from lextally.io.containers import as_table, as_texts
from lextally.io.reading import Reading
from lextally.nextword.adaptable import LEARNED_BYTES, AdaptableModel
from lextally.nextword.data.sources import Files, Source, Texts, joined_cells, table_lines, text_columns
from lextally.nextword.evaluation.figures import NextWordEvaluation, evaluate, weighted_accuracy
from lextally.nextword.model.arpa import Export, export_arpa
from lextally.nextword.model.scoring import NextWordExplanation, TableScorer, explain, score
from lextally.nextword.model.suggesting import Suggestion
from lextally.nextword.training.pipeline import NextWordSettings, train
from lextally.runtime.errors import InputError
from lextally.runtime.results import HeldOutScore
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning

if TYPE_CHECKING:
    from lextally.export.writing import OnnxExport


class NextWordModel(ModelEstimator[AdaptableModel]):
    """Suggest the next word, or the rest of the word being typed.

    Lines may be a list or column of texts, a table with its `text` column, or the path of a file or a list of `Path`s,
    which are read in chunks.

    Parameters
    ----------
    order : int, default=5
        The longest n-gram, from 1 to 6.
    method : {"mixture", "neural", "kneser-ney", "stupid-backoff"}, default="mixture"
        The mixture has n-grams, word classes and a cache, and "neural" adds an LSTM to it.
    min_count : int, str or sequence of int, default=None
        The least count to keep for each order, such as (1, 1, 2). The last holds for longer n-grams. None means 1, or
        (1, 1, 2) above two million tokens.
    max_size : int or str, default=None
        Prune the model until its file fits, such as "12MB".
    quantise : bool, default=True
        Round large counts to within 3%, which makes the file smaller.
    text : str or sequence of str, default=None
        The text columns of a table. By default they are guessed.
    cleaning : Cleaning or str, default=None
        Changes to the default cleaning steps.
    threads : int, default=None
        The number of threads. The default is every core.
    memory : int or str, default=None
        The memory budget, such as "4GB". The default is what is free.
    scheduler : str or dask.distributed.Client, default=None
        A Dask cluster to count on.

    Attributes
    ----------
    model_ : AdaptableModel
        The plain model, which never changes.
    held_out_ : HeldOutScore or None
        The `top_3_accuracy` on held-out lines, with its `interval` and `baseline`. A tiny corpus has none.
    feature_names_in_ : ndarray of shape (n_columns,)
        The text columns, if they had names.
    """

    held_out_: HeldOutScore | None

    def __init__(
        self,
        order: int = 5,
        *,
        method: str = "mixture",
        min_count: int | str | Sequence[int] | None = None,
        max_size: int | str | None = None,
        quantise: bool = True,
        text: str | Sequence[str] | None = None,
        cleaning: Cleaning | str | None = None,
        threads: int | None = None,
        memory: int | str | None = None,
        scheduler: Any = None,
    ) -> None:
        self.order = order
        self.method = method
        self.min_count = min_count
        self.max_size = max_size
        self.quantise = quantise
        self.text = text
        self.cleaning = cleaning
        self.threads = threads
        self.memory = memory
        self.scheduler = scheduler

    @classmethod
    def from_model(cls, model: AdaptableModel) -> Self:
        """Wrap a plain model in a fitted estimator.

        Parameters
        ----------
        model : AdaptableModel
            The `model_` of an estimator, or one that its `learn` or `forget` gave.

        Returns
        -------
        NextWordModel
        """
        about = model.about
        estimator = cls(**about["settings"], text=about["text"] or None, cleaning=model.lexicon.tokenizer.cleaning())
        return estimator._fitted_as(model, about["text"])

    def _fitted_as(self, model: AdaptableModel, columns: Sequence[str]) -> Self:
        self._adopt(model)
        self.__dict__.pop("feature_names_in_", None)
        if columns:
            self.feature_names_in_ = np.array(columns, object)
        return self

    def _columns(self, usual: Sequence[str]) -> Sequence[str] | None:
        """Give the columns that a table must have. Those that the model was trained on are only preferred."""
        text = [self.text] if isinstance(self.text, str) else self.text
        return None if list(text or []) == list(usual) else text

    def _source(self, lines: Any, usual: Sequence[str] = ()) -> Source:
        text = self._columns(usual)
        paths = [lines] if isinstance(lines, str | os.PathLike) else lines
        if isinstance(paths, list | tuple) and paths and (paths is not lines or isinstance(paths[0], os.PathLike)):
            return Files([os.fspath(path) for path in paths], text=text, usual=usual)
        if isinstance(lines, list | tuple) and lines:
            if isinstance(lines[0], list | tuple):
                raise InputError('Each line must be one string. Join its tokens first: " ".join(tokens).')
            # Path.is_file would raise on a long line.
            if all(isinstance(line, str) and "." in line and os.path.isfile(line) for line in lines):  # noqa: PTH113
                raise InputError(f"A list of strings is read as lines of text. For files, give Path({lines[0]!r}).")
        table = as_table(lines)
        return Texts(table_lines(table, text_columns(table, text, usual)), text)

    @carries_warnings
    def fit(self, X: Any, y: Any = None, *, tune_on: Any = None) -> Self:
        """Train on lines of text.

        Parameters
        ----------
        X : list of str, table or path
            The corpus.
        y : None
            Ignored.
        tune_on : list of str, table or path, default=None
            Text to fit the mixture's weights on, instead of held-out lines.

        Returns
        -------
        self
        """
        settings = NextWordSettings(
            order=self.order,
            method=self.method,
            min_count=self.min_count,
            max_size=self.max_size,
            quantise=self.quantise,
            cleaning=self.cleaning,
        )
        tuning = None if tune_on is None else self._source(tune_on)
        with use_threads(self.threads):
            source = self._source(X)
            trained = train(source, settings, tune_on=tuning, memory=self.memory, scheduler=self.scheduler)
        model = AdaptableModel(trained.mixture, trained.learned, trained.capitals, trained.about)
        named = hasattr(X, "columns") or isinstance(X, Mapping)
        return self._fitted_as(model, text_columns(as_table(X), source.text, ()) if named else model.about["text"])

    def suggest(self, text: str, k: int = 3) -> list[Suggestion]:
        """Suggest the likeliest next words or, if the text ends inside a word, its likeliest completions.

        Parameters
        ----------
        text : str
            The text up to the cursor. End it with a space to ask for the next word.
        k : int, default=3
            The most suggestions to give.

        Returns
        -------
        list of Suggestion
            The best comes first.
        """
        return self.fitted.suggest(text, k)

    def learn(self, texts: Any) -> Self:
        """Adapt the model to a writer or a domain. The model then holds this text.

        Parameters
        ----------
        texts : str, list of str, table or Path
            A string is text here, and never a path.

        Returns
        -------
        self
        """
        model = self.fitted
        with use_threads(self.threads):
            if isinstance(texts, str):
                self.model_ = model.learn(texts)
            else:
                self.model_ = model.learn_chunks(self._source(texts, model.about["text"]).chunks(LEARNED_BYTES))
        self._file = None
        return self

    def forget(self, word: str) -> Self:
        """Stop suggesting a word, and erase it from the texts given to `learn`.

        Parameters
        ----------
        word : str
            One word, in any case.

        Returns
        -------
        self
        """
        self.model_, self._file = self.fitted.forget(word), None
        return self

    @carries_warnings
    def evaluate(self, X: Any, y: Any = None, *, across_lines: bool = False) -> NextWordEvaluation:
        """Measure accuracy, keystrokes saved, perplexity and latency.

        Parameters
        ----------
        X : list of str, table or path
            Lines that the model has not seen.
        y : None
            Ignored.
        across_lines : bool, default=False
            Read the lines as one text, so that the cache remembers earlier ones.

        Returns
        -------
        NextWordEvaluation
        """
        source = self._source(X, self.fitted.about["text"])
        with use_threads(self.threads):
            return evaluate(self.fitted, source, across_lines=across_lines, memory=self.memory)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure how often the first suggestion is the next word.

        Parameters
        ----------
        X : list of str, table or path
            Lines that the model has not seen.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            Each word has the weight of its row.

        Returns
        -------
        float
        """
        if sample_weight is None:
            return self.evaluate(X).accuracy
        if isinstance(X, str | os.PathLike):
            raise InputError("sample_weight needs rows to weigh. Read the file first, with lt.read.")
        table, usual = as_table(X), self.fitted.about["text"]
        columns, weights = text_columns(table, self._columns(usual), usual), np.asarray(sample_weight, float)
        cells = joined_cells(table, columns)
        if weights.shape != (len(cells),) or not np.all(np.isfinite(weights) & (weights >= 0)):
            raise InputError(f"sample_weight needs a number, not below 0, for each of the {len(cells):,} rows.")
        lines_in_row = cells.str.count_matches("\n").to_numpy() + 1
        with use_threads(self.threads):
            return weighted_accuracy(self.fitted, table_lines(table, columns), np.repeat(weights, lines_in_row))

    def score_samples(self, texts: Any) -> np.ndarray:
        """Score each text as one line, with its end. Marks and repeats get no more than a new word would.

        Parameters
        ----------
        texts : list or column of str
            The texts to score.

        Returns
        -------
        ndarray of shape (n_texts,)
            The log10 probabilities.
        """
        with use_threads(self.threads):
            return score(self.fitted, as_texts(texts), self.memory).log10_probabilities

    def predict_file(self, source: str | Path, output: str | Path) -> int:
        """Write each row of a file with its log10 probability and perplexity, in chunks.

        Parameters
        ----------
        source, output : str or Path
            The file to read, and the file to write.

        Returns
        -------
        int
            The number of rows.
        """
        model, usual = self.fitted, self.fitted.about["text"]
        with use_threads(self.threads):
            chunks = Chunks(source, Reading(), self.memory, self.scheduler)
            scorer = TableScorer(model, text_columns(chunks.head, self._columns(usual), usual), self.memory)
            return write_predictions(scorer, chunks, output)

    def explain(self, texts: Any) -> NextWordExplanation:
        """Score texts token by token, and say what would come next.

        Parameters
        ----------
        texts : str or list of str
            The texts to explain.

        Returns
        -------
        NextWordExplanation
        """
        return explain(self.fitted, [texts] if isinstance(texts, str) else list(as_texts(texts)))

    def export(self, path: str | Path) -> "Export | OnnxExport":
        """Write the model as an ONNX graph that takes raw text, or its word n-grams as an ARPA file.

        Parameters
        ----------
        path : str or Path
            A name that ends in .onnx gets a graph. An ARPA file that ends in .gz, .bz2, .xz or .zst is compressed.

        Returns
        -------
        OnnxExport or Export
            What was written, and what was left out.
        """
        if Path(path).suffix.lower() == ".onnx":
            from lextally.export.nextword import export_nextword

            return export_nextword(self.fitted, path)
        return export_arpa(self.fitted, path)
