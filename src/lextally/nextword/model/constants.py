"""The numbers that shape a model's answers without being fitted. Its file stores them, so no upgrade changes those."""

from typing import Any, NamedTuple

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.nextword.model.bits import FINE

LONGEST_WINDOW = 256  # The search's table of recent words and the network's recursion have room for this many tokens.


class NextWordConstants(NamedTuple):
    """The defaults are what a file without constants was made with, so they must stay. Training may pass others."""

    # Each component has this share of the mixture before the gate moves it.
    ngrams_share: float = 0.55
    classes_share: float = 0.35
    network_share: float = 1.5
    cache_share: float = 0.1
    learned_share: float = 0.7

    stupid_backoff: float = 0.4  # Stupid back-off multiplies a score by this for each word of context that it drops.
    network_window: int = 96  # The network reads at most this many tokens, and at least half as many if there are.
    cache_window: int = 200  # The cache holds this many tokens.
    cache_decay: tuple[float, float] = (30.0, 0.7)  # Given (a, b), a token d places back weighs (1 + d / a) ** -b.
    cache_backoffs: tuple[float, ...] = (20.0, 4.0, 2.0)  # Each list of the cache has this back-off mass.
    # Each order of the learned n-grams gets this much more back-off mass, so that a few words do not outweigh a corpus.
    learned_backoffs: tuple[float, ...] = (5000.0, 4.0, 1.0, 1.0)
    learned_precision: int = 4  # The counts of learned n-grams keep this many bits.

    characters_read: int = 1000  # A suggestion depends on this much of the end of the text.
    shortest_typo: int = 3  # A shorter prefix is taken to be typed rightly.
    typo_weights: tuple[float, ...] = (1.0, 0.01, 0.0005)  # These weigh no typo, a likely typo and an unlikely one.
    least_typo_share: float = 0.01  # A word that needs a typo must score this share of the best that needs none.
    least_compound: float = 0.5  # A hyphen and the part after it are offered from this probability on.
    least_hyphen_share: float = 0.1  # A compound is tried only where a hyphen is this share of a word's bigrams.
    least_phrase: float = 0.25  # A whole phrase is offered from this probability on.
    longest_phrase: int = 5  # At most this many words, or parts of a compound, follow the first.

    shortest_misspelling: int = 5  # Most shorter words are one typo from another word.
    rare_share: float = 3e-5  # Only a word with less than this share of the counts,
    rare_count: int = 5  # or with at most this count, may be a misspelling.
    usual_typo: float = 0.2  # A hard word is misspelt this often in a usual way, such as with a wrong vowel.
    other_typo: float = 0.01  # It is misspelt this often in any other way,
    long_word_typo: float = 0.05  # or this often if it is long, since few long words are one typo from another.
    long_word: int = 8  # A word is long from this many letters on.

    new_word_rate: float = 0.1  # In scoring, junk gets at most this probability over the size of the vocabulary.
    repetitive_share: float = 0.25  # Repeats are junk once they are this share of a line. Prose has some too.

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "NextWordConstants":
        stored: dict[str, Any] = dict(saved.meta.get("constants", {}))
        stored |= {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
        constants = cls(**stored)
        for name, value, default in zip(cls._fields, map(np.array, constants), map(np.array, cls()), strict=True):
            alike = value.shape == default.shape and value.dtype == default.dtype
            saved.require(alike and np.all((value > 0) & (value < 1e6)), f"its constant {name}")
        windows_fit = constants.cache_window <= LONGEST_WINDOW and 2 <= constants.network_window <= LONGEST_WINDOW
        saved.require(windows_fit and constants.learned_precision <= FINE, "its constants")
        return constants
