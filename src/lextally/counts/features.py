"""Word or character n-grams as the columns of a document-term matrix, in alphabetical order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lextally.counts.ngrams import NgramTable
from lextally.counts.tally import product, tally
from lextally.io.modelfile import SavedModel
from lextally.learn.matrix import Matrix
from lextally.runtime.errors import InputError
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

MAX_NGRAM = 12


def check_ngrams(ngrams: Any) -> tuple[int, int]:
    """Parse a range of n-gram lengths, given as `(1, 2)`, `"1-2"` or `2`."""
    parts = ngrams if isinstance(ngrams, tuple | list) else str(ngrams).split("-")
    if len(parts) in (1, 2) and all(str(part).strip().isdecimal() for part in parts):
        low, high = int(parts[0]), int(parts[-1])
        if 1 <= low <= high <= MAX_NGRAM:
            return low, high
    raise InputError(f"The n-gram range {ngrams!r} must be like 1-2: shortest first, and from 1 to {MAX_NGRAM}.")


def word_counts(tokens: Tokens, spend: bool = False) -> Matrix:
    """Count each document's words, with a column for each word of the vocabulary."""
    size = len(tokens.vocabulary)
    return tally([tokens.ids], tokens.offsets, np.arange(size, dtype=np.int32), size, spend)


@dataclass(frozen=True, eq=False)
class Features:
    """A set of n-grams.

    `unit` is "word", "char_wb" (characters within each token) or "char" (a token is a character).
    """

    unit: str
    table: NgramTable
    chosen: np.ndarray  # This marks the nodes that are features. The others are only their prefixes.

    @cached_property
    def columns(self) -> np.ndarray:
        return self.table.alphabetical(self.chosen)

    @cached_property
    def width(self) -> int:
        return int(np.count_nonzero(self.chosen))

    @cached_property
    def nodes(self) -> np.ndarray:
        """Give the node behind each column."""
        nodes = np.empty(self.width + 1, np.int32)
        nodes[self.columns] = np.arange(len(self.table), dtype=np.int32)
        return nodes[:-1]

    @classmethod
    def fit(
        cls, tokens: Tokens, ngrams: tuple[int, int] = (1, 1), unit: str = "word", spend: bool = False
    ) -> tuple["Features", Matrix]:
        """Find and count every n-gram of these documents. With `spend`, the tokens may be overwritten."""
        low, high = ngrams
        if high == 1 and unit != "char_wb":  # Words need no sorted copy of the ids: their ranks are their columns.
            vocabulary, rank = tokens.vocabulary.sorted()
            features = cls(unit, NgramTable.of_words(vocabulary), np.ones(len(rank), bool))
            return features, tally([tokens.ids], tokens.offsets, rank, len(rank), spend)
        source = tokens.spellings() if unit == "char_wb" else tokens
        table, nodes = NgramTable.fit(source, high)
        chosen = np.arange(len(table)) >= table.levels[low - 1]
        if unit == "char_wb":  # A word too short for any n-gram counts whole.
            for length in range(3, low):
                chosen[nodes[length - 1][source.offsets[:-1][source.lengths == length]]] = True
        features = cls(unit, table, chosen)
        counts = features._tally(source, nodes)
        del source, nodes  # The product below is the peak of memory.
        return features, product(word_counts(tokens, spend), counts) if unit == "char_wb" else counts

    def count(self, tokens: Tokens) -> Matrix:
        """Count these features in new documents."""
        if self.unit == "char_wb" and len(tokens) == 1 and len(tokens.ids) < 200:
            # Few words repeat in one short text, so it is spelt out whole. The entries come in the same order.
            words = tokens.document(0)
            nodes = self.table.find(Tokens.spelt("\0".join([*words, ""]).encode(), len(words))).T.ravel()
            return tally(nodes[None], np.array([0, len(nodes)]), self.columns, self.width)
        source = tokens.spellings() if self.unit == "char_wb" else tokens
        counts = self._tally(source, self.table.find(source))
        return product(word_counts(tokens), counts) if self.unit == "char_wb" else counts

    def _tally(self, source: Tokens, nodes: np.ndarray) -> Matrix:
        if self.unit != "char_wb":
            return tally(nodes, source.offsets, self.columns, self.width)
        by_position = nodes.T.flatten()[None]
        return tally(by_position, source.offsets * len(nodes), self.columns, self.width, spend=True)

    def keep(self, columns: np.ndarray) -> "Features":
        """Keep only the features where this mask is true."""
        if columns.all():
            return self
        wanted = np.append(columns, False)[self.columns]
        table, kept = self.table.prune(wanted)
        return replace(self, table=table, chosen=wanted[kept])

    @classmethod
    def union(cls, parts: Sequence["Features"]) -> tuple["Features", list[np.ndarray]]:
        """Merge the features of all parts, and give the new column of each part's columns."""
        table, places = NgramTable.union([part.table for part in parts])
        nodes = [place[part.nodes] for part, place in zip(parts, places, strict=True)]
        chosen = np.zeros(len(table), bool)
        chosen[np.concatenate(nodes)] = True
        merged = cls(parts[0].unit, table, chosen)
        return merged, [merged.columns[part] for part in nodes]

    def names(self, columns: np.ndarray | None = None) -> list[str]:
        return self.table.names(self.nodes if columns is None else self.nodes[columns], spaced=self.unit == "word")

    def to_saved(self, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        table = self.table
        longer = slice(table.levels[1], None)
        arrays = {
            "words": table.vocabulary.data,
            # Parents rise slowly, so their steps pack well.
            "steps": np.diff(table.parent[longer], prepend=np.int32(0)),
            "last": table.last[longer],
            "chosen": np.packbits(self.chosen),
        }
        return {"unit": self.unit, "levels": list(table.levels)}, {f"{name}.{k}": v for k, v in arrays.items()}

    @classmethod
    def from_saved(cls, saved: SavedModel, name: str, meta: dict[str, Any]) -> "Features":
        vocabulary = Vocabulary.from_bytes(saved.array(f"{name}.words", np.uint8))
        size, levels = len(vocabulary), tuple(map(int, meta["levels"]))
        steps, lasts = saved.array(f"{name}.steps", np.int32), saved.array(f"{name}.last", np.int32)
        chosen = np.unpackbits(saved.array(f"{name}.chosen", np.uint8)).view(bool)[: size + len(lasts)]
        saved.require(
            meta["unit"] in ("word", "char_wb", "char")
            and 2 <= len(levels) <= MAX_NGRAM + 1
            and levels[:2] == (0, size)
            and list(levels) == sorted(levels)
            and levels[-1] == size + len(steps) == size + len(lasts) == len(chosen)
            and bool((steps >= 0).all() and (lasts >= 0).all() and (lasts < size).all()),
            "its n-gram table is inconsistent",
        )
        parent = np.concatenate([np.full(size, -1), np.cumsum(steps, dtype=np.int64)])
        for before, start, stop in zip(levels, levels[1:], levels[2:], strict=False):
            saved.require(
                start == stop or before <= parent[start] <= parent[stop - 1] < start, "an n-gram has no prefix"
            )
        last = np.concatenate([np.arange(size, dtype=np.int32), lasts])
        return cls(meta["unit"], NgramTable(vocabulary, parent.astype(np.int32), last, levels), chosen)
