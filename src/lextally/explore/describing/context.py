"""Listed words and phrases in the texts that they came from."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lextally.explore.scanning.rows import KeptRows
from lextally.io.columns.scripts import is_unspaced
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.wording import shorten
from lextally.text.tokenizer import Tokenizer

_SIDE = 60  # A snippet shows so many characters on each side.
_LONGEST_WORD = 200


class Snippet(NamedTuple):
    before: str
    match: str
    after: str
    place: str
    label: str


@bare_kernel
def _find(
    ids: np.ndarray,
    offsets: np.ndarray,
    searched: np.ndarray,
    classes: np.ndarray,
    members: np.ndarray,
    heads: np.ndarray,
    links: np.ndarray,
    wanted: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `found` with rows that hold each phrase. A row of `wanted` is a label (or -1), a length and the words.

    `members` says which of the rows' `classes` have each label.
    `heads` and `links` chain the phrases that start with each word; a phrase that has enough rows leaves its chain.
    """
    for row in searched:
        for position in range(offsets[row], offsets[row + 1]):
            previous, phrase = -1, heads[ids[position]]
            while phrase >= 0:
                label, length = wanted[phrase, 0], wanted[phrase, 1]
                matches = (label < 0 or members[label, classes[row]]) and position + length <= offsets[row + 1]
                for step in range(1, length):
                    matches = matches and ids[position + step] == wanted[phrase, 2 + step]
                slot = 0
                while matches and found[phrase, slot] >= 0 and found[phrase, slot] != row:
                    slot += 1
                if matches:
                    found[phrase, slot] = row
                if not matches or slot + 1 < found.shape[1]:
                    previous = phrase
                elif previous < 0:
                    heads[ids[position]] = links[phrase]
                else:
                    links[previous] = links[phrase]
                phrase = links[phrase]


def find_contexts(rows: KeptRows, phrases: Sequence[tuple[str, str | None]], each: int) -> list[list[Snippet]]:
    """Find up to `each` snippets for each (phrase, label), from rows with that label unless it is None."""
    sought = Tokenizer((), rows.tokenizer.cleaner.rule)([phrase for phrase, _ in phrases] + [""])
    ids = rows.tokens.vocabulary.find(sought.vocabulary)[sought.ids]
    labels = {label: at for at, label in enumerate({label for _, label in phrases if label})}
    cells = rows.roles.split(rows.labels.unique().sort())
    members = np.zeros((len(labels), len(cells)), bool)
    for name, at in labels.items():
        members[at] = cells.list.contains(name).to_numpy()
    heads, links = np.full(len(rows.tokens.vocabulary), -1), np.full(len(phrases), -1)
    wanted, found = np.zeros((len(phrases), 2 + sought.lengths.max()), np.int64), np.full((len(phrases), each), -1)
    for at, (_, label) in enumerate(phrases):
        words = ids[sought.offsets[at] : sought.offsets[at + 1]]
        if len(words) and words.min() >= 0:
            wanted[at, : 2 + len(words)] = labels.get(label or "", -1), len(words), *words
            links[at], heads[words[0]] = heads[words[0]], at
    # Rows are searched in a shuffled order, as files are often sorted by label.
    searched = np.random.default_rng(0).permutation(np.flatnonzero(rows.distinct))
    _find(rows.tokens.ids, rows.tokens.offsets, searched, rows.classes, members, heads, links, wanted, found)
    return [
        [_snippet(rows, row, sought.document(at)) for row in hits if row >= 0] for at, hits in enumerate(found.tolist())
    ]


def _snippet(rows: KeptRows, position: int, words: list[str]) -> Snippet:
    text = rows.texts[position]
    start, end = _locate(text, words)
    before = text[:start] if start <= _SIDE else "…" + text[start - _SIDE : start]
    after = shorten(text[end : end + _SIDE + 2], _SIDE + 1)
    return Snippet(before, text[start:end][: 2 * _SIDE], after, rows.place(position), rows.labels[position][:_SIDE])


def _locate(text: str, words: list[str]) -> tuple[int, int]:
    """Find a phrase in the raw text, allowing for endings that cleaning changed. Failing that, return (0, 0)."""
    folded = _fold(text)
    folded = folded if len(folded) == len(text) else text
    words = [_fold(word)[:_LONGEST_WORD] for word in words]
    for start, end in _occurrences(folded, words):
        if not _inside_word(folded, start) and not _inside_word(folded, end):
            return start, end
    # A stem or lemma may differ from the word in its last two letters.
    stems = r"\w{0,12}?\W*".join(re.escape(word[: max(len(word) - 2, 3)]) for word in words)
    for match in re.finditer(stems, folded):
        start, end = match.span()
        if not _inside_word(folded, start):
            while _inside_word(folded, end):
                end += 1
            return start, end
    return 0, 0


def _fold(text: str) -> str:
    """Lower-case a text, with one i for the dotted and the dotless, so that it works in Turkish too."""
    return text.replace("İ", "i").lower().replace("ı", "i").replace("’", "'")


def _occurrences(text: str, words: list[str]) -> Iterator[tuple[int, int]]:
    if len(words) > 1:
        yield from (match.span() for match in re.finditer(r"\W*".join(map(re.escape, words)), text))
        return
    at = -1  # Most are single words, and compiling a pattern for each would take longer than all the rest.
    while (at := text.find(words[0], at + 1)) >= 0:
        yield at, at + len(words[0])


def _inside_word(text: str, at: int) -> bool:
    """Say whether the characters on both sides of this place belong to one token."""
    return 0 < at < len(text) and all(c.isalnum() and not is_unspaced(c) for c in text[at - 1 : at + 1])
