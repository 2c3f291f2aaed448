"""Folders: the parts of one table, or a subfolder for each class with a text in each file."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from lextally.io.cells import text_series
from lextally.io.names import TABLES, format_suffix, name_words
from lextally.io.stream import MAX_CELL_BYTES, open_lines, too_long
from lextally.io.table import Table
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
# What Spark and Hugging Face's datasets save beside the parts of a table.
_SIDE_FILES = ("_", "readme", "license", "licence", "dataset_info", "dataset_dict.json", "state.json")
_SPLITS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation", "eval"}
_NO_CLASS = {"unsup", "unlabelled", "unlabeled"}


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


def list_files(folder: Path) -> list[Path]:
    """Every file within, relative to the folder. A link to a folder is followed only at the top."""
    paths = [path for entry in _entries(folder) for path in (_files(Path(entry)) if entry.is_dir() else [Path(entry)])]
    if not paths:
        raise InputError(f"{folder} holds no files. Expected tables, or a subfolder of texts for each class.")
    return [path.relative_to(folder) for path in paths]


def _are_splits(names: set[str]) -> bool:
    return bool(names) and all(not _SPLITS.isdisjoint(name_words(name)[-1:]) for name in names)


def table_parts(folder: Path, files: list[Path]) -> dict[Path, dict[str, str]]:
    """If most of the files are tables: each of those, with the cells that its subfolders add to its rows."""
    content = [file for file in files if not file.name.lower().startswith(_SIDE_FILES)]
    parts = [file for file in content if format_suffix(file) in TABLES]
    if len(parts) <= len(content) / 2:
        return {}
    others = f", and leaving out {len(content) - len(parts):,} other files" if len(parts) < len(content) else ""
    shown = ", ".join(part.as_posix() for part in parts[:3]) + (", ..." if len(parts) > 3 else "")
    notice(f"Reading the tables of {folder} as one ({shown}){others}.")
    tops = {part.parts[0] for part in parts if len(part.parts) > 1 and "=" not in part.parts[0]}
    by_class = len(tops) > 1 and not _are_splits(tops)
    filled = [part for part in parts if (folder / part).stat().st_size] or parts
    return {part: _folder_cells(part, by_class) for part in filled}


def _folder_cells(file: Path, by_class: bool) -> dict[str, str]:
    """A subfolder such as `label=spam` is a column and its value, as Hive partitions a table."""
    pairs = [name.split("=", 1) for name in file.parent.parts if "=" in name]
    cells = {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs if key}
    if by_class:
        cells["folder"] = file.parts[0] if file.parent.parts else ""
    return cells


def text_tables(folder: Path, files: list[Path], encoding: str | None, chunk_bytes: int) -> Iterator[Table]:
    """Columns `file`, `text` and `label`. A folder without class subfolders has no labels."""
    labels = _class_labels(folder, files)
    files = list(labels) or files
    texts, start, size = [], 0, 0
    for stop, file in enumerate(files, 1):
        texts.append(_text(folder / file, encoding))
        size += len(texts[-1])
        if size < chunk_bytes and stop < len(files):
            continue
        names = text_series("file", (file.as_posix() for file in files[start:stop]))
        columns = [names, text_series("text", texts)]
        if labels:
            columns.append(text_series("label", (labels[file] for file in files[start:stop])))
        origins = names.to_frame().with_columns(unit=pl.lit("file"))
        yield Table(pl.DataFrame(columns), str(folder), np.arange(start, stop) + 1, "file", origins)
        texts, start, size = [], stop, 0


def _class_labels(folder: Path, files: list[Path]) -> dict[Path, str]:
    """The files that lie in a class's folder, with its name. In `train/pos/1.txt` the class is `pos`."""
    tops = {file.parts[0] for file in files if len(file.parts) > 1}
    depth = 1 if _are_splits(tops) else 0
    if depth and len(tops) > 1:
        notice(f"Reading {' and '.join(sorted(tops))} of {folder} together. Name one of them to read it alone.")
    labels = {file: file.parts[depth] for file in files if len(file.parent.parts) > depth}
    if labels and (loose := len(files) - len(labels)):
        notice(f"Left out {loose:,} {'file' if loose == 1 else 'files'} of {folder} outside the class folders.")
    return {file: "" if name.lower() in _NO_CLASS else name for file, name in labels.items()}


def _text(path: Path, encoding: str | None) -> str:
    with open_lines(str(path), encoding) as stream:
        if not stream.ends_within(MAX_CELL_BYTES):
            raise too_long(stream.place())
        return stream.decode(stream.start(MAX_CELL_BYTES)).replace("\r\n", "\n").removesuffix("\n")
