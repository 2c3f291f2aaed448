import json
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from lextally.io import modelfile
from lextally.io.modelfile import read_model, save_model, saved_size
from lextally.runtime.errors import InputError

META = {"labels": ["001", "NA", 'é "x" 00000000 '], "alpha": 0.1}
ARRAYS = {
    "bytes": np.arange(3, dtype=np.uint8),
    "transposed": np.arange(6, dtype=np.float32).reshape(2, 3).T,
    "big-endian": np.arange(4, dtype=">i8")[::2],
    "empty": np.zeros((0, 2), np.float16),
    "flags": np.array([True, False]),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    save_model(path := tmp_path_factory.mktemp("models") / "m.lxt", "test", META, ARRAYS)
    return path


def open_bytes(path, content):
    (other := path.with_name("other.lxt")).unlink(missing_ok=True)
    other.write_bytes(content)
    return read_model(other)


def with_checksum(content):
    """The checksum as the manual gives it."""
    at = content.index(b" ", 8) + 1
    return content[:at] + b"%08x" % zlib.crc32(content[:at] + content[at + 8 :]) + content[at + 8 :]


def test_a_model_comes_back_and_safetensors_reads_it_too(path):
    saved = read_model(path)
    assert (saved.kind, saved.meta, saved.size) == ("test", META, saved_size("test", META, ARRAYS))
    for arrays in (saved.arrays, load_file(path)):
        assert {k: (a.shape, a.tolist()) for k, a in arrays.items()} == {
            k: (a.shape, a.tolist()) for k, a in ARRAYS.items()
        }
    assert with_checksum(path.read_bytes()) == path.read_bytes()


def test_equal_models_have_equal_bytes(path, tmp_path):
    save_model(tmp_path / "again.lxt", "test", META, dict(reversed(ARRAYS.items())))
    assert (tmp_path / "again.lxt").read_bytes() == path.read_bytes()


def test_an_open_model_outlives_the_saving_of_another_over_it(tmp_path):
    save_model(tmp_path / "m.lxt", "test", {}, {"a": np.arange(10_000)})
    array = read_model(tmp_path / "m.lxt").array("a", np.int64)
    save_model(tmp_path / "m.lxt", "test", {}, {})
    assert array.sum() == 49_995_000


def test_an_open_model_outlives_a_copy_over_its_file(tmp_path):
    save_model(tmp_path / "m.lxt", "test", {}, {"a": np.arange(10_000)})
    array = read_model(tmp_path / "m.lxt").array("a", np.int64)
    (tmp_path / "m.lxt").write_bytes(bytes(100_000))
    assert array.sum() == 49_995_000


def test_every_cut_and_every_flipped_byte_is_refused(path):
    content = path.read_bytes()
    for at, byte in enumerate(content):
        for damaged in (content[:at], content[:at] + bytes([byte ^ 1 << at % 8]) + content[at + 1 :], content + b"\0"):
            with pytest.raises(InputError):
                open_bytes(path, damaged)


def test_a_newer_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "FORMAT", modelfile.FORMAT + 1)
        save_model(tmp_path / "m.lxt", "test", {}, {})
    with pytest.raises(InputError, match="Upgrade lextally"):
        read_model(tmp_path / "m.lxt")


def test_other_things_are_not_models(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\na,b\n")
    for name, message in [("a.csv", "not a lextally model"), ("absent", "does not exist"), (".", "is a folder")]:
        with pytest.raises(InputError, match=message):
            read_model(tmp_path / name)


def test_an_array_is_checked_when_it_is_asked_for(path):
    for name, dtype in [("absent", np.uint8), ("bytes", np.int32), ("transposed", np.float32)]:
        with pytest.raises(InputError, match=f"damaged.*{name}"):
            read_model(path).array(name, dtype)


odd = st.recursive(
    st.none() | st.integers(-9, 99) | st.floats() | st.sampled_from(["I64", 2**70]), st.lists, max_leaves=3
)


@given(st.sampled_from(list(ARRAYS)), st.sampled_from(["dtype", "shape", "data_offsets"]), odd)
def test_an_odd_header_under_a_right_checksum_is_refused_or_stays_in_the_file(path, name, field, value):
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:end])
    header[name][field] = value
    text = json.dumps(header, separators=(",", ":")).encode().ljust(2040)
    try:
        saved = open_bytes(path, with_checksum(len(text).to_bytes(8, "little") + text + content[end:]))
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert saved.arrays[name].nbytes <= len(content) - end
