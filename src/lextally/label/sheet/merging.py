"""The three-way merge of one row: what to keep when a copy of the sheet comes back.

A copy says which revision of the row it was written from. Cells that still hold that revision are merely old, and
change nothing. A cell that differs was edited, and is taken up if the row has not moved on since. If it has, there are
two labels for one row. One stays in the cell, and the other is noted beside it for the person to settle.

A spreadsheet that stays open saves the same revision again and again, so an edit is a change from what that copy last
showed. Two copies of one revision look just the same, which is why a second edit is always noted.
"""

from typing import NamedTuple

from lextally.classify.data.asked import SKIPPED


class Answer(NamedTuple):
    """A row's cells in the sheet, which are all empty until the row is asked about."""

    label: str = ""
    asked: str = ""
    conflict: str = ""  # This says what else the row was labelled, until a person settles it.
    by: str = ""  # This names the person who answered, if they gave a name.

    @property
    def outcome(self) -> str | bool:
        """The label. A row without one has True if it was skipped, and False if it is still open."""
        return self.label or self.asked == SKIPPED


def merge(ours: Answer, theirs: Answer, *, written: Answer, seen: Answer) -> Answer:
    """Merge `theirs`, a copy that began as `written` and last showed `seen`."""
    label, asked = ours.label, ours.asked
    conflict = theirs.conflict if ours.conflict == seen.conflict else ours.conflict
    if theirs.label not in (seen.label, ours.label):
        if ours.label == written.label:  # A new label settles a conflict that was on show.
            label, conflict = theirs.label, "" if conflict == written.conflict else conflict
        else:
            # The label that the copy began with may be merely old, so it never replaces a later change.
            is_new = theirs.label not in ("", written.label)
            label, other = (theirs.label, label) if is_new and label in ("", seen.label) else (label, theirs.label)
            conflict = _noting(conflict, f"also labelled {other!r}" if other else "also cleared")
    if theirs.asked not in (seen.asked, ours.asked):
        if theirs.asked != written.asked:
            asked = theirs.asked
        elif SKIPPED in (theirs.asked, ours.asked):
            conflict = _noting(conflict, "also skipped" if theirs.asked == SKIPPED else "also not skipped")
    merged = Answer(label, asked, conflict, ours.by)
    if merged.outcome != ours.outcome:  # The name that the copy began with is not that of whoever edited it.
        return merged._replace(by="" if theirs.by == written.by else theirs.by)
    if ours.by == seen.by and theirs.by != written.by and theirs.outcome == ours.outcome:
        return merged._replace(by=theirs.by)
    return merged


def _noting(conflict: str, note: str) -> str:
    return conflict if note in conflict else f"{conflict} and {note}" if conflict else note
