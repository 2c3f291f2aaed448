"""Labels that are given as a score for every class: `[0, 1, 0]` by position, or `{"spam": 1.0, "ham": 0.0}` by name."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from lextally.runtime.errors import InputError, option
from lextally.runtime.wording import shorten

_SCORE = r"(?:0(?:\.\d*)?|1(?:\.0*)?|\d(?:\.\d*)?e-\d+|[01]\.0*e\+00|[Tt]rue|[Ff]alse)"
# A typed list is read as `0|1|0`, JSON, Python and NumPy print one in brackets, and a string may be `0,1,0`.
_VECTOR = rf"^(?:{_SCORE}(?:\|{_SCORE})+|\[\s*{_SCORE}(?:[,\s]+{_SCORE})+\s*\]|{_SCORE}(?:, ?{_SCORE}){{2,}})$"
_COUNTS = r"^(?:\d+(?:\|\d+){2,}|\[\s*\d+(?:[,\s]+\d+){2,}\s*\])$"
_ITEM = r"[\w.+-]+"
_EMPTY = ("", "[]")
_THRESHOLD = 0.5


def scored_labels(cells: pl.Series, names: Sequence[str] = ()) -> dict[str, list[str]]:
    """Map each cell that holds scores to its labels. Positions are called by `names`, or else numbered from 0."""
    if width := vector_width(cells):
        if names and len(names) != width:
            raise InputError(
                f"The column {cells.name!r} has {width:,} labels in each row, but {len(names):,} are named. "
                f"Give {option('classes')} one name for each position, in order."
            )
        names = names or [str(position) for position in range(width)]
        vectors = cells.filter(~cells.is_in(_EMPTY)).unique(maintain_order=True)
        if len(odd := vectors.filter(~vectors.str.contains(_VECTOR) | (vectors.str.count_matches(_ITEM) != width))):
            raise InputError(
                f"Most rows of the column {cells.name!r} have {width:,} scores from 0 to 1, but one has "
                f"{shorten(odd[0])!r}. Give it a score for each label."
            )
        return {cell: _chosen(dict(zip(names, _vector(cell), strict=True))) for cell in vectors}
    objects = {cell: _named_scores(cell) for cell in cells.filter(cells.str.starts_with("{")).unique()}
    return {cell: _chosen(scores) for cell, scores in objects.items() if scores is not None}


def vector_width(cells: pl.Series) -> int:
    """Give the length of the vectors of scores that fill a column, or 0. Lists of class numbers differ in length."""
    widths = cells.filter(cells.str.contains(_VECTOR)).str.count_matches(_ITEM)
    if not len(widths):
        return 0
    width, filled = widths.mode().sort()[0], int((~cells.is_in(_EMPTY)).sum())
    # `[0, 1]` may be two class numbers, but a longer list of 0 and 1 cannot, so it need only be the usual shape.
    return width if (widths == width).sum() >= filled * (1 if width == 2 else 0.5) else 0


def unscored_rows(cells: pl.Series) -> pl.Series | None:
    """Mark the empty cells of a column that scores every class. Nobody annotated them, as "none" would be all zeros."""
    if not (empty := cells.is_in([*_EMPTY, "{}"])).any():
        return None
    # Objects that name only the labels that apply are different: there, an empty one is an answer.
    objects = cells.filter(cells.str.contains(r"^\{.*:\s*(?:0|[Ff]alse)")).head(1)
    return empty if vector_width(cells) or scored_labels(objects) else None


def holds_counts(cells: pl.Series) -> bool:
    """Tell vote counts such as `[3, 0, 0]` from lists of class numbers, which vary in length and repeat no number."""
    filled = cells.filter(~cells.is_in(_EMPTY))
    if not filled.str.contains(_COUNTS).all() or vector_width(filled):
        return False
    numbers = filled.str.extract_all(_ITEM)
    return numbers.list.len().n_unique() == 1 and (numbers.list.n_unique() < numbers.list.len()).any()


def _vector(cell: str) -> list[float]:
    return [float({"true": 1, "false": 0}.get(item, item)) for item in re.findall(_ITEM, cell.lower())]


def _named_scores(cell: str) -> dict[str, float] | None:
    for parse in (json.loads, ast.literal_eval):  # pandas writes a dict to CSV as Python prints it.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            scores = parse(cell)
            if isinstance(scores, dict) and all(score is None or 0 <= score <= 1 for score in scores.values()):
                return {str(name).strip(): score or 0 for name, score in scores.items()}
    return None


def _chosen(scores: dict[str, float]) -> list[str]:
    """Choose the labels that reach the threshold.

    Among probabilities that add up to 1, the likeliest is always chosen.
    """
    chosen = [name for name, score in scores.items() if score >= _THRESHOLD]
    return [max(scores, key=scores.__getitem__)] if not chosen and abs(sum(scores.values()) - 1) < 0.02 else chosen
