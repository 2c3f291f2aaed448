"""Every estimate that classifiers, `tune`, `compare` and labelling print, against fresh rows.

Each test trains on several small, seeded draws of public data, and scores each model on other rows of that data.

| Printed by | Figure | Test |
|---|---|---|
| `train` | Accuracy, baseline, macro-F1, micro-F1, top-3 accuracy | `test_held_out_figures` |
| `train` | ROC-AUC, average precision; kappa, mean absolute error | `test_held_out_figures` |
| `train` | With several labels: exactly right, macro-F1, micro-F1 | `test_held_out_figures` |
| `train` | The interval of accuracy | `test_the_interval_of_accuracy` |
| `train` | Each class's precision, recall and F1, with intervals | `test_each_class` |
| `train` | Coverage and accuracy at a confidence | `test_coverage_and_accuracy_at_a_confidence` |
| `train` | The confidence that buys 95% | `test_the_confidence_for_95_percent` |
| `train` | Calibration error, and what chance gives | `test_calibration` |
| `train` | Precision and recall under a goal, with intervals | `test_a_goal` |
| `train` | The precision-recall curve | `test_the_precision_recall_curve` |
| `train` | The learning curve | `test_the_learning_curve` |
| `train` | Accuracy with a pool | `test_accuracy_with_a_pool` |
| `predict` | Confidence | `test_calibration` |
| `predict` | Familiarity | `test_familiarity` |
| `evaluate`, `compare` | Accuracy and its interval | `test_test_rows` |
| `compare` | McNemar's p-value | `test_equal_models_seldom_differ` |
| `compare` | The interval of the difference, and the gate | test_gate.py |
| `train` | What `--macro-f1` would give | test_missed_classes.py |
| `tune` | The winner's score and its interval | `test_the_winner_of_a_grid` |
| `label` | The estimate and its interval | `test_the_labellers_estimate` |

`evaluate` and `train --test` count their other figures as `train` does. The fresh rows here are scored by `evaluate`,
which test_results.py and test_decisions.py check against scikit-learn.
"""

from functools import cache

import numpy as np
import polars as pl
import pytest

import lextally as lt

LABEL = pl.col("label")
DERIVED = {
    "education": ("classify/jobs", (LABEL == "Education").cast(pl.Int8).cast(pl.String)),
    "love": ("multilabel/emotions", LABEL.str.contains("love").cast(pl.Int8).cast(pl.String)),
    "stars": ("classify/reviews_id", LABEL.rank("dense").cast(pl.String)),
    "emotions": ("multilabel/emotions", LABEL),
    "cooking": ("multilabel/cooking", LABEL),
}
DRAWS, FRESH_ROWS = 10, 1000


@pytest.fixture(scope="module")
def draws(data):
    """Make pairs of training rows and fresh rows, each as texts and labels."""

    @cache
    def read(name):
        folder, label = DERIVED.get(name, (f"classify/{name}", LABEL))
        return pl.read_csv(data / folder / "train.csv.gz", infer_schema=False).drop_nulls().select("text", label)

    def make(name, rows, count=DRAWS, fresh=FRESH_ROWS):
        for seed in range(count):
            drawn = read(name).sample(rows + fresh, seed=seed, shuffle=True)
            yield drawn[:rows].get_columns(), drawn[rows:].get_columns()

    return make


@pytest.fixture(scope="module")
def runs(draws):
    """For each draw: a model, its evaluation on the fresh rows, and those rows."""

    @cache
    def make(name, rows, count=DRAWS, **options):
        models = [(lt.Classifier(**options).fit(*train), fresh) for train, fresh in draws(name, rows, count)]
        return [(model, model.evaluate(*fresh), fresh) for model, fresh in models]

    return make


def bias(pairs):
    """How far the first of each pair is above the second, on average."""
    return np.mean([printed - fresh for printed, fresh in pairs])


def share_inside(pairs):
    return np.mean([low <= fresh <= high for (low, high), fresh in pairs])


@pytest.mark.parametrize(
    ("name", "rows", "options", "figures"),
    [
        ("jobs", 300, {}, "accuracy baseline macro_f1 micro_f1 top_3_accuracy"),
        ("exams", 100, {}, "accuracy baseline macro_f1 top_3_accuracy"),
        ("news_zh", 200, {"method": "svm"}, "accuracy macro_f1 top_3_accuracy"),
        ("sst2", 400, {}, "accuracy macro_f1 roc_auc average_precision"),
        ("love", 500, {}, "accuracy macro_f1 roc_auc average_precision"),
        ("stars", 300, {}, "kappa mean_absolute_error baseline_absolute_error"),
        ("emotions", 400, {"label_separator": "|", "count": 5}, "accuracy macro_f1 micro_f1"),
        ("cooking", 400, {"label_separator": "|", "count": 5}, "accuracy macro_f1 micro_f1"),
    ],
)
def test_held_out_figures(name, rows, options, figures, runs):
    """The folds learn from a fifth fewer rows than the final model. That costs most on labels with few rows."""
    lowest = -0.07 if "label_separator" in options else -0.04
    for figure in figures.split():
        pairs = [(getattr(m.held_out_, figure), getattr(fresh, figure)) for m, fresh, _ in runs(name, rows, **options)]
        assert lowest < bias(pairs) < 0.035, figure


def test_the_interval_of_accuracy(runs):
    sizes = {"jobs": 300, "exams": 100, "sst2": 400, "stars": 300}
    found = [run for name, rows in sizes.items() for run in runs(name, rows, 25)]
    assert share_inside((model.held_out_.accuracy_interval, fresh.accuracy) for model, fresh, _ in found) >= 0.9


@pytest.mark.parametrize(("name", "rows"), [("jobs", 300), ("exams", 100), ("love", 500)])
def test_each_class(name, rows, runs):
    scores = [(own, fresh.score_of(own.label)) for m, fresh, _ in runs(name, rows) for own in m.held_out_.per_class]
    for figure in ("precision", "recall", "f1"):
        assert -0.05 < bias((getattr(own, figure), getattr(fresh, figure)) for own, fresh in scores) < 0.02
    assert share_inside((own.precision_interval, fresh.precision) for own, fresh in scores) >= 0.9
    assert share_inside((own.recall_interval, fresh.recall) for own, fresh in scores) >= 0.9


@pytest.mark.parametrize(("name", "rows"), [("jobs", 300), ("exams", 100)])
@pytest.mark.parametrize("at", [1, 4])
def test_coverage_and_accuracy_at_a_confidence(name, rows, at, runs):
    points = [(model.held_out_.coverage[at], fresh.coverage[at]) for model, fresh, _ in runs(name, rows)]
    assert -0.07 < bias((own.coverage, fresh.coverage) for own, fresh in points) < 0.03
    assert abs(bias((own.accuracy, fresh.accuracy) for own, fresh in points)) < 0.03


def test_the_confidence_for_95_percent(runs):
    accuracies = []
    for model, _, (texts, labels) in [*runs("jobs", 100), *runs("sst2", 400), *runs("exams", 300)]:
        if sure := model.held_out_.min_confidence_for_95:
            said = pl.Series(model.predict(texts, min_confidence=sure.min_confidence).tolist())
            accuracies.append((said == labels).mean())
    assert len(accuracies) >= DRAWS
    assert np.mean(accuracies) > 0.94 and min(accuracies) > 0.9


@pytest.mark.parametrize(("name", "rows"), [("jobs", 300), ("exams", 100), ("sst2", 400)])
def test_calibration(name, rows, runs):
    """Few rows show an error by chance alone, so only the excess over that carries over to fresh rows."""

    def excess(result):
        return result.calibration_error - result.chance_calibration_error

    found = runs(name, rows)
    assert abs(bias((excess(model.held_out_), excess(fresh)) for model, fresh, _ in found)) < 0.025
    assert abs(bias((m.predict_proba(texts).max(axis=1).mean(), f.accuracy) for m, f, (texts, _) in found)) < 0.03


@pytest.mark.parametrize(("name", "rows"), [("education", 1000), ("sst2", 600)])
@pytest.mark.parametrize("goal", ["precision", "recall"])
def test_a_goal(name, rows, goal, draws):
    scores = []
    for train, fresh in draws(name, rows, count=16, fresh=1500):
        try:
            model = lt.Classifier(positive="1", **{goal: 0.9}).fit(*train)
        except lt.InputError:
            continue
        scores.append((model.held_out_.score_of("1"), model.evaluate(*fresh).score_of("1")))
        warned = any("too few to promise" in warning for warning in model.held_out_.warnings)
        assert warned or getattr(scores[-1][1], goal) > 0.84
    assert len(scores) >= 10
    for figure in ("precision", "recall"):
        assert -0.06 < bias((getattr(own, figure), getattr(fresh, figure)) for own, fresh in scores) < 0.025
        # The fresh rows have few positives too, so their own score is off by a few points.
        assert share_inside((getattr(own, f"{figure}_interval"), getattr(new, figure)) for own, new in scores) >= 0.75


def test_a_goal_is_promised_only_on_enough_rows(topics, cli, tmp_path):
    for rows, warned in ((100, True), (4000, False)):
        texts, labels = topics(rows, classes=2)
        pl.DataFrame({"text": texts, "label": labels}).write_csv(tmp_path / "rows.csv")
        command = "train", "classifier", tmp_path / "rows.csv", "--recall", 0.9, "-o", tmp_path / "m.lxt"
        shown, (low, high) = cli(*command), cli(*command, "--json").json["positive_class"]["recall_interval"]
        assert ("too few to promise a recall of 0.9" in shown.err) == warned
        assert f"({low:.1%} to {high:.1%})" in shown.out


@pytest.mark.parametrize(("name", "rows"), [("sst2", 400), ("love", 500)])
def test_the_precision_recall_curve(name, rows, runs):
    precisions, recalls = [], []
    for model, _, (texts, labels) in runs(name, rows):
        point = next(point for point in model.held_out_.precision_recall if point.recall >= 0.6)
        said, truth = model.predict_proba(texts)[:, 1] >= point.cut, (labels == "1").to_numpy()
        precisions.append((point.precision, truth[said].mean()))
        recalls.append((point.recall, said[truth].mean()))
    assert abs(bias(precisions)) < 0.06 and abs(bias(recalls)) < 0.06


@pytest.mark.parametrize("name", ["jobs", "exams"])
def test_the_learning_curve(name, runs, draws):
    pairs = []
    for (model, _, fresh), ((texts, labels), _) in zip(runs(name, 300), draws(name, 300), strict=True):
        for rows, accuracy in model.held_out_.learning_curve[-2:]:
            pairs.append((accuracy, lt.Classifier("svm").fit(texts[:rows], labels[:rows]).score(*fresh)))
    assert abs(bias(pairs)) < 0.04


@pytest.mark.parametrize(("name", "rows"), [("jobs", 300), ("exams", 100)])
def test_familiarity(name, rows, runs):
    familiarity = np.concatenate([model.familiarity(texts) for model, _, (texts, _) in runs(name, rows)])
    assert (familiarity <= 0.05).mean() == pytest.approx(0.05, abs=0.02)
    assert (familiarity <= 0.5).mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(("name", "rows"), [("jobs", 300), ("sst2", 400)])
def test_test_rows(name, rows, runs):
    found, intervals = runs(name, rows), []
    for (model, fresh, (texts, labels)), (other, _, _) in zip(found, found[::-1], strict=True):
        for few in (slice(0, 60), slice(60, 120), slice(120, 180)):
            interval = model.evaluate(texts[few], labels[few]).accuracy_interval
            assert lt.compare([model, other], texts[few], labels[few]).models[0].accuracy_interval == interval
            intervals.append((interval, fresh.accuracy))
    assert share_inside(intervals) >= 0.9


@pytest.mark.parametrize(("name", "rows"), [("jobs", 300), ("sst2", 400)])
def test_equal_models_seldom_differ(name, rows, runs):
    found = runs(name, rows)
    texts, labels = found[-1][2]
    ranked = sorted((model for model, _, _ in found[:-1]), key=lambda model: model.score(texts, labels))
    parts = [slice(start, start + 50) for start in range(0, FRESH_ROWS, 50)]
    p_values = [lt.compare(ranked[4:6], texts[part], labels[part]).pairs[0].p_value for part in parts]
    assert np.mean(np.array(p_values) < 0.05) <= 0.1
    poor = lt.Classifier("nb").fit(texts[:20], labels[:20])
    assert lt.compare([ranked[-1], poor], texts[20:], labels[20:]).pairs[0].p_value < 0.01


@pytest.mark.parametrize("name", ["jobs", "sst2"])
def test_the_winner_of_a_grid(name, draws):
    grid = {"method": ["nb", "svm"], "ngrams": [1, 2], "C": [0.1, 1, 10], "alpha": [0.1, 1]}
    results = [(lt.tune(*train, grid=grid), fresh) for train, fresh in draws(name, 200)]
    scores = [(result, result.model.score(*fresh)) for result, fresh in results]
    assert -0.04 < bias((result.accuracy, fresh) for result, fresh in scores) < 0.02
    assert share_inside((result.held_out["interval"], fresh) for result, fresh in scores) >= 0.9


@pytest.mark.parametrize("name", ["jobs", "exams"])
def test_accuracy_with_a_pool(name, draws):
    scores = []
    for (texts, labels), fresh in draws(name, 300, count=6):
        model = lt.Classifier().fit(texts[:80], labels[:80], unlabelled=texts[80:])
        scores.append((model.held_out_, model.score(*fresh)))
    assert abs(bias((own.accuracy, fresh) for own, fresh in scores)) < 0.04
    assert share_inside((own.accuracy_interval, fresh) for own, fresh in scores) > 0.8


@pytest.mark.parametrize("name", ["jobs", "exams"])
def test_the_labellers_estimate(name, draws):
    """A fifth of the answers give the score, so it is far less sure than the others."""
    estimates, models = [], []
    for (texts, labels), fresh in draws(name, 400, count=6):
        labeller = lt.Labeller(texts)
        for _ in range(3):
            rows = labeller.next(50)
            labeller.answer(rows, labels[rows])
        estimate, model = labeller.estimate(), labeller.model()
        accuracy = model.score(*fresh)
        estimates.append((estimate["score"], estimate["interval"], accuracy))
        models.append((model.held_out_.accuracy, model.held_out_.accuracy_interval, accuracy))
    for scores in (estimates, models):
        assert abs(bias((score, fresh) for score, _, fresh in scores)) < 0.06
        assert share_inside((interval, fresh) for _, interval, fresh in scores) > 0.8
