"""Training names the classes that the model mostly misses, and foretells what `macro_f1` gives."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

import lextally as lt


@pytest.fixture(scope="module")
def skewed(topics):
    """Make rows of which five sixths are "usual", and whose two other classes are hard to tell."""

    def make(rows, seed=0):
        texts, labels = topics(rows, 12, 0.03, seed)
        return texts, [label if label in ("class 0", "class 1") else "usual" for label in labels]

    return make


@pytest.mark.parametrize(("method", "with_test"), [("auto", False), ("svm", False), ("svm", True)])
def test_the_trade_off_is_what_the_option_gives(method, with_test, skewed):
    train, test, (fresh, truth) = skewed(4000), skewed(2000, 1) if with_test else None, skewed(4000, 2)
    plain, traded = (lt.Classifier(method, macro_f1=wanted).fit(*train, test=test) for wanted in (False, True))
    offer, held = plain.held_out_.trade_off, traded.held_out_
    assert {score.label for score in plain.held_out_.missed_classes} == {"class 0", "class 1"}
    assert (offer.accuracy, offer.macro_f1) == pytest.approx((held.accuracy, held.macro_f1))
    assert offer.recall == {label: held.score_of(label).recall for label in ("class 0", "class 1")}
    assert held.trade_off is None
    said = traded.predict(fresh)
    assert offer.accuracy == pytest.approx(np.mean(said == truth), abs=0.04)
    assert offer.macro_f1 == pytest.approx(f1_score(truth, said, average="macro"), abs=0.05)


def test_a_good_model_has_nothing_to_name(ticket_model):
    assert (ticket_model.held_out_.missed_classes, ticket_model.held_out_.trade_off) == ([], None)


def test_the_command_names_the_class_and_an_option_that_works(cli, skewed, tmp_path):
    data, model, report = tmp_path / "in.csv", tmp_path / "m.lxt", tmp_path / "r.html"
    pl.DataFrame(skewed(4000), ["text", "label"]).write_csv(data)
    command = "train", "classifier", data, "-o", model, "--method", "svm"
    printed, plain = cli(*command, "--report", report).out, cli(*command, "--json").json
    traded = cli(*command, "--macro-f1", "--json").json
    assert "mostly misses 'class 0'" in printed
    for text in (printed, report.read_text()):
        assert f"--macro-f1 takes macro-F1 from {plain['held_out']['macro_f1']:.3f} to " in text
        assert f"accuracy from {plain['accuracy']:.2%} to {traded['accuracy']:.2%}" in text
    assert (len(plain["missed_classes"]), plain["trade_off"]["accuracy"]) == (2, pytest.approx(traded["accuracy"]))
    assert lt.load(model).macro_f1


def test_macro_f1_on_odd_input():
    assert lt.Classifier(macro_f1=True).fit(["red", "blue"], ["a", "b"]).predict(["red"]) == ["a"]
    with pytest.raises(lt.InputError, match="macro_f1 or recall"):
        lt.Classifier(macro_f1=True, recall=0.9).fit(["red", "blue"], ["a", "b"])
    with pytest.raises(lt.InputError, match="Leave out macro_f1"):
        lt.Classifier(macro_f1=True).fit(["red", "blue"], [["a", "b"], ["b"]])
