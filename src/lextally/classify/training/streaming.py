"""Naive Bayes from a file of any size. Each chunk becomes sums and a few whole rows, and chunks merge exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lextally.classify.data.examples import Examples
from lextally.classify.data.groups import GroupSketch
from lextally.classify.data.labels import Labels, check_class_limit, check_classes, check_not_ids, weight_scale
from lextally.classify.model.columns import LABEL_TYPES, Columns
from lextally.classify.model.fingerprints import Fingerprints
from lextally.classify.training.job import Job
from lextally.classify.training.matrix import Sums, TrainingMatrix
from lextally.classify.training.plan import held_share
from lextally.counts.features import Features
from lextally.io.chunks import Chunks
from lextally.io.columns.labels import whole_number_spellings
from lextally.io.tables.table import Table
from lextally.learn.matrix import Matrix
from lextally.learn.naive_bayes import add_rows
from lextally.runtime.errors import option
from lextally.runtime.memory import check_fits

BYTES_FOR_A_TOTAL = 28  # A feature in a class has a sum, a pruned and a weighted copy of it, and a coefficient.


@dataclass(frozen=True, eq=False, kw_only=True)
class SummedRows:
    """The matrix keeps whole only the rows that might be held out, and has the rest as sums."""

    matrix: TrainingMatrix
    sketch: GroupSketch  # This covers the rows that are kept whole.
    fingerprints: Fingerprints
    sizes: np.ndarray  # Each class has its number of rows.
    total: int  # This counts the rows that were left out too.

    @classmethod
    def of(cls, table: Table, columns: Columns, job: Job) -> "SummedRows":
        examples = Examples.of_table(table, columns, job.tokenizer, whole=False)
        matrix = TrainingMatrix.of(examples, job.recipe)
        summed = cls(
            matrix=matrix,
            sketch=GroupSketch.of(examples.tokens, examples.hashes),
            fingerprints=Fingerprints.of(examples.hashes),
            sizes=matrix.labels.sizes(),
            total=len(table),
        )
        # With many classes, the sums would be larger than the rows. Those wait for a merge, which checks the budget.
        return summed.thinned(job.validation.seed) if summed.cells <= 2 * matrix.entries else summed

    @property
    def cells(self) -> int:
        return self.matrix.width * self.matrix.classes

    def thinned(self, seed: int) -> "SummedRows":
        """Add the rows that can no longer be held out into the sums, in place."""
        matrix, keep = self.matrix, self.sketch.needed(held_share(self.matrix.rows), seed)
        sums = matrix.sums or Sums.zeros(matrix.width, matrix.classes)
        labels, counts = matrix.labels.take(~keep), Matrix.side_by_side(matrix.counts).take(~keep)
        sums.frequencies[:] += counts.document_frequency()
        sums.occurrences[:] += counts.column_totals()
        add_rows(counts, labels.rows, labels.codes, labels.weights, sums.totals)
        sums = replace(sums, rows=sums.rows + len(labels), sizes=sums.sizes + labels.sizes(labels.weights))
        return replace(self, matrix=replace(matrix.take(keep), sums=sums), sketch=self.sketch.take(keep))

    def with_scaled_weights(self) -> "SummedRows":
        """Scale the weights as `Examples` scales those of a whole table. The sums are scaled in place."""
        labels, sums = self.matrix.labels, self.matrix.sums
        scale = weight_scale(labels.weights.sum() + (sums.sizes.sum() if sums else 0), self.matrix.rows)
        if sums and scale != 1:
            sums.sizes[:] *= scale
            sums.totals[:] *= scale
        return replace(self, matrix=replace(self.matrix, labels=replace(labels, weights=labels.weights * scale)))


def sum_chunks(job: Job, chunks: Chunks, columns: Columns) -> SummedRows:
    if chunks.is_lone():  # Otherwise only the last chunk can show that classes have one row.
        check_not_ids(columns, Labels.read(columns.labels(chunks.head), columns).sizes())
    seed, waiting = job.validation.seed, list[SummedRows]()
    for summed in chunks.map("Counting", SummedRows.of, columns, replace(job, scheduler=None, test=None)):
        waiting.append(summed)
        check_class_limit(columns, len({name for part in waiting for name in part.matrix.labels.classes}))
        # Merging only once the newcomers outweigh the rest keeps the work in step with the size of the file.
        if len(waiting) > 1 and sum(part.cells for part in waiting[1:]) >= waiting[0].cells:
            waiting = [_merge(waiting, columns, chunks.budget).thinned(seed)]
    whole = waiting[0] if len(waiting) == 1 else _merge(waiting, columns, chunks.budget).thinned(seed)
    check_classes(columns, whole.matrix.labels.classes, whole.sizes, whole.matrix.rows, whole.total)
    return whole.with_scaled_weights()


def _spelt_alike(parts: Sequence[SummedRows]) -> Sequence[SummedRows]:
    """Give each class one spelling, since one chunk may have `1.0` where another has `1`."""
    names = pl.Series([name for part in parts for name in part.matrix.labels.classes], dtype=pl.String)
    spellings = whole_number_spellings(names)

    def respelt(labels: Labels) -> Labels:
        return replace(labels, classes=[spellings.get(name, name) for name in labels.classes])

    return [replace(part, matrix=replace(part.matrix, labels=respelt(part.matrix.labels))) for part in parts]


def _merge(parts: Sequence[SummedRows], columns: Columns, budget: int) -> SummedRows:
    parts = _spelt_alike(parts)
    matrices = [part.matrix for part in parts]
    names = {name for matrix in matrices for name in matrix.labels.classes}
    classes = sorted(names, key=LABEL_TYPES[columns.label_type])
    blocks, counts, width = [], [], 0
    moves = [list[np.ndarray]() for _ in parts]  # These give each part's features their places among all features.
    for at, block in enumerate(matrices[0].blocks):
        features, block_moves = Features.union([matrix.blocks[at].features for matrix in matrices])
        moved = []
        for matrix, move, part_moves in zip(matrices, block_moves, moves, strict=True):
            moved.append(replace(matrix.counts[at], indices=move[matrix.counts[at].indices], width=features.width))
            part_moves.append(width + move)
        blocks.append(replace(block, features=features))
        counts.append(Matrix.stacked(moved))
        width += features.width

    remedy = (
        f"use {option('sample')}, shorter {option('ngram_range')}, or {option('cleaning', 'numbers,urls')} "
        "for a smaller vocabulary"
    )
    cells = width * len(classes)
    check_fits(BYTES_FOR_A_TOTAL * cells, budget, f"A count for each word and each of {len(classes):,} classes", remedy)
    sums = Sums.zeros(width, len(classes))
    sizes, numbers = np.zeros(len(classes), np.int64), {name: number for number, name in enumerate(classes)}
    for part, move in zip(parts, map(np.concatenate, moves), strict=True):
        places = np.array([numbers[name] for name in part.matrix.labels.classes], np.intp)
        sizes[places] += part.sizes
        if own := part.matrix.sums:
            sums.sizes[places] += own.sizes
            sums.frequencies[move] += own.frequencies
            sums.occurrences[move] += own.occurrences
            sums.totals[np.ix_(move, places)] += own.totals

    codes = np.concatenate([matrix.labels.among(classes).codes for matrix in matrices])
    weights = np.concatenate([matrix.labels.weights for matrix in matrices])
    matrix = TrainingMatrix(
        recipe=matrices[0].recipe,
        blocks=blocks,
        counts=counts,
        labels=Labels(classes, np.arange(len(codes)), codes, weights),
        sums=replace(sums, rows=sum(matrix.sums.rows for matrix in matrices if matrix.sums)),
    )
    return SummedRows(
        matrix=matrix,
        sketch=GroupSketch.concatenate([part.sketch for part in parts]),
        fingerprints=Fingerprints.union([part.fingerprints for part in parts]),
        sizes=sizes,
        total=sum(part.total for part in parts),
    )
