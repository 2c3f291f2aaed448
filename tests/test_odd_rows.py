"""One odd row among the training rows moves no job's score on other rows much."""

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.samples import FOLDER

SHAPES = ["repeated", "repeated often", "huge", "one long word", "empty"]


def odd_text(shape, texts, random):
    words = " ".join(texts).split()
    return {
        "repeated": f"{random.choice(words)} " * 20,
        "repeated often": f"{random.choice(words)} " * 1000,
        "huge": " ".join(random.choice(words, 1500)),
        "one long word": "x" * 10_000,
        "empty": "",
    }[shape]


def read(name):
    return pl.read_csv(FOLDER / name, infer_schema=False).fill_null("")


def with_odd_row(rows, column, shape, seed):
    random = np.random.default_rng(seed)
    odd = rows[int(random.integers(len(rows)))]
    return pl.concat([rows, odd.with_columns(pl.lit(odd_text(shape, rows[column], random)).alias(column))])


@pytest.fixture(scope="module")
def graded():
    rows = read("ratings.csv")
    train, test = rows.filter(np.arange(len(rows)) % 4 > 0), rows[::4]
    return train, test, lt.RelevanceModel().fit(train, "grade")


@pytest.mark.parametrize("column", ["query", "title"])
@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_a_grader(graded, column, shape, seed, tmp_path):
    train, test, clean = graded
    model = lt.RelevanceModel().fit(with_odd_row(train, column, shape, seed), "grade")
    model.save(tmp_path / "finite.lxt")
    assert model.evaluate(test).rmse == pytest.approx(clean.evaluate(test).rmse, abs=0.05)
    assert model.held_out_.rmse == pytest.approx(clean.held_out_.rmse, abs=0.1)
    assert np.abs(model.decision_function(test) - clean.decision_function(test)).mean() < 0.15


@pytest.mark.parametrize("method", ["auto", "svm", "logistic", "nb"])
def test_a_classifier(method):
    train, test = read("tickets.csv"), read("new_tickets.csv")
    text, label = "text", "label"
    clean = lt.Classifier(method=method).fit(train[text], train[label]).score(test[text], test[label])
    for seed, shape in enumerate(SHAPES):
        rows = with_odd_row(train, text, shape, seed)
        score = lt.Classifier(method=method).fit(rows[text], rows[label]).score(test[text], test[label])
        assert score == pytest.approx(clean, abs=0.051), shape


def test_a_next_word_model():
    lines = (FOLDER / "messages.txt").read_text(encoding="utf-8").splitlines()
    train, test = [line for at, line in enumerate(lines) if at % 4], lines[::4]
    clean = lt.NextWordModel().fit(train).score(test)
    for seed, shape in enumerate(SHAPES):
        odd = odd_text(shape, train, np.random.default_rng(seed))
        assert lt.NextWordModel().fit([*train, odd]).score(test) == pytest.approx(clean, abs=0.04), shape
