"""Training a classifier: count, split, fit, shrink, score. Its rows are in memory, or in chunks if the job streams."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import polars as pl

from lextally.classify.data.examples import Examples
from lextally.classify.evaluation.figures import Evaluation
from lextally.classify.evaluation.tally import Quotable
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.decision import Answers
from lextally.classify.model.familiarity import Familiarity
from lextally.classify.training.counting import TrainingSet, count
from lextally.classify.training.fitting import Fit, fit
from lextally.classify.training.holdout import HoldOut, split
from lextally.classify.training.job import Job
from lextally.classify.training.shrinking import shrink
from lextally.classify.training.thresholding import HeldAnswers, answer_test_rows, threshold_and_score
from lextally.counts.copies import warn_of_templates
from lextally.io.chunks import Chunks
from lextally.runtime.results import to_plain

Notes = dict[str, Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Trained:
    model: TextClassifier
    evaluation: Evaluation | None  # This is None if no row could be held out.
    held: np.ndarray  # This mask marks the examples that were scored without being learned from.
    answers: Answers  # These are for the held examples, or else for the test rows.

    def out_of_fold(self, examples: Examples) -> dict[str, pl.Series]:
        """Give each row that came in its held-out prediction, or a null if it was left out or never held out."""
        columns = self.answers.columns(self.model.classes, examples.columns.label_separator)
        held = np.flatnonzero(self.held)  # After the examples, the mask may go on over a pool.
        return {
            name: columns[name].clear(examples.total).scatter(examples.kept[held], columns[name])
            for name in ("prediction", "confidence")
        }


class PoolStep(Protocol):
    """The step that unlabelled rows add to training. The label package supplies it."""

    def split(self, data: TrainingSet) -> HoldOut:
        """Hold out only the rows that can give a true score."""

    def learn(self, data: TrainingSet, holdout: HoldOut, plain: Fit) -> tuple[TrainingSet, HoldOut, Fit, Notes]:
        """Try to better the plain fit, and return the arguments of `finish` for the one that is kept."""


def train(job: Job, rows: Examples | Chunks, pool: PoolStep | None = None) -> Trained:
    data = count(job, rows)
    holdout = pool.split(data) if pool else split(job, data)
    fitted = fit(data.matrix, holdout, job.validation.seed, with_curve=job.report)
    if pool:
        return finish(job, *pool.learn(data, holdout, fitted))
    return finish(job, data, holdout, fitted)


def finish(job: Job, data: TrainingSet, holdout: HoldOut, fitted: Fit, notes: Notes | None = None) -> Trained:
    """Make the model of a fit, shrink it and score it. Any `notes` are added to its description."""
    size, seed = job.recipe.most_bytes, job.validation.seed
    familiarity, mean_squared_idf = data.words.familiarity(holdout.held, holdout.groups, size)
    model, fitted = shrink(_model(job, data, fitted, familiarity).noting(**notes or {}), fitted, size)
    if data.test is not None:
        model, held = answer_test_rows(model, data.test, seed)
    else:
        held = _held_answers(job, data, holdout, fitted, mean_squared_idf)
    model, answers, evaluation = threshold_and_score(model, held, job.goal, seed)
    return Trained(model=model, evaluation=evaluation, held=holdout.held, answers=answers)


def _model(job: Job, data: TrainingSet, fitted: Fit, familiarity: Familiarity) -> TextClassifier:
    matrix = data.matrix
    return TextClassifier(
        columns=data.columns,
        tokenizer=job.tokenizer,
        weighting=job.recipe.term_weighting,
        blocks=[replace(block, scale=scale) for block, scale in zip(matrix.blocks, fitted.final.scales, strict=True)],
        embedding=data.embedding,
        standardiser=data.standardiser,
        coefficients=fitted.coefficients,
        classes=matrix.labels.classes,
        priors=matrix.priors(),
        decision=fitted.blend.decision,
        familiarity=familiarity,
        fingerprints=data.fingerprints,
        about={
            "method": job.recipe.method,
            "rows": matrix.rows,
            "ngrams": list(matrix.recipe.ngrams),
            "learning_curve": fitted.learning_curve,
            "plan": to_plain(matrix.plan),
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
    return HeldAnswers(
        answers=fitted.answers(),
        probabilities=fitted.blend.answers(fitted.held).probabilities,
        labels=fitted.held.labels,
        groups=holdout.groups[held],
        mean_squared_idf=mean_squared_idf,
        method=holdout.method,
        quotable=quotable,
    )
