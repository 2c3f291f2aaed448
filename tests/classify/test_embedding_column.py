"""Vectors that the data already has. The texts here are noise, so only the vectors can tell the classes apart."""

import json

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.runtime.errors import InputError


def rows(count, seed):
    random = np.random.default_rng(seed)
    codes = np.arange(count) % 3
    vectors = 7 * (np.eye(8)[codes] + random.normal(0, 0.15, (count, 8)))
    texts = [" ".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), 8)) for _ in codes]
    return pl.DataFrame({"text": texts, "vector": vectors.tolist(), "label": np.array(["x", "y", "z"])[codes]})


def spelt(frame, spell):
    return frame.with_columns(pl.Series("vector", [spell(vector) for vector in frame["vector"].to_list()]))


@pytest.fixture(scope="module")
def model():
    return lt.Classifier(embedding="vector").fit(rows(150, 0), "label")


def test_the_vectors_are_learned_saved_and_explained(model, tmp_path):
    new = rows(60, 1)
    assert lt.Classifier(text="text").fit(rows(150, 0), "label").score(new) < 0.6 < 0.95 < model.score(new)
    model.save(tmp_path / "model.lxt")
    loaded = lt.load(tmp_path / "model.lxt")
    assert loaded.embedding == "vector"
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
    reasons = loaded.explain(new.row(0, named=True))
    assert reasons.words[0].word == "(meaning)"
    assert reasons.bias + sum(word.weight for word in reasons.words) == pytest.approx(reasons.score, abs=1e-4)


@pytest.mark.parametrize(
    "spell", [json.dumps, lambda v: str(np.array(v)), lambda v: " ".join(map(str, v)), lambda v: [5 * x for x in v]]
)
def test_neither_the_spelling_nor_the_scale_of_a_vector_matters(model, spell):
    new = rows(9, 1)
    np.testing.assert_allclose(model.predict_proba(spelt(new, spell)), model.predict_proba(new), atol=1e-5)


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ([1.0] * 7, "has 7 values. It needs 8"),
        ([1.0] * 7 + [np.nan], "has 'NaN' as value 8"),
        ([np.inf] + [1.0] * 7, "has 'inf' as value 1"),
        ("[1, 2, 3, ..., 5, 6, 7, 8]", "has '...' as value 4"),
        (None, "is empty"),
    ],
)
def test_a_bad_vector_is_refused_by_its_row(model, vector, message):
    table = rows(30, 1).to_dict(as_series=False)
    table["vector"][0] = vector
    for use in (model.predict, lambda table: lt.Classifier(embedding="vector").fit(table, "label")):
        with pytest.raises(InputError, match=f"On row 1 of the data, vector {message}"):
            use(table)


def test_a_blank_row_needs_no_vector(model):
    assert model.predict_proba({"text": [""], "vector": [None]})[0] == pytest.approx([1 / 3] * 3)


def test_mistakes_in_the_options_are_named(model):
    table = rows(30, 1)
    with pytest.raises(InputError, match="reads vectors from a column 'vector'"):
        model.predict(["a text alone"])
    with pytest.raises(InputError, match="names a column"):
        lt.Classifier(embedding=np.ones((30, 8))).fit(table, "label")
    with pytest.raises(InputError, match="Leave out one"):
        lt.Classifier(embedding="vector", encoder="any").fit(table, "label")
    with pytest.raises(InputError, match="does not hold vectors"):
        lt.Classifier(embedding="label").fit(table, "label")


def test_a_pool_is_labelled_through_its_vectors_and_can_be_distilled():
    table = rows(150, 0)
    labels = table["label"].to_list()[:9] + [None] * 141
    pooled = lt.Classifier(embedding="vector", classes=["x", "y", "z"]).fit(table.drop("label"), labels)
    assert pooled.model_.about["pool"]["used"]
    assert pooled.score(rows(60, 1)) > 0.9
    distilled = lt.Classifier(embedding="vector", distil=True).fit(table.drop("label"), labels)
    assert distilled.score(table["text"], table["label"]) > 0.8


def test_the_commands_read_the_column_from_any_format(cli, tmp_path):
    train, new, model = tmp_path / "train.parquet", tmp_path / "new.csv", tmp_path / "model.lxt"
    rows(150, 0).write_parquet(train)
    spelt(rows(60, 1), json.dumps).write_csv(new)
    cli("train", "classifier", train, "--embedding", "vector", "-o", model)
    assert cli("evaluate", model, new, "--json").json["accuracy"] > 0.95
    assert cli("explain", model, "a b", "[0, 1, 0, 0, 0, 0, 0, 0]", "--json").json["prediction"] == "y"
    spelt(rows(6, 1), lambda vector: json.dumps(vector[1:])).write_csv(new)
    assert "line 2 of new.csv, vector has 7 values" in cli("predict", model, new, code=2).err.replace(
        f"{tmp_path}/", ""
    )


def test_the_server_warms_up_and_takes_a_vector_as_text(model):
    from lextally.web.classifier import ClassifierService

    service = ClassifierService(model.model_)
    service.warm()
    assert service.predictions([{"text": "a b", "vector": "[0, 0, 1, 0, 0, 0, 0, 0]"}])["prediction"].to_list() == ["z"]
