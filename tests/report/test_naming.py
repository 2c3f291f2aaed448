"""A report says which rows, files and settings it means."""

import re

import polars as pl
import pytest

import lextally as lt
from lextally.explore.findings import LEVELS
from lextally.runtime.wording import short_names
from lextally.samples import FOLDER


def listing(profile, title):
    """The part of the page that opens under this title."""
    return re.search(rf"<summary>{title}:.*?</details>", lt.Report(profile).html, re.DOTALL)[0]


def test_findings_of_one_level_come_by_the_rows_that_they_touch():
    texts = [f"word{n} <b>bold{n}</b>" if n < 30 else f"word{n}" for n in range(100)]
    profile = lt.Profile([*texts, "", ""], label=["a", "b"] * 45 + [""] * 10 + ["a", "b"])
    found = [(finding.kind, finding.rows) for finding in profile.findings if finding.level == "warning"]
    assert found == [("html", 30), ("unlabelled", 10), ("empty", 2)]
    assert (profile.html_rows, profile.rows_without_label) == (list(range(30)), list(range(90, 100)))
    assert listing(profile, "Texts with HTML").count("<li>") == 30
    assert "word99" in listing(profile, "Texts with no label")
    tickets = lt.Profile(FOLDER / "tickets.csv", test=FOLDER / "new_tickets.csv").findings
    order = [(LEVELS.index(finding.level), -finding.rows) for finding in tickets]
    assert order == sorted(order)


def test_a_conflict_names_a_row_of_every_label():
    profile = lt.Profile(["same"] * 9 + ["other"], label=[*"aaaaaaabc", "a"])
    note = "Also row 8 (b), row 9 (c), row 2 (a), row 3 (a), row 4 (a) and 3 more"
    (example,) = next(finding.examples for finding in profile.findings if finding.kind == "conflicts")
    assert (example.place, example.note) == ("row 1", note)
    assert note in listing(profile, "Conflicting texts")


def test_files_of_one_name_are_told_apart(cli, tmp_path):
    paths = [tmp_path / folder / "data.csv" for folder in ("old", "new", "held")]
    for path, text in zip(paths, ["one", "two", "two"], strict=True):
        path.parent.mkdir()
        path.write_text(f"text,label\n{text},a\n")
    out = cli("explore", *paths[:2], "--test", paths[2], "--report", tmp_path / "page.html").out
    assert "\nold/data.csv" in out and "\nnew/data.csv" in out
    page = (tmp_path / "page.html").read_text()
    assert "What is in old/data.csv, new/data.csv" in page
    assert "line 2 of held/data.csv" in page
    assert short_names(["/a/x/f", "/b/x/f", "/b/x/f", "g"]) == ["a/x/f", "b/x/f", "b/x/f", "g"]


def test_a_test_row_is_placed_in_the_test_data():
    (example,) = lt.Profile(["x", "y"], test=["z", "z z", "y"]).test_overlap.examples
    assert (example.place, example.note) == ("row 3 of the test data", "Same as row 2 of the data")


def test_plain_training_that_wins_leads_the_ranking_and_gets_no_advice_for_the_grid(cli, tmp_path):
    (tmp_path / "grid.toml").write_text("[nb]\nalpha = [3, 300, 1000]")
    out = cli("tune", FOLDER / "tickets.csv", "--grid", tmp_path / "grid.toml", "--report", tmp_path / "page.html").out
    assert re.search(r"\n +1 .* plain training, winner\n", out)
    page = (tmp_path / "page.html").read_text()
    assert "plain training (the winner)" in re.search('<tr class="best">.*', page)[0]
    assert "one tried" not in out + page


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("classes", [3, 12, 30])
def test_the_heads_of_a_matrix_are_whole(new_page, width, classes):
    labels = [f"balance_not_updated_after_a_cheque_or_cash_deposit_{n % classes}" for n in range(4 * classes)]
    rows = pl.DataFrame({"text": [f"word{n % classes} other{n}" for n in range(len(labels))], "label": labels})
    page = new_page(viewport={"width": width, "height": 800})
    page.set_content(lt.Report(lt.Classifier("nb").fit(rows).evaluate(rows)).html)
    page.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = true))")
    down, across = (page.locator(f".confusion {part} th").all_inner_texts() for part in ("tbody", "thead"))
    assert down == [f"{head}.\xa0{label}" for head, label in zip(across, sorted(set(labels)), strict=True)]
    clipped = "(spans) => spans.filter((span) => span.scrollWidth > span.clientWidth + 1).length"
    assert page.locator(".confusion tbody th span").evaluate_all(clipped) == 0
