"""The model file: arrays and JSON in one safetensors file, with a format version and a checksum."""

import json
import mmap
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lextally.io.safety.atomic import atomic_path
from lextally.io.safety.guard import MODEL
from lextally.runtime.errors import InputError
from lextally.runtime.results import to_plain

FORMAT = 3

_DTYPES = {"BOOL": np.dtype(bool)} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind in "iuf"
    for size in (1, 2, 4, 8)
    if kind != "f" or size > 1
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
# Every file starts alike after its eight bytes of length, so the checksum can cover every byte but its own.
_START = re.compile(rb'\{"__metadata__":\{"lextally":"(\d{1,9}) ([0-9a-f]{8}) ')
_ALIGNMENT = 64
_WORTH_MAPPING = 32_000_000  # A smaller model is copied into memory, where overwriting its file cannot change it.


def _layout(kind: str, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> tuple[bytes, list[np.ndarray]]:
    """Build the header, with zeros for the checksum, and order the arrays widest first, which keeps all aligned."""
    about = json.dumps({"kind": kind, "meta": meta}, separators=(",", ":"), default=to_plain)
    entries: dict[str, Any] = {"__metadata__": {"lextally": f"{FORMAT} 00000000 {about}"}}
    names, offset = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name)), 0
    for name in names:
        array = arrays[name]
        span = [offset, offset + array.nbytes]
        entries[name] = {"dtype": _CODES[array.dtype.newbyteorder("<")], "shape": array.shape, "data_offsets": span}
        offset += array.nbytes
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    return len(text).to_bytes(8, "little") + text, [arrays[name] for name in names]


def _checksum(header: bytes, digits: tuple[int, int], rest: list[Any]) -> bytes:
    value = zlib.crc32(header[: digits[0]] + header[digits[1] :])
    for buffer in rest:
        value = zlib.crc32(buffer, value)
    return b"%08x" % value


def saved_size(kind: str, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> int:
    """Compute the exact size of the file that `save_model` would write."""
    header, ordered = _layout(kind, meta, arrays)
    return len(header) + sum(array.nbytes for array in ordered)


def save_model(path: str | Path, kind: str, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    MODEL.check(path)
    if broken := [name for name, array in arrays.items() if array.dtype.kind == "f" and not np.isfinite(array).all()]:
        raise InputError(
            f"Training gave numbers that are not finite (in {broken[0]}), so the model was not saved. "
            "Look for extreme weights or settings."
        )
    header, ordered = _layout(kind, meta, arrays)
    buffers = [np.ascontiguousarray(a, a.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data for a in ordered]
    start = header.index(b" 00000000 ", 8) + 1
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.write(header[:start] + _checksum(header, (start, start + 8), buffers) + header[start + 8 :])
        file.writelines(buffers)


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A model file whose checksum is right. Whoever builds a model from it still checks every index it will follow."""

    name: str
    kind: str
    meta: dict[str, Any]
    size: int
    arrays: dict[str, np.ndarray]

    def has(self, name: str) -> bool:
        return name in self.arrays

    def array(self, name: str, dtype: DTypeLike, ndim: int = 1) -> np.ndarray:
        """Give a view of the file's bytes. Writing to it changes only this process's copy."""
        self.require(self.has(name), f"it has no array {name}")
        array = self.arrays[name]
        self.require(array.dtype == dtype and array.ndim == ndim, f"its array {name} has the wrong type or shape")
        return array

    def require(self, condition: object, what: str) -> None:
        if not condition:
            raise _damaged(self.name, what)

    def checking(self) -> Any:
        """Open a block in which errors caused by odd metadata become the refusal of a damaged model."""
        return _checking(self.name)


def _damaged(name: str, what: str) -> InputError:
    return InputError(f"{name} is a damaged model file ({what}). Copy it again, or train the model again.")


@contextmanager
def _checking(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise _damaged(name, f"{type(error).__name__}: {str(error)[:80]}") from error


def read_model(path: str | Path, share: bool = True) -> SavedModel:
    """Open and check a file. With `share`, processes share a large one's memory, so it must not be written over."""
    name = str(path)
    if not Path(path).is_file():
        problem = "is a folder" if Path(path).is_dir() else "is not a file" if Path(path).exists() else "does not exist"
        raise InputError(f"{name} {problem}. Give the model file that `lextally train` saved.")
    with Path(path).open("rb") as file:
        first = file.read(128)
        if not (start := _START.match(first, 8)):
            raise InputError(
                f"{name} is not a lextally model, or its start is damaged. Give the file that `lextally train` saved."
            )
        # The map is copy-on-write, because Numba would compile every kernel again for read-only arrays.
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    if len(data) < _WORTH_MAPPING or not share:
        data = np.array(data).data
    if int(start[1]) > FORMAT:
        raise InputError(f"{name} has model format {int(start[1])}, newer than this version reads. Upgrade lextally.")
    if _checksum(first, start.span(2), [data[len(first) :]]) != start[2]:
        raise _damaged(name, "it is cut short or altered: the checksum does not match")
    with _checking(name):
        end = 8 + int.from_bytes(first[:8], "little")
        entries = json.loads(bytes(data[8:end]))
        about = json.loads(entries.pop("__metadata__")["lextally"].split(" ", 2)[2])
        arrays = {key: _view(data[end:], entry) for key, entry in entries.items()}
        saved = SavedModel(name, about["kind"], about["meta"], len(data), arrays)
    saved.require(isinstance(saved.kind, str) and isinstance(saved.meta, dict), "it does not say what it holds")
    saved.require(all(array.flags.aligned for array in arrays.values()), "an array is out of line")
    return saved


def _view(data: memoryview, entry: dict[str, Any]) -> np.ndarray:
    start, stop = entry["data_offsets"]
    if not 0 <= start <= stop <= len(data):
        raise ValueError("an array lies outside the file")
    return np.frombuffer(data[start:stop], _DTYPES[entry["dtype"]]).reshape(entry["shape"])
