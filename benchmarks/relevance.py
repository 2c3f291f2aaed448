"""Agreement of the relevance grader with raters, under the protocols of the data sets."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import lextally as lt
from benchmarks.harness import Table
from benchmarks.memo import ENCODER, Memo

SEEDS = range(3)
FIELDS, GRADE = ["product_title", "product_description"], "median_relevance"


@cache
def read(data: Path, name: str) -> pl.DataFrame:
    return pl.read_csv(data / "relevance" / f"{name}.csv.gz", infer_schema=False).fill_null("")


def splits(frame: pl.DataFrame, protocol: str, seed: int) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    queries = frame["query"].to_numpy()
    if protocol == "unseen":
        folds = GroupKFold(5, shuffle=True, random_state=seed).split(queries, groups=queries)
    else:
        folds = StratifiedKFold(3 if protocol == "third" else 5, shuffle=True, random_state=seed).split(
            queries, queries
        )
    for most, rest in folds:
        yield (frame[rest], frame[most]) if protocol == "third" else (frame[most], frame[rest])


class Peer:
    """The usual tutorial: TF-IDF of query and title, SVD to 300 dimensions, and an RBF support-vector classifier."""

    def fit(self, frame: pl.DataFrame, grade: str) -> "Peer":
        words = TfidfVectorizer(min_df=3, sublinear_tf=True, stop_words="english", token_pattern=r"\w+")
        self.pipeline = make_pipeline(words, TruncatedSVD(300, random_state=0), StandardScaler(), SVC(C=10))
        self.pipeline.fit(self._texts(frame), frame[grade].cast(int))
        return self

    def predict(self, frame: pl.DataFrame) -> np.ndarray:
        return self.pipeline.predict(self._texts(frame))

    @staticmethod
    def _texts(frame: pl.DataFrame) -> list[str]:
        return (frame["query"] + " " + frame["product_title"]).to_list()


def kappa(test: pl.DataFrame, predicted: np.ndarray) -> float:
    return cohen_kappa_score(test[GRADE].cast(int), predicted, labels=[1, 2, 3, 4], weights="quadratic")


def _summary(scores: list[float], digits: int) -> str:
    return f"{np.mean(scores):.{digits}f} ± {np.ptp(scores) / 2:.{digits}f}"


def _crowdflower(frame: pl.DataFrame, protocol: str, **options) -> str:
    def score(seed: int) -> float:
        model = lt.RelevanceModel("query", FIELDS, seed=seed, **options)
        folds = splits(frame, protocol, seed)
        return np.mean([kappa(test, model.fit(train, GRADE).predict(test.drop(GRADE))) for train, test in folds])

    return _summary(list(map(score, SEEDS)), 3)


def _test_file(data: Path, name: str, query: str, text: str, grade: str, **options) -> str:
    train, test = read(data, f"{name}/train"), read(data, f"{name}/test")
    true, scores = test[grade].cast(float).to_numpy(), []
    for seed in SEEDS:
        predicted = lt.RelevanceModel(query, text, seed=seed, **options).fit(train, grade).predict(test.drop(grade))
        scores.append(np.corrcoef(true, predicted)[0, 1] if name == "stsb" else np.mean((true - predicted) ** 2) ** 0.5)
    return _summary(scores, 4)


def run(data: Path) -> list[Table]:
    def contenders(name: str) -> list[dict]:
        return [{"method": "baseline"}, {}, {"encoder": Memo(name)}]

    frame, rows = read(data, "crowdflower"), []
    ours = contenders("crowdflower")
    for protocol in ("third", "five-fold", "unseen"):
        rows.append([f"crowdflower, {protocol}", "kappa", *(_crowdflower(frame, protocol, **o) for o in ours)])
    for name, measure, columns in (
        ("homedepot", "RMSE", ("search_term", "product_title", "relevance")),
        ("stsb", "Pearson", ("a", "b", "score")),
    ):
        rows.append([name, measure, *(_test_file(data, name, *columns, **options) for options in contenders(name))])
    method = (
        "Means over three seeds, ± half their range. Everything, the cut points included, is fitted inside the "
        "training fold. On crowdflower, *third* trains on one of three folds stratified by query and scores the other "
        "two (the competition's winner reported 0.692 to 0.696); *five-fold* is stratified by query; *unseen* holds "
        "out whole queries in five folds. homedepot and stsb are scored on their test files. The encoder is "
        f"{ENCODER}. One set of defaults serves all. It was chosen by cross-validation on the two training files and "
        "on crowdflower, which has no test file, with other folds than these."
    )
    return [Table("Relevance", method, ["data", "measure", "baseline", "default", "with the encoder"], rows)]
