"""What the models' app and the labelling app share: one page and its files, served from memory behind the guard."""

from collections.abc import Callable, Iterable, Sequence
from importlib import resources
from pathlib import PurePath

from fastapi import FastAPI, HTTPException, Response, params
from jinja2 import Environment, PackageLoader, StrictUndefined

from lextally import __version__
from lextally.report.page import stylesheet
from lextally.web import limits
from lextally.web.guard import Guard
from lextally.web.routing import MISTAKES, refuse

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def render(template: str, **values: object) -> bytes:
    environment = Environment(
        loader=PackageLoader("lextally.web"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = environment.get_template(template).render(limits=limits, version=__version__, **values)
    return page.encode(errors="replace")


def base_app(
    page: Callable[[], bytes], *, hosts: str | Iterable[str], dependencies: Sequence[params.Depends] = ()
) -> FastAPI:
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
    app.add_middleware(Guard, hosts=[hosts] if isinstance(hosts, str) else list(hosts))
    folder = resources.files("lextally.web").joinpath("static")
    files = {file.name: file.read_bytes() for file in folder.iterdir() if PurePath(file.name).suffix in _MEDIA_TYPES}
    files["report.css"] = stylesheet().encode()

    @app.get("/", include_in_schema=False)
    async def index() -> Response:
        return Response(page(), media_type="text/html")

    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name], media_type=_MEDIA_TYPES[PurePath(name).suffix])

    return app
