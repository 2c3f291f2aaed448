"""Exported classifiers against the models that they came from."""

import json
import random
import subprocess
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest

import lextally as lt
from lextally.api.models import open_model
from lextally.classify.model.columns import Inputs
from lextally.cli.main import run as run_command
from lextally.export import classifier
from lextally.export.classifier import export_classifier, input_names
from lextally.export.writing import runner
from lextally.runtime.errors import InputError

RELEASED = [
    path
    for path in sorted((Path(__file__).parents[1] / "released").glob("format-*/classifier*.lxt"))
    if "embedding" not in path.name
]


def unicode_texts(seed, count):
    """Texts of words from all of Unicode. Every seed draws on the same words, so a model knows most of them."""
    rng = random.Random(0)
    limits = rng.choices([0x80, 0x80, 0x600, 0x3000, 0xD800, 0x110000], k=300)
    words = ["".join(chr(rng.randrange(1, limit)) for _ in range(3)) for limit in limits]
    rng = random.Random(seed)
    texts = [" ".join(rng.choices(words, k=rng.randrange(9))) for _ in range(count)]
    return [unicodedata.normalize("NFC", text.encode(errors="ignore").decode()) for text in texts]


def trained(**settings):
    texts = unicode_texts(1, 300)
    labels = ["|".join(sorted({"abc"[ord(c) % 3] for c in text[:2]})) or "a" for text in texts]
    return lt.Classifier(**settings).fit(texts, labels).fitted


@pytest.fixture(scope="module")
def model():
    return trained()


def assert_alike(model, inputs, path):
    export_classifier(model, path)
    found = runner(path)(dict(zip(input_names(model), [*inputs.texts, *inputs.categories], strict=True)))
    answers = model.answer(inputs, with_familiarity=True)
    np.testing.assert_allclose(found["probabilities"], answers.probabilities, atol=1e-4, rtol=0)
    if model.columns.multi_label:
        assert (found["chosen"] == answers.chosen).all()
    else:
        assert found["label"].tolist() == answers.names(model.classes, None).to_list()
    if model.familiarity:
        assert np.isclose(found["familiarity"], answers.familiarity).mean() > 0.99


@pytest.mark.parametrize(
    "settings",
    [{}, {"method": "nb"}, {"method": "svm", "weighting": "binary"}, {"label_separator": "|"}],
    ids=str,
)
def test_the_graph_answers_as_the_model_on_all_of_unicode(settings, tmp_path):
    assert_alike(trained(**settings), Inputs([unicode_texts(2, 1000)]), tmp_path / "m.onnx")


@pytest.mark.parametrize("file", RELEASED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_released_models_export(file, tmp_path):
    model = open_model(file)
    model = replace(model, tokenizer=model.tokenizer.without("html", "urls"))  # These steps are refused.
    assert_alike(model, classifier._sample(model), tmp_path / "m.onnx")


def test_each_column_is_an_input(tmp_path):
    kinds = random.Random(0).choices(["by post", "café", "", "x"], k=300)
    # Spark gives columns such names as _c1, which are like those of the graph's own values.
    frame = pl.DataFrame({"title": unicode_texts(1, 300), "_c1": unicode_texts(2, 300), "kind": kinds})
    model = lt.Classifier(text=["title", "_c1"], category=["kind"]).fit(frame, [len(k) % 2 for k in kinds]).fitted
    inputs = Inputs([unicode_texts(3, 5), unicode_texts(4, 5)], [["by post", "café", "", "new", "a by post"]])
    assert_alike(model, inputs, tmp_path / "m.onnx")

    padded = frame.head(20).with_columns(kind=" " + pl.col("kind") + "\u00a0\n")
    found = runner(tmp_path / "m.onnx")(padded.to_dict(as_series=False))["probabilities"]
    np.testing.assert_allclose(found, lt.Classifier.from_model(model).predict_proba(padded), atol=1e-4, rtol=0)


def test_bad_input_has_a_defined_answer(model, tmp_path):
    lt.Classifier.from_model(model).export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes
    text = unicode_texts(1, 300)[0]
    cases = {
        b"": [],
        b"\0": [""],
        text.encode(): [text],
        b"\xff\xe2\x80" + text.encode() + b"\xc3\0": [text],
        b"a" * 1_000_000 + b"\0": ["a" * 1_000_000],
    }
    for data, texts in cases.items():
        found = session.run(["probabilities"], {"text": np.frombuffer(data, np.uint8)})[0]
        expected = model.answer(Inputs([texts])).probabilities if texts else np.zeros((0, len(model.classes)))
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0)


def test_a_step_that_a_graph_cannot_run_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="html, stems"):
        export_classifier(trained(method="nb", cleaning="html,stems"), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_nothing_is_written_if_the_graph_differs(model, tmp_path, monkeypatch):
    other = classifier._build(replace(model, priors=model.priors[::-1]))
    monkeypatch.setattr(classifier, "_build", lambda model: other)
    (tmp_path / "m.onnx").write_text("old")
    with pytest.raises(InputError, match="differ in their probabilities"):
        export_classifier(model, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_text() == "old"


def test_the_printed_python_runs(model, tmp_path, capsys):
    model.save(tmp_path / "m.lxt")
    with pytest.raises(SystemExit, match="0"):
        run_command(["export", str(tmp_path / "m.lxt"), "-o", str(tmp_path / "m.onnx")])
    lines = capsys.readouterr().out.partition("From JavaScript")[0].splitlines()
    code = "\n".join(line.strip() for line in lines if line.startswith("    "))
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed == f"{model.answer(Inputs([['some text']])).names(model.classes, None).to_list()}\n"
