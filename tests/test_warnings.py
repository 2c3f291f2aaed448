"""What is said on the terminal about a result is also in its JSON and on its page."""

from html import escape

import polars as pl
import pytest

import lextally as lt
from lextally.classify.data.asked import ASKED, RANDOM
from lextally.runtime.notices import collecting_notices, keeping_warnings, notice, status
from lextally.runtime.threads import map_threads, use_threads
from lextally.samples import FOLDER

TICKETS = FOLDER / "tickets.csv"
SKIPPED = "Skipped 1 title row above the header"


def titled(source, folder):
    """A copy of a table under a title, which every reader warns of."""
    path = folder / source.name
    path.write_text("Export of Monday\n" + source.read_text())
    return path


def test_notices_are_kept_once_from_every_thread_and_progress_is_not():
    with keeping_warnings() as outer, use_threads(2):
        notice("first")
        with keeping_warnings() as inner:
            map_threads(notice, ["threaded", "threaded"])
            status("Compiling")
        with collecting_notices():
            notice("withheld")
    assert (outer, inner) == (["first", "threaded"], ["threaded"])


@pytest.fixture(scope="module")
def classifier():
    return lt.Classifier("nb").fit(TICKETS)


@pytest.fixture(scope="module")
def models(classifier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    classifier.save(folder / "classifier.lxt")
    lt.RelevanceModel(method="baseline").fit(FOLDER / "ratings.csv", "grade").save(folder / "relevance.lxt")
    lt.NextWordModel(method="kneser-ney").fit(FOLDER / "messages.txt").save(folder / "nextword.lxt")
    return folder


@pytest.mark.parametrize(
    ("command", "sample"),
    [
        ("explore DATA", "tickets.csv"),
        ("train classifier DATA --method nb -o new.lxt", "tickets.csv"),
        ("train relevance DATA --method baseline -o new.lxt", "ratings.csv"),
        ("tune DATA --method nb --ngrams 1 -o new.lxt", "tickets.csv"),
        ("evaluate classifier.lxt DATA", "new_tickets.csv"),
        ("evaluate relevance.lxt DATA", "ratings.csv"),
        ("evaluate nextword.lxt DATA", "new_tickets.csv"),
        ("judge relevance.lxt DATA", "results_a.csv"),
    ],
)
def test_a_command_gives_the_same_warnings_in_every_form(command, sample, cli, models, tmp_path, monkeypatch):
    monkeypatch.chdir(models)
    arguments = [titled(FOLDER / sample, tmp_path) if word == "DATA" else word for word in command.split()]
    outcome = cli(*arguments, "--json", "--report", tmp_path / "page.html")
    warnings, page = outcome.json["warnings"], (tmp_path / "page.html").read_text()
    assert any(SKIPPED in warning for warning in warnings)
    assert set(warnings) <= set(outcome.err.splitlines())
    assert page.count("<li>" + SKIPPED) == 1
    assert not any(warning.startswith(("Wrote", "Compiling")) for warning in warnings)
    if "new.lxt" in command:
        assert SKIPPED.encode() not in (models / "new.lxt").read_bytes()


CALLS = {
    "profile": lambda model, path: lt.Profile(path),
    "fit": lambda model, path: lt.Classifier("nb").fit(path).held_out_,
    "fit next word": lambda model, path: lt.NextWordModel(method="kneser-ney").fit(path).held_out_,
    "evaluate": lambda model, path: model.evaluate(path),
    "compare": lambda model, path: lt.compare([model, model], path),
    "tune": lambda model, path: lt.tune(path, "label", {"nb": {"alpha": [1]}}),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_result_of_the_library_carries_its_warnings(name, classifier, tmp_path):
    result = CALLS[name](classifier, titled(TICKETS, tmp_path))
    assert any(SKIPPED in warning for warning in result.warnings)
    assert result.to_dict()["warnings"] == result.warnings
    assert SKIPPED in result._repr_html_()


def test_a_warning_stays_text_and_stays_with_its_own_result(classifier):
    rows = pl.read_csv(FOLDER / "new_tickets.csv")
    odd = classifier.evaluate(rows.with_columns(pl.col("label").replace("billing", "<b>bills</b>")))
    assert any("never learned '<b>bills</b>'" in warning for warning in odd.warnings)
    assert f"never learned &#39;{escape('<b>bills</b>')}" in lt.Report(odd).html
    assert classifier.evaluate(rows).warnings == []


def test_a_page_names_the_file_of_its_model(models, cli, tmp_path):
    path, data = models / "classifier.lxt", FOLDER / "new_tickets.csv"
    named = f"<code>{models.name}/classifier.lxt</code>"
    cli("evaluate", path, data, "--report", tmp_path / "page.html")
    assert named in (tmp_path / "page.html").read_text()
    model = lt.load(path)
    assert named in lt.Report(model.evaluate(data)).html
    assert "Model file" not in lt.Report(model.fit(TICKETS).evaluate(data)).html


@pytest.mark.parametrize(
    ("texts", "labels", "reason"), [(["x", "y"], ["", ""], "no label"), (["", " "], ["a", "b"], "no text")]
)
@pytest.mark.parametrize("separator", [None, "|"])
def test_rows_are_left_out_for_their_true_reason(texts, labels, reason, separator):
    sheet = {"text": [f"word{n % 2} n{n}" for n in range(20)] + texts, "label": ["a", "b"] * 10 + labels}
    sheet[ASKED] = [RANDOM if label else "" for label in sheet["label"]]
    model = lt.Classifier("nb", text="text", label_separator=separator).fit(sheet, "label")
    assert model.held_out_.warnings[0] == f"Left out 2 of 22 rows: {reason}."
