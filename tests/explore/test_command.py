import csv
import gzip
import io
import json
import sys

import openpyxl
import pandas as pd
import polars as pl
import pytest

import lextally as lt
from lextally.cli.explore import demo
from lextally.explore.describing.context import find_contexts
from lextally.samples import FOLDER

TICKETS = FOLDER / "tickets.csv"


def read(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def test_the_summary_fits_one_screen(cli):
    out = cli("explore", TICKETS).out
    assert len(out.splitlines()) <= 24
    assert max(map(len, out.splitlines())) <= 110
    assert "294 rows" in out
    assert "3 rows have no text" in out


def test_json_is_the_profile(cli, tickets):
    found = cli("explore", TICKETS, "--test", FOLDER / "new_tickets.csv", "--json", "--threads", 1).json
    assert found == json.loads(json.dumps(tickets.to_dict()))
    assert {"rows", "empty_texts", "label_counts", "leaky_columns", "near_duplicates"} <= found.keys()
    suspect = found["suspect_labels"][0]
    assert read(TICKETS)[1 + suspect["row"]][2] == suspect["label"] != suspect["suggested"]


@pytest.mark.parametrize("load", [pd.read_csv, pl.read_csv, lambda path: pl.read_csv(path).to_arrow()])
def test_any_table_gives_the_same_profile(load, tickets):
    profile = lt.Profile(load(TICKETS), text="text", label="label")
    for name in ("label_counts", "ngrams", "near_duplicates", "suspect_labels", "lengths", "columns"):
        assert getattr(profile, name) == getattr(tickets, name)


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TICKETS.read_bytes())))
    assert cli("explore", "-", "--json").json["label_counts"]["billing"] == 81


def test_a_file_as_a_spreadsheet_saves_it(cli, tmp_path, tickets):
    text = io.StringIO()
    header, *rows = read(TICKETS)
    csv.writer(text, delimiter=";").writerows([["Tickets"], [], [f" {name.upper()} " for name in header], *rows])
    (tmp_path / "T.CSV").write_text(text.getvalue(), "utf-16", newline="")
    found = cli("explore", tmp_path / "T.CSV", "--json").json
    assert (found["label_counts"], found["near_duplicates"]) == (tickets.label_counts, tickets.near_duplicates)


def test_labels_stay_as_typed(cli, tmp_path):
    labels = ["NA", "null", "001", "01", "1", "[red]"]
    path = write(tmp_path / "a.csv", [["text", "label"], *([label, label] for label in labels)])
    assert cli("explore", path, "--json").json["label_counts"] == dict.fromkeys(labels, 1)
    assert "[red]" in cli("explore", path).out


def test_a_sample_keeps_the_rows_own_numbers(cli, tmp_path):
    path = write(tmp_path / "a.csv", [["text"], *([f"text {row % 100}"] for row in range(1000))])
    outcome = cli("explore", path, "--sample", 0.2, "--json")
    assert 150 < outcome.json["rows"] < 250
    assert {len({row % 100 for row in group}) for group in outcome.json["exact_duplicates"]} == {1}
    assert "20% of the rows" in outcome.err


@pytest.mark.parametrize(
    "rows",
    [[], [["only row", "a"]], [["", "a"], [" ", "b"]], [["x y", "a"], ["y z", "a"]], [["!", "a"], ["?", "b"]] * 9,
     [["x", ""], ["y", ""]], [["x", "a"], ["x", "b"]], [[f"w{n}", "ab"[n % 2]] for n in range(20)], [["the", "1"]] * 3],
    ids=["no rows", "one row", "blank", "one class", "no words", "no labels", "one word", "all rare", "stop word"],
)  # fmt: skip
@pytest.mark.parametrize("roles", [["--label", "label"], ["--query", "q", "--grade", "label"], ["--query", "q"]])
def test_degenerate_data_still_gives_a_report(cli, tmp_path, rows, roles):
    path = write(tmp_path / "a.csv", [["text", "label", "q"], *([*row, row[0]] for row in rows)])
    files = ["--report", tmp_path / "a.html", "--review", tmp_path / "a.xlsx", "--write-clean", tmp_path / "b.csv"]
    assert cli("explore", path, *roles, "--topics", 2, "--test", path, *files).out.startswith(f"{len(rows)} row")
    assert "Findings" in (tmp_path / "a.html").read_text()


def test_the_clean_copy(cli, tmp_path):
    rows = [["id", "text", "label"], ["001", "=1+1", " a "], ["2", "", "a"], ["3", "=1+1", "a"], ["4", "=1+1", "b"]]
    rows += [["5", "go " * 300 + "now", "b"], ["6", "two\nlines", ""], ["7", "go now", "b"]]
    path, clean = write(tmp_path / "a.csv", rows), tmp_path / "clean.csv"
    changes = cli("explore", path, "--write-clean", clean, "--json").json["changes"]
    assert read(clean) == [rows[0], ["001", "'=1+1", " a "], ["4", "'=1+1", "b"], ["5", "go now", "b"], rows[6]]
    expected = [(1, "empty"), (2, "duplicate"), (4, "fragment"), (6, "duplicate")]
    assert [(change["row"], change["change"]) for change in changes] == expected
    assert read(tmp_path / "clean.changes.csv")[2] == ["2", "line 4", "duplicate", "Removed: same as line 2"]
    assert read(path) == rows
    assert cli("explore", clean, "--write-clean", tmp_path / "again.csv", "--json").json["changes"] == []


@pytest.mark.parametrize(("name", "unpack"), [("b.txt", bytes), ("b.txt.gz", gzip.decompress)])
def test_a_clean_corpus_is_plain_lines(cli, tmp_path, name, unpack):
    (tmp_path / "a.txt").write_text('He said "no", twice\n\nyes\nyes\n')
    cli("explore", tmp_path / "a.txt", "--write-clean", tmp_path / name)
    assert unpack((tmp_path / name).read_bytes()) == b'He said "no", twice\nyes\n'


def test_the_review_sheet_keeps_the_users_columns_as_text(tmp_path):
    frame = pl.read_csv(TICKETS).with_columns(id=pl.lit("=1+1"), long=pl.lit("x" * 40_000))
    profile = lt.Profile(frame, "text", "label")
    profile.write_review(tmp_path / "review.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "review.xlsx").active.iter_rows()
    assert [cell.value for cell in header] == [*frame.columns, "suggested", "confidence", "row", "place", "was"]
    expected = [(frame["text"][suspect.row], suspect.suggested) for suspect in profile.suspect_labels]
    assert [(row[1].value, row[6].value) for row in rows] == expected
    assert (rows[0][0].value, rows[0][0].data_type) == ("=1+1", "s")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--write-clean", "a.csv"], "also an input"),
        (["--report", "a.csv"], "also an input"),
        (["--write-clean", "b.csv", "--sample", "0.5"], "Leave out --sample"),
        (["--write-clean", "b.txt"], "plain lines"),
        (["--review", "b.csv"], ".xlsx"),
        (["--label", "nope"], "Its columns are"),
        (["--text", "text", "--label", "text"], "two roles"),
        (["--grade", "label"], "--query"),
        (["--label", "label", "--query", "id"], "not both"),
        (["--topics", "0"], "from 1 to 100"),
        (["--test", "nope.csv"], "does not exist"),
    ],
)
def test_mistakes_are_refused_and_nothing_is_written(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_bytes(TICKETS.read_bytes())
    assert message in cli("explore", "a.csv", *arguments, code=2).err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [TICKETS.read_bytes()]


def test_the_demo_writes_a_report_and_no_model(tmp_path):
    assert demo(tmp_path) == list(tmp_path.iterdir()) == [tmp_path / "explore.html"]


def test_several_labels_to_a_row_count_under_each(cli, tmp_path):
    rows = [["red apple", "fruit|red"], ["red apple", "red | fruit"], ["red car", "red"], ["a pear", "fruit|"]]
    data = write(tmp_path / "tags.csv", [["text", "tags"], *rows, ["grey stone", ""]])
    test = write(tmp_path / "test.csv", [["text", "tags"], ["blue plum", "fruit|blue"]])
    options = data, "--text", "text", "--label", "tags", "--label-separator", "|"
    found = json.loads(cli("explore", *options, "--test", test, "--json", "--report", tmp_path / "tags.html").out)
    assert (found["label_counts"], found["unlabelled_rows"], found["conflicts"]) == ({"fruit": 3, "red": 3}, 1, [])
    assert found["test_overlap"]["unseen_labels"] == ["blue"]
    words = {each["label"]: {w["text"]: w["count"] for w in each["frequent"]} for each in found["classes"]["each"]}
    assert words == {"fruit": {"red": 2, "apple": 2, "pear": 1}, "red": {"red": 3, "apple": 2, "car": 1}}
    assert sum(found["lengths"]["words"]["histogram"]) == 5
    assert sum(found["lengths"]["words"]["class_histograms"]["red"]) == 3
    assert "3 · 75.0%" in (tmp_path / "tags.html").read_text()
    kept = lt.Profile(data, "text", "tags", label_separator="|").kept
    apple, car = find_contexts(kept, [("apple", "red"), ("car", "fruit")], 2)
    assert ([snippet.label for snippet in apple], car) == (["fruit|red"], [])
    assert "one label" in cli("explore", *options, "--review", tmp_path / "review.xlsx", code=2).err


def test_named_grades_stand_in_the_given_order(cli, tmp_path):
    grades = ["good", "Good ", "bad", "fair", "god"]
    rows = [["query", "title", "grade"], *(["shoe", f"shoe {at}", grade] for at, grade in enumerate(grades))]
    options = write(tmp_path / "named.csv", rows), "--query", "query", "--grade", "grade", "--json"
    found = json.loads(cli("explore", *options, "--grades", "bad,fair,good").out)
    assert list(found["label_counts"].items()) == [("bad", 1), ("fair", 1), ("good", 2), ("god", 1)]
    assert found["relevance"]["grades"] == ["bad", "fair", "good", "god"]
    (finding,) = (finding for finding in found["findings"] if finding["kind"] == "unknown_grades")
    assert [example["row"] for example in finding["examples"]] == [4]
    assert "5 grades have no place" in cli("explore", *options).out


@pytest.mark.parametrize(
    ("name", "options", "message"), [("clean.zip", (), "Cannot write"), ("clean.csv", ("--memory", "1MB"), "sample")]
)
def test_a_clean_copy_that_cannot_be_made_is_refused_before_the_analysis(cli, tmp_path, name, options, message):
    outputs = "--write-clean", tmp_path / name, "--report", tmp_path / "report.html"
    assert message in cli("explore", TICKETS, *outputs, *options, code=2).err
    assert list(tmp_path.iterdir()) == []


def test_no_output_replaces_one_of_several_stop_lists(cli, tmp_path):
    (words := tmp_path / "words.csv").write_text("parcel\n")
    cli("explore", TICKETS, "--stop-words", f"english+{words}", "--write-clean", words, code=2)
    assert words.read_text() == "parcel\n"


def test_labels_taken_from_the_table_are_not_a_leak_of_themselves():
    frame = pd.read_csv(TICKETS)[["text", "label"]]
    profile = lt.Profile(frame, "text", frame["label"])
    assert (profile.roles.label, profile.leaky_columns) == ("label", [])


def test_misplaced_arguments_are_refused_with_the_remedy():
    with pytest.raises(lt.InputError, match="label=labels"):
        lt.Profile(["one text", "another"], ["a", "b"])
    with pytest.raises(lt.InputError, match="these name files"):
        lt.Profile([str(TICKETS), str(FOLDER / "new_tickets.csv")])
    with pytest.raises(lt.InputError, match="one file or table"):
        lt.Profile(TICKETS, test=[TICKETS, FOLDER / "new_tickets.csv"])
