"""Choosing the text and label columns when the user names none."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.io.names import ID_NAMES, LABEL_NAMES, TEXT_NAMES, fold, name_words
from lextally.io.table import Table
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

_ROWS_SEEN = 2000
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,2}|[^\s\p{L}]*\p{L}\S*"


@dataclass(frozen=True)
class _Content:
    """What a column holds, judging by a fixed sample of its rows."""

    name: str
    filled: int
    distinct: int
    words: float  # In the average cell that is not empty.
    fractions: bool

    @classmethod
    def of(cls, column: pl.Series) -> "_Content":
        if len(column) > _ROWS_SEEN:
            column = column.gather(np.sort(np.random.default_rng(0).choice(len(column), _ROWS_SEEN, replace=False)))
        cells = column.str.head(500).str.strip_chars()
        cells = cells.filter(cells != "")
        words = cells.str.count_matches(_WORD).sum() / max(len(cells), 1)
        return cls(column.name, len(cells), cells.n_unique(), float(words), cells.str.contains(r"^-?\d*[.,]\d+$").any())

    @property
    def is_id(self) -> bool:
        return not ID_NAMES.isdisjoint(name_words(self.name)[-1:]) and self.distinct == self.filled

    @property
    def like_text(self) -> bool:
        return not self.is_id and self.words >= 1.5 and (self.distinct > self.filled / 2 or self.words >= 5)

    @property
    def like_label(self) -> bool:
        repeats = self.distinct <= self.filled / 2 or (self.filled < 20 and self.words < 3)
        return not self.is_id and self.distinct > 1 and repeats and self.words < 8 and not self.fractions


def choose_text(
    table: Table, text: Sequence[str] | str | None, taken: Collection[str | None] = (), *, sure: bool = False
) -> list[str]:
    """The real names of the given columns, or else the one column that plainly holds the text.

    With `sure`, a column is not taken merely because no other is better.
    """
    if text:
        return list(dict.fromkeys(map(table.resolve, [text] if isinstance(text, str) else text)))
    free = _free(table, taken)
    if len(table.columns) == 1 and free:
        return free
    named = _named(free, TEXT_NAMES[0]) or (free if len(free) == 1 and not sure else [])
    if not named:
        contents = [_Content.of(table.column(name)) for name in free if fold(name) not in LABEL_NAMES[0]]
        texts = [content for content in contents if content.like_text]
        longest = max((content.words for content in texts), default=0)
        texts = _prefer(texts, lambda content: _hints(content, TEXT_NAMES))
        if len(texts) > 1 and not _hints(texts[0], TEXT_NAMES):
            texts = [content for content in texts if content.words > longest / 3]
        worded = [content for content in contents if content.words and not content.is_id]
        fallback = _prefer(_prefer(worded, lambda c: _hints(c, TEXT_NAMES)), lambda c: not c.like_label)
        named = [content.name for content in (texts if texts or sure else fallback)]
    return [only_column(table, named, "text")]


def choose_label(table: Table, label: str | None, taken: Collection[str | None] = ()) -> str:
    """The real name of the given column, or else the one column that plainly holds the labels."""
    if label:
        return table.resolve(label)
    free = _free(table, taken)
    named = _named(free, LABEL_NAMES[0])
    if not named:
        contents = [_Content.of(table.column(name)) for name in free if fold(name) not in TEXT_NAMES[0]]
        labels = [c for c in contents if c.like_label or (_hints(c, LABEL_NAMES) and c.filled and not c.like_text)]
        labels = _prefer(labels, lambda content: _hints(content, LABEL_NAMES))
        named = [content.name for content in _prefer(labels, lambda content: content.distinct < content.filled)]
    return only_column(table, named, "label")


def _free(table: Table, taken: Collection[str | None]) -> list[str]:
    used = {fold(name) for name in taken if name}
    return [name for name in table.columns if fold(name) not in used]


def _named(names: list[str], usual: frozenset[str]) -> list[str]:
    return [name for name in names if fold(name) in usual]


def _hints(content: _Content, usual: Sequence[frozenset[str]]) -> bool:
    words = name_words(content.name)
    return ID_NAMES.isdisjoint(words[-1:]) and any(not names.isdisjoint(words) for names in usual)


def _prefer(contents: list[_Content], better: Callable[[_Content], bool]) -> list[_Content]:
    return list(filter(better, contents)) or contents


def only_column(table: Table, candidates: list[str], role: str) -> str:
    if len(candidates) != 1:
        doubt = f"could be {' or '.join(candidates[:5])}" if candidates else "is not plain to see"
        raise InputError(
            f"The {role} column of {table.name} {doubt}. Name it with --{role}. "
            f"The columns are: {table.list_columns()}."
        )
    notice(f"Using column {candidates[0]!r} as the {role}.")
    return candidates[0]
