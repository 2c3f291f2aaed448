import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import cohen_kappa_score, confusion_matrix, ndcg_score
from sklearn.model_selection import GridSearchCV

import lextally as lt
from lextally.io.containers import as_table
from lextally.io.modelfile import read_model, save_model
from lextally.learn.ranking import kappa_interval
from lextally.relevance.training import gaussian_process
from lextally.relevance.training.featurizing import MAX_NEIGHBOURS, choose_neighbours


def model(**options):
    return lt.RelevanceModel("query", "title", **options)


def test_learns_a_rule_that_carries_over_to_new_queries(searches):
    trained, new = model().fit(searches(600), "grade"), searches(300, seed=1)
    result = trained.evaluate(new)
    assert result.seen is None
    assert result.unseen.kappa > 0.95 > 0.3 > model(method="baseline").fit(searches(600), "grade").score(new)


def test_learns_what_only_the_rated_rows_of_a_query_can_tell():
    random = np.random.default_rng(0)
    query, brand = random.integers(30, size=900), random.integers(2, size=900)
    titles = [f"{['acme', 'zenith'][b]} {n}" for n, b in enumerate(brand)]
    rows = {"query": [f"thing {1000 + q}" for q in query], "title": titles}
    result = model().fit(rows, 1 + 2 * (random.permutation(30)[query] % 2 ^ brand)).held_out_
    assert result.seen.kappa > 0.95
    assert result.unseen.kappa < 0.3


@pytest.mark.parametrize("copies", [1, 5])
def test_shuffled_grades_score_near_zero(searches, copies):
    rows = searches(1500 // copies)
    rows = pl.concat([rows.with_columns(rows["grade"].shuffle(seed=0))] * copies)
    result = model().fit(rows, "grade").held_out_
    assert abs(result.seen.kappa) < 0.12
    assert abs(result.unseen.kappa) < 0.12


def test_a_rows_held_out_score_hardly_moves_with_its_own_grade(searches):
    """Only the three numbers of the blend could carry it back, by way of the other folds' scores."""
    rows = searches(800).with_row_index()
    flipped = np.where(np.arange(800) == 0, 1 if rows["grade"][0] > 2 else 4, rows["grade"])
    results = [model().fit(rows, grades).held_out_.out_of_fold for grades in (rows["grade"], flipped)]
    before, after = (result.filter(pl.col("index") == "0")["score"][0] for result in results)
    assert after == pytest.approx(before, abs=0.01)
    assert results[1]["index"][0] == "0"  # And it is now the most disputed row.


def test_the_process_equals_solving_without_the_row(grader, ratings):
    features = grader.model_.featurizer(as_table(ratings))
    similarity, rows = features.similarities, choose_neighbours(features.batch.pairs)
    errors = np.random.default_rng(0).normal(size=len(rows))
    leave_one_out = gaussian_process._solve(similarity, rows, errors, np.ones(len(rows)))[1]
    size = np.diff(similarity.bounds)[rows[0]]
    square = np.array([similarity.covariance[similarity.bounds[row] :][:size] for row in rows[:size]], float)
    expected = square[0, 1:] @ np.linalg.solve(square[1:, 1:] + np.eye(size - 1), errors[1:size])
    assert leave_one_out[0] == pytest.approx(expected, abs=1e-5)


def test_a_row_alone_and_among_a_thousand(grader, ratings):
    random = np.random.default_rng(0)
    rows = pl.DataFrame({name: random.choice(ratings[name].to_numpy(), 1000) for name in ratings.columns[:3]})
    rows = pl.concat([rows, pl.DataFrame([["cofee novelword", "Novelword 9x", "é"]], rows.columns, orient="row")])
    together = grader.decision_function(rows)
    for row in [*range(40), 1000]:
        assert grader.decision_function(rows[row])[0] == together[row]


def test_one_thread_and_two_give_the_same_file(searches, tmp_path):
    for threads in (1, 2):
        model(threads=threads).fit(searches(500), "grade").save(tmp_path / f"{threads}.lxt")
    assert (tmp_path / "1.lxt").read_bytes() == (tmp_path / "2.lxt").read_bytes()


def test_work_for_a_row_does_not_grow_with_its_query(searches):
    rows = searches(2000, queries=1)
    trained = model().fit(rows, "grade")
    assert trained.model_.featurizer(as_table(rows)).similarities.bounds[-1] == 2000 * MAX_NEIGHBOURS
    assert trained.held_out_.seen.kappa > 0.95
    assert trained.held_out_.unseen is None


@pytest.mark.parametrize("method", ["auto", "baseline"])
def test_saved_pickled_and_threaded_models_agree(ratings, tmp_path, method):
    trained = lt.RelevanceModel(method=method).fit(ratings, "grade")
    trained.save(tmp_path / "m.lxt")
    rows = pl.concat([ratings, ratings.with_columns(query=pl.col("query") + " sale")])
    loaded, expected = lt.load(tmp_path / "m.lxt"), trained.decision_function(rows)
    assert (tmp_path / "m.lxt").stat().st_size == trained.held_out_.size_bytes
    with ThreadPoolExecutor(3) as pool:
        copies = [loaded, loaded, pickle.loads(pickle.dumps(loaded))]
        assert all((scores == expected).all() for scores in pool.map(lambda m: m.decision_function(rows), copies))


def test_arrays_that_do_not_fit_together_are_refused(grader_file, tmp_path):
    saved = read_model(grader_file)
    indices = ("roots", "feature", "children", "columns", ".offsets", "0.words", "bands")
    changes = [
        (name, array[:-1]) for name, array in saved.arrays.items() if not name.endswith(("roots", "trained", "typed"))
    ]
    changes += [(name, a + np.iinfo(a.dtype).max // 2) for name, a in saved.arrays.items() if name.endswith(indices)]
    for name, array in changes:
        save_model(tmp_path / "bad.lxt", saved.kind, saved.meta, saved.arrays | {name: array})
        with pytest.raises(lt.InputError, match="damaged"):
            lt.load(tmp_path / "bad.lxt")


def test_metrics_equal_scikit_learns(searches):
    rows, random = searches(900), np.random.default_rng(0)
    rows = rows.with_columns(grade=(rows["grade"] + random.integers(-1, 2, 900)).clip(1, 4))
    trained, test = model().fit(rows[:500], "grade"), rows[500:]
    result, true, scores = trained.evaluate(test), test["grade"].to_numpy(), trained.decision_function(test)
    assert result.kappa == pytest.approx(cohen_kappa_score(true, trained.predict(test), weights="quadratic"))
    assert result.kappa_rounded == pytest.approx(cohen_kappa_score(true, np.rint(scores), weights="quadratic"))
    assert result.kappa > result.kappa_rounded
    assert (result.confusion == confusion_matrix(true, trained.predict(test))).all()
    assert result.rmse == pytest.approx(np.sqrt(np.mean((true - scores) ** 2)))
    masks = [(test["query"] == query).to_numpy() for query in test["query"].unique()]
    assert result.ndcg == pytest.approx(np.mean([ndcg_score([true[m] - 1], [scores[m]], k=10) for m in masks]))
    assert result.worst_queries[0].rmse == pytest.approx(max(np.mean((true - scores)[m] ** 2) ** 0.5 for m in masks))


def test_scoring_the_training_rows_is_flagged(grader, ratings, caplog):
    assert grader.evaluate(ratings).rows_in_training == len(ratings)
    assert "flatters" in caplog.text


@pytest.mark.parametrize("written", [[0, 1, 3, 7], [0.0, 0.5, 1.0, 1.5], ["None", "001", "01", "top"]])
def test_predictions_are_written_like_the_grades(searches, written):
    rows = searches(400)
    grades = [written[grade - 1] for grade in rows["grade"]]
    predictions = (
        model(grades=written if isinstance(written[0], str) else None).fit(rows, grades).predict(rows).tolist()
    )
    assert set(map(repr, predictions)) == set(map(repr, written))
    assert np.mean([ours == theirs for ours, theirs in zip(predictions, grades, strict=True)]) > 0.9


def test_fractional_grades_give_fractional_predictions(searches):
    rows = searches(400)
    grades = rows["grade"].to_numpy() + np.random.default_rng(0).uniform(-0.2, 0.2, 400)
    trained = model().fit(rows, grades)
    assert trained.predict(rows) == pytest.approx(trained.decision_function(rows), abs=0.001)
    assert trained.held_out_.grades == ["1", "2", "3", "4"]
    assert trained.held_out_.rmse < 0.2


@pytest.mark.parametrize("by", ["weight", "variance"])
def test_doubtful_rows_count_for_less(searches, by):
    rows, wrong = searches(600), np.arange(600) % 2 == 0
    grades = np.where(wrong, 5 - rows["grade"], rows["grade"])
    if by == "weight":
        trained = model().fit(rows, grades, sample_weight=np.where(wrong, 0.01, 1))
    else:
        trained = model(variance="spread").fit(rows.with_columns(spread=wrong * 100), grades)
    assert trained.score(searches(200, seed=1), "grade") > 0.9  # New rows have no such column.


def test_holdout_latest_and_group(searches):
    rows = searches(400).with_row_index("day")
    assert model(holdout=0.25).fit(rows, "grade").held_out_.held_out["rows"] == 100
    newest = model(latest="day").fit(rows, "grade").held_out_
    assert (newest.out_of_fold["day"].cast(int).min(), newest.rows) == (320, 400)
    assert model(holdout=0.25, group="query").fit(rows, "grade").held_out_.seen is None


def test_empty_and_odd_rows_get_a_grade(ratings):
    trained = lt.RelevanceModel("query", ["title", "description"]).fit(ratings.with_columns(description=None), "grade")
    rows = {"query": ["", "???", "未知", "mouse " * 3000], "title": ["", "", "未知的", "mouse pad " * 20_000]}
    assert set(trained.predict(rows | {"description": [None, "a", "", "\0"]})) <= {1, 2, 3, 4}
    assert len(trained.predict(ratings[:0])) == 0


def test_the_order_of_the_fields_does_not_matter(grader, ratings):
    other = lt.RelevanceModel("query", ["description", "title"]).fit(ratings, "grade")
    assert (other.decision_function(ratings) == grader.decision_function(ratings)).all()


def test_a_row_of_totals_is_not_scored(grader):
    with pytest.raises(lt.InputError, match=r"row 1 .* far outside"):
        grader.evaluate([{"query": "Total", "title": "", "description": ""}], [410])


def test_any_number_of_fields(ratings):
    fields = {f"extra {n}": ratings["description"].shuffle(seed=n) for n in range(5)}
    assert (
        lt.RelevanceModel("query", [*fields, "title"]).fit(ratings.with_columns(**fields), "grade").held_out_.kappa
        > 0.5
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"grade": 2}, {}, "All the grades are equal"),
        ({"grade": None}, {}, "no row with a grade"),
        ({"title": pl.lit("")}, {}, "No text has a word"),
        ({"query": pl.lit("!")}, {}, "No query has a word"),
        ({"query": pl.lit("a"), "title": pl.lit("b")}, {}, "at least 5 different rated rows"),
        ({"spread": -1}, {"variance": "spread"}, "row 1 .* below 0"),
        ({}, {"variance": "grade"}, "two jobs"),
        ({"grade": pl.col("grade").shift(1, fill_value=44)}, {}, "row 1 .* is 44, far outside the scale of 1 to 4"),
        ({}, {"memory": "1MB"}, "Raise memory"),
        ({}, {"method": "svm"}, "Choose from: auto, baseline"),
        ({}, {"grades": "good,Good"}, "different names"),
    ],
)
def test_refusals(ratings, change, options, message):
    with pytest.raises(lt.InputError, match=message):
        model(**options).fit(ratings.with_columns(**change), "grade")


def test_scikit_learns_protocol(searches):
    frame = searches(300).to_pandas()
    with pytest.raises(NotFittedError):
        clone(model()).predict(frame)
    search = GridSearchCV(model(), {"method": ["baseline", "auto"]}, cv=2).fit(
        frame[["query", "title"]], frame["grade"]
    )
    assert search.best_params_ == {"method": "auto"}


def test_crowdflower_beats_the_usual_tutorial(data):
    frame = pl.read_csv(data / "relevance" / "crowdflower.csv.gz")
    third = np.arange(len(frame)) % 3 == 0
    assert lt.RelevanceModel().fit(frame.filter(third), "median_relevance").score(frame.filter(~third)) > 0.67


def test_baselines_are_those_of_knowing_nothing(grader, ratings):
    baseline, grades = grader.held_out_.unseen.baseline, ratings["grade"].to_numpy()
    always = DummyClassifier().fit(grades[:, None], grades).predict(grades[:, None])
    assert (baseline.grade, baseline.accuracy) == (str(always[0]), np.mean(always == grades))
    assert baseline.kappa == pytest.approx(cohen_kappa_score(grades, always, weights="quadratic"))
    assert baseline.rmse == pytest.approx(grades.std())
    lists, random = [part["grade"].to_numpy() - 1 for part in ratings.partition_by("query")], np.random.default_rng(0)
    shuffled = [ndcg_score(np.tile(g, (300, 1)), random.random((300, len(g))), k=10, ignore_ties=True) for g in lists]
    assert baseline.ndcg == pytest.approx(np.mean(shuffled), abs=0.01)


def noisy(rows, seed=0):
    noise = np.random.default_rng(seed).integers(-2, 3, len(rows))
    return rows.with_columns(grade=(rows["grade"] + noise).clip(1, 4))


@pytest.mark.parametrize("column", ["query", "title"])
def test_near_copies_neither_flatter_the_score_nor_narrow_its_interval(searches, column):
    rows = noisy(searches(1100, queries=60))
    train, test = rows[:300], rows[300:]
    thrice = pl.concat([train] * 3).with_columns(pl.format("{} ref {}", column, pl.int_range(900) * 997 + 10**5))
    once, copied = model().fit(train, "grade"), model().fit(thrice, "grade")
    assert copied.held_out_.kappa < once.score(test) + 0.08
    assert np.ptp(copied.held_out_.interval) > 0.75 * np.ptp(once.held_out_.interval)
    assert np.ptp(once.evaluate(thrice).interval) == pytest.approx(np.ptp(once.evaluate(train).interval), rel=0.35)


def test_the_interval_holds_the_true_kappa():
    random, groups = np.random.default_rng(0), np.arange(400) // 10

    def draw(groups):
        true = random.integers(1, 5, len(groups))
        errors = random.normal(size=groups.max() + 1)[groups] + random.normal(size=len(groups))
        return true.astype(float), np.rint(true + 0.7 * errors).clip(1, 4)

    truth = cohen_kappa_score(*draw(np.arange(200_000) // 10), weights="quadratic")
    intervals = np.array([kappa_interval(*draw(groups), groups) for _ in range(400)])
    assert 0.91 < np.mean((intervals[:, 0] < truth) & (truth < intervals[:, 1])) < 0.98


def test_a_loaded_model_trains_itself_again(ratings, tmp_path):
    rows, cleaning = (
        ratings.with_columns(spread=pl.int_range(pl.len()) % 3),
        lt.Cleaning("no-stems", stop_words=["for"]),
    )
    first = lt.RelevanceModel(
        text=["title", "description"], variance="spread", cleaning=cleaning, holdout=0.3, group="title", seed=3
    )
    first.fit(rows, "grade").save(tmp_path / "first.lxt")
    clone(lt.load(tmp_path / "first.lxt")).fit(rows, "grade").save(tmp_path / "again.lxt")
    assert (tmp_path / "again.lxt").read_bytes() == (tmp_path / "first.lxt").read_bytes()
    assert lt.load(tmp_path / "first.lxt").feature_names_in_.tolist() == ["query", "title", "description"]


def test_a_model_of_format_1_describes_itself_as_a_new_one_does(grader):
    old, new = (
        lt.load(Path(__file__).parents[1] / "released/format-1/relevance.lxt").model_.info(),
        grader.model_.info(),
    )
    assert (list(old), list(old["held_out"])) == (list(new), list(new["held_out"]))
    assert old["held_out"]["score"] == old["held_out"]["kappa_seen"] > 0.7


def test_weighted_score_and_predict_file(grader, ratings, tmp_path):
    rows, weights = noisy(ratings), np.arange(len(ratings)) % 4
    expected = cohen_kappa_score(rows["grade"], grader.predict(rows), weights="quadratic", sample_weight=weights)
    assert grader.score(X=rows, y=rows["grade"], sample_weight=weights) == pytest.approx(expected)
    rows.write_csv(tmp_path / "rows.csv")
    assert grader.predict_file(tmp_path / "rows.csv", tmp_path / "out.csv") == len(rows)
    assert pl.read_csv(tmp_path / "out.csv")["prediction"].to_list() == grader.predict(rows).tolist()
