"""Reading any source as tables of text: whole, in chunks, or in parts for a cluster. All three give the same rows.

A reader is imported where its format is met, so that a job on a CSV file loads none of the others.
"""

import os
import sys
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lextally.io.columns.nested import with_nested_fields
from lextally.io.formats.detection import TextFormat, find_format
from lextally.io.formats.stream import (
    MAX_CELL_BYTES,
    LineStream,
    open_lines,
    open_unpacked,
    source_name,
    too_long,
    unpacked_pieces,
)
from lextally.io.names import ARCHIVES, COLUMNAR, JSON, WORKBOOKS, format_suffix
from lextally.io.tables.joining import from_file, join_files
from lextally.io.tables.table import Table, concat_tables
from lextally.runtime.errors import InputError, option
from lextally.runtime.forks import check_not_forked
from lextally.runtime.notices import notice
from lextally.runtime.wording import short_names

_BLOCK_BYTES = 8_000_000
_CHUNK_BYTES = 32_000_000
_DRAWS_PER_FILE = 1 << 40  # Each of several files is sampled with its own stretch of the random numbers.
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

Sources = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Reading:
    encoding: str | None = None
    no_header: bool = False
    sample: float | None = None
    seed: int = 0
    separator: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.sample is not None and not 0 < self.sample <= 1:
            raise InputError(f"{option('sample')} is a share above 0 and at most 1, such as 0.01, not {self.sample}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            unknown = option("encoding", self.encoding)
            raise InputError(f"{unknown} is unknown. Try cp1252, latin-1 or utf-16.") from None
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n':
                raise InputError(f"{option('separator')} is one ASCII sign such as ; or |, or tab, not {separator!r}.")
            object.__setattr__(self, "separator", separator)


_PLAIN = Reading()


@dataclass(frozen=True)
class Part:
    """A source, or a stretch of one, that a worker can read by itself."""

    source: str
    reading: Reading
    span: tuple[int, int] | None = None  # A span counts the bytes of a text file, or the rows of a columnar one.
    first_row: int = 0
    first_line: int = 1
    file: str | None = None  # The names of its rows call it this, if it is one of several sources.

    def read_chunks(self, chunk_bytes: int = _CHUNK_BYTES) -> Iterator[Table]:
        """Read tables of about `chunk_bytes` of the source each. No table is empty, unless it is the only one."""
        check_not_forked()
        return _without_empty(self._sampled(max(chunk_bytes, 1)))

    def split(self, part_bytes: int) -> list["Part"]:
        """Split this whole source into parts of about `part_bytes`, unless it can only be read from its start."""
        part_bytes = max(part_bytes, 1)
        if self.source == "-":
            return [self]
        path, suffix = Path(self.source).absolute(), format_suffix(self.source)
        whole = replace(self, source=str(path))
        if not path.is_file() or suffix in (*WORKBOOKS, *ARCHIVES):
            return [whole]
        if suffix in COLUMNAR:
            from lextally.io.formats.columnar import row_spans

            return [
                replace(whole, span=span, first_row=whole.first_row + span[0]) for span in row_spans(path, part_bytes)
            ]
        if (size := path.stat().st_size) <= part_bytes:
            return [whole]
        with open_lines(whole.source, whole.reading.encoding) as stream:
            found = whole._find_format(stream)
            if found.whole or not stream.seekable:
                return [whole]
            boundaries = [_Boundary(stream.offset, 0, stream.line)]
            if found.layout or whole.reading.sample is not None:
                boundaries += _boundaries_between_rows(stream, found, size, part_bytes)
            else:
                boundaries += _boundaries_between_lines(stream, part_bytes)
        return [
            replace(whole, span=(start.byte, end.byte), first_row=whole.first_row + start.row, first_line=start.line)
            for start, end in pairwise(boundaries)
        ] or [whole]

    def _sampled(self, chunk_bytes: int) -> Iterator[Table]:
        row = self.first_row
        for table in with_nested_fields(self._tables(chunk_bytes)):
            _check_cells(table)
            kept = table if self.reading.sample is None else table.take(drawn(row, len(table), self.reading))
            row += len(table)
            yield kept if self.file is None else from_file(kept, self.file, {})

    def _tables(self, chunk_bytes: int) -> Iterator[Table]:
        """Yield at least one table, so that a source without rows still has columns."""
        path, suffix, reading = Path(self.source), format_suffix(self.source), self.reading
        if self.source != "-" and not (self.source and path.exists()):
            raise InputError(f"{self.source or 'The file'} does not exist. Check the name and the folder.")
        if self.source != "-" and path.is_dir():
            yield from _folder_tables(path, reading, chunk_bytes)
            return
        if suffix in ARCHIVES:
            raise InputError(f"{path} is a {suffix} archive. Unpack it first: only .gz, .bz2, .xz and .zst are read.")
        if suffix in (".yaml", ".yml"):
            raise InputError(f"{path} is YAML, which cannot be read. Save its rows as JSON, JSON Lines or CSV.")
        if reading.separator and suffix in (*COLUMNAR, *WORKBOOKS, *JSON) and self.span is None:
            notice(f"{option('separator')} does not apply to {path}, which marks its own columns.")
        if reading.no_header and suffix in (*COLUMNAR, *JSON) and self.span is None:
            notice(f"{option('no_header')} does not apply to {path}, which names its own columns.")
        if reading.sheet is not None and suffix not in WORKBOOKS and self.span is None:
            notice(f"{option('sheet')} does not apply to {source_name(self.source)}, which is not a workbook.")
        if suffix in COLUMNAR:
            from lextally.io.formats.columnar import columnar_tables

            yield from columnar_tables(path, reading.encoding, chunk_bytes, self.span)
        elif suffix in WORKBOOKS:
            from lextally.io.formats.workbook import workbook_table

            yield workbook_table(path, reading.no_header, reading.sheet)
        else:
            yield from self._text_tables(chunk_bytes)

    def _text_tables(self, chunk_bytes: int) -> Iterator[Table]:
        with open_lines(self.source, self.reading.encoding) as stream:
            found = self._find_format(stream)
            if self.span:
                stream.restrict(*self.span, self.first_line)
            # Recoded text is saved with a byte-order mark, as Excel would otherwise read it in the local code page.
            mark = stream.mark or ("utf-8" if stream.recoded else None)
            for table in found.tables(stream, chunk_bytes):
                yield replace(table, dialect=replace(table.dialect, mark=mark))

    def _find_format(self, stream: LineStream) -> TextFormat:
        found = find_format(stream, format_suffix(self.source), self.reading.no_header, self.reading.separator)
        if found.layout and self.span is None:
            found.layout.header.announce(stream.name)
        return found


def source_list(sources: Sources) -> list[str]:
    return [os.fspath(source) for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)]


def read_table(sources: Sources, reading: Reading = _PLAIN) -> Table:
    # A chunk that starts inside a row group decodes all of the group before it, so what is kept whole is read whole.
    at_once = reading.sample is None and all(format_suffix(source) in COLUMNAR for source in source_list(sources))
    return concat_tables(list(read_chunks(sources, reading, sys.maxsize if at_once else _BLOCK_BYTES)))


def read_chunks(sources: Sources, reading: Reading = _PLAIN, chunk_bytes: int = _CHUNK_BYTES) -> Iterator[Table]:
    """Read the rows of a source, or of several with the same columns."""
    parts = whole_parts(sources, reading)
    if len(parts) == 1:
        return parts[0].read_chunks(chunk_bytes)
    name = joint_name([part.source for part in parts])
    return _without_empty(join_files((part.read_chunks(chunk_bytes) for part in parts), name, chunk_bytes))


def joint_name(sources: Sequence[str]) -> str:
    return f"the table of {source_name(sources[0])} and the other files"


def whole_parts(sources: Sources, reading: Reading) -> list[Part]:
    paths = source_list(sources)
    if not paths:
        raise InputError("No file is named. Name at least one.")
    if len(paths) == 1:
        return [Part(paths[0], reading)]
    files = short_names([source_name(path) for path in paths])
    return [
        Part(path, reading, first_row=number * _DRAWS_PER_FILE, file=file)
        for number, (path, file) in enumerate(zip(paths, files, strict=True))
    ]


def _folder_tables(folder: Path, reading: Reading, chunk_bytes: int) -> Iterator[Table]:
    from lextally.io.formats.folder import folder_cells, list_files, table_parts, text_tables

    files = list_files(folder)
    if not (parts := table_parts(files)):
        return text_tables(folder, files, reading.encoding, chunk_bytes)
    cells = folder_cells(folder, parts)
    shown = ", ".join(parts[:3]) + (", ..." if len(parts) > 3 else "")
    others = f" Its other files are left out: {len(files) - len(parts):,}." if len(parts) < len(files) else ""
    notice(f"Reading the tables of {folder} as one: {shown}.{others}")

    def tables(part: str) -> Iterator[Table]:
        for table in read_chunks(folder / part, replace(reading, sample=None), chunk_bytes):
            yield from_file(table, part, cells[part])

    filled = [part for part in parts if (folder / part).stat().st_size]  # Spark saves empty parts too.
    return join_files(map(tables, filled or parts), str(folder), chunk_bytes)


def _without_empty(tables: Iterable[Table]) -> Iterator[Table]:
    any_rows = False
    for table in tables:
        if len(table):
            any_rows = True
            yield table
    if not any_rows:
        yield table


def _check_cells(table: Table) -> None:
    for column in table.frame:
        if (over := column.str.len_bytes() > MAX_CELL_BYTES).any():
            raise too_long(table.place(over.arg_true()[0]))


def drawn(first_row: int, count: int, reading: Reading) -> np.ndarray:
    """Mark the sampled rows. Row n is one if the seed's nth random number is low, wherever a chunk starts."""
    generator = np.random.PCG64(reading.seed).advance(first_row)
    return (generator.random_raw(count) >> np.uint64(11)) < (reading.sample or 1) * 2.0**53


def unpacks_beyond(path: Path, limit: int) -> bool:
    """Tell whether a file unpacks to more than this. A damaged one passes, as the reader has the better message."""
    if format_suffix(path) in COLUMNAR:
        from lextally.io.formats.columnar import row_spans

        return len(row_spans(path, limit)) > 1
    if format_suffix(path) in WORKBOOKS:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as workbook:
            return sum(member.file_size for member in workbook.infolist()) > limit
    with suppress(InputError), open_unpacked(path) as (file, _):
        return any(size > limit for size in accumulate(map(len, unpacked_pieces(file, str(path)))))
    return False


class _Boundary(NamedTuple):
    byte: int
    row: int
    line: int


def split_source(sources: Sources, reading: Reading, part_bytes: int) -> list[Part]:
    return [part for whole in whole_parts(sources, reading) for part in whole.split(part_bytes)]


def _boundaries_between_rows(stream: LineStream, found: TextFormat, size: int, part_bytes: int) -> Iterator[_Boundary]:
    """Parse from the start, as nothing else tells a row's number, or whether a line break is inside a cell."""
    row, start = 0, stream.offset
    for table in found.tables(stream, min(part_bytes, _BLOCK_BYTES)):
        row += len(table)
        if stream.offset - start >= part_bytes or start < stream.offset == size:
            start = stream.offset
            yield _Boundary(start, row, stream.line)


def _boundaries_between_lines(stream: LineStream, part_bytes: int) -> Iterator[_Boundary]:
    while block := stream.peek(part_bytes):
        stream.skip(len(block), block.count(b"\n"))
        yield _Boundary(stream.offset, 0, stream.line)
