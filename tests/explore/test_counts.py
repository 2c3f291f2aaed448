import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

import lextally as lt
from lextally.explore.scanning.distribution import CountedValues

STOP = {"the", "of", "and"}


def counts(phrases):
    return {phrase.text: phrase.count for phrase in phrases}


def texts(phrases):
    return [phrase.text for phrase in phrases]


@pytest.mark.parametrize("memory", [None, "2MB"])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_ngrams_agree_with_scikit_learn(corpus, order, memory):
    lines = corpus(3000)
    oracle = CountVectorizer(ngram_range=(order, order))
    totals = np.asarray(oracle.fit_transform(lines).sum(axis=0)).ravel()
    expected = dict(zip(oracle.get_feature_names_out(), totals.tolist(), strict=True))
    found = lt.Profile(lines, memory=memory).ngrams[order - 1]
    assert (found.total, found.distinct, found.seen_once) == (totals.sum(), len(totals), (totals == 1).sum())
    assert found.frequency_quartiles == np.percentile(totals, [25, 50, 75]).tolist()
    content = {name: count for name, count in expected.items() if STOP.isdisjoint(name.split())}
    for listed, whole in ((found.top, expected), (found.top_content, content)):
        assert counts(listed).items() <= whole.items()
        assert list(counts(listed).values()) == sorted(whole.values(), reverse=True)[:50]


def test_min_df_and_stop_words_agree_with_scikit_learn(corpus):
    lines = corpus(400)
    for cut in lt.Profile(lines).vocabulary.cuts:
        assert cut.size == len(CountVectorizer(min_df=cut.min_df).fit(lines).vocabulary_)
        assert cut.size_without_stop_words == cut.size - len(STOP)


def test_vocabulary_worked_on_paper():
    found = lt.Profile(["the the the the cat", "the cat cat dog", "emu"]).vocabulary
    assert (found.words, found.size, found.seen_once, found.cover_50, found.cover_90) == (10, 4, 2, 1, 3)
    assert (found.frequencies, found.stop_word_share) == ([5, 3, 1, 1], 0.5)
    assert found.samples["start"] == ["cat", "dog", "emu", "the"]


def test_phrases_do_not_cross_rows_or_columns():
    profile = lt.Profile({"title": ["red fox", "blue"], "body": ["runs far", "sky"]}, ["title", "body"])
    assert counts(profile.ngrams[1].top) == {"red fox": 1, "runs far": 1}
    assert profile.ngrams[2].distinct == 0


def test_a_fixed_pair_is_the_best_collocation(corpus):
    lines = [line + " hong kong" * (row % 20 == 0) for row, line in enumerate(corpus(1000))]
    assert lt.Profile(lines).collocations[0].text == "hong kong"


def test_markup_is_set_apart_from_words():
    found = lt.Profile([r"Find $\frac{x}{y}\times\frac12$", "<p>fish &amp; chips</p> https://a.org/b", r"C:\Users"])
    assert counts(found.vocabulary.markup) == {r"\frac": 2, r"\times": 1, "<p>": 2, "&amp;": 1, "<url>": 1}
    assert set(texts(found.ngrams[0].top)) == {"find", "x", "y", "12", "fish", "chips", "c", "users"}


def test_words_in_other_scripts():
    top = counts(lt.Profile(["I’m I'm café cafe\u0301 आधुनिक हिन्दी İSTANBUL C++ C#"]).ngrams[0].top)
    assert top == {"i'm": 2, "café": 2, "आधुनिक": 1, "हिन्दी": 1, "istanbul": 1, "c++": 1, "c#": 1}
    assert texts(lt.Profile(["北京大学", "北京天气"]).ngrams[1].top)[0] == "北京"


def test_stop_words_follow_the_cleaning():
    profile = lt.Profile(["having cats running"], cleaning=lt.Cleaning("stems", stop_words=["running"]))
    assert set(texts(profile.ngrams[0].top)) == {"have", "cat", "run"}
    assert set(texts(profile.ngrams[0].top_content)) == {"have", "cat"}


def test_stop_words_follow_the_language():
    assert texts(lt.Profile(["der hund"], cleaning=lt.Cleaning(language="de")).ngrams[0].top_content) == ["hund"]
    assert lt.Profile(["the koira"], cleaning=lt.Cleaning(language="fi")).vocabulary.stop_word_share == 0


def test_class_words_worked_on_paper():
    classes = lt.Profile(["cat cat cat pet ball", "dog dog pet bone ball"], label=["cats", "dogs"]).classes
    cats, dogs = classes.each
    assert (counts(cats.exclusive), counts(dogs.exclusive)) == ({"cat": 3}, {"dog": 2, "bone": 1})
    assert classes.shared_words == [[3, 2], [2, 4]]
    assert texts(classes.in_all) == texts(classes.no_signal) == ["ball", "pet"]
    prior = 500 * 3 / 11
    ratio = math.log((3 + prior) / (505 - 3 - prior)) - math.log(prior / (505 - prior))
    assert texts(cats.distinctive) == ["cat"]
    assert cats.distinctive[0].score == pytest.approx(ratio / math.sqrt(1 / (3 + prior) + 1 / prior), abs=1e-5)


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=40))
def test_distributions_agree_with_numpy(values):
    spread, ranks = CountedValues.of(Counter(values)), [0, 25, 50, 99.9, 100]
    assert spread.percentiles(ranks) == pytest.approx(np.percentile(values, ranks), abs=1e-5)
    assert sum(spread.histogram(spread.edges())) == len(values)
    assert len(spread.edges()) < 50


def test_one_outlier_does_not_flatten_the_histogram(corpus):
    profile = lt.Profile([*corpus(50), " ".join(map(str, range(30_000)))])
    assert profile.lengths["words"].edges[-1] < 60
    assert profile.lengths["words"].spread.most == 30_000
    assert profile.outliers == [50]


def test_each_file_is_described(tmp_path):
    (tmp_path / "a.txt").write_text("one two three\n\nfour\n")
    (tmp_path / "b.txt").write_text("five\x00six\x1aseven\nfour\n")
    profile = lt.Profile([tmp_path / "a.txt", tmp_path / "b.txt"])
    assert [(file.lines, file.words, file.longest_line) for file in profile.files] == [(3, 4, 13), (2, 4, 14)]
    assert profile.files[0].line_characters.quartiles == [2, 4, 8.5]
    assert (profile.rows, profile.empty_texts, profile.exact_duplicates) == (5, 1, [[2, 4]])


def test_missing_values_and_html():
    table = {"text": ["a <b>b</b>", "a < b and c > d", " ", "NA"], "x": ["", "", "1", "None"], "y": ["", "", "", "2"]}
    profile = lt.Profile(table, "text")
    assert [(column.missing, column.html) for column in profile.columns] == [(1, 1), (2, 0), (3, 0)]
    assert [(gap.columns, gap.rows) for gap in profile.missing_together] == [(["x", "y"], 2), (["text", "y"], 1)]


@pytest.mark.parametrize(("sizes", "fair"), [((50, 50), True), ((90, 10), False), ((49, 49, 2), False), ((9,), False)])
def test_whether_accuracy_is_fair(sizes, fair):
    labels = np.repeat(range(len(sizes)), sizes)
    assert lt.Profile([f"text {row}" for row in range(len(labels))], label=labels).balance.accuracy_is_fair is fair


def test_a_trace_says_why_tokens_were_dropped():
    trace = lt.Profile(["x"], inspect="The <i>cats</i>, the cats! www.a.org", cleaning="stems").traces[0]
    assert (trace.words, trace.content_words, trace.word_counts) == (4, 2, {"cat": 2})
    reasons = {fate.token: fate.dropped for fate in trace.tokens}
    assert reasons == {
        "the": "stop word",
        "cats": None,
        ",": "punctuation",
        "!": "punctuation",
        "<url>": "link",
        "<i>": "HTML",
    }


def test_topics_part_two_subjects():
    random = np.random.default_rng(0)
    subjects = [[f"{letter}{number}" for number in range(12)] for letter in "ab"]
    topics = lt.Profile([" ".join(random.choice(subjects[row % 2], 5)) for row in range(200)], topics=2).topics
    assert sorted("".join({word.text[0] for word in topic.words}) for topic in topics) == ["a", "b"]
    assert all(example.text[0] == topic.words[0].text[0] for topic in topics for example in topic.examples)


def test_relevance_worked_on_paper():
    table = {
        "q": ["red shoes", "red shoes", "red shoes", "lamp"],
        "title": ["Red Shoe rack", "red shoes", "blue shoes", "lamp"],
        "body": ["", "for feet", "shoes", "a desk lamp"],
        "grade": ["10", "10,0", "2,5", "2.5"],
    }
    profile = lt.Profile(table, ["title", "body"], query="q", grade="grade")
    found = profile.relevance
    assert list(profile.label_counts.items()) == [("2.5", 2), ("10", 2)]
    assert (found.queries, found.rows_per_query.most) == (2, 3)
    assert found.field_words["body"] == {"2.5": 2, "10": 2}
    assert [(pair.first, pair.second) for pair in found.overlap] == [("q", "title"), ("q", "body"), ("title", "body")]
    assert found.overlap[0].found == {"2.5": 0.75, "10": 1}
    assert found.overlap[0].jaccard == pytest.approx({"2.5": 2 / 3, "10": 5 / 6})
    assert (found.full_matches[0].before_cleaning, found.full_matches[0].after_cleaning) == (0.5, 0.75)


def test_fine_grades_are_put_in_bands():
    table = {"q": ["a"] * 11, "text": [f"t{row}" for row in range(11)], "grade": np.arange(11) / 2}
    found = lt.Profile(table, query="q", grade="grade").relevance
    assert (found.grades[0], found.grade_rows) == ("0 to 1", [2, 2, 2, 2, 3])
