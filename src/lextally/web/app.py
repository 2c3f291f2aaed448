"""The app factory."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from anyio import CapacityLimiter
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response, params

from lextally import __version__
from lextally.api.models import open_model
from lextally.io.containers import as_table
from lextally.io.table import Table
from lextally.runtime.errors import InputError
from lextally.web import classifier, files, nextword, relevance
from lextally.web.guard import LOOPBACK, Guard
from lextally.web.page import render_page, static_files
from lextally.web.routing import MISTAKES, PREFIX, PROBLEMS, refuse
from lextally.web.service import Service

ModelPath = str | os.PathLike[str]


def create_app(
    models: ModelPath | Iterable[ModelPath] | Mapping[str, Any],
    catalog: Any = None,
    *,
    hosts: str | Iterable[str] = LOOPBACK,
    examples: Mapping[str, Sequence[str]] | None = None,
    dependencies: Sequence[params.Depends] = (),
) -> FastAPI:
    """An ASGI app with the page and the API, its models loaded and its kernels warm.

    `models` are files, named after their stems, or a dict from name to file or fitted estimator. `catalog` is a file or
    table of products for the graders to rank. `hosts` are the Host headers to accept, or "*" for any. `examples` gives
    texts, by model name, for the page to offer. `dependencies` run before every route, as in `FastAPI(...)`.
    """
    opened = {name: _opened(name, model) for name, model in _named(models).items()}
    if catalog is not None and not any(model.kind == relevance.RelevanceService.kind for model in opened.values()):
        raise InputError("A catalogue needs a relevance model to rank it. Serve one too, or leave the catalogue out.")
    table = None if catalog is None else as_table(catalog)
    services = {name: _service(model, table) for name, model in opened.items()}
    for service in services.values():
        service.warm()

    # FastAPI's documentation pages load their scripts from a CDN, and its logs would quote refused requests.
    app = FastAPI(
        title="lextally",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        telemetry={"logs": False},
        dependencies=dependencies,
        exception_handlers=dict.fromkeys(MISTAKES, refuse),
    )
    for router in (_general, nextword.router, classifier.router, relevance.router, files.router):
        app.include_router(router)
    app.add_middleware(Guard, hosts=[hosts] if isinstance(hosts, str) else list(hosts))
    app.state.services, app.state.large_jobs = services, CapacityLimiter(1)
    app.state.page, app.state.files = render_page(services, examples or {}), static_files()
    return app


def _named(models: Any) -> Mapping[str, Any]:
    if not isinstance(models, Mapping):
        paths, models = [models] if isinstance(models, str | os.PathLike) else models, {}
        for path in paths:
            if not isinstance(path, str | os.PathLike):
                raise InputError('A model that is not a file needs a name. Pass a dict, like {"tickets": model}.')
            if (name := Path(path).stem) in models:
                raise InputError(f"{models[name]} and {path} would both be served as {name!r}. Rename one of them.")
            models[name] = path
    if not models:
        raise InputError("There is no model to serve. Name one or more.")
    return models


def _opened(name: str, model: Any) -> Any:
    if isinstance(model, str | os.PathLike):
        model = open_model(os.fspath(model))
    if not hasattr(model := getattr(model, "model_", model), "kind"):
        raise InputError(f"{name!r} is not a model file or a fitted lextally model.")
    if not name.strip(".") or "/" in name or not name.isprintable():
        raise InputError(f"{name!r} cannot stand in a web address. Give the model another name.")
    return model


def _service(model: Any, catalog: Table | None) -> Service:
    if model.kind == relevance.RelevanceService.kind:
        return relevance.RelevanceService(model, catalog)
    if model.kind == classifier.ClassifierService.kind:
        return classifier.ClassifierService(model)
    return nextword.NextWordService(model)


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]
    version: str


@dataclass(frozen=True)
class Listed:
    name: str
    kind: Literal["classifier", "relevance", "nextword"]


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


@_general.get("/", include_in_schema=False)
async def page(request: Request) -> Response:
    return Response(request.app.state.page, media_type="text/html")


@_general.get("/static/{name}", include_in_schema=False)
async def static(request: Request, name: str) -> Response:
    if name not in request.app.state.files:
        raise HTTPException(404)
    data, media_type = request.app.state.files[name]
    return Response(data, media_type=media_type)
