"""Telling the quotes that wrap a cell from the quotes that are part of its text.

A quote wraps a cell only if it starts the cell and its partner ends the cell. Any other quote is text. The rule looks
at nothing but the cell, so a file gives the same rows wherever it is split into chunks.
"""

import re
from dataclasses import dataclass

from lextally.io.formats.stream import MAX_CELL_BYTES
from lextally.runtime.errors import InputError

_QUOTED = re.compile(rb'"[^"]*+(?:""[^"]*+)*+"')


@dataclass(frozen=True)
class Repaired:
    block: bytes  # This is well-formed, and has the same lines as the original.
    used: int  # The block stands for this many original bytes. It stops before a row that may go on in the next one.
    unclosed: int | None  # This is the first line, from 0, on which a cell starts with a quote that has no partner.


def repair_quotes(block: bytes, separator: str, final: bool, width: int | None = None) -> Repaired:
    """Escape every quote that is text. `final` says that nothing follows the block."""
    sep = separator.encode()
    padding = b"" if sep.isspace() else b" "  # People type a space after a comma, even before a quote.
    after_quote = re.compile(b"%s(?=%s|\r?\n|\r?\\Z)" % (b" *" if padding else b"", re.escape(sep)))
    cell_end = re.compile(b"%s|\r?\n|\r?\\Z" % re.escape(sep))
    edits: list[tuple[int, int, bytes]] = []
    position, row_start, used, unclosed = 0, 0, len(block), None
    while (quote := block.find(b'"', position)) >= 0:
        row_start = block.rfind(b"\n", position, quote) + 1 or row_start
        start = max(block.rfind(sep, position, quote) + 1, row_start)
        if opens := not block[start:quote].strip(padding):
            quoted = _QUOTED.match(block, quote)
            if not quoted and not final and len(block) - quote <= MAX_CELL_BYTES:
                used = row_start
                break
            closed = quoted and after_quote.match(block, quoted.end())
            if quoted and closed and not (sep == b"\t" and _hides_rows(block, row_start, quoted, width)):
                position = closed.end()
                if (start, position) != quoted.span():
                    edits.append((start, position, quoted[0]))
                continue
        end = cell_end.search(block, quote)
        position = end.start() if end else len(block)
        cell = block[start:position]
        edits.append((start, position, b'"%s"' % cell.replace(b'"', b'""')))
        if opens and unclosed is None and cell.count(b'"') % 2:
            unclosed = start
    line = None if unclosed is None or unclosed >= used else block.count(b"\n", 0, unclosed)
    return Repaired(_edited(block[:used], edits), used, line)


def check_single_quotes(block: bytes, separator: str, place: str) -> None:
    """Refuse lines that mostly wrap their cells in single quotes, as some databases and Weka do.

    One such cell in a line may be a quotation, so it counts only if it holds the separator.
    """
    sep = separator.encode()
    wrapped = re.compile(rb"(?:^|%s) ?('(?:[^'\\]|''|\\.)+')(?=%s|$)" % (re.escape(sep), re.escape(sep)))
    lines = [wrapped.findall(line) for line in _QUOTED.sub(b"", block).splitlines()]
    if sum(len(cells) > 1 or any(sep in cell for cell in cells) for cells in lines) > len(lines) / 2:
        raise InputError(
            f"Cells are wrapped in single quotes, as in 'a text', {place}. A table's cells need double quotes. "
            "Export it with those, or import it into a spreadsheet with ' as the quote and save it again."
        )


def _edited(block: bytes, edits: list[tuple[int, int, bytes]]) -> bytes:
    """Replace each stretch of the block from a start to a stop by its new cell."""
    pieces, position = [], 0
    for start, stop, cell in edits:
        if start < len(block):
            pieces += [block[position:start], cell]
            position = stop
    return b"".join([*pieces, block[position:]])


def _hides_rows(block: bytes, row_start: int, quoted: re.Match[bytes], width: int | None) -> bool:
    """Tell whether two stray quotes in a TSV file pair up by chance: each line between them is a whole row."""
    if b"\n" not in quoted[0] or b"\t" not in quoted[0]:
        return False
    end = block.find(b"\n", quoted.end())
    lines = block[row_start : end if end >= 0 else None].split(b"\n")
    widths = {line.count(b"\t") + 1 for line in lines if line.strip()}
    return len(widths) == 1 and width in (None, *widths)
