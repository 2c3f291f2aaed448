"""The sheet: the user's own rows and columns, with each row's label and why it was asked.

The sheet is the record of the work, and what `train` reads. People also edit it in a spreadsheet, so its rows are
matched to the data's by their text, and its order, its other cells and any new columns are kept as they are found.

An answer goes to the journal first. `save` then replaces the sheet whole, and only after that empties the journal.
Whenever the process dies, each acknowledged answer is in one of the two, and training reads both.
"""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from lextally.classify.asked import ASKED, CHOSEN, RANDOM, SKIPPED
from lextally.io.columns import choose_text
from lextally.io.formulas import unescape_formulas
from lextally.io.labels import label_cells
from lextally.io.reading import Reading, Sources, read_table, source_list
from lextally.io.table import Table, concat_tables
from lextally.io.writing import write_table
from lextally.label.asking import vectors_file
from lextally.label.journal import Entry, Journal, copy_of_journal
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import collecting_notices, notice
from lextally.runtime.wording import counted, shorten

_ASKED_VALUES = ["", RANDOM, CHOSEN, SKIPPED]


class Answer(NamedTuple):
    """A row's two cells. Both are empty until it is asked."""

    label: str = ""
    asked: str = ""


@dataclass(frozen=True)
class _Contents:
    table: Table  # The sheet's rows, in the sheet's order.
    places: np.ndarray  # Where each row of the data is among them.


class Sheet:
    """Rows are numbered as in the data. Any thread may read and `record`, while one at a time calls `save`."""

    def __init__(self, data: Table, path: Path, *, text: Sequence[str] | None = None, label: str | None = None) -> None:
        self.path = path
        label = label or "label"
        self.label_column = data.resolve(label) if data.has_column(label) else label
        self.data = _with_sheet_columns(data, self.label_column)
        self.text_columns = choose_text(data, text, taken=[self.label_column, ASKED])
        if {self.label_column, ASKED} & set(self.text_columns):
            raise InputError(f"A column cannot hold both texts and answers. Name another with {option('label')}.")
        self.texts = _joined(self.data, self.text_columns)
        if not (self.texts != "").any():
            raise InputError(f"{data.name} has no text to label.")
        self._keys = _row_keys(self.texts)
        self._lock = threading.Lock()
        self._replaced: dict[int, set[str]] = {}  # For each row recorded in this run, the labels that it has had.
        self._unsaved: dict[int, Answer] = {}
        self._stamp = _stamp(path)
        self._adopt(self._read())  # Before anything is made beside a file that may not be ours.

        self.folder = _journal_file(path).parent
        self.folder.mkdir(exist_ok=True)
        self._journal = Journal(_journal_file(path))
        try:
            self._recover()
        except BaseException:
            self._journal.close()
            raise

    def __getitem__(self, row: int) -> Answer:
        with self._lock:
            return Answer(self._labels[row], self._asked[row])

    def columns(self) -> tuple[list[str], list[str]]:
        """Every row's label, and why it was asked."""
        with self._lock:
            return self._labels.copy(), self._asked.copy()

    def counts(self) -> dict[str, int]:
        """The rows of each class."""
        with self._lock:
            return {label: count for label, count in self._counts.items() if label and count}

    def place(self, row: int) -> str:
        """Where a spreadsheet shows this row, counting the header."""
        return f"row {self._contents.places[row] + 2}"

    def record(self, answers: Mapping[int, Answer], renamed: dict[str, str] | None = None) -> None:
        """Keep these answers, and perhaps new names for the given classes. After an OSError, nothing has changed."""
        entries = [Entry(**self._keys.row(row, named=True), **answer._asdict()) for row, answer in answers.items()]
        with self._lock:
            self._journal.append(entries, renamed=renamed, text=self.text_columns, label=self.label_column)
            for row in answers:
                self._replaced.setdefault(row, set()).add(self._labels[row])
            self._unsaved.update(answers)
            self._apply(answers)
            if renamed is not None:
                self.renamed = renamed

    def save(self) -> bool:
        """Bring the file up to date. Returns whether someone else had edited it, in which case their edits are kept."""
        stamp = _stamp(self.path)
        edited = stamp is not None and stamp != self._stamp
        if edited:
            self._merge(self._read())
            self._stamp = stamp
        with self._lock:
            if stamp is not None and not self._unsaved:
                return edited
            saving, last_id = self._unsaved.copy(), self._journal.last_id()
            labels, asked = self._labels.copy(), self._asked.copy()
        self._write(labels, asked)
        self._stamp = _stamp(self.path)
        with self._lock:
            self._journal.drop_through(last_id)
            self._unsaved = {row: answer for row, answer in self._unsaved.items() if saving.get(row) is not answer}
        return edited

    def close(self) -> None:
        with self._lock:
            self._journal.close()

    def _read(self) -> _Contents:
        """The file's rows, followed by any that the data has gained."""
        if _stamp(self.path) is None:
            return _Contents(self.data, np.arange(len(self.data)))
        try:
            table = read_table(self.path)
        except InputError as error:
            cause = str(error).partition(". ")[0].removesuffix(".")  # The remedy after it is an option for the data.
            raise InputError(
                f"{cause}. The sheet was left as it is. Mend it and save it as UTF-8, or give a new sheet another name."
            ) from None
        for name in (*self.text_columns, self.label_column, ASKED):
            if not table.has_column(name):
                raise self._foreign(f"it has no column {name!r}")
        if (row := _first_unknown_reason(table)) is not None:
            raise InputError(
                f"On {table.place(row)}, {ASKED} is {shorten(table.column(ASKED)[row])!r}. That column is for "
                f"{RANDOM}, {CHOSEN} or {SKIPPED}. Put labels in the column {self.label_column!r}."
            )
        texts = _joined(table, self.text_columns)
        keys = _row_keys(texts)
        strangers = (_find(keys, self._keys) < 0) & (texts != "").to_numpy()
        if strangers.any():
            row = int(strangers.argmax())
            raise self._foreign(f"{self.data.name} lacks its {table.row_name(row)}, {shorten(texts[row])!r}")

        places = _find(self._keys, keys)
        gained = np.flatnonzero(places < 0)
        if len(gained):
            notice(f"Adding {len(gained):,} rows of {self.data.name} that {self.path} lacks.")
            places[gained] = len(table) + np.arange(len(gained))
            names = {name: table.resolve(name) for name in self.data.columns if table.has_column(name)}
            table = concat_tables([table, self.data.take(gained).rename(names)])
        return _Contents(table, places)

    def _foreign(self, reason: str) -> InputError:
        return InputError(
            f"{self.path} is not a label sheet of {self.data.name}: {reason}. It was left as it is. "
            "Give the file and the columns that it was started with, or give the new sheet another name."
        )

    def _adopt(self, contents: _Contents) -> None:
        table = contents.table
        self._contents = contents
        self._labels: list[str] = label_cells(table, self.label_column).gather(contents.places).to_list()
        self._asked: list[str] = _reasons(table).gather(contents.places).to_list()
        self._counts = Counter(self._labels)

    def _apply(self, answers: Mapping[int, Answer]) -> None:
        for row, answer in answers.items():
            self._counts[self._labels[row]] -= 1
            self._counts[answer.label] += 1
            self._labels[row], self._asked[row] = answer

    def _recover(self) -> None:
        """Take up the answers that an earlier run did not get to save."""
        if self._stamp is None and self._journal.setting("renamed", {}):  # The sheet was deleted, to start again.
            self._journal.append([], renamed={})
        self.renamed = self._journal.setting("renamed", {})  # What the classes of a --classes file are now called.
        if not (entries := self._journal.entries()):
            return
        if (unsaved := _answers_by_row(entries, self._keys)) is None:
            raise self._foreign(f"{self.folder} holds unsaved answers about other texts")
        self._unsaved = unsaved
        self._apply(self._unsaved)
        notice(f"Recovered {counted(len(unsaved), 'answer', 'answers')} that had not reached {self.path}.")

    def _merge(self, contents: _Contents) -> None:
        """A spreadsheet that was opened earlier saves old cells over newer answers. Those answers are put back."""
        with self._lock:
            ours = {row: Answer(self._labels[row], self._asked[row]) for row in self._replaced}
            self._adopt(contents)
            erased = {row: answer for row, answer in ours.items() if self._labels[row] in self._replaced[row]}
            self._unsaved = erased | self._unsaved
            self._apply(self._unsaved)

    def _write(self, labels: list[str], asked: list[str]) -> None:
        table, places = self._contents.table, self._contents.places
        filled = _filled(table, places, {self.label_column: labels, ASKED: asked})
        with collecting_notices() as notices:
            write_table(table.original().with_columns(filled), self.path, like=table)
        if self._stamp is None:  # Say how the file is written once, and not for every answer.
            for message in notices:
                notice(message)


def read_with_unsaved(sources: Sources, reading: Reading) -> Table | None:
    """If a source is a sheet whose journal is ahead of it, its rows with those answers. No file is changed."""
    paths = [Path(source) for source in source_list(sources)]
    for path in paths:
        if not _journal_file(path).is_file():
            continue
        # The journal is read first, since an answer leaves it only once it is in the sheet.
        with copy_of_journal(_journal_file(path)) as journal:
            entries = journal.entries()
            text, label = journal.setting("text", ["text"]), journal.setting("label", "label")
        if not entries:
            continue
        table, answers = read_table(path, reading), None
        if len(paths) == 1 and reading.sample is None and all(map(table.has_column, [*text, label, ASKED])):
            answers = _answers_by_row(entries, _row_keys(_joined(table, text)))
        if answers is None:
            raise InputError(
                f"Some answers have not reached {path}, and are only in {_journal_file(path).parent}. "
                "Run the same `lextally label` again, which adds them to the sheet."
            )
        notice(f"Using {counted(len(answers), 'answer', 'answers')} from the journal that had not reached {path}.")
        labels, asked = zip(*answers.values(), strict=True)
        filled = _filled(table, np.array(list(answers)), {label: labels, ASKED: asked})
        typed = {name: column for name, column in table.typed.items() if name not in filled.columns}
        return replace(table, frame=table.frame.with_columns(filled), typed=typed)
    return None


def unescaped(sheet: Table) -> Table:
    """A sheet with the data's own cells: as a CSV file, it has an apostrophe before a text such as `=1+1`."""
    return replace(sheet, frame=sheet.frame.with_columns(map(unescape_formulas, sheet.frame)))


def _journal_file(sheet: Path) -> Path:
    return vectors_file(sheet).with_name("journal.sqlite")


def _answers_by_row(entries: list[Entry], keys: pl.DataFrame) -> dict[int, Answer] | None:
    """The last answer for each row. None if an entry is about a text that no row has."""
    wanted = pl.DataFrame([(entry.text, entry.copy) for entry in entries], keys.schema, orient="row")
    rows = _find(wanted, keys).tolist()
    if min(rows) < 0:
        return None
    return {row: Answer(entry.label, entry.asked) for row, entry in zip(rows, entries, strict=True)}


def _filled(table: Table, rows: np.ndarray, cells: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """The named columns, with new cells in these rows."""
    return pl.DataFrame(
        [table.column(name).clone().scatter(rows, pl.Series(new, dtype=pl.String)) for name, new in cells.items()]
    )


def _with_sheet_columns(data: Table, label_column: str) -> Table:
    """The data may be partly labelled already, or be a sheet itself."""
    if data.has_column(ASKED):
        own = data.resolve(ASKED)
        name = ASKED if _first_unknown_reason(data) is None else f"{own} (data)"
        if name != ASKED:
            notice(f"The sheet needs the name {ASKED!r}, so your column of that name becomes {name!r}.")
        data = data.rename({own: name})
    blanks = [pl.lit("").alias(name) for name in (label_column, ASKED) if name not in data.columns]
    return replace(data, frame=data.frame.with_columns(blanks))


def _reasons(table: Table) -> pl.Series:
    return table.labels(ASKED).str.to_lowercase()


def _first_unknown_reason(table: Table) -> int | None:
    unknown = (~_reasons(table).is_in(_ASKED_VALUES)).arg_true()
    return unknown[0] if len(unknown) else None


def _joined(table: Table, columns: Sequence[str]) -> pl.Series:
    cells = [table.column(name) for name in columns]
    return pl.select(pl.concat_str(cells, separator="\n").str.strip_chars()).to_series()


def _row_keys(texts: pl.Series) -> pl.DataFrame:
    """Each row's text, without what a spreadsheet may change, and how many rows before it have the same."""
    plain = texts.str.replace_all(r"(^|\n)'+", " ").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()
    return plain.to_frame("text").with_columns(copy=pl.int_range(pl.len()).over("text"))


def _find(wanted: pl.DataFrame, among: pl.DataFrame) -> np.ndarray:
    """The row of each wanted key, or -1."""
    found = wanted.join(among.with_row_index("row"), on=["text", "copy"], how="left", maintain_order="left")
    return found["row"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def _stamp(path: Path) -> tuple[int, int] | None:
    """What changes when a file is written. None if there is no file, or an empty one."""
    if not path.exists():
        return None
    status = path.stat()
    return (status.st_mtime_ns, status.st_size) if status.st_size else None
