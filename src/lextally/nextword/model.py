"""The next-word model. It never changes: learning and forgetting give a new model that shares the trained part."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lextally.io.modelfile import SavedModel, save_model, saved_size
from lextally.nextword import storage
from lextally.nextword.learned import Learned
from lextally.nextword.lexicon import UNKNOWN, Lexicon, cleaner, cutter, word_at
from lextally.nextword.mixture import Mixture
from lextally.nextword.prefixes import Range, one_typo_from, starting_with
from lextally.nextword.search import Candidate, top_words
from lextally.nextword.sources import Source
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

TAIL = 1000  # Characters of the text that `suggest` reads.

# It is put after the text. If it joins the last token, that token is unfinished. It makes no hashtag of a lone #.
_CURSOR = "0"
_SHORTEST_TYPO = 3
_LEARNED_BYTES = 10**7  # Of a file, at a time.


@dataclass(frozen=True, slots=True)
class Suggestion:
    word: str
    probability: float


class Typed(NamedTuple):
    """A text as the model reads it."""

    ids: np.ndarray  # The stream so far, then one place for the word to come.
    prefix: str  # What has been typed of that word.
    strangers: list[str]  # The text's tokens that the model lacks. Their ids follow the model's own.


def _as_written(word: str, written: str) -> str:
    """A completion keeps the capitals that were typed."""
    if written.isupper() and sum(map(str.isupper, written)) > 1:  # One capital, as in "I'", only starts a word.
        return word.upper()
    return word[0].title() + word[1:] if written[:1].isupper() and word.islower() else word


def _clean_all_but_last(tokens: Tokens, clean: Tokenizer) -> Tokens:
    """The last token holds the cursor. It only keeps a place, so any word will do for it."""
    before = len(tokens.ids) - 1
    tokens = clean.clean_words(Tokens(tokens.ids[:before], np.minimum(tokens.offsets, before), tokens.vocabulary))
    words = Vocabulary.of([*tokens.vocabulary.words, UNKNOWN])
    offsets = np.append(tokens.offsets[:-1], len(tokens.ids) + 1)
    return Tokens(np.append(tokens.ids, np.int32(len(words) - 1)), offsets, words)


@dataclass(frozen=True, eq=False, repr=False)
class WordModel:
    kind: ClassVar[str] = "nextword"

    lexicon: Lexicon
    mixture: Mixture
    about: dict[str, Any]
    adaptation: Learned | None = None

    @cached_property
    def learned(self) -> Learned:
        return Learned.nothing(self.lexicon) if self.adaptation is None else self.adaptation

    @cached_property
    def predictor(self) -> Mixture:
        """The trained mixture with whatever has been learned since."""
        return self.learned.added_to(self.mixture)

    @cached_property
    def _steps(self) -> tuple[Tokenizer, Tokenizer | None]:
        return cutter(self.lexicon.tokenizer), cleaner(self.lexicon.tokenizer)

    def tokenise(self, lines: Any) -> Tokens:
        cut, clean = self._steps
        return clean.clean_words(cut(lines)) if clean else cut(lines)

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

    def read(self, text: str) -> Typed | None:
        """None if the text ends inside a link."""
        if not isinstance(text, str):
            raise InputError(f"Expected the text typed so far, as one string, not {type(text).__name__}.")
        cut, clean = self._steps
        tokens = cut((text[-TAIL:] + _CURSOR).split("\n"))
        last = word_at(tokens.vocabulary, tokens.ids[-1]) if len(tokens.ids) else ""
        if not last.endswith(_CURSOR):
            return None
        if clean:
            tokens = _clean_all_but_last(tokens, clean)
        found = self.learned.find(tokens.vocabulary)
        lacked = (found < 0).nonzero()[0].tolist()
        for number, word in enumerate(lacked, len(self.learned.allowed)):
            found[word] = number
        strangers = [word_at(tokens.vocabulary, word) for word in lacked]
        return Typed(self.lexicon.stream(tokens, found)[:-1], last[:-1], strangers)

    def suggest(self, text: str, k: int = 3) -> list[Suggestion]:
        """The k likeliest next words or, if the text ends inside a word, its likeliest completions."""
        return self.offer(text, k)[0]

    def offer(self, text: str, k: int = 3) -> tuple[list[Suggestion], int]:
        """The suggestions, and how many characters at the end of the text each would replace."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k is the number of suggestions, at least 1, not {k!r}.")
        if (typed := self.read(text)) is None:
            return [], 0
        length = self._written_length(text, typed.prefix)
        written = text[-length:] if length and "case" in self.lexicon.tokenizer.steps else ""
        found = ((self.spelling(word, typed, text), chance) for word, chance in self.top(typed, k))
        return [Suggestion(_as_written(word, written) if written else word, chance) for word, chance in found], length

    def _written_length(self, text: str, prefix: str) -> int:
        """Normalising may have changed it: an accent can be typed as a character of its own."""
        if not text[len(text) - len(prefix) :].lower().endswith(prefix):
            for length in range(1, min(len(text), 3 * len(prefix)) + 1):
                if self._steps[0]([text[-length:] + _CURSOR]).document(0) == [prefix + _CURSOR]:
                    return length
        return len(prefix)

    def top(self, typed: Typed, k: int) -> list[Candidate]:
        """`suggest`, as ids."""
        distribution, allowed = self.predictor.distribution(typed.ids), self.learned.allowed
        ranges = self._ranges(starting_with, typed.prefix) if typed.prefix else [(0, len(allowed))]
        for number, word in enumerate(typed.strangers, len(allowed)):
            if word.startswith(typed.prefix) and word[0].isalnum() and not self.lexicon.blocks(word):
                ranges.append((number, number + 1))
        best = top_words(distribution, allowed, ranges, k)
        if not best and len(typed.prefix) >= _SHORTEST_TYPO:
            best = top_words(distribution, allowed, self._ranges(one_typo_from, typed.prefix), k)
        return best

    def _ranges(self, match: Callable[[Vocabulary, str], list[Range]], prefix: str) -> list[Range]:
        ranges, own = match(self.lexicon.vocabulary, prefix), self.learned.own.vocabulary
        if len(own):
            ranges += [(len(self.lexicon) + low, len(self.lexicon) + high) for low, high in match(own, prefix)]
        return ranges

    def spelling(self, word: int, typed: Typed | None = None, text: str = "") -> str:
        if word < len(self.lexicon):
            return word_at(self.lexicon.spellings, word)
        if typed is None or word < len(self.learned):
            return word_at(self.learned.own.spellings, word - len(self.lexicon))
        stranger = typed.strangers[word - len(self.learned)]  # It is spelt as it was last typed.
        written = self._steps[0].without("case")([text[-TAIL:] + _CURSOR]).vocabulary.words
        return next((spelt for spelt in reversed(written) if spelt.lower() == stranger), stranger)

    def learn(self, texts: str | Iterable[str]) -> "WordModel":
        """A model that also knows these texts. This one is left as it is."""
        lines = [line for text in ([texts] if isinstance(texts, str) else texts) for line in text.split("\n")]
        return self._learn_chunks([lines])

    def learn_from(self, source: Source) -> "WordModel":
        return self._learn_chunks(source.chunks(_LEARNED_BYTES))

    def _learn_chunks(self, chunks: Iterable[Any]) -> "WordModel":
        return replace(self, adaptation=reduce(Learned.learn, chunks, self.learned).tuned(self.mixture))

    def forget(self, word: str) -> "WordModel":
        """A model that no longer suggests this word, and has it nowhere in the text it learned."""
        tokens = self.tokenise([word if isinstance(word, str) else ""])
        if len(tokens.ids) != 1 or not tokens.vocabulary.is_word[tokens.ids[0]]:
            raise InputError(f"{word!r} is not one word to this model. Give one word to forget.")
        return replace(self, adaptation=self.learned.forget(tokens.document(0)[0]))

    def _contents(self) -> tuple[str, dict[str, Any], dict[str, np.ndarray]]:
        return self.kind, *storage.contents(self.mixture, self.learned, self.about)

    @cached_property
    def size_bytes(self) -> int:
        return saved_size(*self._contents())

    def save(self, path: str | Path) -> None:
        save_model(path, *self._contents())

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "WordModel":
        with saved.checking():
            mixture, learned, about = storage.restore(saved)
        return cls(learned.general, mixture, about, learned)

    def info(self) -> dict[str, Any]:
        mixture, tokenizer = self.mixture, self.lexicon.tokenizer
        return {
            "kind": self.kind,
            "method": mixture.method,
            "order": mixture.words.order,
            "rows": self.about["rows"],
            "tokens": self.about["tokens"],
            "vocabulary": len(self.learned),
            "ngrams": np.diff(mixture.words.levels).tolist(),
            "word_classes": [trie.size for trie in mixture.classes.tries],
            "cleaning": list(tokenizer.steps),
            "learned_tokens": int(np.count_nonzero(~np.isin(self.learned.stream, self.lexicon.marks[:2]))),
            "learned_words": len(self.learned.own),
            "size_bytes": self.size_bytes,
        }
