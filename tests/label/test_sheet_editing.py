"""A person answers on the page and edits the sheet, in any order. A plain dict says what each row must then hold."""

import csv
import random
from contextlib import closing

import polars as pl
import pytest

from lextally.io.tables.table import Table
from lextally.label.session import Session, StaleChange
from lextally.label.sheet.sheet import Sheet

TEXTS = ["cancel my order", "cancel my order", "=1+1", "007"]
LABELS = ["a", "b", "c"]
PLACES = range(4)
EDITS = [("label", label) for label in ("a", "b", "c", "")] + [("asked", "skipped"), ("asked", "")]
FLAGS = [False, True]
STEPS = {  # These are the things that a person may do, with the choices for each argument.
    "answer_or_skip": [PLACES, [*LABELS, None]],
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
    def __init__(self, path):
        self.path = path
        self.data = [{"n": "n0", "text": "cancel my order"}, {"n": "n1", "text": "cancel my order"}]
        self.expected = {(row["n"], name): value(name, "") for row in self.data for name in ("label", "asked")}
        self.typed = []  # Each cell that was edited in any copy, in order.
        self.start()
        self.open_a_copy()

    def close(self):
        self.sheet.close()

    def start(self):
        self.sheet = Sheet(Table(pl.DataFrame(self.data)), self.path, text=["text"])
        self.session, self.undoable = Session(self.sheet, None, {}), []

    def held(self):
        answers = {row["n"]: self.sheet[at] for at, row in enumerate(self.data)}
        return {(n, name): value(name, getattr(answers[n], name)) for n, name in self.expected}

    def change(self, call, cells):
        self.undoable.append((call(), {cell: self.expected[cell] for cell in cells}, cells))
        self.expected |= cells

    def answer_or_skip(self, place, label):
        row = place % len(self.data)
        n = self.data[row]["n"]
        if not self.expected[n, "label"] and not self.expected[n, "asked"]:
            self.change(
                lambda: self.session.answer(row, label, "chosen", new=True) if label else self.session.skip(row),
                {(n, "label"): label or "", (n, "asked"): not label},
            )

    def rename(self, old, new):
        if cells := {cell: new for cell, label in self.expected.items() if label == old}:
            skips = {(n, "asked"): self.expected[n, "asked"] for n, _ in cells}
            self.change(lambda: self.session.rename(old, new), cells | skips)

    def undo(self):
        if not self.undoable:
            return
        change, before, after = self.undoable.pop()
        try:
            self.session.undo(change)
        except StaleChange:
            assert self.typed, "Only an edit of the sheet can stand in the way."
        else:
            assert all(self.expected[cell] == after[cell] for cell in after)
            self.expected |= before

    def open_a_copy(self):
        self.sheet.save()
        self.copy, self.typed_when_opened = Copy(self.path), len(self.typed)
        assert self.copy.opened == self.expected
        assert len(self.copy.rows) == len(self.data)

    def edit_the_copy(self, place, edit, sort, typo):
        row = self.copy.rows[place % len(self.copy.rows)]
        row.update([edit], text=row["text"] + "!" * typo)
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
            self.expected[cell] = held[cell]
        self.typed += edits

    def edit_a_fresh_copy(self, place, edit):
        self.sheet.save()
        fresh = Copy(self.path)
        fresh.rows[place % len(fresh.rows)].update([edit])
        edits = fresh.save(self.path)
        self.sheet.save()
        self.expected |= edits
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


@pytest.mark.parametrize("seed", range(8))
def test_every_row_holds_what_it_should_after_any_steps(tmp_path, seed):
    choose = random.Random(seed).choice
    with closing(Labelling(tmp_path / "labels.csv")) as labelling:
        for _ in range(25):
            step = choose(list(STEPS))
            labelling.do(step, *map(choose, STEPS[step]))


def test_an_old_copy_does_not_bring_back_a_cleared_label(tmp_path):
    with closing(Labelling(tmp_path / "labels.csv")) as labelling:
        labelling.do("answer_or_skip", 0, "a")
        labelling.do("open_a_copy")
        labelling.do("edit_a_fresh_copy", 0, ("label", ""))
        labelling.do("save_the_copy", False)
        assert "row 2 has no label, but was also labelled 'a'" in labelling.sheet.describe_conflicts()
