"""A sheet's write-ahead log: answers that have been acknowledged, and may not be in the sheet yet.

Rewriting a large sheet for every answer would be slow, so an answer is first committed here. SQLite makes a commit
whole and durable, and its lock, which ends with the process, keeps a second `lextally label` off the same sheet.
"""

import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from lextally.runtime.errors import InputError

_SET_UP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS answers (id INTEGER PRIMARY KEY, text TEXT, copy INTEGER, label TEXT, asked TEXT);
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT);
COMMIT;
"""


class Entry(NamedTuple):
    """A row is known by its text, and by which copy of that text it is, so that rows may be sorted or added."""

    text: str
    copy: int
    label: str
    asked: str


class Journal:
    """Its owner lets one thread use it at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._plain_errors():
            self._database = sqlite3.connect(path, timeout=0, check_same_thread=False)
            self._database.executescript(_SET_UP)

    def entries(self) -> list[Entry]:
        """Oldest first."""
        with self._plain_errors():
            rows = self._database.execute("SELECT text, copy, label, asked FROM answers ORDER BY id").fetchall()
        return [Entry(*row) for row in rows]

    def setting(self, name: str, default: Any) -> Any:
        with self._plain_errors():
            row = self._database.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return json.loads(row[0]) if row else default

    def append(self, entries: Iterable[Entry], **settings: Any) -> None:
        """When this returns, all of it is on disk. When it raises, none of it is. A setting of None stays as it is."""
        changed = [(name, json.dumps(value)) for name, value in settings.items() if value is not None]
        with self._plain_errors(), self._database:
            self._database.executemany("INSERT INTO answers (text, copy, label, asked) VALUES (?, ?, ?, ?)", entries)
            self._database.executemany("REPLACE INTO settings VALUES (?, ?)", changed)

    def last_id(self) -> int:
        with self._plain_errors():
            return self._database.execute("SELECT coalesce(max(id), 0) FROM answers").fetchone()[0]

    def drop_through(self, last_id: int) -> None:
        with self._plain_errors(), self._database:
            self._database.execute("DELETE FROM answers WHERE id <= ?", [last_id])

    def close(self) -> None:
        self._database.close()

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


@contextmanager
def copy_of_journal(path: Path) -> Iterator[Journal]:
    """For a reader. The journal itself may be locked by a running `lextally label`, or on a read-only disk."""
    with TemporaryDirectory() as folder:
        for suffix in ("", "-wal"):  # SQLite keeps its latest commits in the second file, until it is closed.
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", Path(folder, f"{path.name}{suffix}"))
        with closing(Journal(Path(folder, path.name))) as journal:
            yield journal
