"""The report of a classifier."""

import re

import polars as pl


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
