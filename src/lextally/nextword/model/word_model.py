"""The next-word model. It never changes: learning and forgetting give a new model that shares the trained part."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lextally.io.modelfile import SavedModel, save_model, saved_size
from lextally.nextword.data.sources import Source
from lextally.nextword.model import storage
from lextally.nextword.model.capitals import Capitals
from lextally.nextword.model.learned import Learned
from lextally.nextword.model.lexicon import Lexicon
from lextally.nextword.model.mixture import Mixture
from lextally.nextword.model.probing import BulkScorer
from lextally.nextword.model.ranking import Ranker
from lextally.nextword.model.spelling import Speller
from lextally.nextword.model.suggesting import Suggester, Suggestion
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Texts
from lextally.text.tokens import Tokens

_LEARNED_BYTES = 10**7  # Of a file, at a time.


@dataclass(frozen=True, eq=False, repr=False)
class WordModel:
    kind: ClassVar[str] = "nextword"

    lexicon: Lexicon
    mixture: Mixture
    about: dict[str, Any]
    capitals: Capitals = field(default_factory=Capitals)
    adaptation: Learned | None = None

    @cached_property
    def learned(self) -> Learned:
        return Learned.nothing(self.lexicon) if self.adaptation is None else self.adaptation

    @cached_property
    def predictor(self) -> Mixture:
        """The trained mixture with whatever has been learned since."""
        return self.learned.added_to(self.mixture)

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.learned, self.predictor, Speller(self.lexicon, self.mixture.words))

    @cached_property
    def suggester(self) -> Suggester:
        return Suggester(self.learned, self.ranker, self.capitals)

    @property
    def has_perplexity(self) -> bool:
        """The scores of stupid back-off are not probabilities."""
        return self.mixture.method != "stupid-backoff"

    @cached_property
    def bulk_scorer(self) -> BulkScorer:
        return BulkScorer(self.predictor)

    def tokenise(self, lines: Texts) -> Tokens:
        return self.lexicon.clean(self.lexicon.cut(lines))

    def stream(self, tokens: Tokens, least: int = 1) -> np.ndarray:
        """Lines as a stream of ids. Each token that the model lacks has an id of its own, past the model's.

        Were they all the unknown word, the cache would take any two for a repeat, and flatter the model.
        """
        found, size = self.learned.find(tokens.vocabulary), len(self.learned)
        lacked = np.flatnonzero(found < 0)
        found[lacked] = [size + zlib.crc32(word.encode()) % 2**30 for word in tokens.vocabulary.take(lacked).words]
        return self.lexicon.stream(tokens, found, least)

    def knows(self, ids: np.ndarray) -> np.ndarray:
        return (ids >= 0) & (ids < len(self.learned)) & (ids != self.mixture.unknown)

    def suggest(self, text: str, k: int = 3) -> list[Suggestion]:
        """The k likeliest next words or, if the text ends inside a word, its likeliest completions."""
        return self.suggester.offer(text, k)[0]

    def offer(self, text: str, k: int = 3) -> tuple[list[Suggestion], int]:
        """The suggestions, and how many characters at the end of the text each would replace."""
        return self.suggester.offer(text, k)

    def learn(self, texts: str | Iterable[str]) -> "WordModel":
        """A model that also knows these texts. This one is left as it is."""
        lines = [line for text in ([texts] if isinstance(texts, str) else texts) for line in text.split("\n")]
        return self._learn_chunks([lines])

    def learn_from(self, source: Source) -> "WordModel":
        return self._learn_chunks(source.chunks(_LEARNED_BYTES))

    def _learn_chunks(self, chunks: Iterable[Texts]) -> "WordModel":
        return replace(self, adaptation=reduce(Learned.learn, chunks, self.learned).tuned(self.mixture))

    def forget(self, word: str) -> "WordModel":
        """A model that no longer suggests this word, and has it nowhere in the text it learned."""
        tokens = self.tokenise([word if isinstance(word, str) else ""])
        if len(tokens.ids) != 1 or not tokens.vocabulary.is_word[tokens.ids[0]]:
            raise InputError(f"{word!r} is not one word to this model. Give one word to forget.")
        return replace(self, adaptation=self.learned.forget(tokens.document(0)[0]))

    def _contents(self) -> tuple[str, dict[str, Any], dict[str, np.ndarray]]:
        return self.kind, *storage.contents(storage.Parts(self.mixture, self.learned, self.capitals, self.about))

    @cached_property
    def size_bytes(self) -> int:
        return saved_size(*self._contents())

    def save(self, path: str | Path) -> None:
        save_model(path, *self._contents())

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "WordModel":
        with saved.checking():
            parts = storage.restore(saved)
        return cls(
            lexicon=parts.learned.general,
            mixture=parts.mixture,
            about=parts.about,
            capitals=parts.capitals,
            adaptation=parts.learned,
        )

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
