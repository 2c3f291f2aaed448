"""Cleaning of single words. These run once per distinct word, however often it occurs."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

from lextally.runtime.errors import InputError, import_extra
from lextally.text.scanning import LINK_MARKS

_WIDE_AND_LIGATED = [*range(0xFF01, 0xFF5F), *range(0xFB00, 0xFB07)]
PLAIN = {"’": "'", "ʼ": "'", "\u00ad": "", "\u2060": "", "\ufe0f": "", **LINK_MARKS} | {
    chr(point): unicodedata.normalize("NFKC", chr(point)) for point in _WIDE_AND_LIGATED
}
_NOT_PLAIN = re.compile(f"[{''.join(PLAIN)}]")
_LAST_JOINERS = re.compile("(?<![\u200c\u200d])[\u200c\u200d]++(?![^\0])")
# Unicode sorts the marks on a letter in quadratic time, so an absurd pile of them is truncated.
LONGEST_PILE = 200
_PILE = re.compile(rf"([^\0-\x7f\w]{{{LONGEST_PILE}}})[^\0-\x7f\w]+")


def normalise(words: str, lower: bool) -> str:
    """Choose one of the ways in which Unicode can write a word, or several words with NULs between them."""
    words = _NOT_PLAIN.sub(lambda match: PLAIN[match[0]], _PILE.sub(r"\1", words))
    if "\u200c" in words or "\u200d" in words:
        words = _LAST_JOINERS.sub("", words)
    return fold_case(words) if lower else unicodedata.normalize("NFC", words)


def fold_case(text: str) -> str:
    # Lower-casing İ leaves a second dot, which would part İSTANBUL from istanbul.
    return unicodedata.normalize("NFC", text.lower().replace("i\u0307", "i"))


DOTLESS_I_LANGUAGES = ("tr", "az", "turkish", "azerbaijani")


def lower_dotless_i(text: str) -> str:
    """In Turkish, I is the capital of ı, and İ that of i. Do this before `fold_case`."""
    return text.replace("I\u0307", "i").replace("I", "ı")


_STRETCH = re.compile(r"([^\W\d_]{1,3}?)\1{2,}", re.IGNORECASE)
_NOT_STRETCHED = re.compile(r"[mdclxv]*iii|...", re.IGNORECASE)  # VIII and AAA are not stretched words.


def unstretch(word: str) -> str:
    """Goooood becomes good, and ahahahah becomes ahah."""
    return word if _NOT_STRETCHED.fullmatch(word) else _STRETCH.sub(r"\1\1", word)


_IRREGULAR = {"won't": "will not", "can't": "can not", "shan't": "shall not", "ain't": "is not", "let's": "let us"}
_ENDINGS = {"n't": "not", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would", "'m": "am"}
_BEFORE_IS = frozenset(["it", "he", "she", "that", "there", "here", "what", "who", "where", "when", "how"])


def expand_contraction(word: str) -> str:
    """Spell out English contractions. A possessive stays."""
    if not 0 < word.count("'") <= 3:  # Shouldn't've has two; hundreds would overflow the stack.
        return word
    lower = word.lower()
    if lower in _IRREGULAR:
        return word[0] + _IRREGULAR[lower][1:]
    if lower.endswith("'s") and lower[:-2] in _BEFORE_IS:
        return f"{word[:-2]} is"
    for ending, spelt in _ENDINGS.items():
        if lower.endswith(ending):
            return f"{expand_contraction(word[: -len(ending)])} {spelt}"
    return word


_ACCENTS = re.compile("(?<=[A-Za-zΑ-Ωα-ω])[\u0300-\u036f]+")  # In other scripts, a mark makes another letter.
_WITHOUT_MARKS = str.maketrans(
    dict(zip("øØłŁđĐı", "oOlLdDi", strict=True)) | {"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"}
)


def strip_accents(word: str) -> str:
    """Spell a word as it is typed on a keyboard without accents."""
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word))).translate(_WITHOUT_MARKS)


def has_stemmer(language: str) -> bool:
    try:
        stem([], language)
    except InputError:
        return False
    return True


def stem(words: list[str], language: str) -> list[str]:
    import Stemmer

    try:
        stemmer = Stemmer.Stemmer(language, 0)  # A stemmer is not thread-safe, so each call makes its own.
    except KeyError:
        raise InputError(f"There is no stemmer for the language {language!r}. Give a code such as en or de.") from None
    return stemmer.stemWords(words)


@cache
def lemmatiser(language: str) -> Callable[[str], str]:
    simplemma = import_extra("simplemma", "lemmas")
    try:
        simplemma.lemmatize("a", language)
    except ValueError:
        raise InputError(f"There are no lemmas for the language {language!r}. Give a code such as en or de.") from None

    @lru_cache(100_000)
    def lemmatise(word: str) -> str:
        if not word.isalpha():
            return word
        lemma: str = simplemma.lemmatize(word, language)
        return lemma.lower() if word.islower() else lemma

    return lemmatise
