"""Probable label errors: rows whose label a model that never saw them finds very unlikely."""

from dataclasses import dataclass

import numpy as np

from lextally.counts.features import Features
from lextally.counts.weighting import LOG, idf, weigh
from lextally.explore.rows import Rows
from lextally.learn.calibration import fit_temperature, softmax
from lextally.learn.folds import assign_folds
from lextally.learn.linear import fit_path, linear_scores
from lextally.learn.matrix import Matrix
from lextally.runtime.threads import map_threads
from lextally.text.tokens import Tokens

LEAST_CLASS = 5  # Rows. A smaller class cannot vouch for its own members.
_FOLDS, _COST, _TOLERANCE = 5, 0.2, 0.1
_ODDS = 10  # How many times likelier than the given label the suggested one must be.
_WORDS_FOR_CHARACTERS = 300_000  # Character n-grams pay for their time only where words are few.
_BYTES_PER_SCORE = 24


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


def find_suspects(rows: Rows, families: np.ndarray, seed: int, budget: int) -> tuple[list[Suspect], LabelCheck | None]:
    eligible = _in_large_classes(np.flatnonzero(rows.labelled & (rows.tokens.lengths > 0)), rows.classes)
    room = budget // 2 // _BYTES_PER_SCORE // max(len(np.unique(rows.classes[eligible])), 1)
    at = _in_large_classes(np.sort(np.random.default_rng(seed).permutation(eligible)[:room]), rows.classes)
    _, firsts, y = np.unique(rows.classes[at], return_index=True, return_inverse=True)
    if len(firsts) < 2:
        return [], None
    # Near copies share a fold, or a wrong label would vouch for its own copy.
    folds = assign_folds(y, families[at], _FOLDS, seed)
    scores = _held_out_scores(_features(rows.tokens.take(at)), y, folds)
    some = np.random.default_rng(seed).permutation(len(y))[: max(500_000 // len(firsts), 1000)]
    chances = softmax(scores / np.float32(fit_temperature(scores[some], y[some])))
    best, given = chances.argmax(axis=1), chances[np.arange(len(y)), y]
    confidence = chances.max(axis=1)
    doubted = np.flatnonzero(confidence > _ODDS * given)
    doubted = doubted[np.argsort(given[doubted] / confidence[doubted], kind="stable")]
    names = rows.labels.gather(at[firsts])
    columns = rows.numbers[at[doubted]].tolist(), names.gather(y[doubted]), names.gather(best[doubted])
    suspects = list(map(Suspect, *columns, confidence[doubted].tolist(), given[doubted].tolist()))
    return suspects, LabelCheck(len(at), len(eligible), float((best == y).mean()))


def _in_large_classes(at: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return at[np.bincount(classes[at])[classes[at]] >= LEAST_CLASS]


def _features(tokens: Tokens) -> Matrix:
    kinds = [((1, 2), "word"), ((3, 4), "char_wb")][: 1 + (len(tokens.ids) <= _WORDS_FOR_CHARACTERS)]
    blocks = []
    for ngrams, unit in kinds:
        counts = Features.fit(tokens, ngrams, unit)[1]
        frequency = counts.document_frequency()
        weighted = weigh(counts, idf(frequency, len(counts)), LOG, "l2", len(kinds) ** -0.5)
        blocks.append(weighted.keep_columns(frequency > 1))
    return Matrix.side_by_side(blocks)


def _held_out_scores(features: Matrix, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    targets = y[:, None] == np.arange(y.max() + 1)
    scores = np.zeros(targets.shape, np.float32)

    def score(fold: int) -> None:
        held = np.flatnonzero(folds == fold)
        unseen = features.take(held)

        def visit(stage: int, classes: slice, table: np.ndarray) -> None:
            scores[held, classes] = linear_scores(unseen, table)[:, : classes.stop - classes.start]

        fit_path(features, targets, [_COST * (folds != fold)], visit, tolerance=_TOLERANCE)

    map_threads(score, np.unique(folds).tolist())
    return scores
