"""With several labels to a row, a row that nobody answered is not a row to which no label applies."""

import numpy as np
import polars as pl
import pytest

import lextally as lt

TEXTS = [f"{words} number {n}" for n in range(40) for words in ("red apple", "blue sea", "red and blue flag")]
ROWS = pl.DataFrame({"text": TEXTS, "label": ["red", "blue", "red|blue"] * 40})
ANSWERED = pl.int_range(pl.len()) < 30


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("column", "yes", "no"), [("asked", "random", ""), ("answer", "accept", "ignore")])
def test_every_way_of_scoring_leaves_out_unanswered_rows(tmp_path, column, yes, no):
    partly = ROWS.with_columns(
        pl.when(ANSWERED).then("label").otherwise(pl.lit("")),
        pl.when(ANSWERED).then(pl.lit(yes)).otherwise(pl.lit(no)).alias(column),
    )
    partly.write_csv(tmp_path / "partly.csv")
    model = lt.Classifier("svm", label_separator="|").fit(ROWS, "label")
    tested = lt.Classifier("svm", label_separator="|").fit(ROWS, "label", test=partly).held_out_
    for result in (model.evaluate(partly), model.evaluate(tmp_path / "partly.csv"), tested):
        assert (result.rows, result.accuracy) == (30, 1)
        assert "Left out 90 of 120 rows: no label." in result.warnings
    assert model.score(partly, sample_weight=np.ones(120)) == 1
    compared = lt.compare([model, model], partly)
    assert (compared.labelled_rows, compared.models[0].accuracy) == (30, 1)
    assert model.evaluate(partly.drop(column)).accuracy == 0.25
