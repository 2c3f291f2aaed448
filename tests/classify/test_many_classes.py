"""Hundreds of small classes: up to 200 on the dense path, and beyond that with shortlists and sparse coefficients."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from scipy import stats

import lextally as lt
from benchmarks.many_classes import named_by_rare_words
from lextally.classify.data import labels
from lextally.classify.model.explanation import strongest_words
from lextally.classify.training import plan
from lextally.classify.training.blending import HeldScores
from lextally.io.modelfile import save_model
from lextally.learn.calibration import fit_blend
from lextally.learn.matrix import Matrix
from lextally.learn.probabilities import CrowdCalibration, softmax
from lextally.runtime.threads import use_threads
from lextally.web import create_app


@pytest.fixture(scope="module")
def rows(topics):
    texts, labels = topics(4000, classes=200, signal=0.7)
    return texts[:3000], labels[:3000], texts[3000:], labels[3000:]


def test_logistic_probabilities_stay_calibrated(rows):
    result = lt.Classifier("logistic").fit(*rows[:2]).evaluate(*rows[2:])
    assert result.accuracy > 0.95
    assert result.calibration_error < 0.03


def test_auto_gives_up_logistic_before_memory(rows, monkeypatch):
    monkeypatch.setattr(plan, "_MOST_CELLS", 200 * 1000)
    model = lt.Classifier().fit(rows[0][:1500], rows[1][:1500]).model_
    assert not any("logistic" in name for name in model.about["members"])


def test_the_logistic_state_counts_against_the_memory_budget():
    texts, codes = [f"w{n % 50}" for n in range(200_000)], np.arange(200_000) % 200
    with pytest.raises(lt.InputError, match="Training needs about"):
        lt.Classifier("logistic", memory="600MB").fit(texts, codes)


def test_the_top_labels_are_those_that_sorting_gives(rows):
    model, texts = lt.Classifier("nb").fit(*rows[:2]), [*rows[2][:50], "unknown, so many classes tie"]
    probabilities = model.predict_proba(texts)
    for top, shares in zip(model.predict_top(texts, 5), probabilities, strict=True):
        assert top == [(model.classes_[at], shares[at]) for at in np.argsort(-shares, kind="stable")[:5]]


@pytest.fixture(scope="module")
def many(topics):
    texts, names = topics(5000, classes=250, signal=0.3)
    return texts[:4000], names[:4000], texts[4000:], names[4000:]


@pytest.fixture(scope="module")
def sparse(many):
    return lt.Classifier().fit(*many[:2])


@pytest.mark.parametrize("method", ["svm", "logistic", "nbsvm"])
def test_shortlists_lose_little_against_all_classes(many, method, monkeypatch):
    listed = lt.Classifier(method).fit(*many[:2])
    monkeypatch.setattr(labels, "MANY_CLASSES", 1000)
    whole = lt.Classifier(method).fit(*many[:2])
    assert isinstance(listed.model_.coefficients, Matrix)
    assert len(listed.model_.coefficients.values) < whole.model_.coefficients.size / 10
    result = listed.evaluate(*many[2:])
    assert result.accuracy > whole.score(*many[2:]) - 0.04
    assert result.calibration_error < 0.08


def test_rare_words_name_thousands_of_classes_in_little_memory():
    lt.Classifier("svm").fit(*named_by_rare_words(250, 5, seed=0))  # Compiling takes memory too.
    tracemalloc.start()
    model = lt.Classifier("svm").fit(*named_by_rare_words(2000, 10, seed=0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert model.score(*named_by_rare_words(2000, 1, seed=1)) > 0.95
    assert peak < len(model.model_.coefficients) * 2000  # A quarter of one dense table.


def test_a_sparse_model_answers_and_explains_as_its_dense_twin(sparse, many):
    model = sparse.model_
    twin = lt.Classifier.from_model(replace(model, coefficients=model.coefficients.to_scipy().toarray()))
    texts = [*many[2][:50], "", "nothing known"]
    assert sparse.predict_proba(texts) == pytest.approx(twin.predict_proba(texts), abs=1e-4)
    assert sparse.predict_proba(texts).sum(axis=1) == pytest.approx(1)
    explained = sparse.explain(texts[0])
    assert explained.words == twin.explain(texts[0]).words
    assert explained.bias + sum(word.weight for word in explained.words) == pytest.approx(explained.score, abs=1e-4)


def test_the_strongest_word_of_a_class_is_its_own(sparse):
    classes = strongest_words(sparse.model_, 3).classes
    own = [each.label == f"class {(int(each.strongest_for[0].word[1:]) - 3000) // 40}" for each in classes]
    assert np.mean(own) > 0.95


@pytest.mark.parametrize("size", [None, 100_000])
def test_a_sparse_model_is_saved_whole_and_alike_on_any_threads(many, size, tmp_path):
    for threads in (1, 3):
        with use_threads(threads):
            model = lt.Classifier("svm", max_size=size).fit(*many[:2])
        model.save(tmp_path / f"{threads}.lxt")
    assert (tmp_path / "1.lxt").read_bytes() == (tmp_path / "3.lxt").read_bytes()
    assert (tmp_path / "1.lxt").stat().st_size <= (size or 2e6)
    assert np.array_equal(lt.load(tmp_path / "1.lxt").predict_proba(many[2]), model.predict_proba(many[2]))
    assert model.score(*many[2:]) > 0.5


@pytest.mark.parametrize("name", ["sparse.classes", "sparse.lengths", "sparse.values", "intercepts"])
@pytest.mark.parametrize("harm", [lambda array: array[:-1], lambda array: np.append(array, array[:1]) + 300])
def test_inconsistent_sparse_coefficients_are_refused(sparse, name, harm, tmp_path):
    meta, arrays = sparse.model_.to_saved()
    save_model(tmp_path / "m.lxt", "classifier", meta, arrays | {name: harm(arrays[name])})
    with pytest.raises(lt.InputError, match="differ"):
        lt.load(tmp_path / "m.lxt")


def test_a_class_past_the_last_is_refused(sparse, tmp_path):
    meta, arrays = sparse.model_.to_saved()
    save_model(tmp_path / "m.lxt", "classifier", meta, arrays | {"sparse.classes": arrays["sparse.classes"] + 1})
    with pytest.raises(lt.InputError, match="classes differ"):
        lt.load(tmp_path / "m.lxt")


def test_several_of_many_labels_to_a_row(topics):
    texts, names = topics(12_000, classes=250, signal=0.7)
    texts = [f"{a} {b}" for a, b in zip(texts[::2], texts[1::2], strict=True)]
    cells = [f"{a}|{b}" for a, b in zip(names[::2], names[1::2], strict=True)]
    model = lt.Classifier("svm", label_separator="|").fit(texts[:5000], cells[:5000])
    assert model.evaluate(texts[5000:], cells[5000:]).micro_f1 > 0.9
    assert model.predict_proba(texts[5000:]).sum(axis=1).mean() == pytest.approx(2, abs=0.3)


def test_one_class_of_most_rows_among_many(many, topics):
    others = topics(9000, signal=0, seed=1)[0]
    model = lt.Classifier("svm").fit([*many[0], *others[:8000]], [*many[1], *["other"] * 8000])
    assert model.score(others[8000:], ["other"] * 1000) > 0.9
    assert model.score(*many[2:]) > 0.18  # Most rare texts look like "other". Chance is 0.004.


def test_word_vectors_reach_unseen_words_of_many_classes(tmp_path):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(250, 1, 40)) + 0.3 * random.normal(size=(250, 7, 40))
    lines = [f"c{c}w{w} " + " ".join(map(str, vectors[c, w])) for c in range(250) for w in range(7)]
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    texts = [f"c{c}w{w}" for c in range(250) for w in range(6)]
    model = lt.Classifier("svm", vectors=tmp_path / "vectors.txt").fit(texts, np.repeat(np.arange(250), 6))
    assert model.score([f"c{c}w6" for c in range(250)], np.arange(250)) > 0.95


def test_test_rows_calibrate_a_sparse_model(many):
    model = lt.Classifier("svm").fit(*many[:2], test=many[2:])
    assert model.model_.about["held_out"]["method"] == "test rows"
    assert model.evaluate(*many[2:]).calibration_error < 0.06


def test_tuning_many_classes(many):
    result = lt.tune(many[0][:2000], many[1][:2000], grid={"method": ["svm"], "C": [1e-4, 1]})
    assert result.model.score(*many[2:]) > 0.35


def test_a_sample_of_ranks_gives_the_factors_of_all_classes():
    random = np.random.default_rng(0)
    scores = random.normal(size=(2, 1500, 600)).astype(np.float32)
    codes = np.array([random.choice(600, p=row) for row in softmax(2.0 * scores[0].astype(float) + scores[1])])
    truth = labels.Labels(list(map(str, range(600))), np.arange(1500), codes, np.ones(1500))
    sample = HeldScores(scores=scores, labels=truth, folds=codes % 10).sample()
    assert sample.scores.shape[2] < 50
    sampled = fit_blend(sample.scores, sample.labels.codes, stands_for=sample.stands_for)
    assert sampled == pytest.approx(fit_blend(scores, codes), rel=0.05)


def test_probabilities_keep_the_order_of_many_scores_and_their_ties():
    scores = np.random.default_rng(0).normal(size=(300, 400)).round(1).astype(np.float32)
    scores[0] = -1
    probabilities = CrowdCalibration()(scores)
    assert np.array_equal(stats.rankdata(probabilities, axis=1), stats.rankdata(scores, axis=1))
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_a_sparse_model_is_served(sparse, many, tmp_path):
    sparse.save(tmp_path / "many.lxt")
    text = many[2][0]
    with TestClient(create_app([tmp_path / "many.lxt"]), base_url="http://localhost") as client:
        for call in ("classify", "classify/explain"):
            answer = client.post(f"/api/models/many/{call}", json={"text": text}).json()
            assert answer["prediction"] == sparse.predict([text])[0]
