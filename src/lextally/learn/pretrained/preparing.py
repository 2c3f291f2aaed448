"""Prepares an encoder once: converts it to ONNX if need be, exposes its middle layers, and gives it 8-bit weights."""

import json
import logging
import shutil
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lextally.learn.pretrained.files import NETWORK_FILES, must_convert, network_file
from lextally.learn.pretrained.network import MIDDLE_OUTPUTS, PROBE, PROBE_FILE, load_network, pooled
from lextally.learn.pretrained.settings import (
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
    converting = must_convert(folder)
    if converting:
        check_convertible(folder, source)
        _check_converter(source, target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = TemporaryDirectory(dir=target.parent, prefix=".")
    except OSError as error:
        raise InputError(f"Cannot write to {target.parent} ({error.strerror}). Set HF_ASSETS_CACHE.") from error
    with temporary, _quiet():
        original, full, small = (Path(temporary.name, name) for name in ("original", "full", "small"))
        if converting:
            status(f"Converting the encoder {source} to ONNX, which is done only once.")
            _convert(folder, original)
        else:  # The hub's cache is made of links, and ONNX does not follow them to a network's weights.
            _copy(folder, original, [*SETTINGS_FILES, *NETWORK_FILES])
        network = load_network(original)
        settings = EncoderSettings.read(original, network.outputs)
        exact = [network.output_for(text, settings) for text in _SAMPLES]
        del network
        for copy in (full, small):
            _copy(original, copy, [*SETTINGS_FILES, "tokenizer.json"])
            np.save(copy / PROBE_FILE, exact[0])
        _expose_layers(network_file(original), full / "model.onnx")
        close = False
        with suppress(Exception):  # Some networks cannot be quantised, such as those in half precision.
            _quantise(full / "model.onnx", small / "model.onnx")
            cosines = _cosines(small, settings, [pooled(output, settings)[0] for output in exact])
            close = bool(np.median(cosines) > _LEAST_COSINE)
        try:
            (small if close else full).rename(target)
        except OSError:
            if not target.is_dir():  # Otherwise another process has just prepared it.
                raise


def _check_converter(source: str, target: Path) -> None:
    try:
        for module in ("sentence_transformers", "onnxscript"):
            import_extra(module, "convert")
    except InputError as error:
        raise InputError(
            f"The encoder {source} must be converted to ONNX, unless you copy {target.name} to {target.parent} "
            f"from a machine that has done so. {error}"
        ) from error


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


def _copy(folder: Path, target: Path, patterns: list[str]) -> None:
    target.mkdir()
    for file in (file for pattern in patterns for file in folder.glob(pattern)):
        (copy := target / file.relative_to(folder)).parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)


def _cosines(folder: Path, settings: EncoderSettings, expected: Any) -> np.ndarray:
    network = load_network(folder)
    found = [pooled(network.output_for(text, settings), settings)[0] for text in _SAMPLES]
    return np.multiply(found, expected).sum(axis=1)


def _convert(folder: Path, target: Path) -> None:
    """Export a PyTorch encoder with all its modules, and check the export against sentence-transformers."""
    library, torch = import_extra("sentence_transformers", "convert"), import_extra("torch", "convert")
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

    _copy(folder, target, SETTINGS_FILES)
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


def _expose_layers(file: Path | None, target: Path) -> None:
    """Add outputs for the tokens after a third and two thirds of the layers, if the graph shows where those are."""
    onnx = import_extra("onnx", "encoder")
    model, float32 = onnx.load(file), onnx.TensorProto.FLOAT
    inputs = _attention_inputs(model.graph)
    if len(inputs) >= 3:
        for name, share in zip(MIDDLE_OUTPUTS, (1 / 3, 2 / 3), strict=True):
            tokens = inputs[round(share * len(inputs))]
            model.graph.node.append(onnx.helper.make_node("Cast", [tokens], [name], to=float32))
            model.graph.output.append(onnx.helper.make_tensor_value_info(name, float32, None))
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
