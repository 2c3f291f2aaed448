"""Grading search relevance, and its features, as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from lextally.api.base import ModelEstimator, TakesText, carries_warnings
from lextally.api.models import write_predictions
from lextally.io.chunks import Chunks
from lextally.io.columns.grades import parse_names, read_grades
from lextally.io.containers import as_table, as_texts
from lextally.io.reading import Reading
from lextally.io.safety.guard import check_outputs
from lextally.io.tables.table import Table
from lextally.io.trec import read_queries, read_trec_or_table
from lextally.io.writing import with_columns
from lextally.learn.embedding import Source, open_embedding
from lextally.learn.folds import Validation
from lextally.learn.matrix import Matrix
from lextally.relevance.data.collection import Queries
from lextally.relevance.data.ratings import Columns, RatingColumns, read_weights
from lextally.relevance.evaluation import agreement as evaluation
from lextally.relevance.judging import verdict as judging
from lextally.relevance.judging.pooling import ResultColumns
from lextally.relevance.model import explaining
from lextally.relevance.model.features import Features, Featurizer
from lextally.relevance.model.gaussian_process import by_grade, by_grade_names, neighbour_bands
from lextally.relevance.model.grader import Grader
from lextally.relevance.model.pairs import CLEANING
from lextally.relevance.model.scale import Scale
from lextally.relevance.search.catalog import Catalog, Ranking, check_results_name, write_results
from lextally.relevance.search.index import open_products
from lextally.relevance.training import pipeline as training
from lextally.relevance.training.judgements import Collection
from lextally.runtime.errors import InputError, option
from lextally.runtime.results import HeldOutScore
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning
from lextally.text.tokenizer import Tokenizer

_TRUTHS = {"false": "0", "true": "1", "": ""}


def _attach(table: Table, name: str, values: Any) -> tuple[Table, str | None]:
    """The table with these values as a column, and its name. A string already names a column."""
    if values is None or isinstance(values, str):
        return table, values
    own_name = getattr(values, "name", None)
    if str(getattr(values, "dtype", "")).lower() in ("bool", "boolean"):
        values = np.asarray(as_table({name: values}).column(name).replace_strict(_TRUTHS))
    column = as_table({name: as_texts(values)})
    if len(column) != len(table):
        raise InputError(f"There are {len(table):,} rows but {len(column):,} {name}s.")
    if name == "grade" and own_name in table.columns and table.column(own_name).equals(column.column(name)):
        return table, own_name  # They came from the table, whose column must not pass for text.
    frame = with_columns(table, {name: column.column(name)})
    return replace(table, frame=frame), frame.columns[-1]


def _ordered_names(y: Any) -> list[str] | None:
    """The names of an ordered pandas category or a Polars enum."""
    dtype = getattr(y, "dtype", None)
    ordered = getattr(dtype, "ordered", isinstance(dtype, pl.Enum))
    names = list(getattr(dtype, "categories", ())) if ordered else []
    return names if any(isinstance(name, str) for name in names) else None


def _unwrapped(catalog: Any) -> Any:
    """What `index` gave belongs to one fitted model, but the index inside it can serve others."""
    return catalog.index if isinstance(catalog, Catalog) else catalog


class RelevanceModel(ModelEstimator[Grader]):
    """Grades (query, product) pairs, searches a catalogue and judges search engines.

    `X` is a table of any kind, or a path. Wherever grades or weights are taken, so is the name of a column of `X`.

    Args:
        query: The column of queries. Default: the one whose name makes that plain.
        text: The columns that describe the product, in any order. Default: those whose names make that plain.
        grades: The names of the grades, worst first, if they are not numbers.
        variance: A column with the variance among each row's raters. A disputed row counts for less.
        method: "auto" for the whole stack, or "baseline" for ridge regression on TF-IDF.
        cleaning: Steps to add or drop, as a string or a `Cleaning`.
        encoder: An ONNX sentence encoder, by its hub name or its folder.
        vectors: A file of word vectors, as GloVe or word2vec text.
        holdout: Score on this share of the rows, instead of by cross-validation.
        group: A column. Rows that share a value in it are held out together.
        latest: A column of dates or numbers. The newest rows are held out.
        dates: How `latest` writes 01/02/2024: "day-first" or "month-first".
        seed: Seeds the folds and the trees.
        memory: A budget such as "4GB". Default: what is free.
        threads: Default: every core.

    Attributes:
        held_out_: The held-out scores, and in `out_of_fold` the ratings that the model disputes. A loaded model
            has only the `kappa`, with its `interval` and `baseline`.
        catalog_: The index of the catalogue that `fit` was given, or None.
        feature_names_in_: The query's column, then the fields.
    """

    held_out_: training.Training | HeldOutScore | None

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
        """A fitted estimator, whose parameters train the same model again."""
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

        `queries` and `catalog` are the tables that hold those ids, and `id` names the catalogue's column of them. With
        a catalogue, the model also learns to search it.
        """
        settings = training.Settings(
            method=self.method,
            cleaning=self.cleaning,
            encoder=self.encoder,
            vectors=self.vectors,
            validation=Validation(
                holdout=self.holdout, group=self.group, latest=self.latest, dates=self.dates, seed=self.seed
            ),
            memory=self.memory,
        )
        table, grade = _attach(read_trec_or_table(X), "grade", y)
        table, weight = _attach(table, "weight", sample_weight)
        sources = Collection.open(queries, _unwrapped(catalog), id)
        given = RatingColumns(
            query=self.query,
            text=self.text,
            grade=grade,
            grades=_ordered_names(y) if self.grades is None else self.grades,
            weight=weight,
            variance=self.variance,
            apart=[self.group, self.latest],
        )
        ratings = sources.ratings(table, given, settings.tokenizer, self.seed)
        if y is not None and not isinstance(y, str):  # The name under which `evaluate` looks for them in a file.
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
        """Grades, written as they were in training."""
        return self._predict(X)["prediction"]

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores: the expected grade, before it is cut into steps. Use them to sort."""
        return self._predict(X)["score"]

    def predict_file(self, source: str | Path, output: str | Path) -> int:
        """Write a file's rows with their grades, in chunks, as `lextally predict` does. Returns the row count."""
        with use_threads(self.threads):
            return write_predictions(self.fitted.predict_table, Chunks(source, Reading(), self.memory), output)

    @carries_warnings
    def evaluate(self, X: Any, y: Any = None) -> evaluation.Evaluation:
        table, grade = _attach(as_table(X), "grade", y)
        with use_threads(self.threads):
            return evaluation.evaluate(self.fitted, [table], grade=grade)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Quadratic weighted kappa."""
        table, weight = _attach(as_table(X), "weight", sample_weight)
        if weight is None:
            return self.evaluate(table, y).kappa
        table, grade = _attach(table, "grade", y)
        with use_threads(self.threads):
            return evaluation.weighted_kappa(self.fitted, table, grade, read_weights(table, weight))

    def explain(self, query: Any, *fields: str) -> explaining.Explanation:
        """Give the query and then its fields, or one row: a dict, a pandas row or a table of one."""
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
    def rank(self, query: str, catalog: Any, k: int = 10, *, text: Sequence[str] | str | None = None) -> Ranking:
        """Search a catalogue for one query.

        Parameters
        ----------
        query : str
            What to search for.
        catalog, text
            As for `index`.
        k : int, default=10
            How many results to give.

        Returns
        -------
        Ranking
            Its `hits` are the products, best first.
        """
        with use_threads(self.threads):
            return self.index(catalog, text=text).search(query, k)

    def rank_queries(
        self,
        queries: Any,
        catalog: Any,
        k: int = 10,
        output: str | Path | None = None,
        *,
        text: Sequence[str] | str | None = None,
    ) -> pl.DataFrame:
        """Search a catalogue for each of many queries.

        Parameters
        ----------
        queries : list, table or path
            The queries, with or without ids.
        catalog, text
            As for `index`.
        k : int, default=10
            How many results to give for a query.
        output : path, optional
            Also write the results: as a TREC run if the name ends in .trec or .run, and otherwise as a table.

        Returns
        -------
        polars.DataFrame
            A row for each result. A query that finds nothing has one row, whose `doc_id` is null.
        """
        check_outputs([output], [source for source in (queries, catalog) if isinstance(source, str | Path)])
        if output is not None:
            check_results_name(output)
        with use_threads(self.threads):
            results = self.index(catalog, text=text).run(Queries.of(read_queries(queries)), k)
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

        Args:
            results: Tables, or paths of tables or TREC runs.
            position: The column of each result's place in its list.
            grade: A column of people's grades, in the results or in `qrels`.
            qrels: People's grades: TREC qrels, a table, or a filled sheet of `to_rate`. Give several as a list.
            queries: The queries' texts, for results that name them by id.
            catalog: The products' texts, likewise.
            id: The catalogue's column of ids.
            depth: How many results of each query count.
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


class PairFeatures(TransformerMixin, TakesText):
    """The grader's named features, as a float32 array.

    Fitted with grades, it adds each row's similarity to the other rows of its query at each grade.

    Args:
        query: The column of queries. Default: the one whose name makes that plain.
        text: The columns that describe the product. Default: those whose names make that plain.
        grades: The names of the grades, worst first, if they are not numbers.
        terms: Add the query as a category, TF-IDF and crosses of words. The result is then a SciPy CSR matrix.
        cleaning: Steps to add or drop, as a string or a `Cleaning`.
        encoder: An ONNX sentence encoder, by its hub name or its folder.
        vectors: A file of word vectors, as GloVe or word2vec text.
        threads: Default: every core.
    """

    def __init__(
        self,
        query: str | None = None,
        text: Sequence[str] | str | None = None,
        *,
        grades: Sequence[str] | str | None = None,
        terms: bool = False,
        cleaning: Cleaning | str | None = None,
        encoder: Source = None,
        vectors: Source = None,
        threads: int | None = None,
    ) -> None:
        self.query = query
        self.text = text
        self.grades = grades
        self.terms = terms
        self.cleaning = cleaning
        self.encoder = encoder
        self.vectors = vectors
        self.threads = threads

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        table, grade = _attach(as_table(X), "grade", y)
        columns = Columns.choose(table, self.query, self.text, [grade and table.resolve(grade)])
        names = parse_names(_ordered_names(y) if self.grades is None else self.grades)
        if names and grade is None:
            raise InputError(f"{option('grades')} names the grades, and none were given. Pass them as y.")
        tokenizer = Tokenizer.of(self.cleaning, CLEANING)
        with use_threads(self.threads), threadpool_limits(1, "blas"):
            embedding = open_embedding(encoder=self.encoder, vectors=self.vectors, tokenizer=tokenizer)
            self.featurizer_, features = Featurizer.fit(table, columns, tokenizer, embedding)
            self.feature_names_in_ = np.array(columns.names, object)
            self.scale_ = None
            if grade and features.similarities and (neighbours := self.featurizer_.neighbours):
                grades = read_grades(table, grade, names)
                rated = ~np.isnan(grades)
                self.scale_ = Scale.of(grades[rated], names)
                own = features.similarities.own[rated]
                self.bands_ = neighbour_bands(own, grades[rated], np.ones(len(own)), len(neighbours), self.scale_)
            return self._assemble(features)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "featurizer_")
        with use_threads(self.threads):
            return self._assemble(self.featurizer_(as_table(X)))

    def _assemble(self, features: Features) -> Any:
        dense = features.measures
        if self.scale_ and features.similarities:
            dense = np.hstack([dense, by_grade(features.similarities, self.bands_, self.scale_)])
        if not self.terms:
            return dense
        rows = Matrix.side_by_side([Matrix.from_dense(dense), *(block.rows for block in features.blocks)]).to_scipy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return rows

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "featurizer_")
        layout = self.featurizer_.layout()
        graded = by_grade_names(layout.similarities.views, self.scale_) if self.scale_ and layout.similarities else []
        return np.array(layout.names + graded + (self.featurizer_.term_names() if self.terms else []), object)
