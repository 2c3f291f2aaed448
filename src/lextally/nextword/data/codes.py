"""Keep passwords and codes out of a model by their rarity, since no pattern can list them all.

A code is a run of text that is not spelt like a word: `Summer24`, `k9#Lm`, `482-913`, but also `iPhone` and `1984`. One
that several different lines have is part of the language. Any other is masked before the text is tokenised.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.runtime.forks import check_not_forked
from lextally.text.scanning import LINK_MARKS
from lextally.text.tokenizer import Tokenizer
from lextally.text.vocabulary import Vocabulary

NO_SIGHTINGS = pl.DataFrame(schema={"code": pl.UInt64, "line": pl.UInt64})

_LEAST_LINES = 3
_MASK = "11111111"  # The step `identifiers` turns this into its mark, together with any digits that stand beside it.

# Letters without case end a run, because a Chinese sentence has no spaces and a Korean number has a suffix.
_LETTER = r"[\p{Cased_Letter}\x{300}-\x{36f}]"
_LINK = "".join(LINK_MARKS)
_CHARACTER = rf"[{_LETTER}\d{_LINK}]"
_SYMBOL = r"[[:punct:]\p{Currency_Symbol}¡-¬®-´¶-¿×÷‘’•]"  # Keyboards have keys for these.
_WITHIN_WORDS = r"['‘’´·«».\-]"  # These stand between letters in ordinary words, such as don’t and col·lecció.
_SIGNS_OF_A_CODE = (
    rf"{_LETTER}{_SYMBOL}*[\d{_LINK}]|[\d{_LINK}]{_SYMBOL}*{_LETTER}",  # Letters meet digits, or a link.
    # A symbol stands inside, and is not one that words have. A lone full stop counts, but an ellipsis does not.
    rf"{_LETTER}(?:\.|{_SYMBOL}*[{_SYMBOL}--{_WITHIN_WORDS}]{_SYMBOL}*){_LETTER}",
    rf"{_LETTER}(?:-{_LETTER}+){{3}}",  # Passphrases and product keys have many hyphens.
    r"\p{Ll}\p{Lu}|\p{Lu}{2}\p{Ll}",  # A capital stands inside.
    rf"\d(?:{_SYMBOL}*\d){{2}}(?: \d\d+)*",  # There are three digits, and more groups may follow.
)
_CODE = rf"(?:{_CHARACTER}{_SYMBOL}*)*(?:{'|'.join(_SIGNS_OF_A_CODE)})(?:{_SYMBOL}*{_CHARACTER})*"

_ORDINARY_FORMS = (  # These have such signs too, and are kept however rare.
    r"(?:\d\d?|\d00)(?:-\p{Ll}+){1,2}",  # 12-year-old
    r"(?:\p{Ll}+-)?\p{L}(?:\.\p{L}){1,3}",  # U.S.
    r"\d{1,3}(?:,\d{3})+|\d{1,3}\.\d\d?",  # 12,500 and 19.99
    r"\d\d?(?::\d\d)?(?:[ap]m)?|\d\d?(?:st|nd|rd|th)",  # 10:30, 5pm and 21st
)
_ORDINARY = f"^(?:{'|'.join(_ORDINARY_FORMS)})$"


@dataclass(frozen=True, eq=False)
class CodedText:
    """The lines have had the tokeniser's raw-text steps, and are split so that every second piece is a code."""

    pieces: pl.Series

    @classmethod
    def of(cls, lines: pl.Series | list[str], tokenizer: Tokenizer) -> "CodedText":
        check_not_forked()
        if isinstance(lines, list):
            lines = [line.replace("\0", "\1") for line in lines]
        else:
            lines = lines.str.replace_all("\0", "\1", literal=True)
        text = pl.Series([tokenizer.without("case").encode(lines)]).cast(pl.String)
        # A NUL ends each line. Control characters only separate words, so another of them is free to part the pieces.
        parted = text.str.replace_all("\1", " ", literal=True).str.replace_all(_CODE, "\1${0}\1")
        return cls(parted.str.split("\1").explode())

    @property
    def codes(self) -> pl.Series:
        return self.pieces.gather_every(2, offset=1)

    def sightings(self) -> pl.DataFrame:
        """Pair the hash of each code with those of its lines. A line that is repeated or quoted is still one line."""
        rows = self.pieces.gather_every(2).str.count_matches("\0", literal=True).cum_sum().head(-1)
        lines = _lines(self.pieces).str.to_lowercase().str.strip_chars(" \t>")
        return merge_sightings([pl.DataFrame({"code": self.codes.hash(), "line": lines.hash().gather(rows)})])

    def masked(self, common: pl.Series, known: np.ndarray | bool = False) -> pl.Series:
        """Give the lines with each code masked, unless its hash is `common` or `known` marks it."""
        kept = self.codes.hash().is_in(common.implode()) | self.codes.str.contains(_ORDINARY)
        rare = np.flatnonzero(~(kept.to_numpy() | known))
        return _lines(self.pieces.clone().scatter(2 * rare + 1, _MASK) if len(rare) else self.pieces)


def _lines(pieces: pl.Series) -> pl.Series:
    return pieces.str.join("").str.split("\0").explode().head(-1)


def merge_sightings(sightings: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Join sightings, and keep no more lines for a code than it needs to count as common."""
    return pl.concat([NO_SIGHTINGS, *sightings]).unique().filter(pl.int_range(pl.len()).over("code") < _LEAST_LINES)


def rare_codes(spellings: Vocabulary, counts: np.ndarray) -> np.ndarray:
    """Find the ids of the words that would be masked today, as far as their counts can tell."""
    check_not_forked()
    rare = np.flatnonzero(counts < _LEAST_LINES)
    words = pl.Series(spellings.take(rare).words, dtype=pl.String)
    return rare[(words.str.contains(_CODE) & ~words.str.contains(_ORDINARY)).to_numpy()]


def common_codes(sightings: pl.DataFrame) -> pl.Series:
    """Give the hashes of the codes that enough lines have."""
    return sightings.group_by("code").len().filter(pl.col("len") >= _LEAST_LINES)["code"]
