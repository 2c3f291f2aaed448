"""Rare classes, thresholds, scales, test rows and familiarity."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.base import clone

import lextally as lt
from lextally.samples import FOLDER


@pytest.fixture(scope="module")
def rare(topics):
    """Make rows of which so many classes in 25 keep their label, and the rest are "other"."""

    def make(rows, kept=1, seed=0):
        texts, labels = topics(rows, classes=25, signal=0.08, seed=seed)
        noisy = np.random.default_rng(seed).random(rows) < 0.55  # So a rare class is seldom the likeliest.
        return texts, np.where([int(label[6:]) < kept for label in labels] & ~noisy, labels, "other")

    return make


@pytest.mark.parametrize(("method", "kept"), [("auto", 1), ("svm", 1), ("logistic", 3)])
def test_rare_classes_are_found_and_probabilities_stay_calibrated(method, kept, rare, tmp_path):
    (texts, labels), model = rare(20_000, kept, seed=1), lt.Classifier(method).fit(*rare(20_000, kept))
    likeliest = model.classes_[model.predict_proba(texts).argmax(axis=1)]
    result = model.evaluate(texts, labels)
    assert result.macro_f1 > metrics.f1_score(labels, likeliest, average="macro") + 0.02
    assert result.macro_f1 == pytest.approx(model.held_out_.macro_f1, abs=0.08)  # Few rare rows are held out.
    assert result.calibration_error < 0.02 and len(result.rare_classes) == kept
    model.save(tmp_path / "m.lxt")
    assert (lt.load(tmp_path / "m.lxt").predict(texts) == model.predict(texts)).all()
    found = texts[np.argmax(model.predict(texts) != likeliest)]
    assert model.explain(found).label == model.explain(found).prediction == model.predict([found])[0] != "other"


@pytest.mark.parametrize(("method", "rows", "least"), [("auto", None, 0.42), ("svm", 15_000, 0.35)])
def test_anger(method, rows, least, data, cli, tmp_path):
    for name in ("train", "test"):
        table = pl.read_csv(data / "multilabel/emotions" / f"{name}.csv.gz")[:rows]
        angry = pl.col("label").str.split("|").list.contains("anger")
        table.select("text", label=pl.when(angry).then(pl.lit("anger")).otherwise(pl.lit("other"))).write_csv(
            tmp_path / f"{name}.csv"
        )
    shown = cli("train", "classifier", tmp_path / "train.csv", "--method", method, "-o", tmp_path / "m.lxt").out
    assert shown.index("'anger'") < shown.index("accuracy")
    assert lt.load(tmp_path / "m.lxt").evaluate(tmp_path / "test.csv").rare_classes[0].f1 > least


def test_ranking_figures_equal_scikit_learns(topics):
    model, (texts, labels) = lt.Classifier("nb").fit(*topics(300, classes=2)), topics(900, classes=2, seed=1)
    texts, labels = texts + texts[:200], labels + labels[200:400]  # Ties.
    result, truth = model.evaluate(texts, labels), np.array(labels) == "class 1"
    probability = model.predict_proba(texts)[:, 1]
    assert result.positive == "class 1"
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(truth, probability))
    assert result.average_precision == pytest.approx(metrics.average_precision_score(truth, probability))
    for point in result.precision_recall:
        said = probability >= point.cut
        assert (point.precision, point.recall) == pytest.approx((truth[said].mean(), said[truth].mean()))
    assert "Precision against recall" in lt.Report(result).html
    assert model.evaluate(texts[:3], ["class 0"] * 3).roc_auc is None


@pytest.mark.parametrize("method", ["auto", "nb"])
@pytest.mark.parametrize(("name", "wanted"), [("precision", 0.98), ("recall", 0.98), ("recall", 0.5)])
def test_a_precision_or_recall_holds_on_new_rows(method, name, wanted, topics):
    model = lt.Classifier(method, positive="class 0", **{name: wanted}).fit(*topics(8000, classes=2, signal=0.12))
    result = model.evaluate(*topics(8000, classes=2, signal=0.12, seed=1))
    assert getattr(result.score_of("class 0"), name) == pytest.approx(wanted, abs=0.02 if wanted > 0.9 else 0.06)


@pytest.mark.parametrize(
    ("options", "classes", "message"),
    [
        ({"precision": 0.9, "recall": 0.9}, 2, "One threshold cannot set both"),
        ({"precision": 95}, 2, "such as 0.95"),
        ({"recall": 0.9}, 3, "recall is for two classes"),
        ({"positive": "spam"}, 2, "the classes are 'class 0', 'class 1'"),
        ({"precision": 0.999}, 2, "The best is 0"),
        ({"method": "nb", "C": 1}, 2, 'C does not apply to method="nb"'),
        ({"method": "svm", "alpha": 1}, 2, "alpha does not apply"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(options, classes, message, topics):
    with pytest.raises(lt.InputError, match=message):
        lt.Classifier(**options).fit(*topics(300, classes=classes, signal=0))


def test_stars_are_a_scale(topics, tmp_path):
    def stars(seed):
        texts, labels = topics(800, classes=5, seed=seed)
        return texts, [int(label[-1]) + 1 for label in labels]

    model, (texts, labels) = lt.Classifier("svm").fit(*stars(0)), stars(1)
    result, said = model.evaluate(texts, labels), model.predict(texts)
    assert result.kappa == pytest.approx(metrics.cohen_kappa_score(labels, said, weights="quadratic"))
    assert result.mean_absolute_error == pytest.approx(metrics.mean_absolute_error(labels, said))
    assert result.baseline_absolute_error == pytest.approx(np.abs(labels - np.median(labels)).mean())
    pl.DataFrame({"text": texts}).write_csv(tmp_path / "in.csv")
    model.predict_file(tmp_path / "in.csv", tmp_path / "out.csv")
    expected = model.predict_proba(texts) @ model.classes_
    assert pl.read_csv(tmp_path / "out.csv")["score"].to_numpy() == pytest.approx(expected, abs=1e-4)
    codes = [[200, 301, 404, 500, 503][label - 1] for label in labels]
    assert lt.Classifier("nb").fit(texts, codes).held_out_.kappa is None


def test_macro_f1_is_over_the_classes_that_the_rows_have(topics):
    model, (texts, labels) = lt.Classifier("svm").fit(*topics(3000, classes=20)), topics(500, classes=3, seed=1)
    expected = metrics.f1_score(labels, model.predict(texts), labels=sorted(set(labels)), average="macro")
    assert model.evaluate(texts, labels).macro_f1 == pytest.approx(expected)


def test_one_row_to_a_class_has_no_score(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("text,label\nred hat,a\nblue coat,b\ngreen shoe,c\n")
    shown = cli("train", "classifier", tmp_path / "rows.csv", "-o", tmp_path / "m.lxt").out
    assert "No score" in shown and "%" not in shown
    assert lt.load(tmp_path / "m.lxt").predict(["blue coat"]).tolist() == ["b"]


def test_test_rows_give_the_score_and_the_calibration_but_teach_nothing(topics):
    def noisy(seed):
        texts, labels = topics(3000, signal=0.5, seed=seed)
        return texts, labels[:1500] + labels[:1499:-1]

    easy, hard, new = topics(2000, signal=0.5), noisy(1), noisy(2)
    plain, tested = lt.Classifier().fit(*easy), lt.Classifier().fit(*easy, test=hard)
    assert (plain.model_.coefficients == tested.model_.coefficients).all()
    assert tested.held_out_.accuracy == plain.score(*hard) < plain.held_out_.accuracy - 0.2
    assert tested.evaluate(*new).calibration_error < 0.1 < 0.3 < plain.evaluate(*new).calibration_error


@pytest.mark.parametrize("options", [[], ["--method", "nb"], ["--label-separator", "|"], ["--max-size", "20KB"]])
def test_the_test_option(options, cli, tmp_path):
    command = "train", "classifier", FOLDER / "tickets.csv", "--test", FOLDER / "new_tickets.csv", *options
    held = cli(*command, "-o", tmp_path / "m.lxt", "--json").json["held_out"]
    result = cli("evaluate", tmp_path / "m.lxt", FOLDER / "new_tickets.csv", "--json").json
    assert (held["method"], held["rows"], held["score"]) == ("test rows", result["rows"], result["accuracy"])
    assert "Leave out one" in cli(*command, "--holdout", 0.2, "-o", tmp_path / "m.lxt", code=2).err


@pytest.mark.parametrize("options", [{}, {"method": "nb"}, {"method": "svm", "min_df": 5}, {"max_size": "12KB"}])
def test_familiarity_is_a_rank_among_new_texts_of_the_same_kind(options, topics, tmp_path):
    lt.Classifier(**options).fit(*topics(5000)).save(tmp_path / "m.lxt")
    model, texts = lt.load(tmp_path / "m.lxt"), topics(3000, seed=1)[0]
    familiarity = model.familiarity(texts)
    for share in (0.05, 0.25, 0.5, 0.9):
        assert (familiarity <= share).mean() == pytest.approx(share, abs=0.02 + share / 15)
    assert model.familiarity(texts[:1]) == familiarity[0]
    strange = "w3001 w3002 my dog is sick and will not eat anything"
    assert model.predict_proba([strange]).max() > 0.6 and model.familiarity([strange, ""]).max() < 0.02
    assert model.predict([strange], min_confidence=0.5).tolist() == [None]


def test_predict_says_when_a_file_is_unfamiliar(cli, ticket_file, tmp_path):
    usual = cli("predict", ticket_file, FOLDER / "new_tickets.csv")
    assert usual.out.partition("\n")[0].endswith(",familiarity") and "familiarity" not in usual.err
    assert "have a familiarity below 0.05" in cli("predict", ticket_file, FOLDER / "catalog.csv", "--text", "title").err


@pytest.mark.parametrize(("classes", "size"), [(77, None), (6, None), (6, "60KB")])
def test_off_topic_questions(classes, size, data):
    train, test, off_topic = (
        pl.read_csv(data / "classify/banking77" / f"{name}.csv.gz") for name in ("train", "test", "off_topic")
    )
    model = lt.Classifier("svm", max_size=size).fit(train["text"], train["label"].rank("dense") % classes)
    assert (model.familiarity(test["text"]) < 0.05).mean() <= 0.07
    assert (model.familiarity(off_topic["text"]) < 0.05).mean() >= 0.9


def test_a_loaded_model_trains_the_same_model_again(tickets, tmp_path):
    model = lt.Classifier(
        "nbsvm",
        ngram_range=(1, 3),
        min_df=2,
        alpha=0.5,
        class_weight={"billing": 2},
        cleaning=lt.Cleaning("stems", stop_words=["my"]),
        text="text",
        category="channel",
        holdout=0.3,
        seed=4,
    )
    model.fit(X=tickets, y="label").save(tmp_path / "a")
    again = clone(lt.load(tmp_path / "a")).fit(tickets, "label")
    again.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert again.feature_names_in_.tolist() == ["text", "channel"]


def test_every_parameter_is_documented():
    assert all(name in lt.Classifier.__doc__ for name in lt.Classifier().get_params())


def test_streaming_many_classes_is_refused_before_the_budget_is_spent(tmp_path):
    import tracemalloc

    rows = np.arange(20_000)
    pl.DataFrame({"text": [f"a{n} b{n % 977}" for n in rows], "label": rows % 2500}).write_csv(tmp_path / "rows.csv")
    tracemalloc.start()
    with pytest.raises(lt.InputError, match="memory budget is 100"):
        lt.Classifier("nb", memory="100MB").fit(tmp_path / "rows.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
