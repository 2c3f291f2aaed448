"""Turning published judgements into rated pairs: ids become texts, and all-positive judgements get negatives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from lextally.io.columns.choosing import ROLE_WORDS, choose_column, choose_text, suggested_columns
from lextally.io.columns.grades import parse_names, read_grades
from lextally.io.names import fold
from lextally.io.tables.table import Table
from lextally.relevance.data.collection import Queries, join, product_id_column, published_grades, query_id_column
from lextally.relevance.data.ratings import DRAWN, RatingColumns, Ratings, choose_fields
from lextally.relevance.model.constants import CURRENT
from lextally.relevance.search.index import Index
from lextally.relevance.search.retrieval import Retriever
from lextally.relevance.search.sources import Collection
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice, progress
from lextally.text.tokenizer import Tokenizer

_FEW_NEGATIVES = 0.2  # Binary judgements with a smaller share of negatives are a list of what is relevant.
_NEGATIVES_PER_POSITIVE, _MIN_NEGATIVES = 4, 8  # Both apply to each query.


def read_ratings(table: Table, sources: Collection, given: RatingColumns, tokenizer: Tokenizer, seed: int) -> Ratings:
    """Read a table of judgements, and look up in `sources` any texts that it names by id."""
    _refuse_bare_ids(table, sources, given)
    if sources.is_empty:
        return Ratings.of(table, given)
    taken = given.weighing(table)
    table, grade = _with_grade(table, given.grade, taken, sources.id_column)
    names = given.grades or published_grades(table.labels(grade))
    text, catalog = _fields(table, sources, given)
    queries = None if sources.queries is None else Queries.of(sources.queries, given.query)
    query = choose_column(table, "query", given.query, [grade, *taken]) if queries is None else "query"
    table = join(table, queries, catalog, sources.id_column)
    given = replace(given, query=query, text=text, grade=grade, grades=names)
    if sources.catalog is not None and text:
        table = _with_negatives(table, sources.catalog, given, tokenizer, seed)
    return Ratings.of(table, given)


def _refuse_bare_ids(table: Table, sources: Collection, given: RatingColumns) -> None:
    """An id read as a text would train a model that knows nothing of any other query or product."""
    query_id, product_id = query_id_column(table), product_id_column(table)
    has_query = bool(given.query or suggested_columns(table, ROLE_WORDS["query"]))
    others = [name for name in table.columns if name not in (query_id, product_id, "id")]
    if query_id and not has_query and sources.queries is None:
        raise InputError(f"{table.name} names its queries by id. Give their texts with {option('queries')}.")
    only_grades = len(others) <= (2 if has_query and sources.queries is None else 1)
    if product_id and only_grades and not given.text and sources.products is None:
        raise InputError(f"{table.name} names its products by id. Give their texts with {option('catalog')}.")


def _fields(table: Table, sources: Collection, given: RatingColumns) -> tuple[Sequence[str] | str | None, Table | None]:
    """Return the text columns, and the catalogue if they have to be looked up in it."""
    if (catalog := sources.catalog) is None:
        return given.text, None
    id_column, own = product_id_column(catalog, sources.id_column), set(map(fold, table.columns))
    if given.text:
        fields = choose_text(catalog, given.text)
    elif isinstance(sources.products, Index):
        fields = list(sources.products.fields)
    elif product_id_column(table) is not None or fold(id_column or "") in own:
        fields = choose_fields(catalog, [id_column, *given.apart])
    else:
        fields = choose_fields(table, [*given.apart, *(name for name in table.columns if name not in catalog.columns)])
    return fields, None if own.issuperset(map(fold, fields)) else catalog


def _with_grade(table: Table, grade: str | None, taken: list[str], id_column: str | None) -> tuple[Table, str]:
    """Find the column of grades. A bare list of queries and products, such as clicks, gets one that says 1."""
    ids = [product_id_column(table) or id_column, query_id_column(table)]
    others = [name for name in table.columns if name not in [*ids, *taken]]
    if grade is None and ids[0] and set(others) <= set(suggested_columns(table, ROLE_WORDS["query"])):
        return replace(table, frame=table.frame.with_columns(grade=pl.lit("1"))), "grade"
    return table, choose_column(table, "grade", grade, taken)


def _with_negatives(table: Table, catalog: Table, given: RatingColumns, tokenizer: Tokenizer, seed: int) -> Table:
    """Add unjudged products at the lowest grade, if the table has next to no negatives of its own."""
    assert given.query and given.grade
    query, grade, names = given.query, given.grade, parse_names(given.grades)
    fields, gains = sorted(choose_text(table, given.text)), read_grades(table, grade, names) - (1 if names else 0)
    if not _lacks_negatives(gains[~np.isnan(gains)], named=names is not None):
        return table
    rows, products = _draw(table, query, gains > 0, Index.of_words(catalog, fields, tokenizer, CURRENT), seed)
    lowest = names[0] if names else "0"
    notice(
        f"The judgements have few negatives or none, so {len(rows):,} unjudged products join them as {lowest}. "
        "The grader's scores say how well it tells these from the judged ones, not how well it agrees with raters."
    )
    # A new row repeats one of its query's, so that it has the query's group, date and weight.
    whole = table.take(np.concatenate([np.arange(len(table)), rows]))
    drawn = {fold(column.name): column for column in catalog.frame[products]}
    if (ours := product_id_column(table)) and (theirs := product_id_column(catalog)):
        drawn[fold(ours)] = drawn[fold(theirs)]
    drawn.pop(fold(query), None)
    drawn[fold(grade)] = pl.Series([lowest] * len(rows), dtype=pl.String)
    columns = [
        pl.concat([own, drawn[fold(own.name)].alias(own.name)]) for own in table.frame if fold(own.name) in drawn
    ]
    is_drawn = pl.Series(DRAWN, np.arange(len(whole)) >= len(table)).cast(pl.String)
    return replace(whole, frame=whole.frame.with_columns(*columns, is_drawn), typed={})


def _draw(table: Table, column: str, positive: np.ndarray, index: Index, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw negatives for the queries in `column`. Return a row of each one's query, and its row in the catalogue."""
    judged = pl.DataFrame({"query": table.labels(column), "key": index.keys_of(table), "positive": positive})
    by_query = judged.with_row_index("row").group_by("query", maintain_order=True)
    queries = by_query.agg(pl.first("row"), pl.col("key"), pl.sum("positive"))
    retriever, keys, random = Retriever(index), index.keys(), np.random.default_rng(seed)
    parsed, rows, products = retriever.parse(queries["query"]), [], []
    with progress("Drawing negatives", len(queries)) as advance:
        for query, (_, row, judged_keys, positives) in zip(parsed, queries.iter_rows(), strict=True):
            wanted = max(_NEGATIVES_PER_POSITIVE * positives, _MIN_NEGATIVES)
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
    """Tell whether nearly all the gains are one positive grade, or are TREC's 1 and 2 without its 0."""
    levels = set(gains[gains > 0].tolist())
    if len(levels) == 1:
        return bool(np.mean(gains <= 0) < _FEW_NEGATIVES)
    return levels == {1, 2} and not named and bool((gains > 0).all())
