"""The rows themselves, for the checks that need more than counts: all of them, or a sample when memory is short."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat

import numpy as np
import polars as pl

from lextally.explore.scanning.roles import Roles, codes, is_blank, joined
from lextally.explore.scanning.words import ContentTokenizer
from lextally.io.tables.table import Table
from lextally.runtime.wording import shorten
from lextally.text.tokens import Tokens

EXAMPLES = 6
_QUOTED = 240  # An example quotes at most so many characters.


@dataclass(frozen=True)
class QuotedRow:
    row: int
    place: str
    text: str
    label: str
    note: str = ""


@dataclass(frozen=True, eq=False)
class KeptRows:
    """The rows in memory. A position indexes these arrays, and `numbers` gives its row in the whole data."""

    table: Table
    numbers: np.ndarray
    sources: list[str]
    roles: Roles
    tokenizer: ContentTokenizer

    def __len__(self) -> int:
        return len(self.table)

    @property
    def frame(self) -> pl.DataFrame:
        return self.table.frame

    @cached_property
    def texts(self) -> pl.Series:
        return self.roles.texts(self.frame)

    @cached_property
    def labels(self) -> pl.Series:
        return self.roles.labels(self.table)

    @cached_property
    def tokens(self) -> Tokens:
        return self.tokenizer(self.texts)

    @cached_property
    def characters(self) -> np.ndarray:
        return self.roles.characters(self.frame)

    @cached_property
    def filled(self) -> np.ndarray:
        return ~is_blank(self.texts)

    @cached_property
    def labelled(self) -> np.ndarray:
        return self.filled & (self.labels != "").to_numpy()

    @cached_property
    def classes(self) -> np.ndarray:
        return codes(self.labels)

    @cached_property
    def keys(self) -> pl.Series:
        """What two rows must share, byte for byte, to be copies."""
        return joined(self.frame, self.roles.fields, "\0")

    @cached_property
    def originals(self) -> np.ndarray:
        """The position of the first row with the same text."""
        return first_alike(self.keys)

    @cached_property
    def distinct(self) -> np.ndarray:
        """A mask of the first row with each text."""
        return self.filled & (self.originals == np.arange(len(self)))

    def place(self, position: int) -> str:
        return self.table.row_name(position)

    def locate(self, numbers: Iterable[int]) -> list[int]:
        return np.searchsorted(self.numbers, list(numbers)).tolist()

    def examples(
        self, numbers: Iterable[int], notes: Iterable[str] = (), limit: int = EXAMPLES, around: str = "^"
    ) -> list[QuotedRow]:
        """Quote the first few of the rows with these numbers. A long text is quoted from near the pattern `around`."""
        examples = []
        for at, note in zip(self.locate(islice(numbers, limit)), notes or repeat(""), strict=False):
            text = " | ".join(filter(None, (self.frame[name][at] for name in self.roles.fields)))
            found = pl.Series([text]).str.find(around)[0] or 0
            text = "…" + text[found - _QUOTED // 4 :] if found > _QUOTED // 2 else text
            examples.append(
                QuotedRow(int(self.numbers[at]), self.place(at), shorten(text, _QUOTED), self.labels[at], note)
            )
        return examples


def first_alike(cells: pl.Series) -> np.ndarray:
    frame = cells.alias("cell").to_frame().with_row_index()
    return frame.select(pl.col("index").first().over("cell")).to_series().to_numpy().astype(np.int64)
