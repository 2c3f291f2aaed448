"""Tell a corpus's text from its layout: counters and stamps, lines without words, and hard wraps.

No format is parsed. Each rule asks what most of the first lines have in common, so numbered sentences, subtitles, chat
exports and old books are all met in the same way, and a corpus of plain lines is left exactly as it is.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import polars as pl

_HEAD_LINES, _HEAD_BYTES = 2000, 200_000
_LEAST_LINES = 5  # Fewer lines prove nothing.
_LEAST_WORDLESS = 0.02  # Lines without words are layout from this share on, which takes in the page numbers of a book.
_WIDTHS = range(30, 133)  # Text may be wrapped at these widths.
_RAGGED = 0.9  # A line is full from this share of the width on, as some programs break a line early.
_LONGEST_WORD = 20

_LETTER = r"\p{L}"
_INDENT = "[\\s\u200e]*"  # Chat exports put a left-to-right mark before some lines.
_HALF_DAY = r"(?:\s?[AaPp]\.?[Mm]\b\.?)?"
_PIECE = re.compile(  # A stamp is made of these pieces.
    rf"(?P<number>[0-9]+(?:T(?=[0-9])|Z\b)?{_HALF_DAY})"  # A number may have the letters of a clock time.
    r"|(?P<name>[A-Za-z]{1,4}(?=[0-9]|\s+[0-9]+[: ][0-9]))"  # A name opens s0001, Jan 5 10:00 or Gen 1:1.
    r"|(?P<gap>\s+)"
    r"|[-–/.,:;|#+=>()\[\]]"  # None of these marks opens a sentence.
)
_SHAPES = {"number": rf"[0-9]+[TZ]?{_HALF_DAY}", "name": "[A-Za-z]{1,4}", "gap": r"\s+"}
_NUMBERS_AND_SETTINGS = r"^[^\p{L}]*[0-9](?:\s+[a-z]+:[\w%,.-]+)+\s*$"  # This matches 00:01 --> 00:02 align:start.
_SPEAKER = r"(?:[^:<>]{1,40}:|<[^>]{1,40}>)\s+"
_SENTENCE_END = r"""[.!?:…]["'”’»)\]_*]*\s*$"""


@dataclass(frozen=True)
class LineLayout:
    stamp: str | None = None  # Most lines open with this pattern.
    wordless: bool = False
    width: int | None = None  # Paragraphs are wrapped at this width.
    notices: dict[str, str] = field(default_factory=dict)  # Each rule that applies has a notice.

    @classmethod
    def of(cls, lines: pl.Series) -> "LineLayout":
        head = lines.head(_HEAD_LINES)
        head = head.filter(head.str.len_bytes().cum_sum() <= _HEAD_BYTES)
        worded = head.filter(_has_words(head))
        if len(worded) < _LEAST_LINES:
            return cls()
        stamp, notices = _find_stamp(worded), {}
        if stamp:
            example = worded.str.extract(stamp, 0).drop_nulls()[0].strip()
            notices["stamp"] = f"Most lines open with a counter or stamp, such as {example!r}. It is left out."
        others = head.filter(~_has_words(head) & head.str.contains(r"\S"))
        # Where there is hardly anything else, the numbers are the text.
        wordless = len(others) >= _LEAST_LINES and _LEAST_WORDLESS <= len(others) / (len(others) + len(worded)) <= 0.8
        if wordless:
            notices["wordless"] = f"Lines with no words, such as {others[0].strip()[:40]!r}, are left out."
        layout = cls(stamp=stamp, wordless=wordless, notices=notices)
        if width := _find_width(layout._stripped(head)):
            notices["width"] = f"The text is wrapped at about {width} characters. Each paragraph is read as one line."
        return replace(layout, width=width)

    def _stripped(self, lines: pl.Series) -> pl.Series:
        if self.stamp:
            lines = lines.str.replace(self.stamp, "")
        if self.wordless:
            lines = lines.set(~_has_words(lines), "")
        return lines

    def text_of(self, chunks: Iterable[pl.Series]) -> Iterator[pl.Series]:
        """Yield the lines without their layout."""
        stripped = map(self._stripped, chunks)
        return _unwrapped(stripped, self.width) if self.width else stripped


def _has_words(lines: pl.Series) -> pl.Series:
    return lines.str.contains(_LETTER) & ~lines.str.contains(_NUMBERS_AND_SETTINGS)


def _openings(line: str) -> Iterator[str]:
    """Yield a pattern for each stretch that opens the line, holds a number and ends in a gap or a bracket."""
    pattern, at = f"^{_INDENT}", len(line) - len(line.lstrip().lstrip("\u200e"))
    while (piece := _PIECE.match(line, at)) and at < 60:
        pattern += _SHAPES[piece.lastgroup] if piece.lastgroup else re.escape(piece[0])
        at = piece.end()
        if (piece.lastgroup == "gap" or piece[0] == "]") and _SHAPES["number"] in pattern:
            yield pattern
            if "\t" in piece[0]:  # What follows a tab is another field.
                return


def _find_stamp(lines: pl.Series) -> str | None:
    """Find the longest opening of one shape that most lines have, if it counts them or dates them."""
    shapes = Counter(pattern for line in lines for pattern in _openings(line))
    pattern = max((shape for shape, count in shapes.items() if count > len(lines) / 2), key=len, default=None)
    if pattern is None:
        return None
    stamps = lines.str.extract(pattern, 0).drop_nulls()
    numbers = [tuple(map(int, re.findall("[0-9]{1,18}", stamp))) for stamp in stamps]
    rising = np.mean([before < after for before, after in pairwise(numbers)])
    falling = np.mean([before > after for before, after in pairwise(numbers)])
    timed = stamps.str.contains("[0-9]:[0-9][0-9]").all()
    # Otherwise the number belongs to the text, as in "2 cups of flour".
    if not (max(rising, falling) > 0.8 or timed or stamps.str.contains("\t").all()):
        return None
    spoken = timed and lines.str.contains(pattern + _SPEAKER).sum() > len(stamps) / 2
    return f"{pattern}(?:{_SPEAKER})?" if spoken else pattern


def _runs_on(lines: pl.Series, width: int) -> pl.Series:
    """Mark the lines that were broken because the next word did not fit."""
    following = lines.shift(-1, fill_value="").str.extract(r"\S+", 0).str.len_chars().fill_null(0)
    lengths = lines.str.strip_chars_end().str.len_chars()
    return (following > 0) & (lengths + 1 + following.clip(upper_bound=_LONGEST_WORD) > _RAGGED * width)


def _find_width(lines: pl.Series) -> int | None:
    """Wrapped text has many full lines, which stop in mid-sentence, and shorter ones, which end a sentence.

    The second sign tells it from headlines and other lines that merely have one length.
    """
    written = lines.str.contains(r"\S").to_numpy()
    if written.sum() < _LEAST_LINES:
        return None
    width = int(np.quantile(lines.str.strip_chars_end().str.len_chars().to_numpy()[written], 0.98))
    full, ends = _runs_on(lines, width).to_numpy(), lines.str.contains(_SENTENCE_END).to_numpy()
    closing = written & ~full & np.roll(full, 1)
    if width not in _WIDTHS or full.sum() < 0.4 * written.sum() or closing.sum() < max(0.03 * written.sum(), 3):
        return None
    return width if ends[full].mean() < 0.4 and ends[closing].mean() > 0.7 else None


def _unwrapped(chunks: Iterable[pl.Series], width: int) -> Iterator[pl.Series]:
    waiting = pl.Series([], dtype=pl.String)  # The last paragraph of a chunk may go on in the next.
    for chunk in chunks:
        lines = pl.concat([waiting, chunk])
        runs_on = _runs_on(lines, width)
        last_ends = (~runs_on[:-1]).arg_true()
        done = last_ends[-1] + 1 if len(last_ends) else 0
        waiting = lines[done:]
        if done:
            yield _joined(lines[:done], runs_on[:done])
    yield _joined(waiting, _runs_on(waiting, width))


def _joined(lines: pl.Series, runs_on: pl.Series) -> pl.Series:
    paragraphs = pl.DataFrame({"line": lines, "paragraph": (~runs_on).cum_sum().shift(1, fill_value=0)})
    return paragraphs.group_by("paragraph", maintain_order=True).agg(pl.col("line").str.join(" "))["line"]
