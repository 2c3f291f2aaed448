"""The next-word model, as all that reads or scores one sees it. `adaptable` opens files and adds learning."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lextally.io.modelfile import save_model, saved_size
from lextally.nextword.model import storage
from lextally.nextword.model.capitals import Capitals
from lextally.nextword.model.learned import Learned
from lextally.nextword.model.lexicon import Lexicon
from lextally.nextword.model.mixture import Mixture
from lextally.nextword.model.probing import BulkScorer
from lextally.nextword.model.ranking import WordRanker
from lextally.nextword.model.spelling import TypoCorrector
from lextally.nextword.model.suggesting import Suggester, Suggestion
from lextally.text.tokenizer import Texts
from lextally.text.tokens import Tokens


@dataclass(frozen=True, eq=False, repr=False)
class WordModel:
    kind: ClassVar[str] = "nextword"

    mixture: Mixture
    learned: Learned
    capitals: Capitals
    about: dict[str, Any]

    @property
    def lexicon(self) -> Lexicon:
        return self.learned.general

    @cached_property
    def predictor(self) -> Mixture:
        """This mixture gives the answers. An adapted model adds the n-grams of its learned text to it."""
        return self.mixture

    @cached_property
    def bulk_scorer(self) -> BulkScorer:
        return BulkScorer(self.predictor)

    @cached_property
    def ranker(self) -> WordRanker:
        return WordRanker(self.learned, self.predictor, TypoCorrector(self.lexicon, self.mixture))

    @cached_property
    def suggester(self) -> Suggester:
        return Suggester(self.learned, self.ranker, self.capitals)

    @property
    def has_perplexity(self) -> bool:
        """The scores of stupid back-off are not probabilities."""
        return self.mixture.method != "stupid-backoff"

    def tokenise(self, lines: Texts) -> Tokens:
        return self.lexicon.clean(self.lexicon.split(lines))

    def stream(self, tokens: Tokens, least: int = 1) -> np.ndarray:
        """Turn lines into a stream of ids. Each token that the model lacks has an id of its own, past the model's.

        Were they all the unknown word, the cache would take any two for a repeat, and flatter the model.
        """
        found, size = self.learned.find(tokens.vocabulary), len(self.learned)
        lacked = np.flatnonzero(found < 0)
        found[lacked] = [size + zlib.crc32(word.encode()) % 2**30 for word in tokens.vocabulary.take(lacked).words]
        return self.lexicon.stream(tokens, found, least)

    def knows(self, ids: np.ndarray) -> np.ndarray:
        return (ids >= 0) & (ids < len(self.learned)) & (ids != self.mixture.unknown)

    def suggest(self, text: str, k: int = 3) -> list[Suggestion]:
        """Suggest the k likeliest next words or, if the text ends inside a word, its likeliest completions."""
        return self.suggester.offer(text, k)[0]

    def offer(self, text: str, k: int = 3) -> tuple[list[Suggestion], int]:
        """Give what `suggest` does, and how many characters at the end of the text each suggestion would replace."""
        return self.suggester.offer(text, k)

    def _contents(self) -> tuple[str, dict[str, Any], dict[str, np.ndarray]]:
        return self.kind, *storage.contents(self.mixture, self.learned, self.capitals, self.about)

    @cached_property
    def size_bytes(self) -> int:
        return saved_size(*self._contents())

    def save(self, path: str | Path) -> None:
        save_model(path, *self._contents())

    def info(self) -> dict[str, Any]:
        mixture, tokenizer = self.mixture, self.lexicon.tokenizer
        return {
            "kind": self.kind,
            "method": mixture.method,
            "order": mixture.words.order,
            "rows": self.about["rows"],
            "held_out": self.about["held_out"],
            "tokens": self.about["tokens"],
            "vocabulary": len(self.learned),
            "ngrams": np.diff(mixture.words.levels).tolist(),
            "word_classes": [trie.size for trie in mixture.classes.tries],
            "cleaning": list(tokenizer.steps),
            "learned_tokens": int(np.count_nonzero(~np.isin(self.learned.stream, self.lexicon.marks[:2]))),
            "learned_words": len(self.learned.own),
            "size_bytes": self.size_bytes,
        }
