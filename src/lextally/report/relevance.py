"""The page for a grader's training or evaluation."""

from lextally.relevance.evaluation import Evaluation
from lextally.report.page import render_template


def render(result: Evaluation) -> str:
    return render_template("relevance.html", result=result, held_out=getattr(result, "held_out", {}).get("method"))
