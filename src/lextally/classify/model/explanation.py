"""Why a classifier answers as it does: the words behind one prediction, and each class's strongest words."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from lextally.classify.model.blocks import CATEGORY, CHARACTERS, LENGTH, MARKED_WORDS, FeatureBlock
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import Inputs
from lextally.classify.model.decision import Answers
from lextally.learn.coefficients import class_scores, dense_features
from lextally.runtime.errors import InputError
from lextally.runtime.results import Result
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens

MEANING = "(meaning)"  # This names the part of a score that comes from an encoder or word vectors.
_SURFACE = Tokenizer(steps=())
_EMOJI_STYLE = "\ufe0f"  # It follows many emoji as they are typed, and tokens leave it out.
_MOST_WORDS = 200_000
_MOST_CELLS = 4_000_000  # This limits the features times classes that are in memory at once.


@dataclass(frozen=True)
class WordWeight:
    word: str
    weight: float


@dataclass(frozen=True)
class Explanation(Result):
    """The words behind one prediction.

    Attributes
    ----------
    text, prediction : str
        The text, and its label or its labels joined by the separator.
    confidence : float
        The probability of the prediction.
    no_known_words : bool
        If true, the probabilities are only the classes' shares of the training rows.
    familiarity : float or None
        The share of held-out training rows that look less familiar.
    label : str
        The class whose score is explained.
    score, bias : float
        `bias` plus the words' weights is `score`. With one label to a row, all are relative to the average class.
    words : list of WordWeight
        Each `word` with its `weight`, the largest in size first.
    probabilities : dict
        Each class's probability, the likeliest first.
    pieces : list of (str, float)
        The text as typed, in parts with their weights.
    """

    text: str
    prediction: str
    confidence: float
    no_known_words: bool
    familiarity: float | None
    label: str
    score: float
    bias: float
    words: list[WordWeight]
    probabilities: dict[str, float] = field(repr=False)
    pieces: list[tuple[str, float]] = field(repr=False)


@dataclass(frozen=True)
class ClassWords:
    label: str
    strongest_for: list[WordWeight]
    strongest_against: list[WordWeight]


@dataclass(frozen=True)
class StrongestWords(Result):
    """The words that move each class's score most.

    Attributes
    ----------
    classes : list of ClassWords
        Each has a `label`, and the lists `strongest_for` and `strongest_against` of `word` and `weight`.
    """

    classes: list[ClassWords]


def _against_average(model: TextClassifier, weights: np.ndarray) -> np.ndarray:
    return weights if model.columns.multi_label else weights - weights.mean(axis=-1, keepdims=True)


def _weights_for(model: TextClassifier, features: np.ndarray, label: int) -> np.ndarray:
    """Return these features' coefficients for one class."""
    parts = _in_batches(model, features)
    rows = (dense_features(model.coefficients, part).astype(np.float64) for part in parts)
    return np.concatenate([_against_average(model, weights)[:, label].copy() for weights in rows])


def _in_batches(model: TextClassifier, features: np.ndarray) -> list[np.ndarray]:
    """Split the features into batches whose coefficients fit in memory, however many classes there are."""
    return np.array_split(features, len(features) * len(model.classes) // _MOST_CELLS + 1)


def _credits(block: FeatureBlock, source: Tokens, shares: np.ndarray) -> np.ndarray:
    """Work out what each token of one text earns, given what one occurrence of each feature is worth."""
    if block.kind == CHARACTERS:
        words = len(source.vocabulary)
        parts = block.features.count(Tokens(np.arange(words, dtype=np.int32), np.arange(words + 1), source.vocabulary))
        return np.bincount(parts.entry_rows(), parts.values * shares[parts.indices], words)[source.ids]
    # An n-gram is shared evenly by its words. The marks at either end of the text get nothing.
    size, marks = len(source.ids), 1 if block.kind == MARKED_WORDS else 0
    credits = np.zeros(size)
    for depth, nodes in enumerate(block.features.table.find(source)):
        starts = np.flatnonzero(nodes >= 0)
        first, last = np.maximum(starts, marks), np.minimum(starts + depth, size - 1 - marks)
        each = shares[block.features.columns[nodes[starts]]] / np.maximum(last - first + 1, 1)
        for step in range(depth + 1):
            inside = first + step <= last
            credits += np.bincount((first + step)[inside], each[inside], size)
    return credits


def _prefix(model: TextClassifier, block: FeatureBlock) -> str:
    """Return what goes before a token such as "=email" that is not a word."""
    if block.kind == CATEGORY:
        return model.columns.category[block.column]
    return "length" if block.kind == LENGTH else ""


def _parts(model: TextClassifier, inputs: Inputs, tokens: list[Tokens], label: int) -> Iterator[tuple[str, float]]:
    for block, start in zip(model.blocks, model.starts, strict=False):
        source = block.source(inputs, tokens)
        counts = block.features.count(source)
        weights = _weights_for(model, start + counts.indices, label)
        shares = np.zeros(block.features.width + 1)  # The spare 0 is for column -1: n-grams that are not features.
        shares[counts.indices] = block.weigh(counts, model.weighting).values * weights / counts.values
        totals = np.bincount(source.ids, _credits(block, source, shares), len(source.vocabulary))
        prefix, words = _prefix(model, block), source.vocabulary.words
        yield from ((prefix + words[word], float(totals[word])) for word in np.flatnonzero(totals))
    if model.has_vectors:
        weights = _weights_for(model, np.arange(model.starts[-1], len(model.coefficients) - 1), label)
        yield MEANING, float(model.embed(inputs)[0] @ weights)


def _pieces(
    model: TextClassifier, text: str, tokens: list[Tokens], weights: dict[str, float]
) -> list[tuple[str, float]]:
    """Split the text as typed into pieces, and share each word's weight among its occurrences."""
    uses = Counter(word for column in tokens for word in column.document(0))
    surface = _SURFACE([text])
    cleaned = model.tokenizer(surface.vocabulary.words)
    worth = {
        spelling: sum(weights.get(word, 0) / uses.get(word, 1) for word in cleaned.document(number))
        for number, spelling in enumerate(surface.vocabulary.words)
    }
    plain, at, pieces = text.replace("’", "'").replace(_EMOJI_STYLE, ""), 0, []
    # Each letter of `plain` has a place in the text as typed.
    places = [place for place, letter in enumerate(text) if letter != _EMOJI_STYLE]
    places = [0, *places[1:], len(text)]
    for word in surface.document(0):
        if (start := plain.find(word, at, at + len(word) + 200)) >= 0:
            end = start + len(word)
            pieces += [(text[places[at] : places[start]], 0.0), (text[places[start] : places[end]], worth[word])]
            at = end
    return [piece for piece in [*pieces, (text[places[at] :], 0.0)] if piece[0]]


def check_class(model: TextClassifier, label: str | None) -> None:
    if label is not None and label not in model.classes:
        raise InputError(f"The model has no class {label!r}. Its classes are: {', '.join(model.classes[:30])}.")


def _answered_class(answers: Answers) -> int:
    """Pick the likeliest class that one row was given or, if it got none, the likeliest of all."""
    chosen, probabilities = answers.chosen[0], answers.probabilities[0]
    if answers.chosen.ndim == 1:
        return int(chosen)
    return int(np.where(chosen | ~chosen.any(), probabilities, -1).argmax())


def explain(model: TextClassifier, inputs: Inputs, label: str | None = None) -> Explanation:
    """Explain one row's score for this class, or for the predicted one."""
    check_class(model, label)
    tokens = model.tokenise(inputs)
    answers = model.answer(inputs, tokens, with_familiarity=True)
    probabilities = answers.probabilities[0]
    number = _answered_class(answers) if label is None else model.classes.index(label)
    weights: dict[str, float] = defaultdict(float)
    for word, weight in _parts(model, inputs, tokens, number):
        weights[word] += weight
    text = inputs.joined()[0]
    return Explanation(
        text=text,
        prediction=answers.names(model.classes, model.columns.label_separator)[0],
        confidence=float(answers.confidence[0]),
        no_known_words=bool(answers.unknown[0]),
        familiarity=None if answers.familiarity is None else float(answers.familiarity[0]),
        label=model.classes[number],
        score=float(_against_average(model, model.scores(inputs, tokens)[0][0])[number]),
        bias=float(_against_average(model, model.intercepts)[number]),
        words=[WordWeight(*pair) for pair in sorted(weights.items(), key=lambda pair: (-abs(pair[1]), pair[0]))],
        probabilities={model.classes[at]: float(probabilities[at]) for at in np.argsort(-probabilities, kind="stable")},
        pieces=_pieces(model, text, tokens, weights),
    )


class _Strongest:
    """Keeps the few words with the highest positive weights in each class, as batches of words are added."""

    def __init__(self, classes: int, count: int) -> None:
        self._count = count
        self._found: list[dict[str, float]] = [{} for _ in range(classes)]
        self._least = np.zeros(classes, np.float32)  # A new word must beat this weight.

    def add(self, names: list[str], weights: np.ndarray) -> None:
        """Add words, whose `weights` have a row for each word and a column for each class."""
        for label in np.flatnonzero(weights.max(axis=0, initial=0) > self._least):
            column, found = weights[:, label], self._found[label]
            better = np.flatnonzero(column > self._least[label])
            for at in better[np.argsort(-column[better], kind="stable")[: self._count]].tolist():
                found[names[at]] = max(float(column[at]), found.get(names[at], 0))
            if 0 < self._count <= len(found):
                self._least[label] = sorted(found.values())[-self._count]

    def words(self, label: int, sign: int) -> list[WordWeight]:
        ranked = sorted(self._found[label].items(), key=lambda pair: -pair[1])
        return [WordWeight(word, sign * weight) for word, weight in ranked[: self._count]]


def strongest_words(model: TextClassifier, count: int = 10) -> StrongestWords:
    """List the words that move each class's score most when they stand alone, their characters included."""
    best_for, best_against = _Strongest(len(model.classes), count), _Strongest(len(model.classes), count)
    for block, start in zip(model.blocks, model.starts, strict=False):
        if not block.is_text or block.kind == CHARACTERS:
            continue
        table, columns = block.features.table, block.features.columns
        single = columns[: table.levels[1]]
        candidates = single[(single >= 0) & table.vocabulary.is_word]
        if not len(candidates):
            candidates = np.arange(block.features.width)
        candidates = candidates[np.argsort(np.asarray(block.scale)[candidates], kind="stable")[:_MOST_WORDS]]
        for batch in _in_batches(model, candidates):
            names = block.features.names(batch)
            weights = _against_average(model, dense_features(model.coefficients, start + batch))
            weights += _from_characters(model, block, names)
            best_for.add(names, weights)
            best_against.add(names, -weights)
    return StrongestWords(
        [
            ClassWords(label, best_for.words(number, 1), best_against.words(number, -1))
            for number, label in enumerate(model.classes)
        ]
    )


def _from_characters(model: TextClassifier, words: FeatureBlock, names: list[str]) -> np.ndarray | float:
    """Work out what the character n-grams of each of these words add to each class's score."""
    for block, start in zip(model.blocks, model.starts, strict=False):
        if block.kind == CHARACTERS and block.column == words.column:
            tokens = Tokens.scan("\0".join([*names, ""]).encode(), len(names), "whitespace")
            rows = block.weigh(block.features.count(tokens), model.weighting)
            return _against_average(model, class_scores(rows, model.coefficients, np.zeros(1), start))
    return 0.0
