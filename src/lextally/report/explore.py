"""The page of `lextally explore`."""

import re
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup, escape

from lextally.explore.checks.duplicates import conflict_examples
from lextally.explore.describing.context import find_contexts
from lextally.explore.findings import variants
from lextally.explore.scanning.words import HTML_TAG
from lextally.explore.summary import DataSummary
from lextally.report.page import render_template
from lextally.runtime.wording import short_names, shorten

MAX_BYTES = 1_900_000
# Ever fewer classes or topics, and snippets for a word, are shown until the page fits.
_SIZES = ((100, 3), (80, 2), (24, 2), (6, 1))
_CONTEXTS = "<!--contexts-->"


def _with_code(advice: str) -> Markup:
    """Set the options that a piece of advice names as code."""
    return Markup(re.sub(r"--[a-z-]+(?: OUT(?:\.xlsx)?| html)?", r"<code>\g<0></code>", str(escape(advice))))


def render(summary: DataSummary) -> str:
    names = short_names([file.name for file in summary.files])
    title = ", ".join(names)
    if len(names) > 1 and len(title) > 60:
        title = f"{len(names):,} files"
    shared: dict[str, Any] = {"result": summary, "s": summary, "name": title, "variants": variants(summary)}
    shared |= {"files": names, "conflict_examples": conflict_examples, "html_tag": HTML_TAG}
    listed: dict[tuple[str, str | None], int] = {}  # These words have a button, and need their contexts.

    def word(text: str, label: str | None = None) -> Markup:
        number = listed.setdefault((text, label), len(listed))
        return Markup('<button data-word="{}">{}</button>').format(number, shorten(text))

    for most, snippets in _SIZES:
        listed.clear()
        page = render_template("explore.html", most=most, word=word, with_code=_with_code, **shared)
        contexts = find_contexts(summary.kept, list(listed), snippets)
        page = page.replace(_CONTEXTS, htmlsafe_json_dumps(contexts, ensure_ascii=False, separators=(",", ":")))
        if len(page.encode()) <= MAX_BYTES:
            break
    return page
