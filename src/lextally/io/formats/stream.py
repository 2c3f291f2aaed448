"""A file as blocks of whole UTF-8 lines, whatever its compression, encoding and line ends."""

import codecs
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import webencodings

from lextally.io.names import source_name
from lextally.runtime.errors import InputError, option
from lextally.runtime.sizes import format_size

MAX_CELL_BYTES = 20_000_000
_PIECE = 1 << 20
_FIRST_END_IS_CR = re.compile(rb"[^\r\n]*+\r[^\n]")
_SAVE_AS_TABLE = "Save its text as a table or as plain lines."
# Any bytes pass for Latin-1, so a file that is not text is told by how it starts.
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or end the workbook's name in .xlsx.",
    b"\xd0\xcf\x11\xe0": "an old Office file. If it is a workbook, end its name in .xls.",
    b"PAR1\x15": "a Parquet file. End its name in .parquet.",
    b"ARROW1\x00": "an Arrow file. End its name in .arrow.",
    b"7z\xbc\xaf": "a 7-Zip archive. Unpack it first.",
    b"Rar!\x1a": "a RAR archive. Unpack it first.",
    b"%PDF-": f"a PDF file. {_SAVE_AS_TABLE}",
    b"SQLite format 3\x00": f"an SQLite database. {_SAVE_AS_TABLE}",
}


def too_long(place: str) -> InputError:
    return InputError(f"The text on {place} is over the limit of {format_size(MAX_CELL_BYTES)}. Split it up.")


@contextmanager
def open_unpacked(source: str | Path) -> Iterator[tuple[IO[bytes], bool]]:
    """Open a file or standard input, and tell whether its bytes come out of gzip, bzip2, xz or zstd."""
    from xopen import xopen

    if source == "-":
        unpacked = xopen(sys.stdin.buffer, "rb", threads=0)
        yield unpacked, unpacked is not sys.stdin.buffer
        return
    # Given a descriptor, xopen goes by content and not by name. A browser may unpack a file and keep its .gz.
    with os.fdopen(os.open(source, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb") as file:
        unpacked = xopen(file, "rb", threads=0)
        yield unpacked, unpacked is not file


@contextmanager
def open_lines(source: str, encoding: str | None) -> Iterator["LineStream"]:
    with open_unpacked(source) as (file, compressed):
        yield LineStream(file, source_name(source), encoding, compressed)


class LineStream:
    """A reader of blocks that end at a line end. Whoever parses a block moves `line` on, as it knows the count."""

    def __init__(self, file: IO[bytes], name: str, encoding: str | None, compressed: bool) -> None:
        self.name, self.line, self.offset = name, 1, 0
        self._file, self._buffer = file, bytearray()
        self._pieces = unpacked_pieces(file, name) if compressed else _pieces(file)
        start = next(self._pieces, b"")
        for signature, kind in _NOT_TEXT.items():
            if start.startswith(signature):
                raise InputError(f"{name} is not text but {kind}")

        self.mark = _marked_encoding(start, encoding)
        self._encoding = self.mark or encoding or "utf-8"
        self._pieces = chain([start], self._pieces)
        self.recoded = codecs.lookup(self._encoding).name not in ("utf-8", "utf-8-sig")
        if self.recoded:
            self._pieces = self._recoded(self._pieces)
        if self.start(3) == codecs.BOM_UTF8:
            self.skip(3, lines=0)
        if len(opening := self.start(32)) >= 8 and not (any(opening[::2]) and any(opening[1::2])):
            raise self._undecodable(1)  # UTF-16 without a byte-order mark passes for UTF-8 full of NULs.

        # The first line end decides: in any other file, a lone CR is part of the text.
        if old_mac := bool(_FIRST_END_IS_CR.match(self._buffer + b" ")):
            self._pieces = _with_line_feeds(chain([bytes(self._buffer)], self._pieces))
            self._buffer.clear()
        self.seekable = not (compressed or self.recoded or old_mac)  # Only then is `offset` a position in the file.

    def start(self, size: int) -> bytes:
        """Peek at the next `size` bytes, wherever they end."""
        self._fill(size)
        with memoryview(self._buffer) as view:
            return bytes(view[:size])

    def peek(self, size: int) -> bytes:
        """Peek at `size` bytes and the rest of their last line, or at whatever is left."""
        self._fill(size)
        searched = size - 1
        while (line_feed := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if searched - size > MAX_CELL_BYTES:
                raise too_long(self.place(self._buffer.count(b"\n")))
            if not self._fill(searched + 1):
                return bytes(self._buffer)
        return self.start(line_feed + 1)

    def skip(self, size: int, lines: int) -> None:
        del self._buffer[:size]
        self.offset += size
        self.line += lines

    def ends_within(self, size: int) -> bool:
        return not self._fill(size + 1)

    def restrict(self, start: int, stop: int, line: int) -> None:
        """Read only these bytes of the file from now on."""
        self._file.seek(start)
        self._pieces, self._buffer = _pieces(self._file, stop - start), bytearray()
        self.offset, self.line = start, line

    def place(self, lines_ahead: int = 0) -> str:
        return f"line {self.line + lines_ahead} of {self.name}"

    def decode(self, block: bytes) -> str:
        """Decode a block that starts at the present line."""
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(self.line + block.count(b"\n", 0, error.start)) from None

    def _fill(self, size: int) -> bool:
        while len(self._buffer) < size:
            if (piece := next(self._pieces, None)) is None:
                return False
            self._buffer += piece
        return True

    def _recoded(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        decoder, line = codecs.getincrementaldecoder(self._encoding)(), 1
        try:
            for piece in pieces:
                block = decoder.decode(piece).encode()
                line += block.count(b"\n")
                yield block
            yield decoder.decode(b"", final=True).encode()
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(self._encoding, "replace")
            raise self._undecodable(line + before.count("\n")) from None
        except UnicodeError:
            raise self._undecodable(line) from None

    def _undecodable(self, line: int) -> InputError:
        return InputError(
            f"Line {line} of {self.name} is not {self._encoding.upper()} text. "
            f"Name the file's encoding, as in {option('encoding', 'cp1252')}. Others are latin-1 and utf-16."
        )


def _marked_encoding(start: bytes, named: str | None) -> str | None:
    """Find the encoding that a byte-order mark declares. As in a browser, it counts for more than one that is named."""
    if named and codecs.lookup(named).name.startswith("utf-32"):  # Its mark begins like that of UTF-16.
        return None
    _, found = webencodings.decode(start[:3], "ascii")
    return found.name if found.name.startswith("utf-") else None


def _pieces(file: IO[bytes], size: int = sys.maxsize) -> Iterator[bytes]:
    while size and (piece := file.read(min(size, _PIECE))):
        size -= len(piece)
        yield piece


def unpacked_pieces(file: IO[bytes], name: str) -> Iterator[bytes]:
    try:
        yield from _pieces(file)
    except Exception as error:  # Each decompressor has its own kinds of error.
        raise InputError(f"{name} is a damaged or incomplete compressed file ({error}). Copy it again.") from None


def _with_line_feeds(pieces: Iterator[bytes]) -> Iterator[bytes]:
    after_cr = False
    for piece in pieces:
        rest = piece.removeprefix(b"\n") if after_cr else piece
        after_cr = piece.endswith(b"\r")
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
