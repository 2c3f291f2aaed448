"""The passes over the data. It is read once, in chunks, which then wait in memory, on disk or on a cluster."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from lextally.explore.scanning.ngrams import Order, Phrase, WordCounts, count_ngrams
from lextally.explore.scanning.roles import Roles, joined
from lextally.explore.scanning.rows import KeptRows
from lextally.explore.scanning.tally import RawCounts
from lextally.explore.scanning.words import ContentTokenizer
from lextally.io.names import source_name
from lextally.io.reading import Part, Reading, drawn, whole_parts
from lextally.io.tables.table import Table, concat_tables
from lextally.runtime.cluster import Workers
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import progress
from lextally.text.vocabulary import Vocabulary

_CHUNK_BYTES = 4_000_000
_ROW_BYTES = 30  # Beside its text, a row costs as much as so many bytes of text.
_COST = {False: 25, True: 50}  # The checks need so many bytes for a byte of text, without and with labels.
_MOST_FROM_A_CLUSTER = 50_000_000


def too_large_to_write() -> InputError:
    return InputError(
        "Writing the rows back needs all of them at once, and only a sample of them can be held. "
        f"Raise {option('memory')} and leave out {option('scheduler')}, or explore one file at a time."
    )


@dataclass(frozen=True, eq=False)
class _Chunk:
    table: Table
    file: int
    rows: int  # This counts the rows that --sample left out too.
    offsets: np.ndarray  # These number the rows from the chunk's start.


@dataclass(frozen=True)
class _Source:
    file: int
    data: Part | Table
    reading: Reading
    chunk_bytes: int

    def chunks(self) -> Iterator[_Chunk]:
        row = self.data.first_row if isinstance(self.data, Part) else 0
        for table in self._tables():
            # Rows are sampled here, by the reader's own rule, so that each row keeps its number in the whole file.
            offsets = np.flatnonzero(drawn(row, len(table), self.reading))
            yield _Chunk(table.take(offsets), self.file, len(table), offsets)
            row += len(table)

    def _tables(self) -> Iterator[Table]:
        if isinstance(self.data, Part):
            return replace(self.data, reading=replace(self.reading, sample=None)).read_chunks(self.chunk_bytes)
        table = self.data
        step = max(len(table) * self.chunk_bytes // max(int(_weights(table).sum()), 1), 1)
        return (table.take(slice(at, at + step)) for at in range(0, max(len(table), 1), step))


@dataclass(frozen=True)
class Scan:
    tally: RawCounts  # Its words run from the most frequent down, and have a column `stop`.
    ngrams: list[Order]
    collocations: list[Phrase]
    rows: KeptRows


def scan(
    data: Sequence[str] | Table,
    roles: Roles,
    tokenizer: ContentTokenizer,
    reading: Reading,
    workers: Workers,
    budget: int,
    every_row: bool,
) -> Scan:
    chunk_bytes = min(max(budget // 250, 20_000), _CHUNK_BYTES)
    paths = [] if isinstance(data, Table) else list(data)
    names = [data.name] if isinstance(data, Table) else list(map(source_name, paths))
    wholes: Sequence[Part | Table] = [data] if isinstance(data, Table) else whole_parts(paths, reading)
    sources = [_Source(file, whole, reading, chunk_bytes) for file, whole in enumerate(wholes)]
    workers.check_files(paths)
    chunks = chain.from_iterable(source.chunks() for source in sources)
    first = next(chunks)
    roles = roles.chosen_in(first.table)
    items: Iterable[_Source | _Chunk] = chain([first], chunks)
    room = budget // _COST[bool(roles.label)]
    if workers.remote and paths:
        parts = [whole.split(chunk_bytes) for whole in whole_parts(paths, reading)]
        items = [replace(source, data=part) for source, its in zip(sources, parts, strict=True) for part in its]
        room = min(room, _MOST_FROM_A_CLUSTER)
    with progress("Counting words"):
        held = workers.hold(_count, items, roles, tokenizer)
        share = room / max(sum(weight for weight, _ in held), 1)
        if every_row and share < 1:
            raise too_large_to_write()
        tallies, tokens, tables = ([piece for _, pieces in held for piece in pieces[kind::3]] for kind in range(3))
        del held
        tally = RawCounts.total(workers.map(_fetch, tallies), budget)
        del tallies
    words = tally.words.sort("count", "word", descending=[True, False])
    words = words.with_columns(stop=tokenizer.is_stop(words["word"]))
    with progress("Counting phrases"):
        counts = WordCounts(
            Vocabulary.of(words["word"]), words["count"].to_numpy(), words["stop"].to_numpy(), tokenizer
        )
        ngrams, collocations = count_ngrams(workers, tokens, counts, budget)
        del tokens
    table, numbers = _gather(workers.map(_sample, tables, roles, share, reading.seed), 2 * room)
    rows = KeptRows(table, numbers, names, roles, tokenizer)
    return Scan(replace(tally, words=words), ngrams, collocations, rows)


def _weights(table: Table) -> np.ndarray:
    """Count each row's bytes, with its share of the columns that have no text, such as pictures."""
    undecoded = sum(int(table.typed[name].estimated_size()) for name in table.unreadable if name in table.typed)
    overhead = np.full(len(table), _ROW_BYTES + undecoded // max(len(table), 1), np.int64)
    return sum((column.str.len_bytes().to_numpy() for column in table.frame), overhead)


def _count(item: _Source | _Chunk, roles: Roles, tokenizer: ContentTokenizer) -> tuple[int, list[Any]]:
    """Count each chunk. Return the rows' weight, and three pieces for each chunk: its tally, its tokens and itself."""
    weight, pieces = 0, list[Any]()
    for chunk in [item] if isinstance(item, _Chunk) else item.chunks():
        table = roles.align(chunk.table)
        weight += int(_weights(table).sum())
        pieces += [*RawCounts.of(table, chunk.file, roles, tokenizer), replace(chunk, table=table)]
    return weight, pieces


def _fetch(tally: RawCounts) -> RawCounts:
    return tally


def _sample(chunk: _Chunk, roles: Roles, share: float, seed: int) -> _Chunk:
    """Draw rows by their text, so that copies are drawn together and their share in the sample is true."""
    if share >= 1:
        return chunk
    drawn = joined(chunk.table.frame, roles.fields, "\0").hash(seed).to_numpy() < share * 2.0**64
    table = chunk.table.take(drawn)
    # A filtered column still holds on to the text of all the rows.
    frame = pl.DataFrame({column.name: column.to_list() for column in table.frame}, table.frame.schema)
    typed = {name: column for name, column in table.typed.items() if column.dtype != pl.String}
    return replace(chunk, table=replace(table, frame=frame, typed=typed), offsets=chunk.offsets[drawn])


def _gather(chunks: Iterable[_Chunk], room: int) -> tuple[Table, np.ndarray]:
    """Join the rows and their numbers. `room` stops a sample that drew a text with millions of copies."""
    tables, numbers, row = [], [], 0
    for chunk in chunks:
        weights = np.cumsum(_weights(chunk.table))
        fit = int(np.searchsorted(weights, room, "right"))
        room -= int(weights[fit - 1]) if fit else 0
        tables.append(chunk.table.take(slice(fit)))
        numbers.append(row + chunk.offsets[:fit])
        row += chunk.rows
    return concat_tables(tables), np.concatenate(numbers)
