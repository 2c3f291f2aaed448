"""From the rows, in memory or in chunks, to all that training needs of them."""

from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.data.examples import Examples
from lextally.classify.data.groups import Groups, GroupSketch
from lextally.classify.data.sampling import FEW_ROWS, MOST_HELD_SCORES, held_share
from lextally.classify.evaluation.scoring import LabelledRows
from lextally.classify.model.columns import Columns
from lextally.classify.model.decision import has_dominant_class
from lextally.classify.model.fingerprints import Fingerprints
from lextally.classify.training.base_learners import base_learners
from lextally.classify.training.familiarity import TrainingWords
from lextally.classify.training.job import Job
from lextally.classify.training.matrix import TrainingMatrix
from lextally.classify.training.recipe import AUTO
from lextally.classify.training.streaming import BYTES_FOR_A_TOTAL, digest_chunks
from lextally.io.chunks import Chunks
from lextally.learn.embedding import Embedding, open_embedding
from lextally.learn.matrix import Matrix
from lextally.runtime.errors import option
from lextally.runtime.memory import check_fits, memory_budget

_FEW_COPIES = 0.2  # Of the rows. A sketch finds most copies, so those that it then misses hardly move a score.
_CLASS_SALT = np.uint64(0xBF58476D1CE4E5B9)  # Odd, so that no two classes change a key alike.
_ALWAYS_FITS = 200e6  # Bytes. Below this, asking the system for its free memory would cost more than it tells.


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingSet:
    matrix: TrainingMatrix
    columns: Columns
    groups: Groups  # Of the rows of the matrix.
    words: TrainingWords
    fingerprints: Fingerprints
    embedding: Embedding | None = None
    examples: Examples | None = None  # None for a file that was streamed.
    test: LabelledRows | None = None

    def single_share(self, job: Job) -> float | None:
        """The share of rows in the one random hold-out that serves a fixed method on many rows; None for folds."""
        matrix, groups = self.matrix, self.groups
        if _needs_folds(job, matrix) or (groups.searched and groups.count <= FEW_ROWS):
            return None
        return held_share(matrix.rows, 1 if matrix.has_cuts else groups.count)


def _needs_folds(job: Job, matrix: TrainingMatrix) -> bool:
    return job.recipe.method == AUTO or job.own_split or matrix.labels.multi_label or matrix.is_sparse


def count(job: Job, rows: Examples | Chunks) -> TrainingSet:
    data = _count_chunks(job, rows) if isinstance(rows, Chunks) else _count_examples(job, rows)
    labels = data.matrix.labels
    job.goal.check(labels.classes, labels.multi_label)
    if not labels.multi_label and (job.goal.is_set or has_dominant_class(data.matrix.priors())):
        data = replace(data, matrix=replace(data.matrix, has_cuts=True))
    _check_memory(job, data)
    if job.test is not None:
        data = replace(data, test=job.test(data.columns, labels.classes))
    embedding = open_embedding(encoder=job.encoder, vectors=job.vectors, tokenizer=job.tokenizer)
    if embedding is None or data.examples is None:
        return data
    texts = data.examples.inputs.joined()
    embedding = embedding.fit(texts)
    return replace(data, embedding=embedding, matrix=replace(data.matrix, embedded=Matrix.from_dense(embedding(texts))))


def _count_examples(job: Job, examples: Examples) -> TrainingSet:
    job.check_local()
    matrix = TrainingMatrix.of(examples, job.recipe)
    groups = _groups(job, examples, matrix)
    if matrix.is_sparse and not matrix.labels.multi_label:
        # Among many classes, a text often comes again under another label. That gives nothing away, and the
        # calibration has to meet it.
        groups = replace(groups, keys=groups.keys ^ _CLASS_SALT * matrix.labels.strata().astype(np.uint64))
    return TrainingSet(
        matrix=matrix.pruned(),
        columns=examples.columns,
        groups=groups,
        words=TrainingWords.of(matrix),
        fingerprints=Fingerprints.of(examples.hashes),
        examples=examples,
    )


def _count_chunks(job: Job, chunks: Chunks) -> TrainingSet:
    columns = job.choose_columns(chunks.head)
    if columns.multi_label:  # Only the cells could show this, and several labels cannot be learned from sums.
        return _count_examples(job, Examples.of_table(chunks.table(), columns, job.tokenizer))
    digest = digest_chunks(job, chunks, columns)
    return TrainingSet(
        matrix=digest.matrix.pruned(),
        columns=columns,
        groups=_sketched_groups(job, digest.sketch, digest.matrix),
        words=TrainingWords.of(digest.matrix),
        fingerprints=digest.fingerprints,
    )


def _groups(job: Job, examples: Examples, matrix: TrainingMatrix) -> Groups:
    """A full search would be a large part of a fixed method's time, so there a sketch first shows if it is needed."""
    if _needs_folds(job, matrix):
        return examples.groups
    groups = _sketched_groups(job, GroupSketch.of(examples.tokens, examples.hashes), matrix)
    # What could be streamed is grouped as it would be in a file, to give the same model.
    if groups.searched or job.streams or groups.count > (1 - _FEW_COPIES) * matrix.rows:
        return groups
    return examples.groups


def _sketched_groups(job: Job, sketch: GroupSketch, matrix: TrainingMatrix) -> Groups:
    return sketch.groups(held_share(matrix.rows), job.validation.seed, matrix.labels.codes)


def memory_needed(matrix: TrainingMatrix, held_rows: int) -> float:
    """The bytes that training takes at its peak."""
    coefficients, whole_rows = matrix.width * matrix.classes, len(matrix.labels)
    if matrix.recipe.method == "nb":
        learner = (BYTES_FOR_A_TOTAL if matrix.sums else 16) * coefficients
    elif matrix.is_sparse:
        learner = 32 * matrix.entries + 1500 * whole_rows  # The coefficients, and the shortlists.
    elif not matrix.labels.multi_label and any(each.method == "logistic" for each in base_learners(matrix)):
        learner = 16 * coefficients + 18 * whole_rows * matrix.classes
    else:
        learner = 16 * coefficients + whole_rows * matrix.classes
    return 24 * matrix.entries + learner + 40 * held_rows * matrix.classes


def _check_memory(job: Job, data: TrainingSet) -> None:
    matrix, held_rows = data.matrix, round(data.matrix.rows * (data.single_share(job) or 1))
    if not job.out_of_fold:
        held_rows = min(held_rows, MOST_HELD_SCORES // matrix.classes)
    if (needed := memory_needed(matrix, held_rows)) > _ALWAYS_FITS or job.memory is not None:
        if job.recipe.method == "nb":
            remedy = f"use {option('min_df', 2)} or {option('sample')}"
        else:
            remedy = f"use {option('method', 'nb')}, which streams, or {option('sample')}"
        check_fits(needed, memory_budget(job.memory), "Training", remedy)
