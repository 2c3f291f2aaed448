import numpy as np
import pytest

import lextally as lt
from benchmarks.harness import labelled
from benchmarks.label_errors import flip_labels, suspects_by_lextally
from lextally.explore.describing.context import _locate
from lextally.samples import FOLDER


def test_a_test_file_from_the_same_source_has_not_drifted(corpus):
    profile = lt.Profile(corpus(3000, 3000), test=corpus(1000, 3000, seed=1))
    drift = profile.test_drift
    assert not drift.drifted
    assert len(drift.unfamiliar_rows) / drift.rows == pytest.approx(0.05, abs=0.025)
    assert "test_drift" not in [finding.kind for finding in profile.findings]


def test_drift_is_reported_with_its_new_words(corpus):
    test = corpus(200, seed=1) + ["my dog is sick"] * 60 + ["my cat"] * 40
    profile = lt.Profile(corpus(3000), test=test)
    assert set(range(200, 300)) <= set(profile.test_drift.unfamiliar_rows)
    assert [(word.text, word.count) for word in profile.test_drift.new_words[:2]] == [("my", 100), ("dog", 60)]
    assert "“dog”" in next(finding.detail for finding in profile.findings if finding.kind == "test_drift")
    assert "Unfamiliar test rows" in lt.Report(profile).html


def test_a_filler_is_a_finding_of_its_own_and_never_a_suspect():
    tickets = lt.read(FOLDER / "tickets.csv")
    labels = tickets["label"].to_list()
    profile = lt.Profile([*tickets["text"], *["See the attachment"] * 60, ""], label=[*labels, *labels[:61]])
    rows = list(range(len(labels), len(labels) + 60))
    assert [filler.rows for filler in profile.fillers] == [rows]
    assert "One filler text stands in 60 rows" in [finding.title for finding in profile.findings]
    assert not {suspect.row for suspect in profile.suspect_labels} & set(rows)
    assert profile.empty_rows[-1] == len(labels) + 60
    assert f"Conflicting texts: all {len(profile.conflicts) - 1}<" in lt.Report(profile).html


def test_each_row_is_written_with_its_topic(cli, tmp_path):
    random = np.random.default_rng(0)
    fruit, tools = ["apple", "pear", "plum", "fig", "lime"], ["saw", "drill", "nail", "vice", "file"]
    texts = [" ".join(random.choice(words, 3, replace=False)) for words in [fruit] * 60 + [tools] * 20] + ["zzz"]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    cli("explore", tmp_path / "in.txt", "--topics", 2, "--write-topics", tmp_path / "out.csv")
    written = lt.read(tmp_path / "out.csv")
    assert written["text"].to_list() == texts
    assert written["topic"].to_list() == ["1"] * 60 + ["2"] * 20 + [""]
    assert set(written["topic_name"][70].split(", ")) <= set(tools)
    assert "--topics" in cli("explore", tmp_path / "in.txt", "--write-topics", tmp_path / "no.csv", code=2).err


def test_every_word_of_a_chinese_topic_is_in_some_row(data):
    texts = labelled(data / "classify/news_zh/train.csv.gz")[0][:3000]
    whole = "\n".join(texts).lower()
    words = [word.text for topic in lt.Profile(texts, topics=12).topics for word in topic.words]
    assert len(words) > 100
    assert [word for word in words if word not in whole] == []


@pytest.mark.parametrize(
    ("text", "words", "marked"),
    [
        ("苹果发布iPhone手机", ["iphone"], "iPhone"),
        ("2011年11月开考", ["11"], "11"),
        ("新款iPhone手机上市", ["iphone", "手"], "iPhone手"),
        ("新款iPhones手机上市", ["iphone"], "iPhones"),
        ("Bu IŞIK parlak", ["ışık"], "IŞIK"),
        ("The catalog has a cat.", ["cat"], "cat"),
        ("My parcels, arriving late", ["parcel", "arriv"], "parcels, arriving"),
    ],
)
def test_a_word_in_context_is_marked_whole_and_alone(text, words, marked):
    start, end = _locate(text, words)
    assert (text[start:end], start) == (marked, text.rindex(marked))


def test_suspects_beat_logistic_self_confidence_with_two_classes(data):
    """Five-fold TF-IDF logistic regression puts 0.40 in its top 5% at best."""
    texts, labels = labelled(data / "classify/sst2/train.csv.gz")
    found = []
    for seed in range(3):
        noisy, flipped = flip_labels(labels, seed)
        found.append(flipped[suspects_by_lextally(texts, noisy)[: flipped.sum()]].sum() / flipped.sum())
    assert np.mean(found) > 0.41
