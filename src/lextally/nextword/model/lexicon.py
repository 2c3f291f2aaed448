"""The lexicon holds a model's words: their ids, their usual capitals, and which may be suggested.

Ids are alphabetical, so the completions of a prefix are a range of ids. A text is a stream of ids in which each line
stands between a start mark and an end mark.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lextally.nextword.model.blocking import Blocklist
from lextally.nextword.model.keys import as_keys, without_final_forms
from lextally.nextword.model.prefixes import Range, starting_with
from lextally.runtime.errors import check_choice
from lextally.runtime.kernels import bare_kernel
from lextally.text.cleaning import TOKENISING_STEPS, Cleaning
from lextally.text.identifiers import mask_identifiers, may_hold_identifier
from lextally.text.markup import LINK_STEPS
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import END, START, Tokens
from lextally.text.vocabulary import Vocabulary

UNKNOWN = "<unk>"
MARKS = Vocabulary.of([START, END, UNKNOWN])


def make_tokenizer(cleaning: Cleaning | str | None) -> Tokenizer:
    asked = Cleaning.of(cleaning)
    check_choice("For the next word, tokens", asked.tokens, ("words", "whitespace"))
    steps = [*LINK_STEPS, "identifiers", "case"]
    if asked.tokens == "words":
        steps.append("dashes")
    if asked.language == "en":  # Only English has a packaged list of profanity.
        steps.append("profanity")
    return Tokenizer.of(asked, steps)


def splitter(tokenizer: Tokenizer) -> Tokenizer:
    """Keep the steps that split text into tokens. `clean_words` does the others."""
    steps = tuple(step for step in tokenizer.steps if step in TOKENISING_STEPS)
    return replace(tokenizer, steps=steps, replacements=())


def cleaner(tokenizer: Tokenizer) -> Tokenizer | None:
    """Keep the steps that change tokens, if any. Profanity stays in the text as context, and is never suggested."""
    tokenizer = tokenizer.without("profanity")
    return None if tokenizer == splitter(tokenizer) else tokenizer


def fold(spellings: Vocabulary, tokenizer: Tokenizer) -> Vocabulary:
    """Fold the case of words as the tokeniser would have. Two of them may then be equal."""
    if "case" not in tokenizer.steps:
        return spellings
    lower = tokenizer.fold_case(spellings.data.tobytes().decode())
    return Vocabulary.from_bytes(np.frombuffer(lower.encode(), np.uint8))


def word_at(vocabulary: Vocabulary, word: int) -> str:
    """Decode one word, and not all the others."""
    bounds = vocabulary.bounds
    return vocabulary.padded[bounds.item(word) : bounds.item(word + 1) - 1].tobytes().decode()


def _as_ranges(ids: list[int]) -> list[Range]:
    members = set(ids)
    starts = sorted(word for word in ids if word - 1 not in members)
    return list(zip(starts, sorted(word + 1 for word in ids if word + 1 not in members), strict=True))


@bare_kernel
def _mark(
    ids: np.ndarray, offsets: np.ndarray, mapping: np.ndarray, start: int, end: int, least: int, out: np.ndarray
) -> int:
    at = 0
    for line in range(len(offsets) - 1):
        began = at
        out[at] = start
        at += 1
        for position in range(offsets[line], offsets[line + 1]):
            word = mapping[np.uint32(ids[position])]
            out[np.uint64(at)] = word
            at += 1 if word != start and word != end else 0
        out[at] = end
        at = at + 1 if at > began + least else began
    return at


@dataclass(frozen=True, eq=False)
class Lexicon:
    """`spellings` holds each word with its usual capitals, in the alphabetical order of the folded words."""

    tokenizer: Tokenizer
    spellings: Vocabulary

    def __len__(self) -> int:
        return self.size

    @cached_property
    def size(self) -> int:
        return len(self.spellings)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return fold(self.spellings, self.tokenizer)

    @cached_property
    def marks(self) -> list[int]:
        """These are the ids of the start mark, the end mark and the unknown word."""
        return self.vocabulary.find(MARKS).tolist()

    @cached_property
    def split(self) -> Tokenizer:
        """This tokeniser splits text into tokens and folds their case. `clean` does the other steps."""
        return splitter(self.tokenizer).without("identifiers")

    @cached_property
    def _cleaner(self) -> Tokenizer | None:
        return cleaner(self.tokenizer)

    def clean(self, tokens: Tokens) -> Tokens:
        """Apply the steps that come after `split`."""
        if "identifiers" in self.tokenizer.steps:
            tokens = mask_identifiers(tokens)
        return self._cleaner.clean_words(tokens) if self._cleaner else tokens

    def may_clean(self, text: str) -> bool:
        """Tell quickly whether `clean` might change the text's tokens."""
        return self._cleaner is not None or may_hold_identifier(text)

    @cached_property
    def keeps_capitals_aside(self) -> bool:
        """This is true if each token is a written word in lower case, so that its capitals can be counted apart."""
        return "case" in self.tokenizer.steps and self._cleaner is None

    @cached_property
    def blocklist(self) -> Blocklist:
        return Blocklist(self.tokenizer)

    @cached_property
    def allowed(self) -> np.ndarray:
        """Punctuation and marks are never offered. The blocklist is asked later, about the few words near the top."""
        allowed = self.vocabulary.is_word.copy()
        unknown = self.vocabulary.find(Vocabulary.of([UNKNOWN, UNKNOWN.upper()]))
        allowed[unknown[unknown >= 0]] = False
        return allowed

    @cached_property
    def _by_keys(self) -> tuple[Vocabulary, np.ndarray]:
        """Give the keys of the words that `as_keys` changes, in alphabetical order, and the id of each."""
        vocabulary = self.vocabulary
        ids = np.unique(vocabulary.bounds.searchsorted(np.flatnonzero(vocabulary.data >= 0xC0), "right") - 1)
        joined = vocabulary.take(ids).data.tobytes().decode()
        bare = Vocabulary.from_bytes(np.frombuffer(as_keys(joined).encode(), np.uint8))
        order = bare.alphabetical_order()
        order = order[vocabulary.find(bare)[order] != ids[order]]
        return bare.take(order), ids[order]

    def starting_with(self, prefix: str) -> list[Range]:
        """Find the words with this prefix, even if accents were left out or its last letter or syllable may change."""
        spellings = sorted({prefix, without_final_forms(prefix)})
        ranges = [found for spelt in spellings for found in starting_with(self.vocabulary, spelt)]
        bare, ids = self._by_keys
        for low, high in starting_with(bare, as_keys(prefix) or prefix):
            others = ids[low:high]
            for first, stop in ranges:
                others = others[(others < first) | (others >= stop)]
            ranges += _as_ranges(others.tolist())
        return ranges

    def find(self, vocabulary: Vocabulary) -> np.ndarray:
        """Find the id of each word, or that of the unknown word."""
        found = self.vocabulary.find(vocabulary)
        found[found < 0] = self.marks[2]
        return found

    def stream(self, tokens: Tokens, mapping: np.ndarray, least: int = 1) -> np.ndarray:
        """Give each line of `least` tokens or more as `mapping[ids]` between marks. Marks in the text are dropped."""
        out = np.empty(len(tokens.ids) + 2 * len(tokens), np.int32)
        return out[: _mark(tokens.ids, tokens.offsets, mapping, self.marks[0], self.marks[1], least, out)]
