"""The sheet is the record of the labelling, and what `train` reads.

The journal holds the answers, and the file shows them. An answer is committed to the journal first, and `save` then
brings the file up to date. People edit the file too, and may save a copy that they opened long ago. So each row carries
a lasting id (`matching`) and the revision that it was written from, and whenever the file has changed, its rows are
merged into the journal three ways (`merging`). The data's own labels are merged as one more copy.
"""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lextally.classify.data.asked import ASKED, SKIPPED
from lextally.io.columns.choosing import choose_text
from lextally.io.columns.labels import implied_separator, review_labels
from lextally.io.formats.workbook import SHEET_ID, check_size
from lextally.io.names import format_suffix
from lextally.io.safety.guard import journal_folder
from lextally.io.tables.cells import blank_series
from lextally.io.tables.table import Table, concat_tables
from lextally.label.sheet import sheet_file
from lextally.label.sheet.answers import AnswerLog, checked_separator
from lextally.label.sheet.journal import Journal
from lextally.label.sheet.matching import evidence, joined, match, plain, row_ids
from lextally.label.sheet.merging import Answer, merge
from lextally.label.sheet.sheet_file import BY, CONFLICT, answer_cells, copied_rows, stamp_of, version_cells, without
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import collecting_notices, notice
from lextally.runtime.wording import counted, shorten

_FORMAT = 2
_DATA = "data"  # The journal keeps the data's own labels as a copy of this revision.
_CONFLICTS_SHOWN = 3


class Sheet:
    """Rows are numbered as in the data, and any that only the sheet has come after them.

    Any thread may read and `record`, while one at a time calls `save`. Holding `lock` keeps a merge from coming
    between the reading and the recording.
    """

    def __init__(
        self,
        data: Table,
        path: Path,
        *,
        text: Sequence[str] | None = None,
        label: str | None = None,
        separator: str | None = None,
    ) -> None:
        self.separator = checked_separator(separator)
        if format_suffix(path) == ".xlsx":
            check_size(len(data) + 1, len(data.columns) + 3)
        self.path, self.folder = path, journal_folder(path)
        label = label or "label"
        self.label_column = data.resolve(label) if data.has_column(label) else label
        data = _freeing_asked(without(data, [SHEET_ID, CONFLICT]))
        self.text_columns = choose_text(data, text, taken=[self.label_column, ASKED, BY])
        if {self.label_column, ASKED} & set(self.text_columns):
            raise InputError(f"A column cannot hold both texts and answers. Name another with {option('label')}.")
        if not (joined(data, self.text_columns) != "").any():
            raise InputError(f"{data.name} has no text to label.")
        if data.has_column(self.label_column):
            review_labels(data, self.label_column)
        self.data = without(data, [self.label_column, ASKED, BY])
        self._ids = row_ids(self.data.frame)
        self.lock = threading.RLock()

        self._stamp = stamp_of(path)
        if self._stamp is None:
            self._table, self._places = data, np.arange(len(data))
        else:  # The file is read before anything is made beside it, since it may not be ours.
            self._table, self._places = self._read()
            self._take_rows_and_ids()
        self.texts = self._texts()
        self._row_ids: list[str] = self._ids.to_list()

        self.folder.mkdir(exist_ok=True)
        self._journal = Journal(sheet_file.journal_file(path))
        try:
            self._resume(data)
        except BaseException:
            self._journal.close()
            raise

    def __getitem__(self, row: int) -> Answer:
        with self.lock:
            return self._answers[row]

    @property
    def renamed(self) -> dict[str, str]:
        """Map the classes of a --classes file to the names that they have now."""
        return self._journal.settings.get("renamed", {})

    @property
    def estimates(self) -> list[dict[str, Any]]:
        """The estimates of accuracy that were made as the labels came, for the page's chart."""
        return self._journal.settings.get("estimates", [])

    def keep_estimates(self, estimates: list[dict[str, Any]]) -> None:
        with self.lock:
            self._journal.append({}, estimates=estimates)

    def columns(self) -> tuple[list[str], list[str]]:
        """Return every row's label, and why it was asked."""
        with self.lock:
            answers = self._answers.copy()
        return [answer.label for answer in answers], [answer.asked for answer in answers]

    def counts(self) -> dict[str, int]:
        """Count the rows of each class."""
        with self.lock:
            return self.log.classes()

    def place(self, row: int) -> str:
        """Say where a spreadsheet shows this row, counting the header."""
        if (place := self._places[row]) < 0:
            return "a new row"
        return f"row {self._table.line_numbers()[place] if format_suffix(self.path) == '.xlsx' else place + 2}"

    def conflicts(self) -> list[int]:
        """List the rows that were given two labels, and that nobody has settled."""
        with self.lock:
            return sorted(self._conflicts)

    def describe_conflicts(self) -> str | None:
        if not (rows := self.conflicts()):
            return None
        shown = [f"{self.place(row)} {_described(self[row])}" for row in rows[:_CONFLICTS_SHOWN]]
        return (
            f"{counted(len(rows), 'row was', 'rows were')} answered in two ways: {'; '.join(shown)}. To settle a "
            f"conflict, open {self.path} afresh, and change the row's label or clear its {CONFLICT} cell."
        )

    def record(self, answers: Mapping[int, Answer], renamed: dict[str, str] | None = None) -> None:
        """Keep these answers, and perhaps new names for the given classes. After an OSError, nothing has changed."""
        with self.lock:
            by_id = {self._row_ids[row]: answer for row, answer in answers.items()}
            self._journal.append(by_id, renamed=self.renamed if renamed is None else renamed)
            self._show(answers)

    def save(self) -> bool:
        """Bring the file up to date. Keep any edits that someone else has made, and say whether there were any."""
        with suppress(sheet_file.ChangedMeanwhile):
            return self._save()
        self._save()
        return True

    def close(self) -> None:
        with self.lock:
            self._journal.close()

    def _read(self) -> tuple[Table, np.ndarray]:
        """Return the file's rows, and the place of each of ours among them, or -1."""
        table = sheet_file.read_sheet(self.path, self.label_column)
        for name in (*self.text_columns, self.label_column, ASKED):
            if not table.has_column(name):
                raise self._foreign(f"it has no column {name!r}")
        others = [name for name in self.data.columns if name not in self.text_columns and table.has_column(name)]
        others = [name for name in others if name not in self.data.unreadable and name not in table.unreadable]
        ours = evidence(self.data, self._ids, self.text_columns, others)
        theirs = evidence(table, version_cells(table)["id"], self.text_columns, others)
        places = match(ours, theirs)
        if (places >= 0).sum() < min((ours["text"] != "").sum(), (theirs["text"] != "").sum()) / 2:
            raise self._foreign("most of their rows differ")
        return table, places

    def _foreign(self, reason: str) -> InputError:
        return InputError(
            f"{self.path} is not a label sheet of {self.data.name}: {reason}. It was left as it is. "
            "Give the file and the columns that it was started with, or give the new sheet another name."
        )

    def _take_rows_and_ids(self) -> None:
        """Add the rows that only the sheet has. Let a row that has changed in the data keep the id that it had."""
        table, name = sheet_file.unescaped(self._table), self.data.name
        if gained := int((self._places < 0).sum()):
            notice(f"Adding {counted(gained, 'row', 'rows')} of {name} that {self.path} lacks.")
        own = np.setdiff1d((joined(table, self.text_columns) != "").arg_true().to_numpy(), self._places)
        if len(own):
            first = f"{table.row_name(own[0])}, {shorten(joined(table, self.text_columns)[int(own[0])])!r}"
            notice(f"Keeping {counted(len(own), 'row', 'rows')} of {self.path} that {name} lacks, such as {first}.")
            shared = {column: table.column(column) for column in self.data.columns if table.has_column(column)}
            self.data = concat_tables([replace(self.data, origins=None), Table(pl.DataFrame(shared)).take(own)])
            self._places, self._ids = np.concatenate([self._places, own]), row_ids(self.data.frame)
        had = self._at_places(version_cells(table))["id"]
        lasting = had.is_not_null() & had.is_first_distinct() & ~had.is_in(self._ids.implode()).fill_null(True)
        self._ids = had.zip_with(lasting, self._ids)

    def _texts(self) -> pl.Series:
        """Where the sheet and the data differ, use the sheet's text, since that is the one that `train` learns."""
        ours = joined(self.data, self.text_columns)
        theirs = self._at_places(joined(sheet_file.unescaped(self._table), self.text_columns).to_frame()).to_series()
        differs = (plain(theirs) != plain(ours)).fill_null(False)
        if len(rows := differs.arg_true()):
            notice(
                f"{counted(len(rows), 'text differs', 'texts differ')} between {self.path} and {self.data.name}, as in "
                f"{self.place(rows[0])}: {shorten(theirs[rows[0]])!r} and {shorten(ours[rows[0]])!r}. "
                "Using the sheet's."
            )
        return theirs.zip_with(differs, ours)

    def _at_places(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Put the file's cells in our order, with nulls for a row that it lacks."""
        return cells.select(pl.all().gather(pl.Series(self._places).replace(-1, None)))

    def _resume(self, data: Table) -> None:
        journal = self._journal
        if not self.path.exists():  # A sheet is deleted to start again.
            journal.forget_saved()
        self._choose_separator(data)
        self._answers, self.log = [Answer()] * len(self.texts), AnswerLog(self.separator)
        self._conflicts: set[int] = set()
        rows = {row_id: row for row, row_id in enumerate(self._row_ids)}
        self._show(rows[row_id] for row_id in journal.revisions if row_id in rows)
        if self._stamp is not None:
            self._merge_file()
        sheet_file.warn_of_lost_rows(journal, self._row_ids, self.path)

        # A journal of the first format is migrated by recording its answers again, now under their rows' ids.
        is_new = journal.settings.get("format") != _FORMAT
        if (unsaved := sheet_file.first_format_answers(journal, joined(self.data, self.text_columns))) is None:
            raise self._foreign(f"{self.folder} holds unsaved answers about other texts")
        by_id = {self._row_ids[row]: answer for row, answer in unsaved.items()}
        journal.append(by_id, format=_FORMAT, text=self.text_columns, label=self.label_column, separator=self.separator)
        self._show(unsaved)
        if self._stamp is not None:
            in_file = self._file_cells()["label"].fill_null("")
            if missing := (in_file != pl.Series(self.columns()[0], dtype=pl.String)).sum():
                notice(f"Recovered {counted(int(missing), 'answer', 'answers')} that {self.path} lacked.")
        self._merge_data(data, only_blanks=is_new)

    def _choose_separator(self, data: Table) -> None:
        """A sheet keeps its separator, since with another its joined labels would be read as classes."""
        used = self._journal.separator
        if used and self.separator not in (None, used):
            raise InputError(f"{self.path} joins its labels by {used!r}. Use {option('label_separator', used)}.")
        implied = implied_separator(data, self.label_column) if data.has_column(self.label_column) else None
        self.separator = self.separator or used or implied

    def _file_cells(self) -> pl.DataFrame:
        return self._at_places(answer_cells(self._table, self.label_column, self.separator))

    def _merge_file(self) -> None:
        versions = self._at_places(version_cells(self._table))
        revisions = pl.when(pl.col("id") == self._ids).then("revision").otherwise(pl.lit(sheet_file.NO_REVISION))
        versions = versions.select(id=self._ids, revision=revisions)
        cells = self._file_cells()
        rows = np.flatnonzero(self._places >= 0)
        with self.lock:
            answers, seen, edited = {}, {}, []
            for row, (version, theirs) in zip(rows.tolist(), copied_rows(versions[rows], cells[rows]), strict=True):
                if theirs != self._journal.last_seen(version):
                    answers[version[0]], seen[version] = self._journal.merged(version, theirs), theirs
                    edited.append(row)
            self._journal.append(answers, seen)
            self._show(edited)

    def _merge_data(self, data: Table, *, only_blanks: bool) -> None:
        """Merge the data's labels. A new journal cannot tell which are new, so it leaves answered rows alone."""
        answers, seen, changed = {}, {}, []
        cells = answer_cells(data, self.label_column, self.separator).with_row_index()
        for row, label, asked, _, by in cells.filter((pl.col("label") != "") | (pl.col("asked") != "")).iter_rows():
            version, ours, theirs = (self._row_ids[row], _DATA), self._answers[row], Answer(label, asked, by=by)
            if theirs == (before := self._journal.last_seen(version)):
                continue
            seen[version] = theirs
            if not (only_blanks and ours.label) and (new := merge(ours, theirs, written=before, seen=before)) != ours:
                answers[version[0]] = new
                changed.append(row)
        self._journal.append(answers, seen)
        self._show(changed)
        if changed and self._stamp is not None:
            notice(f"Merging {counted(len(changed), 'new label', 'new labels')} of {data.name} into {self.path}.")

    def _show(self, rows: Iterable[int]) -> None:
        """Take these rows' answers from the journal, and note that the file is behind."""
        for row in rows:
            self._answers[row] = answer = self._journal.answer(self._row_ids[row])
            self.log.put(row, answer)
            (self._conflicts.add if answer.conflict else self._conflicts.discard)(row)
        self._behind = True

    def _save(self) -> bool:
        stamp = stamp_of(self.path)
        edited = stamp is not None and stamp != self._stamp
        if edited:
            self._table, self._places = self._read()
            self._merge_file()
            self._stamp = stamp
        with self.lock:
            if stamp is not None and not self._behind:
                return edited
            answers, revisions, saving = self._answers.copy(), self._journal.revisions.copy(), len(self._journal)
        self._write(stamp, answers, revisions)
        with self.lock:
            self._journal.append({}, saved=saving)
            self._behind = len(self._journal) > saving
        return edited

    def _write(self, stamp: sheet_file.Stamp, answers: list[Answer], revisions: dict[str, str]) -> None:
        columns = {
            self.label_column: [answer.label for answer in answers],
            ASKED: [answer.asked for answer in answers],
            SHEET_ID: [f"{each}-{revisions[each]}" if each in revisions else each for each in self._row_ids],
        }
        optional = {BY: [answer.by for answer in answers], CONFLICT: [answer.conflict for answer in answers]}
        columns |= {name: cells for name, cells in optional.items() if self._table.has_column(name) or any(cells)}
        places, gained = self._places.copy(), np.flatnonzero(self._places < 0)
        places[gained] = len(self._table) + np.arange(len(gained))
        nulls = blank_series("", 0).clear(len(self._table) + len(gained))
        cells = {name: nulls.clone().scatter(places, pl.Series(new, dtype=pl.String)) for name, new in columns.items()}
        with collecting_notices() as notices:
            table, written = sheet_file.write_sheet(self.path, stamp, self._table, self.data.take(gained), cells)
        if self._stamp is None:  # Say how the file is written once, and not for every answer.
            for message in notices:
                notice(message)
        self._table, self._places, self._stamp = table, places, written


def _described(answer: Answer) -> str:
    state = f"has {answer.label!r}" if answer.label else "is skipped" if answer.asked == SKIPPED else "has no label"
    return f"{state}, but was {answer.conflict}"


def _freeing_asked(data: Table) -> Table:
    """Rename the data's own column `asked`, unless the data is itself a sheet."""
    if not data.has_column(ASKED):
        return data
    own = data.resolve(ASKED)
    name = ASKED if sheet_file.first_unknown_reason(data) is None else f"{own} (data)"
    if name != ASKED:
        notice(f"The sheet needs the name {ASKED!r}, so your column of that name becomes {name!r}.")
    return data.rename({own: name})
