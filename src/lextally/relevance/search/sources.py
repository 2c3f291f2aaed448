"""Opening the queries and the catalogue that judgements or results refer to by id."""

from dataclasses import dataclass
from typing import Any

from lextally.io.reading import Reading
from lextally.io.tables.table import Table
from lextally.io.trec import read_queries
from lextally.relevance.search.index import Index, open_products
from lextally.runtime.errors import InputError, option


@dataclass(frozen=True, eq=False)
class Collection:
    queries: Table | None = None
    products: Table | Index | None = None
    id_column: str | None = None  # This column has the products' ids, where the user or an index named it.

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

    @property
    def is_empty(self) -> bool:
        return self.queries is None and self.products is None
