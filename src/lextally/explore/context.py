"""Listed words and phrases in the texts that they came from."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lextally.explore.rows import Rows
from lextally.runtime.kernels import bare_kernel
from lextally.text.tokenizer import Tokenizer

_SIDE = 60  # Characters before and after.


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


def find_contexts(rows: Rows, phrases: Sequence[tuple[str, str | None]], each: int) -> list[list[Snippet]]:
    """Up to `each` snippets for each (phrase, label), from rows with that label unless it is None."""
    cut = Tokenizer((), rows.cutter.cleaner.rule)([phrase for phrase, _ in phrases] + [""])
    ids = rows.tokens.vocabulary.find(cut.vocabulary)[cut.ids]
    labels = {label: at for at, label in enumerate({label for _, label in phrases if label})}
    cells = rows.roles.split(rows.labels.unique().sort())
    members = np.zeros((len(labels), len(cells)), bool)
    for name, at in labels.items():
        members[at] = cells.list.contains(name).to_numpy()
    heads, links = np.full(len(rows.tokens.vocabulary), -1), np.full(len(phrases), -1)
    wanted, found = np.zeros((len(phrases), 2 + cut.lengths.max()), np.int64), np.full((len(phrases), each), -1)
    for at, (_, label) in enumerate(phrases):
        words = ids[cut.offsets[at] : cut.offsets[at + 1]]
        if len(words) and words.min() >= 0:
            wanted[at, : 2 + len(words)] = labels.get(label or "", -1), len(words), *words
            links[at], heads[words[0]] = heads[words[0]], at
    # In a shuffled order, as files are often sorted by label.
    searched = np.random.default_rng(0).permutation(np.flatnonzero(rows.distinct))
    _find(rows.tokens.ids, rows.tokens.offsets, searched, rows.classes, members, heads, links, wanted, found)
    return [
        [_snippet(rows, row, cut.document(at)) for row in hits if row >= 0] for at, hits in enumerate(found.tolist())
    ]


def _snippet(rows: Rows, position: int, words: list[str]) -> Snippet:
    text = rows.texts[position]
    start, end = _locate(text, words)
    before = "…" * (start > _SIDE) + text[max(start - _SIDE, 0) : start]
    after = text[end : end + _SIDE] + "…" * (end + _SIDE < len(text))
    return Snippet(before, text[start:end][: 2 * _SIDE], after, rows.place(position), rows.labels[position][:_SIDE])


def _locate(text: str, words: list[str]) -> tuple[int, int]:
    """Where the phrase stands in the raw text. Cleaning may have changed its endings; failing all, the text's start."""
    folded = text.replace("İ", "i").lower().replace("’", "'")
    folded = folded if len(folded) == len(text) else text
    spaced = words[0][0] < "\u0e00"
    if len(words) == 1:  # Most are single words, and compiling a pattern for each would take longer than all the rest.
        word, at = words[0].lower(), -1
        while (at := folded.find(word, at + 1)) >= 0:
            if not spaced or not (folded[at - 1 : at].isalnum() or folded[at + len(word) :][:1].isalnum()):
                return at, at + len(word)
    start = r"(?<!\w)" * spaced
    whole = r"\W*".join(re.escape(word.lower()[:200]) for word in words) + r"(?!\w)" * spaced
    stems = r"\W*".join(re.escape(word.lower()[: min(max(len(word) - 2, 3), 200)]) + r"\w{0,12}" for word in words)
    match = re.search(start + whole, folded) or re.search(start + stems, folded)
    return match.span() if match else (0, 0)
