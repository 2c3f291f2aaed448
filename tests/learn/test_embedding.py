import gzip
import pickle
import sys

import numpy as np
import onnx
import polars as pl
import pytest

import lextally as lt
from lextally.learn.pretrained.embedding import open_embedding
from lextally.learn.pretrained.encoder import SentenceEncoder
from lextally.learn.pretrained.files import prepared_folder
from lextally.learn.pretrained.network import PROBE
from lextally.samples import FOLDER
from lextally.text.tokenizer import Tokenizer

GLOVE = "running 1 0 0\nshoes 0 2 0\nLondon 0 0 1\n. . . 1 1 1\n"
STEMMING = Tokenizer(("case", "stems"))
ENCODER = "Xenova/all-MiniLM-L6-v2"


def vectors(path, text=GLOVE):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return open_embedding(vectors=path, tokenizer=STEMMING)


def unit(values):
    return np.array(values) / np.linalg.norm(values)


def test_mean_and_weighted_mean_of_unstemmed_words(tmp_path):
    embedding = vectors(tmp_path / "v.txt").fit(["shoes", "shoes shoes", "running"])
    rows = embedding(["Running shoes unknown", "london", "unknown", ""])
    weighted = [np.log(4 / 2) + 1, 2 * (np.log(4 / 3) + 1), 0]
    assert rows[0] == pytest.approx(unit([*unit([1, 2, 0]), *unit(weighted)]))
    assert rows[1] == pytest.approx(unit([0, 0, 1, 0, 0, 1]))
    assert not rows[2:].any()


@pytest.mark.parametrize(
    ("name", "text"),
    [("v.txt.gz", GLOVE), ("v.vec", "4 3\n" + GLOVE), ("v.txt", "\ufeff" + GLOVE.replace("\n", " \r\n") + "\n")],
)
def test_forms_of_one_file_are_the_same_vectors(tmp_path, name, text):
    assert vectors(tmp_path / name, text).digest == vectors(tmp_path / "clean.txt").digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 2\nb 1 2\nc 1\n", "Line 3 .* 1 numbers where 2"),
        ("2 2\na 1 2\n\nb 1 2 3\n", "Line 4 .* 3 numbers where 2"),
        ("a 1 2\nb x 2\n", "Line 2"),
        ("a 1 2\nb nan 2\n", "Line 2"),
        ("just some words\n", "not a GloVe"),
        ("", "not a GloVe"),
        ("3 2\na 1 2\nb 1 2\n", "ends after 2 of the 3 words"),
    ],
)
def test_a_bad_file_names_its_line(tmp_path, text, message):
    with pytest.raises(lt.InputError, match=message):
        vectors(tmp_path / "v.txt", text)


def test_a_saved_model_checks_its_vectors(tmp_path, monkeypatch):
    path, ratings = tmp_path / "v.txt", FOLDER / "ratings.csv"
    path.write_text(GLOVE)
    trained = lt.RelevanceModel(vectors=path).fit(ratings, "grade")
    trained.save(tmp_path / "m.lxt")
    expected = trained.decision_function(ratings)
    assert (lt.load(tmp_path / "m.lxt").decision_function(ratings) == expected).all()
    (tmp_path / "moved").mkdir()
    moved = path.rename(tmp_path / "moved" / "v.txt")
    with pytest.raises(lt.InputError, match="needs the word vectors"):
        lt.load(tmp_path / "m.lxt").predict(ratings)
    monkeypatch.chdir(moved.parent)
    assert (lt.load(tmp_path / "m.lxt").decision_function(ratings) == expected).all()
    moved.write_text(GLOVE.replace("2", "2.5"))
    with pytest.raises(lt.InputError, match="not the vectors file"):
        lt.load(tmp_path / "m.lxt").predict(ratings)


def test_real_word2vec_vectors(data):
    embedding = open_embedding(vectors=data / "vectors" / "word2vec_sample.txt.gz", tokenizer=STEMMING)
    car, truck, music = embedding(["car", "truck", "music"])
    assert car @ truck > car @ music + 0.3


@pytest.fixture(scope="module")
def encoder(missing):
    try:
        return SentenceEncoder.open(ENCODER)
    except lt.InputError as error:
        missing(str(error))


def test_the_encoder_knows_synonyms_and_ignores_the_batch(encoder):
    texts = ["sofa", "couch", "laptop", "", "a much longer text " * 200]
    rows = encoder(texts)
    assert rows[0] @ rows[1] > rows[0] @ rows[2] + 0.3
    assert np.linalg.norm(rows, axis=1) == pytest.approx([1, 1, 1, 0, 1], abs=1e-5)
    assert all((encoder([text])[0] == row).all() for text, row in zip(texts, rows, strict=True))
    assert (pickle.loads(pickle.dumps(encoder))(texts[:1]) == rows[:1]).all()


def test_8_bit_weights_are_close_and_cannot_overflow_and_old_models_do_without(encoder):
    graph = onnx.load(prepared_folder(encoder.prepared) / "model.onnx").graph
    weights = [onnx.numpy_helper.to_array(each) for each in graph.initializer if each.data_type == each.INT8]
    assert 2 * 255 * max(np.abs(each.astype(int)).max() for each in weights) < 2**15  # AVX2 adds pairs in 16 bits.
    old = SentenceEncoder(ENCODER, encoder.probe, encoder.settings)
    assert old([PROBE.replace("27", "28"), PROBE])[1] == pytest.approx(encoder.probe, abs=1e-6)
    assert 0.98 < encoder([PROBE])[0] @ encoder.probe < 0.9999
    assert (len(old.layers(["a"])), len(encoder.layers(["a"]))) == (1, 3)


def test_a_grader_with_both_survives_saving(encoder, tmp_path):
    (tmp_path / "v.txt").write_text(GLOVE)
    ratings = pl.read_csv(FOLDER / "ratings.csv")
    trained = lt.RelevanceModel(encoder=ENCODER, vectors=tmp_path / "v.txt").fit(ratings, "grade")
    trained.save(tmp_path / "m.lxt")
    loaded = lt.load(tmp_path / "m.lxt")
    assert (loaded.decision_function(ratings[:5]) == trained.decision_function(ratings)[:5]).all()
    assert loaded.explain("sofa", "Grey couch").score > loaded.explain("sofa", "Grey laptop").score
    assert len(loaded.predict(ratings[:0])) == 0


def test_another_encoder_is_refused_and_a_missing_one_is_not_downloaded(encoder):
    with pytest.raises(lt.InputError, match="not the encoder"):
        SentenceEncoder(ENCODER, -encoder.probe)(["a"])
    with pytest.raises(lt.InputError, match="hf download absent/encoder"):
        SentenceEncoder("absent/encoder", encoder.probe)(["a"])


def test_a_folder_without_an_encoder(tmp_path):
    with pytest.raises(lt.InputError, match="is not a text encoder"):
        SentenceEncoder.open(str(tmp_path))
    with pytest.raises(lt.InputError, match="There is no folder"):
        SentenceEncoder.open(str(tmp_path / "absent"))


def test_a_missing_extra_prints_its_install_command(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    outcome = cli("train", "relevance", FOLDER / "ratings.csv", "--encoder", ENCODER, "-o", tmp_path / "m.lxt", code=2)
    assert "pip install" in outcome.err
    assert "onnxruntime>=" in outcome.err
