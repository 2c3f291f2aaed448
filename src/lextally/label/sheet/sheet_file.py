"""A label sheet as a file: the user's own rows and columns, and beside them each row's answer and id.

People edit it in a spreadsheet, so its order, its other cells and any new columns are kept as they are found. The id's
cell also holds the revision of the row that was written, as in `r3fa9c01b22de-51c0de77a4`.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from lextally.classify.data.asked import ASKED, CHOSEN, RANDOM, SKIPPED
from lextally.io.columns.labels import label_cells, split_labels
from lextally.io.formats.workbook import SHEET_ID
from lextally.io.names import format_suffix
from lextally.io.reading import Reading, Sources, read_table, source_list
from lextally.io.safety.atomic import atomic_path
from lextally.io.safety.formulas import unescape_formulas
from lextally.io.safety.guard import journal_folder
from lextally.io.tables.cells import blank_series, python_values
from lextally.io.tables.table import Table, concat_tables
from lextally.io.writing import write_table
from lextally.label.sheet.journal import Journal, Version, copy_of_journal
from lextally.label.sheet.matching import joined, plain, row_ids
from lextally.label.sheet.merging import Answer
from lextally.runtime.errors import InputError
from lextally.runtime.notices import collecting_notices, notice
from lextally.runtime.wording import counted, shorten

CONFLICT = "lextally_conflict"  # This column is added with the first conflict.
BY = "lextally_by"  # This column is added with the first answer by someone who gave a name.
NO_REVISION = "unknown"  # This stands for the revision of a row whose cell has no id.

Stamp = tuple[int, int, int] | None


class ChangedMeanwhile(OSError):
    """Someone saved the sheet while it was being written. Their file was left in place."""


def journal_file(sheet: Path) -> Path:
    return journal_folder(sheet) / "journal.sqlite"


def vectors_file(sheet: Path) -> Path:
    """Name the file in which labelling keeps the encoder's vectors, and where training looks for them."""
    return journal_folder(sheet) / "vectors.npz"


def stamp_of(path: Path) -> Stamp:
    """Return a value that changes whenever the file is written, or None if it is missing or empty."""
    if not path.exists():
        return None
    status = path.stat()
    return (status.st_mtime_ns, status.st_size, status.st_ino) if status.st_size else None


def read_sheet(path: Path, label: str) -> Table:
    try:
        with collecting_notices():  # They would be repeated for every edit.
            table = read_table(path)
    except InputError as error:
        cause = str(error).partition(". ")[0].removesuffix(".")  # The remedy after it is an option for the data.
        raise InputError(
            f"{cause}. The sheet was left as it is. Mend it and save it as UTF-8, or give a new sheet another name."
        ) from None
    if format_suffix(path) in (".csv", ".tsv") and len(table) and table.line_numbers()[0] > 2:
        raise InputError(
            f"The rows of {path} start on {table.place(0)}, and saving would erase what stands above them. Put the "
            "headings on line 1 and the first row on line 2, or keep notes in an .xlsx sheet."
        )
    if table.has_column(label) and (row := first_unknown_reason(table)) is not None:
        raise InputError(
            f"On {table.place(row)}, {ASKED} is {shorten(table.column(ASKED)[row])!r}. That column is for "
            f"{RANDOM}, {CHOSEN} or {SKIPPED}. Put labels in the column {label!r}."
        )
    return table


def first_unknown_reason(table: Table) -> int | None:
    unknown = (~_cells(table, ASKED).str.to_lowercase().is_in(["", RANDOM, CHOSEN, SKIPPED])).arg_true()
    return unknown[0] if len(unknown) else None


def answer_cells(table: Table, label: str, separator: str | None) -> pl.DataFrame:
    """Return the fields of each row's `Answer`. A column that the table lacks is empty."""
    labels = label_cells(table, label, separator) if table.has_column(label) else _cells(table, label)
    if separator:  # An empty list is an answer, and an empty cell is not.
        none = (_cells(table, label) == "[]") | ((labels != "") & (split_labels(labels, separator).list.len() == 0))
        labels = labels.set(none, separator)
    asked, conflict = _cells(table, ASKED).str.to_lowercase(), _cells(table, CONFLICT)
    by = unescape_formulas(_cells(table, BY))
    return pl.DataFrame({"label": labels, "asked": asked, "conflict": conflict, "by": by})


def version_cells(table: Table) -> pl.DataFrame:
    """Return each row's `id` and `revision`, or nulls where its cell holds no id."""
    pattern = r"^(?<id>r[0-9a-f]{12}(?:\.\d+)?)-?(?<revision>[0-9a-f]*)$"
    return _cells(table, SHEET_ID).str.extract_groups(pattern).struct.unnest()


def copied_rows(versions: pl.DataFrame, cells: pl.DataFrame) -> Iterator[tuple[Version, Answer]]:
    for row in versions.hstack(cells).iter_rows():
        yield row[:2], Answer(*row[2:])


def first_format_answers(journal: Journal, texts: pl.Series) -> dict[int, Answer] | None:
    """Return by row what a journal of the first format had not saved, or None if no row has one of its texts."""
    if not (answers := journal.first_format_answers()):
        return {}
    keys = plain(texts).to_frame("text").with_columns(copy=pl.int_range(pl.len()).over("text"))
    found = {row: answers[key] for row, key in enumerate(keys.iter_rows()) if key in answers}
    return found if len(found) == len(answers) else None


def write_sheet(
    path: Path, stamp: Stamp, table: Table, gained: Table, cells: Mapping[str, pl.Series]
) -> tuple[Table, Stamp]:
    """Give the file, which held `table` at `stamp`, the `gained` rows and these columns. A null changes nothing."""
    kept = len(table)
    if len(gained):
        gained = without(gained, [name for name in gained.columns if not table.has_column(name)])
        names = {name: table.resolve(name) for name in gained.columns}
        lines = table.line_numbers().max(initial=1) + 1 + np.arange(len(gained))
        table = concat_tables([table, replace(gained.rename(names), lines=lines, origins=None)])
    changed = {}
    for name, new in cells.items():
        old = table.column(name) if table.has_column(name) else blank_series(name, len(table))
        changed[old.name] = (new != old.str.strip_chars()).fill_null(False)
        table = table.with_text(new.zip_with(changed[old.name], old).alias(old.name))
    if stamp is not None and not any(rows.any() for rows in changed.values()):
        return table, stamp

    draft = journal_file(path).with_name(f"draft-{path.name}")
    try:
        if stamp is not None and format_suffix(path) == ".xlsx":
            _change_workbook(path, draft, table, kept, changed)
        else:
            write_table(table.original(), draft, like=table)
            table = replace(table, lines=np.arange(len(table)) + 2)
        with atomic_path(path) as temporary:
            temporary.write_bytes(draft.read_bytes())
            written = stamp_of(temporary)
            if stamp_of(path) != stamp:
                raise ChangedMeanwhile("it was saved by another program at the same moment")
    finally:
        draft.unlink(missing_ok=True)
    return table, written


def _change_workbook(path: Path, draft: Path, table: Table, kept: int, changed: Mapping[str, pl.Series]) -> None:
    from lextally.io.formats.workbook_editing import edit_workbook

    lines = table.line_numbers()
    cells: dict[str, dict[int, object]] = {}
    for column in table.original():
        rows = changed[column.name].arg_true().to_numpy() if column.name in changed else np.arange(kept, len(table))
        cells[column.name] = dict(zip(lines[rows].tolist(), python_values(column.gather(rows)), strict=True))
    edit_workbook(path, draft, cells)


def read_with_unsaved(sources: Sources, reading: Reading) -> Table | None:
    """If a source is a sheet with a journal, read it with every answer that it lacks. No file is changed."""
    paths = [Path(source) for source in source_list(sources)]
    for path in paths:
        if not journal_file(path).is_file():
            continue
        alone = len(paths) == 1 and reading.sample is None
        table = read_table(path, replace(reading, sample=None))
        with copy_of_journal(journal_file(path)) as journal:
            label = journal.settings.get("label", "label")
            unsaved = _unsaved(journal, table, label)
        if unsaved is None or (unsaved and not alone):
            raise InputError(
                f"Some answers have not reached {path}, and are only in {journal_folder(path)}. "
                "Run the same `lextally label` again, which adds them to the sheet."
            )
        if unsaved:
            notice(f"Using {counted(len(unsaved), 'answer', 'answers')} from the journal that had not reached {path}.")
            labels, asked, *_ = zip(*unsaved.values(), strict=True)
            for name, new in ((label, labels), (ASKED, asked)):
                table = table.with_text(table.column(name).clone().scatter(list(unsaved), list(new)))
        if alone:
            return table
    return None


def remembered_separator(sources: Sources) -> str | None:
    """If a source is a sheet whose rows may have several labels, return the sign that joins them."""
    for path in map(Path, source_list(sources)):
        if journal_file(path).is_file():
            with copy_of_journal(journal_file(path)) as journal:
                if journal.separator:
                    return journal.separator
    return None


def _unsaved(journal: Journal, table: Table, label: str) -> dict[int, Answer] | None:
    """Return by row the answers that a merge would change, or None if the journal's cannot all be placed."""
    text = journal.settings.get("text", ["text"])
    if not all(map(table.has_column, [*text, label, ASKED])):
        return None if journal.first_format_answers() or len(journal) > journal.settings.get("saved", 0) else {}
    if (unsaved := first_format_answers(journal, joined(table, text))) is None:
        return None
    versions = version_cells(table)
    if journal.revisions and not table.has_column(SHEET_ID):  # The sheet predates ids, or they were deleted.
        ids = row_ids(without(unescaped(table), [label, ASKED, CONFLICT, BY]).frame)
        versions = versions.with_columns(id=ids, revision=pl.lit(NO_REVISION))
    warn_of_lost_rows(journal, versions["id"], table.name)
    for row, (version, theirs) in enumerate(copied_rows(versions, answer_cells(table, label, journal.separator))):
        if version[0] in journal.revisions and (answer := journal.merged(version, theirs))[:2] != theirs[:2]:
            unsaved[row] = answer
    return unsaved


def warn_of_lost_rows(journal: Journal, ids: Iterable[str], sheet: str | Path) -> None:
    """Warn of labels whose rows are gone. The journal has no texts, so it cannot put those rows back."""
    if lost := sum(bool(journal.answer(row_id).label) for row_id in journal.revisions.keys() - set(ids)):
        notice(
            f"{counted(lost, 'labelled row is', 'labelled rows are')} no longer in {sheet}: deleted, or lost when an "
            "older copy was saved. `lextally label` puts back those that its data has."
        )


def unescaped(sheet: Table) -> Table:
    """Remove the apostrophe that a CSV sheet has before a text such as `=1+1`."""
    return replace(sheet, frame=sheet.frame.with_columns(map(unescape_formulas, sheet.frame)))


def without(table: Table, names: list[str]) -> Table:
    """Drop those of these columns that the table has."""
    frame = table.frame.drop(table.resolve(name) for name in names if table.has_column(name))
    return replace(table, frame=frame, typed={name: table.typed[name] for name in frame.columns if name in table.typed})


def _cells(table: Table, name: str) -> pl.Series:
    return table.labels(name) if table.has_column(name) else blank_series(name, len(table))
