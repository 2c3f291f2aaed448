"""The ways in which files give a row its labels: joined by a sign, as a list in a cell, or as a 0/1 column for each."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from lextally.io.cells import LIST_SEPARATOR, cell_text, python_values
from lextally.io.formulas import unescape_formulas
from lextally.io.mixed import MIXED
from lextally.io.names import fold
from lextally.io.table import Table
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice
from lextally.runtime.wording import shorten

LabelColumns = str | Sequence[str]  # The column of labels, or a column of 0 and 1 for each label.

_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+"""
# As Python, JSON or NumPy prints a list, alone or as the one value of an object, like Label Studio's `choices`.
_LIST = re.compile(rf"""(?:\{{\s*["']\w+["']\s*:\s*)?\[\s*((?:(?:{_ITEM})(?:\s*,\s*|\s+|(?=\])))*)\]\s*\}}?""")
_TUPLE_OR_SET = re.compile(r"""\((['"].*['"]),?\)|\{(['"].*['"])\}""")
_YES, _NO = ("1", "1.0", "1,0", "true", "yes", "y", "x"), ("0", "0.0", "0,0", "false", "no", "n", "")
_BARE_ARRAY = re.compile(r"\{([\w -]+(?:,[\w -]+)*)\}")
_USUAL_SEPARATORS = ("|", ";", ",")
_MANY_NUMBERS = 20


def column_list(label: LabelColumns | None) -> list[str]:
    return [label] if isinstance(label, str) else list(dict.fromkeys(label or ()))


def split_labels(cells: pl.Series, separator: str) -> pl.Series:
    """A list of each cell's distinct labels, in their order. An empty cell has none."""
    label = pl.element().str.strip_chars()
    return cells.str.split(separator).list.eval(label.filter(label != "").unique(maintain_order=True))


def label_cells(table: Table, label: LabelColumns, separator: str | None = None) -> pl.Series:
    """Each row's label, or its labels joined by the separator. Several names are columns of 0 and 1."""
    names = column_list(label)
    if len(names) > 1:
        return _flagged(table, names, separator or LIST_SEPARATOR)
    cells, typed = unescape_formulas(table.labels(names[0])), _typed_lists(table, names[0])
    if typed is not None and separator not in (None, LIST_SEPARATOR):
        cells = cells.str.replace_all(LIST_SEPARATOR, separator, literal=True)
    return plain_labels(cells, separator)


def plain_labels(cells: pl.Series, separator: str | None = None) -> pl.Series:
    """`['a', 'b']` becomes `a|b`, and an accent is composed, so that `é` is one class however it was typed."""
    if (cells.str.len_bytes() != cells.str.len_chars()).any():
        cells = cells.str.normalize("NFC")
    lists = _written_lists(cells)
    return (
        cells.replace({cell: (separator or LIST_SEPARATOR).join(row) for cell, row in lists.items()})
        if lists
        else cells
    )


def implied_separator(table: Table, label: LabelColumns) -> str | None:
    """The separator that `label_cells` joins by, if lists or 0/1 columns show that a row may have several labels."""
    names = column_list(label)
    if len(names) > 1:
        one_each = (_flags(table, names).sum_horizontal() == 1).all()
        return None if one_each else LIST_SEPARATOR
    typed = _typed_lists(table, names[0])
    several = typed is not None and (typed > 1).any()
    if several or any(len(row) > 1 for row in _written_lists(table.labels(names[0])).values()):
        return LIST_SEPARATOR
    return None


def _typed_lists(table: Table, name: str) -> pl.Series | None:
    """How long each row's list is, where the file's own format has lists in this column."""
    column = table.typed.get(table.resolve(name))
    if column is not None and column.dtype == MIXED:
        lengths = [len(value) for value in python_values(column.unique()) if isinstance(value, list)]
        return pl.Series(lengths) if lengths else None
    return column.list.len() if column is not None and column.dtype == pl.List else None


def _written_lists(cells: pl.Series) -> dict[str, list[str]]:
    """The cells that spell a list, with their items."""
    bracketed = cells.filter(cells.str.contains(r"^[\[{(]")).unique()
    found = {cell: _LIST.fullmatch(_as_list(cell)) for cell in bracketed}
    return {cell: list(map(_item, re.findall(_ITEM, match[1]))) for cell, match in found.items() if match}


def _as_list(cell: str) -> str:
    """`('a', 'b')`, `{'a', 'b'}` and PostgreSQL's `{a,b}` become `['a', 'b']`."""
    if bare := _BARE_ARRAY.fullmatch(cell):
        return json.dumps(bare[1].split(","))
    match = _TUPLE_OR_SET.fullmatch(cell)
    return f"[{match[1] or match[2]}]" if match else cell


def _item(literal: str) -> str:
    with suppress(ValueError, SyntaxError):
        return cell_text(ast.literal_eval(literal) if literal.startswith("'") else json.loads(literal)).strip()
    return literal.strip("'\"")


def holds_flags(table: Table, name: str) -> bool:
    return table.labels(name).str.to_lowercase().is_in([*_YES, *_NO]).all()


def _flags(table: Table, names: Sequence[str]) -> pl.DataFrame:
    columns = []
    for name in dict.fromkeys(map(table.resolve, names)):
        cells = table.labels(name).str.to_lowercase()
        if (wrong := ~cells.is_in([*_YES, *_NO])).any():
            row = wrong.arg_true()[0]
            raise InputError(
                f"On {table.place(row)}, {name} is {shorten(table.labels(name)[row])!r}, not 0 or 1. Give "
                f"{option('label')} several columns only where each stands for one label. Otherwise name just one."
            )
        columns.append(cells.is_in(_YES))
    return pl.DataFrame(columns)


def _flagged(table: Table, names: Sequence[str], separator: str) -> pl.Series:
    flags = _flags(table, names)
    if clash := [name for name in flags.columns if separator in name]:
        raise InputError(f"The label {clash[0]!r} holds {separator!r}. Set another {option('label_separator')}.")
    present = [pl.when(column).then(pl.lit(column.name)) for column in flags]
    return pl.select(label=pl.concat_str(present, separator=separator, ignore_nulls=True)).to_series()


def advise_on_classes(column: str, classes: Sequence[str]) -> None:
    """Say so if the classes look like joined labels, like a quantity, or like spellings of one another."""
    spellings: dict[str, str] = {}
    if twins := [(first, name) for name in classes if (first := spellings.setdefault(_loosely(name), name)) != name]:
        first, second = map(shorten, twins[0])
        notice(f"{first!r} and {second!r} are learned as different classes. If they are one, spell them alike.")
    if _is_quantity(classes):
        notice(
            f"The column {column!r} holds {len(classes):,} different numbers, and each is learned as a class unrelated "
            "to the others. If they are amounts or scores, group them into a few ranges first."
        )
    elif separator := _joining_sign(classes):
        joined = next(name for name in classes if separator in name)
        remedy = option("label_separator", separator)
        notice(f"{shorten(joined)!r} is learned as one class. If it is several labels, use {remedy}.")


def _loosely(name: str) -> str:
    return fold(name).rstrip(".") or name


def _joining_sign(classes: Sequence[str]) -> str | None:
    known = set(classes)
    signs = {sign.strip() or " " for name in classes for sign in re.findall(r"(?<=\w)\W+(?=\w)", name)} - {"."}
    for sign in [*_USUAL_SEPARATORS, *sorted(signs)]:
        joined = [[part.strip() for part in name.split(sign)] for name in classes if sign in name]
        first, later = known | {parts[0] for parts in joined}, {part for parts in joined for part in parts[1:]}
        # Other signs stand inside the names of classes too, so the parts must be classes in their own right.
        of_classes = sum(known.issuperset(parts) for parts in joined) > len(joined) / 2
        if joined and (sign == LIST_SEPARATOR or (first & later if sign in _USUAL_SEPARATORS else of_classes)):
            return sign
    return None


def _is_quantity(classes: Sequence[str]) -> bool:
    """Many numbers, but not classes numbered from 0 or 1."""
    if len(classes) <= _MANY_NUMBERS:
        return False
    numbers = pl.Series(classes, dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return False
    numbered = (numbers == numbers.round()) & numbers.is_between(0, len(numbers) + 1)
    return not numbered.all()
