"""The reports of a classifier and of a grid search."""

import re

import polars as pl

import lextally as lt

OUT_OF_VIEW = """[...document.querySelectorAll('table:not(.heat) td')]
    .filter(cell => cell.checkVisibility() && cell.getBoundingClientRect().right > innerWidth)
    .map(cell => cell.innerText)"""


def test_a_report_of_a_sample_names_it_and_the_lines_of_its_mistakes(topics, cli, tmp_path):
    texts, labels = topics(1000, classes=9)
    pl.DataFrame({"text": texts, "label": labels}).write_csv(tmp_path / "rows.csv")
    options = "--method", "nb", "--sample", 0.5, "--report", tmp_path / "r.html"
    cli("train", "classifier", tmp_path / "rows.csv", *options, "-o", tmp_path / "m.lxt")
    page = (tmp_path / "r.html").read_text()
    assert "A 50% sample of rows.csv" in page and page.index("most confused pairs") < page.index("Confusion matrix")
    quoted = re.findall(r">line (\d+)</td>(.*?)</td>", page)
    assert len(quoted) == 20
    assert all(re.sub("<.*?>", "", cell) == texts[int(line) - 2] for line, cell in quoted)


def test_every_cell_of_a_table_is_in_view_on_a_phone(topics, new_page):
    texts, labels = topics(600, classes=9)
    labels = [f"balance_not_updated_after_cheque_or_cash_deposit_{label[-1]}" for label in labels]
    grid = {"ngrams": ["1", "1-2"], "min_df": [1, 2], "weighting": ["counts", "tfidf"], "alpha": [0.1, 1]}
    tuned = lt.tune(texts[:400], labels[:400], grid)
    for result in (tuned, tuned.model.evaluate(texts[400:], labels[400:])):
        page = new_page(viewport={"width": 390, "height": 800})
        page.set_content(lt.Report(result).html)
        assert page.locator("td").count() > 50 and page.evaluate(OUT_OF_VIEW) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 390
