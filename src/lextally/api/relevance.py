"""Grading search relevance, searching and judging, as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from lextally.api.base import ModelEstimator, carries_warnings
from lextally.api.models import write_predictions
from lextally.api.rated import attach_column, ordered_names
from lextally.io.chunks import Chunks
from lextally.io.containers import as_table
from lextally.io.reading import Reading
from lextally.io.safety.guard import check_outputs
from lextally.io.trec import read_queries, read_trec_or_table
from lextally.learn.folds import Validation
from lextally.learn.pretrained.embedding import Source
from lextally.relevance.data.collection import Queries
from lextally.relevance.data.ratings import RatingColumns, read_weights
from lextally.relevance.evaluation import agreement as evaluation
from lextally.relevance.judging import verdict as judging
from lextally.relevance.judging.pooling import ResultColumns
from lextally.relevance.model import explaining
from lextally.relevance.model.grader import Grader
from lextally.relevance.model.pairs import CLEANING
from lextally.relevance.search.catalog import Catalog, Ranking, check_results_name, write_results
from lextally.relevance.search.index import open_products
from lextally.relevance.search.sources import Collection
from lextally.runtime.errors import InputError
from lextally.runtime.results import HeldOutScore
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning
from lextally.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from lextally.relevance.training.pipeline import GraderTraining


def _unwrapped(catalog: Any) -> Any:
    """Take the index out of a `Catalog`, which belongs to one fitted model, so that it can serve another."""
    return catalog.index if isinstance(catalog, Catalog) else catalog


class RelevanceModel(ModelEstimator[Grader]):
    """Grade (query, product) pairs, search a catalogue and judge search engines.

    Parameters
    ----------
    query : str, optional
        The column of queries. By default, it is the one whose name makes that plain.
    text : str or list of str, optional
        The columns that describe the product, in any order. By default, they too are chosen by name.
    grades : list of str or str, optional
        The names of the grades, worst first, if they are not numbers.
    variance : str, optional
        A column with the variance among each row's raters. A disputed row counts for less.
    method : {"auto", "baseline"}, default="auto"
        The whole stack of regressors, or ridge regression on TF-IDF alone.
    cleaning : str or Cleaning, optional
        Cleaning steps to add or drop.
    encoder : str or Path, optional
        An ONNX sentence encoder, by its hub name or its folder.
    vectors : str or Path, optional
        A file of word vectors, as GloVe or word2vec text.
    holdout : float, optional
        Score on this share of the rows, instead of by cross-validation.
    group : str, optional
        Rows that share a value in this column are held out together.
    latest : str, optional
        The newest rows by this column of dates or numbers are held out.
    dates : {"day-first", "month-first"}, optional
        How `latest` writes 01/02/2024.
    seed : int, default=0
        Seeds the folds and the trees.
    memory : str or int, optional
        A budget such as "4GB". By default, it is the memory that is free.
    threads : int, optional
        By default, every core is used.

    Attributes
    ----------
    held_out_ : GraderTraining
        The held-out scores, and in `out_of_fold` the ratings that the model disputes. A loaded model has only the
        `kappa`, with its `interval` and `baseline`.
    catalog_ : Catalog or None
        The index of the catalogue that `fit` was given.
    feature_names_in_ : ndarray of shape (1 + n_fields,)
        The query's column, then the fields.
    """

    held_out_: "GraderTraining | HeldOutScore | None"

    def __init__(
        self,
        query: str | None = None,
        text: Sequence[str] | str | None = None,
        *,
        grades: Sequence[str] | str | None = None,
        variance: str | None = None,
        method: str = "auto",
        cleaning: Cleaning | str | None = None,
        encoder: Source = None,
        vectors: Source = None,
        holdout: float | None = None,
        group: str | None = None,
        latest: str | None = None,
        dates: str | None = None,
        seed: int = 0,
        memory: str | int | None = None,
        threads: int | None = None,
    ) -> None:
        self.query = query
        self.text = text
        self.grades = grades
        self.variance = variance
        self.method = method
        self.cleaning = cleaning
        self.encoder = encoder
        self.vectors = vectors
        self.holdout = holdout
        self.group = group
        self.latest = latest
        self.dates = dates
        self.seed = seed
        self.memory = memory
        self.threads = threads

    @classmethod
    def from_model(cls, model: Grader) -> Self:
        """Wrap a trained grader.

        Parameters
        ----------
        model : Grader
            The `model_` of another estimator.

        Returns
        -------
        RelevanceModel
            A fitted estimator, whose parameters train the same model again.
        """
        columns, tokenizer = model.columns, model.featurizer.tokenizer
        estimator = cls(columns.query, list(columns.text), grades=model.scale.words, **model.about["settings"])
        if tokenizer != Tokenizer(CLEANING):
            estimator.cleaning = tokenizer.cleaning()
        estimator._adopt(model)
        return estimator

    def _adopt(self, model: Grader) -> None:
        super()._adopt(model)
        self.catalog_: Catalog | None = None
        self.feature_names_in_ = np.array(model.columns.names, object)

    @carries_warnings
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        queries: Any = None,
        catalog: Any = None,
        id: str | None = None,
    ) -> Self:
        """Learn from rated pairs, or from judgements that name their queries and products by id.

        Parameters
        ----------
        X : table or path
            The rated pairs, or TREC qrels.
        y : array-like of shape (n_rows,) or str, optional
            The grades, or their column. By default, the column is chosen by name.
        sample_weight : array-like of shape (n_rows,) or str, optional
            The rows' weights, or their column. A row of weight 0 is left out.
        queries : table or path, optional
            The queries' ids and texts.
        catalog : table, path or Catalog, optional
            The products. The model then also learns to search them.
        id : str, optional
            The catalogue's column of ids, if its name does not make that plain.

        Returns
        -------
        self
        """
        # A program that only loads a model never imports the training code.
        from lextally.relevance.training import pipeline as training
        from lextally.relevance.training.judgements import read_ratings

        settings = training.GraderSettings(
            method=self.method,
            cleaning=self.cleaning,
            encoder=self.encoder,
            vectors=self.vectors,
            validation=Validation(
                holdout=self.holdout, group=self.group, latest=self.latest, dates=self.dates, seed=self.seed
            ),
            memory=self.memory,
        )
        table, grade = attach_column(read_trec_or_table(X), "grade", y)
        table, weight = attach_column(table, "weight", sample_weight)
        sources = Collection.open(queries, _unwrapped(catalog), id)
        given = RatingColumns(
            query=self.query,
            text=self.text,
            grade=grade,
            grades=ordered_names(y) if self.grades is None else self.grades,
            weight=weight,
            variance=self.variance,
            apart=[self.group, self.latest],
        )
        ratings = read_ratings(table, sources, given, settings.tokenizer, self.seed)
        if y is not None and not isinstance(y, str):  # `evaluate` looks for the grades in a file under this name.
            ratings = replace(ratings, columns=replace(ratings.columns, grade=str(getattr(y, "name", "") or "grade")))
        with use_threads(self.threads):
            model, result = training.train(ratings, settings, sources.products, sources.id_column)
        self._adopt(model)
        self.held_out_ = replace(result, index=None)
        self.catalog_ = self.index(result.index) if result.index else None
        return self

    def _predict(self, X: Any) -> dict[str, np.ndarray]:
        with use_threads(self.threads):
            return self.fitted.predict_table(as_table(X))

    def predict(self, X: Any) -> np.ndarray:
        """Grade each pair.

        Parameters
        ----------
        X : table or path
            The pairs, with the columns of training.

        Returns
        -------
        ndarray of shape (n_rows,)
            The grades, written as they were in training.
        """
        return self._predict(X)["prediction"]

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each pair. Sort by these scores, not by the grades.

        Parameters
        ----------
        X : table or path
            The pairs, with the columns of training.

        Returns
        -------
        ndarray of shape (n_rows,)
            The expected grades, before the thresholds are applied. Named grades count from 1.
        """
        return self._predict(X)["score"]

    def predict_file(self, source: str | Path, output: str | Path) -> int:
        """Write a file's rows with their grades, in chunks, as `lextally predict` does.

        Parameters
        ----------
        source, output : str or Path
            The file to read and the file to write.

        Returns
        -------
        int
            The number of rows.
        """
        with use_threads(self.threads):
            return write_predictions(self.fitted.predict_table, Chunks(source, Reading(), self.memory), output)

    @carries_warnings
    def evaluate(self, X: Any, y: Any = None) -> evaluation.GraderEvaluation:
        """Compare the model's grades with people's.

        Parameters
        ----------
        X : table or path
            The rated pairs.
        y : array-like of shape (n_rows,) or str, optional
            The grades, or their column. By default, it is the column of training.

        Returns
        -------
        GraderEvaluation
            Kappa and other figures, for all the rows and for `seen` and `unseen` queries.
        """
        table, grade = attach_column(as_table(X), "grade", y)
        with use_threads(self.threads):
            return evaluation.evaluate(self.fitted, [table], grade=grade)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure the agreement with people's grades as one number.

        Parameters
        ----------
        X, y
            As for `evaluate`.
        sample_weight : array-like of shape (n_rows,) or str, optional
            The rows' weights, or their column.

        Returns
        -------
        float
            Quadratic weighted kappa.
        """
        table, weight = attach_column(as_table(X), "weight", sample_weight)
        if weight is None:
            return self.evaluate(table, y).kappa
        table, grade = attach_column(table, "grade", y)
        with use_threads(self.threads):
            return evaluation.weighted_kappa(self.fitted, table, grade, read_weights(table, weight))

    def explain(self, query: Any, *fields: str) -> explaining.GradeExplanation:
        """Give the reasons for one pair's grade.

        Parameters
        ----------
        query : str, dict, pandas.Series or table
            The query, or one whole row.
        *fields : str
            After a query, the product's fields in the order of training. Any left off the end are empty.

        Returns
        -------
        GradeExplanation
            The matched and missing words, and the `reasons` that add up to the score.
        """
        if not isinstance(query, str):
            lone = isinstance(query, Mapping) or (hasattr(query, "iloc") and query.ndim == 1)
            columns, row = self.fitted.columns, as_table([dict(query)] if lone else query)
            if len(row) != 1:
                raise InputError(f"explain takes a query and its fields, or one row, not {len(row):,} rows.")
            return self.explain(*(row.column(name)[0] for name in columns.names))
        return explaining.explain(self.fitted, query, fields)

    def index(self, catalog: Any, id: str | None = None, *, text: Sequence[str] | str | None = None) -> Catalog:
        """Index a table of products for many calls of `rank`, or open a saved index.

        Parameters
        ----------
        catalog : table, path or Catalog
            The products, or an index of them.
        id : str, optional
            The column of ids, if its name does not make that plain.
        text : str or list of str, optional
            The catalogue's columns for the model's fields, in the order of training, if they go by other names.

        Returns
        -------
        Catalog
            The index, which remembers `id` and `text` when it is saved.
        """
        if isinstance(catalog, Catalog) and catalog.grader is self.fitted and id is None and text is None:
            return catalog
        fields = [text] if isinstance(text, str) else text
        with use_threads(self.threads):
            return Catalog(self.fitted, open_products(_unwrapped(catalog)), id, self.memory, fields)

    @carries_warnings
    def rank(
        self,
        query: str,
        catalog: Any,
        k: int | None = None,
        *,
        text: Sequence[str] | str | None = None,
        candidates: Any = None,
    ) -> Ranking:
        """Search a catalogue for one query.

        Parameters
        ----------
        query : str
            What to search for.
        catalog, text
            As for `index`.
        k : int, optional
            How many results to give: by default 10, or all the candidates.
        candidates : list, optional
            The ids of the products that another engine found. Only these are ranked.

        Returns
        -------
        Ranking
            Its `hits` are the products, best first.
        """
        with use_threads(self.threads):
            return self.index(catalog, text=text).search(query, k, candidates)

    def rank_queries(
        self,
        queries: Any,
        catalog: Any,
        k: int | None = None,
        output: str | Path | None = None,
        *,
        text: Sequence[str] | str | None = None,
        candidates: Any = None,
    ) -> pl.DataFrame:
        """Search a catalogue for each of many queries.

        Parameters
        ----------
        queries : list, table, path or None
            The queries, with or without ids. With None, the candidates spell them out.
        catalog, text
            As for `index`.
        k : int, optional
            How many results to give for a query: by default 10, or all its candidates.
        output : path, optional
            Also write the results: as a TREC run if the name ends in .trec or .run, and otherwise as a table.
        candidates : table or path, optional
            Another engine's results, as a TREC run or a table of queries and products' ids. Only these are ranked.

        Returns
        -------
        polars.DataFrame
            A row for each result. A query that finds nothing has one row, whose `doc_id` is null.
        """
        check_outputs([output], [source for source in (queries, catalog, candidates) if isinstance(source, str | Path)])
        if output is not None:
            check_results_name(output)
        asked = None if queries is None else Queries.of(read_queries(queries))
        run = None if candidates is None else read_trec_or_table(candidates)
        with use_threads(self.threads):
            results = self.index(catalog, text=text).run(asked, k, run)
        if output is not None:
            write_results(results, output)
        return results

    @carries_warnings
    def judge(
        self,
        *results: Any,
        position: str | None = None,
        grade: str | None = None,
        qrels: Any = None,
        queries: Any = None,
        catalog: Any = None,
        id: str | None = None,
        depth: int = 10,
    ) -> judging.Judgement:
        """Score the result lists of one or two search engines. A winner is named only on people's ratings.

        Parameters
        ----------
        *results : table or path
            Each engine's results, as a table or a TREC run.
        position : str, optional
            The column of each result's place in its list.
        grade : str, optional
            A column of people's grades, in the results or in `qrels`.
        qrels : table, path or list of them, optional
            People's grades: TREC qrels, a table, or a filled sheet of `to_rate`.
        queries, catalog : table or path, optional
            The texts of the queries and of the products, for results that name them by id.
        id : str, optional
            The catalogue's column of ids.
        depth : int, default=10
            How many results of each query count.

        Returns
        -------
        Judgement
            Each engine's nDCG and, for two engines, the `verdict`.
        """
        if qrels is None:
            qrels = []
        elif not isinstance(qrels, list | tuple) or any(isinstance(row, Mapping) for row in qrels):
            qrels = [qrels]
        with use_threads(self.threads):
            return judging.judge(
                self.fitted,
                list(map(read_trec_or_table, results)),
                qrels=list(map(read_trec_or_table, qrels)),
                collection=Collection.open(queries, _unwrapped(catalog), id),
                columns=ResultColumns(position=position, grade=grade),
                depth=depth,
            )
