"""A classifier as the JSON and arrays of a model file. A shrunk model's arrays are deflated."""

import math
import zlib
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lextally.classify.blending import Decision
from lextally.classify.blocks import CATEGORY, CHARACTERS, KINDS, Block
from lextally.classify.examples import LABEL_TYPES, Columns
from lextally.classify.model import TextClassifier
from lextally.classify.recipe import WEIGHTINGS
from lextally.counts.features import Features
from lextally.io.modelfile import SavedModel
from lextally.learn.calibration import Calibration
from lextally.learn.embedding import load_embedding
from lextally.text.tokenizer import Tokenizer

_MOST_INFLATED = 2_000_000_000


def to_saved(model: TextClassifier) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays: dict[str, Any] = {"priors": model.priors, "fingerprints": model.fingerprints}
    blocks = []
    for number, block in enumerate(model.blocks):
        features, feature_arrays = block.features.to_saved(f"block{number}")
        blocks.append({"kind": block.kind, "column": block.column, **features})
        arrays |= feature_arrays | {f"block{number}.scale": block.scale}
    embedding, embedding_arrays = model.embedding.to_saved() if model.embedding else (None, {})
    arrays |= embedding_arrays
    if model.decision.thresholds is not None:
        arrays["thresholds"] = model.decision.thresholds
    meta = {
        "columns": asdict(model.columns),
        "tokenizer": model.tokenizer.to_meta(),
        "weighting": model.weighting,
        "blocks": blocks,
        "embedding": embedding,
        "classes": model.classes,
        "calibration": asdict(model.decision.calibration),
        "fingerprint_share": model.fingerprint_share,
        "about": model.about,
    }
    if model.steps is None:
        return meta, arrays | {"table": model.table}
    multiples = np.rint(model.table[:-1] / model.steps[:, None]).astype(np.int8)
    arrays |= {"multiples": multiples, "steps": model.steps, "intercepts": model.table[-1]}
    meta["deflated"] = {name: [array.dtype.newbyteorder("<").str, array.shape] for name, array in arrays.items()}
    return meta, {name: _deflate(array) for name, array in arrays.items()}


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


def from_saved(saved: SavedModel) -> TextClassifier:
    meta, steps = saved.meta, None
    if "deflated" in meta:
        saved = replace(saved, arrays={name: _inflate(saved, name, *form) for name, form in meta["deflated"].items()})
        steps = saved.array("steps", np.float32)
        weights = saved.array("multiples", np.int8, 2) * steps[:, None]
        table = np.vstack([weights, saved.array("intercepts", np.float32)])
    else:
        table = saved.array("table", np.float32, 2)
    columns, tokenizer, classes = Columns(**meta["columns"]), Tokenizer.from_meta(meta["tokenizer"]), meta["classes"]
    factors, knee = meta["calibration"]["factors"], meta["calibration"]["knee"]
    saved.require(len(factors) == 4 and knee > 0 and 0 < meta["fingerprint_share"] <= 1, "a figure is out of range")
    thresholds = saved.array("thresholds", np.float64) if columns.label_separator else None
    model = TextClassifier(
        columns,
        tokenizer,
        meta["weighting"],
        [_block(saved, f"block{number}", block, columns) for number, block in enumerate(meta["blocks"])],
        load_embedding(meta["embedding"], saved, tokenizer),
        table,
        classes,
        saved.array("priors", np.float64),
        Decision(Calibration(tuple(map(float, factors)), float(knee)), thresholds),
        saved.array("fingerprints", np.uint64),
        float(meta["fingerprint_share"]),
        steps,
        dict(meta["about"]),
    )
    spare = len(table) - 1 - model.starts[-1]
    saved.require(model.blocks and (spare > 0 if model.embedding else spare == 0), "its weights and features differ")
    saved.require(
        len(classes) > 0
        and isinstance(classes, list)
        and all(isinstance(name, str) for name in (*classes, *columns.text, *columns.category, columns.label))
        and len(classes)
        == table.shape[1]
        == len(model.priors)
        == len(model.priors if thresholds is None else thresholds),
        "its weights and classes differ",
    )
    saved.require(model.weighting in WEIGHTINGS and columns.label_type in LABEL_TYPES, "it names an unknown setting")
    return model


def _block(saved: SavedModel, name: str, meta: dict[str, Any], columns: Columns) -> Block:
    features, scale = Features.from_saved(saved, name, meta), saved.array(f"{name}.scale", np.float32)
    kind, column = meta["kind"], meta["column"]
    saved.require(
        kind in KINDS
        and column in range(len(columns.category if kind == CATEGORY else columns.text))
        and features.unit == ("char_wb" if kind == CHARACTERS else "word")
        and len(scale) == features.width,
        f"its {name} is inconsistent",
    )
    return Block(kind, int(column), features, scale)
