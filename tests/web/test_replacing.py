"""A served model's file is replaced while requests keep coming, and callers may ask for confident answers only."""

import gc
import shutil
import threading
import time

import polars as pl
import pytest

import lextally as lt
from lextally.io import modelfile
from lextally.samples import FOLDER
from lextally.web import create_app, serving

TEXTS = ["good day", "good night", "bad day", "bad night"] * 3


def trained(good, bad):
    return lt.Classifier("nb").fit(TEXTS, [good if "good" in text else bad for text in TEXTS])


@pytest.fixture
def live(tmp_path, connect, monkeypatch):
    """The model's file, a client, and a function that keeps asking until a condition holds and lists the answers."""
    monkeypatch.setattr(serving, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(modelfile, "_WORTH_MAPPING", 0)  # Every model counts as large.
    trained("old", "other").save(path := tmp_path / "mood.lxt")

    def ask_until(condition):
        answers, deadline = [], time.monotonic() + 60
        while not answers or not condition(answers[-1]):
            time.sleep(0.002)
            assert time.monotonic() < deadline
            response = client.post("/api/models/mood/classify", json={"text": "good"})
            answers.append(response.raise_for_status().json()["prediction"])
        return answers

    with connect(create_app(path)) as client:
        yield path, client, ask_until


def test_a_replaced_model_takes_over_and_no_request_fails(live):
    path, client, ask_until = live
    for before, after in [("old", "newer"), ("newer", "newest")]:
        saving = threading.Thread(target=trained(after, "other").save, args=[path])
        saving.start()
        assert set(ask_until(after.__eq__)) <= {before, after}
        saving.join()
    lt.Classifier("nb").fit({"remark": TEXTS}, TEXTS).save(path)
    ask_until(lambda _: "remark" in client.get("/").text)  # The page's fields follow the model too.


@pytest.mark.parametrize("fault", ["truncated", "missing", "another kind"])
def test_a_bad_replacement_leaves_the_old_model_until_a_good_one_comes(live, fault, files, caplog):
    path, _, ask_until = live
    if fault == "truncated":
        path.write_bytes(path.read_bytes()[:200])
    elif fault == "missing":
        path.unlink()
    else:
        shutil.copyfile(files["keyboard"], path)
    assert set(ask_until(lambda _: "Still serving the old 'mood'" in caplog.text) + ask_until(bool)) == {"old"}
    trained("new", "other").save(path)
    ask_until("new".__eq__)
    assert caplog.text.count("Still serving") == 1


def test_the_watcher_ends_with_its_app(files):
    before = set(threading.enumerate())
    app = create_app(files["tickets"])
    (watcher,) = [thread for thread in set(threading.enumerate()) - before if thread.name == "lextally-watcher"]
    del app
    for _ in range(20):
        gc.collect()
        watcher.join(1)
        if not watcher.is_alive():
            break
    assert not watcher.is_alive()


def test_min_confidence_abstains_as_predict_does(ask, cli, files):
    printed = cli("predict", files["tickets"], FOLDER / "new_tickets.csv", "--min-confidence", 0.9).out
    rows = pl.read_csv(printed.encode())
    texts, expected = rows["text"].to_list(), rows["prediction"].to_list()
    assert 0 < expected.count(None) < len(expected)
    batch = ask("tickets/classify/batch", texts=texts, min_confidence=0.9)["predictions"]
    assert [row["prediction"] for row in batch] == expected
    assert [ask("tickets/classify", text=text, min_confidence=0.9)["prediction"] for text in texts] == expected
    assert "min_confidence" in ask("tickets/classify", 422, text="a", min_confidence=2)


def test_a_catalogue_may_have_other_column_names(files, connect, ask):
    products = lt.read(FOLDER / "catalog.csv").rename({"title": "Name", "description": "Body"})
    with connect(create_app(files["search"], products, text=["Name", "Body"])) as client:
        hits = client.post("/api/models/search/rank", json={"query": "mouse"}).json()["hits"]
    assert [hit["score"] for hit in hits] == [hit["score"] for hit in ask("search/rank", query="mouse")["hits"]]
