"""Compiling a command's kernels on two cores, in its first run.

Numba compiles on one thread, and only once a kernel is called. `plans.json` lists the kernels that each command usually
calls, in order. When one of them is not in the cache, a helper process compiles the list from its far end into the
cache, until the two meet. If the cache is empty, the helper starts with the command, to be ready by then. A plan is
only a hint: where it is wrong, or the helper fails, the command compiles for itself. `make plans` writes the file.
"""

import errno
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Condition, Thread
from typing import Any

from lextally.runtime.memory import memory_budget
from lextally.runtime.threads import thread_count

PLANS = Path(__file__).with_name("plans.json")
_LEAST_MEMORY = 10**9  # The helper takes a quarter of this.
_PATIENCE = 30  # Seconds to wait for one kernel.
_HELPER = """
import gc, sys
gc.disable()
from lextally.runtime.compiler import load_compiler
from lextally.runtime.signatures import compile_described
load_compiler()
for line in sys.stdin:  # It ends when the command does, however that ends.
    try:
        compile_described(line)
    except Exception:
        pass
    print(flush=True)
"""


class Helper:
    """Its process starts only if it is needed. A kernel is known by its line from `signatures.describe`."""

    def __init__(self, job: str, allowed: bool) -> None:
        self.job = job
        self.kind: str | None = None
        self.called: list[str] = []  # The kernels that the command has come to, in order.
        self._changed = Condition()
        self._compiling: str | None = None
        self._process: subprocess.Popen[str] | None = None
        self._feeder: Thread | None = None
        self._may_start = allowed and thread_count() > 1

    def reach(self, kernel: str) -> None:
        """The command needs this kernel now. Wait if the helper is at work on it; else it will leave it alone."""
        with self._changed:
            self.called.append(kernel)
            self._changed.wait_for(lambda: self._compiling != kernel, _PATIENCE)

    def prepare(self) -> None:
        """Let the process load the compiler while the command reads its input, if it is sure to be needed."""
        with suppress(OSError):
            if self._may_start and _is_cache_empty() and self.job in {name.split()[0] for name in _plans()}:
                self._process = _spawn()

    def start(self, missing: str, can_save: Callable[[], bool]) -> None:
        with self._changed, suppress(OSError):
            if not self._may_start:
                return
            plans = _plans()
            plan = [json.dumps(kernel) for kernel in plans.get(self.job, plans.get(f"{self.job} {self.kind}", []))]
            if missing not in plan[:-1]:
                return
            self._may_start = False
            if can_save():
                self._process = self._process or _spawn()
                self._feeder = Thread(target=self._feed, args=(self._process, plan), daemon=True)
                self._feeder.start()

    def stop(self) -> None:
        with self._changed:
            self._may_start = False
        if self._process:
            self._process.kill()
            if self._feeder:  # It closes the pipes.
                self._process.wait()
            else:
                self._process.communicate()

    def _feed(self, process: "subprocess.Popen[str]", plan: list[str]) -> None:
        assert process.stdin and process.stdout
        with suppress(OSError), process:
            for kernel in reversed(plan):
                with self._changed:
                    if kernel in self.called:
                        continue
                    self._compiling = kernel
                try:
                    print(kernel, file=process.stdin, flush=True)
                    if not process.stdout.readline():
                        break
                finally:
                    with self._changed:
                        self._compiling = None
                        self._changed.notify_all()


def _plans() -> dict[str, list[Any]]:
    plans: dict[str, list[Any]] = json.loads(PLANS.read_text())
    return plans


def _is_cache_empty() -> bool:
    """Whether the first place for the tokenizer's kernels could hold them, and has none. It does not import Numba."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or PLANS.parents[1] / "text" / "__pycache__")
    folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK) and not any(folder.glob("*.kernel"))


def _spawn() -> "subprocess.Popen[str]":
    """A fresh interpreter that finds the same modules as this one, and none in the working folder besides."""
    if memory_budget(None) < _LEAST_MEMORY:
        raise OSError(errno.ENOMEM, "No room for a helper")
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _HELPER],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )


helpers: list[Helper] = []  # That of the running command, if any.


@contextmanager
def compiling_ahead(job: str, allowed: bool = True) -> Iterator[Helper]:
    helper = Helper(job, allowed)
    helpers.append(helper)
    try:
        helper.prepare()
        yield helper
    finally:
        helpers.remove(helper)
        helper.stop()


def narrow_plan(kind: str) -> None:
    """The command has found out what kind of model it works on. Where that matters, there is a plan for each kind."""
    for helper in helpers:
        helper.kind = kind
