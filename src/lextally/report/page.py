"""A result as one offline HTML page."""

import html
import math
import re
from functools import cache
from importlib import import_module, resources
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from lextally import __version__
from lextally.io.safety.atomic import atomic_path
from lextally.io.safety.guard import REPORT
from lextally.report import charts
from lextally.runtime.errors import InputError
from lextally.runtime.sizes import format_size
from lextally.runtime.wording import shorten

# A page cannot hold these characters, or they would reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNDEFINED = "–"
_FIGURE = re.compile(r"|–|[-+−±]? ?[\d,.]+ ?(%|x|m?s|[KMG]B|bytes)?|[\d,.]+( / [\d,.]+)+")


class Report:
    """A result as one offline HTML page, which also shows in a notebook.

    Parameters
    ----------
    result : Profile, evaluation, tuning or judgement
        The result to show.

    Attributes
    ----------
    html : str
        The whole page.
    """

    def __init__(self, result: Any) -> None:
        if not isinstance(page := getattr(result, "page", None), str):
            raise InputError(f"A {type(result).__name__} has no report. Pass a Profile, or what `evaluate` returned.")
        self.html: str = import_module(f"lextally.report.{page}").render(result)

    def save(self, path: str | Path) -> None:
        """Write the page as a single file.

        Parameters
        ----------
        path : str or Path
            The file, which appears whole or not at all.
        """
        REPORT.check(path)
        with atomic_path(path) as temporary:
            temporary.write_bytes(self.html.encode())

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe title="lextally report" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 720px; border: 0"></iframe>'
        )


def render_template(name: str, /, **context: Any) -> str:
    """Fill a file of templates/. Every value is escaped, and a missing one is an error."""
    page = _environment().get_template(name).render(context)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], page)


@cache
def stylesheet() -> str:
    return resources.files("lextally.report").joinpath("templates", "style.css").read_text("utf-8")


def number(value: Any, digits: int | None = None) -> Any:
    """Write a number as 1,234 or 0.521. An undefined one becomes a dash, and anything else passes through."""
    if value is None or (isinstance(value, Real) and not math.isfinite(value)):
        return _UNDEFINED
    if not isinstance(value, Real) or isinstance(value, bool):
        return value
    size = abs(float(value))
    if digits is None:
        if 0 < size < 0.001:
            return f"{value:.2g}"
        digits = 0 if isinstance(value, Integral) or size >= 1000 else 1 if size >= 10 else 3
    return f"{value:z,.{digits}f}" if digits or not isinstance(value, Integral) else f"{value:,}"


def percent(share: float | None, digits: int = 1) -> str:
    return _UNDEFINED if share is None or not math.isfinite(share) else f"{share:z,.{digits}%}"


def _tick(label: Any) -> str:
    """Write a label for an axis. Text stays as typed, and a number is made as short as it can be."""
    if not isinstance(label, Real) or isinstance(label, bool):
        return str(label)
    return f"{label:,.0f}" if abs(float(label)) >= 100 else f"{float(label):z.3g}"


def _class_name(label: str) -> Markup:
    """Let a class's name wrap after an underscore."""
    return Markup("_<wbr>").join(shorten(label, 120).split("_"))


def _with_folder(path: str | Path) -> str:
    """Name a file and its folder, which tell old/model.lxt from new/model.lxt and keep the rest private."""
    return Path(*Path(path).parts[-2:]).as_posix()


def _is_figure(cell: Any) -> bool:
    return cell is None or isinstance(cell, Real) or _FIGURE.fullmatch(str(cell)) is not None


def _anchor(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower()))


def _section_links(content: str) -> list[tuple[str, str]]:
    """Find the id and title of each section that the macro wrote. Users' text is escaped and cannot match."""
    found = re.findall(r'<section id="([^"]*)" data-nav="([^"]*)"', content)
    return [(anchor, html.unescape(title)) for anchor, title in found]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("lextally.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, size=format_size, tick=_tick, anchor=_anchor)
    environment.filters.update(with_folder=_with_folder)
    environment.tests.update(figure=_is_figure)
    environment.globals.update(
        version=__version__, shorten=shorten, stylesheet=stylesheet, section_links=_section_links
    )
    environment.globals.update(class_name=_class_name)
    environment.globals.update(line_chart=charts.line_chart, heat_grid=charts.heat_grid, bar_sizes=charts.bar_sizes)
    return environment
