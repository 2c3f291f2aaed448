"""The page for a grader's training or evaluation."""

from lextally.io.names import name_source
from lextally.relevance.evaluation.agreement import GraderEvaluation
from lextally.report.page import render_template


def render(result: GraderEvaluation) -> str:
    held_out, ranking = getattr(result, "held_out", {}).get("method"), getattr(result, "ranking", None)
    source = name_source([result.source], result.sample)
    return render_template("relevance.html", result=result, source=source, held_out=held_out, ranking=ranking)
