"""Probable label errors: rows whose label two models that never saw them find very unlikely.

Naive Bayes leaves out one row at a time, so a row's closest neighbours still speak for it. Logistic regression, in
five folds, corrects its overconfidence.
"""

from dataclasses import dataclass

import numpy as np

from lextally.counts.features import Features
from lextally.counts.weighting import LOG, Limits, idf, weigh
from lextally.explore.rows import Rows
from lextally.learn.calibration import fit_temperature, softmax
from lextally.learn.folds import assign_folds, row_hashes
from lextally.learn.linear import fit_linear, linear_scores
from lextally.learn.matrix import Matrix
from lextally.learn.naive_bayes import class_totals, derive
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads
from lextally.text.tokens import Tokens

LEAST_CLASS = 5  # Rows. A smaller class cannot vouch for its own members.
_ALPHA, _BAYES_SHARE = 0.02, 0.6
_FOLDS, _COST, _TOLERANCE = 5, 10.0, 0.2
_ODDS_PER_CLASS, _MOST_ODDS = 2, 20  # How many times likelier than the given label the suggested one must be.
_WORDS_FOR_CHARACTERS = 300_000  # Character n-grams pay for their time only where words are few.
_BYTES_PER_SCORE, _BYTES_PER_WEIGHT, _MOST_WEIGHTS = 64, 48, 20_000_000


@dataclass(frozen=True)
class Suspect:
    row: int
    label: str
    suggested: str
    confidence: float  # The probability of the suggested label.
    label_probability: float


@dataclass(frozen=True)
class LabelCheck:
    rows: int  # Those that were checked.
    eligible_rows: int
    accuracy: float  # Of the model that judged them, on held-out rows.


def find_suspects(rows: Rows, seed: int, budget: int) -> tuple[list[Suspect], LabelCheck | None]:
    usable = np.flatnonzero(rows.labelled & (rows.tokens.lengths > 0))
    # Copies are judged as one row, or a wrong label would vouch for itself.
    texts = np.unique(row_hashes([rows.tokens]), return_inverse=True)[1]
    kinds = texts * len(rows) + rows.classes
    eligible = _in_large_classes(np.sort(usable[np.unique(kinds[usable], return_index=True)[1]]), rows.classes)
    room = budget // 2 // _BYTES_PER_SCORE // max(len(np.unique(rows.classes[eligible])), 1)
    at = _in_large_classes(np.sort(np.random.default_rng(seed).permutation(eligible)[:room]), rows.classes)
    _, firsts, y = np.unique(rows.classes[at], return_index=True, return_inverse=True)
    if len(firsts) < 2:
        return [], None
    width = max(min(budget // 2 // _BYTES_PER_WEIGHT, _MOST_WEIGHTS) // len(firsts), 100)
    scores = _held_out_scores(rows.tokens.take(at), y, assign_folds(y, texts[at], _FOLDS, seed), width)
    chances = softmax(scores)
    best, confidence, given = chances.argmax(axis=1), chances.max(axis=1), chances[np.arange(len(y)), y]
    fit = given * _resemblance(scores, y)

    order = np.argsort(kinds[at])
    checked = usable[np.isin(kinds[usable], kinds[at])]
    judged = order[np.searchsorted(kinds[at][order], kinds[checked])]
    doubted = np.flatnonzero((confidence > min(_ODDS_PER_CLASS * len(firsts), _MOST_ODDS) * given)[judged])
    doubted = doubted[np.argsort(fit[judged[doubted]], kind="stable")]
    names, verdicts = rows.labels.gather(at[firsts]), judged[doubted]
    columns = rows.numbers[checked[doubted]].tolist(), names.gather(y[verdicts]), names.gather(best[verdicts])
    suspects = list(map(Suspect, *columns, confidence[verdicts].tolist(), given[verdicts].tolist()))
    check = LabelCheck(len(checked), int(np.isin(kinds[usable], kinds[eligible]).sum()), float((best == y).mean()))
    return suspects, check


def _in_large_classes(at: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return at[np.bincount(classes[at])[classes[at]] >= LEAST_CLASS]


def _resemblance(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How often each row's label is taken for the classes that its text suggests.

    A label that is merely a neighbour of the likely class is a less certain error than one that is far from it.
    """
    sharp, best = softmax(2 * scores), scores.argmax(axis=1)
    taken_for = np.eye(scores.shape[1], dtype=np.float32)
    np.add.at(taken_for, best, sharp)
    taken_for /= taken_for.sum(axis=1, keepdims=True)
    return np.einsum("ij,ij->i", sharp, taken_for.T[y], dtype=np.float64)


def _held_out_scores(tokens: Tokens, y: np.ndarray, folds: np.ndarray, width: int) -> np.ndarray:
    targets = y[:, None] == np.arange(y.max() + 1)
    words = both = _features(tokens, (1, 2), "word", width)
    if len(tokens.ids) <= _WORDS_FOR_CHARACTERS:
        both = Matrix.side_by_side([words, _features(tokens, (3, 4), "char_wb", width)])
        both = both.with_values(both.values * np.float32(0.5**0.5))
    logistic = np.zeros(targets.shape, np.float32)

    def score(fold: int) -> None:
        table = fit_linear(words, targets, _COST, weights=folds != fold, loss="logistic", tolerance=_TOLERANCE)
        logistic[folds == fold] = linear_scores(words.take(folds == fold), table)

    map_threads(score, np.unique(folds).tolist())
    some = np.random.default_rng(0).permutation(len(y))[: max(250_000 // targets.shape[1], 500)]
    members = (_leave_one_out(both, targets, y), _BAYES_SHARE), (logistic, 1 - _BAYES_SHARE)
    first, second = (scores * np.float32(share / fit_temperature(scores[some], y[some])) for scores, share in members)
    return first + second


def _features(tokens: Tokens, ngrams: tuple[int, int], unit: str, width: int) -> Matrix:
    counts = Features.fit(tokens, ngrams, unit)[1]
    frequency = counts.document_frequency()
    weighted = weigh(counts, idf(frequency, len(counts)), LOG, "l2")
    return weighted.keep_columns(Limits(2, max_features=width).keep(frequency, len(counts)))


@bare_kernel
def _score_own_class(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    y: np.ndarray,
    totals: np.ndarray,
    sizes: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(len(y)):
        score = length = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            score += values[entry] * np.log(max(totals[indices[entry], y[row]] - values[entry], 0) + _ALPHA)
            length += values[entry]
        scores[row, y[row]] = score - length * np.log(sizes[y[row]] - length) if length else 0


def _leave_one_out(features: Matrix, targets: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Naive Bayes scores, with each row taken out of its own class's totals."""
    totals = class_totals(features, targets)
    table = derive(totals, np.ones(targets.shape[1]), _ALPHA).astype(np.float32)
    table[-1] = 0
    scores = linear_scores(features, table).copy()
    sizes = totals.sum(axis=0) + _ALPHA * features.width
    _score_own_class(features.indptr, features.indices, features.values, y, totals, sizes, scores)
    return scores
