"""CSV and TSV. One vectorised pass finds rows, lines and faults; Polars then reads the well-formed block."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from lextally.io.formats.layout import TableLayout
from lextally.io.formats.quoting import check_single_quotes, repair_quotes
from lextally.io.formats.stream import LineStream
from lextally.io.tables.cells import distinct_names
from lextally.io.tables.table import Dialect, Table
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice

_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'


class _Marks:
    """The quotes, separators and line feeds of a block that ends with a line feed."""

    def __init__(self, block: bytes, separator: str) -> None:
        self.block, self.separator = block, ord(separator)
        self.data = data = np.frombuffer(block, np.uint8)
        found = data == _QUOTE
        found |= data == _LINE_FEED
        found |= data == self.separator
        self.at = np.flatnonzero(found)
        self.kind = data[self.at]
        self.inside = np.logical_xor.accumulate(self.kind == _QUOTE)

    def well_formed(self) -> bool:
        """Tell whether every quote starts a cell, ends one, or is doubled."""
        quotes = self.at[self.kind == _QUOTE]
        borders = [_QUOTE, _LINE_FEED, self.separator]
        opening, closing = quotes[::2], quotes[1::2]
        starts_cell = np.isin(self.data[opening - 1], borders)
        before_crlf = (self.data[closing + 1] == _RETURN) & (self.data.take(closing + 2, mode="clip") == _LINE_FEED)
        ends_cell = np.isin(self.data[closing + 1], borders) | before_crlf
        may_hide_rows = self.separator == ord("\t") and self.inside[self.kind == self.separator].any()
        return bool(starts_cell.all() and ends_cell.all() and not may_hide_rows)

    @cached_property
    def row_ends(self) -> np.ndarray:
        """Find the marks that end a row."""
        return np.flatnonzero((self.kind == _LINE_FEED) & ~self.inside)

    @cached_property
    def between_cells(self) -> np.ndarray:
        return (self.kind == self.separator) & ~self.inside

    def rows_filled_beyond(self, width: int, fields: np.ndarray) -> np.ndarray:
        """Find the rows that hold something after their first `width` fields, given each row's number of fields."""
        if not len(wide := np.flatnonzero(fields > width)):
            return wide
        separators_before = np.cumsum(fields - 1) - (fields - 1)
        starts = self.at[self.between_cells][separators_before[wide] + width - 1]
        stops = self.at[self.row_ends[wide]]
        stops = np.where(self.data[stops - 1] == _RETURN, stops - 1, stops)
        more_than_separators = np.flatnonzero(stops - starts > fields[wide] - width)
        padding = bytes([self.separator]) + b' "\r'
        return wide[[at for at in more_than_separators if self.block[starts[at] : stops[at]].strip(padding)]]

    def per_row(self, counted: np.ndarray) -> np.ndarray:
        return np.diff(np.cumsum(counted, dtype=np.int32)[self.row_ends], prepend=0)

    def row_bytes(self, row: int) -> slice:
        return slice(self.at[self.row_ends[row - 1]] + 1 if row else 0, self.at[self.row_ends[row]])


class DelimitedParser:
    def __init__(self, layout: TableLayout, dialect: Dialect) -> None:
        self.layout, self.dialect, self.separator = layout, dialect, layout.separator
        self.names, self.aliases = layout.header.names, layout.header.aliases
        if not layout.spills:
            self._widen(len(self.names) + layout.unnamed)
        self._told: set[str] = set()

    def _widen(self, width: int) -> None:
        self.names = distinct_names([*self.names, *[""] * (width - len(self.names))])

    def tables(self, stream: LineStream, chunk_bytes: int) -> Iterator[Table]:
        size = chunk_bytes
        no_rows = pl.DataFrame(schema=dict.fromkeys(self.names, pl.String))
        yield Table(no_rows, stream.name, np.arange(0), "line", dialect=self.dialect, aliases=self.aliases)
        while block := stream.peek(size):
            marks, used = self._whole_rows(stream, block)
            if not used:  # One row is longer than the chunk.
                size = 2 * len(block)
                continue
            line_counts = marks.per_row(marks.kind == _LINE_FEED)
            table = self._table(stream, marks, line_counts)
            stream.skip(used, int(line_counts.sum()))
            size = chunk_bytes
            yield table

    def _whole_rows(self, stream: LineStream, block: bytes) -> tuple[_Marks, int]:
        """Make the block well-formed, and return its marks and how many of its bytes are whole rows."""
        final = stream.ends_within(len(block))
        marks = _Marks(block if block.endswith(b"\n") else block + b"\n", self.separator)
        if marks.well_formed():
            if not marks.inside[-1]:
                return marks, len(block)
            if len(marks.row_ends) and not final:
                return marks, int(marks.at[marks.row_ends[-1]]) + 1
        repaired = repair_quotes(marks.block, self.separator, final, len(self.names))
        if repaired.unclosed is not None:
            place = stream.place(repaired.unclosed)
            self._tell_once("quote", f"A quote on {place} has no partner. Such quotes are read as part of the text.")
        return _Marks(repaired.block, self.separator), min(repaired.used, len(block))

    def _table(self, stream: LineStream, marks: _Marks, line_counts: np.ndarray) -> Table:
        lines = stream.line + np.cumsum(line_counts) - line_counts
        fields = marks.per_row(marks.between_cells) + 1
        if len(too_wide := marks.rows_filled_beyond(self.layout.fields, fields)):
            row = too_wide[0]
            check_single_quotes(
                marks.block[marks.row_bytes(row)], self.separator, f"on line {lines[row]} of {stream.name}"
            )
            raise InputError(
                f"Line {lines[row]} of {stream.name} has {fields[row]} fields, but the table has {len(self.names)}. "
                f"Put double quotes around a text that holds {self.separator!r}, or name the extra column. "
                f"If the columns are divided by another sign, give it with {option('separator')}."
            )
        has_room = self.layout.fields > len(self.names)
        if has_room and len(spilling := marks.rows_filled_beyond(len(self.names), fields)):
            first_place = f"line {lines[spilling[0]]} of {stream.name}"
            frame = self._with_spill(self._read(stream, marks, self.layout.fields), first_place)
        else:
            frame = self._read(stream, marks, len(self.names))
        blank = _blank_rows(frame)
        frame = frame.fill_null("")
        frame.columns = self.names
        table = Table(frame, stream.name, lines, "line", dialect=self.dialect, aliases=self.aliases)
        named = len(self.layout.header.names)
        if len(short := np.flatnonzero((fields < named) & ~blank)):
            found = f"has {fields[short[0]]} of {named} fields"
            self._tell_once("short", f"The row on {table.place(short[0])} {found}. Missing fields are read as empty.")
        if len(self.names) > 1:
            self._check_long_cells(marks, table, np.flatnonzero(line_counts > 1), line_counts)
        return table.take(~blank) if blank.any() else table

    def _read(self, stream: LineStream, marks: _Marks, width: int) -> pl.DataFrame:
        block = marks.block[: marks.at[marks.row_ends[-1]] + 1]
        # We add a header, or Polars would take a first cell such as `x^2` for the start of a zlib stream.
        header = self.separator.join(f'"{position}"' for position in range(width)).encode() + b"\n"
        try:
            return pl.read_csv(header + block, separator=self.separator, infer_schema=False, truncate_ragged_lines=True)
        except pl.exceptions.PolarsError:
            stream.decode(block)
            raise

    def _with_spill(self, frame: pl.DataFrame, first_place: str) -> pl.DataFrame:
        """Cells under the header's unnamed fields go back into the text that they spilled from, or become columns."""
        if not self.layout.spills:
            used = max((at for at, column in enumerate(frame, 1) if column.str.contains(r"\S").any()), default=0)
            self._widen(used)
            return frame[:, : len(self.names)]
        last, *unnamed = frame.columns[len(self.names) - 1 :]
        spill = pl.concat_str(pl.col(unnamed).fill_null(""), separator=self.separator)
        spill = spill.str.strip_chars_end(self.separator + " ")
        whole = pl.when(spill != "").then(pl.col(last).fill_null("") + self.separator + spill).otherwise(last)
        self._tell_once(
            "spill",
            f"Some texts run on into columns that have no name, first on {first_place}. "
            f"They are joined to the column {self.names[-1]!r}.",
        )
        return frame.with_columns(whole.alias(last)).drop(unnamed)

    def _check_long_cells(self, marks: _Marks, table: Table, rows: np.ndarray, line_counts: np.ndarray) -> None:
        """Warn if two stray quotes seem to have paired up into a cell, each of whose lines looks like a row."""
        if not len(rows):
            return
        separators = marks.per_row(marks.kind == marks.separator)
        first, last = table.frame.to_series(0), table.frame.to_series(-1)
        for row in rows[separators[rows] == line_counts[rows] * (len(self.names) - 1)][:20].tolist():
            lines = [line.split(self.separator) for line in marks.block[marks.row_bytes(row)].decode().split("\n")]
            ending, start = lines[0][-1].strip(), lines[1][0]
            if all(len(line) == len(self.names) for line in lines) and (
                (ending and ending in last) or (start and start in first)
            ):
                self._tell_once(
                    "merge",
                    f"Quotes join {len(lines)} lines into one row on {table.place(row)}, though each looks like a row. "
                    'If the quotes are part of the text, write them as "" inside a quoted cell.',
                )

    def _tell_once(self, fault: str, message: str) -> None:
        if fault not in self._told:
            self._told.add(fault)
            notice(message)


def _blank_rows(frame: pl.DataFrame) -> np.ndarray:
    """Mark the rows of nothing but separators and spaces.

    `""` is an empty text, which Polars tells from an absent one.
    """
    if frame.width == 1:
        return frame.to_series().is_null().to_numpy()
    blank = np.ones(frame.height, bool)
    for column in frame:
        blank &= column.str.contains(r"^[\s\x1a]+$").fill_null(True).to_numpy()
        if not blank.any():
            break
    return blank
