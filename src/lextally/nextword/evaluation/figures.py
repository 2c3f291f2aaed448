"""Measure how well a model predicts a text that it has not seen."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from lextally.io.columns.scripts import is_unspaced
from lextally.io.names import name_source
from lextally.learn.metrics import grouped_interval
from lextally.nextword.data.sources import Files, Source, chunk_size
from lextally.nextword.evaluation.familiar import seems_trained_on
from lextally.nextword.model.lexicon import Lexicon
from lextally.nextword.model.mixture import predicted
from lextally.nextword.model.ranking import Typed
from lextally.nextword.model.suggesting import SHOWN
from lextally.nextword.model.word_model import WordModel
from lextally.runtime.errors import InputError, option
from lextally.runtime.memory import memory_budget
from lextally.runtime.notices import notice, progress
from lextally.runtime.results import NOT_IN_JSON, Result, held_out_score
from lextally.text.tokenizer import Texts
from lextally.text.tokens import Tokens

_MOST_TESTED = 100_000  # Perplexity covers every token, but suggestions are tested on at most this many words.
_MOST_TYPED = 10_000
_MOST_TIMED = 1000
_MOST_HELD_OUT = 6000
_LEAST_HELD_OUT = 20
_LETTERS = 5
_LISTED = 15


@dataclass(frozen=True)
class NextWordEvaluation(Result):
    """These are a model's figures on a text. Shares are of words, and perplexities are of all tokens.

    Attributes
    ----------
    rows, tokens, words, words_tested : int
        The size of the text, and the number of words on which suggestions were tested.
    accuracy, top_3_accuracy : float
        How often the word was the first suggestion, and among the first three, before any letter was typed.
    baseline : float
        The top-3 accuracy of always offering the three commonest words of the training text.
    perplexity, perplexity_known : float or None
        With unknown tokens and without. Stupid back-off has none, as its scores are not probabilities.
    unknown_rate, keystrokes_saved : float
        The share of words that the model lacks, and of keys that three suggestions save.
    top_3_by_letters : list of float
        The share of words that had been offered once 0 to 5 of their letters were typed.
    unknown_words, missed_words : list of (str, int)
        The commonest words that the model lacks, and that it has but did not offer, with their counts.
    latency_median, latency_p99, seconds : float
        Seconds for one call of `suggest`, and for the whole evaluation.
    size_bytes : int
        The size of the model's file.
    source : str or None
        The files that were read, and any sampling.
    model : dict
        The model's `info`.
    """

    page: ClassVar[str] = "nextword"

    rows: int
    tokens: int
    words: int
    words_tested: int
    accuracy: float
    top_3_accuracy: float
    baseline: float
    perplexity: float | None
    perplexity_known: float | None
    unknown_rate: float
    keystrokes_saved: float
    top_3_by_letters: list[float]
    unknown_words: list[tuple[str, int]]
    missed_words: list[tuple[str, int]]
    latency_median: float
    latency_p99: float
    size_bytes: int
    seconds: float
    source: str | None = field(repr=False, metadata=NOT_IN_JSON)
    model: dict[str, Any] = field(repr=False, metadata=NOT_IN_JSON)


def _contexts(stream: np.ndarray, positions: np.ndarray, origins: np.ndarray, reach: int) -> list[np.ndarray]:
    """Give each of these tokens after those that it is predicted from."""
    starts = np.maximum(origins, positions - reach)
    return [stream[start : position + 1].copy() for start, position in zip(starts, positions, strict=True)]


def _evenly(count: int, most: int) -> slice:
    return slice(None, None, max(-(-count // most), 1))


class _Sample:
    """The sample has every word with its context, or every second, fourth and so on once there are too many."""

    def __init__(self, reach: int) -> None:
        self.seen, self._step, self._reach = 0, 1, reach
        self.contexts: list[np.ndarray] = []

    def add(self, stream: np.ndarray, positions: np.ndarray, origins: np.ndarray) -> None:
        while self.seen + len(positions) > _MOST_TESTED * self._step:
            self._step *= 2
            self.contexts = self.contexts[::2]
        taken = slice(-self.seen % self._step, None, self._step)
        self.contexts += _contexts(stream, positions[taken], origins[taken], self._reach)
        self.seen += len(positions)

    def at_most(self, most: int) -> list[np.ndarray]:
        return self.contexts[_evenly(len(self.contexts), most)]


def _rank(model: WordModel, ids: np.ndarray, prefix: str = "") -> int:
    """Give the last token's rank among the suggestions for its place, from 0. It is SHOWN if it is not offered."""
    offered = [ranked.word for ranked in model.ranker.top(Typed(ids, prefix, []), SHOWN)]
    return offered.index(ids[-1]) if ids[-1] in offered else SHOWN


def _ranks(model: WordModel, contexts: list[np.ndarray]) -> np.ndarray:
    return np.array([_rank(model, ids) for ids in contexts])


def _are_words(model: WordModel, tokens: Tokens, targets: np.ndarray) -> np.ndarray:
    """Mark the predicted tokens that are words. A stream has the text's tokens, less its marks, plus line ends."""
    start, end, _ = model.lexicon.marks
    is_mark = np.isin(model.learned.find(tokens.vocabulary), (start, end))
    words = targets != end
    words[words] = tokens.vocabulary.is_word[tokens.ids[~is_mark[tokens.ids]]]
    return words


class _Pass:
    """One pass over a text gathers the likelihood of its tokens, its unknown words and a sample of its words."""

    def __init__(self, model: WordModel, across_lines: bool) -> None:
        self._model, self._across_lines, self._earlier = model, across_lines, np.zeros(0, np.int32)
        self.sample, self.unknown_words = _Sample(model.mixture.reach), Counter[str]()
        self.rows = self.tokens = self.known_tokens = 0
        self.log_likelihood = self.known_log_likelihood = 0.0

    def add(self, lines: Texts) -> None:
        model, tokens = self._model, self._model.tokenise(lines)
        new = model.stream(tokens)
        stream = np.concatenate([self._earlier, new])
        positions, origins = (places + len(self._earlier) for places in predicted(new, model.mixture.start))
        if self._across_lines:
            origins, self._earlier = np.zeros_like(origins), stream[-model.mixture.reach :]
        logs, known = np.log(model.predictor.probabilities(stream, positions, origins)), model.knows(stream[positions])
        self.rows += len(new) - len(positions)
        self.tokens += len(logs)
        self.known_tokens += int(known.sum())
        self.log_likelihood += logs.sum()
        self.known_log_likelihood += logs[known].sum()
        words = _are_words(model, tokens, stream[positions])
        self.sample.add(stream, positions[words], origins[words])
        lacked = np.flatnonzero(~model.knows(model.learned.find(tokens.vocabulary)) & tokens.vocabulary.is_word)
        times = tokens.counts()[lacked].tolist()
        self.unknown_words.update(dict(zip(tokens.vocabulary.take(lacked).words, times, strict=True)))


def _keys(word: str) -> int:
    """Count a word's letters, and the space after it if its script has spaces."""
    return len(word) if is_unspaced(word[0]) else len(word) + 1


def _typing(model: WordModel, ids: np.ndarray, unknown_keys: float) -> tuple[float, float]:
    """Give the keys that the last word takes by hand, and the letters after which it is offered, or infinity."""
    if not model.knows(ids[-1]):
        return unknown_keys, np.inf
    word = model.learned.word(ids[-1])
    offered_after = (letters for letters in range(len(word)) if _rank(model, ids, word[:letters]) < SHOWN)
    return _keys(word), next(offered_after, np.inf)


def _offered_by_letters(at_once: float, letters: np.ndarray) -> list[float]:
    """Give the share of words offered after 0, 1, 2 ... letters. `at_once` is the first, known from a larger sample."""
    late = letters[letters > 0]
    found = [np.count_nonzero(late <= typed) / max(len(late), 1) for typed in range(_LETTERS + 1)]
    return [float(at_once + (1 - at_once) * share) for share in found]


def _latencies(model: WordModel, contexts: list[np.ndarray]) -> list[float]:
    marks, times = model.lexicon.marks, []
    model.suggester.warm()
    for ids in contexts:
        words = [word for word in ids[:-1].tolist() if word not in marks]
        text = "".join(f"{model.learned.spelling(word) if word < len(model.learned) else 'unknown'} " for word in words)
        started = time.perf_counter()
        model.suggest(text, SHOWN)
        times.append(time.perf_counter() - started)
    return times


def evaluate(
    model: WordModel, source: Source, *, across_lines: bool = False, memory: str | int | None = None
) -> NextWordEvaluation:
    """Evaluate a model. With `across_lines` the lines are one text, and the cache remembers earlier ones."""
    if across_lines and not model.mixture.mixed:
        raise InputError(f"The method {model.mixture.method} has no cache. Leave out {option('across_lines')}.")
    started, text = time.perf_counter(), _Pass(model, across_lines)
    with progress("Scoring"):
        for lines in source.chunks(chunk_size(memory_budget(memory), 2)):
            text.add(lines)
    sample, unknown = text.sample, text.unknown_words
    if not sample.seen:
        raise InputError("The text to evaluate on holds no words. Give it some lines of text.")
    with progress("Testing suggestions"):
        ranks = _ranks(model, sample.contexts)
        unknown_keys = sum(_keys(word) * times for word, times in unknown.items()) / max(unknown.total(), 1)
        keys, letters = np.array([_typing(model, ids, unknown_keys) for ids in sample.at_most(_MOST_TYPED)]).T
        latencies = _latencies(model, sample.at_most(_MOST_TIMED))
    targets = np.array([ids[-1] for ids in sample.contexts])
    known = model.knows(targets)
    missed = Counter(targets[known & (ranks == SHOWN)].tolist()).most_common(_LISTED)
    # An older model lacks its commonest words. Only then are they taken from this text, which flatters them.
    commonest = model.about.get("commonest") or [word for word, _ in Counter(targets[known]).most_common(SHOWN)]
    scored, top_3_accuracy = model.has_perplexity, float(np.mean(ranks < SHOWN))
    if seems_trained_on(model, sample.at_most(_MOST_TIMED), text.rows, top_3_accuracy):
        notice(
            "The model seems to have been trained on this text, or on part of it, so these figures are better than "
            "new text would get. Evaluate it on lines that it has not seen."
        )
    return NextWordEvaluation(
        rows=text.rows,
        tokens=text.tokens,
        words=sample.seen,
        words_tested=len(targets),
        accuracy=float(np.mean(ranks == 0)),
        top_3_accuracy=top_3_accuracy,
        baseline=float(np.isin(targets, commonest).mean()),
        perplexity=float(np.exp(-text.log_likelihood / text.tokens)) if scored else None,
        perplexity_known=float(np.exp(-text.known_log_likelihood / text.known_tokens)) if scored else None,
        unknown_rate=unknown.total() / sample.seen,
        keystrokes_saved=float(1 - np.minimum(letters + 1, keys).sum() / keys.sum()),  # Taking one costs a key.
        top_3_by_letters=_offered_by_letters(top_3_accuracy, letters),
        unknown_words=sorted(unknown.items(), key=lambda pair: (-pair[1], pair[0]))[:_LISTED],
        missed_words=[(model.learned.spelling(word), times) for word, times in missed],
        latency_median=float(np.median(latencies)),
        latency_p99=float(np.quantile(latencies, 0.99)),
        size_bytes=model.size_bytes,
        seconds=time.perf_counter() - started,
        source=name_source(source.sources, source.reading.sample) if isinstance(source, Files) else None,
        model=model.info(),
    )


def weighted_accuracy(model: WordModel, lines: Texts, weights: np.ndarray) -> float:
    """Give the top-1 accuracy, where each word has the weight of its line."""
    tokens = model.tokenise(lines)
    stream = model.stream(tokens, least=0)
    positions, origins = predicted(stream, model.mixture.start)
    rows = np.cumsum(positions == origins + 1) - 1
    asked = np.flatnonzero(_are_words(model, tokens, stream[positions]) & (weights[rows] > 0))
    if not len(asked):
        raise InputError("The text to score holds no words with any weight.")
    asked = asked[_evenly(len(asked), _MOST_TESTED)]
    ranks = _ranks(model, _contexts(stream, positions[asked], origins[asked], model.mixture.reach))
    return float(np.average(ranks == 0, weights=weights[rows[asked]]))


def commonest_words(lexicon: Lexicon, occurrences: np.ndarray) -> np.ndarray:
    """Give the ids of the words that the baseline always offers."""
    words = np.flatnonzero(lexicon.allowed)
    return words[np.argsort(-occurrences[words], kind="stable")[:SHOWN]]


def held_out(model: WordModel, stream: np.ndarray, occurrences: np.ndarray, method: str) -> dict[str, Any] | None:
    """Score a model on lines that it has not counted. `occurrences` counts the words of those that it has."""
    positions, origins = predicted(stream, model.mixture.start)
    allowed = model.lexicon.allowed
    asked = np.flatnonzero(allowed[stream[positions]] | (stream[positions] == model.mixture.unknown))
    asked = asked[_evenly(len(asked), _MOST_HELD_OUT)]
    if len(asked) < _LEAST_HELD_OUT:
        return None
    targets, lines = stream[positions[asked]], np.unique(origins[asked], return_inverse=True)[1]
    ranks = _ranks(model, _contexts(stream, positions[asked], origins[asked], model.mixture.reach))
    ranks[occurrences[targets] == 0] = SHOWN  # Only the held-out lines put these in the vocabulary.
    return held_out_score(
        metric="top_3_accuracy",
        score=float(np.mean(ranks < SHOWN)),
        interval=grouped_interval(ranks < SHOWN, lines),
        baseline=np.isin(targets, commonest_words(model.lexicon, occurrences)).mean(),
        rows=int(lines.max()) + 1,
        method=method,
        accuracy=np.mean(ranks == 0),
        words=len(targets),
    )
