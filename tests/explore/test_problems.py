from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import MultinomialNB

import lextally as lt
from benchmarks.explore import pair_scores, plant_near_duplicates, trigram_jaccard
from benchmarks.label_errors import flip_labels
from lextally.explore.checks import suspects
from lextally.explore.checks.damage import collapse
from lextally.explore.findings import LEVELS
from lextally.io.reading import read_table
from lextally.learn.matrix import Matrix


def kinds(profile):
    return [finding.kind for finding in profile.findings]


def two_subjects(rows=300):
    random = np.random.default_rng(0)
    labels = random.choice(["cat", "dog", "emu"], rows).tolist()
    return [" ".join(f"{label}{n}" for n in random.integers(0, 30, 8)) for label in labels], labels


def test_copies_and_conflicts_are_compared_byte_for_byte():
    profile = lt.Profile(["a b", "a b", "A b", "c", "c", "", "", "c"], label=["x", "y", "x", "x", " x ", "x", "y", ""])
    assert (profile.repeated_rows, profile.exact_duplicates) == (3, [[3, 4, 7], [0, 1]])
    assert [(conflict.rows, conflict.labels) for conflict in profile.conflicts] == [([0, 1], ["x", "y"])]
    assert profile.near_duplicates == [[0, 1, 2], [3, 4, 7]]
    assert (profile.label_counts, profile.unlabelled_rows) == ({"x": 4, "y": 1}, 1)


def test_texts_without_words_are_not_alike():
    assert lt.Profile(["😀", "!!!", "😀", "?"]).near_duplicates == [[0, 2]]


@pytest.mark.parametrize("template", [0, 40])
def test_planted_near_duplicates_are_found_among_decoys(template):
    texts, planted = plant_near_duplicates(400, template=template)
    recall, precision = pair_scores(lt.Profile(texts).near_duplicates, planted)
    assert recall >= 0.99
    assert precision == 1


def test_near_duplicates_agree_with_comparing_every_pair():
    texts, _ = plant_near_duplicates(30, seed=1)
    similar = [[a, b] for a, b in combinations(range(len(texts)), 2) if trigram_jaccard(texts[a], texts[b]) >= 0.7]
    assert len(similar) == 30
    assert lt.Profile(texts).near_duplicates == similar


def test_one_text_repeated_100_000_times_is_one_group():
    profile = lt.Profile(["please call me back today"] * 100_000 + ["something else entirely"])
    assert profile.near_duplicates == [list(range(100_000))]
    assert profile.repeated_rows == 99_999


def test_one_product_under_two_queries_is_no_copy():
    table = {"q": ["a", "b", "a"], "text": ["big red desk lamp"] * 3, "grade": [1, 2, 3]}
    profile = lt.Profile(table, query="q", grade="grade")
    assert profile.exact_duplicates == profile.near_duplicates == [profile.conflicts[0].rows] == [[0, 2]]


def test_overlap_with_a_test_file():
    long = " ".join(f"w{n}" for n in range(20))
    test = {"TEXT": ["new", "seen before", long + " more", "", "new"], "label": ["z", "a", "a", "a", "a"]}
    overlap = lt.Profile({"text": ["seen before", long, ""], "label": ["a", "b", "a"]}, test=test).test_overlap
    assert (overlap.exact_rows, overlap.near_rows, overlap.unseen_labels) == ([1], [2], ["z"])
    assert lt.Profile(["x"], label=["a"], test=["y", "x"]).test_overlap.exact_rows == [1]


def test_a_wrong_label_is_found_even_when_it_is_repeated():
    texts, labels = two_subjects()
    right, labels[7] = labels[7], "cat" if labels[7] != "cat" else "dog"
    found = lt.Profile(texts + [texts[7]] * 5, label=labels + [labels[7]] * 5).suspect_labels
    assert [suspect.row for suspect in found] == [7, *range(300, 305)]
    assert {(suspect.label, suspect.suggested) for suspect in found} == {(labels[7], right)}


def test_a_wrong_label_is_found_among_hundreds_of_classes():
    random, labels = np.random.default_rng(0), np.arange(2400) % 300
    texts = [" ".join(f"c{label}w{n}" for n in random.integers(0, 9, 6)) for label in labels]
    labels[5] = 299
    assert [(s.row, s.suggested) for s in lt.Profile(texts, label=labels).suspect_labels] == [(5, "5")]


def test_random_labels_raise_no_suspects(corpus):
    texts = corpus(100, seed=2)
    profile = lt.Profile(texts * 5, label=np.tile(np.random.default_rng(0).integers(0, 2, 100), 5))
    assert profile.suspect_labels == []
    assert profile.label_check.accuracy < 0.68


def test_leaving_one_out_agrees_with_refitting():
    random = np.random.default_rng(0)
    dense, y = random.random((12, 6)) * (random.random((12, 6)) > 0.4), np.arange(12) % 3
    scores = suspects._leave_one_out(Matrix.from_dense(dense), y, weights=14)
    for row in range(12):
        model = MultinomialNB(alpha=suspects._ALPHA).fit(np.delete(dense, row, 0), np.delete(y, row))
        assert scores[row] == pytest.approx(model.feature_log_prob_ @ dense[row], abs=1e-3)


def test_columns_that_give_the_label_away():
    texts, labels = two_subjects()
    random, codes = np.random.default_rng(1), np.unique(labels, return_inverse=True)[1]
    numbers = random.integers(0, 10**6, 300)
    leaky = {
        "queue": [f"desk {code}" for code in codes],
        "prefix": [f"{'KLM'[code]}{number}" for code, number in zip(codes, numbers, strict=True)],
        "suffix": [f"{number:x}-{code}" for code, number in zip(codes, numbers, strict=True)],
        "amount": codes * 50 + random.random(300) * 50,
        "note": [f"{n:x} closed as {label.upper()} by {n:x}" for label, n in zip(labels, numbers, strict=True)],
    }
    harmless = {"id": range(300), "hash": [f"{n:x}" for n in numbers], "day": numbers % 7, "blank": [""] * 300}
    profile = lt.Profile({"text": texts, "label": labels} | leaky | harmless)
    assert set(profile.leaky_columns) == set(leaky)
    assert profile.findings[0].kind == "leak"


def test_a_folder_of_classes_has_no_leak(tmp_path):
    for row, (text, label) in enumerate(zip(*two_subjects(60), strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{row}.txt").write_text(text)
    profile = lt.Profile(tmp_path)
    assert (len(profile.label_counts), profile.leaky_columns) == (3, [])


@pytest.mark.parametrize("text", ["café", "it’s", "Привет", "中文字", "Größe", "à la", "Łódź", "ok 😀", "£5", "ÉCOLE"])
@pytest.mark.parametrize("encoding", ["cp1252", "latin-1"])
def test_garbled_text_is_told_from_sound_text(text, encoding):
    sound = [text, "NÃO SÃO PAULO", "« déjà » été\u00a0»", "Âge", "“IRMÃ”"]
    assert lt.Profile([*sound, text.encode().decode(encoding, "replace")]).garbled_rows == [5]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Start. " + "Buy it now. " * 300 + "End.", "Start. Buy it now. End."),
        (" ".join(["spam"] * 200), "spam"),
        ("so " + ", ".join(["ha"] * 200) + " ok", "so ha ok"),
        ("价格" + "很好吃" * 100 + "啊", "价格很好吃啊"),
        ("a" + "é" * 150 + "è", "aéè"),
        ("x " + "one " * 99 + "y " + "two " * 99, "x one y two "),
        ("Title\n" + "-" * 80 + "\n" + "very " * 20 + "good" + " " * 300 + ".", None),
    ],
    ids=range(7),
)
def test_repeated_fragments_collapse_to_one(text, expected):
    assert collapse(text)[0] == (expected or text)


@given(
    st.text("ab é中", max_size=9),
    st.text("abc é中😀", min_size=1, max_size=40).filter(str.strip),
    st.text("abé", max_size=9),
)
def test_collapsing_removes_only_copies(before, fragment, after):
    text = before + fragment * 250 + after
    short, found = collapse(text)
    assert len(short) <= len(before + fragment + after)
    assert set(short.strip()) - {" "} == set(text) - {" "}
    assert max(times for _, times in found) >= 250


def test_findings_come_most_serious_first_with_examples(tickets):
    assert {"conflicts", "suspect_labels", "empty", "duplicates", "near_duplicates", "html"} <= set(kinds(tickets))
    levels = [LEVELS.index(finding.level) for finding in tickets.findings]
    assert levels == sorted(levels)
    assert all(finding.examples and finding.advice for finding in tickets.findings)


def test_clean_data_has_nothing_to_report():
    texts, labels = two_subjects()
    assert kinds(lt.Profile(texts, label=labels)) == ["none"]


def test_odd_classes_are_named():
    texts, labels = two_subjects()
    profile = lt.Profile([*texts, "lone"], label=[*labels, "Cat"])
    assert "“Cat”" in profile.findings[kinds(profile).index("small_classes")].detail
    assert "label_spelling" in kinds(profile)
    assert "too_many_classes" in kinds(lt.Profile(texts, label=range(300)))


def test_the_jobs_file_as_published(data):
    profile = lt.Profile(data / "original/job_sentences.csv.gz")
    assert (profile.rows, profile.empty_texts, profile.repeated_rows, len(profile.conflicts)) == (60115, 1113, 1011, 15)
    assert (profile.label_counts["Responsibility"], profile.label_counts["Education"]) == (15257, 4540)
    assert profile.leaky_columns == ["Sentence_id"]


def test_crowdflower_as_published(data):
    fields = ["product_title", "product_description"]
    profile = lt.Profile(data / "relevance/crowdflower.csv.gz", fields, query="query", grade="median_relevance")
    description = profile.columns[3]
    assert (profile.relevance.queries, round(description.missing_share, 4), description.html) == (261, 0.2406, 94)


def test_the_headless_sms_file(data):
    profile = lt.Profile(data / "original/sms_spam.tsv.gz", no_header=True)
    assert (profile.rows, profile.label_counts) == (5574, {"ham": 4827, "spam": 747})


def test_flipped_banking_labels_come_first_and_the_page_stays_small(data):
    frame = read_table(data / "classify/banking77/train.csv.gz").frame
    labels, flipped = flip_labels(frame["label"].to_list(), seed=0)
    profile = lt.Profile(frame.with_columns(label=pl.Series(labels)))
    assert flipped[[suspect.row for suspect in profile.suspect_labels[:500]]].sum() >= 0.93 * 500
    assert len(lt.Report(profile).html.encode()) < 2_000_000
