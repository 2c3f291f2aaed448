"""The probability of whole texts, and the reasons for a word's probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.nextword.mixture import predicted
from lextally.nextword.model import WordModel
from lextally.nextword.trie import HIT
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
    perplexity: float
    tokens: list[Reason]
    suggestions: list[Reason]


@dataclass(frozen=True)
class NextWordExplanation(Result):
    texts: list[ScoredText]


def _framed(model: WordModel, texts: Any) -> tuple[np.ndarray, np.ndarray]:
    """The stream of the texts, in which even an empty one has its marks, and the text of each predicted position."""
    start, end, unknown = model.lexicon.marks
    tokens = model.tokenise(texts)
    found = model.learned.find(tokens.vocabulary)
    ids, rows = np.where(found < 0, unknown, found)[tokens.ids], np.repeat(np.arange(len(tokens)), tokens.lengths)
    kept = (ids != start) & (ids != end)
    lengths = np.bincount(rows[kept], minlength=len(tokens))
    stream = np.full(lengths.sum() + 2 * len(tokens), end, np.int32)
    stream[np.cumsum(lengths + 2) - lengths - 2] = start
    stream[np.arange(kept.sum()) + 2 * rows[kept] + 1] = ids[kept]
    return stream, np.repeat(np.arange(len(tokens)), lengths + 1)


def log10_probabilities(model: WordModel, texts: Any) -> np.ndarray:
    """Of each text as one line, its end included."""
    stream, rows = _framed(model, texts)
    probabilities = model.predictor.probabilities(stream, *predicted(stream, model.mixture.start))
    return np.bincount(rows, np.log10(probabilities), len(texts))


def _reasons(model: WordModel, words: Sequence[str], ids: np.ndarray, positions: np.ndarray) -> list[Reason]:
    mixture = model.predictor
    weighed = mixture.weigh(ids, positions, np.zeros_like(positions))
    lengths = np.count_nonzero(weighed.masses[:, 1 : 1 + mixture.words.order, HIT], axis=1).tolist()
    known = (ids[positions] != mixture.unknown) & (ids[positions] < len(model.learned))
    reasons = []
    for row, terms in enumerate(mixture.terms(weighed, ids[positions])):
        sources = {name: float(terms[columns].sum() / terms.sum()) for name, columns in mixture.components.items()}
        reasons.append(
            Reason(words[row], float(terms.sum()), bool(known[row]), lengths[row] * bool(known[row]), sources)
        )
    return reasons


def _explain(model: WordModel, text: str) -> ScoredText:
    stream, _ = _framed(model, [text])
    words = [word for word in model.tokenise([text]).document(0) if word not in (START, END)]
    tokens = _reasons(model, [*words, END], stream, np.arange(1, len(stream)))
    total, suggestions = float(np.log10([token.probability for token in tokens]).sum()), []
    if typed := model.read(text + " "):
        for word, _ in model.top(typed, 3):
            ids = np.append(typed.ids[:-1], np.int32(word))
            suggestions += _reasons(model, [model.spelling(word, typed, text)], ids, np.array([len(ids) - 1]))
    return ScoredText(text, total, 10 ** (-total / len(tokens)), tokens, suggestions)


def explain(model: WordModel, texts: Sequence[str]) -> NextWordExplanation:
    """Score each text token by token, and say what would come next."""
    return NextWordExplanation([_explain(model, text) for text in texts])
