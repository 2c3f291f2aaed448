"""Choosing the columns that the user has not named, by their names and by what they hold."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.io.columns.labels import holds_flags, holds_structures
from lextally.io.columns.scores import scored_labels
from lextally.io.columns.scripts import UNSPACED_LETTER
from lextally.io.names import ID_WORDS, LABEL_WORDS, TEXT_WORDS, TITLE_WORDS, fold, name_words
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice, status

_ROWS_SEEN, _VECTORS_SEEN = 2000, 50
_MOST_COLUMNS_CHECKED = 100  # Only this many columns are searched for text that goes unused.
_WORD = UNSPACED_LETTER + r"{1,2}|[^\s\p{L}]*\p{L}\S*"
_CODE = r"^[A-Za-z_#:./-]*[0-9][A-Za-z0-9_#:./-]*$"  # A code looks like SKU-1657 or B00X4WHP5E.
_PLAIN_TEXT, _PLAIN_LABEL = ("text", "texts"), ("label", "labels")
_EXPORTED_LABELS = ("cats", "accept", "choices")  # spaCy, Prodigy and Label Studio use these names.
_NOT_ANSWERS = ("predictions.", "drafts.")  # Label Studio saves these beside the annotations.
_SUMMARY_WORDS = ("summary", "subject")
_DATE = r"^(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\w{1,3}[-/.]\d{2,4})(?:[ T]\d\d?:|$)"
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_VECTOR = re.compile(rf"{_NUMBER}(?:\|{_NUMBER}){{2,}}|\[[\[\s]*{_NUMBER}(?:[][,\s]+(?:{_NUMBER}|\.\.\.)){{2,}}[]\s]+")
_BARE_VECTOR = re.compile(r"(?:-?\d\.\d+(?:e-\d+)?(?:[,;\s]+|$)){8,}")
# A name that ends in one of these is about another column, as `label_confidence` or `query_id` is.
_ABOUT_ANOTHER = ID_WORDS | {"confidence", "probability", "prob", "variance", "var", "std", "weight", "count"}

ROLE_WORDS: dict[str, Collection[str]] = {
    "query": {"query", "queries", "search", "keyword", "keywords"},
    "grade": {"grade", "relevance", "rating", "score", "label", "judgment", "judgement"},
    "position": {"position", "rank", "pos"},
}

Taken = Collection[str | None]


@dataclass(frozen=True)
class _Content:
    """What a column holds, judging by a fixed sample of its rows."""

    name: str
    rows: int
    filled: int
    distinct: int
    words: float  # This is the mean over the cells that are not empty.
    fractions: bool
    codes: bool
    dates: bool

    @classmethod
    def of(cls, column: pl.Series) -> "_Content":
        if len(column) > _ROWS_SEEN:
            column = column.gather(np.sort(np.random.default_rng(0).choice(len(column), _ROWS_SEEN, replace=False)))
        cells = column.str.head(500).str.strip_chars()
        cells = cells.filter(cells != "")
        return cls(
            name=column.name,
            rows=len(column),
            filled=len(cells),
            distinct=cells.n_unique(),
            words=float(cells.str.count_matches(_WORD).sum()) / max(len(cells), 1),
            fractions=cells.str.contains(r"^-?\d*[.,]\d+$").any(),
            codes=cells.str.contains(_CODE).sum() > 0.9 * len(cells),
            dates=cells.str.contains(_DATE).sum() > 0.9 * len(cells),
        )

    @property
    def is_id(self) -> bool:
        return not ID_WORDS.isdisjoint(name_words(self.name)[-1:]) and self.distinct == self.filled

    @property
    def mostly_filled(self) -> bool:
        return self.filled > self.rows / 2

    @property
    def like_text(self) -> bool:
        return not self.is_id and self.words >= 1.5 and (self.distinct > self.filled / 2 or self.words >= 5)

    @property
    def like_label(self) -> bool:
        repeats = self.distinct <= self.filled / 2 or (self.filled < 20 and self.words < 3)
        return (
            not self.is_id and self.distinct > 1 and repeats and self.words < 8 and not (self.fractions or self.dates)
        )


def choose_text(table: Table, text: Sequence[str] | str | None, taken: Taken = (), *, sure: bool = False) -> list[str]:
    """Resolve the given columns, or else choose the one that plainly holds the text, and any title beside it.

    With `sure`, only one column is chosen, and not merely because no other is better.
    """
    if text:
        names = list(dict.fromkeys(table.column(name).name for name in ([text] if isinstance(text, str) else text)))
    else:
        names = _plain_texts(table, taken, sure)
    if not sure:
        for name in names:
            check_not_vectors(table.column(name), f"The column {name!r} of {table.name}")
    return names


def check_not_vectors(cells: pl.Series | Sequence[str], subject: str) -> None:
    """Refuse texts that are lists of numbers, such as embeddings, judging by the first rows."""
    filled = [cell for cell in cells[:_VECTORS_SEEN] if cell]
    if filled and all(_VECTOR.fullmatch(cell) or _BARE_VECTOR.fullmatch(cell) for cell in filled):
        raise InputError(
            f"{subject} holds vectors of numbers, not texts. Give the texts themselves with {option('text')}. "
            f"A classifier takes a column of vectors beside them with {option('embedding')}."
        )


def _plain_texts(table: Table, taken: Taken, sure: bool) -> list[str]:
    free = _free(table, taken)
    if len(table.columns) == 1 and free:
        return [table.column(free[0]).name]
    own = [name for name in free if name not in table.nested and name not in table.nested.values()]
    if table.nested:  # Nested fields count only where the table's own columns hold no text.
        inner = [name for name in free if name in table.nested]
        has_text = _named(own, _PLAIN_TEXT) or _likely_texts(table, own, sure=True)
        free = own if has_text else _named(inner, _PLAIN_TEXT) or own + inner
    found = _named(free, _PLAIN_TEXT) or _likely_texts(table, free, sure)
    if sure:
        return [only_column(table, found, "text")]
    if len(found) == 2 and sum(suggests(name, TITLE_WORDS) for name in found) == 1:
        status(f"Using columns {found[0]!r} and {found[1]!r} as the text.")
        return found
    chosen = only_column(table, found, "text")
    _mention_unused(table, [name for name in free if name != chosen], chosen)
    return [chosen]


def _likely_texts(table: Table, free: list[str], sure: bool) -> list[str]:
    contents = [_Content.of(table.frame[name]) for name in free]
    if len(free) == 1 and not sure:
        if contents[0].codes or name_words(free[0])[-1:] == ["id"]:
            raise InputError(
                f"The column {free[0]!r} of {table.name} holds ids, and no other holds a text. "
                f"Add a column with the texts, or name this one with {option('text')}."
            )
        return free
    contents = [content for content in contents if fold(content.name) not in _PLAIN_LABEL]
    texts = [content for content in contents if content.like_text]
    if not texts and not sure:
        texts = [content for content in contents if content.words and not content.is_id and not content.codes]
        texts = _prefer(_prefer(texts, _named_like_text), lambda content: not content.like_label)
    elif any(map(_named_like_text, texts)):
        texts = _named_texts(texts)
    else:
        texts = _prefer(texts, lambda content: content.filled > content.rows / 20)
        longest = max((content.words for content in texts), default=0)
        texts = [content for content in texts if content.words > longest / 3]
    return [content.name for content in texts]


def _named_texts(texts: list[_Content]) -> list[_Content]:
    """Choose the columns named like a text.

    Those that are mostly empty, as a ticket's comments are, give way to full ones.
    """
    named = list(filter(_named_like_text, texts))
    if any(content.mostly_filled and not suggests(content.name, TITLE_WORDS) for content in named):
        return [content for content in named if content.mostly_filled or suggests(content.name, TITLE_WORDS)]
    full = [content for content in texts if content.mostly_filled and content.words >= 4 and content not in named]
    if any(content.mostly_filled for content in named):
        return named
    return [content for content in full if suggests(content.name, _SUMMARY_WORDS)] or full + named


def _named_like_text(content: _Content) -> bool:
    return suggests(content.name, TEXT_WORDS)


def _mention_unused(table: Table, others: list[str], chosen: str) -> None:
    contents = (_Content.of(table.frame[name]) for name in others[:_MOST_COLUMNS_CHECKED])
    prose = [c.name for c in contents if c.like_text and c.mostly_filled and c.words >= 2 and not c.like_label]
    prose = [name for name in prose if not suggests(name, LABEL_WORDS)]  # Labels of many classes hardly repeat.
    if prose:
        notice(
            f"The text in {' and '.join(map(repr, prose[:3]))} is not used. "
            f"To use it as well as {chosen!r}, name each column with {option('text')}."
        )


def choose_label(table: Table, label: str | None, taken: Taken = ()) -> str:
    """Resolve the given column, or else choose the one that plainly holds the labels."""
    if label:
        return table.column(label).name
    free = _free(table, taken)
    own = [name for name in free if name not in table.nested]
    # Where the text is a nested field, the table's own columns are the tool's bookkeeping, unless named like a label.
    if any(name in table.nested for name in taken):
        own = [name for name in own if suggests(name, LABEL_WORDS)]
    found = _named(own, _PLAIN_LABEL) or _likely_labels(table, own)
    if not found and table.nested:
        found = _likely_labels(table, free)
    if len(found) > 1 and all(holds_flags(table, name) for name in found):
        raise InputError(
            f"The columns {', '.join(found[:5])} of {table.name} each hold 0 and 1. If each stands for a label, give "
            f"them all with {option('label')}, one by one. Otherwise name the one to learn."
        )
    return only_column(table, found, "label")


def _likely_labels(table: Table, free: list[str]) -> list[str]:
    def named_like_label(content: _Content) -> bool:
        return suggests(content.name, LABEL_WORDS)

    free = [name for name in free if not name.startswith(_NOT_ANSWERS)]
    free = [name for name in free if name not in table.nested.values() or not holds_structures(table, name)]
    exported = _named(free, _EXPORTED_LABELS)
    if exported := [name for name in exported if "." in name or _holds_lists(table, name)]:
        return exported
    contents = [_Content.of(table.frame[name]) for name in free if fold(name) not in _PLAIN_TEXT]
    contents = [content for content in contents if content.name not in table.nested or content.like_label]
    labels = [c for c in contents if c.like_label or (named_like_label(c) and c.filled and not c.like_text)]
    labels = _prefer(labels, named_like_label)
    labels = _prefer(labels, lambda content: _ABOUT_ANOTHER.isdisjoint(name_words(content.name)[-1:]))
    # A sparse column gives way only to one that it is named after, as `sentiment_gold` to `sentiment`.
    full = [set(name_words(content.name)) for content in labels if content.mostly_filled]
    labels = [c for c in labels if c.mostly_filled or not any(words < set(name_words(c.name)) for words in full)]
    return [content.name for content in _prefer(labels, lambda content: content.distinct < content.filled)]


def _holds_lists(table: Table, name: str) -> bool:
    typed = table.typed.get(name)
    return (typed is not None and typed.dtype.is_nested()) or bool(scored_labels(table.frame[name]))


def choose_column(table: Table, role: str, given: str | None, taken: Taken = ()) -> str:
    """Resolve the given column, or else choose the one whose name suggests this role of `ROLE_WORDS`."""
    if given is not None:
        return table.column(given).name
    found = suggested_columns(table, ROLE_WORDS[role], taken)
    return only_column(table, _named(found, [role]) or found, role)


def suggested_columns(table: Table, words: Collection[str], taken: Taken = ()) -> list[str]:
    found = [name for name in _free(table, taken) if suggests(name, words)]
    return [name for name in found if name not in table.nested] or found


def suggests(name: str, words: Collection[str]) -> bool:
    """Tell whether a column's name holds one of the words, and is not about another column."""
    own = name_words(name)
    return any(word in words for word in own) and own[-1] not in _ABOUT_ANOTHER


def holds_ids(table: Table, name: str) -> bool:
    """Tell whether a column holds identifiers such as SKU-1657, which say nothing as text."""
    return _Content.of(table.column(name)).codes


def only_column(table: Table, candidates: list[str], role: str) -> str:
    if len(candidates) != 1:
        doubt = f"could be {' or '.join(map(table.describe, candidates[:5]))}" if candidates else "could not be guessed"
        raise InputError(
            f"The {role} column of {table.name} {doubt}. Name it with {option(role)}. "
            f"The columns are: {table.list_columns()}."
        )
    name = table.column(candidates[0]).name
    status(f"Using column {name!r} as the {role}.")
    return name


def _free(table: Table, taken: Taken) -> list[str]:
    used = {fold(table.resolve(name) if table.has_column(name) else name) for name in taken if name}
    return [name for name in table.columns if fold(name) not in used]


def _named(names: list[str], usual: Collection[str]) -> list[str]:
    """Find the columns with one of the usual names. Only the last part of a nested field's name counts."""
    whole = [name for name in names if fold(name) in usual]
    return whole or [name for name in names if fold(name).rpartition(".")[2] in usual]


def _prefer(contents: list[_Content], better: Callable[[_Content], bool]) -> list[_Content]:
    return list(filter(better, contents)) or contents
