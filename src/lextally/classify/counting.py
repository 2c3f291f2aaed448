"""From the rows, in memory or in chunks, to all that training needs of them."""

from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.base_learners import base_learners
from lextally.classify.columns import Columns
from lextally.classify.examples import Examples
from lextally.classify.job import Job
from lextally.classify.matrix import TrainingMatrix
from lextally.classify.sampling import MOST_HELD_SCORES, Fingerprints
from lextally.classify.streaming import digest_chunks
from lextally.io.chunks import Chunks
from lextally.learn.embedding import Embedding, open_embedding
from lextally.learn.matrix import Matrix
from lextally.runtime.errors import option
from lextally.runtime.memory import check_fits, memory_budget

_ALWAYS_FITS = 200e6  # Bytes. Below this, asking the system for its free memory would cost more than it tells.


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingSet:
    matrix: TrainingMatrix
    columns: Columns
    groups: np.ndarray  # For each row of the matrix, a key that it shares with its copies.
    fingerprints: Fingerprints
    embedding: Embedding | None = None
    examples: Examples | None = None  # None for a file that was streamed.


def count(job: Job, data: Examples | Chunks) -> TrainingSet:
    if isinstance(data, Chunks):
        columns = job.choose_columns(data.head)
        digest = digest_chunks(job, data, columns)
        matrix = digest.matrix.pruned()
        return TrainingSet(matrix=matrix, columns=columns, groups=digest.groups, fingerprints=digest.fingerprints)
    job.check_local()
    embedding = open_embedding(encoder=job.encoder, vectors=job.vectors, tokenizer=job.tokenizer)
    matrix = TrainingMatrix.of(data, job.recipe).pruned()
    _check_memory(job, matrix)
    if embedding is not None:
        texts = data.inputs.joined()
        embedding = embedding.fit(texts)
        matrix = replace(matrix, embedded=Matrix.from_dense(embedding(texts)))
    return TrainingSet(
        matrix=matrix,
        columns=data.columns,
        groups=data.hashes,
        fingerprints=Fingerprints.of(data.hashes),
        embedding=embedding,
        examples=data,
    )


def memory_needed(matrix: TrainingMatrix) -> float:
    """The bytes that training takes at its peak."""
    multinomial = not matrix.labels.multi_label and any(each.method == "logistic" for each in base_learners(matrix))
    cells = matrix.rows * matrix.classes
    solver_state = 18 * cells if multinomial else cells
    return 24 * matrix.entries + 16 * matrix.width * matrix.classes + solver_state + 40 * min(cells, MOST_HELD_SCORES)


def _check_memory(job: Job, matrix: TrainingMatrix) -> None:
    if (needed := memory_needed(matrix)) > _ALWAYS_FITS or job.memory is not None:
        remedy = f"use {option('method', 'nb')}, which streams, or {option('sample')}"
        check_fits(needed, memory_budget(job.memory), "Training", remedy)
