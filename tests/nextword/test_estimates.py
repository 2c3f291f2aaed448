"""Every estimate that the job prints, against fresh lines of real text, over several small draws."""

import gzip
from itertools import islice

import numpy as np
import pytest

from lextally import Cleaning, NextWordModel
from lextally.nextword.evaluation import figures as evaluation
from lextally.runtime.notices import collecting_notices

DRAWS, LINES = 8, 300


@pytest.fixture(scope="module", autouse=True)
def no_latencies():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluation, "_latencies", lambda *_: [0.0])
        yield


@pytest.fixture(scope="module", params=["hc", "ptb"])
def source(request, data):
    """Lines in the order of their file, and how to read them. Those of hc are shuffled; those of ptb are articles."""
    with gzip.open(data / "text" / request.param / "train.txt.gz", "rt", encoding="utf-8") as file:
        lines = [line.strip() for line in islice(file, 20_000)]
    return request.param, lines, Cleaning("none", tokens="whitespace") if request.param == "ptb" else None


@pytest.fixture(scope="module")
def draws(source):
    """For each draw, a model of a few random lines and its evaluation on others."""
    _, lines, cleaning = source
    parts = np.random.default_rng(0).permutation(np.array(lines, object))[: 2 * DRAWS * LINES].reshape(DRAWS, 2, -1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluation, "_MOST_TYPED", 10)
        patch.setattr(evaluation, "_MOST_TESTED", 1500)
        models = [NextWordModel(cleaning=cleaning).fit(list(train)) for train, _ in parts]
        return [(model, model.evaluate(list(fresh))) for model, (_, fresh) in zip(models, parts, strict=True)]


@pytest.mark.parametrize(
    ("printed", "measured"), [("score", "top_3_accuracy"), ("accuracy", "accuracy"), ("baseline", "baseline")]
)
def test_a_held_out_figure_is_unbiased(draws, printed, measured):
    errors = [model.held_out_.to_dict()[printed] - getattr(fresh, measured) for model, fresh in draws]
    assert abs(np.mean(errors)) < 0.015


def test_the_interval_holds_the_fresh_score_and_is_not_much_wider_than_the_errors(draws):
    low, high = np.array([model.held_out_.interval for model, _ in draws]).T
    printed, fresh = np.array([(model.held_out_.score, fresh.top_3_accuracy) for model, fresh in draws]).T
    assert np.count_nonzero((low <= fresh) & (fresh <= high)) >= DRAWS - 1
    assert np.mean(high - low) < 8 * np.sqrt(np.mean((printed - fresh) ** 2))


@pytest.fixture(scope="module")
def evaluations(source, draws):
    """One model on several short texts, and on a longer one that shares no line with them or with its training."""
    order = np.random.default_rng(0).permutation(np.array(source[1], object))[2 * DRAWS * LINES :]
    model = draws[0][0]
    return [model.evaluate(list(text)) for text in order[:200].reshape(20, -1)], model.evaluate(list(order[200:500]))


@pytest.mark.parametrize(
    "figure",
    [
        "accuracy", "top_3_accuracy", "baseline", "keystrokes_saved", "top_3_by_letters", "unknown_rate", "perplexity",
        "perplexity_known",
    ],
)  # fmt: skip
def test_a_figure_from_a_short_text_foretells_that_of_a_longer_one(evaluations, figure):
    short, longer = evaluations
    figures, expected = np.array([getattr(result, figure) for result in short]), getattr(longer, figure)
    weights = [result.words for result in short]
    if figure.startswith("perplexity"):
        assert np.exp(np.average(np.log(figures), 0, weights)) == pytest.approx(expected, rel=0.1)
    else:
        assert np.average(figures, 0, weights) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("size", [100, 1000])
def test_a_few_documents_are_noticed_and_shuffled_lines_are_not(source, size):
    name, lines, cleaning = source
    for start in range(0, 4 * size, size):
        with collecting_notices() as notices:
            NextWordModel(2, method="kneser-ney", cleaning=cleaning).fit(lines[start : start + size])
        assert any("a few documents" in notice for notice in notices) == (name == "ptb")


def test_a_small_corpus_does_not_offer_the_commonest_words_where_they_cannot_stand(source):
    _, lines, cleaning = source
    model = NextWordModel(cleaning=cleaning).fit(lines[:550])
    assert model.model_.info()["tokens"] < 16_000
    assert not {"the", "to", "and"} & {item.word for item in model.suggest("I went to the ")}


def test_the_sample_messages_give_no_false_alarm(messages):
    lines = messages.read_text().splitlines()
    model = NextWordModel().fit([line for number, line in enumerate(lines) if number % 5])
    assert not model.evaluate(lines[::5]).warnings
    assert not NextWordModel().fit(lines).held_out_.warnings


def warns(model, lines):
    return any("trained on this text" in warning for warning in model.evaluate(lines).warnings)


@pytest.mark.parametrize("settings", [{}, {"order": 2}, {"min_count": "1,1,2"}, {"order": 1}, {"max_size": "25KB"}])
def test_only_the_training_text_gets_a_warning(source, settings, monkeypatch):
    monkeypatch.setattr(evaluation, "_MOST_TYPED", 10)
    monkeypatch.setattr(evaluation, "_MOST_TESTED", 1000)
    _, lines, cleaning = source
    model = NextWordModel(cleaning=cleaning, **settings).fit(lines[:4000:20])
    assert warns(model, lines[:4000:20]) or settings == {"order": 1}  # Single words are not learned by heart.
    assert not warns(model, lines[1:4000:20])


def test_a_part_of_the_training_text_or_of_the_learned_text_gets_a_warning(source):
    _, lines, cleaning = source
    model = NextWordModel(cleaning=cleaning).fit(lines[:300])
    assert warns(model, lines[:10] + lines[1000:1020])
    assert not warns(model, lines[1000:1020])
    assert warns(model.learn(lines[1000:1020]), lines[1000:1020])
