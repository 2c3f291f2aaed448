"""The one page, with a view for each model, and the files it loads. All are made once and served from memory."""

from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined

from lextally import __version__
from lextally.report.page import stylesheet
from lextally.web import limits
from lextally.web.service import Service

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def render_page(services: Mapping[str, Service], examples: Mapping[str, Sequence[str]]) -> bytes:
    environment = Environment(
        loader=PackageLoader("lextally.web"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    models = [
        {**service.info(), "name": name, "examples": examples.get(name, ())} for name, service in services.items()
    ]
    page = environment.get_template("index.html").render(models=models, limits=limits, version=__version__)
    return page.encode(errors="replace")


def static_files() -> dict[str, tuple[bytes, str]]:
    """Each file's contents and media type, by name."""
    files = {"report.css": (stylesheet().encode(), _TYPES[".css"])}
    for file in resources.files("lextally.web").joinpath("static").iterdir():
        if media_type := _TYPES.get(PurePath(file.name).suffix):
            files[file.name] = (file.read_bytes(), media_type)
    return files
