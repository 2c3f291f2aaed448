"""Refusing, before any work is done, an output that cannot be written or that would destroy something."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lextally.io.names import ARCHIVES, TABLES, compression, format_suffix
from lextally.runtime.errors import InputError

# A name that ends in one of these promises something other than a model.
_OTHER_FORMATS = frozenset({*TABLES, *ARCHIVES, ".txt", ".toml", ".html", ".htm", ".arpa", ".onnx"})


def is_stream(path: Path) -> bool:
    """Tell whether this is a device, a pipe, or a name for a file that the shell has opened."""
    named = str(path.absolute()).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return named or (path.exists() and not path.is_file() and not path.is_dir())


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Each output must be writable, and be neither an input nor another output."""
    sources = [Path("/dev/stdin" if str(source) == "-" else source) for source in inputs if source is not None]
    seen: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None and str(output) != "-"):
        if is_stream(path):
            continue
        target = path.resolve()
        if target.is_dir():
            raise InputError(f"{path} is a folder. Give the output a file name.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
        if target.exists() and any(source.exists() and target.samefile(source) for source in sources):
            raise InputError(f"{path} is also an input, and would be overwritten. Give the output another name.")
        if target.exists() and any(_is_read_from(source.resolve(), target) for source in sources):
            raise InputError(f"{path} is one of the input folder's files. Give the output another name.")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise InputError(f"Cannot write {path}: permission denied. Choose another place.")
        if target in seen:
            raise InputError(f"{path} is named for two outputs. Give each its own name.")
        seen.add(target)


def _is_read_from(folder: Path, file: Path) -> bool:
    if not file.is_relative_to(folder):
        return False
    from lextally.io.formats.folder import would_read

    return file.parent != folder or would_read(folder, file.name)


@dataclass(frozen=True)
class Document:
    """A kind of file that is known by its first bytes. It replaces only a file of its own kind."""

    what: str
    suffixes: tuple[str, ...]
    start: bytes  # The file's first bytes match this pattern.
    any_suffix: bool = False  # A suffix of the user's own, as in model.v2, will do.
    compressible: bool = False

    def check(self, path: str | Path) -> None:
        path, suffix = Path(path), format_suffix(path)
        remedy = f"Give {self.what} a name that ends in {self.suffixes[0]}."
        if compression(path) and not self.compressible:
            raise InputError(f"{path} would not be compressed, as its name says. {remedy}")
        if is_stream(path) or suffix in self.suffixes:
            return
        if str(path) == "-":
            raise InputError(f"Standard output is for results. {remedy}")
        if suffix in _OTHER_FORMATS or (suffix and not self.any_suffix):
            raise InputError(f"{path} would not hold what its name says. {remedy}")
        if (start := _first_bytes(path)) and not re.match(self.start, start, re.DOTALL):
            raise InputError(f"{path} holds something else, and would be overwritten. {remedy}")


MODEL = Document("the model", (".lxt",), rb'.{8}\{"__metadata__":\{"lextally"', any_suffix=True)
INDEX = Document("the index", (".lxi",), MODEL.start + rb':"\d+ \w{8} \{\\"kind\\":\\"index\\"', any_suffix=True)
REPORT = Document("the report", (".html", ".htm"), rb"(?i)<!doctype html>")
ARPA = Document("the n-grams", (".arpa", ".lm"), rb"\s*\\data\\", compressible=True)
ONNX = Document("the graph", (".onnx",), rb"\x08.\x12\x08lextally")


def holds_model(path: str | Path) -> bool:
    """Tell whether this is a model file of any kind, whatever its name."""
    return bool(re.match(MODEL.start, _first_bytes(Path(path)), re.DOTALL))


def holds_index(path: str | Path) -> bool:
    return bool(re.match(INDEX.start, _first_bytes(Path(path)), re.DOTALL))


def check_spares_model(path: str | Path) -> None:
    """Refuse to write a table over a model, whatever its name."""
    if holds_model(path):
        raise InputError(f"{path} holds a model, and would be overwritten. Give the output another name.")


def journal_folder(sheet: str | Path) -> Path:
    """Name the folder in which labelling keeps the journal of a label sheet."""
    return Path(f"{sheet}.lextally")


def check_spares_work(path: str | Path) -> None:
    """Refuse to write a table over a model, a label sheet, or a review sheet that someone has worked on."""
    check_spares_model(path)
    if not (file := Path(path)).is_file():
        return
    if journal_folder(file).is_dir() or journal_folder(file.resolve()).is_dir():
        raise InputError(f"{path} is a label sheet, and its labels would be lost. Give the output another name.")
    if format_suffix(file) == ".xlsx":
        from lextally.io.formats.workbook import is_edited_review

        if is_edited_review(file):
            raise InputError(
                f"{path} is a review sheet that may hold corrections, which would be lost. "
                "Give the output another name, or delete the sheet."
            )


def _first_bytes(path: Path) -> bytes:
    if is_stream(path) or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(128)
