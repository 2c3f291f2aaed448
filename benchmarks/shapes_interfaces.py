"""Every public method, command and HTTP endpoint on a tiny input, a usual one and one ten times larger."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import httpx
import polars as pl
from sklearn import feature_extraction, linear_model, metrics, naive_bayes, svm

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table, command, ratio, seconds, timed

SIZES = 100, 1000, 10_000
TEXT, TYPED, QUERY, TITLE = "Five years of experience in sales", "thanks for the ", "angle bracket", "Steel angle"
GRID = {"ngrams": ["1-2"], "svm": {"C": [0.1, 1]}}


def products(data: Path) -> pl.DataFrame:
    names = {"search_term": "query", "product_title": "title", "relevance": "grade"}
    return lt.read(data / "relevance/homedepot/train.csv.gz").select(*names).rename(names)


class Sample:
    """The first rows of each job's data, in memory and in files, and models trained on them."""

    def __init__(self, frames: Sequence[pl.DataFrame], rows: int, folder: Path) -> None:
        self.folder, (self.labelled, self.rated, written) = folder, (frame.head(rows) for frame in frames)
        self.texts, self.labels, self.lines = (c.to_list() for c in (*self.labelled["text", "label"], written["text"]))
        self.grades = self.rated["grade"].cast(float).round().cast(int).to_list()
        self.results = self.rated.with_columns(position=pl.int_range(1, pl.len() + 1).over("query"))
        self.classifier, self.svm = (lt.Classifier(method).fit(self.texts, self.labels) for method in ("auto", "svm"))
        self.grader = lt.RelevanceModel("query", "title").fit(self.rated, "grade")
        self.keyboard = lt.NextWordModel().fit(self.lines)
        folder.mkdir()
        for name in ("labelled", "rated", "results"):
            getattr(self, name).write_csv(folder / f"{name}.csv")
        (folder / "lines.txt").write_text("\n".join(self.lines))
        for name in ("classifier", "svm", "grader", "keyboard"):
            getattr(self, name).save(folder / f"{name}.lxt")

    # What only some rows need is made by their first, untimed call.
    peer = cached_property(lambda s: peers.plain_svm().fit(s.texts, s.labels))
    vectorizer = cached_property(lambda s: lt.Vectorizer(weighting="tfidf").fit(s.texts))
    peer_vectorizer = cached_property(lambda s: feature_extraction.text.TfidfVectorizer().fit(s.texts))
    matrix = cached_property(lambda s: s.vectorizer.transform(s.texts))
    bayes = cached_property(lambda s: lt.NaiveBayes().fit(s.matrix, s.labels))
    peer_bayes = cached_property(lambda s: naive_bayes.MultinomialNB().fit(s.matrix, s.labels))
    linear = cached_property(lambda s: lt.LinearSVM().fit(s.matrix, s.labels))
    peer_linear = cached_property(lambda s: svm.LinearSVC().fit(s.matrix, s.labels))
    pairs = cached_property(lambda s: lt.PairFeatures("query", "title").fit(s.rated, "grade"))
    catalog = cached_property(lambda s: s.grader.index(s.rated))
    profile = cached_property(lambda s: lt.Profile(s.labelled, "text", "label"))


Call = Callable[[Sample], Any]

# Each row's call, then scikit-learn's where it has one.
METHODS: dict[str, Sequence[Call]] = {
    "read": [lambda s: lt.read(s.folder / "labelled.csv")],
    "load": [lambda s: [lt.load(s.folder / f"{name}.lxt") for name in ("classifier", "grader", "keyboard")]],
    "Profile": [lambda s: lt.Profile(s.labelled, "text", "label")],
    "Profile.write_clean": [lambda s: s.profile.write_clean(s.folder / "clean.csv")],
    "Profile.write_review": [lambda s: s.profile.write_review(s.folder / "review.xlsx")],
    "Report.save": [lambda s: lt.Report(s.profile).save(s.folder / "report.html")],
    "Classifier.fit": [lambda s: lt.Classifier().fit(s.texts, s.labels)],
    "Classifier('svm').fit": [
        lambda s: lt.Classifier("svm").fit(s.texts, s.labels),
        lambda s: peers.plain_svm().fit(s.texts, s.labels),
    ],
    "Classifier('svm').predict": [lambda s: s.svm.predict(s.texts), lambda s: s.peer.predict(s.texts)],
    "Classifier.predict": [lambda s: s.classifier.predict(s.texts)],
    "Classifier.predict_proba": [lambda s: s.classifier.predict_proba(s.texts)],
    "Classifier.predict_top": [lambda s: s.classifier.predict_top(s.texts)],
    "Classifier.predict_file": [lambda s: s.classifier.predict_file(s.folder / "labelled.csv", s.folder / "out.csv")],
    "Classifier.evaluate": [lambda s: s.classifier.evaluate(s.texts, s.labels)],
    "Classifier.explain †": [lambda s: s.classifier.explain(TEXT)],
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
    "RelevanceModel.predict": [lambda s: s.grader.predict(s.rated)],
    "RelevanceModel.evaluate": [lambda s: s.grader.evaluate(s.rated)],
    "RelevanceModel.explain †": [lambda s: s.grader.explain(QUERY, TITLE)],
    "RelevanceModel.index": [lambda s: s.grader.index(s.rated)],
    "RelevanceModel.rank †": [lambda s: s.grader.rank(QUERY, s.catalog)],
    "RelevanceModel.rank_queries †": [lambda s: s.grader.rank_queries([QUERY] * 20, s.catalog)],
    "RelevanceModel.judge": [lambda s: s.grader.judge(s.results, position="position")],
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
    "NextWordModel.export": [lambda s: s.keyboard.export(s.folder / "out.arpa")],
    "NextWordModel.save": [lambda s: s.keyboard.save(s.folder / "out.lxt")],
}

COMMANDS = {
    "explore": "labelled.csv --report out.html",
    "train classifier": "labelled.csv -o out.lxt",
    "train relevance": "rated.csv --query query --text title --grade grade -o out.lxt",
    "train nextword": "lines.txt -o out.lxt",
    "tune": "labelled.csv --method svm",
    "evaluate": "classifier.lxt labelled.csv",
    "predict": "classifier.lxt labelled.csv -o out.csv",
    "compare": "classifier.lxt svm.lxt labelled.csv",
    "explain †": f"classifier.lxt '{TEXT}'",
    "info": "classifier.lxt",
    "rank": f"grader.lxt rated.csv '{QUERY}'",
    "index": "grader.lxt rated.csv -o out.lxi",
    "judge": "grader.lxt results.csv --position position",
    "suggest †": f"keyboard.lxt '{TYPED}'",
    "adapt": "keyboard.lxt lines.txt -o out.lxt",
    "export": "keyboard.lxt -o out.arpa",
}

# Each endpoint's model, and its body: JSON, or a file's bytes.
ENDPOINTS: dict[str, tuple[str, Call]] = {
    "classify †": ("classifier", lambda s: {"text": TEXT}),
    "classify/explain †": ("classifier", lambda s: {"text": TEXT}),
    "classify/batch": ("classifier", lambda s: {"texts": s.texts}),
    "predict": ("classifier", lambda s: (s.folder / "labelled.csv").read_bytes()),
    "grade †": ("grader", lambda s: {"query": QUERY, "text": TITLE}),
    "grade/explain †": ("grader", lambda s: {"query": QUERY, "text": TITLE}),
    "grade/batch": ("grader", lambda s: {"pairs": s.rated.select("query", text="title").to_dicts()}),
    "rank †": ("grader", lambda s: {"query": QUERY}),
    "suggest †": ("keyboard", lambda s: {"text": TYPED}),
    "suggest/batch": ("keyboard", lambda s: {"texts": s.texts[::2]}),
}


def quickly(call: Callable[[], Any]) -> float:
    """The best of a few calls, or the one call of something slow."""
    return timed(call, 5, 0.15)[0]


def row(name: str, times: Sequence[float], peer: Sequence[float] = ()) -> list[str]:
    """A call's times, its growth over the last step, and how many times faster than its peer it is at each size."""
    title, dagger, _ = name.partition(" †")
    versus = [", ".join(map(ratio, peer, times))] if peer else []
    return [f"`{title}`{dagger}", *map(seconds, times), ratio(times[-1], times[-2]), *versus]


def _method(call: Call, samples: Sequence[Sample]) -> list[float]:
    call(samples[0])  # Loads the kernels.
    made = set(vars(samples[0]))
    for sample in samples:
        for name in made:
            getattr(sample, name)
    return [quickly(partial(call, sample)) for sample in samples]


def methods(samples: Sequence[Sample]) -> list[list[str]]:
    rows = [row(name, *(_method(call, samples) for call in calls)) for name, calls in METHODS.items()]
    return [[*cells, ""][:6] for cells in rows]


def commands(samples: Sequence[Sample]) -> list[list[str]]:
    rows = []
    for name, rest in COMMANDS.items():
        words = sys.executable, "-m", "lextally", *shlex.split(f"{name.removesuffix(' †')} {rest}")
        rows.append(row(name, [command(*words, cwd=sample.folder)[0] for sample in samples]))
    return rows


def _served(sample: Sample) -> list[float]:
    """The time until the port opens, then that of each endpoint."""
    words = "-m lextally serve classifier.lxt grader.lxt keyboard.lxt --catalog rated.csv --port 0"
    with ExitStack() as stack:
        start = time.perf_counter()
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        server = stack.enter_context(subprocess.Popen([sys.executable, *words.split()], cwd=sample.folder, **pipes))
        stack.callback(server.kill)
        url = next(word for word in server.stdout.readline().split() if word.startswith("http://"))
        times = [time.perf_counter() - start]
        client = stack.enter_context(httpx.Client(base_url=f"{url}api/models", timeout=120, trust_env=False))
        for name, (model, make) in ENDPOINTS.items():
            body = body if isinstance(body := make(sample), bytes) else json.dumps(body)
            post = partial(client.post, f"{model}/{name.removesuffix(' †')}", content=body)
            times.append(quickly(lambda post=post: post().raise_for_status()))
        return [*times, quickly(lambda: client.get("classifier").raise_for_status())]


def endpoints(samples: Sequence[Sample]) -> list[list[str]]:
    names = "lextally serve", *ENDPOINTS, "GET /api/models/NAME"
    return list(map(row, names, zip(*map(_served, samples), strict=True)))


def samples_in(data: Path, folder: Path) -> list[Sample]:
    frames = lt.read(data / "classify/jobs/train.csv.gz"), products(data), lt.read(data / "text/hc/train.txt.gz")
    return [Sample(frames, rows, folder / str(rows)) for rows in SIZES]


def run(data: Path) -> list[Table]:
    header = [*(f"{rows:,} rows" for rows in SIZES), "Growth"]
    library = (
        "The first rows of jobs, homedepot and hc, with models trained on as many. Growth is the last time over the "
        "one before, for ten times the rows. Calls marked † take one text, so only the model grows. Quick calls are "
        "the best of five. `score`, `decision_function` and `partial_fit` share the work of the rows shown. "
        "`NextWordModel.evaluate` takes a tenth of the rows. The "
        "peers are scikit-learn's classes of like name, and the plain SVM."
    )
    web = "One client on loopback. `serve` is the time until the port opens. `suggest/batch` takes half the rows."
    with tempfile.TemporaryDirectory() as folder:
        samples = samples_in(data, Path(folder))
        return [
            Table("The library", library, ["Call", *header, "Faster than scikit-learn by"], methods(samples)),
            Table("The commands", "One run of the whole process.", ["Command", *header], commands(samples)),
            Table("The HTTP API", web, ["Call", *header], endpoints(samples)),
        ]
