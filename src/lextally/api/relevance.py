"""Grading search relevance, and its features, as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from lextally.api.base import ModelEstimator, TakesText
from lextally.io.containers import as_table, as_texts
from lextally.io.grades import parse_names, read_grades
from lextally.io.table import Table
from lextally.io.writing import with_columns
from lextally.learn.embedding import Source, open_embedding
from lextally.learn.folds import Validation
from lextally.learn.matrix import Matrix
from lextally.relevance import evaluation, explaining, judging, training
from lextally.relevance.catalog import Catalog, Ranking
from lextally.relevance.features import Features, Featurizer
from lextally.relevance.gaussian_process import by_grade, by_grade_names, neighbour_bands
from lextally.relevance.model import Grader
from lextally.relevance.pairs import CLEANING
from lextally.relevance.ratings import Columns, Ratings
from lextally.relevance.scale import Scale
from lextally.runtime.errors import InputError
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


class RelevanceModel(ModelEstimator[Grader]):
    """Grades (query, product) pairs. `query` and `text` name columns; `grades` lists named grades, worst first.

    Wherever grades or weights are taken, so is the name of a column that holds them. After `fit`, `held_out_` has
    the cross-validated scores and, in `out_of_fold`, the ratings that the model disputes.
    """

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
        self.seed = seed
        self.memory = memory
        self.threads = threads

    @classmethod
    def from_model(cls, model: Grader) -> Self:
        columns = model.columns
        shell = cls(columns.query, list(columns.text), grades=model.scale.words, method=model.about["method"])
        shell.model_ = model
        return shell

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        validation = Validation(self.holdout, self.group, self.latest, self.seed)
        settings = training.Settings(self.method, self.cleaning, self.encoder, self.vectors, validation, self.memory)
        table, grade = _attach(as_table(X), "grade", y)
        table, weight = _attach(table, "weight", sample_weight)
        names, apart = _ordered_names(y) if self.grades is None else self.grades, [self.group, self.latest]
        ratings = Ratings.of(table, self.query, self.text, grade, names, weight, self.variance, apart)
        if y is not None and not isinstance(y, str):  # The name under which `evaluate` looks for them in a file.
            ratings = replace(ratings, columns=replace(ratings.columns, grade=str(getattr(y, "name", "") or "grade")))
        with use_threads(self.threads):
            self.model_, self.held_out_ = training.train(ratings, settings)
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

    def evaluate(self, X: Any, y: Any = None) -> evaluation.Evaluation:
        table, grade = _attach(as_table(X), "grade", y)
        with use_threads(self.threads):
            return evaluation.evaluate(self.fitted, [table], {"grade": grade})

    def score(self, X: Any, y: Any = None) -> float:
        """Quadratic weighted kappa."""
        return self.evaluate(X, y).kappa

    def explain(self, query: Any, *fields: str) -> explaining.Explanation:
        """Give the query and then its fields, or one row: a dict, a pandas row or a table of one."""
        if not isinstance(query, str):
            lone = isinstance(query, Mapping) or (hasattr(query, "iloc") and query.ndim == 1)
            columns, row = self.fitted.columns, as_table([dict(query)] if lone else query)
            if len(row) != 1:
                raise InputError(f"explain takes a query and its fields, or one row, not {len(row):,} rows.")
            return self.explain(*(row.column(name)[0] for name in (columns.query, *columns.text)))
        return explaining.explain(self.fitted, query, fields)

    def index(self, catalog: Any) -> Catalog:
        """Index a table of products once, for many calls of `rank`."""
        with use_threads(self.threads):
            return Catalog(self.fitted, as_table(catalog))

    def rank(self, query: str, catalog: Any, k: int = 10) -> Ranking:
        """The best products of a table, or of an `index`."""
        if isinstance(catalog, Catalog) and catalog.grader is not self.fitted:
            catalog = catalog.table  # It was indexed for another model, or before this one was fitted again.
        with use_threads(self.threads):
            return (catalog if isinstance(catalog, Catalog) else self.index(catalog)).search(query, k)

    def judge(self, *results: Any, position: str | None = None, depth: int = 10) -> judging.Judgement:
        """Score the result lists of one or two search engines."""
        with use_threads(self.threads):
            return judging.judge(self.fitted, list(map(as_table, results)), position, depth=depth)


class PairFeatures(TransformerMixin, TakesText):
    """The grader's named features, as a float32 array.

    Fitted with grades, it adds each row's likeness to the other rows of its query at each grade. `terms=True` adds
    the query as a category, TF-IDF and crosses of words, and makes the result a SciPy CSR matrix.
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
        tokenizer = Tokenizer.of(self.cleaning, CLEANING)
        with use_threads(self.threads), threadpool_limits(1, "blas"):
            embedding = open_embedding(encoder=self.encoder, vectors=self.vectors, tokenizer=tokenizer)
            self.featurizer_, features = Featurizer.fit(table, columns, tokenizer, embedding)
            self.scale_ = None
            if grade and features.similarity:
                rated = ~np.isnan(grades := read_grades(table, grade, names))
                self.scale_, neighbours = Scale.of(grades[rated], names), len(self.featurizer_.neighbours or ())
                self.bands_ = neighbour_bands(
                    features.similarity, np.nan_to_num(grades), 1.0 * rated, neighbours, self.scale_
                )
            return self._assemble(features)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "featurizer_")
        with use_threads(self.threads):
            return self._assemble(self.featurizer_(as_table(X)))

    def _assemble(self, features: Features) -> Any:
        dense = features.measures
        if self.scale_ and features.similarity:
            dense = np.hstack([dense, by_grade(features.similarity, self.bands_, len(self.scale_.band_names))])
        if not self.terms:
            return dense
        rows = Matrix.side_by_side([Matrix.from_dense(dense), *features.blocks.values()]).to_scipy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return rows

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "featurizer_")
        layout = self.featurizer_.layout()
        graded = by_grade_names(layout.similarity.views, self.scale_) if self.scale_ and layout.similarity else []
        return np.array(layout.names + graded + (self.featurizer_.term_names() if self.terms else []), object)
