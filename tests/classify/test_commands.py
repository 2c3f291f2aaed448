import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.io.modelfile import read_model, save_model
from lextally.io.reading import read_table
from lextally.samples import FOLDER

TICKETS, NEW = FOLDER / "tickets.csv", FOLDER / "new_tickets.csv"


def test_help_imports_no_heavy_library():
    code = "import sys\nfrom lextally.cli.main import run\ntry: run(['--help'])\nfinally: print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"numpy", "numba", "polars", "sklearn", "scipy", "matplotlib", "lightgbm"} & set(loaded)


def test_the_command_trains_the_librarys_model(cli, ticket_model, tmp_path):
    outcome = cli("train", "classifier", TICKETS, "-o", tmp_path / "m.lxt", "--json")
    assert "Left out 3 of 294 rows" in outcome.err
    assert outcome.json["held_out"]["accuracy"] == ticket_model.held_out_.accuracy
    expected = ticket_model.evaluate(NEW).to_dict()
    assert cli("evaluate", tmp_path / "m.lxt", NEW, "--json").json == expected


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_predict_writes_one_row_for_each_in_order(suffix, cli, ticket_file, ticket_model, tmp_path):
    texts = ["refund\nplease", "", "password " * (3000 if suffix == "xlsx" else 23_000), "=1+1", "NA"]
    pl.DataFrame({"id": ["001", "01", "1", "x", "y"], "text": texts}).write_csv(tmp_path / "in.csv")
    cli("predict", ticket_file, tmp_path / "in.csv", "-o", tmp_path / f"out.{suffix}")
    out = read_table(tmp_path / f"out.{suffix}")
    written = [text.replace("=", "'=") for text in texts] if suffix == "csv" else texts
    assert (out.column("id").to_list(), out.column("text").to_list()) == (["001", "01", "1", "x", "y"], written)
    assert out.column("prediction").to_list() == ticket_model.predict(texts).tolist()
    assert out.numbers("confidence") == pytest.approx(ticket_model.predict_proba(texts).max(axis=1), abs=1e-4)
    assert out.column("no_known_words")[1] == "true"


def test_predict_takes_plain_lines_no_rows_top_k_and_a_threshold(cli, ticket_file, tmp_path):
    (tmp_path / "lines.txt").write_text("I was charged twice\nhello\n")
    out = pl.read_csv(
        cli("predict", ticket_file, tmp_path / "lines.txt", "-k", 2, "--min-confidence", 0.9).out.encode()
    )
    assert out["prediction"].to_list() == ["billing", None]
    assert (out["probability_1"] >= out["probability_2"]).all()
    (tmp_path / "none.csv").write_text("id,text\n")
    assert (
        cli("predict", ticket_file, tmp_path / "none.csv").out
        == "id,text,prediction,confidence,no_known_words,familiarity\n"
    )


def test_another_column_stands_in_for_the_text_only_if_it_is_text(cli, ticket_file, new_tickets, tmp_path):
    new_tickets.rename({"text": "what they wrote"}).write_csv(tmp_path / "renamed.csv")
    assert "Using column 'what they wrote'" in cli("predict", ticket_file, tmp_path / "renamed.csv").err
    for kept in (["id", "label", "channel", "date"], ["label", "channel"]):
        new_tickets.select(kept).write_csv(tmp_path / "none.csv")
        assert "Name it with --text" in cli("predict", ticket_file, tmp_path / "none.csv", code=2).err


def test_labels_that_look_missing_or_numeric_stay_text(cli, tmp_path):
    names = ["NA", "null", "None", "nan", "001", "01", "1"]
    rows = "".join(f"{name} x{name},{name}\n" for name in names * 3)
    (tmp_path / "in.csv").write_text(f"text,label\n{rows}")
    cli("train", "classifier", tmp_path / "in.csv", "-o", tmp_path / "m.lxt")
    out = pl.read_csv(cli("predict", tmp_path / "m.lxt", tmp_path / "in.csv").out.encode(), infer_schema=False)
    assert out["prediction"].to_list() == names * 3


def test_out_of_fold_has_each_input_row(cli, tmp_path):
    held = cli(
        "train", "classifier", TICKETS, "-o", tmp_path / "m", "--out-of-fold", tmp_path / "oof.csv", "--json"
    ).json
    out = pl.read_csv(tmp_path / "oof.csv")
    assert (len(out), out["prediction"].null_count()) == (294, 3)
    assert (out["prediction"] == out["label"]).mean() == pytest.approx(held["accuracy"])


def test_columns_options_and_holdout(cli, tmp_path):
    frame = pl.read_csv(TICKETS).with_columns(w=pl.lit("2,5"), label=pl.col("label") + "; " + pl.col("channel"))
    frame.write_csv(tmp_path / "in.csv")
    options = "--label-separator", ";", "--category", "CHANNEL", "--weight", "w", "--holdout", 0.25, "--json"
    summary = cli("train", "classifier", tmp_path / "in.csv", "-o", tmp_path / "m.lxt", *options).json
    assert {"billing", "email"} < set(summary["classes"])
    assert summary["held_out"]["rows"] == pytest.approx(73, abs=4)
    assert cli("explain", tmp_path / "m.lxt", "charged twice", "chat", "--json").json["prediction"] == "billing;chat"
    assert "micro-F1" in cli("evaluate", tmp_path / "m.lxt", tmp_path / "in.csv", "--report", tmp_path / "r.html").out


def test_compare_explain_and_info(cli, ticket_file, tmp_path):
    cli("train", "classifier", TICKETS, "-o", tmp_path / "weak.lxt", "--method", "nb", "--max-features", 8)
    assert (
        f"{ticket_file} is better"
        in cli("compare", ticket_file, tmp_path / "weak.lxt", NEW, "-o", tmp_path / "d.csv").out
    )
    differing = pl.read_csv(tmp_path / "d.csv")
    assert (differing[str(ticket_file)] != differing[str(tmp_path / "weak.lxt")]).all()
    assert cli("compare", ticket_file, ticket_file, NEW, "--json").json["agreement"] == 1
    assert "charged" in cli("explain", ticket_file, "I was", "charged").out.splitlines()[4]
    assert "password" in cli("explain", ticket_file).out
    assert cli("info", ticket_file, "--json").json["size_bytes"] == ticket_file.stat().st_size
    assert "account, billing" in cli("info", ticket_file).out


def test_the_report_has_every_part_and_shows_text_as_typed(cli, new_page, tmp_path):
    odd = "<script>alert(1)</script> [red] $x^2$"
    frame = pl.read_csv(TICKETS).with_columns(pl.col("label").replace("billing", odd), pl.col("text") + " <b>")
    frame.write_csv(tmp_path / "in.csv")
    cli(
        "train",
        "classifier",
        tmp_path / "in.csv",
        "-o",
        tmp_path / "m.lxt",
        "--method",
        "svm",
        "--report",
        tmp_path / "r.html",
    )
    assert odd in cli("evaluate", tmp_path / "m.lxt", tmp_path / "in.csv").out
    page = new_page()
    page.goto((tmp_path / "r.html").as_uri())
    shown = page.inner_text("main")
    for part in (odd, "<b>", "Confusion matrix", "Calibration", "last doubling", "confident mistakes"):
        assert part in shown
    assert page.locator("mark").count() > 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--label", "id"], "like an id"),
        (["--label", "subject"], "no column 'subject'"),
        (["--label", "text", "--text", "text"], "may not read it too"),
        (["--min-df", "lots"], "--min-df is a number"),
        (["--weight", "channel"], "line 2"),
        (["--holdout", "2"], "between 0 and 1"),
        (["--memory", "1MB"], "--method nb"),
        (["--scheduler", "tcp://127.0.0.1:1"], "Only plain Naive Bayes"),
        (["--out-of-fold", TICKETS], "also an input"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(arguments, message, cli, tmp_path):
    assert message in cli("train", "classifier", TICKETS, "-o", tmp_path / "m.lxt", *arguments, code=2).err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("max_size", [None, "20KB"])
def test_a_model_with_a_right_checksum_and_wrong_contents_is_refused_or_works(max_size, tickets, tmp_path):
    lt.Classifier(max_size=max_size).fit(tickets["text"], tickets["label"]).save(tmp_path / "m.lxt")
    saved, refused = read_model(tmp_path / "m.lxt"), 0
    changes = [({**saved.meta, key: value}, saved.arrays) for key in saved.meta for value in (None, 7, [], {"a": 1})]
    for name, array in saved.arrays.items():
        changes += [(saved.meta, saved.arrays | {name: odd}) for odd in (array[:-1], array[::-1], np.zeros_like(array))]
    for meta, arrays in changes:
        save_model(tmp_path / "odd.lxt", saved.kind, meta, arrays)
        try:
            assert len(lt.load(tmp_path / "odd.lxt").predict(tickets["text"])) == len(tickets)
        except lt.InputError:
            refused += 1
    assert refused > len(changes) / 2
