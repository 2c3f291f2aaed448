"""Adapt a model to one writer or one domain: add text to what it has learned, count that text, or forget a word."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

import numpy as np

from lextally.counts.corpus import CountingPlan
from lextally.nextword.data.codes import NO_SIGHTINGS, CodedText, common_codes, merge_sightings
from lextally.nextword.model.capitals import cased_stream
from lextally.nextword.model.learned import MAX_TOKENS, Learned
from lextally.nextword.model.lexicon import Lexicon, fold
from lextally.nextword.model.mixture import Mixture, Personal
from lextally.nextword.model.word_model import WordModel
from lextally.nextword.training.corpus import Census, make_lexicon, masked_census, merge_censuses, take_census
from lextally.nextword.training.gating import fit_gate
from lextally.nextword.training.packing import build_trie
from lextally.runtime.cluster import LocalWorkers
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Texts
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

_LEAST_TUNING = 5000  # A gate is fitted once this many tokens are learned. It is fitted on the last tenth of them,
_MOST_HELD = 20_000  # or on about this many if that is fewer.
_BUDGET = 10**10  # Counting needs no real budget, because MAX_TOKENS bounds its memory.


def learn(model: WordModel, chunks: Iterable[Texts]) -> Learned:
    """Add lines to what a model has learned, and fit its gate again if that text has grown by half since."""
    learned = reduce(_add_lines, chunks, model.learned)
    stream, size = learned.stream, len(learned.stream)
    if size < max(_LEAST_TUNING, 1.5 * learned.tuned_at) or model.mixture.method == "stupid-backoff":
        return learned
    first_held = np.flatnonzero(stream[: size - min(size // 10, _MOST_HELD)] == model.mixture.start)[-1]
    if first_held < size // 2:
        return learned
    trial = with_learned(model.mixture, replace(learned, stream=stream[:first_held], gate=None))
    return replace(learned, gate=fit_gate(trial, stream[first_held : first_held + 2 * _MOST_HELD]), tuned_at=size)


def with_learned(mixture: Mixture, learned: Learned) -> Mixture:
    """Count the n-grams of the learned text, and add them to the mixture as its personal trie."""
    (start, end, _), constants = learned.general.marks, mixture.constants
    plan = CountingPlan(learned.size, start, end, min_counts=(1,) * len(constants.learned_backoffs))
    counts = np.bincount(learned.stream, minlength=learned.size)
    trie, _ = build_trie([learned.stream], counts, plan, constants.learned_precision, LocalWorkers(_BUDGET), _BUDGET)
    return replace(mixture, personal=Personal(trie, learned.gate))


def forget(learned: Learned, word: str) -> Learned:
    """Erase a word from the learned text. A word from the training corpus stays in the model, so it is blocked."""
    gone, general = int(learned.find(Vocabulary.of([word]))[0]), learned.general
    stream, cases = learned.stream.copy(), learned.cases.copy()
    stream[learned.stream == gone], cases[learned.stream == gone] = general.marks[2], 0
    learned = replace(learned, stream=stream, cases=cases, sightings=NO_SIGHTINGS)
    if 0 <= gone < general.size:
        return replace(learned, forgotten=learned.forgotten | {word})
    kept = np.flatnonzero(np.arange(general.size, learned.size) != gone)
    return _with_own(learned, Lexicon(general.tokenizer, learned.own.spellings.take(kept)))


def _add_lines(learned: Learned, lines: Texts) -> Learned:
    """A code is learned once enough lines have had it, or if it is a word that the model knows."""
    tokenizer = learned.general.tokenizer
    if "identifiers" not in tokenizer.steps:
        return _add_tokens(learned, *take_census(lines, tokenizer))
    text = CodedText.of(lines, tokenizer)
    sightings = merge_sightings([learned.sightings, text.sightings()])
    known = learned.find(fold(Vocabulary.of(text.codes), tokenizer)) >= 0
    tokens, census = masked_census(text, tokenizer, common_codes(sightings), known)
    return _add_tokens(replace(learned, sightings=sightings), tokens, census)


def _add_tokens(learned: Learned, tokens: Tokens, census: Census) -> Learned:
    if len(learned.stream) + len(tokens.ids) > MAX_TOKENS:
        raise InputError(f"A model can learn up to {MAX_TOKENS:,} tokens. For more, train a new one on all the text.")
    general, own, ones = learned.general, learned.own, np.ones(len(learned.own))
    merged = merge_censuses([Census(own.vocabulary, counts=ones, spellings=own.spellings, votes=ones, lines=0), census])
    new = (general.vocabulary.find(merged.words) < 0) & (merged.counts > 0)
    learned = _with_own(learned, make_lexicon(merged, new, general.tokenizer))
    stream, cases = cased_stream(tokens, census.spellings, learned.find(tokens.vocabulary), general)
    return replace(
        learned,
        stream=np.concatenate([learned.stream, stream]),
        cases=np.concatenate([learned.cases, cases]),
        forgotten=learned.forgotten - set(tokens.vocabulary.words),  # Writing a word again brings it back.
    )


def _with_own(learned: Learned, own: Lexicon) -> Learned:
    """Replace the writer's own words, and renumber them in the learned text."""
    first = learned.general.size
    moved = first + own.vocabulary.find(learned.own.vocabulary)
    stream, is_own = learned.stream.copy(), learned.stream >= first
    stream[is_own] = moved[stream[is_own] - first]
    return replace(learned, own=own, stream=stream)
