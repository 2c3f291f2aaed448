"""Naive Bayes from a file of any size. Each chunk becomes sums and a few whole rows, and chunks merge exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.columns import LABEL_TYPES, Columns
from lextally.classify.examples import Examples
from lextally.classify.job import Job
from lextally.classify.labels import Labels, check_class_limit, check_classes, check_not_ids, weight_scale
from lextally.classify.matrix import Sums, TrainingMatrix
from lextally.classify.sampling import Fingerprints, is_drawn
from lextally.counts.features import Features
from lextally.io.chunks import Chunks
from lextally.io.table import Table
from lextally.learn.matrix import Matrix
from lextally.learn.naive_bayes import add_rows
from lextally.runtime.errors import option
from lextally.runtime.memory import check_fits


@dataclass(frozen=True, eq=False, kw_only=True)
class Digest:
    """Some rows of the file. The matrix keeps whole only those that might be held out, and has the rest as sums."""

    matrix: TrainingMatrix
    groups: np.ndarray  # Of the whole rows.
    fingerprints: Fingerprints
    sizes: np.ndarray  # Rows in each class.
    total: int  # Rows read, with those left out.

    @classmethod
    def of(cls, table: Table, columns: Columns, job: Job) -> "Digest":
        examples = Examples.of_table(table, columns, job.tokenizer, whole=False)
        matrix = TrainingMatrix.of(examples, job.recipe)
        sums = Sums.zeros([counts.width for counts in matrix.counts], matrix.classes)
        return cls(
            matrix=replace(matrix, sums=sums),
            groups=examples.hashes,
            fingerprints=Fingerprints.of(examples.hashes),
            sizes=matrix.labels.sizes(),
            total=len(table),
        ).thinned(job.validation.seed)

    @property
    def sums(self) -> Sums:
        assert self.matrix.sums is not None
        return self.matrix.sums

    @property
    def cells(self) -> int:
        return self.matrix.width * self.matrix.classes

    def thinned(self, seed: int) -> "Digest":
        """With the rows that can no longer be held out added into the sums, in place."""
        matrix, sums = self.matrix, self.sums
        keep = is_drawn(self.groups, matrix.rows, seed)
        labels = matrix.labels.take(~keep)
        for at, all_counts in enumerate(matrix.counts):
            counts = all_counts.take(~keep)
            sums.frequencies[at] += counts.document_frequency()
            sums.occurrences[at] += counts.column_totals()
            add_rows(counts, labels.rows, labels.codes, labels.weights, sums.totals[at])
        matrix = replace(
            matrix,
            counts=[counts.take(keep) for counts in matrix.counts],
            labels=matrix.labels.take(keep),
            sums=replace(sums, rows=sums.rows + len(labels), sizes=sums.sizes + labels.sizes(labels.weights)),
        )
        return replace(self, matrix=matrix, groups=self.groups[keep])

    def with_scaled_weights(self) -> "Digest":
        """Its weights as `Examples` has those of a whole table. The sums are scaled in place."""
        labels, sums = self.matrix.labels, self.sums
        if (scale := weight_scale(labels.weights.sum() + sums.sizes.sum(), self.matrix.rows)) == 1:
            return self
        for array in (sums.sizes, *sums.totals):
            array *= scale
        return replace(self, matrix=replace(self.matrix, labels=replace(labels, weights=labels.weights * scale)))


def digest_chunks(job: Job, chunks: Chunks, columns: Columns) -> Digest:
    if chunks.is_lone():  # Otherwise only the last chunk can show that classes have one row.
        check_not_ids(columns, Labels.read(chunks.head.labels(columns.label), columns).sizes())
    seed, waiting = job.validation.seed, list[Digest]()
    for digest in chunks.map("Counting", Digest.of, columns, replace(job, scheduler=None)):
        waiting.append(digest)
        check_class_limit(columns, len({name for part in waiting for name in part.matrix.labels.classes}))
        # Merging only once the newcomers outweigh the rest keeps the work in step with the size of the file.
        if len(waiting) > 1 and sum(part.cells for part in waiting[1:]) >= waiting[0].cells:
            remedy = (
                f"use {option('sample')}, shorter {option('ngram_range')}, or {option('cleaning', 'numbers,urls')} "
                "for a smaller vocabulary"
            )
            check_fits(16 * sum(part.cells for part in waiting), chunks.budget, "The vocabulary of this file", remedy)
            waiting = [_merge(waiting, columns).thinned(seed)]
    whole = waiting[0] if len(waiting) == 1 else _merge(waiting, columns).thinned(seed)
    check_classes(columns, whole.matrix.labels.classes, whole.sizes, whole.matrix.rows, whole.total)
    return whole.with_scaled_weights()


def _merge(parts: Sequence[Digest], columns: Columns) -> Digest:
    matrices = [part.matrix for part in parts]
    names = {name for matrix in matrices for name in matrix.labels.classes}
    classes = sorted(names, key=LABEL_TYPES[columns.label_type])
    blocks, counts, moves = [], [], []  # A block's moves give each part's features their new columns.
    for at, block in enumerate(matrices[0].blocks):
        features, block_moves = Features.union([matrix.blocks[at].features for matrix in matrices])
        blocks.append(replace(block, features=features))
        counts.append(_stack([matrix.counts[at] for matrix in matrices], block_moves, features.width))
        moves.append(block_moves)

    sums = Sums.zeros([block.features.width for block in blocks], len(classes))
    sizes, numbers = np.zeros(len(classes), np.int64), {name: number for number, name in enumerate(classes)}
    for number, part in enumerate(parts):
        places = np.array([numbers[name] for name in part.matrix.labels.classes], np.intp)
        sizes[places] += part.sizes
        sums.sizes[places] += part.sums.sizes
        for at, block_moves in enumerate(moves):
            sums.frequencies[at][block_moves[number]] += part.sums.frequencies[at]
            sums.occurrences[at][block_moves[number]] += part.sums.occurrences[at]
            sums.totals[at][np.ix_(block_moves[number], places)] += part.sums.totals[at]

    codes = np.concatenate([matrix.labels.among(classes).codes for matrix in matrices])
    weights = np.concatenate([matrix.labels.weights for matrix in matrices])
    matrix = TrainingMatrix(
        recipe=matrices[0].recipe,
        blocks=blocks,
        counts=counts,
        labels=Labels(classes, np.arange(len(codes)), codes, weights),
        sums=replace(sums, rows=sum(part.sums.rows for part in parts)),
    )
    return Digest(
        matrix=matrix,
        groups=np.concatenate([part.groups for part in parts]),
        fingerprints=Fingerprints.union([part.fingerprints for part in parts]),
        sizes=sizes,
        total=sum(part.total for part in parts),
    )


def _stack(parts: Sequence[Matrix], moves: Sequence[np.ndarray], width: int) -> Matrix:
    """The rows of each part in turn, with their columns moved."""
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]))
    indices = np.concatenate([move[part.indices] for part, move in zip(parts, moves, strict=True)])
    return Matrix(indptr, indices, np.concatenate([part.values for part in parts]), width)
