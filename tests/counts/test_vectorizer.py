import csv
import gzip
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from lextally import Cleaning, InputError, Vectorizer

AS_SKLEARN = Cleaning(tokens="sklearn")
SHAPES = [("word", (1, 1)), ("word", (1, 3)), ("word", (2, 2)), ("char_wb", (1, 1)), ("char_wb", (2, 5))]
SHAPES += [("char_wb", (5, 6)), ("char", (1, 1)), ("char", (2, 3))]


def corpus(rows, seed=0, longest=25):
    """Seeded texts whose words follow a long-tailed distribution, in several scripts."""
    generator = random.Random(seed)
    words = ["a", "I'm", "The", "the", "café", "Straße", "ΟΔΟΣ", "東京", "x_1", "42", "C++", "end.", "🙂", "  ", "\n"]
    words += ["".join(generator.choices("abcdeé", k=generator.randint(1, 20))) for _ in range(rows)]
    running = np.cumsum(1 / np.arange(1, len(words) + 1)).tolist()
    return [
        " ".join(generator.choices(words, cum_weights=running, k=generator.randrange(longest))) for _ in range(rows)
    ]


TRAIN, NEW = corpus(300), corpus(60, seed=1)


def same(ours, theirs):
    return ours.shape == theirs.shape and (ours != theirs).nnz == 0 and ours.nnz == theirs.nnz


def assert_counts_match(texts, new, **settings):
    ours, theirs = Vectorizer(cleaning=AS_SKLEARN, **settings), CountVectorizer(**settings)
    assert same(ours.fit_transform(texts), theirs.fit_transform(texts))
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert same(ours.transform(new), theirs.transform(new))
    for text in new[:10]:
        assert same(ours.transform([text]), theirs.transform([text]))


@pytest.mark.parametrize(("analyzer", "ngrams"), SHAPES)
@pytest.mark.parametrize("limits", [{}, {"min_df": 3}, {"min_df": 0.02, "max_df": 0.3}, {"max_df": 1}], ids=str)
def test_counts_equal_count_vectorizer(analyzer, ngrams, limits):
    assert_counts_match([*TRAIN, "zq"], NEW, analyzer=analyzer, ngram_range=ngrams, **limits)


@pytest.mark.parametrize(("analyzer", "ngrams"), [("word", (1, 2)), ("char_wb", (2, 4)), ("char", (1, 2))])
@given(texts=st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")), max_size=6))
def test_any_unicode_is_counted_as_count_vectorizer_counts_it(analyzer, ngrams, texts):
    assert_counts_match([*texts, "some words"], texts or [""], analyzer=analyzer, ngram_range=ngrams)


def test_the_published_job_sentences_have_their_known_vocabulary(data):
    with gzip.open(data / "original/job_sentences.csv.gz", "rt", encoding="utf-8", newline="") as file:
        texts = [row["New_Sentence"] for row in csv.DictReader(file)]
    sizes = [
        len(Vectorizer(cleaning=AS_SKLEARN, **settings).fit(texts).vocabulary_)
        for settings in ({}, {"min_df": 5}, {"stop_words": "english"})
    ]
    assert sizes == [21_346, 6_275, 21_088]
    assert_counts_match(texts, texts[:100])


def test_stop_words_leave_before_ngrams_are_formed():
    assert_counts_match(TRAIN, NEW, ngram_range=(1, 2), stop_words="english")


@pytest.mark.parametrize("sublinear", [False, True])
@pytest.mark.parametrize("norm", [None, "l1", "l2"])
def test_tfidf_equals_tfidf_vectorizer(sublinear, norm):
    settings = {"ngram_range": (1, 2), "sublinear_tf": sublinear, "norm": norm}
    ours, theirs = Vectorizer(weighting="tfidf", cleaning=AS_SKLEARN, **settings), TfidfVectorizer(**settings)
    np.testing.assert_allclose(ours.fit_transform(TRAIN).toarray(), theirs.fit_transform(TRAIN).toarray(), rtol=1e-5)
    new = [*NEW, "the " * 1000]
    np.testing.assert_allclose(ours.transform(new).toarray(), theirs.transform(new).toarray(), rtol=1e-5)


def test_bm25_worked_on_paper():
    # Mean length 2. "a" is in both rows: ln(1 + 0.5 / 2.5). "b" is in one: ln(1 + 1.5 / 1.5).
    a, b = np.log(1.2), np.log(2)
    expected = [[a * 4.4 / 3.65, b * 2.2 / 2.65], [a * 2.2 / 1.75, 0]]
    np.testing.assert_allclose(Vectorizer(weighting="bm25").fit_transform(["a a b", "a"]).toarray(), expected, 1e-6)


@pytest.mark.parametrize("binary", [False, True])
def test_max_features_ranks_as_count_vectorizer_does(binary):
    texts = ["aa aa aa aa bb", "bb cc", "bb cc dd"]
    ours = Vectorizer(max_features=2, weighting="binary" if binary else "counts")
    theirs = CountVectorizer(max_features=2, binary=binary)
    assert same(ours.fit_transform(texts), theirs.fit_transform(texts))
    assert ours.vocabulary_ == theirs.vocabulary_


@pytest.mark.parametrize(("analyzer", "ngrams"), [("word", (1, 1)), ("word", (1, 3)), ("char_wb", (2, 3))])
def test_threads_leave_no_trace(analyzer, ngrams):
    texts = corpus(4000, longest=50) * 7
    results = []
    for threads in (1, 2, 3):
        vectorizer = Vectorizer(analyzer=analyzer, ngram_range=ngrams, weighting="tfidf", threads=threads)
        matrices = vectorizer.fit_transform(texts), vectorizer.transform(texts)
        results.append([array.tobytes() for m in matrices for array in (m.indptr, m.indices, m.data)])
        assert results[-1][:3] == results[-1][3:]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(("analyzer", "ngrams"), SHAPES)
def test_a_text_alone_gives_its_row_of_a_batch_bit_for_bit(analyzer, ngrams):
    vectorizer = Vectorizer(analyzer=analyzer, ngram_range=ngrams, weighting="tfidf").fit(TRAIN)
    texts = [*NEW, " ".join(NEW)]
    batch = vectorizer.transform(texts)
    for text, start, stop in zip(texts, batch.indptr, batch.indptr[1:], strict=False):
        alone = vectorizer.transform([text])
        assert alone.indices.tolist() == batch.indices[start:stop].tolist()
        assert alone.data.tolist() == batch.data[start:stop].tolist()


CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "iterator": iter,
    "numpy": lambda texts: np.array(texts, object),
    "pandas": pd.Series,
    "pandas objects": lambda texts: pd.Series(texts, dtype=object, index=range(len(texts), 0, -1)),
    "pandas categories": lambda texts: pd.Series(texts, dtype="category"),
    "pandas table": lambda texts: pd.DataFrame({"text": texts}),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow chunks": lambda texts: pa.chunked_array([texts[:5], texts[5:]]),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("cleaning", [None, "html"])
def test_every_container_gives_the_same_counts(container, cleaning):
    expected = Vectorizer().fit_transform([*TRAIN, "", "a b"])
    assert same(Vectorizer(cleaning=cleaning).fit_transform(CONTAINERS[container]([*TRAIN, None, "a\0b"])), expected)


def test_a_nul_in_one_text_changes_no_other_text():
    vectorizer = Vectorizer(analyzer="char", cleaning="html").fit(texts := ["<b>a\0b</b>", "c\0d"])
    assert same(vectorizer.transform(texts[:1]), vectorizer.transform(texts)[0])


def test_missing_values_are_empty_and_numbers_are_text():
    vectorizer = Vectorizer()
    assert vectorizer.fit_transform(["nan", float("nan"), 0, 7.0]).sum(axis=1).A1.tolist() == [1, 0, 1, 1]
    assert list(vectorizer.vocabulary_) == ["0", "7", "nan"]


def test_no_texts_and_unknown_texts_give_empty_rows():
    vectorizer = Vectorizer(ngram_range=(1, 2), weighting="tfidf").fit(["a b"])
    assert vectorizer.transform([]).shape == (0, 3)
    assert vectorizer.transform(["", "zebra"]).toarray().tolist() == [[0, 0, 0]] * 2


def test_a_word_that_stood_only_in_a_replaced_phrase_is_no_feature():
    vectorizer = Vectorizer(cleaning=Cleaning(replace={"new york": "nyc"})).fit(["New York is new"])
    assert list(vectorizer.vocabulary_) == ["is", "new", "nyc"]


def test_character_ngrams_honour_a_stop_list_beside_punctuation():
    vectorizer = Vectorizer(analyzer="char_wb", ngram_range=(4, 4), stop_words=["the"]).fit(["The, ox"])
    assert list(vectorizer.vocabulary_) == [" , ", " ox "]


def test_it_follows_the_estimator_protocol():
    cleaning = Cleaning("stems", stop_words=["the"])
    vectorizer = Vectorizer(ngram_range=(1, 2), cleaning=cleaning)
    assert clone(vectorizer).get_params() == vectorizer.get_params()
    with pytest.raises(NotFittedError):
        vectorizer.transform(["a"])
    assert not hasattr(vectorizer, "vocabulary_")
    counts = vectorizer.fit_transform(TRAIN)
    assert same(pickle.loads(pickle.dumps(vectorizer)).transform(TRAIN), counts)
    assert len(vectorizer.vocabulary_) == counts.shape[1]
    assert vectorizer.set_params(ngram_range=(1, 1)).fit(["the cats"]).vocabulary_ == {"cat": 0}


def test_a_grid_search_finds_that_word_order_matters():
    texts, labels = ["dog bites man", "man bites dog"] * 6, [0, 1] * 6
    grid = {"vectorizer__ngram_range": [(1, 1), (1, 2)]}
    search = GridSearchCV(make_pipeline(Vectorizer(), MultinomialNB()), grid, cv=2).fit(texts, labels)
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, 1]


@pytest.mark.parametrize(
    ("settings", "texts", "message"),
    [
        ({"min_df": 5}, ["a", "b", "c"], "min_df=5 leaves no feature in 3 rows"),
        ({"max_df": 0.1}, ["a", "b"], "max_df=0.1"),
        ({}, ["", " ", "!"], "blank"),
        ({}, [], "blank"),
        ({"ngram_range": (3, 3)}, ["a b"], "n-gram range"),
        ({"stop_words": "english"}, ["the"], "stop words"),
        ({"ngram_range": (2, 1)}, ["a"], "shortest first"),
        ({"ngram_range": (1, 10**9)}, ["a"], "from 1 to 12"),
        ({"min_df": 1.5}, ["a"], "min_df must be"),
        ({"max_features": 0}, ["a"], "max_features must be"),
        ({"weighting": "tf-idf"}, ["a"], "Choose from: counts, binary, tfidf, bm25"),
        ({"analyzer": "char", "cleaning": "stems"}, ["a"], "no words to clean"),
        ({"threads": 0}, ["a"], "at least 1"),
        ({}, "one text", "not a single string"),
        ({}, pd.DataFrame({"a": ["x"], "b": ["y"]}), "one column"),
    ],
)
def test_a_mistake_is_named(settings, texts, message):
    with pytest.raises(InputError, match=message):
        Vectorizer(**settings).fit(texts)
