"""Vectorizer against CountVectorizer: time and peak memory on whole data sets, then other shapes of input."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.harness import Table, isolated, labelled, lines, megabytes, ratio, seconds, timed, with_peak_memory
from lextally import Cleaning, Vectorizer
from lextally.text.cleaning import STEPS

FEATURES: dict[str, dict[str, Any]] = {
    "words": {},
    "word 1-2-grams": {"ngram_range": (1, 2)},
    "char_wb 2-5-grams": {"analyzer": "char_wb", "ngram_range": (2, 5)},
}


def _texts(data: Path, name: str) -> list[str]:
    if name.endswith("hc"):
        return lines(data / "text/hc/train.txt.gz")[:: 1 if name == "hc" else 5]
    return labelled(data / f"classify/{name}/train.csv.gz")[0]


def _count(vectorizer: Any, texts: Any) -> tuple[Any, Any]:
    return vectorizer.fit_transform(texts), vectorizer.get_feature_names_out()


def _measure(kind: Any, settings: dict[str, Any], data: Path, name: str) -> tuple[float, int]:
    """The best time, and the peak memory of the first run."""
    texts = _texts(data, name)
    _count(kind(**settings), texts[: len(texts) // 100])  # Loads the compiled kernels.
    start = time.perf_counter()
    peak, result = with_peak_memory(lambda: _count(kind(**settings), texts))
    first = time.perf_counter() - start
    del result
    return first if first > 3 else min(first, timed(lambda: _count(kind(**settings), texts), 10, 2)[0]), peak


def _data_sets(data: Path) -> Table:
    rows = []
    for features, settings in FEATURES.items():
        for name in ("jobs", "newsgroups", "a fifth of hc" if "analyzer" in settings else "hc"):
            (ours, our_peak), (theirs, their_peak) = (
                isolated(_measure, kind, settings, data, name) for kind in (Vectorizer, CountVectorizer)
            )
            times = seconds(ours), seconds(theirs), ratio(theirs, ours)
            rows.append([features, name, *times, megabytes(our_peak), megabytes(their_peak)])
    return Table(
        "Counting",
        "`fit_transform` and `get_feature_names_out` on a Python list, each with its default tokeniser, in a fresh "
        "process with kernels already compiled. Times are the best of up to ten runs. Memory is the rise in peak "
        "resident memory, result included.",
        ["Features", "Data", "lextally", "CountVectorizer", "Faster by", "lextally memory", "CountVectorizer memory"],
        rows,
    )


def _shapes(data: Path) -> Table:
    jobs = _texts(data, "jobs")
    cyrillic = str.maketrans("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "абцдефгхийклмнопярстувшжыз" * 2)
    inputs = {
        "jobs, a Python list": jobs,
        "jobs, a pandas column": pd.Series(jobs),
        "jobs, a Polars column": pl.Series(jobs),
        "jobs, an Arrow array": pa.array(jobs),
        "jobs, with Cyrillic letters for Latin": [text.translate(cyrillic) for text in jobs],
        "jobs, as one document": [" ".join(jobs)],
    }
    cases: list[tuple[str, Any, Any, Any]] = [(name, {}, {}, texts) for name, texts in inputs.items()]
    cases.append(("news_zh; the peer counts characters", {}, {"analyzer": "char"}, _texts(data, "news_zh")))
    rows = []
    for name, ours, theirs, texts in cases:
        mine = timed(partial(_count, Vectorizer(**ours), texts))[0]
        plain = texts.to_pylist() if isinstance(texts, pa.Array) else texts
        peer = timed(partial(_count, CountVectorizer(**theirs), plain), 2)[0]
        rows.append([name, seconds(mine), seconds(peer), ratio(peer, mine)])
    header = ["Input", "lextally", "CountVectorizer", "Faster by"]
    return Table("Counting other shapes of input", "Words, with feature names.", header, rows)


def _cleaning(data: Path) -> Table:
    texts = _texts(data, "newsgroups")
    steps = {step: Cleaning(step) for step in STEPS if step not in ("case", "punctuation")}
    cases = {"the default": None, **steps, "replacements": Cleaning(replace={"of the": "of", "u": "you"})}
    rows = [
        [name, seconds(timed(partial(_count, Vectorizer(cleaning=cleaning), texts), 3, 1)[0])]
        for name, cleaning in cases.items()
    ]
    method = "Counting the words of newsgroups with one cleaning step added to the default."
    return Table("The cost of each cleaning step", method, ["Step", "Time"], rows)


def run(data: Path) -> list[Table]:
    return [_data_sets(data), _shapes(data), _cleaning(data)]
