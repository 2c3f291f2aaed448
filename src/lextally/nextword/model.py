"""The next-word model. It never changes: learning and forgetting give a new model that shares the trained part."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lextally.io.modelfile import SavedModel, save_model, saved_size
from lextally.nextword import storage
from lextally.nextword.learned import Learned
from lextally.nextword.lexicon import Lexicon, Range, cleaner, cutter, one_typo_from, starting_with
from lextally.nextword.mixture import Mixture
from lextally.nextword.search import top_words
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

TAIL = 2000  # Characters of the text that `suggest` reads.

# It is put after the text. If it joins the last token, that token is unfinished. It makes no hashtag of a lone #.
_CURSOR = "0"
_SHORTEST_TYPO = 3


@dataclass(frozen=True, slots=True)
class Suggestion:
    word: str
    probability: float


class Typed(NamedTuple):
    """A text as the model reads it."""

    ids: np.ndarray  # The stream so far, then one place for the word to come.
    prefix: str  # What has been typed of that word.
    strangers: list[str]  # The text's tokens that the model lacks. Their ids follow the model's own.


@dataclass(frozen=True, eq=False)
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

    def stream(self, tokens: Tokens) -> np.ndarray:
        """Lines as a stream of ids, in which words that the model lacks are the unknown word."""
        found = self.learned.find(tokens.vocabulary)
        return self.lexicon.stream(tokens, np.where(found < 0, np.int32(self.mixture.unknown), found))

    def read(self, text: str) -> Typed | None:
        """None if the text ends inside a link."""
        if not isinstance(text, str):
            raise InputError(f"Expected the text typed so far, as one string, not {type(text).__name__}.")
        cut, clean = self._steps
        lines = (text[-TAIL:] + _CURSOR).split("\n")
        tokens = cut(lines)
        last = tokens.vocabulary.words[tokens.ids[-1]] if len(tokens.ids) else ""
        if not last.endswith(_CURSOR):
            return None
        if clean:  # Cleaning leaves the unfinished word alone, and an empty word keeps its place.
            tokens = clean.clean_words(
                replace(tokens, ids=tokens.ids[:-1], offsets=np.minimum(tokens.offsets, len(tokens.ids) - 1))
            )
            offsets = tokens.offsets + (np.arange(len(tokens) + 1) == len(tokens))
            words = Vocabulary.of([*tokens.vocabulary.words, last := last])
            tokens = Tokens(np.append(tokens.ids, np.int32(len(words) - 1)), offsets, words)
        found, strangers = self.learned.find(tokens.vocabulary), []
        for word, number in enumerate(found.tolist()):
            if number < 0:
                found[word] = len(self.learned) + len(strangers)
                strangers.append(tokens.vocabulary.words[word])
        return Typed(self.lexicon.stream(tokens, found)[:-1], last[:-1], strangers)

    def suggest(self, text: str, k: int = 3) -> list[Suggestion]:
        """The k likeliest next words or, if the text ends inside a word, its likeliest completions."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k is the number of suggestions, at least 1, not {k!r}.")
        if (typed := self.read(text)) is None:
            return []
        capital = typed.prefix and text[-len(typed.prefix) :][0].isupper()
        suggestions = []
        for word, probability in self.top(typed, k):
            spelt = self.spelling(word, typed, text)
            suggestions.append(
                Suggestion(spelt[0].title() + spelt[1:] if capital and spelt.islower() else spelt, probability)
            )
        return suggestions

    def unfinished(self, text: str) -> int:
        """How many characters at the end of the text a suggestion replaces."""
        prefix = typed.prefix if (typed := self.read(text)) else ""
        # Normalising may have changed the length: an accent can be typed as a character of its own.
        lengths = (
            n
            for n in range(1, 3 * len(prefix) + 1)
            if self._steps[0]([text[-n:] + _CURSOR]).document(0) == [prefix + _CURSOR]
        )
        return next(lengths, len(prefix))

    def top(self, typed: Typed, k: int) -> list[tuple[int, float]]:
        """`suggest`, as ids."""
        parts, allowed = self.predictor.parts(typed.ids), self.learned.allowed
        ranges = self._completions(typed.prefix) if typed.prefix else [(0, len(allowed))]
        for number, word in enumerate(typed.strangers, len(allowed)):
            if word.startswith(typed.prefix) and word[0].isalnum() and word.lower() not in self.lexicon.blocked:
                ranges.append((number, number + 1))
        best = top_words(parts, allowed, ranges, k)
        if not best and len(typed.prefix) >= _SHORTEST_TYPO:
            best = top_words(parts, allowed, self._corrections(typed.prefix), k)
        return best

    @cached_property
    def _word_lists(self) -> list[tuple[list[str], int]]:
        """The alphabetical lists of words, and the first id of each."""
        lists = [(self.lexicon.vocabulary.words, 0), (self.learned.own.vocabulary.words, len(self.lexicon))]
        return [pair for pair in lists if pair[0]]

    def _completions(self, prefix: str) -> list[Range]:
        found = ((starting_with(words, prefix), first) for words, first in self._word_lists)
        return [(first + low, first + high) for (low, high), first in found if low < high]

    def _corrections(self, typed: str) -> list[Range]:
        prefixes = {prefix for words, _ in self._word_lists for prefix in one_typo_from(words, typed)}
        return [found for prefix in prefixes for found in self._completions(prefix)]

    def spelling(self, word: int, typed: Typed | None = None, text: str = "") -> str:
        if word < len(self.lexicon):
            return self.lexicon.spelling(word)
        if typed is None or word < len(self.learned):
            return self.learned.own.spelling(word - len(self.lexicon))
        stranger = typed.strangers[word - len(self.learned)]  # It is spelt as it was last typed.
        written = self._steps[0].without("case")([text[-TAIL:] + _CURSOR]).vocabulary.words
        return next((spelt for spelt in reversed(written) if spelt.lower() == stranger), stranger)

    def learn(self, texts: str | Iterable[str]) -> "WordModel":
        """A model that also knows these texts. This one is left as it is."""
        lines = [line for text in ([texts] if isinstance(texts, str) else texts) for line in text.split("\n")]
        return self.learn_chunks([lines])

    def learn_chunks(self, chunks: Iterable[Any]) -> "WordModel":
        return replace(self, adaptation=reduce(Learned.learn, chunks, self.learned).tuned(self.mixture))

    def forget(self, word: str) -> "WordModel":
        """A model that no longer suggests this word, and has it nowhere in the text it learned."""
        words = self.tokenise([word]).document(0)
        if len(words) != 1:
            raise InputError(f"{word!r} is {len(words)} tokens to this model. Give one word to forget.")
        return replace(self, adaptation=self.learned.forget(words))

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
