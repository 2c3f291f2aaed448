"""The page for search engines' result lists, as a grader judged them."""

from lextally.relevance.judging.verdict import Judgement
from lextally.report.page import render_template
from lextally.runtime.wording import short_names


def render(result: Judgement) -> str:
    names = short_names([engine.name for engine in result.engines])
    return render_template("judgement.html", result=result, names=names)
