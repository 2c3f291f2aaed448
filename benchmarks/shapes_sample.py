"""What the `shapes` section times things on, at three sizes, and how it writes a row."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn import feature_extraction, naive_bayes, svm

import lextally as lt
from benchmarks import peers
from benchmarks.harness import ratio, seconds, timed
from lextally.io.writing import write_table

SIZES = 100, 1000, 10_000
TEXT, TYPED, QUERY, TITLE = "Five years of experience in sales", "thanks for the ", "angle bracket", "Steel angle"
FORMATS = "csv", "csv.zst", "json", "jsonl", "parquet", "arrow", "xlsx"
ANSWERED = 50  # The rows of a pool that have a label.
CANDIDATES = [f"P{row}" for row in range(100)]


def products(data: Path) -> pl.DataFrame:
    names = {"search_term": "query", "product_title": "title", "relevance": "grade"}
    return lt.read(data / "relevance/homedepot/train.csv.gz").select(*names).rename(names)


class Sample:
    """Some rows of each job's data, in memory and in files, and models trained on them."""

    def __init__(self, labelled: pl.DataFrame, rated: pl.DataFrame, written: pl.DataFrame, folder: Path) -> None:
        self.labelled, self.rated, self.folder = labelled, rated, folder
        self.texts, self.labels = labelled["text"].to_list(), labelled["label"].to_list()
        self.lines = written["text"].to_list()
        self.grades = rated["grade"].cast(float).round().cast(int).to_list()
        self.pool = labelled.with_columns(pl.when(pl.row_index() < ANSWERED).then("label"))
        self.queries = rated["query"].unique(maintain_order=True).head(len(rated) // 10).to_frame()
        self.run = rated.with_row_index().select("query", id=pl.format("P{}", "index"))
        self.embedded = labelled.with_columns(vector=np.random.default_rng(0).random((len(labelled), 384), np.float32))
        self.engines = [_ranked(rated), _ranked(rated.reverse())]

        self.classifier = lt.Classifier().fit(self.texts, self.labels)
        self.svm = lt.Classifier("svm").fit(self.texts, self.labels)
        self.grader = lt.RelevanceModel("query", "title").fit(rated, "grade")
        self.catalog = self.grader.index(rated.select("title"))
        self.shop = self.grader.index(self.run.select("id").with_columns(rated["title"]))
        self.profile = lt.Profile(labelled, "text", "label", topics=5)
        self.keyboard = lt.NextWordModel().fit(self.lines)
        self._write_files()

    def _write_files(self) -> None:
        folder = self.folder
        folder.mkdir()
        for suffix in FORMATS:
            write_table(self.labelled, folder / f"labelled.{suffix}")
        for name in ("pool", "rated", "queries", "run"):
            getattr(self, name).write_csv(folder / f"{name}.csv")
        for name, results in zip("ab", self.engines, strict=True):
            results.write_csv(folder / f"engine_{name}.csv")
        for name in ("classifier", "svm", "grader", "keyboard"):
            getattr(self, name).save(folder / f"{name}.lxt")
        self.catalog.save(folder / "catalog.lxi")
        self.shop.save(folder / "shop.lxi")
        self.embedded.write_parquet(folder / "embedded.parquet")
        self.profile.write_review(folder / "reviewed.xlsx")
        (folder / "lines.txt").write_text("\n".join(self.lines))
        fasttext = [f"__label__{label} {text}" for text, label in zip(self.texts, self.labels, strict=True)]
        (folder / "labelled.txt").write_text("\n".join(fasttext))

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
    judgement = cached_property(lambda s: s.grader.judge(*s.engines, position="position"))

    @cached_property
    def labeller(self) -> lt.Labeller:
        labeller = lt.Labeller(self.texts)
        rows = labeller.next(ANSWERED)
        labeller.answer(rows, [self.labels[row] for row in rows])
        return labeller


def _ranked(rated: pl.DataFrame) -> pl.DataFrame:
    """The results of an engine that lists each query's products in the order of these rows."""
    return rated.drop("grade").with_columns(position=pl.int_range(1, pl.len() + 1).over("query"))


def samples_in(data: Path, folder: Path) -> list[Sample]:
    frames = lt.read(data / "classify/jobs/train.csv.gz"), products(data), lt.read(data / "text/hc/train.txt.gz")
    return [Sample(*(frame.head(rows) for frame in frames), folder / str(rows)) for rows in SIZES]


def quickly(call: Callable[[], Any]) -> float:
    """The best of a few calls, or the one call of something slow."""
    return timed(call, 5, 0.1)[0]


def header(sizes: Sequence[int]) -> list[str]:
    return [*(f"{rows:,} rows" for rows in sizes), "Growth"]


def row(name: str, times: Sequence[float]) -> list[str]:
    """A call's times, and its growth over the last step."""
    title, dagger, _ = name.partition(" †")
    return [f"`{title}`{dagger}", *map(seconds, times), ratio(times[-1], times[-2])]
