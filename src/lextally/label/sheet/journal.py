"""A sheet's journal: every revision of every row's answer, and what each copy of the sheet last showed.

Rewriting a large sheet for every answer would be slow, so an answer is first committed here. The older revisions are
the base of a merge. SQLite makes a commit whole and durable, and its lock, which ends with the process, keeps a second
`lextally label` off the same sheet.
"""

import json
import secrets
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lextally.label.sheet.merging import Answer, merge
from lextally.runtime.errors import InputError

# The first format had only `settings` and `answers`, which knew a row by its text. Nothing is added to that table now.
_SET_UP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS history (number INTEGER PRIMARY KEY, id, revision, label, asked, conflict);
CREATE TABLE IF NOT EXISTS seen (id, revision, label, asked, conflict, PRIMARY KEY (id, revision)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS answers (id INTEGER PRIMARY KEY, text TEXT, copy INTEGER, label TEXT, asked TEXT);
COMMIT;
"""
_BLANK = Answer()

Version = tuple[str, str]  # A row's id and one of its revisions. A row that has had no answer has the revision "".


class Journal:
    """The journal's file, and a copy of it in memory. Only one thread may use it at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._plain_errors():
            self._database = sqlite3.connect(path, timeout=0, check_same_thread=False)
            self._database.executescript(_SET_UP)
            for table in ("history", "seen"):  # An older journal has no column for who answered.
                if not self._select(f"SELECT 1 FROM pragma_table_info('{table}') WHERE name = 'person'"):
                    self._database.execute(f"ALTER TABLE {table} ADD COLUMN person DEFAULT ''")
        self._load()

    def answer(self, row_id: str) -> Answer:
        return self._history.get((row_id, self.revisions.get(row_id, "")), _BLANK)

    def last_seen(self, version: Version) -> Answer:
        """Return what the copies of this revision last showed."""
        return self._seen.get(version) or self._history.get(version, _BLANK)

    def merged(self, version: Version, theirs: Answer) -> Answer:
        """Merge a copy's edits into the row's answer. If the revision is unknown, every filled cell is an edit."""
        written = self._history.get(version, _BLANK)
        return merge(self.answer(version[0]), theirs, written=written, seen=self.last_seen(version))

    def append(
        self, answers: Mapping[str, Answer], seen: Mapping[Version, Answer] | None = None, **settings: Any
    ) -> None:
        """Commit answers and settings. When this returns they are all on disk, and when it raises none is."""
        revision = secrets.token_hex(5)  # Another journal of the same sheet would repeat a plain count.
        history, seen = {(row_id, revision): answer for row_id, answer in answers.items()}, seen or {}
        with self._plain_errors(), self._database as database:
            database.executemany("INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?)", _records(history))
            database.executemany("REPLACE INTO seen VALUES (?, ?, ?, ?, ?, ?)", _records(seen))
            database.executemany(
                "REPLACE INTO settings VALUES (?, ?)", [(k, json.dumps(settings[k])) for k in settings]
            )
        self._history |= history
        self._seen |= seen
        self.revisions.update(history.keys())
        self.settings |= settings

    def __len__(self) -> int:
        return len(self._history)

    @property
    def separator(self) -> str | None:
        """The sign that joins the labels in these answers, if a row may have several."""
        return self.settings.get("separator") if self._history else None

    def forget_saved(self) -> None:
        """Start again, with only the answers that never reached the sheet."""
        with self._plain_errors(), self._database as database:
            oldest = "SELECT number FROM history ORDER BY number LIMIT ?"
            database.execute(f"DELETE FROM history WHERE number IN ({oldest})", [self.settings.get("saved", 0)])
            database.execute("DELETE FROM seen")
            database.execute("DELETE FROM settings WHERE name IN ('saved', 'renamed', 'estimates')")
        self._load()

    def first_format_answers(self) -> dict[tuple[str, int], Answer]:
        """Return the answers that wait to be migrated, by their text and which copy of that text they are for."""
        if self.settings.get("format", 1) > 1:
            return {}
        rows = self._select("SELECT text, copy, label, asked FROM answers ORDER BY id")
        return {(text, copy): Answer(label, asked) for text, copy, label, asked in rows}

    def close(self) -> None:
        self._database.close()

    def _load(self) -> None:
        cells = "id, revision, label, asked, conflict, person"
        history = self._select(f"SELECT {cells} FROM history ORDER BY number")
        self._history: dict[Version, Answer] = {row[:2]: Answer(*row[2:]) for row in history}
        self._seen = {row[:2]: Answer(*row[2:]) for row in self._select(f"SELECT {cells} FROM seen")}
        self.revisions = dict(self._history.keys())  # This keeps the latest revision of each row.
        self.settings = {name: json.loads(value) for name, value in self._select("SELECT name, value FROM settings")}

    def _select(self, query: str) -> list[Any]:
        with self._plain_errors():
            return self._database.execute(query).fetchall()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(
                    "Another `lextally label` is using this sheet. Open its page, or stop it first."
                ) from None
            raise OSError(None, str(error), str(self._path)) from error


def _records(answers: Mapping[Version, Answer]) -> Iterator[tuple[str, ...]]:
    return (version + answer for version, answer in answers.items())


@contextmanager
def copy_of_journal(path: Path) -> Iterator[Journal]:
    """Open a copy to read, as the journal may be locked by a running `lextally label` or on a read-only disk."""
    with TemporaryDirectory() as folder:
        for suffix in ("", "-wal"):  # SQLite keeps its latest commits in the second file, until it is closed.
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", Path(folder, f"{path.name}{suffix}"))
        with closing(Journal(Path(folder, path.name))) as journal:
            yield journal
