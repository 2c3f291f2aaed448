import json
import pickle
import re
import shlex
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import lextally as lt
from lextally.classify.tuning.grid import DEFAULT_GRID, Grid
from lextally.samples import FOLDER

TICKETS = FOLDER / "tickets.csv"
SKLEARN = lt.Cleaning(tokens="sklearn")
SMALL = {"svm": {"clean": ["none", "stems"], "C": [0.1, 1]}, "nb": {"min_df": [1, 9999], "alpha": [0.1, 1]}}


@pytest.fixture
def grid_file(tmp_path):
    def write(text):
        (tmp_path / "grid.toml").write_bytes(text.encode())
        return tmp_path / "grid.toml"

    return write


def pipeline(setting):
    lengths = [int(length) for length in setting["ngrams"].split("-")]
    limits = {name: setting[name] for name in ("min_df", "max_df") if name in setting}
    stop_words = "english" if setting.get("stop_words") == "english" else None
    count = CountVectorizer(ngram_range=(lengths[0], lengths[-1]), stop_words=stop_words, **limits)
    learner = {
        "nb": lambda: MultinomialNB(alpha=setting["alpha"]),
        "svm": lambda: LinearSVC(C=setting["C"]),
        "logistic": lambda: LogisticRegression(C=setting["C"], tol=1e-6, max_iter=1000),
    }[setting["method"]]()
    return make_pipeline(count, *[TfidfTransformer(sublinear_tf=True)] * (setting["weighting"] == "tfidf"), learner)


def settings(grid, cleaning=None, **fixed):
    return [setting.values for setting in Grid.of(grid, fixed, lt.Cleaning.of(cleaning)).settings()]


def noise(rows, seed):
    random = np.random.default_rng(seed)
    texts = [" ".join(f"w{word}" for word in random.zipf(1.2, 12) % 200) for _ in range(rows)]
    return texts, np.arange(rows) % 2


def test_every_setting_scores_as_a_scikit_learn_pipeline_does(tickets):
    limits = {"stop_words": ["none", "english"], "min_df": [1, 2], "max_df": [0.05, 1.0], "ngrams": ["1", "1-2"]}
    grid = {"weighting": ["counts", "tfidf"], "nb": {**limits, "alpha": 0.1}, "svm": {"C": [0.1, 1]}}
    result = lt.tune(tickets, "label", grid | {"logistic": {"C": [1, 2, 10]}}, cleaning=SKLEARN, text="text")
    assert len(result.trials) == 42
    for trial in result.trials:
        cv = PredefinedSplit(result.folds)
        scores = cross_val_score(pipeline(trial.setting), tickets["text"].to_list(), tickets["label"], cv=cv)
        if trial.setting["method"] == "nb":
            assert trial.scores == pytest.approx(scores), trial.setting
            assert (trial.mean, trial.spread) == pytest.approx((scores.mean(), scores.std()))
        assert trial.mean == pytest.approx(scores.mean(), abs=0.008), trial.setting  # Two rows.
    assert [trial.mean for trial in result.trials] == pytest.approx(sorted(t.mean for t in result.trials)[::-1])


def test_the_held_out_score_is_that_of_nested_cross_validation(tickets):
    grid = {"ngrams": ["1", "1-2"], "stop_words": ["none", "english"], "nb": {"alpha": [0.01, 1]}}
    result = lt.tune(tickets, "label", grid, cleaning=SKLEARN, text="text")
    texts, labels = np.array(tickets["text"], object), tickets["label"].to_numpy()
    said = np.empty(len(labels), object)
    for fold in range(5):
        rest = result.folds != fold
        cv = PredefinedSplit(result.folds[rest])

        def right(learner, rest=rest, cv=cv):
            return (cross_val_predict(learner, texts[rest], labels[rest], cv=cv) == labels[rest]).sum()

        best = max(map(pipeline, settings(grid, SKLEARN)), key=right)
        said[~rest] = best.fit(texts[rest], labels[rest]).predict(texts[~rest])
    assert result.grid_held_out["accuracy"] == pytest.approx((said == labels).mean())
    assert result.grid_held_out["macro_f1"] == pytest.approx(f1_score(labels, said, average="macro"))


@pytest.mark.parametrize("holdout", [None, 0.5])
def test_on_random_labels_the_winner_looks_good_but_the_held_out_score_is_chance(holdout):
    grid = {"ngrams": ["1", "2", "3"], "max_features": [3, 10, 30, 100], "nb": {"alpha": [0.01, 1]}}
    results = [lt.tune(*noise(120, seed), grid, holdout=holdout, threads=1) for seed in range(16)]
    assert np.mean([result.best.mean for result in results]) > 0.56
    assert np.mean([result.grid_held_out["accuracy"] for result in results]) == pytest.approx(0.5, abs=0.035)


def test_a_grid_that_is_worse_than_plain_training_does_not_win(tickets):
    result = lt.tune(tickets, "label", {"nb": {"alpha": [300, 1000]}}, text="text")
    plain = lt.Classifier(text="text").fit(tickets, "label")
    assert result.default_won and result.accuracy == plain.held_out_.accuracy > result.best.mean + 0.1
    np.testing.assert_array_equal(result.model.predict_proba(tickets), plain.predict_proba(tickets))


def test_the_grid_wins_if_plain_training_does_not_fit_in_memory(tickets):
    result = lt.tune(tickets, "label", {"alpha": [0.1, 1]}, text="text", memory="1MB", threads=1)
    assert result.model.method == "nb" and "memory budget" in result.verdict()
    assert "could not run" in lt.Report(result).html


def test_plain_training_keeps_the_options_that_were_fixed(tickets):
    result = lt.tune(tickets, "label", {"alpha": [300, 1000]}, text="text", method="nb", min_df=2)
    assert result.default_won and (result.model.method, result.model.min_df, result.model.alpha) == ("nb", 2, None)


def test_an_option_that_no_learner_takes_is_refused():
    assert {setting["alpha"] for setting in settings(None, method="nbsvm", alpha=0.5)} == {0.5}
    with pytest.raises(lt.InputError, match="C does not apply to nb"):
        settings(None, method="nb", C=1)


def test_copies_share_a_fold():
    texts, labels = noise(100, 0)
    result = lt.tune(texts * 5, np.tile(labels, 5), {"C": [1, 10]})
    assert (result.folds.reshape(5, -1) == result.folds[:100]).all()
    assert result.best.mean < 0.65


def test_groups_and_dates_decide_what_is_held_out(tickets):
    rows = tickets.with_columns(customer=(pl.int_range(pl.len()) // 10).cast(pl.String))
    grouped = lt.tune(rows, "label", {"C": 1}, text="text", group="customer")
    assert rows.with_columns(fold=grouped.folds).n_unique(["customer", "fold"]) == rows["customer"].n_unique()
    latest = lt.tune(rows, "label", {"C": [0.1, 1]}, text="text", latest="date")
    assert latest.held_out["rows"] == (latest.folds == 0).sum() > 40
    assert rows.filter(latest.folds == 0)["date"].min() > rows["date"].sort()[200]
    assert latest.best.spread is None


@pytest.mark.parametrize(
    ("cleaning", "grid"),
    [
        (None, {"method": "svm", "clean": "stems", "stop_words": "english", "length": True, "C": [0.3, 1]}),
        ("numbers", {"method": "nb", "clean": "lemmas", "stop_words": [["my", "the"]], "min_df": 2, "ngrams": (1, 2)}),
        ("stems", {"method": "nbsvm", "clean": "html,punctuation,no-case", "max_df": 0.2}),
        (lt.Cleaning(replace={"log in": "login"}), {"method": "logistic", "clean": "stems", "max_features": 300}),
    ],
)
def test_the_refitted_model_is_the_setting_trained_by_itself(tickets, cleaning, grid):
    result = lt.tune(tickets, "label", grid, cleaning=cleaning, text="text", category="channel")
    alone = clone(result.model).fit(tickets, "label")
    assert result.model.model_.tokenizer == alone.model_.tokenizer
    np.testing.assert_array_equal(result.model.predict_proba(tickets), alone.predict_proba(tickets))
    scores = cross_val_score(alone, tickets, tickets["label"].to_list(), cv=PredefinedSplit(result.folds))
    assert result.winner.mean == pytest.approx(scores.mean(), abs=0.011)  # Three rows.


def test_length_wins_where_only_length_tells():
    sizes = np.random.default_rng(0).integers(4, 16, 200)
    texts = [" ".join(f"r{row}w{word}" for word in range(size)) + " a" for row, size in enumerate(sizes)]
    result = lt.tune(texts, sizes > 6, {"length": [False, True], "C": 1})
    assert result.best.setting["length"] and result.best.mean == 1 and result.trials[1].mean < 0.85
    assert result.model.predict(["one two three four a"]).tolist() == [False]


def test_alpha_zero_runs_and_absurd_values_spoil_only_their_own_trials(tickets):
    good = {"nb": {"alpha": [0, 1]}, "svm": {"C": [1]}, "logistic": {"C": [10]}}
    bad = {
        "nb": {"alpha": [0, -1, 1, float("nan")], "min_df": [None, 10**9, 2.5]},
        "svm": {"C": [1e300, 1, 0, "1", True, [1]], "clean": ["none", "stemz", 7], "ngrams": ["1-2", "3-1"]},
        "logistic": {"C": [10, float("inf"), 1e8], "max_df": [1.0, 1], "stop_words": ["none", "no-such-list"]},
    }
    expected, result = (lt.tune(tickets, "label", grid, text="text") for grid in (good, bad))
    ran = [trial for trial in result.trials if not trial.error]
    assert result.trials[: len(ran)] == ran and len(ran) == 5
    assert [trial.scores for trial in ran if trial.setting.get("C") != 1e8] == [t.scores for t in expected.trials]
    assert min(trial.mean for trial in ran) > 0.5
    for cause in ("alpha must", "min_df=1000000000", "C must", "'stemz'", "'3-1'", "write 1.0", "no-such-list"):
        assert any(cause in error for error in result.failures()), cause
    json.dumps(result.to_dict(), allow_nan=False)
    assert "of the settings failed" in lt.Report(result).html


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ("C = [1, 2", [], "not TOML"),
        ("gamma = [1]", [], "cannot be 'gamma'. Choose from: method"),
        ("# nothing", [], "The grid is empty"),
        ("C = []", [], "no values for C"),
        ("C = 1\nc = 2", [], "names C twice"),
        ("svm = [1]", [], "svm takes a table"),
        ("method = 'auto'", [], "method cannot be 'auto'"),
        ("[nb]\nC = 1", [], "C does not apply to nb"),
        ("method = 'svm'\nalpha = 1", [], "alpha does not apply to svm"),
        ("[svm]\nmin_df = [1, 2]", ["--min-df", "3"], "min_df is set both by the grid and by an option"),
        ("C = -1", [], "No setting of the grid can run. C must be"),
        ("min_df = 9999", [], "No setting of the grid can run. min_df=9999 leaves no feature"),
        (f"C = {list(range(1, 200))}\nmin_df = {list(range(200))}", [], "39,800 settings"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_faulty_grid_is_refused_with_its_cause(cli, grid_file, grid, options, message):
    assert message in cli("tune", TICKETS, "--grid", grid_file(grid), *options, code=2).err


def test_a_grid_as_people_type_it(grid_file):
    typed = grid_file('\ufeffMin-DF = [1, 2]\r\nngram_range = [[1, 2]]\r\nclean = ["", "None"]\r\n[SVM]\r\nc = 1\r\n')
    assert settings(typed) == settings({"min_df": np.arange(1, 3), "clean": "none", "ngrams": (1, 2), "C": 1})
    assert len(settings(typed)) == 2
    assert len(settings({"min_df": [1, 1.0], "C": 1})) == 2  # One row, and all rows.


def test_options_narrow_the_default_grid():
    narrowed = settings(None, lt.Cleaning("stems", stop_words=["the"]), method="svm", ngram_range=(1, 3), min_df=4)
    assert [(s["method"], s["ngrams"], s["min_df"], s["C"]) for s in narrowed] == [
        ("svm", "1-3", 4, cost) for cost in DEFAULT_GRID["svm"]["C"]
    ]
    assert {s["stop_words"] for s in settings(None, lt.Cleaning(language="de"))} == {"none", "german"}


def test_the_manual_shows_the_default_grid():
    page = (Path(__file__).parents[2] / "docs" / "tuning.md").read_text("utf-8")
    assert tomllib.loads(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0]) == DEFAULT_GRID


def test_the_default_grid_leaves_out_cleaning_that_the_language_lacks():
    found = Grid.of(None, {}, lt.Cleaning(language="zh")).settings()
    assert found and not any(setting.error for setting in found)


def test_data_that_cannot_be_tuned_is_refused():
    with pytest.raises(lt.InputError, match="Too few rows"):
        lt.tune(["a", "b"] * 9, ["x", "y"] * 9)
    with pytest.raises(lt.InputError, match="only the class 'x'"):
        lt.tune(["a", "b", "c"], ["x"] * 3)
    with pytest.raises(lt.InputError, match="one label to a row"):
        lt.tune(["a", "b", "c"], [["x"], ["x", "y"], ["y"]])


def test_a_class_with_one_row_is_named_once(caplog):
    result = lt.tune(["red", "red hat", "blue", "blue hat", "odd"], list("aabbc"), {"method": ["nb", "logistic"]})
    assert caplog.text.count("Only one row teaches 'c'") == 1 and not result.failures()


def test_a_winner_at_the_edge_of_the_grid_is_pointed_out(tickets):
    def advice(*alphas):  # Plain training does not fit in this memory, so the grid wins.
        return lt.tune(tickets, "label", {"alpha": alphas}, text="text", memory="1MB", threads=1).advice()

    assert "best alpha is the lowest" in advice(3, 30, 300)
    assert advice(3, 300) is None


def test_the_command_ranks_saves_and_reports(cli, grid_file, tmp_path):
    grid, model, again = grid_file("ngrams = ['1', '1-2']\nC = [0.1, 1, -1]"), tmp_path / "m.lxt", tmp_path / "n.lxt"
    result = cli("tune", TICKETS, "--grid", grid, "-o", model, "--report", tmp_path / "r.html", "--json").json
    assert result["size_bytes"] == model.stat().st_size and len(result["trials"]) == 6
    assert cli("info", model, "--json").json["held_out"]["accuracy"] == result["accuracy"] != result["best"]["mean"]
    assert f"{result['best']['mean']:.1%}" in (tmp_path / "r.html").read_text().split('class="heat')[1]
    shown = cli("tune", TICKETS, "--grid", grid).out
    assert f"Held-out accuracy: {result['accuracy']:.2%}" in shown and "2 of them failed: C must be" in shown
    options = next(line for line in shown.splitlines() if line.startswith("Best: ")).split()[1:]
    assert shlex.split(result["command"]) == [
        "lextally",
        "train",
        "classifier",
        str(TICKETS),
        *options,
        "-o",
        "best.lxt",
    ]
    cli("train", "classifier", TICKETS, *options, "-o", again)
    np.testing.assert_array_equal(lt.load(model).model_.coefficients, lt.load(again).model_.coefficients)
    assert "also an input" in cli("tune", TICKETS, "--grid", grid, "-o", grid, code=2).err


def test_markup_in_a_grid_stays_text(tickets):
    result = lt.tune(tickets, "label", {"stop_words": ["none", ["<script>x"], "<script>y"], "C": 1}, text="text")
    page = lt.Report(result).html
    assert "&lt;script&gt;x" in page and "<script>x" not in page and "<script>y" not in page


def test_results_are_the_same_on_one_thread_on_two_and_on_a_cluster(cli, grid_file, tickets, tmp_path):
    import distributed

    def outcome(data, **running):
        result = lt.tune(data, "label", SMALL, text="text", **running)
        result.model.save(tmp_path / "m.lxt")
        return replace(pickle.loads(pickle.dumps(result)), model=None), (tmp_path / "m.lxt").read_bytes()

    assert outcome(TICKETS, threads=1) == outcome(TICKETS, threads=2)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        assert outcome(TICKETS, scheduler=client) == outcome(TICKETS)
        assert outcome(tickets, scheduler=client) == outcome(tickets)
        command = "tune", TICKETS, "--grid", grid_file("C = 1"), "--scheduler", cluster.scheduler_address, "--json"
        remote, local = cli(*command).json, lt.tune(TICKETS, grid={"C": 1})
        assert remote["accuracy"] == local.accuracy
        assert remote["warnings"] == list(local.warnings) == ["Left out 3 of 294 rows: no text."]
        assert "no column" in cli(*command, "--label", "nope", code=2).err.lower()


def test_the_winning_options_keep_the_cleaning_that_was_given():
    grid = {"clean": ["stems"], "stop_words": [["the", "a"]], "alpha": [0.1]}
    best = lt.tune(TICKETS, "label", grid, text="text", cleaning=lt.Cleaning("numbers", "fr")).best
    assert best.options == (
        "--method nb --clean numbers,stems --stop-words FILE --ngrams 1 --weighting counts --alpha 0.1 --language fr"
    )


@pytest.mark.parametrize(("keywords", "message"), [({"alpha": [0.1, 1]}, "pass grid="), ({"alpah": 1}, "A keyword")])
def test_a_faulty_keyword_is_refused_as_a_keyword(keywords, message):
    with pytest.raises(lt.InputError, match=message):
        lt.tune(TICKETS, "label", **keywords)
