"""The page for search engines' result lists, as a grader judged them."""

from lextally.relevance.judging import Judgement
from lextally.report.page import render_template


def render(result: Judgement) -> str:
    return render_template("judgement.html", result=result)
