"""How coefficients lie in a model file: dense or sparse; and in a shrunk model, quantised and deflated."""

import math
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.learn.coefficients import Coefficients, intercepts_of, with_intercepts, without_intercepts
from lextally.learn.matrix import Matrix

_MOST_INFLATED = 2_000_000_000


def saved_coefficients(coefficients: Coefficients, steps: np.ndarray | None) -> dict[str, np.ndarray]:
    if isinstance(coefficients, np.ndarray):
        if steps is None:
            return {"table": coefficients}
        multiples = np.rint(coefficients[:-1] / steps[:, None]).astype(np.int8)
        return {"multiples": multiples, "steps": steps, "intercepts": coefficients[-1]}
    weights = without_intercepts(coefficients)
    arrays = {
        "sparse.lengths": np.diff(weights.indptr).astype(np.uint16),
        "sparse.classes": weights.indices.astype(np.uint16),
        "intercepts": intercepts_of(coefficients),
    }
    if steps is None:
        return arrays | {"sparse.values": weights.values}
    multiples = np.rint(weights.values / steps[weights.entry_rows()]).astype(np.int8)
    return arrays | {"multiples": multiples, "steps": steps}


def load_coefficients(saved: SavedModel) -> tuple[Coefficients, np.ndarray | None]:
    """Read the coefficients, and their steps if the model was shrunk."""
    if saved.has("table"):
        return saved.array("table", np.float32, 2), None
    intercepts = saved.array("intercepts", np.float32)
    steps = saved.array("steps", np.float32) if "deflated" in saved.meta else None
    if steps is not None and not saved.has("sparse.lengths"):
        return np.vstack([saved.array("multiples", np.int8, 2) * steps[:, None], intercepts]), steps
    lengths, classes = saved.array("sparse.lengths", np.uint16), saved.array("sparse.classes", np.uint16)
    values = saved.array("sparse.values", np.float32) if steps is None else saved.array("multiples", np.int8)
    indptr = np.append(0, np.cumsum(lengths, dtype=np.int64))
    saved.require(indptr[-1] == len(classes) == len(values), "its weights and features differ")
    saved.require(classes.max(initial=0) < len(intercepts), "its weights and classes differ")
    if steps is not None:
        values = values * np.repeat(steps, lengths)
    return with_intercepts(Matrix(indptr, classes.astype(np.int32), values, len(intercepts)), intercepts), steps


def deflated(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Deflate the arrays, and add their types and shapes to the JSON."""
    forms = {name: [array.dtype.newbyteorder("<").str, array.shape] for name, array in arrays.items()}
    return meta | {"deflated": forms}, {name: _deflate(array) for name, array in arrays.items()}


def inflated(saved: SavedModel) -> SavedModel:
    return replace(saved, arrays={name: _inflate(saved, name, *form) for name, form in saved.meta["deflated"].items()})


def _deflate(array: np.ndarray) -> np.ndarray:
    """Deflate every item's first byte, then every second byte and so on, so that the high bytes form long runs."""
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
