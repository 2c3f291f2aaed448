"""Training without an encoder names the one that suits the texts."""

import polars as pl
import pytest

from lextally.cli.classify import ENGLISH_ENCODER, MULTILINGUAL_ENCODER


@pytest.mark.parametrize(
    ("texts", "options", "named"),
    [
        (["a good café", "bad food"], [], [ENGLISH_ENCODER]),
        (["enak sekali", "tidak enak"], ["--language", "id"], [MULTILINGUAL_ENCODER]),
        (["очень вкусно ok", "很难吃"], [], [MULTILINGUAL_ENCODER]),
        (["a good café", "bad food"], ["--method", "nb"], []),
    ],
)
def test_one_line_names_the_encoder(cli, tmp_path, texts, options, named):
    pl.DataFrame({"text": texts * 5, "label": ["good", "bad"] * 5}).write_csv(tmp_path / "rows.csv")
    lines = cli("train", "classifier", tmp_path / "rows.csv", *options, "-o", tmp_path / "model.lxt").out.splitlines()
    assert [line.split()[-1] for line in lines if "--encoder" in line] == named
