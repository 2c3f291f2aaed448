"""The one tokeniser, with its cleaning steps. Training, batches and single requests all go through it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lextally.runtime.threads import map_threads, spans
from lextally.text import markup, words
from lextally.text.cleaning import STEPS, TOKENISING_STEPS, Cleaning
from lextally.text.phrases import Phrases
from lextally.text.scanning import Scanned, StrayNulError, scanner, unsplit_kinds
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary, WordIndex

Texts = Any  # Texts are a list of str or a Polars string column. Naming Polars here would mean importing it.

_BLOCK = 1 << 17  # This many bytes are scanned at a time, which is few enough to stay in the cache.
_GROUP = 64  # This many texts are joined at a time.
_SPACES = re.compile(r"\s\s+")
# A saved model keeps the tokens that it was trained on. Version 1 knows neither the dotless i nor compound emoji,
# and before version 3 the apostrophe is the only mark inside words.
VERSION = 3


def _joined(texts: Texts) -> bytes:
    """Join and encode texts in small groups, as one wide character makes Python widen all that it is joined to."""
    if len(texts) <= _GROUP:
        return "\0".join([*texts, ""]).encode(errors="replace")
    return b"".join([_joined(texts[start : start + _GROUP]) for start in range(0, len(texts), _GROUP)])


@dataclass(frozen=True)
class Tokenizer:
    """A tokeniser with its cleaning steps. It holds the word lists themselves, so a saved model is complete."""

    steps: tuple[str, ...] = ("case",)
    rule: str = "words"
    language: str = "en"
    stop_words: frozenset[str] = frozenset()
    profanity: frozenset[str] = frozenset()
    replacements: tuple[tuple[str, str], ...] = ()
    version: int = VERSION

    @classmethod
    def of(cls, cleaning: Cleaning | str | None, default: Iterable[str] = ("case",)) -> "Tokenizer":
        """Make a tokeniser from a job's default steps, changed as the user asked."""
        from lextally.text.wordlists import load_replacements, load_words

        asked = Cleaning.of(cleaning)
        steps = asked.steps_over(step for step in default if step != "stems" or words.has_stemmer(asked.language))

        def listed(step: str, source: Any) -> frozenset[str]:
            if step not in steps:
                return frozenset()
            return load_words(asked.language if source is None else source, step, asked.tokens, asked.language)

        return cls(
            steps=steps,
            rule=asked.tokens,
            language=asked.language,
            stop_words=listed("stop-words", asked.stop_words),
            profanity=listed("profanity", asked.profanity),
            replacements=load_replacements(asked.replace or {}),
        )

    def to_meta(self) -> dict[str, Any]:
        return {
            "steps": list(self.steps),
            "rule": self.rule,
            "language": self.language,
            "stop_words": sorted(self.stop_words),
            "profanity": sorted(self.profanity),
            "replacements": [list(pair) for pair in self.replacements],
            "version": self.version,
        }

    @classmethod
    def from_meta(cls, meta: dict[str, Any]) -> "Tokenizer":
        return cls(
            steps=Cleaning(meta["steps"], tokens=meta["rule"]).steps_over(()),
            rule=meta["rule"],
            language=meta["language"],
            stop_words=frozenset(meta["stop_words"]),
            profanity=frozenset(meta["profanity"]),
            replacements=tuple((old, new) for old, new in meta["replacements"]),
            version=int(meta.get("version", 1)),
        )

    def cleaning(self) -> Cleaning:
        """Make the cleaning that gives this tokeniser in any job, with its word lists spelt out."""
        return Cleaning(
            steps=("none", *self.steps),
            language=self.language,
            stop_words=sorted(self.stop_words) if "stop-words" in self.steps else None,
            replace=dict(self.replacements) or None,
            profanity=sorted(self.profanity) if "profanity" in self.steps else None,
            tokens=self.rule,
        )

    def without(self, *steps: str) -> "Tokenizer":
        return replace(self, steps=tuple(step for step in self.steps if step not in steps))

    def fold_case(self, text: str) -> str:
        """Put a text in small letters, as the step "case" does."""
        return words.fold_case(words.lower_dotless_i(text) if self.has_dotless_i else text)

    def __call__(self, texts: Texts) -> Tokens:
        rows = len(texts)
        if rows > 1:
            sample = texts[:: rows // 64 + 1]
            rows = max(_BLOCK * len(sample) // (sum(len(text or "") for text in sample) + len(sample)), 1)
        if rows >= len(texts):
            shares = [Tokens.numbered(*self._scan(texts))]
        else:
            shares = map_threads(lambda span: self._scan_blocks(texts, span, rows), spans(len(texts), rows))
        if len(shares) == 1 and (self._as_sklearn or shares[0].vocabulary.is_ascii):
            tokens = shares[0]
        else:
            tokens = Tokens.concatenate(shares, None if self._as_sklearn else self._normalise, shares[0].ids.base)
        if self.rule == "sklearn":
            tokens = tokens.rewrite([word if len(word) > 1 else "" for word in tokens.vocabulary.words])
        if "identifiers" in self.steps:
            from lextally.text.identifiers import mask_identifiers

            tokens = mask_identifiers(tokens)
        return self.clean_words(tokens) if self.cleans_words else tokens

    def scannable(self, text: str) -> tuple[bytes, bool, np.ndarray]:
        """Give the first arguments of `scan_block`, for a kernel to find one text's finished tokens."""
        if self._only_scans and text.isascii():
            return f"{text}\0".encode(), self._lower, scanner(self.scan_rule).kinds
        return _joined(self([text]).document(0)), False, unsplit_kinds()

    def _scan_blocks(self, texts: Texts, span: slice, rows: int) -> Tokens:
        """Scan one thread's share of the texts, so many rows at a time."""
        index, starts = WordIndex(30_000, 200_000), range(span.start, span.stop, rows)
        # Pages that are never written cost nothing, so the first share gets room for the others' ids too.
        room = (len(starts) if span.start else len(texts) // rows + 1) * _BLOCK // 3
        ids, offsets, count = np.empty(room, np.int32), [np.zeros(1, np.int64)], 0
        for start in starts:
            text, firsts, lasts, bounds = self._scan(texts[start : min(start + rows, span.stop)])
            if count + bounds[-1] > len(ids):
                ids = np.concatenate([ids[:count], np.empty(count + bounds[-1], np.int32)])
            ids[count : count + bounds[-1]] = index.add(text, firsts, lasts)
            offsets.append(bounds[1:] + count)
            count += bounds[-1]
        return Tokens(ids[:count], np.concatenate(offsets), index.vocabulary())

    def _scan(self, texts: Texts) -> Scanned:
        try:
            return scanner(self.scan_rule)(self.encode(texts), len(texts), self._lower)
        except StrayNulError:
            return self._scan([(text or "").replace("\0", "\x01") for text in texts])

    def encode(self, texts: Texts) -> bytes:
        """Run the steps on raw text, and encode the result as UTF-8 with a NUL after each text."""
        if "html" in self.steps:
            texts = [markup.strip_html(text or "") for text in texts]
        if self.rule == "characters":
            texts = [_SPACES.sub(" ", text or "") for text in texts]
        if not isinstance(texts, list) and hasattr(texts, "fill_null"):
            block = (texts.fill_null("") + "\0").str.join("").cast(bytes).item()
        else:
            block = _joined(texts)
        if self._links:
            block = markup.mark_links(block, self._links)
        if "dashes" in self.steps:
            block = markup.mark_dashes(block)
        if self._lower and self.has_dotless_i:
            block = words.lower_dotless_i(block.decode()).encode()
        if self._lower and self._as_sklearn and not block.isascii():
            block = block.decode().lower().encode()
        return block

    def _normalise(self, vocabulary: Vocabulary) -> Vocabulary:
        return vocabulary.respell_unicode(lambda spelt: words.normalise(spelt, self._lower))

    def clean_words(self, tokens: Tokens) -> Tokens:
        """Run the steps that work on tokens, which are those from "stretch" on."""
        steps = self.steps
        if "stretch" in steps or "contractions" in steps:
            tokens = tokens.rewrite([self._respell(word) for word in tokens.vocabulary.words])
        if self.replacements:
            tokens = self._phrases.replace(tokens)
        if "profanity" in steps and self._blocked_phrases:
            tokens = self._blocked_phrases.replace(tokens)
        new = tokens.vocabulary.words
        if "numbers" in steps:
            new = ["<number>" if word.isdecimal() else word for word in new]
        if "punctuation" in steps:
            kept = tokens.vocabulary.is_word.tolist()
            new = [word if keep or word[0] + word[-1] == "<>" else "" for word, keep in zip(new, kept, strict=True)]
        if dropped := self._dropped:
            new = ["" if self._lower_word(word) in dropped else word for word in new]
        if "lemmas" in steps:
            new = list(map(words.lemmatiser(self.language), new))
        if "accents" in steps:
            new = list(map(words.strip_accents, new))
        if "stems" in steps:
            new = words.stem(new, self.language)
        return tokens.rewrite(new)

    def _respell(self, word: str) -> str:
        word = words.unstretch(word) if "stretch" in self.steps else word
        return words.expand_contraction(word) if "contractions" in self.steps else word

    @cached_property
    def _phrases(self) -> Phrases:
        return self._as_phrases(self.replacements)

    @cached_property
    def _blocked_phrases(self) -> Phrases | None:
        phrases = [(entry, "") for entry in sorted(self.profanity) if " " in entry]
        return self._as_phrases(phrases) if phrases else None

    def _as_phrases(self, pairs: Iterable[tuple[str, str]]) -> Phrases:
        # They go through the steps that the text has been through by then, so that the two still match.
        earlier = replace(self, replacements=()).without(*STEPS[STEPS.index("numbers") :])
        sides = earlier([side for pair in pairs for side in pair])
        tokenised = [(sides.document(row), sides.document(row + 1)) for row in range(0, len(sides), 2)]
        return Phrases(tokenised, self._lower_word)

    @property
    def _lower_word(self) -> Callable[[str], str]:
        """Give the lower-casing by which a token is matched with a list, whether or not the step "case" has run."""
        return self.fold_case if self.has_dotless_i else str.lower

    @cached_property
    def _dropped(self) -> frozenset[str]:
        lists = {"stop-words": self.stop_words, "profanity": self.profanity}
        return frozenset().union(*(listed for step, listed in lists.items() if step in self.steps))

    @cached_property
    def scan_rule(self) -> str:
        if self.rule != "words":
            return self.rule
        rule = "words and punctuation" if "punctuation" not in self.steps or self.replacements else "words"
        return rule if self.version >= VERSION else f"{rule} {self.version}"

    @cached_property
    def has_dotless_i(self) -> bool:
        return self.version > 1 and self.language in words.DOTLESS_I_LANGUAGES

    @cached_property
    def cleans_words(self) -> bool:
        done = {*TOKENISING_STEPS, *(["punctuation"] if self.rule in ("words", "sklearn") else [])}
        return bool(self.replacements) or not done.issuperset(self.steps)

    @cached_property
    def _only_scans(self) -> bool:
        """Tell whether scanning does all the work on ASCII."""
        other_steps = set(self.steps) - {"case", "punctuation"}
        return not (other_steps or self.cleans_words or self._as_sklearn or self.has_dotless_i)

    @cached_property
    def _links(self) -> tuple[str, ...]:
        return tuple(step for step in markup.LINK_STEPS if step in self.steps)

    @cached_property
    def _lower(self) -> bool:
        return "case" in self.steps

    @cached_property
    def _as_sklearn(self) -> bool:
        return self.rule in ("sklearn", "sklearn whitespace", "characters")
