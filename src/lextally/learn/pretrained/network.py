"""Runs an encoder's ONNX network and its tokenizer."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from lextally.learn.pretrained.files import network_file
from lextally.learn.pretrained.settings import POOLINGS, EncoderSettings
from lextally.learn.similarity import unit_rows
from lextally.runtime.errors import InputError, import_extra

PROBE = "Saved models recognise their encoder by this line: 27 naïve zebras, 語."
PROBE_FILE = "probe.npy"  # A prepared encoder keeps its output for the probe, taken at full precision.
MIDDLE_OUTPUTS = ("after_one_third", "after_two_thirds")
_CHARACTERS_PER_TOKEN = 16  # A generous bound, which spares the tokenizer the rest of a huge text.


class EncoderNetwork:
    def __init__(self, file: Path, tokenizer: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime, self._tokenizers = import_extra("onnxruntime", "encoder"), import_extra("tokenizers", "encoder")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # Texts run side by side instead, which scales better.
        options.log_severity_level = 4
        slower = ["SkipLayerNormFusion"]  # The fused operator takes longer than the two that it replaces.
        self._session = runtime.InferenceSession(file, options, ["CPUExecutionProvider"], disabled_optimizers=slower)
        self._inputs = [given.name for given in self._session.get_inputs()]
        self.outputs = [output.name for output in self._session.get_outputs()]
        self._tokenizer_file = str(tokenizer)
        self._tokenizer_for = lru_cache(self._load_tokenizer)

    def _load_tokenizer(self, max_tokens: int) -> Callable[[list[str]], list[Any]]:
        tokenizer = self._tokenizers.Tokenizer.from_file(self._tokenizer_file)
        if hasattr(self._tokenizers, "Truncation"):  # This is version 1. transformers still needs version 0.
            truncation = self._tokenizers.Truncation(max_tokens)
            return partial(tokenizer.compile().encode_batch, padding=None, truncation=truncation)
        tokenizer.no_padding()
        tokenizer.enable_truncation(max_tokens)
        return tokenizer.encode_batch

    def tokenize(self, texts: Sequence[str], settings: EncoderSettings, prompt: str) -> list[list[int]]:
        limit = _CHARACTERS_PER_TOKEN * settings.max_tokens
        heads = [prompt + text[:limit].encode(errors="replace").decode() for text in texts]
        if settings.lower_case:
            heads = [head.lower() for head in heads]
        return [encoding.ids for encoding in self._tokenizer_for(settings.max_tokens)(heads)]

    def check_prompts(self, settings: EncoderSettings) -> None:
        prompts = settings.prompt or settings.query_prompt or settings.document_prompt
        if prompts and not settings.pool_prompt and settings.output and "pooling_mask" not in self._inputs:
            raise InputError("This encoder has include_prompt: false, which its ONNX file ignores. Remove that file.")

    def unpooled_tokens(self, settings: EncoderSettings, prompt: str) -> int:
        """Count the tokens at the start of a text that pooling leaves out."""
        if settings.pool_prompt or not prompt:
            return 0
        ids, marks = self.tokenize([prompt, ""], settings, "")
        return len(ids) - (ids[-1:] == marks[-1:])  # The prompt alone is given the mark that ends a text.

    def run(self, batch: list[list[int]], outputs: list[str], unpooled: int = 0) -> list[np.ndarray]:
        """Run token lists that all have one length."""
        ids = np.array(batch, np.int64)
        positions = np.indices(ids.shape, np.int64)[1]
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": positions,
            "pooling_mask": (positions >= min(unpooled, ids.shape[1] - 1)).astype(np.int64),
        }
        return self._session.run(outputs, {name: feed[name] for name in self._inputs})

    def output_for(self, text: str, settings: EncoderSettings, prompt: str = "") -> np.ndarray:
        """Give the network's main output for a text, before any pooling."""
        return self.run(self.tokenize([text], settings, prompt), [settings.output or self.outputs[0]])[0]


def load_network(folder: Path) -> EncoderNetwork:
    if (file := network_file(folder)) is None:
        raise InputError(f"The encoder {folder} needs a tokenizer.json, and a model.onnx or onnx/model.onnx.")
    return EncoderNetwork(file, folder / "tokenizer.json")


def pooled(output: np.ndarray, settings: EncoderSettings, unpooled: int = 0) -> np.ndarray:
    """Turn the network's main output into a vector for each text."""
    rows = output.astype(np.float32, copy=False)
    if rows.ndim == 3:
        rows = rows[:, min(unpooled, rows.shape[1] - 1) :]
        rows = np.hstack([POOLINGS[mode](rows) for mode in settings.pooling], dtype=np.float32)
    return unit_rows(rows[:, : settings.dimensions])
