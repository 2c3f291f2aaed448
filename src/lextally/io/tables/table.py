"""A table of text cells that knows where each row came from, and what its values were before they became text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from lextally.io.names import fold
from lextally.io.tables.cells import blank_series, python_values, text_series
from lextally.io.tables.mixed import MIXED, mixed_series, typed_series
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice
from lextally.runtime.wording import shorten

_NAMES_SHOWN, _NAME_WIDTH = 30, 60

Rows = Sequence[int] | np.ndarray | pl.Series | slice
Columns = Mapping[str, pl.Series | Sequence[object]]


@dataclass(frozen=True)
class Dialect:
    """How a delimited file was saved, so that it can be saved alike."""

    separator: str = ","
    mark: str | None = None  # A byte-order mark declares this encoding.
    declared: bool = False  # The file began with a line such as `sep=;`.


@dataclass(frozen=True, eq=False)
class Table:
    """Every column of `frame` is String, and a missing value is the empty string. The jobs read only this text."""

    frame: pl.DataFrame
    name: str = "the data"
    lines: np.ndarray | None = None  # Each row starts here in its file. With None, row i is number i + 1.
    unit: str = "row"  # `lines` counts these.
    origins: pl.DataFrame | None = None  # Rows from several files each have a `file` and a `unit` here.
    # Columns that were not plain text are kept as they were.
    typed: Mapping[str, pl.Series] = field(default_factory=dict)
    unreadable: Mapping[str, str] = field(default_factory=dict)  # Each column that has no text maps to the reason.
    dialect: Dialect = Dialect()
    # Each column taken out of another's JSON maps to that other.
    nested: Mapping[str, str] = field(default_factory=dict)
    # A column may have a second name, such as its survey question.
    aliases: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_texts(cls, columns: Columns, name: str = "the data", encoding: str = "utf-8") -> "Table":
        """Make a table of the text of any values. A column that cannot be decoded stops only a job that uses it."""
        texts, unreadable = [], {}
        for key, values in columns.items():
            try:
                texts.append(text_series(key, values, encoding))
            except InputError:
                texts.append(blank_series(key, len(values)))
                unreadable[key] = (
                    f"The column {key!r} of {name} holds bytes that are not {encoding.upper()} text. "
                    f"Decode them, or read the file with its encoding, as in {option('encoding', 'cp1252')}."
                )
        return cls(pl.DataFrame(texts), name, unreadable=unreadable)

    @classmethod
    def of_values(cls, columns: Columns, name: str, encoding: str = "utf-8") -> "Table":
        """Make a table as `of_texts` does, and keep the values as well."""
        typed = {
            key: cells if isinstance(cells, pl.Series) else typed_series(key, cells) for key, cells in columns.items()
        }
        quickest = {key: columns[key] if column.dtype == MIXED else column for key, column in typed.items()}
        kept = {key: column for key, column in typed.items() if column.dtype != pl.String or column.has_nulls()}
        return replace(cls.of_texts(quickest, name, encoding), typed=kept)

    def __len__(self) -> int:
        return self.frame.height

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def list_columns(self) -> str:
        """List the names of the columns for a message."""
        shown = ", ".join(map(self.describe, self.columns[:_NAMES_SHOWN]))
        hidden = len(self.columns) - _NAMES_SHOWN
        return f"{shown} and {hidden:,} more" if hidden > 0 else shown

    def describe(self, name: str) -> str:
        """Give a column's name for a message, with its survey question."""
        shown = shorten(name, _NAME_WIDTH)
        return f"{shown} ({shorten(self.aliases[name], _NAME_WIDTH)})" if name in self.aliases else shown

    def has_column(self, name: str) -> bool:
        return name in self.columns or len(self._matches(name)) == 1

    def _matches(self, name: str) -> list[str]:
        wanted = fold(str(name))
        by_alias = [column for column, alias in self.aliases.items() if fold(alias) == wanted]
        return [column for column in self.columns if fold(column) == wanted] or by_alias

    def resolve(self, name: str) -> str:
        """Find the real name of a column, given by name or alias, without regard to case or outer spaces."""
        if name in self.columns:
            return name
        matches = self._matches(name)
        if len(matches) != 1:
            problem = "several columns like" if matches else "no column"
            raise InputError(f"{self.name} has {problem} {name!r}. Its columns are: {self.list_columns()}.")
        return matches[0]

    def column(self, name: str) -> pl.Series:
        name = self.resolve(name)
        if name in self.unreadable:
            raise InputError(self.unreadable[name])
        return self.frame.get_column(name)

    def labels(self, name: str) -> pl.Series:
        """Read a column of labels, groups or categories, in which outer spaces mean nothing."""
        return self.column(name).str.strip_chars()

    def numbers(self, name: str, *, allow_empty: bool = False) -> np.ndarray:
        """Read a column of finite numbers, with a decimal point or comma. An empty cell is NaN if allowed."""
        cells = self.labels(name)
        values = parse_numbers(cells)
        wrong = ~values.is_finite().fill_null(False)
        if allow_empty:
            wrong &= cells != ""
        if wrong.any():
            row = wrong.arg_true()[0]
            found = repr(shorten(cells[row])) if cells[row] else "empty"
            raise InputError(f"On {self.place(row)}, {cells.name} is {found}, which is not a number.")
        # 1,250 may be one and a quarter or over a thousand, unless another cell shows what the comma means.
        unclear = cells.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")
        if unclear.any() and unclear.sum() == cells.str.contains(",", literal=True).sum():
            row = unclear.arg_true()[0]
            raise InputError(
                f"On {self.place(row)}, {cells.name} is {cells[row]!r}, where the comma may mark decimals or "
                "thousands. Write it with a decimal point, or without the comma."
            )
        return values.to_numpy(writable=True)

    def row_name(self, row: int) -> str:
        """Name a row as a person finds it in an editor or a spreadsheet: `line 12`, or `row 12`."""
        number = row + 1 if self.lines is None else self.lines[row]
        if self.origins is None:
            return f"{self.unit} {number}"
        file, unit = self.origins.row(int(row))
        return f"file {file}" if unit == "file" else f"{unit} {number} of {file}"

    def place(self, row: int) -> str:
        """Give the row's name with its file, for a message: `line 12 of tickets.csv`."""
        return f"{self.row_name(row)} of {self.name}" if self.origins is None else self.row_name(row)

    def line_numbers(self) -> np.ndarray:
        return np.arange(1, len(self) + 1) if self.lines is None else self.lines

    def take(self, rows: Rows) -> "Table":
        """Take the rows with these numbers, or those where a mask is true."""
        chosen = rows if isinstance(rows, slice) else np.arange(len(self))[np.asarray(rows) if len(rows) else []]
        return replace(
            self,
            frame=self.frame[chosen],
            lines=self.line_numbers()[chosen],
            origins=None if self.origins is None else self.origins[chosen],
            typed={name: column[chosen] for name, column in self.typed.items()},
        )

    def rename(self, names: Mapping[str, str]) -> "Table":
        return replace(
            self,
            frame=self.frame.rename(dict(names)),
            typed={names.get(name, name): column for name, column in self.typed.items()},
            unreadable={names.get(name, name): reason for name, reason in self.unreadable.items()},
            nested={names.get(name, name): names.get(parent, parent) for name, parent in self.nested.items()},
            aliases={names.get(name, name): alias for name, alias in self.aliases.items()},
        )

    def with_text(self, cells: pl.Series) -> "Table":
        """Put new text in the column of this name. That text is then also what is written."""
        typed = {name: column for name, column in self.typed.items() if name != cells.name}
        nested = {name: parent for name, parent in self.nested.items() if name != cells.name}
        return replace(self, frame=self.frame.with_columns(cells), typed=typed, nested=nested)

    def original(self) -> pl.DataFrame:
        """Give the columns as they came in, with their types, for writing them out again."""
        for name, reason in self.unreadable.items():
            if name not in self.typed:
                notice(f"{reason} It is written empty.")
        own = (column for column in self.frame if column.name not in self.nested)
        return pl.DataFrame([self.typed.get(column.name, column).alias(column.name) for column in own])


def parse_numbers(cells: pl.Series) -> pl.Series:
    """Parse numbers with a decimal point or comma. Any other cell gives null."""
    return cells.str.replace(",", ".", literal=True).str.replace("−", "-").cast(pl.Float64, strict=False)


def concat_tables(tables: Sequence[Table]) -> Table:
    """Join the rows of all the tables. Where one lacks a column, its cells are empty."""
    if len(tables) == 1:
        return tables[0]
    origins = [table.origins for table in tables if table.origins is not None]
    typed_names = dict.fromkeys(name for table in tables for name in table.typed)
    return replace(
        tables[0],
        frame=pl.concat([table.frame for table in tables], how="diagonal", rechunk=True).fill_null(""),
        lines=np.concatenate([table.line_numbers() for table in tables]),
        origins=pl.concat(origins) if origins else None,
        typed={name: _concat_typed(tables, name) for name in typed_names},
        unreadable={name: reason for table in tables for name, reason in table.unreadable.items()},
        nested={name: parent for table in tables for name, parent in table.nested.items()},
    )


def _concat_typed(tables: Sequence[Table], name: str) -> pl.Series:
    pieces = []
    for table in tables:
        absent = pl.repeat(None, len(table), eager=True)
        pieces.append(table.typed.get(name, table.frame.get_column(name, default=absent)))
    types = {piece.dtype for piece in pieces if piece.null_count() < len(piece)}
    if len(types) > 1:
        return mixed_series(name, [value for piece in pieces for value in python_values(piece)])
    empty = pl.Series(name, [], types.pop() if types else pieces[0].dtype)
    return pl.concat([piece if piece.dtype == empty.dtype else empty.clear(len(piece)) for piece in pieces])
