import contextlib
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from lextally import InputError
from lextally.io.modelfile import read_model
from lextally.nextword.adaptable import AdaptableModel


@pytest.fixture(scope="module")
def adapted(full, unseen):
    return full.learn([f"{line} Zork" for line in 3 * unseen]).forget("dak")


@pytest.fixture(scope="module")
def stored(adapted, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.lxt"
    adapted.save(path)
    return read_model(path)


def test_a_reloaded_model_is_the_same(adapted, stored, saved, unseen):
    model = AdaptableModel.from_saved(stored)
    assert [model.suggest(line[:9]) for line in unseen] == [adapted.suggest(line[:9]) for line in unseen]
    assert model.info() == adapted.info()
    assert len(saved(model)) == model.size_bytes == stored.size


def test_an_array_of_the_wrong_length_is_refused(stored):
    for name, array in stored.arrays.items():
        with pytest.raises(InputError, match="damaged"):
            AdaptableModel.from_saved(replace(stored, arrays=stored.arrays | {name: array[: len(array) // 2 - 1]}))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_altered_arrays_are_refused_or_harmless(stored):
    random, opened = np.random.default_rng(0), 0
    for name in 6 * list(stored.arrays):
        array = stored.arrays[name].copy()
        data = array.reshape(-1).view(np.uint8)
        data[random.integers(len(data), size=2)] = random.integers(256, size=2)
        with contextlib.suppress(InputError):
            model = AdaptableModel.from_saved(replace(stored, arrays=stored.arrays | {name: array}))
            assert all(len(model.suggest(text)) <= 3 for text in ("", "bak cak ", "bak c", "bka"))
            opened += 1
    assert 0 < opened < 6 * len(stored.arrays)


@pytest.mark.parametrize("meta", [{"method": "other"}, {"classes": [3]}, {"tokenizer": 1}, {"rows": None}], ids=str)
def test_odd_metadata_is_refused(stored, meta):
    with pytest.raises(InputError, match="damaged"):
        AdaptableModel.from_saved(replace(stored, meta=stored.meta | meta))


@pytest.mark.parametrize(
    "constants",
    [{"cache_window": 5000}, {"cache_window": 1.5}, {"cache_backoffs": [1.0]}, {"least_phrase": 0.0}, {"other": 1}],
    ids=str,
)
def test_odd_constants_are_refused(stored, constants):
    with pytest.raises(InputError, match="damaged"):
        AdaptableModel.from_saved(replace(stored, meta=stored.meta | {"constants": constants}))


@pytest.mark.parametrize(
    "change",
    [
        {"cache_window": 2},
        {"cache_decay": [1.0, 2.0]},
        {"learned_share": 0.1},
        {"typo_weights": [1.0, 1.0, 1.0]},
        {"least_phrase": 0.001},
        {"characters_read": 3},
    ],
    ids=str,
)
def test_answers_follow_the_constants_in_the_file(adapted, stored, unseen, change, tmp_path):
    def answers(model):
        return [model.suggest(line[:19]) for line in unseen[:40]]

    changed = AdaptableModel.from_saved(replace(stored, meta=stored.meta | {"constants": change}))
    changed.save(tmp_path / "changed.lxt")
    assert answers(AdaptableModel.from_saved(read_model(tmp_path / "changed.lxt"))) == answers(changed)
    assert answers(changed) != answers(adapted)


def test_a_model_that_was_never_adapted_answers_without_training_code(full, tmp_path):
    full.save(tmp_path / "model.lxt")
    program = """
import sys
from lextally.api.models import open_model
from lextally.nextword.model import arpa, scoring
model = open_model(sys.argv[1])
assert model.suggest("bak c") and scoring.explain(model, ["bak cak"])
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path / "model.lxt"], text=True).split()
    assert "lextally.nextword.model.search" in loaded
    assert not {"lextally.nextword.training", "lextally.counts.corpus", "lextally.runtime.cluster"} & set(loaded)
