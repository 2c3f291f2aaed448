"""The page for a next-word evaluation."""

from lextally.nextword.evaluation.figures import NextWordEvaluation
from lextally.report.page import render_template


def render(result: NextWordEvaluation) -> str:
    return render_template("nextword.html", result=result)
