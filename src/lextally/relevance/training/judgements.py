"""From published judgements to rated pairs: ids become texts, and judgements that are all positive get negatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lextally.io.columns.choosing import ROLE_WORDS, choose_column, choose_text, suggested_columns
from lextally.io.columns.grades import parse_names, read_grades
from lextally.io.names import fold
from lextally.io.reading import Reading
from lextally.io.tables.table import Table
from lextally.io.trec import read_queries
from lextally.relevance.data.collection import Queries, join, product_id_column, published_grades, query_id_column
from lextally.relevance.data.ratings import DRAWN, RatingColumns, Ratings, choose_fields
from lextally.relevance.search.index import Index, open_products
from lextally.relevance.search.retrieval import Retriever
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice, progress
from lextally.text.tokenizer import Tokenizer

_FEW_NEGATIVES = 0.2  # Binary judgements with a smaller share of negatives are a list of what is relevant.
_NEGATIVES_PER_POSITIVE, _FEWEST_NEGATIVES = 4, 8  # For each query.


@dataclass(frozen=True, eq=False)
class Collection:
    """The tables that judgements refer to by id."""

    queries: Table | None = None
    products: Table | Index | None = None
    id_column: str | None = None  # Of the products, where the user named it.

    @classmethod
    def open(cls, queries: Any, catalog: Any, id_column: str | None, reading: Reading | None = None) -> "Collection":
        if catalog is None and id_column is not None:
            raise InputError(f"{option('id')} names a column of the catalogue. Give {option('catalog')} too.")
        products = None if catalog is None else open_products(catalog, reading)
        if isinstance(products, Index):
            id_column = id_column or products.id_column
        return cls(None if queries is None else read_queries(queries, reading), products, id_column)

    @property
    def catalog(self) -> Table | None:
        return self.products.table if isinstance(self.products, Index) else self.products

    def ratings(self, table: Table, given: RatingColumns, tokenizer: Tokenizer, seed: int) -> Ratings:
        """The rows of `table` with their texts."""
        self._refuse_bare_ids(table, given.query, given.text)
        if self.queries is None and self.products is None:
            return Ratings.of(table, given)
        taken = given.weighing(table)
        table, grade = _with_grade(table, given.grade, taken, self.id_column)
        names = given.grades or published_grades(table.labels(grade))
        text, catalog = self._fields(table, given.text, given.apart)
        queries = None if self.queries is None else Queries.of(self.queries, given.query)
        query = choose_column(table, "query", given.query, [grade, *taken]) if queries is None else "query"
        table = join(table, queries, catalog, self.id_column)
        if self.catalog is not None and text:
            pairs = _Pairs(table, query, sorted(choose_text(table, text)), grade, parse_names(names))
            table = pairs.with_negatives(self.catalog, tokenizer, seed)
        return Ratings.of(table, replace(given, query=query, text=text, grade=grade, grades=names))

    def _refuse_bare_ids(self, table: Table, query: str | None, text: Sequence[str] | str | None) -> None:
        """An id read as a text would train a model that knows nothing of any other query or product."""
        query_id, product_id = query_id_column(table), product_id_column(table)
        has_query = bool(query or suggested_columns(table, ROLE_WORDS["query"]))
        others = [name for name in table.columns if name not in (query_id, product_id, "id")]
        if query_id and not has_query and self.queries is None:
            raise InputError(f"{table.name} names its queries by id. Give their texts with {option('queries')}.")
        only_grades = len(others) <= (2 if has_query and self.queries is None else 1)
        if product_id and only_grades and not text and self.products is None:
            raise InputError(f"{table.name} names its products by id. Give their texts with {option('catalog')}.")

    def _fields(
        self, table: Table, text: Sequence[str] | str | None, apart: Sequence[str | None]
    ) -> tuple[Sequence[str] | str | None, Table | None]:
        """The text columns, and the catalogue if they have to be looked up in it."""
        if (catalog := self.catalog) is None:
            return text, None
        id_column, own = product_id_column(catalog, self.id_column), set(map(fold, table.columns))
        has_ids = product_id_column(table) is not None or fold(id_column or "") in own
        if text:
            fields = choose_text(catalog, text)
        elif isinstance(self.products, Index):
            fields = list(self.products.fields)
        elif has_ids:
            fields = choose_fields(catalog, [id_column, *apart])
        else:
            fields = choose_fields(table, [*apart, *(name for name in table.columns if name not in catalog.columns)])
        return fields, None if own.issuperset(map(fold, fields)) else catalog


def _with_grade(table: Table, grade: str | None, taken: list[str], id_column: str | None) -> tuple[Table, str]:
    """The column of grades. A bare list of queries and products, such as clicks, says that each pair is relevant."""
    ids = [product_id_column(table) or id_column, query_id_column(table)]
    others = [name for name in table.columns if name not in [*ids, *taken]]
    if grade is None and ids[0] and set(others) <= set(suggested_columns(table, ROLE_WORDS["query"])):
        return replace(table, frame=table.frame.with_columns(grade=pl.lit("1"))), "grade"
    return table, choose_column(table, "grade", grade, taken)


@dataclass(frozen=True, eq=False)
class _Pairs:
    table: Table
    query: str
    fields: list[str]
    grade: str
    names: tuple[str, ...] | None

    def with_negatives(self, catalog: Table, tokenizer: Tokenizer, seed: int) -> Table:
        """The table, with unjudged products at the lowest grade if it has next to no negatives of its own."""
        table, gains = self.table, read_grades(self.table, self.grade, self.names) - (1 if self.names else 0)
        if not _lacks_negatives(gains[~np.isnan(gains)], named=self.names is not None):
            return table
        rows, products = self._draw(Index.of_words(catalog, self.fields, tokenizer), gains > 0, seed)
        lowest = self.names[0] if self.names else "0"
        notice(
            f"The judgements have few negatives or none, so {len(rows):,} unjudged products join them as {lowest}. "
            "The grader's scores say how well it tells these from the judged ones, not how well it agrees with raters."
        )
        # A new row repeats one of its query's, so that it has the query's group, date and weight.
        whole = table.take(np.concatenate([np.arange(len(table)), rows]))
        drawn = {fold(column.name): column for column in catalog.frame[products]}
        if (ours := product_id_column(table)) and (theirs := product_id_column(catalog)):
            drawn[fold(ours)] = drawn[fold(theirs)]
        drawn.pop(fold(self.query), None)
        drawn[fold(self.grade)] = pl.Series([lowest] * len(rows), dtype=pl.String)
        columns = [
            pl.concat([column, drawn[fold(column.name)].alias(column.name)])
            for column in table.frame
            if fold(column.name) in drawn
        ]
        is_drawn = pl.Series(DRAWN, np.arange(len(whole)) >= len(table)).cast(pl.String)
        return replace(whole, frame=whole.frame.with_columns(*columns, is_drawn), typed={})

    def _draw(self, index: Index, positive: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """For each negative: a row of its query, and its own row in the catalogue."""
        judged = {"query": self.table.labels(self.query), "key": index.keys_of(self.table), "positive": positive}
        queries = (
            pl.DataFrame(judged)
            .with_row_index("row")
            .group_by("query", maintain_order=True)
            .agg(pl.first("row"), pl.col("key"), pl.sum("positive"))
        )
        retriever, keys, random = Retriever(index), index.keys(), np.random.default_rng(seed)
        rows, products = [], []
        with progress("Drawing negatives", len(queries)) as advance:
            for query, (_, row, judged_keys, positives) in zip(
                retriever.parse(queries["query"]), queries.iter_rows(), strict=True
            ):
                wanted = max(_NEGATIVES_PER_POSITIVE * positives, _FEWEST_NEGATIVES)
                # Candidates alone would teach the grader that a product with none of the query's words is relevant.
                hard, known = random.permutation(retriever.candidates(query).rows), np.array(judged_keys, np.uint64)
                hard = hard[~np.isin(keys[hard], known)][: wanted // 2]
                easy = random.choice(len(index), min(wanted + len(known), len(index)), replace=False)
                easy = easy[~np.isin(keys[easy], known) & ~np.isin(easy, hard)]
                chosen = np.concatenate([hard, easy])[:wanted]
                rows += [row] * len(chosen)
                products += chosen.tolist()
                advance(1)
        return np.array(rows, int), np.array(products, int)


def _lacks_negatives(gains: np.ndarray, named: bool) -> bool:
    """Whether these are all or nearly all of one positive grade, or are TREC's 1 and 2 without its 0."""
    levels = set(gains[gains > 0].tolist())
    if len(levels) == 1:
        return bool(np.mean(gains <= 0) < _FEW_NEGATIVES)
    return levels == {1, 2} and not named and bool((gains > 0).all())
