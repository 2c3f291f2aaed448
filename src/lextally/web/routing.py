"""How a request reaches a model: found by name, checked, answered on the right thread, and refused in plain words."""

import inspect
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self, TypeVar

from anyio import to_thread
from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_json

from lextally.io.table import excerpt
from lextally.runtime.errors import InputError
from lextally.runtime.results import to_plain
from lextally.runtime.threads import thread_count, use_threads
from lextally.web.limits import BODY_BYTES, limited_body

T = TypeVar("T")

PREFIX = "/api/models/{model}"
_SMALL_BODY = 50_000  # Up to here, a trip to a thread would cost more than the work.


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


@dataclass(frozen=True)
class Problem:
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    404: {"model": Problem, "description": "No such model, or it is of another kind."},
    413: {"model": Problem, "description": "The body is too large."},
    422: {"model": Problem, "description": "The input is wrong, or past a limit."},
}


class Service:
    """One model, with what the server keeps beside it."""

    kind: ClassVar[str]
    model: Any

    def warm(self) -> None:
        """Run every kernel that a request can reach, so that no visitor waits for a compiler."""
        raise NotImplementedError

    def info(self) -> dict[str, Any]:
        return to_plain(self.model.info())

    @classmethod
    def named(cls, request: Request, model: Annotated[str, Path(description="A name from /api/models.")]) -> Self:
        services = request.app.state.services
        if (service := services.get(model)) is None:
            raise HTTPException(404, f"There is no model {excerpt(model)!r}. The models are: {', '.join(services)}.")
        if not isinstance(service, cls):
            raise HTTPException(404, f"{model!r} is a {service.kind} model, and this call needs a {cls.kind} model.")
        return service


class ModelRoute(APIRoute):
    """For an endpoint `(service, body)`. One that is not `async`, or gets a large body, runs in the background.

    FastAPI describes these routes but does not run them: its general handler costs more than a suggestion does, and
    would parse and write a large batch on the thread that serves typing.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint, find = self.endpoint, self.dependant.dependencies[0].call
        parse = inspect.get_annotations(endpoint)["body"].model_validate_json
        on_the_loop = inspect.iscoroutinefunction(endpoint)
        assert find is not None

        async def handle(request: Request) -> Response:
            service = find(request, request.path_params["model"])
            raw = b"".join([piece async for piece in limited_body(request, BODY_BYTES)])
            if on_the_loop:
                return _json(await endpoint(service, _parsed(parse, raw)))
            work = lambda: _json(endpoint(service, _parsed(parse, raw)))  # noqa: E731
            return await (to_thread.run_sync(work) if len(raw) <= _SMALL_BODY else in_background(request, work))

        return handle


def model_router(tag: str) -> APIRouter:
    return APIRouter(prefix=PREFIX, tags=[tag], route_class=ModelRoute, responses=PROBLEMS)


async def in_background(request: Request, work: Callable[[], T]) -> T:
    """Large jobs take turns, which bounds their memory, and leave a core for typing."""
    with use_threads(max(thread_count() - 1, 1)):
        return await to_thread.run_sync(work, limiter=request.app.state.large_jobs)


def _json(answer: Any) -> Response:
    if isinstance(answer, Response):
        return answer
    return Response(to_json(answer, inf_nan_mode="null", fallback=to_plain), media_type="application/json")


def _parsed(parse: Callable[[bytes], T], raw: bytes) -> T:
    try:
        return parse(raw)
    except ValidationError as error:
        raise InputError(describe(error.errors(include_url=False, include_input=False))) from None


def describe(errors: Sequence[Mapping[str, Any]]) -> str:
    """The first thing wrong with a request, without quoting its text."""
    error = errors[0]
    if error["type"] == "json_invalid":
        cause = error["ctx"]["error"]
        if "surrogate" in cause or "end of hex escape" in cause:
            return f"The body has a lone surrogate, which is half of a character ({cause}). Send whole characters."
        return f"The body is not valid JSON in UTF-8 ({cause})."
    place = ".".join(excerpt(str(part)) for part in error["loc"] if not str(part).startswith("as "))
    return f"{place or 'The body'}: {error['msg']}."
