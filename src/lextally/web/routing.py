"""What the API's routes share: how a JSON body is read, and how a wrong request is refused in plain words.

`JsonRoute` follows "Custom Request and APIRoute class" in FastAPI's manual. It changes only how the body is read, so
dependencies, exception handlers and middleware work as in any FastAPI app.
"""

from codecs import BOM_UTF8
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from json import JSONDecodeError
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect

from lextally.runtime.errors import InputError
from lextally.runtime.wording import shorten
from lextally.web.limits import BODY_BYTES, limited_body

PREFIX = "/api/models/{model}"
MISTAKES = (InputError, RequestValidationError, ClientDisconnect)

_MOST_FIELDS = 100  # Validation lists every unknown field, which would take seconds for a million.


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


@dataclass(frozen=True)
class Refusal:
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    404: {"model": Refusal, "description": "No such model, or it is of another kind."},
    413: {"model": Refusal, "description": "The body is too large."},
    422: {"model": Refusal, "description": "The input is wrong, or past a limit."},
}


class _JsonRequest(Request):
    """A request whose body is one JSON object in UTF-8, of a limited size."""

    _content: bytes | None = None

    async def body(self) -> bytes:
        if self._content is None:
            self._content = b"".join([piece async for piece in limited_body(self, BODY_BYTES)])
        return self._content

    async def json(self) -> dict[str, Any]:
        try:
            return _json_object(await self.body())
        except InputError as error:  # FastAPI turns a JSONDecodeError into its usual RequestValidationError.
            raise JSONDecodeError(str(error), doc="", pos=0) from None


def _json_object(content: bytes) -> dict[str, Any]:
    """Parse with Pydantic, which refuses half of a surrogate pair that the standard library would pass to a model."""
    try:
        fields = from_json(content.removeprefix(BOM_UTF8), cache_strings="keys")
    except ValueError as error:
        if "surrogate" in str(error) or "end of hex escape" in str(error):
            raise InputError(f"The body has a lone surrogate ({error}). Send whole characters.") from None
        raise InputError(f"The body is not valid JSON in UTF-8 ({error}).") from None
    if not isinstance(fields, dict):
        raise InputError("The body should be an object. /api/openapi.json describes its fields.")
    if len(fields) > _MOST_FIELDS:
        raise InputError(f"The body has {len(fields):,} fields. /api/openapi.json describes the few that it may have.")
    return fields


class JsonRoute(APIRoute):
    """Reads the body as JSON whatever its declared type, since `curl -d` declares a form."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_as_json


def model_router(tag: str) -> APIRouter:
    return APIRouter(prefix=PREFIX, tags=[tag], responses=PROBLEMS, route_class=JsonRoute)


async def refuse(request: Request, error: Exception) -> Response:
    """Answer any of `MISTAKES` with status 422 and a plain message."""
    detail = _describe(error.errors()) if isinstance(error, RequestValidationError) else str(error)
    return JSONResponse({"detail": detail}, 422)


def _describe(errors: Sequence[Mapping[str, Any]]) -> str:
    """Describe one fault of a request without quoting its text. In a union, take the branch that got furthest."""
    error = max(errors, key=lambda error: len(error["loc"]))
    if error["type"] == "json_invalid":
        return error["ctx"]["error"]
    _source, *path = error["loc"]  # The source is "body" or "query".
    names = [shorten(str(part)) for part in path if not str(part).startswith("as ")]  # This drops `Row`'s tags.
    return f"{'.'.join(names) or 'The body'}: {error['msg']}."
