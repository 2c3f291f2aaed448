"""The sheet keeps every acknowledged answer, and the user's own cells, whatever happens around it."""

import csv
import errno
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import lextally as lt
from lextally.io.reading import Reading, read_table
from lextally.io.tables.table import Table
from lextally.io.writing import write_table
from lextally.label.choosing.labeller import ActiveLearner
from lextally.label.session import Session
from lextally.label.sheet import sheet_file
from lextally.label.sheet.merging import Answer
from lextally.label.sheet.sheet import Sheet
from lextally.runtime.errors import InputError
from lextally.samples import FOLDER

TEXTS = ["my card is late", "NA", "two\nlines, “quoted”", "", "=1+1", "my card is late", "你好"]
DATA = Table(pl.DataFrame({"id": [f"00{n}" for n in range(len(TEXTS))], "text": TEXTS}), "data.csv")
RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.csv"


def opened(path, data=DATA, **columns):
    return closing(Sheet(data, path, **columns))


def started(path, answers):
    with opened(path) as sheet:
        sheet.record(answers)
        sheet.save()


def save_as_a_person(frame, path):
    """lextally's own writer refuses to replace a sheet."""
    write_table(frame, copy := path.with_name(f"copy-{path.name}"))
    copy.replace(path)


def edit(path, change):
    save_as_a_person(change(read_table(path).frame), path)


def labelling(text, label):
    return lambda frame: frame.with_columns(label=pl.when(text=text).then(pl.lit(label)).otherwise("label"))


def by_id(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return {row["id"]: row["label"] for row in csv.DictReader(file) if row["label"]}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.jsonl", "a.parquet", "a.csv.gz"])
def test_every_format_has_the_users_columns_and_resumes(tmp_path, name):
    answers = {1: Answer("001", "random"), 2: Answer("+a", "chosen"), 4: Answer("=b", "chosen")}
    answers |= {5: Answer("", "skipped"), 6: Answer("-1", "chosen")}
    started(tmp_path / name, answers)
    saved = read_table(tmp_path / name).frame
    assert saved.columns == ["id", "text", "label", "asked", "lextally_id"]
    assert saved["id"].equals(DATA.frame["id"])
    with opened(tmp_path / name) as sheet:
        assert [sheet[row] for row in range(len(TEXTS))] == [answers.get(row, Answer()) for row in range(len(TEXTS))]


def test_a_partly_labelled_file_is_a_start(path):
    data = Table(DATA.frame.with_columns(Topic=pl.Series([" cards ", *[""] * 6]), asked=pl.lit("by phone")))
    with opened(path, data, label="topic") as sheet:
        assert sheet.counts() == {"cards": 1}
        sheet.save()
    assert read_table(path).frame.row(0)[:5] == ("000", TEXTS[0], " cards ", "by phone", "")


def test_a_sheet_that_was_sorted_and_annotated_resumes_and_stays_so(path):
    started(path, {1: Answer("a", "random")})
    edit(path, lambda frame: labelling("你好", "b")(frame.sort("id", descending=True)).with_columns(note=pl.lit("ok")))
    with opened(path) as sheet:
        assert (sheet[1], sheet[6], sheet.place(6)) == (Answer("a", "random"), Answer("b"), "row 2")
        sheet.record({2: Answer("c", "chosen")})
        sheet.save()
    assert list(by_id(path).items()) == [("006", "b"), ("002", "c"), ("001", "a")]
    assert set(read_table(path).column("note")) == {"ok"}


def test_rows_that_the_data_has_gained_join_the_sheet(path):
    started(path, {1: Answer("a", "random")})
    grown = Table(pl.concat([pl.DataFrame({"id": ["new"], "text": ["a new text"]}), DATA.frame]))
    with opened(path, grown) as sheet:
        assert sheet[2] == Answer("a", "random")
        sheet.record({0: Answer("b", "chosen")})
        sheet.save()
    assert by_id(path) == {"001": "a", "new": "b"}


def table(*rows):
    return Table(pl.DataFrame([row.split(",") for row in rows], ["id", "via", "text"], orient="row"), "data.csv")


@pytest.mark.parametrize("keeps_ids", [True, False])
def test_rows_of_one_text_are_told_apart(path, keeps_ids):
    rows = ["1,web,where is it", "2,web,cancel my order", "4,app,cancel my order"]
    with opened(path, table(*rows)) as sheet:
        sheet.record({1: Answer("a")})
        sheet.save()
    edit(path, lambda frame: frame.reverse() if keeps_ids else frame.reverse().drop("lextally_id"))
    with opened(path, table("3,phone,cancel my order", *rows)) as sheet:
        sheet.record({0: Answer("new"), 3: Answer("b")})
        sheet.save()
    assert list(by_id(path).items()) == [("4", "b"), ("2", "a"), ("3", "new")]
    assert len(read_table(path)) == 4


@pytest.mark.parametrize("where", ["sheet", "sheet without ids", "data"])
def test_a_corrected_typo_or_a_lost_zero_leaves_the_same_row(path, where):
    data = table("01,web,cancel my ordre", "02,web,00123", "03,app,hello")
    with opened(path, data) as sheet:
        sheet.record({0: Answer("a"), 1: Answer("b")})
        sheet.save()
    corrected = table("1,web,cancel my order", "2,web,123", "3,app,hello")
    if where != "data":
        edit(path, lambda frame: frame.with_columns(corrected.frame).drop(["lextally_id"] * (where != "sheet")))
    with opened(path, corrected if where == "data" else data) as sheet:
        assert sheet.columns()[0] == ["a", "b", ""]
        sheet.save()
    assert read_table(path).column("text").equals((data if where == "data" else corrected).column("text"))


def test_a_sort_that_leaves_the_ids_behind_moves_no_label(path):
    started(path, {1: Answer("a", "random"), 2: Answer("b", "chosen")})
    edit(path, lambda frame: frame.with_columns(pl.exclude("lextally_id").reverse()))
    started(path, {6: Answer("c", "chosen")})
    assert by_id(path) == {"001": "a", "002": "b", "006": "c"}


def test_a_row_that_only_the_sheet_has_is_kept_and_labelled(path):
    started(path, {1: Answer("a", "random"), 4: Answer("b")})
    with opened(path, DATA.take([0, 2, 3, 5, 6])) as sheet:
        assert (sheet.texts.to_list()[5:], sheet.counts()) == (["NA", "=1+1"], {"a": 1, "b": 1})
        sheet.record({5: Answer("c")})
        sheet.save()
    assert by_id(path) == {"001": "c", "004": "b"}


def test_the_text_on_show_is_the_one_that_training_reads(path, caplog):
    started(path, {})
    edit(path, lambda frame: frame.with_columns(pl.col("text").replace("你好", "goodbye")))
    with opened(path) as sheet:
        assert sheet.texts.to_list() == [*TEXTS[:-1], "goodbye"]
    assert "1 text differs" in caplog.text


def test_a_labelled_row_that_an_older_copy_lacks_is_not_lost_in_silence(path, caplog):
    started(path, {})
    older = path.read_bytes()
    path.write_bytes(older + b"9,typed by hand,greeting,,\n")
    started(path, {})
    path.write_bytes(older)
    sheet_file.read_with_unsaved(path, Reading())
    assert "1 labelled row is no longer in" in caplog.text
    caplog.clear()
    started(path, {})
    assert "1 labelled row is no longer in" in caplog.text


def test_a_column_that_the_data_gains_is_not_added_for_new_rows_alone(path):
    started(path, {})
    grown = pl.concat([DATA.frame, pl.DataFrame({"id": ["new"], "text": ["a new text"]})])
    with opened(path, Table(grown.with_columns(language=pl.lit("en")))) as sheet:
        sheet.save()
    assert read_table(path).frame.shape == (len(TEXTS) + 1, 5)


def test_a_note_above_the_headings_is_not_erased(path):
    started(path, {})
    path.write_text(before := "Use lower case,,,,\n,,,,\n" + path.read_text(encoding="utf-8-sig"))
    with pytest.raises(InputError, match="would erase what stands above"):
        Sheet(DATA, path)
    assert path.read_text() == before


def test_labels_that_the_data_gains_are_taken_once_and_replace_no_answer(path):
    started(path, {1: Answer("mine", "random")})
    data = Table(DATA.frame.with_columns(label=pl.Series(["gained", "other", "cleared", "", "", "", ""])))
    with opened(path, data) as sheet:
        assert [sheet[0], sheet[1]] == [Answer("gained"), Answer("mine", "random", "also labelled 'other'")]
        sheet.record({2: Answer()})
        sheet.save()
    with opened(path, data) as sheet:
        assert sheet.counts() == {"gained": 1, "mine": 1}


def test_a_conflict_is_shown_until_it_is_settled(path):
    started(path, {})
    stale = read_table(path).frame
    with opened(path) as sheet:
        sheet.record({1: Answer("page", "random"), 6: Answer("page", "chosen")})
        sheet.save()
        save_as_a_person(labelling("你好", "typed")(labelling("NA", "typed")(stale)), path)
        sheet.save()
        assert "row 3 has 'page', but was also labelled 'typed'" in Session(sheet, None, {}).problem
        edit(path, labelling("NA", "typed"))
        sheet.save()
        assert (sheet[1], sheet.conflicts()) == (Answer("typed", "random"), [6])
        edit(path, lambda frame: frame.drop("lextally_conflict"))
        sheet.save()
        assert (sheet[6], Session(sheet, None, {}).problem) == (Answer("page", "chosen"), None)


def test_a_save_by_the_person_during_ours_is_not_overwritten(path, monkeypatch):
    def write_slowly(*arguments, **options):
        monkeypatch.undo()
        edit(path, labelling("NA", "typed"))
        write_table(*arguments, **options)

    started(path, {})
    monkeypatch.setattr(sheet_file, "write_table", write_slowly)
    started(path, {0: Answer("page", "random")})
    assert by_id(path) == {"000": "page", "001": "typed"}


def test_the_sheet_outlasts_its_journal_and_deleting_the_sheet_starts_again(path):
    started(path, {1: Answer("a", "random")})
    shutil.rmtree(f"{path}.lextally")
    started(path, {2: Answer("b", "chosen")})
    assert by_id(path) == {"001": "a", "002": "b"}
    path.write_bytes(b"")  # A spreadsheet crashed while it saved.
    started(path, {})
    assert by_id(path) == {"001": "a", "002": "b"}
    path.unlink()
    started(path, {})
    assert by_id(path) == {}


def test_a_sheet_that_cannot_be_read_is_not_taken_for_empty(path):
    started(path, {1: Answer("café", "random")})
    path.write_bytes(before := path.read_text().encode("cp1252", "replace"))
    with pytest.raises(InputError, match="left as it is"):
        Sheet(DATA, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop("lextally_id").with_columns(text="another " + pl.col("id")), "their rows differ"),
        (lambda frame: frame.drop("asked"), "not a label sheet of data.csv: it has no column 'asked'"),
        (lambda frame: frame.with_columns(asked=pl.lit("billing")), "Put labels in the column 'label'"),
    ],
)
def test_another_files_sheet_is_refused_and_left_alone(path, change, message):
    started(path, {1: Answer("a", "random")})
    edit(path, change)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        Sheet(DATA, path)
    assert path.read_bytes() == before


def test_an_empty_pool_is_refused(path):
    with pytest.raises(InputError, match="no text to label"):
        Sheet(Table(pl.DataFrame({"text": ["", " "]})), path)
    assert not list(path.parent.iterdir())


def test_a_second_process_is_kept_off(path):
    started(path, {})
    with opened(path), pytest.raises(InputError, match="Another `lextally label`"):
        Sheet(DATA, path)


def test_a_spreadsheet_saved_meanwhile_adds_its_labels_and_erases_none(path):
    with opened(path) as sheet:
        sheet.record({2: Answer("old name", "chosen")})
        sheet.save()
        stale = read_table(path).frame
        sheet.record({0: Answer("saved", "random"), 2: Answer("new name", "chosen")})
        sheet.save()
        sheet.record({1: Answer("unsaved", "chosen")})
        save_as_a_person(labelling("你好", "theirs")(stale), path)
        assert sheet.save()
    assert by_id(path) == {"000": "saved", "001": "unsaved", "002": "new name", "006": "theirs"}


def test_answers_wait_in_the_journal_while_the_sheet_cannot_be_written(path, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    started(path, {0: Answer("a", "random")})
    with monkeypatch.context() as patch, opened(path) as sheet:
        patch.setattr(sheet_file, "write_table", full)
        sheet.record({1: Answer("b", "chosen")})
        with pytest.raises(OSError, match="No space"):
            sheet.save()
    assert by_id(path) == {"000": "a"}
    started(path, {})
    assert by_id(path) == {"000": "a", "001": "b"}


def test_an_answer_given_during_a_save_is_not_dropped_with_it(path, monkeypatch):
    def write_slowly(*arguments, **options):
        sheet.record({0: Answer("later", "random")})
        write_table(*arguments, **options)

    with monkeypatch.context() as patch, opened(path) as sheet:
        patch.setattr(sheet_file, "write_table", write_slowly)
        sheet.record({0: Answer("first", "random")})
        sheet.save()
    started(path, {})
    assert by_id(path) == {"000": "later"}


_UNTIL_THE_DISK_IS_FULL = """
import os, resource, signal, sys
from pathlib import Path
import lextally as lt
from lextally.io.reading import read_table
from lextally.label.sheet.merging import Answer
from lextally.label.sheet.sheet import Sheet

sheet = Sheet(read_table(sys.argv[1]), Path(sys.argv[2]))
sheet.save()
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
for row in range(1000):
    try:
        sheet.record({row: Answer(f"class {row}", "chosen")})
    except OSError:
        assert sheet[row] == Answer()
        print(row, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
"""


def test_exactly_the_acknowledged_answers_outlast_a_full_disk_and_a_kill(tmp_path, path):
    data = pl.DataFrame({"id": range(1000), "text": [f"text number {row}" for row in range(1000)]})
    data.write_csv(source := tmp_path / "data.csv")
    run = subprocess.run([sys.executable, "-c", _UNTIL_THE_DISK_IS_FULL, source, path], capture_output=True, text=True)
    assert run.returncode == -9, run.stderr
    assert int(run.stdout) > 5
    with opened(path, read_table(source)) as sheet:
        sheet.save()
    assert by_id(path) == {str(row): f"class {row}" for row in range(int(run.stdout))}


@pytest.mark.parametrize("release", ["sheet-1", "sheet-2"])
def test_a_released_sheet_opens_whole_with_its_unsaved_answers(tmp_path, path, release):
    shutil.copytree(RELEASED / release, tmp_path, dirs_exist_ok=True)
    labels = ["delivery", "001", "", "", "", "facturación", "delivery"]
    asked = ["random", "chosen", "skipped", "", "chosen", "random", ""]
    for saves in (False, True, True):  # The first run is killed before it saves.
        assert sheet_file.read_with_unsaved(path, Reading()).column("label").to_list() == labels
        with opened(path, read_table(tmp_path / "data.csv")) as sheet:
            assert sheet.columns() == (labels, asked)
            assert sheet.renamed == {"billing": "facturación"}
            assert (sheet.separator, sheet.log.counts().people) == (None, {})
            assert sheet.conflicts() == ([] if release == "sheet-1" else [1])
            if saves:
                sheet.save()
    assert read_table(path).column("label").to_list() == labels


def test_a_copy_from_before_the_migration_adds_its_labels_and_erases_none(tmp_path, path):
    shutil.copytree(RELEASED / "sheet-1", tmp_path, dirs_exist_ok=True)
    stale = read_table(path).frame
    with opened(path, read_table(tmp_path / "data.csv")) as sheet:
        sheet.record({0: Answer("corrected", "random")})
        sheet.save()
        save_as_a_person(labelling("Reset my password", "account")(stale), path)
        sheet.save()
        assert sheet.conflicts() == []
    assert by_id(path) == {"001": "corrected", "002": "001", "005": "account", "006": "facturación", "007": "delivery"}


TICKETS = read_table(FOLDER / "tickets.csv").frame.unique("text", maintain_order=True).head(120)
POOL = Table(TICKETS.select("text"), "pool.csv")
ANSWERS = {row: Answer(TICKETS["label"][row], "chosen" if row % 2 else "random") for row in range(60)}

_KILLED_BEFORE_SAVING = """
import os, signal, sys
from pathlib import Path
from lextally.io.reading import read_table
from lextally.label.sheet.merging import Answer
from lextally.label.sheet.sheet import Sheet

sheet = Sheet(read_table(sys.argv[1]), Path(sys.argv[1]))
sheet.record({100: Answer("late", "chosen"), 101: Answer("late", "chosen"), 102: Answer("late", "chosen"), 0: Answer()})
os.kill(os.getpid(), signal.SIGKILL)
"""


def started_on_tickets(path, answers=ANSWERS):
    with opened(path, POOL) as sheet:
        sheet.record(answers)
        sheet.save()


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
def test_training_reads_the_answers_that_a_kill_left_in_the_journal(tmp_path, name):
    started_on_tickets(path := tmp_path / name)
    assert subprocess.run([sys.executable, "-c", _KILLED_BEFORE_SAVING, path]).returncode == -9
    before = path.read_bytes()
    model = lt.Classifier().fit(path)
    assert "late" in model.classes_
    assert model.model_.info()["rows"] == 60 + 3 - 1
    assert path.read_bytes() == before
    with opened(path, POOL) as sheet:
        assert sheet.counts()["late"] == 3


def test_training_learns_no_apostrophe_from_a_csv_sheet(path):
    texts = Table(TICKETS.select(text="=" + pl.col("text")), "pool.csv")
    with opened(path, texts) as sheet:
        sheet.record({row: Answer(f"={label}", asked) for row, (label, asked, *_) in ANSWERS.items()})
        sheet.save()
    assert "'=" in path.read_text()
    model = lt.Classifier().fit(path)
    assert set(model.classes_) == {f"={answer.label}" for answer in ANSWERS.values()}
    exact = read_table(path).frame.with_columns(pl.col("text", "label").str.strip_prefix("'"))
    assert (model.predict_proba(texts.frame) == lt.Classifier().fit(exact).predict_proba(texts.frame)).all()


def test_a_typo_in_the_record_does_not_put_chosen_rows_in_the_score(path):
    started_on_tickets(path)
    expected = lt.Classifier().fit(path).held_out_.rows
    edit(
        path,
        lambda frame: frame.with_columns(frame["asked"].clone().scatter([0, 70, 71], ["Random", "Skipped", "skip"])),
    )
    assert lt.Classifier().fit(path).held_out_.rows == expected <= 30


def test_marking_that_could_not_be_saved_erases_nothing_typed_meanwhile(path):
    with opened(path, POOL) as sheet:
        (row,) = Session(sheet, ActiveLearner(sheet.texts), {}).mark_next(1)
        sheet.save()
    with opened(path, POOL) as sheet:  # A spreadsheet holds the file, so this run cannot save.
        Session(sheet, ActiveLearner(sheet.texts), {}).mark_next(1)
    edit(path, labelling(TICKETS["text"][row], "typed"))
    with opened(path, POOL) as sheet:
        assert sheet[row].label == "typed"


def test_tuning_gives_no_score_from_chosen_rows(path):
    started_on_tickets(path)
    for data in (path, read_table(path).frame):
        with pytest.raises(InputError, match="chosen for being hard"):
            lt.tune(data)
