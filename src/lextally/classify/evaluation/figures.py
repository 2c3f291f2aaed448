"""The figures of a classifier's evaluation, from the tally of its answers."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from lextally.classify.evaluation.tally import BINS, AnswerTally, Mistake
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.decision import has_dominant_class, ordered_values
from lextally.learn.metrics import PrecisionRecall, design_effect, precision_recall_f1, refit_effect, wilson_interval
from lextally.learn.probabilities import sigmoid
from lextally.learn.ranking import kappa
from lextally.runtime.notices import notice
from lextally.runtime.results import NOT_IN_JSON, Result, held_out_score

_CALIBRATION_BANDS = 15
_CURVE_POINTS = 50
_MOST_CLASSES_IN_MATRIX = 1000
_MOST_CONFUSIONS = 100
_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_WANTED_ACCURACY = 0.95
_LEAST_ANSWERED = 100  # With fewer rows, one of the many thresholds often reaches that accuracy by luck.


@dataclass(frozen=True)
class ClassScore:
    label: str
    rows: int
    precision: float
    recall: float
    f1: float
    precision_interval: tuple[float, float]
    recall_interval: tuple[float, float]


@dataclass(frozen=True)
class TradeOff:
    """What the same rows score when training is given the parameter `option`. `recall` is for each missed class."""

    option: str
    accuracy: float
    macro_f1: float
    recall: dict[str, float]


@dataclass(frozen=True)
class Band:
    """Rows of like confidence, and how often they are right."""

    confidence: float
    accuracy: float
    rows: int


@dataclass(frozen=True)
class Coverage:
    """Under `min_confidence`, the share of rows that get an answer, and the share of those that are right."""

    min_confidence: float
    coverage: float
    accuracy: float


@dataclass(frozen=True)
class Confusion:
    label: str
    prediction: str
    rows: int
    share: float  # This is a share of the label's rows.


@dataclass(frozen=True)
class CurvePoint:
    """The precision and recall of answering with the positive class from the probability `cut` up."""

    cut: float
    precision: float
    recall: float


@dataclass(frozen=True, kw_only=True)
class Evaluation(Result):
    """A classifier's scores on labelled rows. A figure that does not apply is None or empty.

    Attributes
    ----------
    rows, no_known_words : int
        The rows that were scored, and those of them in which the model knew no word.
    accuracy, baseline : float
        The share of rows with exactly the right labels, from the model and from always giving the commonest answer.
    accuracy_interval : (float, float)
        The 95% interval, in which a group of copies or near copies counts as one row.
    macro_f1, micro_f1 : float
        The mean F1 of the classes that these rows have, and the F1 of all labels together.
    top_3_accuracy : float or None
        The share of rows whose class is among the three likeliest.
    calibration_error, chance_calibration_error : float or None
        The mean gap between confidence and accuracy, and what perfect calibration would show on so few rows.
    min_confidence_for_95 : Coverage or None
        The lowest `min_confidence` at which 95% of the answers are right.
    rows_in_training : int or None
        The rows that were also in the training data. If `rows_in_training_estimated`, it comes from a sample.
    held_out : bool
        True if the rows were held out from the training data.
    labels : list of str
        The model's classes, then any others that these rows have.
    per_class, rare_classes : list of ClassScore
        Each class's precision, recall and F1. The second has the other classes if one held 90% of the training rows.
    missed_classes : list of ClassScore
        The model's classes whose recall is below a half beyond chance, the one with the most missed rows first.
    trade_off : TradeOff or None
        After training, the figures that `macro_f1=True` would give, if it would find more of the missed classes.
    positive : str or None
        If there are two classes, the one that the next three figures are for.
    roc_auc, average_precision : float or None
        The areas under the ROC curve and the precision-recall curve.
    precision_recall : list of CurvePoint
        Up to 50 points of the precision-recall curve.
    kappa, mean_absolute_error, baseline_absolute_error : float or None
        For classes on a scale, quadratic kappa, the model's error and the error of always answering the median.
    confusion : list of list of int, or None
        The rows of each true and predicted class, in the order of `labels`. It is None past 1,000 classes.
    most_confused : list of Confusion
        The commonest pairs of a true class and a wrong answer.
    calibration : list of Band
        The accuracy in each band of confidence.
    coverage : list of Coverage
        The shares of rows that are answered and right under several values of `min_confidence`.
    mistakes : list of Mistake
        The 20 most confident wrong answers.
    learning_curve : list of [rows, accuracy]
        The held-out accuracy at several sizes of the training data.
    """

    page: ClassVar[str] = "classifier"

    rows: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    baseline: float
    macro_f1: float
    micro_f1: float
    top_3_accuracy: float | None
    calibration_error: float | None
    chance_calibration_error: float | None
    min_confidence_for_95: Coverage | None
    rows_in_training: int | None
    rows_in_training_estimated: bool
    no_known_words: int
    held_out: bool
    labels: list[str]
    rare_classes: list[ClassScore]
    missed_classes: list[ClassScore] = field(repr=False)
    trade_off: TradeOff | None = field(default=None, repr=False)
    positive: str | None = None
    roc_auc: float | None = None
    average_precision: float | None = None
    precision_recall: list[CurvePoint] = field(default_factory=list, repr=False)
    kappa: float | None = None
    mean_absolute_error: float | None = None
    baseline_absolute_error: float | None = None
    per_class: list[ClassScore] = field(repr=False)
    confusion: list[list[int]] | None = field(repr=False)
    most_confused: list[Confusion] = field(repr=False)
    calibration: list[Band] = field(repr=False)
    coverage: list[Coverage] = field(repr=False)
    mistakes: list[Mistake] = field(repr=False)
    learning_curve: list[list[float]] = field(repr=False)
    source: str | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)
    model: TextClassifier = field(repr=False, compare=False, metadata=NOT_IN_JSON)

    @classmethod
    def of(
        cls, model: TextClassifier, tally: AnswerTally, groups: np.ndarray, *, held_out: bool = False
    ) -> "Evaluation":
        """Work out the figures of a tally. `groups` has a key for each of its outcomes."""
        rows, right, single = tally.rows, tally.by_confidence[1].sum(), not model.columns.multi_label
        names = [*model.classes, *sorted({true for true, _ in +tally.pairs} - {"", *model.classes})]
        effect = design_effect(tally.outcomes["right"] - right / rows, groups)
        if held_out:  # A model's thresholds are learned from the scored rows alone, however many other rows there are.
            effect *= refit_effect(rows, model.about["rows"] if model.decision.class_thresholds is None else rows)
        per_class = class_scores(tally.pairs, names, effect)
        bands, share = _calibration(tally.by_confidence), model.fingerprints.share
        seen = None if held_out else min(round(tally.counts["seen"] / share), rows)
        if seen:
            about = "About " if share < 1 else ""
            notice(f"{about}{seen:,} of these rows were in the training data, which may flatter the score.")
        return cls(
            rows=rows,
            accuracy=float(right / rows),
            accuracy_interval=wilson_interval(float(right / effect), rows / effect),
            baseline=max(tally.truths.values()) / rows,
            macro_f1=macro_f1(per_class),
            micro_f1=_micro_f1(tally.pairs),
            top_3_accuracy=tally.counts["top_3"] / rows if single and len(model.classes) > 3 else None,
            calibration_error=sum(abs(b.confidence - b.accuracy) * b.rows for b in bands) / rows if single else None,
            chance_calibration_error=_chance_calibration_error(bands) / rows if single else None,
            min_confidence_for_95=_least_for_wanted_accuracy(tally.by_trust),
            rows_in_training=seen,
            rows_in_training_estimated=share < 1 and not held_out,
            no_known_words=tally.counts["no_known_words"],
            held_out=held_out,
            labels=names,
            rare_classes=_rare_classes(model, per_class),
            missed_classes=_missed_classes(model, per_class),
            **_ranking_figures(model, tally.outcomes),
            **_scale_figures(model, tally.pairs, names),
            per_class=per_class,
            confusion=_matrix(tally.pairs, names) if single and len(names) <= _MOST_CLASSES_IN_MATRIX else None,
            most_confused=_most_confused(tally) if single else [],
            calibration=bands if single else [],
            coverage=[point for least in _THRESHOLDS if (point := _coverage(tally.by_trust, least)).coverage],
            mistakes=tally.mistakes,
            learning_curve=model.about.get("learning_curve", []),
            model=model,
        )

    def summary(self, method: str) -> dict[str, Any]:
        """Return what a model remembers of its held-out score."""
        sure = self.min_confidence_for_95
        return held_out_summary(
            accuracy=self.accuracy,
            interval=self.accuracy_interval,
            baseline=self.baseline,
            rows=self.rows,
            method=method,
            macro_f1=self.macro_f1,
            min_confidence_for_95=sure and sure.min_confidence,
        )

    def leading_classes(self) -> list[ClassScore]:
        """List the classes that accuracy says too little about: the rare ones, or the one with a set threshold."""
        if self.model.positive_threshold is None:
            return self.rare_classes
        positive = self.score_of(self.positive)
        return [positive] if positive and positive not in self.rare_classes else self.rare_classes

    def score_of(self, label: str | None) -> ClassScore | None:
        return next((score for score in self.per_class if score.label == label), None)


def held_out_summary(*, accuracy: float, interval: tuple[float, float], **figures: Any) -> dict[str, Any]:
    """Give the keys that every job has, and the classifier's own names for two of them."""
    return held_out_score(
        metric="accuracy", score=accuracy, interval=interval, accuracy=accuracy, accuracy_interval=interval, **figures
    )


def class_scores(pairs: Counter[tuple[str, str]], names: list[str], effect: float = 1.0) -> list[ClassScore]:
    """Score each class that is true or predicted in these pairs. In the intervals, `effect` rows count as one."""
    true, predicted = Counter[str](), Counter[str]()
    for (label, prediction), rows in pairs.items():
        true[label] += rows
        predicted[prediction] += rows
    return [
        ClassScore(
            name,
            true[name],
            *precision_recall_f1(pairs[name, name], true[name], predicted[name]),
            precision_interval=wilson_interval(pairs[name, name] / effect, predicted[name] / effect),
            recall_interval=wilson_interval(pairs[name, name] / effect, true[name] / effect),
        )
        for name in names
        if true[name] or predicted[name]
    ]


def macro_f1(scores: list[ClassScore]) -> float:
    """Average the F1 of the classes that have rows. Predicting any other still costs the right class some recall."""
    present = [score.f1 for score in scores if score.rows]
    return sum(present) / max(len(present), 1)


def _micro_f1(pairs: Counter[tuple[str, str]]) -> float:
    hits = sum(rows for (label, prediction), rows in pairs.items() if label == prediction)
    true = sum(rows for (label, _), rows in pairs.items() if label)
    predicted = sum(rows for (_, prediction), rows in pairs.items() if prediction)
    return precision_recall_f1(hits, true, predicted)[2]


def _rare_classes(model: TextClassifier, scores: list[ClassScore]) -> list[ClassScore]:
    if model.columns.multi_label or not has_dominant_class(model.priors):
        return []
    dominant = model.classes[model.priors.argmax()]
    return sorted((score for score in scores if score.rows and score.label != dominant), key=lambda score: -score.rows)


def _missed_classes(model: TextClassifier, scores: list[ClassScore]) -> list[ClassScore]:
    learned = set(model.classes)
    missed = [score for score in scores if score.recall_interval[1] < 0.5 and score.label in learned]
    return sorted(missed, key=lambda score: score.rows * (score.recall - 1))


def _ranking_figures(model: TextClassifier, outcomes: np.ndarray) -> dict[str, Any]:
    truth = outcomes["positive"]
    if model.positive is None or truth.all() or not truth.any():
        return {}
    curve = PrecisionRecall.of(outcomes["log_odds"], truth)
    shown = np.unique(np.searchsorted(curve.recall, np.linspace(0, 1, _CURVE_POINTS + 1)[1:]))
    points = np.column_stack([sigmoid(curve.thresholds), curve.precision, curve.recall])[shown]
    return {
        "positive": model.classes[model.positive],
        "roc_auc": curve.roc_auc,
        "average_precision": curve.average_precision,
        "precision_recall": [CurvePoint(*point) for point in points.tolist()],
    }


def _scale_figures(model: TextClassifier, pairs: Counter[tuple[str, str]], names: list[str]) -> dict[str, Any]:
    if model.columns.multi_label or not ordered_values(model.classes) or not (values := ordered_values(names)):
        return {}
    value = dict(zip(names, values, strict=True))
    cells = sorted((value[label], value[prediction], rows) for (label, prediction), rows in pairs.items())
    true, predicted, rows = np.array(cells).T
    median = true[np.searchsorted(np.cumsum(rows), rows.sum() / 2)]
    agreement = kappa(true, predicted, rows)
    return {
        "kappa": None if np.isnan(agreement) else agreement,
        "mean_absolute_error": float(np.average(np.abs(true - predicted), weights=rows)),
        "baseline_absolute_error": float(np.average(np.abs(true - median), weights=rows)),
    }


def _matrix(pairs: Counter[tuple[str, str]], names: list[str]) -> list[list[int]]:
    numbers = {name: number for number, name in enumerate(names)}
    matrix = [[0] * len(names) for _ in names]
    for (label, prediction), rows in pairs.items():
        matrix[numbers[label]][numbers[prediction]] = rows
    return matrix


def _most_confused(tally: AnswerTally) -> list[Confusion]:
    wrong = sorted((-rows, label, said) for (label, said), rows in tally.pairs.items() if label != said)
    return [
        Confusion(label, said, -rows, -rows / tally.truths[label]) for rows, label, said in wrong[:_MOST_CONFUSIONS]
    ]


def _calibration(histogram: np.ndarray) -> list[Band]:
    bands = histogram.reshape(3, _CALIBRATION_BANDS, -1).sum(axis=2).T.tolist()
    return [Band(millionths / 1e6 / rows, right / rows, int(rows)) for rows, right, millionths in bands if rows]


def _chance_calibration_error(bands: list[Band]) -> float:
    """Estimate the expected gap between right answers and confidence, in rows, by the normal approximation."""
    return sum(math.sqrt(2 / math.pi * band.rows * band.confidence * (1 - band.confidence)) for band in bands)


def _coverage(histogram: np.ndarray, least: float) -> Coverage:
    answered, right, _ = histogram[:, round(least * BINS) :].sum(axis=1).tolist()
    return Coverage(least, answered / int(histogram[0].sum()), right / max(answered, 1))


def _least_for_wanted_accuracy(histogram: np.ndarray) -> Coverage | None:
    """Find the lowest threshold, in hundredths, at which enough rows are answered and nearly all of them rightly."""
    answered, right = (np.cumsum(bins[::-1])[::-1][:: BINS // 100] for bins in histogram[:2])
    sure = np.flatnonzero((right >= _WANTED_ACCURACY * answered) & (answered >= _LEAST_ANSWERED))
    return _coverage(histogram, int(sure[0]) / 100) if len(sure) else None
