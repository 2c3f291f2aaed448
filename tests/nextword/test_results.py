"""The held-out score, saved settings, and scoring files."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import lextally as lt
from lextally import Cleaning, InputError, NextWordModel
from lextally.nextword.model import probing
from lextally.nextword.training import holdout
from lextally.nextword.training import pipeline as training
from lextally.samples import FOLDER


@pytest.mark.parametrize("method", ["mixture", "kneser-ney"])
def test_the_held_out_score_foretells_the_score_on_new_text(lines, unseen, method):
    model = NextWordModel(method=method).fit(lines)
    held, result = model.held_out_.to_dict(), model.evaluate(unseen)
    assert list(held)[:6] == ["metric", "score", "interval", "baseline", "rows", "method"]
    assert held["score"] == pytest.approx(result.top_3_accuracy, abs=0.04)
    assert held["baseline"] == pytest.approx(result.baseline, abs=0.04)
    assert held["baseline"] < held["interval"][0] < held["score"] < held["interval"][1]


@pytest.mark.parametrize("copy", ["{line}", "{line} ref {number}", "hi {name}, {line}"])
@pytest.mark.parametrize("times", [3, 30])
def test_near_copies_do_not_flatter_the_score(copy, times):
    random = np.random.default_rng(0)
    vocabulary = ["".join(letters) for letters in random.choice(list("bcdfghklmn"), (500, 6))]
    lines = [" ".join(words) for words in random.choice(vocabulary, (400, 14))] * times
    copies = [copy.format(line=line, number=random.integers(999), name=random.choice(vocabulary)) for line in lines]
    # Only "hi" and "ref" can be foreseen.
    assert NextWordModel().fit(random.permutation(copies)).held_out_.score < 0.15


def test_exact_copies_neither_narrow_nor_widen_the_interval(lines):
    def width(texts):
        return np.ptp(NextWordModel(method="kneser-ney").fit(texts).held_out_.interval)

    assert width(30 * lines[:1000]) == pytest.approx(width(lines[:1000]), rel=0.25)


def test_copies_are_found_alike_across_windows_and_shards(lines, saved, monkeypatch):
    monkeypatch.setattr(holdout, "_WINDOW", 7000)
    texts = lines + [f"{line} {number}" for number, line in enumerate(lines[:900])]
    assert saved(NextWordModel(memory="8MB", threads=2).fit(texts)) == saved(NextWordModel(threads=1).fit(texts))


def test_a_plain_method_says_when_a_smaller_model_was_scored(lines, monkeypatch):
    whole = NextWordModel(method="kneser-ney").fit(lines).model_
    monkeypatch.setattr(training, "_LEAST_SCORED", 1000)
    model = NextWordModel(method="kneser-ney").fit(lines)
    assert "20%" in model.held_out_.method
    assert model.model_.info()["ngrams"] == whole.info()["ngrams"]


def test_training_prints_its_score_or_says_that_there_is_none(cli, messages, tmp_path):
    assert "the three commonest words get" in cli("train", "nextword", messages, "-o", tmp_path / "m.lxt").out
    (tmp_path / "one.txt").write_text("the same line\n" * 100)
    assert "No score" in cli("train", "nextword", tmp_path / "one.txt", "-o", tmp_path / "m.lxt").out
    assert cli("info", tmp_path / "m.lxt", "--json").json["held_out"] is None


def test_a_loaded_model_trains_the_same_again(lines, saved, tmp_path):
    frame = pd.DataFrame({"body": lines[:300], "other": lines[300:600]})
    cleaning = Cleaning("no-urls", profanity=["bak"])
    model = NextWordModel(3, min_count=(1, 2), max_size="20KB", quantise=False, text="body", cleaning=cleaning)
    model.fit(X=frame, y=None).save(tmp_path / "m.lxt")
    loaded = lt.load(tmp_path / "m.lxt")
    assert saved(clone(loaded).fit(frame)) == saved(model)
    assert (loaded.feature_names_in_.tolist(), loaded.held_out_) == (["body"], model.held_out_)
    assert not hasattr(model.set_params(text=None).fit(lines[:300]), "feature_names_in_")


def test_a_weight_counts_as_so_many_copies_of_a_row(full, unseen):
    model, rows = NextWordModel.from_model(full), [unseen[0], "", f"{unseen[1]}\n{unseen[2]}", unseen[3]]
    assert model.score(rows, sample_weight=[1, 5, 3, 0]) == pytest.approx(model.score([rows[0], *3 * [rows[2]]]))
    with pytest.raises(InputError, match="each of the 4 rows"):
        model.score(rows, sample_weight=[1, 2])


def test_options_without_effect_are_refused(cli, messages, tmp_path):
    with pytest.raises(InputError, match="min_count has more numbers than order=2"):
        NextWordModel(2, min_count="1,1,2").fit(messages)
    (model := NextWordModel(method="kneser-ney").fit(messages)).save(tmp_path / "m.lxt")
    with pytest.raises(InputError, match="no cache"):
        model.evaluate(messages, across_lines=True)
    refused = cli("adapt", tmp_path / "m.lxt", "--forget", "update", "--sample", 0.5, "-o", tmp_path / "o.lxt", code=2)
    assert "--sample does not apply" in refused.err


def test_keystrokes_count_no_spaces_in_a_script_without_them():
    assert NextWordModel().fit(["我喜欢北京"] * 5).evaluate(["我喜欢北京"]).keystrokes_saved == 0


@pytest.mark.parametrize("method", ["mixture", "stupid-backoff"])
def test_predict_writes_each_row_with_its_score(cli, messages, tmp_path, method):
    texts = ["see you tomorrow", "", "tomorrow you\nsee", "NA"]
    pl.DataFrame({"id": ["01", "02", "03", "04"], "message": texts}).write_csv(data := tmp_path / "rows.csv")
    (model := NextWordModel(method=method).fit(messages)).save(tmp_path / "m.lxt")
    cli("predict", tmp_path / "m.lxt", data, "--text", "message", "-o", tmp_path / "out.parquet")
    rows = pl.read_parquet(tmp_path / "out.parquet")
    assert rows["id"].to_list() == ["01", "02", "03", "04"]
    assert rows["log10_probability"].to_list() == pytest.approx(model.score_samples(texts), abs=1e-4)
    if method == "mixture":
        expected = [text.perplexity for text in model.explain(texts).texts]
        assert rows["perplexity"].to_list() == pytest.approx(expected, abs=0.01)
    else:
        assert "perplexity" not in rows.columns
    assert model.set_params(text="message").predict_file(data, tmp_path / "again.parquet") == 4
    assert pl.read_parquet(tmp_path / "again.parquet").equals(rows)


@pytest.mark.parametrize(
    "settings",
    [{}, {"order": 1}, {"min_count": "2,2,3"}, {"max_size": "40KB"}, {"method": "stupid-backoff", "order": 3}],
    ids=str,
)
def test_the_hash_table_scores_as_the_trie_does(lines, unseen, monkeypatch, settings):
    model = NextWordModel(**{"method": "kneser-ney"} | settings).fit(lines)
    texts = [*unseen, "", "zork bak quux", *lines[:1500]]
    by_trie = model.score_samples(texts)
    monkeypatch.setattr(probing, "_LEAST_TOKENS", 1000)
    assert model.set_params(memory="1MB").score_samples(texts[:3]) == pytest.approx(by_trie[:3])
    assert model.set_params(memory=None).score_samples(texts) == pytest.approx(by_trie, rel=1e-12)
    assert model.model_.bulk_scorer._table is not None
    assert pickle.loads(pickle.dumps(model)).score_samples([]).shape == (0,)


def test_the_report_names_its_data_its_sample_and_its_model(cli, tmp_path):
    model, page = tmp_path / "m.lxt", tmp_path / "page.html"
    cli("train", "nextword", FOLDER / "messages.txt", "--method", "kneser-ney", "-o", model)
    cli("evaluate", model, FOLDER / "messages.txt", "--sample", 0.5, "--report", page)
    assert "A 50% sample of messages.txt" in page.read_text()
    assert "model: kneser-ney" in page.read_text()
