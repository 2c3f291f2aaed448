"""Why a pair got its grade, in a few plain reasons that add up from the base to the score.

The linear regressors' effects are exact, and each step down a tree is put down to the feature that it asked about
(Saabas, 2014). Features that say the same thing share their credit at random, so they are summed by topic.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from lextally.relevance.model.alignment import NEAR
from lextally.relevance.model.batch import Batch, Topic
from lextally.relevance.model.grader import Grader
from lextally.runtime.results import Result

MATCHED, MISSING, PHRASE = "words matched", "words missing", "phrase"
OTHER_WORDS, MEANING, RATINGS = "other words in the product", "meaning", "similar rated products"
SPELLING = "corrected spelling"
_SMALLEST_EFFECT = 0.002  # As a share of the scale.


@dataclass(frozen=True)
class FieldMatch:
    """The query's words that one field has and lacks."""

    name: str
    text: str
    matched: list[str]
    missing: list[str]


@dataclass(frozen=True)
class Reason:
    feature: str
    effect: float


@dataclass(frozen=True)
class Explanation(Result):
    """`base` plus the effects of the reasons is the score."""

    query: str
    mended_query: str  # As it was read: cleaned, and with its spelling corrected.
    prediction: int | float | str
    score: float
    seen_query: bool
    missing: list[str]  # From every field.
    fields: list[FieldMatch]
    base: float
    reasons: list[Reason]  # The largest first.


@dataclass(frozen=True)
class _Facts:
    """What anyone can see in a pair. A reason must not contradict it."""

    matched: bool  # Some field has a word of the query, or nearly.
    missing: bool  # The main field lacks one.
    phrase: bool  # Two of them stand side by side as in the query...
    scattered: bool  # ...or several are there, but not all of them so.
    other_words: bool
    embedded: bool

    @classmethod
    def of(cls, batch: Batch) -> "_Facts":
        found, query = batch.query_in_fields.found, batch.pairs.query.ids.tolist()
        bigrams = set(pairwise(query))
        shared = bigrams & {bigram for field in batch.pairs.fields for bigram in pairwise(field.ids.tolist())}
        return cls(
            matched=bool((batch.query_in_fields.similarity > NEAR).any()),
            missing=not found[0].all(),
            phrase=bool(shared),
            scattered=shared != bigrams and batch.found_anywhere.sum() > 1,
            other_words=not set(batch.tokens.ids.tolist()) <= set(query),
            embedded=batch.embedded is not None,
        )

    def allow(self, topic: Topic, effect: float) -> str | None:
        """The reason under which a topic's effect is shown, or None if one of its sign would make no sense."""
        if effect > 0:
            reasons = {
                Topic.QUERY_WORDS: (MATCHED, self.matched),
                Topic.PHRASE: (PHRASE, self.phrase),
                Topic.OTHER_WORDS: (OTHER_WORDS, False),  # To gain by having few of them is to match closely.
                Topic.MEANING: (MEANING, self.matched or self.embedded),
            }
        else:
            reasons = {
                Topic.QUERY_WORDS: (MISSING, self.missing),
                Topic.PHRASE: (PHRASE, self.scattered),
                Topic.OTHER_WORDS: (OTHER_WORDS, self.other_words),
                Topic.MEANING: (MEANING, self.missing or (self.other_words and self.embedded)),
            }
        reason, sensible = reasons.get(topic, (RATINGS, True))
        return reason if sensible else None


def _plain_reasons(effects: dict[Topic, float], total: float, facts: _Facts) -> dict[str, float]:
    """Reasons that sum to `total`."""
    # What the topics leave over, such as the clipping of the score to the scale, is shared out by their size.
    size = sum(map(abs, effects.values()))
    if not size:
        return {RATINGS: total}
    rest = (total - sum(effects.values())) / size
    effects = {topic: effects.get(topic, 0) + rest * abs(effects.get(topic, 0)) for topic in Topic}

    # Phrases and cosines also count the query's words. Where one has nothing to say of its own, that is what it did.
    reasons: dict[str, float] = defaultdict(float)
    of_words = effects.pop(Topic.QUERY_WORDS)
    for topic, effect in effects.items():
        if reason := facts.allow(topic, effect):
            reasons[reason] += effect
        else:
            of_words += effect
    reason = facts.allow(Topic.QUERY_WORDS, of_words) or facts.allow(Topic.OTHER_WORDS, of_words) or RATINGS
    reasons[reason] += of_words
    return reasons


def _largest_first(effects: dict[str, float], smallest: float) -> list[Reason]:
    """An effect too small to show goes to the largest."""
    first, *others = sorted(effects.items(), key=lambda item: -abs(item[1]))
    shown = [Reason(name, effect) for name, effect in others if abs(effect) >= smallest]
    return [Reason(first[0], sum(effects.values()) - sum(reason.effect for reason in shown)), *shown]


def explain(grader: Grader, query: str, fields: Sequence[str]) -> Explanation:
    table, scale = grader.table(query, fields), grader.scale
    features, (query, *texts) = grader.featurizer(table), table.frame.row(0)
    graded, batch = grader.grade_features(features), features.batch
    words = batch.pairs.unstemmed.document(0)

    def chosen(mask: np.ndarray) -> list[str]:
        return list(dict.fromkeys(compress(words, mask)))

    stack, row = grader.stacks(features)[0]
    score, base = round(float(graded.scores[0]), 6), stack.base(scale)
    undiscounted = float(stack.scores(features, row, scale)[0]) if features.doubt[0] else score
    effects = _plain_reasons(stack.effects(features, scale), undiscounted - base, _Facts.of(batch))
    effects[SPELLING] = score - undiscounted
    found = dict(zip(grader.featurizer.names[1:], batch.query_in_fields.found, strict=True))
    return Explanation(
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
