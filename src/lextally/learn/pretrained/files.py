"""Where an encoder's files are: in a folder, on the Hugging Face hub, or prepared in our part of the hub's cache."""

import hashlib
from contextlib import suppress
from pathlib import Path

from lextally.learn.pretrained.settings import (
    SENTENCE_OUTPUT,
    SETTINGS_FILES,
    architecture,
    check_convertible,
    other_modules,
)
from lextally.runtime.errors import InputError, import_extra
from lextally.runtime.notices import status

_NETWORKS = ["onnx/model.onnx", "model.onnx"]
# A large network keeps its weights beside it, in model.onnx_data or model.onnx.data.
NETWORK_FILES = [*_NETWORKS, *(f"{network}[._]data*" for network in _NETWORKS), "tokenizer.json"]
_SMALL_FILES = [*SETTINGS_FILES, "*token*.json", "vocab.*", "merges.txt", "*.model", "*.index.json"]
_WEIGHTS = ["*.safetensors", "*pytorch_model*.bin"]  # A model often has both, and the first is enough.
_MODULE_WEIGHTS = [f"[0-9]_*/{weights}" for weights in _WEIGHTS]  # These may be in either form, whatever the rest is.


def network_file(folder: Path) -> Path | None:
    file = next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)
    return file if (folder / "tokenizer.json").is_file() else None


def must_convert(folder: Path) -> bool:
    """Tell if there is no ONNX file, or only one that leaves out modules such as Dense or ends in a task's head."""
    file, others, kind = network_file(folder), other_modules(folder), architecture(folder)
    if file is None or not (others or "For" in kind or "LMHead" in kind):  # Reading a graph is slow.
        return file is None
    graph = import_extra("onnx", "encoder").load(file, load_external_data=False).graph
    outputs = [output.name for output in graph.output]
    return SENTENCE_OUTPUT not in outputs and (bool(others) or outputs[0].endswith("logits"))


def prepared_folder(name: str) -> Path:
    return Path(import_extra("huggingface_hub.constants", "encoder").HF_ASSETS_CACHE, "lextally", name)


def prepared_name(folder: Path, source: str) -> str:
    """Name the prepared copy after the files' contents, so that an encoder which changes is prepared again."""
    patterns = [*NETWORK_FILES, *SETTINGS_FILES]
    if must_convert(folder):
        patterns += [*_WEIGHTS, *_MODULE_WEIGHTS]
    digest = hashlib.sha256()
    for file in sorted({file for pattern in patterns for file in folder.glob(pattern)}):
        with file.open("rb") as contents:
            digest.update(hashlib.file_digest(contents, "sha256").digest())
    return f"{Path(source).name}-{digest.hexdigest()[:16]}"


def cached(name: str, commit: str | None, files: list[str]) -> Path | None:
    """Find a snapshot in the hub's local cache. It may lack some of the files."""
    hub = import_extra("huggingface_hub", "encoder")
    with suppress(OSError, ValueError):  # It is absent or incomplete, or the hub does not allow the name.
        return Path(hub.snapshot_download(name, revision=commit, allow_patterns=files, local_files_only=True))
    return None


def download(name: str, revision: str | None) -> Path:
    """Fetch what the cache lacks, into a folder that is named after the commit. Offline, the cache must do."""
    folder = _fetch(name, revision, [*NETWORK_FILES, *_SMALL_FILES])
    if must_convert(folder):
        check_convertible(folder, name)
        for weights in _WEIGHTS:
            if any(_fetch(name, folder.name, [weights, *_MODULE_WEIGHTS]).glob(weights)):
                break
    return folder


def _fetch(name: str, revision: str | None, files: list[str]) -> Path:
    hub, bars = import_extra("huggingface_hub", "encoder"), import_extra("huggingface_hub.utils", "encoder")
    folder = cached(name, revision, files)
    if folder is None:
        status(f"Downloading files of the encoder {name}.")
    if hide := folder and not bars.are_progress_bars_disabled():  # The hub draws bars even when it fetches nothing.
        bars.disable_progress_bars()
    try:
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=files))
    except Exception as error:  # The hub's errors, and those of its HTTP client, have no common base.
        if folder:
            return folder
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"The encoder {name} is not a folder, and the hub did not supply it ({cause}). "
            "Check the name and the network."
        ) from error
    finally:
        if hide:
            bars.enable_progress_bars()
