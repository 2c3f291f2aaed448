"""Labels, weights and columns as people really have them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import naive_bayes

import lextally as lt
from lextally.classify.training.matrix import Sums
from lextally.io import chunks
from lextally.samples import FOLDER

TICKETS, NEW = FOLDER / "tickets.csv", FOLDER / "new_tickets.csv"
TEXTS, NUMBERS = ["good film", "bad play", "good fun", "bad bore", "good one", "bad one"], [1, 0] * 3
TAGS = [["aa", "bb"], ["bb"], ["aa"], [], ["aa"], ["bb"]]
TABLES = [
    dict,
    pd.DataFrame,
    pl.DataFrame,
    pl.LazyFrame,
    pa.table,
    lambda columns: pl.DataFrame(columns).to_dicts(),
]


def svm(**options):
    return lt.Classifier("svm", **options)


@pytest.mark.parametrize("table", TABLES)
def test_a_named_column_keeps_its_type(table):
    model = svm(out_of_fold=True).fit(table({"text": TEXTS, "Label": NUMBERS}), "label")
    assert model.predict(TEXTS).tolist() == model.out_of_fold_["prediction"].to_list() == NUMBERS


@pytest.mark.parametrize("table", TABLES)
def test_a_named_column_of_lists_is_several_labels(table):
    assert svm().fit(table({"text": TEXTS, "label": TAGS})).classes_.tolist() == ["aa", "bb"]


def test_lists_in_a_table_are_scored_under_any_separator():
    model = svm(label_separator=";").fit(TEXTS, TAGS)
    assert model.evaluate({"text": TEXTS, "label": TAGS}) == model.evaluate(TEXTS, TAGS)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (lambda: iter(NUMBERS), [0, 1]),
        (lambda: pl.DataFrame({"y": NUMBERS}), [0, 1]),
        (lambda: pd.DataFrame({"y": NUMBERS}), [0, 1]),
        (lambda: np.array(NUMBERS)[:, None], [0, 1]),
        (lambda: pd.Series([*NUMBERS[:5], None], dtype="Int64"), [0, 1]),
        (lambda: pd.Series(NUMBERS, dtype="category"), [0, 1]),
        (lambda: [1, 0.5] * 3, [0.5, 1.0]),
        (lambda: pd.Series([*TAGS[:5], np.nan]), ["aa", "bb"]),
        (lambda: [*TAGS[:5], "cc"], ["aa", "bb", "cc"]),
        (lambda: ["cc", *TAGS[:5]], ["aa", "bb", "cc"]),
        (lambda: [[1], ["x"]] * 3, ["1", "x"]),
        (lambda: [[10, 2], [3]] * 3, [2, 3, 10]),
    ],
)
def test_labels_in_any_shape(labels, classes):
    assert repr(svm().fit(TEXTS, labels()).classes_.tolist()) == repr(classes)


def test_a_label_written_twice_counts_once():
    assert svm(label_separator="|").fit(TEXTS, ["a|a| a", "b"] * 3).model_.priors.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("learned", "given"),
    [([True, False], ["True", "FALSE"]), (["True", "False"], [True, False]), ([1, 0], ["1.0", "0.0"])],
)
def test_another_tools_spelling_of_a_value_is_the_same_label(learned, given):
    model = svm().fit(TEXTS, learned * 3)
    assert model.score(TEXTS, given * 3) == lt.compare([model, model], TEXTS, given * 3).models[0].accuracy == 1


def test_padded_numbers_stay_other_labels():
    assert svm().fit(TEXTS, NUMBERS).score(TEXTS, ["01", "0"] * 3) == 0.5


def test_weighted_accuracy():
    model = svm().fit(TEXTS, NUMBERS)
    assert model.score({"text": TEXTS, "y": [0, 0, 1, 0, 1, None]}, "y", [4, 1, 1, 1, 1, 9]) == 0.5
    tagger = svm().fit(TEXTS, [["good", "nice"], ["bad"]] * 3)
    assert tagger.score(TEXTS[:2], [["nice", "good"], []], [3, 1]) == 0.75


@pytest.mark.parametrize("method", ["auto", "svm", "nb"])
def test_weights_that_add_up_to_one_teach_as_much(method, tickets, new_tickets):
    rows = tickets.head(256).with_columns(w=1 / 256)
    weighted, plain = (lt.Classifier(method, weight=weight).fit(rows) for weight in ("w", None))
    assert (weighted.predict_proba(new_tickets) == plain.predict_proba(new_tickets)).all()


def test_small_weights_stream_to_the_same_model(topics, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_LARGEST", 50_000)
    texts, labels = topics(3000)
    frame = pl.DataFrame({"text": texts, "label": labels, "w": np.linspace(0, 0.01, 3000)})
    frame.write_csv(tmp_path / "in.csv")
    whole, streamed = (lt.Classifier("nb", weight="w").fit(data) for data in (frame, tmp_path / "in.csv"))
    assert (whole.model_.coefficients == streamed.model_.coefficients).all()


def test_only_a_row_with_a_label_needs_a_weight():
    rows = {"text": [*TEXTS, "more"], "label": [*NUMBERS, None], "w": [1] * 6 + [None]}
    assert svm(weight="w").fit(rows).model_.about["rows"] == 6
    with pytest.raises(lt.InputError, match="row 7 of the data, w is empty"):
        svm(weight="w").fit(rows | {"label": [*NUMBERS, 1]})


def test_explain_takes_a_row_of_any_table(ticket_model, new_tickets):
    expected = ticket_model.explain(new_tickets["text"][0])
    for row in (new_tickets.to_pandas().iloc[0], new_tickets[0], new_tickets.row(0, named=True), [expected.text]):
        assert ticket_model.explain(row) == expected


def test_fitting_again_forgets_the_out_of_fold_rows():
    model = svm(out_of_fold=True).fit(TEXTS, NUMBERS)
    assert not hasattr(model.set_params(out_of_fold=False).fit(TEXTS, NUMBERS), "out_of_fold_")


@pytest.mark.parametrize("variant", ["multinomial", "complement", "bernoulli"])
def test_naive_bayes_has_scikit_learns_feature_probabilities(variant):
    counts = lt.Vectorizer().fit_transform(TEXTS)
    oracle = getattr(naive_bayes, f"{variant.title()}NB")().fit(counts, NUMBERS)
    ours = lt.NaiveBayes(variant=variant).partial_fit(counts, NUMBERS, classes=set(NUMBERS))
    assert ours.feature_log_prob_ == pytest.approx(oracle.feature_log_prob_)


def test_a_numpy_seed_is_a_seed(tickets):
    assert len({svm(seed=seed).fit(tickets).held_out_.accuracy for seed in (3, np.int64(3))}) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: svm().fit(TEXTS, np.array([NUMBERS, NUMBERS]).T), "matrix of 0 and 1"),
        (lambda model: svm().fit(TEXTS, 5), "column of labels"),
        (lambda model: svm().fit(TEXTS, NUMBERS, [1e300] * 6), "over the limit"),
        (lambda model: svm(class_weight={0: 0, 1: 0}).fit(TEXTS, NUMBERS), "0 for every class"),
        (lambda model: svm(seed=None).fit(TEXTS, NUMBERS), "seed is a whole number"),
        (lambda model: svm().fit(TEXTS, TAGS).evaluate(TEXTS, [[]] * 6), "No row has a label"),
        (lambda model: model.predict(TEXTS, min_confidence=80), "from 0 to 1"),
        (lambda model: model.predict_file(NEW, "-", min_confidence=80), "from 0 to 1"),
        (lambda model: model.predict_top(TEXTS, -1), "1 or more"),
        (lambda model: model.explain(TEXTS), "one text or row"),
        (lambda model: lt.compare(model, TEXTS), "two models or more"),
    ],
)
def test_a_mistaken_call_names_its_cause(call, message, ticket_model):
    with pytest.raises(lt.InputError, match=message):
        call(ticket_model)


def test_another_column_stands_in_for_the_label_only_if_it_holds_the_classes(cli, ticket_file, new_tickets, tmp_path):
    new_tickets.rename({"label": "truth"}).write_csv(tmp_path / "renamed.csv")
    assert cli("evaluate", ticket_file, tmp_path / "renamed.csv").out == cli("evaluate", ticket_file, NEW).out
    new_tickets.select("text", "channel").write_csv(tmp_path / "none.csv")
    assert "Name it with --label" in cli("evaluate", ticket_file, tmp_path / "none.csv", code=2).err


def test_grouping_by_the_text_leaves_it_the_text(tickets):
    assert svm(group="text").fit(tickets).model_.columns.text == ["text"]


@pytest.mark.parametrize(
    ("labels", "separator"), [(["a|b", "c"], "|"), (["a, b", "b"], ","), (["Paris, France", "Rome, Italy"], None)]
)
def test_joined_labels_are_pointed_out(labels, separator, caplog):
    svm().fit(TEXTS, labels * 3)
    assert caplog.text.partition("label_separator=")[2][:3] == (f'"{separator}"' if separator else "")


@pytest.mark.parametrize(("rows", "message"), [(500, "one row"), (12_000, "limit is 10,000")])
def test_streaming_refuses_ids_before_a_table_of_them_all(rows, message, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_LARGEST", 20_000)
    widest, zeros = [0], Sums.zeros
    monkeypatch.setattr(Sums, "zeros", lambda widths, classes: widest.append(classes) or zeros(widths, classes))
    pl.DataFrame({"text": "the same few words", "label": range(rows)}).write_csv(tmp_path / "in.csv")
    with pytest.raises(lt.InputError, match=message):
        lt.Classifier("nb").fit(tmp_path / "in.csv")
    assert max(widest) <= (10_000 if rows > 500 else 0)


def test_explain_lists_the_words_of_one_class(cli, ticket_file):
    found = cli("explain", ticket_file, "--class", "billing", "--json").json["classes"]
    assert [words["label"] for words in found] == ["billing"]
    assert "no class 'nope'" in cli("explain", ticket_file, "--class", "nope", code=2).err


def test_columns_of_a_model_with_several(cli, tmp_path):
    model, columns = tmp_path / "m.lxt", ["--text", "text", "--text", "date", "--category", "channel"]
    cli("train", "classifier", TICKETS, "-o", model, "--method", "nb", *columns)
    assert "reads 2 text columns" in cli("predict", model, NEW, "--text", "text", "--text", "text", code=2).err
    assert "channel=chat" in cli("explain", model, "refund", "", " chat ").out
    assert "does not apply" in cli("evaluate", model, NEW, "--grade", "label", code=2).err


def test_an_output_that_cannot_be_written_is_refused_before_training(cli, tmp_path):
    cli("train", "classifier", TICKETS, "-o", tmp_path / "m.lxt", "--out-of-fold", tmp_path / "o.zip", code=2)
    assert not list(tmp_path.iterdir())


def test_people_are_shown_rows_counted_from_one(cli, tmp_path):
    for name, labels in (("a", NUMBERS), ("b", NUMBERS[::-1])):
        svm().fit(TEXTS, labels).save(tmp_path / name)
    (tmp_path / "in.txt").write_text("good film\n")
    assert (
        cli("compare", tmp_path / "a", tmp_path / "b", tmp_path / "in.txt").out.splitlines()[-1].startswith("line 1 ")
    )
