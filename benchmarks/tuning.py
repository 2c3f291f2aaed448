"""Grid search against GridSearchCV over a Pipeline: the same 264 settings, folds and tokens."""

import tomllib
import warnings
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

import lextally as lt
from benchmarks.harness import Table, labelled, ratio, seconds, timed

GRID = tomllib.loads((Path(__file__).parents[1] / "examples" / "exam_grid.toml").read_text())
LEARNERS = {"logistic": LogisticRegression, "svm": LinearSVC, "nb": MultinomialNB}


def ours(texts, labels, grid):
    return lt.tune(texts, labels, grid, cleaning=lt.Cleaning(tokens="sklearn"), threads=2)


def peer(texts, labels, folds, settings):
    """The mean accuracy of each of these settings, in order."""

    def parameters(setting):
        strength = {name: setting[name] for name in ("C", "alpha") if name in setting}
        return {
            "count__stop_words": [None if setting["stop_words"] == "none" else setting["stop_words"]],
            "count__max_df": [setting["max_df"]],
            "weigh": [TfidfTransformer(sublinear_tf=True) if setting["weighting"] == "tfidf" else "passthrough"],
            "learn": [LEARNERS[setting["method"]](**strength)],
        }

    steps = [("count", CountVectorizer(ngram_range=(1, 2))), ("weigh", "passthrough"), ("learn", LinearSVC())]
    search = GridSearchCV(Pipeline(steps), list(map(parameters, settings)), cv=PredefinedSplit(folds), n_jobs=2)
    with warnings.catch_warnings(action="ignore"):
        return search.fit(texts, labels).cv_results_["mean_test_score"]


def run(data: Path, grid=GRID) -> list[Table]:
    texts, labels = labelled(data / "classify/exams/train.csv.gz")
    ours(texts[:100], labels[:100], grid)  # Loads the kernels.
    our_time, result = timed(lambda: ours(texts, labels, grid), repeats=1)
    settings = [trial.setting for trial in result.trials]
    peer_time, means = timed(lambda: peer(texts, labels, result.folds, settings), repeats=1)
    gaps = 100 * np.abs(means - [trial.mean for trial in result.trials])
    larger = labelled(data / "classify/jobs/train.csv.gz")
    jobs_time, jobs = timed(lambda: ours(*larger, grid), repeats=1)

    def scores(result):
        return f"{result.best.mean:.2%}", f"{result.accuracy:.2%} ({result.held_out['rows']:,} rows)"

    speed = Table(
        "Grid search",
        f"The {len(settings)} settings of `examples/exam_grid.toml` on five folds, with a refit of the best; one run "
        "each. The peer is `GridSearchCV(n_jobs=2)` over a Pipeline, on the same folds and tokens. lextally has two "
        "threads, and its time also covers the nested validation behind its held-out accuracy, and plain training "
        "beside the grid. That accuracy is the winner's, which may be plain training.",
        ["data", "rows", "lextally", "GridSearchCV", "speed-up", "best mean accuracy", "held-out accuracy"],
        [
            [
                "exams",
                f"{len(texts):,}",
                seconds(our_time),
                seconds(peer_time),
                ratio(peer_time, our_time),
                *scores(result),
            ],
            ["jobs", f"{jobs.rows:,}", seconds(jobs_time), "not run", "", *scores(jobs)],
        ],
    )
    methods = np.array([setting["method"] for setting in settings])
    by_method = {method: gaps[methods == method] for method in LEARNERS}
    agreement = Table(
        "Grid search: agreement with GridSearchCV",
        "The difference between the two mean accuracies of each setting on exams, in points. Each library stops its "
        "solvers at its own default tolerance.",
        ["learner", "settings", "mean difference", "largest difference"],
        [[method, len(gap), f"{gap.mean():.2f}", f"{gap.max():.2f}"] for method, gap in by_method.items()],
    )
    return [speed, agreement]
