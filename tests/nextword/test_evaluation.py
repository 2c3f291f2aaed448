import numpy as np
import pytest

from lextally import Cleaning, InputError, NextWordModel, Report
from lextally.nextword.evaluation import figures as evaluation


def test_figures_worked_on_paper():
    model = NextWordModel(2, method="kneser-ney").fit(["aa bb"] * 3 + ["aa cc"] * 2 + ["aa dd dd"] * 2 + ["aa eee"])
    result = model.evaluate(["aa bb!", "", "aa cc", "aa eee", "aa zzzz"])
    assert (result.rows, result.words, result.tokens) == (4, 8, 13)
    assert (result.accuracy, result.top_3_accuracy, result.unknown_rate) == (5 / 8, 6 / 8, 1 / 8)
    # Six words take one key each, eee takes two, and zzzz all five.
    assert result.keystrokes_saved == pytest.approx(1 - (6 + 2 + 5) / (6 * 3 + 4 + 5))
    assert result.top_3_by_letters[:2] == [6 / 8, 7 / 8]
    assert (result.unknown_words, result.missed_words) == ([("zzzz", 1)], [("eee", 1)])
    assert result.perplexity == pytest.approx(
        10 ** (-model.score_samples(["aa bb!", "aa cc", "aa eee", "aa zzzz"]).sum() / 13)
    )
    assert result.perplexity_known < result.perplexity


def test_top_3_has_one_value_when_only_some_words_are_typed(full, unseen, monkeypatch):
    monkeypatch.setattr(evaluation, "_MOST_TYPED", 37)
    result = NextWordModel.from_model(full).evaluate(unseen[:100])
    assert result.top_3_by_letters[0] == result.top_3_accuracy < result.top_3_by_letters[-1] <= 1


def test_accuracy_is_that_of_the_public_suggest(full, unseen):
    model, hits = NextWordModel.from_model(full), []
    for words in map(str.split, unseen[:100]):
        offered = (model.suggest(" ".join([*words[:at], ""])) for at in range(len(words)))
        hits += [
            word in [item.word for item in items] for word, items in zip(words, offered, strict=True) if word.isalpha()
        ]
    assert model.evaluate(unseen[:100]).top_3_accuracy == pytest.approx(np.mean(hits))


@pytest.mark.parametrize("across_lines", [False, True])
def test_a_long_text_is_sampled_alike_whatever_the_memory(full, lines, monkeypatch, across_lines):
    monkeypatch.setattr(evaluation, "_MOST_TESTED", 300)
    model = NextWordModel.from_model(full)
    whole, chunked = (model.set_params(memory=m).evaluate(lines, across_lines=across_lines) for m in (None, "1MB"))
    assert 150 <= whole.words_tested <= 300 < whole.words
    assert (chunked.top_3_accuracy, chunked.words) == (whole.top_3_accuracy, whole.words)
    assert chunked.perplexity == pytest.approx(whole.perplexity)


def test_only_the_same_unknown_word_counts_as_a_repeat(full):
    model = NextWordModel.from_model(full)
    assert model.evaluate(["zork quux zork"]).perplexity < 0.5 * model.evaluate(["zork quux blip"]).perplexity


def test_a_text_without_words_is_refused(full):
    with pytest.raises(InputError, match="no words"):
        NextWordModel.from_model(full).evaluate(["", "!"])


def test_explanations_add_up_to_the_score(full):
    model = NextWordModel.from_model(full).learn("dak zork")
    scored = model.explain("bak cak quux bak").texts[0]
    assert [(r.word, r.known) for r in scored.tokens[1:3]] == [("cak", True), ("quux", False)]
    assert scored.log10_probability == pytest.approx(model.score_samples([scored.text])[0])
    assert all(sum(r.sources.values()) == pytest.approx(1) for r in scored.tokens)
    assert list(scored.tokens[0].sources) == ["ngrams", "classes", "cache", "learned"]
    expected = {item.word: item.probability for item in model.suggest(scored.text + " ")}
    assert {r.word: r.probability for r in scored.suggestions} == pytest.approx(expected)


@pytest.mark.parametrize("method", ["mixture", "stupid-backoff"])
def test_the_report_shows_text_as_typed(method):
    model = NextWordModel(method=method, cleaning=Cleaning(tokens="whitespace")).fit(["a b"])
    page = Report(model.evaluate(["a <script>alert(1)</script>"])).html
    assert "&lt;script&gt;alert(1)" in page
    assert "50.0%" in page
