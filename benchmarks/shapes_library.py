"""Every public method on a tiny input, a usual one and one ten times larger."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

from sklearn import feature_extraction, linear_model, metrics, naive_bayes, svm

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table, ratio
from benchmarks.shapes_sample import (
    ANSWERED,
    CANDIDATES,
    FORMATS,
    QUERY,
    SIZES,
    TEXT,
    TITLE,
    TYPED,
    Sample,
    header,
    quickly,
    row,
)

GRID = {"ngrams": ["1-2"], "svm": {"C": [0.1, 1]}}

Call = Callable[[Sample], Any]


def _read(suffix: str, sample: Sample) -> None:
    lt.read(sample.folder / f"labelled.{suffix}")


def _predict_file(suffix: str, sample: Sample) -> None:
    sample.classifier.predict_file(sample.folder / f"labelled.{suffix}", sample.folder / f"out.{suffix}")


# Each row's call, then scikit-learn's where it has one.
METHODS: dict[str, Sequence[Call]] = {
    **{f"read('.{suffix}')": [partial(_read, suffix)] for suffix in (*FORMATS, "txt")},
    "load": [lambda s: [lt.load(s.folder / f"{name}.lxt") for name in ("classifier", "grader", "keyboard")]],
    "Profile": [lambda s: lt.Profile(s.labelled, "text", "label")],
    "Profile(test=, topics=5)": [lambda s: lt.Profile(s.labelled[::2], test=s.labelled[1::2], topics=5)],
    "Profile.write_topics": [lambda s: s.profile.write_topics(s.folder / "topics.csv")],
    "Profile.write_clean": [lambda s: s.profile.write_clean(s.folder / "clean.csv")],
    "Profile.write_clean(corrections=)": [
        lambda s: s.profile.write_clean(s.folder / "clean.csv", corrections=s.folder / "reviewed.xlsx")
    ],
    "Profile.write_review": [lambda s: s.profile.write_review(s.folder / "review.xlsx")],
    "Report.save": [lambda s: lt.Report(s.profile).save(s.folder / "report.html")],
    "Labeller().next": [lambda s: lt.Labeller(s.texts).next(10)],
    "Labeller.next": [lambda s: s.labeller.next(10)],
    "Labeller.estimate": [lambda s: s.labeller.estimate()],
    "Labeller.review(order='suspect')": [lambda s: s.labeller.review(order="suspect")],
    "Labeller.model": [lambda s: s.labeller.model()],
    "Classifier.fit": [lambda s: lt.Classifier().fit(s.texts, s.labels)],
    "Classifier(macro_f1=True).fit": [lambda s: lt.Classifier(macro_f1=True).fit(s.texts, s.labels)],
    "Classifier(embedding=).fit": [lambda s: lt.Classifier(embedding="vector").fit(s.embedded, "label")],
    "Classifier('svm').fit": [
        lambda s: lt.Classifier("svm").fit(s.texts, s.labels),
        lambda s: peers.plain_svm().fit(s.texts, s.labels),
    ],
    "Classifier('svm').predict": [lambda s: s.svm.predict(s.texts), lambda s: s.peer.predict(s.texts)],
    "Classifier.predict": [lambda s: s.classifier.predict(s.texts)],
    "Classifier.predict_proba": [lambda s: s.classifier.predict_proba(s.texts)],
    "Classifier.predict_top": [lambda s: s.classifier.predict_top(s.texts)],
    "Classifier.familiarity": [lambda s: s.classifier.familiarity(s.texts)],
    **{f"Classifier.predict_file('.{suffix}')": [partial(_predict_file, suffix)] for suffix in FORMATS},
    "Classifier.evaluate": [lambda s: s.classifier.evaluate(s.texts, s.labels)],
    "Classifier.explain †": [lambda s: s.classifier.explain(TEXT)],
    "Classifier.explain(data=)": [lambda s: s.classifier.explain(TEXT, data=s.labelled)],
    "Classifier.export": [lambda s: s.classifier.export(s.folder / "out.onnx")],
    "Classifier.strongest_words": [lambda s: s.classifier.strongest_words()],
    "Classifier.save": [lambda s: s.classifier.save(s.folder / "out.lxt")],
    "tune": [lambda s: lt.tune(s.texts, s.labels, GRID)],
    "compare": [lambda s: lt.compare([s.classifier, s.svm], s.texts, s.labels)],
    "Vectorizer.fit_transform": [
        lambda s: lt.Vectorizer(weighting="tfidf").fit_transform(s.texts),
        lambda s: feature_extraction.text.TfidfVectorizer().fit_transform(s.texts),
    ],
    "Vectorizer.transform": [lambda s: s.vectorizer.transform(s.texts), lambda s: s.peer_vectorizer.transform(s.texts)],
    "Vectorizer.get_feature_names_out": [
        lambda s: s.vectorizer.get_feature_names_out(),
        lambda s: s.peer_vectorizer.get_feature_names_out(),
    ],
    "NaiveBayes.fit": [
        lambda s: lt.NaiveBayes().fit(s.matrix, s.labels),
        lambda s: naive_bayes.MultinomialNB().fit(s.matrix, s.labels),
    ],
    "NaiveBayes.predict": [lambda s: s.bayes.predict(s.matrix), lambda s: s.peer_bayes.predict(s.matrix)],
    "LinearSVM.fit": [
        lambda s: lt.LinearSVM().fit(s.matrix, s.labels),
        lambda s: svm.LinearSVC().fit(s.matrix, s.labels),
    ],
    "LinearSVM.predict": [lambda s: s.linear.predict(s.matrix), lambda s: s.peer_linear.predict(s.matrix)],
    "LogisticRegression.fit": [
        lambda s: lt.LogisticRegression().fit(s.matrix, s.labels),
        lambda s: linear_model.LogisticRegression().fit(s.matrix, s.labels),
    ],
    "RelevanceModel.fit": [lambda s: lt.RelevanceModel("query", "title").fit(s.rated, "grade")],
    "RelevanceModel.fit(catalog=)": [
        lambda s: lt.RelevanceModel("query", "title").fit(s.rated, "grade", catalog=s.rated.select("title"))
    ],
    "RelevanceModel.predict": [lambda s: s.grader.predict(s.rated)],
    "RelevanceModel.evaluate": [lambda s: s.grader.evaluate(s.rated)],
    "RelevanceModel.explain †": [lambda s: s.grader.explain(QUERY, TITLE)],
    "RelevanceModel.index": [lambda s: s.grader.index(s.rated.select("title"))],
    "RelevanceModel.index('.lxi')": [lambda s: s.grader.index(s.folder / "catalog.lxi")],
    "RelevanceModel.rank †": [lambda s: s.grader.rank(QUERY, s.catalog)],
    "RelevanceModel.rank_queries": [lambda s: s.grader.rank_queries(s.queries, s.catalog)],
    "RelevanceModel.rank(candidates=) †": [lambda s: s.grader.rank(QUERY, s.shop, candidates=CANDIDATES)],
    "RelevanceModel.judge": [lambda s: s.grader.judge(*s.engines, position="position")],
    "RelevanceModel.judge(qrels=)": [lambda s: s.grader.judge(*s.engines, position="position", qrels=s.rated)],
    "Judgement.to_rate": [lambda s: s.judgement.to_rate(50)],
    "RelevanceModel.save": [lambda s: s.grader.save(s.folder / "out.lxt")],
    "PairFeatures.fit_transform": [lambda s: lt.PairFeatures("query", "title").fit_transform(s.rated, "grade")],
    "PairFeatures.transform": [lambda s: s.pairs.transform(s.rated)],
    "quadratic_kappa": [
        lambda s: lt.quadratic_kappa(s.grades, s.grades[::-1]),
        lambda s: metrics.cohen_kappa_score(s.grades, s.grades[::-1], weights="quadratic"),
    ],
    "NextWordModel.fit": [lambda s: lt.NextWordModel().fit(s.lines)],
    "NextWordModel.suggest †": [lambda s: s.keyboard.suggest(TYPED)],
    "NextWordModel.explain †": [lambda s: s.keyboard.explain(TEXT)],
    "NextWordModel.forget †": [lambda s: copy(s.keyboard).forget("thanks")],
    "NextWordModel.learn": [lambda s: copy(s.keyboard).learn(s.texts)],
    "NextWordModel.evaluate": [lambda s: s.keyboard.evaluate(s.texts[::10])],
    "NextWordModel.score_samples": [lambda s: s.keyboard.score_samples(s.texts)],
    "NextWordModel.predict_file": [lambda s: s.keyboard.predict_file(s.folder / "lines.txt", s.folder / "out.csv")],
    "NextWordModel.export('.onnx')": [lambda s: s.keyboard.export(s.folder / "out.onnx")],
    "NextWordModel.export('.arpa')": [lambda s: s.keyboard.export(s.folder / "out.arpa")],
    "NextWordModel.save": [lambda s: s.keyboard.save(s.folder / "out.lxt")],
}


def _times(call: Call, samples: Sequence[Sample]) -> list[float]:
    call(samples[0])  # Loads the kernels, and shows which of a sample's parts this call needs.
    for sample in samples:
        for name in list(vars(samples[0])):
            getattr(sample, name)
    return [quickly(partial(call, sample)) for sample in samples]


def run(samples: Sequence[Sample]) -> Table:
    rows = []
    for name, (ours, *theirs) in METHODS.items():
        times = _times(ours, samples)
        versus = ", ".join(map(ratio, _times(theirs[0], samples), times)) if theirs else ""
        rows.append([*row(name, times), versus])
    method = (
        "The first rows of jobs, homedepot and hc, with models trained on as many. Growth is the last time over the "
        "one before, for ten times the rows. Calls marked † take one text, so only the model grows. Quick calls are "
        "the best of five. `score`, `decision_function` and `partial_fit` share the work of the rows shown. "
        f"`NextWordModel.evaluate` and `rank_queries` take a tenth of the rows, and a `Labeller` has {ANSWERED} "
        "answers. An embedding has 384 random numbers. The peers are scikit-learn's classes of like name, and the "
        "plain SVM."
    )
    return Table("The library", method, ["Call", *header(SIZES), "Faster than scikit-learn by"], rows)
