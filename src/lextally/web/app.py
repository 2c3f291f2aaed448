"""The app that serves models: a service for each, and the routes of every kind."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

from anyio import CapacityLimiter
from fastapi import APIRouter, Depends, FastAPI, Request, params

from lextally import __version__
from lextally.api.models import KINDS
from lextally.runtime.errors import InputError
from lextally.web import files
from lextally.web.guard import LOOPBACK
from lextally.web.page import base_app
from lextally.web.routing import PREFIX, PROBLEMS
from lextally.web.service import Service
from lextally.web.serving import ServedModels

ModelPath = str | os.PathLike[str]


def create_app(
    models: ModelPath | Iterable[ModelPath] | Mapping[str, Any],
    catalog: Any = None,
    *,
    text: Sequence[str] | None = None,
    hosts: str | Iterable[str] = LOOPBACK,
    examples: Mapping[str, Sequence[str]] | None = None,
    dependencies: Sequence[params.Depends] = (),
) -> FastAPI:
    """Build an ASGI app with the page and the API, its models loaded and its kernels warm.

    Parameters
    ----------
    models : path, list of paths or dict
        Model files, which are named after their stems, or a dict from name to file or fitted estimator. When a
        file is replaced, its new model is served.
    catalog : path, table or Catalog, optional
        The products for the graders to rank.
    text : list of str, optional
        The catalogue's columns for the graders' fields, if they have other names there.
    hosts : str or list of str, default=("localhost", "127.0.0.1", "::1")
        The Host headers to accept, or "*" for any.
    examples : dict, optional
        Texts for the page to offer, by model name.
    dependencies : list of Depends, optional
        These run before every route, as in `FastAPI(...)`.

    Returns
    -------
    FastAPI
        The app, for any ASGI server.
    """
    named = models if isinstance(models, Mapping) else _by_stem(models)
    if not named:
        raise InputError("There is no model to serve. Name one or more.")
    served = ServedModels(named, catalog, text, examples or {})
    app = base_app(lambda: served.page, hosts=hosts, dependencies=dependencies)
    app.include_router(_general)
    for kind in KINDS.values():
        app.include_router(resolve_name(kind.service).router)
    app.include_router(files.router)
    app.state.services = served.services
    app.state.large_jobs = CapacityLimiter(1)
    return app


def _by_stem(paths: ModelPath | Iterable[ModelPath]) -> dict[str, ModelPath]:
    named: dict[str, ModelPath] = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if not isinstance(path, str | os.PathLike):
            raise InputError('A model that is not a file needs a name. Pass a dict, like {"tickets": model}.')
        name = Path(path).stem
        if name in named:
            raise InputError(f"{named[name]} and {path} would both be served as {name!r}. Rename one of them.")
        named[name] = path
    return named


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]
    version: str


@dataclass(frozen=True)
class Listed:
    name: str
    kind: str


_general = APIRouter(tags=["Server"])


@_general.get("/api/health")
async def health() -> Health:
    """The server answers only once its models are ready."""
    return Health("ok", __version__)


@_general.get("/api/models")
async def list_models(request: Request) -> list[Listed]:
    return [Listed(name, service.kind) for name, service in request.app.state.services.items()]


@_general.get(PREFIX, responses=PROBLEMS)
def model_info(service: Annotated[Service, Depends(Service.named)]) -> dict[str, Any]:
    """What `lextally info` prints."""
    return service.info()
