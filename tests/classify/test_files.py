"""However a file writes its labels, the classifier learns what it would from the clean file."""

import csv
import json

import polars as pl
import pytest

import lextally as lt

NAMES = ["billing", "delivery", "login"]
WORDS = {"billing": "card invoice", "delivery": "late parcel", "login": "password reset"}
LABELS = [[NAMES[row % 3]] if row % 4 else sorted([NAMES[row % 3], NAMES[(row + 1) % 3]]) for row in range(36)]
TEXTS = [f"{' and '.join(map(WORDS.get, labels))} number{row}" for row, labels in enumerate(LABELS)]
ROWS = list(zip(TEXTS, LABELS, strict=True))
FLAGS = {name: [int(name in labels) for labels in LABELS] for name in NAMES}


def save(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    save(folder / "lists.csv", ["text", "tags"], ROWS)
    choices = [(text, json.dumps({"choices": labels}) if labels[1:] else labels[0]) for text, labels in ROWS]
    save(folder / "choices.csv", ["text", "label"], choices)
    pl.DataFrame({"text": TEXTS, **FLAGS}).write_csv(folder / "flags.csv")
    pl.DataFrame({"text": TEXTS, "label": LABELS}).write_parquet(folder / "lists.parquet")
    pl.DataFrame({"text": TEXTS, "label": LABELS}).write_json(folder / "lists.json")
    lines = [" ".join([*(f"__label__{label}" for label in labels), text]) for text, labels in ROWS]
    (folder / "fasttext.txt").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module")
def clean():
    return lt.Classifier("nb").fit(TEXTS, LABELS)


@pytest.mark.parametrize(
    "name", ["lists.csv", "choices.csv", "flags.csv", "lists.parquet", "lists.json", "fasttext.txt"]
)
def test_the_commands_take_several_labels_in_any_form(cli, folder, clean, tmp_path, name):
    options = [f"--label={label}" for label in NAMES] if name == "flags.csv" else []
    cli("train", "classifier", folder / name, *options, "--method", "nb", "-o", model := tmp_path / "m.lxt")
    assert lt.load(model).classes_.tolist() == NAMES
    assert lt.load(model).predict_proba(TEXTS) == pytest.approx(clean.predict_proba(TEXTS))
    accuracy = clean.evaluate(TEXTS, LABELS).accuracy
    assert cli("evaluate", model, folder / name, "--json").json["accuracy"] == accuracy
    assert cli("compare", model, model, folder / name, "--json").json["models"][0]["accuracy"] == accuracy


@pytest.mark.parametrize("y", [list(map(str, LABELS)), pl.DataFrame(FLAGS)], ids=["written lists", "flags"])
def test_the_library_takes_them_too(clean, y):
    assert lt.Classifier("nb").fit(TEXTS, y).predict_proba(TEXTS) == pytest.approx(clean.predict_proba(TEXTS))


def test_one_flag_to_a_row_is_one_label_to_a_row():
    flags = {"billing": [1, 0] * 6, "login": [0, 1] * 6}
    assert lt.Classifier("nb").fit(["card", "password"] * 6, flags).predict(["card"]).tolist() == ["billing"]


def test_dates_that_read_two_ways_are_asked_about(cli, tmp_path):
    # The newest rows are the last four if the day comes first, and the four before them if the month does.
    days = ["01/01/2024"] * 12 + ["03/02/2024"] * 4 + ["02/03/2024"] * 4
    rows = [(f"{WORDS[NAMES[row % 2]]} number{row}", NAMES[row % 2], day) for row, day in enumerate(days)]
    save(data := tmp_path / "a.csv", ["text", "label", "day"], rows)
    held = tmp_path / "held.csv"
    command = ["train", "classifier", data, "--latest", "day", "--out-of-fold", held, "-o", tmp_path / "m.lxt"]
    assert "--dates day-first or --dates month-first" in cli(*command, code=2).err
    for order, newest in [("day-first", "02/03/2024"), ("month-first", "03/02/2024")]:
        cli(*command, "--method", "nb", "--dates", order)
        assert set(lt.read(held).filter(pl.col("prediction") != "")["day"]) == {newest}
