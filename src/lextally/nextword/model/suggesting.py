"""Turn the text so far into suggestions as they would be written, with capitals, hyphens and phrases."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lextally.io.columns.scripts import is_unspaced
from lextally.nextword.model.capitals import CAPITAL, SMALL, UNCLEAR, Capitals, starts_sentence, upper, with_case
from lextally.nextword.model.constants import NextWordConstants
from lextally.nextword.model.keys import as_keys
from lextally.nextword.model.learned import Learned
from lextally.nextword.model.lexicon import UNKNOWN, word_at
from lextally.nextword.model.ranking import Typed, WordRanker
from lextally.nextword.model.search import Candidate
from lextally.nextword.model.trie import Trie, bigram_share, has_likely_word
from lextally.runtime.errors import InputError
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary

SHOWN = 3  # A keyboard has room for this many suggestions.

# This character is put after the text. If it joins the last token, that token is unfinished. It is a digit, because a
# letter would make a hashtag of a lone #.
CURSOR = "0"
_PLACE = Vocabulary.of([UNKNOWN])
_HYPHEN = Vocabulary.of(["-"])

# French, Italian and Catalan shorten these words before a vowel or an h, and join them to any such word.
_ELISION = re.compile(
    r"(?:[cdjlmnst]|(?:jus|lors|puis|quoi)?qu|un|(?:a|da|de|ne|su|que)ll|quest)'(?=[haeiouyàâéèêíîïóòôúûœ])"
)


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A suggestion is a word to put in place of the letters typed.

    Attributes
    ----------
    word : str
        The word, with its capitals.
    probability : float
        Its probability among all tokens, which is not rescaled for the letters typed.
    continuation : str
        The words after it of which the model is confident. Only a first suggestion has any.
    """

    word: str
    probability: float
    continuation: str = ""

    @property
    def phrase(self) -> str:
        """Give the word and its continuation, as they would be written."""
        return _join([self.word, self.continuation]) if self.continuation else self.word


def _join(words: list[str]) -> str:
    return "".join(word if is_unspaced(word[0]) else f" {word}" for word in words).lstrip()


def _fits(word: str, typed: Typed) -> bool:
    return as_keys(word).startswith(as_keys(typed.prefix))


def _shouts(written: str) -> bool:
    """Tell whether a word is typed in capitals. A single one, as in "I'", only starts a word."""
    return written.isupper() and sum(map(str.isupper, written)) > 1


@dataclass(frozen=True, eq=False)
class Suggester:
    learned: Learned
    ranker: WordRanker
    capitals: Capitals

    @cached_property
    def _constants(self) -> NextWordConstants:
        return self.ranker.mixture.constants

    def _tail(self, text: str) -> str:
        return text[-self._constants.characters_read :]

    def read(self, text: str) -> Typed | None:
        """Tokenise the end of a text. Gives None if it ends inside a link."""
        if not isinstance(text, str):
            raise InputError(f"Expected the text typed so far, as one string, not {type(text).__name__}.")
        lexicon = self.learned.general
        tokens = lexicon.split((self._tail(text) + CURSOR).split("\n"))
        last = word_at(tokens.vocabulary, tokens.ids[-1]) if len(tokens.ids) else ""
        if not last.endswith(CURSOR):
            return None
        tokens = self._clean_all_but_last(tokens, text)
        found = self.learned.find(tokens.vocabulary)
        if found[-1] < 0 and tokens.ids[-1] == len(found) - 1:
            found[-1] = self.ranker.mixture.unknown  # The cursor's token is no word of the text.
        lacked = (found < 0).nonzero()[0].tolist()
        for number, word in enumerate(lacked, self.learned.size):
            found[word] = number
        unknown_words = [word_at(tokens.vocabulary, word) for word in lacked]
        return Typed(lexicon.stream(tokens, found)[:-1], last[:-1], unknown_words)

    def _clean_all_but_last(self, tokens: Tokens, text: str) -> Tokens:
        """Clean all tokens but the last, which holds the cursor. That one only keeps a place, so any word will do."""
        lexicon = self.learned.general
        if not lexicon.may_clean(self._tail(text)):
            return tokens
        before = len(tokens.ids) - 1
        unchanged = Tokens(tokens.ids[:before], np.minimum(tokens.offsets, before), tokens.vocabulary)
        if (cleaned := lexicon.clean(unchanged)) is unchanged:
            return tokens
        words = Vocabulary.from_bytes(np.concatenate([cleaned.vocabulary.data, _PLACE.data]))
        offsets = np.append(cleaned.offsets[:-1], len(cleaned.ids) + 1)
        return Tokens(np.append(cleaned.ids, np.int32(len(words) - 1)), offsets, words)

    def offer(self, text: str, k: int) -> tuple[list[Suggestion], int]:
        """Give the suggestions, and how many characters at the end of the text each would replace."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k is the number of suggestions, at least 1, not {k!r}.")
        if (typed := self.read(text)) is None:
            return [], 0
        length = self._written_length(text, typed.prefix)
        tokenizer = self.learned.general.tokenizer
        written = text[len(text) - length :] if "case" in tokenizer.steps else ""
        opens = self.capitals.sentences and starts_sentence(text, len(text) - length)
        ranked, suggestions = self.ranker.top(typed, max(k, SHOWN)), list[Suggestion]()
        elided = self._after_elision(typed, max(k, SHOWN))
        if elided:  # They come after the words that the model knows whole, and before those that need a typo.
            exact = [word for word in ranked if _fits(self.ranker.word(word.word, typed), typed)]
            ranked = list(dict.fromkeys([*exact, *elided, *ranked]))
        for word in ranked[:k]:
            compound = self._compound(word.word, typed, text) if typed.prefix else ""
            head = elided.get(word, "")
            spelt = head + self.spell(word.word, typed, text) + compound
            rest = "" if suggestions or compound else self._continuation(ranked, typed, text)
            if _shouts(written):
                spelt, rest = upper(spelt, tokenizer), upper(rest, tokenizer)
            elif opens or written[:1].isupper():
                spelt = head.capitalize() + spelt[len(head) :] if head else with_case(spelt, CAPITAL, tokenizer)
            suggestions.append(Suggestion(spelt, word.probability, rest))
        return suggestions, length

    def _after_elision(self, typed: Typed, k: int) -> dict[Candidate, str]:
        """Complete the word after an elision, where the model knows it only alone: `écriture` for `l'écri`."""
        if not (elision := _ELISION.match(typed.prefix)):
            return {}
        head, rest, found = elision[0], typed.prefix[elision.end() :], {}
        for word in self.ranker.top(typed._replace(prefix=rest), k):
            whole = head + self.ranker.word(word.word, typed)
            is_known = self.learned.find(Vocabulary.of([whole]))[0] >= 0 or whole in typed.unknown_words
            if _fits(whole, typed) and not is_known and not self.learned.general.blocklist.blocks(whole):
                found[word] = head
        return found

    def warm(self) -> None:
        """Build every index and load every kernel, some of which only an unusual text needs."""
        self.offer("é 12345 thzq", SHOWN)
        bigram_share(self._tries[0], 0, 0)
        has_likely_word(self._tries[0], np.zeros(1, np.int32), self.learned.allowed, 1.0)

    def _written_length(self, text: str, prefix: str) -> int:
        """Count the characters that made the prefix. An accent may have been typed as a character of its own."""
        if not text[len(text) - len(prefix) :].lower().endswith(prefix):
            for length in range(1, min(len(text), 3 * len(prefix)) + 1):
                if self.learned.general.split([text[-length:] + CURSOR]).document(0) == [prefix + CURSOR]:
                    return length
        return len(prefix)

    def spell(self, word: int, typed: Typed, text: str) -> str:
        """Give a word with the capitals that it has after the one before it."""
        tokenizer = self.learned.general.tokenizer
        if word >= self.learned.size:  # A word that only the text has is spelt as it was last typed.
            folded = typed.unknown_words[word - self.learned.size]
            written = self.learned.general.split.without("case")([self._tail(text) + CURSOR]).vocabulary.words
            return next((spelt for spelt in reversed(written) if tokenizer.fold_case(spelt) == folded), folded)
        usual, before = self.learned.spelling(word), typed.before
        if len(self.learned.stream) and (case := self._writers_case(before, word)):
            return with_case(usual, case, tokenizer)
        if self.capitals.is_exception(before, word):
            return with_case(usual, SMALL if usual[0].isupper() else CAPITAL, tokenizer)
        return usual

    def _writers_case(self, before: int, word: int) -> int:
        """A writer's name for someone keeps its capital unless the corpus knows this pair: `I will`, but `ask Will`."""
        capitals = self.learned.capitals
        if case := capitals.after(before, word):
            return case
        case = capitals.usually(word)
        return case if case and not bigram_share(self.ranker.mixture.words, before, word) else UNCLEAR

    def _compound(self, word: int, typed: Typed, text: str) -> str:
        """Give the rest of a hyphenated word that starts with this one, such as `-frère` after `beau`."""
        rest, sure, least = "", 1.0, self._constants.least_compound
        for _ in range(self._constants.longest_phrase):
            if typed.before != self._hyphen and not self._often_hyphenated(word):
                break
            typed = typed.then(word)
            sure *= self.ranker.probability(typed, self._hyphen)
            typed = typed.then(self._hyphen)
            if sure < least or not (parts := self.ranker.top(typed, 1, least / sure)):
                break
            word, sure = parts[0].word, sure * parts[0].probability
            rest += f"-{self.spell(word, typed, text)}"
        return rest

    @cached_property
    def _tries(self) -> list[Trie]:
        mixture = self.ranker.mixture
        return [mixture.words, mixture.personal.trie] if mixture.personal else [mixture.words]

    @cached_property
    def _hyphen(self) -> int:
        """Give the hyphen's id. It is -1 without the step `dashes`, as a hyphen may then be a dash between words."""
        return int(self.learned.find(_HYPHEN)[0]) if "dashes" in self.learned.general.tokenizer.steps else -1

    def _often_hyphenated(self, word: int) -> bool:
        """Look at the bigrams alone, which spares asking the whole mixture about nearly every word."""
        least = self._constants.least_hyphen_share
        return self._hyphen >= 0 and any(bigram_share(trie, word, self._hyphen) > least for trie in self._tries)

    def _continuation(self, ranked: list[Candidate], typed: Typed, text: str) -> str:
        """Give the words after the first suggestion, for as long as the whole phrase is likely enough."""
        first, words = ranked[0], list[str]()
        # Given some letters, nearly all of the probability is on the words shown.
        sure = first.score / sum(word.score for word in ranked[:SHOWN]) if typed.prefix else first.probability
        while sure >= self._constants.least_phrase and len(words) < self._constants.longest_phrase:
            typed = typed.then(first.word)
            least = self._constants.least_phrase / sure
            # A quick look at the n-grams mostly shows that it is not worth asking the whole mixture.
            likely = any(has_likely_word(trie, typed.ids[:-1], self.learned.allowed, least) for trie in self._tries)
            if not likely or not (following := self.ranker.top(typed, 1, least)):
                break
            first = following[0]
            sure *= first.probability
            words.append(self.spell(first.word, typed, text))
        return _join(words)
