"""Shapes of input that no default was chosen on. Cleaning steps and the vectorizer's shapes are in counting.py."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import lextally as lt
from benchmarks import peers
from benchmarks.harness import Table, ratio, seconds
from benchmarks.shapes_sample import products, quickly

Call = Callable[[Any], Any]

# Each job's call on a table, then scikit-learn's where it has one.
JOBS: dict[str, list[Call]] = {
    "explore": [lambda t: lt.Profile(t, "text", "label")],
    "auto": [lambda t: lt.Classifier().fit(t["text"], t["label"])],
    "svm": [
        lambda t: lt.Classifier("svm").fit(t["text"], t["label"]),
        lambda t: peers.plain_svm(chinese=t["text"].str.contains(r"\p{Han}").mean() > 0.5).fit(t["text"], t["label"]),
    ],
    "nb": [
        lambda t: lt.Classifier("nb").fit(t["text"], t["label"]),
        lambda t: peers.naive_bayes().fit(t["text"], t["label"]),
    ],
    "label": [lambda t: lt.Labeller(t["text"]).next(10)],
    "a pool": [lambda t: lt.Classifier().fit(t[::10], "label", unlabelled=t)],
    "svm, from the table": [lambda t: lt.Classifier("svm").fit(t, "label")],
    "relevance": [lambda t: lt.RelevanceModel("query", "text").fit(t, "grade")],
    "nextword": [lambda t: lt.NextWordModel(text="text").fit(t)],
}


def shapes(data: Path) -> dict[str, tuple[Callable[[int], Any], int, list[str]]]:
    """For each shape: what makes it at a size, the larger of its two sizes, and the jobs to give it to."""
    jobs, news = (lt.read(data / f"classify/{name}/train.csv.gz") for name in ("jobs", "news_zh"))
    rated = products(data).rename({"title": "text"})
    letters = list("abcdefghijklmnopqrstuvwxyz"), list("абцдефгхийклмнопярстувшжыз")
    rated = rated.with_columns(label=pl.col("grade").str.head(1))
    cyrillic = rated.with_columns(pl.col("query", "text").str.to_lowercase().str.replace_many(*letters))
    queries = rated["query"].value_counts().sort("count", "query", descending=True)["query"]
    words = lt.read(data / "text/hc/train.txt.gz")["text"].head(100_000).str.join(" ")[0]

    def long(size: int) -> pl.DataFrame:
        texts = [words[start : start + size] for start in range(0, 20 * size, size)]
        return rated.head(20).with_columns(text=pl.Series(texts), label=pl.Series(["a", "b"] * 10))

    def classes(count: int) -> pl.DataFrame:
        return rated.filter(pl.col("query").is_in(queries.head(count).implode())).with_columns(label="query")

    def one_query(rows: int) -> pl.DataFrame:
        return rated.sample(rows, with_replacement=True, seed=0).with_columns(query=pl.lit("steel door"))

    every = ["explore", "label", "auto", "svm", "relevance", "nextword"]
    return {
        "Chinese, {:,} rows": (news.head, 10_000, ["explore", "label", "a pool", "auto", "svm", "nextword"]),
        "Cyrillic, {:,} rows": (cyrillic.head, 10_000, every),
        "20 documents of {:,} characters": (long, 100_000, every),
        "{:,} classes": (classes, 2000, ["explore", "nb", "svm", "auto", "a pool"]),
        "One query, {:,} rows": (one_query, 20_000, ["relevance"]),
        "Polars, {:,} rows": (jobs.head, 40_000, ["svm, from the table"]),
        "pandas, {:,} rows": (lambda rows: jobs.head(rows).to_pandas(), 40_000, ["svm, from the table"]),
        "Arrow, {:,} rows": (lambda rows: jobs.head(rows).to_arrow(), 40_000, ["svm, from the table"]),
    }


def run(data: Path) -> Table:
    rows = []
    for shape, (make, size, jobs) in shapes(data).items():
        tables = make(size // 10), make(size)
        for job in jobs:
            ours, *theirs = JOBS[job]
            small, large = (quickly(partial(ours, table)) for table in tables)
            versus = ratio(quickly(partial(theirs[0], tables[1])), large) if theirs else ""
            rows.append([shape.format(size), job, seconds(small), seconds(large), ratio(large, small), versus])
    method = (
        "Training or exploring through the library. The Cyrillic is homedepot with its letters swapped. The classes "
        "are homedepot's commonest queries, to be told from product titles: ten times the classes bring about seven "
        "times the rows. Past 200 classes, every method but `nb` trains against shortlists. With a pool, every "
        "tenth row has its label, and the work is rows times classes up to a limit."
    )
    header = ["Shape", "Job", "A tenth of it", "All of it", "Growth", "Faster than scikit-learn by"]
    return Table("Shapes that nothing was tuned for", method, header, rows)
