"""Hundreds of small classes, with the limits on a table's size lowered so that they are reached."""

import numpy as np
import pytest

import lextally as lt
from lextally.classify import base_learners, matrix
from lextally.classify.blocks import CHARACTERS


@pytest.fixture(scope="module")
def rows(topics):
    texts, labels = topics(4000, classes=200, signal=0.7)
    return texts[:3000], labels[:3000], texts[3000:], labels[3000:]


def test_logistic_probabilities_stay_calibrated(rows):
    result = lt.Classifier("logistic").fit(*rows[:2]).evaluate(*rows[2:])
    assert result.accuracy > 0.95
    assert result.calibration_error < 0.03


def test_auto_gives_up_characters_before_rare_words_and_logistic_before_memory(rows, monkeypatch):
    monkeypatch.setattr(matrix, "_MOST_COEFFICIENTS", 200 * 1000)
    monkeypatch.setattr(matrix, "_MANY_COEFFICIENTS", 200 * 100)
    monkeypatch.setattr(base_learners, "_MOST_JOINT_CELLS", 200 * 1000)
    texts = [
        f"{text} {' '.join(np.random.default_rng(n).integers(1e4, size=6).astype(str))}"
        for n, text in enumerate(rows[0])
    ]
    model = lt.Classifier().fit(texts, rows[1]).model_
    assert CHARACTERS not in [block.kind for block in model.blocks]
    assert not any("logistic" in name for name in model.about["members"])


def test_the_logistic_state_counts_against_the_memory_budget():
    texts, labels = [f"w{n % 50}" for n in range(200_000)], np.arange(200_000) % 5000
    with pytest.raises(lt.InputError, match="Training needs about"):
        lt.Classifier("logistic", memory="8GB").fit(texts, labels)


def test_the_top_labels_are_those_that_sorting_gives(rows):
    model, texts = lt.Classifier("nb").fit(*rows[:2]), [*rows[2][:50], "unknown, so many classes tie"]
    probabilities = model.predict_proba(texts)
    for top, shares in zip(model.predict_top(texts, 5), probabilities, strict=True):
        assert top == [(model.classes_[at], shares[at]) for at in np.argsort(-shares, kind="stable")[:5]]
