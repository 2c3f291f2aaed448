"""Models saved by past releases open, and answer as they did then. Never make these files again: add new ones."""

import json
from pathlib import Path

import pytest

import lextally as lt

FOLDER = Path(__file__).parent / "released"


def answers(model, inputs):
    """For each input, what the model says and the numbers behind it."""
    if isinstance(model, lt.NextWordModel):
        found = [model.suggest(text) for text in inputs]
        return [[[item.word for item in row], [item.probability for item in row]] for row in found]
    numbers = model.predict_proba(inputs) if isinstance(model, lt.Classifier) else model.decision_function(inputs)
    return [list(pair) for pair in zip(model.predict(inputs).tolist(), numbers.tolist(), strict=True)]


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.lxt")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_answers_as_it_did(path, tmp_path):
    stored = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    lt.load(path).save(tmp_path / "again.lxt")
    for model in (lt.load(path), lt.load(tmp_path / "again.lxt")):
        expected = [[said, pytest.approx(numbers, abs=1e-5)] for said, numbers in stored["answers"]]
        assert answers(model, stored["inputs"]) == expected


def test_every_kind_of_model_is_there():
    kinds = {type(lt.load(path)) for path in FOLDER.glob("*/*.lxt")}
    assert kinds == {lt.Classifier, lt.RelevanceModel, lt.NextWordModel}
