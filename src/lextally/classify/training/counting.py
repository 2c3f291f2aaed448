"""The first step of training: count the rows, in memory or in chunks, and plan the rest."""

from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.data.examples import Examples
from lextally.classify.data.groups import Groups, GroupSketch
from lextally.classify.evaluation.scoring import LabelledRows
from lextally.classify.model.columns import Columns
from lextally.classify.model.fingerprints import Fingerprints
from lextally.classify.model.standardiser import Standardiser
from lextally.classify.training.base_learners import base_learners
from lextally.classify.training.familiarity import TrainingWords
from lextally.classify.training.job import Job
from lextally.classify.training.matrix import TrainingMatrix
from lextally.classify.training.plan import held_share, make_plan
from lextally.classify.training.recipe import AUTO
from lextally.classify.training.streaming import BYTES_FOR_A_TOTAL, sum_chunks
from lextally.io.chunks import Chunks
from lextally.learn.matrix import Matrix
from lextally.learn.pretrained.embedding import Embedding, embed_layers, open_embedding
from lextally.runtime.errors import option
from lextally.runtime.memory import check_fits, memory_budget

_CLASS_SALT = np.uint64(0xBF58476D1CE4E5B9)  # It is odd, so no two classes change a key alike.
_MOST_LAYER_CELLS = 100_000_000  # With more rows times dimensions, the middle layers would take gigabytes.
_ALWAYS_FITS = 200e6  # Training that needs fewer bytes does not ask the system for its free memory.


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingSet:
    matrix: TrainingMatrix
    columns: Columns
    groups: Groups
    words: TrainingWords
    fingerprints: Fingerprints
    embedding: Embedding | None = None
    standardiser: Standardiser | None = None
    examples: Examples | None = None  # A file that was streamed has none.
    test: LabelledRows | None = None


def count(job: Job, rows: Examples | Chunks, *, blended: bool = True) -> TrainingSet:
    """Count and embed the rows. Only learners that are `blended` get the middle layers, as a blend can ignore them."""
    data = _count_chunks(job, rows) if isinstance(rows, Chunks) else _count_examples(job, rows)
    labels, groups = data.matrix.labels, data.groups
    job.goal.check(labels.classes, labels.multi_label)
    plan = make_plan(job, data.matrix.shape, groups)
    if plan.sparse and not labels.multi_label:
        # Among many classes, a text often comes again under another label. That gives nothing away, and the
        # calibration must allow for it, so such rows may be parted.
        groups = replace(groups, keys=groups.keys ^ _CLASS_SALT * labels.strata().astype(np.uint64))
    data = replace(data, matrix=data.matrix.planned(plan), groups=groups)
    _check_memory(job, data.matrix)
    if job.test is not None:
        data = replace(data, test=job.test(data.columns, labels.classes))
    embedding = open_embedding(encoder=job.encoder, vectors=job.vectors, tokenizer=job.tokenizer)
    if data.examples is None or not (embedding or data.columns.embedding):
        return data
    texts = data.examples.inputs.joined()
    embedding = embedding and embedding.fit(texts)
    layers = embed_layers(embedding, texts) if embedding else [np.asarray(data.examples.inputs.vectors)]
    if not blended or job.recipe.method != AUTO or sum(layer.size for layer in layers) > _MOST_LAYER_CELLS:
        layers = layers[:1]
    standardiser, ends = Standardiser.fit(layers), np.cumsum([layer.shape[1] for layer in layers])
    embedded = [Matrix.from_dense(layer) for layer in np.hsplit(standardiser(np.hstack(layers)), ends[:-1])]
    return replace(data, embedding=embedding, standardiser=standardiser, matrix=replace(data.matrix, embedded=embedded))


def _count_examples(job: Job, examples: Examples) -> TrainingSet:
    job.check_local()
    matrix = TrainingMatrix.of(examples, job.recipe)
    return TrainingSet(
        matrix=matrix,
        columns=examples.columns,
        groups=_groups(job, examples, matrix),
        words=TrainingWords.of(matrix),
        fingerprints=Fingerprints.of(examples.hashes),
        examples=examples,
    )


def _count_chunks(job: Job, chunks: Chunks) -> TrainingSet:
    columns = job.choose_columns(chunks.head)
    if columns.multi_label:  # Only the cells could show this, and several labels cannot be learned from sums.
        return _count_examples(job, Examples.of_table(chunks.table(), columns, job.tokenizer))
    summed = sum_chunks(job, chunks, columns)
    return TrainingSet(
        matrix=summed.matrix,
        columns=columns,
        groups=_sketched_groups(job, summed.sketch, summed.matrix),
        words=TrainingWords.of(summed.matrix),
        fingerprints=summed.fingerprints,
    )


def _groups(job: Job, examples: Examples, matrix: TrainingMatrix) -> Groups:
    """Group the copies. Rows that could be streamed are grouped as they would be in a file, to give the same model."""
    if job.streams and not matrix.shape.needs_folds(job):
        return _sketched_groups(job, GroupSketch.of(examples.tokens, examples.hashes), matrix)
    return examples.groups


def _sketched_groups(job: Job, sketch: GroupSketch, matrix: TrainingMatrix) -> Groups:
    return sketch.groups(held_share(matrix.rows), job.validation.seed, matrix.labels.codes)


def memory_needed(matrix: TrainingMatrix, held_rows: int) -> float:
    """Estimate the bytes that training takes at its peak."""
    coefficients, whole_rows = matrix.width * matrix.classes, len(matrix.labels)
    if matrix.recipe.method == "nb":
        learner = (BYTES_FOR_A_TOTAL if matrix.sums else 16) * coefficients
    elif matrix.plan.sparse:
        learner = 32 * matrix.entries + 1500 * whole_rows  # These are the coefficients and the shortlists.
    elif not matrix.labels.multi_label and any(each.method == "logistic" for each in base_learners(matrix)):
        learner = 16 * coefficients + 18 * whole_rows * matrix.classes
    else:
        learner = 16 * coefficients + whole_rows * matrix.classes
    return 24 * matrix.entries + learner + 40 * held_rows * matrix.classes


def _check_memory(job: Job, matrix: TrainingMatrix) -> None:
    held_rows = min(round(matrix.rows * (matrix.plan.held_share or 1)), matrix.plan.most_held_rows)
    if (needed := memory_needed(matrix, held_rows)) > _ALWAYS_FITS or job.memory is not None:
        if job.recipe.method == "nb":
            remedy = f"use {option('min_df', 2)} or {option('sample')}"
        else:
            remedy = f"use {option('method', 'nb')}, which streams, or {option('sample')}"
        check_fits(needed, memory_budget(job.memory), "Training", remedy)
