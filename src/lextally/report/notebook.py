"""How a result shows itself in a notebook."""

from html import escape
from typing import Any

from lextally.report.page import Report, number
from lextally.runtime.results import Result

_MOST_ROWS = 50


def show(result: Result) -> str:
    if hasattr(result, "page"):
        return Report(result)._repr_html_()
    values = result.to_dict()
    return "".join(f"<p><b>Warning.</b> {escape(text)}</p>" for text in values.pop("warnings", [])) + _html(values)


def _html(value: Any) -> str:
    """Show plain values as nested tables, in the notebook's own style."""
    if isinstance(value, dict):
        return _table([f"<th>{escape(name)}</th><td>{_html(item)}</td>" for name, item in value.items()])
    if not isinstance(value, list):
        return escape(str(number(value)))
    shown, more = value[:_MOST_ROWS], f" and {len(value) - _MOST_ROWS:,} more" if len(value) > _MOST_ROWS else ""
    if not shown or not all(isinstance(item, dict) for item in shown):
        return ", ".join(map(_html, shown)) + more
    header = "".join(f"<th>{escape(name)}</th>" for name in shown[0])
    return _table([header, *("".join(f"<td>{_html(cell)}</td>" for cell in row.values()) for row in shown)]) + more


def _table(rows: list[str]) -> str:
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
