"""A folder per class, with a text in each file."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lextally.io.cells import records_frame
from lextally.io.stream import MAX_CELL_BYTES, LineStream, too_long
from lextally.io.table import Table
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in _CLUTTER]
    return sorted(kept, key=lambda entry: entry.name)


def _files(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _files(Path(entry))
        elif entry.is_file():
            yield Path(entry)


def _text(path: Path, encoding: str | None) -> str:
    with path.open("rb") as file:
        stream = LineStream(file, str(path), encoding)
        if not stream.ends_within(MAX_CELL_BYTES):
            raise too_long(stream.place())
        return stream.decode(stream.peek(MAX_CELL_BYTES)).replace("\r\n", "\n").removesuffix("\n")


def folder_tables(folder: Path, encoding: str | None, chunk_bytes: int) -> Iterator[Table]:
    """Columns `file`, `text` and `label`. A folder without subfolders has no labels."""
    entries = _entries(folder)
    classes = [entry.name for entry in entries if entry.is_dir()]
    files = [(path, {"label": name}) for name in classes for path in _files(folder / name)]
    if not files:
        files = [(path, {}) for path in _files(folder)]
    elif loose := len(entries) - len(classes):
        notice(f"Left out {loose:,} {'file' if loose == 1 else 'files'} of {folder} outside the class folders.")
    if not files:
        raise InputError(f"{folder} holds no files. Expected a subfolder for each class, with a text in each file.")
    records, size = [], 0
    for number, (path, label) in enumerate(files, 1):
        records.append({"file": path.relative_to(folder).as_posix(), "text": _text(path, encoding), **label})
        size += len(records[-1]["text"])
        if size >= chunk_bytes or number == len(files):
            yield Table(records_frame(records), str(folder), np.arange(number - len(records), number) + 1, "file")
            records, size = [], 0
