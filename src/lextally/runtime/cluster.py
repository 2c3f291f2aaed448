"""Run the same functions on this machine's threads or on a Dask cluster.

    with open_workers(scheduler, budget) as workers:
        for result in workers.map(function, items, model): ...    # function(item, model), in order

`hold` is for results too large to bring back. Its function returns a small summary and a list of pieces. The pieces
stay where they are: in memory, on disk once memory is short, or on the worker that made them. An item of a later call
may be a reference to a piece, or a list or tuple of references; the function receives the pieces themselves.
"""

import pickle
import tempfile
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

from lextally.runtime.errors import InputError, import_extra, option
from lextally.runtime.notices import status
from lextally.runtime.threads import thread_count, thread_pool, use_threads

R = TypeVar("R")
Held = list[tuple[R, Sequence[Any]]]

PATIENCE = 5  # A scheduler has this many seconds to answer.
_HELD_SHARE = 0.25  # Held pieces may take this share of the budget. The rest is for the tasks that are running.
# An adaptive cluster wants a thread for every five seconds of queued work, so a short queue would keep it small.
_QUEUED_PER_THREAD = 8
_LEAST_QUEUED = 32


def _in_order(futures: Iterable[Any], ahead: Callable[[], int]) -> Iterator[Any]:
    """Results in order. `futures` is lazy, so only a few items are read or running at a time."""
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > ahead():
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _run(function: Callable[..., R], item: Any, *shared: Any) -> R:
    with use_threads(1):  # The other tasks fill the other cores.
        return function(_fetch(item), *shared)


def _fetch(item: Any) -> Any:
    if type(item) in (list, tuple) and any(isinstance(part, _Piece) for part in item):
        return type(item)(map(_fetch, item))
    return item.load() if isinstance(item, _Piece) else item


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing tries the failed write again.
        file.close()


class _Spill:
    """A temporary file. It has no name, so it vanishes however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="lextally-")  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, _discard, self._file)

    def write(self, buffers: Sequence[memoryview]) -> int:
        with self._lock:
            try:
                start = self._file.seek(0, 2)
                self._file.writelines(buffers)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot write temporary files in {tempfile.gettempdir()}: {error.strerror}. "
                    f"Point TMPDIR at a folder with more room, or raise {option('memory')}."
                ) from error
            return start

    def read(self, start: int, sizes: Sequence[int]) -> list[bytearray]:
        buffers = [bytearray(size) for size in sizes]
        with self._lock:
            self._file.seek(start)
            for buffer in buffers:
                self._file.readinto(buffer)
        return buffers


@dataclass(eq=False)
class _Piece:
    load: Callable[[], Any]


class LocalWorkers:
    """Threads, with held pieces spilled to disk when they outgrow their share of the budget."""

    remote = False

    def __init__(self, budget: int) -> None:
        self.threads = thread_count()
        self.spilled = 0
        self._room = int(budget * _HELD_SHARE)
        self._lock = threading.RLock()

    def check_files(self, paths: Iterable[str | Path]) -> None:
        """Threads see what this process sees."""

    def map(self, function: Callable[..., R], items: Iterable[Any], *shared: Any) -> Iterator[R]:
        with thread_pool(self.threads) as pool:
            yield from _in_order(
                (pool.submit(_run, function, item, *shared) for item in items), lambda: self.threads + 1
            )

    def hold(self, function: Callable[..., tuple[R, Sequence[Any]]], items: Iterable[Any], *shared: Any) -> Held[R]:
        spills: list[_Spill] = []  # The call has one file, which is opened only if it is needed.

        def task(item: Any) -> tuple[R, Sequence[Any]]:
            summary, pieces = function(item, *shared)
            return summary, self._keep(pieces, spills)

        return list(self.map(task, items))

    def _keep(self, pieces: Sequence[Any], spills: list[_Spill]) -> list[_Piece]:
        parts = [_pickled(piece) for piece in pieces]
        sizes = [[part.nbytes for part in piece] for piece in parts]
        total = sum(map(sum, sizes))
        with self._lock:
            if total <= self._room:  # All stay or none does, as pieces are often views of one array.
                self._free(-total)
                kept = [_Piece(lambda piece=piece: piece) for piece in pieces]  # type: ignore[misc]
                for piece, size in zip(kept, sizes, strict=True):
                    weakref.finalize(piece, self._free, sum(size))
                return kept
            self.spilled += total
            if not spills:
                spills.append(_Spill())

        def written(buffers: list[memoryview], size: list[int]) -> _Piece:
            start = spills[0].write(buffers)
            return _Piece(lambda: _unpickled(spills[0].read(start, size)))

        return list(map(written, parts, sizes))

    def _free(self, size: int) -> None:
        with self._lock:
            self._room += size


def _pickled(value: Any) -> list[memoryview]:
    """Give the pickle, followed by the memory of each array in it, which is not copied."""
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [memoryview(head), *(buffer.raw() for buffer in buffers)]


def _unpickled(parts: list[bytearray]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])


def _same(value: R) -> R:
    return value


def _summary(result: tuple[R, Sequence[Any]]) -> tuple[R, int]:
    return result[0], len(result[1])


def _piece(result: tuple[Any, Sequence[R]], index: int) -> R:
    return result[1][index]


def _file_size(path: str) -> int | None:
    return Path(path).stat().st_size if Path(path).is_file() else 0 if Path(path).is_dir() else None


class DaskWorkers:
    """A Dask cluster. When a worker dies, Dask makes its results again from the tasks that made them."""

    remote = True

    def __init__(self, client: Any) -> None:
        self._client = client
        if not client.nthreads():
            status(f"Waiting for a worker. If none starts by itself, run: dask worker {client.scheduler.address}")
            client.submit(_same, None, pure=False).result()  # An adaptive cluster scales up only when it has work.

    @property
    def threads(self) -> int:
        """Count the threads afresh each time, since the cluster may grow."""
        return max(sum(self._client.nthreads().values()), 1)

    def check_files(self, paths: Iterable[str | Path]) -> None:
        """Refuse a file that is not the same, under its absolute path, for every worker."""
        for path in paths:
            if str(path) == "-":
                raise InputError(
                    f"Workers cannot read standard input. Give a file, or leave out {option('scheduler')}."
                )
            absolute = str(Path(path).absolute())
            if (size := _file_size(absolute)) is None:
                continue  # Whoever reads it words that error.
            for worker, seen in self._client.run(_file_size, absolute, on_error="ignore").items():
                if seen != size:
                    raise InputError(
                        f"The worker at {worker} {'cannot see' if seen is None else 'has another version of'} "
                        f"{absolute}. Put the file where every worker has it under that path, such as a shared disk."
                    )

    def map(self, function: Callable[..., R], items: Iterable[Any], *shared: Any) -> Iterator[R]:
        futures = self._submit(function, items, shared)
        return _in_order(futures, lambda: max(_QUEUED_PER_THREAD * self.threads, _LEAST_QUEUED))

    def hold(self, function: Callable[..., tuple[R, Sequence[Any]]], items: Iterable[Any], *shared: Any) -> Held[R]:
        results = list(self._submit(function, items, shared))
        summaries = self._client.gather(self._client.map(_summary, results))
        return [
            (summary, self._client.map(_piece, [result] * count, range(count)))
            for result, (summary, count) in zip(results, summaries, strict=True)
        ]

    def _submit(self, function: Callable[..., Any], items: Iterable[Any], shared: Sequence[Any]) -> Iterator[Any]:
        # Shared values are sent once, as tasks. Scattered data would be lost with the worker that held it.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            sent = [self._client.submit(_same, value, pure=False) for value in shared]
        for item in items:
            yield self._client.submit(_run, function, item, *sent, pure=False)


Workers = LocalWorkers | DaskWorkers


@contextmanager
def open_workers(scheduler: Any, budget: int) -> Iterator[Workers]:
    """`scheduler` is None for this machine's threads, the address of a Dask scheduler, or a Dask client."""
    if scheduler is None:
        yield LocalWorkers(budget)
        return
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            distributed = import_extra("distributed", "dask")
            try:
                scheduler = stack.enter_context(distributed.Client(scheduler, timeout=PATIENCE, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {scheduler}. Give the address that `dask scheduler` printed, "
                    "such as tcp://127.0.0.1:8786."
                ) from error
        yield DaskWorkers(scheduler)
