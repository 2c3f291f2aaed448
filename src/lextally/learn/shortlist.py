"""Each row's shortlist: the few classes that it could be taken for. A class need learn from no other negative rows.

This is hard-negative mining. A rough model learns from a few classes drawn for each row, and its likeliest mistakes
join them. Those are found through an inverted index of each feature's strongest classes, so the cost follows the
entries of the rows, however many classes there are.
"""

import numpy as np

from lextally.learn.matrix import Matrix, row_spans
from lextally.learn.one_vs_rest import fit_sparse_path
from lextally.runtime.intrinsics import prefetch
from lextally.runtime.kernels import kernel
from lextally.runtime.threads import map_threads

_DRAWN, _MINED = 8, 20  # Besides its own, a row lists this many random classes and this many mined ones.
_INDEXED = 100  # The index keeps this many classes for each feature.
_ROUGH_TOLERANCE = 0.5
_NEGATIVE_WEIGHT, _OWN_WEIGHT = 0.5, 1.6  # The weight of a class's own rows is for a class of the mean size.


@kernel
def _best_products(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    index_indptr: np.ndarray,
    index_classes: np.ndarray,
    index_values: np.ndarray,
    classes: int,
    best: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Find each row's highest products with the index, in order.

    No value may be negative, and `scores` come as zeros.
    """
    sums, touched = np.zeros(classes, np.float32), np.empty(classes + 1, np.uint32)
    for row in range(len(best)):
        count = 0
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch(index_indptr, indices[min(entry + 16, len(indices) - 1)])
            ahead = index_indptr[indices[min(entry + 8, len(indices) - 1)]]
            prefetch(index_classes, ahead)
            prefetch(index_values, ahead)
            feature, value = indices[entry], values[entry]
            for at in range(np.uint64(index_indptr[feature]), np.uint64(index_indptr[feature + 1])):
                label = np.uint32(index_classes[at])
                touched[np.uint64(count)] = label
                count += sums[label] == 0
                # A sum is never 0, as that means untouched.
                sums[label] += max(value * index_values[at], np.float32(1e-30))
        last = min(best.shape[1], count) - 1
        for label in touched[:count]:
            score, place = sums[label], last
            sums[label] = 0
            if score > scores[row, place]:
                while place > 0 and score > scores[row, place - 1]:
                    best[row, place], scores[row, place] = best[row, place - 1], scores[row, place - 1]
                    place -= 1
                best[row, place], scores[row, place] = label, score


def best_products(rows: Matrix, index: Matrix, count: int) -> Matrix:
    """Compute `rows @ index`, with only the `count` highest entries of each row."""
    best, scores = np.zeros((len(rows), count), np.int32), np.zeros((len(rows), count), np.float32)
    arrays = rows.indices, rows.values, index.indptr, index.indices, index.values, index.width
    map_threads(
        lambda span: _best_products(rows.indptr[span.start :], *arrays, best[span], scores[span]),
        row_spans(rows.indptr),
    )
    found = scores > 0
    return Matrix(np.append(0, np.cumsum(found.sum(axis=1))), best[found], scores[found], index.width)


def _inverted_index(coefficients: Matrix) -> Matrix:
    """Keep each feature's highest positive coefficients."""
    positive = coefficients.keep_entries(coefficients.values > 0)
    keep = np.ones(len(positive.values), bool)
    for feature in np.flatnonzero(np.diff(positive.indptr) > _INDEXED):
        entries = slice(positive.indptr[feature], positive.indptr[feature + 1])
        keep[entries][np.argpartition(positive.values[entries], -_INDEXED)[:-_INDEXED]] = False
    return positive.keep_entries(keep)


def shortlists(rows: Matrix, labels: Matrix, weights: np.ndarray) -> Matrix:
    """Build the lists as classes by rows, with positive weights for own rows and negative ones for shortlisting rows.

    `labels` is rows by classes. Rows of weight 0 are on no list, and their labels have no say in any.
    """
    trained = weights > 0
    labels = labels.keep_entries(trained[labels.entry_rows()])
    # Under one fixed intercept, a small class would never reach the scores of a large one, so its rows weigh more.
    sizes = np.bincount(labels.indices, weights[labels.entry_rows()], labels.width)
    own_weights = np.maximum(_OWN_WEIGHT * np.sqrt(sizes.mean() / sizes.clip(min=1e-30)), _NEGATIVE_WEIGHT)

    def lists(*negatives: Matrix) -> Matrix:
        listed = Matrix.side_by_side([labels, *negatives])
        # Transposing adds up the votes of a class that a row lists twice, and its own label outvotes any others.
        votes = np.where(listed.indices < labels.width, np.float32(np.inf), np.float32(-1))
        members = Matrix(listed.indptr, listed.indices % labels.width, votes, labels.width).transposed()
        own = np.repeat(own_weights.astype(np.float32), np.diff(members.indptr))
        members = members.with_values(np.where(members.values > 0, own, np.float32(-_NEGATIVE_WEIGHT)))
        return members if trained.all() else members.keep_entries(trained[members.indices])

    if not len(labels.indices):
        return lists()
    # A class is drawn as often as it occurs, so its negatives keep pace with its own rows.
    draws = np.random.default_rng(0).choice(labels.indices, len(rows) * _DRAWN)
    drawn = Matrix(np.arange(len(rows) + 1) * _DRAWN, draws, np.ones(len(draws), np.float32), labels.width)
    (rough,) = fit_sparse_path(rows, lists(drawn), [weights], weights=weights, tolerance=_ROUGH_TOLERANCE)
    own = round(len(labels.indices) / np.count_nonzero(trained))  # A row's own classes take the first places.
    return lists(drawn, best_products(rows, _inverted_index(rough), _MINED + own))
