"""On a phone, no figure of a report is out of view."""

import polars as pl
import pytest

import lextally as lt
from lextally.samples import FOLDER

# A cell is hidden if it passes the edge of its table's box, or if its text passes its own edge.
HIDDEN_CELLS = """[...document.querySelectorAll("td")]
    .filter((cell) => cell.scrollWidth > cell.clientWidth + 1
        || cell.getBoundingClientRect().right > cell.closest(".scroll, .card").getBoundingClientRect().right + 1)
    .map((cell) => cell.outerHTML)"""


def tickets(name):
    return pl.read_csv(FOLDER / name).with_columns(pl.col("label") + "_not_updated_after_a_cheque_or_cash_deposit")


def searches(name):
    return pl.read_csv(FOLDER / name).with_columns(pl.col("query") + " ProfessionalStainlessSteelSeries9000XL")


def grader():
    return lt.RelevanceModel("query", ["title", "description"]).fit(searches("ratings.csv"), "grade")


def tuning():
    alphas = [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.1, 0.5, 1]
    grid = {"stop_words": ["none", "english"], "min_df": [1, 2], "nb": {"alpha": alphas}, "svm": {"C": [1, 2, 3, 4]}}
    return lt.tune(tickets("tickets.csv"), "label", grid, text="text")


RESULTS = {
    "explore": lambda: lt.Profile(tickets("tickets.csv"), "text", "label"),
    "explore ratings": lambda: lt.Profile(searches("ratings.csv"), query="query", text="title", grade="grade"),
    "classifier": lambda: lt.Classifier("nb", text="text").fit(tickets("tickets.csv"), "label").held_out_,
    "tuning": tuning,
    "relevance": lambda: grader().held_out_,
    "judgement": lambda: grader().judge(searches("results_a.csv"), searches("results_b.csv")),
    "next word": lambda: lt.NextWordModel().fit(FOLDER / "messages.txt").evaluate(tickets("tickets.csv")["text"]),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_cell_is_in_view(name, new_page):
    page = new_page(viewport={"width": 390, "height": 800})
    page.set_content(lt.Report(RESULTS[name]()).html)
    page.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = true))")
    assert page.locator("td").count() > 20
    assert page.evaluate(HIDDEN_CELLS) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 390
