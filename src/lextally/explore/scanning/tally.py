"""The raw counts of a stretch of rows. They add up, so chunks, files and workers are one mechanism."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from lextally.counts.features import word_counts
from lextally.explore.scanning.roles import Roles, codes, is_blank
from lextally.explore.scanning.words import HTML_TAG, ContentTokenizer
from lextally.io.tables.table import Table
from lextally.runtime.errors import option
from lextally.runtime.memory import check_fits
from lextally.text.tokens import Tokens

MEASURES = ("words", "content_words", "characters")
_SUMS = ("count", "rows", "missing", "html")  # Every other column is part of the key.
_BYTES_PER_ENTRY = 160  # An entry takes this much while two frames are being added up.


@dataclass(frozen=True)
class RawCounts:
    """Tables of counts. Beside each stand its key columns, and after the colon those that are summed."""

    words: pl.DataFrame  # word: count, rows
    class_words: pl.DataFrame  # label, word: count
    markup: pl.DataFrame  # word: count
    lengths: pl.DataFrame  # file, label, empty, measure, length: rows
    columns: pl.DataFrame  # column: rows, missing, html
    gaps: pl.DataFrame  # columns (the names of those that a row lacks): rows
    queries: pl.DataFrame  # query: rows

    @classmethod
    def of(cls, table: Table, file: int, roles: Roles, tokenizer: ContentTokenizer) -> tuple["RawCounts", Tokens]:
        """Count a table, and return its tokens too, with one document for each cell of text."""
        frame, rows, width = table.frame, len(table), len(roles.text)
        row_by_row = np.arange(rows * width).reshape(width, rows).T.ravel()
        cells, markup = tokenizer.with_markup(pl.concat([frame[name] for name in roles.text]).gather(row_by_row))
        tokens = Tokens(cells.ids, cells.offsets[::width].copy(), cells.vocabulary)
        names, labels = pl.Series("word", tokens.vocabulary.words, pl.String), roles.labels(table)
        counts = word_counts(tokens)
        words = pl.DataFrame({"word": names, "count": counts.column_totals(), "rows": counts.document_frequency()})
        content = np.concatenate([[0], np.cumsum(~tokenizer.is_stop(names)[tokens.ids])])[tokens.offsets]
        lengths = pl.DataFrame(
            {"label": labels, "empty": is_blank(roles.texts(frame))}
            | dict(zip(MEASURES, (tokens.lengths, np.diff(content), roles.characters(frame)), strict=True))
        ).unpivot(MEASURES, index=["label", "empty"], variable_name="measure", value_name="length")
        blanks = {name: is_blank(frame[name]) for name in frame.columns}
        columns = [(c.name, rows, int(blanks[c.name].sum()), c.str.contains(HTML_TAG).sum()) for c in frame]
        queries = frame[roles.query].str.strip_chars() if roles.query else labels.clear()
        parts = (
            words.filter(pl.col("rows") > 0),
            _class_words(tokens, names, labels if roles.label else labels.clear()),
            pl.DataFrame(list(markup.items()), {"word": pl.String, "count": pl.Int64}, orient="row"),
            lengths.with_columns(file=file).group_by(pl.all()).len("rows"),
            pl.DataFrame(columns, ["column", "rows", "missing", "html"], orient="row"),
            _gaps(blanks),
            queries.alias("query").value_counts(name="rows"),
        )
        return cls(*(part.cast({name: pl.Int64 for name in _SUMS if name in part.columns}) for part in parts)), cells

    def by_label(self, roles: Roles) -> "RawCounts":
        """Count a row that has several labels under each of them."""
        if not roles.label_separator:
            return self
        words, lengths = (
            frame.with_columns(roles.split(frame["label"])).explode("label", empty_as_null=False)
            for frame in (self.class_words, self.lengths)
        )
        return replace(self, class_words=words.group_by("label", "word").sum(), lengths=lengths)

    @property
    def entries(self) -> int:
        return sum(getattr(self, field.name).height for field in fields(self))

    @classmethod
    def total(cls, tallies: Iterable["RawCounts"], budget: int) -> "RawCounts":
        """Add up tallies. They wait until they outweigh the total so far, which keeps the work linear."""
        waiting: list[RawCounts] = []
        for tally in tallies:
            waiting.append(tally)
            if sum(part.entries for part in waiting) > 2 * waiting[0].entries:
                waiting = [cls._added(waiting)]
                needed = waiting[0].entries * _BYTES_PER_ENTRY
                check_fits(
                    needed, budget, "The vocabulary so far", f"explore a share of the rows with {option('sample', 0.1)}"
                )
        return cls._added(waiting)

    @classmethod
    def _added(cls, tallies: Sequence["RawCounts"]) -> "RawCounts":
        if len(tallies) == 1:
            return tallies[0]
        frames = [pl.concat([getattr(tally, field.name) for tally in tallies]) for field in fields(cls)]
        return cls(*(frame.group_by(pl.exclude(_SUMS), maintain_order=True).sum() for frame in frames))


def _class_words(tokens: Tokens, names: pl.Series, labels: pl.Series) -> pl.DataFrame:
    keys = np.repeat(codes(labels), tokens.lengths) * len(names) + tokens.ids if len(labels) else tokens.ids[:0]
    keys, counts = np.unique(keys, return_counts=True)
    label, word = np.divmod(keys, max(len(names), 1))
    frame = pl.DataFrame({"label": labels.unique().sort().gather(label), "word": names.gather(word), "count": counts})
    return frame.filter(pl.col("label") != "")


def _gaps(blanks: dict[str, np.ndarray]) -> pl.DataFrame:
    names = [name for name, blank in blanks.items() if blank.any()]
    counted = []
    if names:
        patterns = pl.DataFrame([blanks[name] for name in names], orient="col").group_by(pl.all()).len("rows")
        for *pattern, rows in patterns.iter_rows():
            counted.append(("\0".join(name for name, blank in zip(names, pattern, strict=True) if blank), rows))
    return pl.DataFrame(counted, {"columns": pl.String, "rows": pl.Int64}, orient="row").filter(pl.col("columns") != "")
