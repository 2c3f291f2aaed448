"""Running a function over a source's chunks, in order, on this machine's threads or on a cluster."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from lextally.io.reading import Part, Reading, Sources, read_chunks, source_list, split_source
from lextally.io.tables.table import Table, concat_tables
from lextally.runtime.memory import memory_budget
from lextally.runtime.notices import progress
from lextally.runtime.threads import thread_count

R = TypeVar("R")

_LARGEST, _SMALLEST = 4_000_000, 100_000
_MEMORY_PER_BYTE = 200  # A byte of a chunk takes this many once it has become character n-grams and scores.
_CHUNKS_IN_PART = 4


class Chunks:
    """`head` is the first chunk, from which to choose columns. The source is read once, as it may be a pipe."""

    def __init__(
        self, sources: Sources, reading: Reading, memory: str | int | None = None, scheduler: Any = None
    ) -> None:
        self.sources, self.reading, self.scheduler = source_list(sources), reading, scheduler
        self.budget = memory_budget(memory)
        self._size = min(max(self.budget // (_MEMORY_PER_BYTE * thread_count()), _SMALLEST), _LARGEST)
        self._rest: Iterator[Table] = read_chunks(sources, reading, self._size)
        self.head = next(self._rest)

    def is_lone(self) -> bool:
        """Tell whether `head` is the whole source."""
        second = list(islice(self._rest, 1))
        self._rest = chain(second, self._rest)
        return not second

    def table(self) -> Table:
        """Read all the rows at once, in place of `map`."""
        return concat_tables([self.head, *self._rest])

    def map(self, description: str, function: Callable[..., R], *shared: Any) -> Iterator[R]:
        """Call `function(table, *shared)` on each chunk, and yield the results in order."""
        with progress(description):
            if self.scheduler is None and self.is_lone():  # A lone chunk has all the threads to itself.
                yield function(self.head, *shared)
            else:
                yield from self._map_on_workers(function, shared)

    def _map_on_workers(self, function: Callable[..., R], shared: tuple[Any, ...]) -> Iterator[R]:
        from lextally.runtime.cluster import open_workers

        with open_workers(self.scheduler, self.budget) as workers:
            if workers.remote:
                workers.check_files(self.sources)
                parts = split_source(self.sources, self.reading, _CHUNKS_IN_PART * self._size)
                yield from chain.from_iterable(workers.map(_over_part, parts, self._size, function, *shared))
            else:
                yield from workers.map(function, chain([self.head], self._rest), *shared)


def _over_part(part: Part, size: int, function: Callable[..., R], *shared: Any) -> list[R]:
    return [function(table, *shared) for table in part.read_chunks(size)]
