import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import lextally as lt


def named(features, query, title, **others):
    row = features.transform([{"query": query, "title": title, **others}])[0]
    return dict(zip(features.get_feature_names_out(), row.tolist(), strict=True))


@pytest.fixture(scope="module")
def features(ratings):
    return lt.PairFeatures("query", "title", cleaning="no-stems").fit(ratings)


def test_overlap_worked_on_paper(features):
    row = named(features, "red 12 inch pan lid", "Big 12 inch pan, 12 inch")
    assert (row["query: words"], row["title: words"], row["query: numbers"], row["title: numbers"]) == (5, 6, 1, 2)
    assert (row["query and title: shared words"], row["query and title: distinct shared words"]) == (5, 3)
    assert (row["query and title: shared bigrams"], row["query and title: shared trigrams"]) == (3, 1)
    assert row["query and title: share of query words found"] == pytest.approx(3 / 5)
    assert row["query and title: Jaccard of words"] == pytest.approx(3 / 6)
    assert row["query and title: Dice of words"] == pytest.approx(6 / 9)
    assert (row["query in title: missing words"], row["query in title: first match"]) == (2, 1)


WORDS = st.lists(st.sampled_from(["oak", "desk", "lamp", "7", "qx"]), max_size=7)


@given(WORDS, WORDS)
def test_ngram_overlap_equals_set_arithmetic(features, query, title):
    row = named(features, " ".join(query), " ".join(title))
    for n, unit in enumerate(["words", "bigrams", "trigrams"], 1):
        ours, theirs = ([tuple(words[at : at + n]) for at in range(len(words) - n + 1)] for words in (query, title))
        shared, either = set(ours) & set(theirs), set(ours) | set(theirs)
        assert row[f"query and title: shared {unit}"] == sum(gram in shared for gram in theirs)
        assert row[f"query and title: Jaccard of {unit}"] == pytest.approx(len(shared) / max(len(either), 1))
    assert np.isfinite(list(row.values())).all()


def test_bm25_and_cosine_follow_their_formulas_and_a_common_word_counts():
    titles = ["oak desk", "oak oak chair frame", "oak shelf", "pine desk lamp"]
    features = lt.PairFeatures("query", "title").fit({"query": ["desk"] * 4, "title": titles})
    frequency = Counter(word for title in titles for word in set(title.split()))
    idf = {word: math.log(1 + (4 - count + 0.5) / (count + 0.5)) for word, count in frequency.items()}
    row = named(features, "oak", titles[1])
    assert row["query in title: BM25"] == pytest.approx(idf["oak"] * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 4 / 2.75)))
    assert row["query in title: BM25"] > 0
    weights = [(1 + math.log(2)) * idf["oak"], idf["chair"], idf["frame"]]
    assert row["query and title: word cosine"] == pytest.approx(weights[0] / math.hypot(*weights))


def test_words_that_training_never_saw_still_match(features):
    row = named(features, "zyxqwv 4711", "zyxqwv 4711")
    assert row["query and title: word cosine"] == pytest.approx(1)
    assert row["query and title: character cosine"] == pytest.approx(1)
    assert named(features, "iphone 5", "iphone 6")["query in title: missing numbers"] == 1


def test_each_pair_of_fields_has_features_and_the_main_field_is_found(ratings):
    names = list(lt.PairFeatures("query", ["description", "title"]).fit(ratings).get_feature_names_out())
    for pair in ("query and title", "query and description", "title and description"):
        assert {f"{pair}: {kind} cosine" for kind in ("word", "character", "SVD")} <= set(names)
    assert len(set(names)) == len(names)


def test_a_rows_own_grade_and_its_copies_do_not_reach_its_features(ratings):
    doubled = pl.concat([ratings, ratings[:1]])
    grades = doubled["grade"].to_numpy()
    changed = np.where(np.isin(np.arange(len(grades)), [0, len(ratings)]), 1, grades)
    features = lt.PairFeatures("query", ["title", "description"])
    before, after = features.fit_transform(doubled, grades), features.fit_transform(doubled, changed)
    assert (before[0] == after[0]).all()
    assert (before[1] != after[1]).any()
    assert (features.transform(doubled) == after).all()


def test_likeness_to_the_rows_of_each_grade():
    rows = {"query": ["desk"] * 3 + ["lamp"], "title": ["oak desk", "pine bed", "tin box", "oak desk"]}
    row = named(lt.PairFeatures("query", "title").fit(rows, [3, 1, 1, 2]), "desk", "desk oak")
    similarity = [row[f"same query, graded {grade}: greatest likeness of words"] for grade in (1, 2, 3)]
    assert similarity == pytest.approx([0, -1, 1])
    assert row["same query: share graded 1"] == pytest.approx(2 / 3)


def test_terms_are_named(ratings):
    features = lt.PairFeatures("query", "title", terms=True, cleaning="no-stems").fit(ratings, "grade")
    row, names = features.transform([{"query": "yoga mat", "title": "Cork mat"}]), features.get_feature_names_out()
    assert row.shape == (1, len(names))
    assert {
        "this query: yoga mat",
        "words of title: cork",
        "query words missing from title: yoga",
        "word of title before the match: cork",
        "query words with title words: yoga x mat",
    } <= set(names[row.indices])


def test_features_work_in_a_pipeline(searches):
    frame = searches(300).to_pandas()
    pipeline = make_pipeline(lt.PairFeatures("query", "title"), Ridge())
    assert cross_val_score(pipeline, frame[["query", "title"]], frame["grade"], cv=2).min() > 0.95


def test_html_contractions_stems_and_replacements(ratings):
    cleaning = lt.Cleaning("stop-words", replace={"fridge": "refrigerator"})
    features = lt.PairFeatures("query", "title", cleaning=cleaning).fit(ratings)
    row = named(features, "the fridge won't leak", "<p>Refrigerators&nbsp;will <b>not</b> be leaking</p>")
    assert (row["query: words"], row["query and title: Jaccard of words"]) == (3, 1)
