"""The step that a pool of unlabelled rows adds to training.

Training first fits the plain model to the labelled rows, as it always does. This step then cross-validates a student
of the whole pool on the same folds, and keeps it unless it gets clearly fewer held-out rows right. Those rows cannot
show the harm of a pool that belongs to none of the classes, so a pool with clearly other words is left out.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lextally.classify.data.examples import Examples
from lextally.classify.data.labels import Labels, check_classes, weight_scale
from lextally.classify.model.columns import LABEL_TYPES, Inputs
from lextally.classify.training.counting import TrainingSet, count
from lextally.classify.training.fitting import Fit
from lextally.classify.training.holdout import HoldOut, split
from lextally.classify.training.job import Job
from lextally.classify.training.pipeline import Notes, PoolStep
from lextally.classify.training.recipe import AUTO
from lextally.counts.hashes import row_hashes
from lextally.io.chunks import Chunks
from lextally.io.tables.table import Table
from lextally.label.classes import class_text
from lextally.label.pool.graph import PoolGraph
from lextally.label.pool.student import fit_student
from lextally.label.rows import RANDOM_ROWS_METHOD, Rows
from lextally.learn.folds import ALWAYS_TRAINED
from lextally.learn.metrics import PrecisionRecall
from lextally.learn.pretrained.cache import CachedEmbedding
from lextally.learn.pretrained.embedding import open_embedding
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice

_MOST_UNLABELLED = 100_000  # More would cost time and memory, and teach little.
_MOST_SHARES = 25_000_000  # This bounds rows times classes, as spreading holds several such tables for each fold.
_LEAST_UNLABELLED, _LEAST_UNLABELLED_SHARE = 10, 0.1  # Fewer empty cells than this are gaps, and not a pool.
_CHANCE_LOSS = 2  # A student that loses by so few held-out rows is kept, since the pool nearly always helps.
_UNLIKE = 0.65  # An unlike pool's text has rarer words than a labelled one this often. For like texts it is 0.5.
_COMPARED_ROWS = 2000


@dataclass(frozen=True, eq=False, kw_only=True)
class PoolOptions:
    unlabelled: Table | None = None  # These rows join the pool.
    classes: dict[str, str] = field(default_factory=dict)  # This maps each class's name to its description.
    distil: bool = False  # Only the teacher uses the encoder.
    cache: Path | None = None  # This file may hold the texts' vectors already.

    def given(self) -> list[str]:
        wanted = {"unlabelled": self.unlabelled is not None, "classes": self.classes, "distil": self.distil}
        return [name for name, value in wanted.items() if value]

    def check(self, job: Job) -> None:
        for name in self.given():
            if job.recipe.method != AUTO:
                raise InputError(f"{option(name)} needs {option('method', AUTO)}, which learns from unlabelled rows.")
        if self.distil and not job.has_embedding:
            raise InputError(f"{option('distil')} needs a teacher. Name one with {option('encoder')}.")


def set_pool_apart(
    job: Job, rows: Rows | Chunks, options: PoolOptions
) -> tuple[Job, Examples | Chunks, PoolStep | None]:
    """Return the arguments of `train`. Most data has no pool, and keeps its job as it is."""
    if isinstance(rows, Rows) and rows.columns.positions:  # The classes only name the places of a vector.
        options = replace(options, classes={})
    options.check(job)
    if isinstance(rows, Chunks):
        return job, rows, None
    if rows.columns.multi_label and options.given():
        raise InputError(f"{option(options.given()[0])} needs one label to a row, and these rows have several.")
    scorable, has_pool = rows.scorable(), _has_pool(job, rows, options)
    if scorable is None and not has_pool:
        return job, rows.examples(job.tokenizer), None
    if job.recipe.method != AUTO and (empty := len(rows.unlabelled())):
        notice(f"Left out {empty:,} rows with no label. Only {option('method', AUTO)} learns from those.")

    labelled = rows.examples(job.tokenizer, whole=False)
    unlabelled = _unlabelled(job, rows, labelled, options) if has_pool else rows.inputs.take(slice(0))
    _check(job, rows, labelled, unlabelled, options)
    weights = labelled.labels.weights
    weights = weights * weight_scale(weights.sum(), len(weights))
    labelled = replace(labelled, labels=replace(labelled.labels, weights=weights))
    taught = _with_classes(labelled, options.classes)
    if options.distil:  # The inputs keep their vectors for the teacher, but the model is not to read the column.
        taught = replace(taught, columns=replace(taught.columns, embedding=None, embedding_length=0))

    embedding = open_embedding(encoder=job.encoder, vectors=job.vectors, tokenizer=job.tokenizer)
    embedding = embedding and embedding.fit([*taught.inputs.joined(), *unlabelled.joined()])
    teacher = CachedEmbedding(embedding, options.cache, read_only=True) if embedding else None
    settings = job.settings() | {name: getattr(options, name) for name in options.given() if name != "unlabelled"}
    job = replace(job, encoder=None if options.distil else teacher, vectors=None)
    return job, taught, _UnlabelledPool(job, labelled, unlabelled, scorable, teacher, settings)


@dataclass(frozen=True, eq=False)
class _UnlabelledPool:
    """The `PoolStep`. Its data has the labelled rows first, and then one for each class named in advance."""

    job: Job
    labelled: Examples
    unlabelled: Inputs
    scorable: np.ndarray | None
    teacher: CachedEmbedding | None
    settings: dict[str, Any]  # The model records these, which are the options as the user gave them.

    def split(self, data: TrainingSet) -> HoldOut:
        rows = len(self.labelled.labels)
        groups = replace(data.groups, keys=data.groups.keys[:rows])
        if not rows:
            return _padded(HoldOut(folds=np.zeros(0, np.intp), groups=groups.keys, method="none"), data)
        matrix = data.matrix.take(np.arange(data.matrix.rows) < rows)
        own = replace(data, matrix=matrix, groups=groups, examples=self.labelled)
        if self.scorable is None:
            return _padded(split(self.job, own), data)
        holdout = split(self.job, own, self.scorable[self.labelled.kept])
        return _padded(replace(holdout, method=RANDOM_ROWS_METHOD), data)

    def learn(self, data: TrainingSet, holdout: HoldOut, plain: Fit) -> tuple[TrainingSet, HoldOut, Fit, Notes]:
        fitted, pool = plain, None
        if len(self.unlabelled) and not self._is_unlike(data):
            pooled, student = self._student(data, holdout)
            pool = {"rows": len(self.unlabelled), "used": _right(plain) - _right(student) <= _CHANCE_LOSS}
            if pool["used"]:
                # The model has seen no label of the pool, so `evaluate` must not count those rows as trained on.
                data = replace(pooled, matrix=student.final.matrix, fingerprints=data.fingerprints, test=data.test)
                holdout, fitted = _padded(holdout, data), student
        if self.teacher and data.embedding:  # The model is to carry the encoder, and not the pool's vectors.
            data = replace(data, embedding=self.teacher.embedding)
        return data, holdout, fitted, {"rows": len(self.labelled.labels), "pool": pool, "settings": self.settings}

    def _student(self, data: TrainingSet, holdout: HoldOut) -> tuple[TrainingSet, Fit]:
        """The student needs counts of its own, since its vocabulary takes in the pool's words."""
        assert data.examples is not None
        everything = _appended(data.examples, self.unlabelled, [""] * len(self.unlabelled))
        pooled = count(replace(self.job, test=None), everything, blended=False)
        embedded = self.teacher(everything.inputs.joined()) if self.teacher else everything.inputs.vectors
        graph = PoolGraph.of(zip(pooled.matrix.blocks, pooled.matrix.counts, strict=True), embedded)
        seed = self.job.validation.seed
        return pooled, fit_student(pooled.matrix, everything, graph, _padded(holdout, pooled), seed)

    def _is_unlike(self, data: TrainingSet) -> bool:
        """Test whether the pool's words are clearly rarer in the labelled rows than their own are (Mann-Whitney)."""
        if data.matrix.classes > len(self.labelled.labels.classes):  # The pool may be of classes that are only named.
            return False
        groups, compared = data.groups.keys, np.zeros(data.matrix.rows, bool)
        compared[np.unique(groups[: len(self.labelled.labels)], return_index=True)[1][:_COMPARED_ROWS]] = True
        familiarity, own = data.words.familiarity(compared, groups, size=None)
        sample = self.unlabelled.take(np.random.default_rng(0).permutation(len(self.unlabelled))[:_COMPARED_ROWS])
        others = familiarity.mean_squared_idf([self.job.tokenizer(texts) for texts in sample.texts])
        rarities = np.append(own, others)
        chance = PrecisionRecall.of(rarities, np.arange(len(rarities)) >= len(own)).roc_auc
        error = np.sqrt((1 / len(own) + 1 / len(others)) / 12)
        if unlike := chance > max(_UNLIKE, 0.5 + 3 * error):
            notice(
                f"Left out {len(self.unlabelled):,} unlabelled texts: their words are unlike those of the labelled "
                'rows, so many seem to belong to none of the classes. If a blank means "none of these", fill the '
                'blanks with a label such as "other", and they become a class. Otherwise, label a random sample.'
            )
        return unlike


def _has_pool(job: Job, rows: Rows, options: PoolOptions) -> bool:
    if job.recipe.method != AUTO:
        return False
    empty = len(rows.unlabelled())
    enough = max(_LEAST_UNLABELLED, _LEAST_UNLABELLED_SHARE * (len(rows.names) - empty))
    return bool(options.given()) or (empty >= enough and _room(rows, options) >= enough)


def _room(rows: Rows, options: PoolOptions) -> int:
    """Work out how many unlabelled texts can be taken beside the labelled rows."""
    names = rows.names.filter(rows.names != "")
    classes = max(len({*names.unique(), *options.classes}), 1)
    return max(_MOST_SHARES // classes - len(names), 0)


def _unlabelled(job: Job, rows: Rows, labelled: Examples, options: PoolOptions) -> Inputs:
    """Take each of the pool's texts once, leaving out those that are blank or have a label."""
    inputs = rows.unlabelled()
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
    if not len(labels) and not (options.classes and job.has_embedding and not job.columns.embedding):
        raise InputError(
            "No row has both a text and a label. Label some with `lextally label`, "
            f"or start from the names of the classes with {option('classes')} and {option('encoder')}."
        )
    if labels.multi_label and not labels.classes:
        raise InputError("So far every answer is none of these. Label some rows of a class too.")
    if len(classes := {*labels.classes, *options.classes}) < 2 and not labels.multi_label:
        raise InputError(f"So far there is only the class {classes.pop()!r}. Label some rows of another class too.")
    if not options.classes and rows.scorable() is None:
        # Early in a labelling session most classes have one row, so only other data is searched for ids.
        labelled_cells = int((rows.names != "").sum())
        check_classes(rows.columns, labels.classes, labels.sizes(), len(labels), labelled_cells)


def _concatenated(first: Inputs, second: Inputs) -> Inputs:
    texts = [[*one, *other] for one, other in zip(first.texts, second.texts, strict=True)]
    categories = [[*one, *other] for one, other in zip(first.categories, second.categories, strict=True)]
    if first.vectors is None:
        return Inputs(texts, categories)
    # The data has no vectors for the names of the classes.
    others = np.zeros((len(second), first.vectors.shape[1]), np.float32) if second.vectors is None else second.vectors
    return Inputs(texts, categories, np.vstack([first.vectors, others]))


def _appended(examples: Examples, inputs: Inputs, names: list[str]) -> Examples:
    """Add rows of weight 1 that have no place in the user's table. A row whose name is "" has no label."""
    labels, inputs = examples.labels, _concatenated(examples.inputs, inputs)
    cells = pl.Series([*(labels.classes[code] for code in labels.codes), *names])
    return replace(
        examples,
        inputs=inputs,
        tokens=[examples.tokenizer(texts) for texts in inputs.texts],
        labels=Labels.read(cells, examples.columns, np.append(labels.weights, np.ones(len(names)))),
        kept=np.append(examples.kept, np.full(len(names), -1)),
    )


def _with_classes(labelled: Examples, classes: dict[str, str]) -> Examples:
    """Add an example for each class that is named in advance."""
    if not classes:
        return labelled
    columns, blank = labelled.columns, [""] * len(classes)
    try:  # Labels that came as numbers stay numbers, if the names of the classes are numbers too.
        list(map(LABEL_TYPES[columns.label_type], classes))
    except ValueError:
        columns = replace(columns, label_type="str")
    texts = [class_text(name, description) for name, description in classes.items()]
    inputs = Inputs([texts, *(blank for _ in columns.text[1:])], [blank for _ in columns.category])
    return _appended(replace(labelled, columns=columns), inputs, list(classes))


def _padded(holdout: HoldOut, data: TrainingSet) -> HoldOut:
    """Extend a hold-out over the later rows of the data, which are never held out."""
    labelled = len(holdout.folds)
    folds = np.append(holdout.folds, np.full(data.matrix.rows - labelled, ALWAYS_TRAINED))
    return replace(holdout, folds=folds, groups=np.append(holdout.groups, data.groups.keys[labelled:]))


def _right(fitted: Fit) -> int:
    """Count the held-out rows that a fit gets right."""
    return int((fitted.answers().chosen == fitted.held.labels.codes).sum())
