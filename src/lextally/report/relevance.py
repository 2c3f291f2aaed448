"""The page for a grader's training or evaluation."""

from lextally.relevance.evaluation import Evaluation
from lextally.report.page import render_template


def render(result: Evaluation) -> str:
    held_out, ranking = getattr(result, "held_out", {}).get("method"), getattr(result, "ranking", None)
    return render_template("relevance.html", result=result, held_out=held_out, ranking=ranking)
