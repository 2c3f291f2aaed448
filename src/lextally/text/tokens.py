"""The core value: flat token ids, document offsets and a vocabulary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads, spans
from lextally.text.scanning import scanner
from lextally.text.vocabulary import Vocabulary, WordIndex

Respell = Callable[[Vocabulary], Vocabulary]

START, END = "<s>", "</s>"
_MARKS = Vocabulary.of([START, END])


@bare_kernel
def _remap(ids: np.ndarray, mapping: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(ids)):
        out[i] = mapping[np.uint32(ids[i])]


def remap(ids: np.ndarray, mapping: np.ndarray, into: np.ndarray | None = None) -> np.ndarray:
    """Compute `mapping[ids]` on threads and without NumPy's 64-bit copy of the ids."""
    out = np.empty_like(ids) if into is None else into
    map_threads(lambda span: _remap(ids[span], mapping, out[span]), spans(len(ids), 500_000))
    return out


@bare_kernel
def _expand(
    ids: np.ndarray,
    offsets: np.ndarray,
    part_ids: np.ndarray,
    part_offsets: np.ndarray,
    out_ids: np.ndarray,
    out_offsets: np.ndarray,
) -> None:
    """Replace each id by its part. With no room for ids, it only measures."""
    at = 0
    for document in range(len(offsets) - 1):
        for position in range(offsets[document], offsets[document + 1]):
            for source in range(part_offsets[ids[position]], part_offsets[ids[position] + 1]):
                if len(out_ids):
                    out_ids[at] = part_ids[source]
                at += 1
        out_offsets[document + 1] = at


@bare_kernel
def _surround(ids: np.ndarray, offsets: np.ndarray, start: int, end: int, out: np.ndarray, bounds: np.ndarray) -> None:
    at = 0
    for document in range(len(offsets) - 1):
        out[at] = start
        for position in range(offsets[document], offsets[document + 1]):
            at += 1
            out[at] = ids[position]
        out[at + 1] = end
        at += 2
        bounds[document + 1] = at


@dataclass(frozen=True, eq=False)
class Tokens:
    """Document `d` is `ids[offsets[d]:offsets[d + 1]]`. The vocabulary may hold words that no document uses."""

    ids: np.ndarray
    offsets: np.ndarray
    vocabulary: Vocabulary

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def document(self, row: int) -> list[str]:
        words = self.vocabulary.words
        return [words[word] for word in self.ids[self.offsets[row] : self.offsets[row + 1]].tolist()]

    @classmethod
    def scan(cls, block: bytes, documents: int, rule: str) -> "Tokens":
        """Tokenise one block, which has a NUL after each document."""
        return cls.numbered(*scanner(rule)(block, documents, False))

    @classmethod
    def numbered(cls, text: np.ndarray, starts: np.ndarray, ends: np.ndarray, offsets: np.ndarray) -> "Tokens":
        index = WordIndex(min(len(starts), len(offsets) + 8000), len(text))
        return cls(index.add(text, starts, ends), offsets, index.vocabulary())

    @classmethod
    def concatenate(cls, parts: Sequence["Tokens"], respell: Respell | None = None, spare: Any = None) -> "Tokens":
        """Join the documents of all parts, in order, over one vocabulary. Words respelt alike become one.

        `spare` is an array that starts with the first part's ids. It takes the result if it is long enough.
        """
        vocabularies = {id(part.vocabulary): part.vocabulary for part in parts}
        spelt = {key: respell(words) if respell else words for key, words in vocabularies.items()}
        if len(parts) == 1 and parts[0].vocabulary in spelt.values():
            return parts[0]
        index = WordIndex(sum(map(len, spelt.values())), sum(len(words.data) for words in spelt.values()))
        mappings = {key: index.add(*words.spans()) for key, words in spelt.items()}
        bounds = np.cumsum([0, *(len(part.ids) for part in parts)])
        ids = np.empty(bounds[-1], np.int32) if spare is None or len(spare) < bounds[-1] else spare[: bounds[-1]]

        def fill(span: slice) -> None:
            for i in range(span.start, span.stop):
                _remap(parts[i].ids, mappings[id(parts[i].vocabulary)], ids[bounds[i] : bounds[i + 1]])

        map_threads(fill, spans(len(parts), 1 if len(ids) > 1_000_000 else len(parts)))
        offsets = [part.offsets[1:] + bound for part, bound in zip(parts, bounds, strict=False)]
        return cls(ids, np.concatenate([[0], *offsets]), index.vocabulary())

    @classmethod
    def joined(cls, fields: Sequence["Tokens"]) -> "Tokens":
        """Join each row's fields, one after another, into one document."""
        if len(fields) == 1:
            return fields[0]
        by_row = np.arange(len(fields) * len(fields[0])).reshape(len(fields), -1).T.ravel()
        tokens = cls.concatenate(fields).take(by_row)
        return cls(tokens.ids, tokens.offsets[:: len(fields)].copy(), tokens.vocabulary)

    def counts(self) -> np.ndarray:
        """Count how often each word of the vocabulary occurs."""
        return np.bincount(self.ids, minlength=len(self.vocabulary))

    def substitute(self, parts: "Tokens") -> "Tokens":
        """Put document `w` of `parts` in the place of every token whose id is `w`."""
        if len(parts.ids) == len(parts) and parts.lengths.all():
            return Tokens(remap(self.ids, parts.ids), self.offsets, parts.vocabulary)
        offsets = np.zeros_like(self.offsets)
        _expand(self.ids, self.offsets, parts.ids, parts.offsets, np.empty(0, np.int32), offsets)
        ids = np.empty(offsets[-1], np.int32)
        _expand(self.ids, self.offsets, parts.ids, parts.offsets, ids, offsets)
        return Tokens(ids, offsets, parts.vocabulary)

    def rewrite(self, words: list[str]) -> "Tokens":
        """Give each word a new spelling. An empty one drops the word, and one with spaces splits it."""
        if words == self.vocabulary.words:
            return self
        return self.substitute(Tokens.scan("\0".join([*words, ""]).encode(), len(words), "whitespace"))

    def take(self, rows: np.ndarray) -> "Tokens":
        """Take the documents at these positions, or where this mask is true, over the same vocabulary."""
        picked = np.arange(len(self), dtype=np.int32)[rows]
        return Tokens(picked, np.arange(len(picked) + 1), self.vocabulary).substitute(self)

    def sorted(self) -> "Tokens":
        """Renumber the words in alphabetical order."""
        vocabulary, rank = self.vocabulary.sorted()
        return Tokens(remap(self.ids, rank), self.offsets, vocabulary)

    def marked(self) -> "Tokens":
        """Put each document between a start and an end mark. Existing ids keep their meaning."""
        index = WordIndex(len(self.vocabulary) + 2, int(self.vocabulary.bounds[-1]) + len(START + END))
        index.add(*self.vocabulary.spans())
        start, end = index.add(*_MARKS.spans()).tolist()
        ids, offsets = np.empty(len(self.ids) + 2 * len(self), np.int32), np.zeros(len(self.offsets), np.int64)
        _surround(self.ids, self.offsets, start, end, ids, offsets)
        return Tokens(ids, offsets, index.vocabulary())

    def spellings(self) -> "Tokens":
        """Make one document per word of the vocabulary: its characters, with a space on each side."""
        return Tokens.spelt(self.vocabulary.data.tobytes(), len(self.vocabulary))

    @classmethod
    def spelt(cls, words: bytes, count: int) -> "Tokens":
        """Spell out words as `spellings` does, given as bytes with a NUL after each."""
        return cls.scan((b" " + words.replace(b"\0", b" \0 "))[:-1], count, "characters")
