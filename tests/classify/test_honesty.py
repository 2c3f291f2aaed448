"""Held-out scores and probabilities mean what they say."""

import numpy as np
import polars as pl
import pytest

import lextally as lt


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    texts = [" ".join(f"w{word}" for word in random.integers(5000, size=10)) for _ in range(rows)]
    return texts, random.integers(2, size=rows).tolist()


@pytest.mark.parametrize("method", ["auto", "nb", "svm", "nbsvm"])
@pytest.mark.parametrize("rows", [100, 1500])
def test_copies_of_random_texts_score_near_chance(method, rows):
    texts, labels = noise(rows)
    copies = [variant for text in texts for variant in (text, text, text.upper(), text + "!", f" {text}")]
    assert lt.Classifier(method).fit(copies, np.repeat(labels, 5)).held_out_.accuracy < 0.65


@pytest.mark.parametrize("method", ["auto", "nb", "svm", "logistic", "nbsvm"])
def test_the_score_and_the_confidence_hold_on_new_rows(method, topics):
    model = lt.Classifier(method).fit(*topics(12_000))
    result = model.evaluate(*topics(8000, seed=1))
    assert model.held_out_.accuracy == pytest.approx(result.accuracy, abs=0.025)
    assert result.calibration_error < 0.03


@pytest.mark.parametrize("method", ["auto", "svm"])
def test_one_text_with_many_copies_cannot_decide_the_score(method, topics):
    texts, labels = topics(3000, signal=0.6)
    for seed in range(4):
        crowded = [*texts, *[f"#NAME? {n}" for n in range(4)] * 500], [*labels, *["class 0", "class 1"] * 1000]
        assert lt.Classifier(method, seed=seed).fit(*crowded).held_out_.accuracy > 0.95


def test_a_group_shares_a_fold():
    texts, labels = noise(100)
    rows = [
        {"text": f"{' '.join(text.split()[:3])} {noise(1, 5 * user + copy + 1)[0][0]}", "label": label, "user": user}
        for user, (text, label) in enumerate(zip(texts, labels, strict=True))
        for copy in range(5)
    ]
    assert lt.Classifier().fit(rows, "label").held_out_.accuracy > 0.95
    assert lt.Classifier(group="user").fit(rows, "label").held_out_.accuracy < 0.65


def test_latest_holds_out_the_newest_rows(topics):
    texts, labels = topics(500, classes=2, signal=0.9)
    drifted = labels[:400] + [{"class 0": "class 1", "class 1": "class 0"}[label] for label in labels[400:]]
    frame = pl.DataFrame({"text": texts, "label": drifted, "day": range(500)}).reverse()
    model = lt.Classifier("svm", latest="day", out_of_fold=True).fit(frame)
    assert (model.held_out_.rows, model.held_out_.accuracy) == (100, 0)
    assert model.out_of_fold_["prediction"].is_not_null().to_list() == [True] * 100 + [False] * 400


@pytest.mark.parametrize(
    "options", [{"method": "nb", "min_df": 2}, {"method": "svm"}, {"method": "nbsvm", "max_df": 0.2}]
)
def test_held_out_rows_teach_nothing(options, topics):
    """Their answers are those of a model that was trained without them: vocabulary, IDF and all."""
    texts, labels = topics(600)
    frame = pl.DataFrame({"text": texts, "label": labels})
    said = lt.Classifier(holdout=0.3, out_of_fold=True, **options).fit(frame).out_of_fold_["prediction"]
    apart = lt.Classifier(**options).fit(frame.filter(said.is_null())).predict(frame.filter(said.is_not_null()))
    assert (apart == said.drop_nulls().to_numpy()).mean() > 0.96


def test_a_class_with_one_row_is_named(tickets, caplog):
    model = lt.Classifier().fit([*tickets["text"], "zebra crossing"], [*tickets["label"], "wildlife"])
    assert "Only one row teaches 'wildlife'" in caplog.text
    assert "wildlife" in model.classes_
    assert model.held_out_.accuracy > 0.75


@pytest.mark.parametrize(("name", "least"), [("exams", 0.94), ("news_zh", 0.875), ("sst2", 0.83)])
def test_real_data(name, least, data):
    model = lt.Classifier().fit(data / "classify" / name / "train.csv.gz")
    assert model.evaluate(data / "classify" / name / "test.csv.gz").accuracy > least


def test_shrinking_does_not_let_the_blend_flatter_the_score():
    """A model that barely shrinks scores as the whole one does, under a blend that the scored rows did not choose."""
    gaps = []
    for seed in range(6):
        texts, labels = noise(100, seed)
        whole, shrunk = (lt.Classifier(max_size=size).fit(texts, labels) for size in (None, "40KB"))
        assert shrunk.model_.steps is not None
        gaps.append(abs(shrunk.held_out_.accuracy - whole.held_out_.accuracy))
    assert np.mean(gaps) < 0.01


def test_a_shrunk_model_of_several_labels_is_scored_under_its_own_thresholds(tickets):
    tags = tickets.select(pl.concat_list("label", "channel")).to_series()
    whole, shrunk = (lt.Classifier(max_size=size).fit(tickets["text"], tags) for size in (None, "100KB"))
    assert shrunk.held_out_.accuracy == pytest.approx(whole.held_out_.accuracy, abs=0.02)
    assert shrunk.held_out_.macro_f1 == pytest.approx(whole.held_out_.macro_f1, abs=0.01)
