"""Telling a table's header from the titles above it and from its first row of data."""

from collections import Counter
from dataclasses import dataclass, field

from lextally.io.formats.subheadings import NUMBER, Row, subheading_rows, with_subheadings
from lextally.io.names import USUAL_NAMES, fold
from lextally.io.tables.cells import MAX_COLUMNS, distinct_names
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice
from lextally.runtime.wording import counted, shorten

HEAD_ROWS = 1000  # A table is judged by this many of its rows.
_MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Header:
    names: list[str]
    skip: int  # This counts the rows above the data: titles, blank rows and the header itself.
    titles: int = 0
    found: bool = False
    sure: bool = True
    usual: bool = False  # The header holds a name such as `text`.
    subheadings: int = 0  # This counts the rows of questions and the like between the header and the data.
    aliases: dict[str, str] = field(default_factory=dict)

    def announce(self, name: str) -> None:
        """Say what was decided, unless it is plain: no row may be lost silently."""
        if self.titles:
            notice(f"Skipped {counted(self.titles, 'title row', 'title rows')} above the header of {name}.")
        if self.subheadings:
            rows = counted(self.subheadings, "row", "rows")
            notice(f"Skipped {rows} of questions or sub-headings under the header of {name}.")
        shown = ", ".join(map(shorten, self.names[:4])) + (", ..." if len(self.names) > 4 else "")
        if self.found and not self.sure:
            remedy = f"If that row is data, add {option('no_header', True)}."
            notice(f"Took the first row of {name} as its header ({shown}). {remedy}")
        elif not self.sure:
            notice(f"The first row of {name} looks like data, so it is kept and the columns are named {shown}.")


def find_header(rows: list[Row], no_header: bool) -> Header:
    """Name the columns of a table, given its first rows."""
    filled = {number: cells for number, row in enumerate(rows) if (cells := trimmed(row))}
    if not filled:
        return Header(["1"], skip=0)
    numbers, table = list(filled), list(filled.values())
    widths = Counter(map(len, table))
    width = max(widths, key=lambda width: (widths[width], width))
    if width > MAX_COLUMNS or len(table[0]) > MAX_COLUMNS:
        raise InputError(f"The table has more than {MAX_COLUMNS:,} columns. Check its separator and line ends.")
    # Without a header, a column counts if most rows have room for it: a row that stands out has too many fields.
    roomy = [other for other in widths if sum(len(row) >= other for row in rows) > len(table) / 2]
    numbered = [str(position) for position in range(1, max([width, *roomy]) + 1)]
    if no_header:
        return Header(numbered, skip=0)

    for at, row in enumerate(table[:_MAX_TITLE_ROWS]):
        if extra := subheading_rows(row, table[at + 1 :]):
            names, others = with_subheadings(row, table[at + 1])
            names = distinct_names(names)
            aliases = {name: other for name, other in zip(names, others, strict=True) if other}
            return Header(names, numbers[at + extra] + 1, at, found=True, subheadings=extra, aliases=aliases)
        if sum(map(bool, row)) > width / 2:  # This is no title, so no header lies below it.
            break

    first_full = next((at for at, row in enumerate(table[:_MAX_TITLE_ROWS]) if len(row) >= width), 0)
    verdict = _is_header(table[first_full], table[first_full + 1 :])

    def header_at(at: int, sure: bool, usual: bool) -> Header:
        return Header(distinct_names(table[at]), skip=numbers[at] + 1, titles=at, found=True, sure=sure, usual=usual)

    # Two usual names prove a header. One does only where a header is expected: at the top, or after a blank row.
    for at, row in enumerate(table[:_MAX_TITLE_ROWS]):
        if len(row) == 1 < width and verdict:  # `Feedback`, alone above a wider header, is a title.
            continue
        after_blank = 0 < at <= 3 and numbers[at] > numbers[at - 1] + 1
        needed = 1 if at <= first_full or after_blank else 2
        if _usual_names(row, table[at + 1 :]) >= needed:
            return header_at(at, sure=True, usual=True)
    if verdict is False:
        return Header(numbered, skip=0, sure=False)
    return header_at(first_full, sure=bool(verdict), usual=False)


def trimmed(row: Row) -> Row:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _below(row: Row, position: int, body: list[Row]) -> Counter[str]:
    """Count the values of one column. A header that stands again, as in files that were joined, is not among them."""
    return Counter(other[position] for other in body if other != row and position < len(other) and other[position])


def _usual_names(row: Row, body: list[Row]) -> int:
    """Count the cells that are names such as `text`. A label that happens to be `question` stands in other rows too."""
    usual = [at for at, cell in enumerate(row) if len(cell) < 20 and fold(cell) in USUAL_NAMES]
    if all(row[at] in _below(row, at, body) for at in usual):
        return 0
    return 0 if len(usual) == 1 and _is_header(row, body) is False else len(usual)


def _is_header(row: Row, body: list[Row]) -> bool | None:
    """Compare a row with the columns below it. None means that it reads like a header, but nothing proves it."""
    if len(row) > 1 and row in ([str(n) for n in range(start, start + len(row))] for start in (0, 1)):
        # pandas and lextally number unnamed columns in this way.
        return not body or not all(map(NUMBER.fullmatch, body[0]))
    like, unlike = 0, 0  # These count the cells that are like, and unlike, the values below them.
    for position, cell in enumerate(row[:100]):
        values = _below(row, position, body)
        if not cell or not values:
            continue
        if cell in values:
            like += 1
        elif all(map(NUMBER.fullmatch, values)):
            if NUMBER.fullmatch(cell):
                like += 1
            else:
                unlike += 1
        elif _repeats_a_few(values) and not NUMBER.fullmatch(cell):
            unlike += 1
    reads_like_names = all(map(_reads_like_a_name, row))
    if like > unlike or not (unlike or reads_like_names):
        return False
    return True if unlike and reads_like_names else None


def _repeats_a_few(values: Counter[str]) -> bool:
    """Tell whether a new value would be a surprise: by Good-Turing, its chance is the share of the values seen once."""
    return sum(count == 1 for count in values.values()) < 0.05 * values.total()


def _reads_like_a_name(cell: str) -> bool:
    return len(cell) <= 40 and len(cell.split()) <= 4 and not cell.endswith(("!", "?", "。", "？", "！"))
