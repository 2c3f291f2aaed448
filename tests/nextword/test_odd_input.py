import bz2
import gzip

import polars as pl
import pytest

from lextally import NextWordModel
from lextally.runtime.errors import InputError

CHAT = {"body": ["see you soon", "see you later"], "text": ["other words", "more of them"]}


def best(model, text):
    return model.suggest(text)[0].word


@pytest.mark.parametrize(("typed", "word"), [("I'", "I'll"), ("I’", "I'll"), ("I'L", "I'LL"), ("B2", "B2b")])
def test_one_capital_is_not_shouting(typed, word):
    assert best(NextWordModel().fit(["so I'll go b2b", "b2b too", "not b2b"]), typed) == word


def test_learn_takes_what_fit_takes(tmp_path):
    (path := tmp_path / "mine.txt").write_text("see you in Zanzibar\n")
    for lines in path, [path], pl.DataFrame({"body": ["see you in Zanzibar"], "text": ["zebra"]}):
        assert best(NextWordModel(text="body").fit(CHAT).learn(lines), "z") == "Zanzibar"


def test_file_names_and_token_lists_are_not_taken_for_lines(messages):
    with pytest.raises(InputError, match="For files, give Path"):
        NextWordModel().fit([str(messages)])
    with pytest.raises(InputError, match="Join its tokens"):
        NextWordModel().fit([["hello", "there"], ["hello", "you"]])


def test_a_model_remembers_its_column_however_it_was_typed(cli, tmp_path):
    data, model = tmp_path / "chat.csv", tmp_path / "m.lxt"
    pl.DataFrame(CHAT).write_csv(data)
    cli("train", "nextword", data, "--text", "Body", "-o", model)
    result = cli("evaluate", model, data, "--json").json
    assert (result["words"], result["unknown_rate"]) == (6, 0)
    adapted = cli("adapt", model, data, "-o", tmp_path / "mine.lxt", "--json").json
    assert (adapted["learned_tokens"], adapted["learned_words"]) == (6, 0)
    assert "--label does not apply" in cli("evaluate", model, data, "--label", "text", code=2).err


def test_stupid_backoff_has_no_perplexity_in_an_explanation_either(cli, tmp_path):
    NextWordModel(method="stupid-backoff").fit(CHAT["body"]).save(model := tmp_path / "m.lxt")
    assert cli("explain", model, "see you", "--json").json["texts"][0]["perplexity"] is None
    assert "perplexity" not in cli("explain", model, "see you").out


def test_odd_arguments_work_or_are_refused():
    model = NextWordModel(3.0).fit(CHAT["body"])
    assert model.model_.info()["order"] == 3
    with pytest.raises(InputError, match="one word"):
        model.forget(["see", "you"])


@pytest.mark.parametrize(("suffix", "decompress"), [("gz", gzip.decompress), ("bz2", bz2.decompress)])
def test_an_arpa_file_is_compressed_as_its_name_says(suffix, decompress, tmp_path):
    model = NextWordModel().fit(CHAT["body"])
    for name in "m.arpa", f"m.arpa.{suffix}":
        model.export(tmp_path / name)
    assert decompress((tmp_path / f"m.arpa.{suffix}").read_bytes()) == (tmp_path / "m.arpa").read_bytes()


def test_an_empty_tuning_text_is_not_blamed_on_the_corpus():
    with pytest.raises(InputError, match="text to tune on holds no words"):
        NextWordModel().fit(CHAT["body"], tune_on=[""])
