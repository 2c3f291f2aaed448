"""The next-word estimator."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from lextally.api.base import ModelEstimator
from lextally.io.containers import as_table, as_texts
from lextally.nextword.arpa import Export, export_arpa
from lextally.nextword.evaluation import NextWordEvaluation, evaluate
from lextally.nextword.model import Suggestion, WordModel
from lextally.nextword.scoring import NextWordExplanation, explain, log10_probabilities
from lextally.nextword.sources import Files, Source, Texts, table_lines, text_columns
from lextally.nextword.training import Settings, train
from lextally.runtime.errors import InputError
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning


class NextWordModel(ModelEstimator[WordModel]):
    """Suggests the next word, or the rest of the word being typed.

    `method` is "mixture" (n-grams, word classes and a cache), "neural" (adds an LSTM), "kneser-ney" or
    "stupid-backoff". `min_count` is one number for each order, such as (1, 1, 2). Lines may be a list or column of
    texts, a table with its `text` column, or the path of a file or a list of `Path`s, which are read in chunks.
    `scheduler` is a Dask address or client.
    """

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
    def from_model(cls, model: WordModel) -> Self:
        estimator = cls(model.mixture.words.order, method=model.mixture.method)
        estimator.model_ = model
        return estimator

    def _source(self, lines: Any, usual: Sequence[str] = ()) -> Source:
        text = [self.text] if isinstance(self.text, str) else self.text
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

    def fit(self, lines: Any, y: Any = None, *, tune_on: Any = None) -> Self:
        """`tune_on` is text to fit the mixture's weights on, instead of held-out lines."""
        settings = Settings(self.order, self.method, self.min_count, self.max_size, self.quantise, self.cleaning)
        tuning = None if tune_on is None else self._source(tune_on)
        with use_threads(self.threads):
            source = self._source(lines)
            self.model_ = train(source, settings, tune_on=tuning, memory=self.memory, scheduler=self.scheduler)
        return self

    def suggest(self, text: str, k: int = 3) -> list[Suggestion]:
        """The k likeliest next words or, if the text ends inside a word, its likeliest completions."""
        return self.fitted.suggest(text, k)

    def learn(self, texts: Any) -> Self:
        """Also learn from a text, or from anything else that `fit` takes. A string is text here, never a path."""
        model = self.fitted
        self.model_ = (
            model.learn(texts) if isinstance(texts, str) else model.learn_from(self._source(texts, model.about["text"]))
        )
        return self

    def forget(self, word: str) -> Self:
        """Stop suggesting a word, and erase it from the texts given to `learn`."""
        self.model_ = self.fitted.forget(word)
        return self

    def evaluate(self, lines: Any, y: Any = None, *, across_lines: bool = False) -> NextWordEvaluation:
        """With `across_lines` the lines are one text, and the cache remembers earlier ones."""
        source = self._source(lines, self.fitted.about["text"])
        with use_threads(self.threads):
            return evaluate(self.fitted, source, across_lines=across_lines, memory=self.memory)

    def score(self, lines: Any, y: Any = None) -> float:
        """Top-1 accuracy."""
        return self.evaluate(lines).accuracy

    def score_samples(self, texts: Any) -> np.ndarray:
        """The log10 probability of each text as one line, its end included."""
        with use_threads(self.threads):
            return log10_probabilities(self.fitted, as_texts(texts))

    def explain(self, texts: Any) -> NextWordExplanation:
        return explain(self.fitted, [texts] if isinstance(texts, str) else list(as_texts(texts)))

    def export(self, path: str | Path) -> Export:
        """Write the word n-grams as an ARPA file. The result says what that leaves out."""
        return export_arpa(self.fitted, path)
