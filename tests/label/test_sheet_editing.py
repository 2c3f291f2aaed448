"""People answer, correct and edit the sheet, in any order. A plain dict says what each row must then hold."""

import csv
import random
from collections import Counter
from contextlib import closing

import polars as pl
import pytest

from lextally.io.tables.table import Table
from lextally.label.review import find_rows
from lextally.label.session import Session, StaleChange
from lextally.label.sheet.sheet import Sheet

TEXTS = ["cancel my order", "cancel my order", "=1+1", "007"]
LABELS = ["a", "b", "c"]
PLACES = range(4)
CELLS = ["a", "b", "c", "a|b", "c|a", "|"]  # With one label to a row, the last three stand for a single label.
NAMES = ["", "ann", "=bo"]
EDITS = [("label", label) for label in (*CELLS, "")] + [("asked", "skipped"), ("asked", "")]
FLAGS = [False, True]
STEPS = {  # These are the things that a person may do, with the choices for each argument.
    "answer_or_skip": [PLACES, [*CELLS, None], NAMES],
    "correct": [PLACES, PLACES, CELLS, NAMES],
    "sign_a_fresh_copy": [PLACES, NAMES],
    "rename": [LABELS, LABELS],
    "undo": [],
    "open_a_copy": [],
    "edit_the_copy": [PLACES, EDITS, FLAGS, FLAGS],
    "save_the_copy": [FLAGS],
    "edit_a_fresh_copy": [PLACES, EDITS],
    "grow_the_data": [PLACES, TEXTS],
    "kill": [],
}


class Copy:
    """The sheet as it is open in a spreadsheet, which does not notice that the file has changed."""

    def __init__(self, path):
        with path.open(newline="") as file:
            self.rows = list(csv.DictReader(file))
        self.opened = {(row["n"], name): value(name, row[name]) for row in self.rows for name in ("label", "asked")}
        self.saved, self.edited_before = self.opened, set()

    def save(self, path):
        """Give the cells that were changed since the last save."""
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(self.rows[0]))
            writer.writeheader()
            writer.writerows(self.rows)
        before, self.saved = self.saved, Copy(path).opened
        return {cell: typed for cell, typed in self.saved.items() if typed != before[cell]}


def value(name, cell):
    return cell if name == "label" else cell == "skipped"


class Labelling:
    def __init__(self, path, separator=None):
        self.path, self.separator = path, separator
        self.by = {}  # This holds the name that each row must have, by its `n`.
        self.data = [{"n": "n0", "text": "cancel my order"}, {"n": "n1", "text": "cancel my order"}]
        self.expected = {(row["n"], name): value(name, "") for row in self.data for name in ("label", "asked")}
        self.typed = []  # Each cell that was edited in any copy, in order.
        self.start()
        self.open_a_copy()

    def close(self):
        self.sheet.close()

    def start(self):
        self.sheet = Sheet(Table(pl.DataFrame(self.data)), self.path, text=["text"], separator=self.separator)
        self.session, self.undoable = Session(self.sheet, None, {}), []

    def held(self):
        answers = {row["n"]: self.sheet[at] for at, row in enumerate(self.data)}
        return {(n, name): value(name, getattr(answers[n], name)) for n, name in self.expected}

    def cell(self, label):
        return label if self.separator or not label else label.split("|")[0] or "a"

    def labels(self, n):
        return [name for name in self.expected[n, "label"].split("|") if name]

    def outcome(self, n):
        return self.expected[n, "label"] or self.expected[n, "asked"]

    def change(self, call, cells, by=None):
        names = {n: self.by.get(n, "") for n, _ in cells}
        self.undoable.append((call(), {cell: self.expected[cell] for cell in cells}, cells, names))
        self.expected |= cells
        self.by |= names if by is None else dict.fromkeys(names, by)

    def answer_or_skip(self, place, label, by=""):
        row, label = place % len(self.data), self.cell(label)
        n = self.data[row]["n"]
        if self.outcome(n):
            return
        answer, skip = self.session.answer, self.session.skip
        self.change(
            lambda: answer(row, label, "chosen", new=True, by=by) if label else skip(row, by),
            {(n, "label"): label or "", (n, "asked"): not label},
            by,
        )

    def correct(self, one, other, label, by):
        rows = {row: self.data[row]["n"] for row in (one % len(self.data), other % len(self.data))}
        label = self.cell(label)
        changes = {row: (self.labels(n), label) for row, n in rows.items()}
        if all(map(self.outcome, rows.values())):
            cells = {(n, name): new for n in rows.values() for name, new in (("label", label), ("asked", False))}
            self.change(lambda: self.session.correct(changes, new=True, by=by), cells, by)
        else:  # Nothing changes if any of the rows is not as the list showed it.
            with pytest.raises(StaleChange):
                self.session.correct(changes, new=True, by=by)

    def rename(self, old, new):
        rows = {row["n"]: self.labels(row["n"]) for row in self.data if old in self.labels(row["n"])}
        renamed = {n: dict.fromkeys(new if name == old else name for name in names) for n, names in rows.items()}
        if cells := {(n, "label"): "|".join(names) for n, names in renamed.items()}:
            skips = {(n, "asked"): self.expected[n, "asked"] for n, _ in cells}
            self.change(lambda: self.session.rename(old, new), cells | skips)

    def edited(self, cells):
        """Whoever changes an answer in a spreadsheet has given no name."""
        before = {n: self.outcome(n) for n, _ in cells}
        self.expected |= cells
        self.by |= {n: "" for n in before if self.outcome(n) != before[n]}

    def sign_a_fresh_copy(self, place, by):
        self.sheet.save()
        fresh = Copy(self.path)
        for row in fresh.rows:
            row.setdefault("lextally_by", "")
        row = fresh.rows[place % len(fresh.rows)]
        row["lextally_by"] = self.by[row["n"]] = by
        fresh.save(self.path)
        self.sheet.save()

    def undo(self):
        if not self.undoable:
            return
        change, before, after, names = self.undoable.pop()
        try:
            self.session.undo(change)
        except StaleChange:
            assert self.typed, "Only an edit of the sheet can stand in the way."
        else:
            assert all(self.expected[cell] == after[cell] for cell in after)
            self.expected |= before
            self.by |= names

    def open_a_copy(self):
        self.sheet.save()
        self.copy, self.typed_when_opened = Copy(self.path), len(self.typed)
        assert self.copy.opened == self.expected
        assert len(self.copy.rows) == len(self.data)

    def typing(self, edit):
        name, typed = edit
        return name, self.cell(typed) if name == "label" else typed

    def edit_the_copy(self, place, edit, sort, typo):
        row = self.copy.rows[place % len(self.copy.rows)]
        row.update([self.typing(edit)], text=row["text"] + "!" * typo)
        if sort:
            self.copy.rows.reverse()

    def save_the_copy(self, while_stopped):
        edits = self.copy.save(self.path)
        self.kill() if while_stopped else self.sheet.save()
        held, notes = self.held(), {row["n"]: self.sheet[at].conflict for at, row in enumerate(self.data)}
        for (n, name), typed in edits.items():
            cell, ours = (n, name), self.expected[n, name]
            if ours == self.copy.opened[cell] and cell not in self.typed[self.typed_when_opened :]:
                assert held[cell] == typed
            elif name == "label":  # Both sides changed it. One value stays, and the other is on show.
                assert held[cell] in (ours, typed)
                for lost in {ours, typed} - {held[cell]}:
                    assert (repr(lost) if lost else "cleared") in notes[n] or ours == self.copy.opened[cell] == lost
            else:
                assert held[cell] == typed or "skipped" in notes[n]
        self.edited({cell: held[cell] for cell in edits})
        self.typed += edits

    def edit_a_fresh_copy(self, place, edit):
        self.sheet.save()
        fresh = Copy(self.path)
        fresh.rows[place % len(fresh.rows)].update([self.typing(edit)])
        edits = fresh.save(self.path)
        self.sheet.save()
        self.edited(edits)
        self.typed += edits

    def grow_the_data(self, place, text):
        self.data.insert(place, {"n": (n := f"n{len(self.data)}"), "text": text})
        self.expected |= {(n, "label"): "", (n, "asked"): False}
        self.kill()

    def kill(self):
        self.sheet.close()
        self.start()

    def do(self, step, *arguments):
        print(step, arguments)  # After a failure, pytest shows the steps that led to it.
        getattr(self, step)(*arguments)
        assert len(self.sheet.texts) == len(self.data)
        assert self.held() == self.expected
        rows = [row["n"] for row in self.data]
        assert [self.sheet[at].by for at in range(len(rows))] == [self.by.get(n, "") for n in rows]

        labelled, counts = [n for n in rows if self.expected[n, "label"]], self.sheet.log.counts()
        assert self.sheet.counts() == Counter(name for n in rows for name in self.labels(n))
        assert counts.people == Counter(self.by[n] for n in labelled if self.by.get(n))
        assert (counts.labelled, counts.none_of_these) == (len(labelled), sum(not self.labels(n) for n in labelled))
        assert counts.skipped == sum(self.outcome(n) is True for n in rows)
        listed = find_rows(self.sheet.texts, self.sheet.log.rows, self.separator, label="a", suspects={})
        assert sorted(listed) == [at for at, n in enumerate(rows) if "a" in self.labels(n)]


@pytest.mark.parametrize("separator", [None, "|"])
@pytest.mark.parametrize("seed", range(6))
def test_every_row_holds_what_it_should_after_any_steps(tmp_path, seed, separator):
    choose = random.Random(seed).choice
    with closing(Labelling(tmp_path / "labels.csv", separator)) as labelling:
        for _ in range(35):
            step = choose([*STEPS, "answer_or_skip", "correct"])
            labelling.do(step, *map(choose, STEPS[step]))


def test_an_old_copy_does_not_bring_back_a_cleared_label(tmp_path):
    with closing(Labelling(tmp_path / "labels.csv")) as labelling:
        labelling.do("answer_or_skip", 0, "a")
        labelling.do("open_a_copy")
        labelling.do("edit_a_fresh_copy", 0, ("label", ""))
        labelling.do("save_the_copy", False)
        assert "row 2 has no label, but was also labelled 'a'" in labelling.sheet.describe_conflicts()
