"""Score whole texts, and give the reasons for a word's probability.

People filter corpora by these scores, so junk must not score well. A language model finds three kinds of junk easy, and
each of their tokens is given no more than a word that was never seen would get:

- A mark such as <url>, which is likely only because it stands for countless texts.
- The unknown word, for the same reason.
- A repeat, in a text that is full of them. For this reason too, the cache is left out.

The plain methods are there to agree with KenLM, so for them only marks are held down.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lextally.io.tables.table import Table
from lextally.nextword.data.sources import joined_cells
from lextally.nextword.model.mixture import predicted
from lextally.nextword.model.suggesting import SHOWN
from lextally.nextword.model.trie import HIT
from lextally.nextword.model.word_model import WordModel
from lextally.runtime.errors import InputError
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.results import Result
from lextally.text.hashing import find_slot, mix, power_of_two
from lextally.text.scanning import LINK_MARKS
from lextally.text.tokenizer import Texts
from lextally.text.tokens import END, START
from lextally.text.vocabulary import Vocabulary

_MASKS = Vocabulary.of([*LINK_MARKS.values(), "<identifier>", "<number>"])


@dataclass(frozen=True)
class TokenReason:
    """This says why a token got its probability.

    Attributes
    ----------
    word : str
    probability : float
    known : bool
        True if the model has the word.
    ngram : int
        The length of the longest n-gram that ends with the word and that the model kept.
    sources : dict of str to float
        The share of the probability that each component gave.
    capped : bool
        True for a mark, an unknown word or a repeat that got less than the model would give it.
    """

    word: str
    probability: float
    known: bool
    ngram: int
    sources: dict[str, float]
    capped: bool = False


@dataclass(frozen=True)
class ScoredText:
    """This explains the score of one text.

    Attributes
    ----------
    text : str
    log10_probability : float
        The text is scored as one line, with its end.
    perplexity : float or None
        Stupid back-off has none.
    tokens, suggestions : list of TokenReason
        The text's tokens, and the words that would be suggested next.
    """

    text: str
    log10_probability: float
    perplexity: float | None
    tokens: list[TokenReason]
    suggestions: list[TokenReason]


@dataclass(frozen=True)
class NextWordExplanation(Result):
    """The result of `explain` has a `ScoredText` in `texts` for each text."""

    texts: list[ScoredText]


class Scores(NamedTuple):
    """Each text is scored as one line, whose end counts as a token."""

    log10_probabilities: np.ndarray
    tokens: np.ndarray

    @property
    def perplexities(self) -> np.ndarray:
        return 10 ** (-self.log10_probabilities / self.tokens)


@bare_kernel
def _mark_repeats(
    stream: np.ndarray, bounds: np.ndarray, least_share: float, keys: np.ndarray, out: np.ndarray
) -> None:
    """Mark the tokens that repeat a trigram of their line or end three like tokens, in lines with many such."""
    for line in range(len(bounds) - 1):
        start, stop, repeats = bounds[line], bounds[line + 1], 0
        slots = power_of_two(2 * (stop - start))
        for i in range(slots):
            keys[i] = 0
        for at in range(start + 1, stop):
            word, last, before = stream[at], stream[at - 1], stream[max(at - 2, start)]
            key = mix(mix(mix(np.uint64(before)) + np.uint64(last)) + np.uint64(word)) | np.uint64(1)
            slot = find_slot(keys, key, slots)
            out[at], keys[slot] = keys[slot] == key or word == last == before, key
            repeats += out[at]
        if repeats < least_share * (stop - start - 1):
            for at in range(start, stop):
                out[at] = False


def _repeats(stream: np.ndarray, start: int, least_share: float) -> np.ndarray:
    bounds, repeats = np.append(np.flatnonzero(stream == start), len(stream)), np.zeros(len(stream), bool)
    keys = np.empty(power_of_two(2 * int(np.diff(bounds).max(initial=0))), np.uint64)
    _mark_repeats(stream, bounds, least_share, keys, repeats)
    return repeats


def _caps(model: WordModel, stream: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Give the highest probability that each token may get."""
    tokens, constants = stream[positions], model.mixture.constants
    junk = np.isin(tokens, model.learned.find(_MASKS))
    if model.mixture.mixed:
        junk |= ~model.knows(tokens) | _repeats(stream, model.mixture.start, constants.repetitive_share)[positions]
    return np.where(junk, constants.new_word_rate / len(model.lexicon), np.inf)


def score(model: WordModel, texts: Texts, memory: int | str | None = None) -> Scores:
    stream = model.stream(model.tokenise(texts), least=0)
    positions, origins = predicted(stream, model.mixture.start)
    probabilities = model.bulk_scorer.probabilities(stream, positions, origins, memory)
    logs = np.log10(np.minimum(probabilities, _caps(model, stream, positions)))
    firsts = np.flatnonzero(positions == origins + 1)
    return Scores(np.add.reduceat(logs, firsts) if len(logs) else logs, np.diff(firsts, append=len(logs)))


def _reasons(
    model: WordModel, words: Sequence[str], ids: np.ndarray, positions: np.ndarray, *, suggested: bool
) -> list[TokenReason]:
    mixture, origins = model.predictor, np.zeros_like(positions)
    weighed = mixture.weigh(ids, positions, origins, cached=suggested)
    caps = np.ones(len(positions)) if suggested else _caps(model, ids, positions)
    lengths = np.count_nonzero(weighed.masses[:, 1 : 1 + mixture.words.order, HIT], axis=1)
    known = model.knows(ids[positions])
    present = {name: columns for name, columns in mixture.columns.items() if columns.start < columns.stop}
    return [
        TokenReason(
            word=words[row],
            probability=float(min(terms.sum(), caps[row])),
            known=bool(known[row]),
            ngram=int(lengths[row]) if known[row] else 0,
            sources={name: float(terms[columns].sum() / terms.sum()) for name, columns in present.items()},
            capped=bool(terms.sum() > caps[row]),
        )
        for row, terms in enumerate(mixture.terms(weighed, ids[positions]))
    ]


def _explain(model: WordModel, text: str) -> ScoredText:
    split = model.tokenise([text])
    stream, words = model.stream(split, least=0), [word for word in split.document(0) if word not in (START, END)]
    tokens = _reasons(model, [*words, END], stream, np.arange(1, len(stream)), suggested=False)
    total, suggestions = float(np.log10([token.probability for token in tokens]).sum()), []
    if typed := model.suggester.read(text + " "):
        for ranked, shown in zip(model.ranker.top(typed, SHOWN), model.suggest(text + " ", SHOWN), strict=True):
            ids = typed.then(ranked.word).ids[:-1]
            suggestions += _reasons(model, [shown.word], ids, np.array([len(ids) - 1]), suggested=True)
    return ScoredText(
        text=text,
        log10_probability=total,
        perplexity=10 ** (-total / len(tokens)) if model.has_perplexity else None,
        tokens=tokens,
        suggestions=suggestions,
    )


def explain(model: WordModel, texts: Sequence[str]) -> NextWordExplanation:
    """Score each text token by token, and say what would come next."""
    if not texts:
        raise InputError('Give a next-word model some text to explain, as in "thanks for the".')
    return NextWordExplanation([_explain(model, text) for text in texts])


@dataclass(frozen=True)
class TableScorer:
    """This makes the columns that `predict` adds to some rows."""

    model: WordModel
    columns: Sequence[str]
    memory: int | str | None = None

    def __call__(self, table: Table) -> dict[str, np.ndarray]:
        scores = score(self.model, joined_cells(table, self.columns), self.memory)
        added = {"log10_probability": scores.log10_probabilities.round(4)}
        if self.model.has_perplexity:
            added["perplexity"] = scores.perplexities.round(2)
        return added
