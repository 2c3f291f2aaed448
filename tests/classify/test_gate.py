"""What `compare` says got worse, and the exit status of `--gate`."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score, recall_score
from sklearn.preprocessing import MultiLabelBinarizer

import lextally as lt
from benchmarks.gate import gate_rates
from lextally.learn.metrics import bonferroni_factor, difference_interval
from lextally.samples import FOLDER

NEW = FOLDER / "new_tickets.csv"


def with_two_labels(topics, rows, seed):
    (texts, labels), (more, others) = (topics(rows, 8, 0.5, [seed, half]) for half in (0, 1))
    joined = [f"{one} {other}" for one, other in zip(texts, more, strict=True)]
    return joined, ["|".join(sorted(set(pair))) for pair in zip(labels, others, strict=True)]


@pytest.mark.parametrize("several", [False, True])
def test_the_gate_passes_retrainings_and_names_lost_classes(several, topics):
    train, test = (
        with_two_labels(topics, rows, seed) if several else topics(rows, 8, 0.5, seed)
        for seed, rows in enumerate((800, 300))
    )
    rates = gate_rates(*train, *test, pairs=10)
    assert rates["as good"] <= 0.1
    assert rates["class gone"] == rates["two rows left"] == 1


def test_a_class_is_named_although_accuracy_rises(topics):
    texts, labels = topics(4000, 20, 0.4)
    damaged = ["class 0" if label == "class 7" and row > 40 else label for row, label in enumerate(labels)]
    models = [lt.Classifier("svm").fit(texts[:300], labels[:300]), lt.Classifier("svm").fit(texts, damaged)]
    test, truth = topics(1000, 20, 0.4, seed=1)
    result = lt.compare(models, test, truth)
    (pair,), said = result.pairs, [model.predict(test) for model in models]
    (worse,) = pair.worse_classes
    assert (result.worse, pair.worse_overall, worse.label, worse.missing) == (True, False, "class 7", False)
    assert pair.difference == pytest.approx((said[1] == truth).mean() - (said[0] == truth).mean())
    assert 0 < pair.difference_interval[0] < pair.difference < pair.difference_interval[1]
    recalls = [recall_score(truth, answers, labels=["class 7"], average=None)[0] for answers in said]
    assert [worse.first_recall, worse.second_recall] == pytest.approx(recalls)
    before, after = (answers[np.array(truth) == "class 7"] == "class 7" for answers in said)
    alone = binomtest(int((before & ~after).sum()), int((before != after).sum())).pvalue
    assert alone <= worse.p_value <= 20 * alone


def test_several_labels_are_scored_one_by_one_whatever_their_separator(topics):
    (texts, labels), (test, truth) = with_two_labels(topics, 600, 0), with_two_labels(topics, 300, 1)
    good = lt.Classifier("svm", label_separator="|").fit(texts, labels)
    poor = lt.Classifier("svm", label_separator=";").fit(texts[:40], [cell.replace("|", ";") for cell in labels[:40]])
    result, binarise = lt.compare([good, poor], test, truth), MultiLabelBinarizer()
    targets = binarise.fit_transform([cell.split("|") for cell in truth])
    for model, score in zip((good, poor), result.models, strict=True):
        said = binarise.transform(model.predict(test))
        assert score.micro_f1 == pytest.approx(f1_score(targets, said, average="micro"))
    assert result.pairs[0].worse_overall
    assert not lt.compare([poor, good], test, [cell.split("|") for cell in truth]).worse


def test_a_class_that_the_model_lacks_is_worse_on_a_single_row(ticket_model, tickets):
    kept = tickets.filter(pl.col("label") != "billing")
    models = [ticket_model, lt.Classifier("svm").fit(kept["text"], kept["label"])]
    (worse,) = lt.compare(models, ["I was charged twice"], ["billing"]).pairs[0].worse_classes
    assert (worse.label, worse.rows, worse.second_recall, worse.missing) == ("billing", 1, 0, True)
    untested = lt.compare(models, ["I forgot my password again today"], ["account"])
    assert (untested.worse, untested.warnings) == (False, ["model 2 lacks 'billing', which model 1 has."])


def test_labels_that_no_model_has_cannot_pass_a_worse_model(ticket_model, tickets, new_tickets):
    models = [ticket_model, lt.Classifier("nb").fit(tickets["text"], tickets["label"].shuffle(0))]
    texts, labels = new_tickets["text"], new_tickets["label"]
    with pytest.raises(lt.InputError, match="No model learned any label"):
        lt.compare(models, texts, labels.str.to_uppercase())
    result = lt.compare(models, texts, labels.replace("billing", "Billing"))
    assert result.worse
    assert any("No model learned 'Billing'" in warning for warning in result.warnings)


def test_classes_match_however_they_are_spelt(topics):
    texts, labels = topics(200, 2, 0.5)
    models = [
        lt.Classifier("nb").fit(texts, [yes if label == "class 1" else no for label in labels])
        for no, yes in (("false", "true"), ("False", "True"))
    ]
    result = lt.compare(models, texts, [label == "class 1" for label in labels])
    assert (result.agreement, result.worse) == (1, False)
    assert "model 2 was trained on 200 of these rows, which may flatter its score." in result.warnings


def test_the_gate_judges_the_last_model_against_the_first(cli, ticket_file, tickets, new_tickets, tmp_path):
    bad, unlabelled = tmp_path / "bad.lxt", tmp_path / "texts.csv"
    lt.Classifier("svm").fit(tickets["text"], tickets["label"].replace("billing", "account")).save(bad)
    assert f"not in {bad}" in cli("compare", ticket_file, bad, NEW).out
    failed = cli("compare", ticket_file, ticket_file, bad, NEW, "--gate", "--json", code=1).json
    assert (failed["worse"], failed["pairs"][1]["worse_classes"][0]["label"]) == (True, "billing")
    assert "The gate passes" in cli("compare", ticket_file, bad, ticket_file, NEW, "--gate").err
    new_tickets.select("text").write_csv(unlabelled)
    assert "needs labelled rows" in cli("compare", ticket_file, bad, unlabelled, "--gate", code=2).err


@pytest.mark.parametrize(("rows", "copies"), [(40, 1), (400, 1), (400, 5)])
def test_the_interval_holds_the_true_difference(rows, copies):
    random, groups, inside = np.random.default_rng(0), np.arange(rows).repeat(copies), []
    for _ in range(1000):
        changes = random.choice([-1, 0, 1], rows, p=[0.08, 0.89, 0.03])[groups]
        low, high = difference_interval(changes < 1, changes > -1, groups)
        inside.append(low <= -0.05 <= high)
    assert 0.93 <= np.mean(inside) <= 0.99


def test_only_tests_that_could_reach_the_level_count():
    assert bonferroni_factor(np.full(77, 1e-9), 0.05) == 77
    assert bonferroni_factor(np.array([1e-9, 1.0, 0.25, 0.5]), 0.05) == 1
    assert bonferroni_factor(np.array([1e-9, 0.03, 0.03, 0.03]), 0.05) == 2
