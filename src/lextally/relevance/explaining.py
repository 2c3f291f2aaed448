"""Why a pair got its grade."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lextally.relevance.model import Grader
from lextally.runtime.results import Result

_REASONS = 10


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
    value: float | None  # None for a group of word features.
    effect: float


@dataclass(frozen=True)
class Explanation(Result):
    """`base`, plus the effects of the reasons, plus `other_effects`, is the score."""

    query: str
    mended_query: str
    prediction: Any
    score: float
    seen_query: bool
    missing: list[str]  # From every field.
    fields: list[FieldMatch]
    base: float
    reasons: list[Reason]
    other_effects: float


def explain(grader: Grader, query: str, fields: Sequence[str]) -> Explanation:
    table = grader.table(query, fields)
    features, (query, *texts) = grader.featurizer(table), table.frame.row(0)
    graded, batch = grader.grade_features(features), features.batch
    words = batch.pairs.unstemmed.document(0)

    def chosen(mask: Any) -> list[str]:
        return list(dict.fromkeys(word for word, wanted in zip(words, mask, strict=True) if wanted))

    found = {name: part.found for name, part in zip(grader.featurizer.names[1:], batch.alignments, strict=True)}
    stack, score = grader.stacks(features)[0][0], float(graded.scores[0])
    reasons = [Reason(*effect) for effect in stack.effects(features, grader.scale) if effect[2]]
    reasons.sort(key=lambda reason: -abs(reason.effect))
    base = stack.base()
    return Explanation(
        query,
        " ".join(words),
        grader.scale.predictions(graded.scores, graded.steps).tolist()[0],
        round(score, 6),
        bool(graded.seen[0]),
        chosen(~batch.anywhere),
        [
            FieldMatch(name, text, chosen(found[name]), chosen(~found[name]))
            for name, text in zip(grader.columns.text, texts, strict=True)
        ],
        base,
        reasons[:_REASONS],
        score - base - sum(reason.effect for reason in reasons[:_REASONS]),
    )
