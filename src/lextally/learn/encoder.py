"""A sentence encoder in ONNX form, from a folder or the Hugging Face hub."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lextally.runtime.errors import InputError, import_extra
from lextally.runtime.notices import notice, progress
from lextally.runtime.threads import map_threads

if TYPE_CHECKING:
    from lextally.io.modelfile import SavedModel

MAX_TOKENS = 256  # Sentence encoders are seldom trained on more, and time grows with every token.
_BATCH_TOKENS = 384  # Enough to pay for a call; larger batches fall out of the processor's cache.
# Full precision only: a dynamically quantised network gives a text other values in other batches.
_NETWORKS = ["onnx/model.onnx", "model.onnx"]
_FILES = [*_NETWORKS, "onnx/model.onnx_data", "model.onnx_data", "tokenizer.json", "1_Pooling/config.json"]
_PROBE = "Saved models recognise their encoder by this line: 27 naïve zebras, 語."


class _Network:
    def __init__(self, folder: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime, self._tokenizers = import_extra("onnxruntime", "encoder"), import_extra("tokenizers", "encoder")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # Batches run side by side instead, which scales better.
        options.log_severity_level = 4
        pooling = folder / "1_Pooling" / "config.json"
        try:
            self._session = runtime.InferenceSession(str(_network_file(folder)), options, ["CPUExecutionProvider"])
            self._tokenizer = self._tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
            self._first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
            self._inputs = [given.name for given in self._session.get_inputs()]
            self.probe = self.run(self.tokenize([_PROBE], MAX_TOKENS))[0]
        except Exception as error:  # Both libraries raise plain Exceptions.
            raise InputError(f"{folder} does not hold a working sentence encoder: {error}") from error

    def tokenize(self, texts: list[str], limit: int) -> list[list[int]]:
        heads = [text[: 16 * limit].encode(errors="replace").decode() for text in texts]
        cut = self._tokenizers.Truncation(limit)
        return [encoding.ids for encoding in self._tokenizer.encode_batch(heads, padding=None, truncation=cut)]

    def run(self, batch: list[list[int]]) -> np.ndarray:
        ids = np.array(batch, np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        rows = self._session.run(None, {name: feed[name] for name in self._inputs})[0].astype(np.float32, copy=False)
        if rows.ndim == 3:
            rows = rows[:, 0] if self._first_token else rows.mean(axis=1)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _network_file(folder: Path) -> Path | None:
    return next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)


def _complete(folder: Path | None) -> bool:
    return folder is not None and _network_file(folder) is not None and (folder / "tokenizer.json").is_file()


def _snapshot(name: str, download: bool) -> Path | None:
    """The hub's copy of an encoder. The network is used only when the local cache lacks it."""
    hub = import_extra("huggingface_hub", "encoder")
    try:
        cached = hub.try_to_load_from_cache(name, "tokenizer.json")
        if isinstance(cached, str) and _complete(Path(cached).parent):
            return Path(cached).parent
        if not download:
            return None
        notice(f"Downloading the encoder {name}.")
        return Path(hub.snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The hub's errors, and those of its HTTP client, have no common base.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"The encoder {name} is not a folder, and the hub did not supply it: {cause}") from error


@lru_cache(maxsize=2)
def _load(folder: Path, changed: int) -> _Network:
    return _Network(folder)


def _open(folder: Path | None, source: str) -> _Network:
    if folder is None or not _complete(folder):
        raise InputError(f"The encoder {source} needs a tokenizer.json, and a model.onnx or onnx/model.onnx.")
    return _load(folder, max(file.stat().st_mtime_ns for file in folder.rglob("model.onnx")))


@dataclass(frozen=True, eq=False)
class SentenceEncoder:
    source: str
    probe: np.ndarray  # The vector of one fixed text: the same for any export of the same network.
    max_tokens: int = MAX_TOKENS

    @classmethod
    def open(cls, source: str) -> "SentenceEncoder":
        if (folder := Path(source).expanduser()).is_dir():
            return cls(str(folder.resolve()), _open(folder.resolve(), source).probe)
        return cls(source, _open(_snapshot(source, download=True), source).probe)

    @classmethod
    def from_saved(cls, saved: "SavedModel", meta: dict[str, Any]) -> "SentenceEncoder":
        saved.require(2 < meta["max_tokens"] <= 2**16, "the encoder's length limit")
        return cls(str(meta["source"]), saved.array("encoder.probe", np.float32), int(meta["max_tokens"]))

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"kind": "encoder", "source": self.source, "max_tokens": self.max_tokens}, {"encoder.probe": self.probe}

    def __reduce__(self) -> tuple[Any, ...]:
        return SentenceEncoder, (self.source, self.probe, self.max_tokens)

    @cached_property
    def _network(self) -> _Network:
        path, folder = Path(self.source), None
        if path.is_absolute():
            folder = next((place.resolve() for place in (path, Path(path.name)) if place.is_dir()), None)
            remedy = f"Put it back, or put {path.name} in the working folder."
        else:
            folder = _snapshot(self.source, download=False)
            remedy = f"Fetch it with: hf download {self.source}"
        if folder is None:
            raise InputError(f"This model needs the encoder {self.source}, which is not on this machine. {remedy}")
        network = _open(folder, self.source)
        if network.probe.shape != self.probe.shape or not network.probe @ self.probe > 0.9999:
            raise InputError(f"{folder} is not the encoder that this model was trained with. Restore it, or retrain.")
        return network

    def fit(self, texts: Sequence[str]) -> "SentenceEncoder":
        return self

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        network = self._network
        places: dict[str, int] = {}
        rows = [places.setdefault(text, len(places)) for text in texts]
        distinct = list(places)
        vectors = np.zeros((len(distinct), len(self.probe)), np.float32)
        with progress("Encoding", len(distinct)) as advance:
            for start in range(0, len(distinct), 20_000):  # Token lists take far more memory than their vectors.
                ids = network.tokenize(distinct[start : start + 20_000], self.max_tokens)
                # Texts of one length share a batch: with no padding, nothing is wasted and no row affects another.
                by_length = defaultdict(list)
                for place, tokens in enumerate(ids):
                    if tokens and distinct[start + place].strip():
                        by_length[len(tokens)].append(place)
                batches = [
                    group[at : at + size]
                    for length, group in sorted(by_length.items(), reverse=True)
                    for size in [max(_BATCH_TOKENS // length, 1)]
                    for at in range(0, len(group), size)
                ]

                def encode(batch: list[int], ids: list[list[int]] = ids, start: int = start) -> None:
                    vectors[np.add(batch, start)] = network.run([ids[place] for place in batch])
                    advance(len(batch))

                map_threads(encode, batches)
        return vectors[rows]
