"""Naive Bayes from a file of any size. Each chunk becomes sums and a few whole rows, and chunks merge exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lextally.classify.design import Design, Summed
from lextally.classify.examples import (
    LABEL_TYPES,
    Columns,
    Examples,
    Labels,
    check_class_limit,
    check_classes,
    check_not_ids,
    read_labels,
    weight_lift,
)
from lextally.classify.holding import calibration_share, draws
from lextally.classify.recipe import Recipe
from lextally.classify.training import Run, Trained, lowest_hashes
from lextally.counts.features import Features
from lextally.io.chunks import Chunks
from lextally.io.table import Table
from lextally.learn.folds import Validation
from lextally.learn.matrix import Matrix
from lextally.learn.naive_bayes import add_rows
from lextally.runtime.memory import check_fits
from lextally.text.tokenizer import Tokenizer


def can_stream(recipe: Recipe, validation: Validation, label_separator: str | None) -> bool:
    """TF-IDF, class weights, shrinking and the user's own folds each need every row at hand."""
    plain = recipe.weighting == "counts" and recipe.class_weight is None and recipe.max_size is None
    return recipe.method == "nb" and plain and not label_separator and replace(validation, seed=0) == Validation()


@dataclass(frozen=True, eq=False)
class Digest:
    """The design keeps whole only the rows that might be held out for calibration."""

    design: Design
    hashes: np.ndarray
    fingerprints: np.ndarray
    sizes: np.ndarray  # Rows in each class.
    total: int

    @classmethod
    def of(cls, table: Table, columns: Columns, tokenizer: Tokenizer, recipe: Recipe, seed: int) -> "Digest":
        examples = Examples.of_table(table, columns, tokenizer, whole=False)
        design = Design.of(examples, recipe)
        design = replace(
            design, summed=_nothing([counts.width for counts in design.counts], len(design.labels.classes))
        )
        whole = cls(design, examples.hashes, lowest_hashes(examples.hashes), design.labels.sizes(), len(table))
        return whole._thinned(seed)

    def _thinned(self, seed: int) -> "Digest":
        design, summed = self.design, self.design.summed
        assert summed is not None
        keep = draws(self.hashes, seed) < calibration_share(design.rows)
        labels = design.labels.take(~keep)
        for at, all_counts in enumerate(design.counts):
            counts = all_counts.take(~keep)
            summed.frequencies[at] += counts.document_frequency()
            summed.occurrences[at] += counts.column_totals()
            add_rows(counts, labels.rows, labels.codes, labels.weights, summed.totals[at])
        summed = replace(summed, rows=summed.rows + len(labels), sizes=summed.sizes + labels.sizes(labels.weights))
        kept = [counts.take(keep) for counts in design.counts]
        design = replace(design, counts=kept, labels=design.labels.take(keep), summed=summed)
        return replace(self, design=design, hashes=self.hashes[keep])

    @property
    def weights(self) -> int:
        return self.design.width * len(self.sizes)


def _nothing(widths: Sequence[int], classes: int) -> Summed:
    frequencies, occurrences = ([np.zeros(width, kind) for width in widths] for kind in (np.int32, np.float64))
    return Summed(0, np.zeros(classes), frequencies, occurrences, [np.zeros((width, classes)) for width in widths])


def _merge(parts: Sequence[Digest], label_type: str, seed: int) -> Digest:
    designs = [part.design for part in parts]
    classes = sorted({name for design in designs for name in design.labels.classes}, key=LABEL_TYPES[label_type])
    numbers = {name: number for number, name in enumerate(classes)}
    unions = [
        Features.union([block.features for block in blocks])
        for blocks in zip(*(d.blocks for d in designs), strict=True)
    ]
    summed, sizes = _nothing([features.width for features, _ in unions], len(classes)), np.zeros(len(classes), np.int64)
    for number, part in enumerate(parts):
        own, places = part.design.summed, np.array([numbers[name] for name in part.design.labels.classes], np.intp)
        assert own is not None
        sizes[places] += part.sizes
        summed.sizes[places] += own.sizes
        summed = replace(summed, rows=summed.rows + own.rows)
        for at, (_, moves) in enumerate(unions):
            summed.frequencies[at][moves[number]] += own.frequencies[at]
            summed.occurrences[at][moves[number]] += own.occurrences[at]
            summed.totals[at][np.ix_(moves[number], places)] += own.totals[at]
    codes = np.concatenate([design.labels.among(classes).codes for design in designs])
    design = replace(
        designs[0],
        blocks=[
            replace(block, features=features) for block, (features, _) in zip(designs[0].blocks, unions, strict=True)
        ],
        counts=[
            _stack([d.counts[at] for d in designs], moves, features.width)
            for at, (features, moves) in enumerate(unions)
        ],
        labels=Labels(classes, np.arange(len(codes)), codes, np.concatenate([d.labels.weights for d in designs])),
        summed=summed,
    )
    hashes, fingerprints = (np.concatenate([getattr(p, name) for p in parts]) for name in ("hashes", "fingerprints"))
    return Digest(design, hashes, lowest_hashes(fingerprints), sizes, sum(part.total for part in parts))._thinned(seed)


def _stack(parts: Sequence[Matrix], moves: Sequence[np.ndarray], width: int) -> Matrix:
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]))
    indices = np.concatenate([move[part.indices] for part, move in zip(parts, moves, strict=True)])
    return Matrix(indptr, indices, np.concatenate([part.values for part in parts]), width)


def _lifted(design: Design) -> Design:
    labels, summed = design.labels, design.summed
    assert summed is not None
    if (lift := weight_lift(labels.weights.sum() + summed.sizes.sum(), design.rows)) == 1:
        return design
    summed = replace(summed, sizes=summed.sizes * lift, totals=[totals * lift for totals in summed.totals])
    return replace(design, labels=replace(labels, weights=labels.weights * lift), summed=summed)


def train_streaming(chunks: Chunks, columns: Columns, tokenizer: Tokenizer, recipe: Recipe, seed: int) -> Trained:
    if chunks.is_lone():  # Otherwise only the last chunk can show that classes have one row.
        check_not_ids(columns, np.bincount(read_labels(chunks.head.labels(columns.label), columns)[2]))
    waiting: list[Digest] = []
    for digest in chunks.map("Counting", Digest.of, columns, tokenizer, recipe, seed):
        waiting.append(digest)
        check_class_limit(columns, len({name for part in waiting for name in part.design.labels.classes}))
        # Merging only once the newcomers outweigh the rest keeps the work in step with the size of the file.
        if len(waiting) > 1 and sum(part.weights for part in waiting[1:]) >= waiting[0].weights:
            remedy = "use --sample, shorter --ngrams, or --clean numbers,urls for a smaller vocabulary"
            check_fits(16 * sum(part.weights for part in waiting), chunks.budget, "The vocabulary of this file", remedy)
            waiting = [_merge(waiting, columns.label_type, seed)]
    whole = waiting[0] if len(waiting) == 1 else _merge(waiting, columns.label_type, seed)
    check_classes(columns, whole.design.labels.classes, whole.sizes, whole.design.rows, whole.total)
    design = _lifted(whole.design).trimmed()
    return Run(design, columns, tokenizer, whole.hashes, Validation(seed=seed)).train(whole.fingerprints)
