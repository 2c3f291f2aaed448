"""Searching a catalogue: retrieval finds the candidates, the grader grades them, and the ranker orders them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lextally.io.containers import as_table, as_texts
from lextally.io.formats.columnar import without_mixed
from lextally.io.names import fold, format_suffix
from lextally.io.safety.guard import check_spares_model
from lextally.io.tables.table import Table
from lextally.io.trec import RUN_SUFFIXES, write_run
from lextally.io.writing import check_table_name, write_table
from lextally.relevance.data.collection import Queries, listed_products, refuse_repeated_ids
from lextally.relevance.model.grader import Grader
from lextally.relevance.search.index import Index, index_for
from lextally.relevance.search.retrieval import Candidates, Query, Retriever
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice, progress
from lextally.runtime.results import Result
from lextally.runtime.threads import map_threads
from lextally.runtime.wording import shorten

_QUERIES_AT_ONCE = 32  # The grader takes their candidates as one batch.
_RESULTS = 10


@dataclass(frozen=True)
class Hit:
    """A hit is one product that a search found.

    Attributes
    ----------
    id : str or None
        The product's id, if the catalogue has a column of them.
    row : int
        Its row in the catalogue, from 0.
    place : str
        Its line in the catalogue's file, in words.
    ranking_score : float
        The figure that the hits are sorted by.
    prediction : int, float or str
        The grade.
    score, bm25 : float
        The expected grade, and the score of BM25 alone.
    bm25_rank : int or None
        Its rank by BM25, or None if BM25 alone would not have found it. Given candidates are ranked among
        themselves.
    fields : dict of str
        Every cell of its row.
    """

    id: str | None
    row: int
    place: str
    ranking_score: float
    prediction: int | float | str
    score: float
    bm25: float
    bm25_rank: int | None
    fields: dict[str, str]


@dataclass(frozen=True)
class Ranking(Result):
    """A ranking is the result of one search.

    Attributes
    ----------
    query, mended_query : str
        The query as it was given, and as it was read after cleaning and spelling correction.
    candidates : int
        How many products were graded.
    hits : list of Hit
        The best of them, best first.
    unknown_ids : list of str
        The given candidates that the catalogue lacks, which are not among the hits.
    """

    query: str
    mended_query: str
    candidates: int
    hits: list[Hit]
    unknown_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class GradedCandidates:
    query: Query
    found: Candidates
    predictions: np.ndarray
    scores: np.ndarray
    signals: dict[str, np.ndarray]  # These are the signals of retrieval, and the grade.


def graded_candidates(
    grader: Grader,
    retriever: Retriever,
    texts: pl.Series,
    k: int = 0,
    hidden: np.ndarray | None = None,
    given: Sequence[np.ndarray] = (),
) -> list[GradedCandidates]:
    """Find and grade the candidates of each query. The other arguments are as for `Retriever.candidates`."""

    def grade_block(start: int) -> list[GradedCandidates]:
        queries = retriever.parse(texts.slice(start, _QUERIES_AT_ONCE))
        found = [
            retriever.candidates(query, k, hidden, given[at] if given else None)
            for at, query in enumerate(queries, start)
        ]
        graded, scale = _grade(grader, retriever.index, queries, found), grader.scale
        ends = np.cumsum([len(each.rows) for each in found])[:-1]
        parts = zip(queries, found, np.split(graded["prediction"], ends), np.split(graded["score"], ends), strict=True)
        return [
            GradedCandidates(query, each, predictions, scores, each.signals | {"grade": scale.shares(scores)})
            for query, each, predictions, scores in parts
        ]

    return [graded for block in map_threads(grade_block, range(0, len(texts), _QUERIES_AT_ONCE)) for graded in block]


def _grade(grader: Grader, index: Index, queries: list[Query], found: list[Candidates]) -> dict[str, np.ndarray]:
    """Grade the candidates of several queries as one table."""
    rows, counts = np.concatenate([each.rows for each in found]), [len(each.rows) for each in found]
    fields = zip(index.model_fields, index.fields, strict=True)
    pairs = {name: index.table.column(column).gather(rows) for name, column in fields}
    texts = pl.Series([query.text for query in queries], dtype=pl.String)
    pairs[grader.columns.query] = texts.gather(np.arange(len(queries)).repeat(counts))
    return grader.predict_table(Table(pl.DataFrame(pairs)), main=index.vectors.main[rows] if index.vectors else None)


class Catalog:
    """A catalogue holds products that are indexed for one model. Any number of threads may search it.

    `text` names the catalogue's columns for the model's fields, in the order of training.
    """

    def __init__(
        self,
        grader: Grader,
        products: Table | Index,
        id_column: str | None = None,
        memory: str | int | None = None,
        text: Sequence[str] | None = None,
    ) -> None:
        renamed = dict(zip(grader.columns.text, grader.columns.renamed(None, text).text, strict=True)) if text else None
        self.grader, self.index = grader, index_for(products, grader.featurizer, id_column, memory, renamed)
        self._retriever = Retriever(self.index, grader.ranker.judged)

    def __len__(self) -> int:
        return len(self.index)

    def save(self, path: str | Path) -> None:
        """Write the index, with the products in it. The file can then be given wherever a catalogue is.

        Parameters
        ----------
        path : str or Path
            Where to write it.
        """
        self.index.save(path)

    def search(self, query: str, k: int | None = None, candidates: Any = None) -> Ranking:
        """Return the best `k` products for one query: by default ten, or all the `candidates`, which are ids."""
        table, id_column = self.index.table, self.index.id_column
        given, unknown = ([], []) if candidates is None else self._given(candidates)
        k = _result_count(k, given)
        texts = as_table({"query": [query]}).column("query")
        (graded,) = graded_candidates(self.grader, self._retriever, texts, k, given=given)
        best, ranking_scores = self._best(graded, k)
        rows, predictions = graded.found.rows.tolist(), graded.predictions.tolist()
        hits = [
            Hit(
                id=fields[id_column].strip() if id_column else None,
                row=rows[at],
                place=table.row_name(rows[at]),
                ranking_score=ranking_score,
                prediction=predictions[at],
                score=float(graded.scores[at]),
                bm25=float(graded.found.bm25[at]),
                bm25_rank=at + 1 if at < graded.found.found_by_bm25 else None,
                fields=fields,
            )
            for at, ranking_score, fields in zip(
                best.tolist(), ranking_scores.tolist(), table.frame[graded.found.rows[best]].to_dicts(), strict=True
            )
        ]
        return Ranking(graded.query.text, graded.query.corrected_text, len(rows), hits, unknown)

    def _given(self, candidates: Any) -> tuple[list[np.ndarray], list[str]]:
        """Return the rows of these ids, as the list of one query, and the ids that the catalogue lacks."""
        table, id_column = self.index.table, self.index.id_column
        if isinstance(candidates, str | Path):
            raise InputError("The candidates of one query are a list of ids. Give a run to rank_queries.")
        if id_column is None:
            raise InputError(f"Candidates are ids, and {table.name} has no column of them. {option('id')} names one.")
        ids = pl.Series(as_texts(candidates), dtype=pl.String).str.strip_chars().unique(maintain_order=True)
        rows = self.index.rows_of(ids)
        if unknown := ids.filter(rows < 0).to_list():
            named = shorten(", ".join(map(repr, unknown)), 100)
            notice(f"Candidates that {table.name} lacks, or has more than once, are left out: {named}.")
        return [rows[rows >= 0]], unknown

    def run(self, queries: Queries | None, k: int | None = None, candidates: Table | None = None) -> pl.DataFrame:
        """Return the best `k` products for each query, as rows of ids and scores and then the catalogue's columns.

        A query that finds nothing has one row with no product, so that whoever scores the results counts it.
        `candidates` has another engine's results. Only they are ranked, and they may spell out the queries.
        """
        table, id_column = self.index.table, self.index.id_column
        given: list[np.ndarray] = []
        if candidates is not None:
            queries, given = listed_products(candidates, queries, table, id_column)
        if queries is None:
            raise InputError(f"Give {option('queries')}, or {option('candidates')} that spell them out.")
        k = _result_count(k, given)
        if id_column:
            refuse_repeated_ids(table, id_column)
        else:
            notice(
                f"{table.name} has no column of ids, so each product gets one that is made from its text, and changes "
                f"with it. {option('id')} names a column."
            )
        parts, step = [], 16 * _QUERIES_AT_ONCE
        with progress("Searching", len(queries.texts)) as advance:
            for start in range(0, len(queries.texts), step):
                texts, rows_given = queries.texts.slice(start, step), given[start : start + step]
                block = graded_candidates(self.grader, self._retriever, texts, k, given=rows_given)
                parts += [self._results(queries.ids[at], graded, k) for at, graded in enumerate(block, start)]
                advance(len(block))
        results = pl.concat(parts, how="vertical_relaxed")
        if empty := sum(part.is_empty() for part in parts):
            notice(f"Queries that found nothing: {empty:,} of {len(parts):,}.")
        rows = results["doc_id"]
        ids = table.labels(id_column).gather(rows) if id_column else _text_ids(table.take(rows), self.index.fields)
        taken = {"query", *map(fold, results.columns)}
        products = without_mixed(table.take(rows).original().drop(id_column or []))
        products = products.rename({name: f"product_{name}" for name in products.columns if fold(name) in taken})
        results = results.with_columns(doc_id=ids).hstack(products)
        asked = pl.DataFrame({"query_id": queries.ids, "query": queries.texts})
        return asked.join(results, on="query_id", how="left", maintain_order="left_right")

    def _best(self, graded: GradedCandidates, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the best candidates, and their ranking scores."""
        scores = self.grader.ranker.scores(graded.signals).round(4)
        if not graded.query.stems:  # Nothing can match such a query, so any given candidates stay in their order.
            scores = np.zeros_like(scores)
        best = np.argsort(-scores, kind="stable")[:k]
        return best, scores[best]

    def _results(self, query_id: str, graded: GradedCandidates, k: int) -> pl.DataFrame:
        """Make one query's part of a run. Its `doc_id` is still the row in the catalogue."""
        best, ranking_scores = self._best(graded, k)
        columns = {
            "query_id": pl.Series([query_id] * len(best), dtype=pl.String),
            "doc_id": graded.found.rows[best],
            "position": np.arange(len(best)) + 1,
            "ranking_score": ranking_scores,
            "prediction": graded.predictions[best],
            "score": graded.scores[best],
        }
        return pl.DataFrame(columns)


def _result_count(k: int | None, given: Sequence[np.ndarray]) -> int:
    if k is None:
        return max(map(len, given), default=_RESULTS)
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"{option('k')} is the number of results, at least 1, not {k!r}.")
    return k


def _text_ids(products: Table, fields: Sequence[str]) -> pl.Series:
    """Make ids from the products' fields. Row numbers would name other products once the catalogue was reordered."""
    rows = zip(*(products.labels(name) for name in fields), strict=True)
    return pl.Series(
        [hashlib.sha256("\0".join(sorted(row)).encode()).hexdigest()[:16] for row in rows], dtype=pl.String
    )


def check_results_name(target: str | Path) -> None:
    check_spares_model(target)
    if format_suffix(target) not in RUN_SUFFIXES:
        check_table_name(target)


def write_results(results: pl.DataFrame, target: str | Path | None, like: Table | None = None) -> None:
    """Write what `Catalog.run` gave as a TREC run, if the name ends in .trec or .run, or else as a table."""
    if target is not None and format_suffix(target) in RUN_SUFFIXES:
        write_run(results.select("query_id", "doc_id", "position", score="ranking_score"), target)
    else:
        write_table(results, target, like)
