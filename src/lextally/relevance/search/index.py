"""The index of a catalogue holds all that search knows of its products, and nothing learned from judgements.

It has three ways to a product: an inverted index of BM25 weights; a latent space (Deerwester et al., 1990), in which a
query finds the words that keep company with its own; and, with an encoder, a vector for each product.
"""

import io
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from lextally.counts.features import word_counts
from lextally.counts.hashes import row_hashes
from lextally.counts.weighting import LOG, bm25_idf, bm25_tf, weigh
from lextally.io.containers import as_table
from lextally.io.modelfile import SavedModel, read_model, save_model
from lextally.io.reading import Reading, read_table
from lextally.io.safety.guard import holds_model
from lextally.io.tables.cells import blank_series
from lextally.io.tables.table import Table
from lextally.learn.coefficients import linear_scores
from lextally.learn.latent import latent_axes
from lextally.learn.matrix import Matrix
from lextally.relevance.data.collection import product_id_column
from lextally.relevance.model.constants import Constants
from lextally.relevance.model.features import Featurizer
from lextally.relevance.model.pairs import split_columns, split_words, stem_words
from lextally.relevance.model.segments import are_indices, are_offsets, find_first
from lextally.relevance.model.spelling import QuerySpeller
from lextally.relevance.search.dense import ProductVectors
from lextally.runtime.errors import InputError, option
from lextally.runtime.memory import check_fits, memory_budget
from lextally.runtime.notices import status
from lextally.text.tokenizer import Tokenizer
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary
from lextally.text.wordlists import load_words

_TEXT_BYTES = 7  # Indexing needs this much memory for each byte of text.


def sum_postings(postings: Matrix, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Score every document of an inverted index for a query of these weighted terms."""
    scores = np.zeros(postings.width, np.float32)
    for term, weight in zip(terms.tolist(), weights.tolist(), strict=True):
        entries = slice(postings.indptr[term], postings.indptr[term + 1])
        np.add.at(scores, postings.indices[entries], postings.values[entries] * weight)
    return scores


class Terms:
    """The products are held as stems, with the weights that follow from counting them.

    `products` has each product's fields one after another, and its main field is the first `main_lengths` words.
    """

    def __init__(self, products: Tokens, main_lengths: np.ndarray, is_stop: np.ndarray, constants: Constants) -> None:
        self.products, self.main_lengths, self.is_stop, self.constants = products, main_lengths, is_stop, constants
        self.mean_length = max(float(products.lengths.mean()), 1e-9)
        self.mean_main_length = max(float(main_lengths.mean()), 1e-9)
        counts = word_counts(products)
        # The last IDF is for an unknown term, whose id is -1.
        self.idf = bm25_idf(np.append(counts.document_frequency(), 0), len(products))
        self.content_idf = np.where(np.append(is_stop, False), np.float32(0), self.idf)
        lengths = products.lengths.astype(np.float32).repeat(np.diff(counts.indptr))
        weights = self.tf(counts.values.astype(np.float32), lengths, self.mean_length)
        self.postings = counts.with_values(weights).transposed()

    def tf(self, counts: np.ndarray, lengths: np.ndarray, mean_length: float) -> np.ndarray:
        return bm25_tf(counts, lengths, mean_length, self.constants.search_k1, self.constants.search_b)

    def tfidf(self, documents: Tokens) -> Matrix:
        """Return rows of length 1, without stop words. The documents must use the products' vocabulary."""
        return weigh(word_counts(documents), self.content_idf, LOG, "l2")

    def bm25(self, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Score every product for a query of these weighted terms."""
        return sum_postings(self.postings, terms, weights * self.idf[terms])


class LatentSpace:
    """Each of the `terms`, which are in rising order, has a row of `axes`."""

    def __init__(self, terms: np.ndarray, axes: np.ndarray, vocabulary_size: int) -> None:
        # The axes are rounded as the file rounds them, so that a saved index gives the same results.
        self.terms, self.axes = terms, axes.astype(np.float16).astype(np.float32)
        self.row_of_term = np.full(vocabulary_size, -1, np.int32)
        self.row_of_term[terms] = np.arange(len(terms))

    @classmethod
    def fit(cls, terms: Terms) -> "LatentSpace":
        count, constants = len(terms.products), terms.constants
        share = count // constants.latent_sample_step
        wanted = np.clip(share, constants.latent_min_sample, constants.latent_max_sample)
        sample = np.sort(np.random.default_rng(0).choice(count, min(wanted, count), replace=False))
        rows = terms.tfidf(terms.products.take(sample))
        frequency = np.where(terms.is_stop, 0, rows.document_frequency())
        kept = frequency > 1
        kept[np.argsort(-frequency, kind="stable")[constants.latent_terms :]] = False
        # With an axis for each product, no two words would be drawn together.
        size = min(constants.latent_dimensions, count // 3 + 1)
        return cls(np.flatnonzero(kept).astype(np.int32), latent_axes(rows.keep_columns(kept), size), rows.width)

    def project(self, tfidf: Matrix) -> np.ndarray:
        origin = np.zeros(self.axes.shape[1], np.float32)
        return linear_scores(tfidf.move_columns(self.row_of_term, len(self.terms)), self.axes, origin)


@dataclass(frozen=True, eq=False)
class Index:
    kind: ClassVar[str] = "index"

    table: Table
    id_column: str | None
    fields: tuple[str, ...]  # The main field comes first.
    model_fields: tuple[str, ...]  # The model knows the fields by these names.
    tokenizer: Tokenizer
    speller: QuerySpeller  # The catalogue may hold words that the training rows lacked.
    terms: Terms
    latent: LatentSpace
    vectors: ProductVectors | None

    def __len__(self) -> int:
        return len(self.table)

    @classmethod
    def of_words(
        cls,
        table: Table,
        fields: Sequence[str],
        tokenizer: Tokenizer,
        constants: Constants,
        memory: str | int | None = None,
    ) -> "Index":
        if not len(table):
            raise InputError(f"{table.name} has no products.")
        work, remedy = f"Indexing {len(table):,} products", "use a model with fewer or shorter fields"
        check_fits(_TEXT_BYTES * text_bytes(table, fields), memory_budget(memory), work, remedy)
        columns = _words(table, fields, tokenizer)
        words = Tokens.joined(columns)
        stems = stem_words(tokenizer, words)
        terms = Terms(stems, columns[0].lengths.astype(np.int32), _stop_words(tokenizer, stems.vocabulary), constants)
        return cls(
            table=table,
            id_column=product_id_column(table),
            fields=tuple(fields),
            model_fields=tuple(fields),
            tokenizer=tokenizer,
            speller=QuerySpeller.fit(words, tokenizer.language, constants),
            terms=terms,
            latent=LatentSpace.fit(terms),
            vectors=None,
        )

    def keys(self) -> np.ndarray:
        """Hash each product's terms. Judgements know a product by this key in any catalogue."""
        return row_hashes([self.terms.products])

    def keys_of(self, table: Table) -> np.ndarray:
        """Return the keys of another table's products."""
        return row_hashes([stem_words(self.tokenizer, Tokens.joined(_words(table, self.fields, self.tokenizer)))])

    @cached_property
    def ids(self) -> pl.Series:
        """Each product's id. One that is missing or repeated tells no product from another, and is empty."""
        ids = self.table.labels(self.id_column) if self.id_column else blank_series("id", len(self))
        return ids.set(ids.is_duplicated() | ids.str.contains("\0", literal=True), "")

    @cached_property
    def _by_id(self) -> tuple[pl.Series, np.ndarray]:
        order = self.ids.arg_sort()
        return self.ids.gather(order), order.to_numpy().astype(np.int64)

    def rows_of(self, ids: pl.Series) -> np.ndarray:
        """Return the row of the product with each id, or -1."""
        known, rows = self._by_id
        places = known.search_sorted(ids).clip(upper_bound=len(known) - 1)
        return np.where((known.gather(places) == ids) & (ids != ""), rows[places.to_numpy()], -1)

    def locate(self, keys: np.ndarray, ids: pl.Series | None) -> np.ndarray:
        """Return the row of each judged product, or -1. It is found by its id, or else by the key of its words.

        If most of the products have moved to other ids, the ids merely number the rows, and only the words count.
        """
        own = self.keys()
        by_words = find_first(own, keys)
        if ids is None:
            return by_words
        by_id = self.rows_of(ids)
        moved = (by_words >= 0) & (by_id >= 0) & (own[by_id] != keys)
        renumbered = np.count_nonzero(moved) > np.count_nonzero(by_id >= 0) / 2
        return by_words if renumbered else np.where(by_id >= 0, by_id, by_words)

    def info(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "products": len(self),
            "id": self.id_column,
            "text": list(self.fields),
            "cleaning": list(self.tokenizer.steps),
            "embedding": self.vectors.embedding.to_saved()[0]["source"] if self.vectors else None,
        }

    def save(self, path: str | Path) -> None:
        table, products = self.table, self.terms.products
        embedding, vectors = self.vectors.to_saved() if self.vectors else (None, {})
        spelling, spellings = self.speller.to_saved()
        meta = {
            "source": Path(table.name).name,
            "unit": table.unit,
            "id": self.id_column,
            "fields": self.fields,
            "model_fields": self.model_fields,
            "tokenizer": self.tokenizer.to_meta(),
            "embedding": embedding,
            "constants": asdict(self.terms.constants),
        }
        arrays = {
            **_table_arrays(table),
            "terms.words": products.vocabulary.data,
            "terms.ids": products.ids,
            "terms.offsets": products.offsets,
            "terms.main_lengths": self.terms.main_lengths,
            "terms.is_stop": self.terms.is_stop,
            "latent.terms": self.latent.terms,
            "latent.axes": self.latent.axes.astype(np.float16),
        }
        save_model(path, self.kind, meta | spelling, arrays | spellings | vectors)

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Index":
        with saved.checking():
            meta, table, tokenizer = saved.meta, _saved_table(saved), Tokenizer.from_meta(saved.meta["tokenizer"])
            fields, terms = tuple(map(str, meta["fields"])), _saved_terms(saved, len(table))
            model_fields = tuple(map(str, meta.get("model_fields", fields)))
            saved.require(
                len(fields) == len(model_fields) > 0 and meta["id"] in (None, *table.columns),
                "its columns are inconsistent",
            )
            placed, axes = saved.array("latent.terms", np.int32), saved.array("latent.axes", np.float16, 2)
            saved.require(
                len(placed) == len(axes) and axes.shape[1] > 0 and are_indices(placed, len(terms.is_stop)),
                "its latent space is inconsistent",
            )
            return cls(
                table=table,
                id_column=meta["id"],
                fields=fields,
                model_fields=model_fields,
                tokenizer=tokenizer,
                speller=QuerySpeller.from_saved(saved, terms.constants),
                terms=terms,
                latent=LatentSpace(placed, axes, len(terms.is_stop)),
                vectors=ProductVectors.from_saved(saved, tokenizer, len(table)) if meta["embedding"] else None,
            )


def open_products(source: Any, reading: Reading | None = None) -> Table | Index:
    """Open whatever was given as a catalogue: an index, the file of one, or any table."""
    if isinstance(source, Index):
        return source
    if not isinstance(source, str | os.PathLike):
        return as_table(source)
    if not holds_model(Path(source)):
        return read_table(os.fspath(source), reading or Reading())
    saved = read_model(Path(source))
    if saved.kind != Index.kind:
        raise InputError(f"{saved.name} is a {saved.kind} model. A catalogue is a table of products, or a saved index.")
    return Index.from_saved(saved)


def index_for(
    products: Table | Index,
    featurizer: Featurizer,
    id_column: str | None,
    memory: str | int | None,
    renamed: Mapping[str, str] | None = None,
) -> Index:
    """Return an index that reads the products as this model does, reusing whatever a given index has.

    `renamed` gives the catalogue's column for each of the model's fields. An index remembers it.
    """
    names, tokenizer, embedding = featurizer.names[1:], featurizer.tokenizer, featurizer.embedding
    table = products if isinstance(products, Table) else products.table
    if renamed is None:
        renamed = {} if isinstance(products, Table) else dict(zip(products.model_fields, products.fields, strict=True))
    fields = tuple(renamed.get(name, name) for name in names)
    if lacking := [name for name in fields if not table.has_column(name)]:
        raise InputError(
            f"{table.name} has no column {lacking[0]!r}. Name one with {option('text')} for each of the model's "
            f"fields, in the order of training. Its columns are: {table.list_columns()}."
        )
    id_column, constants = id_column and table.resolve(id_column), featurizer.constants
    if isinstance(products, Table):
        index = Index.of_words(table, fields, tokenizer, constants, memory)
    elif (products.fields, products.tokenizer, products.terms.constants) != (fields, tokenizer, constants):
        other_words = (products.fields, products.tokenizer) != (fields, tokenizer)
        reason = "with other fields or cleaning than this model's" if other_words else "for another release's models"
        status(f"{table.name} was indexed {reason}, so it is indexed again.")
        index = Index.of_words(table, fields, tokenizer, constants, memory)
        index = replace(index, id_column=products.id_column, vectors=None if other_words else products.vectors)
    else:
        index = products
    vectors = None
    if embedding and index.vectors and index.vectors.made_by(embedding):
        vectors = replace(index.vectors, embedding=embedding)  # The model's may have been given its encoder again.
    elif embedding:
        if index is products:
            status(f"{table.name} was indexed without this model's vectors, so it is encoded now.")
        vectors = ProductVectors.encode(embedding, [table.column(name) for name in fields], tokenizer)
    return replace(index, id_column=id_column or index.id_column, model_fields=names, vectors=vectors)


def text_bytes(table: Table, fields: Sequence[str]) -> int:
    return sum(int(table.column(name).str.len_bytes().cast(pl.Int64).sum()) for name in fields)


def _words(table: Table, fields: Sequence[str], tokenizer: Tokenizer) -> list[Tokens]:
    return split_columns(split_words(tokenizer, [table.column(name) for name in fields]), len(table), len(fields))


def _stop_words(tokenizer: Tokenizer, vocabulary: Vocabulary) -> np.ndarray:
    is_stop = np.zeros(len(vocabulary), bool)
    with suppress(InputError):  # The language may have no list.
        listed = pl.Series(sorted(load_words(tokenizer.language, "stop-words", "words")))
        stems = stem_words(tokenizer, split_words(tokenizer, [listed.filter(~listed.str.contains("'"))]))
        found = vocabulary.find(stems.vocabulary)[stems.ids]
        is_stop[found[found >= 0]] = True
    return is_stop


def _table_arrays(table: Table) -> dict[str, np.ndarray]:
    typed = pl.DataFrame(dict(table.typed)) if table.typed else None
    arrays = {"table.lines": table.line_numbers().astype(np.int64)}
    for name, frame in {"table.parquet": table.frame, "table.typed": typed, "table.origins": table.origins}.items():
        if frame is not None:
            frame.write_parquet(parquet := io.BytesIO())
            arrays[name] = np.frombuffer(parquet.getbuffer(), np.uint8)
    return arrays


def _saved_table(saved: SavedModel) -> Table:
    def read(name: str) -> pl.DataFrame:
        try:
            return pl.read_parquet(saved.array(name, np.uint8).tobytes())
        except pl.exceptions.PolarsError as error:
            raise ValueError("its products cannot be read") from error

    frame = read("table.parquet")
    typed, origins = (read(name) if saved.has(name) else None for name in ("table.typed", "table.origins"))
    lines = saved.array("table.lines", np.int64)
    all_text = all(column.dtype == pl.String and not column.has_nulls() for column in frame)
    saved.require(all_text and len(lines) == len(frame) > 0, "its products are inconsistent")
    saved.require(all(len(part) == len(frame) for part in (typed, origins) if part is not None), "it lacks products")
    name, unit = str(saved.meta["source"]), str(saved.meta["unit"])
    return Table(frame, name, lines, unit, origins=origins, typed={} if typed is None else typed.to_dict())


def _saved_terms(saved: SavedModel, products: int) -> Terms:
    vocabulary = Vocabulary.from_bytes(saved.array("terms.words", np.uint8))
    ids, offsets = saved.array("terms.ids", np.int32), saved.array("terms.offsets", np.int64)
    main_lengths, is_stop = saved.array("terms.main_lengths", np.int32), saved.array("terms.is_stop", bool)
    saved.require(
        are_offsets(offsets, products, len(ids))
        and len(main_lengths) == products
        and ((main_lengths >= 0) & (main_lengths <= np.diff(offsets))).all()
        and len(is_stop) == len(vocabulary)
        and are_indices(ids, len(vocabulary)),
        "its terms are inconsistent",
    )
    return Terms(Tokens(ids, offsets, vocabulary), main_lengths, is_stop, Constants.from_saved(saved))
