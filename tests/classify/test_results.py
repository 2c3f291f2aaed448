"""Evaluations, explanations, comparisons and shrunk models."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import lextally as lt


def test_evaluation_equals_scikit_learns(topics):
    model, (texts, labels) = lt.Classifier("svm").fit(*topics(400, classes=5)), topics(700, classes=6, seed=1)
    result, said, probabilities = model.evaluate(texts, labels), model.predict(texts), model.predict_proba(texts)
    assert result.accuracy == pytest.approx(metrics.accuracy_score(labels, said))
    assert result.confusion == metrics.confusion_matrix(labels, said).tolist()
    oracle = np.array(metrics.precision_recall_fscore_support(labels, said, zero_division=0)).T
    assert np.array([[s.precision, s.recall, s.f1, s.rows] for s in result.per_class]) == pytest.approx(oracle)
    assert result.baseline == max(map(labels.count, set(labels))) / 700
    confidence, right = probabilities.max(axis=1), said == np.array(labels)
    gaps = np.bincount((confidence * 15).astype(int), confidence - right)
    assert result.calibration_error == pytest.approx(np.abs(gaps).sum() / 700, abs=1e-5)
    for point in result.coverage:
        answered = model.predict(texts, min_confidence=point.min_confidence).astype(bool)
        assert (point.coverage, point.accuracy) == pytest.approx((answered.mean(), right[answered].mean()))
    assert result.mistakes[0].row == np.where(right, 0, confidence).argmax()
    top = model.classes_[np.argsort(-probabilities)[:, :3]]
    assert result.top_3_accuracy == pytest.approx((top == np.array(labels)[:, None]).any(axis=1).mean())


def test_the_threshold_for_95_percent_is_the_lowest_that_buys_it(topics):
    model, (texts, labels) = lt.Classifier().fit(*topics(1500)), topics(2000, seed=1)
    threshold = model.evaluate(texts, labels).min_confidence_for_95.min_confidence

    def accuracy(least):
        return np.mean([a == b for a, b in zip(model.predict(texts, min_confidence=least), labels, strict=True) if a])

    assert accuracy(threshold - 0.01) < 0.95 <= accuracy(threshold)


def test_evaluation_of_several_labels_equals_scikit_learns(topics):
    texts, first = topics(900)
    labels = [[label, *["odd"] * (text[-1] in "13579")] for text, label in zip(texts, first, strict=True)]
    model = lt.Classifier("svm").fit(texts[:600], labels[:600])
    result, binary = model.evaluate(texts[600:], labels[600:]), MultiLabelBinarizer().fit(labels)
    true, said = binary.transform(labels[600:]), binary.transform(model.predict(texts[600:]))
    assert result.accuracy == pytest.approx(metrics.accuracy_score(true, said))
    assert result.macro_f1 == pytest.approx(metrics.f1_score(true, said, average="macro"))
    assert result.micro_f1 == pytest.approx(metrics.f1_score(true, said, average="micro"))


def test_rows_from_training_are_counted_or_estimated(topics, monkeypatch):
    (texts, labels), (new, new_labels) = topics(3000), topics(500, seed=1)
    test = texts[:2000] + new, labels[:2000] + new_labels
    exact = lt.Classifier("nb").fit(texts, labels).evaluate(*test)
    assert (exact.rows_in_training, exact.rows_in_training_estimated) == (2000, False)
    monkeypatch.setattr("lextally.classify.model.fingerprints.MOST_FINGERPRINTS", 1000)
    estimate = lt.Classifier("nb").fit(texts, labels).evaluate(*test)
    assert estimate.rows_in_training == pytest.approx(2000, rel=0.1)
    assert estimate.rows_in_training_estimated
    assert exact.warnings[0].startswith("2,000 of these rows were in the training data")


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "nb"}, {"method": "nbsvm", "ngram_range": (2, 3)}, {"cleaning": "stems,urls", "length": True}],
)
def test_an_explanations_parts_add_up_and_spell_the_text(options, tickets, new_tickets):
    model = lt.Classifier(**options).fit(tickets["text"], tickets["label"])
    for text in [*new_tickets["text"][:20], "I’m CHARGED charged, see http://example.com/a  twice!", ""]:
        result = model.explain(text)
        assert result.bias + sum(word.weight for word in result.words) == pytest.approx(result.score, abs=1e-3)
        assert "".join(piece for piece, _ in result.pieces) == text
        assert result.prediction == model.predict([text])[0]


def test_turkish_capitals_and_joined_emoji_are_marked_whole():
    heart = "\u2764\ufe0f\u200d\U0001f525"
    texts = [f"{words} {number}" for number in range(10) for words in (f"ışık {heart} 🇹🇷", "gece geldi")]
    model = lt.Classifier(cleaning=lt.Cleaning(language="tr")).fit(texts, ["a", "b"] * 10)
    pieces = model.explain(f"IŞIK {heart} 🇹🇷").pieces
    assert [piece for piece, weight in pieces if weight] == ["IŞIK", heart, "🇹🇷"]


def test_characters_are_credited_to_their_words(ticket_model):
    result = ticket_model.explain("passwrod")
    assert (result.prediction, result.words[0].word) == ("account", "passwrod")
    assert ticket_model.explain("passwrod", "billing").words[0].weight < 0


def test_strongest_words_are_the_classes_own(topics):
    for words in lt.Classifier("svm").fit(*topics(2000)).strongest_words(5).classes:
        owners = [(int(word.word[1:]) - 3000) // 40 for word in words.strongest_for + words.strongest_against]
        assert [owner == int(words.label[-1]) for owner in owners] == [True] * 5 + [False] * 5


def test_compare_counts_differences_and_tests_them(topics):
    texts, labels = topics(500, seed=1)
    models = {"many": lt.Classifier("nb").fit(*topics(2000)), "few": lt.Classifier("nb").fit(*topics(100))}
    many, few = (model.predict(texts) for model in models.values())
    result = lt.compare(models, texts, labels)
    assert [difference.row for difference in result.differences] == np.flatnonzero(many != few).tolist()
    wins, losses = ((many == labels) & (few != labels)).sum(), ((few == labels) & (many != labels)).sum()
    assert result.pairs[0].p_value == pytest.approx(binomtest(int(wins), int(wins + losses)).pvalue)
    unlabelled = lt.compare(list(models.values()), texts)
    assert (unlabelled.agreement, unlabelled.pairs[0].p_value) == (pytest.approx((many == few).mean()), None)


@pytest.mark.parametrize("method", ["auto", "nb", "svm"])
def test_max_size_is_kept_and_the_score_is_the_small_models(method, topics, tmp_path):
    train, test = topics(6000), topics(4000, seed=1)
    full, small = (lt.Classifier(method, max_size=size).fit(*train) for size in (None, "12KB"))
    small.save(tmp_path / "m.lxt")
    assert (tmp_path / "m.lxt").stat().st_size <= 12_000
    loaded = lt.load(tmp_path / "m.lxt")
    assert (loaded.predict_proba(test[0]) == small.predict_proba(test[0])).all()
    assert loaded.score(*test) > full.score(*test) - 0.02
    assert small.held_out_.accuracy == pytest.approx(loaded.score(*test), abs=0.035)
