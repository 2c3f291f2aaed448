import numpy as np
import pandas as pd
import polars as pl
import pytest

import lextally as lt
from lextally.io.containers import as_table
from lextally.relevance.data.ratings import RatingColumns, Ratings
from lextally.runtime.errors import InputError
from lextally.samples import FOLDER

NAMES = ["bad", "fair", "good", "perfect"]


def quick(**options):
    return lt.RelevanceModel(method="baseline", **options)


def named(ratings):
    return np.array(NAMES)[ratings["grade"].to_numpy() - 1]


@pytest.mark.parametrize("column", ["grade_name", "Relevance description", "rater_comment"])
def test_a_column_that_gives_the_grade_away_is_not_picked_as_text(ratings, column):
    table = as_table(ratings.with_columns(pl.Series(column, named(ratings))))
    assert Ratings.of(table, RatingColumns(grade="grade")).columns.text == ("title", "description")
    assert Ratings.of(table, RatingColumns(text=["title", column], grade="grade")).columns.text == ("title", column)


def test_the_group_column_is_text_only_on_request(cli, ratings, tmp_path):
    rows = ratings.with_columns(shop_name=pl.Series([f"shop {row % 7}" for row in range(len(ratings))]))
    assert quick(group="shop_name").fit(rows, "grade").model_.columns.text == ("title", "description")
    assert quick(text="title", group="title").fit(rows, "grade").model_.columns.text == ("title",)
    rows.write_csv(data := tmp_path / "shops.csv")
    cli("train", "relevance", data, "--group", "shop_name", "--method", "baseline", "-o", tmp_path / "m.lxt")
    assert cli("info", tmp_path / "m.lxt", "--json").json["text"] == ["title", "description"]


def test_grades_taken_from_the_frame_are_not_text_nor_written_twice(ratings):
    rows = ratings.drop("grade").with_columns(name=named(ratings))
    model = quick(grades=NAMES).fit(rows, rows["name"])
    assert model.model_.columns.text == ("title", "description")
    assert model.held_out_.out_of_fold.columns == [*rows.columns, "prediction", "score", "gap"]


def test_grades_may_be_ordered_categories_booleans_or_reversed_numbers(ratings):
    rows, grades = ratings.drop("grade"), ratings["grade"].to_numpy()
    expected = quick().fit(rows, grades).predict(rows)
    for y in pd.Categorical(named(ratings), NAMES, ordered=True), pl.Series(named(ratings)).cast(pl.Enum(NAMES)):
        assert quick().fit(rows, y).predict(rows).tolist() == [NAMES[grade - 1] for grade in expected]
    assert quick(grades=[4, 3, 2, 1]).fit(rows, 5 - grades).predict(rows).tolist() == (5 - expected).tolist()
    good = grades > 2
    assert quick().fit(rows, good).score(rows, pd.Series(good)) == quick().fit(rows, 1 * good).score(rows, 1 * good)
    with pytest.raises(InputError, match="worst first"):
        quick().fit(rows, pd.Categorical(named(ratings)))


def test_a_fractional_grade_counts_however_many_digits_it_has(ratings):
    thirds = ratings["grade"].to_numpy() / 3
    model = quick().fit(ratings, thirds)
    exact = model.evaluate(ratings, thirds)
    for written in thirds.astype(np.float32), thirds.round(2):
        result = model.evaluate(ratings, written)
        assert (result.accuracy, result.kappa) == (exact.accuracy, exact.kappa)


def test_an_empty_variance_counts_as_the_mean():
    rows = {"query": ["a"] * 4, "title": ["b"] * 4, "grade": [1, 3, 1, 3], "variance": [0, 2, None, 1]}
    weights = Ratings.of(as_table(rows), RatingColumns(variance="variance")).weights
    assert weights / weights[0] == pytest.approx([1, 1 / 3, 1 / 2, 1 / 2])


def test_queries_written_once_as_in_merged_cells_are_refused(grader, ratings):
    once = pl.when(pl.col("query").is_first_distinct()).then("query")
    with pytest.raises(InputError, match=r"query is empty on .* first on row 2 "):
        quick().fit(ratings.with_columns(once), "grade")
    with pytest.raises(InputError, match="query is empty on 40 of 50 rows"):
        grader.judge(pl.read_csv(FOLDER / "results_a.csv").with_columns(once))


def test_columns_may_be_numbered_from_zero(ratings):
    model = quick(query=0, text=[1, 2]).fit(pd.DataFrame(ratings.rows()), "3")
    assert model.model_.columns.query == "0"


def test_explain_takes_one_row_in_any_form(grader, ratings):
    frame, expected = pd.DataFrame(ratings.to_dicts()), grader.explain(*ratings.row(3)[:3]).score
    for row in frame.iloc[3], frame.iloc[[3]], ratings[3], ratings.row(3, named=True):
        assert grader.explain(row).score == expected
    with pytest.raises(InputError, match="not 2 rows"):
        grader.explain(frame[:2])


def test_an_index_ranks_with_the_model_that_is_asked(grader, ratings):
    other, catalog = quick().fit(ratings, "grade"), FOLDER / "catalog.csv"
    assert other.rank("mouse", grader.index(catalog)).hits == other.rank("mouse", catalog).hits


def test_each_engine_may_have_its_own_name_for_the_position(grader):
    first, second = (pl.read_csv(FOLDER / f"results_{engine}.csv") for engine in "ab")
    assert grader.judge(first, second.rename({"position": "rank"})).verdict == grader.judge(first, second).verdict


def test_copies_written_differently_are_held_out_together(ratings):
    copies = [ratings.with_columns(pl.col("title") + size) for size in (" 16GB", " 16 GB")]
    assert quick(holdout=0.3).fit(pl.concat(copies), "grade").held_out_.rows_in_training == 0


def test_predict_takes_other_column_names(cli, grader, grader_file, ratings, tmp_path):
    ratings.rename({"query": "q", "title": "name"}).write_csv(data := tmp_path / "new.csv")
    names = "--query", "q", "--text", "name", "--text", "description"
    cli("predict", grader_file, data, *names, "-o", tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv")
    assert written.columns == ["q", "name", "description", "grade", "prediction", "score"]
    assert written["score"].to_list() == pytest.approx(grader.decision_function(ratings))


def test_training_names_its_model_in_json_as_the_other_jobs_do(cli, tmp_path):
    path = tmp_path / "m.lxt"
    result = cli("train", "relevance", FOLDER / "ratings.csv", "--method", "baseline", "-o", path, "--json").json
    assert (result["kind"], result["model"], result["text"]) == ("relevance", str(path), ["title", "description"])
