"""The steps of a grid search that touch the texts. Each is a plain function, to run on a thread or on a cluster."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.design import Design, Fold
from lextally.classify.examples import Examples, check_classes
from lextally.classify.grid import Setting
from lextally.classify.job import Job
from lextally.classify.members import members_for
from lextally.classify.model import TextClassifier
from lextally.classify.recipe import Recipe
from lextally.classify.splits import Splits
from lextally.classify.training import Run, lowest_hashes, memory_needed
from lextally.io.table import Table
from lextally.runtime.errors import InputError
from lextally.runtime.memory import check_fits
from lextally.text.tokenizer import Tokenizer

Read = Callable[[Job], tuple[Examples, Table | None]]

_LAST_STEPS = ("stop-words", "lemmas", "accents", "stems")


def _before_last_steps(tokenizer: Tokenizer) -> Tokenizer:
    return replace(tokenizer.without(*_LAST_STEPS), stop_words=frozenset())


@dataclass(frozen=True, eq=False)
class Corpus:
    """The rows, tokenised up to the last steps of cleaning, which settings apply to the vocabulary alone."""

    job: Job
    examples: Examples
    table: Table | None

    def cleaned(self, tokenizer: Tokenizer) -> Examples:
        examples = self.examples
        if _before_last_steps(tokenizer) != examples.tokenizer:  # A step such as "html" changes where tokens are cut.
            return replace(examples, tokenizer=tokenizer, tokens=list(map(tokenizer, examples.inputs.texts)))
        last = replace(tokenizer.without(*examples.tokenizer.steps), replacements=())
        return replace(examples, tokenizer=tokenizer, tokens=list(map(last.clean_words, examples.tokens)))


def load(task: tuple[Job, Read]) -> tuple[Splits, list[Corpus]]:
    job, read = task
    examples, table = read(replace(job, tokenizer=_before_last_steps(job.tokenizer)))
    labels = examples.labels
    check_classes(examples.columns, labels.classes, labels.sizes(), len(labels), examples.total)
    if examples.columns.label_separator:
        raise InputError("tune takes one label to a row. For several, use the auto method, which tunes itself.")
    table = table.take(examples.kept) if table is not None and (job.validation.group or job.validation.latest) else None
    return Splits.of(examples, job.validation, table), [Corpus(job, examples, table)]


def count(task: tuple[Corpus, Setting]) -> tuple[None, list[Design]]:
    corpus, setting = task
    return None, [Design.of(corpus.cleaned(setting.tokenizer), setting.recipe)]


@dataclass(frozen=True, eq=False)
class Fit:
    """One learner's path of Cs or alphas, in rising order, on the rows that are not in the `held` parts."""

    recipe: Recipe
    values: tuple[float, ...]
    held: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Outcome:
    predicted: np.ndarray  # Values by held rows.
    seconds: float
    errors: list[str | None]


def score(task: tuple[Design, Fit], parts: np.ndarray, budget: int) -> Outcome:
    (design, fit), started = task, time.perf_counter()
    held, classes = np.isin(parts, fit.held), len(design.labels.classes)
    predicted = np.zeros((len(fit.values), held.sum()), np.min_scalar_type(classes))
    try:
        design = replace(design, recipe=fit.recipe).trimmed()
        check_fits(memory_needed(design), budget, "Each thread", "use fewer --threads, a higher min_df or --sample")
        fold = Fold(design, held)
        fold.check_vocabulary()
    except InputError as error:
        return Outcome(predicted, 0.0, [str(error)] * len(predicted))
    scores = replace(members_for(design)[0], values=fit.values, exact=True).score(fold)
    predicted[:] = scores.argmax(axis=2)
    errors = [None if np.isfinite(stage).all() else "The weights overflowed. Use a lower C." for stage in scores]
    return Outcome(predicted, time.perf_counter() - started, errors)


def refit(task: tuple[Corpus, Setting]) -> tuple[TextClassifier, list[None]]:
    corpus, setting = task
    examples = corpus.cleaned(setting.tokenizer)
    design = Design.of(examples, setting.recipe).trimmed()
    run = Run(design, examples.columns, examples.tokenizer, examples.hashes, corpus.job.validation)
    return run.train(lowest_hashes(examples.hashes), corpus.table).model, []
