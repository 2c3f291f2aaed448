"""Folders: the parts of one table, or a subfolder for each class with a text in each file."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from lextally.io.formats.stream import MAX_CELL_BYTES, open_lines, too_long
from lextally.io.names import TABLES, format_suffix, name_words, uncompressed_name
from lextally.io.tables.cells import text_series
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.runtime.wording import counted

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
# Spark and Hugging Face's datasets save these beside the parts of a table.
_SIDE_FILES = ("_", "readme", "license", "licence", "dataset_info", "dataset_dict.json", "state.json")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_SPLITS = {
    "train": "train", "training": "train", "test": "test", "testing": "test", "eval": "test",
    "dev": "dev", "val": "dev", "valid": "dev", "validation": "dev",
}  # fmt: skip
_NO_CLASS = {"unsup", "unlabelled", "unlabeled"}


def list_files(folder: Path) -> list[str]:
    """List every file within, as `pos/1.txt`. They are strings, as a `Path` for each costs as much as reading it."""
    if not (files := list(_walk(os.fspath(folder), ""))):
        raise InputError(f"{folder} holds no files. Expected tables, or a subfolder of texts for each class.")
    return files


def _walk(folder: str, prefix: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in _CLUTTER]
    for entry in sorted(kept, key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=not prefix):  # Deeper down, a link might lead in a circle.
            yield from _walk(entry.path, f"{prefix}{entry.name}/")
        elif entry.is_file():
            yield prefix + entry.name


def _subfolders(file: str) -> list[str]:
    return file.split("/")[:-1]


def _content(files: list[str]) -> list[str]:
    return [file for file in files if not file.rpartition("/")[2].lower().startswith(_SIDE_FILES)]


def _top_folders(files: list[str]) -> set[str]:
    return {file.partition("/")[0] for file in files if "/" in file}


def _are_splits(names: set[str]) -> bool:
    """Tell whether every name ends in a split's, as `news-train` and `test_set` do."""
    words = ([word for word in name_words(name) if word not in ("set", "data")] for name in names)
    return bool(names) and all(_SPLITS.keys() & each[-1:] for each in words)


def _check_one_split(folder: Path, names: Iterable[str]) -> None:
    """Refuse to join parts whose names tell of different splits, since test rows would then be trained on."""
    found: dict[str, str] = {}
    for name in sorted(names):
        # In `label=training`, the word is a class.
        words = [word for word in name_words(re.sub(r"\b(?!split=)\w+=[^/]*", "", name)) if word in _SPLITS]
        if words:
            found.setdefault(_SPLITS[words[-1]], name)
    if len(found) > 1:
        raise InputError(
            f"{folder} holds separate splits ({', '.join(found.values())}), and read as one they would mix test rows "
            "with training rows. Name the files or the subfolder to read."
        )


def table_parts(files: list[str]) -> list[str]:
    """List the files that are tables, if most of them are. Otherwise the folder holds texts, and none is listed."""
    content = _content(files)
    parts = [file for file in content if not file.endswith(".txt") and format_suffix(file) in TABLES]
    return parts if len(parts) > len(content) / 2 else []


def folder_cells(folder: Path, parts: list[str]) -> dict[str, dict[str, str]]:
    """Find the cells that each part's subfolders add to its rows.

    `label=spam` is a column and its value, as Hive partitions a table. Other names may be classes, and go in `folder`.
    """
    tops = {name for name in _top_folders(parts) if "=" not in name}
    by_class = len(tops) > 1 and not _are_splits(tops)
    # Beside `billing`, the folders `dev` and `training` are classes. Beside `train`, they are still taken for splits.
    words = [set(name_words(name)) for name in tops - _NO_CLASS]
    among_classes = any(each.isdisjoint(_SPLITS) for each in words) and not any("train" in each for each in words)
    _check_one_split(folder, [part.split("/", 1)[-1] for part in parts] if by_class and among_classes else parts)
    cells = {}
    for part in parts:
        pairs = [name.split("=", 1) for name in _subfolders(part) if "=" in name]
        cells[part] = {key: "" if value == _HIVE_NULL else unquote(value) for key, value in pairs if key}
        if by_class:
            cells[part]["folder"] = next(iter(_subfolders(part)), "")
    return cells


def would_read(folder: Path, file: str) -> bool:
    """Tell whether a file within a folder is among its rows. One that lies beside the class folders is not."""
    files = list_files(folder)
    return file in (table_parts(files) or _class_labels(files) or files)


def text_tables(folder: Path, files: list[str], encoding: str | None, chunk_bytes: int) -> Iterator[Table]:
    """Read a folder into the columns `file`, `text` and `label`. Without class subfolders it has no labels."""
    labels = _class_labels(files)
    # A class may be called `training`, so names count as splits only beside `train`, or where all their siblings do.
    inner = {above[1] for file in files if len(above := _subfolders(file)) > 1}
    for siblings in (_top_folders(files) or {uncompressed_name(file).stem for file in _content(files)}, inner):
        if "train" in map(str.lower, siblings) or _are_splits(siblings - _NO_CLASS):
            _check_one_split(folder, siblings)
    if labels and (loose := len(files) - len(labels)):
        notice(f"Left out {counted(loose, 'file', 'files')} of {folder} outside the class folders.")
    files = list(labels) or files
    texts, start, size = [], 0, 0
    for stop, file in enumerate(files, 1):
        texts.append(_text(f"{folder}/{file}", encoding))
        size += len(texts[-1])
        if size < chunk_bytes and stop < len(files):
            continue
        names = text_series("file", files[start:stop])
        columns = [names, text_series("text", texts)]
        if labels:
            columns.append(text_series("label", (labels[file] for file in files[start:stop])))
        origins = names.to_frame().with_columns(unit=pl.lit("file"))
        yield Table(pl.DataFrame(columns), str(folder), np.arange(start, stop) + 1, "file", origins)
        texts, start, size = [], stop, 0


def _class_labels(files: list[str]) -> dict[str, str]:
    """Map each file in a class's folder to that class. In `train/pos/1.txt` the class is `pos`."""
    depth = 1 if _are_splits(_top_folders(files)) else 0
    labels = {file: above[depth] for file in files if len(above := _subfolders(file)) > depth}
    return {file: "" if name.lower() in _NO_CLASS else name for file, name in labels.items()}


def _text(path: str, encoding: str | None) -> str:
    with open_lines(path, encoding) as stream:
        if not stream.ends_within(MAX_CELL_BYTES):
            raise too_long(stream.place())
        return stream.decode(stream.start(MAX_CELL_BYTES)).replace("\r\n", "\n").removesuffix("\n")
