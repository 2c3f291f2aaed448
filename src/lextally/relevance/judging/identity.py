"""Deciding whether ids or texts tell that the rows of several files have the same query and the same product."""

from dataclasses import dataclass
from itertools import combinations

import polars as pl

from lextally.io.names import fold, name_words
from lextally.io.tables.table import Table
from lextally.relevance.data.collection import product_id_column
from lextally.runtime.errors import InputError

# A table comes with what it has of `query_id`, `doc_id` and the model's texts (`text 0` is the query).
IdentifiedTable = tuple[Table, pl.DataFrame]


@dataclass(frozen=True)
class Identity:
    query: str
    product: tuple[str, ...]
    names: tuple[str, ...]  # The texts have these names in the user's files.

    @classmethod
    def choose(cls, sources: list[IdentifiedTable], names: tuple[str, ...]) -> "Identity":
        """Choose the ids if every table has them and means the same by them, and otherwise the texts."""
        fields = tuple(f"text {at}" for at in range(1, len(names)))
        bare_id = any(name_words(product_id_column(table) or "") == ["id"] for table, _ in sources)
        return cls(
            query="query_id" if _ids_serve(sources, "query_id", ("text 0",), doubtful=True) else "text 0",
            product=("doc_id",) if _ids_serve(sources, "doc_id", fields, doubtful=bare_id) else fields,
            names=names,
        )

    def keyed(self, table: Table, frame: pl.DataFrame) -> pl.DataFrame:
        """Add a `query_key` and a `product_key` to the frame."""
        if not {self.query, *self.product} <= set(frame.columns):
            raise InputError(
                f"{table.name} needs the columns {', '.join(self.names)}, or else the same ids as the other files, as "
                f"query_id and doc_id. Its columns are: {table.list_columns()}."
            )
        return frame.with_columns(query_key=self.query_keys(frame), product_key=_joined(self.product))

    def query_keys(self, frame: pl.DataFrame) -> pl.Series:
        cells = frame[self.query]
        if self.query == "query_id":
            return cells
        return cells.replace({cell: fold(cell) for cell in ["", *cells.unique()]})


def _joined(columns: tuple[str, ...]) -> pl.Expr:
    return pl.concat_str(pl.col(columns).str.replace_all(r"\s+", " ").str.strip_chars(), separator="\0")


def _ids_serve(sources: list[IdentifiedTable], key: str, texts: tuple[str, ...], doubtful: bool) -> bool:
    """Tell whether the ids in `key` name the same things in every table. `doubtful` ids often just number the rows."""
    if not all(key in frame.columns for _, frame in sources):
        return False
    with_texts = [
        (table, frame.select(id=key, text=_joined(texts)).filter(pl.col("id") != "").unique())
        for table, frame in sources
        if set(texts) <= set(frame.columns)
    ]
    all_have_texts = len(with_texts) == len(sources)
    if doubtful and all_have_texts and not pl.concat(rows for _, rows in with_texts).unique()["id"].is_unique().all():
        return False
    for (first, ours), (second, theirs) in combinations(with_texts, 2):
        if _renumbered(ours, theirs):
            if all_have_texts:
                return False
            raise InputError(
                f"{first.name} and {second.name} give the same text different values of {key}, as row numbers would. "
                "They cannot be matched to a file that has only ids. Give every file the texts, or lasting ids."
            )
    return True


def _renumbered(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    """Tell whether texts have moved to other ids. An edited title, or a product with two ids, is not enough."""
    kept = first.join(second, on="text").group_by("text").agg(same=(pl.col("id") == pl.col("id_right")).any())["same"]
    reused = not first.join(second, on="id").filter(pl.col("text") != pl.col("text_right")).is_empty()
    return (~kept).sum() > len(kept) / 2 or (reused and not kept.all())
