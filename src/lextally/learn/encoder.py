"""A sentence encoder in ONNX form (Sentence-BERT and its kin), from a folder or the Hugging Face hub."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.learn.encoder_settings import MOST_TOKENS, POOLINGS, SETTINGS_FILES, EncoderSettings
from lextally.learn.similarity import unit_rows
from lextally.runtime.errors import InputError, import_extra
from lextally.runtime.notices import progress, status
from lextally.runtime.threads import map_threads

_BATCH_TOKENS = 384  # Enough to pay for a call; larger batches fall out of the processor's cache.
_TEXTS_AT_ONCE = 20_000  # Token lists take far more memory than their vectors.
_CHARACTERS_PER_TOKEN = 16  # A generous bound, which spares the tokenizer the rest of a huge text.
# Full precision only: a dynamically quantised network gives a text other values in other batches.
_NETWORKS = ["onnx/model.onnx", "model.onnx"]
# A large network keeps its weights beside it, in model.onnx_data or model.onnx.data.
_NETWORK_FILES = [*_NETWORKS, *(f"{network}[._]data*" for network in _NETWORKS), "tokenizer.json"]
_PROBE = "Saved models recognise their encoder by this line: 27 naïve zebras, 語."


class _OnnxNetwork:
    """The ONNX network and the tokenizer of one folder."""

    def __init__(self, folder: Path, file: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime, self._tokenizers = import_extra("onnxruntime", "encoder"), import_extra("tokenizers", "encoder")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # Batches run side by side instead, which scales better.
        options.log_severity_level = 4
        self._session = runtime.InferenceSession(str(file), options, ["CPUExecutionProvider"])
        self._tokenizer = self._tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._inputs = [given.name for given in self._session.get_inputs()]
        self.outputs = [output.name for output in self._session.get_outputs()]

    def tokenize(self, texts: Sequence[str], settings: EncoderSettings) -> list[list[int]]:
        limit = _CHARACTERS_PER_TOKEN * settings.max_tokens
        heads = [settings.prompt + text[:limit].encode(errors="replace").decode() for text in texts]
        if settings.lower_case:
            heads = [head.lower() for head in heads]
        limit = self._tokenizers.Truncation(settings.max_tokens)
        return [encoding.ids for encoding in self._tokenizer.encode_batch(heads, padding=None, truncation=limit)]

    def run(self, batch: list[list[int]], settings: EncoderSettings) -> np.ndarray:
        """The vectors of token lists that all have one length."""
        ids = np.array(batch, np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.tile(np.arange(ids.shape[1]), (len(ids), 1)),
        }
        (rows,) = self._session.run([settings.output or self.outputs[0]], {name: feed[name] for name in self._inputs})
        rows = rows.astype(np.float32, copy=False)
        if rows.ndim == 3:
            rows = np.hstack([POOLINGS[mode](rows) for mode in settings.pooling], dtype=np.float32)
        return unit_rows(rows[:, : settings.dimensions])

    def probe(self, settings: EncoderSettings) -> np.ndarray:
        return self.run(self.tokenize([_PROBE], settings), settings)[0]


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    """Turn the plain Exceptions that ONNX Runtime and tokenizers raise, and a damaged setting, into a refusal."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{folder} does not hold a working sentence encoder: {error}") from error


@lru_cache(maxsize=2)
def _load_version(folder: Path, file: Path, changed: int) -> _OnnxNetwork:
    return _OnnxNetwork(folder, file)


def _load(folder: Path, source: str) -> _OnnxNetwork:
    file = next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)
    if file is None or not (folder / "tokenizer.json").is_file():
        raise InputError(f"The encoder {source} needs a tokenizer.json, and a model.onnx or onnx/model.onnx.")
    return _load_version(folder, file, file.stat().st_mtime_ns)


def _cached(name: str, files: list[str]) -> Path | None:
    """The folder in the hub's local cache, if it holds all of these files that the encoder has."""
    hub = import_extra("huggingface_hub", "encoder")
    with suppress(OSError, ValueError):  # Absent or incomplete, or not a name that the hub allows.
        return Path(hub.snapshot_download(name, allow_patterns=files, local_files_only=True))
    return None


def _download(name: str, files: list[str]) -> Path:
    """Fetch the files that the cache lacks, which also completes an interrupted download."""
    hub = import_extra("huggingface_hub", "encoder")
    status(f"Downloading the encoder {name}.")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=files))
    except Exception as error:  # The hub's errors, and those of its HTTP client, have no common base.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"The encoder {name} is not a folder, and the hub did not supply it: {cause}") from error


def _batches(ids: list[list[int]]) -> Iterator[list[int]]:
    """Texts of one length share a batch: with no padding, nothing is wasted and no row affects another."""
    by_length = defaultdict(list)
    for place, tokens in enumerate(ids):
        if tokens:
            by_length[len(tokens)].append(place)
    for length, places in sorted(by_length.items(), reverse=True):
        size = max(_BATCH_TOKENS // length, 1)
        for start in range(0, len(places), size):
            yield places[start : start + size]


@dataclass(frozen=True, eq=False)
class SentenceEncoder:
    source: str
    probe: np.ndarray  # The vector of one fixed text: the same for any export of the same network.
    settings: EncoderSettings | None = None  # None in a model of format 1.

    @classmethod
    def open(cls, source: str) -> "SentenceEncoder":
        if (folder := Path(source).expanduser()).is_dir():
            folder = folder.resolve()
            source = str(folder)
        else:
            files = [*_NETWORK_FILES, *SETTINGS_FILES]
            folder = _cached(source, files) or _download(source, files)
        with _reading(folder):
            network = _load(folder, source)
            settings = EncoderSettings.read(folder, network.outputs)
            return cls(source, network.probe(settings), settings)

    @classmethod
    def from_saved(cls, saved: SavedModel, meta: dict[str, Any]) -> "SentenceEncoder":
        settings = None
        if stored := meta.get("settings"):
            settings = EncoderSettings(**stored | {"pooling": tuple(stored["pooling"])})
            saved.require(2 < settings.max_tokens <= MOST_TOKENS, "the encoder's length limit")
            saved.require(set(settings.pooling) <= set(POOLINGS), "the encoder's pooling")
        return cls(str(meta["source"]), saved.array("encoder.probe", np.float32), settings)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = asdict(self.settings) if self.settings else None
        return {"kind": "encoder", "source": self.source, "settings": settings}, {"encoder.probe": self.probe}

    def __reduce__(self) -> tuple[Any, ...]:
        return SentenceEncoder, (self.source, self.probe, self.settings)

    def _find(self) -> Path:
        """The encoder's folder on this machine. Predicting never downloads."""
        path = Path(self.source)
        if path.is_absolute():
            folder = next((place.resolve() for place in (path, Path(path.name)) if place.is_dir()), None)
            remedy = f"Put it back, or put {path.name} in the working folder."
        else:
            folder = _cached(self.source, _NETWORK_FILES)
            remedy = f"Fetch it with: hf download {self.source}"
        if folder is None:
            raise InputError(f"This model needs the encoder {self.source}, which is not on this machine. {remedy}")
        return folder

    @cached_property
    def _loaded(self) -> tuple[_OnnxNetwork, EncoderSettings]:
        folder = self._find()
        with _reading(folder):
            network = _load(folder, self.source)
            settings = self.settings or EncoderSettings.of_format_1(folder)
            probe = network.probe(settings)
        if probe.shape != self.probe.shape or not probe @ self.probe > 0.9999:
            raise InputError(f"{folder} is not the encoder that this model was trained with. Restore it, or retrain.")
        return network, settings

    def fit(self, texts: Sequence[str]) -> "SentenceEncoder":
        return self

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        distinct = list(dict.fromkeys(text for text in texts if text.strip()))
        vectors = np.zeros((len(distinct) + 1, len(self.probe)), np.float32)  # The last row is for blank texts.
        with progress("Encoding", len(distinct)) as advance:
            for start in range(0, len(distinct), _TEXTS_AT_ONCE):
                self._encode(distinct[start : start + _TEXTS_AT_ONCE], vectors[start:], advance)
        places = {text: place for place, text in enumerate(distinct)}
        return vectors[[places.get(text, -1) for text in texts]]

    def _encode(self, texts: list[str], out: np.ndarray, advance: Callable[[float], None]) -> None:
        network, settings = self._loaded
        ids = network.tokenize(texts, settings)

        def encode(batch: list[int]) -> None:
            out[batch] = network.run([ids[place] for place in batch], settings)
            advance(len(batch))

        map_threads(encode, _batches(ids))
