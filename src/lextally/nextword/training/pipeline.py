"""Training reads, holds out, counts, classes the words, prunes, fits the gate, scores, and then counts again."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lextally.counts.corpus import CountingPlan
from lextally.nextword.data.sources import Source
from lextally.nextword.evaluation.figures import commonest_words, held_out
from lextally.nextword.model.bits import COARSE, FINE
from lextally.nextword.model.capitals import Capitals
from lextally.nextword.model.classes import WordClasses, code_counts
from lextally.nextword.model.learned import Learned
from lextally.nextword.model.levels import unpack
from lextally.nextword.model.lexicon import MARKS, Lexicon, make_tokenizer
from lextally.nextword.model.mixture import METHODS, Mixture
from lextally.nextword.model.trie import MAX_ORDER, Trie
from lextally.nextword.model.word_model import WordModel
from lextally.nextword.training.clustering import END_CLASS, START_CLASS, cluster
from lextally.nextword.training.corpus import Census, ShardedCorpus, make_lexicon, number_tokens, read_tokens
from lextally.nextword.training.gating import fit_gate, gate_bytes
from lextally.nextword.training.holdout import CorpusSplit, has_few_documents, hold_out, thin
from lextally.nextword.training.neural import check_trainable, train_network, untrained_network
from lextally.nextword.training.packing import build_trie
from lextally.nextword.training.pruning import BYTES_PER_NODE, Pruner, threshold_for
from lextally.nextword.training.truecasing import learn_capitals
from lextally.runtime.cluster import Workers, open_workers
from lextally.runtime.errors import InputError, check_choice, option
from lextally.runtime.memory import check_fits, memory_budget
from lextally.runtime.notices import notice, progress
from lextally.runtime.results import to_plain
from lextally.runtime.sizes import format_size, parse_size
from lextally.runtime.threads import map_threads
from lextally.text.cleaning import Cleaning

_SMALL_CORPUS = 5000  # Fewer tokens are too few to learn classes or a gate from.
# Those take about 30 KB, so in a file under this size they need this many tokens to earn their room.
_SMALL_FILE, _SMALL_FILE_CORPUS = 200_000, 20_000
_LARGE_CORPUS = 2_000_000  # Above this, n-grams of three words or more that occur once are not worth their bytes.
_MOST_TUNING = 200_000
# A plain method is scored by a model of this share of the corpus, or of this many tokens, which is quick to count.
_SCORED_SHARE, _LEAST_SCORED = 0.2, 1_000_000
# Each clustering has a number of classes, and least counts for their n-grams in a large corpus.
_CLUSTERINGS = ((128, (1, 1, 2, 4, 4)), (768, (1, 1, 3, 3)))
_BYTES_PER_BIGRAM = 30  # Each bigram takes this much memory while words are classed.
_CLASS_WORTH = 0.3  # In pruning, a class n-gram's gain counts this much beside a word n-gram's.

_VOCABULARY_SHARE = 0.25  # Rare words are dropped to keep the vocabulary within this share of max_size,
_LEAST_COVER = 0.98  # so long as those that stay make up this much of the text.
_BYTES_PER_WORD = 9  # A word takes this many bytes besides its letters.
_SIZE_PER_CAPITAL = 800  # One exception to the usual capitals is kept for this many bytes of max_size.
_SCORE_BYTES = 450  # This is left for the held-out score, which is known only after the classes are pruned.
_OVERSIZE = 6  # Counts are pruned by a threshold to within this many times max_size, and by their gains from there.


@dataclass(frozen=True)
class NextWordSettings:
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
        if self.min_count is not None and len(self._given_counts()) > self.order:
            raise InputError(
                f"{option('min_count')} has more numbers than {option('order', self.order)} has orders. "
                f"Give at most {self.order}."
            )
        if self.max_size is not None:
            parse_size(self.max_size)

    @property
    def mixed(self) -> bool:
        return self.method in ("mixture", "neural")

    def _given_counts(self) -> list[int]:
        given = self.min_count
        parts = given.replace(",", " ").split() if isinstance(given, str) else np.ravel(np.array(given)).tolist()
        counts = [int(part) if str(part).isdecimal() else 0 for part in parts]
        if not counts or counts[0] < 1 or counts != sorted(counts) or counts[-1] >= 2**31:
            raise InputError(
                f"{option('min_count')} takes whole numbers from 1 up that never fall, such as 1,1,2, not {given}."
            )
        return counts

    def min_counts(self, tokens: int) -> tuple[int, ...]:
        """Give the least count for each order. The last that was asked for also holds for the higher orders."""
        default = [1, 1, 2] if tokens > _LARGE_CORPUS else [1]
        counts = default if self.min_count is None else self._given_counts()
        return tuple(counts[min(level, len(counts) - 1)] for level in range(self.order))

    def to_meta(self) -> dict[str, Any]:
        """Give the settings to store. The model's tokeniser stands for `cleaning`."""
        return {field.name: to_plain(getattr(self, field.name)) for field in fields(self) if field.name != "cleaning"}


def _kept_words(census: Census, least: int, max_size: int | None) -> np.ndarray:
    """Mark the words that occur at least `least` times, or as often as the size of the file demands."""
    if max_size is not None:
        counts, kinds = np.unique(census.counts, return_inverse=True)
        # The words that reach each count take these bytes, and make up this share of the text.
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
        raise InputError(f"No word occurs {least} times. Lower the first number of {option('min_count')}.")
    kept[: len(MARKS)] = True
    return kept


@dataclass
class _Trainer:
    settings: NextWordSettings
    lexicon: Lexicon
    corpus: ShardedCorpus
    capitals: Capitals
    about: dict[str, Any]
    workers: Workers
    budget: int
    max_size: int | None

    def __post_init__(self) -> None:
        self.tokens = sum(self.corpus.sizes)
        self.min_counts = (1, *self.settings.min_counts(self.tokens)[1:])  # The lexicon has applied the first.

    def model(self, mixture: Mixture) -> WordModel:
        return WordModel(mixture, Learned.nothing(self.lexicon), self.capitals, self.about)

    def count(
        self, corpus: ShardedCorpus, plan: CountingPlan, mapping: np.ndarray | None = None
    ) -> tuple[Trie, list[int], CountingPlan]:
        occurrences = corpus.occurrences if mapping is None else np.bincount(mapping, corpus.occurrences, plan.size)
        precision = COARSE if self.settings.quantise else FINE
        most_bytes = np.inf if self.max_size is None else _OVERSIZE * self.max_size
        while True:
            trie, fell_back = build_trie(
                corpus.shards, occurrences, plan, precision, self.workers, self.budget, mapping
            )
            if trie.entries.nbytes < most_bytes or trie.levels[-1] < 10**6 + trie.size:
                return trie, fell_back, plan
            plan = plan._replace(min_counts=(1, *(2 * count for count in plan.min_counts[1:])))

    def ngrams_alone(self, corpus: ShardedCorpus) -> Mixture:
        start, end, unknown = self.lexicon.marks
        kneser_ney = self.settings.method != "stupid-backoff"
        plan = CountingPlan(len(self.lexicon), start, end, self.min_counts, kneser_ney)
        with progress("Counting n-grams"):
            trie, fell_back, plan = self.count(corpus, plan)
        self.min_counts = plan.min_counts  # If they had to rise, the next count starts from there.
        if fell_back and corpus is self.corpus:
            notice(
                f"The corpus is too small or too repetitive to estimate discounts for order "
                f"{', '.join(map(str, fell_back))}. Using the fallback discounts 0.5, 1 and 1.5."
            )
        return Mixture(self.settings.method, start, unknown, words=trie, classes=WordClasses.none(trie.size))

    def learn_classes(self, corpus: ShardedCorpus, words: Trie) -> WordClasses:
        start, end, _ = self.lexicon.marks
        if words.order < 2:
            return WordClasses.none(words.size)
        sizes = [min(size, int(size * (self.tokens / _LARGE_CORPUS) ** 0.5) + 8) for size, _ in _CLUSTERINGS]
        needed = _BYTES_PER_BIGRAM * int(words.levels[2])
        check_fits(needed, self.budget, "Finding word classes", f"use {option('method', 'kneser-ney')}")
        with progress("Finding word classes"):
            rows = cluster(unpack(words, 2)[1], corpus.occurrences, start, end, sizes)
            tries = []
            for row, size, (_, least) in zip(rows, sizes, _CLUSTERINGS, strict=True):
                least = least if self.tokens > _LARGE_CORPUS else (1,) * len(least)
                plan = CountingPlan(size, START_CLASS, END_CLASS, least[: words.order])
                tries.append(self.count(corpus, plan, row)[0])
        return WordClasses(np.array(rows, np.uint16), code_counts(corpus.occurrences), tuple(tries))

    def shrink(self, mixture: Mixture, *, spare: int = 0, classes_too: bool = False) -> Mixture:
        """Prune until the file would have `spare` bytes to go before its limit."""
        if self.max_size is None or (excess := self.model(mixture).size_bytes + spare - self.max_size) <= 0:
            return mixture
        tries = [mixture.words, *mixture.classes.tries] if classes_too else [mixture.words]
        needed = BYTES_PER_NODE * sum(int(trie.levels[-1]) for trie in tries)
        check_fits(needed, self.budget, "Choosing the n-grams that help most", f"raise {option('min_count')}")
        with progress("Pruning"):
            pruners = map_threads(lambda trie: Pruner(trie, 1 if trie is mixture.words else _CLASS_WORTH), tries)
            room = sum(pruner.size(-np.inf) for pruner in pruners) - excess
            if (short := sum(pruner.size(np.inf) for pruner in pruners) - room) > 0:
                needy = "words and the network" if mixture.network else "words"
                least = format_size(1.05 * (self.max_size + short))
                raise InputError(
                    f"{option('max_size', format_size(self.max_size))} is too small for the vocabulary: "
                    f"{len(self.lexicon):,} {needy} need {least}. "
                    f"Raise it, or drop rare words with {option('min_count')}."
                )
            threshold = threshold_for(pruners, room)
            words, *others = map_threads(lambda pruner: pruner.prune(threshold), pruners)
        classes = replace(mixture.classes, tries=tuple(others)) if classes_too else mixture.classes
        return replace(mixture, words=words, classes=classes)

    def fit_mixture(self, corpus: ShardedCorpus, tuning: np.ndarray) -> Mixture:
        """Fit word n-grams, classes, the network if it is wanted, and a gate if there is text to fit it on."""
        mixture = self.ngrams_alone(corpus)
        mixture = replace(mixture, classes=self.learn_classes(corpus, mixture.words))
        if self.settings.method == "neural":
            untrained = untrained_network(self.corpus.occurrences, mixture.classes.classes[0], self.max_size)
            mixture = replace(mixture, network=untrained)
        mixture = self.shrink(mixture, spare=gate_bytes(mixture) + _SCORE_BYTES, classes_too=True)
        if mixture.network:
            network = train_network(mixture.network, corpus, mixture.start, self.workers, self.budget)
            mixture = replace(mixture, network=network)
        if len(tuning):
            with progress("Fitting the mixture"):
                mixture = replace(mixture, gate=fit_gate(mixture, tuning[:_MOST_TUNING]))
        return mixture

    def score(self, trial: Mixture, split: CorpusSplit, share: float) -> None:
        method = "held-out lines" if share >= 1 else f"held-out lines, by a model of {share:.0%} of the others"
        with progress("Scoring"):
            self.about["held_out"] = held_out(self.model(trial), split.test, split.rest.occurrences, method)
        if not self.about["held_out"]:
            return
        if split.templated:
            notice("Many lines are variations of a few templates. The score is for new lines from those templates.")
        elif has_few_documents(self.corpus, self.lexicon, self.workers):
            notice(
                "Neighbouring lines are alike, as in a few documents. The score is for more lines from those, and may "
                "be several points lower on others. To know, evaluate the model on another document."
            )

    def train(self, tune_on: np.ndarray | None) -> WordModel:
        """A trial model is fitted and scored without some lines. Its words are then counted again, on every line."""
        share = 1.0 if self.settings.mixed else max(_SCORED_SHARE, _LEAST_SCORED / self.tokens)
        least = _SMALL_FILE_CORPUS if self.max_size is not None and self.max_size < _SMALL_FILE else _SMALL_CORPUS
        wants_tuning = self.settings.mixed and tune_on is None and self.tokens >= least
        with progress("Holding out lines"):
            scored = thin(self.corpus, self.lexicon, self.workers, share)
            split = hold_out(scored, self.lexicon, self.workers, tuning=wants_tuning)
        tuning = split.tuning if tune_on is None else tune_on
        if len(tuning) or self.settings.method == "neural":
            trial = self.fit_mixture(split.rest, tuning)
        else:
            trial = self.shrink(self.ngrams_alone(split.rest))
        self.about["commonest"] = commonest_words(self.lexicon, self.corpus.occurrences).tolist()
        self.score(trial, split, share)
        classes, gate, network = trial.classes, trial.gate, trial.network
        del trial, split, scored  # Their memory is needed for counting.
        if classes.tries:
            classes = replace(classes, counts=code_counts(self.corpus.occurrences))
        final = replace(self.ngrams_alone(self.corpus), classes=classes, gate=gate, network=network)
        return self.model(self.shrink(final))


def train(
    source: Source,
    settings: NextWordSettings,
    *,
    tune_on: Source | None = None,
    memory: str | int | None = None,
    scheduler: Any = None,
) -> WordModel:
    """Train a model. The gate is fitted on `tune_on` if that is given, and otherwise on held-out lines."""
    if tune_on is not None and not settings.mixed:
        raise InputError(
            f"The method {settings.method} has no weights to tune. "
            f"Leave out {option('tune_on')}, or {option('method')}."
        )
    if settings.method == "neural":
        check_trainable(settings.order)
    tokenizer, budget = make_tokenizer(settings.cleaning), memory_budget(memory)
    with open_workers(scheduler, budget) as workers:
        chunks, census = read_tokens(source, tokenizer, workers, budget)
        max_size = None if settings.max_size is None else parse_size(settings.max_size)
        lexicon = make_lexicon(census, _kept_words(census, settings.min_counts(0)[0], max_size), tokenizer)
        corpus = ShardedCorpus.gather(number_tokens, [tokens for tokens, _ in chunks], workers, lexicon)
        room = None if max_size is None else max_size // _SIZE_PER_CAPITAL
        capitals = learn_capitals(chunks, corpus.sizes, census, lexicon, workers, room)
        about = {
            "rows": census.lines,
            "tokens": int(census.counts.sum()),
            "text": list(source.text or []),
            "settings": settings.to_meta(),
            "held_out": None,
            "codes_masked": "identifiers" in tokenizer.steps,
        }
        del chunks, census
        tuning = None
        if tune_on is not None:
            chunks, _ = read_tokens(tune_on, tokenizer, workers, budget, "text to tune on")
            tuning = np.concatenate(list(workers.map(number_tokens, [tokens for tokens, _ in chunks], lexicon)))
        return _Trainer(settings, lexicon, corpus, capitals, about, workers, budget, max_size).train(tuning)
