"""Telling which format a text file is in, by its name or else by its first lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lextally.io.formats.delimited import DelimitedParser
from lextally.io.formats.layout import TableLayout, find_layout
from lextally.io.formats.quoting import check_single_quotes
from lextally.io.formats.stream import LineStream
from lextally.io.names import DELIMITED, JSON
from lextally.io.tables.table import Dialect, Table
from lextally.runtime.errors import InputError

_HEAD_BYTES, _HEAD_LINES = 1 << 16, 50


@dataclass(frozen=True)
class TextFormat:
    tables: Callable[[LineStream, int], Iterator[Table]]  # This reads the stream in chunks of a given number of bytes.
    layout: TableLayout | None = None  # Only a delimited file has one. Its rows may span several lines.
    whole: bool = False  # The file can only be read all at once.


def find_format(stream: LineStream, suffix: str, no_header: bool, separator: str | None) -> TextFormat:
    """Detect the format of a stream, and leave the stream at its first row of data."""
    delimited = suffix in DELIMITED or (separator is not None and suffix not in JSON)
    if not delimited and suffix != ".txt" and (found := _json_format(stream, suffix)):
        return found
    head = _head(stream, delimited)
    if not delimited or (suffix == ".tsv" and separator is None):
        from lextally.io.formats.lines import fasttext_tables, is_fasttext, plain_tables

        if is_fasttext(head):
            return TextFormat(fasttext_tables)

    final = stream.ends_within(len(head))
    layout = find_layout(head, final, no_header, separator, usual_separator="," if suffix == ".csv" else "\t")
    if not delimited and not _plainly_a_table(layout, suffix == ".txt", no_header):
        return TextFormat(plain_tables)
    if len(layout.header.names) > 1 and layout.separator != "\t":  # In TSV, quotes are often part of the text.
        check_single_quotes(head, layout.separator, f"in {stream.name}")
    for _ in range(layout.skip_lines):
        stream.skip(len(stream.peek(1)), lines=1)
    return TextFormat(DelimitedParser(layout, _dialect(layout, suffix, stream.mark)).tables, layout)


def _json_format(stream: LineStream, suffix: str) -> TextFormat | None:
    from lextally.io.formats.records import JsonLines, document_tables, is_document, starts_with_record

    if is_document(stream, suffix):
        return TextFormat(lambda stream, _: document_tables(stream, suffix), whole=True)
    head = _head(stream, is_table=suffix in JSON)
    return TextFormat(JsonLines(stream, head).tables) if suffix in JSON or starts_with_record(head) else None


def _head(stream: LineStream, is_table: bool) -> bytes:
    """Peek at the first lines, and refuse them if they cannot be decoded, or if a table has none."""
    head = stream.peek(_HEAD_BYTES)
    # The head may end inside a long cell, or inside the header of a survey with hundreds of questions.
    if head.count(b'"') % 2 or (is_table and head.count(b"\n") < _HEAD_LINES):
        head = stream.peek(8 * _HEAD_BYTES)
    stream.decode(head)
    if is_table and not head.strip() and stream.ends_within(len(head)):
        raise InputError(f"{stream.name} is empty.")
    return head


def _plainly_a_table(layout: TableLayout, named_txt: bool, no_header: bool) -> bool:
    """Tell whether a source whose name does not promise a table holds one. Prose has commas, but not so regularly."""
    header = layout.header
    if len(header.names) == 1:
        return header.usual and not header.titles and not named_txt
    if layout.regularity < 0.8:
        return False
    if header.usual or no_header:
        return True
    return not named_txt and ((layout.separator == "\t" and layout.rows > 1) or (header.found and header.sure))


def _dialect(layout: TableLayout, suffix: str, mark: str | None) -> Dialect:
    """Decide how to save these rows as CSV. Tabs stay only from a .csv file, or in UTF-16, where Excel needs them."""
    if layout.separator == "\t" and suffix != ".csv" and mark in (None, "utf-8"):
        return Dialect()
    return Dialect(layout.separator, declared=layout.declared)
