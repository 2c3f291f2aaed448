"""Probable label errors: rows whose label two models that never saw them find very unlikely.

Naive Bayes leaves out one row at a time, so a row's closest neighbours still speak for it. Logistic regression, in
five folds, corrects its overconfidence. They are blended in the proportion that best predicts the labels.

The default classifier, cross-validated, ranks errors about as well, but it would make all of explore several times
slower and could not keep to the memory budget. Its hold-out differs too, since here every row needs a score.
"""

from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from lextally.counts.copies import find_copies
from lextally.counts.features import Features
from lextally.counts.hashes import row_hashes
from lextally.counts.weighting import LOG, Limits, idf, weigh
from lextally.explore.checks.duplicates import LabelConflict
from lextally.explore.scanning.rows import KeptRows
from lextally.learn.calibration import fit_blend
from lextally.learn.coefficients import linear_scores
from lextally.learn.folds import assign_folds, cross_predict
from lextally.learn.linear import fit_linear
from lextally.learn.matrix import Matrix
from lextally.learn.naive_bayes import class_totals, derive
from lextally.learn.probabilities import softmax
from lextally.runtime.threads import map_threads
from lextally.text.tokens import Tokens

LEAST_CLASS = 5  # A class with fewer rows cannot vouch for its own members.
_ALPHA = 0.02
_C, _TOLERANCE = 10.0, 0.2
_MOST_ODDS = 20  # The suggested label must be likelier than the given one by the classes plus one, up to this.
_WORDS_FOR_CHARACTERS = 300_000  # Character n-grams pay for their time only where words are few.
_CLASSES_FOR_LOGISTIC = 200  # With more, its time grows out of proportion and Naive Bayes judges alone.
_LEAST_CONFIDENCE = 0.5  # When Naive Bayes judges alone, it must be this sure of the suggested label.
_BYTES_PER_SCORE, _BYTES_PER_WEIGHT, _MOST_WEIGHTS = 64, 48, 10_000_000
_BLOCK = 1_000_000  # So many scores are turned into probabilities at a time.


@dataclass(frozen=True)
class Suspect:
    row: int
    label: str
    suggested: str
    confidence: float  # This is the probability of the suggested label, from the text alone.
    label_probability: float


@dataclass(frozen=True)
class LabelCheck:
    rows: int  # So many of the eligible rows were checked.
    eligible_rows: int
    accuracy: float  # The model that judged them has this accuracy on held-out rows.


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelVerdicts:
    """The rows that were checked, and an array of each figure about them."""

    rows: np.ndarray
    best: np.ndarray  # This is the likeliest class.
    confidence: np.ndarray  # This is its probability.
    given: np.ndarray  # This is the probability of the row's own label.
    fit: np.ndarray  # The lower this is, the likelier the label is to be wrong.
    classes: int  # So many classes were large enough to check.
    check: LabelCheck


def find_suspects(
    rows: KeptRows, fillers: list[LabelConflict], seed: int, budget: int
) -> tuple[list[Suspect], LabelCheck | None]:
    """Find the labels that look wrong. A filler text says nothing of its rows' labels, so they are not checked."""
    is_filler = np.isin(rows.numbers, [row for filler in fillers for row in filler.rows])
    usable = np.flatnonzero(rows.labelled & (rows.tokens.lengths > 0) & ~is_filler)
    if (verdicts := judge_labels(rows.tokens, rows.classes, usable, seed, budget)) is None:
        return [], None
    confidence, given = verdicts.confidence, verdicts.given
    least_confidence = _LEAST_CONFIDENCE if verdicts.classes > _CLASSES_FOR_LOGISTIC else 0
    doubted = np.flatnonzero(confidence > np.maximum(min(verdicts.classes + 1, _MOST_ODDS) * given, least_confidence))
    doubted = doubted[np.argsort(verdicts.fit[doubted], kind="stable")]
    codes, firsts = np.unique(rows.classes, return_index=True)
    names = dict(zip(codes.tolist(), rows.labels.gather(firsts), strict=True))
    suspects = [
        Suspect(
            int(rows.numbers[row]),
            names[rows.classes[row]],
            names[verdicts.best[at]],
            float(confidence[at]),
            float(given[at]),
        )
        for at, row in zip(doubted, verdicts.rows[doubted], strict=True)
    ]
    return suspects, verdicts.check


def judge_labels(
    tokens: Tokens, classes: np.ndarray, usable: np.ndarray, seed: int, budget: int
) -> LabelVerdicts | None:
    """Check the class numbers of the `usable` rows, or of as many as fit the budget. It takes two large classes."""
    # A case is a text under a label. Its copies are judged as one row, or a wrong label would vouch for itself.
    texts = np.unique(row_hashes([tokens]), return_inverse=True)[1]
    cases = texts * len(classes) + classes
    eligible = _in_large_classes(np.sort(usable[np.unique(cases[usable], return_index=True)[1]]), classes)
    room = budget // 2 // _BYTES_PER_SCORE // max(len(np.unique(classes[eligible])), 1)
    judged = _in_large_classes(np.sort(np.random.default_rng(seed).permutation(eligible)[:room]), classes)
    present, y = np.unique(classes[judged], return_inverse=True)
    if len(present) < 2:
        return None

    tokens = tokens.take(judged)
    folds = assign_folds(y, find_copies([tokens], y).keys, seed=seed)
    scores = _held_out_scores(tokens, y, folds, min(budget // 2 // _BYTES_PER_WEIGHT, _MOST_WEIGHTS))
    best = scores.argmax(axis=1)

    # Each row takes the verdict on its case.
    checked, order = usable[np.isin(cases[usable], cases[judged])], np.argsort(cases[judged])
    own = order[np.searchsorted(cases[judged][order], cases[checked])]
    confidence, given, fit = _weigh_labels(scores, best, y)[:, own]
    eligible_rows = int(np.isin(cases[usable], cases[eligible]).sum())
    return LabelVerdicts(
        rows=checked,
        best=present[best[own]],
        confidence=confidence,
        given=given,
        fit=fit,
        classes=len(present),
        check=LabelCheck(rows=len(checked), eligible_rows=eligible_rows, accuracy=float((best == y).mean())),
    )


def _in_large_classes(at: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return at[np.bincount(classes[at])[classes[at]] >= LEAST_CLASS]


def _weigh_labels(scores: np.ndarray, best: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Give the probability of each row's best class and of its label, and how well the label fits.

    The fit allows for classes that are often taken for each other: a label that is merely a neighbour of the likely
    class is a less certain error than one that is far from it.
    """
    classes = scores.shape[1]
    blocks = np.array_split(np.arange(len(y)), scores.size // _BLOCK + 1)
    taken_for = np.eye(classes, dtype=np.float32)
    for block in blocks:
        np.add.at(taken_for, best[block], softmax(2 * scores[block]))
    taken_for /= taken_for.sum(axis=1, keepdims=True)
    out = np.empty((3, len(y)))
    for block in blocks:
        chances = softmax(scores[block])
        given, sharp = chances[np.arange(len(block)), y[block]], np.square(chances)
        resemblance = (sharp * taken_for[:, y[block]].T).sum(axis=1, dtype=np.float64) / sharp.sum(axis=1)
        out[:, block] = chances.max(axis=1), given, given * resemblance
    return out


def _held_out_scores(tokens: Tokens, y: np.ndarray, folds: np.ndarray, weights: int) -> np.ndarray:
    """Give calibrated log-probabilities, up to a constant for each row. A model holds `weights` numbers at most."""
    classes = y.max() + 1
    some = np.random.default_rng(0).permutation(len(y))[: max(250_000 // classes, 500)]
    words = both = _features(tokens, (1, 2), "word")
    if len(tokens.ids) <= _WORDS_FOR_CHARACTERS:
        both = Matrix.side_by_side([words, _features(tokens, (3, 4), "char_wb")])
        both = both.with_values(both.values * np.float32(0.5**0.5))
    models = [_leave_one_out(both, y, weights)]
    if classes <= _CLASSES_FOR_LOGISTIC:
        commonest = Limits(max_features=max(weights // classes, 100)).keep(words.document_frequency(), len(y))
        models.append(_cross_validated(words.keep_columns(commonest), y, folds))
    factors = fit_blend(np.stack([scores[some] for scores in models]), y[some])
    for scores, factor in zip(models, factors, strict=True):
        scores *= max(factor, 1e-6)  # With a factor of 0, every class would tie.
    return reduce(iadd, models)


def _features(tokens: Tokens, ngrams: tuple[int, int], unit: str) -> Matrix:
    counts = Features.fit(tokens, ngrams, unit)[1]
    frequency = counts.document_frequency()
    return weigh(counts, idf(frequency, len(counts)), LOG, "l2").keep_columns(frequency > 1)


def _cross_validated(features: Matrix, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    targets = y[:, None] == np.arange(y.max() + 1)

    def score(held: np.ndarray) -> np.ndarray:
        coefficients = fit_linear(features, targets, _C, weights=~held, loss="logistic", tolerance=_TOLERANCE)
        return linear_scores(features.take(held), coefficients)

    return cross_predict(score, folds)


def _leave_one_out(features: Matrix, y: np.ndarray, weights: int) -> np.ndarray:
    """Score by Naive Bayes, with each row taken out of its own class's totals, a few classes at a time."""
    classes, step = y.max() + 1, min(max(weights // (features.width + 1), 1), 128)
    out = np.empty((len(y), classes), np.float32)

    def score(start: int) -> None:
        totals = class_totals(features, y[:, None] == np.arange(start, min(start + step, classes)))
        coefficients = derive(totals, np.ones(totals.shape[1]), _ALPHA).astype(np.float32)
        coefficients[-1] = 0
        out[:, start : start + step] = linear_scores(features, coefficients)

        rows = np.flatnonzero((start <= y) & (y < start + step))
        own, own_class = features.take(rows), y[rows] - start
        entry_rows = own.entry_rows()
        elsewhere = np.maximum(totals[own.indices, own_class[entry_rows]] - own.values, 0) + _ALPHA
        lengths = np.bincount(entry_rows, own.values, len(rows))
        sizes = np.maximum(totals.sum(axis=0)[own_class] - lengths, 0) + _ALPHA * max(features.width, 1)
        scores = np.bincount(entry_rows, own.values * np.log(elsewhere), len(rows))
        out[rows, y[rows]] = scores - lengths * np.log(sizes)

    map_threads(score, range(0, classes, step))
    return out
