import polars as pl
import pytest

import lextally as lt
from lextally.samples import FOLDER


@pytest.fixture(scope="module")
def pages(grader):
    new = pl.col("query") + " for a small kitchen"
    files = [pl.read_csv(FOLDER / f"results_{name}.csv").with_columns(new) for name in ("a", "b", "rated")]
    results = grader.evaluate(files[2]), grader.judge(*files[:2], qrels=files[2])
    return [lt.Report(result).html for result in results]


def test_a_page_names_its_model_its_queries_and_its_baselines(pages, grader):
    assert all("trained on 167 rows" in page for page in pages)
    assert "These figures are for new queries" in pages[0]
    page = lt.Report(grader.held_out_).html
    assert "These figures are for seen queries" in page
    assert f"a random order gets {grader.held_out_.baseline.ndcg:.3f}" in page


def test_a_page_says_that_rows_were_sampled(cli, grader_file, tmp_path):
    cli("evaluate", grader_file, FOLDER / "ratings.csv", "--sample", 0.5, "--report", tmp_path / "r.html")
    assert "A 50% sample of ratings.csv" in (tmp_path / "r.html").read_text()
