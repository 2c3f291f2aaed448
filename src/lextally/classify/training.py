"""Training a classifier: count, split, fit, shrink, score. `Job.read` gives it the rows of a file."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lextally.classify.blending import cross_fitted
from lextally.classify.counting import TrainingSet, count
from lextally.classify.decision import Answers
from lextally.classify.evaluation import Evaluation, Tally
from lextally.classify.examples import Examples
from lextally.classify.fitting import Fit, fit
from lextally.classify.holdout import HoldOut, split
from lextally.classify.job import Job
from lextally.classify.model import TextClassifier
from lextally.classify.shrinking import shrink
from lextally.io.chunks import Chunks


@dataclass(frozen=True, eq=False, kw_only=True)
class Trained:
    model: TextClassifier
    evaluation: Evaluation | None  # None if no row could be held out.
    held: np.ndarray  # A mask of the examples that were scored without being learned from.
    answers: Answers  # For those.

    def out_of_fold(self, examples: Examples) -> dict[str, pl.Series]:
        """For each row that came in, its held-out prediction; empty for a row that was left out or never held out."""
        columns = self.answers.columns(self.model.classes, examples.columns.label_separator)
        return {
            name: columns[name].clear(examples.total).scatter(examples.kept[self.held], columns[name])
            for name in ("prediction", "confidence")
        }


def train(job: Job, rows: Examples | Chunks, scorable: np.ndarray | None = None) -> Trained:
    """Given a mask of `scorable` examples, the blend, the calibration and the score come from those alone."""
    data = count(job, rows)
    holdout = split(job, data, scorable)
    fitted = fit(data.matrix, holdout, job.validation.seed, with_curve=job.report)
    model, fitted = shrink(_model(job, data, fitted), fitted, job.recipe.most_bytes)
    return _score(model, fitted, holdout, data.examples if job.report else None)


def _model(job: Job, data: TrainingSet, fitted: Fit) -> TextClassifier:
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


def _score(model: TextClassifier, fitted: Fit, holdout: HoldOut, quoted: Examples | None) -> Trained:
    """The evaluation quotes its worst mistakes from the `quoted` examples, if any."""
    answers, held = cross_fitted(fitted.blend, fitted.held), holdout.held
    if not held.any():
        return Trained(model=model.noting(held_out=None), evaluation=None, held=held, answers=answers)
    inputs, places = (quoted.inputs.take(np.flatnonzero(held)), quoted.kept[held]) if quoted else (None, None)
    evaluation = Tally.of(model, answers, fitted.held.labels, inputs, places).evaluation(model, held_out=True)
    model = model.noting(held_out=evaluation.summary(holdout.method))
    return Trained(model=model, evaluation=evaluation, held=held, answers=answers)
