"""Grading a product for a query, and searching a catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
import polars as pl
from fastapi import Depends, HTTPException, Response
from pydantic import Field, StrictInt, with_config
from typing_extensions import TypedDict

from lextally.api.models import Predictor
from lextally.io.containers import as_table
from lextally.io.tables.table import Table
from lextally.relevance.model import explaining
from lextally.relevance.model.grader import Grader
from lextally.relevance.search.catalog import Catalog, Ranking
from lextally.web.limits import QUERY_CHARACTERS, Count
from lextally.web.routing import Body, model_router
from lextally.web.rows import BATCH, SAMPLES, Row, cells, columns, predictions_response
from lextally.web.scheduling import IN_TURN
from lextally.web.service import Service

_MOST_CANDIDATES = 1000

Query = Annotated[str, Field(max_length=QUERY_CHARACTERS)]


@with_config(Body.model_config)
class Pair(TypedDict):  # Making an object of each pair of a large batch would hold up typing.
    query: Query
    text: Row


class GradeBatch(Body):
    pairs: list[Pair] = BATCH


class RankRequest(Body):
    query: Query
    k: Count | None = Field(None, description="How many results to give: by default 10, or all the candidates.")
    candidates: list[Query | StrictInt] | None = Field(
        None, max_length=_MOST_CANDIDATES, fail_fast=True, description="Order only the products with these ids."
    )


@dataclass(frozen=True)
class Grade:
    prediction: int | float | str
    score: float


@dataclass(frozen=True)
class Grades:
    predictions: list[Grade]


router = model_router("Relevance")


class RelevanceService(Service):
    kind = Grader.kind
    router = router
    takes_files = True
    model: Grader

    def __init__(self, model: Grader) -> None:
        self.model = model
        self._names = list(model.columns.text)
        self.catalog: Catalog | None = None

    def warm(self) -> None:
        pairs = [Pair(query=query, text=dict.fromkeys(self._names, text)) for query in SAMPLES for text in SAMPLES]
        self.grades(pairs)
        if self.model.seen:  # Only a training query leads to this stack, and the model keeps none as text.
            self.model.seen.scores(self.model.featurizer(self._table(pairs)), np.arange(len(pairs)), self.model.scale)
        for pair in pairs:
            self.explain(pair)
        if self.catalog is not None:
            for query in SAMPLES:
                self.catalog.search(query)

    def info(self) -> dict[str, Any]:
        """Describe the model and any catalogue. `catalog_text` has the catalogue's names for the model's fields."""
        if self.catalog is None:
            return super().info() | {"catalog_rows": None}
        index = self.catalog.index
        names = [index.table.resolve(name) for name in index.fields]
        return super().info() | {"catalog_rows": len(index), "catalog_text": names}

    def predictor(self, head: Table, query: str | None, text: Sequence[str]) -> tuple[Predictor, list[str]]:
        used = [head.column(name).name for name in self.model.columns.renamed(query, text).names]
        return partial(self.model.predict_table, query=query, text=text), used

    def _table(self, pairs: list[Pair]) -> Table:
        values = dict(zip(self._names, columns([pair["text"] for pair in pairs], self._names), strict=True))
        return as_table({self.model.columns.query: [pair["query"] for pair in pairs], **values})

    def grades(self, pairs: list[Pair]) -> pl.DataFrame:
        return pl.DataFrame(self.model.predict_table(self._table(pairs)) if pairs else {})

    def explain(self, pair: Pair) -> explaining.GradeExplanation:
        return explaining.explain(self.model, pair["query"], cells(pair["text"], self._names))


Named = Annotated[RelevanceService, Depends(RelevanceService.named)]


@router.post("/grade", dependencies=IN_TURN)
def grade(service: Named, body: Pair) -> Grade:
    """Grade how well one product answers a query."""
    return Grade(**service.grades([body]).row(0, named=True))


@router.post("/grade/batch", response_model=Grades, dependencies=IN_TURN)
def grade_batch(service: Named, body: GradeBatch) -> Response:
    """Return the columns that `lextally predict` adds, for each of many pairs, in order."""
    return predictions_response(service.grades(body.pairs))


@router.post("/grade/explain", dependencies=IN_TURN)
def explain_grade(service: Named, body: Pair) -> explaining.GradeExplanation:
    """Return the grade, the query's matched and missing words, and the reasons that add up to the score."""
    return service.explain(body)


@router.post("/rank")
def rank(service: Named, body: RankRequest) -> Ranking:
    """Return the catalogue's best products for a query, or put another engine's candidates in order."""
    if service.catalog is None:
        raise HTTPException(404, "This server has no catalogue. Start it with --catalog FILE.")
    return service.catalog.search(body.query, body.k, body.candidates)
