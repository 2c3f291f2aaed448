"""Grouping the rows that are copies or near copies. A group is held out whole, and counts once in an interval.

Rows that are all at hand are searched with `find_copies`. Rows that pass by in chunks are kept for that search while
they are few. Past that, each row's key is the middle of its longest clause, which a changed number, a greeting or a
signature seldom touches. The groups depend on the rows alone, never on how they were split into chunks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lextally.counts.copies import clause_keys, find_copies
from lextally.learn.folds import draws
from lextally.text.tokens import Tokens

FEW_ROWS = 2000  # So few rows are always searched, since even a fixed method cross-validates them.
_MOST_SEARCHED_TOKENS = 2_000_000  # A stream keeps about 40 bytes for each, so this bounds its memory.
_TEMPLATE_SHARE, _TEMPLATE_TEXTS = 0.02, 10  # A clause in this many different texts is a template's, and joins none.


@dataclass(frozen=True, eq=False, kw_only=True)
class Groups:
    keys: np.ndarray  # Each row at hand has a uint64 that it shares with its group.
    count: int  # This number of groups among all rows is an estimate unless they were `searched`.
    searched: bool = True
    templated_share: float = 0.0  # This share of rows was in groups too large to hold out, which were taken apart.

    @classmethod
    def search(
        cls, fields: Sequence[Tokens], strata: np.ndarray | None = None, hashes: np.ndarray | None = None
    ) -> "Groups":
        copies = find_copies(fields, strata, hashes)
        share = copies.templated_rows / max(len(copies.keys), 1)
        return cls(keys=copies.keys, count=_distinct(copies.keys), templated_share=share)


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupSketch:
    """A sketch holds what is needed to group rows that come in chunks. Rows outside a sample can be dropped from it."""

    hashes: np.ndarray
    texts: list[list[Tokens]]  # Each chunk's fields are kept while they are few enough to search.
    clauses: np.ndarray  # After that, each row has a clause key instead.
    rows: int  # This counts the dropped rows too.
    tokens: int

    @classmethod
    def of(cls, fields: list[Tokens], hashes: np.ndarray) -> "GroupSketch":
        tokens = sum(len(field.ids) for field in fields)
        sketch = cls(hashes=hashes, texts=[fields], clauses=hashes[:0], rows=len(hashes), tokens=tokens)
        return sketch if _searchable(sketch.rows, tokens) else sketch._by_clauses()

    @classmethod
    def concatenate(cls, parts: Sequence["GroupSketch"]) -> "GroupSketch":
        rows, tokens = sum(part.rows for part in parts), sum(part.tokens for part in parts)
        if not _searchable(rows, tokens):
            parts = [part._by_clauses() for part in parts]
        return cls(
            hashes=np.concatenate([part.hashes for part in parts]),
            texts=[fields for part in parts for fields in part.texts],
            clauses=np.concatenate([part.clauses for part in parts]),
            rows=rows,
            tokens=tokens,
        )

    def _fields(self) -> list[Tokens]:
        return [Tokens.concatenate(parts) for parts in zip(*self.texts, strict=True)]

    def _by_clauses(self) -> "GroupSketch":
        return replace(self, texts=[], clauses=clause_keys(self._fields(), self.hashes)) if self.texts else self

    def needed(self, share: float, seed: int) -> np.ndarray:
        """Mark the rows whose group may yet turn out to be drawn into a sample of this share."""
        if self.texts:
            return np.ones(len(self.hashes), bool)
        return (draws(self.hashes, seed) < share) | (draws(self.clauses, seed) < share)

    def take(self, keep: np.ndarray) -> "GroupSketch":
        """Keep the rows of a mask, which must include all that are `needed`."""
        return self if self.texts else replace(self, hashes=self.hashes[keep], clauses=self.clauses[keep])

    def groups(self, share: float, seed: int, strata: np.ndarray | None = None) -> Groups:
        """Group the rows, which must include all that are `needed` for this share and seed."""
        if self.texts:
            return Groups.search(self._fields(), strata, self.hashes)
        sample = draws(self.hashes, seed) < share
        _, firsts = np.unique(self.hashes[sample], return_index=True)
        clauses, texts = np.unique(self.clauses[sample][firsts], return_counts=True)
        templated = np.isin(self.clauses, clauses[texts >= max(_TEMPLATE_SHARE * len(firsts), _TEMPLATE_TEXTS)])
        keys = np.where(templated, self.hashes, self.clauses)
        return Groups(
            keys=keys,
            count=round(_distinct(keys[draws(keys, seed) < share]) / share),
            searched=False,
            templated_share=float(templated[sample].mean()) if sample.any() else 0.0,
        )


def _searchable(rows: int, tokens: int) -> bool:
    return tokens <= _MOST_SEARCHED_TOKENS or rows <= FEW_ROWS


def _distinct(keys: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(keys)))) + min(len(keys), 1)
