"""The relevance grader's features, as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from lextally.api.base import TakesText
from lextally.api.rated import attach_column, ordered_names
from lextally.io.columns.grades import parse_names, read_grades
from lextally.io.containers import as_table
from lextally.learn.matrix import Matrix
from lextally.learn.pretrained.embedding import Source, open_embedding
from lextally.relevance.data.ratings import choose_pair_columns
from lextally.relevance.model.features import FeatureBatch
from lextally.relevance.model.gaussian_process import by_grade, by_grade_names
from lextally.relevance.model.pairs import CLEANING
from lextally.relevance.model.scale import Scale
from lextally.relevance.training.featurizing import fit_featurizer
from lextally.relevance.training.gaussian_process import neighbour_bands
from lextally.runtime.errors import InputError, option
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning
from lextally.text.tokenizer import Tokenizer


class PairFeatures(TransformerMixin, TakesText):
    """Turn (query, product) pairs into the grader's named features.

    Fitted with grades, it adds each row's similarity to the other rows of its query at each grade.

    Parameters
    ----------
    query, text, grades, cleaning, encoder, vectors, threads
        As for `RelevanceModel`.
    terms : bool, default=False
        Add the query as a category, TF-IDF and crosses of words. The result is then sparse.

    Attributes
    ----------
    feature_names_in_ : ndarray of shape (1 + n_fields,)
        The query's column, then the fields.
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
        """Learn the words' statistics, and remember the rated rows.

        Parameters
        ----------
        X : table or path
            The pairs.
        y : array-like of shape (n_rows,) or str, optional
            The grades, or their column.

        Returns
        -------
        self
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the features of the same rows. No row's features use its own grade.

        Parameters
        ----------
        X, y
            As for `fit`.

        Returns
        -------
        ndarray or scipy.sparse.csr_matrix of shape (n_rows, n_features)
            As for `transform`.
        """
        table, grade = attach_column(as_table(X), "grade", y)
        columns = choose_pair_columns(table, self.query, self.text, [grade and table.resolve(grade)])
        names = parse_names(ordered_names(y) if self.grades is None else self.grades)
        if names and grade is None:
            raise InputError(f"{option('grades')} names the grades, and none were given. Pass them as y.")
        tokenizer = Tokenizer.of(self.cleaning, CLEANING)
        with use_threads(self.threads), threadpool_limits(1, "blas"):
            embedding = open_embedding(encoder=self.encoder, vectors=self.vectors, tokenizer=tokenizer)
            self.featurizer_, features = fit_featurizer(table, columns, tokenizer, embedding)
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
        """Compute the features of pairs.

        Parameters
        ----------
        X : table or path
            The pairs, with the columns of fitting.

        Returns
        -------
        ndarray or scipy.sparse.csr_matrix of shape (n_rows, n_features)
            The values are float32, and sparse if `terms` is set.
        """
        check_is_fitted(self, "featurizer_")
        with use_threads(self.threads):
            return self._assemble(self.featurizer_(as_table(X)))

    def _assemble(self, features: FeatureBatch) -> Any:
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
        """Name the features.

        Parameters
        ----------
        input_features : None
            This is ignored.

        Returns
        -------
        ndarray of shape (n_features,)
            The names, in the order of the columns.
        """
        check_is_fitted(self, "featurizer_")
        layout = self.featurizer_.layout()
        graded = by_grade_names(layout.similarities.views, self.scale_) if self.scale_ and layout.similarities else []
        return np.array(layout.names + graded + (self.featurizer_.term_names() if self.terms else []), object)
