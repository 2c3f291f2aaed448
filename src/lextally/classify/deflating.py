"""The arrays of a shrunk model, deflated one by one."""

import math
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel

_MOST_INFLATED = 2_000_000_000


def deflated(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The arrays as deflated bytes, and the JSON with their types and shapes added."""
    forms = {name: [array.dtype.newbyteorder("<").str, array.shape] for name, array in arrays.items()}
    return meta | {"deflated": forms}, {name: _deflate(array) for name, array in arrays.items()}


def inflated(saved: SavedModel) -> SavedModel:
    return replace(saved, arrays={name: _inflate(saved, name, *form) for name, form in saved.meta["deflated"].items()})


def _deflate(array: np.ndarray) -> np.ndarray:
    """Each item's first byte, then each one's second and so on: the high bytes are then long runs."""
    planes = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).view(np.uint8).reshape(-1, array.itemsize).T
    deflater = zlib.compressobj(strategy=zlib.Z_RLE if array.dtype == np.int8 else zlib.Z_DEFAULT_STRATEGY)
    return np.frombuffer(deflater.compress(planes.tobytes()) + deflater.flush(), np.uint8)


def _inflate(saved: SavedModel, name: str, code: str, shape: list[int]) -> np.ndarray:
    dtype = np.dtype(code)
    size = math.prod(shape) * dtype.itemsize
    saved.require(dtype.kind in "biuf" and 0 <= size <= _MOST_INFLATED, f"its array {name} has the wrong type or size")
    try:
        planes = zlib.decompressobj().decompress(saved.array(name, np.uint8).data, size + 1)
    except zlib.error as error:
        raise ValueError(error) from error
    return np.frombuffer(planes, np.uint8).reshape(dtype.itemsize, -1).T.copy().view(dtype).reshape(shape)
