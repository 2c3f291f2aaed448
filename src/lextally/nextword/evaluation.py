"""How well a model predicts a text that it has not seen."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lextally.nextword import cache
from lextally.nextword.mixture import predicted
from lextally.nextword.model import Typed, WordModel
from lextally.nextword.sources import Source, chunk_size
from lextally.runtime.errors import InputError
from lextally.runtime.memory import memory_budget
from lextally.runtime.notices import progress
from lextally.runtime.results import Result

SHOWN = 3
_MOST_TESTED = 100_000  # Words. Perplexity covers every token, but suggestions are tested on a sample of this size.
_MOST_TYPED = 10_000
_MOST_TIMED = 1000
_LETTERS = 5
_LISTED = 15


@dataclass(frozen=True)
class NextWordEvaluation(Result):
    """Shares are of words; perplexities also count punctuation and the end of each line."""

    page: ClassVar[str] = "nextword"

    rows: int
    tokens: int
    words: int
    words_tested: int
    accuracy: float  # The first suggestion was the word.
    top_3: float
    perplexity: float | None  # Stupid back-off has none: its scores are not probabilities.
    perplexity_known: float | None
    unknown_rate: float
    keystrokes_saved: float
    top_3_by_letters: list[float]  # The word had been offered by the time 0, 1, 2 ... of its letters were typed.
    unknown_words: list[tuple[str, int]]
    missed_words: list[tuple[str, int]]
    latency_median: float  # Seconds for one call of `suggest`.
    latency_p99: float
    size_bytes: int
    seconds: float


class _Sample:
    """Every word, or every second, fourth ... once there are too many, each with the tokens before it."""

    def __init__(self) -> None:
        self.seen, self._step = 0, 1
        self.contexts: list[np.ndarray] = []

    def add(self, stream: np.ndarray, positions: np.ndarray, origins: np.ndarray) -> None:
        while self.seen + len(positions) > _MOST_TESTED * self._step:
            self._step *= 2
            self.contexts = self.contexts[::2]
        taken = slice(-self.seen % self._step, None, self._step)
        starts = np.maximum(origins[taken], positions[taken] - cache.WINDOW - cache.LISTS)
        self.contexts += [stream[a : b + 1].copy() for a, b in zip(starts, positions[taken], strict=True)]
        self.seen += len(positions)

    def spread(self, most: int) -> list[np.ndarray]:
        return self.contexts[:: -(-len(self.contexts) // most)]


def _offered(model: WordModel, ids: np.ndarray, prefix: str = "") -> list[int]:
    return [word for word, _ in model.top(Typed(ids, prefix, []), SHOWN)]


def _typing(model: WordModel, contexts: list[np.ndarray], unknown_length: float) -> Iterator[tuple[float, float]]:
    """For each word, its length and how many letters are typed before it is offered. Never is infinite."""
    words = [*model.lexicon.vocabulary.words, *model.learned.own.vocabulary.words]
    for ids in contexts:
        if not model.knows(ids[-1]):
            yield unknown_length, np.inf
        else:
            word = words[ids[-1]]
            yield len(word), next((n for n in range(len(word)) if ids[-1] in _offered(model, ids, word[:n])), np.inf)


def _latencies(model: WordModel, contexts: list[np.ndarray]) -> list[float]:
    marks, times = model.lexicon.marks, []
    model.suggest("a")  # The first call also builds indexes.
    for ids in contexts:
        words = [word for word in ids[:-1].tolist() if word not in marks]
        text = "".join(f"{model.spelling(word) if word < len(model.learned) else word} " for word in words)
        started = time.perf_counter()
        model.suggest(text, SHOWN)
        times.append(time.perf_counter() - started)
    return times


def evaluate(
    model: WordModel, source: Source, *, across_lines: bool = False, memory: str | int | None = None
) -> NextWordEvaluation:
    """With `across_lines` the lines are one text, and the cache remembers earlier ones."""
    started, (start, end, _) = time.perf_counter(), model.lexicon.marks
    sample, strangers, earlier = _Sample(), Counter[str](), np.zeros(0, np.int32)
    rows, logs, counts = 0, np.zeros(2), np.zeros(2, np.int64)  # Known tokens, then unknown.
    with progress("Scoring"):
        for lines in source.chunks(chunk_size(memory_budget(memory), 2)):
            tokens = model.tokenise(lines)
            new = model.stream(tokens)
            stream = np.concatenate([earlier, new])
            positions, origins = (places + len(earlier) for places in predicted(new, start))
            if across_lines:
                origins, earlier = np.zeros_like(origins), stream[-cache.WINDOW - cache.LISTS :]
            strange = ~model.knows(stream[positions])
            logs += np.bincount(strange, np.log(model.predictor.probabilities(stream, positions, origins)), 2)
            counts += np.bincount(strange, minlength=2)
            rows += len(new) - len(positions)
            found, is_word = model.learned.find(tokens.vocabulary), tokens.vocabulary.is_word
            lacked = ~model.knows(found) & is_word
            asked = stream[positions] != end  # The other positions are the tokens, but for marks in the text itself.
            asked[asked] = is_word[tokens.ids[~np.isin(found, (start, end))[tokens.ids]]]
            sample.add(stream, positions[asked], origins[asked])
            times = np.bincount(tokens.ids, minlength=len(found))[lacked].tolist()
            strangers.update(dict(zip(tokens.vocabulary.take(np.flatnonzero(lacked)).words, times, strict=True)))
    if not sample.seen:
        raise InputError("The text to evaluate on holds no words. Give it some lines of text.")
    with progress("Testing suggestions"):
        ranks = np.array([[*_offered(model, ids), -1, -1, -1][:SHOWN] for ids in sample.contexts])
        targets = np.array([ids[-1] for ids in sample.contexts])
        hits = ranks == targets[:, None]
        unknown_length = sum(len(word) * n for word, n in strangers.items()) / max(strangers.total(), 1)
        lengths, typed = np.array(list(_typing(model, sample.spread(_MOST_TYPED), unknown_length))).T
        latencies = _latencies(model, sample.spread(_MOST_TIMED))
    missed = Counter(targets[~hits.any(axis=1) & model.knows(targets)].tolist()).most_common(_LISTED)
    scored = model.mixture.method != "stupid-backoff"
    return NextWordEvaluation(
        rows=rows,
        tokens=int(counts.sum()),
        words=sample.seen,
        words_tested=len(targets),
        accuracy=float(hits[:, 0].mean()),
        top_3=float(hits.any(axis=1).mean()),
        perplexity=float(np.exp(-logs.sum() / counts.sum())) if scored else None,
        perplexity_known=float(np.exp(-logs[0] / counts[0])) if scored else None,
        unknown_rate=strangers.total() / sample.seen,
        # A word costs its letters and a space. Taking a suggestion costs one key, and adds the space.
        keystrokes_saved=float(1 - (np.minimum(typed, lengths) + 1).sum() / (lengths + 1).sum()),
        top_3_by_letters=[float(np.mean(typed <= letters)) for letters in range(_LETTERS + 1)],
        unknown_words=sorted(strangers.items(), key=lambda pair: (-pair[1], pair[0]))[:_LISTED],
        missed_words=[(model.spelling(word), count) for word, count in missed],
        latency_median=float(np.median(latencies)),
        latency_p99=float(np.quantile(latencies, 0.99)),
        size_bytes=model.size_bytes,
        seconds=time.perf_counter() - started,
    )
