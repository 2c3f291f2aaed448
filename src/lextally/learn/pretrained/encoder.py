"""A sentence encoder (Sentence-BERT and its kin) from a folder or the Hugging Face hub, run by ONNX Runtime."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.learn.pretrained.distinct import distinct_texts
from lextally.learn.pretrained.files import (
    NETWORK_FILES,
    cached,
    download,
    network_file,
    prepared_folder,
    prepared_name,
)
from lextally.learn.pretrained.network import MIDDLE_OUTPUTS, PROBE, PROBE_FILE, EncoderNetwork, load_network, pooled
from lextally.learn.pretrained.settings import MOST_TOKENS, POOLINGS, EncoderSettings, given_prompts
from lextally.learn.similarity import unit_rows
from lextally.runtime.errors import InputError
from lextally.runtime.notices import Advance, progress
from lextally.runtime.threads import map_threads

_TEXTS_AT_ONCE = 20_000  # Token lists take far more memory than their vectors.
_BATCH_TOKENS = 384  # This pays for a call at full precision. Larger batches fall out of the processor's cache.


@contextmanager
def _reading(source: str | Path) -> Iterator[None]:
    """Turn the plain Exceptions that the libraries raise, and a damaged setting, into a refusal."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{source} does not hold a working sentence encoder: {cause}") from error


@lru_cache(maxsize=2)
def _load_version(folder: Path, changed: int | None) -> EncoderNetwork:
    return load_network(folder)


def _load(folder: Path) -> EncoderNetwork:
    file = network_file(folder)
    return _load_version(folder, file.stat().st_mtime_ns if file else None)


def _locate(source: str) -> tuple[str, Path, str | None]:
    """Give the name to store, the folder, and the commit if the encoder is from the hub."""
    if (folder := Path(source).expanduser()).is_dir():
        return str(folder.resolve()), folder.resolve(), None
    if folder.is_absolute() or source.startswith("."):
        raise InputError(f"There is no folder {source}. An encoder is a folder, or a name on the Hugging Face hub.")
    name, _, revision = source.partition("@")
    folder = download(name, revision or None)
    return name, folder, folder.name


def _prepared(folder: Path, source: str) -> Path:
    """Give the prepared copy of an encoder, which is made if the cache lacks it."""
    if (folder / PROBE_FILE).is_file():
        return folder
    name = prepared_name(folder, source)
    if not (target := Path(name).resolve() if Path(name).is_dir() else prepared_folder(name)).is_dir():
        from lextally.learn.pretrained.preparing import prepare

        prepare(folder, source, target)
    return target


def _batches(ids: list[list[int]], batch_tokens: int) -> Iterator[list[int]]:
    """Only texts of one length share a batch, so that nothing is padded."""
    by_length = defaultdict(list)
    for place, tokens in enumerate(ids):
        if tokens:
            by_length[len(tokens)].append(place)
    for length, places in sorted(by_length.items(), reverse=True):
        size = max(batch_tokens // length, 1)
        for start in range(0, len(places), size):
            yield places[start : start + size]


@dataclass(frozen=True, eq=False)
class SentenceEncoder:
    source: str
    probe: np.ndarray  # The vector of one fixed text at full precision, which is the same on any processor.
    settings: EncoderSettings | None = None  # None in a model of format 1.
    commit: str | None = None
    prepared: str | None = None  # This names the prepared copy. A model without one runs the network as it is.
    middle_widths: tuple[int, ...] = ()
    given: Path | None = None  # The user said that the encoder is now here. It is not saved.

    @classmethod
    def open(cls, request: str) -> "SentenceEncoder":
        """Open `FOLDER` or `NAME[@COMMIT]`. Either may end in prompts, as in `?query=...&document=...`."""
        source, _, prompts = (request, "", "") if Path(request).expanduser().is_dir() else request.partition("?")
        given = given_prompts(prompts)
        with _reading(source):
            source, folder, commit = _locate(source)
            folder = _prepared(folder, source)
            network = _load(folder)
            settings = replace(EncoderSettings.read(folder, network.outputs), **given)
            network.check_prompts(settings)
            middle = [name for name in MIDDLE_OUTPUTS if name in network.outputs]
            outputs = network.run(network.tokenize([PROBE], settings, ""), middle) if middle else []
            probe = pooled(np.load(folder / PROBE_FILE), settings)[0]
        return cls(source, probe, settings, commit, folder.name, tuple(output.shape[-1] for output in outputs))

    @classmethod
    def from_saved(cls, saved: SavedModel, meta: dict[str, Any]) -> "SentenceEncoder":
        settings, prepared, widths = None, meta.get("prepared"), tuple(map(int, meta.get("middle_widths", ())))
        if stored := meta.get("settings"):
            settings = EncoderSettings(**stored | {"pooling": tuple(stored["pooling"])})
            saved.require(2 < settings.max_tokens <= MOST_TOKENS, "the encoder's length limit")
            saved.require(set(settings.pooling) <= set(POOLINGS), "the encoder's pooling")
        saved.require(prepared is None or Path(prepared).name == prepared, "the name of the prepared encoder")
        probe = saved.array("encoder.probe", np.float32)
        return cls(str(meta["source"]), probe, settings, meta.get("commit"), prepared, widths)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = asdict(self.settings) if self.settings else None
        meta: dict[str, Any] = {"kind": "encoder", "source": self.source, "settings": settings}
        meta |= {"commit": self.commit, "prepared": self.prepared, "middle_widths": self.middle_widths}
        return meta, {"encoder.probe": self.probe}

    def using(self, request: Any) -> "SentenceEncoder":
        """Take the encoder from another folder or name, and refuse it at once if it is not the same."""
        if not isinstance(request, str | PathLike):
            raise InputError(f"This model was trained with {self.source}. Leave encoder out, or give its folder.")
        moved = replace(self, given=_locate(fspath(request).partition("?")[0])[1])
        moved([PROBE])
        return moved

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loaded"}

    def _find(self) -> Path:
        """Find the encoder on this machine, or else its prepared copy. Predicting never downloads."""
        path = Path(self.source)
        copies = [prepared_folder(self.prepared), Path(self.prepared)] if self.prepared else []
        places: list[Path | None]
        if path.is_absolute():
            places = [path, Path(path.name), *copies]
            remedy = f"put it back, or put {path.name} in the working folder."
        else:
            places = [*copies, *(cached(self.source, commit, NETWORK_FILES) for commit in (self.commit, None))]
            remedy = f"fetch it with: hf download {self.source}" + (f" --revision {self.commit}" if self.commit else "")
        if copies:
            remedy = f"copy {self.prepared} to {copies[0].parent} from the machine that trained it, or {remedy}"
        for place in [self.given, *places]:
            if place and place.is_dir():
                return place.resolve()
        raise InputError(f"This model needs the encoder {self.source}, which is not on this machine. You can {remedy}")

    @cached_property
    def _loaded(self) -> tuple[EncoderNetwork, EncoderSettings]:
        folder = self._find()
        with _reading(folder):
            settings = self.settings or EncoderSettings.of_format_1(folder)
            if self.prepared:
                network = _load(copy := _prepared(folder, self.source))
                probe = pooled(np.load(copy / PROBE_FILE), settings)[0]
            else:
                network = _load(folder)
                probe = pooled(network.output_for(PROBE, settings, settings.prompt), settings)[0]
        if probe.shape != self.probe.shape or not probe @ self.probe > 0.9999:
            raise InputError(f"{folder} is not the encoder that this model was trained with. Restore it, or retrain.")
        return network, settings

    def fit(self, texts: Sequence[str]) -> "SentenceEncoder":
        return self

    def __call__(self, texts: Sequence[str], role: str = "text") -> np.ndarray:
        return self._encode(texts, role, ())[0]

    def layers(self, texts: Sequence[str]) -> list[np.ndarray]:
        return self._encode(texts, "text", self.middle_widths)

    def _encode(self, texts: Sequence[str], role: str, middle_widths: tuple[int, ...]) -> list[np.ndarray]:
        distinct, places = distinct_texts(texts)
        layers = [np.zeros((len(distinct) + 1, width), np.float32) for width in (len(self.probe), *middle_widths)]
        with progress("Encoding", len(distinct)) as advance:
            for start in range(0, len(distinct), _TEXTS_AT_ONCE):
                self._fill([rows[start:] for rows in layers], distinct[start : start + _TEXTS_AT_ONCE], role, advance)
        return [rows[places] for rows in layers]

    def _fill(self, layers: list[np.ndarray], texts: list[str], role: str, advance: Advance) -> None:
        network, settings = self._loaded
        prompt, outputs = settings.prompt_for(role), [settings.output or network.outputs[0], *MIDDLE_OUTPUTS]
        ids, unpooled = network.tokenize(texts, settings, prompt), network.unpooled_tokens(settings, prompt)

        def encode(batch: list[int]) -> None:
            last, *middle = network.run([ids[place] for place in batch], outputs[: len(layers)], unpooled)
            layers[0][batch] = pooled(last, settings, unpooled)
            for rows, tokens in zip(layers[1:], middle, strict=True):
                rows[batch] = unit_rows(tokens.reshape(len(batch), -1, rows.shape[1]).mean(axis=1))
            advance(len(batch))

        # 8-bit arithmetic scales to the largest value in a call, so a text in a batch would affect the others.
        map_threads(encode, _batches(ids, 1 if self.prepared else _BATCH_TOKENS))
