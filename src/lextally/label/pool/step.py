"""Training a classifier on rows of which only some have labels.

Two models are cross-validated on the same folds: the plain one, from the labelled rows, and a student of the whole
pool. The student is kept unless it gets clearly fewer held-out rows right. Those rows cannot show the harm of a pool
that belongs to none of the classes, so a pool with clearly other words is left out first.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from lextally.classify.data.examples import Examples
from lextally.classify.data.labels import check_classes, weight_scale
from lextally.classify.model.columns import LABEL_TYPES, Columns, Inputs
from lextally.classify.training.blending import cross_fitted
from lextally.classify.training.counting import TrainingSet, count
from lextally.classify.training.familiarity import TrainingWords
from lextally.classify.training.fitting import Fit, fit
from lextally.classify.training.holdout import HoldOut, split
from lextally.classify.training.job import Job
from lextally.classify.training.matrix import TrainingMatrix
from lextally.classify.training.pipeline import Trained, finish, train
from lextally.classify.training.recipe import AUTO, Recipe
from lextally.counts.hashes import row_hashes
from lextally.io.chunks import Chunks
from lextally.io.tables.table import Table
from lextally.label.choosing.asking import RANDOM_ROWS_METHOD
from lextally.label.classes import class_text
from lextally.label.pool.graph import PoolGraph
from lextally.label.pool.student import fit_student
from lextally.label.rows import Rows
from lextally.learn.embedding import Embedding, open_embedding
from lextally.learn.embedding_cache import CachedEmbedding
from lextally.learn.folds import ALWAYS_TRAINED
from lextally.learn.metrics import PrecisionRecall
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice

_MOST_UNLABELLED = 100_000  # More would cost time and memory, and teach little.
_MOST_SHARES = 25_000_000  # Rows times classes. Spreading holds several tables of that size for each fold.
_LEAST_UNLABELLED, _LEAST_UNLABELLED_SHARE = 10, 0.1  # Fewer empty cells than this are gaps, and not a pool.
_CHANCE_LOSS = 2  # Held-out rows. A student that loses by no more is kept, since the pool nearly always helps.
_UNLIKE = 0.65  # The chance that a text of the pool has rarer words than a labelled one. Among like texts it is 0.5.
_COMPARED_ROWS = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class PoolOptions:
    unlabelled: Table | None = None  # More rows for the pool.
    classes: dict[str, str] = field(default_factory=dict)  # Names and descriptions.
    distil: bool = False  # Only the teacher uses the encoder.
    cache: Path | None = None  # May hold the texts' vectors already.

    def given(self) -> list[str]:
        wanted = {"unlabelled": self.unlabelled is not None, "classes": self.classes, "distil": self.distil}
        return [name for name, value in wanted.items() if value]

    def check(self, job: Job) -> None:
        for name in self.given():
            if job.recipe.method != AUTO:
                raise InputError(f"{option(name)} needs {option('method', AUTO)}, which learns from unlabelled rows.")
        if self.distil and not job.has_embedding:
            raise InputError(f"{option('distil')} needs a teacher. Name one with {option('encoder')}.")


def train_with_pool(job: Job, rows: Rows | Chunks, options: PoolOptions) -> tuple[Trained, Examples | None]:
    """The result, and the labelled rows unless they were streamed. With no pool, this is the plain `train`."""
    if isinstance(rows, Rows) and rows.columns.positions:  # The classes only name the places of a vector.
        options = replace(options, classes={})
    options.check(job)
    if isinstance(rows, Chunks):
        return train(job, rows), None
    if rows.columns.multi_label and options.given():
        raise InputError(f"{option(options.given()[0])} needs one label to a row, and these rows have several.")
    if rows.scorable() is None and not _has_pool(job, rows, options):
        examples = rows.examples(job.tokenizer)
        return train(job, examples), examples
    if job.recipe.method != AUTO and (empty := len(rows.unlabelled())):
        notice(f"Left out {empty:,} rows with no label. Only {option('method', AUTO)} learns from those.")

    labelled = rows.examples(job.tokenizer, whole=False)
    unlabelled = _unlabelled(job, rows, labelled, options)
    _check(job, rows, labelled, unlabelled, options)
    if set(options.classes) <= set(labelled.labels.classes) and _is_unlike(labelled, unlabelled):
        notice(
            f"Left out {len(unlabelled):,} unlabelled texts: their words are unlike those of the labelled rows, so "
            'many seem to belong to none of the classes. If a blank means "none of these", fill the blanks with a '
            'label such as "other", and they become a class. Otherwise, label a random sample of them.'
        )
        unlabelled = unlabelled.take(slice(0))
    if rows.weights is not None:
        weights = labelled.labels.weights
        weights = weights * weight_scale(weights.sum(), len(weights))
        labelled = replace(labelled, labels=replace(labelled.labels, weights=weights))
    taught = _with_classes(labelled, options.classes)
    everything = _appended(taught, unlabelled, np.resize(taught.labels.classes, len(unlabelled)).tolist())

    embedding = open_embedding(encoder=job.encoder, vectors=job.vectors, tokenizer=job.tokenizer)
    embedding = embedding and embedding.fit(everything.inputs.joined())
    teacher = embedding and CachedEmbedding(embedding, options.cache, read_only=True)
    learner = replace(job, encoder=None if options.distil else teacher, vectors=None, test=None)
    holdout = _split(learner, labelled, rows.scorable())
    data, fitted = _better_fit(learner, taught, everything, holdout, teacher)

    used = data.examples is everything and len(unlabelled) > 0
    test = job.test(data.columns, data.matrix.labels.classes) if job.test else None
    data = replace(data, embedding=None if options.distil else embedding, test=test)
    trained = finish(job, data, _padded(holdout, data), fitted)
    settings = job.settings() | {name: getattr(options, name) for name in options.given() if name != "unlabelled"}
    pool = {"rows": len(unlabelled), "used": used} if len(unlabelled) else None
    model = trained.model.noting(rows=len(labelled.labels), pool=pool, settings=settings)
    return replace(trained, model=model, held=holdout.held), labelled


def _has_pool(job: Job, rows: Rows, options: PoolOptions) -> bool:
    if job.recipe.method != AUTO:
        return False
    empty = len(rows.unlabelled())
    enough = max(_LEAST_UNLABELLED, _LEAST_UNLABELLED_SHARE * (len(rows.names) - empty))
    return bool(options.given()) or (empty >= enough and _room(rows, options) >= enough)


def _room(rows: Rows, options: PoolOptions) -> int:
    """How many unlabelled texts can be taken beside the labelled rows."""
    names = rows.names.filter(rows.names != "")
    classes = max(len({*names.unique(), *options.classes}), 1)
    return max(_MOST_SHARES // classes - len(names), 0)


def _unlabelled(job: Job, rows: Rows, labelled: Examples, options: PoolOptions) -> Inputs:
    """The pool's texts, each once, and none that is blank or has a label."""
    inputs = rows.unlabelled()
    if not _has_pool(job, rows, options):
        return inputs.take(slice(0))
    if options.unlabelled is not None:
        inputs = _concatenated(inputs, rows.columns.found_in(options.unlabelled).inputs(options.unlabelled))
    inputs = inputs.take(np.flatnonzero([bool(text.strip()) for text in inputs.joined()]))
    hashes, firsts = np.unique(row_hashes([job.tokenizer(texts) for texts in inputs.texts]), return_index=True)
    kept = firsts[~np.isin(hashes, labelled.hashes)]
    most = min(_MOST_UNLABELLED, _room(rows, options))
    if not most:
        raise InputError(
            f"The labelled rows times the classes come to over {_MOST_SHARES:,}, which leaves no room for a pool. "
            f"Leave out {option(options.given()[0])}."
        )
    if len(kept) > most:
        notice(f"Using a random {most:,} of the {len(kept):,} unlabelled texts.")
        kept = np.random.default_rng(job.validation.seed).choice(kept, most, replace=False)
    return inputs.take(np.sort(kept))


def _check(job: Job, rows: Rows, labelled: Examples, unlabelled: Inputs, options: PoolOptions) -> None:
    labels = labelled.labels
    if not len(unlabelled) and (options.distil or options.unlabelled is not None):
        raise InputError(
            "The pool is empty: every text is blank or has a label. "
            f"Give other texts with {option('unlabelled')}, or leave out {option(options.given()[0])}."
        )
    if not len(labels) and not (options.classes and job.has_embedding):
        raise InputError(
            "No row has both a text and a label. Label some with `lextally label`, "
            f"or start from the names of the classes with {option('classes')} and {option('encoder')}."
        )
    if len(classes := {*labels.classes, *options.classes}) < 2:
        raise InputError(f"So far there is only the class {classes.pop()!r}. Label some rows of another class too.")
    if not options.classes and rows.scorable() is None:
        # Early in a labelling session most classes have one row, so only other data is searched for ids.
        labelled_cells = int((rows.names != "").sum())
        check_classes(rows.columns, labels.classes, labels.sizes(), len(labels), labelled_cells)


def _is_unlike(labelled: Examples, unlabelled: Inputs) -> bool:
    """Whether the labelled rows know the pool's words clearly less well than each other's (a Mann-Whitney test)."""
    if not len(unlabelled):
        return False
    groups = labelled.groups.keys
    compared = np.zeros(len(groups), bool)
    compared[np.unique(groups, return_index=True)[1][:_COMPARED_ROWS]] = True
    words = TrainingWords.of(TrainingMatrix.of(labelled, Recipe(method="nb")))
    familiarity, own = words.familiarity(compared, groups, size=None)
    sample = unlabelled.take(np.random.default_rng(0).permutation(len(unlabelled))[:_COMPARED_ROWS])
    others = familiarity.mean_squared_idf([labelled.tokenizer(texts) for texts in sample.texts])
    rarities = np.append(own, others)
    chance = PrecisionRecall.of(rarities, np.arange(len(rarities)) >= len(own)).roc_auc
    error = np.sqrt((1 / len(own) + 1 / len(others)) / 12)
    return chance > max(_UNLIKE, 0.5 + 3 * error)


def _concatenated(first: Inputs, second: Inputs) -> Inputs:
    texts = [[*one, *other] for one, other in zip(first.texts, second.texts, strict=True)]
    return Inputs(texts, [[*one, *other] for one, other in zip(first.categories, second.categories, strict=True)])


def _appended(examples: Examples, inputs: Inputs, names: list[str]) -> Examples:
    """The examples, then more rows of weight 1 that have no place in the user's table."""
    if not names:
        return examples
    labels = examples.labels
    cells = pl.Series([*(labels.classes[code] for code in labels.codes), *names])
    weights = np.append(labels.weights, np.ones(len(names)))
    inputs = _concatenated(examples.inputs, inputs)
    joined = Examples.of(inputs, cells, weights, examples.columns, examples.tokenizer, whole=False)
    return replace(joined, kept=np.append(examples.kept, np.full(len(names), -1)), table=examples.table)


def _with_classes(labelled: Examples, classes: dict[str, str]) -> Examples:
    """The examples, then one for each class that is named in advance."""
    columns, blank = labelled.columns, [""] * len(classes)
    texts = [class_text(name, description) for name, description in classes.items()]
    inputs = Inputs([texts, *(blank for _ in columns.text[1:])], [blank for _ in columns.category])
    return _appended(replace(labelled, columns=_typed_for(columns, list(classes))), inputs, list(classes))


def _typed_for(columns: Columns, classes: list[str]) -> Columns:
    """Labels that came as numbers stay numbers, if the names of the classes are too."""
    try:
        for name in classes:
            LABEL_TYPES[columns.label_type](name)
    except ValueError:
        return replace(columns, label_type="str")
    return columns


def _split(job: Job, labelled: Examples, scorable: np.ndarray | None) -> HoldOut:
    if not len(labelled.labels):
        return HoldOut(folds=np.zeros(0, np.intp), groups=labelled.hashes, method="none")
    data = count(replace(job, encoder=None), labelled)
    if scorable is None:
        return split(job, data)
    return replace(split(job, data, scorable[labelled.kept]), method=RANDOM_ROWS_METHOD)


def _padded(holdout: HoldOut, data: TrainingSet) -> HoldOut:
    """The hold-out of the labelled rows, for data that has other rows after them. Those are never held out."""
    labelled = len(holdout.folds)
    folds = np.append(holdout.folds, np.full(data.matrix.rows - labelled, ALWAYS_TRAINED))
    return replace(holdout, folds=folds, groups=np.append(holdout.groups, data.groups.keys[labelled:]))


def _better_fit(
    job: Job, taught: Examples, everything: Examples, holdout: HoldOut, teacher: Embedding | None
) -> tuple[TrainingSet, Fit]:
    seed = job.validation.seed
    plain_data = count(job, taught)
    plain = fit(plain_data.matrix, _padded(holdout, plain_data), seed, with_curve=job.report)
    if everything is taught:
        return plain_data, plain
    data = count(job, everything)
    embedded = teacher(everything.inputs.joined()) if teacher else None
    pool = PoolGraph.of(zip(data.matrix.blocks, data.matrix.counts, strict=True), embedded)
    student = fit_student(data, pool, taught.labels, _padded(holdout, data), seed)
    if _right(plain) - _right(student) > _CHANCE_LOSS:
        return plain_data, plain
    # The model has seen no label of the pool, so `evaluate` must not count those rows as trained on.
    return replace(data, matrix=student.final.matrix, fingerprints=plain_data.fingerprints), student


def _right(fitted: Fit) -> int:
    """How many of the held-out rows it gets right."""
    answers = fitted.blend.answers(fitted.held) if fitted.blend.only_calibrates else cross_fitted(fitted.held)
    return int((answers.chosen == fitted.held.labels.codes).sum())
