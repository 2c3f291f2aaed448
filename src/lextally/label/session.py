"""People labelling a sheet, who never wait for a model.

Questions come from a queue. An answer goes to the sheet's journal and returns at once. Behind it, threads work at their
own pace. They retrain the labeller and refill the queue, estimate the accuracy, save the sheet and check the labels.
"""

import copy
import secrets
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from lextally.classify.data.asked import RANDOM, SKIPPED
from lextally.io.columns.labels import plain_labels
from lextally.label.choosing.dealing import Dealer, QueuedQuestion
from lextally.label.choosing.labeller import ActiveLearner
from lextally.label.repeater import Repeater
from lextally.label.review import rank_suspects
from lextally.label.sheet.answers import cell_of, names_in
from lextally.label.sheet.merging import Answer
from lextally.label.sheet.sheet import Sheet
from lextally.runtime.errors import InputError
from lextally.runtime.threads import thread_count, use_threads

_LIKELIEST = 30
_SAVE_INTERVAL = 2.0  # Even with no new answer, the sheet is checked for edits after so many seconds.
_SAVE_REST, _ESTIMATE_REST = 4, 1
_CHART_STEP = 1.03  # Each point of the chart has at least so many times the labels of the one before.

Labels = str | Sequence[str]  # This is a row's label, or its several labels.


class StaleChange(InputError):
    """The page that asked for a change was out of date. Nothing was changed."""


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
    """An answer, a skip, a correction or a renaming, with all that is needed to undo it."""

    before: dict[int, Answer]
    after: dict[int, Answer]
    question: QueuedQuestion | None = None
    renamed_before: dict[str, str] | None = None


class Session:
    """A labelling session, whose threads run while it is entered. Each change returns an id for `undo`."""

    def __init__(self, sheet: Sheet, labeller: ActiveLearner, classes: Mapping[str, str]) -> None:
        """`classes` are those that were given beforehand, with their descriptions."""
        self.sheet = sheet
        self.estimates = [AccuracyEstimate(**point) for point in sheet.estimates]
        self.gain: dict[str, Any] | None = None  # This says what the last hundred answers added to the estimate.
        self.answers_needed = 0  # The first estimate needs about so many more.
        self.suspects: dict[int, str] = {}  # This is the result of the latest check of the labels.
        self._labeller = self._snapshot = labeller
        self._given = classes
        self._lock = sheet.lock
        self._dealer, self._exhausted = Dealer(lambda row: not sheet[row].outcome), False
        self._changes: dict[str, _Undoable] = {}
        self._checks_wanted = self._checks_done = 0
        self._checked: dict[int, Answer] = {}
        with use_threads(max((thread_count() - 1) // 2, 1)):  # These two hardly rest, so they leave a core for pages.
            self._trainer = Repeater("The model could not be retrained", self.retrain)
            self._estimator = Repeater("The accuracy could not be estimated", self._estimate, rest=_ESTIMATE_REST)
        self._checker = Repeater("The labels could not be checked", self._check)
        self._saver = Repeater(
            f"Your answers are safe, but {sheet.path} is not up to date",
            self._save,
            interval=_SAVE_INTERVAL,
            rest=_SAVE_REST,
        )
        self._threads = [self._saver, self._trainer, self._estimator, self._checker]

    def __enter__(self) -> Self:
        self.retrain()
        # The limit is global. If only each thread set it, the first to end would lift it for the others.
        self._blas_limit = threadpool_limits(1, "blas")
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        for thread in self._threads:
            thread.stop()
        for thread in self._threads:
            thread.join()
        self._blas_limit.restore_original_limits()

    def question(self, page: str = "") -> QueuedQuestion | None:
        """Return this page's own question, or None while it is being chosen and once the work is `finished`."""
        with self._lock:
            is_new = page not in self._dealer.last_calls
            question = self._dealer.question(page)
            if (is_new and self.pages > 1) or not (question or self._exhausted or self._trainer.problem):
                self._trainer.wake()
            return question

    def resume(self, page: str, row: int, asked: str) -> None:
        """Keep for a page the row that it shows, which it may have been given before a restart."""
        with self._lock:
            self._existing(row)
            self._dealer.resume(page, QueuedQuestion(row, asked, []))

    def leave(self, page: str) -> None:
        """Let other pages have the question of one that was closed."""
        with self._lock:
            self._dealer.leave(page)

    @property
    def pages(self) -> int:
        return len(self._dealer.last_calls)

    @property
    def finished(self) -> bool:
        """True if no row is left to ask about, other than those that pages are showing."""
        return self._exhausted and not self._dealer.queue

    @property
    def checking(self) -> bool:
        """True from `check_labels` until `suspects` is up to date."""
        return self._checks_done < self._checks_wanted

    def check_labels(self) -> None:
        self._checks_wanted += 1
        self._checker.wake()

    @property
    def problem(self) -> str | None:
        return next((thread.problem for thread in self._threads if thread.problem), self.sheet.describe_conflicts())

    def descriptions(self) -> dict[str, str]:
        """Return the classes that were given beforehand, with their descriptions, under their present names."""
        return {self.sheet.renamed.get(name, name): description for name, description in self._given.items()}

    def classes(self) -> dict[str, int]:
        """Count the labelled rows of every class."""
        return dict.fromkeys(self.descriptions(), 0) | self.sheet.counts()

    def answer(self, row: int, label: Labels, asked: str, *, new: bool = False, by: str = "") -> str:
        """Label a row. Only with `new` may it start a class, so a stale page cannot bring back a renamed one."""
        with self._lock:
            return self._decide(row, Answer(self._cell(label, new), asked, by=by.strip()))

    def skip(self, row: int, by: str = "") -> str:
        with self._lock:
            return self._decide(row, Answer(asked=SKIPPED, by=by.strip()))

    def correct(self, changes: Mapping[int, tuple[Sequence[str], Labels]], *, new: bool = False, by: str = "") -> str:
        """Give answered rows other labels, all or none of them. Each row maps to its labels as seen, and the new ones.

        A row stays as random or chosen as it was, so that correcting it changes nothing about which rows are scored.
        """
        with self._lock:
            before, after = {row: self._existing(row) for row in changes}, {}
            for row, (seen, label) in changes.items():
                old = before[row]
                if not old.outcome or names_in(old.label, self.sheet.separator) != list(seen):
                    raise StaleChange(f"The answer in {self.sheet.place(row)} was changed in another tab or the sheet.")
                after[row] = Answer(self._cell(label, new), "" if old.asked == SKIPPED else old.asked, by=by.strip())
            self._record(after)
            return self._remember(_Undoable(before, after))

    def rename(self, old: str, new: str) -> str:
        """Rename a class. If another has the new name already, the two are merged."""
        new = _class_name(new)
        with self._lock:
            if old not in self.classes():
                raise StaleChange(f"There is no class {old!r} any more. It may have been renamed in another tab.")
            separator, answers = self.sheet.separator, self.sheet.log.rows
            cell_of([new], separator)  # Even a class with no rows may not hold the separator.
            cells = {cell: names_in(cell, separator) for cell in {answer.label for answer in answers.values()}}
            renamed = {
                cell: cell_of([new if name == old else name for name in names], separator)
                for cell, names in cells.items()
                if old in names
            }
            before = {row: answer for row, answer in answers.items() if answer.label in renamed}
            change = _Undoable(
                before=before,
                after={row: answer._replace(label=renamed[answer.label]) for row, answer in before.items()},
                renamed_before=self.sheet.renamed,
            )
            given = {name: new for name in self._given if self.sheet.renamed.get(name, name) == old}
            self._record(change.after, self.sheet.renamed | given)
            return self._remember(change)

    def undo(self, change_id: str, page: str = "") -> None:
        with self._lock:
            change = self._changes.get(change_id)
            if change is None:
                raise StaleChange("That was before the server started, so it cannot be undone here. Edit the sheet.")
            if any(_outcome(self.sheet[row]) != _outcome(answer) for row, answer in change.after.items()):
                raise StaleChange("That has been changed again since, in another tab or in the sheet.")
            self._record(change.before, change.renamed_before)
            del self._changes[change_id]
            if change.question is not None:
                self._dealer.ask_again(page, change.question)

    def retrain(self) -> None:
        """Learn from the answers so far, and refill the queue behind the questions that are on show."""
        with self._lock:
            on_show, wanted = self._dealer.on_show(), self._dealer.wanted()
        self._restore()
        rows = self._labeller.next(wanted, exclude=on_show)
        self.answers_needed = self._labeller.answers_needed()
        fresh = self._questions(rows) if rows else []
        with self._lock:
            self._dealer.refill(fresh, on_show)
            self._exhausted = not rows
        self._snapshot = copy.copy(self._labeller)  # The copy shares the graph, and `restore` leaves its answers alone.
        self._estimator.wake()

    def mark_next(self, count: int) -> list[int]:
        """Mark the next rows in the sheet, to be filled in a spreadsheet. Those still waiting count among them."""
        self._restore()
        rows, sheet = self._labeller.next(count), self.sheet
        fresh = [row for row in rows if not sheet[row].asked]
        self._record({row: sheet[row]._replace(asked=self._labeller.asked_as(row)) for row in fresh})
        return rows

    def _restore(self) -> None:
        """Give the labeller the sheet's answers."""
        labels, asked = self.sheet.columns()
        with self._lock:
            order = list(self.sheet.log.rows)
        self._labeller.restore(labels, asked, self.descriptions(), order)
        # These rows were answered before the random draws reached them. `train` must score on them too.
        drawn = [row for row, reason in enumerate(self._labeller.asked) if reason == RANDOM and asked[row] != RANDOM]
        with self._lock:
            if drawn := [row for row in drawn if self.sheet[row].label == labels[row]]:
                self._record({row: self.sheet[row]._replace(asked=RANDOM) for row in drawn})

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
            self.estimates, self.gain = [], None
            return
        low, high = held_out["interval"]
        latest = AccuracyEstimate(
            labelled, held_out["score"], low=low, high=high, baseline=held_out["baseline"], rows=held_out["rows"]
        )
        points = [AccuracyEstimate(**point) for point in self.sheet.estimates if point["labelled"] < labelled]
        if len(points) > 1 and points[-1].labelled < _CHART_STEP * points[-2].labelled:
            points.pop()
        self.estimates, self.gain = [*points, latest], held_out["gain"]
        self.sheet.keep_estimates(list(map(asdict, self.estimates)))

    def _check(self) -> None:
        wanted = self._checks_wanted
        with self._lock:
            answers = self.sheet.log.rows.copy()
        try:
            if answers != self._checked:
                self.suspects = rank_suspects(self.sheet.texts, answers, self.sheet.separator, self._labeller.seed)
                self._checked = answers
        finally:
            self._checks_done = wanted

    def _cell(self, label: Labels, new: bool) -> str:
        separator = self.sheet.separator
        given = names_in(_class_name(label), separator) if isinstance(label, str) else label
        names = list(map(_class_name, given))
        if not new and (unknown := set(names).difference(self.classes())):
            raise StaleChange(f"There is no class {min(unknown)!r} any more. It may have been renamed in another tab.")
        return cell_of(names, separator)

    def _existing(self, row: int) -> Answer:
        if not 0 <= row < len(self.sheet.texts):
            raise InputError(f"There is no row {row}. The rows are numbered from 0 to {len(self.sheet.texts) - 1}.")
        return self.sheet[row]

    def _decide(self, row: int, answer: Answer) -> str:
        before = self._existing(row)
        if before.label or before.asked == answer.asked == SKIPPED:
            state = f"the label {before.label!r}" if before.label else "been skipped"
            raise StaleChange(f"That text has {state} already, perhaps from another tab or the sheet.")
        self._record({row: answer})
        return self._remember(_Undoable({row: before}, {row: answer}, self._dealer.withdraw(row)))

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


def _class_name(label: str) -> str:
    """Spell a name as the sheet will be read."""
    name = unicodedata.normalize("NFC", label.strip())
    if not name[:1].isalnum():  # It may spell a list. Other names avoid Polars, whose threads may be busy saving.
        name = plain_labels(pl.Series([name])).item()
    if not name:
        raise InputError("A class needs a name.")
    return name


def _outcome(answer: Answer) -> tuple[str, bool, str]:
    """Return what a person has decided, which stays the same if the random draws later mark the row."""
    return answer.label, answer.asked == SKIPPED, answer.conflict
