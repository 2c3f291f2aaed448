"""The plan follows the shape of the data, training follows the plan, and the model keeps it."""

import numpy as np
import pytest

import lextally as lt
from lextally.classify.data.labels import Labels
from lextally.classify.training.blending import Blend, HeldScores
from lextally.classify.training.job import Job
from lextally.classify.training.plan import DataShape, make_plan


def shape(rows=10_000, tokens=100_000, classes=4, frequencies=(1, 2), priors=None, multi_label=False):
    return DataShape(
        rows=rows,
        tokens=tokens,
        priors=np.array(priors or [1 / classes] * classes),
        frequencies=np.array(frequencies),
        multi_label=multi_label,
        many_classes=classes > 200,
    )


@pytest.mark.parametrize(
    ("data", "field", "value"),
    [
        ({"rows": 999}, "blend_omits", None),
        ({"rows": 1000}, "blend_omits", "svm"),
        ({"rows": 1_000_000, "classes": 150}, "blend_omits", "logistic"),
        ({"rows": 1_000_000, "classes": 300}, "blend_omits", None),
        ({"tokens": 2_000_000}, "character_ngrams", (2, 5)),
        ({"tokens": 8_000_000}, "character_ngrams", (5, 5)),
        ({"tokens": 8_000_001}, "character_ngrams", None),
        ({"classes": 200, "frequencies": np.ones(40_000, int)}, "min_df", 1),
        ({"classes": 200, "frequencies": np.ones(40_001, int)}, "min_df", 2),
        ({"classes": 200, "frequencies": np.repeat([1, 2, 3, 9], 200_000)}, "min_df", 3),
        ({"classes": 201, "frequencies": np.ones(40_001, int)}, "min_df", 1),
        ({}, "least_held_rows", 4000),
        ({"priors": [0.95, 0.05]}, "least_held_rows", 8000),
        ({"classes": 300}, "most_held_rows", 3000),
        ({"rows": 2000, "multi_label": True}, "blend_folds", 10),
    ],
)
def test_each_rule_starts_where_the_manual_says(data, field, value):
    assert getattr(make_plan(Job(), shape(**data)), field) == value


@pytest.mark.parametrize(("rows", "omitted"), [(900, None), (1100, "svm")])
def test_a_saved_model_shows_the_plan_that_it_was_trained_by(rows, omitted, tmp_path):
    texts = [" ".join(f"w{word}" for word in row) for row in np.random.default_rng(0).integers(0, 5000, (rows, 8))]
    lt.Classifier().fit(texts, np.arange(rows) % 2).save(tmp_path / "model.lxt")
    info = lt.load(tmp_path / "model.lxt").model_.info()
    assert info["plan"]["blend_omits"] == omitted
    assert any(name.startswith("svm") for name in info["members"]) == (omitted is None)
    assert info["plan"]["least_held_rows"] == info["held_out"]["rows"] == rows


def test_a_member_with_next_to_no_part_in_the_blend_is_not_fitted():
    random, rows = np.random.default_rng(0), 2000
    codes = random.integers(0, 2, rows).astype(np.int32)
    telling = np.eye(2)[codes] + 0.5 * random.standard_normal((rows, 2))
    scores = np.stack([random.standard_normal((rows, 2)) * 50, telling]).astype(np.float32)
    labels = Labels(["a", "b"], np.arange(rows), codes, np.ones(rows))
    useless, useful = Blend.fit(HeldScores(scores=scores, labels=labels, folds=codes)).factors
    assert useless == 0 < useful


@pytest.mark.parametrize(
    ("letters", "settings", "ngrams"),
    [
        ("กขคง", {}, [1, 4]),
        ("กขคง", {"ngram_range": (1, 2)}, [1, 2]),
        ("กขคง", {"method": "svm"}, [1, 2]),
        ("北京大学", {}, [1, 2]),
    ],
)
def test_auto_reads_longer_ngrams_where_tokens_are_single_letters(letters, settings, ngrams):
    texts = ["".join(row) for row in np.random.default_rng(0).choice(list(letters), (600, 12))]
    labels = [letters[:3] in text for text in texts]
    model = lt.Classifier(**settings).fit(texts, labels)
    assert model.model_.info()["ngrams"] == ngrams
    assert (model.held_out_.accuracy > 0.97) == (ngrams == [1, 4])
    explanation = model.explain(texts[0])
    assert explanation.bias + sum(word.weight for word in explanation.words) == pytest.approx(
        explanation.score, abs=1e-3
    )
    assert model.predict_proba(texts[:1])[0] == pytest.approx(model.predict_proba(texts)[0])


@pytest.mark.parametrize(
    ("every", "class_weight", "uneven"), [(2, None, False), (5, None, True), (5, "balanced", False)]
)
def test_only_uneven_classes_give_the_blend_a_member_for_rarity(every, class_weight, uneven):
    texts = [" ".join(f"w{word}" for word in row) for row in np.random.default_rng(0).integers(0, 500, (1000, 8))]
    model = lt.Classifier(class_weight=class_weight).fit(texts, np.arange(1000) % every == 0)
    assert ("rarity" in model.model_.info()["members"]) == uneven
