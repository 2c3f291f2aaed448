"""The last step of training: held-out answers give the thresholds, the familiarity and the score.

The answers are those of cross-validation, or those to test rows of the user's own.
"""

from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.data.groups import Groups
from lextally.classify.data.labels import Labels
from lextally.classify.evaluation.figures import Evaluation, TradeOff, class_scores, macro_f1
from lextally.classify.evaluation.scoring import LabelledRows, check_labelled
from lextally.classify.evaluation.tally import AnswerTally, Quotable, count_pairs
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.decision import Answers, Decision
from lextally.classify.training.blending import Blend, HeldScores
from lextally.classify.training.familiarity import calibrated
from lextally.classify.training.goal import Goal, ThresholdFitter
from lextally.counts.hashes import row_hashes
from lextally.learn.folds import cross_predict, draw_folds
from lextally.runtime.notices import notice
from lextally.runtime.wording import shorten

_PROMISE_MARGIN = 0.05  # A goal that may be missed by more than this gets a notice.
_LEAST_GAIN = 0.01  # A smaller gain in macro-F1 is not worth training again for.


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldAnswers:
    """These are a model's answers to rows that it did not learn from."""

    answers: Answers  # Each row was answered under a blend and a calibration that it had no say in.
    probabilities: np.ndarray  # These come from the model's own blend and calibration.
    labels: Labels
    groups: np.ndarray
    mean_squared_idf: np.ndarray
    method: str  # This says in words how the rows were held out.
    quotable: Quotable | None = None
    seen: int | None = None  # This counts the test rows that have a fingerprint in the model.


def threshold_and_score(
    model: TextClassifier, held: HeldAnswers, goal: Goal, seed: int
) -> tuple[TextClassifier, Answers, Evaluation | None]:
    """Return the finished model, its held-out answers, and their evaluation if there are any."""
    answers, fitter = held.answers, ThresholdFitter(goal, model.classes, model.priors)
    if (goal.macro_f1 or goal.needs_thresholds(model.priors)) and not model.columns.multi_label:
        thresholds = fitter.fit(held.probabilities, held.labels.codes, strict=True)
        model = replace(model, decision=replace(model.decision, class_thresholds=thresholds))
        answers = replace(answers, chosen=_chosen_under_thresholds(fitter, held, seed))
    if model.familiarity is not None:
        familiarity = calibrated(model.familiarity, held.mean_squared_idf, held.probabilities)
        model = replace(model, familiarity=familiarity)
        answers = replace(answers, familiarity=familiarity(held.mean_squared_idf, held.probabilities))
    if not len(held.labels):
        return model.noting(held_out=None), answers, None
    tally = AnswerTally.of(model, answers, held.labels, held.quotable)
    tally.counts["seen"] = held.seen or 0
    evaluation = Evaluation.of(model, tally, held.groups, held_out=held.seen is None)
    if goal.is_set:
        _warn_of_unsure_goal(goal, evaluation)
    if evaluation.missed_classes and model.decision.takes_likeliest and not held.labels.are_many:
        evaluation = replace(evaluation, trade_off=_trade_off(evaluation, fitter, held, seed))
    return model.noting(held_out=evaluation.summary(held.method)), answers, evaluation


def _chosen_under_thresholds(fitter: ThresholdFitter, held: HeldAnswers, seed: int) -> np.ndarray:
    """Answer each row under thresholds that it had no say in. They come from nine tenths of the rows."""

    def choose(rows: np.ndarray) -> np.ndarray:
        thresholds = fitter.fit(held.probabilities[~rows], held.labels.codes[~rows])
        return Decision(class_thresholds=thresholds).answer(held.probabilities[rows]).chosen

    return cross_predict(choose, draw_folds(held.groups, 10, seed))


def _trade_off(plain: Evaluation, fitter: ThresholdFitter, held: HeldAnswers, seed: int) -> TradeOff | None:
    """Score the rows exactly as training with `macro_f1` would, and return its figures if they are worth having."""
    chosen, labels = _chosen_under_thresholds(fitter, held, seed), held.labels.after(fitter.classes)
    scores = class_scores(count_pairs(labels, chosen), labels.classes)
    recall = {score.label: score.recall for score in scores}
    finds_more = any(recall[score.label] > score.recall for score in plain.missed_classes)
    if not finds_more or macro_f1(scores) < plain.macro_f1 + _LEAST_GAIN:
        return None
    missed = {score.label: recall[score.label] for score in plain.missed_classes}
    return TradeOff("macro_f1", float(np.mean(chosen == labels.codes)), macro_f1(scores), missed)


def _warn_of_unsure_goal(goal: Goal, evaluation: Evaluation) -> None:
    if (score := evaluation.score_of(evaluation.positive)) is None:
        return
    if goal.precision:
        name, wanted, lowest = "precision", goal.precision, score.precision_interval[0]
    else:
        name, wanted, lowest = "recall", goal.recall or 0, score.recall_interval[0]
    if lowest < wanted - _PROMISE_MARGIN:
        notice(
            f"The rows are too few to promise a {name} of {wanted:g} for {shorten(score.label)!r}: on new rows it may "
            f"be as low as {lowest:.2f}. Label more rows, above all of that class."
        )


def answer_test_rows(model: TextClassifier, test: LabelledRows, seed: int) -> tuple[TextClassifier, HeldAnswers]:
    """Calibrate the model on the user's test rows, which it never learns from, and answer them."""
    quotable, labels = test.for_model(model)
    check_labelled(model, labels.classes, len(labels), len(test.inputs))
    labels = labels.after(model.classes)
    tokens = model.tokenise(quotable.inputs)
    scores, unknown = model.scores(quotable.inputs, tokens)
    groups = Groups.search(tokens).keys

    def answers_under(decision: Decision) -> Answers:
        return decision.answer(np.where(unknown[:, None], model.priors, decision.probabilities(scores)), unknown)

    def calibrated_on(rows: np.ndarray) -> Decision:
        rows = rows & ~unknown & (labels.codes < len(model.classes))
        learned = replace(labels.take(rows), classes=model.classes)
        return Blend.fit(HeldScores(scores=scores[None, rows], labels=learned, folds=rows[rows])).decision

    answers = answers_under(model.decision)
    if not labels.multi_label:  # Each of several labels has too few test rows for a calibration of its own.
        half = draw_folds(groups, 2, seed) == 0
        for rows in (half, ~half):
            answers.probabilities[rows] = answers_under(calibrated_on(~rows)).probabilities[rows]
        model = replace(model, decision=calibrated_on(np.ones(len(labels), bool)))
    assert model.familiarity is not None
    return model, HeldAnswers(
        answers=answers,
        probabilities=answers_under(model.decision).probabilities,
        labels=labels,
        groups=groups,
        mean_squared_idf=model.familiarity.mean_squared_idf(tokens),
        method="test rows",
        quotable=quotable,
        seen=model.fingerprints.count_in(row_hashes(tokens)),
    )
