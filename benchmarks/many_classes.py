"""Hundreds to thousands of classes: beside Omikuji on real data, and on synthetic classes that rare words name."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import lextally as lt
from benchmarks.harness import Table, isolated, labelled, megabytes, seconds, timed, with_peak_memory
from lextally.runtime.threads import thread_count

Rows = tuple[list[str], list[str]]


def cooking(data: Path) -> list[Rows]:
    return [labelled(data / "multilabel" / "cooking" / f"{part}.csv.gz") for part in ("train", "test")]


def homedepot(data: Path) -> list[Rows]:
    """Product titles, with the 2,000 commonest queries as their classes."""
    parts = [pl.read_csv(data / "relevance" / "homedepot" / f"{part}.csv.gz") for part in ("train", "test")]
    sizes = parts[0].group_by("search_term").len().sort("len", "search_term", descending=[True, False])
    parts = [part.filter(pl.col("search_term").is_in(sizes["search_term"][:2000].to_list())) for part in parts]
    return [(part["product_title"].to_list(), part["search_term"].to_list()) for part in parts]


def named_by_rare_words(classes: int, rows_each: int, seed: int) -> Rows:
    """A row has ten common words in Zipf's proportions, and two of the eight words that only its class uses."""
    random, codes = np.random.default_rng(seed), np.repeat(np.arange(classes), rows_each)
    common = (20_000 ** random.random((len(codes), 10))).astype(int)
    own = 20_000 + 8 * codes[:, None] + random.integers(8, size=(len(codes), 2))
    words = random.permuted(np.hstack([common, own]), axis=1)
    return [" ".join(f"w{word}" for word in row) for row in words.tolist()], [f"c{code}" for code in codes]


def _precision_at_1(answers: list[str], cells: list[str]) -> str:
    return f"{np.mean([answer in cell.split('|') for answer, cell in zip(answers, cells, strict=True)]):.1%}"


def _ours(method: str, train: Rows, test: Rows, separator: str | None, folder: Path) -> list[str]:
    fit = partial(lt.Classifier(method, label_separator=separator).fit, *train)
    fit()  # Compiles.
    time, model = timed(fit)
    model.save(folder / "model.lxt")
    answers = [top[0][0] for top in model.predict_top(test[0], 1)]
    error = model.evaluate(*test).calibration_error
    size = megabytes((folder / "model.lxt").stat().st_size)
    return [seconds(time), _precision_at_1(answers, test[1]), size, "" if error is None else f"{error:.3f}"]


@contextmanager
def _silenced() -> Iterator[None]:
    """Omikuji writes its log and progress bars straight to the terminal."""
    kept = {stream: os.dup(stream) for stream in (1, 2)}
    with Path(os.devnull).open("w") as nowhere:
        for stream in kept:
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        for stream, copy in kept.items():
            os.dup2(copy, stream)
            os.close(copy)


def _omikuji(train: Rows, test: Rows, folder: Path) -> list[str]:
    import omikuji
    from sklearn.feature_extraction.text import TfidfVectorizer

    def pairs(row: object) -> list[tuple[int, float]]:
        return sorted(zip(row.indices.tolist(), row.data.tolist(), strict=True))

    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    rows = vectorizer.fit_transform(train[0])
    classes = sorted({label for cell in train[1] for label in cell.split("|")})
    numbers = {label: str(number) for number, label in enumerate(classes)}
    lines = [f"{rows.shape[0]} {rows.shape[1]} {len(classes)}"]
    for row, cell in zip(rows, train[1], strict=True):
        labels = ",".join(numbers[label] for label in cell.split("|"))
        lines.append(" ".join([labels, *(f"{feature}:{value:.6f}" for feature, value in pairs(row))]))
    (folder / "train.txt").write_text("\n".join(lines) + "\n")
    with _silenced():
        time, model = timed(lambda: omikuji.Model.train_on_data(str(folder / "train.txt"), n_threads=thread_count()))
        model.save(str(folder / "omikuji"))
    answers = [classes[model.predict(pairs(row), top_k=1)[0][0]] for row in vectorizer.transform(test[0])]
    size = megabytes(sum(file.stat().st_size for file in (folder / "omikuji").iterdir()))
    return [seconds(time), _precision_at_1(answers, test[1]), size, ""]


def _synthetic(method: str, classes: int, rows_each: int) -> list[str]:
    lt.Classifier(method).fit(*named_by_rare_words(300, 10, seed=0))  # Loads the kernels.
    fit = partial(lt.Classifier(method).fit, *named_by_rare_words(classes, rows_each, seed=0))
    peak, (time, model) = with_peak_memory(partial(timed, fit, repeats=1))
    accuracy = model.evaluate(*named_by_rare_words(classes, 1, seed=1)).accuracy
    return [method, f"{classes:,}", f"{classes * rows_each:,}", seconds(time), megabytes(peak), f"{accuracy:.1%}"]


def run(data: Path) -> list[Table]:
    rows = []
    for name, parts, separator in (("cooking", cooking(data), "|"), ("homedepot", homedepot(data), None)):
        with tempfile.TemporaryDirectory() as folder:
            rows += [[name, method, *_ours(method, *parts, separator, Path(folder))] for method in ("auto", "svm")]
            rows.append([name, "Omikuji", *_omikuji(*parts, Path(folder))])
    sizes = [("svm", 5000, 10), ("svm", 1000, 20), ("svm", 10_000, 20), ("auto", 1000, 20), ("auto", 10_000, 20)]
    return [
        Table(
            "Many classes",
            "`cooking` has 735 tags, several to a row. `homedepot` has the 2,000 commonest queries as the classes of "
            "product titles. lextally's time runs from raw text, and includes its held-out score and calibration. "
            "Omikuji has its defaults, and reads ready sublinear TF-IDF of word 1-2-grams from a file.",
            ["Data", "Learner", "Fit", "Precision at 1", "File", "Calibration error"],
            rows,
        ),
        Table(
            "Synthetic classes that rare words name",
            "A row has ten common words, and two of the eight words that only its class uses.",
            ["Method", "Classes", "Rows", "Fit", "Peak memory", "Accuracy"],
            [isolated(_synthetic, *size) for size in sizes],
        ),
    ]
