"""Texts to a sparse matrix."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lextally.api.base import TakesText
from lextally.counts import weighting as weights
from lextally.counts.features import Features, check_ngrams
from lextally.io.containers import as_texts
from lextally.learn.matrix import Matrix
from lextally.runtime.errors import InputError, check_choice
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning
from lextally.text.markup import LINK_STEPS
from lextally.text.tokenizer import Tokenizer


class Vectorizer(TransformerMixin, TakesText, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Word or character n-grams as a SciPy CSR matrix, with columns in alphabetical order.

    Parameters
    ----------
    analyzer : {"word", "char_wb", "char"}, default "word"
        The unit of an n-gram: words, characters within words, or all characters.
    ngram_range : (int, int), default (1, 1)
        The lengths of the shortest and longest n-gram.
    min_df, max_df : int or float, default 1 and 1.0
        Drop features that are in fewer, or in more, rows. An int is a count, and a float is a share.
    max_features : int, optional
        Keep only this many of the most frequent features.
    weighting : {"counts", "binary", "tfidf", "bm25"}, default "counts"
    sublinear_tf : bool, default False
        With TF-IDF, use 1 + log(count).
    norm : {"l2", "l1", None}, default "l2"
        With TF-IDF, scale each row to 1 under this norm.
    stop_words : str, path or list of str, optional
        The words to remove, as a language, a file or a list.
    cleaning : Cleaning or str, optional
        By default, text is lower-cased and punctuation separates words. `Cleaning(tokens="sklearn")` gives exactly
        CountVectorizer's vocabulary and counts.
    threads : int, optional
        The most threads to use. By default, every core is used.

    Attributes
    ----------
    vocabulary_ : dict of str to int
        The column of each feature.
    idf_ : ndarray of shape (n_features,)
        The inverse document frequencies, with TF-IDF or BM25.
    """

    def __init__(
        self,
        *,
        analyzer: str = "word",
        ngram_range: tuple[int, int] = (1, 1),
        min_df: float = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
        weighting: str = "counts",
        sublinear_tf: bool = False,
        norm: str | None = "l2",
        stop_words: Any = None,
        cleaning: Cleaning | str | None = None,
        threads: int | None = None,
    ) -> None:
        self.analyzer = analyzer
        self.ngram_range = ngram_range
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features
        self.weighting = weighting
        self.sublinear_tf = sublinear_tf
        self.norm = norm
        self.stop_words = stop_words
        self.cleaning = cleaning
        self.threads = threads

    def _tokenizer(self) -> Tokenizer:
        cleaning = Cleaning.of(self.cleaning)
        if self.stop_words is not None:
            cleaning = replace(cleaning, stop_words=self.stop_words)
        if self.analyzer == "word":
            return Tokenizer.of(cleaning, ("case",) if cleaning.tokens == "whitespace" else ("case", "punctuation"))
        tokenizer = Tokenizer.of(cleaning)
        cleans_words = tokenizer.replacements or tokenizer.without("html", "case", *LINK_STEPS).steps
        if self.analyzer == "char_wb":
            if cleans_words:  # Split at spaces alone, "the," would pass a stop list.
                return tokenizer
            return replace(tokenizer, rule="sklearn whitespace" if cleaning.tokens == "sklearn" else "whitespace")
        if cleans_words:
            raise InputError('analyzer="char" has no words to clean. Use "char_wb", or only the raw-text steps.')
        return replace(tokenizer, rule="characters")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary and its weights.

        Parameters
        ----------
        X : list or column of str, of shape (n_texts,)
        y : ignored

        Returns
        -------
        self
        """
        self._fit_counts(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn the vocabulary, and give the matrix of these texts.

        Parameters
        ----------
        X : list or column of str, of shape (n_texts,)
        y : ignored

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_texts, n_features)
        """
        return self._weigh(self._fit_counts(X))

    def _fit_counts(self, texts: Any) -> Matrix:
        check_choice("analyzer", self.analyzer, ("word", "char_wb", "char"))
        check_choice("weighting", self.weighting, ("counts", "binary", "tfidf", "bm25"))
        check_choice("norm", self.norm, weights.NORMS)
        limits = weights.Limits(self.min_df, self.max_df, self.max_features)
        ngrams, tokenizer = check_ngrams(self.ngram_range), self._tokenizer()
        with use_threads(self.threads):
            features, counts = Features.fit(tokenizer(as_texts(texts)), ngrams, self.analyzer, spend=True)
            if not features.width:
                raise limits.emptied(len(counts), had_features=False)
            if not limits.keeps_all:
                totals = counts.column_totals() if self.max_features and self.weighting != "binary" else None
                keep = limits.keep(counts.document_frequency(), len(counts), totals)
                if not keep.any():
                    raise limits.emptied(len(counts), had_features=True)
                features, counts = features.keep(keep), counts.keep_columns(keep)
        self.tokenizer_, self.features_ = tokenizer, features
        self.__dict__.pop("vocabulary_", None)
        if self.weighting in ("tfidf", "bm25"):
            idf = weights.idf if self.weighting == "tfidf" else weights.bm25_idf
            self.idf_ = idf(counts.document_frequency(), len(counts))
            self.mean_length_ = counts.values.sum(dtype=np.int64) / len(counts)
        return counts

    def transform(self, X: Any) -> Any:
        """Give the matrix of new texts. N-grams that `fit` did not keep are ignored.

        Parameters
        ----------
        X : list or column of str, of shape (n_texts,)

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_texts, n_features)
        """
        if not hasattr(self, "features_"):  # The full check takes as long as counting a text.
            check_is_fitted(self, "features_")
        with use_threads(self.threads):
            return self._weigh(self.features_.count(self.tokenizer_(as_texts(X))))

    def _weigh(self, counts: Matrix) -> Any:
        with use_threads(self.threads):
            if self.weighting == "binary":
                counts.values[:] = 1
            elif self.weighting == "tfidf":
                counts = weights.weigh(counts, self.idf_, weights.LOG if self.sublinear_tf else weights.RAW, self.norm)
            elif self.weighting == "bm25":
                counts = weights.weigh(counts, self.idf_, weights.SATURATED, mean_length=self.mean_length_)
        return counts.to_scipy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str, of shape (n_features,)
        """
        check_is_fitted(self, "features_")
        with use_threads(self.threads):
            return np.fromiter(self.features_.names(), object, self.features_.width)

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.features_.names())}
