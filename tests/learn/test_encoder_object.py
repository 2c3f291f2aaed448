"""Any object with encode(texts) as the encoder."""

import zlib

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.samples import FOLDER

TEXTS, LABELS = ["red apple", "ripe pear", "fast car", "old truck"], ["fruit", "fruit", "vehicle", "vehicle"]


class Hashing:
    def __init__(self, seed=0, spoil=lambda vectors: vectors):
        self.seed, self.spoil = seed, spoil

    def encode(self, texts):
        vectors = [np.random.default_rng([self.seed, zlib.crc32(text.encode())]).normal(size=8) for text in texts]
        return self.spoil(vectors) if len(texts) > 1 else vectors


class Asymmetric(Hashing):
    def __init__(self):
        super().__init__()
        self.queries, self.documents = set(), set()

    def encode_query(self, texts):
        self.queries.update(texts)
        return self.encode(texts)

    def encode_document(self, texts):
        self.documents.update(texts)
        return self.encode(texts)


def test_a_saved_model_takes_its_own_object_and_no_other(tmp_path):
    model, path = lt.Classifier("svm", encoder=Hashing()).fit(TEXTS, LABELS), tmp_path / "m.lxt"
    model.save(path)
    loaded = lt.load(path, encoder=Hashing())
    assert (loaded.predict_proba(TEXTS) == model.predict_proba(TEXTS)).all()
    assert list(loaded.fit(TEXTS, LABELS).predict(TEXTS)) == LABELS
    with pytest.raises(lt.InputError, match=r"Hashing object.*load\(path, encoder="):
        lt.load(path).predict(TEXTS)
    with pytest.raises(lt.InputError, match="Give the object itself"):  # Its name must not be sought on the hub.
        lt.load(path).fit(TEXTS, LABELS)
    with pytest.raises(lt.InputError, match="not the encoder"):
        lt.load(path, encoder=Hashing(seed=1))
    with pytest.raises(lt.InputError, match="must be that object"):
        lt.load(path, encoder="a/name")
    lt.Classifier("svm").fit(TEXTS, LABELS).save(path)
    with pytest.raises(lt.InputError, match="without an encoder"):
        lt.load(path, encoder=Hashing())


def test_an_object_that_knows_no_word_of_the_probe_is_taken_back_and_its_key_is_not_stored(tmp_path):
    class Keywords:
        def __init__(self):
            self.key = "a-secret-key"

        def __repr__(self):
            return self.key

        def encode(self, texts):
            return [[word in text for word in ("apple", "truck")] for text in texts]

    lt.Classifier("svm", encoder=Keywords()).fit(TEXTS, LABELS).save(path := tmp_path / "m.lxt")
    assert list(lt.load(path, encoder=Keywords()).predict(TEXTS)) == LABELS
    assert b"secret" not in path.read_bytes()
    assert "secret" not in repr(lt.load(path).model_.about)


def test_a_labeller_takes_an_object():
    labeller = lt.Labeller(TEXTS, ["fruit", "vehicle"], Hashing())
    assert labeller.model().model_.info()["embedding"] == "Hashing"


def test_search_tells_queries_from_documents_and_reuses_its_index(tmp_path):
    ratings = pl.read_csv(FOLDER / "ratings.csv")
    model = lt.RelevanceModel(encoder=Asymmetric()).fit(ratings, "grade")
    model.save(tmp_path / "m.lxt")
    model.index(FOLDER / "catalog.csv").save(tmp_path / "c.lxi")
    encoder = Asymmetric()
    assert lt.load(tmp_path / "m.lxt", encoder).index(tmp_path / "c.lxi").search("kettle").hits
    assert (encoder.queries, encoder.documents) == ({"kettle"}, set())
    assert set(ratings["query"]) <= model.encoder.queries - model.encoder.documents


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (Hashing(spoil=lambda vectors: [*vectors[1:], vectors[0] * np.nan]), "NaN"),
        (Hashing(spoil=lambda vectors: [*vectors[1:], vectors[0][:3]]), "all of one length"),
        (Hashing(spoil=lambda vectors: [vector[:3] for vector in vectors]), "length 3, where 8"),
        (Hashing(spoil=lambda vectors: vectors[1:]), "each of 4 texts"),
        (object(), r"an object with encode\(texts\)"),
    ],
)
def test_bad_vectors_are_refused(encoder, message):
    with pytest.raises(lt.InputError, match=message):
        lt.Classifier("svm", encoder=encoder).fit(TEXTS, LABELS)
