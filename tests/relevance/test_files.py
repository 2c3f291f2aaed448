"""Ratings may come in several files, and a catalogue's columns come back with their types."""

import json

import polars as pl

import lextally as lt
from lextally.samples import FOLDER


def test_ratings_in_two_files_train_the_same_model(cli, tmp_path):
    rows = lt.read(FOLDER / "ratings.csv")
    rows[:100].write_csv(tmp_path / "a.csv")
    rows[100:].write_parquet(tmp_path / "b.parquet")
    scores = [
        cli("train", "relevance", *files, "--method", "baseline", "-o", tmp_path / "m.lxt", "--json").json["held_out"]
        for files in ([FOLDER / "ratings.csv"], [tmp_path / "a.csv", tmp_path / "b.parquet"])
    ]
    assert scores[0] == scores[1]


def test_a_catalogue_keeps_its_types_in_a_run_also_through_a_saved_index(cli, grader, grader_file, tmp_path):
    product = {
        "id": "a",
        "title": "desk lamp",
        "description": "a lamp",
        "price": 9.5,
        "tags": ["new"],
        "size": {"cm": 3},
    }
    (catalog := tmp_path / "catalog.jsonl").write_text(json.dumps(product))
    pl.DataFrame({"query": ["lamp"]}).write_csv(tmp_path / "queries.csv")
    grader.index(catalog).save(index := tmp_path / "index.lxi")
    for source in (catalog, index):
        cli("rank", grader_file, source, "--queries", tmp_path / "queries.csv", "-o", run := tmp_path / "run.jsonl")
        found = json.loads(run.read_text())
        assert (found["price"], found["tags"], found["size"]) == (9.5, ["new"], {"cm": 3})
