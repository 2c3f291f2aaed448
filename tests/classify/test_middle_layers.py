"""The held-out rows decide what an encoder's middle layers are worth. The texts are noise, so only vectors help."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

import lextally as lt
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.standardiser import Standardiser
from lextally.io.modelfile import read_model
from lextally.learn.similarity import unit_rows

RANDOM = np.random.default_rng(0)
TEXTS = [" ".join(RANDOM.choice(list("abcdefghijklmnopqrstuvwxyz"), 8)) for _ in range(600)]
LABELS = np.arange(600) % 2


class Network:
    """One of its three layers knows the label. All share a large offset and have a dead dimension, as real ones do."""

    def __init__(self, knowing):
        values = np.random.default_rng(1).normal(20, 1, (3, 600, 12))
        values[knowing, :, 0] += 5 * LABELS
        values[:, :, -1] = 0
        self.values = unit_rows(values).astype(np.float32)

    def layers(self, texts):
        return list(self.values[:, [TEXTS.index(text) for text in texts]])

    def __call__(self, texts, role="text"):
        return self.layers(texts)[0]

    def fit(self, texts):
        return self

    def to_saved(self):
        return {"kind": "encoder", "source": "network"}, {"encoder.probe": np.ones(12, np.float32)}


@pytest.mark.parametrize("knowing", [0, 2])
def test_the_layer_that_knows_is_found_and_explanations_add_up(knowing):
    model = lt.Classifier(encoder=Network(knowing)).fit(TEXTS[:400], LABELS[:400])
    assert model.score(TEXTS[400:], LABELS[400:]) > 0.95
    reasons = model.explain(TEXTS[-1])
    assert reasons.words[0].word == "(meaning)"
    assert reasons.bias + sum(word.weight for word in reasons.words) == pytest.approx(reasons.score, abs=1e-4)


def test_a_fixed_method_takes_only_the_last_layer():
    scores = [
        lt.Classifier("svm", encoder=Network(knowing)).fit(TEXTS[:400], LABELS[:400]).score(TEXTS[400:], LABELS[400:])
        for knowing in (0, 2)
    ]
    assert scores[0] > 0.9 > 0.65 > scores[1]


@pytest.mark.parametrize("max_size", [None, "12KB"])
def test_a_saved_model_keeps_its_standardiser(tmp_path, max_size):
    model = lt.Classifier(encoder=Network(2), max_size=max_size).fit(TEXTS[:400], LABELS[:400])
    model.save(tmp_path / "model.lxt")
    loaded = replace(TextClassifier.from_saved(read_model(tmp_path / "model.lxt")), embedding=Network(2))
    found = lt.Classifier.from_model(loaded).predict_proba(TEXTS[400:])
    np.testing.assert_array_equal(found, model.predict_proba(TEXTS[400:]))


def test_standardising_follows_scikit_learn_and_passes_over_blank_rows():
    rows = np.random.default_rng(0).normal([3, -1, 0, 8], [1, 2, 3, 2], (5000, 4)).astype(np.float32)
    padded = np.vstack([rows, np.zeros((500, 4), np.float32)])
    found = Standardiser.fit([padded])(padded)
    np.testing.assert_allclose(2 * found[:5000], StandardScaler().fit_transform(rows), rtol=0.03, atol=1e-3)
    assert not found[5000:].any()


@pytest.mark.parametrize("rows", [np.zeros((3, 4)), np.full((3, 4), 0.5), np.eye(4)[:1]])
def test_rows_that_do_not_vary_are_left_as_they_are(rows):
    np.testing.assert_allclose(Standardiser.fit([rows])(np.eye(4)), np.eye(4))
