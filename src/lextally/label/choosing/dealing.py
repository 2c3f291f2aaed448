"""Dealing one queue of questions to several open pages, so that no two of them show the same row.

A question that a page gives up goes back to the front of the queue. A row that was drawn at random is therefore
answered by someone, however hard it is, and the random sample stays fair.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

_FOR_EACH_PAGE, _FOR_ALL_PAGES = 50, 400
_RETRAININGS_AHEAD = 6  # A refill is used up from the moment that its choosing begins, and retraining gets slower.
_SILENCE = 120.0  # A page that makes no call for so many seconds has gone. A hidden tab still calls once a minute.


@dataclass(frozen=True)
class QueuedQuestion:
    row: int
    asked: str  # This is `random` or `chosen`.
    likeliest: list[tuple[str, float]]


class Dealer:
    """The queue, and the question that each page shows. Only one thread may use it at a time."""

    def __init__(self, is_open: Callable[[int], bool]) -> None:
        self.queue: list[QueuedQuestion] = []
        self.last_calls: dict[str, float] = {}
        self._held: dict[str, QueuedQuestion] = {}
        self._is_open = is_open
        self._dealt = self._pace = 0  # These count the questions dealt since the last refill, and before it.

    def question(self, page: str) -> QueuedQuestion | None:
        """Return this page's question. It stays the same until its row is answered."""
        self.last_calls[page] = now = time.monotonic()
        for silent in [other for other, called in self.last_calls.items() if now - called > _SILENCE]:
            self.leave(silent)
        while page not in self._held or not self._is_open(self._held[page].row):
            if not self.queue:
                self._held.pop(page, None)
                return None
            self._held[page] = self.queue.pop(0)
            self._dealt += 1
        return self._held[page]

    def resume(self, page: str, question: QueuedQuestion) -> None:
        """Give a page that is not known, as after a restart, the question that it still shows, if that is free."""
        if page not in self.last_calls and self._is_open(question.row) and question.row not in self.on_show():
            self._held[page] = self.withdraw(question.row) or question

    def leave(self, page: str) -> None:
        self.last_calls.pop(page, None)
        if page in self._held:
            self.queue.insert(0, self._held.pop(page))

    def withdraw(self, row: int) -> QueuedQuestion | None:
        """Take out the question about this row, wherever it is."""
        found = next((each for each in [*self._held.values(), *self.queue] if each.row == row), None)
        self._held = {page: each for page, each in self._held.items() if each.row != row}
        self.queue = [each for each in self.queue if each.row != row]
        return found

    def ask_again(self, page: str, question: QueuedQuestion) -> None:
        self.leave(page)
        self._held[page], self.last_calls[page] = question, time.monotonic()

    def on_show(self) -> list[int]:
        return [question.row for question in self._held.values() if self._is_open(question.row)]

    def wanted(self) -> int:
        """Say how many questions the next refill needs, so that the queue outlasts a retraining at the present pace."""
        return max(min(_FOR_EACH_PAGE * max(len(self.last_calls), 1), _FOR_ALL_PAGES), _RETRAININGS_AHEAD * self._pace)

    def refill(self, questions: list[QueuedQuestion], passed_over: list[int]) -> None:
        """Replace the queue with these questions, which were chosen while the rows `passed_over` were on show.

        Since then, other rows may have been dealt or answered, and some of those may have been given up.
        """
        shown, returned = set(self.on_show()), [each for each in self.queue if each.row in passed_over]
        self.queue = [each for each in returned + questions if each.row not in shown and self._is_open(each.row)]
        self._dealt, self._pace = 0, self._dealt
