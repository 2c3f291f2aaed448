import contextlib
from dataclasses import replace

import numpy as np
import pytest

from lextally import InputError
from lextally.io.modelfile import read_model
from lextally.nextword.model.word_model import WordModel


@pytest.fixture(scope="module")
def adapted(full, unseen):
    return full.learn([f"{line} Zork" for line in 3 * unseen]).forget("dak")


@pytest.fixture(scope="module")
def stored(adapted, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.lxt"
    adapted.save(path)
    return read_model(path)


def test_a_reloaded_model_is_the_same(adapted, stored, saved, unseen):
    model = WordModel.from_saved(stored)
    assert [model.suggest(line[:9]) for line in unseen] == [adapted.suggest(line[:9]) for line in unseen]
    assert model.info() == adapted.info()
    assert len(saved(model)) == model.size_bytes == stored.size


def test_an_array_of_the_wrong_length_is_refused(stored):
    for name, array in stored.arrays.items():
        with pytest.raises(InputError, match="damaged"):
            WordModel.from_saved(replace(stored, arrays=stored.arrays | {name: array[: len(array) // 2 - 1]}))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_altered_arrays_are_refused_or_harmless(stored):
    random, opened = np.random.default_rng(0), 0
    for name in 6 * list(stored.arrays):
        array = stored.arrays[name].copy()
        data = array.reshape(-1).view(np.uint8)
        data[random.integers(len(data), size=2)] = random.integers(256, size=2)
        with contextlib.suppress(InputError):
            model = WordModel.from_saved(replace(stored, arrays=stored.arrays | {name: array}))
            assert all(len(model.suggest(text)) <= 3 for text in ("", "bak cak ", "bak c", "bka"))
            opened += 1
    assert 0 < opened < 6 * len(stored.arrays)


@pytest.mark.parametrize("meta", [{"method": "other"}, {"classes": [3]}, {"tokenizer": 1}, {"rows": None}], ids=str)
def test_odd_metadata_is_refused(stored, meta):
    with pytest.raises(InputError, match="damaged"):
        WordModel.from_saved(replace(stored, meta=stored.meta | meta))
