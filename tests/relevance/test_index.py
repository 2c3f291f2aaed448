import json
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient

import lextally as lt
from lextally.io.modelfile import read_model, save_model
from lextally.relevance.search.index import Index, open_products
from lextally.runtime.results import to_plain
from lextally.samples import FOLDER
from lextally.web import create_app

CATALOG = FOLDER / "catalog.csv"
RELEASED = Path(__file__).parents[1] / "released"
WORDS = "lamp 1 0 0\nlight 0.9 0.1 0\nmouse 0 1 0\ntent 0 0 1\nshelter 0 0.1 0.9\n"


@pytest.fixture(scope="module")
def index_file(grader, tmp_path_factory):
    grader.index(CATALOG).save(path := tmp_path_factory.mktemp("index") / "catalog.lxi")
    return path


@pytest.fixture(scope="module")
def embedded(ratings, tmp_path_factory):
    """A model with word vectors, and the file of its index."""
    folder = tmp_path_factory.mktemp("embedded")
    (folder / "words.txt").write_text(WORDS)
    model = lt.RelevanceModel(vectors=folder / "words.txt").fit(ratings, "grade")
    model.index(CATALOG).save(folder / "catalog.lxi")
    return model, folder / "catalog.lxi"


def test_a_saved_index_stands_in_for_the_catalogue(cli, grader, grader_file, index_file, tmp_path, monkeypatch):
    ranking = grader.rank("cofee maker", CATALOG)
    cli("index", grader_file, CATALOG, "-o", tmp_path / "again.lxi")
    assert (tmp_path / "again.lxi").read_bytes() == index_file.read_bytes()
    assert cli("info", index_file, "--json").json["products"] == len(lt.read(CATALOG))
    monkeypatch.delattr(Index, "of_words")
    assert cli("rank", grader_file, index_file, "cofee maker", "--json").json == ranking.to_dict()
    with TestClient(create_app({"search": grader}, index_file), base_url="http://localhost") as client:
        assert client.post("/api/models/search/rank", json={"query": "cofee maker"}).json() == to_plain(ranking)


def test_saved_vectors_are_not_made_again(embedded, monkeypatch):
    model, path = embedded
    expected = model.rank("shelter", CATALOG)
    assert "Tent" in expected.hits[0].fields["title"]
    monkeypatch.delattr("lextally.relevance.search.dense.ProductVectors.encode")
    assert model.rank("shelter", path) == expected


def test_candidates_keep_their_own_vectors_when_they_are_graded_in_blocks(embedded, monkeypatch):
    model, path = embedded
    expected = model.rank("shelter", path)
    assert expected.candidates > 2
    monkeypatch.setattr("lextally.relevance.model.grader._BLOCK_ROWS", 2)
    assert model.rank("shelter", path) == expected


def test_an_index_for_other_settings_is_built_again(embedded, grader, index_file, ratings, caplog):
    titles = lt.RelevanceModel(text="title", method="baseline", cleaning="no-stems").fit(ratings, "grade")
    for model, path in ((titles, index_file), (embedded[0], index_file), (grader, embedded[1])):
        assert model.rank("lamps light", path) == model.rank("lamps light", CATALOG)
    assert "indexed again" in caplog.text and "encoded now" in caplog.text


def test_training_takes_an_index_and_saves_one(cli, index_file, tmp_path):
    train = "train", "relevance", FOLDER / "qrels.txt", "--queries", FOLDER / "queries.csv"
    cli(*train, "--catalog", index_file, "-o", tmp_path / "m.lxt", "--save-index", tmp_path / "same.lxi")
    assert (tmp_path / "same.lxi").read_bytes() == index_file.read_bytes()


def test_an_index_and_a_model_are_not_mistaken_for_each_other(cli, grader_file, index_file, tmp_path):
    assert "not a model" in cli("rank", index_file, CATALOG, "tent", code=2).err
    assert "is a relevance model" in cli("rank", grader_file, grader_file, "tent", code=2).err
    (other := tmp_path / "other.lxt").write_bytes(grader_file.read_bytes())
    assert "would be overwritten" in cli("index", grader_file, CATALOG, "-o", other, code=2).err
    other.write_bytes(index_file.read_bytes())
    cli("index", grader_file, CATALOG, "-o", other)


@pytest.mark.parametrize(
    "damage", [lambda a: a[:-1], lambda a: a[:0], lambda a: np.full_like(a, 100).cumsum(0, a.dtype)]
)
def test_a_damaged_array_is_refused_or_harmless(embedded, tmp_path, damage):
    model, path = embedded
    saved, refused = read_model(path), set()
    for name, array in saved.arrays.items():
        save_model(tmp_path / "bad.lxi", saved.kind, saved.meta, saved.arrays | {name: damage(array)})
        try:
            model.rank("wireless mouse", tmp_path / "bad.lxi")
        except lt.InputError:
            refused.add(name)
    assert refused >= {"table.parquet", "terms.ids", "terms.offsets", "latent.terms"}


def test_a_catalogue_too_large_for_memory_is_refused(cli, grader_file, tmp_path):
    (large := tmp_path / "large.csv").write_text("title,description\n" + f"lamp,{'bright ' * 1000}\n" * 500)
    assert "Indexing 500 products needs" in cli("rank", grader_file, large, "lamp", "--memory", "10MB", code=2).err


def test_a_released_index_and_ranker_answer_as_they_did(monkeypatch):
    """Never make these files again: add new ones. The index also has an encoder's vectors, which this model ignores."""
    folder = RELEASED / "index-1"
    stored, model = json.loads((folder / "search.json").read_text()), lt.load(folder / "search.lxt")
    monkeypatch.delattr(Index, "of_words")
    for query, expected in stored["rankings"].items():
        hits = model.rank(query, folder / "catalog.lxi", k=3).hits
        assert [[hit.id, hit.place, hit.fields["title"]] for hit in hits] == [row[:3] for row in expected]
        assert [hit.ranking_score for hit in hits] == pytest.approx([row[3] for row in expected], abs=1e-3)
    vectors = open_products(folder / "catalog.lxi").vectors
    cosines = vectors.cosines(vectors.main[0].astype(np.float32))
    assert cosines == pytest.approx(stored["cosines"], abs=1e-3)


def test_a_grader_of_format_1_still_ranks():
    grader = lt.load(RELEASED / "format-1" / "relevance.lxt")
    assert "Wireless Mouse" in grader.rank("wireless mouse", CATALOG).hits[0].fields["title"]
