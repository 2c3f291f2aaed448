"""Labelling with vectors that the data already has. The texts are noise, so only the vectors can help."""

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.runtime.errors import InputError

RANDOM = np.random.default_rng(0)
TRUTH = np.array(["x", "y", "z"] * 50)
VECTORS = np.tile(np.eye(8)[:3], (50, 1)) + RANDOM.normal(0, 0.15, (150, 8))
TEXTS = [" ".join(RANDOM.choice(list("abcdefghijklmnopqrstuvwxyz"), 8)) for _ in TRUTH]


def test_labels_spread_through_the_given_vectors():
    labeller = lt.Labeller(TEXTS, ["x", "y", "z"], embedding=VECTORS)
    rows = labeller.next(9)
    labeller.answer(rows, TRUTH[rows].tolist())
    classes, shares = labeller.probabilities(range(150))
    assert (np.array(classes)[shares.argmax(axis=1)] == TRUTH).mean() > 0.9
    assert labeller.model().score({"text": TEXTS, "embedding": VECTORS}, TRUTH) > 0.9


def test_each_text_needs_a_vector():
    with pytest.raises(InputError, match="differ in length"):
        lt.Labeller(TEXTS, embedding=VECTORS[1:])


def test_the_sheet_keeps_the_vectors_for_training(cli, tmp_path):
    data, sheet = tmp_path / "data.parquet", tmp_path / "sheet.csv"
    labels = [*TRUTH[:30], *[None] * 120]
    pl.DataFrame({"text": TEXTS, "vector": VECTORS.tolist(), "label": labels}).write_parquet(data)
    assert "--embedding vector" in cli("label", data, "--embedding", "vector", "--next", 3, "-o", sheet).out
    trained = cli("train", "classifier", sheet, "--embedding", "vector", "-o", tmp_path / "model.lxt", "--json")
    assert trained.json["accuracy"] > 0.9
