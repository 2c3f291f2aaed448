"""The answers so far, in the order in which they came, with running counts for the page.

With several labels to a row, a cell joins them by a separator. The separator alone means "none of these". Every reader
of joined labels finds no label in that cell, and yet it differs from the empty cell of a row that nobody has answered.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from lextally.classify.data.asked import SKIPPED
from lextally.label.sheet.merging import Answer
from lextally.runtime.errors import InputError, option

FEW_EXAMPLES = 10


@dataclass(frozen=True)
class LabellingCounts:
    labelled: int
    skipped: int
    none_of_these: int  # This many of the labelled rows have none of the classes.
    few_examples: dict[str, int]  # These classes have fewer than FEW_EXAMPLES rows. The smallest comes first.
    people: dict[str, int]  # Each person who gave a name has labelled this many rows.


def checked_separator(separator: str | None) -> str | None:
    """Remove the spaces around a separator, as they are removed from a cell that holds nothing else."""
    if separator and not separator.strip():
        raise InputError(f"To label rows, {option('label_separator')} must be a sign that shows, such as |.")
    return separator.strip() if separator else None


def names_in(cell: str, separator: str | None) -> list[str]:
    parts = cell.split(separator) if separator else [cell]
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def cell_of(names: Iterable[str], separator: str | None) -> str:
    names = list(dict.fromkeys(names))
    if not separator:
        if len(names) != 1:
            raise InputError(f"A row takes one label. For several or none, start with {option('label_separator')}.")
        return names[0]
    if clash := [name for name in names if separator in name]:
        raise InputError(f"The name {clash[0]!r} holds {separator!r}, which stands between a row's labels.")
    return separator.join(names) or separator


class AnswerLog:
    """The rows that are labelled or skipped, oldest first. A row keeps its place when it is corrected."""

    def __init__(self, separator: str | None) -> None:
        self.separator = separator
        self.rows: dict[int, Answer] = {}
        self._classes, self._people, self._skipped, self._none = Counter[str](), Counter[str](), 0, 0

    def put(self, row: int, answer: Answer) -> None:
        if row in self.rows:
            self._count(self.rows[row], -1)
        if answer.outcome:
            self.rows[row] = answer
            self._count(answer, 1)
        else:
            self.rows.pop(row, None)

    def _count(self, answer: Answer, step: int) -> None:
        for name in names_in(answer.label, self.separator):
            self._classes[name] += step
        self._none += step * (answer.label == self.separator)
        self._skipped += step * (not answer.label and answer.asked == SKIPPED)
        if answer.label and answer.by:
            self._people[answer.by] += step

    def classes(self) -> dict[str, int]:
        """Count the rows of each class."""
        return dict(+self._classes)

    def counts(self, named: Iterable[Any] = ()) -> LabellingCounts:
        """Sum up the work. The classes that were `named` in advance may have no rows yet."""
        sizes = dict.fromkeys(map(str, named), 0) | self.classes()
        return LabellingCounts(
            labelled=len(self.rows) - self._skipped,
            skipped=self._skipped,
            none_of_these=self._none,
            few_examples={
                name: sizes[name] for name in sorted(sizes, key=sizes.__getitem__) if sizes[name] < FEW_EXAMPLES
            },
            people=dict((+self._people).most_common()),
        )
