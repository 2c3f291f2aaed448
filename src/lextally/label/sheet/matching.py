"""Pairing the rows of a sheet with those of the data.

A row's id is a digest of its cells on the day that it joined the sheet. It lasts however the sheet is sorted or
corrected, and the data needs no ids of its own. But the data changes too, older sheets have no ids, and a careless sort
leaves them behind. So rows are paired on the strongest evidence first, and those that are left over on the next.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from lextally.io.tables.table import Table

_EVIDENCE = (["id", "text", "others"], ["text", "others"], ["id", "text"], ["text"], ["id"])
_TYPO_EDITS, _TYPO_CANDIDATES = 3, 2000


def row_ids(frame: pl.DataFrame) -> pl.Series:
    """Make ids such as `r3fa9c01b22de`, which no spreadsheet takes for numbers. A second copy's ends in `.2`."""
    ids, copies = [], Counter[str]()
    for cells in frame.select(pl.concat_str(pl.all(), separator="\x1f")).to_series():
        stem = "r" + hashlib.blake2b(cells.encode(), digest_size=6).hexdigest()
        copies[stem] += 1
        ids.append(stem if copies[stem] == 1 else f"{stem}.{copies[stem]}")
    return pl.Series("id", ids, pl.String)


def joined(table: Table, columns: Sequence[str]) -> pl.Series:
    cells = [table.column(name) for name in columns]
    return pl.select(pl.concat_str(cells, separator="\n").str.strip_chars()).to_series()


def evidence(table: Table, ids: pl.Series, text: Sequence[str], others: Sequence[str]) -> pl.DataFrame:
    """Gather what each row is known by. Leading zeros are dropped, as a spreadsheet may save 00123 as 123."""
    cells = pl.DataFrame({"text": plain(joined(table, text))})
    cells = cells.with_columns(others=plain(joined(table, others)) if others else pl.lit(""))
    return cells.select(pl.all().str.replace_all(r"(^| )0+(\d)", "${1}${2}")).with_columns(id=ids)


def plain(texts: pl.Series) -> pl.Series:
    """Remove the apostrophes and the white space that saving a text may change."""
    return texts.str.replace_all(r"(^|\n)'+", " ").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()


def match(wanted: pl.DataFrame, among: pl.DataFrame) -> np.ndarray:
    """Find the place of each wanted row among the others, or -1. No place is given twice."""
    places = np.full(len(wanted), -1)
    left, right = wanted.with_row_index("row"), among.with_row_index("place")
    for keys in _EVIDENCE:
        copy = pl.int_range(pl.len()).over(keys)  # Rows that cannot be told apart are paired in order.
        pairs = left.with_columns(copy=copy).join(right.with_columns(copy=copy), on=[*keys, "copy"])
        places[pairs["row"].to_numpy()] = pairs["place"].to_numpy()
        left = left.join(pairs, on="row", how="anti", maintain_order="left")
        right = right.join(pairs, on="place", how="anti", maintain_order="left")
        if left.is_empty() or right.is_empty():
            return places

    # What remains may differ by a corrected typo. Among very many candidates, a near text would be a coincidence.
    candidates: dict[str, dict[int, str]] = defaultdict(dict)
    for place, text, others in right.select("place", "text", "others").iter_rows():
        candidates[others][place] = text
    for row, text, others in left.select("row", "text", "others").iter_rows():
        texts, edits = candidates[others], min(_TYPO_EDITS, len(text) // 5)
        if 0 < len(texts) <= _TYPO_CANDIDATES and (
            nearest := process.extractOne(text, texts, scorer=OSA.distance, score_cutoff=edits)
        ):
            places[row] = nearest[2]
            del texts[nearest[2]]
    return places
