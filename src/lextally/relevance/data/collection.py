"""Joining a published test collection, whose judgements or results name queries and products by id.

The usual names of the columns are those of TREC, BEIR, WANDS, ESCI and Quepid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lextally.io.columns.choosing import only_column
from lextally.io.names import fold, name_words
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice

# Names are compared without their spaces, hyphens and underscores. An earlier one is preferred.
_QUERY_IDS = ("queryid", "qid", "topicid")
_QUERY_TEXTS = ("query", "querytext", "searchterm", "keywords")
_PRODUCT_IDS = ("docid", "productid", "corpusid", "documentid", "itemid", "productuid", "docno", "pid", "sku", "asin")
_LOCALES = ("productlocale",)  # ESCI gives a product the same id in each country's shop.
_NAMED_GRADES = (
    ("Irrelevant", "Partial", "Exact"),  # WANDS has these.
    ("I", "C", "S", "E"),  # ESCI has these, or the next.
    ("Irrelevant", "Complement", "Substitute", "Exact"),
)
_IDS_SHOWN = 5


def _named(table: Table, names: Sequence[str]) -> str | None:
    columns = {"".join(name_words(column)): column for column in reversed(table.columns)}
    return next((columns[name] for name in names if name in columns), None)


def product_id_column(table: Table, given: str | None = None) -> str | None:
    """Find the column of product ids in a catalogue, in judgements or in results."""
    if given is not None:
        return table.resolve(given)
    if table.columns == ["1", "2"]:  # A file without a header has an id and a text, as in MS MARCO.
        return "1"
    return _named(table, [*_PRODUCT_IDS, "id"])


def matching_id_column(table: Table, catalog_id: str) -> str | None:
    """Find the column of judgements or results that has the ids of this column of a catalogue."""
    # A bare `id` beside a `product_id` numbers the judgements, as in WANDS.
    same = "".join(name_words(catalog_id))
    return _named(table, [*_PRODUCT_IDS, "id"] if same == "id" else [same, *_PRODUCT_IDS, "id"])


def query_id_column(table: Table) -> str | None:
    """Find the column of query ids in judgements or results."""
    return _named(table, _QUERY_IDS)


def published_grades(cells: pl.Series) -> tuple[str, ...] | None:
    """Return the names of these grades, worst first, if they are those of WANDS or ESCI."""
    used = {fold(cell) for cell in cells.unique()} - {""}
    return next((names for names in _NAMED_GRADES if used and used <= set(map(fold, names))), None)


def _unique_keys(table: Table, column: str, locale: str | None) -> pl.Series:
    """Return each row's id, with its locale if one is named. An empty or repeated id is refused."""
    ids, keys = table.labels(column), _keys(table, column, locale)
    if (ids == "").any():
        raise InputError(f"The id on {table.place((ids == '').arg_true()[0])} is empty. Give every row its own id.")
    if not (first := keys.is_first_distinct()).all():
        again = (~first).arg_true()[0]
        before = (keys == keys[again]).arg_true()[0]
        raise InputError(
            f"The id {ids[again]!r} is on {table.place(before)} and again on {table.place(again)}. "
            "Give every row its own id."
        )
    return keys


def refuse_repeated_ids(table: Table, column: str) -> None:
    _unique_keys(table, column, _named(table, _LOCALES))


def _keys(table: Table, column: str, locale: str | None) -> pl.Series:
    return table.labels(column) + " in " + table.labels(locale) if locale else table.labels(column)


@dataclass(frozen=True, eq=False)
class Queries:
    name: str
    ids: pl.Series
    texts: pl.Series
    numbered: bool = False  # The table had no ids.

    @classmethod
    def of(cls, table: Table, query: str | None = None) -> "Queries":
        """Read a table of queries. Without a column of ids they are numbered from 1."""
        key = "1" if table.columns == ["1", "2"] else _named(table, [*_QUERY_IDS, "id"])
        others = [name for name in table.columns if name != key]
        text = query or _named(table, [*_QUERY_TEXTS, "text", "question"]) or only_column(table, others, "query")
        if not len(table):
            raise InputError(f"{table.name} has no queries.")
        if key is None:
            numbers = pl.Series(np.arange(len(table)) + 1).cast(pl.String)
            return cls(table.name, numbers, table.column(text), numbered=True)
        refuse_repeated_ids(table, key)
        return cls(table.name, table.labels(key), table.column(text))


def _query_column(table: Table) -> str | None:
    return query_id_column(table) or _named(table, _QUERY_TEXTS)


def spells_out(table: Table, queries: Queries) -> bool:
    """Tell whether the table gives its queries as texts alone, so that there is nothing to look up."""
    if query_id_column(table) or not (column := _query_column(table)):
        return False
    return not set(map(fold, table.labels(column).unique())).isdisjoint(map(fold, queries.texts))


def join(
    table: Table, queries: Queries | None, catalog: Table | None, product_id: str | None = None, *, ranked: bool = False
) -> Table:
    """Look up each row's ids. A row whose id is lacking is left out, with a notice that counts and names them.

    The query's text goes in a column `query`, and the catalogue's columns keep their names. Where `table` has a column
    of the same name, its own stays. In a `ranked` list, an unknown product keeps its place and gets empty cells, as
    leaving it out would promote the results below it.
    """
    known = np.ones(len(table), bool)
    added: list[pl.Series] = []
    if queries is not None:
        column = _query_column(table) or _refuse_no_ids(table, "query", "query_id")
        if queries.numbered:
            notice(f"{queries.name} has no column of ids, so its queries are numbered from 1.")
        query_rows = _find(table, table.labels(column), queries.ids, queries.name)
        known &= query_rows >= 0
        if column == "query":  # The column held ids, and makes way for the texts.
            table = replace(table, frame=table.frame.rename({"query": "query_id"}), typed={})
        added.append(queries.texts.gather(query_rows).alias("query"))
    if catalog is not None:
        product_rows = _find_products(table, catalog, product_id, "have no text" if ranked else None)
        known &= ranked | (product_rows >= 0)
        added += pl.concat([catalog.frame, catalog.frame.clear(1).fill_null("")])[product_rows].get_columns()
    if not known.any():
        raise InputError(f"No row of {table.name} has both a known query and a known product.")
    columns: dict[str, pl.Series] = {}
    for cells in [*table.frame, *added]:
        columns.setdefault(fold(cells.name), cells)
    return replace(table, frame=pl.DataFrame(list(columns.values()))).take(known)


def listed_products(
    run: Table, queries: Queries | None, catalog: Table, product_id: str | None
) -> tuple[Queries, list[np.ndarray]]:
    """Return the queries, which a table may spell out itself, and the catalogue's rows that it lists for each."""
    query_id, text = query_id_column(run), _named(run, _QUERY_TEXTS)
    if queries is None:
        if text is None:
            raise InputError(f"{run.name} lacks the texts of its queries. Give them with {option('queries')}.")
        asked = replace(run, frame=pl.DataFrame([run.labels(name) for name in (query_id, text) if name]), typed={})
        queries = Queries.of(asked.take(asked.frame.to_struct().is_first_distinct()), text)
        wanted, keys = run.labels(query_id or text), queries.ids if query_id else queries.texts
    elif text and (spells_out(run, queries) or (query_id and queries.numbered)):
        wanted, keys = (
            pl.Series(list(map(fold, cells)), dtype=pl.String) for cells in (run.column(text), queries.texts)
        )
    else:
        wanted, keys = run.labels(_query_column(run) or _refuse_no_ids(run, "query", "query_id")), queries.ids
    distinct = keys.unique(maintain_order=True)
    owners, rows = _find(run, wanted, distinct, queries.name), _find_products(run, catalog, product_id, "are left out")
    found = pl.DataFrame({"owner": owners, "row": rows})
    if position := _named(run, ("position", "rank")):
        found = found[np.argsort(run.numbers(position, allow_empty=True), kind="stable")]
    found = found.filter(pl.col("owner") >= 0, pl.col("row") >= 0)
    lists = {distinct[owner]: listed for owner, listed in found.group_by("owner").agg("row").iter_rows()}
    return queries, [np.array(lists.get(key, []), np.int64) for key in keys]


def _refuse_no_ids(table: Table, what: str, usual: str) -> str:
    raise InputError(
        f"{table.name} has no column of {what} ids. Call it {usual}. Its columns are: {table.list_columns()}."
    )


def _find_products(table: Table, catalog: Table, product_id: str | None, fate: str | None) -> np.ndarray:
    """Return each row's place in the catalogue, or -1. For a list of results, `fate` tells of the unknown ones."""
    theirs = product_id_column(catalog, product_id)
    if theirs is None:
        raise InputError(
            f"The id column of {catalog.name} could not be guessed. Name it with {option('id')}. "
            f"The columns are: {catalog.list_columns()}."
        )
    if not len(catalog):
        raise InputError(f"{catalog.name} has no products.")
    ours = matching_id_column(table, theirs) or _refuse_no_ids(table, "product", "doc_id")
    our_locale, their_locale = _named(table, _LOCALES), _named(catalog, _LOCALES)
    if not (our_locale and their_locale):
        our_locale = their_locale = None
    keys, wanted = _unique_keys(catalog, theirs, their_locale), _keys(table, ours, our_locale)
    if fate is None:
        return _find(table, wanted, keys, catalog.name)
    rows, given = np.full(len(table), -1), (table.labels(ours) != "").to_numpy()  # No id means that nothing was found.
    rows[given] = _find(table.take(given), wanted.filter(given), keys, catalog.name, fate)
    return rows


def _find(table: Table, wanted: pl.Series, ids: pl.Series, source: str, fate: str = "are left out") -> np.ndarray:
    """Return the position of each wanted id among `ids`, or -1."""
    rows = wanted.replace_strict(ids, pl.Series(np.arange(len(ids))), default=-1, return_dtype=pl.Int64).to_numpy()
    if not (lacking := rows < 0).any():
        return rows
    missing = wanted.filter(lacking).unique(maintain_order=True)
    named = ", ".join(map(repr, missing[:_IDS_SHOWN])) + (", ..." if len(missing) > _IDS_SHOWN else "")
    if lacking.all():
        raise InputError(
            f"{source} has none of the ids in {table.name}: {named}. Its own are like {ids[0]!r}. "
            "Check that the files belong together."
        )
    notice(
        f"Ids that {source} lacks: {len(missing):,} ({named}). Their rows {fate}: {lacking.sum():,}, "
        f"the first on {table.place(int(lacking.argmax()))}."
    )
    return rows
