import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import lextally as lt

METHODS = ["auto", "nb", "svm", "logistic", "nbsvm"]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_saves_and_pickles(method, tickets, new_tickets, tmp_path):
    model = lt.Classifier(method).fit(tickets["text"], tickets["label"])
    assert model.score(new_tickets["text"], new_tickets["label"]) > 0.8
    probabilities = model.predict_proba(new_tickets["text"])
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(new_tickets["text"])).all()
    model.save(tmp_path / "m.lxt")
    for copy in (lt.load(tmp_path / "m.lxt"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict_proba(new_tickets["text"]) == probabilities).all()


@pytest.mark.parametrize("rows", [500, 3000])
def test_nb_ends_as_scikit_learns_whatever_was_held_out(rows, topics):
    (texts, labels), new = topics(rows), topics(300, seed=1)[0]
    oracle = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, labels)
    model = lt.Classifier("nb", alpha=1).fit(texts, labels).model_
    assert np.abs(model.coefficients[:-1].T - oracle[1].feature_log_prob_).max() < 1e-5
    assert (lt.Classifier.from_model(model).predict(new) == oracle.predict(new)).mean() > 0.995


@pytest.mark.parametrize("method", METHODS)
def test_threads_leave_no_trace_in_the_file(method, topics, tmp_path):
    texts, labels = topics(2500, classes=20)
    for threads in (1, 2):
        lt.Classifier(method, threads=threads).fit(texts, labels).save(tmp_path / f"{threads}.lxt")
    assert (tmp_path / "1.lxt").read_bytes() == (tmp_path / "2.lxt").read_bytes()


def test_a_row_gets_the_same_answer_alone_and_in_a_batch(ticket_model, new_tickets):
    together = ticket_model.predict_proba(new_tickets["text"])
    assert (together == np.vstack([ticket_model.predict_proba([text]) for text in new_tickets["text"]])).all()


@pytest.mark.parametrize(
    "container", [tuple, np.array, pd.Series, pl.Series, pa.array, lambda x: pa.chunked_array([x])]
)
def test_any_container_gives_the_same_model(container, tickets, ticket_model):
    texts, labels = container(tickets["text"].to_list()), container(tickets["label"].to_list())
    assert (lt.Classifier().fit(texts, labels).predict_proba(texts) == ticket_model.predict_proba(texts)).all()


@pytest.mark.parametrize("names", [[2, 10], [False, True], [0.5, 2.0], ["001", "1"], ["NA", "null"]])
def test_labels_keep_their_type_and_order(names, topics, tmp_path):
    texts, labels = topics(200, classes=2, signal=0.9)
    y = [names[label == "class 1"] for label in labels]
    lt.Classifier("svm").fit(texts, y).save(tmp_path / "m.lxt")
    model = lt.load(tmp_path / "m.lxt")
    assert model.classes_.tolist() == names
    assert list(map(repr, model.predict(texts).tolist())) == list(map(repr, y))
    assert model.score(texts, np.array(y)) == 1


def test_it_works_inside_scikit_learn(tickets):
    search = GridSearchCV(lt.Classifier("svm"), {"C": [1e-4, 1]}, cv=2, scoring="neg_log_loss", error_score="raise")
    assert search.fit(tickets["text"].to_list(), tickets["label"].to_list()).best_params_ == {"C": 1}
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(["hello"])


def test_an_unknown_text_gets_the_priors_and_a_flag(ticket_model, tickets):
    shares = tickets["label"].value_counts(normalize=True).sort("label")["proportion"].to_list()
    assert ticket_model.predict_proba(["", "語語語"]) == pytest.approx(np.array([shares, shares]), abs=0.01)
    assert ticket_model.predict(["語語語"])[0] == ticket_model.classes_[np.argmax(shares)]
    assert ticket_model.explain("語語語").no_known_words
    assert not ticket_model.explain("refund").no_known_words


def test_min_confidence_abstains_and_top_labels_are_ranked(ticket_model, new_tickets):
    texts = new_tickets["text"]
    confidence = ticket_model.predict_proba(texts).max(axis=1)
    assert [label is None for label in ticket_model.predict(texts, min_confidence=0.9)] == (confidence < 0.9).tolist()
    top = ticket_model.predict_top(texts, 2)
    assert [row[0] for row in top] == list(zip(ticket_model.predict(texts), confidence, strict=True))


def test_fields_are_separate_and_categories_count():
    random = np.random.default_rng(0)
    side, channel = random.integers(2, size=(2, 400))
    frame = pd.DataFrame(
        {
            "title": [f"{'red' if on else 'blue'} n{n}" for n, on in enumerate(side)],
            "body": [f"{'blue' if on else 'red'} m{n}" for n, on in enumerate(side)],
            "channel": np.where(channel, "web form", ""),
            "kind": side * 2 + channel,
        }
    )
    model = lt.Classifier(text=["title", "body"], category="channel").fit(frame, "kind")
    assert model.held_out_.accuracy == 1
    assert model.explain({"title": "red", "body": "blue", "channel": "web form"}).prediction == "3"


def test_length_can_be_a_feature():
    texts = [" ".join([f"w{n}"] * (2 if n % 2 else 20)) for n in range(200)]
    labels = [n % 2 for n in range(200)]
    assert lt.Classifier("svm", length=True).fit(texts, labels).held_out_.accuracy == 1
    assert lt.Classifier("svm").fit(texts, labels).held_out_.accuracy < 0.7


@pytest.mark.parametrize("method", METHODS)
def test_weights_settle_a_conflict(method):
    texts, labels = ["the same words"] * 3 + ["apple", "pear"], ["a", "a", "b", "a", "b"]
    assert lt.Classifier(method).fit(texts, labels).predict(texts[:1])[0] == "a"
    assert lt.Classifier(method).fit(texts, labels, [1, 1, 9, 1, 1]).predict(texts[:1])[0] == "b"
    assert lt.Classifier(method, class_weight={"b": 9}).fit(texts, labels).predict(texts[:1])[0] == "b"


@pytest.mark.parametrize("method", METHODS)
def test_two_rows_are_enough_to_learn_them(method):
    model = lt.Classifier(method).fit(["good film", "bad play"], ["yes", "no"])
    assert model.predict(["good", "bad"]).tolist() == ["yes", "no"]
    assert model.predict_proba(["good", "bad"]).argmax(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize("method", METHODS)
def test_several_labels_to_a_row(method, tmp_path):
    random = np.random.default_rng(0)
    labels = [[name for name in "abc" if random.random() < 0.3] for _ in range(600)]
    texts = [" ".join([*(f"{name}{name}x" for name in row), f"w{random.integers(300)}"]) for row in labels]
    lt.Classifier(method).fit(texts, labels).save(tmp_path / "m.lxt")
    model = lt.load(tmp_path / "m.lxt")
    assert model.predict(["aax ccx", "bbx"]).tolist() == [["a", "c"], ["b"]]
    assert model.evaluate(texts, labels).macro_f1 > 0.95


def test_alpha_zero_gives_no_nan(tickets, new_tickets):
    for method in ("nb", "nbsvm", "auto"):
        model = lt.Classifier(method, alpha=0).fit(tickets["text"], tickets["label"])
        assert np.isfinite(model.predict_proba(new_tickets["text"])).all()
        assert model.score(new_tickets["text"], new_tickets["label"]) > 0.6


def test_auto_keeps_what_the_user_sets(tickets):
    model = lt.Classifier(C=2, ngram_range=(1, 1), max_features=50).fit(tickets["text"], tickets["label"]).model_
    assert all("C=2" in name for name in model.about["members"] if "C=" in name)
    assert [block.features.width for block in model.blocks] == [50, 50]
    assert not any(" " in name for name in model.blocks[0].features.names())


@pytest.mark.parametrize(
    ("options", "texts", "labels", "message"),
    [
        ({}, ["a", "b"], ["x", "x"], "only the class 'x'"),
        ({}, ["", " "], ["x", "y"], "No row has both"),
        ({}, ["a", "b"], ["x"], "2 texts and 1 labels"),
        ({}, ["a b"] * 100, list(range(100)), "like an id"),
        ({}, ["a b"] * 20_000, list(range(20_000)), "limit is 10,000"),
        ({"min_df": 5}, ["a", "b", "c"], ["x", "y", "x"], "min_df=5"),
        ({"method": "svm", "cleaning": "stop-words"}, ["the", "of"], ["x", "y"], "stop words"),
        ({"method": "forest"}, ["a", "b"], ["x", "y"], "Choose from"),
        ({"C": -1}, ["a", "b"], ["x", "y"], "C must be"),
        ({"class_weight": {"z": 1}}, ["a", "b"], ["x", "y"], "class_weight has 'z'"),
        ({"max_size": 100}, ["a", "b"], ["x", "y"], "Raise max_size"),
        ({"group": "user"}, ["a", "b"], ["x", "y"], "pass a table"),
    ],
)
def test_bad_input_names_its_cause(options, texts, labels, message):
    with pytest.raises(lt.InputError, match=message):
        lt.Classifier(**options).fit(texts, labels)


def test_word_vectors_reach_words_that_training_never_saw(tmp_path):
    random = np.random.default_rng(0)
    lines = [
        f"{word} {' '.join(map(str, random.normal(size=4) * 0.2 + n % 2 * 2 - 1))}" for n, word in enumerate(WORDS)
    ]
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    labels = [n % 2 for n in range(len(WORDS))]
    lt.Classifier(vectors=tmp_path / "vectors.txt").fit(WORDS[:200], labels[:200]).save(tmp_path / "m.lxt")
    model = lt.load(tmp_path / "m.lxt")
    assert model.score(WORDS[200:], labels[200:]) == 1
    assert model.explain(WORDS[-1]).words[0].word == "(meaning)"


WORDS = ["".join(letters) for letters in np.random.default_rng(1).choice(list("abcdefghijklmnop"), (260, 7))]
