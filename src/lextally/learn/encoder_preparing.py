"""Prepares an encoder once: converts it to ONNX if need be, exposes its middle layers, and gives it 8-bit weights."""

import json
import logging
import shutil
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lextally.learn.encoder_files import must_convert, network_file
from lextally.learn.encoder_network import MIDDLE_OUTPUTS, PROBE, PROBE_FILE, EncoderNetwork, pooled
from lextally.learn.encoder_settings import (
    SENTENCE_OUTPUT,
    SETTINGS_FILES,
    EncoderSettings,
    check_convertible,
    read_json,
)
from lextally.runtime.errors import InputError, import_extra
from lextally.runtime.notices import status

_SAMPLES = [PROBE, "grey sofa", "My card was declined at the till, and nobody could tell me why.", f"{PROBE} " * 6]
_LEAST_COSINE = 0.98  # A network that 8-bit weights typically move further than this keeps its full precision.


def prepare(folder: Path, source: str, target: Path) -> None:
    """Make `target` an encoder folder that needs neither `folder` nor PyTorch."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".") as temporary, _quiet():
        full, small = Path(temporary, "full"), Path(temporary, "small")
        if must_convert(folder):
            check_convertible(folder, source)
            status(f"Converting the encoder {source} to ONNX, which is done only once.")
            folder = convert(folder, Path(temporary, "converted"))
        file, tokenizer = network_file(folder), folder / "tokenizer.json"
        assert file is not None
        network = EncoderNetwork(file, tokenizer)
        settings = EncoderSettings.read(folder, network.outputs)
        exact = [network.output_for(text, settings) for text in _SAMPLES]
        del network
        for copy in (full, small):
            _copy_settings(folder, copy)
            shutil.copyfile(tokenizer, copy / tokenizer.name)
            np.save(copy / PROBE_FILE, exact[0])
        _expose_layers(file, full / "model.onnx")
        _quantise(full / "model.onnx", small / "model.onnx")
        close = np.median(_cosines(small, settings, [pooled(output, settings) for output in exact])) > _LEAST_COSINE
        try:
            (small if close else full).rename(target)
        except OSError:
            if not target.is_dir():  # Otherwise another process has just prepared it.
                raise


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the converters' advice, which is meant for those who call them."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _copy_settings(folder: Path, target: Path) -> None:
    target.mkdir()
    for file in (file for pattern in SETTINGS_FILES for file in folder.glob(pattern)):
        (copy := target / file.relative_to(folder)).parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)


def _cosines(folder: Path, settings: EncoderSettings, expected: Any) -> np.ndarray:
    network = EncoderNetwork(folder / "model.onnx", folder / "tokenizer.json")
    found = [pooled(network.output_for(text, settings), settings) for text in _SAMPLES]
    return np.multiply(found, expected).sum(axis=1)


def convert(folder: Path, target: Path) -> Path:
    """Export a PyTorch encoder with all its modules, and check the export against sentence-transformers."""
    library, torch, _ = (import_extra(name, "convert") for name in ("sentence_transformers", "torch", "onnxscript"))
    import_extra("transformers", "convert").logging.disable_progress_bar()
    options = {"dtype": torch.float32, "attn_implementation": "eager"}
    model = library.SentenceTransformer(str(folder), device="cpu", trust_remote_code=False, model_kwargs=options)

    class OneText(torch.nn.Module):  # type: ignore[name-defined]
        """A lone text has no padding, so only pooling takes a mask, which may leave the prompt out."""

        def __init__(self) -> None:
            super().__init__()
            self.first, self.rest = model[0], torch.nn.Sequential(*list(model)[1:])

        def forward(self, input_ids: Any, pooling_mask: Any) -> Any:
            features = self.first({"input_ids": input_ids})
            return self.rest(features | {"attention_mask": pooling_mask})[SENTENCE_OUTPUT]

    _copy_settings(folder, target)
    limit = read_json(folder / "sentence_bert_config.json") | {"max_seq_length": model.max_seq_length}
    (target / "sentence_bert_config.json").write_text(json.dumps(limit))
    model.tokenizer.backend_tokenizer.save(str(target / "tokenizer.json"))
    ids, length = torch.tensor([model.tokenizer("An example.")["input_ids"]]), {1: torch.export.Dim.DYNAMIC}
    torch.onnx.export(
        OneText().eval(),
        (ids, torch.ones_like(ids)),
        target / "model.onnx",
        input_names=["input_ids", "pooling_mask"],
        output_names=[SENTENCE_OUTPUT],
        dynamic_shapes=(length, length),
        verbose=False,
    )
    expected = model.encode(_SAMPLES, prompt="", normalize_embeddings=True, show_progress_bar=False)
    if not _cosines(target, EncoderSettings.read(target, [SENTENCE_OUTPUT]), expected).min() > 0.999:
        raise InputError(f"The encoder {folder} gives other vectors in ONNX. In Python, pass it as an object instead.")
    return target


def _expose_layers(file: Path, target: Path) -> None:
    """Add outputs for the tokens after a third and two thirds of the layers, if the graph shows where those are."""
    onnx = import_extra("onnx", "encoder")
    model = onnx.load(file.resolve(), load_external_data=False)
    onnx.load_external_data_for_model(model, str(file.parent))
    inputs = _attention_inputs(model.graph)
    if len(inputs) >= 3:
        for name, share in zip(MIDDLE_OUTPUTS, (1 / 3, 2 / 3), strict=True):
            model.graph.node.append(onnx.helper.make_node("Identity", [inputs[round(share * len(inputs))]], [name]))
            model.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 3))
    del model.graph.value_info[:]
    onnx.save(model, target, save_as_external_data=True, location="model.onnx.data")


def _attention_inputs(graph: Any) -> list[str]:
    """Name the tokens that enter each layer, by going back from its softmax to the nearest product with weights."""
    makers = {name: node for node in graph.node for name in node.output}
    from_text = {given.name for given in graph.input} - {weights.name for weights in graph.initializer}
    for node in graph.node:
        if node.op_type != "Shape" and from_text.intersection(node.input):
            from_text.update(node.output)
    found = []
    for softmax in (node for node in graph.node if node.op_type == "Softmax"):
        waiting, seen = deque([softmax]), set()
        while waiting:
            node = waiting.popleft()
            if node.op_type == "MatMul" and node.input[1] not in from_text:
                found.append(node.input[0])
                break
            new = [name for name in node.input if name in from_text and name in makers and name not in seen]
            seen.update(new)
            waiting.extend(makers[name] for name in new)
    return found


def _quantise(file: Path, target: Path) -> None:
    # Weights use seven of the eight bits, or else sums overflow on some processors and not on others.
    import_extra("onnxruntime.quantization", "encoder").quantize_dynamic(
        file,
        target,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=True,
        use_external_data_format=True,
    )
