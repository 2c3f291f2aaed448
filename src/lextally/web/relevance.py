"""Grading a product for a query, and searching a catalogue."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from fastapi import Depends, HTTPException, Response
from pydantic import Field, with_config
from typing_extensions import TypedDict

from lextally.io.containers import as_table
from lextally.io.table import Table
from lextally.relevance import explaining
from lextally.relevance.catalog import Catalog, Ranking
from lextally.relevance.model import Grader
from lextally.web.limits import QUERY_CHARACTERS, Count
from lextally.web.routing import Body, Service, model_router
from lextally.web.rows import BATCH, SAMPLES, Row, cells, columns, predictions_response

Query = Annotated[str, Field(max_length=QUERY_CHARACTERS)]


@with_config(Body.model_config)
class Pair(TypedDict):  # Making an object of each pair of a large batch would hold up typing.
    query: Query
    text: Row


class GradeBatch(Body):
    pairs: list[Pair] = BATCH


class RankRequest(Body):
    query: Query
    k: Count = 10


@dataclass(frozen=True)
class Grade:
    prediction: int | float | str
    score: float


@dataclass(frozen=True)
class Grades:
    predictions: list[Grade]


class Judge(Service):
    kind = Grader.kind

    def __init__(self, model: Grader, catalog: Table | None = None) -> None:
        self.model, self.names = model, list(model.columns.text)
        self.catalog = None if catalog is None else Catalog(model, catalog)

    def warm(self) -> None:
        pairs = [Pair(query=query, text=dict.fromkeys(self.names, text)) for query in SAMPLES for text in SAMPLES]
        self.grades(pairs)
        if self.model.seen:  # Only a training query leads to this expert, and the model keeps none as text.
            self.model.seen.scores(self.model.featurizer(self._table(pairs)), np.arange(len(pairs)), self.model.scale)
        for pair in pairs:
            explain_grade(self, pair)
        for query in SAMPLES if self.catalog is not None else ():
            rank(self, RankRequest(query=query))

    def info(self) -> dict[str, Any]:
        return super().info() | {"catalog_rows": None if self.catalog is None else len(self.catalog)}

    def _table(self, pairs: list[Pair]) -> Table:
        values = dict(zip(self.names, columns([pair["text"] for pair in pairs], self.names), strict=True))
        return as_table({self.model.columns.query: [pair["query"] for pair in pairs], **values})

    def grades(self, pairs: list[Pair]) -> pl.DataFrame:
        return pl.DataFrame(self.model.predict_table(self._table(pairs)) if pairs else {})


router = model_router("Relevance")
Named = Annotated[Judge, Depends(Judge.named)]


@router.post("/grade")
def grade(judge: Named, body: Pair) -> Grade:
    """How well one product answers a query."""
    return Grade(**judge.grades([body]).row(0, named=True))


@router.post("/grade/batch", response_model=Grades)
def grade_batch(judge: Named, body: GradeBatch) -> Response:
    """The columns that `lextally predict` adds, for each of many pairs, in order."""
    return predictions_response(judge.grades(body.pairs))


@router.post("/grade/explain")
def explain_grade(judge: Named, body: Pair) -> explaining.Explanation:
    """The grade, the query's matched and missing words, and the features that moved the score."""
    return explaining.explain(judge.model, body["query"], cells(body["text"], judge.names))


@router.post("/rank")
def rank(judge: Named, body: RankRequest) -> Ranking:
    """The catalogue's best products for a query."""
    if judge.catalog is None:
        raise HTTPException(404, "This server has no catalogue. Start it with --catalog FILE.")
    return judge.catalog.search(body.query, body.k)
