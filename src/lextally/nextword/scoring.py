"""The probability of whole texts, and the reasons for a word's probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.nextword.mixture import predicted
from lextally.nextword.model import WordModel
from lextally.nextword.trie import HIT
from lextally.runtime.errors import InputError
from lextally.runtime.results import Result
from lextally.text.tokens import END, START


@dataclass(frozen=True)
class Reason:
    word: str
    probability: float
    known: bool
    ngram: int  # The length of the longest n-gram that ends with the word and that the model kept.
    sources: dict[str, float]  # The share of the probability that each component gave.


@dataclass(frozen=True)
class ScoredText:
    text: str
    log10_probability: float
    perplexity: float | None  # Stupid back-off has none.
    tokens: list[Reason]
    suggestions: list[Reason]


@dataclass(frozen=True)
class NextWordExplanation(Result):
    texts: list[ScoredText]


def log10_probabilities(model: WordModel, texts: Any) -> np.ndarray:
    """Of each text as one line, its end included."""
    stream = model.stream(model.tokenise(texts), least=0)
    positions, origins = predicted(stream, model.mixture.start)
    rows = np.cumsum(stream == model.mixture.start)[positions] - 1
    return np.bincount(rows, np.log10(model.predictor.probabilities(stream, positions, origins)), len(texts))


def _reasons(model: WordModel, words: Sequence[str], ids: np.ndarray, positions: np.ndarray) -> list[Reason]:
    mixture = model.predictor
    weighed = mixture.weigh(ids, positions, np.zeros_like(positions))
    lengths = np.count_nonzero(weighed.masses[:, 1 : 1 + mixture.words.order, HIT], axis=1).tolist()
    known = model.knows(ids[positions])
    reasons = []
    for row, terms in enumerate(mixture.terms(weighed, ids[positions])):
        sources = {name: float(terms[columns].sum() / terms.sum()) for name, columns in mixture.components.items()}
        reasons.append(
            Reason(words[row], float(terms.sum()), bool(known[row]), lengths[row] * bool(known[row]), sources)
        )
    return reasons


def _explain(model: WordModel, text: str) -> ScoredText:
    stream = model.stream(model.tokenise([text]), least=0)
    words = [word for word in model.tokenise([text]).document(0) if word not in (START, END)]
    tokens = _reasons(model, [*words, END], stream, np.arange(1, len(stream)))
    total, suggestions = float(np.log10([token.probability for token in tokens]).sum()), []
    if typed := model.read(text + " "):
        for word, _ in model.top(typed, 3):
            ids = np.append(typed.ids[:-1], np.int32(word))
            suggestions += _reasons(model, [model.spelling(word, typed, text)], ids, np.array([len(ids) - 1]))
    perplexity = None if model.mixture.method == "stupid-backoff" else 10 ** (-total / len(tokens))
    return ScoredText(text, total, perplexity, tokens, suggestions)


def explain(model: WordModel, texts: Sequence[str]) -> NextWordExplanation:
    """Score each text token by token, and say what would come next."""
    if not texts:
        raise InputError('Give a next-word model some text to explain, as in "thanks for the".')
    return NextWordExplanation([_explain(model, text) for text in texts])
