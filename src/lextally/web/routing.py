"""How a request reaches a model: found by name, checked, answered on the right thread, and refused in plain words."""

import inspect
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from anyio import to_thread
from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from lextally.io.table import excerpt
from lextally.runtime.errors import InputError
from lextally.runtime.results import to_plain
from lextally.web.limits import BODY_BYTES, limited_body
from lextally.web.scheduling import in_background

_MODELS = "/api/models/"
_SMALL_BODY = 50_000  # Bytes. A request up to this size need not wait its turn behind large jobs.
_MOST_FAULTS = 100

PREFIX = _MODELS + "{model}"
MISTAKES = (InputError, ValidationError, RequestValidationError, ClientDisconnect)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, cache_strings="keys")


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


def model_router(tag: str) -> APIRouter:
    return APIRouter(prefix=PREFIX, tags=[tag], responses=PROBLEMS)


class _Call(NamedTuple):
    endpoint: Callable[..., Any]
    find: Callable[[Request, str], Service]
    parse: Callable[[bytes], Any]
    on_the_loop: bool

    @classmethod
    def of(cls, route: Any) -> "_Call":
        parse = TypeAdapter(inspect.get_annotations(route.endpoint)["body"]).validator.validate_json
        return cls(
            route.endpoint, route.dependant.dependencies[0].call, parse, inspect.iscoroutinefunction(route.endpoint)
        )

    async def answer(self, request: Request, model: str) -> Response:
        service = self.find(request, model)
        raw = b"".join([piece async for piece in limited_body(request, BODY_BYTES)]).removeprefix(BOM_UTF8)
        if self.on_the_loop:
            return _json(await self.endpoint(service, self.parse(raw)))

        def work() -> Response:
            return _json(self.endpoint(service, self.parse(raw)))

        return await (to_thread.run_sync(work) if len(raw) <= _SMALL_BODY else in_background(request, work))


class ModelCalls:
    """Runs the routes whose endpoints are `(service, body)`. FastAPI only describes them.

    Its general handler costs more than a suggestion does, and would parse and write a large batch on the thread that
    serves typing.
    """

    def __init__(self, app: ASGIApp, routes: Iterable[Any]) -> None:
        self._app, self._calls = app, {route.path.removeprefix(f"{PREFIX}/"): _Call.of(route) for route in routes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(scope.get("root_path", "")) if scope.get("method") == "POST" else ""
        model, _, name = path.removeprefix(_MODELS).partition("/")
        if not path.startswith(_MODELS) or name not in self._calls:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await self._calls[name].answer(request, model)
        except (HTTPException, *MISTAKES) as error:
            response = await refuse(request, error)
        await response(scope, receive, send)


def _json(answer: Any) -> Response:
    if isinstance(answer, Response):
        return answer
    return Response(to_json(answer, inf_nan_mode="null", fallback=to_plain), media_type="application/json")


async def refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code)
    if isinstance(error, ValidationError) and error.error_count() > _MOST_FAULTS:  # Listing them would take seconds.
        error = InputError(f"The body has {error.error_count():,} faults. /api/openapi.json describes its fields.")
    detail = _describe(error.errors()) if isinstance(error, ValidationError | RequestValidationError) else str(error)
    return JSONResponse({"detail": detail}, 422)


def _describe(errors: Sequence[Mapping[str, Any]]) -> str:
    """One thing wrong with a request, without quoting its text. Of a union's branches, the one that got furthest."""
    error = max(errors, key=lambda error: len(error["loc"]))
    if error["type"] == "json_invalid":
        cause = error["ctx"]["error"]
        if "surrogate" in cause or "end of hex escape" in cause:
            return f"The body has a lone surrogate, which is half of a character ({cause}). Send whole characters."
        return f"The body is not valid JSON in UTF-8 ({cause})."
    place = ".".join(excerpt(str(part)) for part in error["loc"] if not str(part).startswith("as "))
    return f"{place or 'The body'}: {error['msg']}."
