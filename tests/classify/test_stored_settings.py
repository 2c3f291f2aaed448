"""A saved classifier answers by the settings in its file, and needs no training code to do so."""

import subprocess
import sys
from dataclasses import replace

import numpy as np

import lextally as lt


def test_settings_that_change_answers_come_from_the_file(topics, tmp_path):
    texts, labels = topics(400)
    model = lt.Classifier("svm", length=True).fit(texts, labels).model_

    def saved(**changes):
        replace(model, **changes).save(tmp_path / "model.lxt")
        return lt.load(tmp_path / "model.lxt")

    usual = saved()
    for change in ({"confidence_weight": 9}, {"idf_steps": 4}):
        changed = saved(familiarity=replace(model.familiarity, **change))
        assert not np.allclose(changed.familiarity(texts), usual.familiarity(texts))
    strict = saved(familiarity=replace(model.familiarity, very_unfamiliar=1))
    assert set(strict.predict(texts, min_confidence=0.01)) == {None} != set(usual.predict(texts, min_confidence=0.01))
    heavier = saved(blocks=[replace(block, non_text_norm=5) for block in model.blocks])
    assert not np.allclose(heavier.predict_proba(texts), usual.predict_proba(texts))


def test_the_model_loads_no_training_code_or_readers():
    code = "import sys, lextally.classify.model.explanation, lextally.classify.model.predictor; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    ours = "classify.training", "classify.data", "learn.linear", "learn.calibration", "runtime.cluster", "io.reading"
    assert not [name for name in loaded if name.startswith(("sklearn", *(f"lextally.{part}" for part in ours)))]
