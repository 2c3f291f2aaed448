import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import lextally as lt
from lextally.classify.training.matrix import TrainingMatrix
from lextally.label.pool import spreading, step
from lextally.samples import FOLDER


def first(labels, count):
    return [*labels[:count], *[None] * (len(labels) - count)]


def test_the_pool_teaches_and_the_model_is_an_ordinary_one(make_texts, tmp_path):
    (texts, truth), test = make_texts(900), make_texts(500, seed=1)
    model = lt.Classifier().fit(texts, first(truth, 45))
    assert model.score(*test) > lt.Classifier().fit(texts[:45], truth[:45]).score(*test) + 0.1
    model.save(tmp_path / "m.lxt")
    loaded = lt.load(tmp_path / "m.lxt")
    assert (loaded.predict_proba(test[0]) == model.predict_proba(test[0])).all()
    info = loaded.model_.info()
    assert (info["rows"], info["pool"], info["held_out"]["rows"]) == (45, {"rows": 855, "used": True}, 45)
    assert loaded.evaluate(texts, truth).rows_in_training == 45


def test_empty_cells_and_a_second_file_are_the_same_pool_on_any_threads(make_texts, cli, tmp_path):
    texts, truth = make_texts(300)
    frame = pl.DataFrame({"text": texts, "label": first(truth, 40)})
    for name, part in {"all": frame, "some": frame[:40], "rest": frame[40:].drop("label")}.items():
        part.write_csv(tmp_path / f"{name}.csv")
    shown = cli("train", "classifier", tmp_path / "all.csv", "--threads", 1, "-o", tmp_path / "a.lxt")
    cli("train", "classifier", tmp_path / "some.csv", "--unlabelled", tmp_path / "rest.csv", "-o", tmp_path / "b.lxt")
    assert (tmp_path / "a.lxt").read_bytes() == (tmp_path / "b.lxt").read_bytes()
    assert "260 unlabelled" in shown.out
    assert "--encoder" in shown.out
    assert "Left out" not in shown.err


def test_each_of_the_two_models_counts_once_and_the_pool_gets_no_labels(make_texts, monkeypatch):
    counted, of = [], TrainingMatrix.of
    monkeypatch.setattr(TrainingMatrix, "of", lambda rows, *rest: counted.append(rows.labels) or of(rows, *rest))
    texts, truth = make_texts(300)
    lt.Classifier().fit(texts, first(truth, 40))
    assert [(len(labels), len(labels.codes)) for labels in counted] == [(40, 40), (300, 40)]


def test_a_pool_among_very_many_classes(make_texts):
    texts, _ = make_texts(210)
    model = lt.Classifier().fit(texts * 2, list(range(210)) * 2, unlabelled=[f"{text} {text[:5]}" for text in texts])
    assert model.model_.info()["pool"]["rows"] == 210
    assert model.predict(texts).tolist() == list(range(210))


def test_held_out_labels_never_spread(make_texts):
    texts, _ = make_texts(200)
    noise = np.random.default_rng(0).choice(["a", "b"], 200).tolist()
    pool = [f"{text} {word}" for word in ("please", "thanks", "now") for text in texts]
    model = lt.Classifier().fit(texts + pool, noise + [None] * len(pool))
    assert model.held_out_.accuracy < 0.62


def test_a_pool_that_hurts_is_left_out(make_texts):
    """A number decides the label. Each text of the pool has both numbers, so guesses about it teach only noise."""
    texts, _ = make_texts(2100)
    labels = np.random.default_rng(0).choice(["yes", "no"], 100).tolist()
    labelled = [f"{text} {len(label)}" for text, label in zip(texts, labels, strict=False)]
    pool = [f"{text} {2 + row % 2} {3 - row % 2}" for row, text in enumerate(texts[100:])]
    model = lt.Classifier().fit(labelled + pool, labels + [None] * len(pool))
    assert model.model_.info()["pool"] == {"rows": 2000, "used": False}
    assert model.predict_proba(pool) == pytest.approx(
        lt.Classifier().fit(labelled, labels).predict_proba(pool), abs=0.01
    )


@pytest.mark.parametrize("method", ["auto", "nb", "svm"])
def test_a_sheet_is_scored_on_its_random_rows_alone(make_texts, cli, tmp_path, method):
    texts, truth = make_texts(300)
    asked = ["random"] * 30 + ["chosen"] * 120 + ["skipped"] + [None] * 149
    pl.DataFrame({"text": texts, "asked": asked, "team": first(truth, 150)}).write_csv(tmp_path / "sheet.csv")
    options = ["--method", method, "--out-of-fold", tmp_path / "held.csv"] if method != "nb" else ["--method", method]
    result = cli("train", "classifier", tmp_path / "sheet.csv", *options, "-o", tmp_path / "m.lxt", "--json").json
    assert (result["label"], result["rows"], result["held_out"]["rows"]) == ("team", 150, 30)
    if method != "nb":
        assert pl.read_csv(tmp_path / "held.csv")["prediction"].is_not_null().arg_true().to_list() == list(range(30))


def test_a_sheets_unanswered_rows_do_not_teach_that_no_label_applies(make_texts):
    texts, truth = make_texts(200)
    sheet = {
        "text": texts,
        "label": first([f"{topic}|all" for topic in truth], 40),
        "asked": first(["random"] * 200, 40),
    }
    assert lt.Classifier(label_separator="|").fit(sheet).model_.info()["rows"] == 40


def test_a_named_class_is_the_one_in_the_rows_however_it_was_typed(make_texts):
    texts, _ = make_texts(40)
    assert lt.Classifier(classes=["cafe\u0301"]).fit(texts, ["café", "bar"] * 20).classes_.tolist() == ["bar", "café"]
    assert lt.Classifier(classes=["2", "3"]).fit(texts, [1, 2] * 20).classes_.tolist() == [1, 2, 3]


def test_chosen_rows_alone_give_no_score(make_texts):
    texts, truth = make_texts(100)
    sheet = {"text": texts, "label": first(truth, 40), "asked": first(["chosen"] * 100, 40)}
    assert lt.Classifier().fit(sheet).held_out_ is None


def test_other_options_hold_with_a_pool(tmp_path):
    tickets = pl.read_csv(FOLDER / "tickets.csv").with_row_index("weight", 1)
    tickets = tickets.with_columns(label=pl.when(pl.col("weight") % 3 == 0).then("label"))
    options = {"category": "channel", "weight": "weight", "latest": "date", "class_weight": "balanced"}
    model = lt.Classifier(max_size="20KB", **options).fit(tickets, "label")
    model.save(tmp_path / "m.lxt")
    assert (tmp_path / "m.lxt").stat().st_size <= 20_000
    assert model.model_.info()["pool"]["rows"] > 150
    assert 10 < model.held_out_.rows < 30


def test_names_alone_and_a_distilled_model_that_needs_no_encoder(encoder, cli, tmp_path):
    tickets = pl.read_csv(FOLDER / "tickets.csv")
    tickets.select("id", "text").write_csv(tmp_path / "texts.csv")
    (tmp_path / "classes.txt").write_text("\n".join(tickets["label"].unique().sort()))
    options = ["--classes", tmp_path / "classes.txt", "--encoder", encoder, "--distil"]
    result = cli("train", "classifier", tmp_path / "texts.csv", *options, "-o", tmp_path / "m.lxt", "--json").json
    assert (result["rows"], result["held_out"], result["embedding"]) == (0, None, None)
    model = lt.load(tmp_path / "m.lxt")
    assert model.score(tickets["text"], tickets["label"]) > 0.55
    assert (clone(model).fit(tickets["text"]).predict_proba(["refund"]) == model.predict_proba(["refund"])).all()


@pytest.mark.parametrize(
    ("settings", "labels", "unlabelled", "message"),
    [
        ({"distil": True}, ["a", "b"], None, "distil needs a teacher"),
        ({"method": "svm"}, ["a", "b"], ["c"], 'unlabelled needs method="auto"'),
        ({}, ["a", "b"], ["", "one"], "pool is empty"),
        ({}, ["a", "a"], ["three"], "only the class 'a'"),
        ({"classes": ["a", "b"]}, [None, None], None, "classes and encoder"),
        ({}, [["a"], ["a", "b"]], ["three"], "one label to a row"),
    ],
)
def test_what_cannot_take_effect_is_refused(settings, labels, unlabelled, message):
    with pytest.raises(lt.InputError, match=message):
        lt.Classifier(**settings).fit(["one", "two"], labels, unlabelled=unlabelled)


def test_rows_times_classes_bound_the_pool(make_texts, monkeypatch):
    texts, truth = make_texts(300)
    monkeypatch.setattr(step, "_MOST_SHARES", 3 * 140)
    assert lt.Classifier().fit(texts, first(truth, 40)).model_.info()["pool"]["rows"] == 100

    crowded, plain = lt.Classifier().fit(texts, first(truth, 150)), lt.Classifier().fit(texts[:150], truth[:150])
    assert crowded.predict_proba(texts) == pytest.approx(plain.predict_proba(texts), abs=1e-4)
    with pytest.raises(lt.InputError, match="no room for a pool"):
        lt.Classifier().fit(texts[:150], truth[:150], unlabelled=texts[150:])


def test_blocks_of_classes_spread_alike(make_texts, monkeypatch):
    texts, truth = make_texts(200)
    whole = lt.Classifier().fit(texts, first(truth, 30)).predict_proba(texts)
    monkeypatch.setattr(spreading, "_BLOCK_CLASSES", 2)
    assert lt.Classifier().fit(texts, first(truth, 30)).predict_proba(texts) == pytest.approx(whole, abs=0.01)


@pytest.mark.parametrize(("name", "seed"), [("banking77", 0), ("banking77", 1), ("exams", 0)])
def test_blanks_that_mean_none_of_these_teach_nothing(name, seed, data, caplog):
    table = pl.read_csv(data / "classify" / name / "train.csv.gz").sample(fraction=1, seed=seed, shuffle=True)[:3000]
    known = pl.col("label").is_in(table["label"].unique(maintain_order=True)[:2].to_list())
    labelled, others = table.filter(known)[:47], table.filter(~known)["text"]
    model = lt.Classifier().fit([*labelled["text"], *others[300:]], [*labelled["label"], *[None] * len(others[300:])])
    assert "unlike those of the labelled rows" in caplog.text and '"other"' in caplog.text
    plain = lt.Classifier().fit(labelled["text"], labelled["label"])
    unfamiliar = [(each.familiarity(others[:300]) < 0.05).mean() for each in (model, plain)]
    confidence = [each.predict_proba(others[:300]).max(axis=1).mean() for each in (model, plain)]
    assert unfamiliar[0] == pytest.approx(unfamiliar[1], abs=0.03)
    assert confidence[0] == pytest.approx(confidence[1], abs=0.02)


def test_a_pool_of_classes_that_are_only_named_is_kept(make_texts):
    texts, truth = map(np.array, make_texts(600))
    rows, pool = (texts[truth != "login"], truth[truth != "login"]), texts[truth == "login"]
    assert lt.Classifier().fit(*rows, unlabelled=pool).model_.info()["pool"] is None
    assert lt.Classifier(classes=["login"]).fit(*rows, unlabelled=pool).model_.info()["pool"]["rows"] == len(pool)
