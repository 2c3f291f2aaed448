"""Training a classifier: count, split, fit, shrink, score. Its rows are in memory, or in chunks if the job streams."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from lextally.classify.data.examples import Examples
from lextally.classify.evaluation.figures import Evaluation
from lextally.classify.evaluation.tally import Quotable
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.decision import Answers
from lextally.classify.model.familiarity import Familiarity
from lextally.classify.training.blending import cross_fitted
from lextally.classify.training.counting import TrainingSet, count
from lextally.classify.training.fitting import Fit, fit
from lextally.classify.training.holdout import HoldOut, split
from lextally.classify.training.job import Job
from lextally.classify.training.shrinking import shrink
from lextally.classify.training.thresholding import HeldAnswers, answer_test_rows, settle
from lextally.counts.copies import warn_of_templates
from lextally.io.chunks import Chunks


@dataclass(frozen=True, eq=False, kw_only=True)
class Trained:
    model: TextClassifier
    evaluation: Evaluation | None  # None if no row could be held out.
    held: np.ndarray  # A mask of the examples that were scored without being learned from.
    answers: Answers  # For those, or for the test rows.

    def out_of_fold(self, examples: Examples) -> dict[str, pl.Series]:
        """For each row that came in, its held-out prediction; empty for a row that was left out or never held out."""
        columns = self.answers.columns(self.model.classes, examples.columns.label_separator)
        return {
            name: columns[name].clear(examples.total).scatter(examples.kept[self.held], columns[name])
            for name in ("prediction", "confidence")
        }


def train(job: Job, rows: Examples | Chunks, scorable: np.ndarray | None = None) -> Trained:
    """Given a mask of `scorable` examples, the blend, the calibration and the score come from those alone."""
    _keep_freed_memory()
    data = count(job, rows)
    holdout = split(job, data, scorable)
    fitted = fit(data.matrix, holdout, job.validation.seed, with_curve=job.report)
    return finish(job, data, holdout, fitted)


@cache
def _keep_freed_memory() -> None:
    """glibc keeps twice the largest block freed so far. With less, threads fault the same pages in for every fold."""
    np.empty(30_000_000, np.uint8)


def finish(job: Job, data: TrainingSet, holdout: HoldOut, fitted: Fit) -> Trained:
    """Make the model of a fit, shrink it and score it."""
    size, seed = job.recipe.most_bytes, job.validation.seed
    familiarity, mean_squared_idf = data.words.familiarity(holdout.held, holdout.groups, size)
    model, fitted = shrink(_model(job, data, fitted, familiarity), fitted, size)
    if data.test is not None:
        model, held = answer_test_rows(model, data.test, seed)
    else:
        held = _held_answers(job, data, holdout, fitted, mean_squared_idf)
    model, answers, evaluation = settle(model, held, job.goal, seed)
    return Trained(model=model, evaluation=evaluation, held=holdout.held, answers=answers)


def _model(job: Job, data: TrainingSet, fitted: Fit, familiarity: Familiarity) -> TextClassifier:
    matrix = data.matrix
    return TextClassifier(
        columns=data.columns,
        tokenizer=job.tokenizer,
        weighting=job.recipe.term_weighting,
        blocks=[replace(block, scale=scale) for block, scale in zip(matrix.blocks, fitted.final.scales, strict=True)],
        embedding=data.embedding,
        coefficients=fitted.coefficients,
        classes=matrix.labels.classes,
        priors=matrix.priors(),
        decision=fitted.blend.decision,
        familiarity=familiarity,
        fingerprints=data.fingerprints,
        about={
            "method": job.recipe.method,
            "rows": matrix.rows,
            "ngrams": list(job.recipe.ngrams),
            "learning_curve": fitted.learning_curve,
            "members": fitted.factors(),
            "settings": job.settings(),
        },
    )


def _held_answers(
    job: Job, data: TrainingSet, holdout: HoldOut, fitted: Fit, mean_squared_idf: np.ndarray
) -> HeldAnswers:
    held, examples, quotable = holdout.held, data.examples, None
    if job.report and examples is not None:
        row_name = None if examples.table is None else examples.table.row_name
        quotable = Quotable(examples.inputs.take(np.flatnonzero(held)), examples.kept[held], row_name)
    if held.any():
        warn_of_templates(round(data.groups.templated_share * data.matrix.rows), data.matrix.rows)
    answers = fitted.blend.answers(fitted.held)
    return HeldAnswers(
        # With one learner and one label to a row, only a calibration was fitted, which cannot change a row's class.
        answers=answers if fitted.blend.only_calibrates else cross_fitted(fitted.held),
        probabilities=answers.probabilities,
        labels=fitted.held.labels,
        groups=holdout.groups[held],
        mean_squared_idf=mean_squared_idf,
        method=holdout.method,
        quotable=quotable,
    )
