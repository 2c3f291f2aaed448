"""Classifying one text or many, and the reasons for an answer."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from anyio import to_thread
from fastapi import Depends, Response
from pydantic import Field

from lextally.classify import explanation
from lextally.classify.examples import Inputs
from lextally.classify.model import TextClassifier
from lextally.io.containers import as_table
from lextally.web.limits import Count, Text
from lextally.web.routing import Body, Service, model_router
from lextally.web.rows import BATCH, SAMPLES, Row, cells, columns, predictions_response
from lextally.web.scheduling import Gatherer

_SHORT_TEXT = 20_000  # Characters. A longer text would hold up typing, so it goes to a thread.


class ClassifyRequest(Body):
    text: Row
    k: Count = Field(5, description="How many of the likeliest classes to list.")


class ClassifyBatch(Body):
    texts: list[Row] = BATCH


class ExplainRequest(Body):
    text: Row
    label: Text | None = Field(None, description="The class to explain. Default: the likeliest.")


@dataclass(frozen=True)
class Prediction:
    prediction: str
    confidence: float
    no_known_words: bool


@dataclass(frozen=True)
class Classification(Prediction):
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Predictions:
    predictions: list[Prediction]


Question = tuple[list[str], int]  # A row's cells, and how many classes to list.


class Sorter(Service):
    kind = TextClassifier.kind

    def __init__(self, model: TextClassifier) -> None:
        self.model = model
        self.names = [*model.columns.text, *model.columns.category]
        self._gatherer = Gatherer(self._answer)

    def warm(self) -> None:
        for text in SAMPLES:
            self._answer([(cells(text, self.names), 1)])
            explain_class(self, ExplainRequest(text=text, label=None))
        many = SAMPLES * (2 if self.model.embedding else 500)
        classify_batch(self, ClassifyBatch(texts=list(many)))
        self.model.predict_table(as_table(dict.fromkeys(self.names, many)))

    def inputs(self, values: list[list[str]]) -> Inputs:
        texts = len(self.model.columns.text)
        return Inputs(values[:texts], [[cell.strip() for cell in column] for column in values[texts:]])

    async def classify(self, row: list[str], k: int) -> Classification:
        if self.model.embedding or sum(map(len, row)) > _SHORT_TEXT:
            return (await to_thread.run_sync(self._answer, [(row, k)]))[0]
        return await self._gatherer.ask((row, k))

    def _answer(self, questions: list[Question]) -> list[Classification]:
        rows, ks = zip(*questions, strict=True)
        answers = self.model.answer(self.inputs(list(map(list, zip(*rows, strict=True)))))
        classes, probabilities = self.model.classes, answers.probabilities
        ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, : max(ks)]
        tops = probabilities[np.arange(len(rows))[:, None], ranked].tolist()
        if answers.chosen.ndim == 1:  # A Polars column of the names would cost as much as the answer.
            names: Any = [classes[number] for number in answers.chosen.tolist()]
        else:
            names = answers.names(classes, self.model.columns.label_separator)
        parts = zip(
            names, answers.confidence.tolist(), answers.unknown.tolist(), ranked.tolist(), tops, ks, strict=True
        )
        return [
            Classification(name, confidence, unknown, {classes[n]: p for n, p in zip(order[:k], top, strict=False)})
            for name, confidence, unknown, order, top, k in parts
        ]


router = model_router("Classifier")
Named = Annotated[Sorter, Depends(Sorter.named)]


@router.post("/classify")
async def classify(sorter: Named, body: ClassifyRequest) -> Classification:
    """The class of one text, and the probabilities of the likeliest classes."""
    return await sorter.classify(cells(body.text, sorter.names), body.k)


@router.post("/classify/batch", response_model=Predictions)
def classify_batch(sorter: Named, body: ClassifyBatch) -> Response:
    """The columns that `lextally predict` adds, for each of many texts, in order."""
    if not body.texts:
        return predictions_response(pl.DataFrame())
    model = sorter.model
    batches = model.batches(sorter.inputs(columns(body.texts, sorter.names)))
    parts = [model.answer(batch).columns(model.classes, model.columns.label_separator) for batch in batches]
    return predictions_response(pl.concat(map(pl.DataFrame, parts)))


@router.post("/classify/explain")
def explain_class(sorter: Named, body: ExplainRequest) -> explanation.Explanation:
    """Every class's probability, and the words behind one class's score. `pieces` is the text with their weights."""
    return explanation.explain(sorter.model, sorter.inputs(columns([body.text], sorter.names)), body.label)
