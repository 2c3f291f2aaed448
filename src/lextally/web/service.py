"""A model as the server holds it, and how a request finds it by name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

from fastapi import APIRouter, HTTPException, Path, Request

from lextally.api.models import Model, Predictor
from lextally.io.tables.table import Table
from lextally.runtime.results import to_plain
from lextally.runtime.wording import shorten


class Service(ABC):
    """One model, with what the server keeps beside it. `KINDS` names the subclass for each kind of model."""

    kind: ClassVar[str]
    router: ClassVar[APIRouter]  # It has the calls that this kind of model answers.
    takes_files: ClassVar[bool] = False
    model: Model

    @abstractmethod
    def warm(self) -> None:
        """Run every kernel that a request can reach, so that no visitor waits for a compiler."""

    def info(self) -> dict[str, Any]:
        return to_plain(self.model.info())

    def predictor(self, head: Table, query: str | None, text: Sequence[str]) -> tuple[Predictor, list[str]]:
        """Make the predictor for a file that starts with `head`, and list the columns that it reads.

        `query` and `text` are the columns that the visitor named.
        """
        raise NotImplementedError

    @classmethod
    async def named(cls, request: Request, model: Annotated[str, Path(description="A name from /api/models.")]) -> Self:
        """Give an endpoint its service. This dependency is async to spare each request a thread."""
        services = request.app.state.services
        service = services.get(model)
        if service is None:
            raise HTTPException(404, f"There is no model {shorten(model)!r}. The models are: {', '.join(services)}.")
        if not isinstance(service, cls):
            raise HTTPException(404, f"{model!r} is a {service.kind} model, and this call needs a {cls.kind} model.")
        return service
