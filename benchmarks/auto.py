"""The default classifier against a tuned SVM: accuracy, time, honesty, calibration, size and several labels."""

from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import lextally as lt
from benchmarks import peers
from benchmarks.classifier import file_size
from benchmarks.harness import Table, megabytes, ratio, seconds, timed

_SETS = (*peers.SETS, "edos", "reviews_id", "social_th")


def _calibration_error(model, test, truth) -> float:
    probabilities = model.predict_proba(test)
    confidence, right = probabilities.max(axis=1), model.classes_[probabilities.argmax(axis=1)] == np.array(truth)
    return np.abs(np.bincount(np.minimum(confidence * 15, 14).astype(int), confidence - right)).sum() / len(test)


def _one_set(data: Path, name: str):
    texts, labels, test, truth = peers.split(data, name)
    ours, model = timed(lambda: lt.Classifier().fit(texts, labels), 3)
    theirs, tuned = timed(lambda: peers.tuned_svm(name == "news_zh").fit(texts, labels), 1)
    plain = peers.plain_svm(name == "news_zh").fit(texts, labels)
    figures = [model.score(test, truth), tuned.score(test, truth), plain.score(test, truth), ours, theirs]
    fixed = [lt.Classifier(method).fit(texts, labels) for method in ("svm", "logistic", "nbsvm", "nb")]
    errors = [f"{_calibration_error(each, test, truth):.3f}" for each in (model, *fixed)]
    trust = [name, f"{len(test):,}", f"{model.held_out_.accuracy:.2%}", f"{figures[0]:.2%}", *errors]
    if name not in ("jobs", "banking77", "newsgroups"):
        return figures, trust, None
    small = lt.Classifier(max_size="2MB").fit(texts, labels)
    sizes = [megabytes(file_size(model)), f"{figures[0]:.2%}", megabytes(file_size(small))]
    return figures, trust, [name, *sizes, f"{small.score(test, truth):.2%}"]


def _several_labels(data: Path) -> Table:
    texts, labels, test, truth = peers.split(data, "emotions")
    binary = MultiLabelBinarizer()
    targets, wanted = binary.fit_transform(y.split("|") for y in labels), binary.transform(y.split("|") for y in truth)
    ours, model = timed(lambda: lt.Classifier(label_separator="|").fit(texts, labels), 1)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    peer = OneVsRestClassifier(LinearSVC(C=0.1, class_weight="balanced"))
    theirs = timed(lambda: peer.fit(vectorizer.fit_transform(texts), targets), 1)[0]
    found = {
        "lextally auto": (binary.transform(model.predict(test)), ours),
        "balanced LinearSVC(C=0.1) for each label": (peer.predict(vectorizer.transform(test)), theirs),
    }
    rows = [
        [name, *(f"{f1_score(wanted, said, average=kind):.3f}" for kind in ("macro", "micro")), seconds(time)]
        for name, (said, time) in found.items()
    ]
    return Table("Several labels to a row", "On emotions.", ["model", "macro-F1", "micro-F1", "fit"], rows)


def run(data: Path) -> list[Table]:
    lt.Classifier().fit(*peers.split(data, "exams")[:2])  # Loads the kernels.
    figures, trust, sizes = zip(*(_one_set(data, name) for name in _SETS), strict=True)
    overall = [*np.mean(figures, axis=0)[:3], *np.sum(figures, axis=0)[3:]]
    rows = [
        [name, *(f"{accuracy:.2%}" for accuracy in accuracies), seconds(ours), seconds(theirs), ratio(theirs, ours)]
        for name, (*accuracies, ours, theirs) in zip([*_SETS, "mean, or sum"], [*figures, overall], strict=True)
    ]
    return [
        Table(
            "The default classifier",
            "Test accuracy, and the time from texts to a fitted model. lextally has one set of defaults for all data.",
            ["data", "lextally", "tuned SVM", "plain SVM", "lextally fit", "tuned SVM fit", "faster"],
            rows,
        ),
        Table(
            "How far the score and the probabilities hold",
            "The accuracy that training prints against the test file's, then each method's expected calibration error "
            "on the test file (top label, 15 equal-width bins). newsgroups is split by date, and the test file of "
            "reviews_id has other class shares, so both are harder than any random hold-out.",
            ["data", "test rows", "held-out", "test", "auto", "svm", "logistic", "nbsvm", "nb"],
            list(trust),
        ),
        Table(
            "Small files",
            "The default model, and the same with `--max-size 2MB`.",
            ["data", "file", "accuracy", "shrunk file", "shrunk accuracy"],
            list(filter(None, sizes)),
        ),
        _several_labels(data),
    ]
