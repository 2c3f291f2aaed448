"""Finding a delimited table in its first lines: the separator, and where its rows start."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

from lextally.io.formats.header import HEAD_ROWS, Header, find_header, trimmed
from lextally.io.formats.quoting import repair_quotes
from lextally.io.formats.stream import MAX_CELL_BYTES
from lextally.io.formats.subheadings import Row
from lextally.io.tables.cells import MAX_COLUMNS

_PROSE_WORDS = 3
_USUAL_NAME_BONUS = 0.3  # This is added to a separator's regularity if it brings out a name such as `text`.


@dataclass(frozen=True)
class TableLayout:
    separator: str
    header: Header
    skip_lines: int
    regularity: float  # This share of the first rows has the commonest number of fields.
    rows: int
    fields: int  # The header, or else the first row, has this many, counting the empty ones at its end.
    unnamed: int  # This many of those empty fields have something below them.
    spills: bool  # The unnamed fields hold the overflow of the last column's text.
    declared: bool = False  # The separator was named on a `sep=;` line.


def find_layout(head: bytes, final: bool, no_header: bool, separator: str | None, usual_separator: str) -> TableLayout:
    """Try each separator on the first lines of a file, and keep the one that gives the most regular table."""
    declared = re.match(rb'"?sep=([\t -~])"?[,;\t]*\r?\n', head, re.IGNORECASE)
    if declared and declared[1] != b'"':
        layout = _layout(head[declared.end() :], separator or declared[1].decode(), final, no_header)
        return replace(layout, skip_lines=layout.skip_lines + 1, declared=True)
    if separator:
        return _layout(head, separator, final, no_header)
    present = [sign for sign in "\t;,|" if sign.encode() in head or sign == usual_separator]
    layouts = {sign: _layout(head, sign, final, no_header) for sign in present}

    def merit(layout: TableLayout) -> tuple[float, bool, int]:
        bonus = _USUAL_NAME_BONUS if layout.header.usual else 0
        return layout.regularity + bonus, layout.separator == "\t", len(layout.header.names)

    tables = [layout for layout in layouts.values() if len(layout.header.names) > 1]
    best = max(tables, key=merit, default=None)
    plain = layouts[usual_separator]
    if best is None or merit(best)[0] < 0.5 or (plain.header.usual and not best.header.usual):
        return plain
    # The file may have one column, whose texts hold semicolons or bars here and there.
    return plain if best.separator in ";|" and not best.header.found and best.regularity < 0.9 else best


def _layout(head: bytes, separator: str, final: bool, no_header: bool) -> TableLayout:
    text = repair_quotes(head, separator, final).block.decode(errors="replace")
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_CELL_BYTES))
    # The csv module would end a row at a lone CR.
    reader = csv.reader(io.StringIO(text.replace("\r\n", "\n").replace("\r", " ")), delimiter=separator)
    rows, ends = [], [0]
    for row in islice(reader, HEAD_ROWS):
        rows.append(row)
        ends.append(reader.line_num)
    header = find_header(rows, no_header)
    widths = Counter(len(row) for row in rows if any(row))
    regular = max((count for width, count in widths.items() if width > 1), default=0)
    first = rows[header.skip - 1] if header.found else next(filter(any, rows), [])
    body, named = rows[header.skip :], len(header.names)
    used = [len(trimmed(row[: len(first)])) for row in body]
    return TableLayout(
        separator=separator,
        header=header,
        skip_lines=ends[header.skip],
        regularity=regular / max(widths.total(), 1),
        rows=widths.total(),
        fields=min(max(len(first), len(header.names)), MAX_COLUMNS),
        unnamed=max([named, *used]) - named,
        spills=_ends_in_spilling_text(body, named, used),
    )


def _ends_in_spilling_text(body: list[Row], named: int, used: list[int]) -> bool:
    """Tell whether the last named column is prose, and few rows use more fields than are named.

    A spreadsheet that once took the commas in a text for separators saves every row with room for the longest.
    """
    words = [len(row[named - 1].split()) for row in body if len(row) >= named]
    return sum(words) >= _PROSE_WORDS * max(len(words), 1) and sum(width > named for width in used) <= len(body) / 4
