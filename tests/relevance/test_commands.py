import subprocess
import sys

import polars as pl
import pytest

import lextally as lt
from lextally.cli.relevance import demo
from lextally.samples import FOLDER

RATINGS, CATALOG = FOLDER / "ratings.csv", FOLDER / "catalog.csv"
MARKUP = "<script>[red]$x^2$</script>"


def test_train_finds_the_columns_and_writes_its_files(cli, tmp_path, grader_file):
    model, disputed, page = (tmp_path / name for name in ("m.lxt", "disputed.csv", "report.html"))
    outcome = cli("train", "relevance", RATINGS, "-o", model, "--out-of-fold", disputed, "--report", page, "--json")
    assert "'title' and 'description'" in outcome.err
    assert model.read_bytes() == grader_file.read_bytes()
    result, rows = outcome.json, pl.read_csv(disputed)
    assert (result["size_bytes"], result["rows"]) == (model.stat().st_size, len(rows))
    assert result["kappa"] == pytest.approx(lt.quadratic_kappa(rows["grade"], rows["prediction"]))
    assert rows["gap"].abs().is_sorted(descending=True)
    assert f"{result['unseen']['kappa']:.3f}" in page.read_text()
    assert cli("info", model, "--json").json["held_out"]["kappa_seen"] == result["seen"]["kappa"]


def test_predict_keeps_every_row_in_order(cli, grader, grader_file, tmp_path):
    rows = pl.DataFrame({"Query": ["yoga mat", "", "NA"], "TITLE ": ["Cork\nyoga mat", "", "x" * 200_000]})
    rows.with_columns(description=pl.lit("")).write_csv(tmp_path / "new.csv")
    cli("predict", grader_file, tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv")
    assert written.columns[-2:] == ["prediction", "score"]
    assert written["prediction"].to_list() == grader.predict(tmp_path / "new.csv").tolist()


def test_evaluate_parts_seen_from_unseen_and_takes_other_names(cli, grader_file, ratings, tmp_path):
    new = ratings[:20].with_columns(query=pl.lit(MARKUP))
    pl.concat([ratings[:30], new]).rename({"query": "q", "grade": "g"}).write_csv(tmp_path / "test.csv")
    arguments = "evaluate", grader_file, tmp_path / "test.csv", "--query", "q", "--grade", "g"
    result = cli(*arguments, "--json").json
    assert (result["seen"]["rows"], result["unseen"]["rows"], result["rows_in_training"]) == (30, 20, 30)
    assert MARKUP in cli(*arguments, "--report", tmp_path / "r.html").out
    assert "&lt;script&gt;[red]$x^2$" in (tmp_path / "r.html").read_text()


def test_evaluate_keeps_to_a_memory_budget_with_the_same_result(cli, grader_file, ratings, tmp_path):
    pl.concat([ratings] * 20).write_csv(tmp_path / "long.csv")
    arguments = "evaluate", grader_file, tmp_path / "long.csv", "--json"
    assert cli(*arguments, "--memory", "20MB").json == cli(*arguments).json
    assert "lots" in cli(*arguments, "--memory", "lots", code=2).err


def test_all_equal_grades_are_said_to_have_no_kappa(cli, grader_file, ratings, tmp_path):
    ratings[:1].write_csv(tmp_path / "one.csv")
    outcome = cli("evaluate", grader_file, tmp_path / "one.csv", "--json")
    assert outcome.json["kappa"] is None
    assert "undefined" in outcome.err


def test_decimal_commas_and_names_give_the_clean_result(cli, ratings, tmp_path):
    def scores(grades, *options):
        ratings.with_columns(grade=grades).write_csv(tmp_path / "r.csv", separator=";")
        return cli("train", "relevance", tmp_path / "r.csv", "-o", tmp_path / "m.lxt", "--json", *options).json["rmse"]

    halves = (ratings["grade"] + 0.5).cast(str)
    assert scores(halves.str.replace(".", ",", literal=True)) == scores(halves)
    names = ratings["grade"].replace_strict({1: "Bad", 2: " poor", 3: "FAIR", 4: "good "})
    assert scores(names, "--grades", "bad, poor,fair,good") == scores(ratings["grade"])


@pytest.mark.parametrize(
    ("grades", "options", "message"),
    [
        ("1 2 x 1", [], "line 4"),
        ("1 2 inf 1", [], "line 4"),
        ("bad good bad good", [], "--grades bad,fair,good"),
        ("bad good god bad", ["--grades", "bad,good"], "line 4"),
    ],
)
def test_a_grade_that_cannot_be_read_names_its_line(cli, tmp_path, grades, options, message):
    (tmp_path / "r.csv").write_text("query,title,grade\n" + "".join(f"a,b,{grade}\n" for grade in grades.split()))
    assert message in cli("train", "relevance", tmp_path / "r.csv", "-o", tmp_path / "m.lxt", *options, code=2).err
    assert not (tmp_path / "m.lxt").exists()


def test_unrated_rows_are_left_out_with_a_notice(cli, tmp_path):
    (tmp_path / "r.csv").write_text(RATINGS.read_text() + "tent,Tent,,\n")
    outcome = cli("train", "relevance", tmp_path / "r.csv", "-o", tmp_path / "m.lxt")
    assert "without a grade are left out: 1, the first on line 169" in outcome.err
    assert "Trained on 167 rows" in outcome.out


@pytest.mark.parametrize("query", ["wireles mouse", "wireless trackball"])
def test_explain_adds_up_to_the_score(cli, grader, grader_file, query):
    result = cli("explain", grader_file, query, "Wireless keyboard", "--json").json
    row = {"query": query, "title": "Wireless keyboard", "description": ""}
    assert result["score"] == grader.decision_function([row])[0] == grader.explain(row).score
    assert (result["fields"][0]["matched"], result["missing"]) == (["wireless"], query.split()[1:])
    assert result["seen_query"] == query.endswith("mouse")
    assert result["base"] + sum(reason["effect"] for reason in result["reasons"]) == pytest.approx(result["score"])
    assert result["reasons"][0]["feature"] in cli("explain", grader_file, query, "Wireless keyboard").out


def test_explain_says_what_it_takes(cli, grader_file):
    assert "title, description" in cli("explain", grader_file, code=2).err
    assert "in quotes" in cli("explain", grader_file, "a", "b", "c", "d", code=2).err


def test_demo(tmp_path):
    scores, engines = (path.read_text() for path in demo(tmp_path))
    assert "Worst queries" in scores
    assert "Better: results_b.csv" in engines
    assert lt.load(tmp_path / "relevance.lxt").explain("yoga mat", "Purple yoga mat").prediction >= 3


def test_training_and_grading_import_only_what_they_need(grader_file, tmp_path):
    def imported(*arguments):
        script = (
            "import atexit, sys, lextally.cli.main as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
        )
        done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
        return set(done.stdout.splitlines()[-1].split())

    heavy = {"sklearn", "pandas", "matplotlib", "scipy.stats"}
    assert imported("train", "relevance", RATINGS, "-o", tmp_path / "m.lxt") & {*heavy, "lightgbm"} == {"lightgbm"}
    assert (tmp_path / "m.lxt").read_bytes() == grader_file.read_bytes()
    assert not imported("explain", grader_file, "yoga mat", "Cork mat") & {*heavy, "lightgbm", "spellchecker"}
