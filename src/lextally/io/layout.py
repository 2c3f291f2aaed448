"""Finding a table in its first rows: the separator, the title rows above it, and whether it has a header."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

from lextally.io.cells import MAX_COLUMNS, distinct_names
from lextally.io.names import USUAL_NAMES, fold
from lextally.io.quoting import repair_quotes
from lextally.io.stream import MAX_CELL_BYTES
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice
from lextally.runtime.wording import shorten

HEAD_ROWS = 1000
_MAX_TITLE_ROWS = 20
_PROSE_WORDS = 3
_USUAL_NAME_BONUS = 0.3  # To a separator's regularity, if it brings out a name such as `text`.
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,:/ -]*(e[-+]?\d+)?%?", re.IGNORECASE)  # Dates and times count too.

Row = list[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    skip: int  # Rows above the data: titles, blank rows and the header itself.
    titles: int = 0
    found: bool = False
    sure: bool = True
    usual: bool = False  # It holds a name such as `text`.

    def announce(self, name: str) -> None:
        """Say what was decided, unless it is plain: no row may be lost silently."""
        if self.titles:
            notice(f"Skipped {self.titles} title {'row' if self.titles == 1 else 'rows'} above the header of {name}.")
        shown = ", ".join(map(shorten, self.names[:4])) + (", ..." if len(self.names) > 4 else "")
        if self.found and not self.sure:
            remedy = f"If that row is data, add {option('no_header', True)}."
            notice(f"Took the first row of {name} as its header ({shown}). {remedy}")
        elif not self.sure:
            notice(f"The first row of {name} looks like data, so it is kept and the columns are named {shown}.")


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Header
    skip_lines: int
    regularity: float  # The share of the first rows that have the commonest number of fields.
    rows: int
    fields: int  # In the header, or else in the first row, counting the empty ones at its end.
    unnamed: int  # How many of those empty ones have something below them.
    spills: bool  # What they have is the overflow of the last column's text.
    declared: bool = False  # The separator was named on a `sep=;` line.


def find_layout(head: bytes, final: bool, no_header: bool, separator: str | None, usual_separator: str) -> Layout:
    """Try each separator on the first lines of a file, and keep the one that gives the most regular table."""
    declared = re.match(rb'"?sep=([\t -~])"?[,;\t]*\r?\n', head, re.IGNORECASE)
    if declared and declared[1] != b'"':
        layout = _layout(head[declared.end() :], separator or declared[1].decode(), final, no_header)
        return replace(layout, skip_lines=layout.skip_lines + 1, declared=True)
    if separator:
        return _layout(head, separator, final, no_header)
    present = [sign for sign in "\t;,|" if sign.encode() in head or sign == usual_separator]
    layouts = {sign: _layout(head, sign, final, no_header) for sign in present}

    def merit(layout: Layout) -> tuple[float, bool, int]:
        bonus = _USUAL_NAME_BONUS if layout.header.usual else 0
        return layout.regularity + bonus, layout.separator == "\t", len(layout.header.names)

    tables = [layout for layout in layouts.values() if len(layout.header.names) > 1]
    best = max(tables, key=merit, default=None)
    plain = layouts[usual_separator]
    if best is None or merit(best)[0] < 0.5 or (plain.header.usual and not best.header.usual):
        return plain
    # A file of one column, whose texts hold semicolons or bars here and there.
    return plain if best.separator in ";|" and not best.header.found and best.regularity < 0.9 else best


def _layout(head: bytes, separator: str, final: bool, no_header: bool) -> Layout:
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
    used = [len(_trimmed(row[: len(first)])) for row in body]
    return Layout(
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
    """Whether the last named column is prose, and few rows use more fields than are named.

    A spreadsheet that once took the commas in a text for separators saves every row with room for the longest.
    """
    words = [len(row[named - 1].split()) for row in body if len(row) >= named]
    return sum(words) >= _PROSE_WORDS * max(len(words), 1) and sum(width > named for width in used) <= len(body) / 4


def find_header(rows: list[Row], no_header: bool) -> Header:
    """Name the columns of a table, given its first rows."""
    filled = {number: cells for number, row in enumerate(rows) if (cells := _trimmed(row))}
    if not filled:
        return Header(["1"], 0)
    numbers, table = list(filled), list(filled.values())
    widths = Counter(map(len, table))
    width = max(widths, key=lambda width: (widths[width], width))
    if width > MAX_COLUMNS or len(table[0]) > MAX_COLUMNS:
        raise InputError(f"The table has more than {MAX_COLUMNS:,} columns. Check its separator and line ends.")
    # Without a header, a column counts if it is not rare: a row that stands out has too many fields.
    common = max(w for w in widths if w == width or sum(len(row) >= w for row in rows) > len(table) / 2)
    numbered = [str(position + 1) for position in range(common)]
    if no_header:
        return Header(numbered, 0)

    first = next((at for at, row in enumerate(table[:_MAX_TITLE_ROWS]) if len(row) >= width), 0)
    for at, row in enumerate(table[:_MAX_TITLE_ROWS]):
        usual = _usual_names(row, table[at + 1 :])
        stands_apart = at == 0 or numbers[at] > numbers[at - 1] + 1
        alone = len(row) == 1 < width  # `Feedback` above a wider table is a title, if a header follows.
        if alone and usual and _is_header(table[first], table[first + 1 :]):
            continue
        if usual > 1 or (usual and (at <= first or (stands_apart and at <= 3))):
            return _header(row, numbers[at], at, sure=True, usual=True)
    verdict = _is_header(table[first], table[first + 1 :])
    if verdict is False:
        return Header(numbered, 0, sure=False)
    return _header(table[first], numbers[first], first, sure=bool(verdict), usual=False)


def _header(row: Row, number: int, titles: int, sure: bool, usual: bool) -> Header:
    return Header(distinct_names(row), number + 1, titles, found=True, sure=sure, usual=usual)


def _trimmed(row: Row) -> Row:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _below(row: Row, position: int, body: list[Row]) -> Counter[str]:
    """The values of one column. A header that stands again, as in files that were joined, is not among them."""
    return Counter(other[position] for other in body if other != row and position < len(other) and other[position])


def _usual_names(row: Row, body: list[Row]) -> int:
    """How many cells are names such as `text`. A label that happens to be `question` stands in other rows too."""
    usual = [at for at, cell in enumerate(row) if len(cell) < 20 and fold(cell) in USUAL_NAMES]
    count = sum(row[at] not in _below(row, at, body) for at in usual)
    if count == 1 and len(usual) == 1 and _is_header(row, body) is False:
        return 0
    return len(usual) if len(usual) > 1 and count else count


def _is_header(row: Row, body: list[Row]) -> bool | None:
    """Compare a row with the columns below it. None: it reads like a header, but nothing proves it."""
    if len(row) > 1 and row in ([str(n) for n in range(start, start + len(row))] for start in (0, 1)):
        return not body or not all(map(_NUMBER.fullmatch, body[0]))  # As pandas and lextally name columns.
    like, unlike = 0, 0
    for position, cell in enumerate(row[:100]):
        values = _below(row, position, body)
        if not cell or not values:
            continue
        if cell in values:
            like += 1
        elif all(map(_NUMBER.fullmatch, values)):
            if _NUMBER.fullmatch(cell):
                like += 1
            else:
                unlike += 1
        elif 20 * sum(count == 1 for count in values.values()) < values.total() and not _NUMBER.fullmatch(cell):
            unlike += 1  # The column repeats a few values, and this is none of them.
    reads_like_names = all(map(_reads_like_a_name, row))
    if like > unlike or not (unlike or reads_like_names):
        return False
    return True if unlike and reads_like_names else None


def _reads_like_a_name(cell: str) -> bool:
    return len(cell) <= 40 and len(cell.split()) <= 4 and not cell.endswith(("!", "?", "。", "？", "！"))
