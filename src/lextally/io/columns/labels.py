"""The ways in which files give a row its labels: joined by a sign, as a list or scores in a cell, or as 0/1 columns."""

import ast
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import polars as pl

from lextally.io.columns.scores import holds_counts, scored_labels, unscored_rows, vector_width
from lextally.io.names import fold
from lextally.io.safety.formulas import unescape_formulas
from lextally.io.tables.cells import LIST_SEPARATOR, cell_text, python_values
from lextally.io.tables.mixed import MIXED
from lextally.io.tables.table import Table, parse_numbers
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice, status
from lextally.runtime.wording import shorten

LabelColumns = str | Sequence[str]  # This names the column of labels, or a column of 0 and 1 for each label.

_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+"""
# This matches a list as Python, JSON or NumPy prints it, alone or as an object's one value, as Label Studio saves it.
_LIST = re.compile(rf"""(?:\{{\s*["']\w+["']\s*:\s*)?\[\s*((?:(?:{_ITEM})(?:\s*,\s*|\s+|(?=\])))*)\]\s*\}}?""")
_TUPLE_OR_SET = re.compile(r"""\((['"].*['"]),?\)|\{(['"].*['"])\}""")
_YES, _NO = ("1", "1.0", "1,0", "true", "yes", "y", "x"), ("0", "0.0", "0,0", "false", "no", "n", "")
_BARE_ARRAY = re.compile(r"\{([\w -]+(?:,[\w -]+)*)\}")
_USUAL_SEPARATORS = ("|", ";", ",")
_MANY_NUMBERS = 20
_WHOLE_WITH_POINT = r"^(-?(?:0|[1-9]\d*))\.00?$"
_STRUCTURE = r"""^(?:\[\s*)?\{\s*["'][^"']*["']\s*:|^\[\s*\[.*\]\s*\]$"""
_VERDICT = "answer"  # Prodigy saves a proposed label beside the verdict on it.


def column_list(label: LabelColumns | None) -> list[str]:
    return [label] if isinstance(label, str) else list(dict.fromkeys(label or ()))


def split_labels(cells: pl.Series, separator: str) -> pl.Series:
    """Split each cell into a list of its distinct labels, in their order. An empty cell has none."""
    label = pl.element().str.strip_chars()
    return cells.str.split(separator).list.eval(label.filter(label != "").unique(maintain_order=True))


def label_cells(
    table: Table, label: LabelColumns, separator: str | None = None, positions: Sequence[str] = ()
) -> pl.Series:
    """Read each row's label, or its labels joined by the separator.

    Several names are columns of 0 and 1. `positions` names the places of a vector such as `[0, 1, 0]`.
    """
    names = column_list(label)
    if len(names) > 1:
        return _flagged(table, names, separator or LIST_SEPARATOR)
    cells, typed = unescape_formulas(table.labels(names[0])), _typed_lists(table, names[0])
    if scored := scored_labels(cells, positions):
        cells = _joined(cells, scored, separator)
    elif typed is not None and separator not in (None, LIST_SEPARATOR):
        cells = cells.str.replace_all(LIST_SEPARATOR, separator, literal=True)
    cells = plain_labels(cells, separator)
    if spellings := whole_number_spellings(cells.unique()):
        cells = cells.replace(spellings)
    return cells.set(rejected, "") if (rejected := _rejected_by_verdict(table, names[0])) is not None else cells


def whole_number_spellings(classes: pl.Series) -> dict[str, str]:
    """Map each number that ends in `.0` to its plain spelling, if the column has both `1.0` and `1`."""
    pointed = classes.filter(classes.str.contains(_WHOLE_WITH_POINT)).sort()
    plain = pointed.str.replace(_WHOLE_WITH_POINT, "$1")
    return dict(zip(pointed, plain, strict=True)) if len(plain) and plain.is_in(classes.to_list()).any() else {}


def rejected_rows(table: Table, label: str) -> pl.Series | None:
    """Mark the rows that give no answer, where an empty cell would otherwise mean that no label applies."""
    rejected = _rejected_by_verdict(table, label)
    unscored = unscored_rows(table.labels(label)) if table.has_column(label) else None
    if rejected is None or unscored is None:
        return unscored if rejected is None else rejected
    return rejected | unscored


def _rejected_by_verdict(table: Table, label: str) -> pl.Series | None:
    """Mark the rows whose label was rejected or passed over, if the table has a column of such verdicts."""
    # A label sheet has the column `asked`. It starts without the rejected labels, so any that it has are new.
    if _VERDICT not in table.columns or table.has_column("asked"):
        return None
    verdicts = table.frame[_VERDICT].str.strip_chars().str.to_lowercase()
    if verdicts.is_in(["accept", "reject", "ignore"]).sum() <= (verdicts != "").sum() / 2:
        return None
    return verdicts == "ignore" if fold(label) == _VERDICT else ~verdicts.is_in(["accept", ""])


def holds_structures(table: Table, name: str) -> bool:
    """Tell whether some cells hold objects or lists of lists, which name no label."""
    return table.column(name).str.contains(_STRUCTURE).any() and label_cells(table, name).str.contains(_STRUCTURE).any()


def review_labels(table: Table, label: LabelColumns) -> None:
    """Refuse a column that holds no labels, and tell of labels that are not read as they are written."""
    if len(names := column_list(label)) > 1:
        return
    name = table.resolve(names[0])
    if holds_structures(table, name):
        cells = label_cells(table, name)
        row = cells.str.contains(_STRUCTURE).arg_true()[0]
        fields = ", ".join([field for field, parent in table.nested.items() if parent == name][:30])
        raise InputError(
            f"On {table.place(row)}, {name} is {shorten(cells[row], 60)}, which is a structure and not a label. "
            + (f"Name one of its fields with {option('label')}: {fields}." if fields else "Give each text a class.")
        )
    if (rejected := _rejected_by_verdict(table, name)) is not None and rejected.any():
        notice(
            f"Left out the labels of {rejected.sum():,} of {len(table):,} rows, whose {_VERDICT} is not accept. "
            f"To learn accept against reject, use {option('label', _VERDICT)}."
        )
    if (unscored := unscored_rows(table.labels(name))) is not None:
        notice(f"Left out {unscored.sum():,} of {len(table):,} rows, which have no scores in {name!r}.")
    classes = table.labels(name).unique()
    if holds_counts(classes):
        raise InputError(
            f"The column {name!r} of {table.name} holds lists of counts, such as votes, which are not labels. "
            "Give each row its class, or scores from 0 to 1."
        )
    if width := vector_width(classes):
        status(f"Reading {name!r} as {width:,} labels, by position. In training, {option('classes')} names them.")
    if spellings := whole_number_spellings(classes):
        pairs = [f"{pointed!r} and {plain!r}" for pointed, plain in spellings.items() if plain in classes]
        notice(f"Labels that are the same number are read as one class: {'; '.join(pairs[:5])}.")
    parent = table.nested.get(name)
    if parent and table.column(parent).str.starts_with("[").any() and implied_separator(table, name):
        notice(f"Each row gets every label in its {parent!r}, even where several annotators disagree.")


def plain_labels(cells: pl.Series, separator: str | None = None) -> pl.Series:
    """Turn `['a', 'b']` into `a|b`, and compose accents, so that `é` is one class however it was typed."""
    if (cells.str.len_bytes() != cells.str.len_chars()).any():
        cells = cells.str.normalize("NFC")
    return _joined(cells, _written_lists(cells), separator)


def _joined(cells: pl.Series, lists: dict[str, list[str]], separator: str | None) -> pl.Series:
    join = (separator or LIST_SEPARATOR).join
    return cells.replace({cell: join(labels) for cell, labels in lists.items()}) if lists else cells


def implied_separator(table: Table, label: LabelColumns) -> str | None:
    """Give the separator that `label_cells` joins by, if lists or 0/1 columns allow a row several labels."""
    names = column_list(label)
    if len(names) > 1:
        one_each = (_flags(table, names).sum_horizontal() == 1).all()
        return None if one_each else LIST_SEPARATOR
    if scored := scored_labels(table.labels(names[0])):
        return LIST_SEPARATOR if any(len(row) != 1 for cell, row in scored.items() if cell != "{}") else None
    typed = _typed_lists(table, names[0])
    several = typed is not None and (typed > 1).any()
    written = _written_lists(table.labels(names[0])).values()
    return LIST_SEPARATOR if several or any(len(row) > 1 for row in written) else None


def _typed_lists(table: Table, name: str) -> pl.Series | None:
    """Measure each row's list, where the file's own format has lists in this column."""
    column = table.typed.get(table.resolve(name))
    if column is not None and column.dtype == MIXED:
        lengths = [len(value) for value in python_values(column.unique()) if isinstance(value, list)]
        return pl.Series(lengths) if lengths else None
    return column.list.len() if column is not None and column.dtype == pl.List else None


def _written_lists(cells: pl.Series) -> dict[str, list[str]]:
    """Map each cell that spells a list to its items."""
    bracketed = cells.filter(cells.str.contains(r"^[\[{(]")).unique()
    found = {cell: _LIST.fullmatch(_as_list(cell)) for cell in bracketed}
    return {cell: list(map(_item, re.findall(_ITEM, match[1]))) for cell, match in found.items() if match}


def _as_list(cell: str) -> str:
    """Rewrite `('a', 'b')`, `{'a', 'b'}` and PostgreSQL's `{a,b}` as `['a', 'b']`."""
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
    warn_of_alike_labels(classes)
    if _is_quantity(classes):
        notice(
            f"The column {column!r} holds {len(classes):,} different numbers, and each is learned as a class unrelated "
            "to the others. If they are amounts or scores, group them into a few ranges first."
        )
    elif separator := _joining_sign(classes):
        joined = next(name for name in classes if separator in name)
        remedy = option("label_separator", separator)
        notice(f"{shorten(joined)!r} is learned as one class. If it is several labels, use {remedy}.")


def alike_labels(classes: Iterable[str]) -> list[list[str]]:
    """Group the classes that differ only in case, spacing, a last full stop or a `.0`."""
    groups: dict[str, list[str]] = {}
    for name in classes:
        loose = re.sub(_WHOLE_WITH_POINT, r"\1", fold(name.replace("_", " ")).rstrip("."))
        groups.setdefault(loose or name, []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def warn_of_alike_labels(classes: Iterable[str]) -> None:
    if groups := alike_labels(classes):
        shown = "; ".join(" and ".join(repr(shorten(name)) for name in group[:5]) for group in groups[:5])
        notice(f"{shown} are learned as different classes. If they are one, spell them alike.")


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
    """Tell whether the classes are many different numbers, other than classes numbered from 0 or 1."""
    if len(classes) <= _MANY_NUMBERS:
        return False
    numbers = parse_numbers(pl.Series(classes, dtype=pl.String))
    if numbers.has_nulls():
        return False
    numbered = (numbers == numbers.round()) & numbers.is_between(0, len(numbers) + 1)
    return not numbered.all()
