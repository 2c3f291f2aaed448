"""Texts as content words, with markup set apart, and an account of what became of each token."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from lextally.io.columns.scripts import is_unspaced
from lextally.runtime.errors import InputError
from lextally.text import markup
from lextally.text.cleaning import STEPS, Cleaning
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens

DEFAULT_STEPS = ("html", "urls", "emails", "case", "punctuation")
HTML_TAG = f"(?i){markup.TAG.pattern}"
_COMMAND = r"\\[a-zA-Z]+"
# A backslash alone proves nothing (C:\Users, and\or), so a text must show a plainer sign of LaTeX.
_LATEX = (
    r"\\(?:[a-zA-Z]+[{^]|[(\[]|(?:frac|sqrt|times|cdot|alpha|beta|gamma|[dD]elta|theta|lambda|mu|pi|sigma|[oO]mega"
    r"|infty|leq|geq|neq|pm|circ|rightarrow|sum|int|sin|cos|log)(?:[^a-zA-Z\\]|$))|\$[^$]*\\[a-zA-Z][^$]*\$"
)
_MARKS = {"<url>": "link", "<email>": "email", "<hashtag>": "hashtag", "<mention>": "mention", "<number>": "number"}
_DROPS = {"punctuation": "punctuation", "profanity": "blocked word", "stop-words": "stop word"}


@dataclass(frozen=True)
class Fate:
    token: str
    kept_as: str | None
    dropped: str | None  # This is the reason, if it was dropped.


@dataclass(frozen=True)
class Trace:
    text: str
    row: int | None
    words: int
    content_words: int
    word_counts: dict[str, int]
    tokens: list[Fate]


@dataclass(frozen=True)
class ContentTokenizer:
    """A tokeniser that sets markup apart. It keeps stop words, as the report counts with and without them."""

    cleaner: Tokenizer  # It has every step, stop words included.

    @classmethod
    def of(cls, cleaning: Cleaning | str | None) -> "ContentTokenizer":
        asked = Cleaning.of(cleaning)
        try:
            return cls(Tokenizer.of(asked, (*DEFAULT_STEPS, "stop-words")))
        except InputError:  # A language without a stop list is no mistake, unless the user asked for the list.
            return cls(Tokenizer.of(asked, DEFAULT_STEPS))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return self.cleaner.without("html", "stop-words")

    @cached_property
    def stop_words(self) -> list[str]:
        """The stop words as they are spelt after cleaning."""
        listed = sorted(self.cleaner.stop_words) if "stop-words" in self.cleaner.steps else []
        return self._tokenizer([*listed, ""]).vocabulary.words

    def is_stop(self, words: pl.Series) -> np.ndarray:
        return words.str.to_lowercase().is_in(self.stop_words).to_numpy()

    def as_written(self, phrase: str) -> str:
        """Take out of a phrase the spaces that Chinese, Japanese or Thai would not have."""
        if self.cleaner.rule != "words":
            return phrase
        written, *words = phrase.split(" ")
        for word in words:
            written += word if is_unspaced(written[-1]) or is_unspaced(word[0]) else f" {word}"
        return written

    def __call__(self, texts: pl.Series) -> Tokens:
        return self.with_markup(texts)[0]

    def with_markup(self, texts: pl.Series) -> tuple[Tokens, Counter[str]]:
        """Tokenise texts, and count each piece of markup in them."""
        prose, commands, tags = self._split_markup(texts)
        tokens, marks = _without_marks(self._tokenizer(prose))
        return tokens, commands + tags + marks

    def _split_markup(self, texts: pl.Series) -> tuple[pl.Series, Counter[str], Counter[str]]:
        texts, tags = _split_html(texts) if "html" in self.cleaner.steps else (texts, Counter())
        return *_split_latex(texts), tags

    def trace(self, text: str, row: int | None = None) -> Trace:
        texts = pl.Series([text.encode(errors="replace").decode()])
        prose, commands, tags = self._split_markup(texts)
        late = STEPS[STEPS.index("numbers") :]
        tokens = self.cleaner.without("html", *late)(prose)
        kinds = Tokens(
            np.arange(len(tokens.vocabulary), dtype=np.int32), np.arange(len(tokens.vocabulary) + 1), tokens.vocabulary
        )
        reasons: dict[int, str] = {}
        for step in (step for step in late if step in self.cleaner.steps):
            kinds = replace(self.cleaner, steps=(step,), replacements=()).clean_words(kinds)
            reasons = dict.fromkeys(np.flatnonzero(kinds.lengths == 0).tolist(), _DROPS.get(step, step)) | reasons
        fates = []
        for word in tokens.ids.tolist():
            result = " ".join(kinds.document(word))
            reason = reasons.get(word) or _MARKS.get(result)
            fates.append(Fate(tokens.vocabulary.words[word], None if reason else result, reason))
        kept = Counter(fate.kept_as for fate in fates if fate.kept_as)
        fates += [Fate(command, None, "LaTeX command") for command in commands.elements()]
        fates += [Fate(tag, None, "HTML") for tag in tags.elements()]
        return Trace(texts[0], row, len(self(texts).ids), kept.total(), dict(kept.most_common()), fates)


def _occurrences(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.str.extract_all(pattern).explode().drop_nulls()


def _split_latex(texts: pl.Series) -> tuple[pl.Series, Counter[str]]:
    if not texts.str.contains("\\", literal=True).any():
        return texts, Counter()
    latex = texts.str.contains(_LATEX)
    prose = texts.str.replace_all(_COMMAND, " ").zip_with(latex, texts)
    return prose, Counter(_occurrences(texts.filter(latex), _COMMAND))


def _split_html(texts: pl.Series) -> tuple[pl.Series, Counter[str]]:
    at = texts.str.contains(f"{HTML_TAG}|{markup.ENTITY.pattern}").arg_true()
    if at.is_empty():
        return texts, Counter()
    marked = texts.gather(at)
    tags = "<" + _occurrences(marked, HTML_TAG).str.extract(r"(!--|[\w:!]+)").str.to_lowercase() + ">"
    found = Counter(tags) + Counter(_occurrences(marked, markup.ENTITY.pattern))
    return texts.clone().scatter(at, list(map(markup.strip_html, marked))), found


def _without_marks(tokens: Tokens) -> tuple[Tokens, Counter[str]]:
    words = tokens.vocabulary.words
    marks = [word for word in np.flatnonzero(~tokens.vocabulary.is_word).tolist() if words[word] in _MARKS]
    if not marks:
        return tokens, Counter()
    counts = Counter({words[word]: int(np.count_nonzero(tokens.ids == word)) for word in marks})
    return tokens.rewrite(["" if word in _MARKS else word for word in words]), counts
