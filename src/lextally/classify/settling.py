"""What is settled on held-out answers once the coefficients stand: the cuts, the familiarity and the score.

The answers are those of cross-validation, or those to test rows of the user's own.
"""

from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.blending import Blend, HeldScores
from lextally.classify.cuts import CutFitter, Goal
from lextally.classify.decision import Answers, Decision
from lextally.classify.evaluation import Evaluation
from lextally.classify.groups import Groups
from lextally.classify.labels import Labels
from lextally.classify.model import TextClassifier
from lextally.classify.sampling import halves
from lextally.classify.scoring import LabelledRows, check_labelled
from lextally.classify.tally import Quotable, Tally
from lextally.counts.hashes import row_hashes


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldAnswers:
    """A model's answers to rows that it did not learn from."""

    answers: Answers  # Each under a blend and a calibration that its own row had no say in.
    probabilities: np.ndarray  # Under the model's own.
    labels: Labels
    groups: np.ndarray
    mean_squared_idf: np.ndarray
    method: str  # How they were held out, in words.
    quotable: Quotable | None = None
    seen: int | None = None  # Of test rows, those with a fingerprint in the model.


def settle(
    model: TextClassifier, held: HeldAnswers, goal: Goal, seed: int
) -> tuple[TextClassifier, Answers, Evaluation | None]:
    """The finished model, its held-out answers, and their evaluation if there are any."""
    answers, fitter = held.answers, CutFitter(goal, model.classes, model.priors)
    if fitter.is_needed and not model.columns.multi_label:
        cuts = fitter.fit(held.probabilities, held.labels.codes, strict=True)
        model = replace(model, decision=replace(model.decision, cuts=cuts))
        answers = replace(answers, chosen=_cross_fitted_choices(fitter, held, halves(held.groups, seed)))
    if model.familiarity is not None:
        familiarity = model.familiarity.calibrated(held.mean_squared_idf, held.probabilities)
        model = replace(model, familiarity=familiarity)
        answers = replace(answers, familiarity=familiarity(held.mean_squared_idf, held.probabilities))
    if not len(held.labels):
        return model.noting(held_out=None), answers, None
    tally = Tally.of(model, answers, held.labels, held.quotable)
    tally.counts["seen"] = held.seen or 0
    evaluation = Evaluation.of(model, tally, held.groups, held_out=held.seen is None)
    return model.noting(held_out=evaluation.summary(held.method)), answers, evaluation


def _cross_fitted_choices(fitter: CutFitter, held: HeldAnswers, half: np.ndarray) -> np.ndarray:
    """Each half's classes under cuts that were chosen on the other half."""
    chosen = np.empty(len(half), np.intp)
    for rows in (half, ~half):
        cuts = fitter.fit(held.probabilities[~rows], held.labels.codes[~rows])
        chosen[rows] = Decision(cuts=cuts).answer(held.answers.probabilities[rows]).chosen
    return chosen


def answer_test_rows(model: TextClassifier, test: LabelledRows, seed: int) -> tuple[TextClassifier, HeldAnswers]:
    """The model calibrated on the user's test rows, which it never learns from, and its answers to them."""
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
        return Blend.fit(HeldScores(scores=scores[None, rows], labels=learned, halves=rows[rows])).decision

    answers = answers_under(model.decision)
    if not labels.multi_label:  # Each of several labels has too few test rows for a calibration of its own.
        half = halves(groups, seed)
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
