"""Line charts as inline SVG, and the shading of heat maps. Bars and histograms are CSS, in macros.html."""

import io
import re
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

# matplotlib draws in these stand-ins, which then become the stylesheet's variables and so follow the theme.
_STAND_INS = {"muted": "#0000a0", "line": "#0000a1", "accent": "#0000a2"}
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lextally",
    "text.parse_math": False,
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelpad": 6,
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "axes.spines.left"], False),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size", "xtick.minor.size", "ytick.minor.size"], 0),
    **dict.fromkeys(["axes.labelcolor", "xtick.color", "ytick.color"], _STAND_INS["muted"]),
    **dict.fromkeys(["axes.edgecolor", "grid.color"], _STAND_INS["line"]),
}
_drawing = threading.Lock()  # matplotlib's settings are global.


def line_chart(
    points: Sequence[ArrayLike],
    x_label: str,
    y_label: str,
    *,
    reference: tuple[str, ArrayLike, ArrayLike] | None = None,
    log_x: bool = False,
    log_y: bool = False,
    percent_x: bool = False,
    percent_y: bool = False,
    y_range: tuple[float | None, float | None] | None = None,
) -> Markup:
    """Draw a line through `(x, y)`. A model's line may have a dashed `reference=(name, x, y)`, such as a baseline.

    Points that cannot be drawn (None, NaN, zero on a log axis) are left out. Percent axes take shares from 0 to 1.
    """
    x, y = _drawable(points, log_x, log_y)
    if not len(x):
        return Markup('<p class="empty">There is too little data for this chart.</p>')
    import matplotlib
    from matplotlib.figure import Figure

    with _drawing, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # A notebook may have set a style of its own.
        matplotlib.rcParams.update(_STYLE)
        warnings.simplefilter("ignore", UserWarning)  # It warns of flat ranges, and of glyphs that the browser draws.
        figure = Figure(figsize=(4.6, 2.8))
        axes = figure.add_axes((0.145, 0.16, 0.82, 0.81), xlabel=x_label, ylabel=y_label)
        if reference:
            axes.plot(*reference[1:], color=_STAND_INS["muted"], ls=(0, (4, 2)), lw=1)
        axes.plot(x, y, color=_STAND_INS["accent"], lw=1.6, marker="o" if len(x) <= 25 else "", ms=3)
        axes.set(xscale="log" if log_x else "linear", yscale="log" if log_y else "linear")
        if y_range:
            axes.set_ylim(*y_range)
        _mark_axis(axes.xaxis, log_x, percent_x)
        _mark_axis(axes.yaxis, log_y, percent_y)
        drawn = io.StringIO()
        figure.savefig(drawn, format="svg", transparent=True)
    legend = Markup('<li>Model</li><li class="reference">{}</li>').format(reference[0]) if reference else ""
    return Markup(
        '<div class="chart" role="group" aria-label="{} against {}">{}<ul class="legend">{}</ul></div>'
    ).format(y_label, x_label, _inline(drawn.getvalue()), legend)


def _drawable(points: Sequence[ArrayLike], log_x: bool, log_y: bool) -> tuple[np.ndarray, np.ndarray]:
    x, y = (np.asarray(values, float) for values in points)
    kept = np.isfinite(x) & np.isfinite(y) & ((x > 0) | (not log_x)) & ((y > 0) | (not log_y))
    return x[kept], y[kept]


def _mark_axis(axis: Any, log: bool, percent: bool) -> None:
    from matplotlib import ticker

    low, high = axis.get_view_interval()
    if log and high > 4 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1,) if high > 200 * low else (1, 2, 5), numticks=8))
    else:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=(1, 2, 5, 10)))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: f"{100 * value:zg}%" if percent else _short(value))


def _short(value: float) -> str:
    unit, suffix = next((pair for pair in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if abs(value) >= pair[0]), (1, ""))
    return f"{round(value / unit, 12):zg}{suffix}"


def _inline(svg: str) -> Markup:
    """Fit a stand-alone SVG file for a page that holds several. matplotlib has escaped its text."""

    def restyle(tag: re.Match[str]) -> str:
        text = re.sub(
            r'font: ([\d.]+px)[^;"]*|font-family: [^;"]*;?', lambda m: f"font-size: {m[1]}" if m[1] else "", tag[0]
        )
        for name, colour in _STAND_INS.items():
            text = text.replace(colour, f"var(--{name})")
        return " ".join(re.sub(r"(\.\d\d)\d+", r"\1", text).split())

    box = re.findall(r'viewBox="[^"]*"', svg)[0]
    body = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index('<g id="figure') :])
    return Markup(f"<svg {box}>" + re.sub(r">\s+<", "><", re.sub(r"<[^>]*>", restyle, body)))


@dataclass(frozen=True)
class HeatGrid:
    rows: list[int]  # These rows and columns of the matrix are shown.
    columns: list[int]
    cells: list[list[tuple[Any, int]]]  # Each value has a shade from 0 to 9.


def heat_grid(values: ArrayLike, confusion: bool, limit: int) -> HeatGrid:
    """Shade scores from lowest to highest, or counts by their share of the row.

    A confusion matrix of over `limit` classes keeps those with the most mistakes.
    """
    matrix = np.atleast_2d(np.asarray(values, np.int64 if confusion else float))
    rows, columns = np.arange(min(len(matrix), limit)), np.arange(min(matrix.shape[1], limit))
    if confusion and len(matrix) > limit:
        mistakes = matrix.sum(0) + matrix.sum(1) - 2 * matrix.diagonal()
        rows = columns = np.sort(np.argsort(-mistakes, kind="stable")[:limit])
    shown = matrix[np.ix_(rows, columns)]
    if confusion:  # The root makes rare mistakes visible.
        shades = np.ceil(9 * np.sqrt(shown / np.maximum(matrix[rows].sum(1, keepdims=True), 1)))
    else:
        known = np.isfinite(shown)
        low, high = (shown[known].min(), shown[known].max()) if known.any() else (0, 0)
        shades = np.where(known, 1 + np.round(8 * (shown - low) / (high - low or 1)), 0)
    cells = [list(zip(*row, strict=True)) for row in zip(shown.tolist(), shades.astype(int).tolist(), strict=True)]
    return HeatGrid(rows.tolist(), columns.tolist(), cells)


def bar_sizes(values: Sequence[float | None], top: float | None) -> list[float]:
    """Size bars as percentages of `top`, or of the largest value. Any value but zero gets a visible bar."""
    sizes = np.abs(np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0))
    shares = 100 * sizes / (top or sizes.max(initial=0) or 1)
    return np.where(sizes > 0, shares.clip(1, 100), 0).round(1).tolist()
