"""Training: read, count, class the words, prune to size and fit the gate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lextally.counts.corpus import Plan
from lextally.nextword.classes import WordClasses, code_counts
from lextally.nextword.clustering import END_CLASS, START_CLASS, cluster
from lextally.nextword.corpus import Census, Corpus, hold_out, make_lexicon, number_tokens, read_tokens
from lextally.nextword.gate import Gate
from lextally.nextword.lexicon import MARKS, Lexicon, make_tokenizer
from lextally.nextword.mixture import Mixture
from lextally.nextword.model import WordModel
from lextally.nextword.network import Network
from lextally.nextword.neural import check_trainable, train_network, untrained_network
from lextally.nextword.packing import COARSE, FINE, build_trie, unpack
from lextally.nextword.pruning import BYTES_PER_NODE, Pruner, threshold_for
from lextally.nextword.smoothing import METHODS
from lextally.nextword.sources import Source
from lextally.nextword.trie import MAX_ORDER, Trie
from lextally.runtime.cluster import Workers, open_workers
from lextally.runtime.errors import InputError, check_choice
from lextally.runtime.memory import check_fits, memory_budget
from lextally.runtime.notices import notice, progress
from lextally.runtime.sizes import format_size, parse_size
from lextally.runtime.threads import map_threads
from lextally.text.cleaning import Cleaning

_SMALL_CORPUS = 20_000  # Tokens. Below this there is too little to learn classes or a gate from.
_LARGE_CORPUS = 2_000_000  # Above this, n-grams of three words or more that occur once are not worth their bytes.
_MOST_TUNING = 200_000
# Each way of classing words: the number of classes, and the least count of their n-grams in a large corpus.
_CLASSINGS = ((128, (1, 1, 2, 4, 4)), (768, (1, 1, 3, 3)))
_BYTES_PER_BIGRAM = 30  # While words are classed.
_CLASS_WORTH = 0.3  # Of a class n-gram's gain, beside a word n-gram's.

_VOCABULARY_SHARE = 0.25  # Of --max-size. Rare words are dropped to keep within it,
_LEAST_COVER = 0.98  # so long as those that stay make up this much of the text.
_BYTES_PER_WORD = 9  # Besides its letters.
_OVERSIZE = 6  # Counts are pruned by a threshold to within this many times --max-size, and by their gains from there.


@dataclass(frozen=True)
class Settings:
    order: int = 5
    method: str = "mixture"
    min_count: int | str | Sequence[int] | None = None
    max_size: int | str | None = None
    quantise: bool = True
    cleaning: Cleaning | str | None = None

    def __post_init__(self) -> None:
        check_choice("order", self.order, range(1, MAX_ORDER + 1))
        object.__setattr__(self, "order", int(self.order))
        check_choice("method", self.method, METHODS)
        self.min_counts(0)
        if self.max_size is not None:
            parse_size(self.max_size)

    def min_counts(self, tokens: int) -> tuple[int, ...]:
        """One for each order. The last that is given stands for the higher orders."""
        given: Any = self.min_count
        if given is None:
            given = (1, 1, 2) if tokens > _LARGE_CORPUS else (1,)
        parts = given.replace(",", " ").split() if isinstance(given, str) else np.ravel(given).tolist()
        counts = [int(part) if str(part).isdecimal() else 0 for part in parts]
        if not counts or counts[0] < 1 or counts != sorted(counts) or counts[-1] >= 2**31:
            raise InputError(f"--min-count takes whole numbers from 1 up that never fall, such as 1,1,2, not {given}.")
        return (*counts, *counts[-1:] * MAX_ORDER)[: self.order]


def _kept_words(census: Census, least: int, max_size: int | None) -> np.ndarray:
    if max_size is not None:
        counts, kinds = np.unique(census.counts, return_inverse=True)
        costs = np.bincount(kinds, np.diff(census.words.bounds) + _BYTES_PER_WORD)[::-1].cumsum()[::-1]
        cover = np.bincount(kinds, census.counts)[::-1].cumsum()[::-1] / census.counts.sum()
        lowest = min(
            np.count_nonzero(costs > _VOCABULARY_SHARE * max_size), np.count_nonzero(cover >= _LEAST_COVER) - 1
        )
        if counts[lowest] > least:
            least = int(counts[lowest])
            notice(f"To leave room for n-grams, words that occur fewer than {least} times count as unknown.")
    kept = census.counts >= least
    if not kept[len(MARKS) :].any():
        raise InputError(f"No word occurs {least} times. Lower the first number of --min-count.")
    kept[: len(MARKS)] = True
    return kept


@dataclass
class _Trainer:
    settings: Settings
    lexicon: Lexicon
    corpus: Corpus
    about: dict[str, Any]
    workers: Workers
    budget: int

    def __post_init__(self) -> None:
        self.tokens = sum(self.corpus.sizes)
        self.min_counts = (1, *self.settings.min_counts(self.tokens)[1:])  # The lexicon has applied the first.
        self.max_size = None if self.settings.max_size is None else parse_size(self.settings.max_size)

    def model(self, words: Trie, classes: WordClasses, gate: Gate | None, network: Network | None) -> WordModel:
        start, _, unknown = self.lexicon.marks
        mixture = Mixture(self.settings.method, start, unknown, words, classes, gate, network=network)
        return WordModel(self.lexicon, mixture, self.about)

    def count(self, corpus: Corpus, plan: Plan, mapping: np.ndarray | None = None) -> tuple[Trie, list[int], Plan]:
        occurrences = corpus.occurrences if mapping is None else np.bincount(mapping, corpus.occurrences, plan.size)
        precision = COARSE if self.settings.quantise else FINE
        while True:
            trie, fell_back = build_trie(
                corpus.shards, occurrences, plan, precision, self.workers, self.budget, mapping
            )
            if (
                self.max_size is None
                or trie.entries.nbytes < _OVERSIZE * self.max_size
                or trie.levels[-1] < 10**6 + trie.size
            ):
                return trie, fell_back, plan
            plan = plan._replace(min_counts=(1, *(2 * count for count in plan.min_counts[1:])))

    def count_words(self, corpus: Corpus) -> Trie:
        start, end, _ = self.lexicon.marks
        plan = Plan(len(self.lexicon), start, end, self.min_counts, self.settings.method != "stupid-backoff")
        with progress("Counting n-grams"):
            trie, fell_back, plan = self.count(corpus, plan)
        self.min_counts = plan.min_counts
        if fell_back and corpus is self.corpus:
            notice(
                f"The corpus is too small or too repetitive to estimate discounts for order "
                f"{', '.join(map(str, fell_back))}. Using the fallback discounts 0.5, 1 and 1.5."
            )
        return trie

    def learn_classes(self, corpus: Corpus, words: Trie) -> WordClasses:
        start, end, _ = self.lexicon.marks
        if words.order < 2:
            return WordClasses.none(words.size)
        sizes = [min(size, int(size * (self.tokens / _LARGE_CORPUS) ** 0.5) + 8) for size, _ in _CLASSINGS]
        check_fits(
            _BYTES_PER_BIGRAM * int(words.levels[2]), self.budget, "Finding word classes", "use --method kneser-ney"
        )
        with progress("Finding word classes"):
            rows = cluster(unpack(words, 2)[1], corpus.occurrences, start, end, sizes)
            tries = []
            for row, size, (_, least) in zip(rows, sizes, _CLASSINGS, strict=True):
                least = least if self.tokens > _LARGE_CORPUS else (1,) * len(least)
                tries.append(self.count(corpus, Plan(size, START_CLASS, END_CLASS, least[: words.order]), row)[0])
        return WordClasses(np.array(rows, np.uint16), code_counts(corpus.occurrences), tuple(tries))

    def shrink(self, model: WordModel, spare: int = 0, classes_too: bool = True) -> Mixture:
        """Prune until the file would have `spare` bytes to go before its limit."""
        mixture = model.mixture
        if self.max_size is None or (excess := model.size_bytes + spare - self.max_size) <= 0:
            return mixture
        tries = [mixture.words, *mixture.classes.tries * classes_too]
        needed = BYTES_PER_NODE * sum(int(trie.levels[-1]) for trie in tries)
        check_fits(needed, self.budget, "Choosing the n-grams that help most", "raise --min-count")
        with progress("Pruning"):
            pruners = map_threads(lambda trie: Pruner(trie, 1 if trie is mixture.words else _CLASS_WORTH), tries)
            room = sum(pruner.size(-np.inf) for pruner in pruners) - excess
            if (short := sum(pruner.size(np.inf) for pruner in pruners) - room) > 0:
                needy = "words and the network" if mixture.network else "words"
                least = format_size(1.05 * (self.max_size + short))
                raise InputError(
                    f"--max-size {format_size(self.max_size)} is too small for the vocabulary: {len(self.lexicon):,} "
                    f"{needy} need {least}. Raise it, or drop rare words with --min-count."
                )
            threshold = threshold_for(pruners, room)
            words, *others = map_threads(lambda pruner: pruner.prune(threshold), pruners)
        return replace(
            mixture, words=words, classes=replace(mixture.classes, tries=tuple(others) or mixture.classes.tries)
        )

    def train(self, tuning: np.ndarray | None) -> WordModel:
        classes, gate, words, corpus = WordClasses.none(len(self.lexicon)), None, None, self.corpus
        neural, network = self.settings.method == "neural", None
        if self.settings.method in ("mixture", "neural") and tuning is None and self.tokens >= _SMALL_CORPUS:
            corpus, tuning = hold_out(self.corpus, self.lexicon, self.workers)
            if not len(tuning) or sum(corpus.sizes) < self.tokens / 2:  # A few lines, very long or often repeated.
                corpus, tuning = self.corpus, None
        if tuning is not None or neural:
            words = self.count_words(corpus)
            classes = self.learn_classes(corpus, words)
            if neural:
                network = untrained_network(corpus.occurrences, classes.classes[0], self.max_size)
            untuned = self.model(words, classes, None, network)
            trial = self.shrink(untuned, untuned.mixture.gate_bytes)
            del untuned, classes
            if network:
                network = train_network(network, corpus, trial.start, self.workers, self.budget)
            if tuning is not None:
                with progress("Fitting the mixture"):
                    gate = replace(trial, network=network).tune(tuning[:_MOST_TUNING])
            classes, words = trial.classes, trial.words if corpus is self.corpus else None
            if classes.tries:
                classes = replace(classes, counts=code_counts(self.corpus.occurrences))
            del trial, corpus
        # The held-out lines have done their work. The word n-grams are counted again so that no line is lost.
        final = self.shrink(
            self.model(words or self.count_words(self.corpus), classes, gate, network), classes_too=False
        )
        return WordModel(self.lexicon, final, self.about)


def train(
    source: Source,
    settings: Settings,
    *,
    tune_on: Source | None = None,
    memory: str | int | None = None,
    scheduler: Any = None,
) -> WordModel:
    """`tune_on` is text to fit the mixture's weights on, instead of held-out lines of `source`."""
    if tune_on is not None and settings.method not in ("mixture", "neural"):
        raise InputError(f"The method {settings.method} has no weights to tune. Leave out --tune-on, or --method.")
    if settings.method == "neural":
        check_trainable(settings.order)
    tokenizer, budget = make_tokenizer(settings.cleaning), memory_budget(memory)
    with open_workers(scheduler, budget) as workers:
        chunks, census = read_tokens(source, tokenizer, workers, budget)
        max_size = None if settings.max_size is None else parse_size(settings.max_size)
        lexicon = make_lexicon(census, _kept_words(census, settings.min_counts(0)[0], max_size), tokenizer)
        about = {"rows": census.lines, "tokens": int(census.counts.sum()), "text": list(source.text or [])}
        corpus, tuning = Corpus.gather(number_tokens, chunks, workers, lexicon), None
        del chunks, census
        if tune_on is not None:
            chunks, _ = read_tokens(tune_on, tokenizer, workers, budget, "text to tune on")
            tuning = np.concatenate(list(workers.map(number_tokens, chunks, lexicon)))
        return _Trainer(settings, lexicon, corpus, about, workers, budget).train(tuning)
