"""Explaining a pair's grade in a few plain reasons, whose effects add up from the base to the score.

The linear regressors' effects are exact, and each step down a tree is credited to the feature that it tested (Saabas,
2014). Features that say the same thing share their credit at random, so their effects are summed by aspect.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from lextally.relevance.model.batch import Aspect, Batch
from lextally.relevance.model.grader import Grader
from lextally.runtime.results import Result

MATCHED, MISSING, PHRASE = "words matched", "words missing", "phrase"
OTHER_WORDS, MEANING, RATINGS = "other words in the product", "meaning", "similar rated products"
SPELLING = "corrected spelling"
_SMALLEST_EFFECT = 0.002  # A reason is shown if its effect is at least this share of the scale.


@dataclass(frozen=True)
class FieldMatch:
    """A field has the query's `matched` words and lacks its `missing` ones."""

    name: str
    text: str
    matched: list[str]
    missing: list[str]


@dataclass(frozen=True)
class GradeReason:
    feature: str
    effect: float


@dataclass(frozen=True)
class GradeExplanation(Result):
    """An explanation gives the reasons for one pair's grade.

    Attributes
    ----------
    query, mended_query : str
        The query as it was given, and as it was read after cleaning and spelling correction.
    prediction : int, float or str
        The grade.
    score, base : float
        The expected grade, and that of an average pair. `base` plus the reasons' effects is `score`.
    seen_query : bool
        True if the training rows had the query.
    missing : list of str
        The query's words that no field has.
    fields : list of FieldMatch
        Each has a `name`, a `text`, and its `matched` and `missing` words.
    reasons : list of GradeReason
        Each has a `feature` and an `effect`. The largest comes first.
    """

    query: str
    mended_query: str
    prediction: int | float | str
    score: float
    seen_query: bool
    missing: list[str]
    fields: list[FieldMatch]
    base: float
    reasons: list[GradeReason]


def _sensible_reasons(batch: Batch) -> dict[tuple[Aspect, bool], str]:
    """Name the reason for each aspect's gain (True) or loss (False), except where the pair plainly contradicts it."""
    aligned, query = batch.query_in_fields, batch.pairs.query.ids.tolist()
    bigrams = set(pairwise(query))
    shared = bigrams & {bigram for field in batch.pairs.fields for bigram in pairwise(field.ids.tolist())}
    matched, missing = (aligned.similarity > batch.constants.near_similarity).any(), not aligned.found[0].all()
    other_words, embedded = not set(batch.tokens.ids.tolist()) <= set(query), batch.embedded is not None
    # Other words never gain, because to have few of them is to match the query closely.
    cases = [
        (Aspect.QUERY_WORDS, True, MATCHED, matched),
        (Aspect.QUERY_WORDS, False, MISSING, missing),
        (Aspect.PHRASE, True, PHRASE, bool(shared)),
        (Aspect.PHRASE, False, PHRASE, shared != bigrams and batch.found_anywhere.sum() > 1),
        (Aspect.OTHER_WORDS, False, OTHER_WORDS, other_words),
        (Aspect.MEANING, True, MEANING, matched or embedded),
        (Aspect.MEANING, False, MEANING, missing or (other_words and embedded)),
        (Aspect.RATINGS, True, RATINGS, True),
        (Aspect.RATINGS, False, RATINGS, True),
    ]
    return {(aspect, gains): reason for aspect, gains, reason, sensible in cases if sensible}


def _plain_reasons(effects: dict[Aspect, float], total: float, batch: Batch) -> dict[str, float]:
    """Turn the aspects' effects into reasons that sum to `total`."""
    # What the aspects leave over, such as the clipping of the score to the scale, is shared out by their size.
    size = sum(map(abs, effects.values()))
    if not size:
        return {RATINGS: total}
    rest = (total - sum(effects.values())) / size
    effects = {aspect: effects.get(aspect, 0) + rest * abs(effects.get(aspect, 0)) for aspect in Aspect}

    # Phrases and cosines also count the query's words, so an effect that makes no sense as theirs goes to those words.
    reasons: dict[str, float] = defaultdict(float)
    sensible, of_words = _sensible_reasons(batch), effects.pop(Aspect.QUERY_WORDS)
    for aspect, effect in effects.items():
        if reason := sensible.get((aspect, effect > 0)):
            reasons[reason] += effect
        else:
            of_words += effect
    fallback = sensible.get((Aspect.OTHER_WORDS, of_words > 0), RATINGS)
    reasons[sensible.get((Aspect.QUERY_WORDS, of_words > 0), fallback)] += of_words
    return reasons


def _largest_first(effects: dict[str, float], smallest: float) -> list[GradeReason]:
    """Sort the reasons by size. An effect that is too small to show is added to the largest."""
    first, *others = sorted(effects.items(), key=lambda item: -abs(item[1]))
    shown = [GradeReason(name, effect) for name, effect in others if abs(effect) >= smallest]
    return [GradeReason(first[0], sum(effects.values()) - sum(reason.effect for reason in shown)), *shown]


def explain(grader: Grader, query: str, fields: Sequence[str]) -> GradeExplanation:
    table, scale = grader.table(query, fields), grader.scale
    features, (query, *texts) = grader.featurizer(table), table.frame.row(0)
    graded, batch = grader.grade_features(features), features.batch
    words = batch.pairs.unstemmed.document(0)

    def chosen(mask: np.ndarray) -> list[str]:
        return list(dict.fromkeys(compress(words, mask)))

    stack, row = grader.stacks(features)[0]
    score, base = round(float(graded.scores[0]), 6), stack.base(scale)
    undiscounted = float(stack.scores(features, row, scale)[0]) if features.unconfirmed[0] else score
    effects = _plain_reasons(stack.effects(features, scale), undiscounted - base, batch)
    effects[SPELLING] = score - undiscounted
    found = dict(zip(grader.featurizer.names[1:], batch.query_in_fields.found, strict=True))
    return GradeExplanation(
        query=query,
        mended_query=" ".join(words),
        prediction=scale.predictions(graded.scores, graded.steps).tolist()[0],
        score=score,
        seen_query=bool(graded.seen[0]),
        missing=chosen(~batch.found_anywhere),
        fields=[
            FieldMatch(name, text, matched=chosen(found[name]), missing=chosen(~found[name]))
            for name, text in zip(grader.columns.text, texts, strict=True)
        ],
        base=base,
        reasons=_largest_first(effects, _SMALLEST_EFFECT * (scale.high - scale.low)),
    )
