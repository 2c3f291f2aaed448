"""Copies and near copies neither inflate a score nor narrow its interval."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import lextally as lt
from lextally.classify.data import groups
from lextally.classify.evaluation import scoring
from lextally.io import chunks

VARIANTS = ["{text} ref {number}", "Hello team, {text}", "{text}. Thanks, Sam"]


def noise(rows, seed=0):
    """Texts of random words, with random labels."""
    random = np.random.default_rng(seed)
    words = ["".join(letters) for letters in random.choice(list("abcdefghij"), (5000, 5))]
    return [" ".join(random.choice(words, 10)) for _ in range(rows)], random.integers(2, size=rows)


def varied(texts, labels, times=3):
    rows = [
        (VARIANTS[copy % 3].format(text=text, number=100_000 + copy * len(texts) + at), label)
        for copy in range(times)
        for at, (text, label) in enumerate(zip(texts, labels, strict=True))
    ]
    return pl.DataFrame(rows, ["text", "label"], orient="row")


def width(interval):
    return interval[1] - interval[0]


@pytest.mark.parametrize("options", [{}, {"method": "svm"}, {"method": "nb"}, {"method": "nb", "out_of_fold": True}])
@pytest.mark.parametrize("texts", [300, 2500])
def test_near_copies_of_random_texts_score_near_chance(options, texts):
    assert lt.Classifier(**options).fit(varied(*noise(texts))).held_out_.accuracy < 0.6


@pytest.mark.parametrize("method", ["svm", "logistic", "nbsvm"])
def test_rows_in_memory_are_searched_in_full_at_any_size(method, monkeypatch):
    monkeypatch.setattr(groups, "_MOST_SEARCHED_TOKENS", 1000)
    texts, labels = noise(5000)
    # The copies differ in their longest word, so they share no clause key.
    rows = [
        f"{first} {word} {last}"
        for word in ("x" * 20, "y" * 20)
        for first, last in zip(texts[:2500], texts[2500:], strict=True)
    ]
    assert lt.Classifier(method).fit(rows, np.tile(labels[:2500], 2)).held_out_.accuracy < 0.6


def test_tune_keeps_near_copies_together():
    result = lt.tune(varied(*noise(200)), grid={"C": [1, 10]})
    assert (result.folds.reshape(3, -1) == result.folds[:200]).all() and result.accuracy < 0.6


@pytest.mark.parametrize("most_tokens", [1000, 10**6])
def test_streaming_keeps_them_together_as_memory_does(most_tokens, tmp_path, monkeypatch):
    monkeypatch.setattr(groups, "_MOST_SEARCHED_TOKENS", most_tokens)
    monkeypatch.setattr(chunks, "_LARGEST", 100_000)
    rows = varied(*noise(3000)).cast(pl.String)
    rows.write_csv(tmp_path / "rows.csv")
    whole, streamed = lt.Classifier("nb").fit(rows), lt.Classifier("nb").fit(tmp_path / "rows.csv")
    assert streamed.held_out_.accuracy < 0.6
    whole.save(tmp_path / "a"), streamed.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("method", ["auto", "nb"])
def test_one_template_still_gets_a_score_and_is_told_what_it_means(method, caplog, monkeypatch):
    monkeypatch.setattr(groups, "_MOST_SEARCHED_TOKENS", 1000)
    texts = [
        f"your order {n} has been packed and has left our warehouse today, {['late', 'ok'][n % 2]}" for n in range(3000)
    ]
    result = lt.Classifier(method).fit(texts, np.arange(3000) % 2).held_out_
    assert result.accuracy == 1 and "variations of a few templates" in caplog.text


def test_intervals_and_the_test_count_a_text_once_however_many_copies_it_has(topics):
    models = [lt.Classifier("nb").fit(*topics(rows)) for rows in (300, 200)]
    texts, labels = topics(300, seed=1)
    once, often = (models[0].evaluate(texts * times, labels * times) for times in (1, 40))
    assert often.accuracy_interval == pytest.approx(once.accuracy_interval)
    once, often = (lt.compare(models, texts * times, labels * times) for times in (1, 40))
    assert often.models[0].accuracy_interval == pytest.approx(once.models[0].accuracy_interval)
    wins, losses = once.pairs[0].only_first_right, once.pairs[0].only_second_right
    assert often.pairs[0].p_value == pytest.approx(binomtest(wins, wins + losses).pvalue)


def test_the_held_out_interval_counts_groups():
    texts, labels = noise(300)
    once = lt.Classifier("svm").fit(texts, labels).held_out_
    assert width(lt.Classifier("svm").fit(varied(texts, labels, 12)).held_out_.accuracy_interval) > 0.8 * width(
        once.accuracy_interval
    )


def test_a_sample_of_a_large_file_shows_its_groups(tmp_path, monkeypatch):
    texts, labels = noise(2000)
    model = lt.Classifier("nb").fit(texts, np.roll(labels, 1))
    varied(texts, labels, 9).write_csv(tmp_path / "rows.csv")
    monkeypatch.setattr(groups, "_MOST_SEARCHED_TOKENS", 1000)
    monkeypatch.setattr(scoring, "_SAMPLED_ROWS", 4000)
    whole = model.evaluate(tmp_path / "rows.csv")
    assert width(whole.accuracy_interval) == pytest.approx(width(model.evaluate(texts, labels).accuracy_interval), 0.1)
    monkeypatch.setattr(chunks, "_LARGEST", 100_000)
    assert model.evaluate(tmp_path / "rows.csv") == whole


def test_sst2_with_reference_numbers(data):
    rows = pl.read_csv(data / "classify/sst2/train.csv.gz").sample(1500, seed=0)
    copies = pl.concat([rows] * 3).with_columns(
        pl.format("{} ref {}", "text", pl.int_range(4500) * 7 + 100_000).alias("text")
    )
    model = lt.Classifier().fit(copies)
    assert model.held_out_.accuracy == pytest.approx(model.score(data / "classify/sst2/test.csv.gz"), abs=0.04)
