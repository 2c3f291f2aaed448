"""Naive Bayes, predictions and scores are the same in memory, in chunks and on a cluster."""

import os
import signal

import polars as pl
import pytest

import lextally as lt
from lextally.classify.training.streaming import SummedRows
from lextally.io import chunks


@pytest.fixture(scope="module")
def corpus(topics, tmp_path_factory):
    texts, labels = topics(24_000, classes=7)
    frame = pl.DataFrame({"text": texts, "label": labels}).with_row_index("n").sort("label")  # Classes come late.
    frame = frame.with_columns(
        w=pl.col("n") % 7 / 3, channel=pl.col("n") % 3, text=pl.when(pl.col("n") % 50 > 0).then("text")
    )
    path = tmp_path_factory.mktemp("corpus") / "rows.csv"
    frame.write_csv(path)
    return path


@pytest.fixture(scope="module")
def cluster():
    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as workers, Client(workers, set_as_default=False) as client:
        yield client


def saved(model, path):
    model.save(path)
    return path.read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weight": "w", "category": "channel", "length": True},
        {"ngram_range": (1, 2), "min_df": 3, "max_features": 900},
    ],
)
def test_chunks_give_the_same_file_as_memory(options, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_LARGEST", 100_000)
    whole, streamed = (lt.Classifier("nb", **options).fit(data) for data in (pl.read_csv(corpus), corpus))
    assert saved(whole, tmp_path / "a") == saved(streamed, tmp_path / "b")


def test_scores_and_predictions_do_not_depend_on_chunks(corpus, cli, tmp_path):
    cli("train", "classifier", corpus, "-o", tmp_path / "m.lxt", "--method", "svm", "--sample", 0.2)
    for command in (["evaluate", "--json"], ["predict"]):
        arguments = *command, tmp_path / "m.lxt", corpus
        assert cli(*arguments, "--memory", "10MB").out == cli(*arguments).out


def test_a_cluster_gives_the_same_even_when_a_worker_is_killed(corpus, cluster, tmp_path, monkeypatch):
    local = lt.Classifier("nb").fit(corpus)
    local.predict_file(corpus, tmp_path / "local.csv")
    monkeypatch.setattr(chunks, "_LARGEST", 50_000)
    digest, mark, here = SummedRows.of, tmp_path / "killed", os.getpid()

    def dying(table, *shared):
        if table.column("label")[0] == "class 3" and os.getpid() != here and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return digest(table, *shared)

    monkeypatch.setattr(SummedRows, "of", dying)
    remote = lt.Classifier("nb", scheduler=cluster).fit(corpus)
    assert mark.exists()
    assert saved(remote, tmp_path / "a") == saved(local, tmp_path / "b")
    remote.predict_file(corpus, tmp_path / "remote.csv")
    assert (tmp_path / "remote.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()
    assert remote.evaluate(corpus) == local.evaluate(corpus)
