"""Write a graph to its file, but only once a runtime has loaded it and answered as the model does."""

import json
import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lextally.export.graph import Graph
from lextally.io.safety.atomic import atomic_path
from lextally.io.safety.guard import ONNX
from lextally.runtime.errors import InputError, import_extra
from lextally.runtime.results import Result

Run = Callable[[Mapping[str, Sequence[str]]], dict[str, np.ndarray]]


@dataclass(frozen=True)
class OnnxExport(Result):
    """This says what an ONNX file holds.

    Attributes
    ----------
    path : str
    size : int
        The size of the file in bytes.
    inputs, outputs : list of str
        Their names in the graph.
    left_out : list of str
        The parts of the model that the graph lacks.
    """

    path: str
    size: int
    inputs: list[str]
    outputs: list[str]
    left_out: list[str]


def as_input(texts: Sequence[str]) -> np.ndarray:
    return np.frombuffer(unicodedata.normalize("NFC", "".join(f"{text}\0" for text in texts)).encode(), np.uint8)


def runner(source: bytes | str | Path) -> Run:
    """Load a graph, and give a function from each input's texts to the outputs by name."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = import_extra("onnxruntime", "onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]

    def run(inputs: Mapping[str, Sequence[str]]) -> dict[str, np.ndarray]:
        results = session.run(names, {name: as_input(texts) for name, texts in inputs.items()})
        return dict(zip(names, results, strict=True))

    return run


def require_same(same: Any, what: str) -> None:
    if not np.all(same):
        raise InputError(
            f"The graph and the model differ in their {what}, so nothing was written. This is a fault in lextally or "
            "onnxruntime. Please report it with the output of `lextally info`, and use `lextally serve` meanwhile."
        )


def write_checked(
    graph: Graph, path: str | Path, metadata: dict[str, Any], check: Callable[[Run], None], left_out: list[str]
) -> OnnxExport:
    """Write the graph unless `check` raises. Each value of the metadata is stored as JSON."""
    ONNX.check(path)
    data = graph.to_bytes({name: json.dumps(value, ensure_ascii=False) for name, value in metadata.items()})
    check(runner(data))
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)
    inputs, outputs = ([end.name for end in ends] for ends in (graph.inputs, graph.outputs))
    return OnnxExport(str(path), len(data), inputs, outputs, left_out)
