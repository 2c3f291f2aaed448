"""Searching a catalogue: retrieval finds the candidates, the grader grades them, and the ranker orders them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from lextally.io.containers import as_table
from lextally.io.formats.columnar import without_mixed
from lextally.io.names import fold, format_suffix
from lextally.io.safety.guard import check_spares_model
from lextally.io.tables.table import Table
from lextally.io.trec import RUN_SUFFIXES, write_run
from lextally.io.writing import check_table_name, write_table
from lextally.relevance.data.collection import Queries, refuse_repeated_ids
from lextally.relevance.model.features import readable
from lextally.relevance.model.grader import Grader
from lextally.relevance.search.index import Index, index_for
from lextally.relevance.search.retrieval import DEPTH, Candidates, Query, Retriever
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice, progress
from lextally.runtime.results import Result
from lextally.runtime.threads import map_threads

_QUERIES_AT_ONCE = 32  # The grader takes their candidates as one batch.


@dataclass(frozen=True)
class Hit:
    id: str | None  # None if the catalogue has no column of ids.
    row: int  # In the catalogue, from 0.
    place: str
    ranking_score: float  # What the hits are sorted by.
    prediction: int | float | str
    score: float  # The expected grade.
    bm25: float
    bm25_rank: int | None  # None if BM25 alone would not have found it.
    fields: dict[str, str]


@dataclass(frozen=True)
class Ranking(Result):
    query: str
    mended_query: str
    candidates: int
    hits: list[Hit]


@dataclass(frozen=True, eq=False)
class GradedCandidates:
    query: Query
    found: Candidates
    predictions: np.ndarray
    scores: np.ndarray
    signals: dict[str, np.ndarray]  # Those of retrieval, and the grade.


def graded_candidates(
    grader: Grader, retriever: Retriever, texts: pl.Series, depth: int = DEPTH, hidden: np.ndarray | None = None
) -> list[GradedCandidates]:
    """The candidates of each query. `hidden` is as for `Retriever.candidates`."""

    def grade_block(start: int) -> list[GradedCandidates]:
        queries = retriever.parse(texts.slice(start, _QUERIES_AT_ONCE))
        return _grade(grader, retriever.index, queries, [retriever.candidates(q, depth, hidden) for q in queries])

    return [graded for block in map_threads(grade_block, range(0, len(texts), _QUERIES_AT_ONCE)) for graded in block]


def _grade(
    grader: Grader, index: Index, queries: Sequence[Query], found: Sequence[Candidates]
) -> list[GradedCandidates]:
    rows, counts = np.concatenate([each.rows for each in found]), [len(each.rows) for each in found]
    fields = zip(index.model_fields, index.fields, strict=True)
    pairs = {name: index.table.column(column).gather(rows) for name, column in fields}
    texts = pl.Series([query.text for query in queries], dtype=pl.String)
    pairs[grader.columns.query] = texts.gather(np.arange(len(queries)).repeat(counts))
    if index.vectors:
        embedding = index.vectors.recalling(rows, readable(pairs[index.model_fields[0]], index.tokenizer))
        grader = replace(grader, featurizer=replace(grader.featurizer, embedding=embedding))
    graded, scale, ends = grader.predict_table(Table(pl.DataFrame(pairs))), grader.scale, np.cumsum(counts)[:-1]
    return [
        GradedCandidates(
            query=query,
            found=each,
            predictions=predictions,
            scores=scores,
            signals=each.signals | {"grade": (scores - scale.low) / (scale.high - scale.low)},
        )
        for query, each, predictions, scores in zip(
            queries, found, np.split(graded["prediction"], ends), np.split(graded["score"], ends), strict=True
        )
    ]


class Catalog:
    """Products that are indexed for one model. Build it once and search it many times, from any number of threads."""

    def __init__(
        self,
        grader: Grader,
        products: Table | Index,
        id_column: str | None = None,
        memory: str | int | None = None,
        text: Sequence[str] | None = None,
    ) -> None:
        """`text` names the catalogue's columns for the model's fields, in the order of training."""
        renamed = dict(zip(grader.columns.text, grader.columns.renamed(None, text).text, strict=True)) if text else None
        self.grader, self.index = grader, index_for(products, grader.featurizer, id_column, memory, renamed)
        self._retriever = Retriever(self.index, grader.ranker.judged)

    def __len__(self) -> int:
        return len(self.index)

    def save(self, path: str | Path) -> None:
        """Write the index, with the products in it. The file can then be given wherever a catalogue is."""
        self.index.save(path)

    def search(self, query: str, k: int = 10) -> Ranking:
        """The best `k` products for one query."""
        table, id_column = self.index.table, self.index.id_column
        (graded,) = self._candidates(as_table({"query": [query]}).column("query"), k)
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
        return Ranking(graded.query.text, graded.query.corrected_text, len(rows), hits)

    def run(self, queries: Queries, k: int = 10) -> pl.DataFrame:
        """The best `k` products for each query, a row for each: the ids and scores, then the catalogue's columns.

        A query that finds nothing has one row with no product, so that whoever scores the results counts it.
        """
        table, id_column = self.index.table, self.index.id_column
        if id_column:
            refuse_repeated_ids(table, id_column)
        else:
            notice(
                f"{table.name} has no column of ids, so its products are numbered from 1, which holds only while its "
                f"rows keep their order. {option('id')} names one."
            )
        parts, step = [], 16 * _QUERIES_AT_ONCE
        with progress("Searching", len(queries.texts)) as advance:
            for start in range(0, len(queries.texts), step):
                block = self._candidates(queries.texts.slice(start, step), k)
                parts += [self._results(queries.ids[at], graded, k) for at, graded in enumerate(block, start)]
                advance(len(block))
        results = pl.concat(parts, how="vertical_relaxed")
        if empty := sum(part.is_empty() for part in parts):
            notice(f"Queries that found nothing: {empty:,} of {len(parts):,}.")
        rows = results["doc_id"]
        ids = table.labels(id_column).gather(rows) if id_column else (rows + 1).cast(pl.String)
        taken = {"query", *map(fold, results.columns)}
        products = without_mixed(table.take(rows).original().drop(id_column or []))
        products = products.rename({name: f"product_{name}" for name in products.columns if fold(name) in taken})
        results = results.with_columns(doc_id=ids).hstack(products)
        asked = pl.DataFrame({"query_id": queries.ids, "query": queries.texts})
        return asked.join(results, on="query_id", how="left", maintain_order="left_right")

    def _candidates(self, texts: pl.Series, k: int) -> list[GradedCandidates]:
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"{option('k')} is the number of results, at least 1, not {k!r}.")
        return graded_candidates(self.grader, self._retriever, texts, max(DEPTH, k))

    def _best(self, graded: GradedCandidates, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The places of the best candidates, and their ranking scores."""
        scores = self.grader.ranker.scores(graded.signals).round(4)
        best = np.argsort(-scores, kind="stable")[:k]
        return best, scores[best]

    def _results(self, query_id: str, graded: GradedCandidates, k: int) -> pl.DataFrame:
        """One query's part of a run. For now, `doc_id` is the row in the catalogue."""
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
