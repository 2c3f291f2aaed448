"""A file as blocks of whole UTF-8 lines, whatever its compression, encoding and line ends."""

import codecs
import gzip
import re
import sys
import zlib
from collections.abc import Iterator
from typing import IO, Any

from lextally.runtime.errors import InputError
from lextally.runtime.sizes import format_size

MAX_CELL_BYTES = 20_000_000
_PIECE = 1 << 20
_FIRST_END_IS_CR = re.compile(rb"[^\r\n]*+\r[^\n]")


def too_long(place: str) -> InputError:
    return InputError(f"The text on {place} is over the limit of {format_size(MAX_CELL_BYTES)}. Split it up.")


class LineStream:
    """Hands out blocks that end at a line end. Whoever parses a block moves `line` on, as it knows the count."""

    def __init__(self, file: IO[bytes], name: str, encoding: str | None) -> None:
        self.name, self.line, self.offset = name, 1, 0
        self._file, self._encoding, self._buffer = file, encoding or "utf-8", bytearray()
        start = file.read(2)
        compressed = start == b"\x1f\x8b"
        self._pieces = _unzipped(_Rewound(start, file), name) if compressed else _pieces(_Rewound(start, file))
        recoded = codecs.lookup(self._encoding).name not in ("utf-8", "utf-8-sig")
        if recoded:
            self._pieces = self._recoded(self._pieces)
        self._fill(_PIECE)
        if self._buffer.startswith(codecs.BOM_UTF8):
            del self._buffer[:3]
            self.offset = 3
        if not recoded and len(self._buffer) >= 8 and not any(self._buffer[1:200:2]):
            raise self._undecodable(1)  # UTF-16 without a byte-order mark passes for UTF-8 full of NULs.
        # The first line end decides: in any other file, a lone CR is part of the text.
        if old_mac := bool(_FIRST_END_IS_CR.match(self._buffer + b" ")):
            self._pieces = _with_line_feeds(bytes(self._buffer), self._pieces)
            self._buffer.clear()
        self.seekable = not (compressed or recoded or old_mac)  # Whether `offset` is a position in the file.

    def peek(self, size: int) -> bytes:
        """At least `size` bytes and the rest of that line, or whatever is left."""
        self._fill(size)
        searched = size - 1
        while (end := self._buffer.find(b"\n", searched) + 1) == 0:
            searched = len(self._buffer)
            if searched - size > MAX_CELL_BYTES:
                raise too_long(self.place(self._buffer.count(b"\n")))
            if not self._fill(searched + 1):
                return bytes(self._buffer)
        with memoryview(self._buffer) as view:
            return bytes(view[:end])

    def skip(self, size: int, lines: int) -> None:
        del self._buffer[:size]
        self.offset += size
        self.line += lines

    def ends_within(self, size: int) -> bool:
        return not self._fill(size + 1)

    def restrict(self, start: int, stop: int, line: int) -> None:
        """Read only these bytes of the file from now on."""
        self._file.seek(start)
        self._pieces, self._buffer, self.offset, self.line = _pieces(self._file, stop - start), bytearray(), start, line

    def place(self, lines_ahead: int = 0) -> str:
        return f"line {self.line + lines_ahead} of {self.name}"

    def decode(self, block: bytes) -> str:
        """The text of a block that starts at the present line."""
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
            "Name the file's encoding with --encoding, for example cp1252, latin-1 or utf-16."
        )


class _Rewound:
    """A file with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, file: IO[bytes]) -> None:
        self._start, self._file = start, file

    def read(self, size: int) -> bytes:
        start, self._start = self._start[:size], self._start[size:]
        return start or self._file.read(size)


def _pieces(file: Any, size: int = sys.maxsize) -> Iterator[bytes]:
    while size and (piece := file.read(min(size, _PIECE))):
        size -= len(piece)
        yield piece


def _unzipped(file: Any, name: str) -> Iterator[bytes]:
    try:
        yield from _pieces(gzip.GzipFile(fileobj=file, mode="rb"))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is a damaged or incomplete gzip file ({error}). Copy it again.") from None


def _with_line_feeds(piece: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    after_cr = False
    while True:
        yield piece[after_cr and piece.startswith(b"\n") :].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        after_cr = piece.endswith(b"\r")
        if (following := next(rest, None)) is None:
            return
        piece = following
