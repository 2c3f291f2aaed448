"""A person labelling a sheet, who never waits for a model.

Questions come from a queue. An answer goes to the sheet's journal and returns at once. Behind it, three threads work
at their own pace: one retrains the labeller and refills the queue, one estimates the accuracy, and one saves the sheet.
"""

import copy
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextvars import copy_context
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from lextally.classify.data.asked import RANDOM, SKIPPED
from lextally.io.columns.labels import plain_labels
from lextally.label.choosing.labeller import ActiveLearner
from lextally.label.sheet.merging import Answer
from lextally.label.sheet.sheet import Sheet
from lextally.runtime.errors import InputError

_QUEUED = 50  # So many questions outlast a retraining on a large pool.
_LIKELIEST = 30
_SAVE_INTERVAL = 2.0  # Even with no new answer, the sheet is checked for edits after so many seconds.
_SAVE_REST, _ESTIMATE_REST = 4, 1


class StaleChange(InputError):
    """The page that asked for a change was out of date. Nothing was changed."""


@dataclass(frozen=True)
class QueuedQuestion:
    row: int
    asked: str  # This is `random` or `chosen`.
    likeliest: list[tuple[str, float]]


@dataclass(frozen=True)
class AccuracyEstimate:
    """The accuracy with so many rows labelled, from the `rows` of them that were drawn at random."""

    labelled: int
    score: float
    low: float
    high: float
    baseline: float
    rows: int


@dataclass(frozen=True)
class _Undoable:
    """An answer, a skip or a renaming, with all that is needed to undo it."""

    before: dict[int, Answer]
    after: dict[int, Answer]
    question: QueuedQuestion | None = None
    renamed_before: dict[str, str] | None = None


class Session:
    """A labelling session, whose threads run while it is entered. Each change returns an id for `undo`."""

    def __init__(self, sheet: Sheet, labeller: ActiveLearner, classes: Mapping[str, str]) -> None:
        """`classes` are those that were given beforehand, with their descriptions."""
        self.sheet = sheet
        self.estimates: list[AccuracyEstimate] = []
        self.finished = False
        self._labeller = self._snapshot = labeller
        self._given = classes
        self._lock = sheet.lock
        self._queue: list[QueuedQuestion] = []
        self._changes: dict[str, _Undoable] = {}
        self._trainer = _Repeater("The model could not be retrained", self.retrain)
        self._estimator = _Repeater("The accuracy could not be estimated", self._estimate, rest=_ESTIMATE_REST)
        self._saver = _Repeater(
            f"Your answers are safe, but {sheet.path} is not up to date",
            self._save,
            interval=_SAVE_INTERVAL,
            rest=_SAVE_REST,
        )
        self._threads = [self._saver, self._trainer, self._estimator]

    def __enter__(self) -> Self:
        self.retrain()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        for thread in self._threads:
            thread.stop()
        for thread in self._threads:
            thread.join()

    @property
    def question(self) -> QueuedQuestion | None:
        """Return the question on show, or None while it is being chosen and once the work is `finished`."""
        with self._lock:
            return self._queue[0] if self._queue else None

    @property
    def problem(self) -> str | None:
        return next((thread.problem for thread in self._threads if thread.problem), self.sheet.describe_conflicts())

    def descriptions(self) -> dict[str, str]:
        return _present_names(self._given, self.sheet)

    def classes(self) -> dict[str, int]:
        """Count the labelled rows of every class."""
        return dict.fromkeys(self.descriptions(), 0) | self.sheet.counts()

    def answer(self, row: int, label: str, asked: str, *, new: bool = False) -> str:
        """Label a row. Only with `new` may it start a class, so a stale page cannot bring back a renamed one."""
        label = _class_name(label)
        with self._lock:
            if not new and label not in self.classes():
                raise StaleChange(f"There is no class {label!r} any more. It may have been renamed in another tab.")
            return self._decide(row, Answer(label, asked))

    def skip(self, row: int) -> str:
        with self._lock:
            return self._decide(row, Answer(asked=SKIPPED))

    def rename(self, old: str, new: str) -> str:
        """Rename a class. If another has the new name already, the two are merged."""
        new = _class_name(new)
        with self._lock:
            if old not in self.classes():
                raise StaleChange(f"There is no class {old!r} any more. It may have been renamed in another tab.")
            labels, _ = self.sheet.columns()
            before = {row: self.sheet[row] for row, label in enumerate(labels) if label == old}
            change = _Undoable(
                before=before,
                after={row: answer._replace(label=new) for row, answer in before.items()},
                renamed_before=self.sheet.renamed,
            )
            given = {name: new for name in self._given if self.sheet.renamed.get(name, name) == old}
            self._record(change.after, self.sheet.renamed | given)
            return self._remember(change)

    def undo(self, change_id: str) -> None:
        with self._lock:
            change = self._changes.get(change_id)
            if change is None:
                raise StaleChange("That was before the server started, so it cannot be undone here. Edit the sheet.")
            if any(_outcome(self.sheet[row]) != _outcome(answer) for row, answer in change.after.items()):
                raise StaleChange("That has been changed again since, in another tab or in the sheet.")
            self._record(change.before, change.renamed_before)
            del self._changes[change_id]
            if change.question is not None:
                self._queue.insert(0, change.question)
                self.finished = False

    def retrain(self) -> None:
        """Learn from the answers so far, and refill the queue behind the question that is on show."""
        with self._lock:
            on_show = [question.row for question in self._queue[:1]]
        labels, asked = self.sheet.columns()
        self._labeller.restore(labels, asked, self.descriptions())
        rows = self._labeller.next(_QUEUED, exclude=on_show)
        fresh = self._questions(rows) if rows else []
        drawn = _newly_drawn(self._labeller, asked)
        with self._lock:
            head = [question for question in self._queue[:1] if self._is_open(question.row)]
            shown = {question.row for question in head}
            self._queue = head + [each for each in fresh if each.row not in shown and self._is_open(each.row)]
            self.finished = not self._queue and not rows
            if drawn := [row for row in drawn if self.sheet[row].label == labels[row]]:
                self._record({row: self.sheet[row]._replace(asked=RANDOM) for row in drawn})
        self._snapshot = copy.copy(self._labeller)  # The copy shares the graph, and `restore` leaves its answers alone.
        self._estimator.wake()

    def _questions(self, rows: list[int]) -> list[QueuedQuestion]:
        classes, probabilities = self._labeller.probabilities(rows)
        questions = []
        for row, chances in zip(rows, probabilities, strict=True):
            best = np.argsort(-chances, kind="stable")[:_LIKELIEST]
            likeliest = [(classes[at], float(chances[at])) for at in best] if len(classes) > 1 else []
            questions.append(QueuedQuestion(row, self._labeller.asked_as(row), likeliest))
        return questions

    def _estimate(self) -> None:
        labeller = self._snapshot
        labelled = sum(label is not None for label in labeller.labels)
        if (held_out := labeller.estimate()) is None:
            self.estimates = []
            return
        low, high = held_out["interval"]
        latest = AccuracyEstimate(
            labelled, held_out["score"], low=low, high=high, baseline=held_out["baseline"], rows=held_out["rows"]
        )
        self.estimates = [*(earlier for earlier in self.estimates if earlier.labelled < labelled), latest]

    def _is_open(self, row: int) -> bool:
        label, asked, _ = self.sheet[row]
        return not label and asked != SKIPPED

    def _decide(self, row: int, answer: Answer) -> str:
        if not 0 <= row < len(self.sheet.texts):
            raise InputError(f"There is no row {row}. The rows are numbered from 0 to {len(self.sheet.texts) - 1}.")
        before = self.sheet[row]
        if before.label or before.asked == answer.asked == SKIPPED:
            self._queue = [each for each in self._queue if each.row != row]
            state = f"the label {before.label!r}" if before.label else "been skipped"
            raise StaleChange(f"That text has {state} already, perhaps from another tab or the sheet.")
        self._record({row: answer})
        question = next((each for each in self._queue if each.row == row), None)
        self._queue = [each for each in self._queue if each.row != row]
        return self._remember(_Undoable({row: before}, {row: answer}, question))

    def _record(self, answers: dict[int, Answer], renamed: dict[str, str] | None = None) -> None:
        self.sheet.record(answers, renamed)
        self._saver.wake()
        self._trainer.wake()

    def _remember(self, change: _Undoable) -> str:
        change_id = secrets.token_hex(8)  # A plain count would name another change after a restart.
        self._changes[change_id] = change
        return change_id

    def _save(self) -> None:
        if self.sheet.save():
            self._trainer.wake()


def mark_next(sheet: Sheet, labeller: ActiveLearner, classes: Mapping[str, str], count: int) -> list[int]:
    """Mark the next rows in the sheet, for someone to fill in a spreadsheet. Those still waiting count among them."""
    labels, asked = sheet.columns()
    labeller.restore(labels, asked, _present_names(classes, sheet))
    rows = labeller.next(count)
    drawn = {row: sheet[row]._replace(asked=RANDOM) for row in _newly_drawn(labeller, asked)}
    sheet.record(drawn | {row: sheet[row]._replace(asked=labeller.asked_as(row)) for row in rows if not asked[row]})
    return rows


def _newly_drawn(labeller: ActiveLearner, asked: list[str]) -> list[int]:
    """List the rows that were answered before the random draws reached them. `train` must score on these too."""
    return [row for row, reason in enumerate(labeller.asked) if reason == RANDOM and asked[row] != RANDOM]


def _present_names(classes: Mapping[str, str], sheet: Sheet) -> dict[str, str]:
    """Return the classes that were given beforehand, with their descriptions, under the names that they have now."""
    return {sheet.renamed.get(name, name): description for name, description in classes.items()}


def _class_name(label: str) -> str:
    name: str = plain_labels(pl.Series([label.strip()])).item()  # The sheet will be read this way.
    if not name:
        raise InputError("A class needs a name.")
    return name


def _outcome(answer: Answer) -> tuple[str, bool, str]:
    """Return what a person has decided, which stays the same if the random draws later mark the row."""
    return answer.label, answer.asked == SKIPPED, answer.conflict


class _Repeater(threading.Thread):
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
