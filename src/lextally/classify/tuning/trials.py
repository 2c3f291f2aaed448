"""The steps of a grid search that touch the texts. Each is a plain function, to run on a thread or on a cluster."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.data.asked import CHOSEN, asked_column
from lextally.classify.data.examples import Examples
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.training import counting
from lextally.classify.training.base_learners import base_learners
from lextally.classify.training.fitting import fit
from lextally.classify.training.holdout import split
from lextally.classify.training.job import Job
from lextally.classify.training.matrix import Fold, TrainingMatrix
from lextally.classify.training.pipeline import finish, train
from lextally.classify.training.plan import make_plan
from lextally.classify.training.recipe import Recipe
from lextally.classify.tuning.grid import Setting
from lextally.classify.tuning.splits import NO_ANSWER, Splits
from lextally.runtime.errors import InputError, option
from lextally.runtime.memory import check_fits
from lextally.text.tokenizer import Tokenizer

Read = Callable[[Job], Examples]

_LAST_STEPS = ("stop-words", "lemmas", "accents", "stems")


def _before_last_steps(tokenizer: Tokenizer) -> Tokenizer:
    return replace(tokenizer.without(*_LAST_STEPS), stop_words=frozenset())


@dataclass(frozen=True, eq=False)
class TuningRows:
    """The rows are tokenised up to the last steps of cleaning, which settings apply to the vocabulary alone."""

    job: Job
    examples: Examples

    def cleaned(self, tokenizer: Tokenizer) -> Examples:
        """Apply a setting's cleaning to the rows."""
        examples = self.examples
        if tokenizer == examples.tokenizer:
            return examples
        if _before_last_steps(tokenizer) != examples.tokenizer:  # A step such as "html" changes the tokens themselves.
            return replace(examples, tokenizer=tokenizer, tokens=list(map(tokenizer, examples.inputs.texts)))
        last = replace(tokenizer.without(*examples.tokenizer.steps), replacements=())
        return replace(examples, tokenizer=tokenizer, tokens=list(map(last.clean_words, examples.tokens)))


def load(task: tuple[Job, Read]) -> tuple[Splits, list[TuningRows]]:
    job, read = task
    examples = read(replace(job, tokenizer=_before_last_steps(job.tokenizer)))
    if examples.columns.multi_label:
        raise InputError("tune takes one label to a row. For several, use the auto method, which tunes itself.")
    if (asked := asked_column(examples.table)) is not None and (asked.gather(examples.kept) == CHOSEN).any():
        raise InputError(
            "Most rows of a label sheet were chosen for being hard, so tune's scores on them would not hold. "
            "Train on the sheet instead: that scores on its random rows, and learns from its unlabelled ones."
        )
    return Splits.of(examples, job.validation), [TuningRows(job, examples)]


def count(task: tuple[TuningRows, Setting]) -> tuple[None, list[TrainingMatrix]]:
    corpus, setting = task
    return None, [TrainingMatrix.of(corpus.cleaned(setting.tokenizer), setting.recipe)]


@dataclass(frozen=True, eq=False)
class Path:
    """A learner follows these rising Cs or alphas on the rows that are not in the `held` parts."""

    recipe: Recipe
    values: tuple[float, ...]
    held: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Outcome:
    predicted: np.ndarray  # Each value of the path has a class for each held row.
    seconds: float
    errors: list[str | None]


def score(task: tuple[TrainingMatrix, Path], parts: np.ndarray, budget: int) -> Outcome:
    (matrix, path), started = task, time.perf_counter()
    held, classes = np.isin(parts, path.held), len(matrix.labels.classes)
    predicted = np.zeros((len(path.values), held.sum()), np.min_scalar_type(classes))
    try:
        matrix = replace(matrix, recipe=path.recipe).planned(
            make_plan(Job(recipe=path.recipe), matrix.shape, exact=True)
        )
        remedy = f"use fewer {option('threads')}, a higher min_df or {option('sample')}"
        check_fits(counting.memory_needed(matrix, int(held.sum())), budget, "Each thread", remedy)
        fold = Fold(matrix, held)
        fold.check_vocabulary()
    except InputError as error:
        return Outcome(predicted, 0.0, [str(error)] * len(predicted))
    scores = replace(base_learners(matrix)[0], path=path.values).score(fold)
    predicted[:] = scores.argmax(axis=2)
    errors = [None if np.isfinite(stage).all() else "The weights overflowed. Use a lower C." for stage in scores]
    return Outcome(predicted, time.perf_counter() - started, errors)


def cross_validate(task: tuple[TuningRows, Setting]) -> tuple[np.ndarray, list[None]]:
    """Return each row's held-out class under plain training with this setting, on the grid's own groups and folds."""
    corpus, setting = task
    examples = corpus.cleaned(setting.tokenizer)
    job = replace(corpus.job, recipe=setting.recipe, tokenizer=setting.tokenizer, out_of_fold=True)
    groups = replace(corpus.examples.groups, templated_share=0.0)  # The refit tells of templates.
    data = replace(counting.count(job, examples), groups=groups)
    holdout = split(job, data)
    trained = finish(job, data, holdout, fit(data.matrix, holdout, job.validation.seed, with_curve=False))
    answers = np.full(len(trained.held), NO_ANSWER)
    answers[trained.held] = trained.answers.chosen
    return answers, []


def refit(task: tuple[TuningRows, Setting]) -> tuple[TextClassifier, list[None]]:
    corpus, setting = task
    job = replace(corpus.job, recipe=setting.recipe, tokenizer=setting.tokenizer)
    return train(job, corpus.cleaned(setting.tokenizer)).model, []
