"""Classifying one text or many, and the reasons for an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import polars as pl
from anyio import to_thread
from fastapi import Depends, Response
from pydantic import Field

from lextally.api.models import Predictor
from lextally.classify.model import explanation
from lextally.classify.model.classifier import TextClassifier
from lextally.io.containers import as_table
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError
from lextally.web.limits import Count, Text
from lextally.web.routing import Body, model_router
from lextally.web.rows import BATCH, SAMPLES, Row, cells, columns, predictions_response, transposed
from lextally.web.scheduling import IN_TURN, MicroBatcher
from lextally.web.service import Service

_SHORT_TEXT = 20_000  # A text of more characters would hold up typing, so it goes to a thread.

MinConfidence = Annotated[
    float, Field(ge=0, le=1, description="The prediction is null for a less confident or very unfamiliar text.")
]


class ClassifyRequest(Body):
    text: Row
    k: Count = Field(5, description="How many of the likeliest classes to list.")
    min_confidence: MinConfidence = 0


class ClassifyBatch(Body):
    texts: list[Row] = BATCH
    min_confidence: MinConfidence = 0


class ExplainRequest(Body):
    text: Row
    label: Text | None = Field(None, description="The class to explain. Default: the predicted one.")


@dataclass(frozen=True)
class Classification:
    prediction: str | None
    confidence: float
    no_known_words: bool
    familiarity: float | None  # A model of format 1 does not measure it.
    probabilities: dict[str, float]


@dataclass(frozen=True)
class ClassifiedRow:
    """A row of a batch. `familiarity` is there if the model measures it, and `score` if its classes are a scale."""

    prediction: str | None
    confidence: float
    no_known_words: bool
    familiarity: float | None = None
    score: float | None = None


@dataclass(frozen=True)
class ClassifiedRows:
    predictions: list[ClassifiedRow]


@dataclass(frozen=True)
class _Asked:
    cells: list[str]
    k: int
    min_confidence: float = 0


router = model_router("Classifier")


class ClassifierService(Service):
    kind = TextClassifier.kind
    router = router
    takes_files = True
    model: TextClassifier

    def __init__(self, model: TextClassifier) -> None:
        self.model = model
        self._names = model.columns.names
        self._batcher = MicroBatcher(self._answer)

    def warm(self) -> None:
        column, length = self.model.columns.embedding, self.model.columns.embedding_length
        vector = {column: "1 " * length} if column else {}
        samples: list[Row] = [{self._names[0]: text} | vector if vector else text for text in SAMPLES]
        for row in samples:
            self._answer([_Asked(cells(row, self._names), k=1)])
            self.explain(row, label=None)
        copies = 2 if self.model.has_vectors else 500  # This many rows reach the threaded code.
        self.predictions(samples * copies)
        self.model.predict_table(as_table([dict.fromkeys(self._names, text) | vector for text in SAMPLES] * copies))

    def info(self) -> dict[str, Any]:
        """With several labels to a row, `thresholds` has the probability from which each is predicted."""
        thresholds = self.model.decision.thresholds
        by_class = None if thresholds is None else dict(zip(self.model.classes, thresholds.tolist(), strict=True))
        return super().info() | {"thresholds": by_class}

    async def classify(self, row: Row, k: int, min_confidence: float) -> Classification:
        question = _Asked(cells(row, self._names), k, min_confidence)
        if self.model.embedding or sum(map(len, question.cells)) > _SHORT_TEXT:
            (answer,) = await to_thread.run_sync(self._answer, [question])
            return answer
        return await self._batcher.ask(question)

    def predictions(self, rows: Sequence[Row], min_confidence: float = 0) -> pl.DataFrame:
        if not rows:
            return pl.DataFrame()
        inputs = self.model.columns.typed_inputs(columns(rows, self._names))
        return pl.DataFrame(self.model.predict(inputs, min_confidence=min_confidence))

    def explain(self, row: Row, label: str | None) -> explanation.Explanation:
        return explanation.explain(self.model, self.model.columns.typed_inputs(columns([row], self._names)), label)

    def predictor(self, head: Table, query: str | None, text: Sequence[str]) -> tuple[Predictor, list[str]]:
        if query is not None:
            raise InputError("A classifier reads no query. Leave that option out.")
        model = self.model.reading(head, text)
        return model.predict_table, model.columns.names

    def _answer(self, questions: list[_Asked]) -> list[Classification]:
        classes = self.model.classes
        inputs = self.model.columns.typed_inputs(transposed([question.cells for question in questions]))
        answers = self.model.answer(inputs, with_familiarity=True)
        if answers.chosen.ndim == 1:  # A Polars column of the names would cost as much as the answer.
            names = [classes[number] for number in answers.chosen.tolist()]
        else:
            names = answers.names(classes, self.model.columns.label_separator).to_list()
        confidences, trusts = answers.confidence.tolist(), answers.trust.tolist()
        ranked, probabilities = answers.top(max(question.k for question in questions))

        def likeliest(row: int, k: int) -> dict[str, float]:
            labels = [classes[number] for number in ranked[row, :k].tolist()]
            return dict(zip(labels, probabilities[row, :k].tolist(), strict=True))

        return [
            Classification(
                prediction=None if trusts[row] < question.min_confidence else names[row],
                confidence=confidences[row],
                no_known_words=bool(answers.unknown[row]),
                familiarity=None if answers.familiarity is None else float(answers.familiarity[row]),
                probabilities=likeliest(row, question.k),
            )
            for row, question in enumerate(questions)
        ]


Named = Annotated[ClassifierService, Depends(ClassifierService.named)]


@router.post("/classify")
async def classify(service: Named, body: ClassifyRequest) -> Classification:
    """The class of one text, and the probabilities of the likeliest classes."""
    return await service.classify(body.text, body.k, body.min_confidence)


@router.post("/classify/batch", response_model=ClassifiedRows, dependencies=IN_TURN)
def classify_batch(service: Named, body: ClassifyBatch) -> Response:
    """The columns that `lextally predict` adds, for each of many texts, in order."""
    return predictions_response(service.predictions(body.texts, body.min_confidence))


@router.post("/classify/explain", dependencies=IN_TURN)
def explain_class(service: Named, body: ExplainRequest) -> explanation.Explanation:
    """Every class's probability, and the words behind one class's score. `pieces` is the text with their weights."""
    return service.explain(body.text, body.label)
