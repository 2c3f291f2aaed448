"""Work that goes on behind the labelling page."""

import threading
import time
from collections.abc import Callable
from contextvars import copy_context

from lextally.runtime.threads import abandon_when


class Repeater(threading.Thread):
    """A thread that does its work when woken. Wakes that come during the work count as one.

    It also works every `interval` seconds. Afterwards it waits `rest` times as long as it worked, to spare the CPU.
    """

    def __init__(
        self, failure: str, work: Callable[[], None], *, interval: float | None = None, rest: float = 0
    ) -> None:
        super().__init__(target=copy_context().run, args=[self._run], daemon=True)  # The context caps the threads.
        self.problem: str | None = None  # This says why the last try failed.
        self._failure, self._work, self._interval, self._rest = failure, work, interval, rest
        self._woken, self._stopped = threading.Event(), threading.Event()
        self.wake = self._woken.set

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def _run(self) -> None:
        abandon_when(self._stopped)  # Otherwise Ctrl-C would wait for a whole estimate of a large file.
        while True:
            self._woken.wait(self._interval)
            self._woken.clear()
            if self._stopped.is_set():
                return
            began = time.monotonic()
            try:
                self._work()
                self.problem = None
            except Exception as error:  # The page shows it, and the next wake tries again.
                self.problem = f"{self._failure}: {getattr(error, 'strerror', None) or error}"
            self._stopped.wait(self._rest * (time.monotonic() - began))
